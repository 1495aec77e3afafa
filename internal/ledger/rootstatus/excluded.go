package rootstatus

import (
	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/internal/roots"
)

// describeExclusion returns the reason why Terragrunt excludes root from an apply, or "" if root is not excluded.
func (v View) describeExclusion(root *roots.Root, history ledger.History) string {
	reason := root.Exclusion.Apply
	if reason == "" && v.isExcludedAtHead(root, history) {
		reason = formatWithCommit("Terragrunt excluded the unit when it was planned at commit %s", v.branch.Head)
	}
	if reason != "" && history.IsUnfinished() {
		reason += "; " + describeUnfinishedApply(history)
	}
	return reason
}

// isExcludedAtHead reports whether Terragrunt excluded root in the newest run that planned it, and that run was at the
// branch's head.
func (v View) isExcludedAtHead(root *roots.Root, history ledger.History) bool {
	exclusion := v.exclusions[ledger.StateSubject(root.State)]
	isNewest := exclusion.IsAfter(history.Last) &&
		exclusion.IsAfter(history.LastFailedPlan) &&
		exclusion.IsAfter(history.LastRequest)
	return isNewest && exclusion.Commit == v.branch.Head
}

// indexExclusions returns the newest refusal with [ledger.RefusalExcluded] of each subject.
func indexExclusions(records *ledger.Ledger) map[ledger.Subject]*ledger.Record {
	exclusions := map[ledger.Subject]*ledger.Record{}
	for _, record := range records.Records {
		if record.Kind == ledger.Refused && record.Refusal == ledger.RefusalExcluded {
			exclusions[record.Subject] = record
		}
	}
	return exclusions
}
