package report

import (
	"iter"
	"strings"
)

// Parts of the engine's plan text.
const (
	heredocStart            = "<<-EOT"
	forcesReplacementSuffix = " # forces replacement"
	unknownValueText        = "(known after apply)"
	// signWidth is the number of columns that a change sign and the space after it take.
	signWidth = 2
)

// diffLine is one line of the engine's plan text.
type diffLine struct {
	text string
	// indent is the number of leading spaces in text.
	indent int
	// sign is text[indent] if that is a '+', '-' or '~' that marks a change, and otherwise 0.
	sign        byte
	isInHeredoc bool
}

// parseDiffLines yields the lines of the engine's plan text, without its legend.
//
// In a heredoc, the engine prints a sign two columns to the right of the attribute's name, and indents the content
// further. A dash in any other column is content, such as an item of a YAML list.
func parseDiffLines(diff string) iter.Seq[diffLine] {
	return func(yield func(diffLine) bool) {
		const noHeredoc = -1
		heredocNameColumn := noHeredoc
		for text := range strings.Lines(removeLegend(diff)) {
			text = strings.TrimRight(text, "\r\n")
			content := strings.TrimLeft(text, " ")
			line := diffLine{text: text, indent: len(text) - len(content)}
			if content != "" && line.indent <= heredocNameColumn {
				heredocNameColumn = noHeredoc
			}
			line.isInHeredoc = heredocNameColumn != noHeredoc
			if startsWithSign(content) && (!line.isInHeredoc || line.indent == heredocNameColumn+signWidth) {
				line.sign = content[0]
			}
			if !line.isInHeredoc && opensHeredoc(content) {
				heredocNameColumn = line.indent
				if line.sign != 0 {
					heredocNameColumn += signWidth
				}
			}
			if !yield(line) {
				return
			}
		}
	}
}

// startsWithSign reports whether the first word of content is "+", "-" or "~".
func startsWithSign(content string) bool {
	return content != "" && strings.IndexByte("+-~", content[0]) >= 0 && (len(content) == 1 || content[1] == ' ')
}

// opensHeredoc reports whether content, a line of plan text, starts a heredoc.
func opensHeredoc(content string) bool {
	return strings.HasSuffix(strings.TrimSuffix(content, forcesReplacementSuffix), heredocStart)
}

// removeLegend returns diff without the engine's legend of action symbols (+, -, ~), and without leading and trailing
// newlines.
func removeLegend(diff string) string {
	// In the legend, each of these phrases follows the engine's name, which starts a line. firstPhrase can be absent.
	const (
		firstPhrase = " used the selected providers to generate"
		lastPhrase  = " will perform the following actions:\n"
	)
	before, after, found := strings.Cut(diff, lastPhrase)
	if !found {
		return strings.Trim(diff, "\r\n")
	}
	before, _, _ = strings.Cut(before, firstPhrase)
	legendStart := strings.LastIndexByte(before, '\n') + 1
	// Remove the legend only if a single word, the engine's name, precedes the phrase on its line. If that text has a
	// space, the line is indented, so the phrase is part of an attribute's value.
	if engineName := before[legendStart:]; !strings.Contains(engineName, " ") {
		diff = strings.TrimLeft(before[:legendStart], "\n") + strings.TrimLeft(after, "\n")
	}
	return strings.Trim(diff, "\r\n")
}

// formatHighlighted returns l with its sign in the first column, where a forge's diff highlighter expects it. Any other
// text is kept out of that column, so that it is neither highlighted nor parsed as a GitLab quick action.
func (l diffLine) formatHighlighted() string {
	text := truncateLine(l.text, maxLineBytes)
	switch {
	case l.sign != 0 && l.indent < maxLineBytes/2: // The bound on indent ensures that the sign was not truncated.
		marker := strings.Replace(string(l.sign), "~", "!", 1) // In diff syntax, "!" marks a changed line.
		return marker + text[:l.indent] + text[l.indent+1:]
	case text == "" || text[0] == ' ' || strings.HasPrefix(text, "-/+ "):
		return text
	case strings.HasPrefix(text, "+/- "):
		return "!" + text // A replacement must not be highlighted as an addition.
	}
	return " " + text
}

// highlightDiff formats diff for a "diff" code block. It returns the first lines that fit in maxBytes, and the number
// of lines after them.
func highlightDiff(diff string, maxBytes int) (highlighted string, omittedLineCount int) {
	var output strings.Builder
	for line := range parseDiffLines(diff) {
		if omittedLineCount == 0 {
			if text := line.formatHighlighted(); output.Len()+len(text) < maxBytes {
				output.WriteString(text)
				output.WriteByte('\n')
				continue
			}
		}
		omittedLineCount++
	}
	return output.String(), omittedLineCount
}

// listSignificantLines yields the lines of diff that describe a change. It omits what differs between roots that have
// the same change: unchanged attributes such as IDs, the old value of an attribute that is recomputed, and the
// attributes of a destroyed resource.
func listSignificantLines(diff string) iter.Seq[string] {
	const resourceIndent = 2
	return func(yield func(string) bool) {
		var isInDestroyedResource, isInAction bool
		for line := range parseDiffLines(diff) {
			isNested := line.indent > resourceIndent
			if line.text != "" && !isNested {
				isInDestroyedResource = line.sign == '-'
				isInAction = false
			}
			// Keep every line of an action block. Its lines have no change signs, but they all describe the invocation.
			if strings.HasPrefix(line.text, `    action "`) {
				isInAction = true
			}
			isUnchanged := line.sign == 0 && !line.isInHeredoc
			if isNested && !isInAction && (isInDestroyedResource || isUnchanged) {
				continue
			}
			text := line.text
			if !line.isInHeredoc && strings.HasSuffix(text, "-> "+unknownValueText) {
				text, _, _ = strings.Cut(text, " = ")
			}
			if !yield(text) {
				return
			}
		}
	}
}
