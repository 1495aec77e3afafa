package executor

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/sluice-ci/sluice/internal/ledger"
)

// The functions in this file write lifecycle records for events that change no infrastructure, and so need no gate.

// RecordOpCompleted records that all the steps of the run's Op have succeeded.
func (e *Executor) RecordOpCompleted(ctx context.Context) error {
	record := e.newRecord(ledger.Finished)
	record.Subject, record.Result = ledger.OpSubject(record.Op), ledger.Applied
	return e.updateLedger(ctx, ledger.Append(record))
}

// RecordAfterHooksPassed records that the after hooks of an Op have succeeded. template supplies the record's common
// fields, like [Config.Template].
func RecordAfterHooksPassed(ctx context.Context, store Store, template ledger.Record) error {
	template.Kind, template.Result = ledger.Finished, ledger.Applied
	template.Subject = ledger.AfterHooksSubject(template.Op)
	_, err := store.UpdateLifecycle(ctx, ledger.Append(template))
	return err
}

// Assertion identifies a root that a user declares as already applied (a baseline) or as abandoned. Sluice does not
// verify the declaration.
type Assertion struct {
	Op, Commit, RootName, State string
	// Fingerprint is the hash of the root's inputs that are declared as applied. It is "" for an abandoned root.
	Fingerprint string
}

// RecordBaseline records that the roots which selectRoots returns were applied outside Sluice. by is the user who
// states that, and reason is that user's explanation.
func RecordBaseline(
	ctx context.Context, store Store, by, reason string, selectRoots func(*ledger.Ledger) []Assertion,
) error {
	template := ledger.Record{Operation: ledger.OperationBaseline, Result: ledger.Baseline, By: by, Reason: reason}
	return recordAssertions(ctx, store, template, selectRoots)
}

// RecordAbandoned records that Sluice no longer tracks removedRoots. by is the user who abandoned them, and reason is
// that user's explanation.
func RecordAbandoned(ctx context.Context, store Store, by, reason string, removedRoots []Assertion) error {
	template := ledger.Record{Operation: ledger.OperationAbandon, Result: ledger.Abandoned, By: by, Reason: reason}
	return recordAssertions(ctx, store, template, func(*ledger.Ledger) []Assertion { return removedRoots })
}

// recordAssertions appends one finished record, based on template, for each assertion that selectRoots returns.
func recordAssertions(
	ctx context.Context, store Store, template ledger.Record, selectRoots func(*ledger.Ledger) []Assertion,
) error {
	_, err := store.UpdateLifecycle(ctx, func(l *ledger.Ledger) (records []ledger.Record, _ error) {
		for _, assertion := range selectRoots(l) {
			record := template
			record.Kind, record.Op, record.Commit = ledger.Finished, assertion.Op, assertion.Commit
			record.Root, record.Subject = assertion.RootName, ledger.StateSubject(assertion.State)
			record.Inputs = assertion.Fingerprint
			records = append(records, record)
		}
		return records, nil
	})
	return err
}

// RevokeApprovals invalidates every approval of request. It appends two records to the ledger: revocation, which
// consumes those approvals, and a new request for the plans that are still waiting. It returns the new request.
func RevokeApprovals(
	ctx context.Context, store Store, request *ledger.Record, revocation ledger.Record,
) (*ledger.Record, error) {
	renewed := *request
	renewed.ID, renewed.At = ledger.NewID(), time.Time{}
	renewed.Notes = []string{"The approvals of an earlier request for these plans were revoked."}
	revocation.Kind = ledger.Revocation
	_, err := store.UpdateLifecycle(ctx, func(l *ledger.Ledger) ([]ledger.Record, error) {
		renewed.Roots = l.ListWaitingPlans(request, time.Now())
		if len(renewed.Roots) == 0 {
			return nil, errors.New(`the request was closed before the revocation, and its apply may have started; ` +
				`see "sluice status"`)
		}
		renewed.Digest = ledger.ComputeSetDigest(renewed.Roots)
		revocation.ConsumedApprovals = nil
		for _, approval := range l.ListApprovals(request) {
			revocation.ConsumedApprovals = append(revocation.ConsumedApprovals, approval.EvidenceID())
		}
		return []ledger.Record{revocation, renewed}, nil
	})
	return &renewed, err
}

// RecordUnsavedState records that the backend lacks the state of an apply whose process was killed. started is that
// apply's started record. An apply that is still running uses [Recorder.RecordUnsaved] instead.
func RecordUnsavedState(ctx context.Context, store Store, started *ledger.Record, unsaved *ledger.UnsavedState) error {
	_, err := store.UpdateLifecycle(ctx, appendAmendments(newUnsavedAmendment(started, unsaved)))
	return err
}

// RecordRecovered writes the finished record of an apply whose unsaved state has now been pushed to the backend.
// startedID is the ID of the apply's started record, and by is the user who pushed the state. It writes nothing if the
// apply's own retry, or another user, has finished the apply in the meantime.
func RecordRecovered(
	ctx context.Context, store Store, target Target, startedID string, outcome ledger.Result, by string,
) error {
	_, err := store.UpdateLifecycle(ctx, func(l *ledger.Ledger) ([]ledger.Record, error) {
		started := l.History(target.Subject).Last
		if started == nil || started.ID != startedID {
			return nil, nil
		}
		record := started.NewAmendment()
		record.Kind, record.Amends, record.Changes = ledger.Finished, "", started.Changes
		record.Result, record.Recovery, record.By = outcome, ledger.Recovered, by
		if outcome == ledger.Destroyed {
			record.Inputs = cmp.Or(record.Inputs, target.Fingerprint)
			record.TeardownPending = target.HasTeardownCheck
		}
		return []ledger.Record{record}, nil
	})
	return err
}

// RecordDiscarded records that the unsaved states of some applies will never be pushed. selectStarted returns the
// started records of those applies, and by is the user who discards the states. The applies stay unfinished, so the
// next apply of each root needs an approval.
func RecordDiscarded(
	ctx context.Context, store Store, by, reason string, selectStarted func(*ledger.Ledger) ([]*ledger.Record, error),
) error {
	_, err := store.UpdateLifecycle(ctx, func(l *ledger.Ledger) (records []ledger.Record, _ error) {
		selected, err := selectStarted(l)
		for _, started := range selected {
			amendment := started.NewAmendment()
			amendment.Recovery, amendment.By, amendment.Reason = ledger.Discarded, by, reason
			records = append(records, amendment)
		}
		return records, err
	})
	return err
}
