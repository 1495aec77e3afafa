package disclosure

import (
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/internal/changeset"
	"github.com/sluice-ci/sluice/internal/report"
)

// FilterDiff returns the diff that may be published instead of engineDiff, the engine's own diff. At the level
// [AllValues], that is engineDiff with its secrets masked. At stricter levels, the diff is rendered from p.Plan with
// values withheld. It returns "" at the level [Addresses], or if p.Plan is needed and is nil.
func (p Policy) FilterDiff(engineDiff string) string {
	switch {
	case p.Level == AllValues:
		return p.withholdCheckWarnings(p.MaskValues(engineDiff))
	case p.Level == Addresses || p.Plan == nil:
		return ""
	}
	return report.DrawDiff(p.Plan, p.MaskValues, p.withholdAttributes)
}

// HasRemovedValues reports whether the plan deletes, replaces or forgets a resource, or leaves an attribute or an
// output without a known value.
func HasRemovedValues(plan *changeset.Plan) bool {
	if !plan.HasPriorValues() {
		return false
	}
	for change, attributes := range plan.ListDiffs() {
		if change.Action.IsDestructive() ||
			change.Action != changeset.Create && slices.ContainsFunc(attributes, lacksNewValue) {
			return true
		}
	}
	return false
}

// lacksNewValue reports whether attribute is not sensitive, and is absent, null or unknown after the change.
func lacksNewValue(attribute changeset.Attribute) bool {
	return !attribute.Sensitive && attribute.After == changeset.Scalar{}
}

// withholdAttributes replaces with "(withheld)" the values in attributes that p.Level does not allow for a change with
// action. It modifies attributes in place, and returns them without consecutive duplicates.
func (p Policy) withholdAttributes(action changeset.Action, attributes []changeset.Attribute) []changeset.Attribute {
	withholdScalar := func(value *changeset.Scalar) {
		if *value != (changeset.Scalar{}) {
			*value = changeset.Scalar{Text: "(withheld)"}
		}
	}
	for i := range attributes {
		attribute := &attributes[i]
		if p.Level != UpdatedValues || action != changeset.Update || lacksNewValue(*attribute) {
			withholdScalar(&attribute.Before)
		}
		if p.Level == AttributeNames {
			withholdScalar(&attribute.After)
			// Only the top-level name is kept, because the rest of the path can contain a map key, which may be secret.
			if end := strings.IndexAny(attribute.Path, ".["); end >= 0 {
				attribute.Path = attribute.Path[:end]
			}
		}
	}
	return slices.Compact(attributes)
}
