package disclosure

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/sluice-ci/sluice/internal/engine"
	"github.com/sluice-ci/sluice/internal/redact"
	"github.com/sluice-ci/sluice/internal/textutil"
)

var (
	diagnosticHeading = textutil.LazyPattern(`(?m)^(?:╷\n)?(?:│ |ERRO\S* +)?(?:Error|Warning): `)
	errorHeading      = textutil.LazyPattern(`(?m)^(?:│ |ERRO\S* +)?Error: `)
	// sourceSnippet matches a quoted source line, which may be from a var file, and the lines below it with the values
	// of its expressions.
	sourceSnippet = textutil.LazyPattern(`(?m)^(?:│|ERRO\S*)? +(?:\d+:|[├│]).*\n?`)
	diffLine      = textutil.LazyPattern(`(?m)^(?: +[-+~#]|-/\+|\+/-| <=) .*\n?`)
	// progressLine matches an address and the engine's fixed status text, but not the resource id that follows.
	progressLine = textutil.LazyPattern(`(?m)^(?:[\w-]+(?:\.[\w-]+|\[\d+\]|\["(?:[^"\\\n]|\\.)*"\])+: ` +
		`(?:[A-Z][a-z]+ing\.\.\.|[A-Z][a-z]+ complete after [\dhms]+)|[A-Z][a-z]+ complete! Resources: [\da-z, ]+\.)`)
)

var (
	sectionStart = textutil.LazyPattern(`(?m)^(?:Warning: |[A-Z][a-z]+ complete! )`)
	checkContext = textutil.LazyPattern(`(?m)^  on .+ line \d+, in check[ .].*\n`)
)

// HasCheckWarning reports whether the engine's text has a warning about a check block.
func HasCheckWarning(text string) bool {
	return strings.Contains(text, ", in check") && checkContext().MatchString(text)
}

// withholdCheckWarnings returns text with the values and source snippets removed from each warning about a check block.
// Those warnings are filtered like errors, because the engine reports a check's errors as warnings.
func (p Policy) withholdCheckWarnings(text string) string {
	if !HasCheckWarning(text) {
		return text
	}
	withholdPart := func(part string) string {
		return WithholdValues(removeMatches(part, sourceSnippet()), p.Vocabulary)
	}
	var filtered strings.Builder
	start := 0
	for _, next := range append(sectionStart().FindAllStringIndex(text, -1), []int{len(text)}) {
		section := text[start:next[0]]
		position := checkContext().FindStringIndex(section)
		if position != nil && strings.HasPrefix(section, "Warning: ") {
			contextStart, contextEnd := position[0], position[1]
			summary, detail := section[:contextStart], section[contextEnd:]
			section = withholdPart(summary) + section[contextStart:contextEnd] + withholdPart(detail)
		}
		filtered.WriteString(section)
		start = next[0]
	}
	return filtered.String()
}

// FilterApplyOutput returns the part of an apply's output that may be published. If hasFailed is true or output has an
// error, everything from the first diagnostic on is removed. isStateKnown means that the secrets in the state that the
// apply wrote have been added to the masks. If it is false, or p.Level is not [AllValues], only the progress lines are
// kept.
func (p Policy) FilterApplyOutput(output string, hasFailed, isStateKnown bool) string {
	heading := diagnosticHeading().FindStringIndex(output)
	if heading != nil && (hasFailed || HasError(output)) {
		output = output[:heading[0]]
	}
	if p.Level == AllValues && isStateKnown {
		return p.withholdCheckWarnings(p.MaskValues(output))
	}
	var progress strings.Builder
	for _, line := range progressLine().FindAllString(output, -1) {
		progress.WriteString(p.MaskAddress(line) + "\n")
	}
	return progress.String()
}

// HasError reports whether the engine's text has an error diagnostic.
func HasError(output string) bool {
	return strings.Contains(output, "Error: ") && errorHeading().MatchString(output)
}

// FormatRecoveredErrors returns the diagnostics in output, with their values withheld. output is from an apply whose
// state the backend rejected at first, and that a retry then stored.
func (p Policy) FormatRecoveredErrors(output string) string {
	var log strings.Builder
	headings := append(diagnosticHeading().FindAllStringIndex(output, -1), []int{len(output)})
	for i, heading := range headings[:len(headings)-1] {
		diagnostic := output[heading[0]:headings[i+1][0]]
		// Skip this diagnostic, because it only tells the user to push errored.tfstate, which the retry has already
		// done.
		if !strings.HasPrefix(output[heading[1]:], "Failed to persist state to backend") {
			log.WriteString(WithholdValues(p.MaskValues(removeMatches(diagnostic, sourceSnippet())), p.Vocabulary))
		}
	}
	return log.String()
}

// FormatFailure returns the log of the failed command, with values withheld. The log has the diagnostics of failure,
// followed by the command's output if none of them is an error. shownDiff is the published diff, whose words are
// already public and so are not withheld.
func (p Policy) FormatFailure(failure *engine.Failure, shownDiff string) string {
	vocabulary := p.Vocabulary.WithText(shownDiff)
	withholdText := func(text string) string { return WithholdValues(p.MaskValues(text), vocabulary) }
	var log strings.Builder
	hasError := false
	for _, detail := range failure.Details {
		label := "Warning"
		if detail.Severity == engine.SeverityError {
			label = "Error"
			hasError = true
		}
		fmt.Fprintf(&log, "%s: %s\n", label, withholdText(detail.Summary))
		if detail.Address != "" {
			fmt.Fprintf(&log, "  with %s\n", p.withholdInstanceKeys(detail.Address, vocabulary))
		}
		if detail.File != "" {
			fmt.Fprintf(&log, "  on %s line %d\n", p.Mask(detail.File), detail.Line)
		}
		if text := strings.TrimSpace(withholdText(removeMatches(detail.Detail, sourceSnippet()))); text != "" {
			fmt.Fprintf(&log, "\n%s\n", text)
		}
		log.WriteString("\n")
	}
	if !hasError {
		log.WriteString(withholdText(removeMatches(failure.Output, sourceSnippet(), diffLine())) + "\n")
	}
	if strings.Contains(log.String(), redact.Mask) {
		log.WriteString("Values are shown as " + redact.Mask + ", because a failed command does not report which are " +
			"secret. To see the values, run the engine in the root's directory.\n")
	}
	return log.String()
}

func removeMatches(text string, patterns ...*regexp.Regexp) string {
	for _, pattern := range patterns {
		text = pattern.ReplaceAllString(text, "")
	}
	return text
}
