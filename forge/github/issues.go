package github

import (
	"context"
	"net/http"
	"slices"

	gh "github.com/google/go-github/v93/github"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/forge/internal/api"
)

// ListOwnIssues returns the open issues that the token's account created, oldest first.
func (c *Client) ListOwnIssues(ctx context.Context) ([]forge.Issue, error) {
	currentUser, err := c.GetCurrentUser(ctx)
	if err != nil {
		return nil, err
	}
	issues, err := c.listIssuesByCreator(ctx, currentUser.Login)
	return slices.DeleteFunc(issues, func(issue forge.Issue) bool { return issue.Author.ID != currentUser.ID }), err
}

// ListOpenIssues returns the open issues, oldest first.
func (c *Client) ListOpenIssues(ctx context.Context) ([]forge.Issue, error) {
	return c.listIssuesByCreator(ctx, "")
}

// listIssuesByCreator returns the open issues that login created, oldest first. An empty login matches every user.
func (c *Client) listIssuesByCreator(ctx context.Context, login string) ([]forge.Issue, error) {
	issues, err := listAllPages("open issues", func(page gh.ListOptions) ([]*gh.Issue, *gh.Response, error) {
		return c.rest.Issues.ListByRepo(ctx, c.owner, c.repo, &gh.IssueListByRepoOptions{
			State: "open", Creator: login, Sort: "created", Direction: "asc", ListOptions: page,
		})
	})
	return api.MapSlice(slices.DeleteFunc(issues, (*gh.Issue).IsPullRequest), convertIssue), err
}

// CreateIssue opens an issue. Retries do not create a duplicate. If only adding the labels or assignees fails, it
// returns both the issue and the error.
func (c *Client) CreateIssue(ctx context.Context, content forge.ThreadContent) (forge.Issue, error) {
	issue, err := api.CreateOnce(ctx, api.NewIssueFinder(c, content.Body), func() (forge.Issue, error) {
		request := gh.CreateIssueRequest{Title: content.Title, Body: &content.Body}
		created, _, err := c.rest.Issues.Create(ctx, c.owner, c.repo, request)
		return convertIssue(created), err
	})
	if err != nil {
		return issue, err
	}
	return issue, c.addLabelsAndAssignees(ctx, issue.Number, content)
}

// EditIssue replaces the title and body of the issue with the given number, and reopens or closes it according to open.
func (c *Client) EditIssue(ctx context.Context, number int, content forge.ThreadContent, open bool) error {
	request := gh.UpdateIssueRequest{Title: &content.Title, Body: &content.Body, State: formatState(open)}
	_, _, err := c.rest.Issues.Update(ctx, c.owner, c.repo, number, request)
	return err
}

// addLabelsAndAssignees adds the labels and assignees of content to the newly created issue or pull request with the
// given number. It sends separate requests, because an invalid label or assignee would make the creation request fail.
func (c *Client) addLabelsAndAssignees(ctx context.Context, number int, content forge.ThreadContent) error {
	var err error
	if len(content.Assignees) > 0 {
		_, _, err = c.rest.Issues.AddAssignees(ctx, c.owner, c.repo, number, content.Assignees)
	}
	isAssigneeRejected := api.FindStatusError(err, http.StatusUnprocessableEntity) != nil
	if len(content.Labels) > 0 && (err == nil || isAssigneeRejected) {
		_, _, err = c.rest.Issues.AddLabelsToIssue(ctx, c.owner, c.repo, number, content.Labels)
	}
	return api.WrapLabelError(number, err)
}

func convertIssue(issue *gh.Issue) forge.Issue {
	return forge.Issue{
		Number: issue.GetNumber(),
		Author: convertUser(issue.GetUser()),
		Title:  issue.GetTitle(),
		Body:   issue.GetBody(),
		Open:   issue.GetState() == "open",
		URL:    issue.GetHTMLURL(),
	}
}

// formatState returns the API's state value for an open or a closed issue or pull request.
func formatState(open bool) *string {
	if open {
		return new("open")
	}
	return new("closed")
}
