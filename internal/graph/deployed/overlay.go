package deployed

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/internal/graph"
)

// Anchor selects the graph whose edges an overlay keeps.
type Anchor string

// The anchors. The zero value means AnchorSource.
const (
	AnchorSource Anchor = "source"
	AnchorLive   Anchor = "live"
)

// Values lists the valid anchors, for the command line.
func (Anchor) Values() []string { return []string{string(AnchorSource), string(AnchorLive)} }

// BuildOverlay merges the graphs of the declared and the deployed resources, and gives each resource a status. It
// modifies both arguments, which must not be used afterwards.
func BuildOverlay(declared, deployed *graph.Graph, anchor Anchor) *graph.Graph {
	overlay := &graph.Graph{
		Nodes: listUndeclaredNodes(declared, deployed), Edges: deployed.Edges, Dangling: deployed.Dangling,
		StackEdges: declared.StackEdges, Meta: deployed.Meta,
	}
	index := newDeployedIndex(deployed.Nodes, overlay.Nodes)
	for _, node := range declared.Nodes {
		if isDeployable(node) {
			overlay.Nodes = append(overlay.Nodes, index.compareNode(node))
		} else if anchor != AnchorLive {
			overlay.Nodes = append(overlay.Nodes, node)
		}
	}
	if anchor == AnchorLive {
		return overlay
	}
	// Use the edges and dangling references of the declared graph. From the deployed graph, keep only those that
	// involve an undeclared node, because the declared graph cannot have them.
	overlay.Edges = slices.DeleteFunc(overlay.Edges, func(edge graph.Edge) bool {
		return !index.isUndeclared[edge.From] && !index.isUndeclared[edge.To]
	})
	overlay.Dangling = slices.DeleteFunc(overlay.Dangling, func(dangling graph.DanglingReference) bool {
		return !index.isUndeclared[dangling.From]
	})
	overlay.Edges = append(overlay.Edges, declared.Edges...)
	overlay.Dangling = append(overlay.Dangling, declared.Dangling...)
	return overlay
}

// deployedIndex describes the deployed graph. Its maps are keyed by node ID.
type deployedIndex struct {
	nodes map[string]graph.Node
	// readErrors has the roots and resources that are absent from nodes because they could not be read.
	readErrors   map[string]string
	isUndeclared map[string]bool
	// containsUndeclared has the roots and module calls that contain an undeclared node.
	containsUndeclared map[string]bool
}

func newDeployedIndex(deployedNodes, undeclaredNodes []graph.Node) deployedIndex {
	index := deployedIndex{
		nodes: map[string]graph.Node{}, readErrors: map[string]string{},
		isUndeclared: map[string]bool{}, containsUndeclared: map[string]bool{},
	}
	for _, node := range deployedNodes {
		if node.Status == graph.StatusUnread {
			index.readErrors[node.ID] = getReadError(node)
		} else {
			index.nodes[node.ID] = node
		}
	}
	for _, node := range undeclaredNodes {
		index.isUndeclared[node.ID] = true
		for _, ancestorID := range listAncestorIDs(node) {
			index.containsUndeclared[ancestorID] = true
		}
	}
	return index
}

// compareNode compares node, which is from the declared graph, with what is deployed, and returns it with the resulting
// status. If the node is deployed, the result also has the deployed values.
func (x deployedIndex) compareNode(node graph.Node) graph.Node {
	deployedNode, isDeployed := x.nodes[node.ID]
	readError := cmp.Or(x.readErrors[node.Stack], x.readErrors[node.ID])
	switch {
	case node.Status == graph.StatusUnread:
		// Keep the status and the error from reading the source.
	case readError != "":
		node.MarkUnread(readError)
	case isDeployed && node.Disabled:
		copyDeployedValues(&node, deployedNode)
		node.SetStatus(graph.StatusForeign)
	case isDeployed:
		copyDeployedValues(&node, deployedNode)
		node.SetStatus(graph.StatusManaged)
	case node.Disabled:
		// No instance is declared or deployed, so there is nothing to compare.
	case x.containsUndeclared[node.ID]:
		// The node is a remote module or a root whose resources are known only from the state.
		node.SetStatus(graph.StatusManaged)
	case node.Kind != graph.KindRoot:
		node.SetStatus(graph.StatusPending)
	}
	return node
}

// listUndeclaredNodes returns the deployed resources that have no node in declared, and sets their status. The status
// is normally [graph.StatusForeign]. It is [graph.StatusManaged] if the resource is inside a remote module or a root
// with unknown resources, because their source is not available and is assumed to declare it. It is
// [graph.StatusUnread] if the source of the resource's root cannot be read.
func listUndeclaredNodes(declared, deployed *graph.Graph) []graph.Node {
	declaredByID := map[string]*graph.Node{}
	for i, node := range declared.Nodes {
		declaredByID[node.ID] = &declared.Nodes[i]
	}
	var undeclared []graph.Node
	for _, node := range deployed.Nodes {
		if declaredByID[node.ID] != nil || node.Status == graph.StatusUnread {
			continue
		}
		node.SetStatus(graph.StatusForeign)
		for _, ancestorID := range listAncestorIDs(node) {
			ancestor := declaredByID[ancestorID]
			switch {
			case ancestor == nil || ancestor.Disabled || ancestor.Kind == graph.KindRoot && !ancestor.ResourcesUnknown:
				// Leave the status unchanged, because this ancestor is missing, disabled or fully known, and so cannot
				// hide a declaration of the resource.
			case ancestor.Status == graph.StatusUnread:
				node.MarkUnread(getReadError(*ancestor))
			default:
				node.SetStatus(graph.StatusManaged)
			}
		}
		if node.Status == graph.StatusForeign {
			node.Composite = ""
		}
		undeclared = append(undeclared, node)
	}
	return undeclared
}

func getReadError(node graph.Node) string {
	readError, _ := node.Attrs[graph.AttrUnobserved].(string)
	return readError
}

// listAncestorIDs returns the node IDs of the root of node, and of the module calls that contain node.
func listAncestorIDs(node graph.Node) []string {
	address := strings.TrimPrefix(node.ID, graph.FormatNodeID(node.Stack, ""))
	return append([]string{node.Stack}, listModuleCallIDs(node.Stack, address)...)
}

// isDeployable reports whether node can have deployed resources. It is false for data sources, ephemeral resources, Ops
// and CI jobs.
func isDeployable(node graph.Node) bool {
	return node.Language == graph.LanguageTerraform &&
		!strings.HasPrefix(node.Kind, graph.DataPrefix) &&
		!strings.HasPrefix(node.Kind, graph.EphemeralPrefix)
}

// copyDeployedValues copies the IDs and attributes of deployed to declared. It does not overwrite a declared attribute
// that is a reference, or that contains a value withheld as sensitive.
func copyDeployedValues(declared *graph.Node, deployed graph.Node) {
	declared.PhysicalID = deployed.PhysicalID
	declared.Container = deployed.Container
	declared.Namespace = deployed.Namespace
	for name, value := range deployed.Attrs {
		declaredValue := declared.Attrs[name]
		if _, isReference := declaredValue.(*graph.Ref); !isReference && !containsSensitive(declaredValue) {
			declared.SetAttribute(name, value)
		}
	}
}

func containsSensitive(value any) bool {
	switch value := value.(type) {
	case []any:
		return slices.ContainsFunc(value, containsSensitive)
	case graph.Attrs:
		return slices.ContainsFunc(slices.Collect(maps.Values(value)), containsSensitive)
	}
	return value == any(graph.WithheldSensitive)
}
