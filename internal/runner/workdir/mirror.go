package workdir

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"

	"github.com/sluice-ci/sluice/internal/fsutil"
)

// smallFileBytes is the size up to which a file is copied when it cannot be hard-linked.
const smallFileBytes = 1 << 20

// mirrorInputs fills the working directory. It first copies the root's inputs from the checkout, starting with the
// paths that the root is most likely to write. It then adds links to everything else.
func (d *Directory) mirrorInputs() error {
	// Copy the files that an earlier plan wrote with an unlimited budget, so that they are private whatever their size.
	d.remaining = budget{copiedFiles: math.MaxInt, copiedBytes: math.MaxInt64}
	for _, path := range d.checkout.listWrittenFiles() {
		if err := d.mirrorPath(path, d.mirrorDirectory); err != nil {
			return err
		}
	}
	d.remaining = d.checkout.budget
	d.entryLimit = d.remaining.optionalEntries
	if err := d.mirrorPath(d.checkout.joinPath(d.request.Dir), d.mirrorFiles); err != nil {
		return err
	}
	for _, tree := range d.request.Trees {
		if err := d.mirrorPath(d.checkout.joinPath(tree), d.mirrorNamedTree); err != nil {
			return err
		}
	}
	for _, input := range append([]string{d.request.Dir}, d.request.Inputs...) {
		if err := d.mirrorPath(d.checkout.joinPath(input), d.mirrorInputDirectory); err != nil {
			return err
		}
	}
	if !d.checkout.pool.canSymlink {
		if err := d.mirrorTree(d.checkout.top); err != nil {
			return err
		}
	}
	return d.linkRemainingEntries()
}

// AllowPrograms prepares the directory for a root that runs external programs. Because a program can use any path, it
// replaces as many symbolic links to the checkout with private copies as the budget allows. Later calls do nothing.
func (d *Directory) AllowPrograms() error {
	if d.allowsPrograms {
		return nil
	}
	d.allowsPrograms = true
	if !d.request.DeclaresInputs {
		d.entryLimit = d.checkout.programEntries
		d.remaining.optionalEntries = d.entryLimit
	}
	var otherDirs, rootDirs []string
	inputFiles := d.listEntries(entryCopied)
	// Mark every real directory as incomplete again, so that linkRemainingEntries adds the links to other roots that it
	// omitted earlier.
	d.incomplete = d.listEntries(entryMirrored)
	for _, directory := range slices.Clone(d.incomplete) {
		if !fsutil.IsWithin(d.checkout.top, directory) {
			continue
		}
		for _, path := range d.listSubdirectories(directory) {
			if d.checkout.containsRoot[path] {
				rootDirs = append(rootDirs, path)
			} else {
				otherDirs = append(otherDirs, path)
			}
		}
		if err := d.mirrorFilesWithinBudget(directory); err != nil {
			return err
		}
	}
	slices.SortStableFunc(otherDirs, func(left, right string) int {
		return cmp.Compare(d.countEntries(left), d.countEntries(right))
	})
	for _, path := range otherDirs {
		if err := d.mirrorWithinBudget(path); err != nil {
			return err
		}
	}
	// Copy the directories of either all other roots or none. They are copied only so that git sees a clean work tree,
	// which a partial copy would not achieve.
	if err := d.mirrorWithinBudget(rootDirs...); err != nil {
		return err
	}
	if err := d.mirrorMentionedTrees(slices.Concat(otherDirs, rootDirs), inputFiles); err != nil {
		return err
	}
	d.EnsureWatched()
	return d.linkRemainingEntries()
}

func (d *Directory) countEntries(directory string) int {
	return d.checkout.countEntries(directory, d.entryLimit)
}

