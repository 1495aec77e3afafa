package testenv

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// Workflow describes one run for [RunAct]. Only File and Event are required.
type Workflow struct {
	// File is the workflow's path in the checkout. A workflow in .forgejo/ gets Forgejo's variables.
	File string
	// Event is a name such as "push". Payload is the event's JSON text, or a value to encode as JSON.
	Event   string
	Payload any
	// Ref and Commit default to the checkout's branch and HEAD. Origin must have the commit.
	Ref, Commit string

	// Jobs clone ServerURL/Repository with Token. If ServerURL is empty, they clone the checkout's origin.
	ServerURL, APIURL, Repository, Token string
	Actor                                string
	// RunID defaults to a number above that of every earlier run.
	RunID int64

	Env, Secrets, Vars map[string]string
	// Path lists directories to put first on PATH, such as that of [BuildSluice].
	Path []string
	// Actions maps owner/name to the directory of each action that has no fake in this package.
	Actions map[string]string
}

// RunAct runs a workflow of checkout under act, on the host, in [NewEngineEnv]. The actions in fakes/ replace the real
// ones at any version. A job that is permitted to request OIDC tokens gets them from [StartOIDCServer]. The test fails
// if act rejects the workflow, but not if a job fails.
func RunAct(t testing.TB, checkout *Checkout, workflow Workflow) *Pipeline {
	t.Helper()
	RequireTool(t, "act")
	source, err := os.ReadFile(filepath.Join(checkout.Dir, workflow.File))
	requireNoError(t, err)
	adapted := adaptWorkflow(t, source, workflow.Actions)
	dir := t.TempDir()
	workflowFile, eventFile := filepath.Join(dir, filepath.Base(workflow.File)), filepath.Join(dir, "event.json")
	writeFile(t, workflowFile, adapted.source)
	writeFile(t, eventFile, workflow.encodePayload(t))

	secrets := map[string]string{"GITHUB_TOKEN": cmp.Or(workflow.Token, "job-token-for-tests")}
	maps.Copy(secrets, workflow.Secrets)
	args := slices.Concat(
		[]string{
			workflow.Event, "--json", "--workflows", workflowFile, "--eventpath", eventFile,
			"--actor", cmp.Or(workflow.Actor, "author"),
			"--no-skip-checkout", "--action-offline-mode", "--action-cache-path", filepath.Join(dir, "cache"),
			"--no-cache-server", "--cache-server-addr=127.0.0.1", "--artifact-server-addr=127.0.0.1",
			"--container-daemon-socket=-",
		},
		formatFlags("--platform", adapted.platforms),
		formatFlags("--local-repository", adapted.actionDirs),
		formatFlags("--env", workflow.getJobVariables(checkout)),
		formatFlags("--secret", secrets),
		formatFlags("--var", workflow.Vars),
	)
	pipeline := &Pipeline{Jobs: map[string]Job{}, Artifacts: t.TempDir()}
	env := append(newFakeActionEnv(t, checkout, workflow, pipeline.Artifacts), "ACT_DISABLE_VERSION_CHECK=1")
	pathDirs := append(slices.Clip(workflow.Path), createDelayedExitShells(t))
	log, hasFailed := runPipelineTool(t, checkout.Dir, pathDirs, env, "act", args...)
	pipeline.parseActLog(log)
	if hasFailed && !pipeline.hasFailedJob() {
		t.Fatalf("act could not run %s:\n%s", workflow.File, pipeline.Log)
	}
	return pipeline
}

// createDelayedExitShells returns a directory with wrappers for bash and sh that delay their exit after a step fails.
// On the host, act stops reading the output of a failed step as soon as its shell exits.
func createDelayedExitShells(t testing.TB) string {
	t.Helper()
	const wrapper = `#!/bin/sh
case $* in */act/workflow/*) ;; *) exec %[1]q "$@" ;; esac
%[1]q "$@" || { code=$?; sleep 0.5; exit $code; }
`
	dir := t.TempDir()
	for _, name := range []string{"bash", "sh"} {
		shell, err := exec.LookPath(name)
		requireNoError(t, err)
		requireNoError(t, os.WriteFile(filepath.Join(dir, name), fmt.Appendf(nil, wrapper, shell), 0o700))
	}
	return dir
}

// encodePayload returns w.Payload as JSON text. A string is returned unchanged, and nil becomes "{}".
func (w Workflow) encodePayload(t testing.TB) string {
	t.Helper()
	if text, ok := w.Payload.(string); ok {
		return text
	}
	if w.Payload == nil {
		return "{}"
	}
	data, err := json.Marshal(w.Payload)
	requireNoError(t, err)
	return string(data)
}

// getJobVariables returns the environment variables that the forge would set, and w.Env.
func (w Workflow) getJobVariables(checkout *Checkout) map[string]string {
	checkout.t.Helper()
	runID := strconv.FormatInt(cmp.Or(w.RunID, lastRunID.Add(1)), 10)
	serverURL := cmp.Or(w.ServerURL, "https://forge.invalid")
	variables := map[string]string{
		"GITHUB_SERVER_URL": serverURL,
		"GITHUB_API_URL":    cmp.Or(w.APIURL, serverURL+"/api"),
		"GITHUB_REPOSITORY": cmp.Or(w.Repository, "acme/infra"),
		"GITHUB_RUN_ID":     runID,
		"GITHUB_RUN_NUMBER": runID,
		"GITHUB_REF":        cmp.Or(w.Ref, checkout.RunGit("rev-parse", "--symbolic-full-name", "HEAD")),
		"SHA_REF":           cmp.Or(w.Commit, checkout.RunGit("rev-parse", "HEAD")),
	}
	if strings.HasPrefix(w.File, ".forgejo/") {
		variables["FORGEJO_ACTIONS"] = "true"
	}
	maps.Copy(variables, w.Env)
	return variables
}

// actLogEntry is one line of act's JSON log.
type actLogEntry struct {
	JobID, JobResult, Msg       string
	Command, Name, Arg, Content string
}

// parseActLog sets p.Jobs and p.Log from act's JSON log.
func (p *Pipeline) parseActLog(jsonLog string) {
	var plainLog strings.Builder
	for line := range strings.Lines(jsonLog) {
		var entry actLogEntry
		if json.Unmarshal([]byte(line), &entry) != nil {
			entry.Msg = line
		}
		message := strings.TrimRight(entry.Msg, "\r\n") + "\n"
		plainLog.WriteString(entry.JobID + " | " + message)
		if entry.JobID == "" {
			continue
		}
		job, hasStarted := p.Jobs[entry.JobID]
		if !hasStarted {
			job.Outputs = map[string]string{}
		}
		job.Log += message
		switch {
		case entry.Command == "summary":
			job.Summary += entry.Content
		case entry.Command == "set-output":
			job.Outputs[entry.Name] = entry.Arg
		case entry.JobResult == "failure":
			job.Result = Fail
		case entry.JobResult == "success":
			job.Result = cmp.Or(job.Result, Pass)
		}
		p.Jobs[entry.JobID] = job
	}
	maps.DeleteFunc(p.Jobs, func(_ string, job Job) bool { return job.Result == NotRun })
	p.Log = plainLog.String()
}
