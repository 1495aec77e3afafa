package roots

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/internal/textutil"
)

// Selection holds the roots that a change affects.
type Selection struct {
	// Roots are in run order.
	Roots   []SelectedRoot
	Removed []RemovedRoot
}

// SelectedRoot is a root whose plan may differ.
type SelectedRoot struct {
	Root *Root
	// Reasons holds one string for each cause. Each is a chain of steps, joined by " -> ", from the changed file or
	// setting to the root.
	Reasons []string
	// IsDirect is false for a root that is selected only because another root's outputs may change.
	IsDirect bool

	// directReasons holds the reasons other than another root's outputs, without truncation.
	directReasons []string
}

// RemovedRoot is a root of the old set whose name is not in the current set.
type RemovedRoot struct {
	Name, Dir, State string
	// RenamedTo is the name of the root that now has the same state. If it is "", no root manages that state.
	RenamedTo string
}

// SelectAffected returns the roots of current whose plans may differ from those in old, and the removed roots.
func SelectAffected(old, current *Set) Selection {
	oldRootsByState := old.indexByState()
	selected := current.selectWithReaders(func(root *Root) []string {
		return listChangeReasons(root, old.GetRoot(root.Name), oldRootsByState[root.State])
	})
	return Selection{Roots: selected, Removed: findRemovedRoots(old, current)}
}

// IncludeVolatile returns selection extended by every root of s that has a volatile input, and by the roots that may
// read their outputs. Comparing two commits cannot show that such a root is unaffected. A volatile input does not
// select an excluded unit. selection must have been made from s.
func (s *Set) IncludeVolatile(selection Selection) Selection {
	directReasons := map[*Root][]string{}
	for _, selected := range selection.Roots {
		directReasons[selected.Root] = selected.directReasons
	}
	selection.Roots = s.selectWithReaders(func(root *Root) []string {
		if root.Exclusion.Apply != "" {
			return directReasons[root]
		}
		return slices.Concat(directReasons[root], root.DescribeVolatileInputs())
	})
	return selection
}

// selectWithReaders returns, in run order, the roots for which listReasons returns a reason,
// and every root that may read their outputs transitively.
func (s *Set) selectWithReaders(listReasons func(*Root) []string) []SelectedRoot {
	selectedByRoot := map[*Root]*SelectedRoot{}
	var queue []*Root
	for _, root := range s.Roots {
		if reasons := slices.Clip(listReasons(root)); len(reasons) > 0 {
			selectedByRoot[root] = &SelectedRoot{Root: root, Reasons: reasons, IsDirect: true, directReasons: reasons}
			queue = append(queue, root)
		}
	}
	readersBySource := s.indexReaders()
	for i := 0; i < len(queue); i++ {
		source := queue[i]
		if source.Exclusion.Apply != "" {
			// Skip the readers of an excluded root, because that root is not applied and its outputs do not change.
			continue
		}
		for _, reader := range readersBySource[source] {
			if selectedByRoot[reader] == nil {
				selectedByRoot[reader] = &SelectedRoot{Root: reader}
				queue = append(queue, reader)
			}
			reason := fmt.Sprintf("outputs of %s may change -> %s", source.Name, reader.Name)
			selectedByRoot[reader].Reasons = append(selectedByRoot[reader].Reasons, reason)
		}
	}
	var ordered []SelectedRoot
	for _, root := range s.Roots {
		if selected := selectedByRoot[root]; selected != nil {
			selected.Reasons = truncateReasons(selected.Reasons)
			ordered = append(ordered, *selected)
		}
	}
	return ordered
}

func (s *Set) indexByState() map[string]*Root {
	rootsByState := make(map[string]*Root, len(s.Roots))
	for _, root := range s.Roots {
		rootsByState[root.State] = root
	}
	return rootsByState
}

