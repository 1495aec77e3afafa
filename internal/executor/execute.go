package executor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/ops/result"
)

// refusalError is the reason why an approved change was not started.
type refusalError string

func (r refusalError) Error() string { return string(r) }

// executeChange prepares an approved change, records its start and executes it. It sets the change's state to
// [Executed], [Refused] or [Failed].
func (e *Executor) executeChange(ctx context.Context, change *Change) {
	reporter := change.GetTarget().Reporter
	var started ledger.Record
	err := change.operation.Prepare(change.proposal)
	if err == nil {
		started, err = e.recordStart(ctx, change)
	}
	change.state = Failed
	if reason, isRefused := errors.AsType[refusalError](err); isRefused {
		change.stopWithStatus(Refused, result.RootRefused, string(reason))
	} else if err != nil {
		reporter.Fail(err)
	}
	if err != nil {
		reporter.LogStatus()
		return
	}
	recorder := &Recorder{executor: e, proposal: change.proposal, started: started}
	if change.operation.Execute(ctx, change.proposal, recorder) {
		change.state = Executed
	}
}

// recordStart appends and returns the change's started record, which consumes its approvals. It returns a refusalError
// if the plan is stale, the state is unsaved or an approval is no longer valid. These checks use the same version of
// the ledger to which the record is appended, so two runs cannot consume one approval. They also detect a revocation,
// or another apply, that happened after the change passed its gate.
func (e *Executor) recordStart(ctx context.Context, change *Change) (ledger.Record, error) {
	subject := change.GetTarget().Subject
	started := e.newTargetRecord(ledger.Started, change.proposal, "")
	if !e.isUnmanaged {
		started.ID = ledger.NewID()
	}
	_, err := e.writeLedger(ctx, func(l *ledger.Ledger) ([]ledger.Record, error) {
		if reason := findStaleReason(l, change, e.config.Template.Run); reason != "" {
			return nil, refusalError(reason)
		}
		if unsaved := l.History(subject).Unsaved; unsaved != nil {
			return nil, refusalError(describeUnsavedState(unsaved))
		}
		record := started
		for _, input := range change.passedGates {
			approvals, isApproved := input.Recheck(l, subject, time.Now())
			if !isApproved {
				return nil, refusalError("The approval was revoked, expired or used before the change could start. " +
					"Run this again to request a new one.")
			}
			record.ConsumedApprovals = append(record.ConsumedApprovals, approvals...)
		}
		return []ledger.Record{record}, nil
	})
	return started, err
}

// Recorder records the progress of one change after its start.
type Recorder struct {
	executor          *Executor
	proposal          Proposal
	started, finished ledger.Record
}

// GetStartedID returns the ID of the change's started record, or "" if the executor records nothing.
func (r *Recorder) GetStartedID() string { return r.started.ID }

// RecordFinished writes the change's finished record with outcome. reason is the cause of a failure, or "". It writes
// nothing for a successful change that has a [Proposal.SingleRecord].
func (r *Recorder) RecordFinished(ctx context.Context, outcome ledger.Result, reason string) error {
	if r.proposal.SingleRecord != nil && !outcome.IsFailure() {
		return nil
	}
	r.finished = r.executor.newTargetRecord(ledger.Finished, r.proposal, outcome)
	r.finished.ID = ledger.NewID()
	r.finished.Reason = cmp.Or(r.finished.Reason, reason)
	// Mark the teardown check as pending, so that a destroy counts as incomplete until an amendment records that the
	// check passed.
	r.finished.TeardownPending = outcome == ledger.Destroyed && r.proposal.Target.HasTeardownCheck
	if _, err := r.executor.writeLedger(ctx, ledger.Append(r.finished)); err != nil {
		return fmt.Errorf("root %q: the apply ended as %s, but the ledger does not record that, "+
			"so the next apply needs an approval: %w", r.proposal.Target.RootName, outcome, err)
	}
	return nil
}

// RecordFollowUp amends the finished record with stateVersion and the result of the teardown check. teardownPassed is
// nil if no check ran. In that case the amendment is queued for a later write, or dropped if stateVersion is "".
func (r *Recorder) RecordFollowUp(ctx context.Context, stateVersion string, teardownPassed *bool) error {
	amendment := r.finished.NewAmendment()
	amendment.StateVersion, amendment.Teardown, amendment.TeardownPending = stateVersion, teardownPassed, false
	if teardownPassed == nil {
		if stateVersion != "" {
			r.executor.amendments.addRecords(amendment)
		}
		return nil
	}
	// The root's status depends on the check's result, so this amendment is written immediately.
	if _, err := r.executor.writeLedger(ctx, appendAmendments(amendment)); err != nil {
		return fmt.Errorf("root %q: the ledger does not record the result of the teardown check; "+
			"run the destroy again: %w", r.proposal.Target.RootName, err)
	}
	return nil
}

// RecordUnsaved records that the change's new state could not be stored in the backend. The record blocks further
// applies of the root.
func (r *Recorder) RecordUnsaved(ctx context.Context, unsaved *ledger.UnsavedState) error {
	_, err := r.executor.writeLedger(ctx, appendAmendments(newUnsavedAmendment(&r.started, unsaved)))
	return err
}

func newUnsavedAmendment(started *ledger.Record, unsaved *ledger.UnsavedState) ledger.Record {
	amendment := started.NewAmendment()
	amendment.Result, amendment.Unsaved = ledger.InspectionRequired, unsaved
	return amendment
}
