package status

import (
	"cmp"
	"context"
	"path/filepath"
	"time"

	"github.com/sluice-ci/sluice/internal/approval"
	"github.com/sluice-ci/sluice/internal/checkout"
	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/internal/ledger/rootstatus"
	"github.com/sluice-ci/sluice/internal/recovery"
	"github.com/sluice-ci/sluice/internal/roots"
	"github.com/sluice-ci/sluice/internal/runner"
	"github.com/sluice-ci/sluice/internal/textutil"
	"github.com/sluice-ci/sluice/ops/result"
	"github.com/sluice-ci/sluice/ops/spec"
)

// BuildReport compares the checked-out commit with the ledger, and gives the next command for each root.
func BuildReport(ctx context.Context, project *checkout.Project) (*result.StatusReport, error) {
	head, err := LoadHead(ctx, project)
	if err != nil {
		return nil, err
	}
	l, config := head.Ledger, head.Snapshot.Spec
	view, err := LoadView(ctx, project, head.Snapshot, l, head.Commit)
	if err != nil {
		return nil, err
	}
	statusReport := &result.StatusReport{
		Version: result.Version,
		Commit:  head.Commit,
		Roots:   []result.StatusEntry{},
		Removed: []result.StatusEntry{},
		Ops:     listIncompleteOps(head),
		Gates:   []*result.Request{},
	}
	approveCommands := map[*ledger.Record]string{}
	for _, record := range l.ListOpenRequests(time.Now()) {
		request := approval.DescribeRequest(l, record, project.ForgeKind)
		statusReport.Gates, approveCommands[record] = append(statusReport.Gates, request), request.Approve
	}
	recoveryDir, _ := runner.CollectAbandonedStates(project)
	for _, root := range head.Snapshot.Roots {
		rootStatus := view.GetStatus(root)
		entry := describeRoot(ctx, Monitor{Project: project}, head, root, rootStatus)
		// Look for a recovery file on this machine, because it is the only trace of an unsaved state whose apply is not
		// recorded in the ledger.
		if files := recovery.FindPlain(recoveryDir, project.GetDirectory(), root.State); len(files) > 0 {
			entry.Status = string(rootstatus.InspectionRequired)
			entry.Reason = "the state of its last apply is not in the backend"
			entry.NextCommand = "sluice recover " + textutil.QuoteShellWord(filepath.Base(files[0]))
		}
		entry.NextCommand = cmp.Or(entry.NextCommand, approveCommands[rootStatus.Request])
		statusReport.Roots = append(statusReport.Roots, entry)
	}
	removed, err := FindRemoved(ctx, project, head)
	if err != nil {
		return nil, err
	}
	for _, last := range removed.LastRecords {
		statusReport.Removed = append(statusReport.Removed, DescribeRemoved(config, l, last))
	}
	statusReport.SavedPlans, err = ListSavedPlans(project)
	return statusReport, err
}

// describeRoot returns the status entry of root. It extends rootStatus with an active apply, an unsaved state or a
// failed teardown check, and with the command to run next.
func describeRoot(
	ctx context.Context, monitor Monitor, head Head, root *roots.Root, rootStatus rootstatus.Status,
) result.StatusEntry {
	subject, config := ledger.StateSubject(root.State), head.Snapshot.Spec
	entry := result.StatusEntry{
		Name:          root.Name,
		Status:        string(rootStatus.Code),
		State:         root.State,
		AppliedCommit: head.Ledger.GetAppliedCommit(subject),
		Reason:        rootStatus.Reason,
	}
	history, applyOps := monitor.LoadHistory(head.Ledger, subject), checkout.ListApplyOps(config, root.Name)
	isApplying := false
	if rootStatus.Code == rootstatus.InspectionRequired {
		isApplying, _ = monitor.IsRunActive(ctx, history.Last)
	}
	switch {
	case isApplying:
		entry.Status, entry.Reason = "applying", "held by another apply, "+history.Last.DescribeRun()
	case history.Unsaved != nil:
		unsaved := history.Unsaved.Unsaved
		entry.Reason += ", so another apply could repeat its changes to " + textutil.JoinNames(unsaved.Addresses)
		if unsaved.File != "" {
			entry.NextCommand = "sluice recover " + textutil.QuoteShellWord(unsaved.File)
		}
	case rootStatus.Code == rootstatus.Current && history.HasTeardownFailed():
		entry.Status, entry.Reason = "teardown-failed", teardownFailedReason
		entry.NextCommand = formatDestroyCommand(config, root.Name)
		if history.IsTeardownPending() {
			entry.Reason = "the root was destroyed, but its teardown check has not finished"
		}
	case rootStatus.IsOutOfDate() && len(applyOps) == 0:
		entry.Reason += ", and no Op applies it"
	case rootStatus.IsOutOfDate() && rootStatus.Request == nil:
		entry.NextCommand = "sluice run " + applyOps[0].Name
	}
	return entry
}

// listIncompleteOps returns a status entry for each gated Op of kind steps that has a push trigger and has not
// completed at head.Commit.
func listIncompleteOps(head Head) []result.StatusEntry {
	var entries []result.StatusEntry
	for _, op := range head.Snapshot.Spec.ListOps() {
		subject := ledger.OpSubject(op.Name)
		appliedCommit := head.Ledger.GetAppliedCommit(subject)
		if op.Kind != spec.Steps || !op.IsGated() || op.Trigger.Push == nil || appliedCommit == head.Commit {
			continue
		}
		entries = append(entries, result.StatusEntry{
			Name:          subject.String(),
			Status:        string(rootstatus.OutOfDate),
			State:         subject.String(),
			AppliedCommit: appliedCommit,
			Reason:        "the Op has not completed at this commit",
			NextCommand:   "sluice run " + op.Name,
		})
	}
	return entries
}
