package executor_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/sluice-ci/sluice/internal/changeset"
	"github.com/sluice-ci/sluice/internal/executor"
	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/internal/textutil"
	"github.com/sluice-ci/sluice/ops/spec"
)

func TestApprovalIsConsumedByOneExecution(t *testing.T) {
	f := newFixture(t, spec.Always)
	operation := f.newOperation(newProposal("app", "v1"))
	f.expectStates(f.runOperation(operation), executor.Waiting)
	f.expectStates(f.runOperation(operation), executor.Waiting)
	f.expectLedger("pending")
	f.approveOpenRequests()
	f.expectStates(f.runOperation(operation), executor.Executed)
	f.expectStates(f.runOperation(operation), executor.Waiting)
	f.expectLedger("pending approval started finished:applied pending")
	f.expectExecuted("app v1")
}

func TestChangedPlanStopsItsWholeWave(t *testing.T) {
	f := newFixture(t, spec.Always)
	f.runOperation(f.newOperation(newProposal("app", "v1"), newProposal("db", "v1")))
	f.approveOpenRequests()
	states := f.runOperation(f.newOperation(newProposal("app", "v2"), newProposal("db", "v1")))
	f.expectStates(states, executor.PlanChanged, executor.Waiting)
	f.expectLedger("pending approval refused:moved pending")
	f.expectExecuted()
}

func TestGateSettingSelectsTheChangesThatWait(t *testing.T) {
	tests := []struct {
		name          string
		gate          spec.Gate
		changes       changeset.Counts
		isAlwaysGated bool
		expected      executor.State
	}{
		{"never", spec.Never, changeset.Counts{Delete: 1}, false, executor.Executed},
		{"on-destroy, update", spec.OnDestroy, changeset.Counts{Update: 1}, false, executor.Executed},
		{"on-destroy, delete", spec.OnDestroy, changeset.Counts{Delete: 1}, false, executor.Waiting},
		{"never, always gated", spec.Never, changeset.Counts{}, true, executor.Waiting},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			f, proposal := newFixture(t, test.gate), newProposal("app", "v1")
			proposal.Plan.Changes, proposal.IsAlwaysGated = test.changes, test.isAlwaysGated
			f.expectStates(f.runOperation(f.newOperation(proposal)), test.expected)
		})
	}
}

func TestProposalWithoutChangesIsResolvedByItsOperation(t *testing.T) {
	tests := []struct {
		effect         executor.Effect
		resolution     executor.Resolution
		expectedState  executor.State
		expectedLedger string
	}{
		{executor.NoChange, executor.Ignore, executor.Unchanged, ""},
		{executor.NoChange, executor.Record, executor.Unchanged, "finished:unchanged"},
		{executor.NoChange, executor.RequireGate, executor.Waiting, "pending"},
		{executor.Excluded, executor.Ignore, executor.Skipped, ""},
		{executor.Excluded, executor.Record, executor.Skipped, "refused:excluded"},
		{executor.ProposalFailed, executor.Ignore, executor.Failed, "refused:plan-failed"},
	}
	for _, test := range tests {
		f, proposal := newFixture(t, spec.Never), newProposal("app", "v1")
		proposal.Effect, proposal.IsAlwaysGated = test.effect, true
		operation := f.newOperation(proposal)
		operation.resolution = test.resolution
		f.expectStates(f.runOperation(operation), test.expectedState)
		f.expectLedger(test.expectedLedger)
		f.expectExecuted()
	}
}

