package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/sluice-ci/sluice/ops/result"
)

// maxNamesPerLabel is the size of the largest group whose label names every root.
const maxNamesPerLabel = 2

// rootGroup is a non-empty list of roots that are shown together. In a group from [groupRoots], the results differ only
// in the roots' own names, so the first root represents all of them.
type rootGroup []*result.Root

func (g rootGroup) listNames() []string {
	names := make([]string, len(g))
	for i, root := range g {
		names[i] = root.Name
	}
	return names
}

// formatLabel returns text such as "a, b" or "a and 5 more", with formatName applied to each root name.
func (g rootGroup) formatLabel(formatName func(string) string) string {
	nameCount := 1
	if len(g) <= maxNamesPerLabel {
		nameCount = len(g)
	}
	return joinFormatted(g.listNames(), nameCount, ", ", formatName)
}

// groupRoots groups the roots that have equivalent results. The groups that most need a review come first: they are
// sorted by severity, then by ascending size.
func groupRoots(roots []result.Root) []rootGroup {
	allRoots := make(rootGroup, len(roots))
	for i := range roots {
		allRoots[i] = &roots[i]
	}
	if len(allRoots) == 1 {
		return []rootGroup{allRoots}
	}
	candidates := partitionBy(allRoots, func(root *result.Root) string {
		return computeFingerprint(root, newNameNormalizer(root.Name))
	})
	// Merge the candidate groups whose results are identical without name normalization. Normalization splits such
	// groups if a root's name happens to be a word in every diff, because it replaces that word for this root only.
	var groups []rootGroup
	for _, mergeable := range partitionBy(candidates, computeMergeKey) {
		groups = append(groups, slices.Concat(mergeable...))
	}
	slices.SortStableFunc(groups, func(left, right rootGroup) int {
		return cmp.Or(
			cmp.Compare(getSeverityRank(left[0]), getSeverityRank(right[0])),
			cmp.Compare(len(left), len(right)),
		)
	})
	return groups
}

// computeMergeKey returns the exact fingerprint that all roots of group share. If their fingerprints differ, it returns
// a key that no other group has.
func computeMergeKey(group rootGroup) string {
	fingerprint := computeExactFingerprint(group[0])
	for _, root := range group[1:] {
		if computeExactFingerprint(root) != fingerprint {
			return fmt.Sprintf("%p", group[0])
		}
	}
	return fingerprint
}

// getSeverityRank returns the sort key of root. A lower rank is more severe.
func getSeverityRank(root *result.Root) int {
	switch {
	case root.Status == result.RootFailed:
		return 0
	case root.Counts.CountDestructive() > 0:
		return 1
	case root.Status == result.RootDrifted:
		return 2
	case root.Status != result.RootUnchanged:
		return 3
	}
	return 4
}

// partitionBy splits items into slices whose elements have equal keys, in the order in which the keys first appear.
func partitionBy[Slice ~[]Item, Item any, Key comparable](items Slice, getKey func(Item) Key) []Slice {
	var partitions []Slice
	indexByKey := map[Key]int{}
	for _, item := range items {
		key := getKey(item)
		index, found := indexByKey[key]
		if !found {
			index = len(partitions)
			indexByKey[key] = index
			partitions = append(partitions, nil)
		}
		partitions[index] = append(partitions[index], item)
	}
	return partitions
}
