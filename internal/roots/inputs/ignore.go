package inputs

import (
	"bytes"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/sluice-ci/sluice/internal/git"
	"github.com/sluice-ci/sluice/internal/roots/hclread"
	"github.com/sluice-ci/sluice/internal/textutil"
)

const ignoreFile = ".gitignore"

// ignoreRule is a line of a .gitignore file.
type ignoreRule struct {
	// glob is relative to the directory of the file.
	glob                       string
	isNegated, isDirectoryOnly bool
}

// braceEscaper escapes braces, which are literal in a .gitignore file but not in a doublestar glob.
var braceEscaper = strings.NewReplacer("{", `\{`, "}", `\}`)

// parseIgnoreRules returns the rules in data, the content of a .gitignore file, with each pattern converted to a
// doublestar glob.
func parseIgnoreRules(data []byte) []ignoreRule {
	// Strip a UTF-8 byte-order mark, as git does. The suffix check leaves UTF-16 text unconverted, because git does not
	// decode UTF-16.
	if decoded, err := textutil.DecodeText(data); err == nil && bytes.HasSuffix(data, decoded) {
		data = decoded
	}
	var rules []ignoreRule
	for line := range strings.Lines(string(data)) {
		glob, isNegated := strings.CutPrefix(strings.TrimRight(line, " \r\n"), "!")
		glob, isDirectoryOnly := strings.CutSuffix(glob, "/")
		if glob == "" || strings.HasPrefix(line, "#") {
			continue
		}
		if !strings.Contains(glob, "/") {
			glob = "**/" + glob
		}
		// Require one more path segment, because dir/** matches dir itself in doublestar but not in git.
		if strings.HasSuffix(glob, "/**") {
			glob += "/*"
		}
		glob = braceEscaper.Replace(strings.TrimPrefix(glob, "/"))
		rules = append(rules, ignoreRule{glob: glob, isNegated: isNegated, isDirectoryOnly: isDirectoryOnly})
	}
	return rules
}

// loadIgnoreRules returns the rules of the committed .gitignore file in dir, if there is one.
func (t *Tree) loadIgnoreRules(dir string) []ignoreRule {
	rules, isLoaded := t.ignoreRules[dir]
	if isLoaded {
		return rules
	}
	if entry, exists := t.FindEntry(path.Join(dir, ignoreFile)); exists && !entry.Untracked && entry.Kind == git.File {
		// Ignore the error here, because readBlob records it for Tree.Err.
		data, _ := t.readBlob(entry.Path)
		rules = parseIgnoreRules(data)
	}
	t.ignoreRules[dir] = rules
	return rules
}

// findIgnoreRule returns the committed rule that decides whether name is ignored, or nil.
// It never reads the disk or a user's own rules, so the result is the same in every checkout.
func (t *Tree) findIgnoreRule(name string, isDirectory bool) *ignoreRule {
	if name == "." {
		return nil
	}
	if rule := t.findIgnoreRule(getParentDir(name), true); rule != nil && !rule.isNegated {
		return rule // Nothing below an ignored directory can be included again.
	}
	for dir := range IterateAncestors(name) {
		rules := t.loadIgnoreRules(dir)
		relativePath := strings.TrimPrefix(name, getDirPrefix(dir))
		for index, rule := range slices.Backward(rules) {
			appliesToKind := isDirectory || !rule.isDirectoryOnly
			if appliesToKind && doublestar.MatchUnvalidated(rule.glob, relativePath) {
				return &rules[index]
			}
		}
	}
	return nil
}

// MayBeIgnored reports whether the committed .gitignore rules ignore name, which may be a file or a directory. If name
// has no committed files below it and a rule matches it as a file, that rule decides. Otherwise name is treated as a
// directory, and the result is whether a new file with an arbitrary name in it would be ignored.
func (t *Tree) MayBeIgnored(name string) bool {
	var rule *ignoreRule
	if !t.hasCommittedFiles(name) {
		rule = t.findIgnoreRule(name, false)
	}
	if rule == nil {
		rule = t.findIgnoreRule(path.Join(name, hclread.Placeholder), false)
	}
	return rule != nil && !rule.isNegated
}

// HasIgnoreRuleFor reports whether a committed rule applies specifically to the contents of dir:
// there is a .gitignore file in or below dir, or a rule of an ancestor starts with the path of dir.
func (t *Tree) HasIgnoreRuleFor(dir string) bool {
	isCommittedIgnoreFile := func(entry git.Entry) bool {
		return path.Base(entry.Path) == ignoreFile && !entry.Untracked
	}
	if slices.ContainsFunc(t.ListEntries(dir), isCommittedIgnoreFile) {
		return true
	}
	for ancestor := range IterateAncestors(dir) {
		for _, rule := range t.loadIgnoreRules(ancestor) {
			if !rule.isNegated && strings.HasPrefix(getDirPrefix(ancestor)+rule.glob, getDirPrefix(dir)) {
				return true
			}
		}
	}
	return false
}
