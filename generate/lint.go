package generate

import (
	"context"
	"fmt"
	"slices"

	"github.com/sluice-ci/sluice/internal/checkout"
	"github.com/sluice-ci/sluice/internal/lint"
	"github.com/sluice-ci/sluice/ops/spec"
)

// lintPipeline runs the lint checks that concern the generated pipeline of project. It returns their warnings as text,
// and their errors as one [spec.Problems] error.
func lintPipeline(ctx context.Context, project *checkout.Project) (warnings []string, err error) {
	findings, err := lint.CheckPipeline(ctx, project)
	if err != nil {
		return nil, err
	}
	var problems spec.Problems
	for _, finding := range findings {
		problem := spec.Problem{File: finding.File, Line: finding.Line, Message: finding.Rule + ": " + finding.Message}
		if finding.Severity == lint.Error {
			problems = append(problems, problem)
		} else {
			warnings = append(warnings, problem.String())
		}
	}
	return warnings, problems.Err()
}

// summarizeLintFindings lints project and returns one warning that summarizes the findings, or nil if there are none. A
// finding, such as a root with local state, can make the first run of a new pipeline fail. The warning quotes the first
// error or, if there is none, the first finding.
func summarizeLintFindings(ctx context.Context, project *checkout.Project) []string {
	findings, err := lint.CheckAll(ctx, project)
	switch {
	case err != nil:
		return []string{"the roots could not be checked for lint errors: " + err.Error()}
	case len(findings) == 0:
		return nil
	}
	errorIndex := slices.IndexFunc(findings, func(finding lint.Finding) bool { return finding.Severity == lint.Error })
	finding := findings[max(errorIndex, 0)]
	warning := fmt.Sprintf("%s:%d: %s", finding.File, finding.Line, finding.Message)
	if errorIndex >= 0 {
		warning = `"sluice generate" fails until the lint errors are fixed, such as ` + warning
	}
	if len(findings) > 1 {
		warning += fmt.Sprintf(` ("sluice lint" shows %d more)`, len(findings)-1)
	}
	return []string{warning}
}
