package forge_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/testutil/forgetest"
	"github.com/sluice-ci/sluice/internal/testutil/testenv"
)

func TestMain(m *testing.M) { os.Exit(testenv.RunIsolated(m)) }

// fixture is one forge with the client that a CI job has. The steps of [TestContract] share the forge, because a real
// one starts slowly, so each step closes the pull requests that it opens.
type fixture struct {
	*testing.T
	*forgetest.Server
	client   forgetest.Client
	checkout *testenv.Checkout
}

// TestContract checks that the three clients behave identically.
func TestContract(t *testing.T) {
	steps := []struct {
		name string
		run  func(fixture)
	}{
		{"accounts", fixture.testAccounts},
		{"comments", fixture.testComments},
		{"issues", fixture.testIssues},
		{"pull requests", fixture.testPullRequests},
		{"reviews", fixture.testReviews},
		{"merges", fixture.testMerges},
		{"statuses", fixture.testStatuses},
		{"branches", fixture.testBranches},
		{"pull requests of a branch", fixture.testFindBranchPullRequest},
		{"checks", fixture.testLatestChecks},
		{"runs", fixture.testRuns},
		{"pagination", fixture.testPagination},
		{"jobs", fixture.testJobs},
		{"comment faults", fixture.testCommentFaults},
		{"creation faults", fixture.testCreationFaults},
		{"other faults", fixture.testOtherFaults},
		{"request count of a plan", fixture.testPlanRequestCount},
	}
	forgetest.RunOnEachForge(t, func(t *testing.T, server *forgetest.Server) {
		const job = "{runs-on: none, steps: [{run: 'true'}]}"
		checkout := server.CreateCheckout(map[string]string{
			".github/workflows/apply.yml": "on: workflow_dispatch\njobs: {apply: " + job + "}\n",
			".github/workflows/plan.yml":  "on: pull_request\njobs: {plan: " + job + "}\n",
		})
		server.UseJobToken()
		for _, step := range steps {
			// Skip the fault steps in short mode, because they wait for the clients' real retry delays.
			if testing.Short() && strings.HasSuffix(step.name, " faults") {
				continue
			}
			// The steps are not subtests, because a failure in server calls t.Fatal on this test.
			t.Log(step.name)
			step.run(fixture{T: t, Server: server, client: server.NewClient(server.Bot), checkout: checkout})
		}
	})
}

func (f fixture) testAccounts() {
	f.DrainRequests()
	for range 2 {
		f.expectEqual("GetCurrentUser", f.requireValue(f.client.GetCurrentUser(f.Context())), f.Bot.User)
	}
	f.expectEqual("request count of two GetCurrentUser calls", len(f.DrainRequests()), 1)

	adminClient := f.NewClient(f.GetAdmin())
	for user, expected := range map[forge.User]bool{
		f.Reviewer.User:           true,
		f.Reader.User:             false,
		{Login: f.Reviewer.Login}: true,
		{Login: "nobody"}:         false,
		{}:                        false,
		// The login has moved between the reader's and the reviewer's accounts.
		{ID: f.Reader.ID, Login: f.Reviewer.Login}: false,
	} {
		actual := f.requireValue(adminClient.CanWrite(f.Context(), user))
		f.expectEqual(fmt.Sprintf("CanWrite(%v)", user), actual, expected)
	}
	if f.Kind == forge.Forgejo {
		_, err := f.client.CanWrite(f.Context(), f.Reviewer.User)
		f.expectErrorIs("CanWrite with a job's token", err, forge.ErrForbidden)
	}

	const invalidToken = "not-a-valid-token"
	_, err := f.NewClient(forgetest.Account{Token: invalidToken}).GetCurrentUser(f.Context())
	f.expectErrorIs("GetCurrentUser with an invalid token", err, forge.ErrForbidden)
	f.expectErrorContains(err, "SLUICE_TOKEN")
	f.expectEqual("the error contains the token", strings.Contains(err.Error(), invalidToken), false)
}

func (f fixture) testBranches() {
	const branch = "sluice/lifecycle"
	_, err := f.client.GetBranch(f.Context(), branch)
	f.expectErrorIs("missing branch", err, forge.ErrNotFound)
	f.checkout.RunGit("push", f.GetCloneURL(f.Bot), "HEAD:refs/heads/"+branch)
	f.expectEqual("new branch", f.requireValue(f.client.GetBranch(f.Context(), branch)), forge.Branch{})
	f.ProtectBranch(branch)
	protected := f.requireValue(f.client.GetBranch(f.Context(), branch))
	f.expectEqual("protected branch", protected, forge.Branch{Protected: true})
}

// createPullRequest opens a pull request from the branch head to main. In a private repository, Gitea does not allow
// that with a job's token, so there it uses Author's.
func (f fixture) createPullRequest(head string, content forge.ThreadContent) forge.PullRequest {
	f.Helper()
	client := f.client
	if f.Kind == forge.Forgejo {
		client = f.NewClient(f.Author)
	}
	return f.requireValue(client.CreatePullRequest(f.Context(), head, "main", content))
}

func (f fixture) closePullRequest(pull forge.PullRequest) {
	f.Helper()
	f.requireNoError(f.client.EditPullRequest(f.Context(), pull.Number, forge.ThreadContent{Title: pull.Title}, false))
}

// createIssueThread opens an issue as Author.
func (f fixture) createIssueThread(title string) forge.Thread {
	f.Helper()
	issue := f.requireValue(f.NewClient(f.Author).CreateIssue(f.Context(), forge.ThreadContent{Title: title}))
	return forge.Thread{Number: issue.Number}
}

// pushEmptyCommit pushes an empty commit to the default branch and returns it.
func (f fixture) pushEmptyCommit() string {
	f.checkout.RunGit("fetch", "origin", "main")
	f.checkout.RunGit("checkout", "-B", "main", "FETCH_HEAD")
	return f.pushFiles(nil)
}

// pushFiles commits files on the checked-out branch, pushes it, and returns the commit.
func (f fixture) pushFiles(files map[string]string) string {
	f.checkout.WriteFiles(files)
	commit := f.checkout.Commit("Update the files")
	f.checkout.Push()
	return commit
}

func (f fixture) requireValue[T any](value T, err error) T {
	f.Helper()
	f.requireNoError(err)
	return value
}

func (f fixture) requireNoError(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f fixture) expectErrorIs(description string, actual, expected error) {
	f.Helper()
	if !errors.Is(actual, expected) {
		f.Errorf("%s: the error is %v, expected %v", description, actual, expected)
	}
}

func (f fixture) expectErrorContains(err error, substrings ...string) {
	f.Helper()
	for _, substring := range substrings {
		if err == nil || !strings.Contains(err.Error(), substring) {
			f.Errorf("the error is %v, expected one with %q", err, substring)
		}
	}
}

func (f fixture) expectEqual(description string, actual, expected any) {
	f.Helper()
	if diff := cmp.Diff(expected, actual, cmpopts.EquateEmpty()); diff != "" {
		f.Errorf("%s (-expected +actual):\n%s", description, diff)
	}
}

func (f fixture) expectRecent(description string, timestamp time.Time) {
	f.Helper()
	if age := time.Since(timestamp); age < 0 || age > time.Minute {
		f.Errorf("%s is %v, expected a time within the last minute", description, timestamp)
	}
}
