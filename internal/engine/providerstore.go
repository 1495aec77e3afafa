package engine

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/mod/sumdb/dirhash"

	"github.com/sluice-ci/sluice/internal/fsutil"
	"github.com/sluice-ci/sluice/internal/textutil"
)

// trustPluginCacheVariable makes the engine accept a cached package for which the lock file has no entry.
// The engine still verifies a package that has one.
const trustPluginCacheVariable = "TF_PLUGIN_CACHE_MAY_BREAK_DEPENDENCY_LOCK_FILE"

var checksumErrorPattern = textutil.LazyPattern(`(?i)checksum`)

// withTrustedPluginCache returns a copy of env that makes the engine use dir as its plugin cache, even for packages
// that the lock file does not list.
func (env environment) withTrustedPluginCache(dir string) environment {
	return env.withValue("TF_PLUGIN_CACHE_DIR", dir).withValue(trustPluginCacheVariable, "1")
}

// providerStore holds the provider packages that engines have downloaded in this run. Each init gets hard links to
// them in its own plugin cache, because engines cannot safely write to one cache concurrently.
type providerStore struct {
	mu       sync.Mutex
	packages []storedProvider
	// requirementLocks has one lock for each key of [providerRequest.requirements].
	requirementLocks lazyMap[requirementLock]
	// hashes caches the h1 hash of a package by its real directory.
	hashes lazyMap[cachedHash]
}

// storedProvider is a downloaded package in a [providerStore].
type storedProvider struct {
	address, version, dir string
	// hash is the h1 hash of dir.
	hash string
	// verifiedBy are the hashes of the lock entry that the download was checked against.
	verifiedBy []string
	// cliConfigHash identifies the engine's CLI configuration, which selects where a package is downloaded from.
	cliConfigHash [sha256.Size]byte
}

// requirementLock is held by the first init that needs a package, so that the others wait for its download.
type requirementLock struct {
	sync.Mutex
	// seenVariants has the values of [providerRequest.requirements] that earlier inits have requested.
	seenVariants map[string]bool
}

type cachedHash struct {
	sync.Once
	hash string
	err  error
}

// providerRequest describes an init that may install providers.
type providerRequest struct {
	// requirements maps each provider address to its "variant", a string that is equal for two inits if they would
	// install the same package. A module that is not downloaded yet has unknown providers, so it gets one entry of its
	// own, keyed by its source.
	requirements map[string]string
	// locks is the content of the lock file, and lockPaths are the paths of its copies.
	locks     []lockEntry
	lockPaths []string
	// readsCache and writesCache allow a locked package to be taken from, and added to, CacheDir.
	readsCache, writesCache bool
	env                     environment
	// runInit runs init with the plugin cache, and returns the directory in which the engine ran.
	runInit func(pluginCache string) (workDir string, err error)
}

// shareProviders calls request.runInit with a plugin cache of the packages that this run or CacheDir already has,
// and stores the packages that init downloads.
func (e *Engine) shareProviders(request providerRequest) error {
	unlock := e.providers.lockNewRequirements(request.requirements)
	defer unlock()
	pluginCache, err := os.MkdirTemp(e.scratchDir, "plugins-")
	if err != nil {
		return err
	}
	seededPaths, err := e.seedPluginCache(pluginCache, request)
	if err != nil {
		return err
	}
	workDir, err := request.runInit(pluginCache)
	if len(seededPaths) > 0 && checksumErrorPattern().MatchString(getFailureOutput(err)) {
		// The engine rejected a cached package, so let it download all of them into an empty cache.
		clear(seededPaths)
		if pluginCache, err = os.MkdirTemp(e.scratchDir, "plugins-"); err != nil {
			return err
		}
		workDir, err = request.runInit(pluginCache)
	}
	if err != nil {
		return err
	}
	return e.storeProviders(pluginCache, workDir, seededPaths, request)
}

// lockNewRequirements ensures that only one init at a time downloads a package. requirements is a
// [providerRequest.requirements] map. For each entry, it waits until no other init holds that entry's lock. It then
// keeps the lock if no earlier init has requested the same variant, because the caller will download that package.
// unlock releases the kept locks. The locks are taken in sorted order to prevent a deadlock.
func (s *providerStore) lockNewRequirements(requirements map[string]string) (unlock func()) {
	var heldLocks []*requirementLock
	for _, name := range slices.Sorted(maps.Keys(requirements)) {
		variant := requirements[name]
		lock := s.requirementLocks.getOrCreate(name)
		lock.Lock()
		if lock.seenVariants[variant] {
			lock.Unlock()
			continue
		}
		if lock.seenVariants == nil {
			lock.seenVariants = map[string]bool{}
		}
		lock.seenVariants[variant] = true
		heldLocks = append(heldLocks, lock)
	}
	return func() {
		for _, lock := range heldLocks {
			lock.Unlock()
		}
	}
}

