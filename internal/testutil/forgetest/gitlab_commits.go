package forgetest

import (
	"encoding/json"
	"net/http"
	"slices"
)

func (g fakeGitLab) handleListCommitMergeRequests(request *apiRequest) apiResponse {
	commit := g.repo.resolveCommit(request.PathValue("commit"))
	if commit == "" {
		return respondNotFound()
	}
	pulls := filterItems(g.listPullRequests(), func(pull *fakeThread) bool {
		return slices.Contains(pull.branchCommits, commit) || pull.mergeCommit == commit || pull.squashCommit == commit
	})
	return respondPage(request, pulls, g.renderThread)
}

// handleCreateStatus adds a status to a commit. Like GitLab, it overwrites a pending status that has the same name and
// author.
func (g fakeGitLab) handleCreateStatus(request *apiRequest) apiResponse {
	input := request.input
	commit := g.repo.resolveCommit(request.PathValue("commit"))
	status, hasPending := findFirst(g.statuses[commit], func(status *fakeStatus) bool {
		return status.name == input.Name && status.author == request.account && status.state == "pending"
	})
	switch {
	case commit == "":
		return respondNotFound()
	case !slices.Contains([]string{"pending", "success", "failed", "canceled"}, input.State):
		return respondError(http.StatusBadRequest, "state does not have a valid value")
	case hasPending && input.State == "pending":
		return respondError(http.StatusBadRequest,
			`Cannot transition status via :enqueue from :pending (Reason(s): Status cannot transition via "enqueue")`)
	case !hasPending:
		status = &fakeStatus{id: g.allocateID(), author: request.account, name: input.Name, createdAt: g.getTimestamp()}
		g.statuses[commit] = append(g.statuses[commit], status)
	}
	status.state = input.State
	status.description = derefString(input.Description)
	status.url = input.TargetURL
	if status.state != "pending" {
		status.finishedAt = g.getTimestamp()
	}
	return respondCreated(g.renderStatus(status))
}

// handleListStatuses returns every status if the request has no name. With a name, it returns only the newest status,
// unless the request has all=true.
func (g fakeGitLab) handleListStatuses(request *apiRequest) apiResponse {
	statuses := g.statuses[request.PathValue("commit")]
	if name := request.FormValue("name"); name != "" {
		statuses = filterItems(statuses, func(status *fakeStatus) bool { return status.name == name })
		if request.FormValue("all") != "true" {
			statuses = statuses[max(len(statuses)-1, 0):]
		}
	}
	return respondPage(request, statuses, g.renderStatus)
}

func (g fakeGitLab) renderStatus(status *fakeStatus) jsonObject {
	return jsonObject{
		"id":          status.id,
		"name":        status.name,
		"status":      status.state,
		"description": status.description,
		"target_url":  status.url,
		"created_at":  status.createdAt,
		"finished_at": renderOptionalTime(status.finishedAt),
		"author":      g.renderUser(status.author),
	}
}

func (g fakeGitLab) handleCreatePipeline(request *apiRequest) apiResponse {
	var variables []struct{ Key, Value string }
	if json.Unmarshal(request.input.Variables, &variables) != nil || g.repo.resolveBranch(request.input.Ref) == "" {
		return respondError(http.StatusBadRequest, "Reference not found, or variables are invalid")
	}
	run := StartedRun{Branch: request.input.Ref}
	for _, variable := range variables {
		if variable.Key == "SLUICE_OP" {
			run.Op = variable.Value
		}
	}
	g.startedRuns = append(g.startedRuns, run)
	return respondCreated(jsonObject{"id": g.allocateID()})
}

// handleRerunPipeline starts a new pipeline for the merge request pull.
func (g fakeGitLab) handleRerunPipeline(_ *apiRequest, pull *fakeThread) apiResponse {
	g.startedRuns = append(g.startedRuns, StartedRun{PullRequest: pull.number})
	return respondOK(jsonObject{"id": g.allocateID()})
}
