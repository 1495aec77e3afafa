// Package fsutil holds the path and file helpers that several packages share.
//
// No function overwrites an existing file, and none reads a whole file into memory.
package fsutil

import (
	"os"
	"path/filepath"
	"strings"
)

// IsWithin reports whether path equals directory or is inside directory. The comparison is lexical: it follows no link.
func IsWithin(directory, path string) bool {
	relativePath, err := filepath.Rel(directory, path)
	return err == nil && filepath.IsLocal(relativePath)
}

// IsPhysicallyWithin is like [IsWithin], but examines the file system. path need not exist. It follows links and
// compares file identities, so it is also correct on a case-insensitive file system.
func IsPhysicallyWithin(directory, path string) bool {
	directoryInfo, err := os.Stat(directory)
	if err != nil {
		return false
	}
	for ancestor := ResolveLinks(path); ; ancestor = filepath.Dir(ancestor) {
		if info, err := os.Stat(ancestor); err == nil && os.SameFile(info, directoryInfo) {
			return true
		}
		if filepath.Dir(ancestor) == ancestor {
			return false
		}
	}
}

// ResolveLinks returns path with its symbolic links resolved. If path does not exist, ResolveLinks resolves its
// nearest existing ancestor and appends the missing elements.
func ResolveLinks(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	parent := filepath.Dir(path)
	if parent == path {
		return path
	}
	return filepath.Join(ResolveLinks(parent), filepath.Base(path))
}

// ListPathsWithSuffix returns the sorted paths of the entries in directory whose names end with suffix.
// A directory that is missing or unreadable has no entries.
func ListPathsWithSuffix(directory, suffix string) []string {
	entries, _ := os.ReadDir(directory)
	var paths []string
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), suffix) {
			paths = append(paths, filepath.Join(directory, entry.Name()))
		}
	}
	return paths
}
