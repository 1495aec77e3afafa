package lint

import (
	"context"
	"errors"
	"path"
	"strings"

	"github.com/sluice-ci/sluice/internal/roots/hclread"
	"github.com/sluice-ci/sluice/internal/speccheck"
	"github.com/sluice-ci/sluice/ops/spec"
)

// The codes of the findings that a comment cannot suppress.
const (
	// invalidConfigurationCode is for an error that stops a run.
	invalidConfigurationCode = string(speccheck.InvalidLayout)
	// applyWithoutPlanCode is for an apply step that has no earlier plan step to apply. [spec.Spec.Validate] reports
	// that problem, and starts the message with this code.
	applyWithoutPlanCode = "TF101"
)

// ConvertProblems returns a finding for each of problems.
// specDir is the directory of sluice.yml, relative to the top of the repository.
func ConvertProblems(specDir string, problems spec.Problems) []Finding {
	findings := make([]Finding, len(problems))
	for i, problem := range problems {
		findings[i] = convertProblem(specDir, problem)
	}
	return findings
}

// convertProblem returns problem as a finding of severity Error. A problem that names no file is placed in the
// sluice.yml in specDir.
func convertProblem(specDir string, problem spec.Problem) Finding {
	finding := Finding{Rule: invalidConfigurationCode, Severity: Error, File: problem.File, Line: max(problem.Line, 1)}
	if problem.File == "" || problem.File == spec.FileName {
		finding.File = path.Join(specDir, spec.FileName)
	}
	message, hasCode := strings.CutPrefix(problem.Message, applyWithoutPlanCode+": ")
	if hasCode {
		finding.Rule = applyWithoutPlanCode
	}
	finding.Message = spec.Problem{Path: problem.Path, Message: message}.String()
	return finding
}

// checkSpec returns the problems in sluice.yml that can be found only by comparing it with the roots.
func (l *linter) checkSpec(ctx context.Context) ([]Finding, error) {
	repository, err := l.BuildInventory(ctx)
	if err != nil {
		return nil, err
	}
	repository.LayoutProblems = l.Problems
	repository.Forge, _ = l.project.DetectForge("") // Lint also works without a forge.
	var findings []Finding
	for _, specFinding := range speccheck.Check(l.project.Spec, repository) {
		finding := convertProblem(l.project.Prefix, specFinding.Problem)
		finding.Rule = string(specFinding.Code)
		if specFinding.IsWarning {
			finding.Severity = Warning
		}
		if specFinding.Code == speccheck.InvalidLayout || !l.isSuppressed(finding) {
			findings = append(findings, finding)
		}
	}
	return findings, nil
}

// checkRootErrors returns a finding for each root whose configuration cannot be read.
func (l *linter) checkRootErrors() []Finding {
	var problems spec.Problems
	for _, root := range l.Roots {
		if syntaxErr, isSyntaxErr := errors.AsType[*hclread.Error](root.Err); isSyntaxErr {
			message := syntaxErr.Message + "; correct the file"
			problems = append(problems, spec.Problem{File: syntaxErr.File, Line: syntaxErr.Line, Message: message})
		} else if root.Err != nil {
			file, line := l.newTarget(root).getPosition()
			problems = append(problems, spec.Problem{File: file, Line: line, Message: root.Err.Error()})
		}
	}
	return ConvertProblems(l.project.Prefix, problems)
}
