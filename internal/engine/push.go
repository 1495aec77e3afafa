package engine

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"time"
)

// ErrPartialState means that a state is not pushed, because it may lack objects that the backend's state has.
var ErrPartialState = errors.New("the engine left a partial state, which may lack resources and so is not pushed")

// leakedLockTimeout applies to a backend that reports only a lock's ID. For this long after an apply has ended, such a
// lock is assumed to be the one that the apply failed to release.
const leakedLockTimeout = 10 * time.Minute

// PushState makes one attempt to store state in the backend, without -force. If the apply that produced state still
// holds the state lock, PushState releases that lock and pushes again. [ErrStateConflict] and [ErrPartialState] are
// permanent; after any other error the caller may try again.
func (r *Root) PushState(ctx context.Context, state *UnsavedState) error {
	if state.Partial {
		return ErrPartialState
	}
	plaintext, unsaved, err := r.decodeUnsavedState(ctx, state)
	if err != nil {
		return err
	}
	if unsaved.countObjects() < state.MinObjectCount {
		return ErrPartialState
	}
	err = r.pushIfSafe(ctx, plaintext, unsaved, state)
	failure, isFailure := errors.AsType[*Failure](err)
	if !isFailure {
		return err
	}
	holder, isLocked := failure.FindLock()
	if !isLocked || !state.Lock.matchesHolder(holder, time.Now()) {
		if isLocked && holder.ID != "" {
			state.Lock = nil // Another process holds the lock, so the apply's lock has been released.
		}
		return err
	}
	if err := r.Unlock(ctx, holder.ID); err != nil {
		return fmt.Errorf(`cannot release the failed apply's state lock %s (use "sluice unlock ROOT"): %w`,
			holder.ID, err)
	}
	state.Lock = nil
	return r.pushIfSafe(ctx, plaintext, unsaved, state)
}

// decodeUnsavedState returns the content of state, decrypted if necessary, and its parsed form.
func (r *Root) decodeUnsavedState(
	ctx context.Context, state *UnsavedState,
) (plaintext []byte, parsed stateSnapshot, err error) {
	parsed, err = parseStateSnapshot(state.Content)
	if err != nil || parsed.EncryptionVersion == "" {
		return state.Content, parsed, err
	}
	if plaintext, err = r.decryptState(ctx, state); err != nil {
		return nil, stateSnapshot{}, err
	}
	parsed, err = parseStateSnapshot(plaintext)
	return plaintext, parsed, err
}

// pushIfSafe reads the backend's state, and runs "state push" with plaintext if [decidePush] allows it. plaintext is
// the decrypted content of state, and unsaved is its parsed form. If the backend already has that content but the apply
// may still hold the state lock (state.Lock is set), it pushes the backend's state back unchanged. That push fails if
// the lock is held, and its error identifies the holder.
func (r *Root) pushIfSafe(ctx context.Context, plaintext []byte, unsaved stateSnapshot, state *UnsavedState) error {
	remoteContent, err := r.pullState(ctx, state.plan, nil)
	if err != nil {
		return err
	}
	remote, err := parseStateSnapshot(remoteContent)
	if err != nil {
		return fmt.Errorf("reading the backend's state: %w", err)
	}
	needsPush, err := decidePush(unsaved, remote, state.Base)
	if err != nil || !needsPush && state.Lock == nil {
		return err
	}
	if !needsPush {
		// Pushing the backend's own state changes nothing, but reports who holds the lock.
		plaintext = remoteContent
	}
	statePath, err := r.engine.writePrivateFile("*.tfstate", plaintext)
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(statePath) }() // If this fails, Engine.Close removes the file.
	// Do not wait for the state lock, because its holder could write a new state between the check above and the push.
	_, err = r.runEngineForPlan(ctx, state.plan, []string{"state", "push", "-no-color", "-lock-timeout=0s", statePath})
	return err
}

// pullState runs "state pull", and returns the backend's state in plaintext, or nil if the backend has none. extraEnv
// is added to the command's environment. The command uses the variables of plan, or the root's variables if plan is
// nil.
func (r *Root) pullState(ctx context.Context, plan *Plan, extraEnv environment) ([]byte, error) {
	cmd := r.newCommand([]string{"state", "pull", "-no-color"})
	cmd.plan = plan
	cmd.env = extraEnv
	result, err := r.runCommand(ctx, cmd.subcommand, cmd)
	if err != nil {
		return nil, err
	}
	content := findStateDocument(result.stdout)
	if content == nil && bytes.Contains(result.stdout, []byte(`"lineage"`)) {
		return nil, errors.New("state pull printed a state that cannot be separated from its other output; " +
			"make any Terragrunt hook or engine wrapper print to stderr instead of stdout, and try again")
	}
	return content, nil
}

// matchesHolder reports whether holder, the current state lock, is the lock l that the apply failed to release. It
// returns false if l is nil. If the backend reports only the lock's ID, holder matches as long as now is less than
// leakedLockTimeout after the apply ended.
func (l *LeakedLock) matchesHolder(holder Lock, now time.Time) bool {
	switch {
	case l == nil || holder.ID == "":
		return false
	case holder.Who == "":
		// The http backend may report only the ID. Assume that a lock seen soon after the apply is the apply's own,
		// because the ledger prevents other runs from applying the root during that time.
		return now.Before(l.Until.Add(leakedLockTimeout))
	}
	// Truncate l.From, because some backends store the lock's creation time in whole seconds.
	createdByApply := !holder.Created.Before(l.From.Truncate(time.Second)) && !holder.Created.After(l.Until)
	return holder.Who == l.Who && holder.Operation == "OperationTypeApply" && createdByApply
}
