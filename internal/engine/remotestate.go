package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// RemoteState is the configuration of a terraform_remote_state data source.
type RemoteState struct {
	Backend, Workspace string
	Config             map[string]json.RawMessage
}

// WorkingDirectory returns the directory in which the engine runs: the root's own, or Terragrunt's copy of its module.
func (r *Root) WorkingDirectory() string { return r.workDir }

// ReadRemoteOutputs reads the outputs of state with the root's credentials, and without taking a lock. Unlike the data
// source, it reports which outputs are sensitive.
func (r *Root) ReadRemoteOutputs(ctx context.Context, state RemoteState) (map[string]Output, error) {
	directory, err := os.MkdirTemp(r.engine.scratchDir, "remote-state-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(directory) }() // If this fails, Engine.Close removes the directory.
	backend := map[string]any{state.Backend: state.resolveConfig(r.workDir)}
	source, err := json.Marshal(map[string]any{"terraform": map[string]any{"backend": backend}})
	if err != nil {
		return nil, err
	}
	if err := os.WriteFile(filepath.Join(directory, "backend.tf.json"), source, 0o600); err != nil {
		return nil, err
	}
	env, err := r.target.GetEnvironment(ctx)
	if err != nil {
		return nil, err
	}
	// Remove the TF_CLI_ARGS variables, because they are meant for the root. A -backend-config flag in them would
	// select the root's own state.
	env = slices.DeleteFunc(slices.Clone(env), func(entry string) bool {
		return strings.HasPrefix(entry, "TF_CLI_ARGS")
	})
	env = environment(env).withAutomationSettings(cmp.Or(state.Workspace, defaultWorkspace))
	// Run init only to configure the backend, and ignore its error. -plugin-dir names a directory without providers, so
	// init fails instead of downloading providers that the output command does not need. If init could not configure
	// the backend, the output command fails too.
	_, _ = r.engine.runOutsideRoot(ctx, directory, env, "init", "-input=false", "-no-color", "-plugin-dir="+directory)
	result, err := r.engine.runOutsideRoot(ctx, directory, env, buildJSONArgs("output")...)
	if err != nil {
		return nil, err
	}
	return decodeOutputs(result)
}

// resolveConfig returns a copy of s.Config. For the local backend, it makes the settings path and workspace_dir
// absolute. They are resolved against directory, where the engine evaluates the data source.
func (s RemoteState) resolveConfig(directory string) map[string]json.RawMessage {
	config := map[string]json.RawMessage{}
	maps.Copy(config, s.Config)
	if s.Backend != "local" {
		return config
	}
	for key, path := range map[string]string{"path": defaultStateFile, "workspace_dir": defaultWorkspaceDir} {
		_ = json.Unmarshal(config[key], &path) // An absent or null value leaves the default.
		if !filepath.IsAbs(path) {
			// Concatenate the paths, because filepath.Join would remove ".." lexically, which is wrong if directory
			// contains a symbolic link.
			path = directory + string(filepath.Separator) + path
		}
		config[key], _ = json.Marshal(path)
	}
	return config
}
