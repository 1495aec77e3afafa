package graph

import (
	"maps"
	"slices"

	"github.com/sluice-ci/sluice/internal/dag"
)

// Order is the sequence in which the nodes of a graph can run.
type Order struct {
	Version int      `json:"version"`
	Nodes   []string `json:"nodes"`
	Edges   []Edge   `json:"edges"`
	// Order is Waves, concatenated. Both omit the nodes that are in a cycle or depend on one.
	Order []string   `json:"order"`
	Waves [][]string `json:"waves"`
	// Cycles holds each set of nodes that depend on each other.
	Cycles [][]string `json:"cycles"`
}

// ComputeOrder sorts the normalized graph g topologically. Each node is in the first wave after all of its producers,
// but not before its own [Node.Wave].
func (g *Graph) ComputeOrder() *Order {
	var producers NodeIDsByKey
	for _, edge := range g.Edges {
		producers.addID(edge.From, edge.To)
	}
	nodeIDs := make([]string, len(g.Nodes))
	waveNumbers := make(map[string]int, len(g.Nodes))
	for i, node := range g.Nodes {
		nodeIDs[i] = node.ID
		waveNumbers[node.ID] = max(node.Wave, 1)
	}
	sortedIDs, cycles := dag.Sort(nodeIDs, func(id string) []string { return producers[id] })

	idsByWave := map[int][]string{}
	for _, id := range sortedIDs {
		for _, producer := range producers[id] {
			waveNumbers[id] = max(waveNumbers[id], waveNumbers[producer]+1)
		}
		idsByWave[waveNumbers[id]] = append(idsByWave[waveNumbers[id]], id)
	}
	waves := [][]string{}
	for _, number := range slices.Sorted(maps.Keys(idsByWave)) {
		slices.Sort(idsByWave[number])
		waves = append(waves, idsByWave[number])
	}
	for _, cycle := range cycles {
		slices.Sort(cycle)
	}
	slices.SortFunc(cycles, slices.Compare)
	return &Order{
		Version: Version, Nodes: nodeIDs, Edges: g.Edges,
		Order: ensureNonNil(slices.Concat(waves...)), Waves: waves, Cycles: ensureNonNil(cycles),
	}
}
