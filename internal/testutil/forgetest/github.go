package forgetest

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/sluice-ci/sluice/forge"
)

// fakeGitHub implements the endpoints of GitHub's API that Sluice calls.
type fakeGitHub struct {
	*fakeForge
	// runs has the workflow runs that a client has listed, by ID.
	runs map[int64]StartedRun
}

// StartGitHub starts a fake GitHub, with the API paths of GitHub Enterprise Server.
func StartGitHub(t testing.TB) *Server {
	t.Helper()
	bot := forge.User{ID: 41898282, Login: "github-actions[bot]", Bot: true}
	fake, server := startFakeForge(t, forge.GitHub, "/api/v3", bot)
	fakeGitHub{fakeForge: fake, runs: map[int64]StartedRun{}}.addRoutes()
	return server
}

func (g fakeGitHub) addRoutes() {
	g.addRoute("POST /api/graphql", g.handleGraphQL)
	g.addRoute("GET /api/v3/user", g.handleGetUser)
	for endpoint, handler := range map[string]apiHandler{
		"GET issues":                     g.handleListIssues,
		"POST issues":                    g.handleCreateIssue,
		"PATCH issues/{number}":          g.requireWriteAccess(g.withAnyThread(g.handleEditThread)),
		"POST issues/{number}/comments":  g.withAnyThread(g.handleCreateComment),
		"PATCH issues/comments/{id}":     g.handleEditComment,
		"POST issues/{number}/labels":    g.requireWriteAccess(g.withAnyThread(g.handleAddLabels)),
		"POST issues/{number}/assignees": g.requireWriteAccess(g.withAnyThread(g.handleAddAssignees)),

		"GET pulls":                  g.handleListPullRequests,
		"POST pulls":                 g.handleCreatePullRequest,
		"GET pulls/{number}":         g.withPullRequest(g.handleGetThread),
		"PATCH pulls/{number}":       g.requireWriteAccess(g.withPullRequest(g.handleEditThread)),
		"GET pulls/{number}/reviews": g.withPullRequest(g.handleListReviews),

		"GET collaborators/{login}/permission": g.handleGetPermission,
		"GET branches/{branch...}":             g.handleGetBranch,

		"GET commits/{commit}":            g.withCommit(g.handleGetCommit),
		"GET commits/{commit}/pulls":      g.withCommit(g.handleListCommitPullRequests),
		"GET commits/{commit}/statuses":   g.withCommit(g.handleListStatuses),
		"GET commits/{commit}/check-runs": g.withCommit(g.handleListCheckRuns),
		"POST statuses/{commit}":          g.requireWriteAccess(g.withCommit(g.handleCreateStatus)),
		"GET compare/{range}":             g.handleCompareCommits,

		"POST actions/workflows/{file}/dispatches": g.requireWriteAccess(g.handleDispatchWorkflow),
		"GET actions/workflows/{file}/runs":        g.handleListRuns,
		"POST actions/runs/{id}/rerun":             g.requireWriteAccess(g.handleRerunWorkflow),
	} {
		method, path, _ := strings.Cut(endpoint, " ")
		g.addRoute(method+" /api/v3/repos/"+Repository+"/"+path, func(request *apiRequest) apiResponse {
			if utf8.RuneCountInString(derefString(request.input.Body)) > 65_536 {
				return respondValidationError("body is too long (maximum is 65536 characters)")
			}
			return handler(request)
		})
	}
}

func respondValidationError(message string) apiResponse {
	body := jsonObject{"message": "Validation Failed", "errors": []jsonObject{{"code": "custom", "message": message}}}
	return apiResponse{http.StatusUnprocessableEntity, body}
}

func (g fakeGitHub) handleGetUser(request *apiRequest) apiResponse {
	if request.account == g.Bot {
		return respondError(http.StatusForbidden, "Resource not accessible by integration")
	}
	return respondOK(renderGitHubUser(request.account.User))
}

func (g fakeGitHub) handleGetPermission(request *apiRequest) apiResponse {
	account, found := g.findAccountByLogin(request.PathValue("login"))
	if !found {
		return respondNotFound()
	}
	permission := "write"
	switch account {
	case g.Reader:
		permission = "read"
	case g.Bot:
		permission = "none"
	}
	return respondOK(jsonObject{"permission": permission, "user": renderGitHubUser(account.User)})
}

// handleListIssues responds with a page of the open issues. The list includes pull requests, as it does on GitHub.
func (g fakeGitHub) handleListIssues(request *apiRequest) apiResponse {
	creator := request.FormValue("creator")
	threads := filterItems(g.threads, func(thread *fakeThread) bool {
		return thread.isOpen && (creator == "" || thread.author.Login == creator)
	})
	return respondPage(request, orderItems(threads, request.FormValue("direction")), g.renderThread)
}

func (g fakeGitHub) handleCreateIssue(request *apiRequest) apiResponse {
	title := derefString(request.input.Title)
	if title == "" {
		return respondValidationError("title is missing")
	}
	issue := g.addThread(request.account, title, derefString(request.input.Body), nil)
	return respondCreated(g.renderThread(issue))
}

// handleListPullRequests responds with a page of the pull requests that match the state, head and base parameters. Like
// GitHub, it ignores a head parameter without the "OWNER:" prefix.
func (g fakeGitHub) handleListPullRequests(request *apiRequest) apiResponse {
	_, head, _ := strings.Cut(request.FormValue("head"), ":")
	pulls := g.filterPullRequests(request.FormValue("state"), head, request.FormValue("base"))
	return respondPage(request, pulls, g.renderThread)
}

