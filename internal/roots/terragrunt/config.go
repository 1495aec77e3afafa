package terragrunt

import (
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/sluice-ci/sluice/internal/roots/hclread"
	"github.com/sluice-ci/sluice/internal/roots/inputs"
)

// configFile is one Terragrunt file, as one unit evaluates it. It is the [hclread.Resolver] of its scope.
type configFile struct {
	*unitReader
	*hclread.File
	path string
	// dir is the result of get_terragrunt_dir: the directory of the file that includes this one, or else its own.
	dir        string
	provenance *inputs.Provenance
	scope      *hclread.Scope
	includes   []include
	// isRecorded means that the file and its reads have been added to the unit's inputs.
	isRecorded bool
}

// include is an include block and the file that it refers to.
type include struct {
	*configFile
	label         string
	mergeStrategy string
}

// newFileContext returns a context in which the file's relative paths start from baseDir.
func (c *configFile) newFileContext(baseDir string) inputs.FileContext {
	return inputs.FileContext{Path: c.path, Scope: c.scope, BaseDir: baseDir, Provenance: c.provenance}
}

func (c *configFile) getPosition(line int) inputs.Position {
	return inputs.Position{File: c.path, Line: line}
}

// listLayers returns the files whose settings Terragrunt merges for c, which this package calls layers: each include
// that does not set no_merge, and then c itself. Later layers override earlier ones.
func (c *configFile) listLayers() []*configFile {
	var layers []*configFile
	for _, include := range c.includes {
		if include.mergeStrategy != "no_merge" {
			layers = append(layers, include.configFile)
		}
	}
	return append(layers, c)
}

// isDeepMerge reports whether one of the file's includes has merge_strategy = "deep".
func (c *configFile) isDeepMerge() bool {
	return slices.ContainsFunc(c.includes, func(include include) bool { return include.mergeStrategy == "deep" })
}

// isTrue reports whether expr is known to be true. An unknown or absent value is neither true nor false.
func (c *configFile) isTrue(expr hclread.Expr) bool {
	text, _ := c.scope.EvaluateString(expr)
	return text == "true"
}

// isFalse reports whether expr is known to be false.
func (c *configFile) isFalse(expr hclread.Expr) bool {
	text, _ := c.scope.EvaluateString(expr)
	return text == "false"
}

// exposedNamespace is an internal name for the value of the whole file. No expression can refer to it, because it
// contains a space. Evaluating the value by name makes the scope cache it, and ends the recursion if files read each
// other.
const exposedNamespace = "this file"

// ResolveName implements [hclread.Resolver].
func (c *configFile) ResolveName(namespace, name string) hclread.Definition {
	switch namespace {
	case exposedNamespace:
		return hclread.Definition{Value: c.buildExposedValue()}
	case "local":
		if name == "" {
			return hclread.Definition{Value: c.evaluateLocals()}
		}
		for locals := range c.FindBlocks("locals") {
			if expr := locals.GetAttr(name); !expr.IsZero() {
				return hclread.Definition{Expr: expr, Scope: c.scope}
			}
		}
	case "feature":
		return hclread.Definition{Value: c.evaluateFeature(name)}
	case "include":
		for _, include := range c.includes {
			if include.label == name {
				return hclread.Definition{Value: include.getExposedValue()}
			}
			// For an unlabeled include, name is an attribute of the included file, as in include.locals.
			if include.label == "" {
				attributes, _ := hclread.GetAttributes(include.getExposedValue())
				return hclread.Definition{Value: attributes[name]}
			}
		}
	}
	return hclread.Definition{}
}

// getExposedValue returns the value that read_terragrunt_config and an exposed include give for the file.
func (c *configFile) getExposedValue() cty.Value { return c.scope.EvaluateName(exposedNamespace, "") }

// buildExposedValue computes the result of [configFile.getExposedValue]: an object with the file's locals, merged
// inputs and terraform block. Its other attributes are unknown.
func (c *configFile) buildExposedValue() cty.Value {
	attributes := map[string]cty.Value{"locals": c.evaluateLocals(), "inputs": c.evaluateMergedInputs()}
	for _, name := range []string{"terraform", "remote_state", "dependency", "dependencies", "generate"} {
		attributes[name] = cty.DynamicVal
	}
	for block := range c.FindBlocks("terraform") {
		attributes["terraform"] = c.scope.EvaluateBlock(block)
	}
	return cty.ObjectVal(attributes)
}

// evaluateLocals returns an object with all of the file's local values.
func (c *configFile) evaluateLocals() cty.Value {
	locals := map[string]cty.Value{}
	for block := range c.FindBlocks("locals") {
		for _, attr := range block.Attrs {
			locals[attr.Name] = c.scope.EvaluateName("local", attr.Name)
		}
	}
	return cty.ObjectVal(locals)
}
