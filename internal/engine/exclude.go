package engine

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// ErrExcluded is wrapped by the error of [Engine.Init] or [Root.Plan] when the unit's Terragrunt configuration
// excludes it from the operation. Nothing was planned, and the unit is neither failed nor up to date.
var ErrExcluded = errors.New("excluded by its Terragrunt configuration")

// exclusion is a unit's exclude block, as Terragrunt evaluated it.
type exclusion struct {
	If      bool     `json:"if"`
	NoRun   bool     `json:"no_run"`
	Actions []string `json:"actions"`
}

// excludesAction reports whether "terragrunt run --all" would skip the unit for action, which must not be "output".
func (e exclusion) excludesAction(action string) bool {
	return e.If && slices.ContainsFunc(e.Actions, func(listed string) bool {
		return listed == "all" || listed == "all_except_output" || strings.EqualFold(listed, action)
	})
}

// findExcludedAction returns the action, such as "apply", that the exclude block forbids and that a plan with the given
// intent would need. It returns "" if the unit may be planned. readOnly is set if the plan will never be applied.
//
// Sluice runs one unit at a time, and Terragrunt then honours an exclude block only if it sets no_run. This function
// also applies the rule of "terragrunt run --all", which does not need no_run.
func (e exclusion) findExcludedAction(readOnly bool, intent Intent) string {
	action := "apply"
	commands := []string{"init", "plan", "apply"}
	if readOnly {
		action = "plan"
		commands = []string{"init", "plan"}
	} else if intent.Destroy {
		action = "destroy"
	}
	if e.excludesAction(action) {
		return action
	}
	if index := slices.IndexFunc(commands, e.excludesAction); index >= 0 && e.NoRun {
		return commands[index]
	}
	return ""
}

// checkExclusion returns an error that wraps [ErrExcluded] if the exclude block of unit prevents a plan with intent.
func (r *Root) checkExclusion(unit renderedUnit, intent Intent) error {
	action := unit.Exclude.findExcludedAction(r.target.ReadOnly, intent)
	if action == "" {
		return nil
	}
	return fmt.Errorf("unit %q is %w: its exclude block applies to %s", r.target.Name, ErrExcluded, action)
}
