package ops

import (
	"context"

	"github.com/sluice-ci/sluice/internal/rollout"
	"github.com/sluice-ci/sluice/ops/result"
	"github.com/sluice-ci/sluice/ops/spec"
)

// RolloutOptions adjust one call of [Project.AdvanceRollout].
type RolloutOptions struct {
	// Roots holds the names or globs of the roots to upgrade. Default: all.
	Roots []string
	// Reopen opens a new pull request for a wave whose pull request was closed without a merge.
	Reopen bool
}

// AdvanceRollout opens the pull request for the next wave of a module upgrade, if that wave is ready and upgrade.DryRun
// is false. It returns the resulting state of the rollout. It works on the default branch at origin, and never changes
// the checkout.
func (p *Project) AdvanceRollout(
	ctx context.Context, upgrade spec.ModuleUpgrade, options RolloutOptions,
) (*result.Rollout, error) {
	if err := upgrade.Validate(); err != nil {
		return nil, err
	}
	return rollout.Advance(ctx, p.project, spec.Op{Kind: spec.Rollout, Rollout: &upgrade}, rollout.Options(options))
}