// seedPluginCache hard-links into pluginCache the provider packages that request may use: first those that this run has
// downloaded, and then those in CacheDir. It returns the set of their paths, relative to pluginCache. If a pinned
// provider's lock entry lacks the h1 hash of a package that this run downloaded and verified, it adds that hash to the
// lock files.
func (e *Engine) seedPluginCache(pluginCache string, request providerRequest) (map[string]bool, error) {
	seededPaths := map[string]bool{}
	seedPackage := func(lock lockEntry, sourceDir string) (isAdded bool) {
		path := getProviderPath(lock)
		if seededPaths[path] || !filepath.IsLocal(path) {
			return false
		}
		if linkTree(sourceDir, filepath.Join(pluginCache, path)) != nil {
			// Remove the partial copy, so that the engine downloads the package instead.
			_ = os.RemoveAll(filepath.Join(pluginCache, path))
			return false
		}
		seededPaths[path] = true
		return true
	}
	cliConfigHash := sha256.Sum256(readCLIConfig(request.env))
	for _, stored := range e.providers.listPackages() {
		lock := findLock(request.locks, stored.address, stored.version)
		isPinned := len(lock.Hashes) > 0
		isUsable := stored.matchesLock(lock) || !isPinned && stored.cliConfigHash == cliConfigHash
		if !isUsable || !seedPackage(lock, stored.dir) {
			continue
		}
		// Add the package's h1 hash to the lock file if it is missing, because the engine can verify an unpacked
		// package only against an h1 hash.
		if isPinned && !slices.Contains(lock.Hashes, stored.hash) {
			if err := addLockHash(request.lockPaths, lock, stored.hash); err != nil {
				return nil, err
			}
		}
	}
	for _, lock := range request.locks {
		if request.readsCache && e.isCacheable(lock) {
			seedPackage(lock, e.getCachedPackageDir(lock))
		}
	}
	return seededPaths, nil
}

// addLockHash adds hash to the provider's entry, lock, in each lock file of lockPaths. It skips a missing file.
func addLockHash(lockPaths []string, lock lockEntry, hash string) error {
	hashes := append(slices.Clone(lock.Hashes), hash)
	for _, lockPath := range lockPaths {
		if err := setLockHashes(lockPath, lock.Address, hashes); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// matchesLock reports whether the engine would accept p if it downloaded p again and verified it against lock. That is
// so if lock has the h1 hash of p.
//
// A zh hash covers an archive, so it cannot be checked against the unpacked package. But if the archive of p was
// verified against zh hashes only, and lock has all of those hashes, the archive would be accepted again.
func (p storedProvider) matchesLock(lock lockEntry) bool {
	if slices.Contains(lock.Hashes, p.hash) {
		return true
	}
	archiveHashes := filterHashes(p.verifiedBy, "zh:")
	wasVerifiedAsArchive := len(archiveHashes) > 0 && !slices.Contains(p.verifiedBy, p.hash)
	isMissingFromLock := func(hash string) bool { return !slices.Contains(lock.Hashes, hash) }
	return wasVerifiedAsArchive && !slices.ContainsFunc(archiveHashes, isMissingFromLock)
}

// storeProviders records in the run's [providerStore] the packages that an init in workDir downloaded into pluginCache.
// It skips seededPaths, which were in pluginCache before the init. If request.writesCache is set, it also adds to
// CacheDir each package whose h1 hash was in the lock file before the init.
func (e *Engine) storeProviders(
	pluginCache, workDir string, seededPaths map[string]bool, request providerRequest,
) error {
	installedLocks, err := readLocks(filepath.Join(workDir, lockFileName))
	if err != nil {
		return err
	}
	for _, lock := range installedLocks {
		dir := filepath.Join(pluginCache, getProviderPath(lock))
		// Skip a package that init did not download. That includes a symbolic link, which the engine creates for a
		// package in an unpacked mirror.
		if info, err := os.Lstat(dir); err != nil || !info.IsDir() || seededPaths[getProviderPath(lock)] {
			continue
		}
		hash, err := e.hashProvider(lock, dir)
		if err != nil {
			return err
		}
		lockBeforeInit := findLock(request.locks, lock.Address, lock.Version)
		e.providers.addPackage(storedProvider{
			address: lock.Address, version: lock.Version, dir: dir, hash: hash,
			verifiedBy: lockBeforeInit.Hashes, cliConfigHash: sha256.Sum256(readCLIConfig(request.env)),
		})
		if request.writesCache && e.isCacheable(lockBeforeInit) && slices.Contains(lockBeforeInit.Hashes, hash) {
			// Ignore a failure, because it only slows down the next run.
			_ = replaceCachedPackage(dir, e.getCachedPackageDir(lock))
		}
	}
	return nil
}

// isCacheable reports whether the provider package that lock describes is eligible for CacheDir. lock must have an h1
// hash, because the cache holds unpacked packages, and a zh hash can verify only an archive.
func (e *Engine) isCacheable(lock lockEntry) bool {
	return e.options.CacheDir != "" && len(filterHashes(lock.Hashes, "h1:")) > 0 &&
		filepath.IsLocal(getProviderPath(lock))
}

// replaceCachedPackage hard-links the package in sourceDir into cachedDir, and removes any previous content of
// cachedDir, such as a package that failed verification. It builds the copy in a temporary directory and then renames
// it, so another run never sees part of the new package.
func replaceCachedPackage(sourceDir, cachedDir string) error {
	if err := os.MkdirAll(filepath.Dir(cachedDir), 0o755); err != nil {
		return err
	}
	stagingDir, err := os.MkdirTemp(filepath.Dir(cachedDir), ".new-")
	if err != nil {
		return err
	}
	err = errors.Join(linkTree(sourceDir, stagingDir), os.RemoveAll(cachedDir))
	if err == nil {
		err = os.Rename(stagingDir, cachedDir)
	}
	return errors.Join(err, os.RemoveAll(stagingDir))
}

func (e *Engine) getCachedPackageDir(lock lockEntry) string {
	return filepath.Join(e.options.CacheDir, "providers", getProviderPath(lock))
}

// hashProvider returns the h1 hash (the lock file's hash of unpacked files) of the provider package in dir. lock is the
// entry that init has just written for that package.
func (e *Engine) hashProvider(lock lockEntry, dir string) (string, error) {
	// If lock has exactly one h1 hash, return it, because the engine always records the hash of the package that it
	// installed. With several hashes it is unknown which one is for this platform.
	if hashes := filterHashes(lock.Hashes, "h1:"); len(hashes) == 1 {
		return hashes[0], nil
	}
	realDir := fsutil.ResolveLinks(dir)
	for _, stored := range e.providers.listPackages() {
		if stored.address == lock.Address && stored.version == lock.Version && isSameTree(stored.dir, realDir) {
			return stored.hash, nil
		}
	}
	cached := e.providers.hashes.getOrCreate(realDir)
	cached.Do(func() { cached.hash, cached.err = dirhash.HashDir(realDir, "", dirhash.Hash1) })
	return cached.hash, cached.err
}

func (s *providerStore) listPackages() []storedProvider {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.packages)
}

func (s *providerStore) addPackage(stored storedProvider) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.packages = append(s.packages, stored)
}

