package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/publish/post"
	"github.com/sluice-ci/sluice/internal/testutil/forgetest"
	"github.com/sluice-ci/sluice/internal/testutil/testenv"
)

// dependentRootsSetting passes the output of the root net to the root app.
const dependentRootsSetting = "roots: [{dir: net}, {dir: app, vars: {id: {root: net, output: id}}}]\n"

// newDependentRoots returns the roots of dependentRootsSetting, in which net has the output outputValue.
func (s *scenario) newDependentRoots(outputValue string) files {
	return mergeFiles(s.newRoot("net", "v1"), s.newRoot("app", "v1"), files{
		"net/out.tf": fmt.Sprintf("output \"id\" { value = %q }\n", outputValue),
		"app/in.tf":  "variable \"id\" {}\n",
	})
}

// invalidOutput makes the plan of the root app fail.
var invalidOutput = files{"app/bad.tf": "output \"x\" { value = var.missing }\n"}

func TestPlanComment(t *testing.T) {
	runOnEachForge(t, func(t *scenario) {
		t.initRepository(planAndApplyOps, t.newRoot("app", "v0"), t.newRoot("other", "v0"))
		overlapping := t.openPullRequest("overlapping", t.newRoot("app", "overlapping"))
		pull := t.openPullRequest("change", t.newRoot("app", "first\n/close\n@all\n```"))
		t.AddComment(t.Author, forgetest.GetThread(pull), string(post.NewFindingMarker("plan"))+"\nA pasted marker.")
		olderHeadJob := t.NewPullRequestJob(pull.Number)
		t.runOp(olderHeadJob, "plan", exitOK)
		body := t.getPlanComment(pull)
		t.requireContains(body, "first", "app/main.tf", "approving review", fmt.Sprint(overlapping.Number))
		if actions := t.ListQuickActions(); strings.Contains(body, "`other`") || len(actions) > 0 {
			t.Errorf("the quick actions are %q, and the comment is:\n%s", actions, body)
		}

		// An older run, of an older head or of the same one, does not overwrite a newer comment.
		t.pushToPullRequest(pull, t.newRoot("app", "second"))
		sameHeadJob := t.NewPullRequestJob(pull.Number)
		t.planPullRequest(pull, exitOK)
		body = t.getPlanComment(pull)
		t.runOp(olderHeadJob, "plan", exitOK)
		t.runOp(sameHeadJob, "plan", exitOK)
		t.requireEqual(t.getPlanComment(pull), body)
		t.requireContains(body, "second")

		t.pushToPullRequest(pull, invalidOutput)
		output := t.runInJob(t.NewPullRequestJob(pull.Number), exitFailed, "run", "plan")
		t.requireContains(t.getPlanComment(pull), "Reference to undeclared input variable", "app/bad.tf")
		if t.Kind == forge.GitHub {
			t.requireContains(output.stderr, "::error file=app/bad.tf,line=1::")
		}

		t.pushToPullRequest(pull, t.newConfigFile("roots: [{dir: app, depends_on: nowhere}]"+planAndApplyOps))
		t.runInJob(t.NewPullRequestJob(pull.Number), exitFailed, "run", "plan")
		t.requireContains(t.getPlanComment(pull), "nowhere")

		reverted := mergeFiles(t.newRoot("app", "v0"), t.newConfigFile(planAndApplyOps))
		t.checkout.RunGit("rm", "-q", "app/bad.tf")
		t.pushToPullRequest(pull, mergeFiles(reverted, files{"README.md": "Only this."}))
		t.planPullRequest(pull, exitOK)
		if body := t.getPlanComment(pull); strings.Contains(body, "app") && strings.Contains(body, "terraform_data") {
			t.Fatalf("the comment still has the old plan:\n%s", body)
		}

		t.requireContains(t.runInJob(t.NewForkJob(overlapping.Number), exitOK, "run", "plan").stdout, "Not planned")
		t.requireContains(t.runInJob(t.NewDispatchJob("plan"), exitUsage, "run", "plan").stderr, "no pull request")
	})
}

func TestPlanCommentPredictsTheGate(t *testing.T) {
	runOnGitHub(t, func(t *scenario) {
		testenv.RequireTool(t.T, "conftest")
		t.initRepository(dependentRootsSetting+`policy: {dirs: [policy]}
ops:
  plan: {kind: plan, trigger: {pull_request: main}}
  apply: {kind: apply, trigger: {push: main}, gate: on-destroy}
`, t.newDependentRoots("one"), denyPublicPolicy)
		t.runApply(exitOK)
		for name, test := range map[string]struct {
			changed  files
			expected string
		}{
			"plain":    {t.newRoot("app", "v2"), "The merge applies this without waiting at a gate."},
			"upstream": {t.newDependentRoots("two"), "unless a plan that is made after it destroys something."},
			"denied":   {t.newRoot("app", "public"), "The policy denies app, which the merge will not apply."},
		} {
			t.checkout.RunGit("checkout", "-q", "main")
			body := t.getPlanComment(t.openAndPlanPullRequest(name, test.changed))
			if !strings.Contains(body, test.expected) || name == "denied" && strings.Contains(body, "merge applies") {
				t.Errorf("%s: expected only the prediction %q in:\n%s", name, test.expected, body)
			}
		}
	})
}

func TestMergeQueuePlanPostsNoComment(t *testing.T) {
	runOnGitHub(t, func(t *scenario) {
		t.initRepository(planAndApplyOps, t.newRoot("app", "v0"), t.newRoot("other", "v0"))
		pull := t.openPullRequest("broken", invalidOutput)
		job := t.NewPullRequestJob(pull.Number)
		event := fmt.Sprintf(`{"merge_group": {"head_sha": %q, "base_ref": "refs/heads/main"}}`, pull.Head)
		t.writeFile(getJobVariables(job)["GITHUB_EVENT_PATH"], event)
		job.Env = append(job.Env, "GITHUB_EVENT_NAME=merge_group")
		roots := t.runOp(job, "plan", exitFailed).Roots
		if comments := t.ListComments(forgetest.GetThread(pull)); len(roots) != 1 || len(comments) > 0 {
			t.Errorf("the roots are %v and the comments %v, expected one root and no comment", roots, comments)
		}
		t.requireContains(t.readFile(job.SummaryFile), "1 failed", "app/bad.tf")
	})
}

func TestPlanOf200RootsSendsFewRequests(t *testing.T) {
	runOnEachForge(t, func(t *scenario) {
		t.initRepository(planAndApplyOps, t.newRoot("app", "v0"))
		for i := range 6 {
			t.openPullRequest(fmt.Sprint("overlapping-", i), t.newRoot("app", fmt.Sprint(i)))
		}
		// The requests do not depend on the plans, so these roots have a syntax error and never start an engine.
		changed := t.newRoot("app", "v1")
		for i := range 199 {
			changed[fmt.Sprintf("r%03d/main.tf", i)] = "provider \"null\" {}\n"
			changed[fmt.Sprintf("r%03d/broken.tf", i)] = "{"
		}
		job := t.NewPullRequestJob(t.openPullRequest("many", changed).Number)
		t.DrainRequests()
		t.requireEqual(len(t.runOp(job, "plan", exitFailed).Roots), 200)
		if requests := t.DrainRequests(); len(requests) >= 15 {
			t.Errorf("the plan sent %d requests, expected fewer than 15: %q", len(requests), requests)
		}
	})
}