func TestUnfinishedApplyBlocksOrGatesItsRoot(t *testing.T) {
	f := newFixture(t, spec.Never)
	started := ledger.Record{Kind: ledger.Started, ID: "started", Run: "other", Subject: ledger.StateSubject("app")}
	f.store.appendRecords(started)
	app := newProposal("app", "v1")

	f.activeRuns = []string{"other"}
	f.expectStates(f.runOperation(f.newOperation(app)), executor.Blocked)
	expectReport(t, app, "held by another apply")

	f.activeRuns = nil
	changes, err := f.newExecutor(executor.Gate{}).Run(t.Context(), f.newOperation(app, newProposal("db", "v1")))
	if err != nil || changes[0].BlocksWave() {
		t.Errorf("err = %v, BlocksWave = %v; expected an interrupted root to block no other",
			err, changes[0].BlocksWave())
	}
	f.expectStates(listStates(changes), executor.Waiting, executor.Executed)
	expectReport(t, app, "The apply was interrupted")

	unsaved := &ledger.UnsavedState{File: "app.age"}
	if err := executor.RecordUnsavedState(t.Context(), f.store, &started, unsaved); err != nil {
		t.Fatal(err)
	}
	f.approveOpenRequests()
	f.expectStates(f.runOperation(f.newOperation(app)), executor.Refused)
	expectReport(t, app, "sluice recover app.age")
	f.expectExecuted("db v1")
}

func TestCommitMergedDuringPlanningSupersedesItsRoots(t *testing.T) {
	f := newFixture(t, spec.Never)
	operation := f.newOperation(newProposal("app", "v1"), newProposal("db", "v1"))
	operation.onPropose = func() { f.superseded = []string{"app"} }
	f.expectStates(f.runOperation(operation), executor.Superseded, executor.Executed)
	f.expectLedger("refused:superseded started finished:applied")
}

func TestAnotherRunsApplyMakesThePlanStale(t *testing.T) {
	for _, stage := range []string{"propose", "prepare"} {
		for _, changedRoot := range []string{"app", "network"} {
			t.Run(changedRoot+" during "+stage, func(t *testing.T) {
				f, app := newFixture(t, spec.Never), newProposal("app", "v1")
				app.Target.Reads = []executor.StateRead{{RootName: "network", State: "network"}}
				applyElsewhere := func() {
					f.store.appendRecords(ledger.Record{
						Kind: ledger.Finished, Result: ledger.Applied, Run: "other",
						Subject: ledger.StateSubject(changedRoot),
					})
				}
				operation := f.newOperation(app)
				if stage == "propose" {
					operation.onPropose = applyElsewhere
				} else {
					operation.onPrepare = func() error { applyElsewhere(); return nil }
				}
				f.expectStates(f.runOperation(operation), executor.Refused)
				expectReport(t, app, fmt.Sprintf("stale: root %q", changedRoot))
				f.expectExecuted()
			})
		}
	}
}

func TestRevocationAfterTheGateStopsTheChange(t *testing.T) {
	f := newFixture(t, spec.Always)
	operation := f.newOperation(newProposal("app", "v1"))
	f.runOperation(operation)
	request := f.approveOpenRequests()[0]
	operation.onPrepare = func() error {
		_, err := executor.RevokeApprovals(t.Context(), f.store, request, ledger.Record{Request: request.ID})
		return err
	}
	f.expectStates(f.runOperation(operation), executor.Refused)
	f.expectLedger("pending approval revocation pending")
	f.expectExecuted()
}

func TestNothingExecutesWithoutItsStartedRecord(t *testing.T) {
	f := newFixture(t, spec.Always)
	operation := f.newOperation(newProposal("app", "v1"))
	f.runOperation(operation)
	f.approveOpenRequests()

	operation.onPrepare = func() error { return errors.New("file changed") }
	f.expectStates(f.runOperation(operation), executor.Failed)
	operation.onPrepare = nil
	f.store.failWrite = func(records []ledger.Record) error {
		if len(records) > 0 {
			return errors.New("push failed")
		}
		return nil
	}
	f.expectStates(f.runOperation(operation), executor.Failed)
	f.expectExecuted()

	// Neither failure has consumed the approval.
	f.store.failWrite = nil
	f.expectStates(f.runOperation(operation), executor.Executed)
}

