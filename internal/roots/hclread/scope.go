package hclread

import (
	"maps"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	"github.com/zclconf/go-cty/cty/function"
)

// Definition is the value of a name such as local.region. The zero Definition is an unknown value.
type Definition struct {
	// Expr is evaluated in Scope. If Scope is nil, Value is used instead.
	Expr  Expr
	Scope *Scope
	Value cty.Value
	// Type is a variable's type constraint.
	Type Expr
}

// Resolver defines the names and the functions of a configuration.
type Resolver interface {
	// ResolveName returns the definition of the first two steps of a reference, such as "local" and "region". name is
	// "" if the reference has only one step.
	ResolveName(namespace, name string) Definition
	// ResolveFunction returns the function called name, or false if the resolver does not define it. It is for the
	// functions whose result depends on the file or directory in which they are called.
	ResolveFunction(name string) (function.Function, bool)
}

// Scope evaluates expressions. It evaluates each name lazily, and at most once. It is not safe for concurrent use.
type Scope struct {
	resolver Resolver
	// valueCache is shared with the scopes that [Scope.WithVariables] returns.
	valueCache map[qualifiedName]cty.Value
	// boundVariables holds the variables of loops and templates.
	boundVariables map[string]cty.Value
}

type qualifiedName struct{ namespace, name string }

// NewScope returns a scope that uses resolver. With a nil resolver, it evaluates only constants.
func NewScope(resolver Resolver) *Scope {
	return &Scope{resolver: resolver, valueCache: map[qualifiedName]cty.Value{}}
}

// WithVariables returns a child scope in which variables are also defined.
func (s *Scope) WithVariables(variables map[string]cty.Value) *Scope {
	bound := map[string]cty.Value{}
	maps.Copy(bound, s.boundVariables)
	maps.Copy(bound, variables)
	return &Scope{resolver: s.resolver, valueCache: s.valueCache, boundVariables: bound}
}

// Evaluate returns the value of expr: unknown if expr is not static or is invalid, and null if expr is absent.
func (s *Scope) Evaluate(expr Expr) cty.Value {
	if expr.IsZero() {
		return cty.NullVal(cty.DynamicPseudoType)
	}
	if text, isLiteral := expr.ParseLiteral(); isLiteral {
		return cty.StringVal(text)
	}
	return s.evaluateTree(expr.getSyntaxTree())
}

func (s *Scope) evaluateTree(tree *syntaxTree) cty.Value {
	if tree.isConstant() {
		return tree.constantValue
	}
	return evaluateSyntax(tree.syntax, &hcl.EvalContext{
		Variables: s.resolveVariables(tree.references),
		Functions: s.resolveFunctions(tree.functionNames),
	})
}

// maxValueLength limits the length of a string or a collection.
// Without it, a few local values that each double the previous one would exhaust memory.
const maxValueLength = 1 << 20

// evaluateSyntax returns the value of expr in context, which may be nil. The result is unknown if expr is invalid or
// its value is longer than maxValueLength.
func evaluateSyntax(expr hclsyntax.Expression, context *hcl.EvalContext) cty.Value {
	value, diagnostics := expr.Value(context)
	text, _ := ConvertToString(value)
	if diagnostics.HasErrors() || len(text) > maxValueLength {
		return cty.DynamicVal
	}
	if isIterable(value) && value.LengthInt() > maxValueLength {
		return cty.DynamicVal
	}
	return value
}

// splitReference returns the first two steps of reference. name is "" if there is only one.
func splitReference(reference hcl.Traversal) (namespace, name string) {
	if len(reference) > 1 {
		switch step := reference[1].(type) {
		case hcl.TraverseAttr:
			name = step.Name
		case hcl.TraverseIndex:
			name, _ = ConvertToString(step.Key)
		}
	}
	return reference.RootName(), name
}

// resolveVariables returns the variables of an [hcl.EvalContext] in which references can be evaluated. A namespace such
// as local becomes an object with only the referenced attributes, unless one of references names the whole namespace.
func (s *Scope) resolveVariables(references []hcl.Traversal) map[string]cty.Value {
	variables := map[string]cty.Value{}
	attributesByNamespace := map[string]map[string]cty.Value{}
	for _, reference := range references {
		namespace, name := splitReference(reference)
		boundValue, isBound := s.boundVariables[namespace]
		switch {
		case isBound:
			variables[namespace] = boundValue
		case name == "":
			variables[namespace] = s.EvaluateName(namespace, "")
		default:
			if attributesByNamespace[namespace] == nil {
				attributesByNamespace[namespace] = map[string]cty.Value{}
			}
			attributesByNamespace[namespace][name] = s.EvaluateName(namespace, name)
		}
	}
	for namespace, attributes := range attributesByNamespace {
		if _, isDefined := variables[namespace]; !isDefined {
			variables[namespace] = cty.ObjectVal(attributes)
		}
	}
	return variables
}

