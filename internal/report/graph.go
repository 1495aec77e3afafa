package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/mermaid"
	"github.com/sluice-ci/sluice/internal/textutil"
	"github.com/sluice-ci/sluice/ops/result"
)

// A graph with more nodes or edges than these is no easier to read than the table, so it is omitted.
const (
	maxGraphNodes = 12
	maxGraphEdges = 24
)

const maxNodeLabelBytes = 60

// getMaxGraphBytes returns the size of the longest Mermaid source that the forge renders automatically.
func getMaxGraphBytes(forgeKind forge.Kind) int {
	if forgeKind == forge.GitLab {
		return 2000
	}
	return 5000 // This is Forgejo's limit. GitHub's is higher.
}

// RenderGraph returns the dependencies between the roots of a plan as a Mermaid flowchart. It returns "" if the graph
// has no edges or is too large, and for drift and apply reports, which are the ones with a status column.
func (v *runView) RenderGraph() string {
	if !v.limits.allowGraph || v.HasStatusColumn {
		return ""
	}
	nodes := v.listGraphNodes()
	if len(nodes) > maxGraphNodes {
		return ""
	}
	edges := listGraphEdges(nodes)
	if len(edges) == 0 || len(edges) > maxGraphEdges {
		return ""
	}
	var graph strings.Builder
	graph.WriteString("flowchart LR\n")
	for i, node := range nodes {
		fmt.Fprintf(&graph, "  n%d[\"%s\"]\n", i, node.formatNodeLabel())
		if node[0].Status == result.RootFailed || node[0].Counts.CountDestructive() > 0 {
			fmt.Fprintf(&graph, "  style n%d stroke:#d1242f,stroke-width:3px\n", i) // a thick red border
		}
	}
	graph.WriteString(strings.Join(edges, ""))
	if graph.Len() > getMaxGraphBytes(v.Forge) {
		return ""
	}
	return graph.String()
}

// listGraphNodes returns a node for each root, or for each table row if there are more than maxGraphNodes roots.
func (v *runView) listGraphNodes() []rootGroup {
	var nodes []rootGroup
	for _, row := range v.ListRows() {
		if len(v.Roots) > maxGraphNodes {
			nodes = append(nodes, row.roots)
		} else {
			nodes = slices.AppendSeq(nodes, slices.Chunk(row.roots, 1))
		}
	}
	return nodes
}

// listGraphEdges returns a line of Mermaid for each distinct dependency between two of nodes, in sorted order.
func listGraphEdges(nodes []rootGroup) []string {
	nodeIndexByRoot := map[string]int{}
	for i, node := range nodes {
		for _, root := range node {
			nodeIndexByRoot[root.Name] = i
		}
	}
	var edges []string
	for targetIndex, node := range nodes {
		for _, root := range node {
			for _, upstream := range root.DependsOn {
				if sourceIndex, found := nodeIndexByRoot[upstream]; found && sourceIndex != targetIndex {
					edges = append(edges, fmt.Sprintf("  n%d --> n%d\n", sourceIndex, targetIndex))
				}
			}
		}
	}
	return textutil.SortUnique(edges)
}

// formatNodeLabel returns the name of the first root of g, escaped for Mermaid, followed by the number of other roots.
func (g rootGroup) formatNodeLabel() string {
	return joinFormatted(g.listNames(), 1, "", func(name string) string {
		return mermaid.EscapeText(truncateLine(name, maxNodeLabelBytes))
	})
}
