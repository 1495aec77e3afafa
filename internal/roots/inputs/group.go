package inputs

import (
	"crypto/sha256"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/internal/git"
)

// fileGroup holds the entries that one pattern matches in one tree. The roots that have the pattern share its group.
type fileGroup struct {
	// patterns holds the group's own pattern, and one pattern for the target of each matched symbolic link. The
	// patterns' paths contain no symbolic link.
	patterns []PathPattern
	// entries are sorted by path.
	entries []git.Entry
	// digest is part of the stored fingerprints, so its encoding must not change.
	digest [sha256.Size]byte
}

// getGroup returns the group of the files that pattern matches. The result is cached for each pattern.
func (t *Tree) getGroup(pattern PathPattern) *fileGroup {
	if group, isCached := t.groups[pattern]; isCached {
		return group
	}
	group := &fileGroup{}
	t.collectMatches(group, pattern)
	group.entries = sortUniqueEntries(group.entries)
	group.digest = hashEntries(group.entries)
	t.groups[pattern] = group
	return group
}

// sortUniqueEntries sorts entries by path and removes duplicates, in place.
func sortUniqueEntries(entries []git.Entry) []git.Entry {
	slices.SortFunc(entries, func(a, b git.Entry) int { return strings.Compare(a.Path, b.Path) })
	return slices.Compact(entries)
}

// hashEntries returns the SHA-256 of the path, the object id and the executable bit of each of entries.
func hashEntries(entries []git.Entry) [sha256.Size]byte {
	listing := make([]byte, 0, 1024)
	for _, entry := range entries {
		listing = append(listing, entry.Path...)
		listing = append(listing, 0)
		listing = append(listing, entry.ID...)
		listing = append(listing, 0)
		// Hash the executable bit too, because it changes the content of an archive and whether a script can run.
		if entry.Executable {
			listing = append(listing, 0)
		}
	}
	return sha256.Sum256(listing)
}

// collectMatches adds to group the entries that pattern matches, and follows the symbolic links among them.
func (t *Tree) collectMatches(group *fileGroup, pattern PathPattern) {
	target, traversed := t.ResolveLinks(pattern.path)
	pattern.path = target
	group.entries = append(group.entries, traversed...)
	if target == "" || slices.Contains(group.patterns, pattern) {
		return
	}
	group.patterns = append(group.patterns, pattern)
	for _, entry := range t.listCandidates(pattern) {
		if !t.matchesEntry(pattern, entry) {
			continue
		}
		group.entries = append(group.entries, entry)
		if entry.Kind == git.Symlink {
			t.collectMatches(group, pattern.followLink(entry.Path))
		}
	}
}

// listCandidates returns the entries that pattern could match: the entry at its path if there is one, and otherwise the
// entries below that path. A matchFile pattern has no candidates below its path.
func (t *Tree) listCandidates(pattern PathPattern) []git.Entry {
	if entry, exists := t.FindEntry(pattern.path); exists {
		return []git.Entry{entry}
	}
	if pattern.kind == matchFile {
		return nil
	}
	return t.ListEntries(pattern.path)
}

func (g *fileGroup) containsPath(name string) bool {
	_, found := slices.BinarySearchFunc(g.entries, name, func(entry git.Entry, name string) int {
		return strings.Compare(entry.Path, name)
	})
	return found
}

// matchesGroup reports whether the file at name is in group, or would be if it existed.
func (t *Tree) matchesGroup(group *fileGroup, name string) bool {
	if _, exists := t.FindEntry(name); exists {
		return group.containsPath(name)
	}
	return slices.ContainsFunc(group.patterns, func(pattern PathPattern) bool {
		return t.matchesEntry(pattern, git.Entry{Path: name})
	})
}
