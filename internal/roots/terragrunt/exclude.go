package terragrunt

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/internal/roots/hclread"
	"github.com/sluice-ci/sluice/internal/roots/inputs"
)

// Exclusion is an exclude block whose condition is known to be true, skip = true, or a line of a filter file.
// The zero value excludes nothing.
type Exclusion struct {
	inputs.Position
	// Setting is "exclude", "skip" or "the filter".
	Setting string
	Actions []string
	// IncludesDependencies extends the exclusion to the units that this one depends on directly.
	IncludesDependencies bool
}

// CoversAction reports whether `terragrunt run --all` skips the unit for one of actions.
func (e Exclusion) CoversAction(actions ...string) bool {
	return slices.ContainsFunc(e.Actions, func(excluded string) bool {
		isWildcard := excluded == "all" || excluded == "all_except_output"
		return isWildcard || slices.Contains(actions, strings.ToLower(excluded))
	})
}

func (e Exclusion) String() string { return fmt.Sprintf("%s at %s:%d", e.Setting, e.File, e.Line) }

// readExclusion returns the exclusion that the unit's exclude block or skip attribute defines, or the zero value if
// neither applies. If both apply, the skip attribute takes precedence, unless the exclude block also covers every
// action.
func (c *configFile) readExclusion() Exclusion {
	skip := c.readSkipAttribute()
	exclusion, isConditionTrue := c.readExcludeBlocks()
	if isConditionTrue && (skip.Setting == "" || exclusion.CoversAction("all")) {
		return exclusion
	}
	return skip
}

// readSkipAttribute returns an exclusion of every action if the skip attribute is true. If several layers set skip, the
// last one decides. If skip is not known to be true, it returns the zero value.
func (c *configFile) readSkipAttribute() Exclusion {
	for _, layer := range slices.Backward(c.listLayers()) {
		expr := layer.GetAttr("skip")
		if expr.IsZero() {
			continue
		}
		if !layer.isTrue(expr) {
			break
		}
		return Exclusion{Position: layer.getPosition(expr.Line), Setting: "skip", Actions: []string{"all"}}
	}
	return Exclusion{}
}

// readExcludeBlocks returns the merged exclude block of the file's layers, and whether its "if" attribute is known to
// be true. As in Terragrunt, a later block replaces an earlier one. In a deep merge, a later block that lists no
// actions keeps the earlier actions.
func (c *configFile) readExcludeBlocks() (exclusion Exclusion, isConditionTrue bool) {
	for _, layer := range c.listLayers() {
		for block := range layer.FindBlocks("exclude") {
			actionsValue := layer.scope.Evaluate(block.GetAttr("actions"))
			actions := hclread.ListLeaves(actionsValue)
			if len(actions) == 0 && actionsValue.IsWhollyKnown() && c.isDeepMerge() {
				actions = exclusion.Actions
			}
			isConditionTrue = layer.isTrue(block.GetAttr("if"))
			exclusion = Exclusion{
				Position:             layer.getPosition(block.Line),
				Setting:              "exclude",
				Actions:              actions,
				IncludesDependencies: layer.isTrue(block.GetAttr("exclude_dependencies")),
			}
		}
	}
	return exclusion, isConditionTrue
}
