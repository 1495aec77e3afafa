package e2e

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/testutil/forgetest"
	"github.com/sluice-ci/sluice/internal/testutil/testenv"
	"github.com/sluice-ci/sluice/ops"
	"github.com/sluice-ci/sluice/ops/result"
)

// rolloutModule is a module whose apply fails while the file broken-NAME exists, where NAME is its caller's name.
const rolloutModule = `variable "name" {}
resource "terraform_data" "x" {
  triggers_replace = "release %s"
  provisioner "local-exec" { command = "test ! -e %s/broken-${var.name}" }
}
`

// rolloutFixture is a git module with the tags v1.0.0 and v1.1.0, for the roots of a scenario to call.
type rolloutFixture struct {
	t            *scenario
	moduleSource string
}

func newRolloutFixture(t *scenario) rolloutFixture {
	newModule := func(version string) files {
		return files{"app/main.tf": fmt.Sprintf(rolloutModule, version, t.stateDir)}
	}
	module := testenv.NewCheckout(t.T, newModule("v1.0.0"))
	module.RunGit("tag", "v1.0.0")
	module.WriteFiles(newModule("v1.1.0"))
	module.Commit("Release")
	module.RunGit("tag", "v1.1.0")
	module.RunGit("push", "-q", "--tags", "origin", "main")
	return rolloutFixture{t: t, moduleSource: "git::file://" + module.Origin + "//app"}
}

// newCallers returns a root for each of names that calls the module at v1.0.0.
func (f rolloutFixture) newCallers(names ...string) files {
	roots := files{}
	for _, name := range names {
		call := fmt.Sprintf("module \"app\" {\n  source = \"%s?ref=v1.0.0\"\n  name   = %q\n}\n", f.moduleSource, name)
		roots[name+"/main.tf"] = f.t.formatLocalBackend(name) + call
	}
	return roots
}

// formatOp returns the Op "bump", which upgrades the module to v1.1.0.
func (f rolloutFixture) formatOp(rolloutSettings string) string {
	return fmt.Sprintf(`  bump:
    kind: rollout
    trigger: {schedule: '*/30 * * * *'}
    rollout: {module: %q, from: v1.0.0, to: v1.1.0, %s}
`, f.moduleSource, rolloutSettings)
}

func (f rolloutFixture) formatArgs(flags ...string) []string {
	args := []string{"rollout", "--module", f.moduleSource, "--from", "v1.0.0", "--to", "v1.1.0", "--json"}
	return append(args, flags...)
}

// runRollout runs "sluice rollout" as the author. expectedSummary is its status, followed by ROOTS=STAGE for each wave.
func (f rolloutFixture) runRollout(exitCode int, expectedSummary string, flags ...string) *result.Rollout {
	t := f.t
	t.Helper()
	output := t.runAsUser(t.Author, exitCode, f.formatArgs(flags...)...)
	var rollout result.Rollout
	t.decodeOutput(output, &rollout)
	summary := string(rollout.Status) + ":"
	for _, wave := range rollout.Waves {
		summary += fmt.Sprintf(" %s=%s", strings.Join(wave.ListRootNames(), "+"), wave.Stage)
	}
	if summary != expectedSummary {
		t.Fatalf("the rollout is %q, expected %q\n%s", summary, expectedSummary, output)
	}
	return &rollout
}

// getWavePullRequest returns the only open pull request, which must be for waveNumber and change exactly roots.
func (f rolloutFixture) getWavePullRequest(waveNumber int, roots ...string) forge.PullRequest {
	t := f.t
	t.Helper()
	pulls := t.listOpenPullRequests(t.Author)
	if len(pulls) != 1 || !strings.HasPrefix(pulls[0].HeadBranch, "sluice/pin/app-") ||
		!strings.HasSuffix(pulls[0].HeadBranch, fmt.Sprint("/v1.1.0/wave-", waveNumber)) {
		t.Fatalf("expected only wave %d to be open: %+v", waveNumber, pulls)
	}
	t.checkout.RunGit("fetch", "-q", "origin", pulls[0].HeadBranch)
	oneLineEach := "1\t1\t" + strings.Join(roots, "/main.tf\n1\t1\t") + "/main.tf"
	t.requireEqual(t.checkout.RunGit("diff", "--numstat", "--summary", "FETCH_HEAD^", "FETCH_HEAD"), oneLineEach)
	return pulls[0]
}