// indexReaders maps each root to the other roots that may read its outputs, in run order.
func (s *Set) indexReaders() map[*Root][]*Root {
	readersBySource := map[*Root][]*Root{}
	for _, reader := range s.Roots {
		for _, source := range slices.Concat(reader.upstream, reader.unorderedSources, reader.possibleSources) {
			readers := readersBySource[source]
			isRecorded := len(readers) > 0 && readers[len(readers)-1] == reader
			if source != reader && !isRecorded {
				readersBySource[source] = append(readers, reader)
			}
		}
	}
	return readersBySource
}

// listChangeReasons returns the reasons why root differs from the old set, or nil if it does not.
// oldByName is the old root with the same name, and oldByState the one with the same state. Either may be nil.
func listChangeReasons(root, oldByName, oldByState *Root) []string {
	switch {
	case oldByName == nil && oldByState == nil:
		return []string{root.Name + " is new"}
	case oldByName == nil:
		return []string{fmt.Sprintf("%s was renamed -> %s", oldByState.Name, root.Name)}
	case oldByName.Exclusion.Apply != "" && root.Exclusion.Apply == "":
		return []string{root.Name + " is no longer excluded"}
	// The root is unchanged if its state and fingerprint are the same. It is also unchanged if both versions share one
	// inputs pointer, which [Set.SelectChangedSince] arranges for an unchanged root.
	case oldByName.inputs == root.inputs,
		oldByName.State == root.State && oldByName.ComputeFingerprint() == root.ComputeFingerprint():
		return nil
	}
	return listDifferences(oldByName, root)
}

// listDifferences returns at least one reason why the state or the fingerprint of current differs from that of old.
func listDifferences(old, current *Root) []string {
	var reasons []string
	addReason := func(steps ...string) { reasons = append(reasons, strings.Join(steps, " -> ")+" -> "+current.Name) }
	if old.State != current.State && old.Err == nil && current.Err == nil {
		addReason(fmt.Sprintf("state moves from %s to %s", old.State, current.State))
	}
	for _, name := range listChangedSettings(old.settings, current.settings) {
		addReason("setting " + name + " changed")
	}
	for _, change := range current.inputs.DiffInputs(old.inputs) {
		addReason(append([]string{change.Path + " " + change.Description}, change.Provenance.ListSteps()...)...)
	}
	if len(reasons) == 0 {
		addReason("the expressions that read its files changed")
	}
	return reasons
}

// listChangedSettings returns the sorted names of the settings that were added, removed or changed.
func listChangedSettings(old, current []setting) []string {
	var names []string
	for _, candidate := range slices.Concat(old, current) {
		if !slices.Contains(old, candidate) || !slices.Contains(current, candidate) {
			names = append(names, candidate.name)
		}
	}
	return textutil.SortUnique(names)
}

// maxReasons is the number of a root's reasons that are listed before the rest are only counted.
const maxReasons = 10

// truncateReasons returns the first maxReasons of reasons, followed by a count of the rest. A list that this would not
// shorten is returned unchanged.
func truncateReasons(reasons []string) []string {
	// Allow one extra reason, because an "and 1 more" line would not make the list shorter.
	if len(reasons) <= maxReasons+1 {
		return reasons
	}
	return append(slices.Clone(reasons[:maxReasons]), fmt.Sprintf("and %d more", len(reasons)-maxReasons))
}

// findRemovedRoots returns the roots of old that are not in current, sorted by name.
func findRemovedRoots(old, current *Set) []RemovedRoot {
	var removedRoots []RemovedRoot
	currentRootsByState := current.indexByState()
	for _, root := range old.Roots {
		// Do not report a root that moved into a submodule as removed, because its configuration still exists.
		_, isInSubmodule := current.gitTree.FindSubmodule(root.Path)
		if isInSubmodule || current.GetRoot(root.Name) != nil {
			continue
		}
		removed := RemovedRoot{Name: root.Name, Dir: root.Dir, State: root.State}
		if renamed := currentRootsByState[root.State]; renamed != nil {
			removed.RenamedTo = renamed.Name
		}
		removedRoots = append(removedRoots, removed)
	}
	slices.SortFunc(removedRoots, func(a, b RemovedRoot) int { return strings.Compare(a.Name, b.Name) })
	return removedRoots
}
