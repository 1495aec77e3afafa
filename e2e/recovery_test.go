//go:build unix

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/publish/post"
	"github.com/sluice-ci/sluice/internal/testutil/forgetest"
	"github.com/sluice-ci/sluice/internal/testutil/testenv"
)

// setRunStatus makes the forge report the run of job as in progress or as ended, in its documented format. No real
// runner has the job, so the forge does not know the run.
func (s *scenario) setRunStatus(job forgetest.Job, isRunning bool) {
	variables := getJobVariables(job)
	path := "actions/runs/" + variables["GITHUB_RUN_ID"]
	runningStatus, endedStatus := "in_progress", "completed"
	if s.Kind == forge.GitLab {
		path = "pipelines/" + variables["CI_PIPELINE_ID"]
		runningStatus, endedStatus = "running", "failed"
	}
	status := endedStatus
	if isRunning {
		status = runningStatus
	}
	s.ClearFaults()
	s.InjectFault(forgetest.Fault{
		Pattern: "GET .*/" + path + "$", Count: 100, Status: http.StatusOK,
		Header: http.Header{"Content-Type": {"application/json"}}, Body: fmt.Sprintf(`{"status": %q}`, status),
	})
}

// waitForFile returns the trimmed content of the file at path, once that is not empty.
func (s *scenario) waitForFile(path string) string {
	s.Helper()
	const timeout, pollInterval = 2 * time.Minute, 50 * time.Millisecond
	for deadline := time.Now().Add(timeout); time.Now().Before(deadline); time.Sleep(pollInterval) {
		if content, _ := os.ReadFile(path); len(content) > 0 {
			return strings.TrimSpace(string(content))
		}
	}
	s.Fatalf("%s was not written within %s", path, timeout)
	return ""
}

const killedRunnerSettings = `binary: %s
ops:
  apply: {kind: apply, trigger: {push: main}, gate: never, lock_timeout: 1s}
  drift: {kind: watch, trigger: {pull_request: main}}
`

// hangingResource writes the engine's process id to a file and then hangs, unless that file exists.
const hangingResource = `
resource "terraform_data" "x" {
  provisioner "local-exec" { command = "test -e %s || { echo $PPID >%[1]s; exec sleep 120; }" }
}
`

func TestRunnerIsKilledWhileHoldingTheStateLock(t *testing.T) {
	runOnEachForge(t, func(t *scenario) {
		store := testenv.StartMinIO(t.T)
		store.CreateBucket("state")
		engine := "tofu"
		if t.Kind == forge.GitLab {
			engine = "terraform"
		}
		testenv.RequireTool(t.T, engine)
		pidFile := filepath.Join(t.stateDir, "engine")
		root := files{"app/main.tf": store.FormatBackendBlock("state", "app") + fmt.Sprintf(hangingResource, pidFile)}
		t.initRepository(fmt.Sprintf(killedRunnerSettings, engine), root)

		job := t.NewDispatchJob("apply")
		sluice := t.newCommand(job.Dir, job.Env, "run", "apply")
		t.requireNoError(sluice.Start())
		enginePID, err := strconv.Atoi(t.waitForFile(pidFile))
		t.requireNoError(err)

		// A watch Op takes no state lock, so the held lock does not block it.
		pull := t.openPullRequest("change", files{"app/more.tf": "resource \"terraform_data\" \"more\" {}\n"})
		t.runOp(t.NewPullRequestJob(pull.Number), "drift", exitOK)
		finding := t.getOnlyComment(post.NewFindingMarker("drift"), forgetest.GetThread(pull))
		t.requireContains(finding, "terraform_data.more")

		t.setRunStatus(job, true)
		t.requireContains(t.runApply(exitWaiting).Roots[0].Note, "held by another apply")
		t.requireContains(t.runAsUser(t.Author, exitOK, "status").stdout, "applying")
		t.requireContains(t.runAsUser(t.Author, exitRefused, "unlock", "app").stdout, "is still running")

		// Sluice is suspended first, so that it cannot record the engine's exit.
		_ = sluice.Process.Signal(syscall.SIGSTOP)
		_ = syscall.Kill(-enginePID, syscall.SIGKILL)
		_ = sluice.Process.Kill()
		_ = sluice.Wait()
		t.setRunStatus(job, false)
		t.requireContains(t.runAsUser(t.Author, exitOK, "status").stdout, "inspection-required")
		t.requireContains(t.runApply(exitFailed).Roots[0].Note, "sluice unlock app")

		t.requireContains(t.runAsUser(t.Author, exitWaiting, "unlock", "app").stdout,
			"has held the lock", "has ended", "waits at the gate unlock")
		t.runAsUser(t.Reviewer, exitOK, "approve", "apply", "unlock")
		t.requireApplyDispatched(0)
		t.requireNoIssues()
		t.runAsUser(t.Author, exitRefused, "unlock", "app", "--id", "another")
		t.requireContains(t.runAsUser(t.Author, exitOK, "unlock", "app").stdout, "is released")
		if status, _ := store.SendRequest(http.MethodGet, "/state/app.tflock", nil); status != http.StatusNotFound {
			t.Fatalf("GET of the lock file returns %d, expected 404", status)
		}
		t.requireContains(t.readLedger(), `"kind":"unlocked"`)

		// The root still needs an approval, although its Op has gate: never.
		t.requireContains(t.runApply(exitWaiting).Roots[0].Note, "The apply was interrupted", "/state/app")
		t.runInJob(job, exitOK, "notice", "apply")
		t.runAsUser(t.Reviewer, exitOK, "approve", "apply")
		t.runApply(exitOK)
	})
}

