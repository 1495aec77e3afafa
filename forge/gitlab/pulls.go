package gitlab

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	gl "gitlab.com/gitlab-org/api/client-go/v3"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/forge/internal/api"
)

// GetPullRequest returns the merge request with the given number.
func (c *Client) GetPullRequest(ctx context.Context, number int) (forge.PullRequest, error) {
	pull, _, err := c.rest.MergeRequests.GetMergeRequest(c.project, int64(number), nil, gl.WithContext(ctx))
	if err != nil {
		return forge.PullRequest{}, err
	}
	return convertPullRequest(&pull.BasicMergeRequest), nil
}

// FindMergedPullRequest returns the merge request whose merge added commit to its target branch: as the merge commit,
// the squashed commit or one of the fast-forwarded commits.
func (c *Client) FindMergedPullRequest(ctx context.Context, commit string) (forge.PullRequest, error) {
	path := "repository/commits/" + gl.PathEscape(commit) + "/merge_requests"
	pulls, err := c.listJSON[*gl.BasicMergeRequest](ctx, "merge requests", path)
	if err != nil {
		return forge.PullRequest{}, err
	}
	pulls = slices.DeleteFunc(pulls, func(pull *gl.BasicMergeRequest) bool {
		isFastForward := pull.MergeCommitSHA == "" && pull.SquashCommitSHA == ""
		addedCommit := isFastForward || pull.MergeCommitSHA == commit || pull.SquashCommitSHA == commit
		return pull.State != "merged" || !addedCommit
	})
	if len(pulls) == 0 {
		return forge.PullRequest{}, api.NewNotMergedError(commit)
	}
	// Select the earliest merge, because a later merge request only merged the existing commit into another branch.
	earliest := slices.MinFunc(pulls, func(left, right *gl.BasicMergeRequest) int {
		return convertTime(left.MergedAt).Compare(convertTime(right.MergedAt))
	})
	return convertPullRequest(earliest), nil
}

// FindBranchPullRequest returns a merge request whose source branch is head and whose target branch is base. If there
// are several, it prefers a merged one, then an open one, and then the newest. It also finds one whose source branch
// has been deleted.
func (c *Client) FindBranchPullRequest(ctx context.Context, head, base string) (forge.PullRequestDetails, error) {
	filter := gl.ListProjectMergeRequestsOptions{State: new("all"), SourceBranch: &head, TargetBranch: &base}
	pulls, err := c.listMergeRequests(ctx, "merge requests", filter)
	if err != nil {
		return forge.PullRequestDetails{}, err
	}
	return api.SelectBranchPullRequest(api.MapSlice(pulls, convertPullRequestDetails), head, base)
}

// ListOpenPullRequests returns the open merge requests, newest first.
func (c *Client) ListOpenPullRequests(ctx context.Context) ([]forge.PullRequest, error) {
	filter := gl.ListProjectMergeRequestsOptions{State: new("opened")}
	pulls, err := c.listMergeRequests(ctx, "open merge requests", filter)
	return api.MapSlice(pulls, convertPullRequest), err
}

func (c *Client) listMergeRequests(
	ctx context.Context, resourceName string, filter gl.ListProjectMergeRequestsOptions,
) ([]*gl.BasicMergeRequest, error) {
	return listAllPages(resourceName, func(page gl.ListOptions) ([]*gl.BasicMergeRequest, *gl.Response, error) {
		filter.ListOptions = page
		return c.rest.MergeRequests.ListProjectMergeRequests(c.project, &filter, gl.WithContext(ctx))
	})
}

const filesQuery = `query($project: ID!, $limit: Int!) {
  project(fullPath: $project) {
    mergeRequests(state: opened, sort: CREATED_DESC, first: $limit) { nodes { iid diffStats { path } } }
  }
}`

// maxDiffCount limits the cost of filesQuery, for which GitLab computes the diff of each merge request.
const maxDiffCount = 20

