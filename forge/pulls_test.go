package forge_test

import (
	"fmt"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/testutil/forgetest"
)

var mergeStyles = []forgetest.MergeStyle{forgetest.MergeCommit, forgetest.Squash, forgetest.Rebase}

func (f fixture) expectOpenPullRequests(description string, expected ...forge.PullRequest) {
	f.Helper()
	actual := f.requireValue(f.client.ListOpenPullRequests(f.Context()))
	f.expectEqual("open pull requests "+description, actual, expected)
}

func (f fixture) testPullRequests() {
	ctx := f.Context()
	olderPaths := []string{"live/app/main.tf", "live/café bar/main.tf"}
	older := f.ProposeChange(f.checkout, "team/older", map[string]string{olderPaths[0]: "", olderPaths[1]: ""})
	f.expectEqual("GetPullRequest", f.requireValue(f.client.GetPullRequest(ctx, older.Number)), forge.PullRequest{
		Number:     older.Number,
		Title:      "Change team/older",
		Author:     f.Author.User,
		Head:       f.checkout.RunGit("rev-parse", "HEAD"),
		HeadBranch: "team/older",
		BaseBranch: "main",
		Open:       true,
		URL:        older.URL,
	})
	f.checkout.RunGit("checkout", "-b", "newer", "origin/main")
	f.pushFiles(map[string]string{"drift.md": ""})
	newer := f.createPullRequest("newer", forge.ThreadContent{
		Title: "Drift", Body: "One root", Labels: []string{"drift"}, Assignees: []string{f.Author.Login, "nobody"},
	})
	labels, assignees := f.GetLabelsAndAssignees(forgetest.GetThread(newer))
	f.expectEqual("labels", labels, []string{"drift"})
	f.expectEqual("assignees", assignees, []string{f.Author.Login})
	f.expectOpenPullRequests("after creating two", newer, older)

	f.DrainRequests()
	paths := f.requireValue(f.client.ListOpenPullRequestFiles(ctx, 500))
	f.expectEqual("changed paths", paths, map[int][]string{older.Number: olderPaths, newer.Number: {"drift.md"}})
	expectedRequestCounts := map[forge.Kind]int{forge.GitHub: 1, forge.GitLab: 1, forge.Forgejo: 3}
	f.expectEqual("request count for changed paths", len(f.DrainRequests()), expectedRequestCounts[f.Kind])
	paths = f.requireValue(f.client.ListOpenPullRequestFiles(ctx, 1))
	f.expectEqual("changed paths with limit 1", paths, map[int][]string{newer.Number: {"drift.md"}})

	newer.Title = "More drift"
	content := forge.ThreadContent{Title: newer.Title, Body: "Two roots"}
	f.requireNoError(f.client.EditPullRequest(ctx, newer.Number, content, true))
	f.closePullRequest(older)
	f.expectOpenPullRequests("after editing one and closing one", newer)
	_, err := f.client.GetPullRequest(ctx, 9999)
	f.expectErrorIs("missing pull request", err, forge.ErrNotFound)
	f.closePullRequest(newer)
}

// listReviewsByLogin also checks that no reviewer has more than one review.
func (f fixture) listReviewsByLogin(number int) map[string]forge.Review {
	reviews := map[string]forge.Review{}
	for _, review := range f.requireValue(f.client.ListReviews(f.Context(), number)) {
		if _, isDuplicate := reviews[review.Reviewer.Login]; isDuplicate {
			f.Errorf("%s has more than one review", review.Reviewer.Login)
		}
		reviews[review.Reviewer.Login] = review
	}
	return reviews
}

func (f fixture) testReviews() {
	pull := f.ProposeChange(f.checkout, "reviewed", map[string]string{"reviewed.tf": "1"})
	f.setStatus(pull.Head, forge.Status{Context: "sluice/plan", State: forge.Success})
	f.RequestChanges(f.Reviewer, pull.Number)
	f.ApprovePullRequest(f.Reviewer, pull.Number)
	f.ApprovePullRequest(f.SecondReviewer, pull.Number)
	f.RequestChanges(f.SecondReviewer, pull.Number)
	newHead := f.pushFiles(map[string]string{"reviewed.tf": "2"})

	reviews := f.listReviewsByLogin(pull.Number)
	approval, changeRequest := reviews[f.Reviewer.Login], reviews[f.SecondReviewer.Login]
	f.expectEqual("approval",
		[]any{approval.Reviewer, approval.Approved, approval.Commit, approval.Official},
		[]any{f.Reviewer.User, true, pull.Head, f.Kind == forge.Forgejo})
	f.expectRecent("SubmittedAt of the approval", approval.SubmittedAt)
	planStatus := f.ListStatuses(pull.Head, "sluice/plan")[0]
	f.expectEqual("the approval is later than the status", approval.SubmittedAt.After(planStatus.CreatedAt), true)
	f.expectEqual("request for changes",
		[]any{changeRequest.Reviewer, changeRequest.Approved},
		[]any{f.SecondReviewer.User, false})

	f.ApprovePullRequest(f.Reviewer, pull.Number)
	f.DismissReview(f.SecondReviewer, pull.Number)
	reviews = f.listReviewsByLogin(pull.Number)
	f.expectEqual("review count after a dismissal", len(reviews), 1)
	f.expectEqual("commit of the second approval", reviews[f.Reviewer.Login].Commit, newHead)
	f.expectEqual("the second approval has the first one's ID", reviews[f.Reviewer.Login].ID == approval.ID, false)

	if f.Kind == forge.Forgejo {
		f.ApprovePullRequest(f.Reader, pull.Number)
		readerReview := f.listReviewsByLogin(pull.Number)[f.Reader.Login]
		f.expectEqual("Reader's review is an approval", readerReview.Approved, true)
		f.expectEqual("Reader's review is official", readerReview.Official, false)
	}
	f.closePullRequest(pull)
}

