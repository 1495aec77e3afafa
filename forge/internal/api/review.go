package api

import (
	"slices"

	"github.com/sluice-ci/sluice/forge"
)

// ReviewEvent is an approval or a request for changes in a pull request's history.
type ReviewEvent struct {
	forge.Review
	Dismissed bool
}

// SelectCurrentReviews returns each reviewer's last review in history, which is ordered oldest first. If that review
// is dismissed, the reviewer has none: a dismissal does not restore an earlier review.
func SelectCurrentReviews(history []ReviewEvent) []forge.Review {
	var current []forge.Review
	for _, event := range history {
		hasSameReviewer := func(review forge.Review) bool { return review.Reviewer.ID == event.Reviewer.ID }
		current = slices.DeleteFunc(current, hasSameReviewer)
		if !event.Dismissed {
			current = append(current, event.Review)
		}
	}
	return current
}
