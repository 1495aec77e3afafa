package forgejo

import (
	"cmp"
	"context"
	"slices"

	"code.gitea.io/sdk/gitea"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/forge/internal/api"
)

// ListOwnIssues returns the open issues that the token's account created, oldest first.
func (c *Client) ListOwnIssues(ctx context.Context) ([]forge.Issue, error) {
	currentUser, err := c.GetCurrentUser(ctx)
	if err != nil {
		return nil, err
	}
	login := currentUser.Login
	if currentUser.ID == actionsUserID {
		// List every user's issues and filter them below. The server can filter only by an account in its database, and
		// the account of a job's token is not stored there.
		login = ""
	}
	issues, err := c.listIssuesByCreator(ctx, login)
	return slices.DeleteFunc(issues, func(issue forge.Issue) bool { return issue.Author.ID != currentUser.ID }), err
}

// ListOpenIssues returns the open issues, oldest first.
func (c *Client) ListOpenIssues(ctx context.Context) ([]forge.Issue, error) {
	return c.listIssuesByCreator(ctx, "")
}

// listIssuesByCreator returns the open issues that login created, oldest first. An empty login matches every user.
func (c *Client) listIssuesByCreator(ctx context.Context, login string) ([]forge.Issue, error) {
	issues, err := listAllPages("open issues", func(page gitea.ListOptions) ([]*gitea.Issue, *gitea.Response, error) {
		return c.newSDK(ctx).ListRepoIssues(c.owner, c.repo, gitea.ListIssueOption{
			ListOptions: page, State: gitea.StateOpen, Type: gitea.IssueTypeIssue, CreatedBy: login,
		})
	})
	slices.SortFunc(issues, func(left, right *gitea.Issue) int { return cmp.Compare(left.Index, right.Index) })
	return api.MapSlice(issues, convertIssue), err
}

// CreateIssue opens an issue. Retries do not create a duplicate. If only adding the labels or assignees fails, it
// returns both the issue and the error.
func (c *Client) CreateIssue(ctx context.Context, content forge.ThreadContent) (forge.Issue, error) {
	issue, err := api.CreateOnce(ctx, api.NewIssueFinder(c, content.Body), func() (forge.Issue, error) {
		options := gitea.CreateIssueOption{Title: content.Title, Body: content.Body}
		created, _, err := c.newSDK(ctx).CreateIssue(c.owner, c.repo, options)
		if err != nil {
			return forge.Issue{}, err
		}
		return convertIssue(created), nil
	})
	if err != nil {
		return issue, err
	}
	return issue, c.addLabelsAndAssignees(ctx, issue.Number, content)
}

// EditIssue replaces the title and body of the issue with the given number, and reopens or closes it according to open.
func (c *Client) EditIssue(ctx context.Context, number int, content forge.ThreadContent, open bool) error {
	options := gitea.EditIssueOption{Title: content.Title, Body: &content.Body, State: formatState(open)}
	_, _, err := c.newSDK(ctx).EditIssue(c.owner, c.repo, int64(number), options)
	return err
}

func convertIssue(issue *gitea.Issue) forge.Issue {
	return forge.Issue{
		Number: int(issue.Index),
		Author: convertUser(issue.Poster),
		Title:  issue.Title,
		Body:   issue.Body,
		Open:   issue.State == gitea.StateOpen,
		URL:    issue.HTMLURL,
	}
}

// formatState returns the API's state value for an open or a closed issue or pull request.
func formatState(open bool) *gitea.StateType {
	if open {
		return new(gitea.StateOpen)
	}
	return new(gitea.StateClosed)
}
