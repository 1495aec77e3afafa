package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/ops/result"
)

// RenderAudit returns the summary of audit as Markdown, and omits each paragraph that would exceed maxBytes. The
// summary contains no audit entries and no links, because people who cannot read the ledgers may be able to read a
// job's summary.
func RenderAudit(audit *result.Audit, maxBytes int) string {
	lines := slices.Concat(audit.Errors, audit.Notes)
	for _, project := range audit.Projects {
		lines = append(lines, fmt.Sprintf("`%s`: ledger %s; entries: %d; roots: %d.",
			project.Title(), project.Ledger, project.Entries, len(project.Roots)))
		lines = append(lines, project.Errors...)
	}
	var markdown strings.Builder
	fmt.Fprintf(&markdown, "### Audit: %s\n\nEntries: %d, of which this run added %d.\n",
		audit.Status, audit.Entries, audit.Added)
	for _, line := range lines {
		if paragraph := "\n" + RenderReply(line) + "\n"; markdown.Len()+len(paragraph) <= maxBytes {
			markdown.WriteString(paragraph)
		}
	}
	return markdown.String()
}
