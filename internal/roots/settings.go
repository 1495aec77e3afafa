package roots

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/sluice-ci/sluice/internal/textutil"
	"github.com/sluice-ci/sluice/ops/spec"
)

// setting is a value in sluice.yml that can change a root's plan.
// The names, the encoding and the order of settings are part of the stored fingerprints, and must not change.
type setting struct {
	name string
	// value may be secret.
	value string
}

// opSettingNames holds the names of the settings that come from Ops, in order.
var opSettingNames = []string{
	"auth", "variables", "before_script", "before", "setup", "phases", "pass_env", "image", "environment", "upgrade",
}

// listSettings returns the settings in sluice.yml that can change the plan of draft, except those that are not set. It
// omits the root's name, depends_on, unstable and the names of Ops, so that a rename does not make the root out of
// date.
func (b *builder) listSettings(draft *rootDraft) []setting {
	settings := []setting{{name: "binary", value: string(b.spec.GetBinary())}}
	addSetting := func(name string, isSet bool, value any) {
		if isSet {
			settings = append(settings, setting{name: name, value: encodeSetting(value)})
		}
	}
	addSetting("version", b.spec.Version != "", b.spec.Version)
	addSetting("tools.terragrunt", draft.IsTerragruntUnit, b.spec.Tools[spec.Terragrunt])
	addSetting("workspaces", draft.Workspace != "", draft.Workspace)
	addSetting("var_files", len(draft.VarFiles) > 0, draft.VarFiles)
	addSetting("backend_config", len(draft.BackendConfig) > 0, draft.BackendConfig)
	for _, name := range slices.Sorted(maps.Keys(draft.Vars)) {
		addSetting("vars."+name, true, draft.Vars[name])
	}
	opValues := map[string][]string{}
	for _, auth := range draft.Auth {
		opValues["auth"] = append(opValues["auth"], encodeSetting(auth))
	}
	for _, op := range draft.applyOps {
		addOpSettings(opValues, draft.Root, op)
	}
	for _, name := range opSettingNames {
		addSetting(name, len(opValues[name]) > 0, textutil.SortUnique(opValues[name]))
	}
	addSetting("delete", draft.Delete == spec.DeleteNever, draft.Delete)
	addSetting("inputs", draft.declaredInputs != nil, draft.declaredInputs)
	return settings
}

// addOpSettings appends to opValues the encoded settings of op that can change the plan of root. opValues is keyed by
// setting name. op must be an Op that applies root.
func addOpSettings(opValues map[string][]string, root *Root, op spec.Op) {
	addValue := func(name string, isSet bool, value any) {
		if isSet {
			opValues[name] = append(opValues[name], encodeSetting(value))
		}
	}
	// Include all of the Op's variables, not only TF_VAR_*, because a provider, a program or Terragrunt's get_env may
	// read any of them.
	usesForgeValues := false
	for name, variable := range op.Variables {
		opValues["variables"] = append(opValues["variables"], name+"="+encodeSetting(variable))
		usesForgeValues = usesForgeValues || isSetByForge(variable)
	}
	_, hasOwnAuth := root.Auth[op.Name]
	addValue("auth", !hasOwnAuth && !op.Auth.IsZero(), op.Auth)
	addValue("before_script", len(op.BeforeScript) > 0, op.BeforeScript)
	addValue("before", len(op.Before) > 0, op.Before)
	for index, step := range op.Setup {
		step.Name = ""
		addValue("setup", true, []any{index, step})
	}
	stepScripts := listStepScripts(op, root.Name)
	addValue("phases", len(stepScripts) > 0, stepScripts)
	addValue("pass_env", len(op.PassEnv) > 0, textutil.SortUnique(op.PassEnv))
	addValue("image", op.Image != "", op.Image)
	// Include op.Environment only if the Op uses forge secrets or variables, because the deployment environment selects
	// their values.
	addValue("environment", op.Environment != "" && usesForgeValues, op.Environment)
	addValue("upgrade", op.Upgrade, true)
}

func encodeSetting(value any) string {
	// Ignore the error, because every value in a valid spec can be encoded.
	data, _ := json.Marshal(value)
	return string(data)
}

// listStepScripts returns the scripts that op, an Op of kind steps, runs before its last plan of rootName.
func listStepScripts(op spec.Op, rootName string) []string {
	var scripts, scriptsBeforePlan []string
	for _, step := range op.ListSteps() {
		if step.Run != "" {
			scripts = append(scripts, step.Run)
		} else if step.Plan == rootName {
			scriptsBeforePlan = scripts
		}
	}
	return scriptsBeforePlan
}
