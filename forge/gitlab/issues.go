package gitlab

import (
	"context"

	gl "gitlab.com/gitlab-org/api/client-go/v3"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/forge/internal/api"
)

// ListOwnIssues returns the open issues that the token's account created, oldest first.
func (c *Client) ListOwnIssues(ctx context.Context) ([]forge.Issue, error) {
	currentUser, err := c.GetCurrentUser(ctx)
	if err != nil {
		return nil, err
	}
	return c.listIssuesByAuthor(ctx, &currentUser.ID)
}

// ListOpenIssues returns the open issues, oldest first.
func (c *Client) ListOpenIssues(ctx context.Context) ([]forge.Issue, error) {
	return c.listIssuesByAuthor(ctx, nil)
}

// listIssuesByAuthor returns the open issues that authorID created, oldest first. A nil authorID matches every user.
func (c *Client) listIssuesByAuthor(ctx context.Context, authorID *int64) ([]forge.Issue, error) {
	issues, err := listAllPages("open issues", func(page gl.ListOptions) ([]*gl.Issue, *gl.Response, error) {
		page.OrderBy, page.Sort = "created_at", "asc"
		options := &gl.ListProjectIssuesOptions{ListOptions: page, State: new("opened"), AuthorID: authorID}
		return c.rest.Issues.ListProjectIssues(c.project, options, gl.WithContext(ctx))
	})
	return api.MapSlice(issues, convertIssue), err
}

// CreateIssue opens an issue. Retries do not create a duplicate.
func (c *Client) CreateIssue(ctx context.Context, content forge.ThreadContent) (forge.Issue, error) {
	assigneeIDs, err := c.findAssigneeIDs(ctx, content.Assignees)
	if err != nil {
		return forge.Issue{}, err
	}
	options := &gl.CreateIssueOptions{
		Title:       &content.Title,
		Description: &content.Body,
		Labels:      newLabelOptions(content.Labels),
		AssigneeIDs: assigneeIDs,
	}
	return api.CreateOnce(ctx, api.NewIssueFinder(c, content.Body), func() (forge.Issue, error) {
		issue, _, err := c.rest.Issues.CreateIssue(c.project, options, gl.WithContext(ctx))
		if err != nil {
			return forge.Issue{}, err
		}
		return convertIssue(issue), nil
	})
}

// EditIssue replaces the title and body of the issue with the given number, and reopens or closes it according to open.
func (c *Client) EditIssue(ctx context.Context, number int, content forge.ThreadContent, open bool) error {
	options := &gl.UpdateIssueOptions{
		Title: &content.Title, Description: &content.Body, StateEvent: formatStateEvent(open),
	}
	_, _, err := c.rest.Issues.UpdateIssue(c.project, int64(number), options, gl.WithContext(ctx))
	return err
}

// findAssigneeIDs returns the account IDs of logins, as the assignee parameter of a request. It returns nil if none of
// logins has an account, so that the request omits the parameter.
func (c *Client) findAssigneeIDs(ctx context.Context, logins []string) (*[]int64, error) {
	ids, err := c.findUserIDs(ctx, logins)
	if len(ids) == 0 {
		return nil, err
	}
	return &ids, nil
}

// newLabelOptions converts labels to the labels parameter of a request. It returns nil if labels is empty, so that the
// request omits the parameter.
func newLabelOptions(labels []string) *gl.LabelOptions {
	if len(labels) == 0 {
		return nil
	}
	return new(gl.LabelOptions(labels))
}

func convertIssue(issue *gl.Issue) forge.Issue {
	converted := forge.Issue{
		Number: int(issue.IID),
		Title:  issue.Title,
		Body:   issue.Description,
		Open:   issue.State == "opened",
		URL:    issue.WebURL,
	}
	if issue.Author != nil {
		converted.Author = newUser(issue.Author.ID, issue.Author.Username)
	}
	return converted
}

// formatStateEvent returns the API's state_event value that reopens or closes an issue or a merge request.
func formatStateEvent(open bool) *string {
	if open {
		return new("reopen")
	}
	return new("close")
}
