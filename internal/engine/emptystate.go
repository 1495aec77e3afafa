package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/internal/textutil"
)

// This file initialises a read-only root without creating its state.
//
// An engine creates an empty state as soon as it opens a missing one. The gcs, azurerm and kubernetes backends do so in
// every workspace. The s3, pg, consul, cos and oss backends do so in every workspace except the default one. A
// read-only root therefore detects a missing state either without opening it, or from a failed attempt to create it.
// The root then runs on an empty local state.

// emptyStateFile is the file name of the empty local state that replaces a missing state. The file is never written.
const emptyStateFile = "sluice-empty.tfstate"

var (
	// These errors report a failure to take the state lock. During init, the gcs, azurerm and kubernetes backends take
	// that lock only in order to create a missing state.
	stateCreationErrorPattern = textutil.LazyPattern(`writing\s+"gs://[^"]+\.tflock"\s+failed|` +
		`failed\s+to\s+lock\s+azure\s+state|cannot\s+(get|create|update)\s+resource\s+"leases"`)
	// Init reports these errors only after it has configured and recorded the backend.
	stateAccessErrorPattern = textutil.LazyPattern(`Error (loading|refreshing) state`)
	missingWorkspacePattern = textutil.LazyPattern(`Currently selected workspace`)
	missingStateFilePattern = textutil.LazyPattern(`No state file was found`)
)

// isStateCreationRefused reports whether output shows that a state is missing and could not be created.
func isStateCreationRefused(output string) bool {
	return stateCreationErrorPattern().MatchString(output)
}

// mayCreateRemoteState reports whether init might create a missing state in a remote backend. For a Terragrunt unit it
// assumes so, because the unit's backend is not known until Terragrunt has generated the unit's files. The exception is
// a unit on Windows, where [Root.canApplySettings] is false and Sluice cannot prevent the creation.
func (r *Root) mayCreateRemoteState() bool {
	if r.target.Terragrunt {
		return r.canApplySettings()
	}
	return !r.config.hasRemoteService && !slices.Contains([]string{"", "local", "http"}, r.config.backendType)
}

// initReadOnly initialises the root without creating its state. If the remote state does not exist, it sets
// r.hasEmptyState and redirects the engine to an empty local state.
func (r *Root) initReadOnly(ctx context.Context, options initOptions) error {
	proxy, err := r.startGCSReadOnlyProxy(ctx)
	if err != nil {
		return err
	}
	defer proxy.close()
	options.env = proxy.env
	isMissing, err := r.initIfStateExists(ctx, options)
	if err != nil || !isMissing {
		return err
	}
	record, err := r.readBackendRecord()
	if err != nil {
		return err
	}
	if r.Backend, err = readBackend(r.workDir, r.target.Workspace); err != nil {
		return err
	}
	if r.target.Terragrunt {
		r.disableAutoInit()
	}
	exists, err := r.findUnlistedState(ctx, record, options)
	if err != nil {
		return err
	}
	r.hasEmptyState = !exists && r.Backend.Type != "local"
	if r.hasEmptyState {
		record = record.withBackend("local", map[string]any{
			"path":          filepath.Join(r.engine.scratchDir, emptyStateFile),
			"workspace_dir": filepath.Join(r.engine.scratchDir, "empty-workspaces"),
		})
	}
	if err := r.writeBackendRecord(record); err != nil {
		return err
	}
	r.reusesBackendRecord = true
	return r.runInit(ctx, options)
}

