package view

import (
	"io"

	"github.com/sluice-ci/sluice/ops/result"
)

// PrintLintReport prints one finding per line, with the FILE:LINE prefix that editors recognize.
func PrintLintReport(output io.Writer, report *result.LintReport) {
	if len(report.Findings) == 0 {
		printLine(output, "No findings.")
		return
	}
	for _, finding := range report.Findings {
		printLine(output, "%s:%d: %s %s: %s",
			finding.File, finding.Line, finding.Severity, finding.Rule, finding.Message)
	}
	printLine(output, "")
	printLine(output, "Errors: %d. Warnings: %d.", report.Errors, report.Warnings)
}
