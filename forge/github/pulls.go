package github

import (
	"context"
	"net/http"
	"slices"

	gh "github.com/google/go-github/v93/github"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/forge/internal/api"
)

// GetPullRequest returns the pull request with the given number.
func (c *Client) GetPullRequest(ctx context.Context, number int) (forge.PullRequest, error) {
	pull, _, err := c.rest.PullRequests.Get(ctx, c.owner, c.repo, number)
	return convertPullRequest(pull), err
}

// FindMergedPullRequest returns the pull request whose merge added commit to its base branch: as the merge commit, the
// squashed commit or one of the rebased commits.
func (c *Client) FindMergedPullRequest(ctx context.Context, commit string) (forge.PullRequest, error) {
	pulls, err := listAllPages("pull requests", func(page gh.ListOptions) ([]*gh.PullRequest, *gh.Response, error) {
		return c.rest.PullRequests.ListPullRequestsWithCommit(ctx, c.owner, c.repo, commit, &page)
	})
	isUnknownCommit := api.FindStatusError(err, http.StatusUnprocessableEntity) != nil
	if err != nil && !isUnknownCommit {
		return forge.PullRequest{}, err
	}
	// Drop the unmerged pull requests, because their merge_commit_sha is only a test merge.
	pulls = slices.DeleteFunc(pulls, func(pull *gh.PullRequest) bool { return pull.MergedAt == nil })
	slices.SortFunc(pulls, func(left, right *gh.PullRequest) int { return left.MergedAt.Compare(right.MergedAt.Time) })
	for _, pull := range pulls {
		if pull.GetMergeCommitSHA() == commit {
			return convertPullRequest(pull), nil
		}
	}
	for _, pull := range pulls {
		isRebased, err := c.isRebasedCommit(ctx, pull, commit)
		if err != nil {
			return forge.PullRequest{}, err
		}
		if isRebased {
			return convertPullRequest(pull), nil
		}
	}
	return forge.PullRequest{}, api.NewNotMergedError(commit)
}

// isRebasedCommit reports whether commit is one of the commits that a rebase merge of pull added to the base branch.
// commit must be one that GitHub associates with pull.
//
// It checks that the history from commit to pull's merge_commit_sha is linear. The original commits of the source
// branch fail that check: after a regular merge they are ancestors only through a merge commit, and after a squash or
// rebase they are not ancestors at all.
func (c *Client) isRebasedCommit(ctx context.Context, pull *gh.PullRequest, commit string) (bool, error) {
	mergedTip := pull.GetMergeCommitSHA()
	comparison, _, err := c.rest.Repositories.CompareCommits(ctx, c.owner, c.repo, commit, mergedTip, nil)
	if err != nil {
		return false, err
	}
	isListComplete := comparison.GetAheadBy() == len(comparison.Commits)
	hasMergeCommit := slices.ContainsFunc(comparison.Commits, func(descendant *gh.RepositoryCommit) bool {
		return len(descendant.Parents) != 1
	})
	return comparison.GetStatus() == "ahead" && isListComplete && !hasMergeCommit, nil
}

// FindBranchPullRequest returns a pull request whose source branch is head and whose target branch is base. If there
// are several, it prefers a merged one, then an open one, and then the newest. It also finds one whose source branch
// has been deleted.
func (c *Client) FindBranchPullRequest(ctx context.Context, head, base string) (forge.PullRequestDetails, error) {
	pulls, err := listAllPages("pull requests", func(page gh.ListOptions) ([]*gh.PullRequest, *gh.Response, error) {
		options := &gh.PullRequestListOptions{State: "all", Head: c.owner + ":" + head, Base: base, ListOptions: page}
		return c.rest.PullRequests.List(ctx, c.owner, c.repo, options)
	})
	if err != nil {
		return forge.PullRequestDetails{}, err
	}
	return api.SelectBranchPullRequest(api.MapSlice(pulls, convertPullRequestDetails), head, base)
}

