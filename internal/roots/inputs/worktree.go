package inputs

import (
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/sluice-ci/sluice/internal/roots/hclread"
	"github.com/sluice-ci/sluice/internal/textutil"
)

// ListUncommittedInputs returns the sorted inputs that differ from HEAD, and the configuration files that git ignores
// but the engine would load. It returns nil for the tree of a commit.
func (in *Inputs) ListUncommittedInputs() []string {
	if in.Dir() == "" {
		return nil
	}
	changed := slices.DeleteFunc(slices.Clone(in.ListChangedPaths()), func(name string) bool {
		return !in.MayRead(name)
	})
	names := textutil.SortUnique(append(changed, in.listIgnoredConfigFiles()...))
	return slices.DeleteFunc(names, func(name string) bool {
		entry, _ := in.FindEntry(name)
		return entry.Untracked && slices.Contains(in.generatedFiles, name)
	})
}

// listIgnoredConfigFiles returns the root's configuration files that are on disk but that git does not list,
// except those that Terragrunt generates.
func (in *Inputs) listIgnoredConfigFiles() []string {
	candidates := slices.Clone(in.configFiles)
	for _, use := range in.uses {
		for _, pattern := range use.patterns {
			if pattern.kind == matchModule {
				candidates = append(candidates, in.ListFilesOnDisk(pattern.path, in.IsLoadedConfiguration)...)
			} else if pattern.kind == matchFile && hclread.IsConfigFile(pattern.path) {
				candidates = append(candidates, pattern.path)
			}
		}
	}
	var ignoredFiles []string
	for _, name := range candidates {
		target, _ := in.ResolveLinks(name)
		if _, isListed := in.FindEntry(target); isListed || target == "" || slices.Contains(in.generatedFiles, name) {
			continue
		}
		if _, err := os.Lstat(filepath.Join(in.Dir(), target)); err == nil {
			ignoredFiles = append(ignoredFiles, target)
		}
	}
	return ignoredFiles
}

// ListFilesOnDisk returns the paths of the files directly in the work tree's directory dir that satisfy isIncluded. It
// includes the files that git ignores.
func (t *Tree) ListFilesOnDisk(dir string, isIncluded func(name string) bool) []string {
	// Ignore the error, because the engine cannot load files from an unreadable directory either.
	files, _ := os.ReadDir(filepath.Join(t.Dir(), dir))
	var names []string
	for _, file := range files {
		if name := path.Join(dir, file.Name()); !file.IsDir() && isIncluded(name) {
			names = append(names, name)
		}
	}
	return names
}
