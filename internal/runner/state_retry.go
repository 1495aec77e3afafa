package runner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v6"

	"github.com/sluice-ci/sluice/internal/engine"
	"github.com/sluice-ci/sluice/internal/recovery"
	"github.com/sluice-ci/sluice/internal/runner/disclosure"
	"github.com/sluice-ci/sluice/internal/textutil"
)

const (
	// stateRetryVariable overrides defaultStateRetryPeriod.
	stateRetryVariable      = "SLUICE_STATE_RETRY"
	defaultStateRetryPeriod = 5 * time.Minute
	maxStateRetryInterval   = 15 * time.Second
	// statePushTimeout limits one attempt, so that a connection that hangs does not use up the period.
	statePushTimeout = 2 * time.Minute
	// maxUnsavedAddresses limits the size of the ledger's record.
	maxUnsavedAddresses = 1000
)

// errStateUnsaved means that the backend does not have the state that an apply produced.
var errStateUnsaved = errors.New("the new state is not in the backend")

// retryStateWrite retries storing the state that the backend rejected during an apply, and keeps a recovery file until
// that succeeds. It returns the apply's remaining error, which is nil if storing the state was the only failure. If the
// backend still lacks the state, the error wraps errStateUnsaved.
func (t *Task) retryStateWrite(ctx context.Context, applyErr *engine.UnsavedStateError, recorder Recorder) error {
	s, name, state := t.session, t.Root.Name, applyErr.State
	var remainingErr error = applyErr.Failure
	if state.Applied {
		remainingErr = nil
	}
	// Write the recovery file before retrying, because the job can be killed at any time during the retries.
	header := t.newRecoveryHeader(recorder.GetStartedID(), classifyApply(s.Intent, remainingErr), state)
	file, fileNote := t.writeRecoveryFile(header)
	s.Logf("%s: %v. %s", name, errStateUnsaved, fileNote)
	unsaved := NewUnsavedState(header, file)
	unsaved.AddressCount = len(t.listChangedAddresses())
	recordUnsaved := sync.OnceValue(func() error { return recorder.RecordUnsaved(ctx, unsaved) })
	// If ctx is cancelled, record the unsaved state immediately instead of after the last attempt, because a CI runner
	// kills the job soon after a cancellation. A later call of recordUnsaved below returns the error.
	stopWatchingCancel := context.AfterFunc(ctx, func() { _ = recordUnsaved() })

	pushErr := t.pushStateWithRetry(context.WithoutCancel(ctx), state)
	if isCancelled := !stopWatchingCancel(); isCancelled || pushErr != nil {
		if err := recordUnsaved(); err != nil {
			s.Logf("%s: cannot record the unsaved state in the ledger: %v", name, s.RedactError(err))
		}
	}
	if pushErr != nil {
		step := recovery.Step{Root: name, File: file.Path, IsPartial: state.Partial, IsInLedger: header.Started != ""}
		if file.Encrypted {
			// Show only the base name, because the user downloads the artifact to another machine.
			step.File = unsaved.File
		}
		t.AddNote(fmt.Sprintf("%s The apply planned to change %s. %s",
			fileNote, textutil.JoinNames(unsaved.Addresses), step))
		// Include pushErr only as text. If it were wrapped, the report would show its diagnostics instead of the
		// apply's.
		return fmt.Errorf("%w: %s (%w)", errStateUnsaved, t.DescribeStateError(pushErr), applyErr.Failure)
	}
	if file.Path != "" {
		if err := os.Remove(file.Path); err != nil {
			s.Logf("%s: cannot delete the recovery file, which is no longer needed: %v; delete it manually", name, err)
		}
	}
	t.AddNote("The backend refused the new state at first, and a retry stored it.")
	return remainingErr
}

// pushStateWithRetry pushes state to the backend, and retries until the retry period ends. It does not retry a conflict
// or a partial state. It returns the last attempt's error. Each attempt gets new credentials.
func (t *Task) pushStateWithRetry(ctx context.Context, state *engine.UnsavedState) error {
	period, err := parseRetryPeriod(os.Getenv(stateRetryVariable))
	if err != nil {
		t.session.Logf("%v; using %s", err, period)
	}
	intervals := backoff.NewExponentialBackOff()
	intervals.InitialInterval, intervals.MaxInterval = min(time.Second, period/10), maxStateRetryInterval
	deadline, attempt := time.Now().Add(period), 0
	logAttempt := func(err error, _ time.Duration) {
		t.session.Logf("%s: attempt %d to store the state failed; retrying for another %s: %s",
			t.Root.Name, attempt, time.Until(deadline).Round(time.Second), t.DescribeStateError(err))
	}
	var pushErr error
	_, _ = backoff.Retry(ctx, func() (struct{}, error) { // Its error only wraps pushErr.
		attempt++
		attemptCtx, cancel := context.WithTimeout(ctx, statePushTimeout)
		defer cancel()
		pushErr = t.engineRoot.PushState(attemptCtx, state)
		if period == 0 || errors.Is(pushErr, engine.ErrStateConflict) || errors.Is(pushErr, engine.ErrPartialState) {
			return struct{}{}, backoff.Permanent(pushErr)
		}
		return struct{}{}, pushErr
	}, backoff.WithBackOff(intervals), backoff.WithMaxElapsedTime(period), backoff.WithNotify(logAttempt))
	return pushErr
}

// parseRetryPeriod parses text, the value of stateRetryVariable, as a duration. It returns defaultStateRetryPeriod if
// text is empty, and both that default and an error if text is invalid. A period of zero allows one attempt.
func parseRetryPeriod(text string) (time.Duration, error) {
	if text == "" {
		return defaultStateRetryPeriod, nil
	}
	period, err := time.ParseDuration(text)
	if err != nil || period < 0 {
		return defaultStateRetryPeriod, fmt.Errorf("%s is %q, expected a duration such as 10m",
			stateRetryVariable, text)
	}
	return period, nil
}

// PushState pushes a recovered state to the backend of an initialized root, without force.
func (t *Task) PushState(ctx context.Context, state *engine.UnsavedState) error {
	if err := t.linkLocalState(true); err != nil {
		return err
	}
	defer t.MarkStateInUse()()
	// Ignore cancellation, because an interrupted push can leave the state locked.
	return t.engineRoot.PushState(context.WithoutCancel(ctx), state)
}

// plainErrorLine matches the errors that the engine's state commands print. No line of a state starts like one.
var plainErrorLine = textutil.LazyPattern(`(?m)^(Failed to|Error:?) .{0,300}`)

// DescribeStateError returns the masked text of err. For an engine failure it appends the first error line of the
// engine's output, which holds the backend's response, with its values withheld.
func (t *Task) DescribeStateError(err error) string {
	policy := t.getDisclosurePolicy()
	text := policy.MaskValues(err.Error())
	failure, isEngineFailure := errors.AsType[*engine.Failure](err)
	if !isEngineFailure {
		return text
	}
	if cause := plainErrorLine().FindString(failure.Output); cause != "" {
		return text + ": " + disclosure.WithholdValues(policy.MaskValues(cause), policy.Vocabulary)
	}
	return text
}
