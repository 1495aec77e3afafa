package roots

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/internal/roots/backend"
	"github.com/sluice-ci/sluice/internal/roots/module"
	"github.com/sluice-ci/sluice/internal/textutil"
	"github.com/sluice-ci/sluice/ops/spec"
)

// edge records that the root from must be applied after the root to.
type edge struct {
	from, to *Root
	// position is where the dependency is declared. Its Message is empty.
	position spec.Problem
	// isOptional marks a dependency that may not exist. If it closes a cycle, it is removed without an error.
	isOptional bool
	// isStateRead marks a dependency that comes from a data source.
	isStateRead bool
}

// linker computes the dependencies between roots.
type linker struct {
	*builder
	drafts []*rootDraft
	// edges holds the outgoing edges of each root.
	edges map[*Root][]edge
	// rootsByPattern holds the roots that each name, directory or glob refers to. Globs are added on first use.
	rootsByPattern map[string][]*Root
	// rootsByDir is indexed by the root's path after following symbolic links.
	rootsByDir map[string][]*Root
	// draftsByObject is indexed by the [backend.Address.Object] of the root's state.
	// unknownObjectDrafts holds the roots for which that is unknown.
	draftsByObject      map[string][]*rootDraft
	unknownObjectDrafts []*rootDraft
	// stateOwners holds the root that each state read was matched to.
	stateOwners map[backend.Address]*Root
	cycles      []Cycle
}

// newLinker returns a linker with no edges, in which drafts are indexed by name and by directory.
func newLinker(b *builder, drafts []*rootDraft) *linker {
	l := &linker{
		builder:        b,
		drafts:         drafts,
		edges:          map[*Root][]edge{},
		rootsByPattern: map[string][]*Root{},
		rootsByDir:     map[string][]*Root{},
		draftsByObject: map[string][]*rootDraft{},
		stateOwners:    map[backend.Address]*Root{},
	}
	for _, draft := range drafts {
		aliases := []string{
			draft.Name, strings.TrimSuffix(draft.Name, "@"+draft.Workspace),
			draft.Dir, appendWorkspace(draft.Dir, draft.Workspace),
		}
		for _, alias := range textutil.SortUnique(aliases) {
			l.rootsByPattern[alias] = append(l.rootsByPattern[alias], draft.Root)
		}
		dir := b.resolveDir(draft.Path)
		l.rootsByDir[dir] = append(l.rootsByDir[dir], draft.Root)
	}
	return l
}

func (l *linker) addEdge(added edge) { l.edges[added.from] = append(l.edges[added.from], added) }

// findRoots returns the roots whose name or directory is pattern, or matches it as a glob.
func (l *linker) findRoots(pattern string) []*Root {
	pattern = path.Clean(pattern)
	if root := l.rootsByName[pattern]; root != nil {
		return []*Root{root}
	}
	if matches, isCached := l.rootsByPattern[pattern]; isCached {
		return matches
	}
	var matches []*Root
	patterns := []string{pattern}
	for _, draft := range l.drafts {
		if spec.Match(patterns, draft.Name) || spec.Match(patterns, appendWorkspace(draft.Dir, draft.Workspace)) {
			matches = append(matches, draft.Root)
		}
	}
	l.rootsByPattern[pattern] = matches
	return matches
}

// findRootsInDir returns the roots in dir that have workspace or, if none has it, all the roots in dir.
func (l *linker) findRootsInDir(dir, workspace string) []*Root {
	return preferWorkspace(l.rootsByDir[l.resolveDir(dir)], workspace)
}

// preferWorkspace returns each item of roots whose Workspace equals workspace. If none matches, it returns all of
// roots.
func preferWorkspace(roots []*Root, workspace string) []*Root {
	if matches := filterRoots(roots, func(root *Root) bool { return root.Workspace == workspace }); len(matches) > 0 {
		return matches
	}
	return roots
}

