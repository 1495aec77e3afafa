package hclread

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// Placeholder replaces an unknown part of a string. It is a valid name in an expression, and plain text in a string.
const Placeholder = "sluice_unknown_value"

// PartialString is a string of which only a prefix and a suffix may be known.
type PartialString struct {
	// Prefix is the entire string, unless IsPartial is set.
	Prefix string
	// IsPartial means that unknown text, and then Suffix, follow Prefix.
	IsPartial bool
	Suffix    string
}

// JoinParts returns p as one string, in which placeholder replaces the unknown part, if there is one.
func (p PartialString) JoinParts(placeholder string) string {
	if p.IsPartial {
		return p.Prefix + placeholder + p.Suffix
	}
	return p.Prefix
}

// appendString returns the concatenation of p and next. Known text between two unknown parts is dropped.
func (p PartialString) appendString(next PartialString) PartialString {
	switch {
	case !p.IsPartial:
		return PartialString{Prefix: p.Prefix + next.Prefix, IsPartial: next.IsPartial, Suffix: next.Suffix}
	case next.IsPartial:
		p.Suffix = next.Suffix
	default:
		p.Suffix += next.Prefix
	}
	return p
}

// PartialCallResolver is an optional interface of a [Resolver] that can evaluate calls with a partly known argument.
type PartialCallResolver interface {
	// ResolvePartialCall returns the possible results of function(argument), or false if it does not support function.
	ResolvePartialCall(function string, argument PartialString) (results []PartialString, ok bool)
}

// maxAlternatives limits the number of alternatives (possible values) of one string. maxSteps limits the number of
// evaluation steps that are spent on finding them.
const (
	maxAlternatives = 64
	maxSteps        = 1000
)

// newUnknownAlternatives returns a list of possible values whose only element is an entirely unknown string.
func newUnknownAlternatives() []PartialString { return []PartialString{{IsPartial: true}} }

// EvaluateStrings returns every possible value of expr, which is a string or a list of strings. A value that cannot be
// fully evaluated is returned with its known prefix and suffix. The result is empty if expr is null or absent.
func (s *Scope) EvaluateStrings(expr Expr) []PartialString {
	return partialEvaluator{scope: s, remainingSteps: new(maxSteps)}.evaluateExpr(expr)
}

// partialEvaluator evaluates strings as far as they are known. Each method returns a list of alternatives, which are
// the values that the string may have.
type partialEvaluator struct {
	scope          *Scope
	remainingSteps *int
}

// evaluateExpr returns the possible values of expr, or nil if expr is absent.
func (p partialEvaluator) evaluateExpr(expr Expr) []PartialString {
	if expr.IsZero() {
		return nil
	}
	if text, isLiteral := expr.ParseLiteral(); isLiteral {
		return []PartialString{{Prefix: text}}
	}
	return p.evaluateTree(expr.getSyntaxTree())
}

func (p partialEvaluator) evaluateNode(node hclsyntax.Expression) []PartialString {
	return p.evaluateTree(newSyntaxTree(node))
}

// evaluateTree returns the possible values of tree. If tree cannot be fully evaluated, it combines the possible values
// of the subexpressions. Once p.remainingSteps is exhausted, the result is a single unknown string.
func (p partialEvaluator) evaluateTree(tree *syntaxTree) []PartialString {
	*p.remainingSteps--
	if *p.remainingSteps < 0 {
		return newUnknownAlternatives()
	}
	if value := p.scope.evaluateTree(tree); value.IsWhollyKnown() {
		alternatives := listStrings(value)
		*p.remainingSteps -= len(alternatives) / maxAlternatives
		return alternatives
	}
	if refersToPathArgument(tree) {
		return nil
	}
	switch node := tree.syntax.(type) {
	case *hclsyntax.ParenthesesExpr:
		return p.evaluateNode(node.Expression)
	case *hclsyntax.TemplateWrapExpr:
		return p.evaluateNode(node.Wrapped)
	case *hclsyntax.TemplateExpr:
		return p.evaluateJoin("", node.Parts)
	case *hclsyntax.TupleConsExpr:
		return p.evaluateUnion(node.Exprs...)
	case *hclsyntax.ConditionalExpr:
		return p.evaluateConditional(node)
	case *hclsyntax.FunctionCallExpr:
		return p.evaluateCall(node)
	case *hclsyntax.ScopeTraversalExpr:
		return p.evaluateReference(node)
	}
	return newUnknownAlternatives()
}

// listStrings returns the primitive values at any depth in value, as strings.
func listStrings(value cty.Value) []PartialString {
	if text, ok := ConvertToString(value); ok {
		return []PartialString{{Prefix: text}}
	}
	var alternatives []PartialString
	for _, element := range cty.DeepValues(value) {
		if text, ok := ConvertToString(element); ok {
			alternatives = append(alternatives, PartialString{Prefix: text})
		}
	}
	return alternatives
}

// evaluateReference returns the possible values of a reference of two steps, such as local.name, by evaluating the
// expression that defines it. Any other reference gives a single unknown string.
func (p partialEvaluator) evaluateReference(reference *hclsyntax.ScopeTraversalExpr) []PartialString {
	namespace, name := splitReference(reference.Traversal)
	if _, isBound := p.scope.boundVariables[namespace]; isBound || len(reference.Traversal) != 2 {
		return newUnknownAlternatives()
	}
	definition := p.scope.resolveName(namespace, name)
	if definition.Scope == nil {
		return newUnknownAlternatives()
	}
	return partialEvaluator{scope: definition.Scope, remainingSteps: p.remainingSteps}.evaluateExpr(definition.Expr)
}

