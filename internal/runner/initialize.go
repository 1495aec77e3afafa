package runner

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/sluice-ci/sluice/internal/engine"
	"github.com/sluice-ci/sluice/internal/roots/backend"
	"github.com/sluice-ci/sluice/internal/runner/workdir"
	"github.com/sluice-ci/sluice/ops/spec"
)

// Init initializes the root, for its own plan or for a dependent root's, and returns the engine's handle on it. Later
// calls return the cached result. The engine must be started.
func (t *Task) Init(ctx context.Context) (*engine.Root, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.engineRoot != nil || t.initErr != nil {
		return t.engineRoot, t.initErr
	}
	if err := t.Source.fetchInputs(ctx, t.Root); err != nil {
		return nil, err
	}
	if t.Root.Err != nil {
		return nil, t.Root.Err
	}
	// Mask the values of the root's sensitive variables. Use the root from the source tree's snapshot, because t.Root
	// may lack the untracked variable files.
	onDisk := t.Source.Snapshot.GetRoot(t.Root.Name)
	t.session.Masks.Add(onDisk.ListSensitiveValues(os.Environ(), t.session.Project.Spec.Mask.Variables)...)
	t.engineRoot, t.initErr = t.initInPrivateDirectory(ctx)
	if t.initErr == nil {
		t.location = resolveStateLocation(t.engineRoot.Backend, t.Root.Workspace)
	}
	return t.engineRoot, t.initErr
}

// ClearInitError discards the cached error of [Task.Init], so that the next call runs init again. The earlier init may
// have failed only because it ran too early, when a root in an earlier wave requested this root's outputs.
func (t *Task) ClearInitError() { t.initErr = nil }

// resolveStateLocation returns the location at which a backend stores the state of workspace. The parameter state is
// that backend's configuration. It returns "" if the location cannot be resolved. It also returns "" for a local state
// file, whose path depends on the path of the checkout.
func resolveStateLocation(state engine.Backend, workspace string) string {
	if location, ok := backend.ResolveLocation(state.Type, state.Config, workspace); ok && state.StateFile == "" {
		return location
	}
	return ""
}

// initInPrivateDirectory runs the engine's init in a private working directory for the root. It falls back to
// initInCheckout if the root's state, or that of a Terragrunt dependency, can be found only from the checkout's path.
func (t *Task) initInPrivateDirectory(ctx context.Context) (*engine.Root, error) {
	s, files := t.session, &t.files
	if err := t.Source.ensureWorkdirFactory(); err != nil {
		return nil, err
	}
	if t.dependsOnUnitInCheckout(ctx) {
		return t.initInCheckout(ctx)
	}
	for _, name := range t.Root.DependsOn {
		// Create each upstream root's working directory, because its outputs can contain absolute paths into it. An
		// error is ignored here, because the upstream root's init reports it.
		_ = t.getSibling(name).ensureWorkingDirectory(ctx)
	}
	if err := t.ensureWorkingDirectory(ctx); err != nil {
		return nil, err
	}
	if files.runsInCheckout {
		return t.initInCheckout(ctx)
	}
	engineRoot, err := s.engine.Init(ctx, t.newTarget(ctx))
	if err != nil {
		return nil, err
	}
	if isLocatedByPath(engineRoot.Backend, files.directory) {
		return t.initInCheckout(ctx)
	}
	// If the root runs external programs, copy more of the checkout into its working directory, because a program can
	// use any path. This is checked after init, because a downloaded module can run programs too.
	if !files.isRestored && engineRoot.RunsPrograms() {
		if err := files.directory.AllowPrograms(); err != nil {
			return nil, fmt.Errorf("preparing the working directory of root %q for external programs: %w",
				t.Root.Name, err)
		}
	}
	if s.Purpose.canApply() {
		files.directory.MarkInitialized()
	}
	if s.Purpose == ForManualApply {
		files.archiver = files.directory.NewArchiver()
	}
	return engineRoot, files.directory.LinkState(engineRoot.Backend.StateFile, false)
}

// stateKeySettings are the backend settings that can hold a state's whole name.
var stateKeySettings = []string{"key", "prefix", "path", "workspace_key_prefix"}

// isLocatedByPath reports whether the state's location is derived from the path of directory, a private working
// directory. If it is, the engine would find no state there, and would create every resource again. It returns true for
// a state file in Terragrunt's cache, whose path is derived from the directory's path. It returns false for other state
// files inside directory, because those are linked to the files in the checkout.
func isLocatedByPath(state engine.Backend, directory *workdir.Directory) bool {
	if state.StateFile != "" {
		original := directory.ToOriginalPath(state.StateFile)
		return workdir.IsInTerragruntCache(original) || directory.IsNamedIn(original)
	}
	for key, value := range state.Config {
		// Ignore a setting that is only the path of a file in directory, such as a credentials file or a certificate,
		// because it does not affect the state's location.
		isFile := directory.ToOriginalPath(value) != value && !slices.Contains(stateKeySettings, key)
		if directory.IsNamedIn(value) && !isFile {
			return true
		}
	}
	return false
}

