package ops

import (
	"context"

	"github.com/sluice-ci/sluice/internal/graph"
	"github.com/sluice-ci/sluice/internal/graph/deployed"
	"github.com/sluice-ci/sluice/internal/graph/query"
	"github.com/sluice-ci/sluice/ops/result"
)

type (
	// Graph holds nodes, edges from consumer to producer, and groups. schema/graph.schema.json describes its JSON.
	Graph = graph.Graph
	// Order holds the waves in which Ops or roots can run, and their dependency cycles.
	Order = graph.Order
	// GraphOptions correspond to the flags of "sluice graph".
	GraphOptions = query.Options
)

// SortOps returns the order in which the Ops can run, according to their "depends" settings.
func (p *Project) SortOps() *Order { return query.SortOps(p.project) }

// SortRoots returns the order in which the roots can run. A dependency cycle is part of the result, not an error.
func (p *Project) SortRoots(ctx context.Context, options GraphOptions) (*Order, error) {
	return query.SortRoots(ctx, p.project, options)
}

// BuildGraph builds a graph from the source, the states or a snapshot. A root that cannot be read is not an error: it
// appears as a node that is marked as unread. The result contains no sensitive value.
func (p *Project) BuildGraph(ctx context.Context, options GraphOptions) (*Graph, error) {
	return query.BuildGraph(ctx, p.project, options)
}

// TakeSnapshot records the IDs of the deployed resources on the ledger branch. If workspace is set, the roots of other
// workspaces keep their previous records. namespace is the default for Kubernetes resources that set none.
func (p *Project) TakeSnapshot(ctx context.Context, workspace, namespace string) (*result.Snapshot, error) {
	return query.TakeSnapshot(ctx, p.project, workspace, namespace)
}

// The parts of a [Graph] and of [GraphOptions]. schema/graph.schema.json documents their fields.
type (
	// GraphNode is a resource, a root, an Op or another item of a graph.
	GraphNode = graph.Node
	// GraphAttrs holds a node's attributes.
	GraphAttrs = graph.Attrs
	// GraphSourceLoc is the position of a node's declaration.
	GraphSourceLoc = graph.SourceLoc
	// GraphLanguage is the language that declares a node.
	GraphLanguage = graph.Language
	// GraphStatus describes how a node's deployed state compares with its source.
	GraphStatus = graph.Status
	// GraphEdge points from a consumer to its producer.
	GraphEdge = graph.Edge
	// GraphEdgeKind describes how the consumer depends on the producer.
	GraphEdgeKind = graph.EdgeKind
	// GraphDanglingReference is a reference to a node that does not exist.
	GraphDanglingReference = graph.DanglingReference
	// GraphGroups groups the nodes in several ways.
	GraphGroups = graph.Groups
	// GraphNodeIDsByKey is one grouping in [GraphGroups]. It maps each group's key to the IDs of its nodes.
	GraphNodeIDsByKey = graph.NodeIDsByKey
	// GraphMeta describes what the graph was built from.
	GraphMeta = graph.Meta
	// GraphPipeline holds the CI jobs that the Ops would generate.
	GraphPipeline = graph.Pipeline
	// GraphJob is one CI job of a [GraphPipeline].
	GraphJob = graph.Job
	// GraphDetail is the level of detail, from roots to attributes.
	GraphDetail = graph.Detail
	// GraphFilter selects part of a graph.
	GraphFilter = graph.Filter
	// GraphAnchor selects whether an overlay keeps the edges of the source or of the state.
	GraphAnchor = deployed.Anchor
)
