package runner

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sluice-ci/sluice/internal/engine"
	"github.com/sluice-ci/sluice/internal/engine/choudoufu"
	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/internal/objectstore"
	"github.com/sluice-ci/sluice/internal/redact"
	"github.com/sluice-ci/sluice/internal/roots/backend"
	"github.com/sluice-ci/sluice/internal/savedplan"
	"github.com/sluice-ci/sluice/ops/result"
)

// stateVersionTimeout limits the request for a state's version, which must not delay a run.
const stateVersionTimeout = 10 * time.Second

// Recorder records the progress of one root's change in the ledger.
type Recorder interface {
	// GetStartedID returns the ID of the started record, or "" if nothing is recorded.
	GetStartedID() string
	// RecordFinished records the result. refusal is choudoufu's reason for applying nothing, or "".
	RecordFinished(ctx context.Context, outcome ledger.Result, refusal string) error
	// RecordFollowUp records the state's version ID and the result of the teardown check, which are known only after
	// RecordFinished. teardownPassed is nil if no check ran.
	RecordFollowUp(ctx context.Context, stateVersion string, teardownPassed *bool) error
	// RecordUnsaved records that the backend lacks the new state. It may be called concurrently with the apply.
	RecordUnsaved(ctx context.Context, unsaved *ledger.UnsavedState) error
}

// Apply applies the task's plan, which the caller has authorized, and reports whether that succeeded. It records the
// result before any slow follow-up work, so that a kill during that work does not leave the apply unfinished.
// saved is the run directory of a saved plan, which receives the events, or nil.
func (t *Task) Apply(ctx context.Context, recorder Recorder, saved *savedplan.Run) bool {
	defer t.MarkStateInUse()()
	events := eventLog{run: saved, masks: t.session.Masks}
	output, applyErr := t.runEngineApply(ctx, recorder, events)
	outcome := t.reportOutcome(applyErr)
	if err := t.appendOutcomeEvents(events, outcome, applyErr, output); err != nil {
		t.Fail(fmt.Errorf("root %q: the apply ended as %s, but its run directory does not record that: %w",
			t.Root.Name, outcome, err))
	}
	if outcome == ledger.InspectionRequired {
		// Return without writing a finished record or running a script, because the backend's state is outdated.
		t.logUnsavedApply(output)
		return false
	}
	t.failOnError(recorder.RecordFinished(ctx, outcome, t.report.Refusal))

	var stateVersion, scriptOutput string
	var teardownPassed *bool
	if recorder.GetStartedID() != "" {
		stateVersion = t.readStateVersion(ctx)
	}
	if outcome == ledger.Destroyed {
		teardownPassed, scriptOutput = t.runTeardownCheck(ctx, events)
	}
	t.failOnError(recorder.RecordFollowUp(ctx, stateVersion, teardownPassed))
	if _, isRefused := errors.AsType[choudoufu.Refusal](applyErr); outcome == ledger.Failed && !isRefused {
		scriptOutput = t.runCompensation(ctx)
	}
	t.logApply(ctx, output, scriptOutput)
	return applyErr == nil && !t.hasFailed
}

// FinishChange reports, records and logs the result of a change that a program other than the engine made, and returns
// whether it succeeded. output and changeErr are that program's output and error. After a failure it runs the Op's
// compensation, as [Task.Apply] does.
func (t *Task) FinishChange(ctx context.Context, recorder Recorder, output string, changeErr error) bool {
	outcome := t.reportOutcome(changeErr)
	t.failOnError(recorder.RecordFinished(ctx, outcome, ""))
	if outcome == ledger.Failed {
		output += t.runCompensation(ctx)
	}
	t.logText(output)
	return changeErr == nil && !t.hasFailed
}

func (t *Task) failOnError(err error) {
	if err != nil {
		t.Fail(err)
	}
}

// runEngineApply applies the task's plan with the engine, and returns the engine's output. If the backend rejects the
// new state, it retries that write. It then clears what the task had cached from the previous state.
func (t *Task) runEngineApply(ctx context.Context, recorder Recorder, events eventLog) (output string, err error) {
	t.Plan.isConsumed = true
	err = events.appendEvent(savedplan.Started, "")
	if err == nil && t.Plan.Saved.Changed {
		writeHeader := func(base engine.BaseState) { t.writeRecoveryHeader(base, recorder.GetStartedID()) }
		output, err = t.engineRoot.ApplyWithHook(ctx, t.Plan.Saved, t.session.Op.LockTimeout, writeHeader)
	}
	if unsaved, ok := errors.AsType[*engine.UnsavedStateError](err); ok {
		err = t.retryStateWrite(ctx, unsaved, recorder)
	}
	t.removeRecoveryHeader()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.outputs, t.areStateSecretsMasked = nil, false
	return output, err
}

