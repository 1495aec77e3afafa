package forgetest

import (
	"slices"
	"time"
)

// fakeThread is an issue or, if fakePullRequest is not nil, a pull request.
type fakeThread struct {
	number            int
	author            Account
	title, body       string
	isOpen            bool
	labels, assignees []string
	comments          []*fakeComment
	*fakePullRequest
}

func (t *fakeThread) isPullRequest() bool { return t.fakePullRequest != nil }

type fakeComment struct {
	id        int64
	author    Account
	body      string
	createdAt time.Time
	// editedAt is zero until the comment is edited.
	editedAt time.Time
	// isSystemNote marks a note that GitLab generates itself.
	isSystemNote bool
}

type fakePullRequest struct {
	headBranch, baseBranch string
	// versions is ordered oldest first.
	versions []headVersion
	reviews  []*fakeReview
	// branchCommits are the commits of headBranch that baseBranch lacks.
	branchCommits []string
	// mergedCommits are the commits that the merge added to baseBranch.
	mergedCommits []string
	// mergeCommit is the commit that merged the pull request. Before the merge, on GitHub, it is a test merge of the
	// head into the commit testMergeBase.
	mergeCommit, testMergeBase string
	squashCommit               string
	mergedAt                   time.Time
}

// headVersion records one head commit of a pull request.
type headVersion struct {
	id        int64
	commit    string
	createdAt time.Time
}

func (p *fakePullRequest) getHead() string { return p.versions[len(p.versions)-1].commit }

// findLastReview returns the newest review by reviewer, or nil.
func (p *fakePullRequest) findLastReview(reviewer Account) *fakeReview {
	for _, review := range slices.Backward(p.reviews) {
		if review.author == reviewer {
			return review
		}
	}
	return nil
}

// listCurrentReviews returns each reviewer's last review, unless it is dismissed. GitLab's API shows only these.
func (p *fakePullRequest) listCurrentReviews() []*fakeReview {
	return filterItems(p.reviews, func(review *fakeReview) bool {
		return review == p.findLastReview(review.author) && !review.isDismissed
	})
}

type fakeReview struct {
	id                      int64
	author                  Account
	isApproval, isDismissed bool
	commit                  string
	submittedAt             time.Time
}

// fakeStatus is a commit status or a GitHub check run.
type fakeStatus struct {
	id                            int64
	author                        Account
	name, state, description, url string
	createdAt, finishedAt         time.Time
}
