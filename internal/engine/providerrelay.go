package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/internal/engine/process"
	"github.com/sluice-ci/sluice/internal/engine/provider"
	"github.com/sluice-ci/sluice/internal/textutil"
)

// A "served" provider is one that Sluice runs behind the relay of package provider. The root's init does not install
// it, and the engine does not start it.

// The engine versions with which Sluice uses the relay. The first and the last release of each range were tested to
// make the same plans with and without the relay.
const (
	relayTofuVersions      = ">= 1.9, < 1.12"
	relayTerraformVersions = ">= 1.5, < 1.16"
)

var (
	devOverridesPattern  = textutil.LazyPattern(`(?m)^[^#/]*\bdev_overrides\b`)
	installerFlagPattern = textutil.LazyPattern(`-(plugin-dir|lockfile|upgrade|get|from-module)\b`)
)

// findNoRelayReason returns the reason why the platform or the user's settings prevent the use of the provider relay.
// It returns "" if the relay may be used.
func (r *Root) findNoRelayReason(env environment) string {
	switch {
	case runtime.GOOS == "windows":
		return "the relay does not support Windows"
	case !process.CanStartHelper():
		return "Sluice is loaded as a library, so it cannot start a process for the relay"
	case !r.engine.isVersionInRange(relayTofuVersions, relayTerraformVersions):
		return fmt.Sprintf("the relay has not been tested with %s %s", r.engine.options.Binary, r.engine.version)
	case r.target.Terragrunt:
		return "Terragrunt starts the engine for its units"
	case env.getValue("TF_REATTACH_PROVIDERS") != "":
		return "TF_REATTACH_PROVIDERS is set"
	case slices.ContainsFunc(env, enablesProviderLogs):
		return "TF_LOG enables provider logs"
	case devOverridesPattern().Match(readCLIConfig(env)):
		return "the engine's CLI configuration has dev_overrides"
	case hasInstallerFlags(env):
		return "TF_CLI_ARGS changes how providers or modules are installed"
	case hasLocalInstallSettings(r.target.Dir, env):
		return "a root has a terraform.d directory, or TF_CLI_CONFIG_FILE is a relative path"
	}
	return ""
}

// enablesProviderLogs reports whether a NAME=value entry turns on the logs of any provider.
func enablesProviderLogs(entry string) bool {
	name, level, _ := strings.Cut(entry, "=")
	isLogVariable := name == "TF_LOG" || strings.HasPrefix(name, "TF_LOG_PROVIDER")
	return isLogVariable && level != "" && !strings.EqualFold(level, "off")
}

// hasInstallerFlags reports whether env passes flags to init that change how it installs providers or modules.
func hasInstallerFlags(env environment) bool {
	return installerFlagPattern().MatchString(env.getValue("TF_CLI_ARGS") + " " + env.getValue("TF_CLI_ARGS_init"))
}

// hasLocalInstallSettings reports whether the providers that init installs may depend on its working directory, dir.
// That is so if dir has a terraform.d plugin directory, or if TF_CLI_CONFIG_FILE in env is a relative path.
func hasLocalInstallSettings(dir string, env environment) bool {
	cliConfigPath := env.getValue("TF_CLI_CONFIG_FILE")
	return pathExists(filepath.Join(dir, "terraform.d")) || cliConfigPath != "" && !filepath.IsAbs(cliConfigPath)
}

func (e *Engine) sendNoRelayNotice(reason string) {
	e.sendNotice("Running the engine without the provider relay, which is slower: " + reason + ".")
}