func TestCancelSkipsTheChangesThatHaveNotStarted(t *testing.T) {
	f, db := newFixture(t, spec.Never), newProposal("db", "v1")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	operation := f.newOperation(newProposal("app", "v1"), db)
	operation.onPrepare = func() error { cancel(); return nil }
	changes, err := f.newExecutor(executor.Gate{}).Run(ctx, operation)
	if err != nil {
		t.Fatal(err)
	}
	f.expectStates(listStates(changes), executor.Executed, executor.Failed)
	expectReport(t, db, "cancelled")
}

func TestDenialNeedsAnOverrideOfItsOwn(t *testing.T) {
	f, app := newFixture(t, spec.Never), newProposal("app", "v1")
	f.settings.Policy.Dirs = []string{"policy"}
	app.DeniedBy = []string{"main.deny"}
	f.expectStates(f.runOperation(f.newOperation(app)), executor.Failed)
	f.expectLedger("refused:denied-by-policy")

	f.settings.Policy.Overriders = []string{"reviewer"}
	f.expectStates(f.runOperation(f.newOperation(app)), executor.Failed)
	expectReport(t, app, "override with `approve "+spec.PolicyGate)
	f.approveOpenRequests()

	deniedByMore := app
	deniedByMore.DeniedBy = []string{"main.deny", "cost.deny"}
	f.expectStates(f.runOperation(f.newOperation(deniedByMore)), executor.Failed)
	f.approveOpenRequests()
	f.expectStates(f.runOperation(f.newOperation(deniedByMore)), executor.Executed)
}

func TestBypassRecordsItsReason(t *testing.T) {
	f, app := newFixture(t, spec.Always), newProposal("app", "v1")
	app.DeniedBy = []string{"main.deny"}
	bypass := executor.Gate{Name: ledger.BreakGlass, IsBypassed: true, BypassReason: "outage"}
	if _, err := f.newExecutor(bypass).Run(t.Context(), f.newOperation(app)); err != nil {
		t.Fatal(err)
	}
	f.expectLedger("started finished:applied")
	for _, record := range f.store.records {
		if record.Gate != ledger.BreakGlass || record.Reason != "outage" {
			t.Errorf("%s record has gate %q and reason %q", record.Kind, record.Gate, record.Reason)
		}
	}
}

func TestSingleRecordIsRepeatedOnlyForAFailure(t *testing.T) {
	for outcome, expected := range map[ledger.Result]string{
		ledger.Applied: "pending approval unlocked",
		ledger.Failed:  "pending approval unlocked unlocked:failed",
	} {
		f, lock := newFixture(t, spec.Always), newProposal("app", "lock")
		lock.SingleRecord = &ledger.Record{Kind: ledger.Unlocked, Lock: &ledger.Lock{ID: "1"}}
		operation := f.newOperation(lock)
		operation.onExecute = func(recorder *executor.Recorder) bool {
			return recorder.RecordFinished(t.Context(), outcome, "") == nil
		}
		f.runOperation(operation)
		f.approveOpenRequests()
		f.runOperation(operation)
		f.expectLedger(expected)
		if record := f.store.records[2]; len(record.ConsumedApprovals) != 1 || record.Lock.ID != "1" {
			t.Errorf("the first record is %+v, expected the lock and one consumed approval", record)
		}
	}
}

func TestStateVersionIsWrittenWithALaterRecord(t *testing.T) {
	f := newFixture(t, spec.Never)
	writeCount := 0
	f.store.failWrite = func(records []ledger.Record) error {
		writeCount += min(len(records), 1)
		return nil
	}
	operation := f.newOperation(newProposal("app", "v1"), newProposal("db", "v1"))
	operation.onExecute = func(recorder *executor.Recorder) bool {
		finishErr := recorder.RecordFinished(t.Context(), ledger.Applied, "")
		return errors.Join(finishErr, recorder.RecordFollowUp(t.Context(), "7", nil)) == nil
	}
	e := f.newExecutor(executor.Gate{})
	_, err := e.Run(t.Context(), operation)
	if err := errors.Join(err, e.FlushAmendments(t.Context())); err != nil {
		t.Fatal(err)
	}
	if recordCount := len(f.store.records); recordCount != 6 || writeCount != 5 {
		t.Errorf("%d records in %d writes, expected 6 in 5: %s", recordCount, writeCount, f.listKinds())
	}
}