func (s *Scope) resolveName(namespace, name string) Definition {
	if s.resolver == nil {
		return Definition{}
	}
	return s.resolver.ResolveName(namespace, name)
}

// EvaluateName returns the value of namespace.name, such as local.region, and caches it. The value is unknown if the
// name is undefined, refers to itself or has more than maxElementCount elements.
func (s *Scope) EvaluateName(namespace, name string) cty.Value {
	key := qualifiedName{namespace, name}
	if value, isCached := s.valueCache[key]; isCached {
		return value
	}
	// Cache an unknown value first, so that a definition that refers to itself does not recurse forever.
	s.valueCache[key] = cty.DynamicVal
	definition := s.resolveName(namespace, name)
	if definition.Scope != nil {
		definition.Value = definition.Scope.Evaluate(definition.Expr)
	}
	remainingCount := maxElementCount
	if definition.Value != cty.NilVal && isWithinElementLimit(definition.Value, &remainingCount) {
		s.valueCache[key] = convertToType(definition.Value, definition.Type)
	}
	return s.valueCache[key]
}

// maxElementCount limits the total number of elements, at all depths, in the value of a name such as local.list. Nested
// lists share memory, so a few definitions can build a value that is cheap to store but too large to traverse.
const maxElementCount = 100_000

// isWithinElementLimit reports whether value and its nested elements number at most *remainingCount. It decrements
// *remainingCount for each one that it visits, and stops once the count is negative.
func isWithinElementLimit(value cty.Value, remainingCount *int) bool {
	*remainingCount--
	if isIterable(value) {
		for _, element := range value.Elements() {
			if !isWithinElementLimit(element, remainingCount) {
				return false
			}
		}
	}
	return *remainingCount >= 0
}

// convertToType returns a variable's value converted to the type in constraint, with the defaults of optional
// attributes set. The result is unknown if the conversion fails. If constraint is absent or is not a type that HCL
// recognizes, value is returned unchanged.
func convertToType(value cty.Value, constraint Expr) cty.Value {
	if constraint.IsZero() || constraint.Source == "string" && value.Type() == cty.String {
		return value
	}
	// Remove the quotes, because a type constraint is a quoted string in JSON syntax.
	if unquoted, isQuoted := constraint.ParseLiteral(); isQuoted {
		constraint = Expr{Source: unquoted}
	}
	syntax := constraint.getSyntaxTree().syntax
	if syntax == nil {
		return cty.DynamicVal
	}
	targetType, defaults, diagnostics := typeexpr.TypeConstraintWithDefaults(syntax)
	// Skip the conversion if HCL rejects the type, because the engines accept more types, such as a bare list or map.
	if diagnostics.HasErrors() {
		return value
	}
	if defaults != nil {
		value = defaults.Apply(value)
	}
	if converted, err := convert.Convert(value, targetType); err == nil {
		return converted
	}
	return cty.DynamicVal
}

// resolveFunctions returns an implementation for each function in names. An unsupported function gets one that returns
// an unknown value. If it were left undefined, calling it would be an error, and an enclosing try() would return its
// next argument instead of an unknown value.
func (s *Scope) resolveFunctions(names []string) map[string]function.Function {
	if len(names) == 0 {
		return nil
	}
	functions := map[string]function.Function{}
	for _, name := range names {
		functions[name] = s.resolveFunction(strings.TrimPrefix(name, builtInNamespace))
	}
	return functions
}

// resolveFunction returns the function called name, from getPureFunctions or else from the scope's resolver. If neither
// defines it, the result is a function that always returns an unknown value.
func (s *Scope) resolveFunction(name string) function.Function {
	if pureFunction, ok := getPureFunctions()[name]; ok {
		return pureFunction
	}
	if s.resolver != nil {
		if resolved, ok := s.resolver.ResolveFunction(name); ok {
			return resolved
		}
	}
	return NewStringFunction(func([]string) cty.Value { return cty.DynamicVal })
}
