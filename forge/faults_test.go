package forge_test

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/testutil/forgetest"
)

const (
	postCommentPattern = "POST .*/(comments|notes)$"
	// On GitHub, comments are listed through GraphQL.
	listCommentsPattern = "GET .*/(comments|notes)$|graphql"
	postStatusPattern   = "POST .*/statuses/"
)

// drainPostCount drains the recorded requests and counts their POSTs, other than GraphQL queries.
func (f fixture) drainPostCount() int {
	count := 0
	for _, request := range f.DrainRequests() {
		if strings.HasPrefix(request, "POST") && !strings.HasSuffix(request, "graphql") {
			count++
		}
	}
	return count
}

func (f fixture) testCommentFaults() {
	thread := f.createIssueThread("Faults")
	retryAfterOneSecond := http.Header{"Retry-After": {"1"}}
	for i, test := range []struct {
		fault             forgetest.Fault
		expectedPostCount int
	}{
		{forgetest.Fault{Status: 429, Header: retryAfterOneSecond}, 2},
		{forgetest.Fault{Status: 403, Header: retryAfterOneSecond}, 2},
		{forgetest.Fault{Status: 500}, 2},
		{forgetest.Fault{}, 2},
		{forgetest.Fault{Status: 502, AfterProcessing: true}, 1},
		{forgetest.Fault{AfterProcessing: true}, 1},
	} {
		name := fmt.Sprintf("%+v", test.fault)
		test.fault.Pattern = postCommentPattern
		f.InjectFault(test.fault)
		f.DrainRequests()
		// The bodies repeat, and the forge may trim their line break. The search for a lost POST must handle both.
		created := f.requireValue(f.client.AddComment(f.Context(), thread, fmt.Sprint("Plan ", i%2, "\r\n")))
		comments := f.ListComments(thread)
		f.expectEqual(name+": comment count", len(comments), i+1)
		f.expectEqual(name+": POST count", f.drainPostCount(), test.expectedPostCount)
		f.expectEqual(name+": ID of the returned comment", created.ID, comments[len(comments)-1].ID)
	}

	f.InjectFault(forgetest.Fault{Pattern: postCommentPattern, Status: 403})
	_, err := f.client.AddComment(f.Context(), thread, "Forbidden")
	f.expectErrorIs("status 403", err, forge.ErrForbidden)
	f.expectEqual("POST count after status 403", f.drainPostCount(), 1)
	f.expectErrorContains(err, "Post", fmt.Sprintf("/issues/%d/", thread.Number), "403", "the token needs")

	f.InjectFault(forgetest.Fault{Pattern: postCommentPattern, AfterProcessing: true})
	f.InjectFault(forgetest.Fault{Pattern: listCommentsPattern, Status: 400})
	_, err = f.client.AddComment(f.Context(), thread, "Unknown outcome")
	f.expectErrorContains(err, "checking for its result also failed")
	f.expectEqual("POST count after a failed search", f.drainPostCount(), 1)
}

func (f fixture) testCreationFaults() {
	f.InjectFault(forgetest.Fault{Pattern: "POST .*/issues$", AfterProcessing: true})
	content := forge.ThreadContent{Title: "Drift", Body: "<!-- drift -->\n", Labels: []string{"drift"}}
	issue := f.requireValue(f.client.CreateIssue(f.Context(), content))
	f.expectEqual("issues", f.ListIssues(), []forge.Issue{issue})
	labels, _ := f.GetLabelsAndAssignees(forge.Thread{Number: issue.Number})
	f.expectEqual("labels", labels, []string{"drift"})

	commit := f.pushEmptyCommit()
	f.InjectFault(forgetest.Fault{Pattern: postStatusPattern, Status: 504, AfterProcessing: true})
	f.setStatus(commit, forge.Status{Context: "lost", State: forge.Success, Description: "planned"})
	f.expectEqual("status count", len(f.ListStatuses(commit, "lost")), 1)
	if f.Kind == forge.GitLab {
		f.InjectFault(forgetest.Fault{Pattern: postStatusPattern, Status: 409})
		f.setStatus(commit, forge.Status{Context: "conflict", State: forge.Success})
		f.expectEqual("status count after a conflict", len(f.ListStatuses(commit, "conflict")), 1)
	}

	f.closePullRequest(f.ProposeChange(f.checkout, "lost", map[string]string{"lost.tf": ""}))
	f.InjectFault(forgetest.Fault{Pattern: "POST .*/(pulls|merge_requests)$", Status: 500, AfterProcessing: true})
	pull := f.createPullRequest("lost", forge.ThreadContent{Title: "Lost"})
	f.expectOpenPullRequests("after a lost response", pull)
	f.closePullRequest(pull)
}

func (f fixture) testOtherFaults() {
	issue := f.ListIssues()[0]
	f.InjectFault(forgetest.Fault{Pattern: "(PATCH|PUT) ", Status: 500})
	f.InjectFault(forgetest.Fault{Pattern: "GET .*/issues$"})
	content := forge.ThreadContent{Title: issue.Title, Body: "Edited"}
	f.requireNoError(f.client.EditIssue(f.Context(), issue.Number, content, true))
	issues := f.requireValue(f.client.ListOwnIssues(f.Context()))
	f.expectEqual("body after a retried edit and a retried read", issues[0].Body, "Edited")

	initialRunCount := len(f.ListStartedRuns())
	f.InjectFault(forgetest.Fault{Pattern: "POST .*/(dispatches|pipeline)$", Status: 502, AfterProcessing: true})
	f.expectErrorContains(f.client.StartOp(f.Context(), "apply", "main"), "may have processed the request")
	f.expectEqual("run count", len(f.ListStartedRuns()), initialRunCount+1)

	// After a successful response that exhausts the rate limit, the library must still send the next request.
	exhausted := http.Header{"X-Ratelimit-Remaining": {"0"}, "X-Ratelimit-Reset": {"99999999999"}}
	f.InjectFault(forgetest.Fault{Pattern: "/branches/", Status: 200, Header: exhausted, Body: "{}"})
	for range 2 {
		f.requireValue(f.client.GetBranch(f.Context(), "main"))
	}
}
