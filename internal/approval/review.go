package approval

import (
	"context"
	"fmt"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/gate"
	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/internal/publish/post"
	"github.com/sluice-ci/sluice/ops/spec"
)

// CollectReviews collects the approving reviews of the merged pullRequest. digests are the digests of the plans that
// need an approval. A review covers a digest only if one of the plan Ops named in planOps published that digest before
// the review was submitted. The approvals are recorded under applyOp.
func (c *Collector) CollectReviews(
	ctx context.Context, pullRequest forge.PullRequest, applyOp spec.Op, planOps, digests []string,
) {
	var lists []publishedList
	reviews, err := c.listApprovingReviews(ctx, pullRequest)
	if err == nil && len(reviews) > 0 {
		lists, err = c.listPublishedLists(ctx, pullRequest, planOps)
	}
	if err != nil {
		c.addNote("The reviews of pull request %d could not be checked: %v.", pullRequest.Number, err)
		return
	}
	for _, review := range reviews {
		var coveredDigests []string
		for _, published := range lists {
			if published.isCurrentFor(review.Review) {
				coveredDigests = append(coveredDigests, published.list.filterListed(digests)...)
			}
		}
		if len(coveredDigests) < len(digests) {
			c.addNote(
				"%s covers %d of these %d plans: the others were published after the review, or have changed since it.",
				describeReview(pullRequest, review.Review), len(coveredDigests), len(digests))
		}
		approval := gate.Approval{
			EvidenceKind: ledger.EvidenceReview,
			Access:       review.access,
			Digests:      coveredDigests,
			At:           review.SubmittedAt,
			// Count the lifetime from the merge, so that a review does not expire while its pull request is open.
			Expires: pullRequest.MergedAt.Add(c.Lifetime),
		}
		c.addApproval(approval, newReviewRecord(pullRequest, review.Review, applyOp))
	}
}

func describeReview(pullRequest forge.PullRequest, review forge.Review) string {
	return fmt.Sprintf("The review of pull request %d by %s", pullRequest.Number, review.Reviewer.Login)
}

func newReviewRecord(pullRequest forge.PullRequest, review forge.Review, applyOp spec.Op) ledger.Record {
	return ledger.Record{
		Kind:   ledger.Approval,
		Op:     applyOp.Name,
		Gate:   applyOp.GateName,
		By:     review.Reviewer.Login,
		Commit: pullRequest.Head,
		Evidence: &ledger.Evidence{
			Kind:   ledger.EvidenceReview,
			ID:     "review:" + review.ID,
			Thread: forge.Thread{Number: pullRequest.Number, PullRequest: true},
			URL:    review.URL,
		},
	}
}

// approvingReview is a review and its reviewer's repository access.
type approvingReview struct {
	forge.Review
	access gate.Access
}

// listApprovingReviews returns the reviews that approve the final head commit of pullRequest, except reviews by the
// pull request's author. It returns none if a reviewer who may have write access requests changes. It adds a note for
// each approving review that it rejects.
func (c *Collector) listApprovingReviews(
	ctx context.Context, pullRequest forge.PullRequest,
) ([]approvingReview, error) {
	reviews, err := c.Forge.ListReviews(ctx, pullRequest.Number)
	if err != nil {
		return nil, err
	}
	var approving []approvingReview
	for _, review := range reviews {
		access, err := c.GetAccess(ctx, review.Reviewer)
		if err != nil {
			return nil, err
		}
		if access == gate.UnknownAccess && review.Official {
			access = gate.Writer
		}
		description := describeReview(pullRequest, review)
		switch {
		case !review.Approved && access != gate.Reader:
			c.addNote("%s asks for changes, so no review of this pull request counts.", description)
			return nil, nil
		case !review.Approved:
			// Ignore a request for changes from a user without write access, who cannot block the approval.
		case review.Reviewer.ID == pullRequest.Author.ID:
			c.addNote("%s does not count: the reviewer is the pull request's author.", description)
		case review.Commit == "" || review.SubmittedAt.IsZero():
			c.addNote("%s does not count: the forge does not report which commit was reviewed, or when.", description)
		case review.Commit != pullRequest.Head:
			c.addNote("%s does not count: it is for an older head commit.", description)
		default:
			approving = append(approving, approvingReview{review, access})
		}
	}
	return approving, nil
}

// publishedList holds the digest list from one plan comment of the Op named op. statuses are the commit statuses,
// oldest first, in which that Op published the hashes of its lists.
type publishedList struct {
	op       string
	list     DigestList
	statuses []forge.Status
}

// isCurrentFor reports whether p.list was the published list when review was submitted: the newest status before review
// must contain the hash of p.list.
func (p publishedList) isCurrentFor(review forge.Review) bool {
	var newestDescription string
	for _, status := range p.statuses {
		if !status.CreatedAt.IsZero() && status.CreatedAt.Before(review.SubmittedAt) {
			newestDescription = status.Description
		}
	}
	return newestDescription == p.list.BuildCommitStatus(p.op).Description
}

// listPublishedLists returns the digest list of every plan comment of planOps on pullRequest. It does not check the
// comments' authors, because a list is trusted only if a commit status contains the list's hash.
func (c *Collector) listPublishedLists(
	ctx context.Context, pullRequest forge.PullRequest, planOps []string,
) ([]publishedList, error) {
	comments, err := c.Forge.ListComments(ctx, forge.Thread{Number: pullRequest.Number, PullRequest: true})
	if err != nil {
		return nil, err
	}
	var lists []publishedList
	for _, op := range planOps {
		statuses, err := c.Forge.ListStatuses(ctx, pullRequest.Head, formatStatusContext(op))
		if err != nil {
			return nil, err
		}
		for _, comment := range comments {
			if post.NewFindingMarker(op).Matches(comment.Body) {
				list := DigestList(post.GetField(comment.Body, digestListField))
				lists = append(lists, publishedList{op, list, statuses})
			}
		}
	}
	return lists, nil
}
