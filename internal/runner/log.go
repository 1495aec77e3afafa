package runner

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/sluice-ci/sluice/internal/engine"
	"github.com/sluice-ci/sluice/internal/report"
	"github.com/sluice-ci/sluice/internal/runner/disclosure"
	"github.com/sluice-ci/sluice/ops/result"
)

// LogStatus logs the root's status.
func (t *Task) LogStatus() { t.writeLog("") }

// LogAdoptionPlan logs the root's status, and the resources that [Task.ReportAdoptionPlan] added to the root's report.
func (t *Task) LogAdoptionPlan() { t.logText(t.report.Text) }

// logText logs the root's status, followed by the masked text. It omits text unless the disclosure policy allows all
// values. Call it after the root's secrets have been added to the masks.
func (t *Task) logText(text string) {
	policy := t.getDisclosurePolicy()
	if policy.Level != disclosure.AllValues {
		text = ""
	}
	t.writeLog(policy.MaskValues(text))
}

// LogPlan logs the root's status, its diff and its failed checks.
func (t *Task) LogPlan() {
	filtered := t.getDisclosurePolicy().FilterRoot(t.report)
	t.writeLog(report.FormatDiff(filtered))
	for _, check := range filtered.FailedChecks {
		t.session.Logf("%s: warning: %s", t.Root.Name, check.FormatLine())
	}
}

// FailAndLog calls [Task.Fail] with err, and logs the root's status. If err is an engine failure, it also logs the
// engine's diagnostics without their values.
func (t *Task) FailAndLog(ctx context.Context, err error) {
	t.Fail(err)
	failure, isEngineFailure := errors.AsType[*engine.Failure](err)
	if !isEngineFailure {
		t.LogStatus()
		return
	}
	t.maskFailureSecrets(ctx, failure)
	t.writeLog(t.getDisclosurePolicy().FormatFailure(failure, ""))
}

// logApply logs the root's status with the output of its apply, and of the scripts that followed the apply.
func (t *Task) logApply(ctx context.Context, output, scriptOutput string) {
	// Mask the secrets in the new state before showing output, because the apply may have created secrets.
	isStateMasked := output == "" || t.maskStateSecrets(context.WithoutCancel(ctx))
	if t.redaction.vocabulary == nil && (disclosure.HasCheckWarning(output) || disclosure.HasError(output)) {
		t.readVocabulary(nil)
	}
	policy := t.getDisclosurePolicy()
	text := policy.FilterApplyOutput(output, t.engineFailure != nil, isStateMasked)
	if !isStateMasked {
		text += "The rest of the apply's output is withheld, because the new state could not be read " +
			"to learn its secrets.\n"
	}
	if t.engineFailure != nil {
		text += policy.FormatFailure(t.engineFailure, report.FormatDiff(policy.FilterRoot(t.report)))
	} else if disclosure.HasError(output) {
		text += policy.FormatRecoveredErrors(output)
	}
	if !t.redaction.hasUnknownSecrets {
		text += policy.MaskValues(scriptOutput)
	}
	t.writeLog(text)
}

// logUnsavedApply logs the progress lines and the errors of an apply whose state is not in the backend. It omits the
// rest of output, because the secrets that the apply created cannot be read from the backend to mask them.
func (t *Task) logUnsavedApply(output string) {
	policy := t.getDisclosurePolicy()
	progress := policy.FilterApplyOutput(output, true, false)
	t.writeLog(progress + policy.FormatFailure(t.engineFailure, policy.FilterDiff(t.report.Text)))
}

// writeLog logs the root's status, followed by filteredText, which the caller must already have filtered with the
// disclosure policy. In CI it also emits an annotation for each error of a failed root.
func (t *Task) writeLog(filteredText string) {
	project := t.session.Project
	title := fmt.Sprintf("%s: %s", t.Root.Name, t.report.Status)
	if !t.report.Counts.IsZero() {
		title += " (" + t.report.Counts.String() + ")"
	}
	if strings.TrimSpace(filteredText) == "" {
		project.Logf("%s", title)
	} else {
		project.Job.WriteGroup(title, filteredText)
	}
	// Annotate errors only in CI, because on a terminal the command's final result lists them.
	if t.report.Status != result.RootFailed || !project.Event.InCI() {
		return
	}
	for _, diagnostic := range t.BuildReport().Errors {
		project.Job.AnnotateError(diagnostic.File, diagnostic.Line, t.Root.Name+": "+diagnostic.FormatMessage())
	}
}
