package github

import (
	"context"
	"net/url"

	gh "github.com/google/go-github/v93/github"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/forge/internal/api"
)

// StartOp dispatches the workflow of op on branch. It does not retry a request that the server may already have
// processed.
func (c *Client) StartOp(ctx context.Context, op, branch string) error {
	event := gh.CreateWorkflowDispatchEventRequest{Ref: branch}
	_, _, err := c.rest.Actions.CreateWorkflowDispatchEventByFileName(ctx, c.owner, c.repo, getWorkflowFile(op), event)
	return err
}

// RerunPlan re-runs the newest workflow run of op for pull.Head. It does nothing if that run is still active.
func (c *Client) RerunPlan(ctx context.Context, op string, pull forge.PullRequest) error {
	options := &gh.ListWorkflowRunsOptions{
		Event: "pull_request", HeadSHA: pull.Head, Branch: pull.HeadBranch, PerPage: 1,
	}
	runs, _, err := c.rest.Actions.ListWorkflowRunsByFileName(ctx, c.owner, c.repo, getWorkflowFile(op), options)
	if err != nil {
		return err
	}
	if len(runs.WorkflowRuns) == 0 {
		return api.NewMissingRunError(op, pull)
	}
	newest := runs.WorkflowRuns[0]
	if isActive(newest) {
		return nil
	}
	_, err = c.rest.Actions.RerunWorkflowByID(ctx, c.owner, c.repo, newest.GetID())
	return err
}

// IsRunActive reports whether the workflow run runID is queued or in progress.
func (c *Client) IsRunActive(ctx context.Context, runID int64) (bool, error) {
	run, _, err := c.rest.Actions.GetWorkflowRunByID(ctx, c.owner, c.repo, runID)
	return err == nil && isActive(run), err
}

func isActive(run *gh.WorkflowRun) bool { return run.GetStatus() != "completed" }

// getWorkflowFile returns the file name of op's workflow, escaped for a URL path.
func getWorkflowFile(op string) string { return url.PathEscape(op + ".yml") }
