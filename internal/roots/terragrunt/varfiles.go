package terragrunt

import (
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/internal/roots/hclread"
	"github.com/sluice-ci/sluice/internal/roots/inputs"
)

// readVarFiles records the var files that the extra_arguments blocks of layer pass to the engine.
func (u *Unit) readVarFiles(layer *configFile) {
	for terraform := range layer.FindBlocks("terraform") {
		for block := range terraform.FindBlocks("extra_arguments") {
			optional := layer.scope.EvaluateStrings(block.GetAttr("optional_var_files"))
			required := layer.scope.EvaluateStrings(block.GetAttr("required_var_files"))
			inArguments := extractVarFileArguments(layer.scope.EvaluateStrings(block.GetAttr("arguments")))
			for _, varFile := range slices.Concat(required, optional, inArguments) {
				usage := hclread.Required
				if slices.Contains(optional, varFile) {
					usage = hclread.Optional
				}
				u.addVarFile(layer, block.Line, varFile, usage)
			}
		}
	}
}

// extractVarFileArguments returns the values of the -var-file flags in arguments.
func extractVarFileArguments(arguments []hclread.PartialString) []hclread.PartialString {
	var varFiles []hclread.PartialString
	isAfterFlag := false
	for _, argument := range arguments {
		if strings.HasPrefix(argument.Prefix, "--") {
			argument.Prefix = argument.Prefix[1:]
		}
		value, hasInlineValue := strings.CutPrefix(argument.Prefix, "-var-file=")
		argument.Prefix = value
		if hasInlineValue || isAfterFlag {
			varFiles = append(varFiles, argument)
		}
		isAfterFlag = argument.Prefix == "-var-file"
	}
	return varFiles
}

// addVarFile adds varFile to the unit's inputs and to u.VarFiles. line is the line of the extra_arguments block in
// layer that names the file. The engine runs in a copy of the module with the unit's files copied over it, so a
// relative path may refer to a file of either the module or the unit.
func (u *Unit) addVarFile(layer *configFile, line int, varFile hclread.PartialString, usage hclread.Usage) {
	// Check the path only in the module's directory, if the unit has a local module. That also covers the unit's own
	// files, because [inputs.Inputs.AddOverlay] maps them into that directory.
	workingDir := layer.dir
	if len(u.Modules) > 0 {
		workingDir = u.Modules[0]
	}
	site := inputs.ReadSite{Name: "extra_arguments", Position: layer.getPosition(line), Usage: usage}
	layer.inputs.CheckRead(site, workingDir, varFile)
	provenance := layer.newFileContext(layer.dir).TraceLine("extra_arguments", line)
	for _, baseDir := range append([]string{layer.dir}, u.Modules...) {
		u.VarFiles = append(u.VarFiles, layer.inputs.AddRead(baseDir, varFile, provenance)...)
	}
}
