// Package view prints results as text for a terminal or a job log.
//
// It replaces control characters in all text, so that a value from the ledger, a forge or an engine cannot move the
// cursor or start an unindented line.
package view

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
)

const timestampLayout = time.DateTime + " MST"

// replaceControlCharacters replaces each control character with a space, so that text stays in its line and column.
func replaceControlCharacters(text string) string {
	return strings.Map(func(character rune) rune {
		if unicode.IsControl(character) {
			return ' '
		}
		return character
	}, text)
}

// printLine prints the formatted text as exactly one line. On a terminal, it colors the status words in that line.
func printLine(output io.Writer, format string, args ...any) {
	writeColoredLine(output, replaceControlCharacters(fmt.Sprintf(format, args...)), colorStatusWords)
}

// printLines prints each of lines as one line.
func printLines(output io.Writer, lines ...string) {
	for _, line := range lines {
		printLine(output, "%s", line)
	}
}

// printIndented prints every line of texts with an indent. An empty text prints nothing.
func printIndented(output io.Writer, texts ...string) {
	for _, text := range texts {
		for line := range strings.Lines(text) {
			printLine(output, "    %s", strings.TrimRight(line, "\n"))
		}
	}
}

// printSection prints title and one indented line for each of items, or nothing if items is empty.
func printSection(output io.Writer, title string, items []string) {
	if len(items) > 0 {
		printLine(output, "  %s", title)
	}
	for _, item := range items {
		printLine(output, "    %s", item)
	}
}

// formatTable aligns the columns of rows. It returns one line for each row, so that callers can print details between
// the rows.
func formatTable(rows [][]string) []string {
	var table strings.Builder
	writer := tabwriter.NewWriter(&table, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for _, cell := range row {
			fmt.Fprint(writer, replaceControlCharacters(cell), "\t")
		}
		fmt.Fprintln(writer)
	}
	writer.Flush()
	var lines []string
	for line := range strings.Lines(table.String()) {
		lines = append(lines, strings.TrimRight(line, " \n"))
	}
	return lines
}
