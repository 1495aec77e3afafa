// Package dag sorts and searches directed graphs that are expected to be acyclic, and reports their cycles.
//
// A graph is given as a function that lists the dependencies of a node. Results depend only on the order of the
// arguments and of those lists, never on map iteration order.
package dag

import "slices"

// Sort returns nodes and their transitive dependencies, each after all of its dependencies. It omits from sorted
// the nodes that are in a cycle or depend on one. Each element of cycles is a set of nodes that depend on each other.
func Sort[Node comparable](nodes []Node, listDependencies func(Node) []Node) (sorted []Node, cycles [][]Node) {
	blocked := map[Node]bool{}
	isBlocked := func(node Node) bool { return blocked[node] }
	for _, component := range FindComponents(nodes, listDependencies) {
		first := component[0]
		dependencies := listDependencies(first)
		switch {
		case len(component) > 1 || slices.Contains(dependencies, first):
			cycles = append(cycles, component)
			for _, node := range component {
				blocked[node] = true
			}
		case slices.ContainsFunc(dependencies, isBlocked):
			blocked[first] = true
		default:
			sorted = append(sorted, first)
		}
	}
	return sorted, cycles
}

// FindComponents returns the strongly connected components that are reachable from nodes, each after the components
// that it depends on. A node that is in no cycle is a component of its own. It uses Tarjan's algorithm.
func FindComponents[Node comparable](nodes []Node, listDependencies func(Node) []Node) [][]Node {
	const finished = -1
	var components [][]Node
	var stack []Node
	// stackIndexes holds each visited node's index in stack, or finished once its component is complete.
	stackIndexes := make(map[Node]int, len(nodes))
	// visit returns the lowest stack index that is reachable from node, or finished.
	var visit func(node Node) int
	visit = func(node Node) int {
		if index, isVisited := stackIndexes[node]; isVisited {
			return index
		}
		index := len(stack)
		stackIndexes[node] = index
		stack = append(stack, node)
		lowestIndex := index
		for _, dependency := range listDependencies(node) {
			if reachedIndex := visit(dependency); reachedIndex != finished {
				lowestIndex = min(lowestIndex, reachedIndex)
			}
		}
		if lowestIndex < index {
			return lowestIndex
		}
		for _, member := range stack[index:] {
			stackIndexes[member] = finished
		}
		components = append(components, slices.Clone(stack[index:]))
		stack = stack[:index]
		return finished
	}
	for _, node := range nodes {
		visit(node)
	}
	return components
}

// CycleFinder finds cycles one at a time, for a caller that reports each as a path or removes one of its edges.
// Between calls of [CycleFinder.FindCycle], edges may be removed but not added.
type CycleFinder[Node comparable] struct {
	listDependencies func(Node) []Node
	// acyclic holds the nodes from which no cycle is reachable.
	acyclic map[Node]bool
}

// NewCycleFinder returns a finder for the graph that listDependencies describes.
func NewCycleFinder[Node comparable](listDependencies func(Node) []Node) *CycleFinder[Node] {
	return &CycleFinder[Node]{listDependencies: listDependencies, acyclic: map[Node]bool{}}
}

// FindCycle returns the first cycle that a depth-first search from start reaches, or nil.
// The cycle is a path that ends with its first node, such as a, b, a.
func (f *CycleFinder[Node]) FindCycle(start Node) []Node {
	var path []Node
	pathIndexes := map[Node]int{}
	var visit func(node Node) []Node
	visit = func(node Node) []Node {
		if f.acyclic[node] {
			return nil
		}
		if index, isOnPath := pathIndexes[node]; isOnPath {
			return append(path[index:], node)
		}
		pathIndexes[node] = len(path)
		path = append(path, node)
		for _, dependency := range f.listDependencies(node) {
			if cycle := visit(dependency); cycle != nil {
				return cycle
			}
		}
		path = path[:len(path)-1]
		f.acyclic[node] = true
		return nil
	}
	return visit(start)
}

// ListReachable returns starts and then every other node that is reachable from them, nearest first, each once.
func ListReachable[Node comparable](starts []Node, listNeighbors func(Node) []Node) []Node {
	var reached []Node
	seen := map[Node]bool{}
	enqueue := func(nodes []Node) {
		for _, node := range nodes {
			if !seen[node] {
				seen[node] = true
				reached = append(reached, node)
			}
		}
	}
	enqueue(starts)
	for i := 0; i < len(reached); i++ {
		enqueue(listNeighbors(reached[i]))
	}
	return reached
}