// linkVars adds an edge from draft to each root whose output one of its vars reads. It also replaces the Root field of
// each such var with that root's exact name. A var that matches no root, or several, is recorded as a problem.
func (l *linker) linkVars(draft *rootDraft) {
	for _, name := range slices.Sorted(maps.Keys(draft.Vars)) {
		variable := draft.Vars[name]
		if variable.Root == "" {
			continue
		}
		entryKey := l.findEntryKey(draft, func(entry spec.Root) bool {
			_, isSet := entry.Vars[name]
			return isSet
		})
		key := entryKey + ".vars." + name + ".root"
		switch sources := preferWorkspace(l.findRoots(variable.Root), draft.Workspace); len(sources) {
		case 0:
			l.addProblem(key, "no root is named %q; %s", variable.Root, l.suggestName(variable.Root))
		case 1:
			variable.Root = sources[0].Name
			draft.Vars[name] = variable
			l.addEdge(edge{from: draft.Root, to: sources[0], position: l.spec.NewProblem(key, "")})
		default:
			l.addProblem(key, "%q matches several roots; name one of %s",
				variable.Root, strings.Join(listNames(sources), ", "))
		}
	}
}

// linkRoots computes the dependencies and exclusions of all the drafts, after [builder.resolveRoot] has run for them.
func (l *linker) linkRoots() {
	l.indexStates()
	for _, draft := range l.drafts {
		l.linkDependsOn(draft)
		for _, read := range draft.stateReads {
			l.linkStateRead(draft, read)
		}
		l.linkUnitDependencies(draft)
		l.applyExclusion(draft)
		l.applyFilterFiles(draft)
	}
	l.breakCycles()
	l.assignUpstreamRoots()
	l.checkCanaryPatterns()
	l.orderPossibleSources()
	l.UnresolvedReads = slices.Compact(l.UnresolvedReads)
}

// indexStates indexes the drafts by the names of their states, and reports roots that share a state.
func (l *linker) indexStates() {
	draftsByState := map[string]*rootDraft{}
	for _, draft := range l.drafts {
		if address := draft.stateAddress; address.IsObjectKnown() {
			l.draftsByObject[address.Object] = append(l.draftsByObject[address.Object], draft)
		} else {
			l.unknownObjectDrafts = append(l.unknownObjectDrafts, draft)
		}
		if other := draftsByState[draft.State]; other != nil {
			l.reportSharedState(other, draft)
		}
		draftsByState[draft.State] = draft
	}
}

// reportSharedState records the problem that first and second have the same state. The problem's position is the
// backend block of second, or its entry in sluice.yml if that is the more likely cause.
func (l *linker) reportSharedState(first, second *rootDraft) {
	problem := spec.Problem{File: second.backendConfig.File, Line: second.backendConfig.Line}
	if problem.File == "" || first.Path == second.Path || len(second.BackendConfig) > 0 {
		problem = l.spec.NewProblem(l.getLastEntryKey(second), "")
	}
	problem.Message = fmt.Sprintf("roots %q and %q have the same state location, %s; "+
		"give each root its own state, or exclude one of them", first.Name, second.Name, second.State)
	l.problems = append(l.problems, problem)
}

// linkDependsOn adds the edges that the depends_on key of draft declares.
func (l *linker) linkDependsOn(draft *rootDraft) {
	for index, pattern := range draft.dependsOnPatterns {
		entryKey := l.findEntryKey(draft, func(entry spec.Root) bool { return entry.DependsOn != nil })
		key := fmt.Sprintf("%s.depends_on.%d", entryKey, index)
		matches := l.findRoots(pattern)
		if len(matches) == 0 {
			l.addProblem(key, "no root matches %q; %s", pattern, l.suggestName(pattern))
		}
		// Skip the edge from draft to itself if the pattern or its entry can cover several roots. Such a match is
		// incidental, and must not be reported as a cycle.
		isInSharedEntry := slices.ContainsFunc(draft.entryIndexes, func(entryIndex int) bool {
			entry := l.spec.Roots[entryIndex]
			return slices.Contains(entry.DependsOn, pattern) && (isGlob(entry.Dir) || draft.Workspace != "")
		})
		ignoresSelf := len(matches) > 1 || isGlob(pattern) || isInSharedEntry
		for _, match := range matches {
			if match != draft.Root || !ignoresSelf {
				l.addEdge(edge{from: draft.Root, to: match, position: l.spec.NewProblem(key, "")})
			}
		}
	}
}

