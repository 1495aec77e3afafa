package engine

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/internal/fsutil"
	"github.com/sluice-ci/sluice/internal/textutil"
)

// packageFile is a file, directory or symbolic link in a module or provider package. For a link that the lister
// follows, info describes the link's target.
type packageFile struct {
	// name is relative to the package, with forward slashes.
	name, path string
	info       fs.FileInfo
}

// packageLister lists the entries of a package, sorted within each directory. It omits version control metadata.
type packageLister struct {
	// isLocal is set for a directory that the engine uses without copying it. The lister then follows the links that
	// point outside the directory, and omits the files that an engine writes there.
	isLocal bool
	// skippedDirs are real paths that are not entered.
	skippedDirs []string
}

func (l packageLister) listFiles(dir string) ([]packageFile, error) {
	return l.listDirectory(dir, ".", nil)
}

// listDirectory lists dir recursively. name is the path of dir within the package. parents are the real paths of the
// directories above dir, and are used to detect a cycle of symbolic links.
func (l packageLister) listDirectory(dir, name string, parents []string) ([]packageFile, error) {
	realDir, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return nil, err
	}
	isCycle := slices.ContainsFunc(parents, func(parent string) bool { return fsutil.IsWithin(realDir, parent) })
	if isCycle || slices.Contains(l.skippedDirs, realDir) && name != "." {
		return nil, nil
	}
	entries, err := os.ReadDir(realDir)
	if err != nil {
		return nil, err
	}
	var files []packageFile
	for _, entry := range entries {
		file := packageFile{name: path.Join(name, entry.Name()), path: filepath.Join(realDir, entry.Name())}
		if entry.Name() == ".git" || file.name == ".hg" || l.isLocal && isWrittenByEngine(entry.Name()) {
			continue
		}
		if file.info, err = l.statFile(file); err != nil {
			return nil, err
		}
		files = append(files, file)
		if file.info.IsDir() {
			children, err := l.listDirectory(file.path, file.name, append(parents, realDir))
			if err != nil {
				return nil, err
			}
			files = append(files, children...)
		}
	}
	return files, nil
}

// statFile returns the metadata of file without following a symbolic link. But if l.isLocal is set and file is a link
// that points outside the package, it returns the metadata of the link's target.
func (l packageLister) statFile(file packageFile) (fs.FileInfo, error) {
	info, err := os.Lstat(file.path)
	if err != nil || !l.isLocal || info.Mode()&fs.ModeSymlink == 0 {
		return info, err
	}
	target, err := os.Readlink(file.path)
	if err != nil || !filepath.IsAbs(target) && filepath.IsLocal(filepath.Join(path.Dir(file.name), target)) {
		return info, err
	}
	if targetInfo, err := os.Stat(file.path); err == nil {
		return targetInfo, nil
	}
	return info, nil // A dangling link is hashed as a link.
}

// isWrittenByEngine reports whether name is the name of a file or directory that an engine or Terragrunt creates in a
// module's directory.
func isWrittenByEngine(name string) bool {
	return name == defaultDataDir || name == lockFileName || name == terragruntCacheDir ||
		strings.Contains(name, ".tfstate")
}

// packageHash identifies a package's files by name, type, executable bit and content.
//
// When one init needs a package twice, the engine copies it without the entries whose names start with a dot. Those
// hidden entries are hashed separately, so that a digest does not depend on which module block got the complete
// package.
type packageHash struct {
	// hidden is empty if the package has no such entry.
	visible, hidden string
}

// hashFiles returns the hash of files, ignoring directories. A file counts as hidden if any element of its path starts
// with a dot.
func hashFiles(files []packageFile) (packageHash, error) {
	var visibleLines, hiddenLines []byte
	for _, file := range files {
		if file.info.IsDir() {
			continue
		}
		description, err := describeContent(file)
		if err != nil {
			return packageHash{}, err
		}
		line := fmt.Sprintf("%q %s\n", file.name, description)
		if strings.Contains("/"+file.name, "/.") {
			hiddenLines = append(hiddenLines, line...)
		} else {
			visibleLines = append(visibleLines, line...)
		}
	}
	hash := packageHash{visible: textutil.FormatSHA256(visibleLines)}
	if hiddenLines != nil {
		hash.hidden = textutil.FormatSHA256(hiddenLines)
	}
	return hash, nil
}

func (l packageLister) hashDirectory(dir string) (packageHash, error) {
	files, err := l.listFiles(dir)
	if err != nil {
		return packageHash{}, err
	}
	return hashFiles(files)
}

// describeContent returns the file's type, followed by the hash of its content or the target of its link.
func describeContent(file packageFile) (string, error) {
	mode := file.info.Mode()
	switch {
	case mode&fs.ModeSymlink != 0:
		target, err := os.Readlink(file.path)
		return fmt.Sprintf("link %q", filepath.ToSlash(target)), err
	case !mode.IsRegular():
		return "special", nil
	}
	kind := "file"
	if mode&0o100 != 0 {
		kind = "executable"
	}
	sum, err := fsutil.HashFile(file.path)
	return fmt.Sprintf("%s %x", kind, sum), err
}

// copyFiles creates targetDir and copies files into it. Each directory in files must precede its content.
func copyFiles(files []packageFile, targetDir string) error {
	if err := os.Mkdir(targetDir, 0o755); err != nil {
		return err
	}
	for _, file := range files {
		if err := copyPackageFile(file, filepath.Join(targetDir, file.name)); err != nil {
			return err
		}
	}
	return nil
}

// copyPackageFile copies file to targetPath if it is a regular file or a symbolic link. For a directory, it creates an
// empty one. It skips any other kind of file.
func copyPackageFile(file packageFile, targetPath string) error {
	mode := file.info.Mode()
	switch {
	case mode.IsDir():
		return os.Mkdir(targetPath, mode.Perm()|0o700)
	case mode.IsRegular():
		return fsutil.CopyFile(file.path, targetPath, mode)
	case mode&fs.ModeSymlink != 0:
		linkTarget, err := os.Readlink(file.path)
		if err != nil {
			return err
		}
		return os.Symlink(linkTarget, targetPath)
	}
	return nil
}
