package api

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/sluice-ci/sluice/forge"
)

// SelectBranchPullRequest returns an item of pulls whose source branch is head and whose target branch is base. It
// prefers the oldest merged one, then the open one, and then the newest. If there is none, the error wraps
// [forge.ErrNotFound]. It ignores pull requests from forks, and modifies pulls.
func SelectBranchPullRequest(pulls []forge.PullRequestDetails, head, base string) (forge.PullRequestDetails, error) {
	pulls = slices.DeleteFunc(pulls, func(pull forge.PullRequestDetails) bool {
		return !hasBranches(pull.PullRequest, head, base)
	})
	if len(pulls) == 0 {
		return forge.PullRequestDetails{}, fmt.Errorf("there is no pull request from branch %s to branch %s (%w)",
			head, base, forge.ErrNotFound)
	}
	slices.SortFunc(pulls, func(left, right forge.PullRequestDetails) int {
		return cmp.Compare(left.Number, right.Number)
	})
	isMerged := func(pull forge.PullRequestDetails) bool { return pull.MergeCommit != "" }
	if i := slices.IndexFunc(pulls, isMerged); i >= 0 {
		return pulls[i], nil
	}
	isOpen := func(pull forge.PullRequestDetails) bool { return pull.Open }
	if i := slices.IndexFunc(pulls, isOpen); i >= 0 {
		return pulls[i], nil
	}
	return pulls[len(pulls)-1], nil
}

// hasBranches reports whether pull is not from a fork, and has the source branch head and the target branch base.
func hasBranches(pull forge.PullRequest, head, base string) bool {
	return !pull.Fork && pull.HeadBranch == head && pull.BaseBranch == base
}

// NewNotMergedError returns the error for a commit that is not the result of merging a pull request.
func NewNotMergedError(commit string) error {
	return fmt.Errorf("commit %s is not the result of merging any pull request (%w)", commit, forge.ErrNotFound)
}

// NewMissingRunError returns the error for a pull request whose head commit has no workflow run of op to re-run.
func NewMissingRunError(op string, pull forge.PullRequest) error {
	return fmt.Errorf("workflow %s.yml has no run for the head commit of pull request %d (%w); "+
		"push a commit to start one", op, pull.Number, forge.ErrNotFound)
}
