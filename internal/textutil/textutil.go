// Package textutil holds the text helpers that several packages share: lists and counts for messages, decoding of
// files that people save, and lazily compiled patterns.
package textutil

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"mvdan.cc/sh/v3/syntax"
)

// maxListedNames is how many names [JoinNames] lists.
const maxListedNames = 10

// JoinTruncated joins the first limit names with commas, and appends "and N more" if there are more.
func JoinTruncated(names []string, limit int) string {
	if len(names) > limit {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:limit], ", "), len(names)-limit)
	}
	return strings.Join(names, ", ")
}

// JoinNames is [JoinTruncated] with the limit that suits a one-line message.
func JoinNames(names []string) string { return JoinTruncated(names, maxListedNames) }

// FormatCount returns count followed by noun, which must have a regular plural.
func FormatCount(count int, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	if stem, ok := strings.CutSuffix(noun, "y"); ok && !strings.ContainsAny(stem[len(stem)-1:], "aeiou") {
		noun = stem + "ie"
	}
	return fmt.Sprintf("%d %ss", count, noun)
}

// FormatSHA256 returns "sha256:" followed by the hexadecimal digest of data.
func FormatSHA256(data []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(data)) }

// SortUnique returns a sorted copy of texts without duplicates.
func SortUnique(texts []string) []string { return slices.Compact(slices.Sorted(slices.Values(texts))) }

// DecodeText removes a byte-order mark from data, and converts to UTF-8 if the mark is that of UTF-16.
func DecodeText(data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return text, err
}

// LazyPattern returns a function that returns the regular expression compiled from expression. It compiles on the first
// call, so that the program's start-up is not slowed.
func LazyPattern(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}

// QuoteShellWord quotes word for a command line that a person copies from a message.
func QuoteShellWord(word string) string {
	quoted, _ := syntax.Quote(word, syntax.LangBash) // Only a NUL cannot be quoted, and no name or path has one.
	return quoted
}
