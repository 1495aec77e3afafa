package engine

import (
	"fmt"
	"slices"
	"strings"
)

// engineDiagnostic is a diagnostic in the engines' JSON format. Any of its fields can contain a secret.
type engineDiagnostic struct {
	Severity Severity `json:"severity"`
	Summary  string   `json:"summary"`
	Detail   string   `json:"detail"`
	Address  string   `json:"address"`
	Range    struct {
		Filename string `json:"filename"`
		Start    struct {
			Line int `json:"line"`
		} `json:"start"`
	} `json:"range"`
	Snippet struct {
		// Context is the header of the enclosing top-level block, such as: check "certificate".
		Context   string            `json:"context"`
		Code      string            `json:"code"`
		StartLine int               `json:"start_line"`
		Values    []expressionValue `json:"values"`
	} `json:"snippet"`
}

// expressionValue describes a reference in the failed expression, such as "var.size" and "is 3".
type expressionValue struct {
	Traversal string `json:"traversal"`
	Statement string `json:"statement"`
}

func (d engineDiagnostic) toDiagnosticDetail() DiagnosticDetail {
	summary := Diagnostic{Summary: strings.TrimSpace(d.Summary), File: d.Range.Filename, Line: d.Range.Start.Line}
	return DiagnosticDetail{Diagnostic: summary, Severity: d.Severity, Detail: d.Detail, Address: d.Address}
}

// formatText formats the diagnostic as the engines do, but wraps no line: a secret that is split over two lines would
// not be masked.
func (d engineDiagnostic) formatText() string {
	label := "Error"
	if d.Severity == SeverityWarning {
		label = "Warning"
	}
	text := "\n"
	for _, paragraph := range []string{label + ": " + d.Summary, d.formatSource(), d.Detail} {
		if paragraph != "" {
			text += strings.TrimRight(paragraph, "\n") + "\n\n"
		}
	}
	return strings.TrimSuffix(text, "\n")
}

// formatSource formats the diagnostic's address, position, source lines and expression values.
func (d engineDiagnostic) formatSource() string {
	var text strings.Builder
	if d.Address != "" {
		fmt.Fprintf(&text, "  with %s,\n", d.Address)
	}
	if d.Range.Filename != "" {
		fmt.Fprintf(&text, "  on %s line %d", d.Range.Filename, d.Range.Start.Line)
		if d.Snippet.Context != "" {
			text.WriteString(", in " + d.Snippet.Context)
		}
		text.WriteString(":\n")
	}
	lineNumber := d.Snippet.StartLine
	for line := range strings.Lines(d.Snippet.Code) {
		fmt.Fprintf(&text, "%4d: %s\n", lineNumber, strings.TrimRight(line, "\r\n"))
		lineNumber++
	}
	for _, value := range d.Snippet.Values {
		fmt.Fprintf(&text, "    │ %s %s\n", value.Traversal, value.Statement)
	}
	return text.String()
}

// formatDiagnostics formats diagnostics as text. It includes every error and every failed check. Of the warnings that
// have a source position and share a summary, it includes only the first and counts the others. The engines do the
// same, because a deprecation is reported for every resource instance.
func formatDiagnostics(diagnostics []engineDiagnostic) string {
	isCollapsible := func(diagnostic engineDiagnostic) bool {
		return diagnostic.Severity == SeverityWarning && diagnostic.Range.Filename != "" &&
			diagnostic.Summary != summaryCheckFailed
	}
	countBySummary := map[string]int{}
	for _, diagnostic := range diagnostics {
		if isCollapsible(diagnostic) {
			countBySummary[diagnostic.Summary]++
		}
	}
	var text strings.Builder
	for _, diagnostic := range diagnostics {
		if !isCollapsible(diagnostic) {
			text.WriteString(diagnostic.formatText())
			continue
		}
		// Print only the first warning with each summary. Deleting its map entry makes the later ones be skipped.
		count, isFirst := countBySummary[diagnostic.Summary]
		if !isFirst {
			continue
		}
		delete(countBySummary, diagnostic.Summary)
		text.WriteString(diagnostic.formatText())
		if count > 1 {
			fmt.Fprintf(&text, "\n(and %d more with the same first line)\n", count-1)
		}
	}
	return text.String()
}

// getDiagnostics returns the command's errors and warnings: those in its JSON events, followed by those that the engine
// or Terragrunt wrote only as text on stderr. If none of them is an error, it also returns the log events of level
// "error".
func (r commandResult) getDiagnostics() []engineDiagnostic {
	eventDiagnostics := r.events.getDiagnostics()
	diagnostics := slices.Clone(eventDiagnostics)
	for _, fromText := range parseTextDiagnostics(string(r.stderr)) {
		// Skip a text diagnostic that repeats an event, because with -json-into the engine writes both forms.
		isDuplicate := slices.ContainsFunc(eventDiagnostics, func(fromEvent engineDiagnostic) bool {
			return fromEvent.Range == fromText.Range && strings.HasPrefix(fromEvent.Summary, fromText.Summary)
		})
		if !isDuplicate {
			diagnostics = append(diagnostics, fromText)
		}
	}
	if slices.ContainsFunc(diagnostics, engineDiagnostic.isError) {
		return diagnostics
	}
	// Search the log events too, because OpenTofu's init reports some errors only there.
	for _, event := range r.events {
		if event.Level == "error" {
			summary := strings.TrimPrefix(strings.TrimSpace(event.Message), "Error: ")
			diagnostics = append(diagnostics, engineDiagnostic{Severity: SeverityError, Summary: summary})
		}
	}
	return diagnostics
}

func (d engineDiagnostic) isError() bool { return d.Severity == SeverityError }
