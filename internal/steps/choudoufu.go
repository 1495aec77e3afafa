package steps

import (
	"context"
	jsonv2 "encoding/json/v2"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/sluice-ci/sluice/internal/engine"
	"github.com/sluice-ci/sluice/internal/runner"
	"github.com/sluice-ci/sluice/ops/spec"
)

// runLiveStep runs a step that reads the live resources of a choudoufu root, and stores the step's outputs. The step
// changes nothing, so it uses a separate task that is not in the report.
func (s *sequence) runLiveStep(ctx context.Context, step spec.OpStep) error {
	if err := s.session.StartEngine(ctx); err != nil {
		return err
	}
	task := s.session.WorkTree.NewTask(s.snapshot.GetRoot(step.GetRoot()))
	task.IncludeAdoptions = true
	var outputs map[string]string
	s.session.RunTasks(ctx, "reading", []*runner.Task{task}, func(ctx context.Context, task *runner.Task) {
		var err error
		if outputs, err = s.readLiveRoot(ctx, task, step.GetKind()); err != nil {
			task.FailAndLog(ctx, err)
		}
	})
	if task.HasFailed() {
		return fmt.Errorf("%s: %s", task.Root.Name, task.BuildReport().Errors[0].FormatLine())
	}
	s.setOutputs(step, outputs)
	return ctx.Err()
}

// readLiveRoot initializes the choudoufu root of task, runs the check, the listing or the plan that kind selects, and
// returns the step's outputs by name.
func (s *sequence) readLiveRoot(ctx context.Context, task *runner.Task, kind spec.StepKind) (map[string]string, error) {
	engineRoot, err := task.Init(ctx)
	switch {
	case err != nil:
		return nil, err
	case !engineRoot.IsLive():
		return nil, engine.ErrNotLive
	case kind == spec.LiveCheckKind:
		return s.runLiveCheck(ctx, engineRoot)
	case kind == spec.LiveLsKind:
		return s.listLiveResources(ctx, engineRoot)
	}
	return planLiveRoot(ctx, task)
}

func (s *sequence) runLiveCheck(ctx context.Context, engineRoot *engine.Root) (map[string]string, error) {
	check, err := engineRoot.RunLiveCheck(ctx)
	if err != nil {
		return nil, err
	}
	return map[string]string{
		spec.BlockedOutput: strconv.FormatBool(check.Blocked),
		spec.TextOutput:    s.session.Masks.Redact(strings.Join(check.ListBlockingReasons(), "\n")),
	}, nil
}

// listLiveResources writes the live resources of engineRoot to a JSON file in the scratch directory. It returns the
// step's outputs: the resource count and the file's path.
func (s *sequence) listLiveResources(ctx context.Context, engineRoot *engine.Root) (map[string]string, error) {
	const isConsistent = true // Read consistently, because an earlier step may have just written the tags.
	listing, err := engineRoot.ListLiveResources(ctx, isConsistent)
	if err != nil {
		return nil, err
	}
	document, err := jsonv2.Marshal(listing) // jsonv2 writes a nil slice as [], which scripts can iterate.
	if err != nil {
		return nil, err
	}
	file, err := s.newScratchPath("listing")
	if err != nil {
		return nil, err
	}
	outputs := map[string]string{spec.CountOutput: strconv.Itoa(len(listing.Items)), spec.JSONOutput: file}
	return outputs, os.WriteFile(file, document, 0o600)
}

// planLiveRoot plans the choudoufu root of task, and returns the step's outputs: whether the plan has changes, its text
// and the ownership counts.
func planLiveRoot(ctx context.Context, task *runner.Task) (map[string]string, error) {
	if err := task.CreatePlan(ctx); err != nil {
		return nil, err
	}
	task.LogPlan()
	counts := task.Plan.Saved.AdoptionList.Counts
	return map[string]string{
		spec.DriftOutput:     strconv.FormatBool(task.Plan.Saved.Changed),
		spec.TextOutput:      task.BuildReport().Text,
		spec.UnownedOutput:   strconv.Itoa(counts.Unowned),
		spec.AdoptableOutput: strconv.Itoa(counts.Adoptable),
		spec.ContestedOutput: strconv.Itoa(counts.Contested),
	}, nil
}
