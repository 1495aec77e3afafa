package hclread

import (
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
)

// ConvertToString returns the text of a known string, number or bool, and false for any other value.
func ConvertToString(value cty.Value) (string, bool) {
	if !value.IsKnown() || value.IsNull() || !value.Type().IsPrimitiveType() {
		return "", false
	}
	if value.Type() == cty.String {
		return value.AsString(), true
	}
	converted, err := convert.Convert(value, cty.String)
	if err != nil {
		return "", false
	}
	return converted.AsString(), true
}

func isIterable(value cty.Value) bool {
	return value.IsKnown() && !value.IsNull() && value.CanIterateElements()
}

// GetAttributes returns the attributes of an object or the elements of a map. For null it returns nil and true. It
// returns false for an unknown value, and for a value of another type.
func GetAttributes(value cty.Value) (attributes map[string]cty.Value, ok bool) {
	if isIterable(value) && (value.Type().IsObjectType() || value.Type().IsMapType()) {
		return value.AsValueMap(), true
	}
	return nil, value.IsNull()
}

// ListLeaves returns the known, non-empty strings and the known numbers at any depth in value.
func ListLeaves(value cty.Value) []string {
	var leaves []string
	for _, element := range cty.DeepValues(value) {
		if text, ok := ConvertToString(element); ok && text != "" && element.Type() != cty.Bool {
			leaves = append(leaves, text)
		}
	}
	return leaves
}

// EvaluateString evaluates expr and converts its value with [ConvertToString].
func (s *Scope) EvaluateString(expr Expr) (string, bool) { return ConvertToString(s.Evaluate(expr)) }

// EvaluateBlock returns an object with the values of the attributes of block. It ignores nested blocks.
func (s *Scope) EvaluateBlock(block *Block) cty.Value {
	attributes := map[string]cty.Value{}
	for _, attr := range block.Attrs {
		attributes[attr.Name] = s.Evaluate(attr.Expr)
	}
	return cty.ObjectVal(attributes)
}

// EvaluateConstant evaluates source, an expression that is in no file, such as the value of a TF_VAR_ variable. The
// result is unknown if source is invalid or is not a constant.
func EvaluateConstant(source string) cty.Value {
	file := ParseFile([]byte("value = "+source+"\n"), VarFile, false)
	if file.Err != nil {
		return cty.DynamicVal
	}
	return NewScope(nil).Evaluate(file.GetAttr("value"))
}
