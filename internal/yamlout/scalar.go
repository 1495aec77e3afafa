package yamlout

import (
	"slices"
	"strconv"
	"strings"
)

// keywords are the plain scalars that YAML 1.1 or 1.2 resolves to a type other than string.
var keywords = []string{"y", "n", "yes", "no", "on", "off", "true", "false", "null", ".inf", ".nan"}

// FormatScalar returns text as a one-line YAML scalar. It adds quotes unless text is known to be safe without them.
func FormatScalar(text string) string {
	if isSafeUnquoted(text) {
		return text
	}
	return quoteScalar(text)
}

// FormatFlowScalar is [FormatScalar] for a scalar inside [...] or {...}, where more characters are special.
func FormatFlowScalar(text string) string {
	if strings.ContainsAny(text, ",[]{}:?") {
		return quoteScalar(text)
	}
	return FormatScalar(text)
}

// isSafeUnquoted reports whether every YAML version parses text, as a plain scalar, to the same string.
func isSafeUnquoted(text string) bool {
	// No number, date or YAML indicator starts with one of these characters, or with a dot followed by one of them.
	// The exception is ".e", which can start a float.
	const safeFirstCharacters = "abcdefghijklmnopqrstuvwxyz/$"
	lowercase := strings.ToLower(text)
	hasSafePrefix := strings.IndexAny(strings.TrimPrefix(lowercase, "."), safeFirstCharacters) == 0 &&
		!strings.HasPrefix(lowercase, ".e")
	hasSyntax := strings.Contains(text+" ", ": ") || strings.Contains(text, " #") || strings.HasSuffix(text, " ")
	return hasSafePrefix && !hasSyntax && isPrintable(text) && !slices.Contains(keywords, lowercase)
}

// quoteScalar returns text as a quoted YAML scalar. It uses single quotes if that avoids escape sequences, and
// otherwise double quotes.
func quoteScalar(text string) string {
	if isPrintable(text) && strings.ContainsAny(text, `"\`) {
		return "'" + strings.ReplaceAll(text, "'", "''") + "'"
	}
	// Go's quoting is valid here, because YAML supports all of Go's escape sequences.
	return strconv.Quote(text)
}

func isPrintable(text string) bool {
	return !strings.ContainsFunc(text, func(character rune) bool { return !strconv.IsPrint(character) })
}

// fitsLiteralBlock reports whether text has several lines, and a literal block scalar ("|") preserves it exactly.
func fitsLiteralBlock(text string) bool {
	body := strings.TrimSuffix(text, "\n")
	return strings.Contains(body, "\n") && strings.TrimSpace(body) == body &&
		isPrintable(strings.NewReplacer("\n", "", "\t", "").Replace(body))
}

// escapeComment quotes text if it has unprintable characters, because a line break would end the comment.
func escapeComment(text string) string {
	if isPrintable(text) {
		return text
	}
	return strconv.Quote(text)
}
