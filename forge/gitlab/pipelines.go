package gitlab

import (
	"context"
	"errors"
	"fmt"
	"slices"

	gl "gitlab.com/gitlab-org/api/client-go/v3"

	"github.com/sluice-ci/sluice/forge"
)

// inactiveStatuses are the statuses of a pipeline that runs no job. A pipeline with the status "manual" is waiting for
// a user to start a job.
var inactiveStatuses = []string{"success", "failed", "canceled", "skipped", "manual"}

// StartOp starts a pipeline on branch with SLUICE_OP set to op. It does not retry a request that the server may already
// have processed.
func (c *Client) StartOp(ctx context.Context, op, branch string) error {
	variables := []*gl.PipelineVariableOptions{{Key: new("SLUICE_OP"), Value: &op}}
	options := &gl.CreatePipelineOptions{Ref: &branch, Variables: &variables}
	_, _, err := c.rest.Pipelines.CreatePipeline(c.project, options, gl.WithContext(ctx))
	return err
}

// RerunPlan starts a new pipeline for the merge request pull. That pipeline runs all of the merge request's Ops, so the
// Op name is ignored. For a merge request from a fork, the error wraps [errors.ErrUnsupported].
func (c *Client) RerunPlan(ctx context.Context, _ string, pull forge.PullRequest) error {
	if pull.Fork {
		return fmt.Errorf("cannot start a pipeline for merge request %d (%w), because that would run a fork's code "+
			"with this project's variables; run the pipeline in the fork", pull.Number, errors.ErrUnsupported)
	}
	_, _, err := c.rest.MergeRequests.CreateMergeRequestPipeline(c.project, int64(pull.Number), gl.WithContext(ctx))
	return err
}

// IsRunActive reports whether the pipeline runID is queued or in progress.
func (c *Client) IsRunActive(ctx context.Context, runID int64) (bool, error) {
	pipeline, _, err := c.rest.Pipelines.GetPipeline(c.project, runID, gl.WithContext(ctx))
	if err != nil {
		return false, err
	}
	return !slices.Contains(inactiveStatuses, pipeline.Status), nil
}
