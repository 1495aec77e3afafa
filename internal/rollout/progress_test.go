package rollout_test

import (
	"cmp"
	"testing"
	"time"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/internal/rollout"
	"github.com/sluice-ci/sluice/internal/roots"
	"github.com/sluice-ci/sluice/ops/result"
)

func newFinishedRecord(commit string, outcome ledger.Result) ledger.Record {
	return ledger.Record{Kind: ledger.Finished, Commit: commit, Result: outcome, Inputs: "digest"}
}

func TestLedgerProgress(t *testing.T) {
	t.Parallel()
	const waiting, applied, failed = result.UpgradeWaiting, result.UpgradeApplied, result.UpgradeFailed
	var (
		appliedBeforeMerge = newFinishedRecord("old", ledger.Applied)
		failedBeforeMerge  = newFinishedRecord("old", ledger.Failed)
		appliedMerge       = newFinishedRecord("merge", ledger.Applied)
		unchangedMerge     = newFinishedRecord("merge", ledger.Unchanged)
		cancelledMerge     = newFinishedRecord("merge", ledger.Cancelled)
		destroyedMerge     = newFinishedRecord("merge", ledger.Destroyed)
		appliedLater       = newFinishedRecord("later", ledger.Applied)
		failedLater        = newFinishedRecord("later", ledger.Failed)
		appliedOtherPin    = newFinishedRecord("other", ledger.Applied)
		appliedRevert      = newFinishedRecord("revert", ledger.Applied)
		started            = ledger.Record{Kind: ledger.Started, Commit: "merge"}
		manualApply        = ledger.Record{Kind: ledger.Finished, Commit: "merge", Result: ledger.Applied}
		failedPlan         = ledger.Record{Kind: ledger.Refused, Refusal: ledger.RefusalPlanFailed, Commit: "merge"}
	)
	pinStates := map[string]result.PinState{"revert": result.PinAtFrom, "other": result.PinAtOther}
	type records = []ledger.Record
	for name, test := range map[string]struct {
		records         records
		outOfDateReason string
		expected        result.UpgradeOutcome
		// applyNumber is the position, from 1, of the record whose time is the expected AppliedAt.
		applyNumber int64
	}{
		"no record":                {nil, "changed", waiting, 0},
		"applied before the merge": {records{appliedBeforeMerge}, "changed", waiting, 0},
		"failed before the merge":  {records{failedBeforeMerge}, "changed", waiting, 0},
		"same inputs as before":    {records{appliedBeforeMerge}, "", applied, 1},
		"applied twice":            {records{unchangedMerge, appliedLater}, "changed", applied, 1},
		"still applying":           {records{started}, "changed", waiting, 0},
		"cancelled":                {records{cancelledMerge}, "changed", failed, 0},
		"failed during the soak":   {records{appliedMerge, failedLater}, "changed", failed, 0},
		"fixed after a failure":    {records{appliedMerge, failedLater, appliedLater}, "", applied, 3},
		"manual apply":             {records{manualApply}, "changed", waiting, 0},
		"destroyed":                {records{destroyedMerge}, "", waiting, 0},
		"another pin":              {records{appliedOtherPin}, "", waiting, 0},
		"another pin afterwards":   {records{appliedMerge, appliedOtherPin}, "", applied, 1},
		"reverted":                 {records{appliedMerge, appliedRevert}, "changed", waiting, 0},
		"failed plan":              {records{failedPlan}, "changed", failed, 0},
		"retried plan":             {records{failedPlan, appliedMerge}, "", applied, 2},
	} {
		var history []*ledger.Record
		for i, record := range test.records {
			record.Subject = ledger.StateSubject("state")
			record.At = time.Unix(int64(i+1), 0)
			history = append(history, &record)
		}
		getProgress := rollout.NewLedgerProgressFunc(ledger.New(history...), rollout.BranchHistory{
			CommitsSinceMerge:  map[string]bool{"merge": true, "later": true, "revert": true, "other": true},
			GetOutOfDateReason: func(*roots.Root) string { return test.outOfDateReason },
			GetPinState: func(record *ledger.Record) result.PinState {
				return cmp.Or(pinStates[record.Commit], result.PinAtTo)
			},
		})
		actual := getProgress(&roots.Root{State: "state"})
		if actual.Outcome != test.expected || test.applyNumber > 0 && actual.AppliedAt.Unix() != test.applyNumber {
			t.Errorf("%s: the progress is %+v, expected %s at record %d", name, actual, test.expected, test.applyNumber)
		}
	}
}

func TestCheckProgress(t *testing.T) {
	t.Parallel()
	getProgress := rollout.NewCheckProgressFunc("apply/{root}", map[string]forge.Status{
		"apply/passed":  {State: forge.Success},
		"apply/failed":  {State: forge.Failure},
		"apply/running": {State: forge.Pending},
	})
	for rootName, expected := range map[string]result.UpgradeOutcome{
		"passed":  result.UpgradeApplied,
		"failed":  result.UpgradeFailed,
		"running": result.UpgradeWaiting,
		"missing": result.UpgradeWaiting,
	} {
		expectEqual(t, getProgress(&roots.Root{Name: rootName}).Outcome, expected)
	}
}
