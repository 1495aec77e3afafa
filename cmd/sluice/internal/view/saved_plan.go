package view

import (
	"io"
	"strings"

	"github.com/sluice-ci/sluice/ops"
	"github.com/sluice-ci/sluice/ops/result"
)

// PrintPlan prints the plan that "sluice plan" saved, and the command that applies it.
func PrintPlan(output io.Writer, run *result.Run) {
	for line := range strings.Lines(ops.FormatText(run)) {
		printLines(output, strings.TrimRight(line, "\n"))
	}
	printLines(output, run.Notes...)
	if run.NextCommand != "" {
		printLine(output, "Next: %s", run.NextCommand)
	}
}

// PrintSavedPlanLog prints one line for each event of a saved plan.
func PrintSavedPlanLog(output io.Writer, log *result.SavedPlanLog) {
	rows := make([][]string, len(log.Events))
	for i, event := range log.Events {
		rows[i] = []string{event.At.Format(timestampLayout), event.Kind, event.Message}
	}
	printLines(output, formatTable(rows)...)
}

// PrintPruneReport prints the number of deleted saved plans, and the IDs of those that were retained for inspection.
func PrintPruneReport(output io.Writer, report *result.PruneReport) {
	printLine(output, "Saved plans deleted: %d", len(report.Removed))
	for _, runID := range report.Retained {
		printLine(output, "The saved plan %s was not deleted, because it is being applied or needs inspection; "+
			"see: sluice doctor run %[1]s", runID)
	}
}

// selectSavedPlansToPrint returns the ten newest plans, and any older plan that requires inspection. plans must be
// sorted oldest first.
func selectSavedPlansToPrint(plans []result.SavedPlan) []result.SavedPlan {
	const recentCount = 10
	var selected []result.SavedPlan
	for i, plan := range plans {
		if i >= len(plans)-recentCount || plan.Status == "inspection-required" {
			selected = append(selected, plan)
		}
	}
	return selected
}

// printSavedPlans prints a blank line and a table of plans, or nothing if plans is empty.
func printSavedPlans(output io.Writer, plans []result.SavedPlan) {
	if len(plans) == 0 {
		return
	}
	rows := [][]string{{"RUN", "ROOT", "STATUS", "INTENT"}}
	for _, plan := range plans {
		rows = append(rows, []string{plan.ID, plan.Root, plan.Status, plan.Intent.String()})
	}
	printLine(output, "")
	printLines(output, formatTable(rows)...)
}
