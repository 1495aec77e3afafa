package doctor

import (
	"context"
	"errors"
	"fmt"

	"github.com/sluice-ci/sluice/internal/checkout"
	"github.com/sluice-ci/sluice/internal/operation"
	"github.com/sluice-ci/sluice/internal/savedplan"
	"github.com/sluice-ci/sluice/internal/status"
	"github.com/sluice-ci/sluice/internal/textutil"
	"github.com/sluice-ci/sluice/ops/result"
)

// DiagnoseSavedPlan checks whether the saved plan with the given id can still be applied. If the plan's apply has
// failed, the report lists what to inspect instead. It starts no engine.
func DiagnoseSavedPlan(ctx context.Context, project *checkout.Project, id string) (*result.DoctorReport, error) {
	saved, err := status.OpenSavedPlan(project, id)
	if err != nil {
		return nil, err
	}
	d := &diagnosis{project: project}
	events, state, err := saved.ReadEvents()
	if err == nil && len(events) == 0 {
		err = errors.New("the saved plan's event log is empty, so its status is unknown")
	}
	if err != nil {
		d.addFailure("events", err.Error(), "treat the run as interrupted, and inspect "+saved.State)
		return d.buildReport(), nil
	}
	lastMessage, root := events[len(events)-1].Message, textutil.QuoteShellWord(saved.Root)
	switch state {
	case savedplan.Planned:
		if err := operation.VerifySavedPlan(ctx, project, saved); err != nil {
			d.addFailure("bindings", err.Error(), "sluice plan "+root)
		} else {
			d.addPass("bindings", "everything that the saved plan depends on is unchanged")
		}
	case savedplan.Started:
		d.addWarning("apply", "the apply is running now", "wait until the apply has finished")
	case savedplan.Succeeded:
		d.addPass("apply", "the apply succeeded")
	case savedplan.Failed:
		d.addFailure("apply", "the apply failed: "+lastMessage, "fix the cause, then: sluice plan "+root)
	case savedplan.TeardownFailed:
		d.addFailure("teardown", lastMessage, "find the remaining resources with the provider's own tools, "+
			"and delete them")
	default:
		d.addFailure("apply", lastMessage,
			"the apply is never retried; keep "+saved.GetPath("")+", and go through the checks below")
		d.addWarning("lock", "the state lock may still be held", "sluice unlock "+root)
		d.addWarning("resources", "the apply may have created resources that "+saved.State+" does not list",
			"find those resources with the provider's read-only tools, and import or delete them")
		d.addWarning("next", "a new plan is safe only after the checks above",
			fmt.Sprintf("sluice prune --run %s && sluice plan %s", id, root))
	}
	return d.buildReport(), nil
}