func TestRemovedRootIsDestroyedThroughTheGate(t *testing.T) {
	runOnEachForge(t, func(t *scenario) {
		const ops = "ops:\n  apply: {kind: apply, trigger: {push: main}, gate: never}\n  destroy: {kind: destroy}\n"
		t.initRepository(ops, t.newRoot("app", "v0"), t.newRoot("old", "v0"))
		t.runApply(exitOK)
		t.checkout.RunGit("rm", "-rq", "old")
		t.pushToMain(nil)

		job := t.NewDispatchJob("destroy")
		job.Env = append(job.Env, "SLUICE_ROOTS=old")
		if eventFile := getJobVariables(job)["GITHUB_EVENT_PATH"]; eventFile != "" {
			t.writeFile(eventFile, `{"ref": "refs/heads/main", "inputs": {"roots": "old"}}`)
		}
		t.requireWorkflowPasses("destroy", job, "destroy", "destroy-notice")
		t.requireContains(t.getOnlyIssue().Body,
			post.NewNoticeMarker("destroy").FormatHeader(), "not a regular apply", "terraform_data.x")
		t.requireState("old", "v0")

		t.requireContains(t.runAsUser(t.Reviewer, exitOK, "approve", "destroy").stdout, "is starting")
		t.requireWorkflowPasses("destroy", t.NewDispatchJob("destroy"), "destroy", "destroy-notice")
		if state := t.readFile(filepath.Join(t.stateDir, "old")); strings.Contains(state, "v0") {
			t.Fatalf("the state still has its resource: %s", state)
		}
		t.requireState("app", "v0")
		t.requireNoIssues()
	})
}

// The bucket comes from the environment, so the configuration does not show that two roots share a state.
func TestRenamedRootIsNotDestroyedUnderItsOldName(t *testing.T) {
	runOnGitHub(t, func(t *scenario) {
		store := testenv.StartMinIO(t.T)
		store.CreateBucket("state")
		backend := strings.Replace(store.FormatBackendBlock("state", "app"), "bucket", "# bucket", 1)
		root := files{"old/main.tf": backend + formatDataResource("v0")}
		t.initRepository("ops:\n  apply: {kind: apply, gate: never}\n  destroy: {kind: destroy}\n", root)
		newJob := func(op string) forgetest.Job {
			job := t.NewDispatchJob(op)
			job.Env = append(job.Env, "TF_CLI_ARGS_init=-backend-config=bucket=state")
			return job
		}
		t.runInJob(newJob("apply"), exitOK, "run", "apply")
		t.checkout.RunGit("mv", "old", "new")
		t.pushToMain(nil)
		output := t.runInJob(newJob("destroy"), exitUsage, "run", "destroy", "--root", "old")
		t.requireContains(output.stderr, "cannot destroy removed root")
	})
}
