package roots

import (
	"slices"

	"github.com/sluice-ci/sluice/internal/dag"
	"github.com/sluice-ci/sluice/internal/roots/backend"
	"github.com/sluice-ci/sluice/internal/roots/module"
)

// findPossibleOwners returns the roots among drafts whose state may match one of patterns.
func findPossibleOwners(drafts []*rootDraft, patterns ...backend.Address) []*Root {
	var owners []*Root
	for _, draft := range drafts {
		mayMatch := func(pattern backend.Address) bool { return module.MayOverlap(pattern, draft.stateAddress) }
		if slices.ContainsFunc(patterns, mayMatch) {
			owners = append(owners, draft.Root)
		}
	}
	return owners
}

// addUndeclaredSources adds candidates, the roots that may own a state which draft reads, to draft.possibleSources. It
// adds none if the depends_on of draft names one of the candidates, because that resolves the ambiguity.
func (l *linker) addUndeclaredSources(draft *rootDraft, candidates []*Root) {
	isCandidate := func(root *Root) bool { return slices.Contains(candidates, root) }
	for _, pattern := range draft.dependsOnPatterns {
		if slices.ContainsFunc(l.findRoots(pattern), isCandidate) {
			return
		}
	}
	draft.possibleSources = append(draft.possibleSources, candidates...)
}

// orderPossibleSources sets the predecessors of each root, so that the root runs after the roots whose state it may
// read. It omits a source that may itself depend on the reader, because no order is correct within such a cycle. If the
// reader then runs too early, the apply plans it again.
func (l *linker) orderPossibleSources() {
	var readers []*Root
	for _, draft := range l.drafts {
		if len(draft.possibleSources) == 0 {
			continue
		}
		draft.possibleSources = filterRoots(sortUniqueRoots(draft.possibleSources), func(source *Root) bool {
			return source != draft.Root
		})
		// If draft is a canary, keep only the sources that are canaries too, because canaries run first.
		draft.predecessors = filterRoots(draft.possibleSources, func(source *Root) bool {
			return source.IsCanary || !draft.IsCanary
		})
		readers = append(readers, draft.Root)
	}
	componentIndexes := map[*Root]int{}
	for index, component := range dag.FindComponents(readers, (*Root).listEarlierRoots) {
		for _, root := range component {
			componentIndexes[root] = index
		}
	}
	for _, reader := range readers {
		reader.predecessors = slices.DeleteFunc(reader.predecessors, func(source *Root) bool {
			return componentIndexes[source] == componentIndexes[reader]
		})
	}
}
