package auditor

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/sluice-ci/sluice/internal/audit"
	"github.com/sluice-ci/sluice/internal/checkout"
	"github.com/sluice-ci/sluice/internal/git"
	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/internal/ledger/rootstatus"
	"github.com/sluice-ci/sluice/internal/roots"
	"github.com/sluice-ci/sluice/internal/status"
	"github.com/sluice-ci/sluice/ops/result"
	"github.com/sluice-ci/sluice/ops/spec"
)

// readRoots returns the status of each root at the tip of the branch from which the root is applied, regardless of what
// is checked out. The result is sorted by name and includes removed roots. If there is an error, the result holds the
// roots that were read before it.
func (r projectReader) readRoots(
	ctx context.Context, records *ledger.Ledger, watches map[string]audit.Watch,
) ([]result.AuditRoot, error) {
	defaultTip, err := r.fetchDefaultTip(ctx)
	if err != nil {
		return nil, err
	}
	defaultSnapshot, err := r.project.LoadCommit(ctx, checkout.Snapshot{}, defaultTip)
	if err != nil {
		return nil, fmt.Errorf("commit %s: %w", git.AbbreviateCommit(defaultTip), err)
	}
	config := defaultSnapshot.Spec
	tipByBranch, err := r.fetchApplyBranchTips(ctx, config, defaultTip)
	if err != nil {
		return nil, err
	}

	var statuses []result.AuditRoot
	usedStates := map[string]bool{}
	for _, tip := range slices.Compact(slices.Sorted(maps.Values(tipByBranch))) {
		snapshot := defaultSnapshot
		if tip != defaultTip {
			if snapshot, err = r.project.LoadCommit(ctx, defaultSnapshot, tip); err != nil {
				return statuses, err
			}
		}
		view, err := status.LoadView(ctx, r.project, snapshot, records, tip)
		if err != nil {
			return statuses, err
		}
		maps.Copy(usedStates, rootstatus.ListUsedStates(snapshot.Set, records))
		for _, root := range snapshot.Roots {
			if branch, hasApplyOp := findApplyBranch(config, root); tipByBranch[branch] == tip {
				statuses = append(statuses, describeRoot(root, view.GetStatus(root), records, watches, hasApplyOp))
			}
		}
	}
	removed, err := r.listRemovedRoots(ctx, defaultSnapshot, records, usedStates)
	statuses = append(statuses, removed...)
	slices.SortStableFunc(statuses, func(a, b result.AuditRoot) int { return cmp.Compare(a.Name, b.Name) })
	return statuses, err
}

// fetchDefaultTip returns the newest commit of the project's default branch.
func (r projectReader) fetchDefaultTip(ctx context.Context) (string, error) {
	// Use origin's HEAD for a remote project, because its sluice.yml, which can set another default branch, has not
	// been read yet.
	if r.project.Spec == nil {
		return r.project.Repo.FetchHead(ctx)
	}
	branch, err := r.project.ResolveBranch(ctx, spec.Op{})
	if err != nil {
		return "", err
	}
	return r.fetchTip(ctx, branch)
}

// fetchTip fetches branch from origin, and returns its newest commit. A missing branch is an error.
func (r projectReader) fetchTip(ctx context.Context, branch string) (string, error) {
	tip, err := r.project.Repo.FetchBranch(ctx, branch)
	if err == nil && tip == "" {
		return "", fmt.Errorf("origin has no branch %s; "+
			"push that branch, or correct its name in the project's configuration", branch)
	}
	return tip, err
}

// fetchApplyBranchTips returns the tip of each branch from which a gated Op of config applies, by branch name. The key
// "" stands for the default branch, whose tip is defaultTip.
func (r projectReader) fetchApplyBranchTips(
	ctx context.Context, config *spec.Spec, defaultTip string,
) (map[string]string, error) {
	tipByBranch := map[string]string{"": defaultTip}
	for _, op := range config.ListOps() {
		branch := config.GetBranch(op)
		if !op.IsGated() || tipByBranch[branch] != "" {
			continue
		}
		tip, err := r.fetchTip(ctx, branch)
		if err != nil {
			return nil, err
		}
		tipByBranch[branch] = tip
	}
	return tipByBranch, nil
}

// findApplyBranch returns the branch of the first Op that applies root, where "" is the default branch. If no Op
// applies root, it returns "" and false.
func findApplyBranch(config *spec.Spec, root *roots.Root) (branch string, hasApplyOp bool) {
	applyOps := checkout.ListApplyOps(config, root.Name)
	if len(applyOps) == 0 {
		return "", false
	}
	return config.GetBranch(applyOps[0]), true
}

// listRemovedRoots returns the audit's description of each root that is in the ledger records but was removed from
// snapshot. usedStates holds the state locations of the current roots.
func (r projectReader) listRemovedRoots(
	ctx context.Context, snapshot checkout.Snapshot, records *ledger.Ledger, usedStates map[string]bool,
) ([]result.AuditRoot, error) {
	lastRecords, err := status.FindRemovedInSnapshot(ctx, r.project, snapshot, records, usedStates)
	if err != nil {
		return nil, err
	}
	var removed []result.AuditRoot
	for _, last := range lastRecords {
		entry := status.DescribeRemoved(snapshot.Spec, records, last)
		removed = append(removed, result.AuditRoot{
			Name:          entry.Name,
			Status:        entry.Status,
			State:         entry.State,
			Reason:        entry.Reason,
			AppliedCommit: entry.AppliedCommit,
		})
	}
	return removed, nil
}

// describeRoot returns the audit's description of root, which combines rootStatus with the root's last watch result in
// watches. hasApplyOp is whether any Op applies root.
func describeRoot(
	root *roots.Root, rootStatus rootstatus.Status, records *ledger.Ledger, watches map[string]audit.Watch,
	hasApplyOp bool,
) result.AuditRoot {
	described := result.AuditRoot{
		Name:          root.Name,
		Status:        string(rootStatus.Code),
		State:         root.State,
		Reason:        rootStatus.Reason,
		AppliedCommit: records.GetAppliedCommit(ledger.StateSubject(root.State)),
	}
	watch := watches[root.State]
	// Show drift instead of the status if the root is up to date. Do the same for an out-of-date root that no Op
	// applies, because such a root never becomes up to date.
	canShowDrift := rootStatus.Code == rootstatus.Current || rootStatus.IsOutOfDate() && !hasApplyOp
	switch {
	case canShowDrift && watch.Differs && isWatchCurrent(watch, root, records):
		described.Status = audit.Drifted
		described.Reason = fmt.Sprintf("the drift watch on %.10s found %s", watch.At, watch.Changes)
		described.URL = watch.JobURL
	case rootStatus.Request != nil:
		described.URL = rootStatus.Request.RunURL
	case rootStatus.IsOutOfDate() && !hasApplyOp:
		described.Reason += ", and no Op applies it"
	}
	return described
}

// isWatchCurrent reports whether root has the same inputs and the same last ledger record as when watch ran.
func isWatchCurrent(watch audit.Watch, root *roots.Root, records *ledger.Ledger) bool {
	return watch.Inputs == root.ComputeFingerprint() && watch.LastRecordID == audit.GetLastRecordID(records, root.State)
}