func (t *Task) newTarget(ctx context.Context) engine.Target {
	s, root := t.session, t.Root
	vars := t.resolveAvailableVars(ctx)
	repositoryDirs := []string{t.Source.dir}
	directory := t.files.getDirectory()
	if directory != nil {
		repositoryDirs = append(repositoryDirs, directory.TopPath())
	}
	return engine.Target{
		Name:                   root.Name,
		Dir:                    t.getWorkingDirectory(),
		Workspace:              root.Workspace,
		Terragrunt:             root.IsTerragruntUnit,
		VarFiles:               root.VarFiles,
		Vars:                   vars,
		BackendConfig:          root.BackendConfig,
		Upgrade:                s.Op.Upgrade,
		Reconfigure:            s.Op.Reconfigure,
		ReadOnly:               !s.Purpose.canApply(),
		RepositoryDirs:         repositoryDirs,
		SourceInInputs:         root.IsSourceInInputs(),
		LockFileIgnored:        !root.IsLockFileInInputs(),
		HasPrivateDependencies: len(root.DependsOn) > 0 && directory != nil,
		KeepUndeclaredTagged:   root.Delete == spec.DeleteNever,
		GetEnvironment:         func(ctx context.Context) ([]string, error) { return s.buildEnvironment(ctx, root) },
	}
}

// dependsOnUnitInCheckout reports whether the root is a Terragrunt unit with a dependency that must run in the
// checkout, because that dependency's local state can be found only from there. It initializes the dependencies that
// have no remote backend.
func (t *Task) dependsOnUnitInCheckout(ctx context.Context) bool {
	if !t.Root.IsTerragruntUnit {
		return false
	}
	return slices.ContainsFunc(t.Root.DependsOn, func(name string) bool {
		upstream := t.getSibling(name)
		hasRemoteBackend := upstream.Root.Backend != "" && upstream.Root.Backend != "local"
		if !upstream.Root.IsTerragruntUnit || hasRemoteBackend {
			return false
		}
		// Init sets upstream.files.runsInCheckout. Its error is ignored here, because Terragrunt reports a broken
		// dependency when it reads that dependency's outputs.
		_, _ = upstream.Init(ctx)
		return upstream.files.runsInCheckout
	})
}

// initInCheckout removes the root's private working directory, and runs the engine's init in the checkout itself. It is
// the fallback for a root whose state cannot be found from another path.
func (t *Task) initInCheckout(ctx context.Context) (*engine.Root, error) {
	t.files.mu.Lock()
	t.files.runsInCheckout = true
	t.files.mu.Unlock()
	if err := t.files.removeDirectory(); err != nil {
		return nil, err
	}
	// newTarget may initialize other roots, so it must be called before inPlaceInit is locked.
	target := t.newTarget(ctx)
	// Run one init at a time in the checkout, and preserve the dependency lock files of the upstream units too, because
	// Terragrunt also initializes those units in their own directories.
	t.Source.inPlaceInit.Lock()
	defer t.Source.inPlaceInit.Unlock()
	for _, unit := range append(t.Source.Snapshot.ListUpstream(t.Root.Name), t.Root) {
		if err := t.Source.workdirFactory.PreserveDependencyLockFile(unit.Path); err != nil {
			return nil, err
		}
	}
	return t.session.engine.Init(ctx, target)
}

// checkStateIsDurable returns an error if the root's state is a local file in a directory that is deleted after the
// run: the exported commit of a removed root, or the checkout of a CI job that applies.
func (t *Task) checkStateIsDurable() error {
	state := t.engineRoot.Backend
	stateFile := t.toCheckoutPath(state.StateFile)
	switch {
	case stateFile == "":
		return nil
	case t.IsRemoved() && (stateFile != state.StateFile || !filepath.IsAbs(state.Config["path"])):
		return fmt.Errorf("removed root %q uses a local backend with a path relative to its old directory; "+
			"restore the directory, and destroy the root there", t.Root.Name)
	case !t.session.Project.Event.InCI() || !t.session.Purpose.canApply():
		return nil
	}
	if file, err := filepath.Rel(t.Source.dir, stateFile); err == nil && filepath.IsLocal(file) {
		return fmt.Errorf("root %q: its state would be the file %s, which is lost with this job's checkout; "+
			"give the root a remote backend", t.Root.Name, filepath.ToSlash(file))
	}
	return nil
}
