package runner

import (
	"context"

	"github.com/sluice-ci/sluice/internal/ledger"
)

// LoadPreviewRules sets s.Rules for a session that applies nothing, and returns the ledger. If the ledger cannot be
// read, it adds a note and returns an empty ledger. For a watch it returns the error instead, because a watch needs the
// ledger to distinguish drift from unapplied changes.
func (s *Session) LoadPreviewRules(ctx context.Context) (*ledger.Ledger, error) {
	l, err := s.Project.LoadLedger(ctx)
	if err != nil && s.Purpose == ForWatch {
		return nil, err
	}
	if err != nil {
		s.AddNotes("The active gate settings are ignored, because the ledger cannot be read: " + err.Error())
		l = ledger.New()
	}
	s.Rules, err = s.Project.LoadRules(s.WorkTree.Snapshot.Tree, s.Project.Spec, l)
	return l, err
}