// evaluateConditional returns the possible values of the branch that the condition selects, or the values of both
// branches if the condition is unknown.
func (p partialEvaluator) evaluateConditional(conditional *hclsyntax.ConditionalExpr) []PartialString {
	condition, _ := ConvertToString(p.scope.evaluateTree(newSyntaxTree(conditional.Condition)))
	switch condition {
	case "true":
		return p.evaluateNode(conditional.TrueResult)
	case "false":
		return p.evaluateNode(conditional.FalseResult)
	}
	return p.evaluateUnion(conditional.TrueResult, conditional.FalseResult)
}

// evaluateUnion returns the possible values of every expression in nodes, as one list.
func (p partialEvaluator) evaluateUnion(nodes ...hclsyntax.Expression) []PartialString {
	var alternatives []PartialString
	for _, node := range nodes {
		alternatives = append(alternatives, p.evaluateNode(node)...)
	}
	return alternatives
}

// evaluateJoin returns the possible results of concatenating nodes, with separator between them.
func (p partialEvaluator) evaluateJoin(separator string, nodes []hclsyntax.Expression) []PartialString {
	alternatives := []PartialString{{}}
	for i, node := range nodes {
		if i > 0 {
			alternatives = concatenateAlternatives(alternatives, []PartialString{{Prefix: separator}})
		}
		alternatives = concatenateAlternatives(alternatives, p.evaluateNode(node))
	}
	return alternatives
}

// concatenateAlternatives returns each distinct concatenation of one of prefixes and one of suffixes.
// If there would be more than maxAlternatives, it treats the suffix as unknown.
func concatenateAlternatives(prefixes, suffixes []PartialString) []PartialString {
	if len(prefixes)*len(suffixes) > maxAlternatives {
		suffixes = newUnknownAlternatives()
	}
	var alternatives []PartialString
	for _, prefix := range prefixes {
		for _, suffix := range suffixes {
			if joined := prefix.appendString(suffix); !slices.Contains(alternatives, joined) {
				alternatives = append(alternatives, joined)
			}
		}
	}
	return alternatives
}

// passThroughFunctions return the strings in their arguments, or equivalent paths.
var passThroughFunctions = []string{"try", "coalesce", "concat", "compact", "tostring", "pathexpand", "abspath"}

// evaluateCall returns the possible results of a function call that cannot be fully evaluated. It supports
// passThroughFunctions, format, join and the functions of a [PartialCallResolver]. Any other call gives a single
// unknown string.
func (p partialEvaluator) evaluateCall(call *hclsyntax.FunctionCallExpr) []PartialString {
	if len(call.Args) == 0 || call.ExpandFinal {
		return newUnknownAlternatives()
	}
	name := getFunctionName(call)
	firstArgument, isLiteral := getLiteralString(call.Args[0])
	list, isList := call.Args[len(call.Args)-1].(*hclsyntax.TupleConsExpr)
	switch {
	case slices.Contains(passThroughFunctions, name):
		return p.evaluateUnion(call.Args...)
	case name == "format" && isLiteral:
		return p.evaluateFormat(firstArgument, call.Args[1:])
	case name == "join" && isLiteral && isList && len(call.Args) == 2:
		return p.evaluateJoin(firstArgument, list.Exprs)
	}
	resolver, ok := p.scope.resolver.(PartialCallResolver)
	if !ok {
		return newUnknownAlternatives()
	}
	// Include the values of the arguments after the first, because the function may return one of them as a fallback.
	alternatives := p.evaluateUnion(call.Args[1:]...)
	for _, argument := range p.evaluateNode(call.Args[0]) {
		results, ok := resolver.ResolvePartialCall(name, argument)
		if !ok {
			return newUnknownAlternatives()
		}
		alternatives = append(alternatives, results...)
	}
	return alternatives
}

// evaluateFormat returns the possible results of the HCL call format(format, args...). It supports only the verb %s;
// the text from any other verb onward is unknown.
func (p partialEvaluator) evaluateFormat(format string, args []hclsyntax.Expression) []PartialString {
	alternatives := []PartialString{{}}
	for {
		literal, rest, hasVerb := strings.Cut(format, "%")
		alternatives = concatenateAlternatives(alternatives, []PartialString{{Prefix: literal}})
		if !hasVerb {
			return alternatives
		}
		if !strings.HasPrefix(rest, "s") || len(args) == 0 {
			return concatenateAlternatives(alternatives, newUnknownAlternatives())
		}
		alternatives = concatenateAlternatives(alternatives, p.evaluateNode(args[0]))
		format, args = rest[1:], args[1:]
	}
}

// EvaluateTemplate returns the value of the template expr, with [Placeholder] for each part that is unknown.
func (s *Scope) EvaluateTemplate(expr Expr) string {
	syntax := expr.getSyntaxTree().syntax
	parts := []hclsyntax.Expression{syntax}
	if template, isTemplate := syntax.(*hclsyntax.TemplateExpr); isTemplate {
		parts = template.Parts
	}
	var result strings.Builder
	for _, part := range parts {
		text, isKnown := ConvertToString(s.evaluateTree(newSyntaxTree(part)))
		if !isKnown {
			text = Placeholder
		}
		result.WriteString(text)
	}
	return result.String()
}
