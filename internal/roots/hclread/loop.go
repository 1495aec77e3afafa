package hclread

import "github.com/zclconf/go-cty/cty"

// MaxInstances is the greatest number of iterations of nested loops that are evaluated one by one. A loop that would
// exceed this limit is evaluated once, with unknown loop variables.
const MaxInstances = 1000

// Loop is a for expression, a for_each or a count.
type Loop struct {
	// Collection is what the loop iterates over. For count it is a number.
	Collection Expr
	// KeyVariable and ValueVariable are the variables of a for expression.
	KeyVariable, ValueVariable string
	// Iterator is "each", "count" or the iterator of a dynamic block. It is "" for a for expression.
	Iterator string
}

// GetLoops returns the block's for_each or count as a list of one loop, or nil if the block has neither.
func (b *Block) GetLoops() []Loop {
	if forEach := b.GetAttr("for_each"); !forEach.IsZero() {
		return []Loop{{Collection: forEach, Iterator: "each"}}
	}
	if count := b.GetAttr("count"); !count.IsZero() {
		return []Loop{{Collection: count, Iterator: "count"}}
	}
	return nil
}

// iteration holds the variables of one iteration of a loop.
type iteration struct{ key, value cty.Value }

// ExpandLoops returns a scope for each iteration of loops, which are nested and ordered outermost first.
// A loop that is unknown or too long counts as one iteration with unknown variables, and isExact is then false.
func (s *Scope) ExpandLoops(loops []Loop) (scopes []*Scope, isExact bool) {
	scopes, isExact = []*Scope{s}, true
	for _, loop := range loops {
		var innerScopes []*Scope
		for _, outer := range scopes {
			iterations, ok := loop.listIterations(outer.Evaluate(loop.Collection), MaxInstances/len(scopes))
			if !ok {
				iterations = []iteration{{key: cty.DynamicVal, value: cty.DynamicVal}}
				isExact = false
			}
			for _, current := range iterations {
				innerScopes = append(innerScopes, outer.WithVariables(loop.bindVariables(current)))
			}
		}
		scopes = innerScopes
	}
	return scopes, isExact
}

// listIterations returns the key and the value of each iteration of l over collection, which is a number if l is a
// count. ok is false if collection is unknown, has the wrong type or gives more than limit iterations.
func (l Loop) listIterations(collection cty.Value, limit int) (iterations []iteration, ok bool) {
	if l.Iterator == "count" {
		if !collection.IsKnown() || collection.IsNull() || collection.Type() != cty.Number {
			return nil, false
		}
		count, _ := collection.AsBigFloat().Int64()
		if count > int64(limit) {
			return nil, false
		}
		for i := range count {
			iterations = append(iterations, iteration{key: cty.NumberIntVal(i), value: cty.DynamicVal})
		}
		return iterations, true
	}
	if !isIterable(collection) || collection.LengthInt() > limit {
		return nil, false
	}
	for key, value := range collection.Elements() {
		iterations = append(iterations, iteration{key: key, value: value})
	}
	return iterations, true
}

// bindVariables returns the variables that l defines during the iteration current: either the two variables of a for
// expression, or one object such as each or count.
func (l Loop) bindVariables(current iteration) map[string]cty.Value {
	if l.Iterator == "" {
		return map[string]cty.Value{l.KeyVariable: current.key, l.ValueVariable: current.value}
	}
	attributes := map[string]cty.Value{"key": current.key, "index": current.key, "value": current.value}
	return map[string]cty.Value{l.Iterator: cty.ObjectVal(attributes)}
}
