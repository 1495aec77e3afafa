package forgejo

import (
	"encoding/json"
	"net/http"
	"slices"
	"testing"

	"code.gitea.io/sdk/gitea"
)

func TestListAllPagesReadsPastShortPages(t *testing.T) {
	for name, test := range map[string]struct {
		totalCount           string
		pageLengths          []int
		expectedRequestCount int
	}{
		"one full page":          {"50", []int{50}, 1},
		"lower server page size": {"25", []int{10, 10, 5}, 3},
		"page of hidden reviews": {"51", []int{0, 1, 0}, 3},
		"no X-Total-Count":       {"", []int{50, 1, 0}, 3},
	} {
		requestCount := 0
		response := &gitea.Response{Response: &http.Response{Header: http.Header{"X-Total-Count": {test.totalCount}}}}
		_, err := listAllPages("reviews", func(page gitea.ListOptions) ([]int, *gitea.Response, error) {
			requestCount++
			return slices.Repeat([]int{page.Page}, test.pageLengths[page.Page-1]), response, nil
		})
		if err != nil || requestCount != test.expectedRequestCount {
			t.Errorf("%s: %d requests with the error %v, expected %d",
				name, requestCount, err, test.expectedRequestCount)
		}
	}
}

func TestIsPullRequestRun(t *testing.T) {
	for runJSON, expected := range map[string]bool{
		`{"event": "pull_request", "workflow_id": "plan.yml", "commit_sha": "head"}`:              true,
		`{"event": "pull_request_sync", "path": "plan.yml@refs/pull/1/head", "head_sha": "head"}`: true,
		`{"event": "push", "workflow_id": "plan.yml", "commit_sha": "head"}`:                      false,
		`{"event": "pull_request", "workflow_id": "apply.yml", "commit_sha": "head"}`:             false,
		`{"event": "pull_request", "workflow_id": "plan.yml", "commit_sha": "older"}`:             false,
	} {
		var run workflowRun
		if err := json.Unmarshal([]byte(runJSON), &run); err != nil {
			t.Fatal(err)
		}
		if actual := run.isPullRequestRun("plan", "head"); actual != expected {
			t.Errorf("isPullRequestRun is %t for %s, expected %t", actual, runJSON, expected)
		}
	}
}