func (g fakeGitHub) handleCreatePullRequest(request *apiRequest) apiResponse {
	input := request.input
	if !g.canOpenPullRequest(input.Head, input.Base) {
		return respondValidationError("a branch is missing, or a pull request already exists")
	}
	branches := &fakePullRequest{headBranch: input.Head, baseBranch: input.Base}
	pull := g.addThread(request.account, derefString(input.Title), derefString(input.Body), branches)
	return respondCreated(g.renderThread(pull))
}

func (g fakeGitHub) handleGetThread(_ *apiRequest, thread *fakeThread) apiResponse {
	return respondOK(g.renderThread(thread))
}

func (g fakeGitHub) handleEditThread(request *apiRequest, thread *fakeThread) apiResponse {
	setIfPresent(&thread.title, request.input.Title)
	setIfPresent(&thread.body, request.input.Body)
	if request.input.State != "" {
		thread.isOpen = request.input.State == "open"
	}
	return respondOK(g.renderThread(thread))
}

func (g fakeGitHub) handleAddLabels(request *apiRequest, thread *fakeThread) apiResponse {
	thread.labels = append(thread.labels, request.input.array...)
	return respondOK(renderItems(thread.labels, func(name string) jsonObject { return jsonObject{"name": name} }))
}

// handleAddAssignees assigns the requested logins to thread. Like GitHub, it ignores unknown logins.
func (g fakeGitHub) handleAddAssignees(request *apiRequest, thread *fakeThread) apiResponse {
	for _, login := range request.input.Assignees {
		if account, found := g.findAccountByLogin(login); found {
			thread.assignees = append(thread.assignees, account.Login)
		}
	}
	return respondCreated(g.renderThread(thread))
}

func (g fakeGitHub) handleCreateComment(request *apiRequest, thread *fakeThread) apiResponse {
	comment := g.addComment(thread, request.account, derefString(request.input.Body))
	return respondCreated(g.renderComment(thread, comment))
}

func (g fakeGitHub) handleEditComment(request *apiRequest) apiResponse {
	for _, thread := range g.threads {
		comment, found := request.findRequestedComment(thread)
		if !found {
			continue
		}
		if !g.editComment(request, comment) {
			return respondForbidden()
		}
		return respondOK(g.renderComment(thread, comment))
	}
	return respondNotFound()
}

func (g fakeGitHub) handleListReviews(request *apiRequest, pull *fakeThread) apiResponse {
	return respondPage(request, pull.reviews, g.renderReview)
}

func (g fakeGitHub) getThreadURL(thread *fakeThread) string {
	if thread.isPullRequest() {
		return fmt.Sprintf("%s/pull/%d", g.webURL, thread.number)
	}
	return fmt.Sprintf("%s/issues/%d", g.webURL, thread.number)
}

func (g fakeGitHub) getCommentURL(thread *fakeThread, comment *fakeComment) string {
	return fmt.Sprintf("%s#issuecomment-%d", g.getThreadURL(thread), comment.id)
}

func (g fakeGitHub) renderThread(thread *fakeThread) jsonObject {
	rendered := jsonObject{
		"number":   thread.number,
		"title":    thread.title,
		"body":     thread.body,
		"user":     renderGitHubUser(thread.author.User),
		"state":    "closed",
		"html_url": g.getThreadURL(thread),
	}
	if thread.isOpen {
		rendered["state"] = "open"
	}
	if thread.isPullRequest() {
		repository := renderGitHubRepository(false)
		rendered["pull_request"] = jsonObject{"html_url": g.getThreadURL(thread)}
		rendered["head"] = jsonObject{"ref": thread.headBranch, "sha": thread.getHead(), "repo": repository}
		rendered["base"] = jsonObject{"ref": thread.baseBranch, "repo": repository}
		rendered["merged_at"] = renderOptionalTime(thread.mergedAt)
		rendered["merge_commit_sha"] = thread.mergeCommit
	}
	return rendered
}

func (g fakeGitHub) renderComment(thread *fakeThread, comment *fakeComment) jsonObject {
	return jsonObject{
		"id":         comment.id,
		"body":       comment.body,
		"user":       renderGitHubUser(comment.author.User),
		"created_at": comment.createdAt,
		"html_url":   g.getCommentURL(thread, comment),
	}
}

func (g fakeGitHub) renderReview(review *fakeReview) jsonObject {
	state := "CHANGES_REQUESTED"
	if review.isDismissed {
		state = "DISMISSED"
	} else if review.isApproval {
		state = "APPROVED"
	}
	return jsonObject{
		"id":           review.id,
		"user":         renderGitHubUser(review.author.User),
		"state":        state,
		"commit_id":    review.commit,
		"submitted_at": review.submittedAt,
		"html_url":     fmt.Sprintf("%s/pull#pullrequestreview-%d", g.webURL, review.id),
	}
}

// renderGitHubRepository returns the JSON of [Repository], or of a fork of it.
func renderGitHubRepository(isFork bool) jsonObject {
	if isFork {
		return jsonObject{"id": 2, "full_name": "outsider/infra", "fork": true, "default_branch": DefaultBranch}
	}
	return jsonObject{"id": 1, "full_name": Repository, "fork": false, "default_branch": DefaultBranch}
}

func renderGitHubUser(user forge.User) jsonObject {
	return jsonObject{"id": user.ID, "login": user.Login, "type": getGitHubUserType(user)}
}

func getGitHubUserType(user forge.User) string {
	if user.Bot {
		return "Bot"
	}
	return "User"
}
