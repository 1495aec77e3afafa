package hclread

import (
	"path"
	"strings"
	"sync"

	"github.com/hashicorp/hcl/v2/ext/tryfunc"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"

	"github.com/sluice-ci/sluice/internal/yamlin"
)

// NewStringFunction returns an HCL function that converts its arguments to strings and invokes the callback call with
// them. The HCL function's result is unknown if an argument is unknown. An argument that cannot be converted to a
// string is passed as "".
func NewStringFunction(call func(args []string) cty.Value) function.Function {
	return function.New(&function.Spec{
		VarParam: &function.Parameter{Type: cty.DynamicPseudoType, AllowNull: true},
		Type:     function.StaticReturnType(cty.DynamicPseudoType),
		Impl: func(values []cty.Value, _ cty.Type) (cty.Value, error) {
			args := make([]string, len(values))
			for i, value := range values {
				args[i], _ = ConvertToString(value)
			}
			return call(args), nil
		},
	})
}

// NewUnaryFunction is like [NewStringFunction], for a function of exactly one argument.
func NewUnaryFunction(call func(string) cty.Value) function.Function {
	return newFixedArityFunction(1, func(args []string) cty.Value { return call(args[0]) })
}

// NewBinaryFunction is like [NewStringFunction], for a function of exactly two arguments.
func NewBinaryFunction(call func(first, second string) cty.Value) function.Function {
	return newFixedArityFunction(2, func(args []string) cty.Value { return call(args[0], args[1]) })
}

// newFixedArityFunction is like [NewStringFunction], but the function's result is unknown unless it receives exactly
// arity arguments.
func newFixedArityFunction(arity int, call func([]string) cty.Value) function.Function {
	return NewStringFunction(func(args []string) cty.Value {
		if len(args) != arity {
			return cty.DynamicVal
		}
		return call(args)
	})
}

func newPredicateFunction(predicate func(first, second string) bool) function.Function {
	return NewBinaryFunction(func(first, second string) cty.Value { return cty.BoolVal(predicate(first, second)) })
}

// newValueFunction returns an HCL function that invokes the callback call with its arguments unchanged. The HCL
// function takes one or more values of any type, which may be null or unknown. It is used for the functions that the
// engines define differently from cty's standard library.
func newValueFunction(call func(args []cty.Value) (cty.Value, error)) function.Function {
	anyValue := function.Parameter{
		Type: cty.DynamicPseudoType, AllowNull: true, AllowUnknown: true, AllowDynamicType: true,
	}
	return function.New(&function.Spec{
		Params:   []function.Parameter{anyValue},
		VarParam: &anyValue,
		Type:     function.StaticReturnType(cty.DynamicPseudoType),
		Impl:     func(args []cty.Value, _ cty.Type) (cty.Value, error) { return call(args) },
	})
}

// getPureFunctions returns the engine functions that paths and state keys are commonly built with.
// A call of any other function is unknown, unless the scope's [Resolver] defines it.
var getPureFunctions = sync.OnceValue(func() map[string]function.Function {
	return map[string]function.Function{
		"basename":    NewUnaryFunction(func(name string) cty.Value { return cty.StringVal(path.Base(name)) }),
		"can":         tryfunc.CanFunc,
		"chomp":       stdlib.ChompFunc,
		"coalesce":    newValueFunction(evaluateCoalesce),
		"compact":     stdlib.CompactFunc,
		"concat":      stdlib.ConcatFunc,
		"contains":    stdlib.ContainsFunc,
		"dirname":     NewUnaryFunction(func(name string) cty.Value { return cty.StringVal(path.Dir(name)) }),
		"distinct":    stdlib.DistinctFunc,
		"element":     stdlib.ElementFunc,
		"endswith":    newPredicateFunction(strings.HasSuffix),
		"flatten":     stdlib.FlattenFunc,
		"format":      stdlib.FormatFunc,
		"formatlist":  stdlib.FormatListFunc,
		"join":        stdlib.JoinFunc,
		"jsondecode":  NewUnaryFunction(decodeJSON),
		"jsonencode":  stdlib.JSONEncodeFunc,
		"keys":        stdlib.KeysFunc,
		"length":      newValueFunction(evaluateLength),
		"lookup":      newValueFunction(evaluateLookup),
		"lower":       stdlib.LowerFunc,
		"merge":       stdlib.MergeFunc,
		"regex":       stdlib.RegexFunc,
		"regexall":    stdlib.RegexAllFunc,
		"replace":     newFixedArityFunction(3, evaluateReplace),
		"reverse":     stdlib.ReverseListFunc,
		"setunion":    stdlib.SetUnionFunc,
		"slice":       stdlib.SliceFunc,
		"sort":        stdlib.SortFunc,
		"split":       stdlib.SplitFunc,
		"startswith":  newPredicateFunction(strings.HasPrefix),
		"strcontains": newPredicateFunction(strings.Contains),
		"substr":      stdlib.SubstrFunc,
		"title":       stdlib.TitleFunc,
		"tobool":      stdlib.MakeToFunc(cty.Bool),
		"tolist":      stdlib.MakeToFunc(cty.List(cty.DynamicPseudoType)),
		"tomap":       stdlib.MakeToFunc(cty.Map(cty.DynamicPseudoType)),
		"tonumber":    stdlib.MakeToFunc(cty.Number),
		"toset":       stdlib.MakeToFunc(cty.Set(cty.DynamicPseudoType)),
		"tostring":    stdlib.MakeToFunc(cty.String),
		"trim":        stdlib.TrimFunc,
		"trimprefix":  stdlib.TrimPrefixFunc,
		"trimspace":   stdlib.TrimSpaceFunc,
		"trimsuffix":  stdlib.TrimSuffixFunc,
		"try":         tryfunc.TryFunc,
		"upper":       stdlib.UpperFunc,
		"values":      stdlib.ValuesFunc,
		"yamldecode":  NewUnaryFunction(decodeYAML),
		"zipmap":      stdlib.ZipmapFunc,
	}
})

