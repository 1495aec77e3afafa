package graph

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/internal/dag"
	"github.com/sluice-ci/sluice/ops/spec"
)

// The values of KIND in --lens KIND:TARGET.
const (
	filterByLanguage    = "lexicon"
	filterByStack       = "stack"
	filterByBlastRadius = "blast"
)

// maxSuggestedIDs limits the node IDs that the error for an incomplete target lists.
const maxSuggestedIDs = 3

// Filter selects a subgraph. The CLI calls it a "lens". The zero value selects every node.
type Filter struct {
	kind, target string
	// includesProducers and includesConsumers are the directions in which a blast radius extends. The blast radius of a
	// target is the target with its transitive producers, consumers or both.
	includesProducers, includesConsumers bool
}

// ParseFilter parses text, which is the value of --lens: KIND:TARGET, or empty. up limits a blast radius to the
// target's producers, and down limits it to the target's consumers.
func ParseFilter(text string, up, down bool) (Filter, error) {
	kind, target, _ := strings.Cut(text, ":")
	isKnownKind := kind == filterByLanguage || kind == filterByStack || kind == filterByBlastRadius
	switch {
	case text != "" && (target == "" || !isKnownKind):
		return Filter{}, fmt.Errorf("--lens %q is not lexicon:NAME, stack:ROOT or blast:NODE; use one of these forms",
			text)
	case (up || down) && kind != filterByBlastRadius:
		return Filter{}, errors.New("--up and --down need --lens blast:NODE; add that lens, or remove --up and --down")
	}
	return Filter{kind: kind, target: target, includesProducers: up || !down, includesConsumers: down || !up}, nil
}

// ApplyFilter removes the nodes that filter does not select from the normalized graph g. If filter selects no node,
// ApplyFilter returns an error and leaves g unchanged.
func (g *Graph) ApplyFilter(filter Filter) error {
	var idsByTarget NodeIDsByKey
	switch filter.kind {
	case "":
		return nil
	case filterByLanguage:
		idsByTarget = g.Groups.ByLanguage
	case filterByStack:
		idsByTarget = g.Groups.ByStack
	case filterByBlastRadius:
		idsByTarget = g.indexBlastTargets()
	}
	selectedIDs := idsByTarget[filter.target]
	if filter.kind == filterByBlastRadius {
		selectedIDs = filter.findBlastRadius(selectedIDs, g.Edges)
		// If the target is a root, also follow the dependencies between whole roots (g.StackEdges), and select every
		// node of each root that is reached.
		for _, stack := range filter.findBlastRadius([]string{filter.target}, g.StackEdges) {
			selectedIDs = append(selectedIDs, g.Groups.ByStack[stack]...)
		}
	}
	if len(selectedIDs) == 0 {
		suggestion := suggestTarget(filter.target, slices.Sorted(maps.Keys(idsByTarget)))
		return fmt.Errorf("--lens %s:%s matches nothing; %s", filter.kind, filter.target, suggestion)
	}

	slices.Sort(selectedIDs)
	g.Nodes = slices.DeleteFunc(g.Nodes, func(node Node) bool {
		_, isSelected := slices.BinarySearch(selectedIDs, node.ID)
		return !isSelected
	})
	g.Normalize()
	return nil
}

// suggestTarget returns a hint for the error about target, which is not in validTargets. If target is a resource
// address without its root prefix, the hint lists the complete IDs. Otherwise it suggests a similar name.
func suggestTarget(target string, validTargets []string) string {
	if len(validTargets) == 0 {
		return "the graph is empty"
	}
	var completeIDs []string
	for _, candidate := range validTargets {
		if strings.HasSuffix(candidate, "/"+target) && len(completeIDs) < maxSuggestedIDs {
			completeIDs = append(completeIDs, candidate)
		}
	}
	if len(completeIDs) > 0 {
		return "use the full node ID, such as " + strings.Join(completeIDs, " or ")
	}
	return spec.SuggestName(target, validTargets)
}

// indexBlastTargets maps each valid TARGET of --lens blast:TARGET to the IDs of the nodes that it consists of. A target
// is a node, a module call or a root.
func (g *Graph) indexBlastTargets() NodeIDsByKey {
	idsByTarget := NodeIDsByKey{}
	for _, node := range g.Nodes {
		idsByTarget.addID(node.ID, node.ID)
		idsByTarget.addID(node.Composite, node.ID)
		idsByTarget.addID(node.Stack, node.ID)
	}
	return idsByTarget
}

// findBlastRadius returns startIDs with their transitive producers, consumers or both. The result can contain
// duplicates. Producers and consumers are traversed separately, because a change to a node does not affect the other
// consumers of its producers.
func (f Filter) findBlastRadius(startIDs []string, edges []Edge) []string {
	var producers, consumers NodeIDsByKey
	for _, edge := range edges {
		if f.includesProducers {
			producers.addID(edge.From, edge.To)
		}
		if f.includesConsumers {
			consumers.addID(edge.To, edge.From)
		}
	}
	upstream := dag.ListReachable(startIDs, func(id string) []string { return producers[id] })
	downstream := dag.ListReachable(startIDs, func(id string) []string { return consumers[id] })
	return append(upstream, downstream...)
}
