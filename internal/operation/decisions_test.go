package operation

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice-ci/sluice/internal/engine"
	"github.com/sluice-ci/sluice/internal/executor"
	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/ops/spec"
)

func TestTipDifference(t *testing.T) {
	newerApply := &ledger.Record{Kind: ledger.Finished, Subject: ledger.StateSubject("app"), Commit: "newer"}
	sameInputs := branchTip{fingerprints: map[string]string{"app": "v1"}}
	const inputsDiffer = "The root's inputs differ"
	tests := []struct {
		name     string
		tip      branchTip
		target   executor.Target
		expected string
	}{
		{"same inputs", sameInputs, executor.Target{Fingerprint: "v1"}, ""},
		{"other inputs", sameInputs, executor.Target{Fingerprint: "v0"}, inputsDiffer},
		{"deleted at the tip", branchTip{}, executor.Target{Fingerprint: "v1"}, inputsDiffer},
		{"removed at both", branchTip{}, executor.Target{Fingerprint: "v1", IsRemoved: true}, ""},
		{"restored at the tip", sameInputs, executor.Target{Fingerprint: "v1", IsRemoved: true}, inputsDiffer},
		{"volatile with a newer run", sameInputs, executor.Target{Fingerprint: "v1", IsVolatile: true}, inputsDiffer},
		{
			"other settings", branchTip{fingerprints: sameInputs.fingerprints, hasOtherSettings: true},
			executor.Target{Fingerprint: "v1"}, "The gate settings differ",
		},
	}
	for _, test := range tests {
		test.target.State = "app"
		actual := test.tip.findDifference(ledger.New(newerApply), test.target, map[string]bool{"newer": true})
		if actual != test.expected {
			t.Errorf("%s: difference = %q, expected %q", test.name, actual, test.expected)
		}
	}
}

func TestDestroyIsGatedUnlessItRepeatsAnEmptyOne(t *testing.T) {
	destroyed := ledger.History{Last: &ledger.Record{Kind: ledger.Finished, Result: ledger.Destroyed}}
	tests := []struct {
		effect   executor.Effect
		history  ledger.History
		expected bool
	}{
		{executor.HasChanges, ledger.History{}, true},
		{executor.HasChanges, destroyed, true},
		{executor.NoChange, ledger.History{}, true},
		{executor.NoChange, destroyed, false},
	}
	for i, test := range tests {
		proposal := executor.Proposal{Effect: test.effect}
		requireDestroyApproval(&proposal, test.history)
		if proposal.IsAlwaysGated != test.expected {
			t.Errorf("case %d: IsAlwaysGated = %v, expected %v", i, proposal.IsAlwaysGated, test.expected)
		}
	}
}

func TestMatchStates(t *testing.T) {
	namesByState := map[string]string{"s3://b/app": "app", "s3://b/db": "db", "s3://old/db": "db"}
	for pattern, expected := range map[string]string{
		"app":         "s3://b/app",
		"s3://old/db": "s3://old/db",
		"d*":          "s3://b/db s3://old/db",
		"db":          "has had several states",
		"web":         "has no root, current or removed",
	} {
		isSelected, err := matchStates("destroy", namesByState, []string{pattern})
		actual := strings.Join(slices.Sorted(maps.Keys(isSelected)), " ")
		if actual != expected && (err == nil || !strings.Contains(err.Error(), expected)) {
			t.Errorf("%s: states = %q, err = %v; expected %q", pattern, actual, err, expected)
		}
	}
}

func TestLockBelongsToAnApplyOnlyNearItsStart(t *testing.T) {
	start := time.Date(2027, time.January, 1, 12, 0, 0, 0, time.UTC)
	for delay, expected := range map[time.Duration]bool{
		-2 * time.Minute: false, -30 * time.Second: true, 5 * time.Minute: true, 7 * time.Minute: false,
	} {
		lock := engine.Lock{Operation: "OperationTypeApply", Created: start.Add(delay)}
		if actual := isLockOfApply(lock, start, 5*time.Minute); actual != expected {
			t.Errorf("lock taken %s after the start: %v, expected %v", delay, actual, expected)
		}
	}
	if isLockOfApply(engine.Lock{Operation: "OperationTypePlan", Created: start}, start, time.Minute) {
		t.Error("a plan's lock was attributed to the apply")
	}
}

func TestBindingsNameEveryDifference(t *testing.T) {
	current := bindings{"same": "1", "changed": "2", "added": "3"}
	if err := current.checkEqual(current); err != nil {
		t.Errorf("equal bindings: %v", err)
	}
	err := current.checkEqual(bindings{"same": "1", "changed": "1", "removed": "4"})
	if err == nil || !strings.Contains(err.Error(), ": added, changed, removed.") {
		t.Errorf("err = %v, expected it to name added, changed and removed", err)
	}
}

func TestOnlyAnApplyAfterTheHooksIsUnconfirmed(t *testing.T) {
	op := spec.Op{Name: "apply", After: []string{"true"}}
	newApply := func() *ledger.Record {
		return &ledger.Record{
			Kind: ledger.Finished, Op: op.Name, Subject: ledger.StateSubject("app"), Result: ledger.Applied,
		}
	}
	apply, hooks, stateVersion := newApply(), newApply(), newApply()
	apply.ID, stateVersion.Amends, hooks.Subject = "apply", "apply", ledger.AfterHooksSubject(op.Name)
	tests := []struct {
		name     string
		records  []*ledger.Record
		expected bool
	}{
		{"hooks have not passed", []*ledger.Record{apply}, true},
		{"hooks have passed", []*ledger.Record{apply, hooks}, false},
		{"state version recorded after the hooks", []*ledger.Record{apply, hooks, stateVersion}, false},
		{"applied again", []*ledger.Record{apply, hooks, newApply()}, true},
	}
	for _, test := range tests {
		if actual := hasUnconfirmedApply(op, ledger.New(test.records...)); actual != test.expected {
			t.Errorf("%s: unconfirmed = %v, expected %v", test.name, actual, test.expected)
		}
	}
}
