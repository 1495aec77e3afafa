package engine

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
)

// ErrSkipped is wrapped by the error of a command that exited 0 although the engine did not complete it.
var ErrSkipped = errors.New("the engine did not complete the command")

// completionText is what the engine prints, without -json, for a plan with no changes and for a completed apply.
var completionText = map[string]string{"plan": "No changes.", "apply": "Apply complete!"}

// verifyCompletion returns a [Failure] if cmd exited 0 but result does not show that the engine completed it.
// Terragrunt also exits 0 when it never starts the engine, and when an errors block ignores the engine's failure.
func (r *Root) verifyCompletion(ctx context.Context, name string, cmd command, result commandResult) error {
	if r.isCommandComplete(cmd, result) {
		return nil
	}
	failure := newFailure(name, result)
	if ctx.Err() != nil {
		failure.markInterrupted(ctx.Err())
		return failure
	}
	switch {
	case !r.target.Terragrunt:
		failure.reason = fmt.Sprintf("root %q: %s exited 0 without reporting a completed %s; "+
			"check that %s is the engine", r.target.Name, r.engine.options.Binary, name, r.engine.options.EnginePath)
	case result.events.hasEngineStarted() || len(failure.Diagnostics) > 0:
		failure.reason = fmt.Sprintf("unit %q: the engine's %s failed, and Terragrunt exited 0; "+
			"an ignore rule in an errors block does not make the failed command a success, so fix the engine's error",
			r.target.Name, name)
	default:
		failure.reason = fmt.Sprintf("unit %q: Terragrunt exited 0 without running the engine's %s; "+
			"check the unit's exclude block", r.target.Name, name)
	}
	failure.cause = ErrSkipped
	failure.Diagnostics = append(failure.Diagnostics, Diagnostic{Summary: failure.reason})
	return failure
}

// isCommandComplete reports whether result shows that the engine completed cmd, which exited 0.
//
// A plan or an apply must have printed its final summary, unless the root is live and is not a Terragrunt unit. For
// another subcommand of a unit that writes JSON events, the events must show that Terragrunt started the engine and
// that the engine reported no error. Any other command counts as complete.
func (r *Root) isCommandComplete(cmd command, result commandResult) bool {
	summaryText, printsSummary := completionText[cmd.subcommand]
	hasErrors := slices.ContainsFunc(result.events.getDiagnostics(), engineDiagnostic.isError)
	switch {
	case cmd.format == textOutput && (!printsSummary || r.IsLive() && !r.target.Terragrunt):
		return true
	case cmd.format == textOutput:
		return result.hasChanges || bytes.Contains(result.stdout, []byte(summaryText))
	case printsSummary:
		return result.events.hasSummary(cmd.subcommand) && !hasErrors
	}
	return !r.target.Terragrunt || result.events.hasEngineStarted() && !hasErrors
}
