package view

import (
	"io"
	"strings"

	"github.com/sluice-ci/sluice/internal/git"
	"github.com/sluice-ci/sluice/ops"
	"github.com/sluice-ci/sluice/ops/result"
)

// PrintOpOrder prints each dependency between Ops, with the Op that runs first on the left.
func PrintOpOrder(output io.Writer, order *ops.Order) {
	const hint = "Pass --stacks to list the roots in apply order, or --format FORMAT to draw the resources."
	switch {
	case len(order.Nodes) == 0:
		printLine(output, "No Ops found. %s", hint)
	case len(order.Edges) == 0:
		printLine(output, "No Op dependencies. %s", hint)
	}
	for _, edge := range order.Edges {
		printLine(output, "%s → %s", edge.To, edge.From)
	}
}

// PrintRootOrder prints the waves of roots, their dependencies and any dependency cycles.
func PrintRootOrder(output io.Writer, order *ops.Order) {
	if len(order.Nodes) == 0 {
		printLine(output, "No roots found.")
		return
	}
	printLine(output, "Apply order (the roots of a wave can run together):")
	for i, wave := range order.Waves {
		printLine(output, "  %d. %s", i+1, strings.Join(wave, ", "))
	}
	if len(order.Edges) > 0 {
		printLines(output, "", "Dependencies (consumer → producer):")
	}
	for _, edge := range order.Edges {
		printLine(output, "  %s → %s", edge.From, edge.To)
	}
	if len(order.Cycles) > 0 {
		printLines(output, "", "Cycles (these roots and their dependents cannot be ordered; remove a dependency):")
	}
	for _, cycle := range order.Cycles {
		printLine(output, "  %s", strings.Join(cycle, ", "))
	}
}

// PrintSnapshot prints a summary of snapshot, and the command that draws it.
func PrintSnapshot(output io.Writer, snapshot *result.Snapshot) {
	commit := git.AbbreviateCommit(snapshot.Commit)
	printLine(output, "Recorded the snapshot as commit %s. Roots: %d. Resources: %d.",
		commit, snapshot.Roots, snapshot.Resources)
	if len(snapshot.Unread) > 0 {
		printLine(output, "Recorded as unread: %s (the state could not be read)", strings.Join(snapshot.Unread, ", "))
	}
	printLine(output, "Draw the snapshot with: sluice graph --format html --at %s > graph.html", commit)
}
