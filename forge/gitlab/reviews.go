package gitlab

import (
	"context"
	"fmt"
	"time"

	gl "gitlab.com/gitlab-org/api/client-go/v3"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/forge/internal/api"
)

// ListReviews returns each reviewer's current approval or request for changes on the merge request with the given
// number.
//
// GitLab does not record which commit was approved, so Commit is the merge request's head at the time of the approval.
// Commit and SubmittedAt are zero if GitLab is too old to return that time, and for a request for changes.
func (c *Client) ListReviews(ctx context.Context, number int) ([]forge.Review, error) {
	approvals, err := c.listApprovals(ctx, number)
	if err != nil {
		return nil, err
	}
	changeRequests, err := c.listChangeRequests(ctx, number)
	if err != nil {
		return nil, err
	}
	// Requests for changes come last, so that they override an approval by the same user.
	return api.SelectCurrentReviews(append(approvals, changeRequests...)), nil
}

// listApprovals returns the current approvals of the merge request with the given number. The Commit of each is the
// head commit at the time of the approval. If that commit cannot be determined, Commit and SubmittedAt are zero.
func (c *Client) listApprovals(ctx context.Context, number int) ([]api.ReviewEvent, error) {
	var approvals struct {
		ApprovedBy []struct {
			User       *gl.BasicUser
			ApprovedAt time.Time `json:"approved_at"`
		} `json:"approved_by"`
	}
	if _, err := c.getJSON(ctx, fmt.Sprintf("merge_requests/%d/approvals", number), nil, &approvals); err != nil {
		return nil, err
	}
	versions, err := c.listVersions(ctx, number)
	if err != nil {
		return nil, err
	}
	var events []api.ReviewEvent
	for _, approval := range approvals.ApprovedBy {
		reviewer := convertUser(approval.User)
		event := api.ReviewEvent{
			ID:       fmt.Sprintf("%d-%d-%d", number, reviewer.ID, max(0, approval.ApprovedAt.UnixMilli())),
			Reviewer: reviewer,
			Approved: true,
			Commit:   findHeadAt(versions, approval.ApprovedAt),
			URL:      c.getThreadURL(forge.Thread{Number: number, PullRequest: true}),
		}
		if event.Commit != "" {
			event.SubmittedAt = approval.ApprovedAt
		}
		events = append(events, event)
	}
	return events, nil
}

// listChangeRequests returns an event for each reviewer who currently requests changes to the merge request with the
// given number.
func (c *Client) listChangeRequests(ctx context.Context, number int) ([]api.ReviewEvent, error) {
	path := fmt.Sprintf("merge_requests/%d/reviewers", number)
	reviewers, err := c.listJSON[*gl.MergeRequestReviewer](ctx, "reviewers", path)
	var events []api.ReviewEvent
	for _, reviewer := range reviewers {
		if reviewer.State != "requested_changes" {
			continue
		}
		user := convertUser(reviewer.User)
		events = append(events, api.ReviewEvent{
			ID:       fmt.Sprintf("%d-%d-changes", number, user.ID),
			Reviewer: user,
			URL:      c.getThreadURL(forge.Thread{Number: number, PullRequest: true}),
		})
	}
	return events, err
}

// listVersions returns the diff versions of the merge request with the given number. GitLab creates one for each push.
func (c *Client) listVersions(ctx context.Context, number int) ([]*gl.MergeRequestDiffVersion, error) {
	fetchPage := func(page gl.ListOptions) ([]*gl.MergeRequestDiffVersion, *gl.Response, error) {
		options := &gl.GetMergeRequestDiffVersionsOptions{ListOptions: page}
		return c.rest.MergeRequests.GetMergeRequestDiffVersions(c.project, int64(number), options, gl.WithContext(ctx))
	}
	return listAllPages("merge request versions", fetchPage)
}

// findHeadAt returns the merge request's head commit at timestamp, which is the head of the newest of versions that was
// created before then. It returns "" if there is no such version, or if the order is ambiguous because a version has no
// creation time or was created exactly at timestamp.
func findHeadAt(versions []*gl.MergeRequestDiffVersion, timestamp time.Time) string {
	var current gl.MergeRequestDiffVersion
	for _, version := range versions {
		if version.CreatedAt == nil || version.CreatedAt.Equal(timestamp) {
			return ""
		}
		if version.CreatedAt.Before(timestamp) && version.ID > current.ID {
			current = *version
		}
	}
	return current.HeadCommitSHA
}
