package yamlin

import (
	"fmt"

	"github.com/goccy/go-yaml/ast"
)

// resolver converts the parser's syntax tree to nodes.
type resolver struct {
	options Options
	anchors map[string]*Node
	// err is the first error. Later errors are usually consequences of it, and are dropped.
	err error
}

// resolveDocuments returns the top-level node of each document in file, except for directives and null documents.
func resolveDocuments(file *ast.File, options Options) ([]*Node, error) {
	resolver := resolver{options: options, anchors: map[string]*Node{}}
	var documents []*Node
	for _, document := range file.Docs {
		if _, isDirective := document.Body.(*ast.DirectiveNode); isDirective {
			continue
		}
		if node := resolver.resolveNode(document.Body); node.Kind != Null {
			documents = append(documents, node)
		}
	}
	if resolver.err != nil {
		return nil, resolver.err
	}
	return documents, nil
}

// recordError records an error at the line of source, and returns a null node to use in its place.
func (r *resolver) recordError(source ast.Node, format string, args ...any) *Node {
	if r.err == nil {
		r.err = &Error{Line: getLine(source), Message: fmt.Sprintf(format, args...)}
	}
	return &Node{valueCount: 1}
}

func getLine(source ast.Node) int { return source.GetToken().Position.Line }

// resolveNode converts source and its descendants. It never returns nil.
func (r *resolver) resolveNode(source ast.Node) *Node {
	if source == nil || r.err != nil {
		return &Node{valueCount: 1}
	}
	node := &Node{Line: getLine(source), valueCount: 1}
	text := source.GetToken().Value
	switch source := source.(type) {
	case *ast.AnchorNode:
		return r.resolveAnchor(source)
	case *ast.AliasNode:
		return r.resolveAlias(source)
	case *ast.NullNode:
		node.Kind, node.Text = Null, text
	case *ast.BoolNode:
		node.Kind, node.Text = Bool, text
	case *ast.IntegerNode, *ast.FloatNode:
		node.Kind, node.Text = Number, text
	case *ast.StringNode, *ast.InfinityNode, *ast.NanNode:
		node.Kind, node.Text = String, text
	case *ast.LiteralNode:
		node.Kind, node.Text = String, source.Value.Value
	case *ast.SequenceNode:
		node.Kind = List
		for _, item := range source.Values {
			node.Items = append(node.Items, r.resolveChild(node, item))
		}
	case ast.MapNode:
		node.Kind = Mapping
		r.resolveFields(node, source)
	default:
		return r.resolveExtendedSyntax(source)
	}
	return node
}

// resolveAnchor converts the value of source, and stores it under the anchor's name for later aliases.
func (r *resolver) resolveAnchor(source *ast.AnchorNode) *Node {
	name := source.Name.GetToken().Value
	// Forget any earlier anchor of this name first, so that an alias inside its own anchor, which is a cycle, is
	// reported as an error.
	delete(r.anchors, name)
	node := r.resolveNode(source.Value)
	r.anchors[name] = node
	return node
}

// resolveAlias returns the node of the anchor that source refers to. If there is no such anchor, it records an error.
func (r *resolver) resolveAlias(source *ast.AliasNode) *Node {
	name := source.Value.GetToken().Value
	if node := r.anchors[name]; node != nil {
		return node
	}
	return r.recordError(source, "no anchor is named %q; %s", name, quoteHint)
}

// resolveExtendedSyntax converts a tag, an explicit "?" key, or any other syntax that resolveNode does not handle. With
// Options.Strict, it records an error instead.
func (r *resolver) resolveExtendedSyntax(source ast.Node) *Node {
	text := source.GetToken().Value
	if r.options.Strict {
		return r.recordError(source, "%q is not supported here; put quotes around it if it is a string", text)
	}
	switch source := source.(type) {
	case *ast.TagNode:
		tagged := *r.resolveNode(source.Value) // A copy, because aliases may share the node.
		tagged.Tag = text
		return &tagged
	case *ast.MappingKeyNode:
		return r.resolveNode(source.Value)
	}
	return &Node{Kind: String, Line: getLine(source), Text: text, valueCount: 1}
}

// resolveChild converts source to a node, and adds the number of values in that node to parent.valueCount. It records
// an error if the total exceeds Options.MaxValues.
func (r *resolver) resolveChild(parent *Node, source ast.Node) *Node {
	child := r.resolveNode(source)
	parent.valueCount += child.valueCount
	if parent.valueCount > r.options.MaxValues {
		return r.recordError(source, "aliases expand to more than %d values; use fewer aliases", r.options.MaxValues)
	}
	return child
}

// resolveFields adds the entries of source to mapping. An explicit key overrides a key from a merge ("<<"), regardless
// of their order.
func (r *resolver) resolveFields(mapping *Node, source ast.MapNode) {
	for pair := source.MapRange(); pair.Next(); {
		key := pair.Key()
		if !key.IsMergeKey() {
			name := r.resolveKey(mapping, key)
			mapping.SetField(name, Field{Line: getLine(key), Value: r.resolveChild(mapping, pair.Value())})
			continue
		}
		value := r.resolveChild(mapping, pair.Value())
		if r.options.Strict && value.Kind != Mapping && value.Kind != List {
			r.recordError(key, "the merge key << takes a mapping or a list of mappings, not %s", value.Kind)
		}
		mergeFields(mapping, value)
		for _, item := range value.Items {
			mergeFields(mapping, item)
		}
	}
}

// resolveKey returns the text of key. If key is a list or a mapping, the text is empty, and the values inside key are
// added to the value count of mapping.
func (r *resolver) resolveKey(mapping *Node, key ast.Node) string {
	node := r.resolveNode(key)
	mapping.valueCount += node.valueCount - 1
	return node.Text
}

// mergeFields copies to target the fields of source that target does not have.
func mergeFields(target, source *Node) {
	for _, key := range source.Keys {
		if _, exists := target.Fields[key]; !exists {
			target.SetField(key, source.Fields[key])
		}
	}
}
