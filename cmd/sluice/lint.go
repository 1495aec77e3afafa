package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/sluice-ci/sluice/action"
	"github.com/sluice-ci/sluice/cmd/sluice/internal/view"
	"github.com/sluice-ci/sluice/ops"
	"github.com/sluice-ci/sluice/ops/result"
)

func (a *app) newLintCommand() *cobra.Command {
	var codeQualityFile string
	command := &cobra.Command{
		Use:     "lint",
		Short:   "Check sluice.yml, backends, module versions, lock files and mock outputs",
		Example: joinExamples("sluice lint", "sluice lint --code-quality lint.json   # for GitLab merge requests"),
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			job, err := action.Detect(os.Getenv, a.stderr)
			if err != nil {
				return ops.UsageError{Err: err}
			}
			report, err := ops.Lint(command.Context(), a.dir)
			if err != nil {
				return err
			}
			annotateFindings(job, report)
			if err := printResult(a, report, view.PrintLintReport); err != nil {
				return err
			}
			if codeQualityFile != "" {
				if err := os.WriteFile(codeQualityFile, ops.FormatCodeQuality(report), 0o644); err != nil {
					return err
				}
			}
			if report.Errors > 0 {
				return exitFailed
			}
			return nil
		},
	}
	command.Flags().StringVar(&codeQualityFile, "code-quality", "", "write a GitLab Code Quality report to this `file`")
	return a.addJSONFlag(command)
}

// annotateFindings attaches each finding of report to its source line, if the job's forge supports annotations.
func annotateFindings(job *action.Job, report *result.LintReport) {
	if !job.SupportsAnnotations() {
		return
	}
	for _, finding := range report.Findings {
		annotate := job.AnnotateWarning
		if finding.Severity == result.LintError {
			annotate = job.AnnotateError
		}
		annotate(finding.File, finding.Line, finding.Rule+": "+finding.Message)
	}
}
