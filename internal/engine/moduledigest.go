package engine

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/internal/fsutil"
	"github.com/sluice-ci/sluice/internal/textutil"
)

// hashedPackage is the cached hash of an installed module package. info is the metadata of the package's directory when
// it was hashed. The hash is valid until that metadata changes.
type hashedPackage struct {
	packageHash
	info fs.FileInfo
}

// computeModulesDigest returns a hash of the module code that the root's input files do not cover, or "" if there is no
// such code. The hash is needed because a tag or a version range can resolve to new code without a commit. The modules
// are listed from the engine's manifest, so no source address has to be parsed.
func (r *Root) computeModulesDigest() (string, error) {
	records, err := r.readManifest()
	if err != nil {
		return "", err
	}
	var lines []string
	if r.unitSource.digest != "" {
		lines = append(lines, "source "+r.unitSource.digest)
	}
	for _, record := range records {
		subdirectory, hash, err := r.hashModule(record)
		if err != nil {
			return "", fmt.Errorf("root %q: hashing the files of module %q: %w", r.target.Name, record.Key, err)
		}
		if hash.visible != "" {
			line := fmt.Sprintf("module %q %q %q %s", record.Key, record.Version, subdirectory, hash.visible)
			lines = append(lines, line)
		}
		if hash.hidden != "" {
			lines = append(lines, "hidden "+hash.visible+" "+hash.hidden)
		}
	}
	if len(lines) == 0 {
		return "", nil
	}
	return textutil.FormatSHA256([]byte(strings.Join(textutil.SortUnique(lines), "\n"))), nil
}

// readManifest returns the installed modules from the engine's modules.json. It omits the root module, and the modules
// that only test files call.
func (r *Root) readManifest() ([]moduleRecord, error) {
	var installed moduleManifest
	if err := readJSONFile(r.getManifestPath(), &installed); err != nil {
		return nil, err
	}
	hasCallNamedTest := slices.ContainsFunc(installed.Modules, func(record moduleRecord) bool {
		return record.Key == "test"
	})
	return slices.DeleteFunc(installed.Modules, func(record moduleRecord) bool {
		return record.Key == "" || strings.HasPrefix(record.Key, "test.") && !hasCallNamedTest
	}), nil
}

// hashModule hashes the code of the module in record. For a module that init downloaded, it hashes the whole downloaded
// package, and also returns the module's subdirectory within that package. For a local module, it hashes the module's
// own directory. It returns the zero hash if the root's input files already cover the module.
func (r *Root) hashModule(record moduleRecord) (subdirectory string, hash packageHash, err error) {
	dir := makeAbsolute(r.workDir, record.Dir)
	packageName, subdirectory, isInstalled := splitPackageDir(record.Dir)
	isLiteralLocalCall := slices.ContainsFunc(r.tree.localModules, func(local moduleRecord) bool {
		return local.Key == record.Key
	})
	switch {
	case isInstalled && !r.isLinkIntoRepository(r.getPackageDir(packageName)):
		hash, err = r.hashPackage(packageName)
	case !isLiteralLocalCall || !r.isInRepository(dir):
		hash, err = r.newLocalLister().hashDirectory(dir)
	}
	return subdirectory, hash, err
}

// splitPackageDir splits dir, a [moduleRecord.Dir] of the form .terraform/modules/PACKAGE/SUBDIRECTORY, into its last
// two parts. isInstalled is false if dir is not below .terraform/modules.
func splitPackageDir(dir string) (packageName, subdirectory string, isInstalled bool) {
	rest, isInstalled := strings.CutPrefix(filepath.ToSlash(dir), modulesDir+"/")
	if !isInstalled {
		return "", "", false
	}
	packageName, subdirectory, _ = strings.Cut(rest, "/")
	return packageName, subdirectory, true
}

func (r *Root) getPackageDir(packageName string) string {
	return filepath.Join(r.workDir, modulesDir, packageName)
}

// hashPackage returns the hash of the installed module package packageName. If the package is a symbolic link, it first
// replaces the link with a copy. It reuses the hash in r.packageHashes while the package's directory is unchanged.
func (r *Root) hashPackage(packageName string) (packageHash, error) {
	dir := r.getPackageDir(packageName)
	if err := r.replaceLinkWithCopy(dir); err != nil {
		return packageHash{}, err
	}
	info, err := os.Lstat(dir)
	if err != nil {
		return packageHash{}, err
	}
	cached, isCached := r.packageHashes[packageName]
	if isCached && os.SameFile(cached.info, info) && cached.info.ModTime().Equal(info.ModTime()) {
		return cached.packageHash, nil
	}
	hash, err := packageLister{}.hashDirectory(dir)
	if err == nil {
		r.packageHashes[packageName] = hashedPackage{hash, info}
	}
	return hash, err
}

// replaceLinkWithCopy replaces dir, if it is a symbolic link, with a copy of the link's target. The engine creates such
// a link for a module whose source is a file:// URL or an absolute path. Without the copy, the target could change
// after it is hashed, and a plan could write into it.
func (r *Root) replaceLinkWithCopy(dir string) error {
	if !isLink(dir) {
		return nil
	}
	files, err := r.newLocalLister().listFiles(dir)
	if err != nil {
		return err
	}
	if err := os.Remove(dir); err != nil {
		return err
	}
	return copyFiles(files, dir)
}

// isLinkIntoRepository reports whether packageDir is a link to a directory of the repository. Such a package may be
// the whole repository, so it is neither copied nor hashed as a whole.
func (r *Root) isLinkIntoRepository(packageDir string) bool {
	return isLink(packageDir) && len(r.target.RepositoryDirs) > 0 && r.isInRepository(packageDir)
}

// isInRepository reports whether dir is in the repository or in a unit's downloaded source, which is hashed separately.
// It is always true if [Target.RepositoryDirs] is empty.
func (r *Root) isInRepository(dir string) bool {
	realDir := fsutil.ResolveLinks(dir)
	return len(r.target.RepositoryDirs) == 0 ||
		slices.ContainsFunc(r.listOwnDirs(), func(ownDir string) bool { return fsutil.IsWithin(ownDir, realDir) })
}

// listOwnDirs returns the real paths of the repository's directories and of a unit's downloaded source.
func (r *Root) listOwnDirs() []string {
	var dirs []string
	for _, dir := range slices.Concat(r.target.RepositoryDirs, []string{r.unitSource.dir}) {
		if dir != "" {
			dirs = append(dirs, fsutil.ResolveLinks(dir))
		}
	}
	return dirs
}

// newLocalLister returns a lister for the files of a local module. If the module's directory contains the repository,
// the lister skips the repository.
func (r *Root) newLocalLister() packageLister {
	return packageLister{isLocal: true, skippedDirs: r.listOwnDirs()}
}
