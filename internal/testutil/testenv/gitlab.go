package testenv

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v4"
)

// GitLabRun describes one pipeline for [RunGitLabCI].
type GitLabRun struct {
	// File is a path in the checkout. It defaults to .gitlab-ci.yml.
	File string
	// Variables override the predefined variables, which describe a push of the checkout's branch. The variables of
	// id_tokens are empty unless they are set here.
	Variables map[string]string
	// Manual names the manual jobs to start.
	Manual []string
	// Path lists directories to put first on PATH, such as that of [BuildSluice].
	Path []string
}

// RunGitLabCI runs a pipeline under gitlab-ci-local, on the host, in [NewEngineEnv]. Each job gets a copy of the
// tracked files and the .git directory of checkout, so a shallow [Checkout.Clone] matches what a runner has. The test
// fails if gitlab-ci-local rejects the pipeline, but not if a job fails.
func RunGitLabCI(t testing.TB, checkout *Checkout, run GitLabRun) *Pipeline {
	t.Helper()
	RequireTool(t, "node")
	RequireTool(t, "rsync")
	stateDir := filepath.Join(checkout.Dir, ".gitlab-ci-local")
	requireNoError(t, os.RemoveAll(stateDir))
	variables := map[string]string{"GITLAB_CI": "true", "CI_PIPELINE_ID": strconv.FormatInt(lastRunID.Add(1), 10)}
	maps.Copy(variables, run.Variables)
	args := append(formatFlags("--variable", variables),
		"--force-shell-executor", "--shell-isolation", "--no-artifacts-to-source", "--no-color")
	if run.File != "" {
		args = append(args, "--file="+run.File)
	}
	for _, job := range run.Manual {
		args = append(args, "--manual="+job)
	}
	log, hasFailed := runPipelineTool(t, checkout.Dir, run.Path, nil, "gitlab-ci-local", args...)
	pipeline := &Pipeline{Jobs: parseGitLabJobs(log), Log: log, Artifacts: filepath.Join(stateDir, "artifacts")}
	if hasFailed && len(pipeline.Jobs) == 0 {
		t.Fatalf("gitlab-ci-local could not run the pipeline:\n%s", log)
	}
	return pipeline
}

// parseGitLabJobs reads the results from the summary at the end of log, because the exit code of gitlab-ci-local does
// not show an allowed failure.
func parseGitLabJobs(log string) map[string]Job {
	jobs := map[string]Job{}
	lines := slices.Collect(strings.Lines(log))
	// The tool's own warnings have the same form as results, but are printed before any job starts.
	_, afterFirstStart, _ := strings.Cut(log, " starting shell (")
	for line := range strings.Lines(afterFirstStart) {
		for _, result := range []Result{Pass, Warn, Fail} {
			rest, isResult := strings.CutPrefix(line, " "+string(result)+" ")
			if !isResult {
				continue
			}
			name, _, _ := strings.Cut(strings.TrimSpace(rest), "  ")
			nameWithoutMatrix, _, _ := strings.Cut(name, ": [")
			job := jobs[nameWithoutMatrix]
			if job.Result != Fail && (job.Result == NotRun || result != Pass) {
				job.Result = result
			}
			job.Log += extractGitLabJobLog(lines, name)
			jobs[nameWithoutMatrix] = job
		}
	}
	return jobs
}

func extractGitLabJobLog(lines []string, jobName string) string {
	var log strings.Builder
	for _, line := range lines {
		if name, text, ok := strings.Cut(line, " > "); ok && strings.TrimSpace(name) == jobName {
			log.WriteString(text)
		}
	}
	return log.String()
}

// LoadGitLabSchema returns a function that validates a CI file against the copy of GitLab's JSON schema in
// gitlab-ci-local.
func LoadGitLabSchema(t testing.TB) func(file []byte) error {
	t.Helper()
	skipInShortMode(t, "gitlab-ci-local")
	path := filepath.Join(toolsDir, "gitlab-ci.schema.json")
	if info, err := os.Stat(path); err != nil || info.Size() == 0 {
		reportMissing(t, "gitlab-ci-local")
	}
	schema, err := jsonschema.NewCompiler().Compile(path)
	requireNoError(t, err)
	return func(file []byte) error {
		var value any
		if err := yaml.Unmarshal(file, &value); err != nil {
			return err
		}
		// The validator accepts only the types that JSON decodes to.
		data, err := json.Marshal(value)
		if err != nil {
			return err
		}
		if err := json.Unmarshal(data, &value); err != nil {
			return err
		}
		return schema.Validate(value)
	}
}
