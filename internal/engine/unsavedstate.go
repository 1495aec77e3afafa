package engine

import (
	"archive/zip"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// The summaries of the errors that both engines report about storing the state.
const (
	summarySaveFailed    = "Failed to save state"
	summaryPersistFailed = "Failed to persist state to backend"
	summaryFileFailed    = "Failed to create local state file"
	summaryUnlockFailed  = "Error releasing the state lock"
)

// erroredStateFile is where the engine writes a state that the backend refused.
const erroredStateFile = "errored.tfstate"

// exitPanic is the exit code of an engine that recovered a panic.
const exitPanic = 11

// ErrCrashed means that the engine panicked or was killed, so the backend may lack what the apply last changed.
var ErrCrashed = errors.New("the engine ended without saving its state")

// UnsavedState is the state after an apply, which the backend does not have.
type UnsavedState struct {
	// Content is the state as the engine wrote it, with all its secrets. It is nil if the engine wrote none.
	Content []byte `json:"-"`
	// Partial means that Content was written during a panic, or is incomplete. It is never pushed.
	Partial bool `json:"partial,omitempty"`
	// Applied means that the apply had no error except in storing the state.
	Applied bool      `json:"applied,omitempty"`
	Base    BaseState `json:"base"`
	// MinObjectCount is the number of managed resource instances below which the state counts as partial. It is set
	// only if the engine's output was lost.
	MinObjectCount int `json:"min_object_count,omitempty"`
	// Lock describes the state lock that the apply failed to release. It is nil if there is no such lock, or once that
	// lock is known to be released.
	Lock *LeakedLock `json:"lock,omitempty"`

	// plan has the apply's variables. It is nil for a state that was read from a file.
	plan *Plan
}

// LeakedLock identifies the state lock of an apply. The engine does not print the ID of its own lock.
type LeakedLock struct {
	// Who is USER@HOST, as the engine writes it. The lock was created between From and Until on that host's clock.
	Who   string    `json:"who"`
	From  time.Time `json:"from"`
	Until time.Time `json:"until"`
}

// UnsavedStateError is a failed apply whose state is not in the backend.
type UnsavedStateError struct {
	*Failure
	State *UnsavedState
}

func (e *UnsavedStateError) Unwrap() error { return e.Failure }

// preApplyState is what must be recorded before an apply in order to recover its state afterwards.
type preApplyState struct {
	plan      *Plan
	startTime time.Time
	// erroredFile describes the errored.tfstate of an earlier run, or is nil.
	erroredFile os.FileInfo
	readBase    func() BaseState
}

// capturePreApplyState records what is needed to recover the state if the apply of plan fails. An unencrypted plan file
// contains the prior state, so no command is needed. For an encrypted plan file, it runs "state pull".
func (r *Root) capturePreApplyState(ctx context.Context, plan *Plan) preApplyState {
	before := preApplyState{plan: plan, startTime: time.Now(), erroredFile: r.statErroredState()}
	before.readBase = func() BaseState { return readBaseFromPlan(plan.path) }
	if archive, err := zip.OpenReader(plan.path); err == nil {
		_ = archive.Close() // The file was only read.
		return before
	}
	if r.IsLive() {
		return before
	}
	// The plan file is encrypted, so read the state from the backend. Errors are ignored, because an empty base state
	// only makes decidePush refuse more often.
	content, _ := r.pullState(ctx, plan, nil)
	stored, _ := parseStateSnapshot(content)
	before.readBase = func() BaseState {
		return BaseState{
			Serial: stored.Serial, Stored: stored.hashObjects(), Refreshed: parsePriorState(plan.JSON).hashObjects(),
			ObjectCount: stored.countObjects(),
		}
	}
	return before
}

// readBaseFromPlan returns the [BaseState] of the unencrypted plan file at planFile, which contains the state from
// before and from after the refresh. It omits what it cannot read. That is safe: it only makes [decidePush] refuse more
// often.
func readBaseFromPlan(planFile string) BaseState {
	archive, err := zip.OpenReader(planFile)
	if err != nil {
		return BaseState{}
	}
	defer func() { _ = archive.Close() }()
	readSnapshot := func(name string) stateSnapshot {
		content, _ := fs.ReadFile(archive, name)
		parsed, _ := parseStateSnapshot(content)
		return parsed
	}
	stored, refreshed := readSnapshot("tfstate-prev"), readSnapshot("tfstate")
	return BaseState{
		Serial: refreshed.Serial, Stored: stored.hashObjects(), Refreshed: refreshed.hashObjects(),
		ObjectCount: refreshed.countObjects(),
	}
}

// classifyFailedApply returns the output and the error of a failed apply. before was captured before the apply started.
// The error is an [UnsavedStateError] if the backend lacks the new state, and wraps [ErrCrashed] if the engine panicked
// or was killed without leaving a state. Otherwise the error is failure.
func (r *Root) classifyFailedApply(
	before preApplyState, failure *Failure, result commandResult,
) (output string, err error) {
	if r.IsLive() {
		return failure.Output, failure
	}
	state := &UnsavedState{Content: r.readErroredState(before.erroredFile), plan: before.plan}
	if strings.Contains(result.formatText(), summaryFileFailed) {
		state.Content = extractPrintedState(result)
		failure.withholdOutput()
	}
	hasPanicked := r.hasEnginePanicked(failure, result)
	wasKilled := wasEngineKilled(failure, result)
	hasSaveFailed := failure.hasError(summarySaveFailed)
	if state.Content == nil && !hasSaveFailed {
		if hasPanicked || wasKilled {
			failure.cause = errors.Join(failure.cause, ErrCrashed)
		}
		return failure.Output, failure
	}

	// Also detect a panic that OpenTofu recovered. It then writes errored.tfstate and reports an ordinary save failure,
	// and only the text "Graph Traversal Panic" shows the difference.
	hasPanicked = hasPanicked || strings.Contains(result.formatText(), "Graph Traversal Panic")
	state.Partial = hasPanicked || !hasSaveFailed || !json.Valid(state.Content)
	// A unit never counts as applied, because Terragrunt skips its after hooks when the engine fails.
	state.Applied = failure.cause == nil && !wasKilled && !state.Partial && !r.target.Terragrunt &&
		hasOnlyStateErrors(failure)
	state.Base = before.readBase()
	for i, detail := range failure.Details {
		if detail.Summary == summaryPersistFailed {
			// Remove the engine's advice to push errored.tfstate, because the caller moves that file elsewhere.
			failure.Details[i].Detail = ""
		}
	}
	if wasKilled || failure.hasError(summaryUnlockFailed) {
		state.Lock = &LeakedLock{Who: getLockOwner(), From: before.startTime, Until: time.Now()}
	}
	return failure.Output, &UnsavedStateError{failure, state}
}

// extractPrintedState returns the state that the engine printed because it could not write errored.tfstate, or all
// the output if no complete state is found in it. It searches stderr too, where Terragrunt repeats the state.
func extractPrintedState(result commandResult) []byte {
	if content := findStateDocument(slices.Concat(result.stdout, []byte("\n"), result.stderr)); content != nil {
		return content
	}
	return slices.Concat(result.stdout, result.stderr)
}

// withholdOutput replaces f.Output with a notice, and clears the detail of each diagnostic. It is for an apply that
// printed its state, which contains secrets.
func (f *Failure) withholdOutput() {
	f.Output = "The apply's output is withheld, because the engine printed the state in it.\n"
	for i := range f.Details {
		f.Details[i].Detail = ""
	}
}

// hasEnginePanicked reports whether the engine panicked, according to the exit code in failure or a Go stack trace in
// result. For a Terragrunt unit the code exitPanic alone is not enough, because Terragrunt also forwards the exit code
// of a hook.
func (r *Root) hasEnginePanicked(failure *Failure, result commandResult) bool {
	return failure.exitCode == exitPanic && !r.target.Terragrunt || failure.exitCode > 1 && hasGoPanic(result)
}

// wasEngineKilled reports whether a signal killed the engine after it may have changed infrastructure. It returns false
// for an apply that was cancelled before it wrote to stdout, because the engine prints each change before it starts
// that change.
func wasEngineKilled(failure *Failure, result commandResult) bool {
	wasKilledUnderWrapper := failure.exitCode > 128 && bytes.Contains(result.stderr, []byte("signal: killed"))
	wasCancelledBeforeOutput := failure.cause != nil && len(result.stdout) == 0
	return (failure.exitCode < 0 || wasKilledUnderWrapper) && !wasCancelledBeforeOutput
}

// hasOnlyStateErrors reports whether the apply failed to save its state, and had no unrelated error.
func hasOnlyStateErrors(failure *Failure) bool {
	summaries := []string{summarySaveFailed, summaryPersistFailed, summaryFileFailed, summaryUnlockFailed}
	isOtherError := func(diagnostic Diagnostic) bool { return !slices.Contains(summaries, diagnostic.Summary) }
	return failure.hasError(summarySaveFailed) && !slices.ContainsFunc(failure.Diagnostics, isOtherError)
}

// statErroredState returns the metadata of errored.tfstate in the working directory, or nil if there is no such file.
func (r *Root) statErroredState() os.FileInfo {
	info, _ := os.Stat(filepath.Join(r.workDir, erroredStateFile))
	return info
}

// readErroredState returns the content of errored.tfstate, or nil if that file is missing or empty. before, unless nil,
// is the file's metadata from before the apply. If the modification time has not changed since then, the file is from
// an earlier run, and the result is nil.
func (r *Root) readErroredState(before os.FileInfo) []byte {
	after := r.statErroredState()
	if after == nil || before != nil && after.ModTime().Equal(before.ModTime()) {
		return nil
	}
	content, err := os.ReadFile(filepath.Join(r.workDir, erroredStateFile))
	if err != nil || len(content) == 0 {
		return nil
	}
	return content
}

// RemoveErroredState deletes the engine's errored.tfstate if that file has the content of state. Call it only after
// storing another copy of state.
func (r *Root) RemoveErroredState(state *UnsavedState) error {
	if content := r.readErroredState(nil); content == nil || !slices.Equal(content, state.Content) {
		return nil
	}
	return os.Remove(filepath.Join(r.workDir, erroredStateFile))
}

// getLockOwner returns USER@HOST, which an engine started by this process writes as [Lock.Who]. A part that cannot be
// determined is left empty, as the engine leaves it.
func getLockOwner() string {
	account, _ := user.Current()
	host, _ := os.Hostname()
	return cmp.Or(account, new(user.User)).Username + "@" + host
}
