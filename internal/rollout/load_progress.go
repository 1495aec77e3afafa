package rollout

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/sluice-ci/sluice/internal/checkout"
	"github.com/sluice-ci/sluice/internal/git"
	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/internal/ledger/rootstatus"
	"github.com/sluice-ci/sluice/internal/roots"
	"github.com/sluice-ci/sluice/internal/status"
	"github.com/sluice-ci/sluice/ops/result"
	"github.com/sluice-ci/sluice/ops/spec"
)

// loadCheckProgress returns a [ProgressFunc] that reads each root's progress from the forge's checks of mergeCommit.
func (s *step) loadCheckProgress(ctx context.Context, mergeCommit string) (ProgressFunc, error) {
	checks, err := s.forge.GetLatestChecks(ctx, mergeCommit)
	if err != nil {
		return nil, fmt.Errorf("reading the checks of merge commit %s: %w", git.AbbreviateCommit(mergeCommit), err)
	}
	return NewCheckProgressFunc(s.target.AppliedCheck, checks), nil
}

// loadLedgerProgress returns a [ProgressFunc] that reads each root's progress from the applies in records, at
// mergeCommit or a later commit.
func (s *step) loadLedgerProgress(
	ctx context.Context, records *ledger.Ledger, mergeCommit string,
) (ProgressFunc, error) {
	commitsSinceMerge, err := s.listCommitsSince(ctx, mergeCommit)
	if err != nil {
		return nil, err
	}
	view, err := status.LoadView(ctx, s.project, s.snapshot, records, s.base.Tip)
	if err != nil {
		return nil, err
	}
	return NewLedgerProgressFunc(records, BranchHistory{
		CommitsSinceMerge:  commitsSinceMerge,
		GetOutOfDateReason: func(root *roots.Root) string { return s.getOutOfDateReason(view, root) },
		GetPinState:        s.newPinStateCache(ctx),
	}), nil
}

// listCommitsSince returns commit and the later commits of the base branch. It returns none if a force push has removed
// commit from the branch.
func (s *step) listCommitsSince(ctx context.Context, commit string) (map[string]bool, error) {
	isOnBranch, err := s.project.Repo.FilterAncestors(ctx, s.base.Tip, commit)
	if err != nil || !isOnBranch[commit] {
		return nil, err
	}
	commits, err := s.project.Repo.ListCommitsBetween(ctx, commit, s.base.Tip)
	if err != nil {
		return nil, err
	}
	commits[commit] = true
	return commits, nil
}

// getOutOfDateReason returns why root still needs an apply according to view, or "" if it is up to date.
func (s *step) getOutOfDateReason(view rootstatus.View, root *roots.Root) string {
	rootStatus := view.GetStatus(root)
	isGenerated := spec.Match(slices.Collect(maps.Keys(s.target.PinFiles)), root.Name)
	switch {
	case rootStatus.Code == rootstatus.Current && isGenerated:
		// Keep waiting for a generated root that appears to be up to date, because it might not have been regenerated
		// from its edited pin file yet.
		return "the root's inputs have not changed since its last apply; " +
			"regenerate the root from its pin file, or run the apply with --root"
	case rootStatus.Code == rootstatus.Current:
		return ""
	case rootStatus.Code == rootstatus.Excluded:
		return rootStatus.Reason + "; continue with --skip"
	case len(checkout.ListApplyOps(s.snapshot.Spec, root.Name)) == 0:
		return "no Op applies the root; if another tool applies it, name that tool's check with --applied-check"
	}
	return rootStatus.Reason
}

// newPinStateCache returns a function for [BranchHistory.GetPinState] that loads each commit only once. If a commit
// cannot be loaded, the function logs the error and returns an empty state, so the wave keeps waiting.
func (s *step) newPinStateCache(ctx context.Context) func(*ledger.Record) result.PinState {
	statesByCommit := map[string]map[string]result.PinState{s.base.Tip: s.target.GetPinStates(s.calls)}
	return func(record *ledger.Record) result.PinState {
		if statesByCommit[record.Commit] == nil {
			_, calls, err := s.loadCommit(ctx, record.Commit)
			if err != nil {
				s.project.Logf("cannot read the pins at commit %s: %v", git.AbbreviateCommit(record.Commit), err)
			}
			statesByCommit[record.Commit] = s.target.GetPinStates(calls)
		}
		return statesByCommit[record.Commit][record.Root]
	}
}
