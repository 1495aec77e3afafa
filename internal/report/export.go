package report

import (
	"fmt"
	"strings"

	"github.com/sluice-ci/sluice/internal/changeset"
	"github.com/sluice-ci/sluice/ops/result"
)

// RenderFullText renders the result of every root as plain text, without truncation or grouping.
func RenderFullText(report result.Report) string {
	var output strings.Builder
	for _, root := range applyDetailLevel(report).Roots {
		writeRootText(&output, root)
	}
	return output.String()
}

// writeRootText writes a heading for root, a "Label: value" line for each field that is not empty, and the diff.
func writeRootText(output *strings.Builder, root result.Root) {
	fmt.Fprintf(output, "=== %s: %s", sanitizeLine(root.Name), root.Status)
	if !root.Counts.IsZero() {
		fmt.Fprintf(output, " (%s)", root.Counts)
	}
	writeField := func(label, value string) {
		output.WriteString(prefixNonEmpty("\n"+label+": ", sanitizeLine(value)))
	}
	writeField("Digest", root.Digest)
	writeField("Selected because", strings.Join(root.Reasons, "; "))
	writeField("Note", root.Note)
	for _, diagnostic := range root.Errors {
		writeField("Error", strings.TrimSpace(formatPlainDiagnostic(diagnostic)))
	}
	for _, check := range root.FailedChecks {
		writeField("Failed check", formatPlainDiagnostic(check))
	}
	for _, finding := range root.Findings {
		label := "Policy warning"
		if finding.IsDenial {
			label = "Policy denial"
		}
		writeField(label, finding.Rule+prefixNonEmpty(": ", finding.Message))
	}
	output.WriteString(prefixNonEmpty("\n\n", strings.Trim(root.Text, "\n")))
	output.WriteString("\n\n")
}

func formatPlainDiagnostic(diagnostic result.Diagnostic) string {
	return diagnostic.FormatMessage() + prefixNonEmpty(" at ", formatPosition(diagnostic))
}

// RenderGitLabReport returns the JSON artifact that GitLab reads for a merge request's Terraform widget. As in the
// engine's own summary, a replacement counts as one creation and one deletion.
func RenderGitLabReport(report result.Report) []byte {
	var total changeset.Counts
	for _, root := range report.Roots {
		total = total.Add(root.Counts)
	}
	return fmt.Appendf(nil, `{"create":%d,"update":%d,"delete":%d}`+"\n",
		total.Create+total.Replace, total.Update, total.Delete+total.Replace)
}
