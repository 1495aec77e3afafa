package forgetest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// apiRequest is an authenticated request to a fake forge.
type apiRequest struct {
	*http.Request
	account        Account
	input          requestInput
	responseHeader http.Header
}

// requestInput has every field that the JSON body of a request to either fake can have.
type requestInput struct {
	Title, Body, Description  *string
	State, Ref, Context, Name string
	Head, Base, Query         string
	StateEvent                string `json:"state_event"`
	SourceBranch              string `json:"source_branch"`
	TargetBranch              string `json:"target_branch"`
	TargetURL                 string `json:"target_url"`
	Labels                    string
	Assignees                 []string
	AssigneeIDs               []int64 `json:"assignee_ids"`
	Variables                 json.RawMessage
	// array is set if the body is a JSON array instead of an object.
	array []string
}

type apiResponse struct {
	status int
	// body is encoded as JSON, unless it is nil.
	body any
}

type (
	apiHandler    func(*apiRequest) apiResponse
	threadHandler func(*apiRequest, *fakeThread) apiResponse
)

func respondOK(body any) apiResponse      { return apiResponse{http.StatusOK, body} }
func respondCreated(body any) apiResponse { return apiResponse{http.StatusCreated, body} }
func respondNotFound() apiResponse        { return respondError(http.StatusNotFound, "Not Found") }
func respondForbidden() apiResponse       { return respondError(http.StatusForbidden, "Forbidden") }

func respondError(status int, message string) apiResponse {
	return apiResponse{status, jsonObject{"message": message}}
}

// addRoute registers handler for the [http.ServeMux] pattern. Every account can call it, and it runs with f.mu held.
func (f *fakeForge) addRoute(pattern string, handler apiHandler) {
	f.HandleFunc(pattern, func(writer http.ResponseWriter, request *http.Request) {
		f.mu.Lock()
		defer f.mu.Unlock()
		response := f.handleRequest(request, writer.Header(), handler)
		writer.Header().Set("Content-Type", "application/json")
		writer.WriteHeader(response.status)
		if response.body != nil {
			_ = json.NewEncoder(writer).Encode(response.body)
		}
	})
}

// handleRequest authenticates httpRequest, parses its body and calls handler.
func (f *fakeForge) handleRequest(
	httpRequest *http.Request, responseHeader http.Header, handler apiHandler,
) apiResponse {
	account, found := f.findAccountByToken(strings.TrimPrefix(httpRequest.Header.Get("Authorization"), "Bearer "))
	if !found {
		return respondError(http.StatusUnauthorized, "Bad credentials")
	}
	request := &apiRequest{Request: httpRequest, account: account, responseHeader: responseHeader}
	var body json.RawMessage
	hasBody := json.NewDecoder(httpRequest.Body).Decode(&body) == nil
	if hasBody && json.Unmarshal(body, &request.input.array) != nil && json.Unmarshal(body, &request.input) != nil {
		return respondError(http.StatusBadRequest, "Problems parsing JSON")
	}
	return handler(request)
}

// requireWriteAccess wraps handler so that it rejects Reader.
func (f *fakeForge) requireWriteAccess(handler apiHandler) apiHandler {
	return func(request *apiRequest) apiResponse {
		if request.account == f.Reader {
			return respondForbidden()
		}
		return handler(request)
	}
}

// withIssue wraps handler so that it receives the issue with the path's {number}.
func (f *fakeForge) withIssue(handler threadHandler) apiHandler {
	return f.withThread(handler, func(thread *fakeThread) bool { return !thread.isPullRequest() })
}

// withPullRequest wraps handler so that it receives the pull request with the path's {number}.
func (f *fakeForge) withPullRequest(handler threadHandler) apiHandler {
	return f.withThread(handler, (*fakeThread).isPullRequest)
}