func TestRolloutThroughGeneratedWorkflows(t *testing.T) {
	runOnForge(t, forgetest.StartGitea, func(t *scenario) {
		fixture := newRolloutFixture(t)
		ops := planAndApplyOps + fixture.formatOp("canaries: [dev]")
		roots := fixture.newCallers("dev", "stage", "prod")
		t.initRepository("roots: [{dir: '*'}, {dir: prod, depends_on: [stage]}]"+ops, roots)
		t.runAsUser(t.Author, exitOK, "baseline", "apply", "--reason", "applied before")
		runBump := func(expectedResult testenv.Result, expectedInLog ...string) {
			t.Helper()
			pipeline := t.runWorkflow("bump", t.NewScheduleJob("bump"))
			pipeline.RequireResults(t.T, map[string]testenv.Result{"bump": expectedResult})
			t.requireContains(pipeline.Jobs["bump"].Log, expectedInLog...)
		}
		approveAndApply := func() *testenv.Pipeline {
			t.Helper()
			t.runAsUser(t.Reviewer, exitOK, "approve", "apply")
			return t.runWorkflow("apply", t.NewDispatchJob("apply"))
		}
		mergeWave := func(pull forge.PullRequest, style forgetest.MergeStyle) {
			t.Helper()
			t.requireApplyWorkflowPasses(t.NewPushJob(t.MergePullRequest(pull.Number, style)))
		}

		runBump(testenv.Pass, "on main: opened")
		pull := fixture.getWavePullRequest(1, "dev")
		t.requireWorkflowPasses("plan", t.NewPullRequestJob(pull.Number), "plan")
		t.requireContains(t.getPlanComment(pull), "release v1.1.0")
		runBump(testenv.Pass, "Wave 1 waits for the merge")

		// The apply job passes, but has applied nothing.
		mergeWave(pull, forgetest.MergeCommit)
		runBump(testenv.Pass, "on main: waiting", "waits at the gate approve-apply")
		if pulls := t.listOpenPullRequests(t.Author); len(pulls) > 0 {
			t.Fatalf("a wave opened while the previous one waits at its gate: %+v", pulls)
		}
		approveAndApply()
		t.requireState("dev", "release v1.1.0")
		t.requireState("stage", "")

		runBump(testenv.Pass, "on main: opened")
		failureFile := filepath.Join(t.stateDir, "broken-stage")
		t.writeFile(failureFile, "")
		mergeWave(fixture.getWavePullRequest(2, "stage"), forgetest.Squash)
		expectedResults := map[string]testenv.Result{"apply": testenv.Fail, "apply-notice": testenv.Pass}
		approveAndApply().RequireResults(t.T, expectedResults)
		runBump(testenv.Fail, "on main: stopped", "Wave 2 failed in stage")
		if pulls := t.listOpenPullRequests(t.Author); len(pulls) > 0 {
			t.Fatalf("a wave opened after a failure: %+v", pulls)
		}
		t.requireNoError(os.Remove(failureFile))
		t.runApply(exitWaiting)
		approveAndApply()

		runBump(testenv.Pass, "on main: opened")
		mergeWave(fixture.getWavePullRequest(3, "prod"), forgetest.Rebase)
		approveAndApply()
		runBump(testenv.Pass, "on main: complete")
		t.requireState("stage", "release v1.1.0")
		t.requireState("prod", "release v1.1.0")
	})
}

