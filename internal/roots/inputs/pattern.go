package inputs

import (
	"path"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/sluice-ci/sluice/internal/git"
	"github.com/sluice-ci/sluice/internal/roots/hclread"
)

// PathPattern is a set of paths that a root reads, whether or not they exist.
type PathPattern struct {
	kind patternKind
	// path is a file, or the directory that contains the matches.
	path string
	// glob is set for matchGlob. prefix and suffix are set for matchPartial. All three are matched against the part of
	// a file's path below the directory path.
	glob, prefix, suffix string
	// includesDocs means that documentation files match too.
	includesDocs bool
}

type patternKind uint8

const (
	// matchFile matches one file.
	matchFile patternKind = iota
	// matchModule matches a directory's configuration, and the files below it that belong to no other configuration.
	matchModule
	// matchUnowned matches a file, or the files below a directory that belong to no configuration.
	matchUnowned
	// matchAutoLoaded matches the files that an engine loads from a root but not from a called module.
	matchAutoLoaded
	// matchSubtree matches a file, or every file below a directory.
	matchSubtree
	// matchPartial matches the files and subdirectories of a directory whose paths have a given prefix and suffix.
	matchPartial
	// matchGlob matches the files below a directory that match a glob.
	matchGlob
	// matchTracked matches every tracked file.
	matchTracked
)

// NewFilePattern returns a pattern that matches only the file at name.
func NewFilePattern(name string) PathPattern {
	return PathPattern{kind: matchFile, path: name, includesDocs: true}
}

// NewModulePattern returns a pattern that matches the configuration in dir, and the files below dir that belong to no
// other configuration.
func NewModulePattern(dir string) PathPattern { return PathPattern{kind: matchModule, path: dir} }

// NewAutoLoadedPattern returns a pattern that matches the lock file and the var files that an engine loads
// automatically from dir.
func NewAutoLoadedPattern(dir string) PathPattern {
	return PathPattern{kind: matchAutoLoaded, path: dir}
}

// newGlobPattern returns a pattern for glob, which is relative to baseDir. The glob's leading directories, which may
// include "..", become the pattern's path. It returns false if those directories are outside the tree.
func newGlobPattern(baseDir, glob string) (PathPattern, bool) {
	leadingDirs, glob := doublestar.SplitPattern(path.Clean(glob))
	dir, isInside := ResolvePath(baseDir, leadingDirs)
	return PathPattern{kind: matchGlob, path: dir, glob: glob, includesDocs: true}, isInside
}

// newPartialPattern returns a pattern that matches every path which has the known prefix and suffix of value. value is
// relative to baseDir. It returns false if the known directories of value are outside the tree.
func (t *Tree) newPartialPattern(baseDir string, value hclread.PartialString) (PathPattern, bool) {
	leadingDirs, prefix := path.Split(value.Prefix)
	dir, isInside := ResolvePath(baseDir, leadingDirs)
	return PathPattern{
		kind:         matchPartial,
		path:         dir,
		prefix:       prefix,
		suffix:       getStableSuffix(value.Suffix),
		includesDocs: isDocumentation(value.Suffix) || prefix != "" || t.isDataDir(baseDir, dir),
	}, isInside
}

// newPassedPathPattern returns a pattern that matches the file or the whole directory at name, a path that is passed to
// a provider or a command. baseDir is the working directory.
func (t *Tree) newPassedPathPattern(baseDir, name string) PathPattern {
	return PathPattern{kind: matchSubtree, path: name, includesDocs: t.isDataDir(baseDir, name)}
}

// isDataDir reports whether dir has no configuration and is not an ancestor of baseDir. Callers treat the documentation
// files in such a directory as data that the root reads.
func (t *Tree) isDataDir(baseDir, dir string) bool {
	return !t.configDirs[dir] && !IsWithin(dir, baseDir)
}

