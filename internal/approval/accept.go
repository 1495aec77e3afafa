package approval

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sluice-ci/sluice/internal/gate"
	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/ops/result"
	"github.com/sluice-ci/sluice/ops/spec"
)

// ErrRequestClosed means that a request was closed or replaced before it could be approved.
var ErrRequestClosed = errors.New(`the request is no longer open, and nothing was approved; see "sluice status"`)

// rejectionError lists the reasons why the gate would not count an approval.
type rejectionError []string

func (r rejectionError) Error() string {
	return "the approval does not count:\n" + strings.Join(r, "\n")
}

// recordApproval writes the approval with evidenceID, which collector has collected, to the ledger. It then resumes the
// Op if a plan may now have enough approvals. It writes nothing, and returns [ErrRequestClosed] or a [rejectionError],
// if the request is no longer open or the gate does not count the approval.
func (r *openRequest) recordApproval(
	ctx context.Context, collector *Collector, evidenceID string,
) (*result.Approval, error) {
	approvals, err := listValidApprovals(ctx, r.project, collector, r.record)
	if err != nil {
		return nil, err
	}
	var decision gate.Decision
	updated, err := r.project.Ledger.Update(ctx, func(l *ledger.Ledger) ([]ledger.Record, error) {
		input := r.buildGateInput(l, approvals)
		if len(input.Plans) == 0 {
			return nil, ErrRequestClosed
		}
		decision = input.Decide(l, time.Now())
		if !slices.Contains(decision.CountedEvidence, evidenceID) {
			return nil, rejectionError(slices.Concat(collector.Notes, decision.Notes))
		}
		return collector.ListMissingRecords(l, []string{evidenceID}), nil
	})
	if err != nil {
		return nil, err
	}
	record := updated.FindApproval(evidenceID)
	outcome := &result.Approval{
		Version:    result.Version,
		Gate:       r.describeRecord(r.record),
		By:         record.By,
		IsApproved: len(decision.Waiting) == 0,
		Notes:      decision.Notes,
	}
	if record.Evidence != nil {
		outcome.Evidence = string(record.Evidence.Kind)
	}
	// Resume the Op if a plan is approved. Also resume it if the ledger has an unexpired review: this function does not
	// verify reviews, so that review could be the last approval that a plan needs.
	if len(decision.Approved) > 0 || slices.ContainsFunc(updated.Records, r.isUnexpiredReview) {
		r.resumeOp(ctx, outcome)
	}
	return outcome, nil
}

// buildGateInput returns the gate input for approvals and the request's waiting plans. It uses only what the ledger
// records, and plans nothing. The apply job evaluates the gate again, and only that job's decision lets a plan be
// applied.
func (r *openRequest) buildGateInput(l *ledger.Ledger, approvals []gate.Approval) gate.Input {
	input := gate.Input{Op: r.record.Op, Gate: r.record.Gate, Approvals: approvals}
	for _, planned := range l.ListWaitingPlans(r.record, time.Now()) {
		plan := r.rules.NewGatedPlan(planned, l.History(planned.Subject), gate.Authors{Logins: planned.Authors})
		if r.record.Gate == spec.PolicyGate {
			plan.Requirements = r.rules.ListOverrideRequirements()
		}
		input.Plans = append(input.Plans, plan)
	}
	return input
}

// isUnexpiredReview reports whether record is an approval by review for r.op that is younger than the Op's gate
// timeout.
func (r *openRequest) isUnexpiredReview(record *ledger.Record) bool {
	isReview := record.Evidence != nil && record.Evidence.Kind == ledger.EvidenceReview
	return isReview && record.Op == r.op.Name && time.Since(record.At) < r.op.GateTimeout
}

// resumeOp starts the Op on its branch, and sets outcome.IsResumed if that succeeds. If it fails, or if the request is
// for a manual command, which no Op resumes, resumeOp adds a note with the next step to outcome.
func (r *openRequest) resumeOp(ctx context.Context, outcome *result.Approval) {
	if r.record.IsManual {
		outcome.Notes = append(outcome.Notes, "The requester can now run their command again.")
		return
	}
	err := r.startOp(ctx)
	outcome.IsResumed = err == nil
	if err != nil {
		outcome.Notes = append(outcome.Notes,
			fmt.Sprintf("The Op was not started: %v. Start %s on the forge, or run: sluice run %[2]s", err, r.op.Name))
	}
}

func (r *openRequest) startOp(ctx context.Context) error {
	client, err := r.project.GetForge()
	if err != nil {
		return err
	}
	branch, err := r.project.ResolveBranch(ctx, r.op)
	if err != nil {
		return err
	}
	return client.StartOp(ctx, r.op.Name, branch)
}