// addUnresolvedRead records in l.UnresolvedReads that the root reader has a state read or a dependency at position
// which results in no edge. format and args give the reason.
func (l *linker) addUnresolvedRead(reader *Root, position spec.Problem, format string, args ...any) {
	l.UnresolvedReads = append(l.UnresolvedReads, UnresolvedRead{
		Root: reader.Name, File: position.File, Line: position.Line, Reason: fmt.Sprintf(format, args...),
	})
}

// linkStateRead adds an edge from draft to the root that owns the state which read refers to. If the addresses are only
// partly known and exactly one root can match, the edge is optional. If no root or several roots can match, it records
// an unresolved read and the possible owners instead.
func (l *linker) linkStateRead(draft *rootDraft, read module.StateRead) {
	position := spec.Problem{File: read.File, Line: read.Line}
	linkOwner := func(owner *Root, isOptional bool) {
		l.stateOwners[read.Address] = owner
		// Add no edge from a root to itself, because reading its own previous outputs is valid and is not a cycle.
		if owner != draft.Root {
			l.addEdge(edge{from: draft.Root, to: owner, position: position, isOptional: isOptional, isStateRead: true})
		}
	}
	_, isLocationKnown := read.Address.FormatLocation()
	var candidates []*Root
	for _, other := range l.draftsByObject[read.Address.Object] {
		if isLocationKnown && other.stateAddress == read.Address {
			linkOwner(other.Root, read.IsOptional)
			return
		}
		if read.Address.MayEqual(other.stateAddress) {
			candidates = append(candidates, other.Root)
		}
	}
	switch {
	case !read.Address.IsObjectKnown():
		draft.readsExternalState = true
		draft.possibleSources = append(draft.possibleSources, findPossibleOwners(l.drafts, read.Patterns...)...)
		l.addUnresolvedRead(draft.Root, position,
			"%s reads a state whose location is not known; add the root that owns the state to depends_on", read.Name)
	case len(candidates) == 0:
		draft.readsExternalState = true
		// Consider the roots whose state name is unknown as possible sources, because one of them may own this state.
		l.addUndeclaredSources(draft, findPossibleOwners(l.unknownObjectDrafts, read.Address))
		l.addUnresolvedRead(draft.Root, position, "%s reads %s, which is no root's state; "+
			"if a root does own that state, add the root to depends_on", read.Name, read.Address)
	case len(candidates) > 1:
		draft.unorderedSources = append(draft.unorderedSources, candidates...)
		l.addUndeclaredSources(draft, candidates)
		l.addUnresolvedRead(draft.Root, position,
			"%s reads %s, which may be the state of %s; add the correct root to depends_on",
			read.Name, read.Address, strings.Join(listNames(candidates), " or "))
	case candidates[0] != draft.Root:
		linkOwner(candidates[0], true)
	}
}

// linkUnitDependencies adds the edges that the dependency and dependencies blocks of a Terragrunt unit declare.
func (l *linker) linkUnitDependencies(draft *rootDraft) {
	for _, dependency := range draft.unitDependencies {
		position := spec.Problem{File: dependency.File, Line: dependency.Line}
		if dependency.Dir == "" {
			if dependency.ReadsOutputs() && len(draft.dependsOnPatterns) == 0 {
				draft.hasExternalDependency = true
			}
			l.addUndeclaredSources(draft, filterRoots(l.Roots, func(root *Root) bool { return root.IsTerragruntUnit }))
			l.addUnresolvedRead(draft.Root, position,
				"%s has a path that is not known; add the root at that path to depends_on", dependency.Name)
			continue
		}
		matches := l.findRootsInDir(dependency.Dir, draft.Workspace)
		if len(matches) == 0 {
			draft.hasExternalDependency = draft.hasExternalDependency || dependency.ReadsOutputs()
			l.addUnresolvedRead(draft.Root, position,
				"%s names %s, which is not a root; correct the path, or add that directory to roots",
				dependency.Name, dependency.Dir)
		}
		for _, match := range matches {
			l.addEdge(edge{from: draft.Root, to: match, position: position, isOptional: dependency.IsOptional})
		}
	}
}
