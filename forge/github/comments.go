package github

import (
	"context"
	"time"

	gh "github.com/google/go-github/v93/github"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/forge/internal/api"
)

// commentsQuery is the GraphQL query for one page of a thread's comments. GraphQL is needed for lastEditedAt: the REST
// API has only updated_at, which does not show an edit within the second of creation.
const commentsQuery = `query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) {
    issueOrPullRequest(number: $number) {
      ... on Issue { comments(first: 100, after: $after) { ...page } }
      ... on PullRequest { comments(first: 100, after: $after) { ...page } }
    }
  }
}
fragment page on IssueCommentConnection {
  pageInfo { hasNextPage endCursor }
  nodes {
    fullDatabaseId body url createdAt lastEditedAt
    author { __typename login ... on User { databaseId } ... on Bot { databaseId } }
  }
}`

// commentsData is the data of a response to commentsQuery.
type commentsData struct {
	Repository struct {
		IssueOrPullRequest struct {
			Comments struct {
				Nodes    []commentNode
				PageInfo struct {
					HasNextPage bool
					EndCursor   string
				}
			}
		}
	}
}

type commentNode struct {
	ID           int64 `json:"fullDatabaseId,string"`
	Body, URL    string
	CreatedAt    time.Time
	LastEditedAt *time.Time
	Author       actorNode
}

// ListComments returns the comments on thread, oldest first.
func (c *Client) ListComments(ctx context.Context, thread forge.Thread) ([]forge.Comment, error) {
	variables := api.Variables{"number": thread.Number}
	nodes, err := api.ListAllPages("comments", func(int) ([]commentNode, bool, error) {
		var data commentsData
		err := c.queryRepository(ctx, commentsQuery, variables, &data)
		page := data.Repository.IssueOrPullRequest.Comments
		variables["after"] = page.PageInfo.EndCursor
		return page.Nodes, page.PageInfo.HasNextPage, err
	})
	return api.MapSlice(nodes, func(node commentNode) forge.Comment {
		return forge.Comment{
			ID:        node.ID,
			Author:    convertActor(node.Author),
			Body:      node.Body,
			CreatedAt: node.CreatedAt,
			Edited:    node.LastEditedAt != nil,
			URL:       node.URL,
		}
	}), err
}

// AddComment posts body on thread. Retries do not create a duplicate.
func (c *Client) AddComment(ctx context.Context, thread forge.Thread, body string) (forge.Comment, error) {
	return api.CreateOnce(ctx, api.NewCommentFinder(c, thread, body), func() (forge.Comment, error) {
		request := gh.IssueCommentRequest{Body: body}
		comment, _, err := c.rest.Issues.CreateComment(ctx, c.owner, c.repo, thread.Number, request)
		return forge.Comment{
			ID:        comment.GetID(),
			Author:    convertUser(comment.GetUser()),
			Body:      comment.GetBody(),
			CreatedAt: comment.GetCreatedAt().Time,
			URL:       comment.GetHTMLURL(),
		}, err
	})
}

// EditComment replaces the body of the comment with the given id.
func (c *Client) EditComment(ctx context.Context, _ forge.Thread, id int64, body string) error {
	_, _, err := c.rest.Issues.UpdateComment(ctx, c.owner, c.repo, id, gh.IssueCommentRequest{Body: body})
	return err
}
