package forgetest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/testutil/testenv"
)

// giteaRepositoryPath is the API path of [Repository].
const giteaRepositoryPath = "/repos/" + Repository

// giteaBackend controls a real Gitea through its API. Its Handler is a reverse proxy to that Gitea.
type giteaBackend struct {
	http.Handler
	*testenv.GiteaServer
	server *Server
	owner  testenv.Account
}

// StartGitea starts a real Gitea, which substitutes for Forgejo.
func StartGitea(t testing.TB) *Server {
	t.Helper()
	gitea := &giteaBackend{GiteaServer: testenv.StartGitea(t)}
	giteaURL, err := url.Parse(gitea.URL)
	requireNoError(t, err)
	gitea.Handler = httputil.NewSingleHostReverseProxy(giteaURL)
	owner, name, _ := strings.Cut(Repository, "/")
	gitea.owner = gitea.CreateUser(owner)
	gitea.createRepository(name, true)
	createCollaborator := func(login, permission string) Account {
		account := gitea.CreateUser(login)
		gitea.addCollaborator(Repository, login, permission)
		return Account{ID: account.ID, Login: login, Token: account.Token}
	}
	accounts := Accounts{
		Bot:            createCollaborator("bot", "write"),
		Author:         createCollaborator("author", "write"),
		Reviewer:       createCollaborator("reviewer", "write"),
		SecondReviewer: createCollaborator("second-reviewer", "write"),
		Reader:         createCollaborator("reader", "read"),
	}
	gitea.server = startServer(t, forge.Forgejo, "/api/v1", accounts, gitea)
	return gitea.server
}

// CreateRepository creates another repository of [Repository]'s owner, with files as its first commit. It returns the
// repository's URL without credentials, and Author's checkout. It grants the current Bot read access, so call it before
// [Server.UseJobToken] replaces Bot. It fails the test on any forge other than Gitea.
func (s *Server) CreateRepository(name string, isPrivate bool, files map[string]string) (string, *testenv.Checkout) {
	s.t.Helper()
	gitea, isGitea := s.backend.(*giteaBackend)
	if !isGitea {
		s.t.Fatalf("cannot create the repository %q: the fake %s hosts only %s", name, s.Kind, Repository)
	}
	repository := gitea.owner.Login + "/" + name
	gitea.createRepository(name, isPrivate)
	gitea.addCollaborator(repository, s.Author.Login, "write")
	gitea.addCollaborator(repository, s.Bot.Login, "read")
	cloneURL := strings.Replace(s.GetCloneURL(s.Author), Repository, repository, 1)
	return s.URL + "/" + repository + ".git", testenv.NewCheckoutWithOrigin(s.t, cloneURL, files)
}

func (g *giteaBackend) createRepository(name string, isPrivate bool) {
	settings := jsonObject{"name": name, "private": isPrivate, "default_branch": DefaultBranch}
	g.CallAPI(g.owner, http.MethodPost, "/user/repos", settings, nil)
}

func (g *giteaBackend) addCollaborator(repository, login, permission string) {
	path := "/repos/" + repository + "/collaborators/" + login
	g.CallAPI(g.owner, http.MethodPut, path, jsonObject{"permission": permission}, nil)
}

// GetAdmin returns an account that can query other users' permissions: the repository's owner on Gitea, and Bot on the
// other forges.
func (s *Server) GetAdmin() Account {
	if gitea, isGitea := s.backend.(*giteaBackend); isGitea {
		return Account{ID: gitea.owner.ID, Login: gitea.owner.Login, Token: gitea.owner.Token}
	}
	return s.Bot
}

// UseJobToken replaces Bot, on Gitea, with the account and token of a real job. Call it after [Server.CreateCheckout].
// On the other forges it does nothing, because Bot already has a job's permissions.
func (s *Server) UseJobToken() {
	s.t.Helper()
	gitea, isGitea := s.backend.(*giteaBackend)
	if !isGitea {
		return
	}
	const workflow = "on: push\njobs: {hold: {runs-on: token, steps: [{run: 'true'}]}}\n"
	checkout := testenv.NewCheckout(s.t, map[string]string{".gitea/workflows/token.yml": workflow})
	checkout.RunGit("push", s.GetCloneURL(s.Author), "HEAD:refs/heads/job-token")
	s.Bot = Account{ID: -2, Login: "gitea-actions", Bot: true, Token: gitea.fetchJobToken("token")}
}

// runnerCredentials authenticate a registered runner.
type runnerCredentials struct{ UUID, Token string }

