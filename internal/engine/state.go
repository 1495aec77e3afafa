package engine

import (
	"archive/zip"
	"context"
	"encoding/json"
	"io/fs"
)

// Output is one of a root's output values.
type Output struct {
	Value     json.RawMessage `json:"value"`
	Sensitive bool            `json:"sensitive"`
}

// ShowState returns the current state in the format of show -json. It returns an error for a live root.
func (r *Root) ShowState(ctx context.Context) ([]byte, error) {
	if r.IsLive() {
		// Return an error instead of an empty state, from which the caller would conclude that the root has no secrets.
		return nil, errNoState
	}
	result, err := r.runEngine(ctx, buildJSONArgs("show"))
	if err != nil {
		return nil, err
	}
	return extractJSON("show", result)
}

// ReadOutputs returns the output values in the current state.
func (r *Root) ReadOutputs(ctx context.Context) (map[string]Output, error) {
	result, err := r.runEngine(ctx, buildJSONArgs("output"))
	if err != nil {
		return nil, err
	}
	return decodeOutputs(result)
}

// decodeOutputs decodes the result of output -json.
func decodeOutputs(result commandResult) (map[string]Output, error) {
	document, err := extractJSON("output", result)
	if err != nil {
		return nil, err
	}
	var outputs map[string]Output
	if json.Unmarshal(document, &outputs) != nil {
		return nil, &Failure{Command: "output", reason: "the printed JSON does not map output names to outputs"}
	}
	return outputs, nil
}

// ReadStateFile returns the state as the backend stores it, decrypted. It starts no provider, and returns an error for
// a live root.
func (r *Root) ReadStateFile(ctx context.Context) ([]byte, error) {
	if r.IsLive() {
		return nil, errNoState
	}
	result, err := r.runEngine(ctx, []string{"state", "pull"})
	return result.stdout, err
}

// ReadPreviousState returns the state file that plan was made from, before the refresh. If it cannot read that state
// from the plan file, for example because the file is encrypted, it returns the backend's current state.
func (r *Root) ReadPreviousState(ctx context.Context, plan *Plan) ([]byte, error) {
	// An unencrypted plan file is a zip archive that contains this state. Reading it there saves a command.
	if archive, err := zip.OpenReader(plan.path); err == nil {
		defer func() { _ = archive.Close() }()
		if state, err := fs.ReadFile(archive, "tfstate-prev"); err == nil {
			return state, nil
		}
	}
	return r.ReadStateFile(ctx)
}
