package gate

import (
	"slices"

	"github.com/sluice-ci/sluice/internal/ledger"
)

// Candidate is a plan that may need an approval.
type Candidate struct {
	Root    string
	History ledger.History
	// HasChanges means that applying the plan changes something.
	HasChanges bool
	// IsDestructive means that the plan has an action for which the on-destroy gate waits, such as a delete.
	IsDestructive bool
	// IsAlwaysGated means that the operation needs an approval regardless of the Op's gate, as a destroy does.
	IsAlwaysGated bool
}

// SelectGated reports, for each plan in wave, whether op needs an approval to apply it. If the Op's gate requires an
// approval for at least one plan, then all plans in wave need one. Otherwise only a root whose last apply is unfinished
// needs one.
func (r Rules) SelectGated(op string, wave []Candidate) []bool {
	isWaveGated := slices.ContainsFunc(wave, func(candidate Candidate) bool {
		return candidate.IsAlwaysGated ||
			candidate.HasChanges && r.RequiresApproval(op, candidate.Root, candidate.History, candidate.IsDestructive)
	})
	isGated := make([]bool, len(wave))
	for i, candidate := range wave {
		isGated[i] = isWaveGated || candidate.History.IsUnfinished()
	}
	return isGated
}
