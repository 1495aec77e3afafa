package hclread

import (
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// GetImpliedProvider returns the local name of the provider that a resource of resourceType uses by default.
func GetImpliedProvider(resourceType string) string {
	name, _, _ := strings.Cut(resourceType, "_")
	return name
}

// appendProviders appends to names the local names of the providers that body requires, configures or uses.
// The result is sorted, and omits duplicates and the built-in provider.
func (p *parser) appendProviders(names []string, body *hclsyntax.Body) []string {
	// In a file that was translated from JSON, required_providers is an attribute instead of a block.
	if attr := body.Attributes["required_providers"]; attr != nil {
		required, _ := GetAttributes(NewScope(nil).Evaluate(p.extractValue(attr)))
		names = slices.AppendSeq(names, maps.Keys(required))
	}
	for _, block := range body.Blocks {
		switch block.Type {
		case "check", "terraform":
			names = p.appendProviders(names, block.Body)
		case "required_providers":
			names = slices.AppendSeq(names, maps.Keys(block.Body.Attributes))
		case "provider", "resource", "data", "ephemeral":
			if len(block.Labels) > 0 {
				names = append(names, GetImpliedProvider(block.Labels[0]))
			}
		}
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "terraform" })
}
