package operation

import (
	"maps"
	"testing"

	"github.com/sluice-ci/sluice/internal/changeset"
	"github.com/sluice-ci/sluice/internal/checkout"
	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/internal/ledger/rootstatus"
	"github.com/sluice-ci/sluice/internal/recovery"
	"github.com/sluice-ci/sluice/internal/roots"
	"github.com/sluice-ci/sluice/internal/runner"
	"github.com/sluice-ci/sluice/internal/savedplan"
	"github.com/sluice-ci/sluice/internal/testutil/treetest"
	"github.com/sluice-ci/sluice/ops/spec"
)

// newTestRun returns a run of the Op apply at the commit "head". The ledger shows the roots in applied as current.
func newTestRun(t *testing.T, specText string, applied ...string) *Run {
	t.Helper()
	config, err := spec.Parse(spec.FileName, []byte(specText))
	if err != nil {
		t.Fatal(err)
	}
	files := map[string]string{}
	for _, root := range config.Roots {
		files[root.Dir+"/main.tf"] = `resource "terraform_data" "example" {}`
	}
	set, err := roots.Load(t.Context(), treetest.NewGitTree(t, files), ".", config)
	if err != nil {
		t.Fatal(err)
	}
	var records []*ledger.Record
	for _, name := range applied {
		root := set.GetRoot(name)
		records = append(records, &ledger.Record{
			Kind: ledger.Finished, Result: ledger.Applied, Commit: "head",
			Subject: ledger.StateSubject(root.State), Inputs: root.ComputeFingerprint(),
		})
	}
	op, err := config.GetOp("apply")
	if err != nil {
		t.Fatal(err)
	}
	return &Run{
		session:       &runner.Session{Op: op, Head: "head"},
		project:       &checkout.Project{Spec: config},
		commit:        checkout.Snapshot{Set: set},
		branch:        checkout.Branch{Name: "main"},
		initialLedger: ledger.New(records...),
		branchHistory: rootstatus.Branch{Head: "head", Ancestors: map[string]bool{"head": true}},
	}
}

const (
	chainSpec   = "roots: [{dir: network}, {dir: db, depends_on: [network]}, {dir: app, depends_on: [db]}]\n"
	applyOpSpec = "ops: {apply: {kind: apply, trigger: {push: [main]}}}"
)

func TestFindBlockers(t *testing.T) {
	const canarySpec = "roots: [{dir: dev}, {dir: prod}]\ncanaries: [dev]\n" + applyOpSpec
	const otherBranchSpec = chainSpec + `ops:
  apply: {kind: apply, roots: [db, app], trigger: {push: [main]}}
  network: {kind: apply, roots: [network], trigger: {push: [release]}}`
	tests := []struct {
		name, specText string
		applied        []string
		expected       map[string]string
	}{
		{"inherited blocker", chainSpec + applyOpSpec, nil, map[string]string{"db": "network", "app": "network"}},
		{"a current root blocks nothing", chainSpec + applyOpSpec, []string{"network"}, map[string]string{"app": "db"}},
		{"another branch's root blocks nothing", otherBranchSpec, nil, map[string]string{"app": "db"}},
		{"an unapplied canary", canarySpec, nil, map[string]string{"prod": "the canary dev"}},
		{"an applied canary", canarySpec, []string{"dev"}, nil},
	}
	for _, test := range tests {
		blockers := newTestRun(t, test.specText, test.applied...).findBlockers()
		maps.DeleteFunc(blockers, func(_, blocker string) bool { return blocker == "" })
		if !maps.Equal(blockers, test.expected) {
			t.Errorf("%s: blockers = %v, expected %v", test.name, blockers, test.expected)
		}
	}
}

func TestSavedPlanIsStaleAfterAnApplyThatItDidNotSee(t *testing.T) {
	set := newTestRun(t, chainSpec+applyOpSpec).commit.Set
	db, network := set.GetRoot("db"), set.GetRoot("network")
	newStarted := func(root *roots.Root, outputCount int) *ledger.Record {
		return &ledger.Record{
			Kind: ledger.Started, ID: "apply", Subject: ledger.StateSubject(root.State),
			Changes: changeset.Counts{Update: 1, Outputs: outputCount},
		}
	}
	tests := []struct {
		name     string
		record   *ledger.Record
		position map[string]string
		isStale  bool
	}{
		{"own apply before the plan", newStarted(db, 0), map[string]string{db.State: "apply"}, false},
		{"own apply after the plan", newStarted(db, 0), nil, true},
		{"outputs changed before the plan", newStarted(network, 1), map[string]string{network.State: "apply"}, false},
		{"outputs changed after the plan", newStarted(network, 1), nil, true},
		{"upstream apply without output changes", newStarted(network, 0), nil, false},
	}
	for _, test := range tests {
		saved := &savedplan.Run{Version: savedplan.Version, LedgerPosition: test.position}
		if err := checkNotStale(ledger.New(test.record), set, db, saved); (err != nil) != test.isStale {
			t.Errorf("%s: err = %v, expected stale = %v", test.name, err, test.isStale)
		}
	}
}

func TestRecoveryFileMustBeFromTheUnfinishedApply(t *testing.T) {
	started := &ledger.Record{ID: "started"}
	withDigest := func(digest string) ledger.History {
		return ledger.History{Last: started, Unsaved: &ledger.Record{Unsaved: &ledger.UnsavedState{FileDigest: digest}}}
	}
	tests := []struct {
		name       string
		history    ledger.History
		isAccepted bool
	}{
		{"recorded digest", withDigest("file"), true},
		{"killed before it recorded a digest", ledger.History{Last: started}, true},
		{"another digest", withDigest("other"), false},
		{"no apply", ledger.History{}, false},
		{"a later record", ledger.History{Last: &ledger.Record{ID: "later"}}, false},
	}
	header := recovery.Header{Started: started.ID, Result: ledger.Applied}
	for _, test := range tests {
		err := checkRecoveryFile(test.history, header, recovery.File{Digest: "file"})
		if (err == nil) != test.isAccepted {
			t.Errorf("%s: err = %v, expected accepted = %v", test.name, err, test.isAccepted)
		}
	}
}
