// Package gate decides whether a saved plan may be applied.
//
// An approval names one plan digest and covers no other. [Input.Decide] does no I/O: callers verify the evidence, load
// the ledger and act on the [Decision]. Waiting is a decision, not an error.
package gate

import (
	"slices"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/internal/textutil"
)

// Input holds the plans at one gate of one Op, and the approvals that may apply to them.
type Input struct {
	Op, Gate  string
	Plans     []GatedPlan
	Approvals []Approval
}

// GatedPlan is a plan and the approvals that it needs.
type GatedPlan struct {
	ledger.Planned
	// Requirements must all be met. A plan without requirements is approved.
	Requirements []Requirement
}

// Approval holds the verified facts about one person's approval.
type Approval struct {
	// EvidenceID is the ID by which the approval is consumed.
	EvidenceID string
	By         string
	// EvidenceKind is empty for a ledger line whose evidence is missing or could not be verified.
	EvidenceKind ledger.EvidenceKind
	// Access is the repository access of the author of a comment or a review.
	Access Access
	// Key is the public key of a signature.
	Key ssh.PublicKey
	// Request is the ID of the approved request. It is empty for a review, which approves Digests instead.
	Request string
	// Digests are the plan digests that were published before a review.
	Digests []string
	At      time.Time
	// Expires may be earlier than the expiry of the request.
	Expires time.Time
	// IsRecorded means that the approval was written to the ledger. Such an approval becomes invalid if its line is
	// later removed.
	IsRecorded bool
}

// Access is a person's permission on the repository, as the forge reports it.
type Access int

// The levels of access.
const (
	// UnknownAccess means that the token is not allowed to query the permission.
	UnknownAccess Access = iota
	Reader
	Writer
)

// Decision lists the plans that may be applied and those that must wait.
type Decision struct {
	// Approved maps the subject of each plan that may be applied to the evidence IDs that its apply consumes.
	Approved map[ledger.Subject][]string
	Waiting  []GatedPlan
	// Changed lists the plans that differ from their approved version. If there are any, Approved is empty.
	Changed []PlanChange
	// Request is the open request that covers all of Waiting, or nil if a new request is needed.
	Request *ledger.Record
	// CountedEvidence lists the evidence IDs that count toward some requirement, whether or not it is met.
	CountedEvidence []string
	// Notes explain why approvals did not count, and how many are missing.
	Notes []string
}

// PlanChange is a plan that changed after its approval.
type PlanChange struct {
	Approved, Current ledger.Planned
}

// Decide returns which of in.Plans may be applied and which must wait, given in.Approvals and the ledger records at the
// time now. If any plan has changed since it was approved, no plan may be applied.
func (in Input) Decide(records *ledger.Ledger, now time.Time) Decision {
	decision := Decision{Approved: map[ledger.Subject][]string{}}
	for _, plan := range in.Plans {
		outcome := evaluateRequirements(plan.Requirements, in.listValidApprovals(records, plan.Planned, now), now)
		decision.CountedEvidence = append(decision.CountedEvidence, outcome.countedEvidence...)
		decision.Notes = append(decision.Notes, outcome.notes...)
		if outcome.areAllMet {
			decision.Approved[plan.Subject] = outcome.countedEvidence
			continue
		}
		decision.Waiting = append(decision.Waiting, plan)
		if approved := in.findApprovedVersion(records, plan, now); approved != nil {
			decision.Changed = append(decision.Changed, PlanChange{Approved: *approved, Current: plan.Planned})
		}
	}
	if len(decision.Changed) > 0 {
		clear(decision.Approved)
		decision.Waiting = slices.DeleteFunc(slices.Clone(in.Plans), func(plan GatedPlan) bool {
			return len(plan.Requirements) == 0
		})
	}
	decision.Request = in.findCoveringRequest(records, decision.Waiting, now)
	decision.CountedEvidence = textutil.SortUnique(decision.CountedEvidence)
	decision.Notes = textutil.SortUnique(decision.Notes)
	return decision
}

// Recheck evaluates the gate again for the plan of subject, immediately before its apply starts. isApproved is whether
// the plan may still be applied, and evidenceIDs are the approvals that the apply consumes.
func (in Input) Recheck(
	records *ledger.Ledger, subject ledger.Subject, now time.Time,
) (evidenceIDs []string, isApproved bool) {
	in.Plans = slices.DeleteFunc(slices.Clone(in.Plans), func(plan GatedPlan) bool { return plan.Subject != subject })
	evidenceIDs, isApproved = in.Decide(records, now).Approved[subject]
	return evidenceIDs, isApproved
}

// findApprovedVersion returns an earlier, approved version of plan: the plan in the open request for plan.Subject, if
// it has a different digest and meets all of plan's requirements. Otherwise it returns nil.
func (in Input) findApprovedVersion(records *ledger.Ledger, plan GatedPlan, now time.Time) *ledger.Planned {
	requested, isOpen := records.FindOpenRequest(in.Op, in.Gate, plan.Subject, now)
	if !isOpen || requested.Plan.Digest == plan.Digest {
		return nil
	}
	approvals := in.listValidApprovals(records, *requested.Plan, now)
	if !evaluateRequirements(plan.Requirements, approvals, now).areAllMet {
		return nil
	}
	return requested.Plan
}

// listValidApprovals returns the approvals of plan's subject and digest that are not consumed, expired or removed.
// It does not check who gave them.
func (in Input) listValidApprovals(records *ledger.Ledger, plan ledger.Planned, now time.Time) []Approval {
	requested, isOpen := records.FindOpenRequest(in.Op, in.Gate, plan.Subject, now)
	isRequested := isOpen && requested.Plan.Digest == plan.Digest
	var valid []Approval
	for _, approval := range in.Approvals {
		isRemoved := approval.IsRecorded && records.FindApproval(approval.EvidenceID) == nil
		if isRemoved || records.IsConsumed(approval.EvidenceID, plan.Subject) || !now.Before(approval.Expires) {
			continue
		}
		if isRequested && approval.Request == requested.Request.ID || isCoveredByReview(records, plan, approval) {
			valid = append(valid, approval)
		}
	}
	return valid
}

// isCoveredByReview reports whether review approves plan. The review must list the plan's digest. The result is also
// false if an approval for the plan's subject was revoked after the review, if an apply of the same plan started after
// the review, or if the subject's last apply is unfinished, because the reviewer could not foresee these events.
func isCoveredByReview(records *ledger.Ledger, plan ledger.Planned, review Approval) bool {
	if !slices.Contains(review.Digests, plan.Digest) {
		return false
	}
	isAfterReview := func(record *ledger.Record) bool { return record != nil && !record.At.Before(review.At) }
	history := records.History(plan.Subject)
	return !isAfterReview(history.LastRevocation) &&
		!isAfterReview(records.FindLastStart(plan.Digest)) &&
		!history.IsUnfinished()
}

// findCoveringRequest returns the open request that contains every one of plans with its current digest, or nil if no
// single request does.
func (in Input) findCoveringRequest(records *ledger.Ledger, plans []GatedPlan, now time.Time) *ledger.Record {
	var request *ledger.Record
	for _, plan := range plans {
		requested, isOpen := records.FindOpenRequest(in.Op, in.Gate, plan.Subject, now)
		if !isOpen || requested.Plan.Digest != plan.Digest || request != nil && request != requested.Request {
			return nil
		}
		request = requested.Request
	}
	return request
}