// ListOpenPullRequests returns the open pull requests, newest first.
func (c *Client) ListOpenPullRequests(ctx context.Context) ([]forge.PullRequest, error) {
	fetchPage := func(page gh.ListOptions) ([]*gh.PullRequest, *gh.Response, error) {
		options := &gh.PullRequestListOptions{State: "open", ListOptions: page}
		return c.rest.PullRequests.List(ctx, c.owner, c.repo, options)
	}
	pulls, err := listAllPages("open pull requests", fetchPage)
	return api.MapSlice(pulls, convertPullRequest), err
}

const filesQuery = `query($owner: String!, $name: String!, $limit: Int!) {
  repository(owner: $owner, name: $name) {
    pullRequests(states: OPEN, first: $limit, orderBy: {field: CREATED_AT, direction: DESC}) {
      nodes { number files(first: 100) { nodes { path } } }
    }
  }
}`

// ListOpenPullRequestFiles returns the changed file paths of the newest open pull requests, keyed by pull request
// number. It sends one request, which covers at most limit pull requests, never more than 100, and at most 100 paths of
// each.
func (c *Client) ListOpenPullRequestFiles(ctx context.Context, limit int) (map[int][]string, error) {
	type fileNode struct{ Path string }
	var data struct {
		Repository struct {
			PullRequests struct {
				Nodes []struct {
					Number int
					Files  struct{ Nodes []fileNode }
				}
			}
		}
	}
	if err := c.queryRepository(ctx, filesQuery, api.Variables{"limit": min(limit, pageSize)}, &data); err != nil {
		return nil, err
	}
	paths := map[int][]string{}
	for _, pull := range data.Repository.PullRequests.Nodes {
		paths[pull.Number] = api.MapSlice(pull.Files.Nodes, func(file fileNode) string { return file.Path })
	}
	return paths, nil
}

// CreatePullRequest opens a pull request whose source branch is head and whose target branch is base. Retries do not
// create a duplicate. If only adding the labels or assignees fails, it returns both the pull request and the error.
func (c *Client) CreatePullRequest(
	ctx context.Context, head, base string, content forge.ThreadContent,
) (forge.PullRequest, error) {
	pull, err := api.CreateOnce(ctx, api.NewPullRequestFinder(c, head, base), func() (forge.PullRequest, error) {
		request := gh.CreatePullRequest{Head: head, Base: base, Title: &content.Title, Body: &content.Body}
		created, _, err := c.rest.PullRequests.Create(ctx, c.owner, c.repo, request)
		return convertPullRequest(created), err
	})
	if err != nil {
		return pull, err
	}
	return pull, c.addLabelsAndAssignees(ctx, pull.Number, content)
}

// EditPullRequest replaces the title and body of the pull request with the given number, and reopens or closes it
// according to open.
func (c *Client) EditPullRequest(ctx context.Context, number int, content forge.ThreadContent, open bool) error {
	request := &gh.PullRequest{Title: &content.Title, Body: &content.Body, State: formatState(open)}
	_, _, err := c.rest.PullRequests.Edit(ctx, c.owner, c.repo, number, request)
	return err
}

func convertPullRequest(pull *gh.PullRequest) forge.PullRequest {
	return forge.PullRequest{
		Number:     pull.GetNumber(),
		Title:      pull.GetTitle(),
		Author:     convertUser(pull.GetUser()),
		Head:       pull.GetHead().GetSHA(),
		HeadBranch: pull.GetHead().GetRef(),
		BaseBranch: pull.GetBase().GetRef(),
		Fork:       pull.GetHead().GetRepo().GetID() != pull.GetBase().GetRepo().GetID(),
		Open:       pull.GetState() == "open",
		MergedAt:   pull.GetMergedAt().Time,
		URL:        pull.GetHTMLURL(),
	}
}

func convertPullRequestDetails(pull *gh.PullRequest) forge.PullRequestDetails {
	details := forge.PullRequestDetails{PullRequest: convertPullRequest(pull), Body: pull.GetBody()}
	// Set MergeCommit only after the merge, because until then merge_commit_sha is only a test merge.
	if pull.MergedAt != nil {
		details.MergeCommit = pull.GetMergeCommitSHA()
	}
	return details
}
