package github

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/sluice-ci/sluice/forge"
)

// This fails if an upgrade of go-github changes its default to a version without merge_commit_sha.
func TestClientRequestsAPIVersionWithMergeCommit(t *testing.T) {
	const expected = "2022-11-28"
	server := httptest.NewServer(http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		if actual := request.Header.Get("X-GitHub-Api-Version"); actual != expected {
			t.Errorf("%s requests API version %q, expected %q", request.URL.Path, actual, expected)
		}
		fmt.Fprint(response, `[{"number": 7, "merged_at": "2026-01-01T00:00:00Z", "merge_commit_sha": "merged",
			"head": {"ref": "change"}, "base": {"ref": "main"}}]`)
	}))
	defer server.Close()
	client, err := New(forge.Config{APIURL: server.URL, Repository: "acme/infra"})
	if err != nil {
		t.Fatal(err)
	}
	if pull, err := client.FindMergedPullRequest(t.Context(), "merged"); err != nil || pull.Number != 7 {
		t.Errorf("FindMergedPullRequest returned %+v, %v; expected #7", pull, err)
	}
	details, err := client.FindBranchPullRequest(t.Context(), "change", "main")
	if err != nil || details.MergeCommit != "merged" {
		t.Errorf("FindBranchPullRequest returned %+v, %v; expected the merge commit", details, err)
	}
}

func TestDescribePermission(t *testing.T) {
	for requestLine, expectedPrefix := range map[string]string{
		"GET /repos/acme/infra/commits/abc/statuses":         "statuses: read",
		"POST /api/v3/repos/acme/infra/actions/runs/1/rerun": "actions: write",
		"POST /repos/acme/infra/issues/1/comments":           "issues: write, or pull-requests: write",
		"POST /repos/acme/infra/pulls":                       "pull-requests: write, and the repository must allow",
		"GET /repos/actions/issues/branches/main":            "contents: read",
		"POST /graphql": "contents: read",
	} {
		method, path, _ := strings.Cut(requestLine, " ")
		actual := describePermission(httptest.NewRequest(method, path, nil))
		if !strings.HasPrefix(actual, expectedPrefix) {
			t.Errorf("%s requires %q, expected %q", requestLine, actual, expectedPrefix)
		}
	}
}
