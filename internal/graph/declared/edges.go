package declared

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/internal/graph"
	"github.com/sluice-ci/sluice/internal/roots/hclread"
)

// resolveEdges returns the edges from the node of d to the nodes that it depends on, and caches them. The first
// invocation also adds the dangling references of d to the graph. If a reference cycle causes a recursive invocation,
// that returns only the edges that are resolved so far.
func (d *declaration) resolveEdges() []graph.Edge {
	if d.hasResolvedEdges {
		return d.edges
	}
	d.hasResolvedEdges = true
	d.owner.traceAttributes(d.Block.Block, d, nil, "", d.addEdges)
	d.addEdges("depends_on", d.owner.traceDependsOn(d.GetAttr("depends_on")))
	d.addEdges("module", d.owner.traceCallDependencies())

	// Add the edges for replace_triggered_by in JSON syntax, where lifecycle is an attribute with quoted addresses. In
	// HCL syntax lifecycle is a block, which traceAttributes has already handled.
	lifecycleFields, _ := d.GetAttr("lifecycle").ListFields()
	lifecycle := hclread.Block{Attrs: lifecycleFields}
	triggers := d.owner.traceDependsOn(lifecycle.GetAttr("replace_triggered_by"))
	d.addEdges("lifecycle.replace_triggered_by", triggers.withEdgeKind(graph.EdgeReference))

	for _, name := range d.listProviderNames() {
		d.addEdges("provider", d.owner.traceProvider(name))
	}
	return d.edges
}

// addEdges adds an edge from d to each producer in origin, and a dangling reference for each undeclared address in
// origin. origin is the provenance of the attribute of d at attributePath.
func (d *declaration) addEdges(attributePath string, origin provenance) {
	result := d.owner.root.builder.result
	for _, address := range origin.undeclaredAddresses {
		result.Dangling = append(result.Dangling,
			graph.DanglingReference{From: d.nodeID, Kind: graph.EdgeReference, Path: attributePath, Value: address})
	}
	for _, producer := range origin.producers {
		if producer.nodeID != d.nodeID {
			d.edges = append(d.edges, graph.Edge{
				From: d.nodeID, To: producer.nodeID, Kind: producer.kind,
				ViaAttr: attributePath, ToAttr: producer.attribute,
			})
		}
	}
}

// listProviderNames returns the provider configurations that d uses, such as "aws" or "aws.west". For a remote module,
// only the configurations in its providers argument are known.
func (d *declaration) listProviderNames() []string {
	switch {
	case len(d.Labels) == 0:
		return nil
	case d.Type == "module":
		return slices.Sorted(maps.Values(d.mapPassedProviders()))
	}
	impliedProvider, _, _ := strings.Cut(d.Labels[0], "_")
	return []string{cmp.Or(d.GetAttr("provider").ParseKeyword(), impliedProvider)}
}

// mapPassedProviders returns the providers argument of the module block d. It maps each provider's name in the called
// module to its name in the calling module.
func (d *declaration) mapPassedProviders() map[string]string {
	callerNames := map[string]string{}
	fields, _ := d.GetAttr("providers").ListFields()
	for _, field := range fields {
		// Accept the name as a quoted string (JSON syntax) or as a bare reference (HCL syntax).
		quotedName, _ := hclread.ConvertToString(d.scope.Evaluate(field.Expr))
		callerNames[field.Name] = cmp.Or(quotedName, field.Expr.ParseKeyword())
	}
	return callerNames
}

// isStaticReferenceArgument reports whether the argument at path holds addresses, and is never evaluated to a value.
func isStaticReferenceArgument(path string) bool {
	return path == "depends_on" || path == "provider" || path == "providers" || path == "lifecycle.ignore_changes"
}

// traceAttributes calls visit with the path and the provenance of each attribute of block, at any depth. Each path
// starts with pathPrefix. enclosing and iterators are as for [moduleInstance.traceExpression].
func (m *moduleInstance) traceAttributes(
	block *hclread.Block, enclosing *declaration, iterators iteratorSet, pathPrefix string,
	visit func(path string, origin provenance),
) {
	for _, attribute := range block.Attrs {
		if path := pathPrefix + attribute.Name; !isStaticReferenceArgument(path) {
			visit(path, m.traceExpression(attribute.Expr, enclosing, iterators))
		}
	}
	for i := range block.Blocks {
		nested := m.resolveNestedBlock(&block.Blocks[i], enclosing, iterators)
		path := pathPrefix + nested.name
		if nested.loop != nil {
			visit(path, nested.iterators[nested.loop.Iterator])
		}
		m.traceAttributes(nested.content, enclosing, nested.iterators, path+".", visit)
	}
}

// nestedBlock is a static nested block, or the template of the blocks that a dynamic block generates.
type nestedBlock struct {
	name    string
	content *hclread.Block
	// iterators are those that are in scope in content.
	iterators iteratorSet
	// loop is nil for a static block.
	loop *hclread.Loop
}

// resolveNestedBlock returns the name and the content of block, which is nested in enclosing. For a dynamic block, the
// result describes the blocks that it generates, and its iterators are outerIterators plus the block's own iterator.
func (m *moduleInstance) resolveNestedBlock(
	block *hclread.Block, enclosing *declaration, outerIterators iteratorSet,
) nestedBlock {
	if block.Type != "dynamic" {
		return nestedBlock{name: block.Type, content: block, iterators: outerIterators}
	}
	loop := &hclread.Loop{
		Collection: block.GetAttr("for_each"),
		Iterator:   cmp.Or(block.GetAttr("iterator").ParseKeyword(), block.Name()),
	}
	nested := nestedBlock{name: block.Name(), content: &hclread.Block{}, iterators: iteratorSet{}, loop: loop}
	maps.Copy(nested.iterators, outerIterators)
	nested.iterators[loop.Iterator] = m.traceExpression(loop.Collection, enclosing, outerIterators)
	if contentBlocks := slices.Collect(block.FindBlocks("content")); len(contentBlocks) > 0 {
		nested.content = contentBlocks[0]
	}
	return nested
}
