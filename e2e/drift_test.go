package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/testutil/forgetest"
	"github.com/sluice-ci/sluice/internal/testutil/testenv"
)

// formatDriftOps returns an ungated Op "apply", and a scheduled Op "drift" with driftSettings.
func formatDriftOps(driftSettings string) string {
	return fmt.Sprintf(`ops:
  apply: {kind: apply, gate: never}
  drift: {kind: watch, trigger: {schedule: '0 6 * * *'}, %s}
`, driftSettings)
}

// originalValue is the external value of a root of newDriftingRoot when that has no drift.
const originalValue = "original"

// newDriftingRoot returns a root that reads a file outside the repository, and a function that writes that file.
func (s *scenario) newDriftingRoot(name string) (root files, setExternalValue func(string)) {
	path := filepath.Join(s.stateDir, name+".outside")
	setExternalValue = func(value string) { s.writeFile(path, value) }
	setExternalValue(originalValue)
	root = s.newRoot(name, "v1")
	root[name+"/outside.tf"] = fmt.Sprintf("resource \"terraform_data\" \"outside\" { input = file(%q) }\n", path)
	return root, setExternalValue
}

func TestDriftOnAWS(t *testing.T) {
	testenv.RequireProvider(t, "aws")
	runOnForge(t, forgetest.StartGitea, func(t *scenario) {
		moto := testenv.StartMoto(t.T)
		const bucket = "\nresource \"aws_s3_bucket\" \"logs\" {\n  bucket = \"logs\"\n}\n"
		root := t.newRoot("app", "v1")
		root["app/aws.tf"] = moto.FormatProviderBlock() + bucket
		t.initRepository(formatDriftOps("finding: issue"), root)
		t.runApply(exitOK)

		if status, response := moto.SendRequest(http.MethodDelete, "/logs", nil); status != http.StatusNoContent {
			t.Fatalf("deleting the bucket: %d %s", status, response)
		}
		t.runDrift(exitOK)
		issue := t.getOnlyIssue()
		t.requireContains(issue.Body, "aws_s3_bucket.logs")

		t.runDrift(exitOK)
		if current := t.getOnlyIssue(); current != issue {
			t.Errorf("the same finding changed the issue:\n%s", current.Body)
		}

		moto.CreateBucket("logs")
		t.runDrift(exitOK)
		t.requireNoIssues()
	})
}

func TestDriftIsDistinctFromUnappliedAndIgnoredChanges(t *testing.T) {
	runOnEachForge(t, func(t *scenario) {
		appRoot, setAppValue := t.newDriftingRoot("app")
		noisyRoot, setNoisyValue := t.newDriftingRoot("noisy")
		ops := formatDriftOps("finding: issue, labels: drift, assignees: " + t.Reviewer.Login +
			", ignore: [{roots: noisy, address: '*.outside', attributes: [input, output]}]")
		// The external file simulates a cloud, so the roots declare that they have no extra inputs.
		t.initRepository("roots: [{dir: '*', inputs: []}]\n"+ops, appRoot, noisyRoot, t.newRoot("merged", "v1"))
		t.runApply(exitOK)
		setNoisyValue("noise")
		t.runDrift(exitOK)
		t.requireNoIssues()

		setAppValue("changed outside")
		t.pushToMain(t.newRoot("merged", "v2"))
		t.requireContains(fmt.Sprint(t.runDrift(exitOK).Roots), "app drifted", "merged owed", "noisy unchanged")
		issue := t.getOnlyIssue()
		if _, assignees := t.GetLabelsAndAssignees(forge.Thread{Number: issue.Number}); len(assignees) != 1 {
			t.Errorf("the assignees are %v, expected one", assignees)
		}

		// Neither a run for one clean root nor a run in which a root fails closes the issue.
		t.runInJob(t.NewScheduleJob("drift"), exitOK, "run", "drift", "--root", "noisy")
		t.pushToMain(t.newRoot("merged", "v1"))
		t.requireNoError(os.Remove(filepath.Join(t.stateDir, "app.outside")))
		t.runDrift(exitFailed)
		current := t.getOnlyIssue()
		if current.Number != issue.Number || !strings.Contains(current.Title, "could not be checked") {
			t.Fatalf("the open issue is %+v, expected issue %d to report the failure", current, issue.Number)
		}

		setAppValue(originalValue)
		t.runDrift(exitOK)
		t.requireNoIssues()
	})
}

