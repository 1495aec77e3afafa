package roots

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/sluice-ci/sluice/internal/roots/backend"
	"github.com/sluice-ci/sluice/internal/roots/inputs"
	"github.com/sluice-ci/sluice/internal/roots/module"
	"github.com/sluice-ci/sluice/internal/roots/terragrunt"
	"github.com/sluice-ci/sluice/internal/textutil"
	"github.com/sluice-ci/sluice/ops/spec"
)

// rootDraft is a root, with the fields that are needed only while its set is loaded.
type rootDraft struct {
	*Root
	// entryIndexes holds the indexes of the entries of roots in sluice.yml that apply to the root, in order.
	entryIndexes      []int
	dependsOnPatterns []string
	// declaredInputs holds the value of the inputs key. It is nil if the key is not set.
	declaredInputs []string
	// applyOps holds the Ops that apply the root.
	applyOps []spec.Op

	backendConfig module.BackendConfig
	stateAddress  backend.Address
	stateReads    []module.StateRead

	// The remaining fields are set only for a Terragrunt unit.
	unitDependencies []terragrunt.Dependency
	unitExclusion    terragrunt.Exclusion
	// generatedFiles holds the configuration that the unit's generate blocks write.
	generatedFiles []module.File
	// hasUnknownUnitInputs means that the unit's inputs attribute may set any variable.
	hasUnknownUnitInputs bool
}

// findEntryKey returns the sluice.yml key, such as "roots.2", of the last entry that applies to draft and satisfies
// isMatch. It returns "roots" if there is no such entry.
func (b *builder) findEntryKey(draft *rootDraft, isMatch func(entry spec.Root) bool) string {
	for _, index := range slices.Backward(draft.entryIndexes) {
		if isMatch(b.spec.Roots[index]) {
			return fmt.Sprintf("roots.%d", index)
		}
	}
	return "roots"
}

// getLastEntryKey returns the sluice.yml key, such as "roots.2", of the last entry that applies to draft. It returns
// "roots" if no entry applies.
func (b *builder) getLastEntryKey(draft *rootDraft) string {
	return b.findEntryKey(draft, func(spec.Root) bool { return true })
}

func isGlob(pattern string) bool { return strings.ContainsAny(pattern, "*?[{") }

// declareRoots returns a draft for each root that the roots list in sluice.yml defines. If that list is empty, each of
// discoveredDirs is a root. Excluded directories and roots with a duplicate name are omitted.
func (b *builder) declareRoots(discoveredDirs []string) []*rootDraft {
	entryIndexesByDir := map[string][]int{}
	if len(b.spec.Roots) == 0 {
		for _, dir := range discoveredDirs {
			entryIndexesByDir[dir] = nil
		}
	}
	for index := range b.spec.Roots {
		for _, dir := range b.matchEntryDirs(index, discoveredDirs) {
			entryIndexesByDir[dir] = append(entryIndexesByDir[dir], index)
		}
	}
	var drafts []*rootDraft
	for _, dir := range slices.Sorted(maps.Keys(entryIndexesByDir)) {
		if b.isExcluded(dir) {
			continue
		}
		for _, name := range b.listEntryNames(entryIndexesByDir[dir]) {
			// Keep the entries that have this name, and the unnamed entries, which apply to every root in dir.
			entryIndexes := slices.DeleteFunc(slices.Clone(entryIndexesByDir[dir]), func(index int) bool {
				entryName := b.spec.Roots[index].Name
				return entryName != "" && entryName != name
			})
			drafts = append(drafts, b.newDrafts(dir, entryIndexes)...)
		}
	}
	return slices.DeleteFunc(drafts, func(draft *rootDraft) bool { return !b.registerName(draft) })
}

// matchEntryDirs returns the directories that the entry at entryIndex of the roots list matches. A glob matches only
// among discoveredDirs. If the entry names a directory that cannot be a root, matchEntryDirs records a problem and
// returns nil.
func (b *builder) matchEntryDirs(entryIndex int, discoveredDirs []string) []string {
	key := fmt.Sprintf("roots.%d.dir", entryIndex)
	pattern := path.Clean(b.spec.Roots[entryIndex].Dir)
	dir, isInside := inputs.ResolvePath(b.specDir, pattern)
	submodule, isInSubmodule := b.gitTree.FindSubmodule(dir)
	switch {
	case isInSubmodule:
		b.addProblem(key, "%q is in the submodule %q, whose roots are not applied from this repository; "+
			"run Sluice in that repository", pattern, submodule)
	case isInside && b.hasConfiguration(dir):
		return []string{dir}
	case isGlob(pattern):
		return slices.DeleteFunc(slices.Clone(discoveredDirs), func(dir string) bool {
			return !doublestar.MatchUnvalidated(pattern, inputs.MakeRelative(b.specDir, dir))
		})
	case !isInside:
		b.addProblem(key, "%q is outside the repository; give a directory inside the repository", pattern)
	default:
		b.addProblem(key, "%q has no configuration files for %s (files that git ignores do not count); "+
			"correct the path, or use the glob %q to match the roots in its subdirectories",
			pattern, b.spec.GetBinary(), path.Join(pattern, "**"))
	}
	return nil
}

