package speccheck

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/internal/engine/environ"
	"github.com/sluice-ci/sluice/ops/spec"
)

// reservedVariable is an environment variable that Sluice sets, clears or replaces with a setting of its own.
type reservedVariable struct {
	name   string
	advice string
	// acceptsValue reports whether setting the variable to value is harmless for root, because value has the same
	// effect as Sluice's own setting.
	acceptsValue func(value string, root Root, config *spec.Spec) bool
	// changesTarget means that the variable selects a state, a directory or an engine, and so a run that ignored it
	// would operate on the wrong target. The other variables change only logging and prompts.
	changesTarget bool
}

// newValuePredicate returns a reservedVariable.acceptsValue predicate that is true for each of values, in any letter
// case. values must be in lower case.
func newValuePredicate(values ...string) func(string, Root, *spec.Spec) bool {
	return func(value string, _ Root, _ *spec.Spec) bool { return slices.Contains(values, strings.ToLower(value)) }
}

// acceptUnitValues is like [newValuePredicate], for a variable that only Terragrunt reads. The predicate accepts any
// value for a root that is not a Terragrunt unit.
func acceptUnitValues(values ...string) func(string, Root, *spec.Spec) bool {
	acceptsValue := newValuePredicate(values...)
	return func(value string, root Root, config *spec.Spec) bool {
		return !root.IsUnit || acceptsValue(value, root, config)
	}
}

// isRootWorkspace reports whether value, the value of TF_WORKSPACE, names the workspace of root.
func isRootWorkspace(value string, root Root, _ *spec.Spec) bool {
	return value == cmp.Or(root.Workspace, "default")
}

