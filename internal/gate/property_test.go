package gate_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice-ci/sluice/internal/gate"
	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/ops/spec"
)

// grant is the reference model of an approval: one person permits one apply of one digest of one root.
type grant struct {
	approver, root, digest string
	// requestID is empty for a review.
	requestID  string
	evidenceID string
	expires    time.Time
}

// simulation generates a random history. It maintains grants independently of the ledger, by the manual's rules.
type simulation struct {
	random       *rand.Rand
	now          time.Time
	requirement  gate.Requirement
	records      []*ledger.Record
	requests     []*ledger.Record
	approvals    []gate.Approval
	digestByRoot map[string]string
	grants       []grant
	startCount   int
}

var rootNames = []string{"a", "b", "c"}

func pickRandom[T any](s *simulation, choices ...T) T { return choices[s.random.IntN(len(choices))] }

func (s *simulation) addRecord(record ledger.Record) *ledger.Record {
	record.ID = fmt.Sprint(s.random.Uint64())
	record.At = s.now
	record.Op, record.Gate = "apply", "gate"
	s.records = append(s.records, &record)
	return &record
}

func (s *simulation) removeGrants(matches func(grant) bool) {
	s.grants = slices.DeleteFunc(s.grants, matches)
}

// approveRequest approves a recent request, which may be closed, as a random person, with or without evidence.
func (s *simulation) approveRequest() {
	if len(s.requests) == 0 {
		return
	}
	request := pickRandom(s, s.requests[max(len(s.requests)-3, 0):]...)
	approval := gate.Approval{
		EvidenceID:   fmt.Sprint("e", len(s.approvals)),
		By:           pickRandom(s, "one", "ONE", "two", "three"),
		Request:      request.ID,
		Expires:      request.Expires,
		EvidenceKind: pickRandom(s, ledger.EvidenceComment, ledger.EvidenceComment, ""),
		Access:       pickRandom(s, gate.Writer, gate.Writer, gate.Reader),
		IsRecorded:   true,
	}
	s.approvals = append(s.approvals, approval)
	evidence := &ledger.Evidence{ID: approval.EvidenceID}
	s.addRecord(ledger.Record{Kind: ledger.Approval, Request: request.ID, Evidence: evidence})
	laterRecords := s.records[slices.Index(s.records, request)+1:]
	for _, plan := range request.Roots {
		isClosed := slices.ContainsFunc(laterRecords, func(record *ledger.Record) bool {
			return record.Subject == plan.Subject || record.Kind == ledger.Revocation && record.Request == request.ID
		})
		if approval.EvidenceKind != "" && approval.Access == gate.Writer && !isClosed {
			s.addGrant(approval, plan)
		}
	}
}

func (s *simulation) addGrant(approval gate.Approval, plan ledger.Planned) {
	s.grants = append(s.grants,
		grant{approval.By, plan.Name, plan.Digest, approval.Request, approval.EvidenceID, approval.Expires})
}

func (s *simulation) submitReview() {
	approval := gate.Approval{
		EvidenceID:   fmt.Sprint("e", len(s.approvals)),
		By:           pickRandom(s, "one", "two"),
		EvidenceKind: ledger.EvidenceReview,
		Access:       gate.Writer,
		At:           s.now,
		Expires:      s.now.Add(time.Hour),
	}
	plan := s.getCurrentPlan(pickRandom(s, rootNames...))
	approval.Digests = []string{plan.Digest}
	s.approvals = append(s.approvals, approval)
	s.addGrant(approval, plan)
}

func (s *simulation) getCurrentPlan(root string) ledger.Planned {
	return newPlan(root, s.digestByRoot[root])
}

func (s *simulation) revokeRequest() {
	if len(s.requests) == 0 {
		return
	}
	request := pickRandom(s, s.requests...)
	s.addRecord(ledger.Record{Kind: ledger.Revocation, Request: request.ID})
	s.removeGrants(func(granted grant) bool {
		hasRoot := slices.ContainsFunc(request.Roots, func(plan ledger.Planned) bool {
			return plan.Name == granted.root
		})
		return granted.requestID == request.ID || granted.requestID == "" && hasRoot
	})
}

func (s *simulation) removeApprovalLine() {
	if len(s.approvals) == 0 {
		return
	}
	approval := pickRandom(s, s.approvals...)
	if !approval.IsRecorded {
		return
	}
	s.records = slices.DeleteFunc(s.records, func(record *ledger.Record) bool {
		return record.EvidenceID() == approval.EvidenceID
	})
	s.removeGrants(func(granted grant) bool { return granted.evidenceID == approval.EvidenceID })
}

