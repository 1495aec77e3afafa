package declared

import (
	"encoding/json"

	"github.com/zclconf/go-cty/cty"

	"github.com/sluice-ci/sluice/internal/graph"
	"github.com/sluice-ci/sluice/internal/roots/hclread"
)

// maxSignificantDigits is the precision with which a number is shown.
const maxSignificantDigits = 40

// evaluateBlock evaluates the attributes of block in scope, and returns them by name. block is the block of d itself,
// or is nested in it. Nested blocks become lists, as in a state. iterators holds the iterator variables of the dynamic
// blocks that enclose block.
func (d *declaration) evaluateBlock(block *hclread.Block, scope *hclread.Scope, iterators iteratorSet) graph.Attrs {
	attrs := make(graph.Attrs, len(block.Attrs))
	for _, attribute := range block.Attrs {
		if isShownAttribute(attribute.Name) {
			attrs[attribute.Name] = d.evaluateExpression(attribute.Expr, scope, iterators)
		}
	}
	for i := range block.Blocks {
		nested := d.owner.resolveNestedBlock(&block.Blocks[i], d, iterators)
		if !isShownAttribute(nested.name) {
			continue
		}
		iterationScopes := []*hclread.Scope{scope}
		// Expand only the outermost dynamic block, because the iteration counts of nested ones would multiply.
		if nested.loop != nil && len(iterators) == 0 {
			iterationScopes, _ = scope.ExpandLoops([]hclread.Loop{*nested.loop})
		}
		for _, iterationScope := range iterationScopes {
			list, _ := attrs[nested.name].([]any)
			attrs[nested.name] = append(list, d.evaluateBlock(nested.content, iterationScope, nested.iterators))
		}
	}
	return attrs
}

// isShownAttribute reports whether the graph shows the attribute or nested block name. It hides depends_on, provider,
// providers and lifecycle, and also provisioner and connection blocks, which may contain secrets.
func isShownAttribute(name string) bool {
	return !isStaticReferenceArgument(name) && name != "lifecycle" && name != "provisioner" && name != "connection"
}

// evaluateExpression returns the value of expression for [graph.Attrs], with a placeholder for each part that is
// unknown or may be secret. The elements of an object or list literal are evaluated separately, so that one secret or
// unknown element does not hide the others.
func (d *declaration) evaluateExpression(expression hclread.Expr, scope *hclread.Scope, iterators iteratorSet) any {
	if text, isLiteral := expression.ParseLiteral(); isLiteral {
		return text
	}
	if fields, isObject := expression.ListFields(); isObject {
		attrs := make(graph.Attrs, len(fields))
		for _, field := range fields {
			attrs[field.Name] = d.evaluateExpression(field.Expr, scope, iterators)
		}
		return attrs
	}
	if items, isList := expression.ListItems(); isList {
		list := make([]any, len(items))
		for i, item := range items {
			list[i] = d.evaluateExpression(item, scope, iterators)
		}
		return list
	}
	origin := d.owner.traceExpression(expression, d, iterators)
	if origin.mayBeSecret {
		return origin.newPlaceholder()
	}
	return convertValue(scope.Evaluate(expression), origin.newPlaceholder())
}

// convertValue converts value to an attribute value, with placeholder for each part that is unknown or infinite.
func convertValue(value cty.Value, placeholder any) any {
	switch {
	case !value.IsKnown():
		return placeholder
	case value.IsNull():
		return nil
	case value.Type() == cty.Bool:
		return value.True()
	case value.Type() == cty.String:
		return value.AsString()
	case value.Type() == cty.Number && value.AsBigFloat().IsInf():
		return placeholder
	case value.Type() == cty.Number:
		return json.Number(value.AsBigFloat().Text('g', maxSignificantDigits))
	}
	if fields, isObject := hclread.GetAttributes(value); isObject {
		attrs := make(graph.Attrs, len(fields))
		for name, field := range fields {
			attrs[name] = convertValue(field, placeholder)
		}
		return attrs
	}
	list := []any{}
	for _, element := range value.Elements() {
		list = append(list, convertValue(element, placeholder))
	}
	return list
}
