package view

import (
	"fmt"
	"io"
	"time"

	"github.com/sluice-ci/sluice/ops/result"
)

// PrintAudit prints the entries that audit added, the problems that it found, and a summary of each project.
func PrintAudit(output io.Writer, audit *result.Audit) {
	if olderCount := audit.Added - len(audit.Newest); olderCount > 0 {
		printLine(output, "%d older entries were added and are not shown. The newest added entries are:", olderCount)
	}
	for _, entry := range audit.Newest {
		printLine(output, "  %s", entry)
	}
	for _, problem := range audit.Problems {
		location := ""
		if problem.Line > 0 {
			location = fmt.Sprintf(" (line %d)", problem.Line)
		}
		printLine(output, "%s%s: %s", problem.Kind, location, problem.Message)
		printIndented(output, problem.ID)
	}
	printAuditedProjects(output, audit)
	printLines(output, audit.Notes...)
	for _, message := range audit.Errors {
		printLine(output, "error: %s", message)
	}
	for _, destination := range audit.Wrote {
		printLine(output, "wrote audit.jsonl, audit.json, audit.html and estate.html to %s", destination)
	}
	if len(audit.Links) > 0 {
		printLine(output, "links, valid until %s:", audit.LinksExpire.Format(time.RFC3339))
	}
	printLines(output, audit.Links...)
	if audit.Checked {
		printLine(output, "audit: %s; entries: %d, problems: %d, in %s",
			audit.Status, audit.Entries, len(audit.Problems), audit.Record)
	} else {
		printLine(output, "audit: %s; entries: %d, added: %d", audit.Status, audit.Entries, audit.Added)
	}
}

// printAuditedProjects prints a table row for each project of audit, followed by that project's errors.
func printAuditedProjects(output io.Writer, audit *result.Audit) {
	rows := make([][]string, len(audit.Projects))
	for i, project := range audit.Projects {
		rows[i] = []string{
			project.Title(),
			"ledger " + string(project.Ledger),
			fmt.Sprint("entries: ", project.Entries),
			fmt.Sprint("roots: ", len(project.Roots)),
		}
	}
	for i, line := range formatTable(rows) {
		printLines(output, line)
		printIndented(output, audit.Projects[i].Errors...)
	}
}
