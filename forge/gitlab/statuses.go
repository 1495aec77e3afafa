package gitlab

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	gl "gitlab.com/gitlab-org/api/client-go/v3"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/forge/internal/api"
)

var buildStates = map[forge.State]gl.BuildStateValue{
	forge.Pending: gl.Pending,
	forge.Success: gl.Success,
	forge.Failure: gl.Failed,
}

// SetStatus adds status to commit.
//
// GitLab adds a status to the commit's newest pipeline as a job, so status.Context must not be the name of a job. A
// failed status fails that pipeline. A pending status keeps the pipeline running until the same account sets another
// state on commit.
func (c *Client) SetStatus(ctx context.Context, commit string, status forge.Status) error {
	return api.SetStatus(ctx, c, commit, status, func(status forge.Status) error {
		err := c.postStatus(ctx, commit, status, buildStates[status.State])
		if isAlreadyPendingError(err) {
			return c.replacePendingStatus(ctx, commit, status)
		}
		return err
	})
}

// isAlreadyPendingError reports whether err is GitLab's rejection of a status whose context is already pending.
func isAlreadyPendingError(err error) bool {
	failure := api.FindStatusError(err, http.StatusBadRequest)
	return failure != nil && strings.Contains(failure.Message, "Cannot transition status")
}

// replacePendingStatus replaces the pending status on commit that has the same Context as status, unless the two are
// equal. It cancels the pending status first, because GitLab accepts a new description only after that status has
// ended.
func (c *Client) replacePendingStatus(ctx context.Context, commit string, status forge.Status) error {
	if _, isEqual, err := api.NewStatusFinder(c, commit, status)(ctx); isEqual || err != nil {
		return err
	}
	if err := c.postStatus(ctx, commit, status, gl.Canceled); err != nil {
		return err
	}
	return c.postStatus(ctx, commit, status, buildStates[status.State])
}

// postStatus adds status to commit. It sends the GitLab value state, and ignores status.State.
func (c *Client) postStatus(ctx context.Context, commit string, status forge.Status, state gl.BuildStateValue) error {
	options := &gl.SetCommitStatusOptions{Name: &status.Context, State: state, Description: &status.Description}
	if status.URL != "" {
		options.TargetURL = &status.URL
	}
	_, _, err := c.rest.Commits.SetCommitStatus(c.project, commit, options, gl.WithContext(ctx))
	if conflict := api.FindStatusError(err, http.StatusConflict); conflict != nil {
		// Set OutcomeUnknown so that api.CreateOnce retries, because a conflict only means that another status of
		// commit was being written at the same time.
		conflict.OutcomeUnknown = true
	}
	return err
}

// ListStatuses returns the statuses of commit whose context is name, oldest first.
//
// GitLab overwrites a pending status, including its description, with the next one. The history therefore lacks the
// pending status, and CreatedAt is the time of the last overwrite.
func (c *Client) ListStatuses(ctx context.Context, commit, name string) ([]forge.Status, error) {
	statuses, err := c.listCommitStatuses(ctx, commit, &name)
	history := api.MapSlice(statuses, convertStatus)
	slices.SortStableFunc(history, func(left, right forge.Status) int {
		return left.CreatedAt.Compare(right.CreatedAt)
	})
	return history, err
}

// GetLatestChecks returns the newest status or job on commit for each check name, keyed by that name.
func (c *Client) GetLatestChecks(ctx context.Context, commit string) (map[string]forge.Status, error) {
	statuses, err := c.listCommitStatuses(ctx, commit, nil)
	history := api.MapSlice(statuses, func(status *gl.CommitStatus) forge.Status {
		updatedAt := convertTime(cmp.Or(status.FinishedAt, status.CreatedAt))
		return forge.Status{Context: status.Name, State: api.ParseCheckState(status.Status), CreatedAt: updatedAt}
	})
	return api.SelectLatestStatuses(history), err
}

// listCommitStatuses returns the statuses of commit with the given name, sorted by ID. A nil name matches every status.
func (c *Client) listCommitStatuses(ctx context.Context, commit string, name *string) ([]*gl.CommitStatus, error) {
	statuses, err := listAllPages("statuses", func(page gl.ListOptions) ([]*gl.CommitStatus, *gl.Response, error) {
		options := &gl.GetCommitStatusesOptions{ListOptions: page, Name: name, All: new(true)}
		return c.rest.Commits.GetCommitStatuses(c.project, commit, options, gl.WithContext(ctx))
	})
	slices.SortFunc(statuses, func(left, right *gl.CommitStatus) int { return cmp.Compare(left.ID, right.ID) })
	return statuses, err
}

// convertStatus converts a GitLab commit status. Every final state other than success, such as "canceled", becomes a
// failure. CreatedAt is the latest of the status's creation, start and finish times.
func convertStatus(status *gl.CommitStatus) forge.Status {
	state := forge.Failure
	switch gl.BuildStateValue(status.Status) {
	case gl.Success:
		state = forge.Success
	case gl.Created, gl.Pending, gl.Running:
		state = forge.Pending
	}
	timestamps := api.MapSlice([]*time.Time{status.CreatedAt, status.StartedAt, status.FinishedAt}, convertTime)
	return forge.Status{
		Context:     status.Name,
		State:       state,
		Description: status.Description,
		URL:         status.TargetURL,
		CreatedAt:   slices.MaxFunc(timestamps, time.Time.Compare),
	}
}
