package changeset

import (
	"slices"

	"github.com/sluice-ci/sluice/ops/spec"
)

// ApplyIgnoreRules returns the plan without the differences that rules ignore, and does not modify p. The caller
// selects the rules that apply to the root. Ignoring attributes can remove an update, but never a creation, a deletion
// or a replacement.
func (p *Plan) ApplyIgnoreRules(rules []spec.Ignore) *Plan {
	if p == nil || len(rules) == 0 {
		return p
	}
	filtered := &Plan{variables: p.variables, secrets: p.secrets}
	for _, entry := range p.entries {
		if entry.applyIgnoreRules(rules) {
			filtered.entries = append(filtered.entries, entry)
		}
	}
	return filtered
}

// applyIgnoreRules adds to e.ignored the attributes of the rules that match e's address, and reports whether e should
// stay in the plan. It returns false if a matching rule lists no attributes and so ignores the whole resource, or if
// the rules hide every known difference of a plain update or an output change.
func (e *entry) applyIgnoreRules(rules []spec.Ignore) bool {
	original := *e
	address := normalizePath(e.Address)
	for _, rule := range rules {
		if !parsePattern(rule.Address).matches(address) {
			continue
		}
		if len(rule.Attributes) == 0 {
			return false
		}
		for _, attribute := range rule.Attributes {
			// Prepend the address only after parsing the pattern, so that an asterisk in an instance key is not treated
			// as a wildcard.
			ignored := parsePattern(attribute)
			ignored[0] = address + "." + ignored[0]
			e.ignored = append(slices.Clip(e.ignored), ignored)
		}
	}
	isOnlyUpdate := (e.Action == Update || e.Action == Output) && e.From == "" && !e.Imported
	if e.ignored == nil || !isOnlyUpdate {
		return true
	}
	remaining := e.listChangedAttributes()
	isNothingIgnored := len(remaining) == len(original.listChangedAttributes())
	// Keep the entry if the rules hid nothing, or if an attribute with a known value still differs. Attributes that are
	// known only after the apply do not count, because they are assumed to result from the ignored ones.
	return isNothingIgnored || slices.ContainsFunc(remaining, func(attribute Attribute) bool {
		return !attribute.Unknown
	})
}