// fetchJobToken registers a runner with label, takes a queued job as that runner, and returns the job's token.
func (g *giteaBackend) fetchJobToken(label string) string {
	var registration struct{ Token string }
	g.CallAPI(g.owner, http.MethodPost, giteaRepositoryPath+"/actions/runners/registration-token", nil, &registration)
	var registered struct{ Runner runnerCredentials }
	runner := jsonObject{"name": "tests", "token": registration.Token, "labels": []string{label}}
	g.callRunnerService(runnerCredentials{}, "Register", runner, &registered)
	var fetched struct {
		Task struct{ Context struct{ Token string } }
	}
	g.server.waitUntil("a queued job", func() bool {
		g.callRunnerService(registered.Runner, "FetchTask", jsonObject{}, &fetched)
		return fetched.Task.Context.Token != ""
	})
	return fetched.Task.Context.Token
}

// callRunnerService calls method of Gitea's runner protocol with input, and decodes the response into result.
func (g *giteaBackend) callRunnerService(runner runnerCredentials, method string, input jsonObject, result any) {
	t := g.server.t
	t.Helper()
	methodURL := g.URL + "/api/actions/runner.v1.RunnerService/" + method
	body := bytes.NewReader(g.server.requireValue(json.Marshal(input)))
	request := g.server.requireValue(http.NewRequestWithContext(t.Context(), http.MethodPost, methodURL, body))
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("X-Runner-Uuid", runner.UUID)
	request.Header.Set("X-Runner-Token", runner.Token)
	response, err := http.DefaultClient.Do(request)
	requireNoError(t, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		t.Fatalf("POST %s: %s", methodURL, response.Status)
	}
	requireNoError(t, json.NewDecoder(response.Body).Decode(result))
}

func getGiteaPullPath(number int) string {
	return fmt.Sprintf("%s/pulls/%d", giteaRepositoryPath, number)
}

func (g *giteaBackend) submitReview(reviewer Account, number int, isApproval bool) {
	event := "REQUEST_CHANGES"
	if isApproval {
		event = "APPROVED"
	}
	review := jsonObject{"event": event, "body": "Reviewed.", "commit_id": g.server.GetPullRequest(number).Head}
	g.CallAPI(testenv.Account{Token: reviewer.Token}, http.MethodPost, getGiteaPullPath(number)+"/reviews", review, nil)
}

func (g *giteaBackend) dismissReview(reviewer Account, number int) {
	reviewsPath := getGiteaPullPath(number) + "/reviews"
	var reviews []struct {
		ID   int64
		User struct{ ID int64 }
	}
	g.CallAPI(g.owner, http.MethodGet, reviewsPath, nil, &reviews)
	for _, review := range slices.Backward(reviews) {
		if review.User.ID == reviewer.ID {
			dismissalsPath := fmt.Sprintf("%s/%d/dismissals", reviewsPath, review.ID)
			g.CallAPI(g.owner, http.MethodPost, dismissalsPath, jsonObject{"message": "Withdrawn."}, nil)
			return
		}
	}
}

func (g *giteaBackend) mergePullRequest(number int, style MergeStyle) (baseTip string) {
	g.server.waitForHeadRef(g.server.GetPullRequest(number))
	author, pullPath := testenv.Account{Token: g.server.Author.Token}, getGiteaPullPath(number)
	g.server.waitUntil("the merge", func() bool {
		status, body := g.SendRequest(author, http.MethodPost, pullPath+"/merge", jsonObject{"Do": style})
		if status != http.StatusOK && !strings.Contains(string(body), "try again later") {
			g.server.t.Fatalf("merging pull request %d: %d %s", number, status, body)
		}
		return status == http.StatusOK
	})
	var merged struct {
		Commit string `json:"merge_commit_sha"`
	}
	g.CallAPI(g.owner, http.MethodGet, pullPath, nil, &merged)
	return merged.Commit
}

func (g *giteaBackend) protectBranch(branch string) {
	rule := jsonObject{"rule_name": branch, "enable_push": true}
	g.CallAPI(g.owner, http.MethodPost, giteaRepositoryPath+"/branch_protections", rule, nil)
}

func (g *giteaBackend) getLabelsAndAssignees(thread forge.Thread) (labels, assignees []string) {
	var issue struct {
		Labels    []struct{ Name string }
		Assignees []struct{ Login string }
	}
	g.CallAPI(g.owner, http.MethodGet, fmt.Sprintf("%s/issues/%d", giteaRepositoryPath, thread.Number), nil, &issue)
	for _, label := range issue.Labels {
		labels = append(labels, label.Name)
	}
	for _, assignee := range issue.Assignees {
		assignees = append(assignees, assignee.Login)
	}
	return labels, assignees
}

func (g *giteaBackend) listStartedRuns() []StartedRun {
	var response struct {
		Runs []struct {
			Path   string
			Branch string `json:"head_branch"`
		} `json:"workflow_runs"`
	}
	g.CallAPI(g.owner, http.MethodGet, giteaRepositoryPath+"/actions/runs?event=workflow_dispatch", nil, &response)
	var startedRuns []StartedRun
	for _, run := range slices.Backward(response.Runs) {
		op, _, _ := strings.Cut(run.Path, ".yml@")
		startedRuns = append(startedRuns, StartedRun{Op: op, Branch: run.Branch})
	}
	return startedRuns
}
