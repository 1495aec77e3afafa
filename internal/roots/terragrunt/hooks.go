package terragrunt

import (
	"slices"

	"github.com/sluice-ci/sluice/internal/roots/hclread"
	"github.com/sluice-ci/sluice/internal/roots/inputs"
)

// planCommands are the commands that Terragrunt runs to make a plan.
var planCommands = []string{"plan", "init", "init-from-module", "read-config", "terragrunt-read-config"}

// recordHooks records each hook that runs at plan time as a volatile input.
// A hook in a later layer replaces one of the same name.
func (c *configFile) recordHooks() {
	seen := map[string]bool{}
	for _, layer := range slices.Backward(c.listLayers()) {
		for terraform := range layer.FindBlocks("terraform") {
			for _, hook := range terraform.Blocks {
				name := hook.Type + "." + hook.Name()
				if hook.Type != "before_hook" && hook.Type != "after_hook" || seen[name] {
					continue
				}
				seen[name] = true
				if layer.mayRunAtPlan(&hook) {
					position := layer.getPosition(hook.Line)
					c.inputs.AddVolatile(inputs.Program, position, "%s may read any file at plan time", name)
				}
			}
		}
	}
}

// mayRunAtPlan reports whether Terragrunt may run hook while it makes a plan: the hook's condition is not known to be
// false, and one of its commands is unknown or is in planCommands.
func (c *configFile) mayRunAtPlan(hook *hclread.Block) bool {
	if c.isFalse(hook.GetAttr("if")) {
		return false
	}
	commands := c.scope.EvaluateStrings(hook.GetAttr("commands"))
	return slices.ContainsFunc(commands, func(command hclread.PartialString) bool {
		return command.IsPartial || slices.Contains(planCommands, command.Prefix)
	})
}
