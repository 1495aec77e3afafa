package gitlab

import (
	"context"
	"fmt"
	"slices"

	gl "gitlab.com/gitlab-org/api/client-go/v3"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/forge/internal/api"
)

// ListComments returns the notes on thread, oldest first, without system notes.
//
// A note counts as edited if its updated_at differs from its created_at; both have millisecond precision. Adding a
// reaction or resolving the discussion can also change updated_at.
func (c *Client) ListComments(ctx context.Context, thread forge.Thread) ([]forge.Comment, error) {
	number := int64(thread.Number)
	notes, err := listAllPages("notes", func(page gl.ListOptions) ([]*gl.Note, *gl.Response, error) {
		page.OrderBy, page.Sort = "created_at", "asc"
		if thread.PullRequest {
			options := &gl.ListMergeRequestNotesOptions{ListOptions: page}
			return c.rest.Notes.ListMergeRequestNotes(c.project, number, options, gl.WithContext(ctx))
		}
		options := &gl.ListIssueNotesOptions{ListOptions: page}
		return c.rest.Notes.ListIssueNotes(c.project, number, options, gl.WithContext(ctx))
	})
	notes = slices.DeleteFunc(notes, func(note *gl.Note) bool { return note.System })
	return api.MapSlice(notes, func(note *gl.Note) forge.Comment { return c.convertNote(thread, note) }), err
}

// AddComment posts body as a note on thread. Retries do not create a duplicate. GitLab executes every quick action in
// body that is outside a code fence.
func (c *Client) AddComment(ctx context.Context, thread forge.Thread, body string) (forge.Comment, error) {
	return api.CreateOnce(ctx, api.NewCommentFinder(c, thread, body), func() (forge.Comment, error) {
		note, _, err := c.createNote(ctx, thread, body)
		if err != nil {
			return forge.Comment{}, err
		}
		return c.convertNote(thread, note), nil
	})
}

// createNote posts body as a note, which is GitLab's term for a comment, on the issue or merge request thread.
func (c *Client) createNote(ctx context.Context, thread forge.Thread, body string) (*gl.Note, *gl.Response, error) {
	number := int64(thread.Number)
	if thread.PullRequest {
		options := &gl.CreateMergeRequestNoteOptions{Body: &body}
		return c.rest.Notes.CreateMergeRequestNote(c.project, number, options, gl.WithContext(ctx))
	}
	options := &gl.CreateIssueNoteOptions{Body: &body}
	return c.rest.Notes.CreateIssueNote(c.project, number, options, gl.WithContext(ctx))
}

// EditComment replaces the body of the note with the given id on thread.
func (c *Client) EditComment(ctx context.Context, thread forge.Thread, id int64, body string) error {
	number := int64(thread.Number)
	if thread.PullRequest {
		options := &gl.UpdateMergeRequestNoteOptions{Body: &body}
		_, _, err := c.rest.Notes.UpdateMergeRequestNote(c.project, number, id, options, gl.WithContext(ctx))
		return err
	}
	options := &gl.UpdateIssueNoteOptions{Body: &body}
	_, _, err := c.rest.Notes.UpdateIssueNote(c.project, number, id, options, gl.WithContext(ctx))
	return err
}

func (c *Client) convertNote(thread forge.Thread, note *gl.Note) forge.Comment {
	createdAt := convertTime(note.CreatedAt)
	return forge.Comment{
		ID:        note.ID,
		Author:    newUser(note.Author.ID, note.Author.Username),
		Body:      note.Body,
		CreatedAt: createdAt,
		Edited:    !convertTime(note.UpdatedAt).Equal(createdAt),
		URL:       fmt.Sprintf("%s#note_%d", c.getThreadURL(thread), note.ID),
	}
}
