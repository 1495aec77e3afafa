package report

import (
	"slices"

	"github.com/sluice-ci/sluice/ops/result"
	"github.com/sluice-ci/sluice/ops/spec"
)

// applyDetailLevel returns a copy of report that contains only what report.Detail allows to be shown. For a root
// without a diff, it sets Text to a list of the root's changes.
func applyDetailLevel(report result.Report) result.Report {
	report.Roots = slices.Clone(report.Roots)
	for i, root := range report.Roots {
		if report.Detail == spec.Addresses {
			root = removeValues(root)
		}
		root.Text = FormatDiff(root)
		report.Roots[i] = root
	}
	return report
}

// removeValues returns a copy of root without its diff and its messages, because these can contain attribute values.
func removeValues(root result.Root) result.Root {
	root.Text = ""
	root.Errors = removeSummaries(root.Errors)
	root.FailedChecks = removeSummaries(root.FailedChecks)
	root.Findings = slices.Clone(root.Findings)
	for i := range root.Findings {
		root.Findings[i].Message = ""
	}
	return root
}

// removeSummaries returns a copy of diagnostics in which each Summary is empty.
func removeSummaries(diagnostics []result.Diagnostic) []result.Diagnostic {
	diagnostics = slices.Clone(diagnostics)
	for i := range diagnostics {
		diagnostics[i].Summary = ""
	}
	return diagnostics
}
