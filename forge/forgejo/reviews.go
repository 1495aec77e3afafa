package forgejo

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"code.gitea.io/sdk/gitea"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/forge/internal/api"
)

// ListReviews returns each reviewer's current approval or request for changes on the pull request with the given
// number. To detect a stale review, compare its Commit with the pull request's head. Forgejo's own stale flag is
// unreliable, because it is set several seconds after a push.
func (c *Client) ListReviews(ctx context.Context, number int) ([]forge.Review, error) {
	reviews, err := listAllPages("reviews", func(page gitea.ListOptions) ([]*gitea.PullReview, *gitea.Response, error) {
		options := gitea.ListPullReviewsOptions{ListOptions: page}
		return c.newSDK(ctx).ListPullReviews(c.owner, c.repo, int64(number), options)
	})
	slices.SortFunc(reviews, func(left, right *gitea.PullReview) int { return cmp.Compare(left.ID, right.ID) })
	var history []api.ReviewEvent
	for _, review := range reviews {
		if review.State != gitea.ReviewStateApproved && review.State != gitea.ReviewStateRequestChanges {
			continue
		}
		history = append(history, api.ReviewEvent{
			ID:          strconv.FormatInt(review.ID, 10),
			Reviewer:    convertUser(review.Reviewer),
			Approved:    review.State == gitea.ReviewStateApproved,
			Commit:      review.CommitID,
			SubmittedAt: review.Submitted,
			Official:    review.Official,
			URL:         cmp.Or(review.HTMLURL, review.HTMLPullURL),
			Dismissed:   review.Dismissed,
		})
	}
	return api.SelectCurrentReviews(history), err
}