func (f fixture) expectNotMerged(description, commit string) {
	f.Helper()
	_, err := f.client.FindMergedPullRequest(f.Context(), commit)
	f.expectErrorIs(description, err, forge.ErrNotFound)
}

func (f fixture) testMerges() {
	f.expectNotMerged("direct push", f.pushEmptyCommit())
	for _, style := range mergeStyles {
		f.testMergeStyle(style)
	}
}

func (f fixture) testMergeStyle(style forgetest.MergeStyle) {
	branch, file := string(style), string(style)+".tf"
	pull := f.ProposeChange(f.checkout, branch, map[string]string{file: "1"})
	head := f.pushFiles(map[string]string{file: "2"})
	f.expectNotMerged(branch+": head before the merge", head)

	tip := f.MergePullRequest(pull.Number, style)
	// A push to the branch after the merge must not change the merged head.
	f.pushFiles(nil)
	merged := f.requireValue(f.client.FindMergedPullRequest(f.Context(), tip))
	f.expectEqual(branch+": merged pull request",
		[]any{merged.Number, merged.Head, merged.Open, merged.BaseBranch, merged.Fork},
		[]any{pull.Number, head, false, "main", false})
	f.expectRecent(branch+": MergedAt", merged.MergedAt)
	f.checkout.RunGit("push", "origin", ":"+branch)
	afterDeletion := f.requireValue(f.client.GetPullRequest(f.Context(), pull.Number))
	f.expectEqual(branch+": after deleting the branch", afterDeletion, merged)

	f.checkout.RunGit("fetch", "origin", "main")
	f.expectEqual(branch+": tip of main", f.checkout.RunGit("rev-parse", "FETCH_HEAD"), tip)
	f.expectEqual(branch+": merged file", f.checkout.RunGit("show", tip+":"+file), "2")
	if style != forgetest.Rebase {
		f.expectNotMerged(branch+": commit of the source branch", pull.Head)
	} else if f.Kind != forge.Forgejo {
		parent := f.checkout.RunGit("rev-parse", tip+"^")
		actual := f.requireValue(f.client.FindMergedPullRequest(f.Context(), parent))
		f.expectEqual("pull request of an earlier rebased commit", actual, merged)
	}
}

func (f fixture) testFindBranchPullRequest() {
	for _, style := range mergeStyles {
		branch := "pin/v1.2/" + string(style)
		expectDetails := func(description string, expected forge.PullRequestDetails) {
			f.Helper()
			actual := f.requireValue(f.client.FindBranchPullRequest(f.Context(), branch, "main"))
			f.expectEqual(branch+": "+description,
				[]any{actual.Number, actual.Open, actual.Body, actual.MergeCommit},
				[]any{expected.Number, expected.Open, expected.Body, expected.MergeCommit})
		}
		_, err := f.client.FindBranchPullRequest(f.Context(), branch, "main")
		f.expectErrorIs(branch+": no pull request", err, forge.ErrNotFound)

		first := f.ProposeChange(f.checkout, branch, map[string]string{branch + ".tf": "1"})
		expectDetails("open", forge.PullRequestDetails{Number: first.Number, Open: true})
		_, err = f.client.FindBranchPullRequest(f.Context(), branch, "release/1")
		f.expectErrorIs(branch+": another base branch", err, forge.ErrNotFound)
		f.closePullRequest(first)
		expectDetails("closed", forge.PullRequestDetails{Number: first.Number})

		second := f.createPullRequest(branch, forge.ThreadContent{Title: "Again", Body: "Why"})
		expectDetails("second one open", forge.PullRequestDetails{Number: second.Number, Open: true, Body: "Why"})
		tip := f.MergePullRequest(second.Number, style)
		f.checkout.RunGit("push", "origin", ":"+branch)
		expectDetails("merged, with the branch deleted",
			forge.PullRequestDetails{Number: second.Number, Body: "Why", MergeCommit: tip})
	}
}

// testPlanRequestCount makes the calls of a plan run, with more open pull requests than Forgejo's client reads.
func (f fixture) testPlanRequestCount() {
	pull := f.ProposeChange(f.checkout, "planned", map[string]string{"planned.tf": ""})
	for i := range 5 {
		branch := fmt.Sprint("other-", i)
		f.checkout.RunGit("push", "origin", "HEAD:"+branch)
		f.OpenPullRequest(f.Author, branch)
	}
	ctx, thread := f.Context(), forgetest.GetThread(pull)
	f.DrainRequests()
	f.requireValue(f.client.GetCurrentUser(ctx))
	f.requireValue(f.client.GetPullRequest(ctx, pull.Number))
	f.requireValue(f.client.ListOpenPullRequestFiles(ctx, 100))
	f.requireValue(f.client.ListComments(ctx, thread))
	f.requireValue(f.client.AddComment(ctx, thread, "Plan"))
	f.setStatus(pull.Head, forge.Status{Context: "sluice/plan", State: forge.Success})
	expectedCounts := map[forge.Kind]int{forge.GitHub: 6, forge.GitLab: 6, forge.Forgejo: 11}
	f.expectEqual("request count", len(f.DrainRequests()), expectedCounts[f.Kind])
}
