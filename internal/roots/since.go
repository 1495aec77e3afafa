package roots

import (
	"context"
	"reflect"

	"github.com/sluice-ci/sluice/internal/git"
	"github.com/sluice-ci/sluice/internal/roots/terragrunt"
	"github.com/sluice-ci/sluice/ops/spec"
)

// SelectChangedSince returns the roots of s that are affected by the changes since oldTree, whose sluice.yml is
// oldSpec. The result equals that of [SelectAffected] with the set that [Set.LoadAt] loads from oldTree. It is faster,
// because it does not resolve a root again if nothing differs at or below any of the root's input paths.
func (s *Set) SelectChangedSince(ctx context.Context, oldTree *git.Tree, oldSpec *spec.Spec) (Selection, error) {
	var unchangedRoots []*Root
	// Reuse unchanged roots only if sluice.yml is the same and every changed path is a regular file. A changed symbolic
	// link or submodule can change what other paths refer to.
	if changedPaths, areAllFiles := s.gitTree.Diff(oldTree); areAllFiles && reflect.DeepEqual(oldSpec, s.spec) {
		unchangedRoots = filterRoots(s.Roots, func(root *Root) bool { return !root.inputs.OverlapsPaths(changedPaths) })
	}
	old := newSet(oldTree, s.specDir, oldSpec, s.cache)
	if _, err := old.loadRoots(ctx, groupByPath(unchangedRoots)); err != nil {
		return Selection{}, err
	}
	return SelectAffected(old, s), nil
}

// reuseUnchangedRoot reports whether draft is one of b.unchangedRoots. If so, it copies from that root to draft the
// fields that [SelectAffected] compares. It does not copy dependencies, so the draft's wave is not meaningful.
func (b *builder) reuseUnchangedRoot(draft *rootDraft) bool {
	for _, unchanged := range b.unchangedRoots[draft.Path] {
		if unchanged.Name == draft.Name && reflect.DeepEqual(unchanged.Vars, draft.Vars) {
			draft.State = unchanged.State
			draft.Err = unchanged.Err
			draft.IsTerragruntUnit = unchanged.IsTerragruntUnit
			draft.inputs = unchanged.inputs
			draft.settings = unchanged.settings
			return true
		}
	}
	return false
}

// readUnitLayout returns the layout of the Terragrunt unit in dir, or nil if dir has no unit. It reuses the layout of
// an unchanged root in dir if there is one.
func (b *builder) readUnitLayout(dir string) *terragrunt.Layout {
	if unchanged := b.unchangedRoots[dir]; len(unchanged) > 0 {
		return unchanged[0].layout
	}
	return terragrunt.ReadLayout(dir, b.tree)
}
