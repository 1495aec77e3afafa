package operation

import (
	"context"

	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/internal/roots"
	"github.com/sluice-ci/sluice/internal/runner"
	"github.com/sluice-ci/sluice/internal/savedplan"
)

// findInvalidatingRecords returns the ledger records that determine whether a saved plan of root is stale, keyed by
// state. They are the last apply of root and, for each root that it depends on, the last apply that changed that root's
// outputs.
func findInvalidatingRecords(l *ledger.Ledger, set *roots.Set, root *roots.Root) map[string]*ledger.Record {
	records := map[string]*ledger.Record{}
	if started := l.StateHistory(root.State).Started; started != nil {
		records[root.State] = started
	}
	for _, name := range root.DependsOn {
		state := set.GetRoot(name).State
		if outputChange := l.StateHistory(state).LastOutputChange; outputChange != nil {
			records[state] = outputChange
		}
	}
	return records
}

// readLedgerPosition returns the IDs of the records from [findInvalidatingRecords], by state. If the ledger cannot be
// read, it logs the error and returns nil. Any apply of root in the ledger then makes the saved plan stale.
func readLedgerPosition(ctx context.Context, session *runner.Session, root *roots.Root) map[string]string {
	l, err := session.Project.LoadLedger(ctx)
	if err != nil {
		session.Logf(
			"the ledger cannot be read, so this plan can be applied only if no pipeline has applied root %q: %v",
			root.Name, session.RedactError(err))
		return nil
	}
	position := map[string]string{}
	for state, record := range findInvalidatingRecords(l, session.WorkTree.Snapshot.Set, root) {
		position[state] = record.ID
	}
	return position
}

// checkNotStale returns a refusal if, since saved was planned, root has been applied or the outputs of a root that it
// depends on have changed. It compares record IDs, because the clocks of a workstation and a CI runner can differ.
func checkNotStale(l *ledger.Ledger, set *roots.Set, root *roots.Root, saved *savedplan.Run) error {
	records := findInvalidatingRecords(l, set, root)
	hasNewerRecord := func(state string) bool {
		record := records[state]
		// Compare times instead, because format version 1 stores no record IDs.
		if saved.Version == 1 {
			return record != nil && record.At.After(saved.Created)
		}
		return record != nil && record.ID != saved.LedgerPosition[state]
	}
	if hasNewerRecord(root.State) {
		return newRefusal("The plan is stale: the root has had an apply since the plan was made, %s. Plan again.",
			records[root.State].DescribeRun())
	}
	for _, name := range root.DependsOn {
		if hasNewerRecord(set.GetRoot(name).State) {
			return newRefusal("The plan is stale: the outputs of %s have changed since. Plan again.", name)
		}
	}
	return nil
}
