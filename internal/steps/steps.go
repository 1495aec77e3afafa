// Package steps runs the scripts and steps that an Op lists: its hooks, and the phases of an Op of kind steps.
//
// Steps choose the order of plans, gates and applies. Each of those is a stage of the executor, so no list of steps can
// apply a plan that has not passed the gate.
package steps

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v6"

	"github.com/sluice-ci/sluice/internal/checkout"
	"github.com/sluice-ci/sluice/internal/executor"
	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/internal/operation"
	"github.com/sluice-ci/sluice/internal/report"
	"github.com/sluice-ci/sluice/internal/runner"
	"github.com/sluice-ci/sluice/internal/usage"
	"github.com/sluice-ci/sluice/ops/result"
	"github.com/sluice-ci/sluice/ops/spec"
)

// errStopped ends the sequence of steps. The reason is in the status of the root at which it stopped.
var errStopped = errors.New("stopped")

// sequence is one run of an Op's steps.
type sequence struct {
	session *runner.Session
	// snapshot has the roots that the steps name.
	snapshot checkout.Snapshot
	// run is nil if the Op applies nothing. In that case ledger is set, and supplies the active policy.
	run    *operation.Run
	ledger *ledger.Ledger
	// values holds the outputs of the steps that have run. plans maps the file output of each plan step to its plan.
	values map[spec.Ref]string
	plans  map[spec.Ref]plannedRoot
}

// plannedRoot is the result of a plan step. change is nil if the Op applies nothing.
type plannedRoot struct {
	task   *runner.Task
	change *executor.Change
}

// Run runs the phases of the session's Op.
func Run(ctx context.Context, session *runner.Session) (outcome operation.Outcome, err error) {
	s := &sequence{session: session, values: map[spec.Ref]string{}, plans: map[spec.Ref]plannedRoot{}}
	if session.Op.IsGated() {
		outcome, err = operation.RunGated(ctx, session, ledger.OperationApply, func(run *operation.Run) error {
			return s.runGated(ctx, run)
		})
	} else {
		outcome.Result, err = s.runReadOnly(ctx)
	}
	if outcome.Result != nil {
		s.addOutcomes(outcome.Result)
	}
	return outcome, err
}

// runGated runs the phases of an Op that applies, within run. If every step succeeds, it records that in the ledger.
func (s *sequence) runGated(ctx context.Context, run *operation.Run) error {
	s.run, s.snapshot = run, run.GetCommit()
	scope, err := s.resolveRoots()
	if err != nil {
		return err
	}
	if isBegun, err := run.BeginApply(ctx, scope); !isBegun || err != nil {
		return err
	}
	if isComplete, err := s.runPhases(ctx); !isComplete {
		return err
	}
	return run.RecordStepsCompleted(ctx)
}

// runReadOnly runs steps that apply nothing, on the work tree as it is.
func (s *sequence) runReadOnly(ctx context.Context) (_ *result.Run, err error) {
	if err := s.session.LoadWorkTree(ctx); err != nil {
		return nil, err
	}
	s.snapshot = s.session.WorkTree.Snapshot
	if _, err := s.resolveRoots(); err != nil {
		return nil, err
	}
	if s.ledger, err = s.session.LoadPreviewRules(ctx); err != nil {
		return nil, err
	}
	_, err = s.runPhases(ctx)
	outcome := report.Summarize(spec.Plan, s.session.BuildReport(s.session.WorkTree.ListTasks()...))
	if err != nil {
		outcome.Status = result.Failed
	}
	return outcome, err
}

// addOutcomes adds the step outputs that the Op lists as its outcomes to run.Outcomes and to the report's notes. It
// adds none if a script's output may hold unmasked secrets.
func (s *sequence) addOutcomes(run *result.Run) {
	run.Outcomes = map[string]string{}
	if s.session.HasWithheldScriptOutput() {
		return
	}
	outcomes := s.session.Op.Outcomes
	for _, name := range slices.Sorted(maps.Keys(outcomes)) {
		if value, isSet := s.values[outcomes[name]]; isSet {
			run.Outcomes[name] = s.session.RedactScriptOutput(value)
			run.Report.Notes = append(slices.Clip(run.Report.Notes), name+": "+run.Outcomes[name])
		}
	}
}

// resolveRoots returns the roots that the steps name. It checks every name before the first step runs.
func (s *sequence) resolveRoots() (checkout.Scope, error) {
	op, scope := s.session.Op, checkout.Scope{}
	for _, step := range op.ListSteps() {
		name := step.GetRoot()
		if name == "" {
			continue
		}
		root, err := s.snapshot.ResolveRoot(name)
		if err != nil {
			return nil, usage.Errorf("ops.%s.phases: %w", op.Name, err)
		}
		if root.Name != name {
			return nil, usage.Errorf("ops.%s.phases: the root in %s is named %s; "+
				"use that name instead of the directory", op.Name, name, root.Name)
		}
		scope[root] = true
	}
	return scope, nil
}

// runPhases runs the steps of every phase in order, and reports whether all of them succeeded. If a step returns
// errStopped, it adds a note and returns false with a nil error.
func (s *sequence) runPhases(ctx context.Context) (isComplete bool, err error) {
	for _, phase := range s.session.Op.Phases {
		for i, step := range phase.Steps {
			label := strings.TrimSpace(string(step.GetKind()) + " " + step.ID)
			title := fmt.Sprintf("%s, step %d (%s)", phase.Name, i+1, label)
			s.session.Logf("%s", title)
			err := s.runWithRetry(ctx, title, step)
			if errors.Is(err, errStopped) {
				s.session.AddNotes("The run stopped at " + title + ".")
				return false, nil
			}
			if err != nil {
				return false, fmt.Errorf("%s: %w", title, err)
			}
		}
	}
	return true, nil
}

// runWithRetry runs a step with the timeout and the retries of its profile. A valid spec never retries a gate or an
// apply.
func (s *sequence) runWithRetry(ctx context.Context, title string, step spec.OpStep) error {
	profile := s.session.Op.GetProfiles()[step.Profile]
	intervals := &backoff.ExponentialBackOff{
		InitialInterval: profile.Backoff, Multiplier: 2, MaxInterval: math.MaxInt64,
	}
	logRetry := func(_ error, delay time.Duration) {
		s.session.Logf("%s did not succeed, and is tried again in %s", title, delay)
	}
	var stepErr error
	attemptCount := 0
	// Ignore the error of Retry, because it only wraps stepErr or ctx.Err().
	_, _ = backoff.Retry(ctx, func() (struct{}, error) {
		attemptCount++
		stepErr = s.runWithTimeout(ctx, title, step, profile.Timeout)
		return struct{}{}, stepErr
	}, backoff.WithBackOff(intervals), backoff.WithMaxTries(uint(profile.Retries)+1),
		backoff.WithMaxElapsedTime(0), backoff.WithNotify(logRetry))
	if stepErr != nil && attemptCount <= profile.Retries {
		return cmp.Or(ctx.Err(), stepErr) // Retries remained, so the cancellation of ctx stopped them.
	}
	return stepErr
}

// runWithTimeout runs step, and cancels it after timeout. A timeout of zero means no limit.
func (s *sequence) runWithTimeout(ctx context.Context, title string, step spec.OpStep, timeout time.Duration) error {
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	err := s.runStep(ctx, title, step)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("the step took longer than the %s that its profile allows; "+
			"speed up the step, or give it a profile with a longer timeout", timeout)
	}
	return err
}
