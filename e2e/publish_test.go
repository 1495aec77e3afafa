package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/publish/post"
	"github.com/sluice-ci/sluice/internal/testutil/forgetest"
)

// requireStatuses checks the history of the commit status statusName, oldest first.
func (s *scenario) requireStatuses(commit, statusName string, expected ...forge.State) {
	s.Helper()
	var actual []forge.State
	for _, status := range s.ListStatuses(commit, statusName) {
		actual = append(actual, status.State)
	}
	if !slices.Equal(actual, expected) {
		s.Fatalf("the statuses of %s are %v, expected %v", statusName, actual, expected)
	}
}

func (s *scenario) requireStartedOps(expected ...string) {
	s.Helper()
	var actual []string
	for _, run := range s.ListStartedRuns() {
		actual = append(actual, run.Op)
	}
	if !slices.Equal(actual, expected) {
		s.Fatalf("the started Ops are %v, expected %v", actual, expected)
	}
}

const hookSettings = `before: ['test "$FAILING_HOOK" != before'], after: ['test "$FAILING_HOOK" != after']`

// withFailingHook returns job with the variable that makes the "before" or "after" hook of hookSettings fail.
func withFailingHook(job forgetest.Job, hook string) forgetest.Job {
	job.Env = append(slices.Clip(job.Env), "FAILING_HOOK="+hook)
	return job
}

func TestApplyPublishesAfterItsHooks(t *testing.T) {
	runOnGitHub(t, func(t *scenario) {
		t.initRepository(`ops:
  dev: {kind: apply, trigger: {push: main}, gate: never, roots: [dev], `+hookSettings+`}
  stage: {kind: apply, trigger: {push: main}, gate: never, roots: [stage], depends: [dev]}
  prod: {kind: apply, trigger: {push: main}, gate: never, roots: [prod], depends: [stage]}
`, t.newRoot("dev", "v1"), t.newRoot("stage", "v1"), t.newRoot("prod", "v1"))
		commit := t.checkout.RunGit("rev-parse", "HEAD")

		t.runOp(withFailingHook(t.NewPushJob(commit), "before"), "dev", exitFailed)
		t.requireState("dev", "")
		t.requireStatuses(commit, "sluice/dev", forge.Failure)

		run := t.runOp(withFailingHook(t.NewPushJob(commit), "after"), "dev", exitFailed)
		t.requireState("dev", "v1")
		if run.Status != "failed" {
			t.Fatalf("the status is %s, expected failed", run.Status)
		}
		if statuses := t.ListStatuses(commit, "sluice/dev"); statuses[len(statuses)-1].State != forge.Failure {
			t.Fatalf("the statuses are %v, expected a failure last", statuses)
		}
		t.requireStartedOps()
		run = t.runOp(t.NewPushJob(commit), "stage", exitWaiting)
		t.requireContains(run.Notes[0], "whose after hooks have not passed")

		// This run applies nothing, and must still start the Ops that depend on it.
		t.runOp(t.NewPushJob(commit), "dev", exitOK)
		t.requireStartedOps("prod", "stage")
		t.runOp(t.NewDispatchJob("stage"), "stage", exitOK)
		t.requireState("stage", "v1")
	})
}

func TestPlanCommentShowsFailedHook(t *testing.T) {
	runOnGitHub(t, func(t *scenario) {
		t.initRepository(`ops:
  plan: {kind: plan, trigger: {pull_request: main}, `+hookSettings+`}
  sharded: {kind: plan, trigger: {pull_request: main}, shards: 2, `+hookSettings+`}
`, t.newRoot("app", "v1"))
		pull := t.openPullRequest("change", t.newRoot("app", "v2"))

		t.runOp(withFailingHook(t.NewPullRequestJob(pull.Number), "after"), "plan", exitFailed)
		t.requireContains(t.getPlanComment(pull), "`(hooks)`: ops.plan.after", "`app`")
		t.requireStatuses(pull.Head, "sluice/plan/digests", forge.Failure)

		t.runOp(withFailingHook(t.NewPullRequestJob(pull.Number), "before"), "plan", exitFailed)
		t.requireContains(t.getPlanComment(pull), "`(hooks)`: ops.plan.before")

		job := t.NewPullRequestJob(pull.Number)
		partsDir := t.TempDir()
		t.runInJob(withFailingHook(job, "after"), exitFailed, "run", "sharded", "--shard", "1/2", "--parts", partsDir)
		t.runInJob(job, exitOK, "run", "sharded", "--shard", "2/2", "--parts", partsDir)
		t.runInJob(job, exitFailed, "report", "sharded", "--parts", partsDir)
		comment := t.getOnlyComment(post.NewFindingMarker("sharded"), forgetest.GetThread(pull))
		t.requireContains(comment, "`(hooks)`: ops.sharded.after")
	})
}

