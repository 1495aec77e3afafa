package gate_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice-ci/sluice/internal/gate"
	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/ops/spec"
)

var now = time.Date(2027, 1, 1, 12, 0, 0, 0, time.UTC)

func newPlan(root, digest string) ledger.Planned {
	return ledger.Planned{Name: root, Subject: ledger.StateSubject(root), Digest: digest}
}

func newRequest(id string, plans ...ledger.Planned) *ledger.Record {
	return &ledger.Record{
		Kind: ledger.Pending, ID: id, Op: "apply", Gate: "gate",
		Roots: plans, Digest: ledger.ComputeSetDigest(plans), Expires: now.Add(time.Hour),
	}
}

func newCommentApproval(approver, requestID string) gate.Approval {
	return gate.Approval{
		EvidenceID: approver + requestID, EvidenceKind: ledger.EvidenceComment,
		By: approver, Access: gate.Writer, Request: requestID, Expires: now.Add(time.Hour),
	}
}

func newReviewApproval(approver string, digests ...string) gate.Approval {
	approval := newCommentApproval(approver, "")
	approval.EvidenceKind = ledger.EvidenceReview
	approval.Digests = digests
	approval.At = now.Add(-time.Hour)
	return approval
}

// decisionSummary has the sorted names of a decision's approved and changed plans.
type decisionSummary struct {
	approved, changed string
	needsNewRequest   bool
}

func summarizeDecision(decision gate.Decision) decisionSummary {
	var approved, changed []string
	for subject := range decision.Approved {
		approved = append(approved, subject.ID)
	}
	slices.Sort(approved)
	for _, change := range decision.Changed {
		changed = append(changed, change.Current.Name)
	}
	return decisionSummary{
		approved:        strings.Join(approved, " "),
		changed:         strings.Join(changed, " "),
		needsNewRequest: len(decision.Waiting) > 0 && decision.Request == nil,
	}
}

func TestDecide(t *testing.T) {
	type (
		records   = []*ledger.Record
		approvals = []gate.Approval
		plans     = []ledger.Planned
	)
	planA, planB := newPlan("a", "a1"), newPlan("b", "b1")
	request := newRequest("r", planA, planB)
	expiredRequest := newRequest("r", planA, planB)
	expiredRequest.Expires = now
	forgedRequest := newRequest("r", planA, planB)
	forgedRequest.Digest = ledger.ComputeSetDigest(plans{planA})
	revocation := &ledger.Record{Kind: ledger.Revocation, Request: "r", At: now}
	startedA := &ledger.Record{Kind: ledger.Started, Subject: planA.Subject, Digest: "a1", At: now}
	failedA := &ledger.Record{Kind: ledger.Finished, Subject: planA.Subject, Result: ledger.Failed, At: now}
	comment := approvals{newCommentApproval("reviewer", "r")}
	review := approvals{newReviewApproval("reviewer", "a1", "b1")}
	removedComment := newCommentApproval("reviewer", "r")
	removedComment.IsRecorded = true

	for name, test := range map[string]struct {
		records   records
		approvals approvals
		// secondPlan is decided together with planA.
		secondPlan ledger.Planned
		expected   decisionSummary
	}{
		"no request":              {nil, nil, planB, decisionSummary{"", "", true}},
		"open request":            {records{request}, nil, planB, decisionSummary{"", "", false}},
		"approved":                {records{request}, comment, planB, decisionSummary{"a b", "", false}},
		"changed after approval":  {records{request}, comment, newPlan("b", "b2"), decisionSummary{"", "b", true}},
		"changed before approval": {records{request}, nil, newPlan("b", "b2"), decisionSummary{"", "", true}},
		"root added":              {records{request}, comment, newPlan("c", "c1"), decisionSummary{"a", "", true}},
		"partial failure": {
			records{request, startedA, failedA}, comment, planB, decisionSummary{"b", "", true},
		},
		"replaced and reverted": {
			records{request, newRequest("s", newPlan("a", "a2"))}, comment, planB, decisionSummary{"b", "", true},
		},
		"expired":             {records{expiredRequest}, comment, planB, decisionSummary{"", "", true}},
		"revoked":             {records{request, revocation}, comment, planB, decisionSummary{"", "", true}},
		"line removed":        {records{request}, approvals{removedComment}, planB, decisionSummary{"", "", false}},
		"set digest mismatch": {records{forgedRequest}, comment, planB, decisionSummary{"", "", true}},
		"review of one plan": {
			nil, approvals{newReviewApproval("reviewer", "a1", "b0")}, planB, decisionSummary{"a", "", true},
		},
		"review of a failed plan":    {records{startedA, failedA}, review, planB, decisionSummary{"b", "", true}},
		"review before a revocation": {records{request, revocation}, review, planB, decisionSummary{"", "", true}},
	} {
		anyWriter := []gate.Requirement{{Mode: spec.Verified, Count: 1}}
		input := gate.Input{Op: "apply", Gate: "gate", Approvals: test.approvals}
		for _, plan := range (plans{planA, test.secondPlan}) {
			input.Plans = append(input.Plans, gate.GatedPlan{Planned: plan, Requirements: anyWriter})
		}
		if actual := summarizeDecision(input.Decide(ledger.New(test.records...), now)); actual != test.expected {
			t.Errorf("%s: decision = %+v, expected %+v", name, actual, test.expected)
		}
	}
}
