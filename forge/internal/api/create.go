package api

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cenkalti/backoff/v6"

	"github.com/sluice-ci/sluice/forge"
)

// maxPostCount limits the POST requests of one call to [CreateOnce].
const maxPostCount = 3

// Reader has the client methods that can determine whether the forge processed a POST whose response was lost.
type Reader interface {
	GetCurrentUser(context.Context) (forge.User, error)
	ListComments(context.Context, forge.Thread) ([]forge.Comment, error)
	ListOwnIssues(context.Context) ([]forge.Issue, error)
	ListOpenPullRequests(context.Context) ([]forge.PullRequest, error)
	ListStatuses(ctx context.Context, commit, name string) ([]forge.Status, error)
}

// Finder searches the forge for the resource that a POST would have created.
type Finder[T any] func(context.Context) (resource T, found bool, err error)

// CreateOnce calls post to create a resource, and returns that resource without ever creating a duplicate. If post
// fails and the forge may still have processed the request, CreateOnce searches for the resource with find. It calls
// post again only if the resource does not exist, and at most maxPostCount times in total.
func CreateOnce[T any](ctx context.Context, find Finder[T], post func() (T, error)) (T, error) {
	var (
		postCount int
		postErr   error
	)
	// Wait before each search, so that the forge can finish processing the previous POST.
	return retryOperation(ctx, 2*initialRetryDelay, func() (T, error) {
		if postCount > 0 {
			existing, found, err := find(ctx)
			switch {
			case err != nil:
				// Only postErr is wrapped, so that errors.Is describes the POST and not the search.
				err = fmt.Errorf("%w (checking for its result also failed: %s)", postErr, err.Error())
				return existing, backoff.Permanent(err)
			case found:
				return existing, nil
			case postCount == maxPostCount:
				return existing, backoff.Permanent(postErr)
			}
		}
		postCount++
		created, err := post()
		if failure, ok := errors.AsType[*Error](err); ok && failure.OutcomeUnknown {
			postErr = err
			return created, err
		}
		return created, backoff.Permanent(err)
	})
}

// NewCommentFinder returns a Finder that finds the current user's newest comment on thread, if the comment's text is
// body. It ignores older comments, because one with the same text would be the result of an earlier request.
func NewCommentFinder(reader Reader, thread forge.Thread, body string) Finder[forge.Comment] {
	return func(ctx context.Context) (forge.Comment, bool, error) {
		currentUser, err := reader.GetCurrentUser(ctx)
		if err != nil {
			return forge.Comment{}, false, err
		}
		comments, err := reader.ListComments(ctx, thread)
		isOwn := func(comment forge.Comment) bool { return comment.Author.ID == currentUser.ID }
		newest, found := findLast(comments, isOwn)
		return newest, found && equalIgnoringSpace(newest.Body, body), err
	}
}

// NewIssueFinder returns a Finder that finds an open issue that the current user created, and whose text is body.
func NewIssueFinder(reader Reader, body string) Finder[forge.Issue] {
	return func(ctx context.Context) (forge.Issue, bool, error) {
		issues, err := reader.ListOwnIssues(ctx)
		issue, found := findLast(issues, func(issue forge.Issue) bool { return equalIgnoringSpace(issue.Body, body) })
		return issue, found, err
	}
}

// NewPullRequestFinder returns a Finder that finds the open pull request whose source branch is head and whose target
// branch is base. Forges allow only one such pull request.
func NewPullRequestFinder(reader Reader, head, base string) Finder[forge.PullRequest] {
	return func(ctx context.Context) (forge.PullRequest, bool, error) {
		pulls, err := reader.ListOpenPullRequests(ctx)
		pull, found := findLast(pulls, func(pull forge.PullRequest) bool { return hasBranches(pull, head, base) })
		return pull, found, err
	}
}

// NewStatusFinder returns a Finder that finds the newest status of status.Context on commit, if it has the same state,
// URL and description as status.
func NewStatusFinder(reader Reader, commit string, status forge.Status) Finder[forge.Status] {
	return func(ctx context.Context) (forge.Status, bool, error) {
		history, err := reader.ListStatuses(ctx, commit, status.Context)
		if len(history) == 0 {
			return forge.Status{}, false, err
		}
		newest := history[len(history)-1]
		isEqual := newest.State == status.State && newest.URL == status.URL &&
			equalIgnoringSpace(newest.Description, status.Description)
		return newest, isEqual, nil
	}
}

// SetStatus adds status to commit by calling post through [CreateOnce], so that a retry adds no duplicate. It first
// truncates status.Description to [forge.DescriptionLimit].
func SetStatus(
	ctx context.Context, reader Reader, commit string, status forge.Status, post func(forge.Status) error,
) error {
	status.Description = truncateText(status.Description, forge.DescriptionLimit)
	_, err := CreateOnce(ctx, NewStatusFinder(reader, commit, status), func() (forge.Status, error) {
		return status, post(status)
	})
	return err
}

// WrapLabelError describes a failure to add labels or assignees to the new issue or pull request with the given
// number. It returns nil if err is nil.
func WrapLabelError(number int, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("issue or pull request #%d was created, but adding its labels or assignees failed: %w; "+
		"add them manually", number, err)
}

func findLast[T any](items []T, matches func(T) bool) (last T, found bool) {
	for _, item := range slices.Backward(items) {
		if matches(item) {
			return item, true
		}
	}
	return last, false
}

// equalIgnoringSpace reports whether left and right consist of the same words. White space is ignored, because forges
// trim and convert it when they store a text.
func equalIgnoringSpace(left, right string) bool {
	return slices.Equal(strings.Fields(left), strings.Fields(right))
}
