package report

import (
	"fmt"
	"net/url"
	"strings"
	"unicode"
	"unicode/utf8"
)

// The sizes at which untrusted text is truncated.
const (
	maxNameBytes = 300  // a root name, an address or a path
	maxTextBytes = 600  // a sentence or a URL
	maxLineBytes = 4000 // a line in a code block
)

// truncateText shortens text to at most maxBytes, including the ellipsis, without splitting a UTF-8 sequence.
func truncateText(text string, maxBytes int) string {
	const ellipsis = "…"
	if len(text) <= maxBytes {
		return text
	}
	if maxBytes < len(ellipsis) {
		return ""
	}
	end := maxBytes - len(ellipsis)
	for end > 0 && !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end] + ellipsis
}

// sanitizeLine converts text to a single line. Whitespace other than tabs becomes a space. Control characters, which
// could control a terminal or reorder bidirectional text, become U+FFFD so that the reader can see them.
func sanitizeLine(text string) string {
	return strings.Map(func(char rune) rune {
		switch {
		case char >= ' ' && char <= '~' || char == '\t':
			return char
		case unicode.IsSpace(char):
			return ' '
		case unicode.IsControl(char) || unicode.Is(unicode.Bidi_Control, char):
			return utf8.RuneError
		}
		return char
	}, text)
}

// truncateLine returns text as a single sanitized line, made from at most maxBytes of text.
func truncateLine(text string, maxBytes int) string {
	return sanitizeLine(truncateText(text, maxBytes))
}

// escapeMarkup escapes line so that both Markdown and HTML show it literally.
func escapeMarkup(line string) string {
	// Insert a zero-width space to break up mentions, references and URLs. Escaping does not prevent such a link,
	// because forges detect them after they decode HTML entities.
	const zeroWidthSpace = "&#8203;"
	var escaped strings.Builder
	for i, char := range line {
		if isMarkupCharacter(line[:i], char) {
			fmt.Fprintf(&escaped, "&#%d;", char)
		} else {
			escaped.WriteRune(char)
		}
		if i+1 < len(line) && isInsideAutolink(line[:i+1], line[i+1:]) {
			escaped.WriteString(zeroWidthSpace)
		}
	}
	return escaped.String()
}

// isMarkupCharacter reports whether char has a special meaning in Markdown or HTML. prefix is the text that precedes
// char in its line.
func isMarkupCharacter(prefix string, char rune) bool {
	const maxListNumberDigits = 9
	switch {
	case strings.ContainsRune("\\`*_[]<>&|~${}#!", char):
		return true
	case prefix == "":
		return strings.ContainsRune("/-+=:", char)
	case char == '.' || char == ')': // After a number, these start an ordered list.
		return len(prefix) <= maxListNumberDigits && isAllDigits(prefix)
	}
	return false
}

func isAllDigits(text string) bool { return strings.Trim(text, "0123456789") == "" }

// isInsideAutolink reports whether a forge would create a mention, a reference or a link from the end of before and the
// start of after. The caller then inserts a zero-width space between the two. The patterns are as narrow as possible,
// because such a space breaks a command that a user copies.
func isInsideAutolink(before, after string) bool {
	switch before[len(before)-1] {
	case '@':
		return after[0] != ' '
	case '#', '!', '&':
		return '0' <= after[0] && after[0] <= '9'
	case ':':
		return strings.HasPrefix(after, "//")
	}
	return strings.HasSuffix(before, "www.")
}

// formatText returns untrusted text as one line of Markdown that shows it literally, except that text between
// backticks becomes a code span.
func formatText(text string) string {
	line := strings.TrimSpace(truncateLine(text, maxTextBytes))
	if strings.Count(line, "`")%2 != 0 {
		return escapeMarkup(line)
	}
	parts := strings.Split(line, "`")
	for i, part := range parts {
		switch {
		case i%2 == 0:
			parts[i] = escapeMarkup(part)
		case i > 1 && parts[i-1] == "": // The backticks of two adjacent code spans would parse as one delimiter.
			parts[i] = formatHTMLCode(part)
		default:
			parts[i] = formatCode(part)
		}
	}
	return strings.Join(parts, "")
}

// formatTexts applies [formatText] to each of texts.
func formatTexts(texts []string) []string {
	formatted := make([]string, len(texts))
	for i, text := range texts {
		formatted[i] = formatText(text)
	}
	return formatted
}

// formatCode returns name as a code span that is safe in a paragraph and in a table cell.
func formatCode(name string) string {
	// Use HTML for a name that is blank or has a backtick or a pipe. Forges disagree on how to escape a pipe in a
	// Markdown code span inside a table.
	if strings.ContainsAny(name, "`|") || strings.TrimSpace(name) == "" {
		return formatHTMLCode(name)
	}
	return "`" + truncateLine(name, maxNameBytes) + "`"
}

// formatHTMLCode returns name as a <code> element, which also works where Markdown is not parsed, as in <summary>.
func formatHTMLCode(name string) string {
	return "<code>" + escapeMarkup(truncateLine(name, maxNameBytes)) + "</code>"
}

// formatCodeBlock returns content, which must end with a newline, as a fenced code block. The fence is longer than any
// sequence of backticks in content, so content cannot close it.
func formatCodeBlock(language, content string) string {
	fenceLength := len("```")
	backtickCount := 0
	for i := range len(content) {
		if content[i] == '`' {
			backtickCount++
			fenceLength = max(fenceLength, backtickCount+1)
		} else {
			backtickCount = 0
		}
	}
	fence := strings.Repeat("`", fenceLength)
	return fence + language + "\n" + content + fence
}

// formatLink returns a Markdown link from label, which is not escaped, to the untrusted rawURL. It returns only label
// if rawURL is too long, or is not an HTTP or HTTPS URL.
func formatLink(label, rawURL string) string {
	parsed, err := url.Parse(rawURL)
	if err != nil || parsed.Scheme != "https" && parsed.Scheme != "http" || len(rawURL) > maxTextBytes {
		return label
	}
	var target strings.Builder
	for _, char := range []byte(rawURL) {
		if char <= ' ' || char > '~' || strings.IndexByte("()<>\\`\"|@", char) >= 0 {
			fmt.Fprintf(&target, "%%%02X", char)
		} else {
			target.WriteByte(char)
		}
	}
	return "[" + label + "](" + target.String() + ")"
}

// joinFormatted applies format to the first maxCount items, and joins them with separator. If there are more items, it
// appends "and N more".
func joinFormatted(items []string, maxCount int, separator string, format func(string) string) string {
	formatted := make([]string, min(len(items), maxCount))
	for i := range formatted {
		formatted[i] = format(items[i])
	}
	joined := strings.Join(formatted, separator)
	if omittedCount := len(items) - len(formatted); omittedCount > 0 {
		return fmt.Sprintf("%s and %d more", joined, omittedCount)
	}
	return joined
}

// formatNames joins the first maxCount names as code spans. If there are more names, it appends "and N more".
func formatNames(names []string, maxCount int) string {
	return joinFormatted(names, maxCount, ", ", formatCode)
}

// prefixNonEmpty returns prefix followed by text, or "" if text is empty.
func prefixNonEmpty(prefix, text string) string {
	if text == "" {
		return ""
	}
	return prefix + text
}
