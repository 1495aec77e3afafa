package forgejo

import (
	"context"
	"fmt"
	"net/url"
	"strings"

	"code.gitea.io/sdk/gitea"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/forge/internal/api"
)

// GetPullRequest returns the pull request with the given number.
func (c *Client) GetPullRequest(ctx context.Context, number int) (forge.PullRequest, error) {
	pull, _, err := c.newSDK(ctx).GetPullRequest(c.owner, c.repo, int64(number))
	if err != nil {
		return forge.PullRequest{}, err
	}
	return c.resolveMergedHead(ctx, convertPullRequest(pull))
}

// FindMergedPullRequest returns the pull request whose merge added commit to its base branch: as the merge commit, the
// squashed commit or the last rebased commit. Forgejo does not record the earlier commits of a rebase.
func (c *Client) FindMergedPullRequest(ctx context.Context, commit string) (forge.PullRequest, error) {
	pull, _, err := c.newSDK(ctx).GetCommitPullRequest(c.owner, c.repo, commit)
	if err != nil {
		return forge.PullRequest{}, err
	}
	if !pull.HasMerged || pull.MergedCommitID == nil || *pull.MergedCommitID != commit {
		return forge.PullRequest{}, api.NewNotMergedError(commit)
	}
	return c.resolveMergedHead(ctx, convertPullRequest(pull))
}

// resolveMergedHead returns pull with Head read from refs/pull/NUMBER/head, if pull is merged. The API returns the
// current tip of the source branch, which a push can still change after the merge.
func (c *Client) resolveMergedHead(ctx context.Context, pull forge.PullRequest) (forge.PullRequest, error) {
	if pull.MergedAt.IsZero() {
		return pull, nil
	}
	refName := fmt.Sprintf("refs/pull/%d/head", pull.Number)
	refs, _, err := c.newSDK(ctx).GetRepoRefs(c.owner, c.repo, refName)
	if err != nil {
		return forge.PullRequest{}, err
	}
	for _, ref := range refs {
		if ref.Ref == refName && ref.Object != nil {
			pull.Head = ref.Object.SHA
			return pull, nil
		}
	}
	return forge.PullRequest{}, fmt.Errorf("finding the merged head of pull request %d: the repository has no %s; "+
		`ask the forge's administrator to run "forgejo doctor"`, pull.Number, refName)
}

// FindBranchPullRequest returns a pull request whose source branch is head and whose target branch is base. If there
// are several, it prefers a merged one, then an open one, and then the newest. It also finds one whose source branch
// has been deleted.
func (c *Client) FindBranchPullRequest(ctx context.Context, head, base string) (forge.PullRequestDetails, error) {
	// Keep the slashes in head but escape those in base, because the endpoint accepts unescaped slashes only in head.
	path := "pulls/" + url.PathEscape(base) + "/" + strings.ReplaceAll(url.PathEscape(head), "%2F", "/")
	var match gitea.PullRequest
	if _, err := c.getJSON(ctx, path, &match); err != nil {
		return forge.PullRequestDetails{}, err
	}
	if match.HasMerged || match.State == gitea.StateOpen {
		return convertPullRequestDetails(&match), nil
	}
	// match is closed and not merged. Look for a newer pull request with the same branches, because the endpoint above
	// returns only one. The list endpoint has no branch filter and is ordered newest first, so read its pages until
	// they reach match.
	pulls, err := api.ListAllPages("pull requests", func(page int) ([]*gitea.PullRequest, bool, error) {
		options := gitea.ListPullRequestsOptions{Page: page, PageSize: pageSize, State: gitea.StateAll}
		items, _, err := c.newSDK(ctx).ListRepoPullRequests(c.owner, c.repo, options)
		return items, len(items) > 0 && items[len(items)-1].Index > match.Index, err
	})
	if err != nil {
		return forge.PullRequestDetails{}, err
	}
	return api.SelectBranchPullRequest(api.MapSlice(append(pulls, &match), convertPullRequestDetails), head, base)
}

// ListOpenPullRequests returns the open pull requests, newest first.
func (c *Client) ListOpenPullRequests(ctx context.Context) ([]forge.PullRequest, error) {
	fetchPage := func(page gitea.ListOptions) ([]*gitea.PullRequest, *gitea.Response, error) {
		options := gitea.ListPullRequestsOptions{ListOptions: page, State: gitea.StateOpen}
		return c.newSDK(ctx).ListRepoPullRequests(c.owner, c.repo, options)
	}
	pulls, err := listAllPages("open pull requests", fetchPage)
	return api.MapSlice(pulls, convertPullRequest), err
}

