package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/cenkalti/backoff/v6"

	"github.com/sluice-ci/sluice/internal/engine/choudoufu"
	"github.com/sluice-ci/sluice/internal/engine/provider"
)

const (
	defaultDataDir   = ".terraform"
	defaultWorkspace = "default"

	maxInitAttempts = 4
	// defaultInitRetryInterval is the mean delay before the second attempt. It doubles for each later one.
	defaultInitRetryInterval = 2500 * time.Millisecond
)

// Root is an initialised root.
type Root struct {
	Backend Backend
	// Providers maps each provider's full address to its version. If the root's lock file does not pin the provider's
	// package, the version is followed by a space and the package's hash.
	Providers map[string]string
	// ModulesDigest covers all downloaded module packages, and the local modules that are not among the root's input
	// files. It is empty if there are none.
	ModulesDigest string

	engine *Engine
	target Target
	// liveConfig is nil unless the root is live.
	liveConfig *choudoufu.Config
	// workspace is the value of TF_WORKSPACE.
	workspace string
	// workDir is where the engine runs: the root's directory, or Terragrunt's copy of it.
	workDir string
	config  *moduleConfig
	tree    *moduleTree
	// locks and locksErr are the result of reading the lock file before any init changed it.
	locks    []lockEntry
	locksErr error
	// servedPackages are the providers that Sluice runs for the engine, behind the provider relay.
	servedPackages []*provider.Package
	// privatePluginCache, if set, replaces the user's plugin cache, so that init need not wait for other roots.
	privatePluginCache string
	// packageHashes is keyed by the name of a module package's directory.
	packageHashes map[string]hashedPackage
	unitSource    unitSource
	// reusesBackendRecord makes init use the recorded backend instead of configuring one.
	reusesBackendRecord bool
	// hasEmptyState is set if the state in Backend does not exist, and the engine runs on an empty local one instead.
	hasEmptyState bool
}

// Init prepares a root for planning. It is safe to call concurrently for targets with different directories.
func (e *Engine) Init(ctx context.Context, target Target) (*Root, error) {
	if target.Terragrunt && e.options.TerragruntPath == "" {
		return nil, fmt.Errorf("root %q is a Terragrunt unit, but terragrunt is not installed; "+
			"put it on PATH, or set tools.terragrunt in sluice.yml", target.Name)
	}
	root := &Root{
		engine: e, target: target, workspace: target.Workspace, workDir: target.Dir,
		config: readModuleConfig(target.Dir, e.options.Binary), packageHashes: map[string]hashedPackage{},
	}
	if !root.config.hasFixedCloudWorkspace {
		root.workspace = cmp.Or(target.Workspace, defaultWorkspace)
	}
	root.locks, root.locksErr = readLocks(filepath.Join(target.Dir, lockFileName))
	if err := root.discardEmptyStateRecord(); err != nil {
		return nil, err
	}
	if err := root.selectAndRunInit(ctx); err != nil {
		return nil, err
	}
	if err := root.readInitResults(); err != nil {
		return nil, err
	}
	return root, nil
}

// selectAndRunInit initialises the root by the fastest method that the root and its environment allow. It prefers the
// provider relay (see package provider). Without the relay, it still shares provider and module downloads with the
// run's other roots where that is possible.
func (r *Root) selectAndRunInit(ctx context.Context) error {
	env, err := r.buildEnvironment(ctx)
	if err != nil {
		return err
	}
	if !r.engine.options.DisableProviderProxy {
		noRelayReason := r.findNoRelayReason(env)
		if noRelayReason == "" {
			return r.initWithRelay(ctx, env)
		}
		r.engine.sendNoRelayNotice(noRelayReason)
	}
	switch {
	case r.target.Terragrunt:
		return r.initUnit(ctx)
	case r.engine.options.DisableProviderProxy || hasInstallerFlags(env):
		return r.initSharingProviders(ctx, nil)
	}
	return r.initSharingModules(r.readModuleTree(), func() error { return r.initSharingProviders(ctx, nil) })
}

// readInitResults sets the root's exported fields from the files that init wrote.
func (r *Root) readInitResults() (err error) {
	if r.Providers, err = r.identifyProviders(); err != nil {
		return err
	}
	if r.tree == nil || len(r.tree.remoteCalls) > 0 || r.target.Terragrunt {
		r.tree = r.readModuleTree()
	}
	if r.ModulesDigest, err = r.computeModulesDigest(); err != nil {
		return err
	}
	if !r.hasEmptyState {
		if r.Backend, err = readBackend(r.workDir, r.target.Workspace); err != nil {
			return err
		}
	}
	return r.loadLiveConfig()
}

