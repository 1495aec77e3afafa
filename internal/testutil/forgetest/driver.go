package forgetest

import (
	"time"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/testutil/testenv"
)

// MergeStyle is the method by which a pull request is merged.
type MergeStyle string

// The merge methods. On GitLab, Squash also creates a merge commit, and Rebase rebases the source branch if it is
// behind and then fast-forwards the target branch.
const (
	MergeCommit MergeStyle = "merge"
	Squash      MergeStyle = "squash"
	Rebase      MergeStyle = "rebase"
)

// StartedRun is a run that a client started through the API.
type StartedRun struct {
	// Op is empty for a new pipeline of a GitLab merge request.
	Op string
	// Branch is set by StartOp, and PullRequest by RerunPlan.
	Branch      string
	PullRequest int
}

// CreateCheckout pushes files as the repository's first commit, and returns Author's checkout.
func (s *Server) CreateCheckout(files map[string]string) *testenv.Checkout {
	s.t.Helper()
	checkout := testenv.NewCheckoutWithOrigin(s.t, s.GetCloneURL(s.Author), files)
	s.waitForBranch(s.Author, DefaultBranch)
	return checkout
}

// ProposeChange creates branch at the tip of the default branch, commits and pushes files, and opens a pull request as
// Author. checkout stays on branch.
func (s *Server) ProposeChange(checkout *testenv.Checkout, branch string, files map[string]string) forge.PullRequest {
	s.t.Helper()
	checkout.RunGit("fetch", "origin", DefaultBranch)
	checkout.RunGit("checkout", "-b", branch, "FETCH_HEAD")
	checkout.WriteFiles(files)
	checkout.Commit("Change " + branch)
	checkout.Push()
	return s.OpenPullRequest(s.Author, branch)
}

// OpenPullRequest opens a pull request from branch, which must have been pushed, to the default branch.
func (s *Server) OpenPullRequest(author Account, branch string) forge.PullRequest {
	s.t.Helper()
	s.waitForBranch(author, branch)
	content := forge.ThreadContent{Title: "Change " + branch}
	return s.requireValue(s.newInternalClient(author).CreatePullRequest(s.t.Context(), branch, DefaultBranch, content))
}

// GetPullRequest returns the current state of the pull request number.
func (s *Server) GetPullRequest(number int) forge.PullRequest {
	s.t.Helper()
	return s.requireValue(s.newInternalClient(s.Author).GetPullRequest(s.t.Context(), number))
}

// MergePullRequest merges the pull request number and returns the new tip of its base branch. It does not delete the
// source branch.
func (s *Server) MergePullRequest(number int, style MergeStyle) string {
	s.t.Helper()
	return s.backend.mergePullRequest(number, style)
}

// ApprovePullRequest calls [Server.AdvanceClock], then approves the current head of the pull request number.
func (s *Server) ApprovePullRequest(reviewer Account, number int) {
	s.t.Helper()
	s.AdvanceClock()
	s.backend.submitReview(reviewer, number, true)
}

// RequestChanges submits a review that requests changes to the pull request number.
func (s *Server) RequestChanges(reviewer Account, number int) {
	s.t.Helper()
	s.backend.submitReview(reviewer, number, false)
}

// DismissReview dismisses the last review by reviewer of the pull request number.
func (s *Server) DismissReview(reviewer Account, number int) {
	s.t.Helper()
	s.backend.dismissReview(reviewer, number)
}

// AddComment calls [Server.AdvanceClock], then posts body on thread.
func (s *Server) AddComment(author Account, thread forge.Thread, body string) forge.Comment {
	s.t.Helper()
	s.AdvanceClock()
	return s.requireValue(s.newInternalClient(author).AddComment(s.t.Context(), thread, body))
}

// EditComment calls [Server.AdvanceClock], then replaces the body of the comment id. editor need not be its author.
func (s *Server) EditComment(editor Account, thread forge.Thread, id int64, body string) {
	s.t.Helper()
	s.AdvanceClock()
	requireNoError(s.t, s.newInternalClient(editor).EditComment(s.t.Context(), thread, id, body))
}

// AdvanceClock sleeps until the forge's next timestamp, so that the next event is provably later than the previous
// one. Real users are slow enough not to need this.
func (s *Server) AdvanceClock() {
	resolution := getClockResolution(s.Kind)
	time.Sleep(time.Until(time.Now().Truncate(resolution).Add(resolution)))
}

