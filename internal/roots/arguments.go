package roots

import (
	"maps"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/internal/roots/hclread"
	"github.com/sluice-ci/sluice/internal/roots/inputs"
	"github.com/sluice-ci/sluice/internal/textutil"
	"github.com/sluice-ci/sluice/ops/spec"
)

var (
	// fileFlagPattern captures the name and the value of an engine flag that takes a file.
	fileFlagPattern = textutil.LazyPattern(`-(var-file|backend-config)[=\s]+("[^"]*"|'[^']*'|[^\s"']+)`)
	// variableFlagPattern captures the variable's name in a -var flag.
	variableFlagPattern = textutil.LazyPattern(`-var[=\s]+["']?([\w-]+)=`)
)

// isSetByForge reports whether the value of variable comes from a secret or a variable that is stored on the forge.
// Such a value is not in sluice.yml, and so is unknown here.
func isSetByForge(variable spec.Variable) bool { return variable.Secret != "" || variable.Var != "" }

// addArgumentFiles adds to the inputs of draft the files that its Ops pass with -var-file or -backend-config in a
// TF_CLI_ARGS variable. Relative paths start from baseDir. If such a variable comes from a forge secret or variable,
// its flags are unknown, so addArgumentFiles records a volatile input. TF_CLI_ARGS_init is exempt from that rule.
func (b *builder) addArgumentFiles(draft *rootDraft, baseDir string) {
	for _, op := range draft.applyOps {
		for _, name := range slices.Sorted(maps.Keys(op.Variables)) {
			if !strings.HasPrefix(name, "TF_CLI_ARGS") {
				continue
			}
			variable := op.Variables[name]
			site := inputs.ReadSite{Name: name, Position: b.getSettingPosition("ops." + op.Name + ".variables." + name)}
			if isSetByForge(variable) && name != "TF_CLI_ARGS_init" {
				draft.inputs.AddVolatile(inputs.UnknownPath, site.Position,
					"%s comes from a forge secret or variable, so Sluice cannot tell which -var-file it passes", name)
			}
			for _, match := range fileFlagPattern().FindAllStringSubmatch(variable.Text, -1) {
				flag, value := match[1], hclread.PartialString{Prefix: strings.Trim(match[2], `"'`)}
				paths := draft.inputs.AddRead(baseDir, value, inputs.NewProvenance(name))
				if flag == "var-file" {
					draft.inputs.CheckRead(site, baseDir, value)
					draft.varFilePaths = append(draft.varFilePaths, paths...)
				}
			}
		}
	}
}

// isSetInArguments reports whether one of ops sets the input variable called name with -var in TF_CLI_ARGS.
func isSetInArguments(name string, ops []spec.Op) bool {
	for _, op := range ops {
		for _, arguments := range []string{op.Variables["TF_CLI_ARGS"].Text, op.Variables["TF_CLI_ARGS_plan"].Text} {
			for _, match := range variableFlagPattern().FindAllStringSubmatch(arguments, -1) {
				if match[1] == name {
					return true
				}
			}
		}
	}
	return false
}
