package engine

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/sluice-ci/sluice/internal/textutil"
)

// moduleDownload is a saved copy of one remote module (one source and version) and of all its nested modules. The first
// root of the run that needs the module saves it, and later roots copy it. In this file, a "call" is a module block,
// and its "key" is its [moduleRecord.Key]. Modules are never stored in CacheDir, because no lock file could verify
// them.
type moduleDownload struct {
	sync.Mutex
	// dir holds the module packages. In the package names, and in the Key and Dir fields of records, the key of the
	// module block is replaced by keyPlaceholder.
	dir string
	// records is nil until a root has saved the download.
	records []moduleRecord
	// hashes is keyed by the part of a package's name after keyPlaceholder.
	hashes map[string]packageHash
}

// keyPlaceholder replaces the key of the module block in a [moduleDownload], so that any root can restore the download
// under its own key.
const keyPlaceholder = "call"

// initSharingModules copies the modules that other roots have downloaded into the root, calls runInit, and saves the
// newly downloaded modules for the remaining roots.
func (r *Root) initSharingModules(tree *moduleTree, runInit func() error) error {
	r.tree = tree
	if pathExists(filepath.Join(r.workDir, modulesDir)) || r.target.Upgrade || tree.isAmbiguous {
		return runInit()
	}
	callKeysBySource := groupCallKeysBySource(tree.remoteCalls)
	var copiedRecords []moduleRecord
	callKeyByNewDownload := map[*moduleDownload]string{}
	// Lock each download, so that this root waits while another root is downloading the same module. If nobody has
	// saved the module yet, keep the lock until this root has done so. Lock in sorted order to prevent a deadlock.
	for _, source := range slices.Sorted(maps.Keys(callKeysBySource)) {
		download := r.engine.moduleDownloads.getOrCreate(source)
		download.Lock()
		if download.records == nil {
			defer download.Unlock()
			callKeyByNewDownload[download] = callKeysBySource[source][0]
			continue
		}
		download.Unlock()
		for _, key := range callKeysBySource[source] {
			// Ignore a failed copy, because init then downloads the module itself.
			records, _ := r.restoreDownload(download, key)
			copiedRecords = append(copiedRecords, records...)
		}
	}
	if err := r.writeManifest(tree.localModules, copiedRecords); err != nil {
		return err
	}
	if err := runInit(); err != nil {
		return err
	}
	for download, key := range callKeyByNewDownload {
		_ = r.saveDownload(download, key) // Ignore a failure, because the next root then downloads the module again.
	}
	return nil
}

// groupCallKeysBySource returns the manifest keys of the module blocks in calls, grouped by source and version. It
// omits a block whose source or version refers to a variable.
func groupCallKeysBySource(calls []moduleCall) map[string][]string {
	keysBySource := map[string][]string{}
	for _, call := range calls {
		if !call.isComputed {
			source := call.source + "\x00" + call.version
			keysBySource[source] = append(keysBySource[source], call.name)
		}
	}
	return keysBySource
}

// restoreDownload copies the packages of download into the root, as the installation of the module block whose manifest
// key is key. It returns the manifest records for the copied modules.
func (r *Root) restoreDownload(download *moduleDownload, key string) ([]moduleRecord, error) {
	for suffix, hash := range download.hashes {
		dir := r.getPackageDir(key + suffix)
		if err := os.CopyFS(dir, os.DirFS(filepath.Join(download.dir, keyPlaceholder+suffix))); err != nil {
			return nil, err
		}
		info, err := os.Lstat(dir)
		if err != nil {
			return nil, err
		}
		r.packageHashes[key+suffix] = hashedPackage{hash, info}
	}
	return renameCall(download.records, keyPlaceholder, key)
}

// saveDownload copies into download the packages that init installed for the module block whose manifest key is key,
// including the packages of its nested modules. Other roots can then restore them.
func (r *Root) saveDownload(download *moduleDownload, key string) error {
	installed, err := r.readManifest()
	if err != nil {
		return err
	}
	records, err := renameCall(installed, key, keyPlaceholder)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp(r.engine.scratchDir, "module-")
	if err != nil {
		return err
	}
	hashes := map[string]packageHash{}
	for _, record := range records {
		packageName, _, _ := splitPackageDir(record.Dir)
		suffix := strings.TrimPrefix(packageName, keyPlaceholder)
		if _, isSaved := hashes[suffix]; isSaved {
			continue
		}
		completeName, err := r.findCompletePackage(key+suffix, installed)
		if err != nil {
			return err
		}
		if err := os.CopyFS(filepath.Join(dir, packageName), os.DirFS(r.getPackageDir(completeName))); err != nil {
			return err
		}
		hashes[suffix] = r.packageHashes[completeName].packageHash
	}
	download.dir, download.records, download.hashes = dir, records, hashes
	return nil
}

