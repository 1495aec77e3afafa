package rollout

import (
	"net/url"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/internal/roots/modulesource"
	"github.com/sluice-ci/sluice/internal/textutil"
)

var (
	// queryArgumentPattern captures the key and the value of a URL query argument. It accepts the JSON escapes of
	// "&" and "/".
	queryArgumentPattern = textutil.LazyPattern(`(?:[?&]|\\u0026)(\w+)=((?:[^&"'\x60\s\\]|\\/)*)`)
	// exactConstraintPattern captures the number in a version constraint such as "= v1.2.3".
	exactConstraintPattern = textutil.LazyPattern(`^["'\x60]?\s*=?\s*v?(\d[\w.+-]*)\s*["'\x60]?$`)
	// trailingCommentPattern matches the rest of a line if only punctuation precedes a comment.
	trailingCommentPattern = textutil.LazyPattern(`^[ \t,;)}]*(?:#|//|/\*)`)
	// commentTokenPattern matches a word of a comment, including the punctuation that a tag may contain.
	commentTokenPattern = textutil.LazyPattern(`\w(?:[\w.+/@-]*\w)?`)
	// releaseTagPattern matches v1.6 and 1.6.0, but not 1.6, which is more often the version of an engine.
	releaseTagPattern = textutil.LazyPattern(`^(?:[\w/-]+[/@-])?(?:v|\d+\.)\d+\.\d`)
)

// byteRange is a half-open range of byte offsets. The zero value means "not found".
type byteRange struct{ start, end int }

func (r byteRange) isZero() bool { return r == byteRange{} }

func (r byteRange) sliceText(text string) string { return text[r.start:r.end] }

func (r byteRange) addOffset(offset int) byteRange {
	return byteRange{r.start + offset, r.end + offset}
}

// getGroupRange returns the range of a capture group, given the submatch indexes of a regular expression.
func getGroupRange(match []int, group int) byteRange {
	return byteRange{match[2*group], match[2*group+1]}
}

// locatePin returns the ranges of pin.Key and pin.Value in expression, which is the source text that pin was evaluated
// from. isLiteral is true only if the value appears there literally, exactly once. For a pin in a version attribute,
// key is the zero range.
func locatePin(expression string, pin modulesource.Pin) (key, value byteRange, isLiteral bool) {
	if pin.Key == "" {
		match := exactConstraintPattern().FindStringSubmatchIndex(expression)
		if match == nil {
			return byteRange{}, byteRange{}, false
		}
		return byteRange{}, getGroupRange(match, 1), true
	}
	matchCount := 0
	for _, match := range queryArgumentPattern().FindAllStringSubmatchIndex(expression, -1) {
		if getGroupRange(match, 1).sliceText(expression) == pin.Key {
			key, value = getGroupRange(match, 1), getGroupRange(match, 2)
			matchCount++
		}
	}
	// Ignore the error: an invalid escape gives "", which differs from pin.Value, so isLiteral is false.
	unescaped, _ := url.QueryUnescape(strings.ReplaceAll(value.sliceText(expression), `\/`, "/"))
	return key, value, matchCount == 1 && unescaped == pin.Value
}

// locateCommentVersion returns the range of the first version in the comment that follows offset on the same line of
// text, or the zero range if there is none. Later versions are ignored, because they do not describe the pin, as in the
// comment "v1.2.0, since v1.3.0 breaks it".
func (t Target) locateCommentVersion(text string, offset int) byteRange {
	restOfLine, _, _ := strings.Cut(text[offset:], "\n")
	if !trailingCommentPattern().MatchString(restOfLine) {
		return byteRange{}
	}
	for _, match := range commentTokenPattern().FindAllStringIndex(restOfLine, -1) {
		tokenRange := getGroupRange(match, 0).addOffset(offset)
		token := tokenRange.sliceText(text)
		equalsToken := func(version string) bool {
			return !modulesource.IsCommit(version) && trimVersionPrefix(version) == trimVersionPrefix(token)
		}
		if equalsToken(t.To) || slices.ContainsFunc(t.From, equalsToken) || releaseTagPattern().MatchString(token) {
			return tokenRange
		}
	}
	return byteRange{}
}
