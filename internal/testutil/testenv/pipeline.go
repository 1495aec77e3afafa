package testenv

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"sync/atomic"
	"testing"
)

// Result is the outcome of a job.
type Result string

// The results of a job. Warn is a failure that GitLab allows.
const (
	NotRun Result = ""
	Pass   Result = "PASS"
	Warn   Result = "WARN"
	Fail   Result = "FAIL"
)

// Pipeline is one finished run of [RunAct] or [RunGitLabCI].
type Pipeline struct {
	// Jobs has the jobs that ran, by their keys in the file. The jobs of a matrix share one entry, with the worst
	// result.
	Jobs map[string]Job
	// Log is the complete output, for a failing test to print.
	Log string
	// Artifacts is a directory with a subdirectory for each artifact, or on GitLab for each job.
	Artifacts string
}

// Job is the result and the output of one job.
type Job struct {
	Result Result
	Log    string
	// Summary and Outputs combine those of all the job's steps. GitLab has neither.
	Summary string
	Outputs map[string]string
}

// RequireResults fails the test unless exactly the jobs in expected ran, with those results.
func (p *Pipeline) RequireResults(t testing.TB, expected map[string]Result) {
	t.Helper()
	actual := map[string]Result{}
	for name, job := range p.Jobs {
		actual[name] = job.Result
	}
	if !maps.Equal(actual, expected) {
		t.Fatalf("the job results are %v, expected %v:\n%s", actual, expected, p.Log)
	}
}

func (p *Pipeline) hasFailedJob() bool {
	for _, job := range p.Jobs {
		if job.Result == Fail {
			return true
		}
	}
	return false
}

// lastRunID gives each run a greater id than the one before, as a forge does.
var lastRunID atomic.Int64

// runPipelineTool runs tool, which is act or gitlab-ci-local, with pathDirs first on PATH, and returns its combined
// output. A non-zero exit code sets hasFailed but does not fail the test, because it may mean only that a job failed.
func runPipelineTool(
	t testing.TB, dir string, pathDirs, env []string, tool string, args ...string,
) (log string, hasFailed bool) {
	t.Helper()
	cmd := exec.Command(RequireTool(t, tool), args...)
	cmd.Dir = dir
	cmd.Env = slices.Concat(NewEngineEnv(t), []string{"PATH=" + getSearchPath(pathDirs...)}, env)
	output, err := cmd.CombinedOutput()
	if _, hasExited := errors.AsType[*exec.ExitError](err); !hasExited {
		requireNoError(t, err)
	}
	return string(output), err != nil
}

// formatFlags returns FLAG=NAME=VALUE for each entry of values.
func formatFlags(flag string, values map[string]string) []string {
	var args []string
	for name, value := range values {
		args = append(args, flag+"="+name+"="+value)
	}
	return args
}

// StartOIDCServer starts a fake of a runner's OIDC endpoint, and returns the two environment variables with its URL
// and its request token. The Nth token that it issues is the text "id-token-N-for-AUDIENCE".
func StartOIDCServer(t testing.TB) map[string]string {
	t.Helper()
	const requestToken = "request-token-for-tests"
	var issuedCount atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		isAuthorized := request.Header.Get("Authorization") == "Bearer "+requestToken
		if !isAuthorized || request.FormValue("api-version") != "2.0" {
			response.WriteHeader(http.StatusUnauthorized)
			return
		}
		token := fmt.Sprintf("id-token-%d-for-%s", issuedCount.Add(1), request.FormValue("audience"))
		fmt.Fprintf(response, `{"value":%q}`, token)
	}))
	t.Cleanup(server.Close)
	return map[string]string{
		"ACTIONS_ID_TOKEN_REQUEST_URL":   server.URL + "/token?api-version=2.0",
		"ACTIONS_ID_TOKEN_REQUEST_TOKEN": requestToken,
	}
}
