package e2e

import (
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/testutil/forgetest"
	"github.com/sluice-ci/sluice/internal/testutil/testenv"
)

// getJobVariables returns job.Env as a map.
func getJobVariables(job forgetest.Job) map[string]string {
	variables := map[string]string{}
	for _, variable := range job.Env {
		name, value, _ := strings.Cut(variable, "=")
		variables[name] = value
	}
	return variables
}

// runWorkflow runs the generated workflow of op for the event that started job.
func (s *scenario) runWorkflow(op string, job forgetest.Job) *testenv.Pipeline {
	s.Helper()
	checkout := testenv.OpenCheckout(s.T, job.Dir)
	if s.Kind != forge.GitLab {
		return testenv.RunAct(s.T, checkout, s.newActWorkflow(op, job))
	}
	variables := getJobVariables(job)
	delete(variables, "CI_PROJECT_DIR")
	return testenv.RunGitLabCI(s.T, checkout, testenv.GitLabRun{Variables: variables, Path: s.getSluicePath()})
}

// getSluicePath returns the directories that a runner needs on PATH to find sluice.
func (s *scenario) getSluicePath() []string { return []string{filepath.Dir(testenv.BuildSluice(s.T))} }

// newActWorkflow describes a run of the generated workflow of op on GitHub or Forgejo.
func (s *scenario) newActWorkflow(op string, job forgetest.Job) testenv.Workflow {
	s.Helper()
	variables := getJobVariables(job)
	return testenv.Workflow{
		File:  "." + string(s.Kind) + "/workflows/" + op + ".yml",
		Event: variables["GITHUB_EVENT_NAME"], Payload: s.readFile(variables["GITHUB_EVENT_PATH"]),
		Ref: variables["GITHUB_REF"], Commit: variables["GITHUB_SHA"], Actor: variables["GITHUB_ACTOR"],
		ServerURL: s.URL, APIURL: s.APIURL, Repository: forgetest.Repository, Token: s.Bot.Token,
		Secrets: map[string]string{"SLUICE_ROLLOUT_TOKEN": s.Author.Token},
		Path:    s.getSluicePath(),
	}
}

// requireWorkflowPasses is runWorkflow, and checks that exactly the jobs in jobNames ran and passed. The names are
// those on GitHub.
func (s *scenario) requireWorkflowPasses(op string, job forgetest.Job, jobNames ...string) *testenv.Pipeline {
	s.Helper()
	pipeline := s.runWorkflow(op, job)
	expected := map[string]testenv.Result{}
	for _, name := range jobNames {
		if s.Kind == forge.GitLab {
			name = "sluice:" + strings.ReplaceAll(name, "-", ":")
		}
		expected[name] = testenv.Pass
	}
	pipeline.RequireResults(s.T, expected)
	return pipeline
}

// requireApplyWorkflowPasses checks that the apply job and its notice job both run and pass.
func (s *scenario) requireApplyWorkflowPasses(job forgetest.Job) {
	s.Helper()
	s.requireWorkflowPasses("apply", job, "apply", "apply-notice")
}

func TestGeneratedWorkflows(t *testing.T) {
	runOnEachForge(t, func(t *scenario) {
		store := testenv.StartMinIO(t.T)
		store.CreateBucket("state")
		newRoot := func(value string) files {
			return files{"app/main.tf": store.FormatBackendBlock("state", "app") + formatDataResource(value)}
		}
		t.initRepository(planAndApplyOps, newRoot("zero"))

		pull := t.openPullRequest("change", newRoot("first"))
		thread := forgetest.GetThread(pull)
		t.requireWorkflowPasses("plan", t.NewPullRequestJob(pull.Number), "plan")
		t.requireContains(t.getPlanComment(pull), "first")
		t.pushToPullRequest(pull, newRoot("second"))
		t.requireWorkflowPasses("plan", t.NewPullRequestJob(pull.Number), "plan")
		t.requireContains(t.getPlanComment(pull), "second")

		t.requireApplyWorkflowPasses(t.NewPushJob(t.MergePullRequest(pull.Number, forgetest.MergeCommit)))
		t.requireContains(t.getApplyNotice(thread), "sluice approve apply approve-apply --digest sha256:")
		if status, state := store.SendRequest(http.MethodGet, "/state/app", nil); status != http.StatusNotFound {
			t.Fatalf("expected no state before the approval, but the response is %d %s", status, state)
		}

		t.runAsUser(t.Reviewer, exitOK, "approve", "apply")
		t.requireApplyDispatched(1)
		t.requireApplyWorkflowPasses(t.NewDispatchJob("apply"))
		t.requireContains(t.getObject(store, "/state/app"), "second")
		t.requireContains(t.getApplyNotice(thread), "Applied")

		// Direct pushes share one issue, in which a comment approves.
		t.requireApplyWorkflowPasses(t.NewPushJob(t.pushToMain(newRoot("third"))))
		t.requireApplyWorkflowPasses(t.NewPushJob(t.pushToMain(newRoot("fourth"))))
		issue := t.getOnlyIssue()
		_, digest, _ := strings.Cut(issue.Body, "/sluice approve ")
		thread = forge.Thread{Number: issue.Number}
		approval := t.AddComment(t.Reviewer, thread, "/sluice approve "+digest[:8])
		if t.Kind != forge.GitLab {
			unrelated := t.AddComment(t.Reader, thread, "Any news?")
			t.requireWorkflowPasses("sluice-commands", t.NewCommentJob(thread, unrelated))
			t.requireWorkflowPasses("sluice-commands", t.NewCommentJob(thread, approval), "sluice-commands")
			t.requireApplyDispatched(2)
		}
		t.requireApplyWorkflowPasses(t.NewDispatchJob("apply"))
		t.requireContains(t.getObject(store, "/state/app"), "fourth")
		t.requireNoIssues()
	})
}

func TestShardedPlan(t *testing.T) {
	runOnEachForge(t, func(t *scenario) {
		t.initRepository("ops: {plan: {kind: plan, shards: 2, trigger: {pull_request: main}}}\n", t.newRoot("a", "v0"))
		changed := mergeFiles(t.newRoot("a", "value-a"), t.newRoot("b", "value-b"), t.newRoot("c", "value-c"))
		pull := t.openPullRequest("change", changed)
		t.requireWorkflowPasses("plan", t.NewPullRequestJob(pull.Number), "plan-shard", "plan")
		t.requireContains(t.getPlanComment(pull), "`a`", "`b`", "`c`", "3 to create")

		job := t.NewPullRequestJob(pull.Number)
		partsDir := t.TempDir()
		t.runInJob(job, exitOK, "run", "plan", "--shard", "1/2", "--parts", partsDir)
		output := t.runInJob(job, exitFailed, "report", "plan", "--parts", partsDir)
		t.requireContains(output.stderr, "shard 2 of 2 is missing")
		t.requireContains(t.getPlanComment(pull), "No shard reported on this root")
	})
}
