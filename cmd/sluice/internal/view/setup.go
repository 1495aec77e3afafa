package view

import (
	"io"

	"github.com/sluice-ci/sluice/generate"
	"github.com/sluice-ci/sluice/ops/result"
)

// PrintGeneratedFiles prints the files that were created, updated or deleted, and the remaining setup steps.
func PrintGeneratedFiles(output io.Writer, report *generate.Report) {
	for _, change := range report.Changes {
		printLine(output, "%sd %s", change.Action, change.Path)
	}
	printGenerateSummary(output, report)
	if len(report.Steps) > 0 {
		printLines(output, "", "Remaining setup steps:")
	}
	for i, step := range report.Steps {
		printLine(output, "  %d. %s", i+1, step)
	}
}

// PrintWorkflowDiffs prints the diff of each workflow file that is out of date.
func PrintWorkflowDiffs(output io.Writer, report *generate.Report) {
	for _, change := range report.Changes {
		printDiff(output, change.Diff)
	}
	printGenerateSummary(output, report)
}

// PrintStaleWorkflows prints an error line for each workflow file that is out of date.
func PrintStaleWorkflows(output io.Writer, report *generate.Report) {
	for _, change := range report.Changes {
		printLine(output, `sluice: %s is out of date; run "sluice generate"`, change.Path)
	}
}

// printGenerateSummary prints a message if report has no changes, and then the warnings of report.
func printGenerateSummary(output io.Writer, report *generate.Report) {
	if len(report.Changes) == 0 {
		printLine(output, "The workflows are up to date.")
	}
	for _, warning := range report.Warnings {
		printLine(output, "warning: %s", warning)
	}
}

// PrintDoctorReport prints each check, and the fix for each check that did not pass.
func PrintDoctorReport(output io.Writer, report *result.DoctorReport) {
	rows := make([][]string, len(report.Checks))
	for i, check := range report.Checks {
		rows[i] = []string{string(check.Status), check.Name, check.Detail}
	}
	for i, line := range formatTable(rows) {
		printLines(output, line)
		if fix := report.Checks[i].Fix; fix != "" {
			printIndented(output, "Fix: "+fix)
		}
	}
}
