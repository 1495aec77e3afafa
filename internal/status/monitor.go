package status

import (
	"context"
	"slices"

	"github.com/sluice-ci/sluice/internal/checkout"
	"github.com/sluice-ci/sluice/internal/home"
	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/internal/recovery"
	"github.com/sluice-ci/sluice/internal/runner"
	"github.com/sluice-ci/sluice/internal/savedplan"
)

// Monitor determines the state of the runs that the ledger shows as started but not finished.
type Monitor struct{ Project *checkout.Project }

// IsRunActive reports whether the run that wrote record is still running. It checks this machine's run locks first, and
// then queries the forge. isKnown is false if neither has the answer.
func (m Monitor) IsRunActive(ctx context.Context, record *ledger.Record) (isActive, isKnown bool) {
	if homeConfig, err := home.Load(); err == nil {
		if isActive, isKnown := (savedplan.Store{Dir: homeConfig.RunsDir}).IsRunAlive(record.Run); isKnown {
			return isActive, true
		}
	}
	// Do not query the forge if record has this job's own run ID. A re-run shares the ID with its first attempt, so the
	// forge would report the status of this job instead of that attempt.
	client, err := m.Project.GetForge()
	if err != nil || record.RunID == 0 || record.RunID == m.Project.Event.RunID {
		return false, false
	}
	isActive, err = client.IsRunActive(ctx, record.RunID)
	return isActive && err == nil, err == nil
}

// LoadHistory returns the history of subject, with Unsaved also set for a recovery file that only this machine has.
func (m Monitor) LoadHistory(l *ledger.Ledger, subject ledger.Subject) ledger.History {
	history := l.History(subject)
	if header, file, found := m.FindLocalRecoveryFile(l, subject); found {
		history.Unsaved = new(history.Last.NewAmendment())
		history.Unsaved.Unsaved = runner.NewUnsavedState(header, file)
	}
	return history
}

// FindLocalRecoveryFile returns this machine's recovery file for the unfinished apply of subject, and whether there is
// one. It finds only the file of an apply that was killed before it recorded that file in l, and whose state was not
// discarded.
func (m Monitor) FindLocalRecoveryFile(
	l *ledger.Ledger, subject ledger.Subject,
) (recovery.Header, recovery.File, bool) {
	history := l.History(subject)
	isDiscard := func(record *ledger.Record) bool {
		return record.Amends == history.Last.ID && record.Recovery == ledger.Discarded
	}
	if !history.IsUnfinished() || history.Unsaved != nil || slices.ContainsFunc(l.Records, isDiscard) {
		return recovery.Header{}, recovery.File{}, false
	}
	recoveryDir, _ := runner.CollectAbandonedStates(m.Project)
	return recovery.FindStarted(recoveryDir, subject.ID, history.Last.ID)
}
