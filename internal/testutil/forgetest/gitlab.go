package forgetest

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/sluice-ci/sluice/forge"
)

// gitLabJobToken is the value of CI_JOB_TOKEN. It permits only git fetch.
const gitLabJobToken = "token-of-the-job"

// fakeGitLab implements the endpoints of GitLab's API that Sluice calls.
type fakeGitLab struct{ *fakeForge }

// StartGitLab starts a fake of GitLab's free tier, in which a push does not reset approvals.
func StartGitLab(t testing.TB) *Server {
	t.Helper()
	bot := forge.User{ID: 10, Login: "project_1_bot_5e1f", Bot: true}
	fake, server := startFakeForge(t, forge.GitLab, "/api/v4", bot)
	fakeGitLab{fake}.addRoutes()
	return server
}

func (g fakeGitLab) addRoutes() {
	g.addRoute("POST /api/graphql", g.handleGraphQL)
	g.addRoute("GET /api/v4/user", g.handleGetUser)
	g.addRoute("GET /api/v4/users", g.handleListUsers)
	for endpoint, handler := range map[string]apiHandler{
		"GET issues":                     g.handleListIssues,
		"POST issues":                    g.handleCreateIssue,
		"PUT issues/{number}":            g.requireWriteAccess(g.withIssue(g.handleEditThread)),
		"GET issues/{number}/notes":      g.withIssue(g.handleListNotes),
		"POST issues/{number}/notes":     g.withIssue(g.handleCreateNote),
		"PUT issues/{number}/notes/{id}": g.withIssue(g.handleEditNote),

		"GET merge_requests":                     g.handleListMergeRequests,
		"POST merge_requests":                    g.requireWriteAccess(g.handleCreateMergeRequest),
		"GET merge_requests/{number}":            g.withPullRequest(g.handleGetThread),
		"PUT merge_requests/{number}":            g.requireWriteAccess(g.withPullRequest(g.handleEditThread)),
		"GET merge_requests/{number}/notes":      g.withPullRequest(g.handleListNotes),
		"POST merge_requests/{number}/notes":     g.withPullRequest(g.handleCreateNote),
		"PUT merge_requests/{number}/notes/{id}": g.withPullRequest(g.handleEditNote),
		"GET merge_requests/{number}/approvals":  g.withPullRequest(g.handleGetApprovals),
		"GET merge_requests/{number}/reviewers":  g.withPullRequest(g.handleListReviewers),
		"GET merge_requests/{number}/versions":   g.withPullRequest(g.handleListVersions),
		"POST merge_requests/{number}/pipelines": g.requireWriteAccess(g.withPullRequest(g.handleRerunPipeline)),

		"POST pipeline":          g.requireWriteAccess(g.handleCreatePipeline),
		"POST statuses/{commit}": g.requireWriteAccess(g.handleCreateStatus),
		"GET members/all/{id}":   g.handleGetMember,

		"GET repository/branches/{branch}":               g.handleGetBranch,
		"GET repository/commits/{commit}/merge_requests": g.handleListCommitMergeRequests,
		"GET repository/commits/{commit}/statuses":       g.handleListStatuses,
	} {
		method, path, _ := strings.Cut(endpoint, " ")
		g.addRoute(method+" /api/v4/projects/{project}/"+path, g.withProject(handler))
	}
}

// withProject wraps handler with what GitLab does for every project endpoint: it checks the project's path, and
// validates and normalizes Markdown fields. It also records the quick actions in Bot's Markdown.
func (g fakeGitLab) withProject(handler apiHandler) apiHandler {
	return func(request *apiRequest) apiResponse {
		if request.PathValue("project") != Repository {
			return respondError(http.StatusNotFound, "404 Project Not Found")
		}
		// The description of a commit status is not Markdown.
		isStatus := request.PathValue("commit") != ""
		for _, markdown := range []*string{request.input.Body, request.input.Description} {
			if markdown == nil || isStatus {
				continue
			}
			if len(*markdown) > 1_000_000 {
				return respondError(http.StatusBadRequest, "is too long (maximum is 1000000 characters)")
			}
			*markdown = strings.TrimRight(strings.ReplaceAll(*markdown, "\r", ""), " \t\n")
			if request.account == g.Bot {
				g.quickActions = append(g.quickActions, findQuickActions(*markdown)...)
			}
		}
		return handler(request)
	}
}