// isUnitEngine reports whether value, the path of the program that Terragrunt should run, names the engine that config
// selects. It is always true if root is not a Terragrunt unit.
func isUnitEngine(value string, root Root, config *spec.Spec) bool {
	program := strings.TrimSuffix(path.Base(strings.ReplaceAll(value, `\`, "/")), ".exe")
	return !root.IsUnit || program == string(config.GetBinary())
}

const (
	adviceEngine  = "set binary in " + spec.FileName + " instead"
	advicePrompt  = "the engine never prompts in a run, so remove the variable"
	adviceUnit    = "Sluice runs each unit by itself, so select units with roots instead"
	adviceLogging = "Sluice parses Terragrunt's output and sets its format, so remove the variable"
)

var reservedVariables = []reservedVariable{
	{"TF_WORKSPACE", "list the workspace under the root's workspaces instead", isRootWorkspace, true},
	{"TF_DATA_DIR", "each root has its own data directory, so remove the variable",
		newValuePredicate(".terraform"), true},
	{"TF_INPUT", advicePrompt, newValuePredicate("0", "false"), false},
	{"TG_TF_PATH", adviceEngine, isUnitEngine, true},
	{"TERRAGRUNT_TFPATH", adviceEngine, isUnitEngine, true},
	{"TG_ALL", adviceUnit, acceptUnitValues("0", "false"), true},
	{"TG_WORKING_DIR", adviceUnit, acceptUnitValues("."), true},
	{"TG_GRAPH", adviceUnit, acceptUnitValues("0", "false"), true},
	{"TG_FILTER_AFFECTED", adviceUnit, acceptUnitValues("0", "false"), true},
	{"TG_NO_FILTERS_FILE", adviceUnit, acceptUnitValues("0", "false"), true},
	{"TG_FILTERS_FILE", adviceUnit, acceptUnitValues(".terragrunt-filters"), true},
	{"TG_QUEUE_EXCLUDES_FILE", adviceUnit, acceptUnitValues(".terragrunt-excludes"), true},
	{"TERRAGRUNT_EXCLUDES_FILE", adviceUnit, acceptUnitValues(".terragrunt-excludes"), true},
	{"TG_FILTER", adviceUnit, acceptUnitValues(), true},
	{"TG_QUEUE_EXCLUDE_DIR", adviceUnit, acceptUnitValues(), true},
	{"TG_QUEUE_INCLUDE_DIR", adviceUnit, acceptUnitValues(), true},
	{"TG_QUEUE_INCLUDE_UNITS_READING", adviceUnit, acceptUnitValues(), true},
	{"TG_UNITS_THAT_INCLUDE", adviceUnit, acceptUnitValues(), true},
	{"TERRAGRUNT_EXCLUDE_DIR", adviceUnit, acceptUnitValues(), true},
	{"TERRAGRUNT_INCLUDE_DIR", adviceUnit, acceptUnitValues(), true},
	{"TERRAGRUNT_QUEUE_INCLUDE_UNITS_READING", adviceUnit, acceptUnitValues(), true},
	{"TERRAGRUNT_MODULES_THAT_INCLUDE", adviceUnit, acceptUnitValues(), true},
	{"TG_NON_INTERACTIVE", advicePrompt, acceptUnitValues("1", "true"), false},
	{"TG_NO_AUTO_RETRY", "an apply is never retried, so remove the variable", acceptUnitValues("1", "true"), false},
	{"TG_NO_COLOR", adviceLogging, acceptUnitValues("1", "true"), false},
	{"TG_NO_TIPS", adviceLogging, acceptUnitValues("1", "true"), false},
	{"TG_TF_FORWARD_STDOUT", adviceLogging, acceptUnitValues("1", "true"), false},
	{"TG_LOG_FORMAT", adviceLogging, acceptUnitValues("bare"), false},
	{"TG_LOG_LEVEL", adviceLogging, acceptUnitValues("warn"), false},
	{"TG_LOG_DISABLE", adviceLogging, acceptUnitValues("0", "false"), false},
	{"TG_LOG_CUSTOM_FORMAT", adviceLogging, acceptUnitValues(), false},
}

// scriptVariables are the environment variables that Sluice sets for hooks and step scripts.
var scriptVariables = []string{"SLUICE_OP", "SLUICE_COMMIT", "SLUICE_ROOT", "SLUICE_STATUS"}

// findConflict returns the first of roots for which value, the user's value of the variable that reserved describes,
// conflicts with Sluice's own setting. found is false if there is no such root.
func (c *checker) findConflict(reserved reservedVariable, value string, roots []Root) (root Root, found bool) {
	index := slices.IndexFunc(roots, func(root Root) bool { return !reserved.acceptsValue(value, root, c.spec) })
	if index < 0 {
		return Root{}, false
	}
	return roots[index], true
}

// checkOpVariables reports each environment variable in op.Variables or op.PassEnv that Sluice would override or
// withhold from the engine.
func (c *checker) checkOpVariables(op spec.Op) {
	key := "ops." + op.Name
	roots := filterRoots(c.Roots, func(root Root) bool { return runsEngine(op) && operatesOn(op, root.Name) })
	for _, reserved := range reservedVariables {
		// A variable that refers to a secret or a forge variable counts as a conflict, because its value is unknown
		// here. Its Text is "", which is not an accepted value.
		variable := op.Variables[reserved.name]
		root, hasConflict := c.findConflict(reserved, variable.Text, roots)
		if hasConflict && variable != (spec.Variable{}) {
			finding := c.addError(key+".variables."+reserved.name, "Sluice overrides %s for root %q; %s",
				reserved.name, root.Name, reserved.advice)
			finding.blocksTask = func(task Task) bool {
				return reserved.changesTarget && task.Op.Name == op.Name &&
					!reserved.acceptsValue(variable.Text, task.Root, c.spec)
			}
		}
		if index := slices.Index(op.PassEnv, reserved.name); index >= 0 {
			c.addError(formatKey(key+".pass_env", index), "Sluice overrides %s; %s", reserved.name, reserved.advice)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(op.Variables)) {
		c.checkOpVariable(key+".variables."+name, op, name)
	}
}

// checkOpVariable adds a finding if the entry called name in op.Variables has no effect. That is the case if Sluice
// sets the same variable for scripts, if op.Auth overrides it, or if Sluice withholds it from the engine and nothing
// else can read it. key is the variable's key in sluice.yml.
func (c *checker) checkOpVariable(key string, op spec.Op, name string) {
	authValue, isSetByAuth := listAuthVariables(op.Auth)[name]
	isWithheld := len(environ.FilterForEngine([]string{name + "="}, op.PassEnv)) == 0
	// A withheld variable can still have a use: Sluice reads the SLUICE_* variables, and the job's setup and
	// before_script steps can read any variable.
	hasOtherReader := strings.HasPrefix(name, "SLUICE_") || len(op.Setup)+len(op.BeforeScript) > 0
	switch {
	case slices.Contains(scriptVariables, name):
		c.addError(key, "Sluice sets %s for each script; choose another name", name)
	case isSetByAuth && op.Variables[name].Text != authValue:
		finding := c.addError(key, "auth overrides %s; set the value under auth, and remove the variable", name)
		finding.blocksTask = blockOp(op.Name)
	case isWithheld && runsEngine(op) && !hasOtherReader:
		c.addWarning(key, "%s is withheld from the engine and from scripts; list it in pass_env if they need it", name)
	}
}

// listAuthVariables returns, by name, the environment variables that select the cloud identities in auth, with their
// values. GOOGLE_APPLICATION_CREDENTIALS has the value "", because auth does not determine it.
func listAuthVariables(auth spec.Auth) map[string]string {
	values := map[string]string{}
	if aws := auth.AWS; aws != nil {
		values["AWS_ROLE_ARN"] = aws.Role
		values["AWS_REGION"] = aws.Region
		values["AWS_DEFAULT_REGION"] = aws.Region
	}
	if azure := auth.Azure; azure != nil {
		values["ARM_CLIENT_ID"] = azure.ClientID
		values["ARM_TENANT_ID"] = azure.TenantID
		values["ARM_SUBSCRIPTION_ID"] = azure.SubscriptionID
	}
	maps.DeleteFunc(values, func(_, value string) bool { return value == "" })
	if auth.GCP != nil {
		values["GOOGLE_APPLICATION_CREDENTIALS"] = ""
	}
	return values
}

// checkEnvironment reports the variables in c.Environment that Sluice overrides. The messages do not quote the values,
// which may be secret.
func (c *checker) checkEnvironment() {
	for _, reserved := range reservedVariables {
		value := c.Environment[reserved.name]
		if value == "" {
			continue
		}
		// Block runs if the variable selects a state, a directory or an engine. The exception is a variable that
		// selects Terragrunt's engine when sluice.yml sets binary: the variable is then only a machine-wide default.
		blocksRuns := reserved.changesTarget && (reserved.advice != adviceEngine || c.spec.Binary == "")
		if _, found := c.findConflict(reserved, value, c.Roots); !found {
			continue
		}
		c.findings = append(c.findings, Finding{
			Message: "the environment sets " + reserved.name + ", which Sluice overrides; " + reserved.advice,
			Code:    IneffectiveSetting,
			blocksTask: func(task Task) bool {
				return blocksRuns && !reserved.acceptsValue(value, task.Root, c.spec)
			},
		})
	}
}

// checkMaskVariables reports each name in mask.variables that is not defined. If a root declares a variable with a
// similar name, the name is probably misspelled. The finding then blocks that root, because its plan would show the
// secret.
func (c *checker) checkMaskVariables() {
	for i, name := range c.spec.Mask.Variables {
		if c.mayBeDefined(name) {
			continue
		}
		key := formatKey("mask.variables", i)
		isSimilar := func(declared string) bool { return isMisspelling(name, declared) }
		roots := filterRoots(c.Roots, func(root Root) bool { return slices.ContainsFunc(root.Variables, isSimilar) })
		// For an upper-case name, only warn. By convention such a name is an environment variable, which may be set in
		// another job.
		if len(roots) > 0 && name != strings.ToUpper(name) {
			finding := c.addError(key, "no root declares a variable %q; %s",
				name, spec.SuggestName(name, listVariables(roots)))
			finding.blocksTask = blockRoots(roots)
		} else {
			c.addWarning(key, "no root declares %q and no Op sets it, so it is masked only "+
				"where the environment has it; correct the name, or list it in an Op's variables", name)
		}
	}
}

// mayBeDefined reports whether an Op, the environment or a root may define the variable called name.
func (c *checker) mayBeDefined(name string) bool {
	for _, variable := range []string{name, "TF_VAR_" + name} {
		isSetByOp := slices.ContainsFunc(c.ops, func(op spec.Op) bool {
			_, isSet := op.Variables[variable]
			return isSet || slices.Contains(op.PassEnv, variable)
		})
		if isSetByOp || c.Environment[variable] != "" {
			return true
		}
	}
	return mayDeclareVariable(c.Roots, name)
}
