package checkout

import (
	"context"

	"github.com/sluice-ci/sluice/internal/git"
	"github.com/sluice-ci/sluice/internal/textutil"
	"github.com/sluice-ci/sluice/internal/usage"
	"github.com/sluice-ci/sluice/ops/spec"
)

// Branch is a branch at origin, with its tip when it was last fetched.
type Branch struct{ Name, Tip string }

// ErrNoOrigin is returned by the commands that need the ledger, in a checkout that has no origin.
var ErrNoOrigin = usage.Errorf(
	"the ledger is stored at the remote origin, and this checkout has none; add it with git remote add origin URL")

// GuessDefaultBranch returns default_branch from sluice.yml. If that is not set, it infers the branch from the local
// repository, without network access.
func (p *Project) GuessDefaultBranch(ctx context.Context) string {
	if p.Spec.DefaultBranch != "" {
		return p.Spec.DefaultBranch
	}
	return p.Repo.GuessDefaultBranch(ctx)
}

// ResolveBranch returns the name of the branch that op runs on. For the zero Op that is the default branch.
func (p *Project) ResolveBranch(ctx context.Context, op spec.Op) (string, error) {
	if name := p.Spec.GetBranch(op); name != "" {
		return name, nil
	}
	return p.Repo.FetchDefaultBranch(ctx)
}

// ListGatedBranches returns the sorted names of the branches on which the gated Ops run.
func (p *Project) ListGatedBranches(ctx context.Context) ([]string, error) {
	var names []string
	for _, op := range p.Spec.ListOps() {
		if !op.IsGated() {
			continue
		}
		name, err := p.ResolveBranch(ctx, op)
		if err != nil {
			return nil, err
		}
		names = append(names, name)
	}
	return textutil.SortUnique(names), nil
}

// VerifyOnBranch fetches op's branch from origin, and checks that commit is in its history. If commit is not in the
// history, it returns a usage error, and branch is still set.
func (p *Project) VerifyOnBranch(ctx context.Context, op spec.Op, commit string) (branch Branch, err error) {
	if branch.Name, err = p.ResolveBranch(ctx, op); err != nil {
		return branch, err
	}
	if branch.Tip, err = p.Repo.FetchBranch(ctx, branch.Name); err != nil {
		return branch, err
	}
	var isAncestor map[string]bool
	if branch.Tip != "" {
		if isAncestor, err = p.Repo.FilterAncestors(ctx, branch.Tip, commit); err != nil {
			return branch, err
		}
	}
	if !isAncestor[commit] {
		return branch, usage.Errorf("the Op %s applies only commits on %s at origin, and %s is not one; merge it first",
			op.Name, branch.Name, git.AbbreviateCommit(commit))
	}
	return branch, nil
}

// LoadCommitted returns the snapshot of head, or a usage error if the gate settings or the inputs of op's roots
// differ between head and workTree.
func (p *Project) LoadCommitted(ctx context.Context, workTree Snapshot, op spec.Op, head string) (Snapshot, error) {
	modified, err := p.Repo.ListModifiedFiles(ctx, p.ListSettingsFiles()...)
	if err != nil {
		return Snapshot{}, err
	}
	for _, root := range workTree.Roots {
		if spec.MatchOrAll(op.Roots, root.Name) {
			modified = append(modified, root.ListUncommittedInputs()...)
		}
	}
	if len(modified) > 0 {
		return Snapshot{}, newUncommittedError(modified)
	}
	committed, err := p.LoadCommit(ctx, workTree, head)
	if err != nil {
		return Snapshot{}, err
	}
	var deleted []string
	for _, root := range committed.Roots {
		if workTree.GetRoot(root.Name) == nil {
			deleted = append(deleted, root.Path)
		}
	}
	if len(deleted) > 0 {
		return Snapshot{}, newUncommittedError(deleted)
	}
	return committed, nil
}

func newUncommittedError(paths []string) error {
	return usage.Errorf("only committed inputs are applied, and these differ from HEAD: %s; "+
		"commit and push them, or undo them", textutil.JoinNames(textutil.SortUnique(paths)))
}