// initIfStateExists initialises the root if its workspace has a state. If the state appears to be missing, it only
// writes the [backendRecord], and returns isMissing as true.
func (r *Root) initIfStateExists(ctx context.Context, options initOptions) (isMissing bool, err error) {
	if err := os.Remove(r.getWorkspaceFile()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	options.workspace = r.workspace
	err = r.runInit(ctx, options)
	output := getFailureOutput(err)
	selectedWorkspace, _ := os.ReadFile(r.getWorkspaceFile())
	switch {
	case len(selectedWorkspace) == 0:
		// No workspace file was written, so Terragrunt failed before it started the unit's own engine. A missing state
		// in the output therefore belongs to a dependency.
		if failure, isFailure := errors.AsType[*Failure](err); isFailure && isStateCreationRefused(output) {
			failure.MissingUpstream = true
		}
		return false, err
	// Init failed because the workspace does not exist, and so has not recorded the backend yet.
	case missingWorkspacePattern().MatchString(output):
		return true, r.recordBackend(ctx, options)
	// Init did not find the root's workspace, and fell back to the default workspace.
	case strings.TrimSpace(string(selectedWorkspace)) == defaultWorkspace && r.workspace != defaultWorkspace:
		return true, ignoreStateAccessError(err)
	case isStateCreationRefused(output):
		return true, nil
	}
	return false, err
}

// recordBackend runs init in the default workspace, so that init writes the [backendRecord]. It ignores a failure to
// load the default workspace's state.
func (r *Root) recordBackend(ctx context.Context, options initOptions) error {
	options.workspace = defaultWorkspace
	return ignoreStateAccessError(r.runInit(ctx, options))
}

// ignoreStateAccessError returns nil if err is an init failure to load or refresh the state, and otherwise err.
func ignoreStateAccessError(err error) error {
	if stateAccessErrorPattern().MatchString(getFailureOutput(err)) {
		return nil
	}
	return err
}

// findUnlistedState reports whether the root's workspace has a state, although the backend did not list that workspace.
// It temporarily rewrites record, the root's backend record, so that the default workspace reads the state in question,
// and then runs "state list". For a backend that always lists every workspace (see [getWorkspaceKey]), it returns false
// immediately. It returns an error if the backend denies the read.
func (r *Root) findUnlistedState(ctx context.Context, record backendRecord, options initOptions) (bool, error) {
	attribute, key := getWorkspaceKey(r.Backend.Type, record.Backend.Config, r.workspace)
	if attribute == "" {
		return false, nil
	}
	config := maps.Clone(record.Backend.Config)
	config[attribute] = key
	if err := r.writeBackendRecord(record.withBackend(record.Backend.Type, config)); err != nil {
		return false, err
	}
	options.workspace = defaultWorkspace
	r.reusesBackendRecord = true
	// Run init first, because "state list" needs the state's providers to be installed. Neither command creates a state
	// in the default workspace.
	err := r.runInit(ctx, options)
	if err == nil {
		err = r.runStateList(ctx, options)
	}
	r.reusesBackendRecord = false
	restoreErr := r.writeBackendRecord(record)
	if missingStateFilePattern().MatchString(getFailureOutput(err)) {
		return false, restoreErr
	}
	return true, cmp.Or(err, restoreErr)
}

// runStateList runs "state list", which fails if the selected workspace has no state. If the command fails because a
// dependency has no outputs yet, runStateList runs it again without Terragrunt.
func (r *Root) runStateList(ctx context.Context, options initOptions) error {
	args := []string{"state", "list", "-no-color"}
	cmd, err := r.newCommandWithSettings(args, options.engineSettings)
	if err != nil {
		return err
	}
	cmd.placeholderProviders = options.servedProviders
	_, err = r.runCommand(ctx, "state list", cmd)
	if failure, isFailure := errors.AsType[*Failure](err); !isFailure || !failure.MissingUpstream {
		return err
	}
	// Try again without Terragrunt, because the unit may allow mock outputs only for init and plan.
	cmd, err = r.applySettings(r.newBareCommand(args), options.engineSettings)
	if err == nil {
		_, err = r.runCommand(ctx, "state list", cmd)
	}
	return err
}

// withBackend returns a copy of the record that redirects the engine to another backend.
func (b backendRecord) withBackend(backendType string, config map[string]any) backendRecord {
	b.IsRedirected = true
	b.Backend.Type, b.Backend.Config = backendType, config
	return b
}

// getWorkspaceKey returns the backend setting that selects the state of workspace without switching to that workspace.
// If the setting named attribute is changed to key, the backend's default workspace reads that state. config holds the
// current settings of the backend, whose type is backendType.
//
// The caller needs this for three backends whose list of workspaces can be incomplete. OpenTofu's s3 backend treats a
// denied listing as an empty list, consul omits the keys that its ACL hides, and cos lists only the first page. Every
// other backend returns a complete list or an error. For those backends, and for the default workspace, both results
// are empty.
func getWorkspaceKey(backendType string, config map[string]any, workspace string) (attribute, key string) {
	getString := func(name, fallback string) string {
		if value, isSet := config[name].(string); isSet {
			return value
		}
		return fallback
	}
	switch {
	case workspace == defaultWorkspace:
	case backendType == "s3":
		return "key", path.Join(getString("workspace_key_prefix", "env:"), workspace, getString("key", ""))
	case backendType == "consul":
		return "path", getString("path", "") + "-env:" + workspace
	case backendType == "cos":
		return "key", path.Join(workspace, getString("key", "terraform.tfstate"))
	}
	return "", ""
}

// disableAutoInit sets TG_NO_AUTO_INIT for the root's later commands, so that Terragrunt does not run init and
// configure the real backend again.
func (r *Root) disableAutoInit() {
	getEnvironment := r.target.GetEnvironment
	r.target.GetEnvironment = func(ctx context.Context) ([]string, error) {
		env, err := getEnvironment(ctx)
		return environment(env).withValue("TG_NO_AUTO_INIT", "true"), err
	}
}

// backendRecord is the file in which init records the backend. Other commands use the recorded settings for as long as
// Hash matches the backend block. Sluice can therefore change the backend by editing this file, without editing the
// root's configuration.
type backendRecord struct {
	Version       int    `json:"version"`
	EngineVersion string `json:"terraform_version,omitempty"`
	// IsRedirected is set if Sluice has replaced the recorded backend. The engines ignore this field.
	IsRedirected bool `json:"sluice_redirected,omitempty"`
	Backend      struct {
		Type   string         `json:"type"`
		Config map[string]any `json:"config"`
		Hash   json.Number    `json:"hash"`
	} `json:"backend"`
}

// readBackendRecord reads the root's [backendRecord]. It returns an error if the file is missing or names no backend.
func (r *Root) readBackendRecord() (backendRecord, error) {
	var record backendRecord
	err := readJSONFile(getBackendRecordPath(r.workDir), &record)
	if err == nil && record.Backend.Type == "" {
		err = fmt.Errorf("root %q: workspace %q has no state, and init recorded no backend; apply the root once",
			r.target.Name, r.workspace)
	}
	return record, err
}

func (r *Root) writeBackendRecord(record backendRecord) error {
	data, err := json.Marshal(record)
	if err != nil {
		return err
	}
	return os.WriteFile(getBackendRecordPath(r.workDir), data, 0o600)
}

// discardEmptyStateRecord removes the root's [backendRecord] if an earlier read-only run redirected it, because init
// would accept that record as current. Such a record can remain in a Terragrunt unit's download directory, which can
// outlast a run.
func (r *Root) discardEmptyStateRecord() error {
	record, _ := r.readBackendRecord() // Ignore an unreadable record here, because init reports it.
	if !record.IsRedirected {
		return nil
	}
	return os.Remove(getBackendRecordPath(r.workDir))
}