// mirrorPath adds path, from the checkout, to the working directory. It copies a file with mirrorFile, and passes a
// directory to onDirectory. For a path that does not exist, it creates only the nearest existing parent directory.
func (d *Directory) mirrorPath(path string, onDirectory func(string) error) error {
	// If path contains a symbolic link, also create the directory that holds the first link, so that the unresolved
	// path leads to the same file inside the working directory.
	resolved := fsutil.ResolveLinks(path)
	if resolved != path {
		parent := filepath.Dir(path)
		for fsutil.ResolveLinks(parent) != parent {
			parent = filepath.Dir(parent)
		}
		if err := d.mirrorPath(parent, d.mirrorDirectory); err != nil {
			return err
		}
	}
	if !fsutil.IsWithin(d.checkout.top, resolved) {
		return nil
	}
	for parent := resolved; parent != d.checkout.top; parent = filepath.Dir(parent) {
		if isCache(parent) || d.checkout.mustShare(parent) {
			return d.mirrorPath(filepath.Dir(parent), d.mirrorDirectory)
		}
	}
	info, err := os.Lstat(resolved)
	switch {
	case err != nil && resolved != d.checkout.top:
		return d.mirrorPath(filepath.Dir(resolved), d.mirrorDirectory)
	case err != nil:
		return err
	case info.IsDir():
		return onDirectory(resolved)
	}
	if err := d.mirrorDirectory(filepath.Dir(resolved)); err != nil || !info.Mode().IsRegular() {
		return err
	}
	return d.mirrorFile(resolved, info)
}

// mirrorDirectory creates directory and its parents as real directories in the working directory, without their
// entries. [Directory.linkRemainingEntries] fills them later.
func (d *Directory) mirrorDirectory(directory string) error {
	parent := filepath.Dir(directory)
	if d.entries[directory] == entryMirrored {
		return nil
	}
	if parent != directory {
		info, err := os.Stat(directory)
		if err != nil {
			return err
		}
		if err := errors.Join(d.mirrorDirectory(parent), d.removeSymlink(directory)); err != nil {
			return err
		}
		if err := os.MkdirAll(d.toPrivatePath(directory), info.Mode().Perm()|0o700); err != nil {
			return err
		}
	}
	d.entries[directory] = entryMirrored
	d.incomplete = append(d.incomplete, directory)
	return nil
}

