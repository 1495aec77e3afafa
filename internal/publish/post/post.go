// Package post updates one comment or one issue in place, so that repeated runs do not add new ones.
//
// A post is a comment or an issue whose body starts with a hidden [Marker]. Any user can copy a marker, so a post is
// recognized only if its author is the authenticated user. Later runs read the markers and header fields of existing
// posts, so their format must not change.
package post

import (
	"context"
	"strings"

	"github.com/sluice-ci/sluice/forge"
)

// Reader is the part of a forge client that finds a post.
type Reader interface {
	GetCurrentUser(ctx context.Context) (forge.User, error)
	ListComments(ctx context.Context, thread forge.Thread) ([]forge.Comment, error)
	ListOwnIssues(ctx context.Context) ([]forge.Issue, error)
}

// Writer is the part of a forge client that creates or updates a post.
type Writer interface {
	AddComment(ctx context.Context, thread forge.Thread, body string) (forge.Comment, error)
	EditComment(ctx context.Context, thread forge.Thread, id int64, body string) error
	CreateIssue(ctx context.Context, content forge.ThreadContent) (forge.Issue, error)
	EditIssue(ctx context.Context, number int, content forge.ThreadContent, isOpen bool) error
}

// FindComment returns the authenticated user's first comment on thread that starts with m, or nil.
func (m Marker) FindComment(ctx context.Context, client Reader, thread forge.Thread) (*forge.Comment, error) {
	currentUser, err := client.GetCurrentUser(ctx)
	if err != nil {
		return nil, err
	}
	comments, err := client.ListComments(ctx, thread)
	for _, comment := range comments {
		if comment.Author.ID == currentUser.ID && m.Matches(comment.Body) {
			return &comment, nil
		}
	}
	return nil, err
}

// FindIssue returns the authenticated user's first open issue that starts with m, or nil.
func (m Marker) FindIssue(ctx context.Context, client Reader) (*forge.Issue, error) {
	issues, err := client.ListOwnIssues(ctx)
	for _, issue := range issues {
		if m.Matches(issue.Body) {
			return &issue, nil
		}
	}
	return nil, err
}

// UpsertComment sets the body of existing, which is the result of [Marker.FindComment]. It adds a comment to thread if
// existing is nil, and sends no request if the body is unchanged.
func UpsertComment(
	ctx context.Context, client Writer, thread forge.Thread, existing *forge.Comment, body string,
) error {
	if existing == nil {
		_, err := client.AddComment(ctx, thread, body)
		return err
	}
	if IsSameBody(existing.Body, body) {
		return nil
	}
	return client.EditComment(ctx, thread, existing.ID, body)
}

// UpsertIssue sets the content of existing, which is the result of [Marker.FindIssue], and closes it unless isOpen. If
// existing is nil, it creates an issue only if isOpen. It sends no request for an open issue whose body is unchanged.
func UpsertIssue(
	ctx context.Context, client Writer, existing *forge.Issue, content forge.ThreadContent, isOpen bool,
) error {
	switch {
	case existing == nil && isOpen:
		_, err := client.CreateIssue(ctx, content)
		return err
	case existing == nil, isOpen && IsSameBody(existing.Body, content.Body):
		return nil
	}
	return client.EditIssue(ctx, existing.Number, content, isOpen)
}

// IsSameBody reports whether storedBody, as a forge returned it, equals body. It ignores surrounding whitespace and
// CRLF line endings in storedBody, because forges change both.
func IsSameBody(storedBody, body string) bool {
	return strings.TrimSpace(strings.ReplaceAll(storedBody, "\r\n", "\n")) == strings.TrimSpace(body)
}