// initWithRelay initialises the root for use with the provider relay. The root's init skips the providers that the
// relay is expected to run. Sluice installs those separately, once for the whole run. If the relay turns out to be
// unusable for a skipped provider, a second init installs that provider in the root. An installation error therefore
// comes from the engine's normal init, as it would without Sluice.
func (r *Root) initWithRelay(ctx context.Context, env environment) error {
	if r.locksErr != nil {
		// The lock file is invalid. Run a normal init, so that the engine reports the problem.
		return r.initSharingProviders(ctx, nil)
	}
	tree := r.readModuleTree()
	requirements, _ := r.selectServedProviders(tree)
	skippedAddresses := slices.Sorted(maps.Keys(requirements))
	var err error
	if findUserPluginCache(env) != "" && len(skippedAddresses) > 0 {
		if r.privatePluginCache, err = os.MkdirTemp(r.engine.scratchDir, "plugins-"); err != nil {
			return err
		}
	}
	err = r.initSharingModules(tree, func() error { return r.initSharingProviders(ctx, skippedAddresses) })
	if err != nil {
		return err
	}

	// Read the module tree again, because the modules that init downloaded can add version constraints or prevent the
	// use of the relay.
	if len(tree.remoteCalls) > 0 {
		tree = r.readModuleTree()
	}
	requirements, noRelayReason := r.selectServedProviders(tree)
	// Keep only the providers that init skipped. Init has already installed those that only downloaded modules need.
	maps.DeleteFunc(requirements, func(address string, _ providerRequirement) bool {
		return !slices.Contains(skippedAddresses, address)
	})
	r.servedPackages, err = r.engine.installProviders(ctx, requirements, env)
	if ctx.Err() != nil {
		return fmt.Errorf("installing providers: %w", ctx.Err())
	}
	if err != nil {
		requirements = nil
		noRelayReason = "a provider could not be installed separately from its root"
	}
	if len(requirements) < len(skippedAddresses) {
		if err := r.initSharingProviders(ctx, slices.Sorted(maps.Keys(requirements))); err != nil {
			return err
		}
	}
	if noRelayReason != "" && len(tree.providerConstraints) > 0 {
		r.engine.sendNoRelayNotice(noRelayReason)
	}
	return nil
}

// selectServedProviders returns the requirements of the providers that the relay should serve, keyed by address. If the
// relay must not be used, it returns nil and noRelayReason. The engine does not check the version of a served provider,
// so no provider is served unless every locked version is known to meet its constraints.
func (r *Root) selectServedProviders(tree *moduleTree) (_ map[string]providerRequirement, noRelayReason string) {
	if tree.noRelayReason != "" {
		return nil, tree.noRelayReason
	}
	requirements := map[string]providerRequirement{}
	for address, constraints := range tree.providerConstraints {
		requirements[address] = providerRequirement{
			lock: lockEntry{Address: address}, constraints: textutil.SortUnique(constraints), upgrade: r.target.Upgrade,
		}
	}
	for _, lock := range r.locks {
		requirement, isRequired := requirements[lock.Address]
		isFromOtherEngine := strings.HasPrefix(lock.Address, terraformRegistry+"/") &&
			r.engine.getDefaultRegistry() != terraformRegistry
		if !isRequired && isFromOtherEngine {
			return nil, "a lock file was written by Terraform"
		}
		// Skip a locked provider that no module requires, unless a module that is not downloaded yet, or the state of a
		// non-default workspace, may need it.
		if !isRequired && tree.isComplete && r.target.Workspace == "" {
			continue
		}
		requirement.upgrade = r.target.Upgrade
		if !requirement.upgrade {
			constraint := strings.Join(requirement.constraints, ",")
			if len(requirement.constraints) > 0 && !satisfiesConstraint(lock.Version, constraint) {
				return nil, "a locked provider may not meet its version constraints"
			}
			requirement.constraints = []string{lock.Version}
		}
		requirement.lock = lock
		requirement.lock.Constraints = ""
		requirements[lock.Address] = requirement
	}
	return requirements, ""
}

// providerSession serves providers to one command.
type providerSession interface {
	GetReattachConfig() string
	Close() provider.Report
}

// startProviderSession starts a relay for each of the root's served providers, for use by cmd, whose subcommand is
// name. For an apply, the relays run in a separate process that continues if Sluice is killed.
func (r *Root) startProviderSession(ctx context.Context, name string, cmd command) (providerSession, error) {
	servedCommand := provider.Command{
		Dir: cmd.dir, Env: cmd.env.withValue("PWD", cmd.dir), PrestartProviders: name == "plan", Types: cmd.schemaTypes,
	}
	if name == "apply" {
		return provider.StartHostedSession(r.engine.guard, r.servedPackages, servedCommand)
	}
	return provider.StartSession(ctx, r.engine.guard, r.servedPackages, servedCommand)
}

// runWithProviders runs cmd, connected to the root's served providers if it has any.
func (r *Root) runWithProviders(ctx context.Context, name string, cmd command) (commandResult, error) {
	if len(r.servedPackages) == 0 || name == "init" {
		return r.engine.runProcess(ctx, cmd)
	}
	session, err := r.startProviderSession(ctx, name, cmd)
	if err != nil {
		failure := newFailureWithSummary(name, err.Error(), "a provider did not start")
		return commandResult{}, errors.Join(ctx.Err(), failure)
	}
	cmd.env = cmd.env.withValue("TF_REATTACH_PROVIDERS", session.GetReattachConfig())
	result, err := r.engine.runProcess(ctx, cmd)
	report := session.Close()
	result.providerCrashes = report.Crashes
	result.requestedTypes = report.Types
	return result, err
}
