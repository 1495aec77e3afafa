package spec

import (
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/sluice-ci/sluice/internal/textutil"
)

// validator collects the problems of a Spec. The key parameter of its methods is the dotted key path of the value that
// they check. This file has the checks that apply to several keys.
type validator struct {
	spec     *Spec
	problems Problems
}

func (v *validator) addProblem(key, format string, args ...any) {
	v.problems = append(v.problems, v.spec.NewProblem(key, format, args...))
}

// valueFormat is a regular expression that a whole value must match, and its description for error messages.
type valueFormat struct {
	getPattern  func() *regexp.Regexp
	description string
}

func newValueFormat(expression, description string) valueFormat {
	return valueFormat{getPattern: textutil.LazyPattern("^(?:" + expression + ")$"), description: description}
}

func (f valueFormat) matches(value string) bool { return f.getPattern().MatchString(value) }

var (
	opNameFormat = newValueFormat(`[a-z][a-z0-9]*(-[a-z0-9]+)*`,
		"a name of lower-case letters, digits and single hyphens that starts with a letter")
	variableNameFormat = newValueFormat(`[A-Za-z_][A-Za-z0-9_]*`,
		"a name of letters, digits and underscores (ASCII only) that does not start with a digit")
	identifierFormat = newValueFormat(`[\pL_][\pL\pN_-]*`,
		"a name of letters, digits, underscores and hyphens that starts with a letter or an underscore")
	workspaceFormat = newValueFormat(`[A-Za-z0-9_][A-Za-z0-9._-]*`,
		"a workspace name of letters, digits, dots, "+
			"underscores and hyphens (ASCII only) that does not start with a dot or a hyphen")
	versionFormat = newValueFormat(`[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.]+)?`,
		"an exact version such as 1.11.5, with no v")
	commitIDFormat = newValueFormat(`[0-9a-f]{40}|[0-9a-f]{64}`,
		"a full commit ID of 40 or 64 lower-case hex digits; a branch or a tag can move")
	checksumFormat = newValueFormat(`[0-9a-fA-F]{64}`, "a SHA-256 checksum of 64 hex digits")
	loginFormat    = newValueFormat(`[^\s@,][^\s,]*`,
		"a login, written without @ in front and with no spaces or commas")
)

// checkFormat records a problem at key if value is empty or does not match format.
func (v *validator) checkFormat(key, value string, format valueFormat) {
	switch {
	case value == "":
		v.addProblem(key, "is missing; set it to %s", format.description)
	case !format.matches(value):
		v.addProblem(key, "%q is not %s", value, format.description)
	}
}

func (v *validator) checkItemFormats(key string, values []string, format valueFormat) {
	for i, value := range values {
		v.checkFormat(joinIndex(key, i), value, format)
	}
}

// checkEnum records a problem at key unless value is one of its type's valid values, or is empty, which selects the
// default.
func (v *validator) checkEnum(key string, value enum) {
	if name := fmt.Sprint(value); name != "" && !slices.Contains(value.Values(), name) {
		v.addProblem(key, "%q is not valid here; %s", name, SuggestName(name, value.Values()))
	}
}

// checkSingleLine rejects control characters and invalid UTF-8. It accepts an empty value.
func (v *validator) checkSingleLine(key, value string) {
	if strings.ContainsFunc(value, unicode.IsControl) || !utf8.ValidString(value) {
		v.addProblem(key, "%q has a control character or invalid UTF-8; write it as one line of printable text", value)
	}
}

// checkMultiline is like checkSingleLine, but accepts line feeds and tabs.
func (v *validator) checkMultiline(key, value string) {
	v.checkSingleLine(key, strings.NewReplacer("\n", " ", "\t", " ").Replace(value))
}

// checkRequired requires a non-empty, single-line value.
func (v *validator) checkRequired(key, value string) {
	if value == "" {
		v.addProblem(key, "is missing; set it to a non-empty value")
	}
	v.checkSingleLine(key, value)
}

func (v *validator) checkRequiredItems(key string, values []string) {
	for i, value := range values {
		v.checkRequired(joinIndex(key, i), value)
	}
}

func (v *validator) checkScripts(key string, scripts []string) {
	for i, script := range scripts {
		v.checkMultiline(joinIndex(key, i), script)
	}
}

func (v *validator) checkDuration(key string, duration time.Duration) {
	if duration < 0 {
		v.addProblem(key, "is negative; use a positive duration such as 30m")
	}
}

// checkGlob records a problem at key unless pattern is a name, a relative path or a valid glob.
func (v *validator) checkGlob(key, pattern string) {
	v.checkRequired(key, pattern)
	switch {
	case path.IsAbs(pattern):
		v.addProblem(key, "%q is an absolute path, but must be relative to %s", pattern, FileName)
	case strings.Contains(pattern, `\`):
		v.addProblem(key, "%q has a backslash; separate directories with /", pattern)
	case !doublestar.ValidatePattern(pattern):
		v.addProblem(key, "%q is not a valid glob; close its [ or {", pattern)
	}
}

func (v *validator) checkGlobs(key string, patterns []string) {
	for i, pattern := range patterns {
		v.checkGlob(joinIndex(key, i), pattern)
	}
}

func listSortedKeys[K ~string, V any](values map[K]V) []K { return slices.Sorted(maps.Keys(values)) }
