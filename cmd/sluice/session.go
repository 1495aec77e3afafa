package main

import (
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/sluice-ci/sluice/action"
	"github.com/sluice-ci/sluice/ops"
	"github.com/sluice-ci/sluice/ops/spec"
)

// session is an open project, and the CI job in which the command runs.
type session struct {
	*ops.Project
	job *action.Job
}

// sessionHandler implements a command that needs an open project. args has the positional arguments.
type sessionHandler func(ctx context.Context, session session, args []string) error

// runFunc is the type of [cobra.Command.RunE].
type runFunc = func(command *cobra.Command, args []string) error

// withProject returns a RunE function that opens the project and calls handler. It requires a sluice.yml.
func (a *app) withProject(handler sessionHandler) runFunc { return a.withSession(nil, handler) }

// withOptionalSpec is like withProject, but uses the default settings if there is no sluice.yml.
func (a *app) withOptionalSpec(handler sessionHandler) runFunc {
	return a.withSession(&spec.Spec{}, handler)
}

// withSession returns a RunE function that handles signals, detects the CI job, opens the project and calls handler. If
// there is no sluice.yml, the function uses fallbackSpec, or fails if fallbackSpec is nil.
func (a *app) withSession(fallbackSpec *spec.Spec, handler sessionHandler) runFunc {
	return func(command *cobra.Command, args []string) error {
		ctx := a.handleSignals(command.Context())
		job, err := action.Detect(os.Getenv, a.stderr)
		if err != nil {
			return ops.UsageError{Err: err}
		}
		options := ops.Options{Job: job, Forge: job.Forge, Event: job.Event, Log: a.stderr}
		project, err := ops.Open(ctx, a.dir, options)
		if errors.Is(err, spec.ErrNotFound) && fallbackSpec != nil {
			options.Spec = fallbackSpec
			project, err = ops.Open(ctx, a.dir, options)
		}
		if err != nil {
			return ops.UsageError{Err: err}
		}
		defer project.Close()
		return handler(ctx, session{Project: project, job: job}, args)
	}
}
