package forgetest

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/sluice-ci/sluice/forge"
)

// The fakes recognize each of the clients' GraphQL queries by a field name. They do not validate it against a schema.

// maxNodeCount is GitHub's maximum for the "first" argument of a connection.
const maxNodeCount = 100

// queryVariables has the variables of all the clients' queries.
type queryVariables struct {
	Owner, Name, Project, After string
	Number, Limit               int
}

func (r *apiRequest) parseQueryVariables() queryVariables {
	var variables queryVariables
	_ = json.Unmarshal(r.input.Variables, &variables) // A query need not have variables.
	return variables
}

func respondQueryData(data jsonObject) apiResponse { return respondOK(jsonObject{"data": data}) }

func respondQueryError(errorType, message string) apiResponse {
	return respondOK(jsonObject{"data": nil, "errors": []jsonObject{{"type": errorType, "message": message}}})
}

func respondUnknownQuery() apiResponse {
	return respondQueryError("", "the fake forge does not implement this query")
}

// listNewestPullRequests returns at most limit open pull requests, newest first.
func (f *fakeForge) listNewestPullRequests(limit int) []*fakeThread {
	pulls := f.listOpenPullRequests()
	return pulls[:min(limit, len(pulls))]
}

func renderPathNode(path string) jsonObject { return jsonObject{"path": path} }

func (g fakeGitHub) handleGraphQL(request *apiRequest) apiResponse {
	query, variables := request.input.Query, request.parseQueryVariables()
	switch {
	case strings.Contains(query, "viewer"):
		viewer := jsonObject{"login": request.account.Login, "databaseId": request.account.ID}
		return respondQueryData(jsonObject{"viewer": viewer})
	case variables.Owner+"/"+variables.Name != Repository:
		return respondQueryError("NOT_FOUND", "Could not resolve to a Repository")
	case strings.Contains(query, "issueOrPullRequest"):
		return g.handleCommentsQuery(variables)
	case strings.Contains(query, "pullRequests") && variables.Limit <= maxNodeCount:
		return g.handleFilesQuery(variables)
	}
	return respondUnknownQuery()
}

func (g fakeGitHub) handleFilesQuery(variables queryVariables) apiResponse {
	nodes := renderItems(g.listNewestPullRequests(variables.Limit), func(pull *fakeThread) jsonObject {
		paths := g.repo.listChangedPaths(pull.fakePullRequest)
		fileNodes := renderItems(paths[:min(maxNodeCount, len(paths))], renderPathNode)
		return jsonObject{"number": pull.number, "files": jsonObject{"nodes": fileNodes}}
	})
	return respondQueryData(jsonObject{"repository": jsonObject{"pullRequests": jsonObject{"nodes": nodes}}})
}

// handleCommentsQuery responds with one page of the comments on the issue or pull request variables.Number. The cursor
// is the index of the next comment.
func (g fakeGitHub) handleCommentsQuery(variables queryVariables) apiResponse {
	thread, found := findFirst(g.threads, func(thread *fakeThread) bool { return thread.number == variables.Number })
	if !found {
		message := fmt.Sprintf("Could not resolve to an issue or pull request with the number of %d.", variables.Number)
		return respondQueryError("NOT_FOUND", message)
	}
	start, _ := strconv.Atoi(variables.After)
	end := min(start+maxNodeCount, len(thread.comments))
	nodes := renderItems(thread.comments[start:end], func(comment *fakeComment) jsonObject {
		return jsonObject{
			"fullDatabaseId": fmt.Sprint(comment.id),
			"body":           comment.body,
			"url":            g.getCommentURL(thread, comment),
			"createdAt":      comment.createdAt,
			"lastEditedAt":   renderOptionalTime(comment.editedAt),
			"author":         renderActorNode(comment.author.User),
		}
	})
	pageInfo := jsonObject{"hasNextPage": end < len(thread.comments), "endCursor": strconv.Itoa(end)}
	threadNode := jsonObject{"comments": jsonObject{"nodes": nodes, "pageInfo": pageInfo}}
	return respondQueryData(jsonObject{"repository": jsonObject{"issueOrPullRequest": threadNode}})
}

// renderActorNode returns the GraphQL node for user. It omits the "[bot]" suffix of a login, as GitHub's GraphQL API
// does.
func renderActorNode(user forge.User) jsonObject {
	login := strings.TrimSuffix(user.Login, "[bot]")
	return jsonObject{"__typename": getGitHubUserType(user), "login": login, "databaseId": user.ID}
}

func (g fakeGitLab) handleGraphQL(request *apiRequest) apiResponse {
	variables := request.parseQueryVariables()
	if variables.Project != Repository {
		return respondQueryData(jsonObject{"project": nil})
	}
	if !strings.Contains(request.input.Query, "mergeRequests") {
		return respondUnknownQuery()
	}
	nodes := renderItems(g.listNewestPullRequests(variables.Limit), func(pull *fakeThread) jsonObject {
		diffStats := renderItems(g.repo.listChangedPaths(pull.fakePullRequest), renderPathNode)
		return jsonObject{"iid": strconv.Itoa(pull.number), "diffStats": diffStats}
	})
	return respondQueryData(jsonObject{"project": jsonObject{"mergeRequests": jsonObject{"nodes": nodes}}})
}
