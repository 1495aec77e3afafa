package operation

import (
	"slices"
	"time"

	"github.com/sluice-ci/sluice/internal/checkout"
	"github.com/sluice-ci/sluice/internal/savedplan"
	"github.com/sluice-ci/sluice/internal/status"
	"github.com/sluice-ci/sluice/ops/result"
)

// maxRunDuration is longer than any run, so an older scratch directory belongs to a run that was killed.
const maxRunDuration = 7 * 24 * time.Hour

// PruneSavedPlans deletes the saved plans with these ids. If ids is empty, it deletes the plans older than minAge,
// except those that need inspection. It never deletes a plan that is being applied.
func PruneSavedPlans(project *checkout.Project, minAge time.Duration, ids []string) (*result.PruneReport, error) {
	store, err := status.OpenRunStore()
	if err != nil {
		return nil, err
	}
	for _, id := range ids {
		if _, err := status.OpenSavedPlan(project, id); err != nil {
			return nil, err
		}
	}
	pruned := &result.PruneReport{Version: result.Version, Removed: []string{}, Retained: []string{}}
	for _, saved := range status.ListProjectRuns(project, store) {
		isNamed := slices.Contains(ids, saved.ID)
		if !isNamed && (len(ids) > 0 || time.Since(saved.Created) < minAge) {
			continue
		}
		_, state, eventsErr := saved.ReadEvents()
		needsInspection := eventsErr != nil || state == savedplan.InspectionRequired
		if isActive, _ := store.IsRunAlive(saved.ID); isActive || needsInspection && !isNamed {
			pruned.Retained = append(pruned.Retained, saved.ID)
			continue
		}
		if err := saved.Remove(); err != nil {
			return nil, err
		}
		pruned.Removed = append(pruned.Removed, saved.ID)
	}
	return pruned, store.RemoveStaleScratch(time.Now().Add(-maxRunDuration))
}
