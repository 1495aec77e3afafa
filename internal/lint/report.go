package lint

import (
	"context"
	"errors"

	"github.com/sluice-ci/sluice/internal/checkout"
	"github.com/sluice-ci/sluice/internal/git"
	"github.com/sluice-ci/sluice/internal/usage"
	"github.com/sluice-ci/sluice/ops/result"
	"github.com/sluice-ci/sluice/ops/spec"
)

// BuildReport lints the work tree of the project that contains dir, and returns the findings. If there is no
// sluice.yml, it lints the roots at and below dir. If sluice.yml is invalid, the errors in that file are the only
// findings.
func BuildReport(ctx context.Context, dir string) (*result.LintReport, error) {
	findings, err := checkDirectory(ctx, dir)
	if err != nil {
		return nil, err
	}
	lintReport := &result.LintReport{Version: result.Version, Findings: []result.LintFinding{}}
	for _, finding := range findings {
		lintReport.Findings = append(lintReport.Findings, result.LintFinding{
			Rule: finding.Rule, Severity: string(finding.Severity),
			File: finding.File, Line: finding.Line, Message: finding.Message,
		})
		if finding.Severity == Error {
			lintReport.Errors++
		} else {
			lintReport.Warnings++
		}
	}
	return lintReport, nil
}

// checkDirectory loads the project that contains dir, and returns the findings that [BuildReport] describes.
func checkDirectory(ctx context.Context, dir string) ([]Finding, error) {
	config := &spec.Spec{}
	specDir, err := spec.FindDirectory(dir)
	if err == nil {
		dir = specDir
		config, err = spec.Load(dir)
	}
	if problems, isInvalid := errors.AsType[spec.Problems](err); isInvalid {
		_, prefix, err := git.Open(ctx, dir)
		return ConvertProblems(prefix, problems), err
	}
	if err != nil && !errors.Is(err, spec.ErrNotFound) {
		return nil, usage.Error{Err: err}
	}
	project, err := checkout.OpenWithSpec(ctx, dir, config)
	if err != nil {
		return nil, usage.Error{Err: err}
	}
	defer project.Close()
	return CheckAll(ctx, project)
}
