package view

import (
	"io"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/internal/git"
	"github.com/sluice-ci/sluice/ops/result"
)

// PrintRoots prints one root name per line. With showReasons, it also prints each root's dependencies and the reasons
// why it is listed.
func PrintRoots(output io.Writer, list *result.RootList, showReasons bool) {
	for _, root := range list.Roots {
		printLines(output, root.Name)
		if !showReasons {
			continue
		}
		if len(root.DependsOn) > 0 {
			printLine(output, "    wave %d, after %s", root.Wave, strings.Join(root.DependsOn, ", "))
		}
		printIndented(output, root.Reasons...)
	}
}

// PrintRootWarnings prints the unreadable, excluded and removed roots of list, its warnings, and the number of its
// unresolved remote state reads. With showReasons, it also lists those reads.
func PrintRootWarnings(output io.Writer, list *result.RootList, showReasons bool) {
	for _, root := range list.Roots {
		if root.Error != "" {
			printLine(output, "sluice: %s cannot be read: %s", root.Name, root.Error)
		}
		if root.Excluded != "" {
			printLine(output, "sluice: %s is excluded: %s", root.Name, root.Excluded)
		}
	}
	for _, warning := range list.Warnings {
		printLine(output, "sluice: %s", warning)
	}
	for _, root := range list.Removed {
		printLine(output, "sluice: %s", describeRemovedRoot(root))
	}
	if len(list.Unresolved) == 0 {
		return
	}
	printLine(output, "sluice: remote state reads that match no root, and so add no dependency: %d",
		len(list.Unresolved))
	if showReasons {
		printIndented(output, list.Unresolved...)
	} else {
		printIndented(output, "--why lists them. Set depends_on to declare a dependency explicitly.")
	}
}

func describeRemovedRoot(root result.RemovedRoot) string {
	if root.RenamedTo != "" {
		return root.Name + " is renamed to " + root.RenamedTo
	}
	return root.Name + " is removed, but its resources are not destroyed"
}

// PrintStatus prints the status of each root, the saved plans, the pending approval requests, and the commands to run
// next.
func PrintStatus(output io.Writer, report *result.StatusReport) {
	var nextCommands []string
	addNextCommand := func(command string) {
		if command != "" && !slices.Contains(nextCommands, command) {
			nextCommands = append(nextCommands, command)
		}
	}
	rows := [][]string{{"ROOT", "STATUS", "APPLIED", "REASON"}}
	for _, root := range slices.Concat(report.Roots, report.Removed, report.Ops) {
		rows = append(rows, []string{root.Name, root.Status, git.AbbreviateCommit(root.AppliedCommit), root.Reason})
		addNextCommand(root.NextCommand)
	}
	printLines(output, formatTable(rows)...)

	savedPlans := selectSavedPlansToPrint(report.SavedPlans)
	printSavedPlans(output, savedPlans)
	for _, plan := range savedPlans {
		addNextCommand(plan.NextCommand)
	}
	for _, request := range report.Gates {
		printLine(output, "")
		PrintRequest(output, request)
		addNextCommand(request.Approve)
	}
	if len(nextCommands) > 0 {
		printLines(output, "", "Next:")
		printIndented(output, nextCommands...)
	}
}

// PrintBaseline prints the roots that "sluice baseline" recorded as applied, and those that it skipped.
func PrintBaseline(output io.Writer, recorded *result.RecordedRoots) {
	for _, root := range recorded.Roots {
		printLine(output, "%s accepted as applied", root)
	}
	for _, root := range recorded.Waiting {
		printLine(output, "%s has requested an approval for changes, so it was skipped; "+
			"use --root to record it as applied anyway", root)
	}
	if len(recorded.Roots)+len(recorded.Waiting) == 0 {
		printLine(output, "Every root already has a record in the ledger.")
	}
}

// PrintAbandonedRoots prints the roots that "sluice abandon" stopped tracking.
func PrintAbandonedRoots(output io.Writer, recorded *result.RecordedRoots) {
	for _, root := range recorded.Roots {
		printLine(output, "%s is no longer tracked", root)
	}
}
