// Package ops is the Go API of Sluice: it runs Ops, and implements the related commands, such as approve and status.
//
// A CI job and a workstation run the same code. The methods of [Project] return types from package result, in which all
// text is redacted. They print only progress messages. This package only validates options, and delegates the work to
// internal packages.
package ops

import (
	"context"
	"io"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/checkout"
	"github.com/sluice-ci/sluice/internal/console"
	"github.com/sluice-ci/sluice/internal/doctor"
	"github.com/sluice-ci/sluice/internal/lint"
	"github.com/sluice-ci/sluice/internal/status"
	"github.com/sluice-ci/sluice/internal/usage"
	"github.com/sluice-ci/sluice/ops/result"
	"github.com/sluice-ci/sluice/ops/spec"
)

// Job is the CI job or the terminal session that Sluice runs in. Use action.Detect to get one.
type Job = checkout.Job

// UsageError is an invalid request: a wrong option, or a checkout that the command cannot run in. Nothing was changed.
type UsageError = usage.Error

// Options configure [Open].
type Options struct {
	Job Job
	// Forge and Event describe the CI job. They are zero outside one.
	Forge forge.Kind
	Event forge.Event
	// Spec, if set, is used instead of sluice.yml.
	Spec *spec.Spec
	// Log receives progress, and may be nil.
	Log io.Writer
}

// Project is a checkout with its configuration, ledger and forge.
type Project struct {
	project *checkout.Project
	// openedDir is the directory that was passed to [Open]. Relative root paths are resolved against it.
	openedDir string
}

// Open finds the project that contains dir. Call [Project.Close] when done.
func Open(ctx context.Context, dir string, options Options) (_ *Project, err error) {
	if options.Job == nil {
		return nil, usage.Errorf("Options.Job is not set; set it with action.Detect, which also works outside CI")
	}
	var project *checkout.Project
	if options.Spec != nil {
		project, err = checkout.OpenWithSpec(ctx, dir, options.Spec)
	} else {
		project, err = checkout.Open(ctx, dir)
	}
	if err != nil {
		return nil, err
	}
	if options.Log != nil {
		project.Log = console.NewWriter(options.Log)
	}
	project.Connect(options.Job, options.Forge, options.Event)
	return &Project{project: project, openedDir: dir}, nil
}

// Spec returns the project's configuration.
func (p *Project) Spec() *spec.Spec { return p.project.Spec }

// Close stops the git processes that the project started.
func (p *Project) Close() error { return p.project.Close() }

// ListRoots returns the roots in run order. If base is not "", it returns only the roots that the changes since that
// ref may affect.
func (p *Project) ListRoots(ctx context.Context, base string) (*result.RootList, error) {
	return status.ListRoots(ctx, p.project, base)
}

// GetDefaultBase returns the ref of the branch that a change would be merged into.
func (p *Project) GetDefaultBase(ctx context.Context) string { return p.project.GetDefaultBase(ctx) }

// GetStatus returns the status of each root, such as up to date or out of date, by comparing the checked-out commit
// with the ledger.
func (p *Project) GetStatus(ctx context.Context) (*result.StatusReport, error) {
	return status.BuildReport(ctx, p.project)
}

// Diagnose runs the checks of "sluice doctor" on the pipeline's prerequisites, such as the forge token, the ledger and
// the engine. The callback listStaleWorkflows must return the workflow files that are out of date.
func (p *Project) Diagnose(ctx context.Context, listStaleWorkflows func() ([]string, error)) *result.DoctorReport {
	return doctor.DiagnoseProject(ctx, p.project, listStaleWorkflows)
}

// Lint checks the work tree of the project that contains dir or, with no sluice.yml, the roots at and below dir.
// If sluice.yml is invalid, its errors are the only findings.
func Lint(ctx context.Context, dir string) (*result.LintReport, error) {
	return lint.BuildReport(ctx, dir)
}