// initOptions are the settings of one init command.
type initOptions struct {
	engineSettings
	// servedProviders are the addresses of the providers that init must not install.
	servedProviders []string
	// env is added to the root's environment.
	env environment
}

// initSharingProviders runs init, and shares its provider downloads with the run's other roots if the user's settings
// allow that. servedProviders are the addresses of the providers that init must skip, because the provider relay runs
// them.
func (r *Root) initSharingProviders(ctx context.Context, servedProviders []string) error {
	env, err := r.buildEnvironment(ctx)
	if err != nil {
		return err
	}
	if r.tree == nil {
		r.tree = r.readModuleTree()
	}
	options := initOptions{servedProviders: servedProviders}
	request := r.newProviderRequest(servedProviders, env)
	needsNoProvider := len(request.requirements) == 0 && r.tree.isComplete && !r.target.Terragrunt
	if needsNoProvider || !r.canShareProviders(env) {
		return r.initWorkspace(ctx, options)
	}
	request.runInit = func(pluginCache string) (string, error) {
		options.pluginCache = pluginCache
		err := r.initWorkspace(ctx, options)
		return r.workDir, err
	}
	return r.engine.shareProviders(request)
}

// initWorkspace runs init in the root's own workspace, even if that workspace does not exist yet. An init in the
// default workspace would not be enough, because init also installs the providers that the workspace's state uses.
func (r *Root) initWorkspace(ctx context.Context, options initOptions) error {
	if r.reusesBackendRecord {
		return r.runInit(ctx, options)
	}
	if r.target.ReadOnly && r.mayCreateRemoteState() {
		return r.initReadOnly(ctx, options)
	}
	err := r.runInit(ctx, options)
	if r.workspace == defaultWorkspace || !missingWorkspacePattern().MatchString(getFailureOutput(err)) {
		return err
	}
	// Init cannot configure the backend in a workspace that does not exist. Configure it in the default workspace
	// instead, and then run init again with that recorded backend, which works in any workspace.
	if err := r.recordBackend(ctx, options); err != nil {
		return err
	}
	r.reusesBackendRecord = true
	return r.runInit(ctx, options)
}

// runInit runs the init command, and retries it after a transient failure.
func (r *Root) runInit(ctx context.Context, options initOptions) (err error) {
	var backendConfigPath string
	if len(r.target.BackendConfig) > 0 && !r.reusesBackendRecord {
		backendConfigPath, err = r.engine.writePrivateFile("*.tfbackend", formatBackendConfig(r.target.BackendConfig))
		if err != nil {
			return err
		}
	}
	args := buildInitArgs(r.target, backendConfigPath)
	if r.reusesBackendRecord {
		args = append(args, "-backend=false")
	}
	cmd, err := r.newCommandWithSettings(args, options.engineSettings)
	if err != nil {
		return err
	}
	cmd.placeholderProviders = options.servedProviders
	cmd.env = append(cmd.env, options.env...)
	defer r.locateUnitCopy()
	return r.engine.retryInit(ctx, func() (commandResult, error) { return r.runCommand(ctx, "init", cmd) })
}

// retryInit calls runAttempt, and retries it with exponential backoff after a transient [Failure], up to
// maxInitAttempts calls in total. It returns the last attempt's error unchanged. If ctx ends between two attempts, the
// error wraps ctx.Err() instead.
func (e *Engine) retryInit(ctx context.Context, runAttempt func() (commandResult, error)) error {
	operation := func() (commandResult, error) {
		result, err := runAttempt()
		if failure, isFailure := errors.AsType[*Failure](err); isFailure && failure.isTransient() {
			return result, err
		}
		return result, backoff.Permanent(err)
	}
	policy := &backoff.ExponentialBackOff{
		InitialInterval: e.initRetryInterval, Multiplier: 2, RandomizationFactor: 0.2, MaxInterval: time.Minute,
	}
	_, err := backoff.Retry(ctx, operation,
		backoff.WithBackOff(policy), backoff.WithMaxTries(maxInitAttempts), backoff.WithMaxElapsedTime(0))
	switch {
	case err == nil:
		return nil
	case errors.Is(err, backoff.ErrPermanent), errors.Is(err, backoff.ErrExhausted):
		return backoff.AsRetryError(err).LastErr
	}
	return fmt.Errorf("waiting to retry init: %w", ctx.Err())
}
