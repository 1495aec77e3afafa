package report

import (
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/ops/result"
	"github.com/sluice-ci/sluice/ops/spec"
)

// Placeholder root names, under which a report lists a failure that belongs to no single root.
const (
	AllRootsName = "(all roots)"
	HooksName    = "(hooks)"
)

// Summarize returns the [result.Run] for report, with a summary of each root and an overall status. kind is the kind of
// the Op, which selects the layout of [RenderRun].
func Summarize(kind spec.Kind, report result.Report) *result.Run {
	run := &result.Run{
		Version: result.Version,
		Op:      report.Op,
		Status:  result.OK,
		Commit:  report.Commit,
		Roots:   []result.RootSummary{},
		Notes:   report.Notes,
		Kind:    kind,
		Report:  report,
	}
	if report.SkipReason != "" {
		run.Notes = append([]string{"Not planned: " + report.SkipReason}, run.Notes...)
	}
	for _, root := range report.Roots {
		run.Roots = append(run.Roots, summarizeRoot(root))
	}
	if run.HasRootStatus(result.RootFailed, result.RootCancelled) {
		run.Status = result.Failed
	} else if run.HasRootStatus(result.RootRefused) {
		run.Status = result.Refused
	}
	return run
}

// summarizeRoot returns the summary of root for a run's result. Policy denials are listed among its errors.
func summarizeRoot(root result.Root) result.RootSummary {
	summary := result.RootSummary{
		Name:      root.Name,
		Status:    root.Status,
		Digest:    root.Digest,
		Changes:   root.Counts,
		Reasons:   root.Reasons,
		Note:      root.Note,
		Refusal:   root.Refusal,
		Ownership: root.Ownership,
	}
	for _, diagnostic := range root.Errors {
		summary.Errors = append(summary.Errors, diagnostic.FormatLine())
	}
	for _, check := range root.FailedChecks {
		summary.FailedChecks = append(summary.FailedChecks, check.FormatLine())
	}
	for _, finding := range root.Findings {
		if finding.IsDenial {
			summary.Errors = append(summary.Errors, strings.TrimSuffix(finding.Rule+": "+finding.Message, ": "))
		}
	}
	return summary
}

// NewFailure returns the report entry for a failure with a redacted message. name is [AllRootsName] or [HooksName].
func NewFailure(name, message string) result.Root {
	return result.Root{Name: name, Status: result.RootFailed, Errors: []result.Diagnostic{{Summary: message}}}
}

// AddFailure marks run as failed because of failure, a result of [NewFailure]. Comments and summaries list failure
// among the roots, and the run's JSON contains its message as a note.
func AddFailure(run *result.Run, failure result.Root) {
	run.Status, run.Superseded = result.Failed, false
	run.Report.Roots = append(slices.Clip(run.Report.Roots), failure)
	if failure.Name == HooksName {
		run.HasHookFailure = true
	}
	for _, diagnostic := range failure.Errors {
		run.Notes = append(slices.Clip(run.Notes), diagnostic.Summary)
		if run.Rollout != nil {
			run.Rollout.Notes = append(run.Rollout.Notes, diagnostic.Summary)
		}
		if run.Audit != nil {
			run.Audit.Status, run.Audit.Errors = result.Failed, append(run.Audit.Errors, diagnostic.Summary)
		}
	}
}

// AddNote adds a redacted note to both the JSON and the Markdown of run.
func AddNote(run *result.Run, note string) {
	run.Notes = append(slices.Clip(run.Notes), note)
	run.Report.Notes = append(slices.Clip(run.Report.Notes), note)
}

// RenderRun returns run as a comment or a step summary of at most limit bytes.
func RenderRun(run *result.Run, limit int) string {
	switch {
	case run.Rollout != nil:
		return RenderRollout(run.Rollout, limit)
	case run.Audit != nil:
		return RenderAudit(run.Audit, limit)
	case run.Kind == spec.Watch:
		return RenderDrift(run.Report, limit)
	case run.Kind == spec.Plan:
		return RenderPlan(run.Report, limit)
	}
	return RenderApply(run.Report, run.Gate, limit)
}
