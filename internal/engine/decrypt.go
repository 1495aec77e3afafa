package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// localBackendOverride is a file name that sorts after the root's own override files, so it takes precedence.
const localBackendOverride = "zzz_sluice_recovery_override.tf.json"

// decryptState returns the plaintext of state, which OpenTofu encrypted. The plaintext is needed because "state push"
// does not accept an encrypted state.
//
// Only "state pull" can print the plaintext. So decryptState replaces the root's backend with a local backend that
// holds state, runs "state pull", and restores the root's files. The command runs in the root's own directory, because
// the encryption settings can refer to keys, files and variables there.
func (r *Root) decryptState(ctx context.Context, state *UnsavedState) (plaintext []byte, err error) {
	directory, err := os.MkdirTemp(r.engine.scratchDir, "decrypt-")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(directory)) }()
	statePath := filepath.Join(directory, cmp.Or(r.workspace, defaultWorkspace), defaultStateFile)
	if err := os.MkdirAll(filepath.Dir(statePath), 0o700); err != nil {
		return nil, err
	}
	if err := os.WriteFile(statePath, state.Content, 0o600); err != nil {
		return nil, err
	}

	type object = map[string]any
	config := object{"path": statePath, "workspace_dir": directory}
	files := map[string]object{
		filepath.Join(r.workDir, localBackendOverride): {"terraform": object{"backend": object{"local": config}}},
		// Replace init's record of the backend too, so that a second init is not needed.
		getBackendRecordPath(r.workDir): {
			"version": 3, "backend": object{"type": "local", "config": config},
		},
	}
	for path, value := range files {
		restore, replaceErr := replaceWithJSON(path, value)
		if replaceErr != nil {
			return nil, replaceErr
		}
		defer func() { err = errors.Join(err, restore()) }()
	}
	plaintext, err = r.pullState(ctx, state.plan, environment{"TG_NO_AUTO_INIT=true"})
	if err == nil && plaintext == nil {
		err = errors.New("state pull printed no state for the temporary local backend")
	}
	if err != nil {
		return nil, fmt.Errorf("decrypting the state with the root's encryption settings: %w", err)
	}
	return plaintext, nil
}

// replaceWithJSON writes value to path as JSON. The returned function restores the file's previous content, or removes
// the file if it did not exist before.
func replaceWithJSON(path string, value any) (restore func() error, err error) {
	content, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	original, err := os.ReadFile(path)
	switch {
	case err == nil:
		restore = func() error { return os.WriteFile(path, original, 0o600) }
	case errors.Is(err, os.ErrNotExist):
		restore = func() error { return os.Remove(path) }
	default:
		return nil, err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	return restore, os.WriteFile(path, content, 0o600)
}
