package ops

import (
	"context"
	"errors"

	"github.com/sluice-ci/sluice/internal/operation"
	"github.com/sluice-ci/sluice/internal/preview"
	"github.com/sluice-ci/sluice/internal/publish"
	"github.com/sluice-ci/sluice/internal/report"
	"github.com/sluice-ci/sluice/internal/runner"
	"github.com/sluice-ci/sluice/internal/usage"
	"github.com/sluice-ci/sluice/ops/result"
	"github.com/sluice-ci/sluice/ops/spec"
)

// publishOutcome sends the outcome of the session's Op to the destinations for its kind: a shard file, a finding,
// commit statuses, the reports bucket and the dependent Ops. runErr is the error with which the Op ended, or nil.
func publishOutcome(
	ctx context.Context, session *runner.Session, options RunOptions, outcome operation.Outcome, runErr error,
) error {
	project, op := session.Project, session.Op
	hasResult := outcome.Result != nil
	run := getPublishedResult(session, outcome.Result, runErr)
	var sinks []publish.Sink
	var recordErr error
	switch {
	case options.isSharded():
		if hasResult {
			sinks = append(sinks, preview.Shard(options.Shard))
		}
	case op.Kind == spec.Plan || op.Kind == spec.Watch:
		// In CI, publish the finding (the comment or issue) even if the run failed without a result, so that nobody
		// relies on the outdated finding of an earlier run.
		if hasResult || project.Event.InCI() {
			sinks = append(sinks, publish.FindingSink{Session: session, IsPartial: options.isPartial()})
		}
	case op.IsGated() && (hasResult || !usage.IsError(runErr)):
		recordErr = recordAfterHooks(ctx, session, run, &outcome)
		sinks = append(sinks, publish.CommitStatusSink{
			Project: project, Commits: append(outcome.WaitingCommits, session.Head), IsSuperseded: outcome.IsSuperseded,
		})
	}
	if hasResult && op.Kind != spec.Rollout && op.Kind != spec.Audit {
		sinks = append(sinks, publish.BucketSink{Session: session})
	}
	if outcome.HasFinishedRecords {
		sinks = append(sinks, publish.DependentsSink{Project: project, Branch: outcome.Branch})
	}
	return errors.Join(recordErr, publish.SendToAll(ctx, run, sinks...))
}

// recordAfterHooks records that the Op's after hooks passed, so that the Ops which depend on it can start. It does
// nothing unless run succeeded. It sets outcome.HasFinishedRecords if it writes a record, and marks run as failed if
// the write fails.
func recordAfterHooks(ctx context.Context, session *runner.Session, run *result.Run, outcome *operation.Outcome) error {
	if run.Status != result.OK {
		return nil
	}
	isRecorded, err := operation.RecordAfterHooks(ctx, session)
	if err != nil {
		run.Status = result.Failed
	}
	outcome.HasFinishedRecords = outcome.HasFinishedRecords || isRecorded
	return err
}

// getPublishedResult returns the result to publish. That is run, unless run is nil because the Op failed early. In that
// case it is a new failed result that reports runErr.
func getPublishedResult(session *runner.Session, run *result.Run, runErr error) *result.Run {
	if run == nil {
		run = report.Summarize(session.Op.Kind, session.NewEmptyReport())
		report.AddFailure(run, report.NewFailure(report.AllRootsName, session.Masks.Redact(runErr.Error())))
	}
	return run
}

// PublishNotices brings the approval notices of an Op up to date with the ledger: one comment on each merged pull
// request that reached the gate, and one issue for direct pushes.
func (p *Project) PublishNotices(ctx context.Context, name string) error {
	return publish.UpdateNotices(ctx, p.project, name)
}