// getStableSuffix returns the part of suffix, the known end of a path, that is certain to remain after [path.Clean]. If
// suffix contains a "." or ".." segment or a double slash, only its last segment is certain to remain.
func getStableSuffix(suffix string) string {
	if strings.Contains(suffix+"/", "./") || strings.Contains(suffix, "//") {
		lastSegment := suffix[strings.LastIndexByte(suffix, '/')+1:]
		return strings.TrimRight(lastSegment, ".")
	}
	return suffix
}

// matchesEntry reports whether pattern, whose path contains no symbolic link, includes entry.
func (t *Tree) matchesEntry(pattern PathPattern, entry git.Entry) bool {
	if !t.matchesPath(pattern, entry) || isEngineOutput(entry) {
		return false
	}
	return pattern.includesDocs || !isDocumentation(entry.Path) || t.IsLoadedConfiguration(entry.Path)
}

// matchesPath reports whether pattern matches the path of entry. Unlike [Tree.matchesEntry], it does not exclude engine
// output and documentation.
func (t *Tree) matchesPath(pattern PathPattern, entry git.Entry) bool {
	relativePath, isBelow := strings.CutPrefix(entry.Path, getDirPrefix(pattern.path))
	isSamePath := entry.Path == pattern.path
	if !isBelow && !isSamePath {
		return false
	}
	// A symbolic link or a submodule may be a directory with any content.
	mayBeDirectory := entry.Kind != git.File
	switch pattern.kind {
	case matchFile:
		return isSamePath
	case matchModule:
		isOwnConfiguration := getParentDir(entry.Path) == pattern.path && t.IsLoadedConfiguration(entry.Path)
		return isOwnConfiguration || t.isUnownedFile(entry.Path, pattern.path)
	case matchUnowned:
		return isSamePath || !t.configDirs[pattern.path] && t.isUnownedFile(entry.Path, pattern.path)
	case matchAutoLoaded:
		return !strings.Contains(relativePath, "/") && (relativePath == LockFile || IsAutoVarFile(relativePath))
	case matchPartial:
		// Look for the suffix at the end of every path segment, not only the last, because the partly known path may be
		// a directory.
		segmentEnd := strings.TrimSuffix(pattern.suffix, "/") + "/"
		return strings.HasPrefix(relativePath, pattern.prefix) &&
			(mayBeDirectory || strings.Contains("/"+relativePath+"/", segmentEnd))
	case matchGlob:
		return doublestar.MatchUnvalidated(pattern.glob, relativePath) ||
			mayBeDirectory && (strings.Contains(pattern.glob, "/") || strings.Contains(pattern.glob, "**"))
	case matchTracked:
		return !entry.Untracked
	default:
		return pattern.kind == matchSubtree
	}
}

// isUnownedFile reports whether name, a file below dir, belongs to no configuration of its own. It returns false if
// name is a configuration, lock or var file, or if a subdirectory of dir that contains name has configuration.
func (t *Tree) isUnownedFile(name, dir string) bool {
	isBelowDir := func(parent string) bool { return len(parent) > len(dir) || dir == "." && parent != "." }
	for parent := getParentDir(name); isBelowDir(parent); parent = getParentDir(parent) {
		if t.configDirs[parent] {
			return false
		}
	}
	return !isEngineFile(path.Base(name))
}

// followLink returns the pattern for the target of linkPath, a symbolic link that p matches.
func (p PathPattern) followLink(linkPath string) PathPattern {
	switch {
	case p.kind == matchTracked:
		// Keep the pattern, because it already matches every tracked file that the link could point to.
		return p
	case p.kind == matchAutoLoaded, p.kind == matchModule && hclread.IsConfigFile(linkPath):
		return NewFilePattern(linkPath)
	case p.kind == matchModule, p.kind == matchUnowned:
		return PathPattern{kind: matchUnowned, path: linkPath}
	}
	return PathPattern{kind: matchSubtree, path: linkPath, includesDocs: p.includesDocs}
}
