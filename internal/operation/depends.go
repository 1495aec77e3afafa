package operation

import (
	"context"
	"fmt"
	"slices"

	"github.com/sluice-ci/sluice/internal/executor"
	"github.com/sluice-ci/sluice/internal/git"
	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/internal/ledger/rootstatus"
	"github.com/sluice-ci/sluice/internal/report"
	"github.com/sluice-ci/sluice/internal/runner"
	"github.com/sluice-ci/sluice/internal/status"
	"github.com/sluice-ci/sluice/ops/result"
	"github.com/sluice-ci/sluice/ops/spec"
)

// CheckPrerequisites checks that every Op on which the session's Op depends, directly or transitively, is complete at
// HEAD. It returns nil if the session's Op may run, and otherwise a gated result whose notes name the incomplete Ops.
func CheckPrerequisites(ctx context.Context, session *runner.Session) (*result.Run, error) {
	project, op := session.Project, session.Op
	if len(op.Depends) == 0 {
		return nil, nil
	}
	if err := session.LoadWorkTree(ctx); err != nil {
		return nil, err
	}
	snapshot, err := project.LoadHead(ctx, session.WorkTree.Snapshot, session.Head)
	if err != nil {
		return nil, err
	}
	l, err := project.LoadLedger(ctx)
	if err != nil {
		return nil, err
	}
	view, err := status.LoadView(ctx, project, snapshot, l, session.Head)
	if err != nil {
		return nil, err
	}
	head := status.Head{Commit: session.Head, Snapshot: snapshot, Ledger: l}
	prerequisites, mustWait := project.Spec.ListPrerequisites(op.Name), false
	for _, other := range project.Spec.ListOps() {
		if !slices.Contains(prerequisites, other.Name) {
			continue
		}
		if reason := getIncompleteReason(other, head, view); reason != "" {
			session.AddNotes(fmt.Sprintf("%s waits for the Op %s, %s.", op.Name, other.Name, reason))
			mustWait = true
		}
	}
	if !mustWait {
		return nil, nil
	}
	outcome := report.Summarize(spec.Apply, session.BuildReport())
	outcome.Status = result.Gated
	return outcome, nil
}

// getIncompleteReason returns the reason why op is not complete at head, or "" if it is. The reason is a relative
// clause that follows the Op's name, such as "which has yet to apply network".
func getIncompleteReason(op spec.Op, head status.Head, view rootstatus.View) string {
	if _, err := head.Snapshot.MatchRoots(op.Roots); err != nil {
		return fmt.Sprintf("which cannot run: %v", err)
	}
	if op.Kind == spec.Steps && head.Ledger.GetAppliedCommit(ledger.OpSubject(op.Name)) != head.Commit {
		return "which has not completed at " + git.AbbreviateCommit(head.Commit)
	}
	for _, root := range head.Snapshot.Roots {
		if op.Applies(root.Name) && view.GetStatus(root).IsOutOfDate() {
			return "which has yet to apply " + root.Name
		}
	}
	if hasUnconfirmedApply(op, head.Ledger) {
		return "whose after hooks have not passed since its last apply"
	}
	return ""
}

// hasUnconfirmedApply reports whether op has after hooks, and l shows that op has applied a root, or found one
// unchanged, since those hooks last passed.
func hasUnconfirmedApply(op spec.Op, l *ledger.Ledger) bool {
	confirmed := l.History(ledger.AfterHooksSubject(op.Name)).LastSuccessful
	return len(op.After) > 0 && slices.ContainsFunc(l.Records, func(record *ledger.Record) bool {
		// Skip amendments, because an amendment only repeats the result of an earlier record, and can be written after
		// the hooks have passed.
		isApply := record.Amends == "" && (record.Result == ledger.Applied || record.Result == ledger.Unchanged)
		return isApply && record.Op == op.Name && record.IsRegular() && record.IsAfter(confirmed)
	})
}

// RecordAfterHooks records in the ledger that the Op's after hooks passed, and reports whether it wrote a record. It
// writes one only if another Op depends on this Op, and this Op has applied a root since the hooks last passed.
// Dependent Ops wait for this record. They cannot rely on the roots' finished records, because those are written before
// the hooks run.
func RecordAfterHooks(ctx context.Context, session *runner.Session) (isRecorded bool, err error) {
	project, op := session.Project, session.Op
	isDependent := func(other spec.Op) bool { return slices.Contains(other.Depends, op.Name) }
	if !slices.ContainsFunc(project.Spec.ListOps(), isDependent) ||
		!hasUnconfirmedApply(op, project.Ledger.GetCached()) {
		return false, nil
	}
	template := newRecordTemplate(session, ledger.OperationApply)
	if err := executor.RecordAfterHooksPassed(ctx, project.Ledger, template); err != nil {
		return false, fmt.Errorf("recording that the after hooks of %s passed: %w; run the Op again", op.Name, err)
	}
	return true, nil
}
