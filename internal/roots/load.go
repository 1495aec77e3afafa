package roots

import (
	"cmp"
	"context"
	"path"
	"slices"

	"github.com/sluice-ci/sluice/internal/git"
	"github.com/sluice-ci/sluice/internal/roots/inputs"
	"github.com/sluice-ci/sluice/internal/roots/module"
	"github.com/sluice-ci/sluice/ops/spec"
)

// Load returns the roots that config, the sluice.yml in specDir, defines in tree.
// Layout problems, such as a cycle or an unmatched entry, are returned as [spec.Problems].
func Load(ctx context.Context, tree *git.Tree, specDir string, config *spec.Spec) (*Set, error) {
	set := newSet(tree, cmp.Or(specDir, "."), config, inputs.NewCache())
	loaded, err := set.loadRoots(ctx, nil)
	if err != nil {
		return nil, err
	}
	if err := loaded.problems.Err(); err != nil {
		return nil, err
	}
	return set, nil
}

// LoadAt loads the same project from another tree, with that tree's config, and parses only the files that differ.
// It ignores layout problems. Otherwise a problem in an old commit would block the change that corrects it.
func (s *Set) LoadAt(ctx context.Context, tree *git.Tree, config *spec.Spec) (*Set, error) {
	other := newSet(tree, s.specDir, config, s.cache)
	if _, err := other.loadRoots(ctx, nil); err != nil {
		return nil, err
	}
	other.inheritLocalInputs(s)
	return other, nil
}

// newSet returns a set that has no roots yet.
func newSet(tree *git.Tree, specDir string, config *spec.Spec, cache *inputs.Cache) *Set {
	return &Set{gitTree: tree, specDir: specDir, spec: config, cache: cache, rootsByName: map[string]*Root{}}
}

// builder holds the state that is needed while one set is loaded.
type builder struct {
	*Set
	ops          []spec.Op
	tree         *inputs.Tree
	moduleLoader *module.Loader
	problems     spec.Problems
	// unchangedRoots holds, by path, roots from another load that are known to be the same in this tree.
	unchangedRoots map[string][]*Root
	// scriptCache holds each analyzed script of an Op, by its key in sluice.yml followed by its text.
	scriptCache map[string]*scriptAnalysis
}

func newBuilder(set *Set, unchangedRoots map[string][]*Root) *builder {
	tree := inputs.NewTree(set.gitTree, set.cache, set.spec.GetBinary() != spec.Terraform)
	return &builder{
		Set:            set,
		ops:            set.spec.ListOps(),
		tree:           tree,
		moduleLoader:   module.NewLoader(tree),
		unchangedRoots: unchangedRoots,
		scriptCache:    map[string]*scriptAnalysis{},
	}
}

// loadRoots loads and orders the roots of s, which must be an empty set from [newSet]. The returned linker holds the
// layout problems and the data that [Inspection] needs. unchangedRoots holds, by path, the roots of another load that
// need not be resolved again; it may be nil. See [Set.SelectChangedSince].
func (s *Set) loadRoots(ctx context.Context, unchangedRoots map[string][]*Root) (*linker, error) {
	b := newBuilder(s, unchangedRoots)
	configDirs, err := b.tree.ParseConfigurations(ctx, s.specDir)
	if err != nil {
		return nil, err
	}
	drafts := b.declareRoots(b.discoverRootDirs(configDirs))
	l := newLinker(b, drafts)
	for _, draft := range drafts {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		l.linkVars(draft)
		if !b.reuseUnchangedRoot(draft) {
			b.resolveRoot(draft)
		}
		s.Roots = append(s.Roots, draft.Root)
	}
	l.linkRoots()
	if err := b.tree.Err(); err != nil {
		return nil, err
	}
	waves := GroupIntoWaves(s.Roots)
	for index, wave := range waves {
		for _, root := range wave {
			root.Wave = index + 1
		}
	}
	s.Roots = slices.Concat(waves...)
	b.checkOpDeadlocks()
	return l, nil
}

// addProblem records a problem at key in sluice.yml, only once even if it concerns several roots.
func (b *builder) addProblem(key, format string, args ...any) {
	if problem := b.spec.NewProblem(key, format, args...); !slices.Contains(b.problems, problem) {
		b.problems = append(b.problems, problem)
	}
}

// getSettingPosition returns the position of key in sluice.yml.
func (b *builder) getSettingPosition(key string) inputs.Position {
	return inputs.Position{File: path.Join(b.specDir, spec.FileName), Line: b.spec.NewProblem(key, "").Line}
}

// resolveDir returns dir after following symbolic links.
func (b *builder) resolveDir(dir string) string {
	target, _ := b.tree.ResolveLinks(dir)
	return target
}
