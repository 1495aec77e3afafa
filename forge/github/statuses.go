package github

import (
	"cmp"
	"context"
	"slices"
	"strings"

	gh "github.com/google/go-github/v93/github"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/forge/internal/api"
)

// SetStatus adds status to commit.
func (c *Client) SetStatus(ctx context.Context, commit string, status forge.Status) error {
	return api.SetStatus(ctx, c, commit, status, func(status forge.Status) error {
		request := gh.RepoStatus{
			Context: &status.Context, State: new(string(status.State)), Description: &status.Description,
		}
		if status.URL != "" {
			request.TargetURL = &status.URL
		}
		_, _, err := c.rest.Repositories.CreateStatus(ctx, c.owner, c.repo, commit, request)
		return err
	})
}

// ListStatuses returns the statuses of commit whose context is name, oldest first.
func (c *Client) ListStatuses(ctx context.Context, commit, name string) ([]forge.Status, error) {
	statuses, err := c.listAllStatuses(ctx, commit)
	statuses = slices.DeleteFunc(statuses, func(status *gh.RepoStatus) bool {
		return !strings.EqualFold(status.GetContext(), name)
	})
	return api.MapSlice(statuses, func(status *gh.RepoStatus) forge.Status {
		return forge.Status{
			Context:     name,
			State:       api.ParseStatusState(status.GetState()),
			Description: status.GetDescription(),
			URL:         status.GetTargetURL(),
			CreatedAt:   status.GetCreatedAt().Time,
		}
	}), err
}

// GetLatestChecks returns the newest status or check run on commit for each check name, keyed by that name.
func (c *Client) GetLatestChecks(ctx context.Context, commit string) (map[string]forge.Status, error) {
	statuses, err := c.listAllStatuses(ctx, commit)
	if err != nil {
		return nil, err
	}
	checkRuns, err := c.listCheckRuns(ctx, commit)
	var history []forge.Status
	for _, status := range statuses {
		state := api.ParseCheckState(status.GetState())
		history = append(history, forge.Status{
			Context: status.GetContext(), State: state, CreatedAt: status.GetCreatedAt().Time,
		})
	}
	for _, run := range checkRuns {
		state := api.ParseCheckState(run.GetConclusion())
		history = append(history, forge.Status{
			Context: run.GetName(), State: state, CreatedAt: run.GetCompletedAt().Time,
		})
	}
	return api.SelectLatestStatuses(history), err
}

// listAllStatuses returns all statuses of commit, whatever their context (the status name), oldest first.
func (c *Client) listAllStatuses(ctx context.Context, commit string) ([]*gh.RepoStatus, error) {
	statuses, err := listAllPages("statuses", func(page gh.ListOptions) ([]*gh.RepoStatus, *gh.Response, error) {
		return c.rest.Repositories.ListStatuses(ctx, c.owner, c.repo, commit, &page)
	})
	slices.Reverse(statuses)
	return statuses, err
}

// listCheckRuns returns the check runs of commit, oldest first.
func (c *Client) listCheckRuns(ctx context.Context, commit string) ([]*gh.CheckRun, error) {
	runs, err := listAllPages("check runs", func(page gh.ListOptions) ([]*gh.CheckRun, *gh.Response, error) {
		options := &gh.ListCheckRunsOptions{ListOptions: page}
		result, response, err := c.rest.Checks.ListCheckRunsForRef(ctx, c.owner, c.repo, commit, options)
		return result.GetCheckRuns(), response, err
	})
	slices.SortFunc(runs, func(left, right *gh.CheckRun) int { return cmp.Compare(left.GetID(), right.GetID()) })
	return runs, err
}