// getClockResolution returns the precision of the timestamps in a forge's API.
func getClockResolution(kind forge.Kind) time.Duration {
	if kind == forge.GitLab {
		return time.Millisecond
	}
	return time.Second
}

// ListComments returns the comments on thread, oldest first.
func (s *Server) ListComments(thread forge.Thread) []forge.Comment {
	s.t.Helper()
	return s.requireValue(s.newInternalClient(s.Author).ListComments(s.t.Context(), thread))
}

// ListIssues returns Bot's open issues, oldest first.
func (s *Server) ListIssues() []forge.Issue {
	s.t.Helper()
	return s.requireValue(s.newInternalClient(s.Bot).ListOwnIssues(s.t.Context()))
}

// ListStatuses returns the statuses of commit whose context is name, oldest first.
func (s *Server) ListStatuses(commit, name string) []forge.Status {
	s.t.Helper()
	return s.requireValue(s.newInternalClient(s.Author).ListStatuses(s.t.Context(), commit, name))
}

// FinishJob reports the result of another tool's job on commit: as a check run on GitHub, and as a status elsewhere.
func (s *Server) FinishJob(commit, name string, state forge.State) {
	s.t.Helper()
	if s.Kind == forge.GitHub {
		s.backend.(*fakeForge).addCheckRun(commit, name, state)
		return
	}
	status := forge.Status{Context: name, State: state}
	requireNoError(s.t, s.newInternalClient(s.Author).SetStatus(s.t.Context(), commit, status))
}

// GetLabelsAndAssignees returns the label names and assignee logins of thread.
func (s *Server) GetLabelsAndAssignees(thread forge.Thread) (labels, assignees []string) {
	s.t.Helper()
	return s.backend.getLabelsAndAssignees(thread)
}

// ProtectBranch marks branch as protected. Users with write access can still push to it.
func (s *Server) ProtectBranch(branch string) {
	s.t.Helper()
	s.backend.protectBranch(branch)
}

// ListStartedRuns returns the runs that clients started through the API, oldest first.
//
// GitHub and Gitea start a workflow only if the branch has its file. Gitea reads .gitea/workflows and
// .github/workflows, but not .forgejo/workflows.
func (s *Server) ListStartedRuns() []StartedRun {
	s.t.Helper()
	return s.backend.listStartedRuns()
}

// ListQuickActions returns the lines of Bot's comments and descriptions that GitLab would have executed as quick
// actions. It returns nil on the other forges.
func (s *Server) ListQuickActions() []string {
	fake, isFake := s.backend.(*fakeForge)
	if !isFake {
		return nil
	}
	fake.mu.Lock()
	defer fake.mu.Unlock()
	return fake.quickActions
}

// GetThread returns the thread of pull.
func GetThread(pull forge.PullRequest) forge.Thread {
	return forge.Thread{Number: pull.Number, PullRequest: true}
}

// waitForBranch waits until the API shows branch to account.
func (s *Server) waitForBranch(account Account, branch string) {
	s.t.Helper()
	s.waitUntil("the branch "+branch, func() bool {
		_, err := s.newInternalClient(account).GetBranch(s.t.Context(), branch)
		return err == nil
	})
}

// waitForHeadRef waits until the head ref of pull points to pull.Head.
func (s *Server) waitForHeadRef(pull forge.PullRequest) {
	s.t.Helper()
	ref := getPullRequestRef(s.Kind, pull.Number, "head")
	s.waitUntil(ref, func() bool { return s.resolveRemoteRef(ref) == pull.Head })
}

// waitUntil polls isDone until it returns true, and fails the test after one minute. Polling is needed because Gitea
// processes pushes and merges asynchronously. description names the condition in the failure message.
func (s *Server) waitUntil(description string, isDone func() bool) {
	s.t.Helper()
	const timeout, pollInterval = time.Minute, 100 * time.Millisecond
	deadline := time.Now().Add(timeout)
	for !isDone() {
		if time.Now().After(deadline) {
			s.t.Fatalf("timed out after %s waiting for %s", timeout, description)
		}
		time.Sleep(pollInterval)
	}
}
