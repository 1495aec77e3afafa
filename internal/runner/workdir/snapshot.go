package workdir

import (
	"io/fs"
	"path/filepath"
	"slices"
)

// fileVersion is the metadata that changes whenever a file is written. For a directory, only mode is set.
type fileVersion struct {
	mode               fs.FileMode
	size, modifiedNano int64
}

func getFileVersion(info fs.FileInfo) fileVersion {
	if info.IsDir() {
		return fileVersion{mode: info.Mode()}
	}
	return fileVersion{info.Mode(), info.Size(), info.ModTime().UnixNano()}
}

// snapshot maps each path in a directory tree to its version.
type snapshot map[string]fileVersion

// takeSnapshot records the tree at top, except the paths for which isSkipped is true and those that cannot be read.
// It follows no link.
func takeSnapshot(top string, isSkipped func(path string) bool) snapshot {
	versions := snapshot{}
	_ = filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return fs.SkipDir
		}
		if isSkipped(path) {
			if entry.IsDir() {
				return fs.SkipDir
			}
			return nil
		}
		if info, err := entry.Info(); err == nil {
			versions[path] = getFileVersion(info)
		}
		return nil
	})
	return versions
}

// listChanges returns the sorted paths that were added, changed or deleted since before.
func (s snapshot) listChanges(before snapshot) []string {
	var paths []string
	for path, version := range s {
		if previous, existed := before[path]; !existed || previous != version {
			paths = append(paths, path)
		}
	}
	for path := range before {
		if _, exists := s[path]; !exists {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return paths
}

// isEngineFile reports whether the engine writes path for its own use.
func isEngineFile(path string) bool {
	name := filepath.Base(path)
	isStateLockInfo := filepath.Ext(name) == ".info" && name[0] == '.'
	return isCache(path) || name == dependencyLockFile || name == erroredStateFile || isStateLockInfo
}
