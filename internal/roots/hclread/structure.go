package hclread

import (
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// Reference holds the names in a reference, without its numeric indexes. For example, aws_subnet.a[0].id has the names
// aws_subnet, a and id.
type Reference []Step

// Step is one name in a reference.
type Step struct {
	Name string
	// IsKey marks a name in brackets, which may be the key of an instance.
	IsKey bool
}

// GetName returns the name of the step at index, or "" if the reference is shorter.
func (r Reference) GetName(index int) string {
	if index >= len(r) {
		return ""
	}
	return r[index].Name
}

// ListReferences returns the expression's references, except those to the variables of its own for expressions.
func (e Expr) ListReferences() []Reference {
	if _, isLiteral := e.ParseLiteral(); isLiteral || e.IsZero() {
		return nil
	}
	var references []Reference
	for _, traversal := range e.getSyntaxTree().references {
		reference := Reference{{Name: traversal.RootName()}}
		for _, step := range traversal[1:] {
			switch step := step.(type) {
			case hcl.TraverseAttr:
				reference = append(reference, Step{Name: step.Name})
			case hcl.TraverseIndex:
				if key, ok := ConvertToString(step.Key); ok && step.Key.Type() == cty.String {
					reference = append(reference, Step{Name: key, IsKey: true})
				}
			}
		}
		references = append(references, reference)
	}
	return references
}

// ListFunctionCalls returns the names of the functions that the expression calls.
func (e Expr) ListFunctionCalls() []string {
	if !strings.Contains(e.Source, "(") {
		return nil
	}
	return e.getSyntaxTree().functionNames
}

// ParseKeyword returns the text of an expression that is a name rather than a value, such as aws.west in a provider
// argument. The name may be bare or quoted. It returns "" if e has neither a literal string nor a reference.
func (e Expr) ParseKeyword() string {
	if text, isLiteral := e.ParseLiteral(); isLiteral {
		return text
	}
	if references := e.ListReferences(); len(references) > 0 {
		return strings.TrimSuffix(references[0].GetName(0)+"."+references[0].GetName(1), ".")
	}
	return ""
}

// ListFields returns the items of an object constructor. It returns false for any other expression,
// and if a key needs evaluation.
func (e Expr) ListFields() (fields []Attr, ok bool) {
	if e.IsZero() {
		return nil, false
	}
	object, ok := e.getSyntaxTree().syntax.(*hclsyntax.ObjectConsExpr)
	if !ok {
		return nil, false
	}
	for _, item := range object.Items {
		name, ok := e.parseObjectKey(item.KeyExpr)
		if !ok {
			return nil, false
		}
		fields = append(fields, Attr{Name: name, Expr: e.newSubexpression(item.ValueExpr)})
	}
	return fields, true
}

// parseObjectKey returns the name that keyExpr, a key of an object in e, stands for. The key must be a constant, or a
// bare reference such as aws.west in the providers of a module call. ok is false for any other key.
func (e Expr) parseObjectKey(keyExpr hclsyntax.Expression) (name string, ok bool) {
	if name, isConstant := ConvertToString(evaluateSyntax(keyExpr, nil)); isConstant {
		return name, true
	}
	key, isKey := keyExpr.(*hclsyntax.ObjectConsKeyExpr)
	if !isKey || key.ForceNonLiteral {
		return "", false
	}
	_, isReference := key.Wrapped.(*hclsyntax.ScopeTraversalExpr)
	return e.newSubexpression(key.Wrapped).ParseKeyword(), isReference
}

// ListItems returns the elements of a list constructor. It returns false for any other expression.
func (e Expr) ListItems() (items []Expr, ok bool) {
	list, ok := e.getSyntaxTree().syntax.(*hclsyntax.TupleConsExpr)
	if !ok {
		return nil, false
	}
	return e.newSubexpressions(list.Exprs), true
}

// ListCallArguments returns the arguments of the expression if it is a call of function, and otherwise nil.
func (e Expr) ListCallArguments(function string) []Expr {
	if call, ok := e.getSyntaxTree().syntax.(*hclsyntax.FunctionCallExpr); ok && getFunctionName(call) == function {
		return e.newSubexpressions(call.Args)
	}
	return nil
}

func (e Expr) newSubexpressions(nodes []hclsyntax.Expression) []Expr {
	subexpressions := make([]Expr, len(nodes))
	for i, node := range nodes {
		subexpressions[i] = e.newSubexpression(node)
	}
	return subexpressions
}

// newSubexpression wraps node, which is a part of e. The result has a syntax tree, and its Source is a placeholder.
func (e Expr) newSubexpression(node hclsyntax.Expression) Expr {
	return Expr{Source: "(part)", Line: e.Line, tree: newSyntaxTree(node)}
}
