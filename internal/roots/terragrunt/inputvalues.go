package terragrunt

import (
	"github.com/zclconf/go-cty/cty"

	"github.com/sluice-ci/sluice/internal/roots/hclread"
	"github.com/sluice-ci/sluice/internal/roots/inputs"
)

// evaluateMergedInputs returns the inputs attributes of the file's layers, merged into one object.
// A collection that a deep merge would combine with an earlier value is unknown.
func (c *configFile) evaluateMergedInputs() cty.Value {
	merged := map[string]cty.Value{}
	for _, layer := range c.listLayers() {
		values, isKnown := hclread.GetAttributes(layer.scope.Evaluate(layer.GetAttr("inputs")))
		if !isKnown {
			return cty.DynamicVal
		}
		for name, value := range values {
			if _, isRedefined := merged[name]; isRedefined && c.isDeepMerge() && !value.Type().IsPrimitiveType() {
				value = cty.DynamicVal
			}
			merged[name] = value
		}
	}
	return cty.ObjectVal(merged)
}

// GetInputExpressions maps the name of each of the unit's inputs to the expression that sets it. It finds only the
// inputs that are written as keys of an object, which is either the inputs attribute itself or an argument of merge()
// in that attribute.
func (u *Unit) GetInputExpressions() map[string]hclread.Expr {
	expressions := map[string]hclread.Expr{}
	for _, layer := range u.file.listLayers() {
		inputsExpr := layer.GetAttr("inputs")
		for _, object := range append(inputsExpr.ListCallArguments("merge"), inputsExpr) {
			fields, _ := object.ListFields()
			for _, field := range fields {
				expressions[field.Name] = field.Expr
			}
		}
	}
	return expressions
}

// ListFileBackedInputs returns the names of the inputs of the unit in dir whose values depend on file(). values holds
// the unit's evaluated inputs. It evaluates the inputs again with the result of file() unknown, and returns the names
// whose values differ.
func ListFileBackedInputs(dir string, tree *inputs.Tree, values map[string]cty.Value) (names []string) {
	reader := newUnitReader(dir, tree.NewInputs())
	reader.isFileContentUnknown = true
	var valuesWithoutFiles map[string]cty.Value
	if file := reader.openFile(reader.findConfigPath(dir), nil); file != nil {
		valuesWithoutFiles, _ = hclread.GetAttributes(file.evaluateMergedInputs())
	}
	for name, value := range values {
		if valueWithoutFiles, exists := valuesWithoutFiles[name]; !exists || !valueWithoutFiles.RawEquals(value) {
			names = append(names, name)
		}
	}
	return names
}
