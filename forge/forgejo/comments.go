package forgejo

import (
	"context"

	"code.gitea.io/sdk/gitea"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/forge/internal/api"
)

// ListComments returns the comments on thread, oldest first.
//
// The API shows an edit only through updated_at, in whole seconds, so an edit within the second of creation is not
// detected.
func (c *Client) ListComments(ctx context.Context, thread forge.Thread) ([]forge.Comment, error) {
	// Disable pagination with Page -1, because this endpoint always returns every comment.
	options := gitea.ListIssueCommentOptions{Page: -1}
	comments, _, err := c.newSDK(ctx).ListIssueComments(c.owner, c.repo, int64(thread.Number), options)
	if err != nil {
		return nil, err
	}
	return api.MapSlice(comments, convertComment), nil
}

// AddComment posts body on thread. Retries do not create a duplicate.
func (c *Client) AddComment(ctx context.Context, thread forge.Thread, body string) (forge.Comment, error) {
	return api.CreateOnce(ctx, api.NewCommentFinder(c, thread, body), func() (forge.Comment, error) {
		options := gitea.CreateIssueCommentOption{Body: body}
		comment, _, err := c.newSDK(ctx).CreateIssueComment(c.owner, c.repo, int64(thread.Number), options)
		if err != nil {
			return forge.Comment{}, err
		}
		return convertComment(comment), nil
	})
}

// EditComment replaces the body of the comment with the given id.
func (c *Client) EditComment(ctx context.Context, _ forge.Thread, id int64, body string) error {
	_, _, err := c.newSDK(ctx).EditIssueComment(c.owner, c.repo, id, gitea.EditIssueCommentOption{Body: body})
	return err
}

func convertComment(comment *gitea.Comment) forge.Comment {
	return forge.Comment{
		ID:        comment.ID,
		Author:    convertUser(comment.Poster),
		Body:      comment.Body,
		CreatedAt: comment.Created,
		Edited:    !comment.Updated.Equal(comment.Created),
		URL:       comment.HTMLURL,
	}
}
