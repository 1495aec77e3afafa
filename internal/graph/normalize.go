package graph

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Normalize sorts and deduplicates the nodes, edges and dangling references, removes every reference to a node that is
// not in g, and rebuilds g.Groups. If several nodes have the same ID, it keeps the first.
func (g *Graph) Normalize() {
	g.Version = Version
	slices.SortStableFunc(g.Nodes, func(left, right Node) int { return strings.Compare(left.ID, right.ID) })
	g.Nodes = ensureNonNil(slices.CompactFunc(g.Nodes, func(left, right Node) bool { return left.ID == right.ID }))

	hasNode := make(map[string]bool, len(g.Nodes))
	isRootName := map[string]bool{}
	for _, node := range g.Nodes {
		hasNode[node.ID] = true
		isRootName[node.Stack] = true
	}

	g.Edges = slices.DeleteFunc(g.Edges, func(edge Edge) bool { return !hasNode[edge.From] || !hasNode[edge.To] })
	slices.SortFunc(g.Edges, compareEdges)
	g.Edges = ensureNonNil(slices.Compact(g.Edges))

	g.Dangling = slices.DeleteFunc(g.Dangling, func(dangling DanglingReference) bool { return !hasNode[dangling.From] })
	slices.SortFunc(g.Dangling, compareDanglingReferences)
	g.Dangling = slices.Compact(g.Dangling)

	g.Groups = Groups{}
	for i := range g.Nodes {
		node := &g.Nodes[i]
		if !hasNode[node.Container] {
			node.Container = ""
		}
		// A node outside any root is grouped under the name of its language. Add a prefix if a root has the same name,
		// such as "ops", so that the two groups stay separate.
		if node.Stack == "" && isRootName[string(node.Language)] {
			node.Stack = "lexicon:" + string(node.Language)
		}
		if node.Attrs == nil {
			node.Attrs = Attrs{}
		}
		pruneReferences(node.Attrs, hasNode)
		g.Groups.addNode(node)
	}
}

func compareEdges(left, right Edge) int {
	// Compare From and To before calling cmp.Or, for speed: they usually differ, and cmp.Or evaluates all its
	// arguments.
	if order := strings.Compare(left.From, right.From); order != 0 {
		return order
	}
	if order := strings.Compare(left.To, right.To); order != 0 {
		return order
	}
	return cmp.Or(
		cmp.Compare(left.Kind, right.Kind),
		cmp.Compare(left.ViaAttr, right.ViaAttr),
		cmp.Compare(left.ToAttr, right.ToAttr),
	)
}

func compareDanglingReferences(left, right DanglingReference) int {
	return cmp.Or(
		cmp.Compare(left.From, right.From),
		cmp.Compare(left.Kind, right.Kind),
		cmp.Compare(left.Path, right.Path),
		cmp.Compare(left.Value, right.Value),
	)
}

// pruneReferences removes the node IDs that are not in hasNode from every [Ref] in value, which is an attribute value
// of any depth.
func pruneReferences(value any, hasNode map[string]bool) {
	switch value := value.(type) {
	case *Ref:
		value.Nodes = slices.DeleteFunc(value.Nodes, func(id string) bool { return !hasNode[id] })
	case Attrs:
		for _, element := range value {
			pruneReferences(element, hasNode)
		}
	case []any:
		for _, element := range value {
			pruneReferences(element, hasNode)
		}
	}
}

func (g *Groups) addNode(node *Node) {
	g.ByLanguage.addID(string(node.Language), node.ID)
	g.ByStack.addID(node.getStackName(), node.ID)
	g.ByComposite.addID(node.Composite, node.ID)
	g.ByPipeline.addID(node.Pipeline, node.ID)
	g.ByContainer.addID(node.Container, node.ID)
	if node.Wave > 0 {
		g.ByWave.addID(fmt.Sprint("wave-", node.Wave), node.ID)
	}
}

// ensureNonNil replaces a nil list by an empty one, which is encoded as [] instead of null.
func ensureNonNil[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}
