package view

import (
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/sluice-ci/sluice/internal/console"
)

// color is an ANSI color code, or empty for no color. Terminals adapt these basic colors to their background.
type color string

const (
	red    color = "31"
	green  color = "32"
	yellow color = "33"
)

// wrapText returns text between the ANSI escape sequences that set and reset the color c. If c is empty, it returns
// text unchanged.
func (c color) wrapText(text string) string {
	if c == "" {
		return text
	}
	return "\x1b[" + string(c) + "m" + text + "\x1b[0m"
}

// isColorEnabled reports whether output is a terminal that supports color, and NO_COLOR is not set.
func isColorEnabled(output io.Writer) bool {
	file, isFile := console.Unwrap(output).(*os.File)
	terminalType := os.Getenv("TERM")
	isColorAllowed := terminalType != "" && terminalType != "dumb" && os.Getenv("NO_COLOR") == ""
	return isFile && isColorAllowed && term.IsTerminal(int(file.Fd()))
}

// getStatusColor returns the color in which to print the status word. It returns "" if word is not a status.
func getStatusColor(word string) color {
	switch word {
	case "ok", "applied", "current":
		return green
	case "gated", "waiting", "owed", "blocked", "changed", "drifted", "warning":
		return yellow
	case "failed", "refused", "cancelled", "inspection-required", "error":
		return red
	}
	return ""
}

// colorStatusWords returns line with ANSI colors around its status words, such as "failed". A word is colored only if
// it fills a whole table cell, or a whole part of a cell that is split at ": ".
func colorStatusWords(line string) string {
	cells := strings.Split(line, "  ")
	for i, cell := range cells {
		parts := strings.Split(cell, ": ")
		for j, part := range parts {
			word := strings.TrimSpace(part)
			parts[j] = strings.Replace(part, word, getStatusColor(word).wrapText(word), 1)
		}
		cells[i] = strings.Join(parts, ": ")
	}
	return strings.Join(cells, "  ")
}

// writeColoredLine writes line and a line feed to output. If color is enabled, it escapes line and passes it through
// addColors. It then bypasses the console writer, which would escape the color codes.
func writeColoredLine(output io.Writer, line string, addColors func(string) string) {
	if isColorEnabled(output) {
		output = console.Unwrap(output)
		line = addColors(console.Escape(line))
	}
	_, _ = io.WriteString(output, line+"\n")
}

// printDiff prints a unified diff, with removed lines in red and added lines in green.
func printDiff(output io.Writer, diff string) {
	colorsByPrefix := map[byte]color{'-': red, '+': green}
	for line := range strings.Lines(diff) {
		text := replaceControlCharacters(strings.TrimSuffix(line, "\n"))
		writeColoredLine(output, text, colorsByPrefix[line[0]].wrapText)
	}
}
