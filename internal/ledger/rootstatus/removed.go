package rootstatus

import (
	"slices"

	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/internal/roots"
)

// ListUsedStates returns the set of state locations that the roots in rootSet use. It holds each root's configured
// location, and also the location that the engine reported after init, if the root's last ledger record has one.
func ListUsedStates(rootSet *roots.Set, records *ledger.Ledger) map[string]bool {
	usedStates := map[string]bool{}
	for _, root := range rootSet.Roots {
		usedStates[root.State] = true
		if last := records.StateHistory(root.State).Last; last != nil && last.Location != "" {
			usedStates[last.Location] = true
		}
	}
	return usedStates
}

// ListRemovedRoots returns the last record of each root that was removed from the repository but may still have
// resources. A root qualifies if its state is not in usedStates, and was neither abandoned nor destroyed. A destroy
// does not count if its teardown check failed or is pending.
func ListRemovedRoots(records *ledger.Ledger, usedStates map[string]bool) []*ledger.Record {
	return slices.DeleteFunc(records.ListLastStateRecords(), func(last *ledger.Record) bool {
		isDestroyed := last.Result == ledger.Destroyed && !records.History(last.Subject).HasTeardownFailed()
		isUsed := usedStates[last.Subject.ID] || usedStates[last.Location]
		return isDestroyed || isUsed || last.Result == ledger.Abandoned
	})
}
