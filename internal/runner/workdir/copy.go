package workdir

import (
	"crypto/rand"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/sluice-ci/sluice/internal/fsutil"
)

// copyWithMetadata copies source to the new file target, with the mode and the modification time of info. Archive tools
// and the make program depend on both.
func copyWithMetadata(source, target string, info fs.FileInfo) error {
	if err := fsutil.CopyFile(source, target, info.Mode()); err != nil {
		return err
	}
	return copyModTime(target, info)
}

func copyModTime(target string, info fs.FileInfo) error {
	return os.Chtimes(target, info.ModTime(), info.ModTime())
}

// replaceWithCopy atomically creates or replaces target with a copy of source, which has the mode and the modification
// time of info.
func replaceWithCopy(source, target string, info fs.FileInfo) error {
	return replaceAtomically(target, func(temporaryPath string) error {
		return copyWithMetadata(source, temporaryPath, info)
	})
}

// replaceAtomically calls create with a temporary path, and renames the result to target. A reader never sees a partial
// file, and other hard links to target keep their content.
func replaceAtomically(target string, create func(temporaryPath string) error) error {
	temporaryPath := filepath.Join(filepath.Dir(target), ".sluice-"+rand.Text())
	err := create(temporaryPath)
	if err == nil {
		err = os.Rename(temporaryPath, target)
	}
	if err != nil {
		// Ignore the error, because create may have failed before it created the file.
		_ = os.Remove(temporaryPath)
	}
	return err
}
