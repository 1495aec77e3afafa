package executor

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/sluice-ci/sluice/internal/ledger"
)

func (e *Executor) newRecord(kind ledger.Kind) ledger.Record {
	record := e.config.Template
	record.Kind = kind
	return record
}

// newTargetRecord returns a ledger record of this kind about the target of proposal. outcome is "" unless kind is
// [ledger.Finished]. If proposal.SingleRecord is set and kind is not [ledger.Refused], the record takes its Kind and
// Lock from proposal.SingleRecord instead.
func (e *Executor) newTargetRecord(kind ledger.Kind, proposal Proposal, outcome ledger.Result) ledger.Record {
	target := proposal.Target
	record := e.newRecord(kind)
	if single := proposal.SingleRecord; single != nil && kind != ledger.Refused {
		record.Kind, record.Lock = single.Kind, single.Lock
	}
	record.Gate, record.Reason = e.config.Gate.Name, e.config.Gate.BypassReason
	record.Subject, record.Root, record.Wave = target.Subject, target.RootName, target.Wave
	record.Result = outcome
	// Omit the fingerprint for a manual operation, except for a completed destroy, because a workstation has variables
	// and ignored files that are in no commit. Without a fingerprint the root stays out of date, so the Op's next run
	// plans it from the branch.
	if !record.IsManual || outcome == ledger.Destroyed {
		record.Inputs = target.Fingerprint
	}
	if outcome != ledger.Unchanged {
		record.Digest, record.Changes = proposal.Plan.Digest, proposal.Plan.Changes
	}
	if proposal.Location != target.State {
		record.Location = proposal.Location
	}
	return record
}

func (e *Executor) newRefusal(proposal Proposal, reason ledger.RefusalReason) ledger.Record {
	refusal := e.newTargetRecord(ledger.Refused, proposal, "")
	refusal.Refusal = reason
	return refusal
}

// updateLedger calls writeLedger, and stores the resulting ledger in e.ledger. Do not call it while changes execute in
// parallel.
func (e *Executor) updateLedger(ctx context.Context, decide ledger.UpdateFunc) (err error) {
	e.ledger, err = e.writeLedger(ctx, decide)
	return err
}

// writeLedger appends the records that decide returns to the ledger, and returns the updated ledger. The queued
// amendments are written in the same push. If decide returns no records, or the write fails, the amendments stay
// queued.
func (e *Executor) writeLedger(ctx context.Context, decide ledger.UpdateFunc) (*ledger.Ledger, error) {
	queued := e.amendments.takeRecords()
	hasRecords := false
	updated, err := e.config.Store.UpdateLifecycle(ctx, func(l *ledger.Ledger) ([]ledger.Record, error) {
		records, err := decide(l)
		hasRecords = err == nil && len(records) > 0
		if !hasRecords {
			return nil, err
		}
		return append(selectCurrentAmendments(l, queued), records...), nil
	})
	if err != nil || !hasRecords {
		e.amendments.addRecords(queued...)
	}
	return updated, err
}

// FlushAmendments writes the queued amendments to the ledger. An amendment is a record that adds information to an
// earlier record. Each queued one adds the state version that an apply produced. Call it when the run ends.
func (e *Executor) FlushAmendments(ctx context.Context) error {
	queued := e.amendments.takeRecords()
	if len(queued) == 0 {
		return nil
	}
	if _, err := e.config.Store.UpdateLifecycle(ctx, appendAmendments(queued...)); err != nil {
		return fmt.Errorf("recording the versions of %d states in the ledger failed: %w", len(queued), err)
	}
	return nil
}

// amendmentQueue holds amendments whose write can be delayed, so that they can share a push with a later record.
type amendmentQueue struct {
	mu      sync.Mutex
	records []ledger.Record
}

func (q *amendmentQueue) addRecords(records ...ledger.Record) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.records = append(q.records, records...)
}

func (q *amendmentQueue) takeRecords() []ledger.Record {
	q.mu.Lock()
	defer q.mu.Unlock()
	records := q.records
	q.records = nil
	return records
}

// appendAmendments returns a ledger update that appends amendments. It skips an amendment if the record that it amends
// is no longer the last record of its subject.
func appendAmendments(amendments ...ledger.Record) ledger.UpdateFunc {
	return func(l *ledger.Ledger) ([]ledger.Record, error) { return selectCurrentAmendments(l, amendments), nil }
}

// selectCurrentAmendments returns each item of amendments whose amended record is still the last record of its subject
// in l.
func selectCurrentAmendments(l *ledger.Ledger, amendments []ledger.Record) []ledger.Record {
	return slices.DeleteFunc(slices.Clone(amendments), func(record ledger.Record) bool { return !l.CanAmend(&record) })
}
