package ops

import (
	"cmp"
	"context"
	"errors"

	"github.com/sluice-ci/sluice/internal/audit/auditor"
	"github.com/sluice-ci/sluice/internal/checkout"
	"github.com/sluice-ci/sluice/internal/operation"
	"github.com/sluice-ci/sluice/internal/preview"
	"github.com/sluice-ci/sluice/internal/publish"
	"github.com/sluice-ci/sluice/internal/report"
	"github.com/sluice-ci/sluice/internal/rollout"
	"github.com/sluice-ci/sluice/internal/runner"
	"github.com/sluice-ci/sluice/internal/steps"
	"github.com/sluice-ci/sluice/internal/usage"
	"github.com/sluice-ci/sluice/ops/result"
	"github.com/sluice-ci/sluice/ops/spec"
)

// Run runs the Op called name with its hooks, publishes the result and returns it. If the Op fails after it has started
// work on its roots, Run returns both the result and the error.
func (p *Project) Run(ctx context.Context, name string, options RunOptions) (_ *result.Run, err error) {
	session, err := p.newOpSession(ctx, name, options)
	if err != nil {
		return nil, err
	}
	defer session.Close(&err)
	if p.project.Event.Fork {
		return preview.SkipFork(session), nil
	}
	if waiting, err := operation.CheckPrerequisites(ctx, session); waiting != nil || err != nil {
		return waiting, err
	}
	var outcome operation.Outcome
	run, err := steps.RunWithHooks(ctx, session, func() (_ *result.Run, err error) {
		outcome, err = performOp(ctx, session, options)
		return outcome.Result, err
	})
	outcome.Result = run
	return run, errors.Join(err, publishOutcome(ctx, session, options, outcome, err))
}

// JoinShards merges the reports that the shards of the Op called name wrote to dir, and publishes the merged result as
// one finding, such as a pull request comment. A root that is missing from all the reports counts as failed.
func (p *Project) JoinShards(ctx context.Context, name, dir string, options RunOptions) (_ *result.Run, err error) {
	session, err := p.newOpSession(ctx, name, options)
	if err != nil {
		return nil, err
	}
	defer session.Close(&err)
	if session.Op.IsGated() || session.Op.Shards == 0 {
		return nil, usage.Errorf("the Op %s has no shards to join; name a plan Op or a watch that sets shards", name)
	}
	if p.project.Event.Fork {
		return preview.SkipFork(session), nil
	}
	run, err := preview.JoinShards(ctx, session, dir, options.toPreviewOptions())
	sink := publish.FindingSink{Session: session, IsPartial: options.isPartial()}
	return run, errors.Join(err, publish.SendToAll(ctx, getPublishedResult(session, run, err), sink))
}

// newOpSession validates options for the Op called name, and returns a session in which to run that Op. The session's
// Purpose depends on the Op's kind.
func (p *Project) newOpSession(ctx context.Context, name string, options RunOptions) (*runner.Session, error) {
	op, err := p.Spec().GetOp(name)
	if err != nil {
		return nil, err
	}
	if err := options.validateFor(op, p.project.Event); err != nil {
		return nil, err
	}
	sessionOptions := runner.Options{Op: op, Parallel: options.Parallel}
	sessionOptions.Intent.Destroy = op.Kind == spec.Destroy
	switch {
	case op.IsGated():
		sessionOptions.Purpose = runner.ForApply
	case op.Kind == spec.Plan:
		sessionOptions.Purpose = runner.ForPreview
	case op.Kind == spec.Watch:
		sessionOptions.Purpose = runner.ForWatch
	}
	session, err := runner.NewSession(ctx, p.project, sessionOptions)
	if err == nil && session.Head == "" {
		return nil, checkout.ErrNoCommit
	}
	return session, err
}

// performOp does the work of the session's Op, without its hooks.
func performOp(
	ctx context.Context, session *runner.Session, options RunOptions,
) (outcome operation.Outcome, err error) {
	switch session.Op.Kind {
	case spec.Apply:
		return operation.Apply(ctx, session, options.Roots)
	case spec.Destroy:
		return operation.Destroy(ctx, session, options.Roots)
	case spec.Adopt:
		return operation.Adopt(ctx, session, options.Roots)
	case spec.Steps:
		return steps.Run(ctx, session)
	case spec.Rollout:
		outcome.Result, err = performRollout(ctx, session, options)
	case spec.Audit:
		outcome.Result, err = performAudit(ctx, session)
	default:
		outcome.Result, err = preview.Run(ctx, session, options.toPreviewOptions())
	}
	return outcome, err
}

// performRollout advances the rollout of the session's Op, and returns the rollout's state as the result of a run.
func performRollout(ctx context.Context, session *runner.Session, options RunOptions) (*result.Run, error) {
	progress, err := rollout.Advance(ctx, session.Project, session.Op, rollout.Options{Roots: options.Roots})
	if err != nil {
		return nil, err
	}
	runReport := session.NewEmptyReport()
	runReport.Commit = cmp.Or(session.Project.Event.Head, progress.Commit)
	run := report.Summarize(spec.Rollout, runReport)
	run.Status, run.Rollout = progress.GetRunStatus(), progress
	return run, nil
}

// performAudit updates the audit record, and returns the outcome as the result of a run.
func performAudit(ctx context.Context, session *runner.Session) (*result.Run, error) {
	audit, err := auditor.Run(ctx, session, auditor.Options{})
	if err != nil {
		return nil, err
	}
	run := report.Summarize(spec.Audit, session.NewEmptyReport())
	run.Status, run.Audit = audit.Status, audit
	return run, nil
}