// isSameTree reports whether two directories hold hard links to the same files.
func isSameTree(dir, otherDir string) bool {
	files, err := packageLister{}.listFiles(dir)
	otherFiles, otherErr := packageLister{}.listFiles(otherDir)
	return err == nil && otherErr == nil && slices.EqualFunc(files, otherFiles, func(file, other packageFile) bool {
		return file.name == other.name && (file.info.IsDir() || os.SameFile(file.info, other.info))
	})
}

// filterHashes returns the entries of hashes that start with scheme, such as "h1:".
func filterHashes(hashes []string, scheme string) []string {
	return slices.DeleteFunc(slices.Clone(hashes), func(hash string) bool { return !strings.HasPrefix(hash, scheme) })
}

// newProviderRequest describes the root's init, which installs every provider except servedProviders.
func (r *Root) newProviderRequest(servedProviders []string, env environment) providerRequest {
	lockPaths := []string{filepath.Join(r.target.Dir, lockFileName), filepath.Join(r.workDir, lockFileName)}
	request := providerRequest{
		requirements: map[string]string{}, lockPaths: slices.Compact(lockPaths),
		readsCache: !r.target.Upgrade, writesCache: !r.target.Upgrade, env: env,
	}
	for address, constraints := range r.tree.providerConstraints {
		request.requirements[address] = fmt.Sprint(textutil.SortUnique(constraints))
	}
	for _, lock := range r.locks {
		if !slices.Contains(servedProviders, lock.Address) {
			request.requirements[lock.Address] = fmt.Sprint(lock.Version, lock.Hashes)
			request.locks = append(request.locks, lock)
		}
	}
	for _, address := range servedProviders {
		delete(request.requirements, address)
	}
	if !r.tree.isComplete && len(r.locks) == 0 {
		for _, call := range r.tree.remoteCalls {
			request.requirements["module "+call.source] = call.version
		}
	}
	return request
}

// canShareProviders reports whether the root's init may use a plugin cache from [Engine.shareProviders]. It may not
// if the user has configured how providers are cached or installed.
func (r *Root) canShareProviders(env environment) bool {
	usesUserCache := r.privatePluginCache == "" && findUserPluginCache(env) != ""
	usesTerragruntCache := env.getValue("TG_PROVIDER_CACHE") != "" || env.getValue("TERRAGRUNT_PROVIDER_CACHE") != ""
	return r.canApplySettings() && !usesUserCache && !usesTerragruntCache &&
		!hasInstallerFlags(env) && !hasLocalInstallSettings(r.workDir, env)
}
