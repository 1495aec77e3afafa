package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/sluice-ci/sluice/internal/console"
	"github.com/sluice-ci/sluice/ops"
	"github.com/sluice-ci/sluice/ops/result"
	"github.com/sluice-ci/sluice/ops/spec"
)

// exitCode is the exit status of the process. A command that has already printed its result returns an exitCode as its
// error, and execute then prints nothing more.
type exitCode int

const (
	exitOK      exitCode = 0
	exitFailed  exitCode = 1
	exitUsage   exitCode = 2
	exitWaiting exitCode = 3
	exitRefused exitCode = 4
)

func (c exitCode) Error() string { return fmt.Sprintf("exit status %d", int(c)) }

var exitCodesByStatus = map[result.Status]exitCode{
	result.OK:      exitOK,
	result.Failed:  exitFailed,
	result.Gated:   exitWaiting,
	result.Refused: exitRefused,
}

// execute runs the command that args select, prints its error, and returns the exit code.
func (a *app) execute(ctx context.Context, args []string) exitCode {
	a.stdout = console.NewWriter(a.stdout)
	a.stderr = console.NewWriter(a.stderr)
	mainCommand := a.newMainCommand()
	mainCommand.SetArgs(args)
	command, err := mainCommand.ExecuteContextC(ctx)
	if err == nil {
		return exitOK
	}
	if code, ok := errors.AsType[exitCode](err); ok {
		return code
	}
	if isInterrupted.Load() {
		// Prefix the error with "interrupted", because it may be only a consequence of the signal, such as git's
		// "signal: killed". Remove the redundant suffix "context canceled".
		fmt.Fprintln(a.stderr, strings.TrimSuffix("sluice: interrupted: "+err.Error(), ": "+context.Canceled.Error()))
		return exitFailed
	}
	fmt.Fprintln(a.stderr, "sluice:", err)
	if !a.isUsageValid {
		fmt.Fprintf(a.stderr, "See \"%s --help\".\n", command.CommandPath())
		return exitUsage
	}
	return getErrorExitCode(err)
}

// getErrorExitCode returns the exit code for a command that failed with err.
func getErrorExitCode(err error) exitCode {
	_, isUsageError := errors.AsType[ops.UsageError](err)
	_, isSpecError := errors.AsType[spec.Problems](err)
	switch {
	case isUsageError, isSpecError:
		return exitUsage
	case errors.Is(err, ops.ErrRequestClosed), errors.Is(err, ops.ErrRefused):
		return exitRefused
	}
	return exitFailed
}

// getRunExitCode returns the exit code for the status of run. gatedExitCode is the value of --gated-exit, or nil. If
// gatedExitCode is not nil, it replaces the exit code of a run that is waiting for an approval or was superseded by a
// newer commit.
func getRunExitCode(run *result.Run, gatedExitCode *exitCode) exitCode {
	if gatedExitCode != nil && (run.Status == result.Gated || run.Superseded) {
		return *gatedExitCode
	}
	return exitCodesByStatus[run.Status]
}