func (s *simulation) buildLedger() *ledger.Ledger {
	records := make([]*ledger.Record, len(s.records))
	for i, record := range s.records {
		records[i] = new(*record)
	}
	return ledger.New(records...)
}

// runApply simulates an apply run of random roots. Approvals may become invalid between the decision and each start.
func (s *simulation) runApply(t *testing.T) {
	input := gate.Input{Op: "apply", Gate: "gate", Approvals: s.approvals}
	for _, root := range rootNames {
		if s.random.IntN(4) > 0 {
			plan := gate.GatedPlan{Planned: s.getCurrentPlan(root), Requirements: []gate.Requirement{s.requirement}}
			input.Plans = append(input.Plans, plan)
		}
	}
	decision := input.Decide(s.buildLedger(), s.now)
	if len(decision.Waiting) > 0 && decision.Request == nil {
		s.addRequest(decision.Waiting)
	}
	for _, plan := range input.Plans {
		if _, isApproved := decision.Approved[plan.Subject]; !isApproved {
			continue
		}
		if s.random.IntN(4) == 0 {
			pickRandom(s, s.revokeRequest, s.removeApprovalLine, s.advanceClock)()
		}
		if evidenceIDs, isApproved := input.Recheck(s.buildLedger(), plan.Subject, s.now); isApproved {
			s.startApply(t, plan.Planned, evidenceIDs)
		}
	}
}

func (s *simulation) addRequest(plans []gate.GatedPlan) {
	request := ledger.Record{Kind: ledger.Pending, Expires: s.now.Add(time.Hour)}
	for _, plan := range plans {
		request.Roots = append(request.Roots, plan.Planned)
	}
	request.Digest = ledger.ComputeSetDigest(request.Roots)
	s.requests = append(s.requests, s.addRecord(request))
}

// startApply fails the test unless the model has enough grants for plan. The apply succeeds, fails or never finishes.
func (s *simulation) startApply(t *testing.T, plan ledger.Planned, evidenceIDs []string) {
	approvers := map[string]bool{}
	for _, granted := range s.grants {
		if granted.root == plan.Name && granted.digest == plan.Digest && s.now.Before(granted.expires) {
			approvers[strings.ToLower(granted.approver)] = true
		}
	}
	if len(approvers) < s.requirement.Count {
		t.Fatalf("%s started with %d valid approvals of %s, expected %d",
			plan.Name, len(approvers), plan.Digest, s.requirement.Count)
	}
	s.startCount++
	s.removeGrants(func(granted grant) bool {
		return granted.root == plan.Name && (granted.requestID != "" || granted.digest == plan.Digest)
	})
	s.addRecord(ledger.Record{
		Kind: ledger.Started, Subject: plan.Subject, Digest: plan.Digest, ConsumedApprovals: evidenceIDs,
	})
	if result := pickRandom(s, ledger.Applied, ledger.Failed, ""); result != "" {
		s.addRecord(ledger.Record{Kind: ledger.Finished, Subject: plan.Subject, Result: result})
	}
}

func (s *simulation) advanceClock() {
	s.now = s.now.Add(time.Duration(s.random.IntN(40)) * time.Minute)
}

// changePlan chooses between only two digests for a root, so that earlier plans recur.
func (s *simulation) changePlan() {
	root := pickRandom(s, rootNames...)
	s.digestByRoot[root] = fmt.Sprint(root, s.random.IntN(2))
}

func TestNoApplyStartsWithoutValidApprovalsOfItsDigest(t *testing.T) {
	seedCount := uint64(1000)
	if testing.Short() {
		seedCount = 200
	}
	startCount := 0
	for seed := range seedCount {
		random := rand.New(rand.NewPCG(seed, 0))
		history := &simulation{
			random:       random,
			now:          now,
			requirement:  gate.Requirement{Mode: spec.Verified, Count: 1 + random.IntN(2)},
			digestByRoot: map[string]string{"a": "a0", "b": "b0", "c": "c0"},
		}
		runApply := func() { history.runApply(t) }
		actions := []func(){
			runApply, runApply, runApply, history.approveRequest, history.approveRequest, history.approveRequest,
			history.submitReview, history.changePlan, history.revokeRequest, history.removeApprovalLine,
			history.advanceClock,
		}
		for range 60 {
			pickRandom(history, actions...)()
			history.now = history.now.Add(time.Second)
		}
		startCount += history.startCount
	}
	// Without this check, a gate that approves nothing would pass.
	if expected := 2 * int(seedCount); startCount < expected {
		t.Errorf("%d applies started, expected at least %d", startCount, expected)
	}
}