// classifyApply returns the result of an apply that ended with applyErr.
func classifyApply(intent engine.Intent, applyErr error) ledger.Result {
	switch {
	case errors.Is(applyErr, errStateUnsaved), errors.Is(applyErr, engine.ErrCrashed):
		return ledger.InspectionRequired
	case errors.Is(applyErr, context.Canceled):
		return ledger.Cancelled
	case applyErr != nil:
		return ledger.Failed
	case intent.Destroy && !intent.IsPartial():
		return ledger.Destroyed
	}
	return ledger.Applied
}

// reportOutcome sets the root's status from applyErr, and returns the result for the ledger.
func (t *Task) reportOutcome(applyErr error) ledger.Result {
	t.report.Status = result.RootApplied
	if refusal, isRefused := errors.AsType[choudoufu.Refusal](applyErr); isRefused {
		t.report.Refusal = string(refusal)
		t.SetStatus(result.RootRefused, string(refusal)+": "+refusal.GetAdvice())
	} else {
		t.failOnError(applyErr)
	}
	if errors.Is(applyErr, engine.ErrCrashed) {
		t.AddNote("The engine crashed or was killed, so its state may lack resources that it created.")
	}
	return classifyApply(t.session.Intent, applyErr)
}

// eventLog appends redacted events to run, the directory of a saved plan. It does nothing if run is nil.
type eventLog struct {
	run   *savedplan.Run
	masks *redact.Masks
}

func (l eventLog) appendEvent(event savedplan.State, message string) error {
	if l.run == nil {
		return nil
	}
	return l.run.AppendEvent(event, l.masks.Redact(message))
}

// appendOutcomeEvents appends the events for an apply's outcome, and the engine's output, to the run directory of a
// saved plan. It does nothing if events has no run directory.
func (t *Task) appendOutcomeEvents(events eventLog, outcome ledger.Result, applyErr error, output string) error {
	if events.run == nil {
		return nil
	}
	event, message := savedplan.Succeeded, t.Plan.Counts.String()
	switch _, isRefused := errors.AsType[choudoufu.Refusal](applyErr); {
	case isRefused:
		event, message = savedplan.Failed, t.report.Note
	case errors.Is(applyErr, context.Canceled):
		event, message = savedplan.Cancelled, t.DescribeFailure()
	case applyErr != nil:
		event, message = savedplan.Failed, t.DescribeFailure()
	}
	errs := []error{events.appendEvent(event, message)}
	if outcome == ledger.InspectionRequired {
		errs = append(errs, events.appendEvent(savedplan.InspectionRequired, t.report.Note))
	} else if event == savedplan.Cancelled {
		const interrupted = "The apply was interrupted, and may have changed part of the root."
		errs = append(errs, events.appendEvent(savedplan.InspectionRequired, interrupted))
	}
	return errors.Join(append(errs, events.run.AppendLog(output))...)
}

// runTeardownCheck runs the root's teardown_check after a destroy. passed is nil if the root has none.
func (t *Task) runTeardownCheck(ctx context.Context, events eventLog) (passed *bool, output string) {
	if t.Root.TeardownCheck == "" {
		t.AddNote("Destroyed. The deletion is not verified, because teardown_check is not set.")
		return nil, ""
	}
	output, err := t.runScript(ctx, t.Root.TeardownCheck)
	event, message := savedplan.TeardownPassed, "Destroyed, and its teardown check passed."
	if err != nil {
		t.hasFailed, t.report.Status = true, result.RootFailed
		event = savedplan.TeardownFailed
		message = fmt.Sprintf("The engine's destroy succeeded, but its teardown check failed: %v.", err)
	}
	t.AddNote(message)
	t.failOnError(events.appendEvent(event, message))
	return new(err == nil), output
}

// runCompensation runs the Op's compensate command, if it has one, and returns the command's output. The root stays
// failed even if the command succeeds.
func (t *Task) runCompensation(ctx context.Context) (output string) {
	if t.session.Op.Compensate == nil {
		return ""
	}
	output, err := t.runScript(ctx, t.session.Op.Compensate.Command)
	if err != nil {
		t.AddNote(fmt.Sprintf("The compensation failed too: %v.", err))
	} else {
		t.AddNote("The compensation has run.")
	}
	return output
}

// readStateVersion returns the version ID of the state in an s3 backend's bucket, or "" if there is none.
func (t *Task) readStateVersion(ctx context.Context) string {
	if t.engineRoot.Backend.Type != "s3" {
		return ""
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stateVersionTimeout)
	defer cancel()
	version, err := t.readS3VersionID(ctx)
	if err != nil {
		t.session.Logf("%s: cannot read the state's S3 version ID, so it is not recorded: %v",
			t.Root.Name, t.session.RedactError(err))
	}
	return version
}

func (t *Task) readS3VersionID(ctx context.Context) (string, error) {
	env, err := t.session.buildEnvironment(ctx, t.Root)
	if err != nil {
		return "", err
	}
	config := t.engineRoot.Backend.Config
	address := backend.ResolveAddress("s3", config, t.Root.Workspace)
	bucket, err := objectstore.Open("s3://"+address.Store, objectstore.ParseEnviron(env).WithBackendConfig(config))
	if err != nil {
		return "", err
	}
	return bucket.GetVersionID(ctx, address.Object)
}