// hasConfiguration reports whether dir contains engine configuration or a Terragrunt unit file.
func (b *builder) hasConfiguration(dir string) bool {
	loaded := b.moduleLoader.Load(dir)
	return len(loaded.Files) > 0 || slices.ContainsFunc(b.tree.ListFileNames(loaded.Dir), inputs.IsUnitFile)
}

// listEntryNames returns the distinct root names that the entries at entryIndexes of the roots list set. If no entry
// sets a name, the result has the single element "".
func (b *builder) listEntryNames(entryIndexes []int) []string {
	var names []string
	for _, index := range entryIndexes {
		if name := b.spec.Roots[index].Name; name != "" {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return []string{""}
	}
	return textutil.SortUnique(names)
}

// newDrafts returns a draft for each workspace of the root in dir. The drafts' settings come from merging the entries
// at entryIndexes of the roots list. If the entries list no workspace, there is one draft.
func (b *builder) newDrafts(dir string, entryIndexes []int) []*rootDraft {
	var entry spec.Root
	for _, index := range entryIndexes {
		entry = mergeEntries(entry, b.spec.Roots[index])
	}
	if len(entry.Workspaces) == 0 {
		entry.Workspaces = []string{""}
	}
	relativeDir := inputs.MakeRelative(b.specDir, dir)
	var drafts []*rootDraft
	for _, workspace := range entry.Workspaces {
		name := appendWorkspace(cmp.Or(entry.Name, relativeDir), workspace)
		root := &Root{
			Name:          name,
			Dir:           relativeDir,
			Path:          dir,
			Workspace:     workspace,
			IsCanary:      spec.Match(b.spec.Canaries, name),
			BackendConfig: entry.BackendConfig,
			Vars:          maps.Clone(entry.Vars),
			Unstable:      entry.Unstable,
			Auth:          entry.Auth,
			TeardownCheck: entry.TeardownCheck,
			Delete:        entry.Delete,
		}
		for _, varFile := range entry.VarFiles {
			root.VarFiles = append(root.VarFiles, expandWorkspace(varFile, workspace))
		}
		drafts = append(drafts, &rootDraft{
			Root: root, entryIndexes: entryIndexes, dependsOnPatterns: entry.DependsOn, declaredInputs: entry.Inputs,
		})
	}
	return drafts
}

// appendWorkspace returns name@workspace, or name if workspace is "".
func appendWorkspace(name, workspace string) string {
	if workspace == "" {
		return name
	}
	return name + "@" + workspace
}

// expandWorkspace replaces [spec.WorkspacePlaceholder] in text with workspace, or with "default" if that is "".
func expandWorkspace(text, workspace string) string {
	return strings.ReplaceAll(text, spec.WorkspacePlaceholder, cmp.Or(workspace, backend.DefaultWorkspace))
}

// mergeEntries merges two entries of the roots list. Scalars and lists that are set in override replace those in base.
// Maps are merged by key, and override takes precedence.
func mergeEntries(base, override spec.Root) spec.Root {
	return spec.Root{
		Name:          cmp.Or(override.Name, base.Name),
		TeardownCheck: cmp.Or(override.TeardownCheck, base.TeardownCheck),
		Delete:        cmp.Or(override.Delete, base.Delete),
		Workspaces:    overrideList(base.Workspaces, override.Workspaces),
		VarFiles:      overrideList(base.VarFiles, override.VarFiles),
		DependsOn:     overrideList(base.DependsOn, override.DependsOn),
		Inputs:        overrideList(base.Inputs, override.Inputs),
		Unstable:      overrideList(base.Unstable, override.Unstable),
		BackendConfig: mergeMaps(base.BackendConfig, override.BackendConfig),
		Vars:          mergeMaps(base.Vars, override.Vars),
		Auth:          mergeMaps(base.Auth, override.Auth),
	}
}

// overrideList returns override if it is set, even to an empty list, and otherwise base.
func overrideList(base, override []string) []string {
	if override == nil {
		return base
	}
	return override
}

// mergeMaps returns the entries of both maps. If a key is in both, the value in override takes precedence. It
// modifies neither map.
func mergeMaps[Value any](base, override map[string]Value) map[string]Value {
	if len(override) == 0 {
		return base
	}
	merged := map[string]Value{}
	maps.Copy(merged, base)
	maps.Copy(merged, override)
	return merged
}

// registerName adds draft to b.rootsByName and returns true. If another root already has the same name, it records a
// problem and returns false.
func (b *builder) registerName(draft *rootDraft) bool {
	if other, isDuplicate := b.rootsByName[draft.Name]; isDuplicate {
		b.addProblem(b.getLastEntryKey(draft)+".name", "two roots are named %q, in %s and %s; rename one of them",
			draft.Name, other.Dir, draft.Dir)
		return false
	}
	b.rootsByName[draft.Name] = draft.Root
	return true
}
