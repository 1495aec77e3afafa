package engine

import (
	"bytes"
	"errors"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/internal/textutil"
)

// Failure is the error of a command that ran and failed. Its Error text has none of the engine's output, which may
// contain secrets. The Failure of a cancelled command wraps the context's error.
type Failure struct {
	// Command is the subcommand, such as init, plan or apply.
	Command string
	// Output is all the output of the command, unredacted.
	Output string
	// Diagnostics has the summary of each error that the engine reported, and of those that Sluice adds.
	Diagnostics []Diagnostic
	// Details has every error and warning that the engine reported, in full and unredacted.
	Details []DiagnosticDetail
	// PlanJSON is the output of show -json for the errored plan that a failed plan command saved, or nil.
	// It marks sensitive values only in what was planned before the error.
	PlanJSON []byte
	// MissingUpstream is set if every error is about a remote state, or an output of one, that does not exist yet.
	MissingUpstream bool
	// MissingOutputs are the names of those outputs, where the engine reports them.
	MissingOutputs []string

	reason string
	// cause is the error that Unwrap returns: the context's error, [ErrSkipped] or [ErrCrashed]. It is nil for an
	// ordinary failure.
	cause    error
	exitCode int
	// backendType is the root's backend, if init has determined it.
	backendType string
}

// Diagnostic is an error's summary and position, without its detail or the values shown there.
type Diagnostic struct {
	Summary, File string
	Line          int
}

// Severity distinguishes errors from warnings.
type Severity string

// The severities that the engines report.
const (
	SeverityError   Severity = "error"
	SeverityWarning Severity = "warning"
)

// DiagnosticDetail is an error or a warning in full. Summary and Detail can quote any value.
type DiagnosticDetail struct {
	Diagnostic
	Severity Severity
	Detail   string
	// Address is the resource instance concerned. It is set for the diagnostics that a provider returns.
	Address string
}

func (f *Failure) Error() string {
	if f.reason == "" {
		return f.Command + " failed"
	}
	return f.Command + " failed: " + f.reason
}

func (f *Failure) Unwrap() error { return f.cause }

const (
	// noOutputsMessage is part of Terragrunt's message about a dependency that has not been applied.
	noOutputsMessage     = "but detected no outputs"
	summaryNoRemoteState = "Unable to find remote state"
	// reasonInvalidJSON is the reason of a command that exited 0 without printing its JSON document.
	reasonInvalidJSON = "the command printed no valid JSON"
)

var (
	missingAttributePattern = textutil.LazyPattern(`does\s+not\s+have\s+an\s+attribute\s+named\s+"([\w-]+)"`)
	// The engine describes the longest prefix of an expression that has a value. This pattern therefore matches a
	// missing output, but not a missing attribute inside an output.
	missingOutputPattern = textutil.LazyPattern(
		`^data\.terraform_remote_state\.[\w-]+(\[[^\]\n]+\])?\.outputs is (empty )?object\b`)
	transientErrorPattern = textutil.LazyPattern(`(?i)(i/o|handshake|gateway|client\.) ?timeout|timed out|` +
		`deadline exceeded|connection (reset|refused|closed)|unexpected EOF|early EOF|temporary failure|` +
		`server misbehaving|could not resolve host|too many requests|bad gateway|service unavailable|` +
		`internal server error|(status ?code|response code|error):? (429|50[0234])\b|request failed after \d+ attempts`)
)

// newFailure returns the Failure of the command commandName, with the output and the diagnostics in result. It sets
// MissingUpstream if every error is about an upstream state or output that does not exist yet.
func newFailure(commandName string, result commandResult) *Failure {
	failure := &Failure{Command: commandName, Output: result.formatText()}
	diagnostics := result.getDiagnostics()
	hasUnappliedDependency := bytes.Contains(result.stderr, []byte(noOutputsMessage))
	hasOtherError := false
	for _, diagnostic := range diagnostics {
		detail := diagnostic.toDiagnosticDetail()
		if !slices.Contains(failure.Details, detail) {
			failure.Details = append(failure.Details, detail)
		}
		if !diagnostic.isError() {
			continue
		}
		if !slices.Contains(failure.Diagnostics, detail.Diagnostic) {
			failure.Diagnostics = append(failure.Diagnostics, detail.Diagnostic)
		}
		if !diagnostic.isMissingUpstream(diagnostics, hasUnappliedDependency) {
			hasOtherError = true
		} else if name := diagnostic.findMissingAttribute(); name != "" {
			failure.MissingOutputs = append(failure.MissingOutputs, name)
		}
	}
	if len(failure.Diagnostics) == 0 && hasUnappliedDependency {
		failure.Diagnostics = []Diagnostic{{Summary: "A Terragrunt dependency has no outputs yet"}}
	}
	failure.MissingUpstream = len(failure.Diagnostics) > 0 && !hasOtherError
	return failure
}

// newFailureWithSummary returns a Failure whose only diagnostic is summary. Use it for an error that Sluice detects
// itself.
func newFailureWithSummary(commandName, output, summary string) *Failure {
	diagnostics := []Diagnostic{{Summary: summary}}
	return &Failure{Command: commandName, Output: output, Diagnostics: diagnostics, reason: summary}
}