// findCompletePackage returns the name of an installed package that has all the files of packageName, including the
// hidden ones. That is normally packageName itself. But when one init needs a package twice, the engine copies the
// package without its hidden files, and the result is then the name of the original. It returns an error if the package
// may come from a local directory, or if the original cannot be identified.
func (r *Root) findCompletePackage(packageName string, installed []moduleRecord) (string, error) {
	if isLink(r.getPackageDir(packageName)) {
		return "", fmt.Errorf("module package %q is a link to a local directory", packageName)
	}
	hash, err := r.hashPackage(packageName)
	if err != nil || hash.hidden != "" {
		return packageName, err
	}
	if _, err := os.Lstat(filepath.Join(r.getPackageDir(packageName), ".git")); err == nil {
		return packageName, nil
	}
	// The package has no hidden files, so it may be the engine's copy of another package. Search for an original that
	// has the same visible files. Compare the sources too, because equal files do not prove a common origin.
	source := formatPackageID(packageName, installed)
	for _, record := range installed {
		otherName, _, isInstalled := splitPackageDir(record.Dir)
		if !isInstalled || otherName != record.Key || otherName == packageName {
			continue
		}
		if isLink(r.getPackageDir(otherName)) {
			return "", fmt.Errorf("module package %q may be a copy of a local directory", packageName)
		}
		otherHash, err := r.hashPackage(otherName)
		switch {
		case err != nil:
			return "", err
		case otherHash.visible != hash.visible || otherHash.hidden == "":
		case formatPackageID(otherName, installed) == source:
			return otherName, nil
		default:
			return "", fmt.Errorf("module package %q may lack its hidden files", packageName)
		}
	}
	return packageName, nil
}

var sourceSubdirectoryPattern = textutil.LazyPattern(`([^:/])//[^?]*`)

// formatPackageID returns a string that identifies where a module's package was downloaded from, so that two modules
// can be compared. It finds the record of installed whose Key is key, and returns "SOURCE VERSION" with any
// //SUBDIRECTORY removed from the source. If no record has that key, it returns key itself, which equals no other
// module's result.
func formatPackageID(key string, installed []moduleRecord) string {
	for _, record := range installed {
		if record.Key == key {
			return sourceSubdirectoryPattern().ReplaceAllString(record.Source, "$1") + " " + record.Version
		}
	}
	return key
}

// writeManifest writes the engine's modules.json with copiedRecords, so that init does not download those modules. It
// does nothing if copiedRecords is empty. It also writes localRecords, because the engine discards the record of a
// nested module whose parent has no record.
func (r *Root) writeManifest(localRecords, copiedRecords []moduleRecord) error {
	if len(copiedRecords) == 0 {
		return nil
	}
	records := slices.Clone(copiedRecords)
	for _, record := range localRecords {
		record.Source = path.Clean(record.Source)
		if !strings.HasPrefix(record.Source, "../") {
			record.Source = "./" + record.Source
		}
		records = append(records, record)
	}
	rootRecord := moduleRecord{Dir: "."}
	data, err := json.Marshal(moduleManifest{Modules: append(records, rootRecord)})
	if err != nil {
		return err
	}
	return os.WriteFile(r.getManifestPath(), data, 0o644)
}

// renameCall returns the records of the module whose key is oldKey and of its nested modules, with oldKey replaced by
// newKey in each Key and Dir. It returns an error if one of those modules is installed outside the directories of
// oldKey.
func renameCall(records []moduleRecord, oldKey, newKey string) ([]moduleRecord, error) {
	var renamed []moduleRecord
	for _, record := range records {
		keySuffix, hasPrefix := strings.CutPrefix(record.Key, oldKey)
		if !hasPrefix || keySuffix != "" && keySuffix[0] != '.' {
			continue
		}
		dirSuffix, isInside := strings.CutPrefix(record.Dir, path.Join(modulesDir, oldKey))
		if !isInside {
			return nil, fmt.Errorf("module %q is installed outside the download of module %q", record.Key, oldKey)
		}
		record.Key, record.Dir = newKey+keySuffix, path.Join(modulesDir, newKey)+dirSuffix
		renamed = append(renamed, record)
	}
	return renamed, nil
}