// withAnyThread wraps handler so that it receives the issue or pull request with the path's {number}.
func (f *fakeForge) withAnyThread(handler threadHandler) apiHandler {
	return f.withThread(handler, func(*fakeThread) bool { return true })
}

// withThread wraps handler so that it receives the thread that has the path's {number} and satisfies hasKind. The
// response is 404 if there is no such thread.
func (f *fakeForge) withThread(handler threadHandler, hasKind func(*fakeThread) bool) apiHandler {
	return func(request *apiRequest) apiResponse {
		number := int(request.getPathInt("number"))
		thread, found := findFirst(f.threads, func(thread *fakeThread) bool {
			return thread.number == number && hasKind(thread)
		})
		if !found {
			return respondNotFound()
		}
		return handler(request, thread)
	}
}

// getPathInt returns the path parameter name, or 0 if it is not an integer.
func (r *apiRequest) getPathInt(name string) int64 {
	value, _ := strconv.ParseInt(r.PathValue(name), 10, 64)
	return value
}

// findRequestedComment returns the comment on thread with the path's {id}.
func (r *apiRequest) findRequestedComment(thread *fakeThread) (*fakeComment, bool) {
	return findFirst(thread.comments, func(comment *fakeComment) bool { return comment.id == r.getPathInt("id") })
}

// editComment replaces the body of comment. It returns false if the account lacks permission: Reader can edit only
// their own comments, and other accounts can edit any.
func (f *fakeForge) editComment(request *apiRequest, comment *fakeComment) (isAllowed bool) {
	if request.account == f.Reader && comment.author != request.account {
		return false
	}
	if body := derefString(request.input.Body); body != comment.body {
		comment.body = body
		comment.editedAt = f.getTimestamp()
	}
	return true
}

func (f *fakeForge) handleGetBranch(request *apiRequest) apiResponse {
	name := request.PathValue("branch")
	if f.repo.resolveBranch(name) == "" {
		return respondNotFound()
	}
	return respondOK(jsonObject{"name": name, "protected": f.protectedBranches[name]})
}

// respondPage responds with the requested page of items. It sets the pagination headers of both GitHub and GitLab.
func respondPage[T any](request *apiRequest, items []T, render func(T) jsonObject) apiResponse {
	const defaultPageSize, maxPageSize = 20, 100
	page, _ := strconv.Atoi(request.FormValue("page"))
	page = max(page, 1)
	pageSize, _ := strconv.Atoi(request.FormValue("per_page"))
	if pageSize <= 0 {
		pageSize = defaultPageSize
	}
	pageSize = min(pageSize, maxPageSize)
	start, end := min((page-1)*pageSize, len(items)), min(page*pageSize, len(items))
	if end < len(items) {
		query := request.URL.Query()
		query.Set("page", strconv.Itoa(page+1))
		nextURL := fmt.Sprintf("http://%s%s?%s", request.Host, request.URL.EscapedPath(), query.Encode())
		request.responseHeader.Set("Link", "<"+nextURL+`>; rel="next"`)
		request.responseHeader.Set("X-Next-Page", query.Get("page"))
	}
	return respondOK(renderItems(items[start:end], render))
}

// orderItems returns items, which must be ordered oldest first, unchanged if direction is "asc". Otherwise it returns
// them newest first, which is the default on both GitHub and GitLab.
func orderItems[T any](items []T, direction string) []T {
	if direction == "asc" {
		return items
	}
	return reverseItems(items)
}

// derefString returns *text, or "" if text is nil.
func derefString(text *string) string {
	if text == nil {
		return ""
	}
	return *text
}

// setIfPresent copies *value to *field, unless value is nil.
func setIfPresent(field, value *string) {
	if value != nil {
		*field = *value
	}
}

// renderOptionalTime returns timestamp as a JSON value. For the zero time it returns nil, which encodes as null.
func renderOptionalTime(timestamp time.Time) any {
	if timestamp.IsZero() {
		return nil
	}
	return timestamp
}
