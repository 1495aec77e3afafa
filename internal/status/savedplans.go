package status

import (
	"errors"
	"fmt"
	"slices"

	"github.com/sluice-ci/sluice/internal/checkout"
	"github.com/sluice-ci/sluice/internal/home"
	"github.com/sluice-ci/sluice/internal/savedplan"
	"github.com/sluice-ci/sluice/internal/textutil"
	"github.com/sluice-ci/sluice/internal/usage"
	"github.com/sluice-ci/sluice/ops/result"
)

// ErrRefused means that the directory of a saved plan cannot be trusted, and nothing was applied.
var ErrRefused = errors.New("refused")

// OpenRunStore returns this machine's store of saved plans.
func OpenRunStore() (savedplan.Store, error) {
	homeConfig, err := home.Load()
	return savedplan.Store{Dir: homeConfig.RunsDir}, err
}

// OpenSavedPlan returns the saved plan with this run ID, which must belong to project.
func OpenSavedPlan(project *checkout.Project, id string) (*savedplan.Run, error) {
	store, err := OpenRunStore()
	if err != nil {
		return nil, err
	}
	saved, err := store.Open(id)
	switch {
	case errors.Is(err, savedplan.ErrNotFound):
		return nil, usage.Error{Err: err}
	case err != nil:
		return nil, fmt.Errorf("%w: %w", ErrRefused, err)
	case saved.Project != project.GetDirectory():
		return nil, usage.Errorf("the saved plan %s belongs to another project; add -C %s",
			id, textutil.QuoteShellWord(saved.Project))
	}
	return saved, nil
}

// ListProjectRuns returns the project's saved plans in store. It logs those that cannot be opened.
func ListProjectRuns(project *checkout.Project, store savedplan.Store) []*savedplan.Run {
	all, err := store.List()
	if err != nil {
		project.Logf("%v", err)
	}
	return slices.DeleteFunc(all, func(saved *savedplan.Run) bool { return saved.Project != project.GetDirectory() })
}

// ListSavedPlans describes the project's saved plans on this machine. A plan whose events cannot be read gets the
// status inspection-required.
func ListSavedPlans(project *checkout.Project) ([]result.SavedPlan, error) {
	plans := []result.SavedPlan{}
	store, err := OpenRunStore()
	if err != nil {
		return plans, err
	}
	for _, saved := range ListProjectRuns(project, store) {
		log, err := ReadSavedPlanLog(saved, false)
		if err != nil {
			project.Logf("%v", err)
			log.Plan.Status = string(savedplan.InspectionRequired)
		}
		plans = append(plans, log.Plan)
	}
	return plans, nil
}

// ReadSavedPlanLog returns the status and the events of saved. If errorsOnly is true, it includes only the failure
// events. After a read error it returns both the events that it could read and the error.
func ReadSavedPlanLog(saved *savedplan.Run, errorsOnly bool) (*result.SavedPlanLog, error) {
	events, state, err := saved.ReadEvents()
	plan := result.SavedPlan{
		ID: saved.ID, Root: saved.Root, State: saved.State, Created: saved.Created, Intent: saved.Intent,
		Status: string(state),
	}
	if state == savedplan.Planned && saved.Changed {
		plan.NextCommand = FormatApplyCommand(saved)
	} else if state.IsError() {
		plan.NextCommand = "sluice doctor run " + saved.ID
	}
	log := &result.SavedPlanLog{Version: result.Version, Plan: plan, Events: []result.Event{}}
	for _, event := range events {
		if !errorsOnly || event.Kind.IsError() {
			log.Events = append(log.Events, result.Event{
				Version: event.Version, At: event.At, Kind: string(event.Kind), Message: event.Message,
				Record: event.RecordDigest,
			})
		}
	}
	return log, err
}

// FormatApplyCommand returns the command line that applies saved.
func FormatApplyCommand(saved *savedplan.Run) string {
	if saved.Intent.Destroy {
		return "sluice destroy --plan " + saved.ID
	}
	return "sluice apply --plan " + saved.ID
}
