package lint

import (
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/internal/textutil"
)

// commentStart matches the start of a comment, including the "//" property, which the engines ignore in JSON.
const commentStart = `(?:#|//|/\*|"//"\s*:\s*")`

var (
	// directivePattern captures the rule codes in a sluice:ignore comment.
	directivePattern = textutil.LazyPattern(commentStart + `\s*sluice:ignore((?:[\s,]+TF\d+)+)`)
	// commentLinePattern matches a line that has only a comment.
	commentLinePattern = textutil.LazyPattern(`^\s*` + commentStart)
)

// isSuppressed reports whether a sluice:ignore comment names the rule of finding,
// on the finding's line or in the comment lines directly above it.
func (l *linter) isSuppressed(finding Finding) bool {
	content, _ := textutil.DecodeText(l.readFile(finding.File)) // Text that cannot be decoded suppresses nothing.
	lines := strings.Split(string(content), "\n")
	if finding.Line > len(lines) {
		return false
	}
	for lineNumber := finding.Line; lineNumber >= 1; lineNumber-- {
		line := lines[lineNumber-1]
		if lineNumber != finding.Line && !commentLinePattern().MatchString(line) {
			break
		}
		if slices.Contains(parseIgnoredCodes(line), finding.Rule) {
			return true
		}
	}
	return false
}

// parseIgnoredCodes returns the rule codes in the first sluice:ignore comment of line.
func parseIgnoredCodes(line string) []string {
	match := directivePattern().FindStringSubmatch(line)
	if match == nil {
		return nil
	}
	return strings.Fields(strings.ReplaceAll(match[1], ",", " "))
}
