package github

import (
	"context"
	"strconv"

	gh "github.com/google/go-github/v93/github"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/forge/internal/api"
)

// ListReviews returns each reviewer's current approval or request for changes on the pull request with the given
// number.
func (c *Client) ListReviews(ctx context.Context, number int) ([]forge.Review, error) {
	reviews, err := listAllPages("reviews", func(page gh.ListOptions) ([]*gh.PullRequestReview, *gh.Response, error) {
		return c.rest.PullRequests.ListReviews(ctx, c.owner, c.repo, number, &page)
	})
	var history []api.ReviewEvent
	for _, review := range reviews {
		if review.GetState() == "COMMENTED" || review.GetState() == "PENDING" {
			continue
		}
		history = append(history, api.ReviewEvent{
			ID:          strconv.FormatInt(review.GetID(), 10),
			Reviewer:    convertUser(review.GetUser()),
			Approved:    review.GetState() == "APPROVED",
			Commit:      review.GetCommitID(),
			SubmittedAt: review.GetSubmittedAt().Time,
			URL:         review.GetHTMLURL(),
			Dismissed:   review.GetState() == "DISMISSED",
		})
	}
	return api.SelectCurrentReviews(history), err
}