func TestRolloutReadsProgressFromTheLedger(t *testing.T) {
	runOnEachForge(t, func(t *scenario) {
		fixture := newRolloutFixture(t)
		t.initRepository(`ops:
  plan: {kind: plan, trigger: {pull_request: main}}
  apply: {kind: apply, gate: never, trigger: {push: main}}
`+fixture.formatOp("max_wave_size: 1"), fixture.newCallers("a", "b"))
		t.runAsUser(t.Author, exitOK, "baseline", "apply", "--reason", "applied before")
		if t.Kind != forge.GitLab {
			output := t.runInJob(t.NewScheduleJob("bump"), exitUsage, "run", "bump")
			t.requireContains(output.stderr, "starts no plan", "SLUICE_ROLLOUT_TOKEN")
		}
		t.requireWorkflowPasses("bump", t.NewScheduleJob("bump"), "bump")
		firstWave := fixture.getWavePullRequest(1, "a")
		t.MergePullRequest(firstWave.Number, forgetest.Squash)
		t.checkout.RunGit("push", "-q", "origin", ":"+firstWave.HeadBranch)
		fixture.runRollout(exitWaiting, "waiting: a=applying b=not-opened", "--pull-request")

		// The run of a later commit applies the wave, because the merge's own run was dropped.
		t.runOp(t.NewPushJob(t.pushToMain(files{"README.md": "Hello"})), "apply", exitOK)
		fixture.runRollout(exitWaiting, "waiting: a=soaking b=not-opened", "--pull-request", "--soak", "1h")
		fixture.runRollout(exitOK, "would-open: a=done b=next")
		fixture.runRollout(exitOK, "opened: a=done b=open", "--pull-request", "--soak", "1ms")
		secondWave := fixture.getWavePullRequest(2, "b")
		t.runOp(t.NewPushJob(t.MergePullRequest(secondWave.Number, forgetest.Rebase)), "apply", exitOK)
		fixture.runRollout(exitOK, "complete: a=done b=done", "--pull-request")

		t.pushToMain(fixture.newCallers("a"))
		reverted := fixture.runRollout(exitFailed, "stopped: a=failed b=done", "--pull-request")
		t.requireContains(reverted.Reason, "reverted in a")
		if actions := t.ListQuickActions(); len(actions) > 0 {
			t.Fatalf("GitLab would have run %q", actions)
		}
	})
}

func TestRolloutCountsOnlyAnApplyOfTheNewVersion(t *testing.T) {
	runOnGitHub(t, func(t *scenario) {
		fixture := newRolloutFixture(t)
		const ops = "ops:\n  apply: {kind: apply, gate: never, trigger: {push: main}}\n"
		t.initRepository(ops, fixture.newCallers("a", "b"))
		fixture.runRollout(exitOK, "opened: a=open b=not-opened", "--canary", "a", "--pull-request")
		t.MergePullRequest(fixture.getWavePullRequest(1, "a").Number, forgetest.Squash)
		root := fixture.newCallers("a")
		t.runOp(t.NewPushJob(t.pushToMain(root)), "apply", exitOK)
		fixture.runRollout(exitFailed, "stopped: a=failed b=not-opened")

		root["a/main.tf"] = strings.Replace(root["a/main.tf"], "v1.0.0", "v1.1.0", 1)
		upgradeCommit := t.pushToMain(root)
		fixture.runRollout(exitWaiting, "waiting: a=applying b=not-opened")
		t.runOp(t.NewPushJob(upgradeCommit), "apply", exitOK)
		fixture.runRollout(exitOK, "would-open: a=done b=next")
	})
}

// runConcurrently runs "sluice rollout" in three clones at once, and checks that it modifies none of them.
func (f rolloutFixture) runConcurrently(flags ...string) {
	t := f.t
	env := []string{"SLUICE_TOKEN=" + t.Author.Token, "SLUICE_API_URL=" + t.APIURL}
	commands := make([]*exec.Cmd, 3)
	for i := range commands {
		commands[i] = t.newCommand(t.checkout.Clone().Dir, env, f.formatArgs(flags...)...)
		commands[i].Stderr = new(strings.Builder)
	}
	for _, command := range commands {
		t.requireNoError(command.Start())
	}
	for _, command := range commands {
		if err := command.Wait(); err != nil && command.ProcessState.ExitCode() != exitWaiting {
			t.Fatalf("%v\n%s", err, command.Stderr)
		}
		status := testenv.OpenCheckout(t.T, command.Dir).RunGit("status", "--porcelain", "--branch")
		if status != "## main...origin/main" {
			t.Fatalf("the checkout changed: %s", status)
		}
	}
}