func TestDriftAsPullRequest(t *testing.T) {
	runOnEachForge(t, func(t *scenario) {
		root, setExternalValue := t.newDriftingRoot("app")
		// Gitea's job token cannot open a pull request, so the bot stays an ordinary account with write access.
		t.checkout = t.CreateCheckout(mergeFiles(root, t.newConfigFile(formatDriftOps("finding: pull-request"))))
		t.runApply(exitOK)
		detectDrift := func(externalValue string) []forge.PullRequest {
			setExternalValue(externalValue)
			t.runDrift(exitOK)
			return t.listOpenPullRequests(t.Bot)
		}
		readFinding := func() string {
			return t.checkout.Clone().RunGit("show", "origin/sluice/finding/drift:.sluice/findings/drift.md")
		}
		firstPulls := detectDrift("one")
		firstFinding := readFinding()
		if pulls := detectDrift("one"); len(firstPulls) != 1 || len(pulls) != 1 || readFinding() != firstFinding {
			t.Fatalf("the pull requests are %v and then %v, expected one with the same finding", firstPulls, pulls)
		}
		if pulls := detectDrift("two"); len(pulls) != 1 || pulls[0].Number != firstPulls[0].Number {
			t.Fatalf("the pull requests are %v, expected only number %d", pulls, firstPulls[0].Number)
		}
		t.requireContains(readFinding(), `"two"`)
		if pulls := detectDrift(originalValue); len(pulls) > 0 {
			t.Errorf("a pull request is still open: %v", pulls)
		}
	})
}

func TestDriftRunOnAnotherBranchKeepsTheIssue(t *testing.T) {
	runOnGitHub(t, func(t *scenario) {
		root, setExternalValue := t.newDriftingRoot("app")
		t.initRepository(formatDriftOps("finding: issue"), root)
		t.runApply(exitOK)
		setExternalValue("changed outside")
		t.runOp(t.NewDispatchJob("drift"), "drift", exitOK)
		issue := t.getOnlyIssue()

		// A user tests a fix before it is merged.
		fixedResource := fmt.Sprintf("resource \"terraform_data\" \"outside\" { input = %q }\n", originalValue)
		t.openPullRequest("fix", files{"app/outside.tf": fixedResource})
		job := t.NewDispatchJob("drift")
		job.Dir = t.checkout.Dir
		output := t.runInJob(job, exitOK, "run", "drift")
		if t.getOnlyIssue() != issue {
			t.Error("the issue changed")
		}
		t.requireContains(output.String(), "unchanged", "is left as it is")
	})
}

func TestDestroyedRootIsNotDrift(t *testing.T) {
	runOnGitHub(t, func(t *scenario) {
		ops := formatDriftOps("finding: issue") + "  destroy: {kind: destroy}\n"
		t.initRepository(dependentRootsSetting+"approval: {mode: ledger}\n"+ops, t.newDependentRoots("one"))
		t.runApply(exitOK)
		t.runAsUser(t.Author, exitWaiting, "run", "destroy", "--root", "app", "--root", "net")
		// Each of the two waves needs an approval.
		for _, exitCode := range []int{exitWaiting, exitOK} {
			t.runAsUser(t.Reviewer, exitOK, "approve", "destroy")
			t.runAsUser(t.Author, exitCode, "run", "destroy")
		}
		t.requireContains(fmt.Sprint(t.runDrift(exitOK).Notes), "app, net")
		t.requireNoIssues()

		t.pushToMain(t.newRoot("net", "v2"))
		t.requireContains(fmt.Sprint(t.runDrift(exitOK).Roots), "net owed")
	})
}
