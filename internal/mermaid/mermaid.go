// Package mermaid escapes labels for Mermaid diagrams. Mermaid draws an escaped label literally, and never interprets
// it as diagram syntax, Markdown or HTML.
package mermaid

import (
	"fmt"
	"strings"
)

// wordJoiner is the entity code of U+2060, which is invisible.
const wordJoiner = "#8288;"

// EscapeText escapes text for use as a Mermaid label between double quotes. Every character becomes an entity code,
// except ASCII letters, digits, "/", "." and "-". An underscore inside a word is also kept, because it cannot start
// Markdown emphasis there.
func EscapeText(text string) string {
	var label strings.Builder
	for i, char := range text {
		if isAlphanumeric(char) || isUnderscoreInWord(text, i) || strings.ContainsRune("/.-", char) {
			label.WriteRune(char)
		} else {
			fmt.Fprintf(&label, "#%d;", char)
		}
		// Break up "$$" and ":fa-" with an invisible character. Mermaid 11 would otherwise draw a formula or an icon,
		// because it searches an edge label for these markers after it decodes the entities.
		if strings.HasPrefix(text[i:], "$$") || strings.HasPrefix(text[i:], ":fa-") {
			label.WriteString(wordJoiner)
		}
	}
	return label.String()
}

func isUnderscoreInWord(text string, index int) bool {
	return text[index] == '_' && index > 0 && index+1 < len(text) &&
		isAlphanumeric(rune(text[index-1])) && isAlphanumeric(rune(text[index+1]))
}

func isAlphanumeric(char rune) bool {
	return 'a' <= char && char <= 'z' || 'A' <= char && char <= 'Z' || '0' <= char && char <= '9'
}
