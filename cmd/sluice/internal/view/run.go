package view

import (
	"io"
	"maps"
	"slices"

	"github.com/sluice-ci/sluice/ops/result"
)

// PrintRun prints the result of run for each root, its pending approval request if any, and its status.
func PrintRun(output io.Writer, run *result.Run) {
	if run.Rollout != nil {
		PrintRollout(output, run.Rollout)
		return
	}
	if run.Audit != nil {
		PrintAudit(output, run.Audit)
		return
	}
	printRootResults(output, run)
	printLines(output, run.Notes...)
	for _, name := range slices.Sorted(maps.Keys(run.Outcomes)) {
		printLine(output, "%s:", name)
		printIndented(output, run.Outcomes[name])
	}
	if request := run.Gate; request != nil {
		printLine(output, "")
		PrintRequest(output, request)
		printLine(output, "To approve: %s", request.Approve)
		if request.Reply != "" {
			printLine(output, "Or comment on the notice: %s", request.Reply)
		}
	}
	if run.NextCommand != "" {
		printLine(output, "Next: %s", run.NextCommand)
	}
	isEmpty := len(run.Roots)+len(run.Notes)+len(run.Outcomes) == 0 && run.Gate == nil
	if isEmpty && run.Status == result.OK {
		printLine(output, "%s: nothing to do", run.Op)
	} else {
		printLine(output, "%s: %s", run.Op, run.Status)
	}
}

// printRootResults prints a table row for each root of run, followed by its errors and warnings, and then the removed
// roots.
func printRootResults(output io.Writer, run *result.Run) {
	rows := make([][]string, len(run.Roots))
	for i, root := range run.Roots {
		changes := ""
		if !root.Changes.IsZero() {
			changes = root.Changes.String()
		}
		rows[i] = []string{root.Name, string(root.Status), changes}
	}
	for i, line := range formatTable(rows) {
		root := run.Roots[i]
		printLines(output, line)
		printIndented(output, root.Errors...)
		printIndented(output, root.Note)
		for _, check := range root.FailedChecks {
			printIndented(output, "warning: "+check)
		}
	}
	for _, root := range run.Removed {
		printLines(output, describeRemovedRoot(root))
	}
}
