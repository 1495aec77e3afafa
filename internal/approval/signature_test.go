package approval_test

import (
	"crypto/ed25519"
	"os"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/sluice-ci/sluice/internal/approval"
	"github.com/sluice-ci/sluice/internal/gate"
	"github.com/sluice-ci/sluice/internal/git"
	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/internal/testutil/testenv"
	"github.com/sluice-ci/sluice/ops/spec"
)

// newSignedRecord returns an approval of request that was signed for repository at the time signedAt.
func newSignedRecord(t *testing.T, repository string, request *ledger.Record, signedAt time.Time) ledger.Record {
	t.Helper()
	signer, err := ssh.NewSignerFromKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))
	if err != nil {
		t.Fatal(err)
	}
	record := approval.NewRecord(request, "reviewer", "a reason")
	record.At, record.Expires = signedAt, request.Expires
	statement := approval.NewStatement(repository, request, record)
	signature, err := statement.Sign(signer)
	if err != nil {
		t.Fatal(err)
	}
	record.Evidence = &ledger.Evidence{Kind: ledger.EvidenceSignature, ID: statement.ID(), Signature: signature}
	return record
}

func TestSignatureIsVerifiedAgainstItsRequest(t *testing.T) {
	request := newRequest("r", "gate", "plan")
	otherRequest := newRequest("s", "gate", "plan")
	otherApprover := newSignedRecord(t, repositoryName, request, requestTime)
	otherApprover.By = "someone"
	otherID := newSignedRecord(t, repositoryName, request, requestTime)
	otherID.Evidence.ID += "0"
	const invalid = "was not made for this request"
	for name, test := range map[string]struct {
		record       ledger.Record
		expectedNote string
	}{
		"valid":              {newSignedRecord(t, repositoryName, request, requestTime), ""},
		"another repository": {newSignedRecord(t, "other", request, requestTime), invalid},
		"another request":    {newSignedRecord(t, repositoryName, otherRequest, requestTime), invalid},
		"another approver":   {otherApprover, invalid},
		"another ID":         {otherID, invalid},
	} {
		t.Run(name, func(t *testing.T) {
			collector := newCollector(nil, request)
			collector.CollectRecord(request, test.record)
			expectCollectedCount(t, collector, 1)
			isVerified := collector.Collected[0].EvidenceKind == ledger.EvidenceSignature
			if isVerified != (test.expectedNote == "") {
				t.Errorf("isVerified = %t", isVerified)
			}
			expectNote(t, collector, test.expectedNote)
		})
	}
}

func TestOverrideNeedsItsKindAndAReason(t *testing.T) {
	request := newRequest("r", spec.PolicyGate, "plan")
	collector := newCollector(nil, request)
	collector.CollectRecord(request, ledger.Record{Kind: ledger.Approval, ID: "kind", Reason: "a reason"})
	collector.CollectRecord(request, approval.NewRecord(request, "reviewer", ""))
	expectCollectedCount(t, collector, 0)
	collector.CollectRecord(request, approval.NewRecord(request, "reviewer", "a reason"))
	expectCollectedCount(t, collector, 1)
}

func TestListApprovalsOmitsExpiredAndRemovedEvidence(t *testing.T) {
	request := newRequest("r", "gate", "plan")
	for expectedNote, test := range map[string]struct {
		signedAt  time.Time
		isRemoved bool
	}{
		"":              {requestTime, false},
		"has expired":   {requestTime.Add(-lifetime), false},
		"was withdrawn": {requestTime, true},
	} {
		record := newSignedRecord(t, repositoryName, request, test.signedAt)
		collector := newCollector(nil, request)
		collector.CollectRecord(request, record)
		approvals := collector.ListApprovals(map[string]bool{record.EvidenceID(): test.isRemoved})
		if (len(approvals) == 1) != (expectedNote == "") {
			t.Errorf("%+v: approvals = %+v", test, approvals)
		}
		expectNote(t, collector, expectedNote)
	}
}

const version1Directory = "../ledger/testdata/version1"

func loadVersion1Ledger(t *testing.T) *ledger.Ledger {
	t.Helper()
	checkout := testenv.NewCheckout(t, nil)
	if err := os.CopyFS(checkout.Dir, os.DirFS(version1Directory)); err != nil {
		t.Fatal(err)
	}
	checkout.RunGit("push", "-q", "origin", checkout.Commit("Add the ledger")+":refs/heads/"+ledger.Branch)
	records, err := ledger.NewStore(&git.Repo{Dir: checkout.Dir}).Load(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return records
}

// The settings digest, the set digest and the signed statement must all be the same as in ledger format version 1.
func TestVersion1SignatureStillApprovesASettingsChange(t *testing.T) {
	now := time.Date(2027, 1, 9, 0, 0, 0, 0, time.UTC)
	records := loadVersion1Ledger(t)
	content, err := os.ReadFile(version1Directory + "/config.yml")
	if err != nil {
		t.Fatal(err)
	}
	config, err := spec.Parse("sluice.yml", content)
	if err != nil {
		t.Fatal(err)
	}
	active := records.ActiveSettings().Settings
	rules, err := gate.NewRules(gate.CollectSettings(config, active.Signers, active.PolicyRules), records)
	if err != nil {
		t.Fatal(err)
	}
	plan, _ := rules.GetSettingsChange()
	gated := rules.NewGatedPlan(plan, ledger.History{}, gate.Authors{})
	// The fixture's mode would also accept an approval whose signature is invalid.
	for i := range gated.Requirements {
		gated.Requirements[i].Mode = spec.Signed
	}

	request := records.ListOpenRequests(now)[0]
	collector := &approval.Collector{Ledger: records, Repository: request.Repository, Lifetime: lifetime}
	collector.CollectForRequest(t.Context(), request)
	expectCollectedCount(t, collector, 1)
	input := gate.Input{
		Op: request.Op, Gate: request.Gate,
		Plans: []gate.GatedPlan{gated}, Approvals: []gate.Approval{collector.Collected[0].Approval},
	}
	if decision := input.Decide(records, now); len(decision.Approved[ledger.SettingsSubject]) != 1 {
		t.Errorf("decision = %+v with the notes %q, expected the settings to be approved", decision, collector.Notes)
	}
}
