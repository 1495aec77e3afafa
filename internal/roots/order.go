package roots

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/internal/dag"
)

func (l *linker) listEdgeTargets(root *Root) []*Root {
	targets := make([]*Root, len(l.edges[root]))
	for index, outgoing := range l.edges[root] {
		targets[index] = outgoing.to
	}
	return targets
}

// breakCycles removes edges until there is no cycle.
func (l *linker) breakCycles() {
	finder := dag.NewCycleFinder(l.listEdgeTargets)
	for _, draft := range l.drafts {
		for cycle := finder.FindCycle(draft.Root); cycle != nil; cycle = finder.FindCycle(draft.Root) {
			l.breakCycle(cycle)
		}
	}
}

// breakCycle removes one edge of cycle, which is a path that ends with its first root. If the cycle has an optional
// edge, breakCycle removes that edge and records an unresolved read. Otherwise it records a problem at the removed
// edge, and prefers an edge that is declared in sluice.yml.
func (l *linker) breakCycle(cycle []*Root) {
	edges := l.listPathEdges(cycle)
	index := slices.IndexFunc(edges, func(candidate edge) bool { return candidate.isOptional })
	if index < 0 {
		index = slices.IndexFunc(edges, func(candidate edge) bool { return candidate.position.Path != "" })
	}
	removed := edges[max(index, 0)]
	reader, source := removed.from, removed.to
	l.edges[reader] = slices.DeleteFunc(l.edges[reader], func(candidate edge) bool { return candidate == removed })
	reader.unorderedSources = append(reader.unorderedSources, source)
	if removed.isOptional {
		l.addUnresolvedRead(reader, removed.position,
			"this root may read the outputs of %s, but applying that root first would make a cycle: %s",
			source.Name, formatCycle(cycle))
		return
	}
	problem := removed.position
	problem.Message = describeCycle(cycle)
	if slices.ContainsFunc(edges, func(candidate edge) bool { return candidate.isStateRead }) {
		problem.Message += ", or make a terraform_remote_state optional by adding defaults = {} to it"
	}
	l.problems = append(l.problems, problem)
	l.cycles = append(l.cycles, Cycle{From: reader, To: source, Problem: problem})
}

// listPathEdges returns the first edge between each two consecutive roots of path.
func (l *linker) listPathEdges(path []*Root) []edge {
	var edges []edge
	for i := 1; i < len(path); i++ {
		outgoing := l.edges[path[i-1]]
		index := slices.IndexFunc(outgoing, func(candidate edge) bool { return candidate.to == path[i] })
		edges = append(edges, outgoing[index])
	}
	return edges
}

func formatCycle(cycle []*Root) string { return strings.Join(listNames(cycle), " -> ") }

func describeCycle(cycle []*Root) string {
	return "roots depend on each other in a cycle: " + formatCycle(cycle) + "; remove one of the dependencies"
}

// assignUpstreamRoots sets the upstream and DependsOn fields of each draft from its edges, which must have no cycle. An
// edge from a canary to a root that is not a canary is omitted and recorded as a problem.
func (l *linker) assignUpstreamRoots() {
	for _, draft := range l.drafts {
		for _, target := range l.listEdgeTargets(draft.Root) {
			if draft.IsCanary && !target.IsCanary {
				l.addProblem("canaries", "canary %q depends on %q, which is not a canary, so it cannot run first; "+
					"make both canaries, or neither", draft.Name, target.Name)
				continue
			}
			draft.upstream = append(draft.upstream, target)
		}
		draft.upstream = sortUniqueRoots(draft.upstream)
		draft.DependsOn = listNames(draft.upstream)
	}
}

// checkCanaryPatterns records a problem for each pattern of canaries in sluice.yml that matches no root.
func (l *linker) checkCanaryPatterns() {
	for index, pattern := range l.spec.Canaries {
		if _, err := l.MatchRoots([]string{pattern}); err != nil {
			l.addProblem(fmt.Sprintf("canaries.%d", index), "%v", err)
		}
	}
}

// GroupIntoWaves groups roots so that each is in a later wave than the roots that it depends on, even through
// intermediate roots that are not in the argument. Canaries precede all other roots. Each wave is sorted by name, and
// none is empty.
func GroupIntoWaves(roots []*Root) [][]*Root {
	// The maps are keyed by name, because roots may come from several sets.
	included := map[string]*Root{}
	for _, root := range roots {
		included[root.Name] = root
	}
	var waves [][]*Root
	nextWaveIndexes := map[string]int{}
	// assignWave adds root and its dependencies to waves whose index is at least minIndex. It returns the lowest wave
	// index that a dependent of root can use.
	var assignWave func(root *Root, minIndex int) int
	assignWave = func(root *Root, minIndex int) int {
		if index, isAssigned := nextWaveIndexes[root.Name]; isAssigned {
			return index
		}
		index := minIndex
		for _, earlier := range root.listEarlierRoots() {
			index = max(index, assignWave(earlier, minIndex))
		}
		if member := included[root.Name]; member != nil {
			if index == len(waves) {
				waves = append(waves, nil)
			}
			waves[index] = append(waves[index], member)
			index++
		}
		nextWaveIndexes[root.Name] = index
		return index
	}
	for _, isCanary := range []bool{true, false} {
		minIndex := len(waves)
		for _, root := range roots {
			if root.IsCanary == isCanary {
				assignWave(root, minIndex)
			}
		}
	}
	for _, wave := range waves {
		slices.SortFunc(wave, compareNames)
	}
	return waves
}

// listEarlierRoots returns the roots that directly precede this one in the run order.
func (r *Root) listEarlierRoots() []*Root { return slices.Concat(r.upstream, r.predecessors) }
