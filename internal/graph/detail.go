package graph

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// Detail is a level of detail. A higher level shows all the attributes that a lower level shows.
type Detail int

// The detail levels, from lowest to highest.
const (
	// DetailStacks has one node for each stack, without attributes.
	DetailStacks Detail = iota
	// DetailComposites has one node for each outermost module call, and only the reserved attributes.
	DetailComposites
	// DetailDeclarations has every node, with its scalar attributes and references.
	DetailDeclarations
	// DetailAttributes has every node and every attribute.
	DetailAttributes
)

// statusesBySeverity is in ascending order. A collapsed node gets the most severe status of its members.
var statusesBySeverity = []Status{"", StatusManaged, StatusForeign, StatusUnread, StatusPending}

// ReduceDetail reduces g to the given level of detail, by removing attributes and by collapsing groups of nodes into
// one. g must be normalized, and is modified in place.
func (g *Graph) ReduceDetail(detail Detail) {
	if detail == DetailAttributes {
		return
	}
	for i := range g.Edges {
		g.Edges[i].ToAttr = ""
	}
	for _, node := range g.Nodes {
		maps.DeleteFunc(node.Attrs, func(name string, value any) bool {
			isReserved := strings.HasPrefix(name, "_")
			return !isReserved && (detail < DetailDeclarations || isCollection(value))
		})
	}
	switch detail {
	case DetailStacks:
		g.reduceToStacks()
	case DetailComposites:
		g.collapseNodes(newCompositeNode)
		g.Normalize()
	default:
		g.Normalize()
	}
}

func isCollection(value any) bool {
	switch value.(type) {
	case Attrs, []any, []string:
		return true
	}
	return false
}

// reduceToStacks collapses the nodes of each stack (a root, or all nodes of another language) into one node without
// attributes. It keeps at most one edge from one stack to another.
func (g *Graph) reduceToStacks() {
	g.collapseNodes(newStackNode)
	g.Edges = append(g.Edges, g.StackEdges...)
	g.Dangling = nil
	g.removeParallelEdges()
	g.Normalize()
	g.Groups = Groups{}
	for _, node := range g.Nodes {
		clear(node.Attrs)
	}
}

// parentFunc returns the node that replaces member when the graph is collapsed. If hasParent is false, member stays.
type parentFunc func(member Node) (parent Node, hasParent bool)

// newStackNode is the [parentFunc] that collapses member into the node of its stack. hasParent is always true.
func newStackNode(member Node) (parent Node, hasParent bool) {
	kind := "stack"
	if member.Language == LanguageTerraform {
		kind = KindRoot
	}
	return Node{ID: member.getStackName(), Kind: kind, Language: member.Language}, true
}

// newCompositeNode is the [parentFunc] that collapses member into the node of its outermost module call. hasParent is
// false if member is not inside a module call.
func newCompositeNode(member Node) (parent Node, hasParent bool) {
	parent = Node{
		ID: member.Composite, Kind: KindModule, Language: member.Language,
		Stack: member.Stack, SourceLoc: member.CompositeLoc,
	}
	return parent, member.Composite != ""
}

// collapseNodes calls getParent for each node, and replaces all the nodes that have the same parent with that one
// parent node. It redirects their edges and references to the parent. A node without a parent is unchanged.
func (g *Graph) collapseNodes(getParent parentFunc) {
	var parents []Node
	parentIDs := map[string]string{}
	membersByParent := map[string][]Node{}
	for _, node := range g.Nodes {
		parent, hasParent := getParent(node)
		if !hasParent {
			continue
		}
		if membersByParent[parent.ID] == nil {
			parents = append(parents, parent)
		}
		parentIDs[node.ID] = parent.ID
		membersByParent[parent.ID] = append(membersByParent[parent.ID], node)
	}
	// Remove the members, and also any node that has the ID of a parent. Such a node is the call of a remote module
	// whose resources were read from a state.
	remaining := slices.DeleteFunc(g.Nodes, func(node Node) bool {
		return parentIDs[node.ID] != "" || membersByParent[node.ID] != nil
	})
	for i := range parents {
		parents[i].summarizeMembers(membersByParent[parents[i].ID])
	}
	g.Nodes = slices.Concat(remaining, parents)
	g.redirectReferences(parentIDs)
}

// redirectReferences replaces member IDs with the IDs of their parents in the edges, containers and dangling references
// of g. parentIDs maps a member's ID to its parent's ID. Edges between the members of one parent are removed.
func (g *Graph) redirectReferences(parentIDs map[string]string) {
	redirectID := func(id string) string { return cmp.Or(parentIDs[id], id) }
	for i := range g.Nodes {
		node := &g.Nodes[i]
		if container := redirectID(node.Container); container != node.ID {
			node.Container = container
		}
	}
	for i := range g.Dangling {
		g.Dangling[i].From = redirectID(g.Dangling[i].From)
	}

	isParent := map[string]bool{}
	for _, parentID := range parentIDs {
		isParent[parentID] = true
	}
	var edges []Edge
	for _, edge := range g.Edges {
		if parentIDs[edge.From] != "" {
			edge.ViaAttr = "" // The attribute belongs to the member, not to its parent.
		}
		edge.From, edge.To = redirectID(edge.From), redirectID(edge.To)
		if edge.From != edge.To || !isParent[edge.From] {
			edges = append(edges, edge)
		}
	}
	g.Edges = edges
}

// summarizeMembers sets the member count, the Disabled flag and the status of the collapsed node n.
func (n *Node) summarizeMembers(members []Node) {
	n.SetAttribute(AttrMemberCount, len(members))
	n.Disabled = !slices.ContainsFunc(members, func(member Node) bool { return !member.Disabled })

	maxSeverity := 0
	var unmanagedByColor NodeIDsByKey
	for _, member := range members {
		maxSeverity = max(maxSeverity, slices.Index(statusesBySeverity, member.Status))
		if member.Status != StatusManaged {
			unmanagedByColor.addID(member.Status.getColorName(), member.ID)
		}
	}
	if maxSeverity > 0 {
		n.SetStatus(statusesBySeverity[maxSeverity])
	}
	if len(unmanagedByColor) > 0 {
		n.SetAttribute(attrMemberStatus, unmanagedByColor)
	}
}

// removeParallelEdges keeps only one of the edges that have the same consumer and producer. It keeps the edge whose
// kind is last in alphabetical order, so that remote_state is preferred to the less specific depends_on.
func (g *Graph) removeParallelEdges() {
	slices.SortFunc(g.Edges, func(left, right Edge) int { return compareEdges(right, left) })
	g.Edges = slices.CompactFunc(g.Edges, func(left, right Edge) bool {
		return left.From == right.From && left.To == right.To
	})
}