func TestScheduledWatchOpensAnIssueByDefault(t *testing.T) {
	runOnGitHub(t, func(t *scenario) {
		unhealthyFile := filepath.Join(t.TempDir(), "unhealthy")
		t.initRepository(`ops:
  apply: {kind: apply, trigger: {push: main}, gate: never}
  drift: {kind: watch, trigger: {schedule: "0 6 * * *"}, `+hookSettings+`}
`, t.newRoot("app", "v1"), files{"app/check.tf": `locals { is_down = fileexists("` + unhealthyFile + `") }
check "health" {
  assert {
    condition     = !local.is_down
    error_message = "The service is down."
  }
}
`})
		t.runApply(exitOK)
		t.runDrift(exitOK)
		t.requireNoIssues()

		t.writeFile(unhealthyFile, "")
		t.runDrift(exitOK)
		t.requireContains(t.getOnlyIssue().Title, "a check block fails")

		// Every root is clean again, but only a run whose hooks pass closes the issue.
		t.requireNoError(os.Remove(unhealthyFile))
		t.runOp(withFailingHook(t.NewScheduleJob("drift"), "after"), "drift", exitFailed)
		t.requireContains(t.getOnlyIssue().Body, "`(hooks)`: ops.drift.after")
		t.runDrift(exitOK)
		t.requireNoIssues()
	})
}

func TestForgeErrorsDoNotStopAnApply(t *testing.T) {
	runOnEachForge(t, func(t *scenario) {
		// This root is refused, because its state would be in the job's checkout.
		lostRoot := files{"lost/main.tf": "terraform {\n  backend \"local\" {}\n}\n" + formatDataResource("v1")}
		t.initRepository("ops: {apply: {kind: apply, gate: never}}\n", t.newRoot("app", "v1"), lostRoot)
		job := t.NewDispatchJob("apply")
		if t.Kind != forge.GitLab {
			t.InjectFault(forgetest.Fault{Pattern: "POST .*/statuses/", Status: http.StatusForbidden, Count: 10})
		}
		run := t.runOp(job, "apply", exitFailed)
		t.requireState("app", "v1")
		t.requireContains(fmt.Sprint(run.Roots), "app applied", "lost with this job's checkout")
	})
}

func TestGatedCommitHasPendingStatus(t *testing.T) {
	runOnGitHub(t, func(t *scenario) {
		t.initRepository(planAndApplyOps, t.newRoot("app", "v0"))
		gatedCommit := t.pushToMain(t.newRoot("app", "v1"))
		job := t.NewPushJob(gatedCommit)
		t.runInJob(job, exitOK, "run", "apply", "--gated-exit", "0")
		t.requireContains(t.readFile(job.OutputFile),
			"gated", "approve-apply", "sluice approve apply approve-apply --digest sha256:")
		t.requireContains(t.readFile(job.SummaryFile), "sluice approve apply approve-apply --digest sha256:")
		t.runInJob(job, exitOK, "notice", "apply")
		t.runAsUser(t.Reviewer, exitOK, "approve", "apply")
		t.pushToMain(files{"README.md": "Later."})
		t.runApply(exitOK)
		t.requireStatuses(gatedCommit, "sluice/apply", forge.Pending, forge.Success)
	})
}

func TestOpStartsTheOpsThatDependOnIt(t *testing.T) {
	runOnEachForge(t, func(t *scenario) {
		t.initRepository(`ops:
  base: {kind: apply, trigger: {push: main}, gate: never, roots: network}
  apply: {kind: apply, trigger: {push: main}, gate: never, roots: app, depends: base}
`, t.newRoot("network", "v0"), t.newRoot("app", "v0"))
		t.requireContains(fmt.Sprint(t.runApply(exitWaiting).Notes), "waits for the Op base")
		t.requireState("app", "")
		t.runOp(t.NewDispatchJob("base"), "base", exitOK)
		t.requireApplyDispatched(1)
		t.runApply(exitOK)
		t.requireState("app", "v0")
		t.runOp(t.NewDispatchJob("base"), "base", exitOK)
		t.requireApplyDispatched(1)
	})
}
