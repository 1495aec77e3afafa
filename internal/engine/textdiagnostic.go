package engine

import (
	"strconv"
	"strings"

	"github.com/sluice-ci/sluice/internal/textutil"
)

var (
	// Terragrunt puts its log level before each line of its own diagnostics.
	logLevelPattern    = textutil.LazyPattern(`(?m)^ERRO\S* `)
	headingPattern     = textutil.LazyPattern(`(?m)^(Error|Warning): `)
	addressLinePattern = textutil.LazyPattern(`(?m)^  with (.+),\r?$`)
	positionPattern    = textutil.LazyPattern(`(?m)^  on (.+?) line (\d+)(?:, in (.+))?:\r?$`)
	sourceLinePattern  = textutil.LazyPattern(`(?m)^ +\d+: (.*)`)
	// The engines draw a vertical bar before each expression value, and Terragrunt writes "with X as Y".
	valueLinePattern = textutil.LazyPattern(`(?m)^(?: +[│├]─* ?|(?:with|    ) (\S+) (?:as|set to) )(.*)`)
)

// parseTextDiagnostics parses the diagnostics in human-readable output. It is needed where there is no JSON output: for
// Terragrunt itself, for live roots, for the init of an old release, and for subcommands such as show and state push.
// It is also used for a plan that ran with text output in order to print the diff.
func parseTextDiagnostics(text string) []engineDiagnostic {
	text = logLevelPattern().ReplaceAllString(text, "")
	headings := headingPattern().FindAllStringSubmatchIndex(text, -1)
	diagnostics := make([]engineDiagnostic, len(headings))
	for i, heading := range headings {
		start, end := heading[1], len(text)
		if i+1 < len(headings) {
			end = headings[i+1][0]
		}
		severity := text[heading[2]:heading[3]]
		diagnostics[i] = parseTextDiagnostic(text[start:end])
		diagnostics[i].Severity = Severity(strings.ToLower(severity))
	}
	return diagnostics
}

// parseTextDiagnostic parses one diagnostic from text, which starts after "Error: " or "Warning: ". The summary ends at
// the line "on FILE line N" or, if there is no such line, at the first blank line.
func parseTextDiagnostic(text string) engineDiagnostic {
	var diagnostic engineDiagnostic
	text = strings.ReplaceAll(text, "\r\n", "\n")
	if match := addressLinePattern().FindStringSubmatch(text); match != nil {
		diagnostic.Address = match[1]
		text = strings.Replace(text, match[0], "", 1)
	}
	summary, body, _ := strings.Cut(text, "\n\n")
	if match := positionPattern().FindStringSubmatch(text); match != nil {
		summary, body, _ = strings.Cut(text, match[0])
		lineNumber, _ := strconv.Atoi(match[2]) // The pattern admits only digits.
		diagnostic.Range.Filename = match[1]
		diagnostic.Range.Start.Line = lineNumber
		diagnostic.Snippet.StartLine = lineNumber
		diagnostic.Snippet.Context = match[3]
		diagnostic.Snippet.Code, diagnostic.Snippet.Values, body = splitSnippet(body)
	}
	diagnostic.Summary = strings.TrimSpace(summary)
	diagnostic.Detail = strings.TrimSpace(body)
	return diagnostic
}

// splitSnippet splits the text after a diagnostic's position into source code, expression values and the detail.
func splitSnippet(body string) (code string, values []expressionValue, detail string) {
	for _, match := range sourceLinePattern().FindAllStringSubmatch(body, -1) {
		code += match[1] + "\n"
	}
	for _, match := range valueLinePattern().FindAllStringSubmatch(body, -1) {
		traversal, statement, _ := strings.Cut(strings.TrimSpace(match[1]+" "+match[2]), " ")
		if traversal != "" {
			values = append(values, expressionValue{traversal, statement})
		}
	}
	detail = sourceLinePattern().ReplaceAllString(body, "")
	return code, values, valueLinePattern().ReplaceAllString(detail, "")
}
