package forgetest

import (
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"
)

// withCommit wraps handler so that it receives the commit ID that the path's {commit} resolves to.
func (g fakeGitHub) withCommit(handler func(request *apiRequest, commit string) apiResponse) apiHandler {
	return func(request *apiRequest) apiResponse {
		revision := request.PathValue("commit")
		commit := g.repo.resolveCommit(revision)
		if commit == "" {
			return respondError(http.StatusUnprocessableEntity, "No commit found for SHA: "+revision)
		}
		return handler(request, commit)
	}
}

func (g fakeGitHub) handleGetCommit(_ *apiRequest, commit string) apiResponse {
	return respondOK(g.renderCommit(commit))
}

func (g fakeGitHub) renderCommit(commit string) jsonObject {
	parents := strings.Fields(g.repo.tryGit("log", "-1", "--format=%P", commit))
	renderParent := func(parent string) jsonObject { return jsonObject{"sha": parent} }
	return jsonObject{"sha": commit, "parents": renderItems(parents, renderParent)}
}

func (g fakeGitHub) handleListCommitPullRequests(request *apiRequest, commit string) apiResponse {
	pulls := filterItems(g.listPullRequests(), func(pull *fakeThread) bool {
		return slices.Contains(pull.branchCommits, commit) || slices.Contains(pull.mergedCommits, commit) ||
			pull.mergeCommit == commit
	})
	return respondPage(request, pulls, g.renderThread)
}

func (g fakeGitHub) handleCompareCommits(request *apiRequest) apiResponse {
	base, head, _ := strings.Cut(request.PathValue("range"), "...")
	ahead, behind := g.repo.listCommits(base, head), g.repo.listCommits(head, base)
	status := "identical"
	switch {
	case len(ahead) > 0 && len(behind) > 0:
		status = "diverged"
	case len(ahead) > 0:
		status = "ahead"
	case len(behind) > 0:
		status = "behind"
	}
	return respondOK(jsonObject{
		"status":    status,
		"ahead_by":  len(ahead),
		"behind_by": len(behind),
		"commits":   renderItems(ahead, g.renderCommit),
	})
}

func (g fakeGitHub) handleCreateStatus(request *apiRequest, commit string) apiResponse {
	input := request.input
	if utf8.RuneCountInString(derefString(input.Description)) > 140 {
		return respondValidationError("description is too long (maximum is 140 characters)")
	}
	if !slices.Contains([]string{"error", "failure", "pending", "success"}, input.State) {
		return respondValidationError("state is not included in the list")
	}
	status := &fakeStatus{
		id:          g.allocateID(),
		author:      request.account,
		name:        input.Context,
		state:       input.State,
		description: derefString(input.Description),
		url:         input.TargetURL,
		createdAt:   g.getTimestamp(),
	}
	g.statuses[commit] = append(g.statuses[commit], status)
	return respondCreated(g.renderStatus(status))
}

func (g fakeGitHub) handleListStatuses(request *apiRequest, commit string) apiResponse {
	return respondPage(request, reverseItems(g.statuses[commit]), g.renderStatus)
}

func (g fakeGitHub) renderStatus(status *fakeStatus) jsonObject {
	return jsonObject{
		"id":          status.id,
		"context":     status.name,
		"state":       status.state,
		"description": status.description,
		"target_url":  status.url,
		"created_at":  status.createdAt,
		"creator":     renderGitHubUser(status.author.User),
	}
}

func (g fakeGitHub) handleListCheckRuns(request *apiRequest, commit string) apiResponse {
	runs := g.checkRuns[commit]
	page := respondPage(request, reverseItems(runs), func(run *fakeStatus) jsonObject {
		return jsonObject{
			"id":           run.id,
			"name":         run.name,
			"status":       "completed",
			"conclusion":   run.state,
			"completed_at": run.createdAt,
		}
	})
	return respondOK(jsonObject{"total_count": len(runs), "check_runs": page.body})
}

// readWorkflow returns the content of the workflow file at ref, or "".
func (g fakeGitHub) readWorkflow(ref, file string) string {
	return g.repo.tryGit("cat-file", "blob", ref+":.github/workflows/"+file)
}

func (g fakeGitHub) handleDispatchWorkflow(request *apiRequest) apiResponse {
	file, branch := request.PathValue("file"), request.input.Ref
	if g.readWorkflow(DefaultBranch, file) == "" {
		return respondNotFound()
	}
	if !strings.Contains(g.readWorkflow(branch, file), "workflow_dispatch") {
		return respondError(http.StatusUnprocessableEntity, "Workflow does not have 'workflow_dispatch' trigger")
	}
	g.startedRuns = append(g.startedRuns, StartedRun{Op: strings.TrimSuffix(file, ".yml"), Branch: branch})
	return apiResponse{status: http.StatusNoContent}
}

// handleListRuns responds with one completed run for each pull request whose head commit is the head_sha parameter, if
// the workflow file at that commit mentions the event parameter.
func (g fakeGitHub) handleListRuns(request *apiRequest) apiResponse {
	file, head := request.PathValue("file"), request.FormValue("head_sha")
	pulls := filterItems(g.listPullRequests(), func(pull *fakeThread) bool {
		return pull.getHead() == head && strings.Contains(g.readWorkflow(head, file), request.FormValue("event"))
	})
	runs := renderItems(pulls, func(pull *fakeThread) jsonObject {
		id := g.allocateID()
		g.runs[id] = StartedRun{Op: strings.TrimSuffix(file, ".yml"), PullRequest: pull.number}
		return jsonObject{"id": id, "status": "completed", "head_sha": head, "head_branch": pull.headBranch}
	})
	return respondOK(jsonObject{"total_count": len(runs), "workflow_runs": runs})
}

func (g fakeGitHub) handleRerunWorkflow(request *apiRequest) apiResponse {
	run, found := g.runs[request.getPathInt("id")]
	if !found {
		return respondNotFound()
	}
	g.startedRuns = append(g.startedRuns, run)
	return respondCreated(jsonObject{})
}
