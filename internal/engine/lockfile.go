package engine

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/gohcl"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
)

const lockFileName = ".terraform.lock.hcl"

// lockEntry is one provider in a dependency lock file.
type lockEntry struct {
	Address     string   `hcl:"address,label"`
	Version     string   `hcl:"version"`
	Constraints string   `hcl:"constraints,optional"`
	Hashes      []string `hcl:"hashes,optional"`
}

// readLocks returns the entries of the lock file at path, or none if the file does not exist.
func readLocks(path string) ([]lockEntry, error) {
	file, err := parseHCLFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("reading the lock file: %w", err)
	}
	var lockFile struct {
		Providers []lockEntry `hcl:"provider,block"`
		Rest      hcl.Body    `hcl:",remain"`
	}
	if diagnostics := gohcl.DecodeBody(file.Body, nil, &lockFile); diagnostics.HasErrors() {
		return nil, fmt.Errorf("reading the lock file: %w", diagnostics)
	}
	return lockFile.Providers, nil
}

// findLock returns the entry of locks with that address and version, or else a new entry without hashes.
func findLock(locks []lockEntry, address, version string) lockEntry {
	for _, lock := range locks {
		if lock.Address == address && lock.Version == version {
			return lock
		}
	}
	return lockEntry{Address: address, Version: version}
}

// identifyProviders returns the value of [Root.Providers]: the version of each of the root's providers, keyed by
// address. If the root's lock file did not pin a provider before init, the version is followed by the hash of the
// installed package.
func (r *Root) identifyProviders() (map[string]string, error) {
	locks, err := readLocks(filepath.Join(r.workDir, lockFileName))
	if err != nil {
		return nil, err
	}
	installedByAddress := map[string]installedProvider{}
	for _, lock := range locks {
		installedByAddress[lock.Address] = installedProvider{lock, getInstalledProviderDir(r.workDir, lock)}
	}
	for _, pkg := range r.servedPackages {
		installedByAddress[pkg.Address] = r.engine.getServedProvider(pkg)
	}
	identities := map[string]string{}
	for address, installed := range installedByAddress {
		identities[address] = installed.lock.Version
		isPinned := !r.target.LockFileIgnored && len(findLock(r.locks, address, installed.lock.Version).Hashes) > 0
		if isPinned {
			continue
		}
		if _, err := os.Stat(installed.dir); errors.Is(err, fs.ErrNotExist) {
			continue // Init installs no package for a provider in TF_REATTACH_PROVIDERS or dev_overrides.
		}
		hash, err := r.engine.hashProvider(installed.lock, installed.dir)
		if err != nil {
			return nil, fmt.Errorf("root %q: hashing provider %s: %w", r.target.Name, address, err)
		}
		identities[address] += " " + hash
	}
	return identities, nil
}

// getProviderPath returns the relative path of a provider's package in a mirror, a plugin cache or a data directory.
func getProviderPath(lock lockEntry) string {
	return filepath.Join(lock.Address, lock.Version, runtime.GOOS+"_"+runtime.GOARCH)
}

// installedProvider is a package with the lock entry that init wrote for it.
type installedProvider struct {
	lock lockEntry
	dir  string
}

func getInstalledProviderDir(workDir string, lock lockEntry) string {
	return filepath.Join(workDir, defaultDataDir, "providers", getProviderPath(lock))
}

// setLockHashes sets the hashes of one provider in the lock file at path. It replaces the file instead of writing to
// it, because the file may be a link.
func setLockHashes(path, address string, hashes []string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	file, diagnostics := hclwrite.ParseConfig(data, path, hcl.InitialPos)
	if diagnostics.HasErrors() {
		return diagnostics
	}
	values := make([]cty.Value, len(hashes))
	for i, hash := range hashes {
		values[i] = cty.StringVal(hash)
	}
	if block := file.Body().FirstMatchingBlock("provider", []string{address}); block != nil {
		block.Body().SetAttributeValue("hashes", cty.ListVal(values))
	}
	if err := os.Remove(path); err != nil {
		return err
	}
	return os.WriteFile(path, file.Bytes(), 0o644)
}