func TestRelaxedGateAppliesOnlyAfterItsApproval(t *testing.T) {
	f := newFixture(t, spec.Always)
	runWithSettings := func(digest string) []executor.State {
		e := f.newExecutor(executor.Gate{})
		if err := e.ActivateSettings(t.Context(), executor.SettingsOptions{CanActivate: true}); err != nil {
			t.Fatal(err)
		}
		changes, err := e.Run(t.Context(), f.newOperation(newProposal("app", digest)))
		if err := errors.Join(err, e.RequestSettingsChange(t.Context())); err != nil {
			t.Fatal(err)
		}
		return listStates(changes)
	}
	f.expectStates(runWithSettings("v1"), executor.Waiting)
	f.settings = newFixture(t, spec.Never).settings
	f.expectStates(runWithSettings("v2"), executor.Waiting)
	if requests := f.approveOpenRequests(); len(requests) != 1 || len(requests[0].Roots) != 2 {
		t.Fatalf("requests = %+v, expected one for the root and the settings", requests)
	}
	f.expectStates(runWithSettings("v2"), executor.Executed)
	f.expectStates(runWithSettings("v3"), executor.Executed)
}

func TestUnmanagedExecutorHasNoStartedRecord(t *testing.T) {
	f := newFixture(t, spec.Always)
	operation := f.newOperation(newProposal("app", "v1"))
	operation.onExecute = func(recorder *executor.Recorder) bool { return recorder.GetStartedID() == "" }
	changes, err := executor.NewUnmanaged(f, f, "applying").Run(t.Context(), operation)
	if err != nil {
		t.Fatal(err)
	}
	f.expectStates(listStates(changes), executor.Executed)
}

// Whatever the order of plans, approvals, revocations and interrupted runs, a digest executes at most as often as it
// was approved.
func TestOnlyApprovedDigestsExecute(t *testing.T) {
	random := rand.New(rand.NewPCG(16, 1))
	executionCount := 0
	for range 40 {
		f := newFixture(t, spec.Always)
		approvalCounts := map[string]int{}
		for range 30 {
			switch random.IntN(5) {
			case 0, 1:
				for _, request := range f.approveOpenRequests() {
					for _, plan := range request.Roots {
						approvalCounts[plan.Name+" "+plan.Digest]++
					}
				}
			case 2:
				for _, request := range f.store.GetCached().ListOpenRequests(time.Now()) {
					_, err := executor.RevokeApprovals(t.Context(), f.store, request,
						ledger.Record{Request: request.ID})
					if err != nil {
						t.Fatal(err)
					}
					for _, plan := range f.store.records[len(f.store.records)-1].Roots {
						approvalCounts[plan.Name+" "+plan.Digest] = 0
					}
				}
			default:
				f.executed = nil
				operation := f.newOperation(
					newProposal("app", fmt.Sprint(random.IntN(2))), newProposal("db", fmt.Sprint(random.IntN(2))))
				if isInterrupted := random.IntN(4) == 0; isInterrupted {
					operation.onExecute = func(*executor.Recorder) bool { return false }
				}
				f.runOperation(operation)
				for _, execution := range f.executed {
					rootName, digest, _ := strings.Cut(execution, " ")
					key := rootName + " " + textutil.FormatSHA256([]byte(digest))
					if approvalCounts[key] == 0 {
						t.Fatalf("%s executed without an approval; ledger: %s", execution, f.listKinds())
					}
					approvalCounts[key]--
					executionCount++
				}
			}
		}
	}
	if executionCount < 20 {
		t.Errorf("only %d changes executed, so the test checks too little", executionCount)
	}
}
