package declared

import (
	"cmp"

	"github.com/sluice-ci/sluice/internal/graph"
	"github.com/sluice-ci/sluice/internal/roots"
	"github.com/sluice-ci/sluice/internal/roots/backend"
)

// BuildRootGraph returns a graph with one node for each of selectedRoots, and an edge for each dependency between them.
// It includes the edges that close a cycle, which [roots.Root.DependsOn] omits.
func BuildRootGraph(inspection *roots.Inspection, selectedRoots []*roots.Root) *graph.Graph {
	result := &graph.Graph{}
	for _, root := range selectedRoots {
		node := newRootNode(root)
		node.Wave = root.Wave
		result.Nodes = append(result.Nodes, node)
		for _, dependency := range root.DependsOn {
			result.Edges = append(result.Edges, graph.Edge{From: root.Name, To: dependency, Kind: graph.EdgeDependsOn})
		}
	}
	for _, cycle := range inspection.ListCycles() {
		closingEdge := graph.Edge{From: cycle.From.Name, To: cycle.To.Name, Kind: graph.EdgeDependsOn}
		result.Edges = append(result.Edges, closingEdge)
	}
	return result
}

func newRootNode(root *roots.Root) graph.Node {
	node := graph.Node{
		ID: root.Name, Kind: graph.KindRoot, Language: graph.LanguageTerraform, Stack: root.Name,
		SourceLoc: graph.SourceLoc{File: root.Path},
		Attrs:     graph.Attrs{"dir": root.Dir, "workspace": cmp.Or(root.Workspace, backend.DefaultWorkspace)},
	}
	if root.Backend != "" {
		node.SetAttribute("backend", root.Backend)
	}
	if root.Err != nil {
		node.MarkUnread(root.Err.Error())
	}
	return node
}