// findQuickActions returns the lines of markdown that start with a slash and are outside code fences.
func findQuickActions(markdown string) (quickActions []string) {
	openFence := ""
	for line := range strings.SplitSeq(markdown, "\n") {
		trimmed := strings.TrimSpace(line)
		switch {
		case openFence != "":
			if strings.HasPrefix(trimmed, openFence) && strings.Trim(trimmed, openFence[:1]) == "" {
				openFence = ""
			}
		case strings.HasPrefix(trimmed, "```") || strings.HasPrefix(trimmed, "~~~"):
			infoString := strings.TrimLeft(trimmed, trimmed[:1])
			openFence = strings.TrimSuffix(trimmed, infoString)
		case strings.HasPrefix(line, "/"):
			quickActions = append(quickActions, line)
		}
	}
	return quickActions
}

func (g fakeGitLab) handleGetUser(request *apiRequest) apiResponse {
	return respondOK(g.renderUser(request.account))
}

func (g fakeGitLab) handleListUsers(request *apiRequest) apiResponse {
	if account, found := g.findAccountByLogin(request.FormValue("username")); found {
		return respondOK([]jsonObject{g.renderUser(account)})
	}
	return respondOK([]jsonObject{})
}

func (g fakeGitLab) handleGetMember(request *apiRequest) apiResponse {
	const reporterLevel, developerLevel = 20, 30
	account, found := g.findAccountByID(request.getPathInt("id"))
	if !found {
		return respondNotFound()
	}
	member := g.renderUser(account)
	member["access_level"] = developerLevel
	if account == g.Reader {
		member["access_level"] = reporterLevel
	}
	return respondOK(member)
}

func (g fakeGitLab) handleListIssues(request *apiRequest) apiResponse {
	authorID := request.FormValue("author_id")
	issues := filterItems(g.threads, func(thread *fakeThread) bool {
		return !thread.isPullRequest() && thread.isOpen && (authorID == "" || authorID == fmt.Sprint(thread.author.ID))
	})
	return respondPage(request, orderItems(issues, request.FormValue("sort")), g.renderThread)
}

func (g fakeGitLab) handleListMergeRequests(request *apiRequest) apiResponse {
	state := cmp.Or(request.FormValue("state"), "all")
	pulls := g.filterPullRequests(state, request.FormValue("source_branch"), request.FormValue("target_branch"))
	return respondPage(request, pulls, g.renderThread)
}

func (g fakeGitLab) handleCreateIssue(request *apiRequest) apiResponse {
	return g.createThread(request, nil)
}

func (g fakeGitLab) handleCreateMergeRequest(request *apiRequest) apiResponse {
	head, base := request.input.SourceBranch, request.input.TargetBranch
	if !g.canOpenPullRequest(head, base) {
		return respondError(http.StatusConflict, "a branch is missing, or another open merge request already exists")
	}
	return g.createThread(request, &fakePullRequest{headBranch: head, baseBranch: base})
}

// createThread creates a merge request, or an issue if pull is nil.
func (g fakeGitLab) createThread(request *apiRequest, pull *fakePullRequest) apiResponse {
	input := request.input
	if derefString(input.Title) == "" {
		return respondError(http.StatusBadRequest, "title is missing")
	}
	thread := g.addThread(request.account, *input.Title, derefString(input.Description), pull)
	thread.labels = strings.FieldsFunc(input.Labels, func(character rune) bool { return character == ',' })
	for _, id := range input.AssigneeIDs {
		if account, found := g.findAccountByID(id); found {
			thread.assignees = append(thread.assignees, account.Login)
		}
	}
	return respondCreated(g.renderThread(thread))
}

func (g fakeGitLab) handleGetThread(_ *apiRequest, thread *fakeThread) apiResponse {
	return respondOK(g.renderThread(thread))
}