// mirrorFiles creates directory in the working directory, and copies the regular files that are directly in it.
func (d *Directory) mirrorFiles(directory string) error {
	if err := d.mirrorDirectory(directory); err != nil {
		return err
	}
	for _, entry := range readDirectory(directory) {
		path := filepath.Join(directory, entry.Name())
		if !entry.Type().IsRegular() || d.hasRealEntry(path) || d.checkout.mustShare(path) {
			continue
		}
		info, err := entry.Info()
		if err == nil {
			err = d.mirrorFile(path, info)
		}
		// Ignore ErrNotExist, because another process may have deleted the file since the directory was listed.
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// mirrorTree recursively copies directory into the working directory, regardless of the entry budget. It skips caches,
// and the paths for which [Checkout.mustShare] is true.
func (d *Directory) mirrorTree(directory string) error {
	if err := d.mirrorFiles(directory); err != nil {
		return err
	}
	for _, entry := range readDirectory(directory) {
		path := filepath.Join(directory, entry.Name())
		if !entry.IsDir() || isCache(path) || d.checkout.mustShare(path) {
			continue
		}
		if err := d.mirrorTree(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// mirrorNamedTree recursively copies directory, an element of [Request.Trees], into the working directory. It ignores
// the entry budget, because a root that walks the tree takes time in proportion to its size anyway. The budget does
// apply to a directory that contains a root, such as "../..", which is nearly always only a base for other paths. If
// such a directory exceeds the budget, it is handled like an ordinary input.
func (d *Directory) mirrorNamedTree(directory string) error {
	if d.checkout.containsRoot[directory] && !d.reserveEntries(d.countEntries(directory)) {
		d.mayWriteShared = true
		return d.mirrorInputDirectory(directory)
	}
	return d.mirrorTree(directory)
}

// mirrorInputDirectory copies the files in directory into the working directory, as well as each subdirectory that
// contains no root, as far as the entry budget allows.
func (d *Directory) mirrorInputDirectory(directory string) error {
	if err := d.mirrorFilesWithinBudget(directory); err != nil || d.entries[directory] != entryMirrored {
		return err
	}
	for _, path := range d.listSubdirectories(directory) {
		if d.checkout.containsRoot[path] {
			continue
		}
		if err := d.mirrorWithinBudget(path); err != nil {
			return err
		}
	}
	return nil
}

// mirrorFilesWithinBudget copies the files that are directly in directory into the working directory, if the entry
// budget allows all of them. Otherwise it copies nothing, and sets d.mayWriteShared.
func (d *Directory) mirrorFilesWithinBudget(directory string) error {
	fileCount := 0
	for _, entry := range readDirectory(directory) {
		if !entry.IsDir() && !d.hasRealEntry(filepath.Join(directory, entry.Name())) {
			fileCount++
		}
	}
	if !d.reserveEntries(fileCount) {
		d.mayWriteShared = true
		return nil
	}
	return d.mirrorFiles(directory)
}

// mirrorWithinBudget recursively copies the directories in trees into the working directory, if the entry budget allows
// all of them. Otherwise it copies none, and sets d.mayWriteShared.
func (d *Directory) mirrorWithinBudget(trees ...string) error {
	entryCount := 0
	for _, tree := range trees {
		if entryCount > d.remaining.optionalEntries {
			break
		}
		entryCount += d.countEntries(tree)
	}
	if !d.reserveEntries(entryCount) {
		d.mayWriteShared = true
		return nil
	}
	for _, tree := range trees {
		if err := d.mirrorTree(tree); err != nil {
			return err
		}
	}
	return nil
}

// reserveEntries reports whether count more files and directories may be copied into the working directory, and
// subtracts them from the remaining budget if they fit. If they do not fit, it returns true only if
// [Request.MirrorsAll] is set.
func (d *Directory) reserveEntries(count int) bool {
	if count > d.remaining.optionalEntries {
		return d.request.MirrorsAll
	}
	d.remaining.optionalEntries -= count
	return true
}

// mirrorFile copies the checkout's file at path, which info describes, into the working directory. If the copy budget
// is exhausted, it creates a hard link instead, through which a write also changes the checkout. If that fails, it
// copies a small file anyway, and creates a symbolic link to a large one.
func (d *Directory) mirrorFile(path string, info fs.FileInfo) error {
	if d.hasRealEntry(path) {
		return nil
	}
	if err := d.removeSymlink(path); err != nil {
		return err
	}
	privatePath := d.toPrivatePath(path)
	if d.remaining.copiedFiles <= 0 || info.Size() > d.remaining.copiedBytes {
		if os.Link(path, privatePath) == nil {
			d.entries[path] = entryHardLinked
			d.mayWriteShared = true
			return nil
		}
		if info.Size() > smallFileBytes && d.checkout.pool.canSymlink {
			d.mayWriteShared = true
			return d.linkEntry(path, 0)
		}
	}
	err := copyWithMetadata(path, privatePath, info)
	if errors.Is(err, fs.ErrPermission) {
		// Link to an unreadable file instead. The engine reports the permission error if it needs the file.
		return d.linkEntry(path, 0)
	}
	if err != nil {
		return err
	}
	d.entries[path] = entryCopied
	d.remaining.copiedFiles--
	d.remaining.copiedBytes = max(0, d.remaining.copiedBytes-info.Size())
	return nil
}

// hasRealEntry reports whether the working directory has a copy, a hard link or a real directory for path.
func (d *Directory) hasRealEntry(path string) bool {
	kind := d.entries[path]
	return kind != entryAbsent && kind != entrySymlinked
}

// listEntries returns the sorted original paths of the entries of kind.
func (d *Directory) listEntries(kind entryKind) []string {
	paths := slices.Sorted(maps.Keys(d.entries))
	return slices.DeleteFunc(paths, func(path string) bool { return d.entries[path] != kind })
}

// listSubdirectories returns the subdirectories of directory that are not yet real directories in the working
// directory. It omits caches, and the paths for which [Checkout.mustShare] is true.
func (d *Directory) listSubdirectories(directory string) []string {
	var paths []string
	for _, entry := range readDirectory(directory) {
		path := filepath.Join(directory, entry.Name())
		if entry.IsDir() && d.entries[path] != entryMirrored && !isCache(path) && !d.checkout.mustShare(path) {
			paths = append(paths, path)
		}
	}
	return paths
}

// readDirectory returns the entries of directory. It ignores a read error, because the engine could not list that
// directory either.
func readDirectory(directory string) []fs.DirEntry {
	entries, _ := os.ReadDir(directory)
	return entries
}
