package rollout

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/git"
	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/internal/roots"
	"github.com/sluice-ci/sluice/ops/result"
)

// ProgressFunc returns the progress of a root in a merged wave: its apply of the new version has succeeded, has failed,
// or is still awaited.
type ProgressFunc func(*roots.Root) result.UpgradeProgress

// BranchHistory relates ledger records to the commits of the base branch.
type BranchHistory struct {
	// CommitsSinceMerge holds the wave's merge commit, and the commits after it.
	CommitsSinceMerge map[string]bool
	// GetOutOfDateReason returns why a root needs an apply, or "" if it is up to date.
	GetOutOfDateReason func(*roots.Root) string
	// GetPinState returns the state of the pins of a record's root at the record's commit.
	GetPinState func(*ledger.Record) result.PinState
}

// NewLedgerProgressFunc returns a [ProgressFunc] that reads the applies from records.
func NewLedgerProgressFunc(records *ledger.Ledger, branch BranchHistory) ProgressFunc {
	finishedSinceMerge := map[ledger.Subject][]*ledger.Record{}
	for _, record := range records.Records {
		if record.Kind == ledger.Finished && record.Amends == "" && branch.CommitsSinceMerge[record.Commit] {
			finishedSinceMerge[record.Subject] = append(finishedSinceMerge[record.Subject], record)
		}
	}
	return func(root *roots.Root) result.UpgradeProgress {
		history := records.StateHistory(root.State)
		last, failedPlan := history.Last, history.LastFailedPlan
		if last != nil && last.Result.IsFailure() && branch.CommitsSinceMerge[last.Commit] {
			return newFailedProgress("the apply at commit %s ended as %s",
				git.AbbreviateCommit(last.Commit), last.Result)
		}
		isPlanFailureNewest := failedPlan.IsAfter(last) && failedPlan.IsAfter(history.LastRequest)
		if isPlanFailureNewest && branch.CommitsSinceMerge[failedPlan.Commit] {
			return newFailedProgress("the plan at commit %s failed", git.AbbreviateCommit(failedPlan.Commit))
		}
		firstApply := branch.findFirstApply(finishedSinceMerge[ledger.StateSubject(root.State)])
		if firstApply != nil && !history.IsUnfinished() {
			return result.UpgradeProgress{Outcome: result.UpgradeApplied, AppliedAt: firstApply.At}
		}
		if reason := branch.GetOutOfDateReason(root); reason != "" {
			return newWaitingProgress("%s", reason)
		}
		// The root is up to date, so no later run will apply it. Accept its last successful apply if that used the new
		// pin, even if it ran before the merge.
		if history.LastSuccessful != nil && branch.isApplyOfNewPin(history.LastSuccessful) {
			return result.UpgradeProgress{Outcome: result.UpgradeApplied, AppliedAt: history.LastSuccessful.At}
		}
		return newWaitingProgress("no apply of this root used the new pin, and none is pending because the root is " +
			"up to date; rerun with --skip ROOT to continue without it")
	}
}

// findFirstApply returns the earliest record in finishedRecords that applied the new pin. It considers only the records
// after the last one that failed, abandoned the root or used an old pin. It returns nil if there is none. The soak
// period (the delay before the next wave) starts at that apply, so later changes to the root do not extend the period.
func (b BranchHistory) findFirstApply(finishedRecords []*ledger.Record) *ledger.Record {
	var first *ledger.Record
	for _, record := range slices.Backward(finishedRecords) {
		if record.Result.IsFailure() || record.Result == ledger.Abandoned || b.GetPinState(record) == result.PinAtFrom {
			break
		}
		if b.isApplyOfNewPin(record) {
			first = record
		}
	}
	return first
}

// isApplyOfNewPin reports whether record, a successful operation, applied its root with the new pin. A destroy does not
// count. Nor does a manual apply, whose record has no Inputs, because it may have used -target or uncommitted files.
func (b BranchHistory) isApplyOfNewPin(record *ledger.Record) bool {
	return record.Inputs != "" && record.Result != ledger.Destroyed && b.GetPinState(record) == result.PinAtTo
}

// NewCheckProgressFunc returns a [ProgressFunc] that reads each root's progress from checks, which holds the checks of
// the wave's merge commit by name. The name of a root's check is nameTemplate with "{root}" replaced by the root's
// name.
func NewCheckProgressFunc(nameTemplate string, checks map[string]forge.Status) ProgressFunc {
	return func(root *roots.Root) result.UpgradeProgress {
		checkName := strings.ReplaceAll(nameTemplate, "{root}", root.Name)
		check, exists := checks[checkName]
		switch {
		case !exists:
			return newWaitingProgress("the merge commit has no check %q yet", checkName)
		case check.State == forge.Success:
			return result.UpgradeProgress{Outcome: result.UpgradeApplied, AppliedAt: check.CreatedAt}
		case check.State == forge.Failure:
			return newFailedProgress("the check %q failed", checkName)
		}
		return newWaitingProgress("the check %q has not passed yet", checkName)
	}
}

func newWaitingProgress(format string, args ...any) result.UpgradeProgress {
	return result.UpgradeProgress{Outcome: result.UpgradeWaiting, Reason: fmt.Sprintf(format, args...)}
}

func newFailedProgress(format string, args ...any) result.UpgradeProgress {
	return result.UpgradeProgress{Outcome: result.UpgradeFailed, Reason: fmt.Sprintf(format, args...)}
}
