package ops

import (
	"context"
	"time"

	"github.com/sluice-ci/sluice/internal/doctor"
	"github.com/sluice-ci/sluice/internal/operation"
	"github.com/sluice-ci/sluice/internal/savedplan"
	"github.com/sluice-ci/sluice/internal/status"
	"github.com/sluice-ci/sluice/ops/result"
)

// ErrRefused means that the directory which stores a saved plan cannot be trusted, so nothing was applied.
var ErrRefused = status.ErrRefused

// ApplyOptions configure [Project.Apply].
type ApplyOptions struct {
	// Destroy must be set for a destroy plan, and for no other.
	Destroy bool
	// BreakGlass is the reason for an emergency apply, which is recorded in the ledger. If it is not empty, the apply
	// bypasses the gate and the policy of the Op that manages the root.
	BreakGlass string
}

// Plan plans one root, given by its name or its directory, and saves the plan for [Project.Apply].
// It needs no forge and no origin.
func (p *Project) Plan(ctx context.Context, root string, intent result.Intent) (*result.Run, error) {
	return operation.SavePlan(ctx, p.project, operation.RootArgument{Name: root, BaseDir: p.openedDir}, intent)
}

// Apply applies the saved plan that id identifies, if none of the plan's inputs has changed. A saved plan can be
// applied only once, and Apply never creates a new plan.
func (p *Project) Apply(ctx context.Context, id string, options ApplyOptions) (*result.Run, error) {
	return operation.ApplySavedPlan(ctx, p.project, id, operation.SavedPlanOptions(options))
}

// Unlock releases the state lock that a terminated run left on root. It refuses while that run is active. For a root
// that an Op manages, the release needs an approval. For any other root, lockID must be the lock's ID.
func (p *Project) Unlock(ctx context.Context, root, lockID string) (*result.Run, error) {
	return operation.Unlock(ctx, p.project, operation.RootArgument{Name: root, BaseDir: p.openedDir}, lockID)
}

// GetLog returns the events of the saved plan id. If errorsOnly is true, it returns only the failure events.
func (p *Project) GetLog(id string, errorsOnly bool) (*result.SavedPlanLog, error) {
	saved, err := status.OpenSavedPlan(p.project, id)
	if err != nil {
		return nil, err
	}
	return status.ReadSavedPlanLog(saved, errorsOnly)
}

// GetRawLog returns the engine's output for the saved plan id. It is not redacted.
func (p *Project) GetRawLog(id string) ([]byte, error) {
	saved, err := status.OpenSavedPlan(p.project, id)
	if err != nil {
		return nil, err
	}
	return saved.ReadFile(savedplan.LogFile)
}

// DiagnoseSavedPlan returns a report on whether the saved plan id can be applied or, if its apply failed, on what to
// inspect.
func (p *Project) DiagnoseSavedPlan(ctx context.Context, id string) (*result.DoctorReport, error) {
	return doctor.DiagnoseSavedPlan(ctx, p.project, id)
}

// Prune deletes the saved plans with these ids. If ids is empty, it deletes the plans older than minAge, except those
// that need inspection. It never deletes a plan that is being applied.
func (p *Project) Prune(minAge time.Duration, ids []string) (*result.PruneReport, error) {
	return operation.PruneSavedPlans(p.project, minAge, ids)
}
