package forgejo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"code.gitea.io/sdk/gitea"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/forge/internal/api"
)

// workflowRun is a run in an API response. Forgejo and Gitea use different names for two of its fields.
type workflowRun struct {
	ID            int64
	Event, Status string

	ForgejoWorkflow string `json:"workflow_id"`
	ForgejoCommit   string `json:"commit_sha"`
	// GiteaWorkflow has the form FILE@REF.
	GiteaWorkflow string `json:"path"`
	GiteaCommit   string `json:"head_sha"`
}

func (r workflowRun) isActive() bool {
	return slices.Contains([]string{"queued", "waiting", "running", "in_progress"}, r.Status)
}

// isPullRequestRun reports whether r is a run of op's workflow for a pull request whose head is commit.
func (r workflowRun) isPullRequestRun(op, commit string) bool {
	file, _, _ := strings.Cut(cmp.Or(r.ForgejoWorkflow, r.GiteaWorkflow), "@")
	return file == op+".yml" && cmp.Or(r.ForgejoCommit, r.GiteaCommit) == commit &&
		strings.HasPrefix(r.Event, "pull_request")
}

// StartOp dispatches the workflow of op on branch. It does not retry a request that the server may already have
// processed.
func (c *Client) StartOp(ctx context.Context, op, branch string) error {
	options := gitea.CreateActionWorkflowDispatchOption{Ref: "refs/heads/" + branch}
	_, _, err := c.newSDK(ctx).DispatchRepoActionWorkflow(c.owner, c.repo, op+".yml", options, false)
	return err
}

// IsRunActive reports whether the workflow run runID is queued or in progress.
func (c *Client) IsRunActive(ctx context.Context, runID int64) (bool, error) {
	var run workflowRun
	_, err := c.getJSON(ctx, fmt.Sprintf("actions/runs/%d", runID), &run)
	return run.isActive(), err
}

// RerunPlan re-runs the newest workflow run of op for pull.Head. It does nothing if that run is still active. If the
// server's API cannot re-run a workflow, the error is [errors.ErrUnsupported].
func (c *Client) RerunPlan(ctx context.Context, op string, pull forge.PullRequest) error {
	var response struct {
		Runs []workflowRun `json:"workflow_runs"`
	}
	listPath := fmt.Sprintf("actions/runs?head_sha=%s&page=1&limit=%d", url.QueryEscape(pull.Head), pageSize)
	if _, err := c.getJSON(ctx, listPath, &response); err != nil {
		return convertRerunError(err)
	}
	runs := slices.DeleteFunc(response.Runs, func(run workflowRun) bool { return !run.isPullRequestRun(op, pull.Head) })
	if len(runs) == 0 {
		return api.NewMissingRunError(op, pull)
	}
	newest := slices.MaxFunc(runs, func(left, right workflowRun) int { return cmp.Compare(left.ID, right.ID) })
	if newest.isActive() {
		return nil
	}
	// Send the request directly, because the SDK's method requires a response body, which some servers omit.
	rerunURL := c.getEndpointURL(fmt.Sprintf("actions/runs/%d/rerun", newest.ID))
	return convertRerunError(api.PostEmpty(ctx, c.httpClient, rerunURL))
}

// convertRerunError returns an error that wraps [errors.ErrUnsupported] if err indicates that the server lacks the
// endpoint, and otherwise returns err. Status 403 also counts as a missing endpoint, because Gitea allows only the
// repository's owner to read runs.
func convertRerunError(err error) error {
	if api.FindStatusError(err, http.StatusForbidden, http.StatusNotFound, http.StatusMethodNotAllowed) != nil {
		return fmt.Errorf("this server's API cannot re-run the workflow with this token (%w); "+
			"re-run it from the Actions tab, or push a commit", errors.ErrUnsupported)
	}
	return err
}
