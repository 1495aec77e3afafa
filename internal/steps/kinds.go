package steps

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-ci/sluice/internal/executor"
	"github.com/sluice-ci/sluice/internal/report"
	"github.com/sluice-ci/sluice/internal/runner"
	"github.com/sluice-ci/sluice/ops/spec"
)

// maxInputSize is the maximum size in bytes of one input of a script step. Inputs are passed as environment variables,
// so it is below the size limit that Linux sets on one variable.
const maxInputSize = 100_000

func (s *sequence) runStep(ctx context.Context, title string, step spec.OpStep) error {
	switch step.GetKind() {
	case spec.InitKind:
		return s.runInitStep(ctx, step)
	case spec.PlanKind:
		return s.runPlanStep(ctx, step)
	case spec.ShowKind:
		s.values[step.Output(spec.TextOutput)] = report.FormatDiff(s.plans[step.Show].task.BuildReport())
		return nil
	case spec.GateKind:
		return s.authorizePlans(ctx, step.Gate)
	case spec.ApplyKind:
		return s.runApplyStep(ctx, step)
	case spec.LivePlanKind, spec.LiveLsKind, spec.LiveCheckKind:
		return s.runLiveStep(ctx, step)
	}
	return s.runScriptStep(ctx, title, step)
}

func (s *sequence) setOutputs(step spec.OpStep, outputs map[string]string) {
	for name, value := range outputs {
		s.values[step.Output(name)] = value
	}
}

// newScratchPath returns a path in the scratch directory that no earlier step has used.
func (s *sequence) newScratchPath(prefix string) (string, error) {
	dir, err := s.session.GetScratchDir()
	return filepath.Join(dir, fmt.Sprintf("%s-%d.json", prefix, len(s.values))), err
}

func (s *sequence) runInitStep(ctx context.Context, step spec.OpStep) error {
	if err := s.session.StartEngine(ctx); err != nil {
		return err
	}
	task := s.session.WorkTree.RestartTask(s.snapshot.GetRoot(step.Init))
	if _, err := task.Init(ctx); err != nil {
		task.FailAndLog(ctx, err)
		return errStopped
	}
	return nil
}

func (s *sequence) runPlanStep(ctx context.Context, step spec.OpStep) (err error) {
	task := s.session.WorkTree.RestartTask(s.snapshot.GetRoot(step.Plan))
	if task.PlanJSONFile, err = s.newScratchPath("plan"); err != nil {
		return err
	}
	planned := plannedRoot{task: task}
	if s.run != nil {
		planned.change, err = s.run.ProposeRoot(ctx, task)
	} else {
		err = s.planReadOnly(ctx, task)
	}
	if err != nil {
		return err
	}
	if task.Plan == nil || !task.Plan.IsComplete() {
		return errStopped
	}
	s.plans[step.Output(spec.FileOutput)] = planned
	s.setOutputs(step, map[string]string{
		spec.JSONOutput:     task.PlanJSONFile,
		spec.DigestOutput:   task.Plan.Digest,
		spec.ChangedOutput:  strconv.FormatBool(task.Plan.State == runner.PlanChanged),
		spec.DestroysOutput: strconv.Itoa(task.Plan.Counts.CountDestructive()),
	})
	return nil
}

func (s *sequence) planReadOnly(ctx context.Context, task *runner.Task) error {
	if err := s.session.StartEngine(ctx); err != nil {
		return err
	}
	if _, err := s.session.LoadPolicies(ctx, s.snapshot.Tree, s.ledger); err != nil {
		return err
	}
	s.session.PlanRoots(ctx, []*runner.Task{task})
	return nil
}

// authorizePlans evaluates the gate, as one wave, for the plans that files refer to. It skips the plans that were
// evaluated before. It returns errStopped unless every evaluated plan is approved or unchanged.
func (s *sequence) authorizePlans(ctx context.Context, files []spec.Ref) error {
	var changes []*executor.Change
	for _, file := range files {
		if change := s.plans[file].change; change.GetState() == executor.Proposed && !slices.Contains(changes, change) {
			changes = append(changes, change)
		}
	}
	if len(changes) == 0 {
		return nil
	}
	if err := s.run.Authorize(ctx, changes); err != nil {
		return err
	}
	for _, change := range changes {
		if state := change.GetState(); state != executor.Approved && state != executor.Unchanged {
			return errStopped
		}
	}
	return nil
}

// runApplyStep applies the plan that step refers to. It first evaluates the gate for that plan, unless a gate step
// already has. It returns errStopped if the plan is neither applied nor unchanged.
func (s *sequence) runApplyStep(ctx context.Context, step spec.OpStep) error {
	if err := s.authorizePlans(ctx, []spec.Ref{step.Apply}); err != nil {
		return err
	}
	planned := s.plans[step.Apply]
	// Make this plan's task the one that the report shows, because a later plan step for the same root may have
	// replaced it.
	s.session.WorkTree.SetCurrentTask(planned.task)
	s.run.Execute(ctx, planned.change)
	state := planned.change.GetState()
	if state != executor.Executed && state != executor.Unchanged {
		return errStopped
	}
	s.values[step.Output(spec.AppliedOutput)] = strconv.FormatBool(state == executor.Executed)
	return nil
}

// runScriptStep runs the script of step with its inputs as environment variables, and stores the script's stdout as the
// step's output.
func (s *sequence) runScriptStep(ctx context.Context, title string, step spec.OpStep) error {
	var variables []string
	for name, ref := range step.Inputs {
		if len(s.values[ref]) > maxInputSize {
			return fmt.Errorf(
				"inputs.%s: %s has more than %d bytes, which is too many for a variable; pass it in a file",
				name, ref, maxInputSize)
		}
		variables = append(variables, name+"="+s.values[ref])
	}
	stdout, err := s.session.RunOpScript(ctx, title, step.Run, variables...)
	if err == nil {
		s.values[step.Output(spec.StdoutOutput)] = strings.TrimRight(stdout, "\r\n")
	}
	return err
}
