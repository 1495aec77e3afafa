// Package forgetest lets one test run against all three forges. It is for tests only.
//
// Gitea is the real server. GitHub and GitLab are fakes that implement their documented behaviour and also serve the
// git repository. The methods of [Server] simulate users and CI jobs in the same way on each:
//
//	forgetest.RunOnEachForge(t, func(t *testing.T, server *forgetest.Server) {
//		checkout := server.CreateCheckout(files)
//		pull := server.ProposeChange(checkout, "resize", changedFiles)
//		planJob := server.NewPullRequestJob(pull.Number) // Run sluice in planJob.Dir with planJob.Env.
//		server.ApprovePullRequest(server.Reviewer, pull.Number)
//		applyJob := server.NewPushJob(server.MergePullRequest(pull.Number, forgetest.Squash))
//	})
//
// If a method of [Server] fails, it fails the test.
package forgetest

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync"
	"testing"

	"github.com/sluice-ci/sluice/forge"
)

// Every forge has this private repository, which is initially empty.
const (
	Repository    = "platform/infra"
	DefaultBranch = "main"
)

// Account is a user of the forge. Its email address in commits is LOGIN@example.invalid.
type Account struct {
	forge.User
	Token string
}

// Accounts are the users that every forge has. All except Reader have write access.
type Accounts struct {
	// Bot is the account of CI jobs: a job's token on GitHub, and a project token on GitLab. On Gitea it is an
	// ordinary user until [Server.UseJobToken] is called.
	Bot                                      Account
	Author, Reviewer, SecondReviewer, Reader Account
}

// Server is a running forge with one repository.
type Server struct {
	Accounts
	Kind forge.Kind
	// URL has no trailing slash. API requests to it are recorded, and are subject to [Server.InjectFault].
	URL, APIURL string

	t       testing.TB
	backend backend

	mu       sync.Mutex
	requests []string
	faults   []*Fault
	runCount int
}

// backend is a forge implementation. Its methods are the user actions and queries that Sluice's clients lack.
type backend interface {
	http.Handler
	submitReview(reviewer Account, number int, isApproval bool)
	dismissReview(reviewer Account, number int)
	mergePullRequest(number int, style MergeStyle) (baseTip string)
	protectBranch(branch string)
	getLabelsAndAssignees(thread forge.Thread) (labels, assignees []string)
	listStartedRuns() []StartedRun
}

// startServer serves backend on a loopback address, with its API at apiPath.
func startServer(t testing.TB, kind forge.Kind, apiPath string, accounts Accounts, backend backend) *Server {
	server := &Server{Accounts: accounts, Kind: kind, t: t, backend: backend}
	httpServer := httptest.NewServer(http.HandlerFunc(server.interceptRequest))
	t.Cleanup(httpServer.Close)
	server.URL, server.APIURL = httpServer.URL, httpServer.URL+apiPath
	return server
}

// RunOnEachForge runs test in a parallel subtest for each forge.
func RunOnEachForge(t *testing.T, test func(*testing.T, *Server)) {
	for name, startForge := range map[string]func(testing.TB) *Server{
		"github": StartGitHub, "gitlab": StartGitLab, "gitea": StartGitea,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, startForge(t))
		})
	}
}

// GetConfig returns the configuration of a client that authenticates as account.
func (s *Server) GetConfig(account Account) forge.Config {
	return forge.Config{APIURL: s.APIURL, Repository: Repository, Token: account.Token}
}

// GetCloneURL returns the repository's git URL, with the token of account as the password.
func (s *Server) GetCloneURL(account Account) string {
	cloneURL := s.requireValue(url.Parse(s.getOriginURL()))
	cloneURL.User = url.UserPassword("x-access-token", account.Token)
	return cloneURL.String()
}

// getOriginURL returns the repository's git URL without credentials.
func (s *Server) getOriginURL() string { return s.URL + "/" + Repository + ".git" }

// requireValue returns value, or fails the test if err is not nil.
func (s *Server) requireValue[T any](value T, err error) T {
	s.t.Helper()
	requireNoError(s.t, err)
	return value
}

func requireNoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// jsonObject is a request or response body. The fakes do not use the client libraries' types, so that a wrong field
// name in a library makes a test fail.
type jsonObject = map[string]any