// ListOpenPullRequestFiles returns the changed file paths of the newest open merge requests, keyed by merge request
// number. It sends one request, which covers at most limit merge requests, and never more than 20.
func (c *Client) ListOpenPullRequestFiles(ctx context.Context, limit int) (map[int][]string, error) {
	type diffStat struct{ Path string }
	var data struct {
		Project *struct {
			MergeRequests struct {
				Nodes []struct {
					IID       int `json:"iid,string"`
					DiffStats []diffStat
				}
			}
		}
	}
	if err := c.queryProject(ctx, filesQuery, api.Variables{"limit": min(limit, maxDiffCount)}, &data); err != nil {
		return nil, err
	}
	if data.Project == nil {
		return nil, fmt.Errorf("GitLab project %s was %w; if it exists, give the token the api scope on it",
			c.project, forge.ErrNotFound)
	}
	paths := map[int][]string{}
	for _, pull := range data.Project.MergeRequests.Nodes {
		paths[pull.IID] = api.MapSlice(pull.DiffStats, func(stat diffStat) string { return stat.Path })
	}
	return paths, nil
}

// CreatePullRequest opens a merge request whose source branch is head and whose target branch is base. Retries do not
// create a duplicate.
func (c *Client) CreatePullRequest(
	ctx context.Context, head, base string, content forge.ThreadContent,
) (forge.PullRequest, error) {
	assigneeIDs, err := c.findAssigneeIDs(ctx, content.Assignees)
	if err != nil {
		return forge.PullRequest{}, err
	}
	options := &gl.CreateMergeRequestOptions{
		SourceBranch: &head,
		TargetBranch: &base,
		Title:        &content.Title,
		Description:  &content.Body,
		Labels:       newLabelOptions(content.Labels),
		AssigneeIDs:  assigneeIDs,
	}
	return api.CreateOnce(ctx, api.NewPullRequestFinder(c, head, base), func() (forge.PullRequest, error) {
		pull, _, err := c.rest.MergeRequests.CreateMergeRequest(c.project, options, gl.WithContext(ctx))
		if err != nil {
			return forge.PullRequest{}, err
		}
		return convertPullRequest(&pull.BasicMergeRequest), nil
	})
}

// EditPullRequest replaces the title and body of the merge request with the given number, and reopens or closes it
// according to open.
func (c *Client) EditPullRequest(ctx context.Context, number int, content forge.ThreadContent, open bool) error {
	options := &gl.UpdateMergeRequestOptions{
		Title: &content.Title, Description: &content.Body, StateEvent: formatStateEvent(open),
	}
	_, _, err := c.rest.MergeRequests.UpdateMergeRequest(c.project, int64(number), options, gl.WithContext(ctx))
	return err
}

func convertPullRequest(pull *gl.BasicMergeRequest) forge.PullRequest {
	return forge.PullRequest{
		Number:     int(pull.IID),
		Title:      pull.Title,
		Author:     convertUser(pull.Author),
		Head:       pull.SHA,
		HeadBranch: pull.SourceBranch,
		BaseBranch: pull.TargetBranch,
		Fork:       pull.SourceProjectID != pull.TargetProjectID,
		Open:       pull.State == "opened",
		MergedAt:   convertTime(pull.MergedAt),
		URL:        pull.WebURL,
	}
}

func convertPullRequestDetails(pull *gl.BasicMergeRequest) forge.PullRequestDetails {
	details := forge.PullRequestDetails{PullRequest: convertPullRequest(pull), Body: pull.Description}
	switch pull.State {
	case "merged":
		// Fall back to the head commit, pull.SHA, because a fast-forward merge creates no commit and makes the head the
		// tip of the target branch.
		details.MergeCommit = cmp.Or(pull.MergeCommitSHA, pull.SquashCommitSHA, pull.SHA)
	case "locked":
		// Count the merge request as open, because "locked" means that its merge is still in progress.
		details.Open = true
	}
	return details
}
