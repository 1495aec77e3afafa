// Package console writes text to a terminal or a CI job's log so that it is displayed and never interpreted.
//
// GitHub's and Forgejo's runners treat two markers as the start of a command: "::" at the start of a line, after any
// whitespace, and "##[" anywhere in a line. GitLab's section markers and a terminal's escape sequences need control
// characters. The text is escaped outside CI too, because a container in a job does not inherit the variables that
// identify the runner.
package console

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// Writer escapes everything that is written to it, including a marker that is split between two writes.
// It is safe for concurrent use.
type Writer struct {
	mu      sync.Mutex
	raw     io.Writer
	scanner markerScanner
}

// NewWriter wraps raw, unless raw is already a [Writer].
func NewWriter(raw io.Writer) *Writer {
	if writer, ok := raw.(*Writer); ok {
		return writer
	}
	return &Writer{raw: raw}
}

// Write escapes data, and writes it in one call to the underlying writer. data must not end inside a UTF-8 sequence.
func (w *Writer) Write(data []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if _, err := io.WriteString(w.raw, w.scanner.escapeText(string(data))); err != nil {
		return 0, err
	}
	return len(data), nil
}

// Unwrap returns the underlying writer if writer is a [Writer], and otherwise returns writer itself. Sluice uses it to
// write its own CI runner commands and colours unescaped. The caller must pass any variable text in those through
// [Escape].
func Unwrap(writer io.Writer) io.Writer {
	if escaping, ok := writer.(*Writer); ok {
		return escaping.raw
	}
	return writer
}

// Escape returns text with a space inserted into each CI runner marker, so that "::" becomes ": :" and "##[" becomes
// "## [". It also replaces control characters other than newline and tab with U+FFFD. It does not delete them, because
// that could join two pieces of text into a secret that redaction did not match.
func Escape(text string) string { return new(markerScanner).escapeText(text) }

// EscapeJSON returns the JSON document with \u escapes in place of the characters that [Escape] would change. The
// result decodes to the same values, and passes through Escape unchanged.
func EscapeJSON(document []byte) []byte {
	var scanner markerScanner
	escaped := make([]byte, 0, len(document))
	for _, char := range string(document) {
		// A \u escape is always valid here, because a JSON encoder writes these characters only inside strings.
		if scanner.completesMarker(char) || isUnsafeControl(char) {
			escaped = fmt.Appendf(escaped, `\u%04x`, char)
		} else {
			escaped = utf8.AppendRune(escaped, char)
		}
	}
	return escaped
}

// markerScanner detects the CI runner markers "::" and "##[" in text that it receives one character at a time.
type markerScanner struct {
	// hasText is set once the line has more than whitespace, and so cannot start with "::" any more.
	hasText bool
	// isAfterLeadingColon means that the line so far is whitespace and one colon.
	isAfterLeadingColon bool
	// hashCount is the number of consecutive "#" characters at the end of the line so far.
	hashCount int
}

// escapeText escapes text as [Escape] does. It continues from the state of s, so it also detects a marker that began in
// the previous call.
func (s *markerScanner) escapeText(text string) string {
	var escaped strings.Builder
	escaped.Grow(len(text))
	for _, char := range strings.ReplaceAll(text, "\r\n", "\n") {
		if isUnsafeControl(char) {
			char = unicode.ReplacementChar
		}
		if s.completesMarker(char) {
			escaped.WriteByte(' ')
		}
		escaped.WriteRune(char)
	}
	return escaped.String()
}

// completesMarker advances the scanner, and reports whether char is the last character of a marker.
func (s *markerScanner) completesMarker(char rune) bool {
	switch {
	case char == '\n':
		*s = markerScanner{}
		return false
	case char >= utf8.RuneSelf:
		// Skip a non-ASCII character without changing the state, because the runner may still see a marker around it:
		// GitHub's runner trims Unicode whitespace, and its culture-sensitive .NET comparison can ignore zero-width
		// characters.
		return false
	}
	isComplete := char == ':' && s.isAfterLeadingColon || char == '[' && s.hashCount >= 2
	s.isAfterLeadingColon = char == ':' && !s.hasText
	s.hasText = s.hasText || char != ' ' && char != '\t'
	if char == '#' {
		s.hashCount++
	} else {
		s.hashCount = 0
	}
	return isComplete
}

// isUnsafeControl reports whether char is a bidirectional formatting character, or a control character other than
// newline and tab.
func isUnsafeControl(char rune) bool {
	isBidiControl := char >= utf8.RuneSelf && unicode.Is(unicode.Bidi_Control, char)
	return isBidiControl || unicode.IsControl(char) && char != '\n' && char != '\t'
}