// newDecodeFailure returns the Failure of a command whose JSON document is missing or unusable. It omits stdout, which
// may contain secret values.
func newDecodeFailure(commandName string, result commandResult, decodeErr error) error {
	return &Failure{Command: commandName, Output: string(result.stderr), reason: decodeErr.Error()}
}

// findMissingAttribute returns the name of the attribute that d reports as missing, or "".
func (d engineDiagnostic) findMissingAttribute() string {
	if match := missingAttributePattern().FindStringSubmatch(d.Detail); match != nil {
		return match[1]
	}
	return ""
}

// isMissingUpstream reports whether d is about a state or an output that another root has not created yet.
// allDiagnostics are all diagnostics of the same command. hasUnappliedDependency is set if Terragrunt reported a
// dependency without outputs.
func (d engineDiagnostic) isMissingUpstream(allDiagnostics []engineDiagnostic, hasUnappliedDependency bool) bool {
	if isStateCreationRefused(d.Detail) {
		return true // The backend tried to create the missing state that terraform_remote_state reads.
	}
	switch d.Summary {
	case summaryNoRemoteState:
		return true
	case "Unknown variable":
		return strings.Contains(d.Detail, `no variable named "dependency"`) && hasUnappliedDependency
	case "Unsupported attribute", "Invalid index":
		return d.isMissingRemoteStateOutput() || d.isMissingDependencyOutput()
	}
	// For a missing state, OpenTofu reports "Unable to read remote state" as a second error. Count that error only if
	// the command also reported summaryNoRemoteState.
	isNoRemoteState := func(other engineDiagnostic) bool { return other.Summary == summaryNoRemoteState }
	return strings.HasSuffix(d.Summary, ": Unable to read remote state") &&
		slices.ContainsFunc(allDiagnostics, isNoRemoteState)
}

// isMissingRemoteStateOutput reports whether d is about an output that a terraform_remote_state data source lacks.
func (d engineDiagnostic) isMissingRemoteStateOutput() bool {
	return slices.ContainsFunc(d.Snippet.Values, func(value expressionValue) bool {
		return missingOutputPattern().MatchString(value.Traversal + " " + value.Statement)
	})
}

// isMissingDependencyOutput reports whether d is about an output that a Terragrunt dependency lacks.
func (d engineDiagnostic) isMissingDependencyOutput() bool {
	name := d.findMissingAttribute()
	return name != "" && regexp.MustCompile(`\bdependency\.[\w-]+\.outputs\.`+name+`\b`).MatchString(d.Snippet.Code)
}

// markInterrupted records that the command failed because it was cancelled or timed out. contextErr is the context's
// error.
func (f *Failure) markInterrupted(contextErr error) {
	f.cause = contextErr
	f.reason = "interrupted"
	f.MissingUpstream = false
}

// makePathsRelative makes the absolute paths in Terragrunt's diagnostics relative to rootDir, as the engine's are.
func (f *Failure) makePathsRelative(rootDir string) {
	makeRelative := func(diagnostic *Diagnostic) {
		if relativePath, err := filepath.Rel(rootDir, diagnostic.File); err == nil {
			diagnostic.File = filepath.ToSlash(relativePath)
		}
	}
	for i := range f.Diagnostics {
		makeRelative(&f.Diagnostics[i])
	}
	for i := range f.Details {
		makeRelative(&f.Details[i].Diagnostic)
	}
}

// isTransient reports whether the command failed with a network or server error, so that a retry may succeed. It
// ignores the source lines that diagnostics quote, because source code can contain words such as "timed out".
func (f *Failure) isTransient() bool {
	output := sourceLinePattern().ReplaceAllString(f.Output, "")
	return f.cause == nil && transientErrorPattern().MatchString(unwrapLines(output))
}

// hasError reports whether one of the failure's errors has summary.
func (f *Failure) hasError(summary string) bool {
	return slices.ContainsFunc(f.Diagnostics, func(diagnostic Diagnostic) bool { return diagnostic.Summary == summary })
}

// getExitCode returns the exit code of the [Failure] in err. It returns 0 if err has no Failure, or if the command was
// cancelled, was skipped or crashed.
func getExitCode(err error) int {
	if failure, isFailure := errors.AsType[*Failure](err); isFailure && failure.cause == nil {
		return failure.exitCode
	}
	return 0
}

// getFailureOutput returns the output of the [Failure] in err. It returns "" if err has no Failure, or if the command
// was cancelled, was skipped or crashed.
func getFailureOutput(err error) string {
	if failure, isFailure := errors.AsType[*Failure](err); isFailure && failure.cause == nil {
		return failure.Output
	}
	return ""
}

// hasGoPanic reports whether stderr has a stack trace of the Go runtime.
func hasGoPanic(result commandResult) bool {
	return bytes.Contains(result.stderr, []byte("\ngoroutine "))
}

// unwrapLines replaces each run of white space with one space, because the engine wraps its messages at any space.
func unwrapLines(text string) string { return strings.Join(strings.Fields(text), " ") }