func (g fakeGitLab) handleEditThread(request *apiRequest, thread *fakeThread) apiResponse {
	setIfPresent(&thread.title, request.input.Title)
	setIfPresent(&thread.body, request.input.Description)
	if request.input.StateEvent != "" {
		thread.isOpen = request.input.StateEvent == "reopen"
	}
	return respondOK(g.renderThread(thread))
}

func (g fakeGitLab) handleListNotes(request *apiRequest, thread *fakeThread) apiResponse {
	return respondPage(request, orderItems(thread.comments, request.FormValue("sort")), g.renderNote)
}

func (g fakeGitLab) handleCreateNote(request *apiRequest, thread *fakeThread) apiResponse {
	note := g.addComment(thread, request.account, derefString(request.input.Body))
	return respondCreated(g.renderNote(note))
}

func (g fakeGitLab) handleEditNote(request *apiRequest, thread *fakeThread) apiResponse {
	note, found := request.findRequestedComment(thread)
	if !found {
		return respondNotFound()
	}
	if !g.editComment(request, note) {
		return respondForbidden()
	}
	return respondOK(g.renderNote(note))
}

func (g fakeGitLab) handleGetApprovals(_ *apiRequest, pull *fakeThread) apiResponse {
	approvals := filterItems(pull.listCurrentReviews(), func(review *fakeReview) bool { return review.isApproval })
	renderApproval := func(review *fakeReview) jsonObject {
		return jsonObject{"user": g.renderUser(review.author), "approved_at": review.submittedAt}
	}
	return respondOK(jsonObject{"approved_by": renderItems(approvals, renderApproval)})
}

func (g fakeGitLab) handleListReviewers(request *apiRequest, pull *fakeThread) apiResponse {
	return respondPage(request, pull.listCurrentReviews(), func(review *fakeReview) jsonObject {
		state := "requested_changes"
		if review.isApproval {
			state = "approved"
		}
		return jsonObject{"user": g.renderUser(review.author), "state": state}
	})
}

func (g fakeGitLab) handleListVersions(request *apiRequest, pull *fakeThread) apiResponse {
	return respondPage(request, reverseItems(pull.versions), func(version headVersion) jsonObject {
		return jsonObject{"id": version.id, "head_commit_sha": version.commit, "created_at": version.createdAt}
	})
}

func (g fakeGitLab) renderUser(account Account) jsonObject {
	return jsonObject{"id": account.ID, "username": account.Login, "state": "active"}
}

func (g fakeGitLab) renderNote(note *fakeComment) jsonObject {
	return jsonObject{
		"id":         note.id,
		"body":       note.body,
		"author":     g.renderUser(note.author),
		"system":     note.isSystemNote,
		"created_at": note.createdAt,
		"updated_at": cmp.Or(note.editedAt, note.createdAt),
	}
}

func (g fakeGitLab) renderThread(thread *fakeThread) jsonObject {
	rendered := jsonObject{
		// The global ID differs from the number in the project, so a client that confuses them fails.
		"id":          5000 + thread.number,
		"iid":         thread.number,
		"title":       thread.title,
		"description": thread.body,
		"author":      g.renderUser(thread.author),
		"state":       "closed",
		"web_url":     fmt.Sprintf("%s/-/issues/%d", g.webURL, thread.number),
	}
	if thread.isOpen {
		rendered["state"] = "opened"
	}
	if !thread.isPullRequest() {
		return rendered
	}
	rendered["web_url"] = fmt.Sprintf("%s/-/merge_requests/%d", g.webURL, thread.number)
	rendered["source_branch"] = thread.headBranch
	rendered["target_branch"] = thread.baseBranch
	rendered["source_project_id"] = 1
	rendered["target_project_id"] = 1
	rendered["sha"] = thread.getHead()
	rendered["merge_commit_sha"] = thread.mergeCommit
	rendered["squash_commit_sha"] = thread.squashCommit
	if !thread.mergedAt.IsZero() {
		rendered["state"] = "merged"
		rendered["merged_at"] = thread.mergedAt
	}
	return rendered
}
