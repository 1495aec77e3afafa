package forgetest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/sluice-ci/sluice/forge"
)

// These prefixes turn a run number into a run ID and a job ID, so that code which confuses the three fails.
const (
	runIDPrefix = "900"
	jobIDPrefix = "700"
)

// buildActionsVariables returns the environment of a GitHub or Forgejo job in the directory workspace. It also creates
// the files that those variables name.
func (s *Server) buildActionsVariables(workspace string, event jobEvent, runNumber string) map[string]string {
	s.t.Helper()
	tempDir := s.t.TempDir()
	createFile := func(name string, content []byte) string {
		path := filepath.Join(tempDir, name)
		requireNoError(s.t, os.WriteFile(path, content, 0o600))
		return path
	}
	event.payload["repository"] = renderGitHubRepository(false)
	event.payload["sender"] = renderGitHubUser(event.actor.User)
	variables := map[string]string{"RUNNER_TEMP": tempDir}
	for name, value := range map[string]string{
		"ACTIONS":      "true",
		"SERVER_URL":   s.URL,
		"API_URL":      s.APIURL,
		"REPOSITORY":   Repository,
		"WORKSPACE":    workspace,
		"EVENT_NAME":   event.actionsName,
		"EVENT_PATH":   createFile("event.json", s.requireValue(json.Marshal(event.payload))),
		"SHA":          event.commit,
		"REF":          event.ref,
		"REF_NAME":     strings.SplitN(event.ref, "/", 3)[2],
		"HEAD_REF":     event.pull.HeadBranch,
		"BASE_REF":     event.pull.BaseBranch,
		"ACTOR":        event.actor.Login,
		"RUN_ID":       runIDPrefix + runNumber,
		"RUN_NUMBER":   runNumber,
		"RUN_ATTEMPT":  "1",
		"OUTPUT":       createFile("output", nil),
		"STEP_SUMMARY": createFile("summary", nil),
		"ENV":          createFile("env", nil),
		"PATH":         createFile("path", nil),
	} {
		variables["GITHUB_"+name] = value
		if s.Kind == forge.Forgejo {
			variables["FORGEJO_"+name] = value
		}
	}
	return variables
}

// buildGitLabVariables returns the environment of a GitLab job in projectDir.
func (s *Server) buildGitLabVariables(projectDir string, event jobEvent, runNumber string) map[string]string {
	projectURL := s.URL + "/" + Repository
	variables := map[string]string{
		"GITLAB_CI":          "true",
		"GITLAB_USER_LOGIN":  event.actor.Login,
		"CI_SERVER_URL":      s.URL,
		"CI_API_V4_URL":      s.APIURL,
		"CI_PROJECT_ID":      "1",
		"CI_PROJECT_PATH":    Repository,
		"CI_PROJECT_URL":     projectURL,
		"CI_PROJECT_DIR":     projectDir,
		"CI_DEFAULT_BRANCH":  DefaultBranch,
		"CI_COMMIT_SHA":      event.commit,
		"CI_COMMIT_REF_NAME": cmp.Or(event.pull.HeadBranch, DefaultBranch),
		"CI_PIPELINE_SOURCE": event.gitLabSource,
		"CI_PIPELINE_ID":     runIDPrefix + runNumber,
		"CI_PIPELINE_IID":    runNumber,
		"CI_PIPELINE_URL":    projectURL + "/-/pipelines/" + runIDPrefix + runNumber,
		"CI_JOB_ID":          jobIDPrefix + runNumber,
		"CI_JOB_URL":         projectURL + "/-/jobs/" + jobIDPrefix + runNumber,
		"CI_JOB_TOKEN":       gitLabJobToken,
	}
	if event.op != "" {
		variables["SLUICE_OP"] = event.op
	}
	if event.pull.Number == 0 {
		variables["CI_COMMIT_BRANCH"] = DefaultBranch
		return variables
	}
	sourceProject := renderGitHubRepository(event.pull.Fork)
	for name, value := range map[string]any{
		"IID":                 event.pull.Number,
		"EVENT_TYPE":          "detached",
		"REF_PATH":            event.ref,
		"PROJECT_ID":          1,
		"PROJECT_PATH":        Repository,
		"SOURCE_PROJECT_ID":   sourceProject["id"],
		"SOURCE_PROJECT_PATH": sourceProject["full_name"],
		"SOURCE_BRANCH_NAME":  event.pull.HeadBranch,
		"SOURCE_BRANCH_SHA":   "",
		"TARGET_BRANCH_NAME":  event.pull.BaseBranch,
	} {
		variables["CI_MERGE_REQUEST_"+name] = fmt.Sprint(value)
	}
	return variables
}
