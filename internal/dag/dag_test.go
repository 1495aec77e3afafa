package dag_test

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/sluice-ci/sluice/internal/dag"
)

// graph holds the dependencies of each node, by the node's index.
type graph [][]int

func (g graph) listDependencies(node int) []int { return g[node] }

func (g graph) listNodes() []int {
	nodes := make([]int, len(g))
	for i := range nodes {
		nodes[i] = i
	}
	return nodes
}

// hasPath reports whether a path of at least one edge leads from source to target.
func (g graph) hasPath(source, target int) bool {
	return slices.Contains(dag.ListReachable(g[source], g.listDependencies), target)
}

func (g graph) reachesCycle(start int) bool {
	reachable := dag.ListReachable([]int{start}, g.listDependencies)
	return slices.ContainsFunc(reachable, func(node int) bool { return g.hasPath(node, node) })
}

func drawGraph(t *rapid.T) graph {
	nodeCount := rapid.IntRange(1, 9).Draw(t, "nodeCount")
	dependencies := rapid.SliceOfN(rapid.IntRange(0, nodeCount-1), 0, 2)
	return rapid.SliceOfN(dependencies, nodeCount, nodeCount).Draw(t, "graph")
}

func TestListReachableIsBreadthFirst(t *testing.T) {
	diamond := graph{{1, 2}, {3}, {3, 0}, {}, {0}}
	actual := dag.ListReachable([]int{0, 0}, diamond.listDependencies)
	if diff := cmp.Diff([]int{0, 1, 2, 3}, actual); diff != "" {
		t.Errorf("(-expected +actual):\n%s", diff)
	}
}

func TestSortOrdersExactlyTheNodesThatReachNoCycle(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := drawGraph(t)
		sorted, _ := dag.Sort(g.listNodes(), g.listDependencies)
		for node, dependencies := range g {
			index := slices.Index(sorted, node)
			if isOmitted := index < 0; isOmitted != g.reachesCycle(node) {
				t.Fatalf("node %d is omitted from %v: %t, expected %t", node, sorted, isOmitted, !isOmitted)
			}
			for _, dependency := range dependencies {
				if index >= 0 && !slices.Contains(sorted[:index], dependency) {
					t.Fatalf("node %d does not follow its dependency %d in %v", node, dependency, sorted)
				}
			}
		}
	})
}

func TestSortGroupsNodesThatDependOnEachOther(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := drawGraph(t)
		_, cycles := dag.Sort(g.listNodes(), g.listDependencies)
		for first := range g {
			for second := range g {
				actual := slices.ContainsFunc(cycles, func(cycle []int) bool {
					return slices.Contains(cycle, first) && slices.Contains(cycle, second)
				})
				if expected := g.hasPath(first, second) && g.hasPath(second, first); actual != expected {
					t.Fatalf("%d and %d share one of %v: %t, expected %t", first, second, cycles, actual, expected)
				}
			}
		}
	})
}

func TestFindCycleReturnsAClosedPath(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := drawGraph(t)
		finder := dag.NewCycleFinder(g.listDependencies)
		for start := range g {
			cycle := finder.FindCycle(start)
			if expected := g.reachesCycle(start); (cycle != nil) != expected {
				t.Fatalf("FindCycle(%d) = %v, but a cycle is reachable: %t", start, cycle, expected)
			}
			if cycle != nil && cycle[0] != cycle[len(cycle)-1] {
				t.Fatalf("FindCycle(%d) = %v, which does not end with its first node", start, cycle)
			}
			for i := 1; i < len(cycle); i++ {
				if !slices.Contains(g[cycle[i-1]], cycle[i]) {
					t.Fatalf("FindCycle(%d) = %v, but there is no edge %d -> %d", start, cycle, cycle[i-1], cycle[i])
				}
			}
		}
	})
}