// maxDiffCount is the maximum number of pull requests whose files ListOpenPullRequestFiles lists. It is small because
// each pull request costs one API request in a plan run.
const maxDiffCount = 5

// ListOpenPullRequestFiles returns the changed file paths of the newest open pull requests, keyed by pull request
// number. It covers at most limit pull requests, never more than 5, and at most 50 paths of each.
func (c *Client) ListOpenPullRequestFiles(ctx context.Context, limit int) (map[int][]string, error) {
	limit = min(limit, maxDiffCount)
	pullOptions := gitea.ListPullRequestsOptions{PageSize: limit, State: gitea.StateOpen}
	pulls, _, err := c.newSDK(ctx).ListRepoPullRequests(c.owner, c.repo, pullOptions)
	if err != nil {
		return nil, err
	}
	paths := map[int][]string{}
	fileOptions := gitea.ListPullRequestFilesOptions{PageSize: pageSize}
	for _, pull := range pulls[:min(limit, len(pulls))] {
		files, _, err := c.newSDK(ctx).ListPullRequestFiles(c.owner, c.repo, pull.Index, fileOptions)
		if err != nil {
			return nil, err
		}
		paths[int(pull.Index)] = api.MapSlice(files, func(file *gitea.ChangedFile) string { return file.Filename })
	}
	return paths, nil
}

// CreatePullRequest opens a pull request whose source branch is head and whose target branch is base. Retries do not
// create a duplicate. If only adding the labels or assignees fails, it returns both the pull request and the error.
func (c *Client) CreatePullRequest(
	ctx context.Context, head, base string, content forge.ThreadContent,
) (forge.PullRequest, error) {
	pull, err := api.CreateOnce(ctx, api.NewPullRequestFinder(c, head, base), func() (forge.PullRequest, error) {
		options := gitea.CreatePullRequestOption{Head: head, Base: base, Title: content.Title, Body: content.Body}
		created, _, err := c.newSDK(ctx).CreatePullRequest(c.owner, c.repo, options)
		if err != nil {
			return forge.PullRequest{}, err
		}
		return convertPullRequest(created), nil
	})
	if err != nil {
		return pull, err
	}
	return pull, c.addLabelsAndAssignees(ctx, pull.Number, content)
}

// EditPullRequest replaces the title and body of the pull request with the given number, and reopens or closes it
// according to open.
func (c *Client) EditPullRequest(ctx context.Context, number int, content forge.ThreadContent, open bool) error {
	options := gitea.EditPullRequestOption{Title: content.Title, Body: &content.Body, State: formatState(open)}
	_, _, err := c.newSDK(ctx).EditPullRequest(c.owner, c.repo, int64(number), options)
	return err
}

func convertPullRequest(pull *gitea.PullRequest) forge.PullRequest {
	converted := forge.PullRequest{
		Number: int(pull.Index),
		Title:  pull.Title,
		Author: convertUser(pull.Poster),
		Open:   pull.State == gitea.StateOpen,
		URL:    pull.HTMLURL,
	}
	if pull.Head != nil && pull.Base != nil {
		converted.Head = pull.Head.Sha
		converted.HeadBranch = pull.Head.Ref
		converted.BaseBranch = pull.Base.Ref
		// Take the branch name from Head.Name if Head.Ref is refs/pull/NUMBER/head. That happens if the branch was
		// deleted, or never existed, as in Forgejo's AGit workflow (a pull request that is opened by a push).
		if strings.HasPrefix(pull.Head.Ref, "refs/pull/") {
			converted.HeadBranch = pull.Head.Name
		}
		// Treat a pull request without a branch (AGit) as one from a fork, because any user with read access can open
		// one.
		converted.Fork = pull.Head.RepoID != pull.Base.RepoID || converted.HeadBranch == ""
	}
	if pull.HasMerged && pull.Merged != nil {
		converted.MergedAt = *pull.Merged
	}
	return converted
}

func convertPullRequestDetails(pull *gitea.PullRequest) forge.PullRequestDetails {
	details := forge.PullRequestDetails{PullRequest: convertPullRequest(pull), Body: pull.Body}
	if pull.HasMerged && pull.MergedCommitID != nil {
		details.MergeCommit = *pull.MergedCommitID
	}
	return details
}
