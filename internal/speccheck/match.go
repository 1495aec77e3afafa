package speccheck

import (
	"path"
	"slices"
	"strings"

	"github.com/agext/levenshtein"
	"github.com/bmatcuk/doublestar/v4"

	"github.com/sluice-ci/sluice/ops/spec"
)

func filterRoots(roots []Root, isIncluded func(Root) bool) []Root {
	var included []Root
	for _, root := range roots {
		if isIncluded(root) {
			included = append(included, root)
		}
	}
	return included
}

func listNames(roots []Root) []string {
	names := make([]string, len(roots))
	for i, root := range roots {
		names[i] = root.Name
	}
	return names
}

func matchesAnyName(pattern string, names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return spec.Match([]string{pattern}, name) })
}

// checkRootPatterns adds an error for each of patterns that matches none of the root names in names. key is the key
// path of the pattern list in sluice.yml.
func (c *checker) checkRootPatterns(key string, patterns, names []string) {
	for i, pattern := range patterns {
		if !matchesAnyName(pattern, names) {
			c.addError(formatKey(key, i), "no root matches %q; %s", pattern, spec.SuggestName(pattern, names))
		}
	}
}

// isMisspelling reports whether text is within a small edit distance of intended, ignoring case.
func isMisspelling(text, intended string) bool {
	maxDistance := min(2, len(text)/2)
	return levenshtein.Distance(strings.ToLower(text), strings.ToLower(intended), nil) <= maxDistance
}

// findIntendedRoots guesses which roots the user meant by pattern, a directory pattern that matches no directory. It
// returns the roots at or below a directory with a similar spelling, and the roots whose names match pattern.
func (c *checker) findIntendedRoots(pattern string) []Root {
	segments := strings.Split(path.Clean(pattern), "/")
	return filterRoots(c.Roots, func(root Root) bool {
		return spec.Match([]string{pattern}, root.Name) || matchesApproximately(segments, strings.Split(root.Dir, "/"))
	})
}

// matchesApproximately reports whether the segments of pattern match the leading segments of dir, allowing for typos.
func matchesApproximately(pattern, dir []string) bool {
	switch {
	case len(pattern) == 0:
		return true
	case pattern[0] == "**":
		return matchesApproximately(pattern[1:], dir) || len(dir) > 0 && matchesApproximately(pattern, dir[1:])
	case len(dir) == 0:
		return false
	}
	return matchesSegmentApproximately(pattern[0], dir[0]) && matchesApproximately(pattern[1:], dir[1:])
}

// matchesSegmentApproximately reports whether pattern, one segment of a glob, matches name or is a misspelling of it. A
// pattern that ends in * also matches if the rest of it is a misspelling of the start of name.
func matchesSegmentApproximately(pattern, name string) bool {
	prefix, isPrefix := strings.CutSuffix(pattern, "*")
	if isPrefix && len(prefix) <= len(name) && isMisspelling(prefix, name[:len(prefix)]) {
		return true
	}
	return doublestar.MatchUnvalidated(pattern, name) || isMisspelling(pattern, name)
}

// mayDeclareAddress reports whether pattern can match a resource, module call, output or variable that root declares.
// pattern is an address in which * matches any text. The result is true if the declarations of root are unknown.
func mayDeclareAddress(root Root, pattern string) bool {
	if root.IsOpaque {
		return true
	}
	literal, _, hasWildcard := strings.Cut(pattern, "*")
	return slices.ContainsFunc(root.ListAddresses(), func(address string) bool {
		rest, isBelow := strings.CutPrefix(literal, address)
		return isBelow && (rest == "" || rest[0] == '.' || rest[0] == '[') ||
			hasWildcard && strings.HasPrefix(address, literal)
	})
}
