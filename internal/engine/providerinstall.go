package engine

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/hcl/v2/gohcl"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
	"golang.org/x/sync/errgroup"

	"github.com/sluice-ci/sluice/internal/engine/provider"
)

// providerRequirement is a root's lock entry and version constraints for one provider that Sluice runs behind the
// provider relay.
type providerRequirement struct {
	// lock has only an Address if the root's lock file has no entry for the provider.
	lock        lockEntry
	constraints []string
	upgrade     bool
}

// providerInstallation is the result of installing one distinct providerRequirement.
type providerInstallation struct {
	sync.Mutex
	pkg *provider.Package
	err error
}

// installProviders installs requirements concurrently, and returns their packages sorted by address. It returns no
// package if any installation fails.
func (e *Engine) installProviders(
	ctx context.Context, requirements map[string]providerRequirement, env environment,
) ([]*provider.Package, error) {
	packages := make([]*provider.Package, len(requirements))
	var group errgroup.Group
	for i, address := range slices.Sorted(maps.Keys(requirements)) {
		group.Go(func() (err error) {
			packages[i], err = e.installProvider(ctx, requirements[address], env)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return packages, nil
}

// installProvider installs and verifies one provider by running init in a temporary root, and returns its package. It
// tries CacheDir first, and then downloads the provider. The result, including an error, is cached for later calls with
// an equal requirement, unless ctx was cancelled.
func (e *Engine) installProvider(
	ctx context.Context, requirement providerRequirement, env environment,
) (*provider.Package, error) {
	key := fmt.Sprintf("%#v %q", requirement, env.getValue("TF_CLI_CONFIG_FILE"))
	installation := e.providerInstallations.getOrCreate(key)
	installation.Lock()
	defer installation.Unlock()
	if installation.pkg != nil || installation.err != nil {
		return installation.pkg, installation.err
	}
	installed, err := e.installProviderFromCache(ctx, requirement, env)
	if err != nil {
		installed, err = e.downloadProvider(ctx, requirement, env)
	}
	var pkg *provider.Package
	if err == nil {
		pkg, err = provider.Open(requirement.lock.Address, installed.lock.Version, installed.dir)
		e.servedProviders.Store(pkg, installed)
	}
	if ctx.Err() == nil {
		installation.pkg, installation.err = pkg, err
	}
	return pkg, err
}

// getServedProvider returns the lock entry and the directory of pkg, which must come from [Engine.installProvider].
func (e *Engine) getServedProvider(pkg *provider.Package) installedProvider {
	installed, _ := e.servedProviders.Load(pkg)
	return installed.(installedProvider)
}

// installProviderFromCache installs the provider from CacheDir, by passing the cached package to init as a mirror. Init
// accepts the package only if it matches requirement.lock. The error is [fs.ErrNotExist] if the cache cannot be used
// for requirement.
func (e *Engine) installProviderFromCache(
	ctx context.Context, requirement providerRequirement, env environment,
) (installedProvider, error) {
	lock := requirement.lock
	if requirement.upgrade || !e.isCacheable(lock) {
		return installedProvider{}, fs.ErrNotExist
	}
	mirrorDir, err := os.MkdirTemp(e.scratchDir, "mirror-")
	if err != nil {
		return installedProvider{}, err
	}
	// Hard-link the package into a private mirror, so that it stays intact if another run replaces the cached package.
	if err := linkTree(e.getCachedPackageDir(lock), filepath.Join(mirrorDir, getProviderPath(lock))); err != nil {
		return installedProvider{}, err
	}
	rootDir, err := e.createProviderRoot(requirement)
	if err != nil {
		return installedProvider{}, err
	}
	env = env.withValue("TF_PLUGIN_CACHE_DIR", rootDir)
	return e.initProviderRoot(ctx, rootDir, requirement, env, "-plugin-dir="+mirrorDir)
}

// downloadProvider installs the provider from its registry or mirror, unless this run has downloaded it already.
func (e *Engine) downloadProvider(
	ctx context.Context, requirement providerRequirement, env environment,
) (installedProvider, error) {
	rootDir, err := e.createProviderRoot(requirement)
	if err != nil {
		return installedProvider{}, err
	}
	lock := requirement.lock
	var installed installedProvider
	err = e.shareProviders(providerRequest{
		requirements: map[string]string{lock.Address: fmt.Sprint(requirement.constraints, lock.Hashes)},
		locks:        []lockEntry{lock},
		lockPaths:    []string{filepath.Join(rootDir, lockFileName)},
		writesCache:  !requirement.upgrade,
		env:          env,
		runInit: func(pluginCache string) (_ string, err error) {
			installed, err = e.initProviderRoot(ctx, rootDir, requirement, env.withTrustedPluginCache(pluginCache))
			return rootDir, err
		},
	})
	return installed, err
}

// createProviderRoot writes a temporary root whose only content is requirement, and returns its directory.
func (e *Engine) createProviderRoot(requirement providerRequirement) (string, error) {
	rootDir, err := os.MkdirTemp(e.scratchDir, "provider-")
	if err != nil {
		return "", err
	}
	return rootDir, errors.Join(
		os.WriteFile(filepath.Join(rootDir, "main.tf"), requirement.formatConfiguration(), 0o600),
		os.WriteFile(filepath.Join(rootDir, lockFileName), requirement.formatLockFile(), 0o600))
}

// initProviderRoot runs init with extraFlags in a root from createProviderRoot, and returns the installed provider.
func (e *Engine) initProviderRoot(
	ctx context.Context, rootDir string, requirement providerRequirement, env environment, extraFlags ...string,
) (installedProvider, error) {
	// Remove the user's extra arguments and encryption settings, because they are meant for the real root.
	env = env.withAutomationSettings("").
		withValue("TF_CLI_ARGS", "").
		withValue("TF_CLI_ARGS_init", "").
		withValue("TF_ENCRYPTION", "")
	args := append(buildInitArgs(Target{Upgrade: requirement.upgrade}, ""), extraFlags...)
	err := e.retryInit(ctx, func() (commandResult, error) { return e.runOutsideRoot(ctx, rootDir, env, args...) })
	if err != nil {
		return installedProvider{}, err
	}
	address := requirement.lock.Address
	locks, err := readLocks(filepath.Join(rootDir, lockFileName))
	if err != nil || len(locks) != 1 || locks[0].Address != address {
		return installedProvider{}, errors.Join(err, fmt.Errorf("init wrote no lock entry for provider %s", address))
	}
	packageDir, err := filepath.EvalSymlinks(getInstalledProviderDir(rootDir, locks[0]))
	return installedProvider{lock: locks[0], dir: packageDir}, err
}

// formatConfiguration returns a terraform block that requires the provider.
func (r providerRequirement) formatConfiguration() []byte {
	attributes := map[string]cty.Value{"source": cty.StringVal(r.lock.Address)}
	if len(r.constraints) > 0 {
		attributes["version"] = cty.StringVal(strings.Join(r.constraints, ", "))
	}
	file := hclwrite.NewEmptyFile()
	settings := file.Body().AppendNewBlock("terraform", nil)
	requiredProviders := settings.Body().AppendNewBlock("required_providers", nil)
	requiredProviders.Body().SetAttributeValue("required", cty.ObjectVal(attributes))
	return file.Bytes()
}

// formatLockFile returns a lock file with the provider's entry, or an empty one if the provider is not locked.
func (r providerRequirement) formatLockFile() []byte {
	file := hclwrite.NewEmptyFile()
	if r.lock.Version != "" {
		entry := gohcl.EncodeAsBlock(r.lock, "provider")
		entry.Body().RemoveAttribute("constraints")
		if len(r.lock.Hashes) == 0 {
			entry.Body().RemoveAttribute("hashes")
		}
		file.Body().AppendBlock(entry)
	}
	return file.Bytes()
}
