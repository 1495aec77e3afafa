package terragrunt

import (
	"slices"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/sluice-ci/sluice/internal/roots/hclread"
)

// Features holds the values that TG_FEATURE sets for feature flags.
type Features struct {
	Overrides map[string]string
	// IsUnknown means that any flag may be overridden.
	IsUnknown bool
}

// reopenWithFeatures opens the unit's file again, in a new scope in which feature flags can be evaluated. Each flag has
// its override from features, or else its default. It returns c itself if there are no flags. The caller evaluates only
// exclusions and dependencies in the new scope. An input path or a state key that depends on a flag stays unknown,
// since the command line can override the flag.
func (c *configFile) reopenWithFeatures(features Features) *configFile {
	declaresFlags := slices.ContainsFunc(c.listLayers(), func(layer *configFile) bool {
		return slices.ContainsFunc(layer.Blocks, func(block hclread.Block) bool { return block.Type == "feature" })
	})
	if !declaresFlags && len(features.Overrides) == 0 {
		return c
	}
	reader := newUnitReader(c.unitDir, c.inputs.NewInputs())
	reader.features = &features
	return reader.openFile(c.path, nil)
}

// evaluateFeature returns the object feature.NAME for the flag called name. Its value attribute is the override from
// TG_FEATURE, or else the flag's default. The result is unknown if the feature flags are unknown.
func (c *configFile) evaluateFeature(name string) cty.Value {
	if c.features == nil || c.features.IsUnknown {
		return cty.DynamicVal
	}
	value := c.getFeatureDefault(name)
	// Treat the value as unknown if the unit's own file has a different default than c. Versions of Terragrunt disagree
	// on whether the unit's default applies in an included file.
	unitFile := c.openedFiles[c.findConfigPath(c.unitDir)]
	if unitFile != nil && unitFile != c && !unitFile.getFeatureDefault(name).RawEquals(value) {
		value = cty.UnknownVal(value.Type())
	}
	if text, isOverridden := c.features.Overrides[name]; isOverridden {
		value = parseFeatureOverride(text, value.Type())
	}
	return cty.ObjectVal(map[string]cty.Value{"name": cty.StringVal(name), "value": value})
}

// parseFeatureOverride converts text to flagType, the type of the flag's default. If it cannot, the result is unknown.
func parseFeatureOverride(text string, flagType cty.Type) cty.Value {
	value, err := convert.Convert(cty.StringVal(text), flagType)
	if err != nil || value.Type() == cty.DynamicPseudoType {
		return cty.DynamicVal
	}
	return value
}

// getFeatureDefault returns the last default that a layer sets for the flag called name.
// The result is unknown if there is none, or if a deep merge would combine several collections.
func (c *configFile) getFeatureDefault(name string) cty.Value {
	value := cty.DynamicVal
	for _, layer := range c.listLayers() {
		for block := range layer.FindBlocks("feature") {
			if block.Name() == name && !block.GetAttr("default").IsZero() {
				value = layer.scope.Evaluate(block.GetAttr("default"))
			}
		}
	}
	if c.isDeepMerge() && !value.Type().IsPrimitiveType() {
		return cty.DynamicVal
	}
	return value
}
