package report

import "strings"

// RenderReply renders text as the reply to a comment, with one escaped paragraph for each line.
func RenderReply(text string) string {
	var paragraphs []string
	for line := range strings.Lines(text) {
		paragraphs = append(paragraphs, formatText(line))
	}
	return strings.Join(paragraphs, "\n\n")
}
