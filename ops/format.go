package ops

import (
	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/preview"
	"github.com/sluice-ci/sluice/internal/report"
	"github.com/sluice-ci/sluice/ops/result"
	"github.com/sluice-ci/sluice/ops/spec"
)

// Render returns a report of the JSON plans in files, which were made outside Sluice. Relative paths are resolved
// against dir. It needs no project.
func Render(dir string, files []string, forgeKind forge.Kind, detail spec.Detail) (*result.Run, error) {
	return preview.RenderFiles(dir, files, forgeKind, detail)
}

// FormatMarkdown returns run as a comment or a step summary of at most limit bytes.
func FormatMarkdown(run *result.Run, limit int) string { return report.RenderRun(run, limit) }

// FormatText returns the redacted plan of every root, without truncation.
func FormatText(run *result.Run) string { return report.RenderFullText(run.Report) }

// FormatTerraformReport returns the artifact for the Terraform widget of a GitLab merge request.
func FormatTerraformReport(run *result.Run) []byte { return report.RenderGitLabReport(run.Report) }

// FormatCodeQuality returns the artifact for the Code Quality widget of a GitLab merge request.
func FormatCodeQuality(lintReport *result.LintReport) []byte {
	return report.RenderCodeQuality(lintReport.Findings)
}
