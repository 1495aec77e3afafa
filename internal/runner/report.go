package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/internal/engine"
	"github.com/sluice-ci/sluice/internal/runner/disclosure"
	"github.com/sluice-ci/sluice/internal/textutil"
	"github.com/sluice-ci/sluice/ops/result"
)

// AddNotes adds notes to the run's report, each once.
func (s *Session) AddNotes(notes ...string) {
	for _, note := range notes {
		if !slices.Contains(s.notes, note) {
			s.notes = append(s.notes, note)
		}
	}
}

// NewEmptyReport returns the report of the run without roots or notes.
func (s *Session) NewEmptyReport() result.Report {
	event := s.Project.Event
	return result.Report{
		Op:     s.Op.Name,
		Commit: cmp.Or(event.Head, s.Head),
		RunURL: event.RunURL,
		Forge:  s.Project.ForgeKind,
		Detail: s.Op.Detail,
	}
}

// BuildReport returns the redacted report on each item of tasks that has a status. Call it after all work, so that a
// secret which one root revealed is masked in the text of every other root too.
func (s *Session) BuildReport(tasks ...*Task) result.Report {
	runReport := s.NewEmptyReport()
	for _, note := range slices.Concat(s.notes, s.formatSpecNotes()) {
		runReport.Notes = append(runReport.Notes, s.Masks.Redact(note))
	}
	for _, task := range tasks {
		if task.report.Status != "" {
			runReport.Roots = append(runReport.Roots, task.BuildReport())
		}
	}
	return runReport
}

// BuildReport returns the root's redacted entry in a report.
func (t *Task) BuildReport() result.Root {
	root := t.report
	root.Note = strings.TrimSpace(root.Note + " " + strings.Join(t.redaction.notes, " "))
	return t.getDisclosurePolicy().FilterRoot(root)
}

// SetReasons records why the root was selected.
func (t *Task) SetReasons(reasons ...string) { t.report.Reasons = reasons }

// SetStatus replaces the status and the note that the report shows for the root.
func (t *Task) SetStatus(status result.RootStatus, note string) {
	t.report.Status, t.report.Note = status, note
}

// MarkWaiting reports that the root waits for an approval, and keeps its note.
func (t *Task) MarkWaiting() { t.report.Status = result.RootWaiting }

// AddNote appends a sentence to the root's note.
func (t *Task) AddNote(sentence string) {
	t.report.Note = strings.TrimSpace(t.report.Note + " " + sentence)
}

// Fail reports the root as failed or cancelled, with the diagnostics of err.
func (t *Task) Fail(err error) {
	t.hasFailed = true
	t.report.Status = result.RootFailed
	if errors.Is(err, context.Canceled) {
		t.report.Status = result.RootCancelled
	}
	if failure, ok := errors.AsType[*engine.Failure](err); ok {
		t.addEngineFailure(failure)
		if err == error(failure) && len(t.report.Errors) > 0 { //nolint:errorlint // Only a wrapper adds information.
			return
		}
	}
	t.report.Errors = append(t.report.Errors, result.Diagnostic{Summary: err.Error()})
}

// HasFailed reports whether [Task.Fail] was called, or the root's teardown check failed.
func (t *Task) HasFailed() bool { return t.hasFailed }

// DescribeFailure returns the root's first error as one line, without the values that the engine quoted.
func (t *Task) DescribeFailure() string {
	diagnostic := t.report.Errors[0]
	if diagnostic.QuotesValues {
		diagnostic.Summary = disclosure.WithholdValues(diagnostic.Summary, nil)
	}
	return t.session.Masks.Redact(diagnostic.FormatLine())
}

// addEngineFailure adds the diagnostics of failure to the root's report. If the engine failed on a held state lock, it
// also adds a note about the holder.
func (t *Task) addEngineFailure(failure *engine.Failure) {
	t.engineFailure = failure
	if lock, isHeld := failure.FindLock(); isHeld {
		t.AddNote(lock.DescribeHolder() + " holds its state lock.")
		if lock.ID != "" {
			t.AddNote(fmt.Sprintf("If that run has ended, release the lock with `sluice unlock %s`.",
				textutil.QuoteShellWord(t.Root.Name)))
		}
	}
	t.readVocabulary(failure.Diagnostics)
	for _, engineDiagnostic := range failure.Diagnostics {
		diagnostic := t.convertDiagnostic(engineDiagnostic)
		// Mark the diagnostic for redaction only if it has an entry in failure.Details. A diagnostic without one comes
		// from Sluice itself, and quotes no value.
		index := slices.IndexFunc(failure.Details, func(detail engine.DiagnosticDetail) bool {
			return detail.Diagnostic == engineDiagnostic
		})
		if index >= 0 {
			diagnostic.QuotesValues = true
			diagnostic.Address, diagnostic.Detail = failure.Details[index].Address, failure.Details[index].Detail
		}
		t.report.Errors = append(t.report.Errors, diagnostic)
	}
}

// setFailedChecks replaces the failed check blocks in the root's report with checks. It marks each for redaction,
// because a provider's error in a check block can quote any value.
func (t *Task) setFailedChecks(checks []engine.Diagnostic) {
	t.report.FailedChecks = nil
	if len(checks) > 0 {
		t.readVocabulary(checks)
	}
	for _, check := range checks {
		diagnostic := t.convertDiagnostic(check)
		if address, message, found := strings.Cut(check.Summary, ": "); found && strings.Contains(address, "check.") {
			diagnostic.Address, diagnostic.Summary = address, message
		}
		diagnostic.QuotesValues = true
		t.report.FailedChecks = append(t.report.FailedChecks, diagnostic)
	}
}

// convertDiagnostic converts an engine diagnostic for the report, with its file path made relative to the top of the
// checkout.
func (t *Task) convertDiagnostic(diagnostic engine.Diagnostic) result.Diagnostic {
	if diagnostic.File != "" {
		diagnostic.File = path.Join(t.Root.Path, diagnostic.File)
	}
	return result.Diagnostic{Summary: diagnostic.Summary, File: diagnostic.File, Line: diagnostic.Line}
}

// readVocabulary sets t.redaction.vocabulary to the words that are safe to show in a redacted diagnostic. It collects
// them from the root's module tree, and from the directory of each file that is named in diagnostics.
func (t *Task) readVocabulary(diagnostics []engine.Diagnostic) {
	baseDirs := []string{t.getWorkingDirectory()}
	if t.engineRoot != nil {
		baseDirs = append(baseDirs, t.engineRoot.WorkingDirectory())
	}
	directories := slices.Clone(baseDirs)
	for _, baseDir := range baseDirs {
		for _, diagnostic := range diagnostics {
			directories = append(directories, filepath.Join(baseDir, filepath.Dir(diagnostic.File)))
		}
	}
	t.redaction.vocabulary = disclosure.ReadVocabulary(directories...)
}
