package action

import (
	"io"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice-ci/sluice/internal/testutil/testenv"
)

func TestMain(m *testing.M) { os.Exit(testenv.RunIsolated(m)) }

// variables is a job's environment.
type variables map[string]string

func (v variables) getenv(name string) string { return v[name] }

// withOverrides returns a copy of v in which overrides are set.
func (v variables) withOverrides(overrides variables) variables {
	merged := maps.Clone(v)
	maps.Copy(merged, overrides)
	return merged
}

func (v variables) withVariable(name, value string) variables {
	return v.withOverrides(variables{name: value})
}

var (
	gitHubEnv = variables{
		"GITHUB_ACTIONS":    "true",
		"GITHUB_EVENT_NAME": "push",
		"GITHUB_REPOSITORY": "acme/infra",
		"GITHUB_ACTOR":      "author",
		"GITHUB_SERVER_URL": "https://ghes.example",
		"GITHUB_API_URL":    "https://ghes.example/api/v3",
		"GITHUB_RUN_ID":     "900",
		"GITHUB_RUN_NUMBER": "4",
	}
	forgejoEnv = gitHubEnv.withOverrides(variables{
		"FORGEJO_ACTIONS":   "true",
		"GITHUB_SERVER_URL": "https://code.example/",
		"GITHUB_API_URL":    "https://code.example/api/v1",
	})
	gitLabEnv = variables{
		"GITLAB_CI":          "true",
		"GITLAB_USER_LOGIN":  "author",
		"CI_PIPELINE_SOURCE": "push",
		"CI_PROJECT_PATH":    "acme/cloud/infra",
		"CI_PROJECT_ID":      "1",
		"CI_COMMIT_SHA":      "checkout",
		"CI_API_V4_URL":      "https://lab.example/api/v4",
		"CI_PIPELINE_ID":     "900",
		"CI_JOB_URL":         "https://lab.example/job",
	}
	mergeRequestEnv = gitLabEnv.withOverrides(variables{
		"CI_PIPELINE_SOURCE":                  "merge_request_event",
		"CI_MERGE_REQUEST_IID":                "7",
		"CI_MERGE_REQUEST_TARGET_BRANCH_NAME": "main",
		"CI_MERGE_REQUEST_PROJECT_ID":         "1",
		"CI_MERGE_REQUEST_SOURCE_PROJECT_ID":  "1",
		"CI_MERGE_REQUEST_PROJECT_PATH":       "acme/cloud/infra",
	})
)

// newEventEnv returns the environment of a GitHub job for eventName, whose event file contains payload.
func newEventEnv(t *testing.T, eventName, payload string) variables {
	t.Helper()
	path := filepath.Join(t.TempDir(), "event.json")
	requireNoError(t, os.WriteFile(path, []byte(payload), 0o600))
	return gitHubEnv.withOverrides(variables{"GITHUB_EVENT_NAME": eventName, "GITHUB_EVENT_PATH": path})
}

func detectJob(t *testing.T, env variables, log io.Writer) *Job {
	t.Helper()
	job, err := Detect(env.getenv, log)
	requireNoError(t, err)
	return job
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	requireNoError(t, err)
	return string(data)
}

func expectContains(t *testing.T, text string, substrings ...string) {
	t.Helper()
	for _, substring := range substrings {
		if !strings.Contains(text, substring) {
			t.Errorf("expected %q in:\n%s", substring, text)
		}
	}
}
