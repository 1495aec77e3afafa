package executor

import (
	"context"
	"fmt"

	"github.com/sluice-ci/sluice/internal/git"
	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/internal/recovery"
	"github.com/sluice-ci/sluice/internal/textutil"
	"github.com/sluice-ci/sluice/ops/result"
)

// checkExclusiveSubjects stops change if a subject in its [Target.ExclusiveSubjects] cannot be planned. For an apply,
// that subject is the root's own state. The change becomes [Blocked] if another run is applying the subject. It becomes
// [Refused] if the subject has an unsaved state, because a plan made from the backend's older state would create the
// same resources again.
func (e *Executor) checkExclusiveSubjects(ctx context.Context, change *Change) {
	for _, subject := range change.GetTarget().ExclusiveSubjects {
		history := e.config.Monitor.LoadHistory(e.ledger, subject)
		if history.Unsaved != nil {
			change.stopWithStatus(Refused, result.RootRefused, describeUnsavedState(history.Unsaved))
			return
		}
		if !history.IsUnfinished() {
			continue
		}
		if isActive, _ := e.config.Monitor.IsRunActive(ctx, history.Last); isActive {
			change.stopWithStatus(Blocked, result.RootBlocked, fmt.Sprintf(
				"This root is held by another apply, %s. Run this again once that has ended.",
				history.Last.DescribeRun()))
			return
		}
	}
}

// describeUnsavedState returns the note that explains why a root with an unsaved state is not applied, and how to
// recover it. record is the root's [ledger.History.Unsaved].
func describeUnsavedState(record *ledger.Record) string {
	job := ""
	if record.RunURL != "" {
		job = " in " + record.RunURL
	}
	unsaved := record.Unsaved
	step := recovery.Step{Root: record.Root, File: unsaved.File, IsPartial: unsaved.Partial, IsInLedger: true}
	return fmt.Sprintf("The state of the apply of commit %s%s is not in the backend, "+
		"so another apply could repeat its changes to %s. %s",
		git.AbbreviateCommit(record.Commit), job, textutil.JoinNames(unsaved.Addresses), step)
}

// dropSuperseded ends the [Proposed] changes that a newer commit supersedes, and records them in the ledger as
// superseded.
func (e *Executor) dropSuperseded(ctx context.Context, changes []*Change) error {
	changes = selectChanges(changes, Proposed)
	if len(changes) == 0 {
		return nil
	}
	targets := make([]Target, len(changes))
	for i, change := range changes {
		targets[i] = change.GetTarget()
	}
	reasons, err := e.config.Source.FindSuperseded(ctx, e.ledger, e.config.Rules, targets)
	if err != nil || len(reasons) == 0 {
		return err
	}
	var rootNames []string
	for _, change := range changes {
		if reason, isSuperseded := reasons[change.GetTarget().Subject]; isSuperseded {
			change.stopWithStatus(Superseded, result.RootSuperseded, reason)
			rootNames = append(rootNames, change.GetTarget().RootName)
		}
	}
	return e.RecordSuperseded(ctx, rootNames...)
}

// RecordSuperseded records that a newer commit supersedes the roots in rootNames. If rootNames is empty, the record
// applies to the whole run.
func (e *Executor) RecordSuperseded(ctx context.Context, rootNames ...string) error {
	e.summary.IsSuperseded = true
	refusal := e.newRecord(ledger.Refused)
	refusal.Refusal, refusal.SupersededRoots = ledger.RefusalSuperseded, rootNames
	return e.updateLedger(ctx, ledger.Append(refusal))
}

// findStaleReason returns the reason why the change's proposal is stale, or "" if it is not. A proposal is stale if l
// has a newer record than change.basis for the target, or for a state that the target reads. runID identifies the
// current run. A record from that run counts only if it changed outputs.
func findStaleReason(l *ledger.Ledger, change *Change, runID string) string {
	hasAdvanced := func(before, after *ledger.Record) bool {
		return after != nil && (before == nil || after.ID != before.ID)
	}
	findNewerRecord := func(subject ledger.Subject) *ledger.Record {
		before, after := change.basis.History(subject), l.History(subject)
		if hasAdvanced(before.Last, after.Last) && after.Last.Run != runID {
			return after.Last
		}
		if hasAdvanced(before.LastOutputChange, after.LastOutputChange) {
			return after.LastOutputChange
		}
		return nil
	}
	const format = "The plan is stale: root %q was changed after planning by the run %s. Run this again."
	target := change.GetTarget()
	if newer := findNewerRecord(target.Subject); newer != nil {
		return fmt.Sprintf(format, target.RootName, newer.DescribeRun())
	}
	for _, read := range target.Reads {
		if newer := findNewerRecord(ledger.StateSubject(read.State)); newer != nil {
			return fmt.Sprintf(format, read.RootName, newer.DescribeRun())
		}
	}
	return ""
}

// resolveUngated gives a final state to each of changes that needs no decision by the gate, and writes the resulting
// ledger records. A change needs no decision if its proposal is stale or has failed, or if the proposal changes nothing
// and [Operation.ResolveEmpty] does not return [RequireGate].
func (e *Executor) resolveUngated(ctx context.Context, changes []*Change) error {
	states, staleReasons := make([]State, len(changes)), make([]string, len(changes))
	err := e.updateLedger(ctx, func(l *ledger.Ledger) (records []ledger.Record, _ error) {
		for i, change := range changes {
			var record *ledger.Record
			staleReasons[i] = ""
			if change.proposal.Effect != Excluded {
				staleReasons[i] = findStaleReason(l, change, e.config.Template.Run)
			}
			if staleReasons[i] != "" {
				continue
			}
			states[i], record = e.resolveProposal(l, change)
			if record != nil {
				records = append(records, *record)
			}
		}
		return records, nil
	})
	if err != nil {
		return err
	}
	for i, change := range changes {
		change.state = states[i]
		if staleReasons[i] != "" {
			change.stopWithStatus(Refused, result.RootRefused, staleReasons[i])
		}
	}
	return nil
}

// resolveProposal returns the next state of a change that is not stale, and the record to write for it, if any.
func (e *Executor) resolveProposal(l *ledger.Ledger, change *Change) (State, *ledger.Record) {
	proposal := change.proposal
	switch proposal.Effect {
	case HasChanges:
		return Proposed, nil
	case ProposalFailed:
		return Failed, new(e.newRefusal(proposal, ledger.RefusalPlanFailed))
	}
	state, record := Unchanged, e.newTargetRecord(ledger.Finished, proposal, ledger.Unchanged)
	if proposal.Effect == Excluded {
		state, record = Skipped, e.newRefusal(proposal, ledger.RefusalExcluded)
	}
	switch change.operation.ResolveEmpty(l, proposal) {
	case RequireGate:
		return Proposed, nil
	case Record:
		return state, &record
	}
	return state, nil
}
