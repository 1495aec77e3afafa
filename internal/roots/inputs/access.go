package inputs

import (
	"slices"

	"github.com/sluice-ci/sluice/internal/git"
	"github.com/sluice-ci/sluice/internal/textutil"
)

// ListPaths returns the sorted, distinct paths of the recorded patterns, of the symbolic links and submodules that
// they match, and of the files that the root writes.
func (in *Inputs) ListPaths() []string {
	paths := slices.Clone(in.writtenTrees)
	for _, use := range in.uses {
		for _, pattern := range use.patterns {
			paths = append(paths, pattern.path)
		}
		for _, entry := range use.entries {
			if entry.Kind != git.File {
				paths = append(paths, entry.Path)
			}
		}
	}
	return textutil.SortUnique(paths)
}

// ListTrees returns the sorted, distinct paths that the root writes, or reads recursively or through a glob.
func (in *Inputs) ListTrees() []string {
	paths := slices.Clone(in.writtenTrees)
	for _, use := range in.uses {
		for _, pattern := range use.patterns {
			if pattern.kind == matchSubtree || pattern.kind == matchGlob {
				paths = append(paths, pattern.path)
			}
		}
	}
	return textutil.SortUnique(paths)
}

// ListKnownEntries returns the entries that the root is known to read. The result may have duplicates.
func (in *Inputs) ListKnownEntries() []git.Entry {
	var entries []git.Entry
	for _, use := range in.uses {
		entries = append(entries, use.entries...)
	}
	return entries
}

// ListReachableEntries returns the distinct entries that the root may read, sorted by path. If the root runs a program
// or reads an unknown path, that is every entry of the tree, unless sluice.yml declares the root's inputs.
func (in *Inputs) ListReachableEntries() []git.Entry {
	if in.runsPrograms && !in.isDeclared {
		return slices.Clone(in.ListEntries("."))
	}
	return sortUniqueEntries(in.ListKnownEntries())
}

// MarkRunsPrograms records that the root runs a program, or may do so.
func (in *Inputs) MarkRunsPrograms() { in.runsPrograms = true }

// RunsPrograms reports whether the root runs a program, may do so, or reads an unknown path.
func (in *Inputs) RunsPrograms() bool { return in.runsPrograms }

// IsDeclared reports whether [Inputs.MarkDeclared] was called.
func (in *Inputs) IsDeclared() bool { return in.isDeclared }
