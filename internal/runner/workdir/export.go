package workdir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// MarkInitialized takes the snapshot of the directory that [Directory.ExportChanges] compares with. Call it after init.
func (d *Directory) MarkInitialized() { d.exportBaseline = takeSnapshot(d.prefix, isEngineFile) }

// ExportChanges copies to the checkout the file changes that the plan and the apply made in the working directory,
// including deletions. Hooks, later roots and users then find those files where the engine would have written them
// without Sluice.
func (d *Directory) ExportChanges() error {
	if d.exportBaseline == nil {
		return fmt.Errorf("cannot copy the files that root %q wrote to the checkout: "+
			"its working directory was never marked as initialized", d.request.Name)
	}
	before, after := d.exportBaseline, takeSnapshot(d.prefix, isEngineFile)
	d.exportBaseline = after
	var errs []error
	changes := after.listChanges(before)
	for _, path := range changes {
		if _, exists := after[path]; exists {
			errs = append(errs, d.exportEntry(path))
		}
	}
	// Export the deletions in reverse order, so that the files in a directory are handled before the directory itself.
	for _, path := range slices.Backward(changes) {
		if _, exists := after[path]; !exists {
			errs = append(errs, d.exportDeletion(path, before[path]))
		}
	}
	if err := errors.Join(errs...); err != nil {
		return fmt.Errorf("copying the files that root %q wrote to the checkout: %w", d.request.Name, err)
	}
	return nil
}

// exportEntry creates or replaces the checkout's file, directory or link for privatePath.
func (d *Directory) exportEntry(privatePath string) error {
	original := d.ToOriginalPath(privatePath)
	info, err := os.Lstat(privatePath)
	if err != nil {
		return err
	}
	if originalInfo, err := os.Stat(original); err == nil && os.SameFile(info, originalInfo) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(original), 0o755); err != nil {
		return err
	}
	switch {
	case info.IsDir():
		return os.MkdirAll(original, info.Mode().Perm())
	case info.Mode().IsRegular():
		return replaceWithCopy(privatePath, original, info)
	case info.Mode()&fs.ModeSymlink == 0:
		// Skip a special file such as a socket or a pipe, because it has no content to copy.
		return nil
	}
	target, err := os.Readlink(privatePath)
	if err != nil || target == original {
		return err
	}
	return replaceAtomically(original, func(temporaryPath string) error {
		return os.Symlink(d.ToOriginalPath(target), temporaryPath)
	})
}

// exportDeletion deletes the checkout's file that corresponds to privatePath, which was deleted from the working
// directory. version is the last known version of privatePath. A copied file is deleted only if the checkout's file
// still has that version, so a file that another root has written since is kept. A state or a directory is never
// deleted.
func (d *Directory) exportDeletion(privatePath string, version fileVersion) error {
	original := d.ToOriginalPath(privatePath)
	info, err := os.Lstat(original)
	if err != nil || d.checkout.mustShare(original) {
		return nil //nolint:nilerr // There is nothing to delete.
	}
	isShared := d.entries[original] == entrySymlinked && !info.IsDir()
	if info.Mode().IsRegular() && (isShared || getFileVersion(info) == version) {
		return os.Remove(original)
	}
	return nil
}
