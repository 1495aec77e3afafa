package engine

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/sluice-ci/sluice/internal/textutil"
	"github.com/sluice-ci/sluice/ops/spec"
)

const pluginCachePollInterval = 25 * time.Millisecond

var cacheSettingPattern = textutil.LazyPattern(`(?m)^\s*plugin_cache_dir\s*=\s*"(.+)"`)

// lockPluginCache takes a file lock on the user's plugin cache, and returns the function that releases the lock. It
// takes no lock if env configures no cache, or if the engine locks the cache itself. The lock is shared unless
// isExclusive is set. Init needs an exclusive lock, because it overwrites cached packages even while another command is
// running them.
func (e *Engine) lockPluginCache(ctx context.Context, env environment, isExclusive bool) (unlock func(), err error) {
	cacheDir := findUserPluginCache(env)
	// A cache directory that does not exist needs no lock, because the engine reports it and runs without a cache.
	if cacheDir == "" || e.hasBuiltInCacheLock() || !pathExists(cacheDir) {
		return func() {}, nil
	}
	lock := flock.New(filepath.Join(cacheDir, ".sluice.lock"))
	acquireLock := lock.TryRLockContext
	if isExclusive {
		acquireLock = lock.TryLockContext
	}
	if _, err := acquireLock(ctx, pluginCachePollInterval); err != nil {
		return nil, fmt.Errorf("locking the plugin cache %s: %w", cacheDir, err)
	}
	return func() { _ = lock.Close() }, nil
}

// hasBuiltInCacheLock reports whether the engine locks the plugin cache by itself.
func (e *Engine) hasBuiltInCacheLock() bool {
	return e.isVersionInRange(">= 1.10", "") || e.options.Binary == spec.Choudoufu
}

// findUserPluginCache returns the plugin cache directory that env or the CLI configuration sets, or "".
func findUserPluginCache(env environment) string {
	if cacheDir := env.getValue("TF_PLUGIN_CACHE_DIR"); cacheDir != "" {
		return cacheDir
	}
	if match := cacheSettingPattern().FindSubmatch(readCLIConfig(env)); match != nil {
		return os.Expand(string(match[1]), env.getValue)
	}
	return ""
}

// readCLIConfig concatenates every CLI configuration file that an engine with env may read.
func readCLIConfig(env environment) []byte {
	var text []byte
	for _, path := range listCLIConfigPaths(env) {
		data, _ := os.ReadFile(path) // Ignore errors, because most of the paths do not exist.
		text = append(append(text, data...), '\n')
	}
	return text
}

// listCLIConfigPaths returns the paths of the engine's CLI configuration files. That is the one path that env sets, or
// else the default paths of both engines on every platform.
func listCLIConfigPaths(env environment) []string {
	if path := cmp.Or(env.getValue("TF_CLI_CONFIG_FILE"), env.getValue("TERRAFORM_CONFIG")); path != "" {
		return []string{path}
	}
	homeDir, appDataDir := env.getValue("HOME"), env.getValue("APPDATA")
	xdgDir := filepath.Join(cmp.Or(env.getValue("XDG_CONFIG_HOME"), filepath.Join(homeDir, ".config")), "opentofu")
	paths := []string{
		filepath.Join(homeDir, ".terraformrc"), filepath.Join(homeDir, ".tofurc"), filepath.Join(xdgDir, "tofurc"),
		filepath.Join(appDataDir, "terraform.rc"), filepath.Join(appDataDir, "tofu.rc"),
	}
	for _, dir := range []string{filepath.Join(homeDir, ".terraform.d"), xdgDir} {
		matches, _ := filepath.Glob(filepath.Join(dir, "*.tfrc*"))
		paths = append(paths, matches...)
	}
	return paths
}