func TestRolloutRecoversFromFailures(t *testing.T) {
	runOnEachForge(t, func(t *scenario) {
		fixture := newRolloutFixture(t)
		t.checkout = t.CreateCheckout(mergeFiles(fixture.newCallers("a", "b", "c"), t.newConfigFile("")))
		flags := []string{"--canary", "a", "--applied-check", "apply/{root}", "--pull-request"}

		// The rollout fails between its push and its pull request, and then main gets a new commit.
		t.InjectFault(forgetest.Fault{Pattern: "POST .*/(pulls|merge_requests)$", Status: http.StatusForbidden})
		output := t.runAsUser(t.Author, exitFailed, fixture.formatArgs(flags...)...)
		t.requireContains(output.stderr, "the next run tries again")
		t.requireContains(t.checkout.RunGit("ls-remote", "origin"), "/wave-1")
		t.requireNoError(os.Chmod(filepath.Join(t.checkout.Dir, "a/main.tf"), 0o755))
		mainTip := t.pushToMain(files{"README.md": "Hello"})

		fixture.runConcurrently(flags...)
		firstWave := fixture.getWavePullRequest(1, "a")
		t.requireContains(t.checkout.RunGit("rev-parse", "FETCH_HEAD^"), mainTip)
		t.requireContains(t.checkout.RunGit("ls-remote", "origin", "main"), mainTip)

		const isOpen = false
		content := forge.ThreadContent{Title: "Not yet"}
		t.requireNoError(t.NewClient(t.Author).EditPullRequest(t.Context(), firstWave.Number, content, isOpen))
		rollout := fixture.runRollout(exitFailed, "stopped: =closed a=not-opened b+c=not-opened", flags...)
		t.requireContains(rollout.Reason, "was closed")
		fixture.runRollout(exitOK, "opened: a=open b+c=not-opened", append(flags, "--reopen")...)
		mergeCommit := t.MergePullRequest(fixture.getWavePullRequest(1, "a").Number, forgetest.MergeCommit)

		fixture.runRollout(exitWaiting, "waiting: a=applying b+c=not-opened", flags...)
		t.FinishJob(mergeCommit, "apply/a", forge.Failure)
		rollout = fixture.runRollout(exitFailed, "stopped: a=failed b+c=not-opened", flags...)
		if root := rollout.Waves[0].Roots[0]; root.Outcome != result.UpgradeFailed {
			t.Fatalf("%+v has not failed", root)
		}
		t.FinishJob(mergeCommit, "apply/a", forge.Success)
		fixture.runRollout(exitOK, "opened: a=done b+c=open", flags...)
		mergeCommit = t.MergePullRequest(fixture.getWavePullRequest(2, "b", "c").Number, forgetest.Squash)
		t.FinishJob(mergeCommit, "apply/b", forge.Success)
		t.FinishJob(mergeCommit, "apply/c", forge.Failure)
		fixture.runRollout(exitFailed, "stopped: a=done b+c=failed", flags...)
		fixture.runRollout(exitOK, "complete: a=done b+c=done", append(flags, "--skip", "c")...)
	})
}

const vpcCaller = `provider "aws" {}
module "vpc" {
  source = "github.com/acme/modules//vpc?ref=%s"
}
`

func TestRolloutExampleInTheManual(t *testing.T) {
	runOnEachForge(t, func(t *scenario) {
		const page = "docs/rollout.md"
		example := t.newConfigFile(getFirstBlock(t.T, page, "yaml"))
		for name, ref := range map[string]string{"dev": "v1.3.0", "stage": "v1.3.0", "prod": "v1.3.0", "lab": "main"} {
			example["live/"+name+"/vpc/main.tf"] = fmt.Sprintf(vpcCaller, ref)
		}
		t.checkout = t.CreateCheckout(example)
		args := strings.Fields(getFirstBlock(t.T, page, "sh"))[1:]
		t.requireEqual(t.runAsUser(t.Author, exitOK, args...).stdout, getFirstBlock(t.T, page, "text"))

		var run result.Run
		t.decodeOutput(t.runAsUser(t.Author, exitOK, "run", "vpc-1-4", "--json"), &run)
		pull, err := t.NewClient(t.Author).FindBranchPullRequest(t.Context(), run.Rollout.Waves[0].Branch, "main")
		t.requireNoError(err)
		t.requireContains(pull.Body, "Wave 1 of 2", "pin v1.2.0, v1.3.0 -> v1.4.0",
			"`live/dev/vpc`: `live/dev/vpc/main.tf:3`", "`live/lab/vpc`: ")
		t.requireContains(ops.FormatMarkdown(&run, 10_000),
			": opened", "[Wave 1]("+pull.URL+"), **open**", "`live/lab/vpc`: ")
	})
}
