package roots

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/sluice-ci/sluice/internal/git"
	"github.com/sluice-ci/sluice/internal/roots/hclread"
	"github.com/sluice-ci/sluice/internal/roots/inputs"
	"github.com/sluice-ci/sluice/internal/roots/module"
	"github.com/sluice-ci/sluice/internal/speccheck"
	"github.com/sluice-ci/sluice/ops/spec"
)

// BuildInventory describes the set for [speccheck.Check]. It reuses the files that were parsed to load the set.
func (s *Set) BuildInventory(ctx context.Context) (speccheck.Repository, error) {
	b := newBuilder(s, groupByPath(s.Roots))
	configDirs, err := b.tree.ParseConfigurations(ctx, s.specDir)
	if err != nil {
		return speccheck.Repository{}, err
	}
	repository := speccheck.Repository{Dir: s.specDir, HasFile: s.hasFile, UnmatchedExcludes: s.findUnmatchedExcludes()}
	for _, dir := range configDirs {
		repository.ConfigDirs = append(repository.ConfigDirs, inputs.MakeRelative(s.specDir, dir))
	}
	entryIndexesByDir := b.matchEntries(configDirs, &repository)
	for _, root := range s.Roots {
		repository.Roots = append(repository.Roots, b.describeRoot(root, entryIndexesByDir[root.Path]))
	}
	return repository, b.tree.Err()
}

// matchEntries maps each directory to the indexes of the entries of the roots list in sluice.yml that match it. It also
// sets repository.UnlistedDirs and repository.ExcludedEntries.
func (b *builder) matchEntries(configDirs []string, repository *speccheck.Repository) map[string][]int {
	if len(b.spec.Roots) == 0 {
		return nil
	}
	discoveredDirs := b.discoverRootDirs(configDirs)
	entryIndexesByDir := map[string][]int{}
	for index := range b.spec.Roots {
		dirs := b.matchEntryDirs(index, discoveredDirs)
		for _, dir := range dirs {
			entryIndexesByDir[dir] = append(entryIndexesByDir[dir], index)
		}
		if len(dirs) > 0 && !slices.ContainsFunc(dirs, func(dir string) bool { return !b.isExcluded(dir) }) {
			repository.ExcludedEntries = append(repository.ExcludedEntries, index)
		}
	}
	for _, dir := range discoveredDirs {
		if entryIndexesByDir[dir] == nil && !b.isExcluded(dir) && !b.hasOtherSpec(dir) {
			repository.UnlistedDirs = append(repository.UnlistedDirs, inputs.MakeRelative(b.specDir, dir))
		}
	}
	return entryIndexesByDir
}

// hasOtherSpec reports whether dir belongs to a nested project: whether dir, or one of its ancestors below s.specDir,
// contains another sluice.yml.
func (s *Set) hasOtherSpec(dir string) bool {
	for ; dir != s.specDir && dir != "."; dir = path.Dir(dir) {
		if _, exists := s.gitTree.FindEntry(path.Join(dir, spec.FileName)); exists {
			return true
		}
	}
	return false
}

// findUnmatchedExcludes returns the indexes of the patterns of exclude that match no directory.
func (s *Set) findUnmatchedExcludes() []int {
	if len(s.spec.Exclude) == 0 {
		return nil
	}
	dirs := s.listDirs()
	var indexes []int
	for index, pattern := range s.spec.Exclude {
		if !slices.ContainsFunc(dirs, func(dir string) bool { return s.matchesExclude(pattern, dir) }) {
			indexes = append(indexes, index)
		}
	}
	return indexes
}

// listDirs returns the directories that contain a file, and the submodules and links, which may be directories.
// The result may have duplicates.
func (s *Set) listDirs() []string {
	var dirs []string
	for _, entry := range s.gitTree.ListEntries(".") {
		dir := entry.Path
		if entry.Kind == git.File {
			dir = path.Dir(dir)
		}
		if len(dirs) == 0 || dirs[len(dirs)-1] != dir {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// hasFile reports whether the glob pattern matches a file or a directory in the tree. It also returns true if the
// pattern leads into a submodule or through a symbolic link, because a match may exist there.
func (s *Set) hasFile(pattern string) bool {
	fixedDir, _ := doublestar.SplitPattern(pattern)
	for dir := fixedDir; dir != "."; dir = path.Dir(dir) {
		if _, exists := s.gitTree.FindEntry(dir); exists {
			return true
		}
	}
	return pattern == "." || slices.ContainsFunc(s.gitTree.ListEntries(fixedDir), func(entry git.Entry) bool {
		return doublestar.MatchUnvalidated(pattern, entry.Path) ||
			doublestar.MatchUnvalidated(pattern+"/**", entry.Path)
	})
}

// describeRoot returns the properties of root that [speccheck.Check] needs. dirEntryIndexes holds the indexes of the
// entries of the roots list that match the root's directory.
func (b *builder) describeRoot(root *Root, dirEntryIndexes []int) speccheck.Root {
	described := root.BuildCheckRoot()
	described.HasOtherSpec = b.hasOtherSpec(root.Path)
	for _, index := range dirEntryIndexes {
		if name := b.spec.Roots[index].Name; name == "" || appendWorkspace(name, root.Workspace) == root.Name {
			described.EntryIndexes = append(described.EntryIndexes, index)
		}
	}
	described.IsOpaque = root.isModuleUnknown()
	if described.IsOpaque {
		return described
	}
	rootModule := root.modules[0]
	described.HasBackend = rootModule.Backend != nil && rootModule.Backend.Type != "live"
	for _, variable := range rootModule.Variables {
		described.Variables = append(described.Variables, variable.Name())
	}
	described.ListAddresses = func() []string { return b.listAddresses(rootModule) }
	return described
}

// BuildCheckRoot returns the fields of the root that a [speccheck.Task] needs.
func (r *Root) BuildCheckRoot() speccheck.Root {
	return speccheck.Root{
		Name: r.Name, Dir: r.Dir, Path: r.Path, Workspace: r.Workspace, DependsOn: r.DependsOn,
		IsCanary: r.IsCanary, IsUnit: r.IsTerragruntUnit,
	}
}

// addressPrefixes maps each type of block that has an address to the prefix of that address.
var addressPrefixes = map[string]string{
	"resource": "", "data": "data.", "module": "module.", "output": "output.", "variable": "var.",
}

// listAddresses returns the addresses of the resources, data sources, module calls, outputs and variables in
// rootModule. It parses the module's files again in full, because their cached outlines omit most resources.
func (b *builder) listAddresses(rootModule *module.Module) []string {
	var addresses []string
	for _, file := range rootModule.Files {
		parsed := b.tree.ParseFile(file.Path, hclread.FullTerraform)
		if parsed == nil {
			continue
		}
		for _, block := range parsed.Blocks {
			if prefix, isAddressable := addressPrefixes[block.Type]; isAddressable {
				addresses = append(addresses, prefix+strings.Join(block.Labels, "."))
			}
		}
	}
	return addresses
}