// evaluateLookup implements lookup(map, key, default), whose default is optional.
func evaluateLookup(args []cty.Value) (cty.Value, error) {
	attributes, isMapKnown := GetAttributes(args[0])
	if !isMapKnown || len(args) < 2 {
		return cty.DynamicVal, nil
	}
	key, isKeyKnown := ConvertToString(args[1])
	if !isKeyKnown {
		return cty.DynamicVal, nil
	}
	if value, exists := attributes[key]; exists {
		return value, nil
	}
	if len(args) == 3 {
		return args[2], nil
	}
	return cty.DynamicVal, nil
}

// evaluateLength implements length, which accepts a string as well as a collection.
func evaluateLength(args []cty.Value) (cty.Value, error) {
	switch value := args[0]; {
	case value.Type() == cty.String:
		return stdlib.Strlen(value)
	case isIterable(value):
		return value.Length(), nil
	}
	return cty.DynamicVal, nil
}

// evaluateCoalesce implements coalesce, which skips empty strings as well as null.
func evaluateCoalesce(args []cty.Value) (cty.Value, error) {
	for _, value := range args {
		if !value.IsNull() && !value.RawEquals(cty.StringVal("")) {
			return value, nil
		}
	}
	return cty.DynamicVal, nil
}

// evaluateReplace implements replace(text, search, replacement). A search between slashes is a regular expression.
func evaluateReplace(args []string) cty.Value {
	text, search, replacement := args[0], args[1], args[2]
	expression, hasOpeningSlash := strings.CutPrefix(search, "/")
	expression, hasClosingSlash := strings.CutSuffix(expression, "/")
	if !hasOpeningSlash || !hasClosingSlash {
		return cty.StringVal(strings.ReplaceAll(text, search, replacement))
	}
	replaced, err := stdlib.RegexReplace(cty.StringVal(text), cty.StringVal(expression), cty.StringVal(replacement))
	if err != nil {
		return cty.DynamicVal
	}
	return replaced
}

// yamlCache holds the result of decodeYAML by document, because many roots decode the same file.
var yamlCache sync.Map

// decodeYAML returns the value of the YAML document. The result is unknown if document is invalid.
func decodeYAML(document string) cty.Value {
	if cached, isCached := yamlCache.Load(document); isCached {
		return cached.(cty.Value)
	}
	value := cty.DynamicVal
	if converted, err := yamlin.ToJSON(document); err == nil {
		value = decodeJSON(string(converted))
	}
	yamlCache.Store(document, value)
	return value
}

// decodeJSON returns the value of the JSON document. The result is unknown if document is invalid or nested too deeply.
func decodeJSON(document string) cty.Value {
	if checkJSONNesting([]byte(document)) != nil {
		return cty.DynamicVal
	}
	value, err := stdlib.JSONDecode(cty.StringVal(document))
	if err != nil {
		return cty.DynamicVal
	}
	return value
}
