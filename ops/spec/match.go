package spec

import (
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// Match reports whether rootName matches one of patterns, which are root names or globs. A pattern without @WORKSPACE
// matches all workspaces of a root. An empty list matches nothing; see [MatchOrAll].
func Match(patterns []string, rootName string) bool {
	nameWithoutWorkspace := rootName
	if name, workspace, ok := strings.CutLast(rootName, "@"); ok && !strings.Contains(workspace, "/") {
		nameWithoutWorkspace = name
	}
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		pattern = path.Clean(pattern)
		return pattern == rootName || pattern == nameWithoutWorkspace ||
			doublestar.MatchUnvalidated(pattern, rootName) || doublestar.MatchUnvalidated(pattern, nameWithoutWorkspace)
	})
}

// MatchOrAll is like [Match], except that an empty list matches every root.
func MatchOrAll(patterns []string, rootName string) bool {
	return len(patterns) == 0 || Match(patterns, rootName)
}
