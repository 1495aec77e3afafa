package publish

import (
	"context"
	"fmt"
	"strconv"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/approval"
	"github.com/sluice-ci/sluice/internal/checkout"
	"github.com/sluice-ci/sluice/internal/publish/post"
	"github.com/sluice-ci/sluice/internal/report"
	"github.com/sluice-ci/sluice/internal/runner"
	"github.com/sluice-ci/sluice/internal/usage"
	"github.com/sluice-ci/sluice/ops/result"
	"github.com/sluice-ci/sluice/ops/spec"
)

// The hidden fields of a posted finding.
const (
	headField     = "head"
	runField      = "run"
	driftKeyField = "finding"
)

// FindingSink posts the result of a plan or a watch as the Op's finding: a comment, an issue or a pull request.
type FindingSink struct {
	Session *runner.Session
	// IsPartial means that the run did not plan every root, so it must not close or replace an issue.
	IsPartial bool
}

// Publish posts run as a comment, an issue or a pull request, according to the Op's Finding. It posts nothing in the
// cases that shouldPost lists, such as a cancelled run.
func (s FindingSink) Publish(ctx context.Context, run *result.Run) error {
	if shouldPost, err := s.shouldPost(ctx); !shouldPost || err != nil {
		return err
	}
	finding := s.Session.Op.Finding
	client, err := s.Session.Project.GetForge()
	switch {
	case err != nil:
	case finding == spec.FindingComment:
		err = s.postComment(ctx, client, run)
	case finding == spec.FindingIssue:
		err = s.postIssue(ctx, client, run)
	default:
		err = s.postPullRequest(ctx, client, run)
	}
	if err != nil {
		return fmt.Errorf("posting the %s: %w", finding, err)
	}
	return nil
}

// shouldPost reports whether the run may post its finding. It returns false for a cancelled run, in a merge queue,
// outside CI, and if the Op's finding is only a report. For an issue or a pull request, it also returns false if the
// run is partial, or was started manually on an unmerged commit. It logs the reason where the user might expect a post.
func (s FindingSink) shouldPost(ctx context.Context) (bool, error) {
	project, op := s.Session.Project, s.Session.Op
	switch {
	case ctx.Err() != nil, op.Finding == spec.FindingReport, project.Event.Trigger == forge.OnMergeQueue:
		return false, nil //nolint:nilerr // The run reports its own cancellation.
	case !project.Event.InCI():
		project.Logf("the finding was not published: the %s is posted only from a CI job", op.Finding)
		return false, nil
	case op.Finding == spec.FindingComment:
		return true, nil
	case s.IsPartial:
		project.Logf("the %s is left as it is, because this run did not plan every root", op.Finding)
		return false, nil
	case project.Event.Trigger != forge.OnDemand:
		return true, nil
	}
	// For a manually started run, post only if the commit is on the Op's branch, because a run on unmerged code must
	// not close the issue or pull request.
	branch, err := project.VerifyOnBranch(ctx, op, s.Session.Head)
	if usage.IsError(err) {
		project.Logf("the %s is left as it is, because this commit is not on the branch %s", op.Finding, branch.Name)
		return false, nil
	}
	return err == nil, err
}

// renderBody returns the body of the finding for run: a hidden header that stores the given fields, followed by the
// report, within the forge's size limit.
func (s FindingSink) renderBody(run *result.Run, fields ...post.Field) string {
	header := post.NewFindingMarker(run.Op).FormatHeader(fields...)
	return header + report.RenderRun(run, s.Session.Project.ForgeKind.GetBodyLimit()-len(header))
}

// postComment creates or updates the Op's comment on the job's pull request, unless the pull request has changed since
// the run began. If a review can approve the plans, it also publishes their digests, in the comment and in a commit
// status.
func (s FindingSink) postComment(ctx context.Context, client checkout.Forge, run *result.Run) error {
	project, event := s.Session.Project, s.Session.Project.Event
	existing, err := post.NewFindingMarker(run.Op).FindComment(ctx, client, event.Thread)
	if err != nil {
		return err
	}
	pull, err := client.GetPullRequest(ctx, event.Thread.Number)
	if err != nil {
		return err
	}
	if pull.Head != event.Head || existing != nil && (!pull.Open || isFromNewerRun(existing.Body, event)) {
		project.Logf("the comment is left as it is: the pull request has changed since this run began")
		return nil
	}
	fields := []post.Field{
		{Name: headField, Value: event.Head}, {Name: runField, Value: strconv.FormatInt(event.RunID, 10)},
	}
	if !approval.CanReviewApprove(s.Session.Op, s.Session.Rules) {
		return post.UpsertComment(ctx, client, event.Thread, existing, s.renderBody(run, fields...))
	}
	digests, _ := approval.ListReviewedDigests(s.Session.Rules, run.Report)
	if run.HasHookFailure {
		// Publish an empty digest list, so that a review approves none of the plans. The failed hook may be a check
		// that the plans had to pass.
		digests, _ = approval.NewDigestList(nil, 0)
	}
	body := s.renderBody(run, append(fields, digests.BuildCommentField())...)
	if err := post.UpsertComment(ctx, client, event.Thread, existing, body); err != nil {
		return err
	}
	commitStatus := digests.BuildCommitStatus(run.Op)
	commitStatus.URL = event.RunURL
	if run.HasHookFailure {
		commitStatus.State, commitStatus.Description = forge.Failure, hookFailedDescription
	}
	if err := client.SetStatus(ctx, event.Head, commitStatus); err != nil {
		project.Logf("a review will not count as an approval, because the digests were not published: %v", err)
	}
	return nil
}

// isFromNewerRun reports whether the comment body was posted by a later run than event's, for the same head commit.
func isFromNewerRun(body string, event forge.Event) bool {
	runID, _ := strconv.ParseInt(post.GetField(body, runField), 10, 64) // A missing field counts as older.
	return post.GetField(body, headField) == event.Head && runID > event.RunID
}
