package checkout

import (
	"context"
	"fmt"
	"slices"

	"github.com/sluice-ci/sluice/internal/git"
	"github.com/sluice-ci/sluice/internal/roots"
	"github.com/sluice-ci/sluice/internal/textutil"
	"github.com/sluice-ci/sluice/internal/usage"
	"github.com/sluice-ci/sluice/ops/spec"
)

// Scope is the set of roots that a run may work on.
type Scope map[*roots.Root]bool

// SelectScope returns the roots of op, limited to those that match patterns if there are any.
func (s Snapshot) SelectScope(op spec.Op, patterns []string) (Scope, error) {
	opRoots, err := s.MatchRoots(op.Roots)
	if err != nil {
		return nil, spec.Problems{s.Spec.NewProblem("ops."+op.Name+".roots", "%v", err)}
	}
	requested, err := s.MatchRoots(patterns)
	if err != nil {
		return nil, usage.Errorf("--root: %w", err)
	}
	if len(s.Roots) == 0 {
		return nil, NewNoRootsError(s.Warnings)
	}
	isOpRoot, scope := Scope{}, Scope{}
	for _, root := range opRoots {
		isOpRoot[root] = true
	}
	for _, root := range requested {
		if isOpRoot[root] {
			scope[root] = true
		}
	}
	if len(scope) == 0 {
		return nil, usage.Errorf("--root: the Op %s has none of these roots; see ops.%[1]s.roots", op.Name)
	}
	for _, pattern := range patterns {
		isMatch := func(root *roots.Root) bool { return spec.Match([]string{pattern}, root.Name) }
		if !slices.ContainsFunc(opRoots, isMatch) {
			return nil, usage.Errorf("--root: %q matches none of the roots of the Op %s; see ops.%[2]s.roots",
				pattern, op.Name)
		}
	}
	return scope, nil
}

// NewNoRootsError returns the error for a repository without roots. warnings holds the warnings that root discovery
// reported.
func NewNoRootsError(warnings []string) error {
	if len(warnings) > 0 {
		return usage.Errorf("no roots were found: %s", textutil.JoinNames(warnings))
	}
	return usage.Errorf("no roots were found: a root has a backend, cloud or provider block, "+
		"or is listed under roots in %s; add such a block or entry", spec.FileName)
}

// ListApplyOps returns the Ops of config that apply the root named rootName.
func ListApplyOps(config *spec.Spec, rootName string) []spec.Op {
	return slices.DeleteFunc(config.ListOps(), func(op spec.Op) bool { return !op.Applies(rootName) })
}

// GetDefaultBase returns the ref of the branch that a change would be merged into.
func (p *Project) GetDefaultBase(ctx context.Context) string {
	switch {
	case p.Event.BaseBranch != "":
		return "origin/" + p.Event.BaseBranch
	case p.Origin == "":
		return p.GuessDefaultBranch(ctx)
	}
	return "origin/" + p.GuessDefaultBranch(ctx)
}

// SelectAffected returns the roots of snapshot that the changes since the merge base of HEAD and base may affect.
// It selects every root if base is "" or its roots cannot be loaded. A base that does not exist is an error.
func (p *Project) SelectAffected(ctx context.Context, snapshot Snapshot, base string) (roots.Selection, error) {
	if base == "" {
		return selectAll(snapshot), nil
	}
	commit, err := p.Repo.ResolveOrFetch(ctx, base)
	if err == nil {
		commit, err = p.Repo.FindMergeBase(ctx, "HEAD", commit)
	}
	if err != nil {
		return roots.Selection{}, fmt.Errorf("finding the base %s: %w", base, err)
	}
	var selection roots.Selection
	tree, config, err := p.OpenCommit(ctx, commit)
	if err == nil {
		selection, err = snapshot.SelectChangedSince(ctx, tree, config)
	}
	if err != nil {
		reason := fmt.Sprintf("the roots of the base commit %s cannot be loaded for comparison: %v",
			git.AbbreviateCommit(commit), err)
		return selectAll(snapshot, reason), ctx.Err()
	}
	return snapshot.IncludeVolatile(selection), nil
}

func selectAll(snapshot Snapshot, reasons ...string) roots.Selection {
	var selection roots.Selection
	for _, root := range snapshot.Roots {
		selection.Roots = append(selection.Roots, roots.SelectedRoot{Root: root, Reasons: reasons, IsDirect: true})
	}
	return selection
}
