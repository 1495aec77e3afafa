package generate_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/testutil/testenv"
)

// fakeSluice prints its arguments and environment, and creates the files and outputs that later steps need.
const fakeSluice = `#!/bin/sh
case $1 in
  install) echo /tools; exit ;;
  auth)
    [ "$3" != --record ] || exit 0
    if [ -n "$GITHUB_ENV" ]; then echo ROLE=assumed >>"$GITHUB_ENV"; else echo export ROLE=assumed; fi
    exit ;;
esac
printf 'sluice got <%s> token=%s role=%s secret=%s text=%s.\n' "$*" "$SLUICE_TOKEN" "$ROLE" "${SECRET:+set}" "$TEXT" |
  sed "s/token=job-token-for-tests/token=job's/"
case $1$3 in
  run--text) echo plan >"$4" ;;
  run--shard) [ "$4" != "$FAIL" ] && mkdir -p "$6" && touch "$6/part-${4%/*}.json" ;;
  report*) echo "parts:" $(ls "$4"); echo joined >"$6" ;;
  run*) [ -z "$GITHUB_OUTPUT" ] || echo "notice=$NOTICE" >>"$GITHUB_OUTPUT"; [ -z "$FAIL" ] ;;
esac
`

// installFakeSluice writes program as an executable named sluice, and returns the directories to add to PATH.
func installFakeSluice(t *testing.T, program string) []string {
	t.Helper()
	dir := t.TempDir()
	must(0, os.WriteFile(filepath.Join(dir, "sluice"), []byte(program), 0o755))(t)
	return []string{dir}
}

func createCheckout(t *testing.T, forgeKind forge.Kind, text string) *testenv.Checkout {
	t.Helper()
	files := getFileContents(generateOutput(t, forgeKind, ".", text))
	files[".gitlab-ci.yml"] = "include: [{local: .gitlab/sluice.yml}]\n" +
		"default: {before_script: [exit 1], after_script: [echo inherited]}\n"
	return testenv.NewCheckout(t, files)
}

// runPullRequestPipeline runs the Op named plan for a pull request.
func runPullRequestPipeline(
	t *testing.T, forgeKind forge.Kind, text string, isFork bool, env map[string]string,
) *testenv.Pipeline {
	t.Helper()
	checkout := createCheckout(t, forgeKind, text)
	path := installFakeSluice(t, fakeSluice)
	headOwner := "acme"
	if isFork {
		headOwner = "fork"
	}
	if forgeKind != forge.GitLab {
		return testenv.RunAct(t, checkout, testenv.Workflow{
			File: "." + string(forgeKind) + "/workflows/plan.yml", Event: "pull_request", Path: path, Env: env,
			Secrets: map[string]string{"STORED": "hunter2"},
			Payload: fmt.Sprintf(`{"pull_request": {"number": 1, "base": {"ref": "main"},
				"head": {"repo": {"full_name": "%s/infra"}}}}`, headOwner),
		})
	}
	variables := map[string]string{
		"CI_PIPELINE_SOURCE":                  "merge_request_event",
		"CI_MERGE_REQUEST_TARGET_BRANCH_NAME": "main",
		"CI_MERGE_REQUEST_PROJECT_ID":         "acme",
		"CI_MERGE_REQUEST_SOURCE_PROJECT_ID":  headOwner,
		"SLUICE_TOKEN":                        "job-token-for-tests",
		"STORED":                              "hunter2",
		"FAIL":                                env["FAIL"],
	}
	return testenv.RunGitLabCI(t, checkout, testenv.GitLabRun{Variables: variables, Path: path})
}

func runForEachForge(t *testing.T, test func(t *testing.T, forgeKind forge.Kind), kinds ...forge.Kind) {
	t.Parallel()
	for _, forgeKind := range kinds {
		t.Run(string(forgeKind), func(t *testing.T) { test(t, forgeKind) })
	}
}

func TestSetupStepsAreSkippedForForks(t *testing.T) {
	runForEachForge(t, func(t *testing.T, forgeKind forge.Kind) {
		text := `$HOME "it's" $(id) %PATH% ${{ github.actor }}`
		if forgeKind != forge.GitLab {
			text, _, _ = strings.Cut(text, " ${{")
		}
		config := `
version: 1.11.5
ops:
  plan:
    kind: plan
    trigger: {pull_request: []}
    auth: {aws: {role: assumed, region: r}}
    variables: {SECRET: {secret: STORED}, TEXT: ` + strconv.Quote(text) + `}
    setup: [{run: 'cd / && echo "setup saw [$SLUICE_TOKEN] [$OWN]"', env: {OWN: "a 'b'"}}]
    before_script: ['echo "before saw [$SLUICE_TOKEN] [$OWN]"']`
		branchRun := runPullRequestPipeline(t, forgeKind, config, false, nil)
		role := "assumed"
		if forgeKind == forge.GitHub {
			role = "" // On GitHub, the AWS action signs in instead of "sluice auth".
		}
		assertContains(t, branchRun.Log, "setup saw [] [a 'b']", "before saw [] []",
			"token=job's role="+role+" secret=set text="+text+".")
		artifacts := fmt.Sprint(readFiles(t, branchRun.Artifacts))
		if !strings.Contains(artifacts, "plan.txt:plan") || strings.Contains(branchRun.Log, "> inherited") {
			t.Errorf("expected the plan among %s, and no inherited script in:\n%s", artifacts, branchRun.Log)
		}
		fork := runPullRequestPipeline(t, forgeKind, config, true, nil)
		assertContains(t, fork.Log, "token=job's role= secret= text=")
		if strings.Contains(fork.Log, " saw []") || strings.Contains(fork.Log, "Main Sign in") {
			t.Errorf("the Op's setup steps ran for a fork:\n%s", fork.Log)
		}
	}, forges...)
}

func TestReportJobRunsAfterFailedShard(t *testing.T) {
	runForEachForge(t, func(t *testing.T, forgeKind forge.Kind) {
		const config = "ops: {plan: {kind: plan, shards: 3, trigger: {pull_request: []}}}"
		pipeline := runPullRequestPipeline(t, forgeKind, config, false, map[string]string{"FAIL": "2/3"})
		assertContains(t, pipeline.Log, "parts: part-1.json part-3.json")
		assertContains(t, fmt.Sprint(readFiles(t, pipeline.Artifacts)), "plan.txt:joined")
		if forgeKind == forge.GitHub {
			pipeline.RequireResults(t, map[string]testenv.Result{"plan-shard": testenv.Fail, "plan": testenv.Fail})
		}
	}, forge.GitHub, forge.GitLab)
}

func TestNoticeJobRunsAfterFailedApply(t *testing.T) {
	const config = "ops: {apply: {kind: apply, trigger: {push: []}, variables: {TEXT: mine}}}"
	runForEachForge(t, func(t *testing.T, forgeKind forge.Kind) {
		checkout := createCheckout(t, forgeKind, config)
		path := installFakeSluice(t, fakeSluice)
		env := map[string]string{"FAIL": "yes", "NOTICE": "true"}
		var pipeline *testenv.Pipeline
		if forgeKind == forge.GitLab {
			pipeline = testenv.RunGitLabCI(t, checkout, testenv.GitLabRun{Path: path, Variables: env})
			pipeline.RequireResults(t, map[string]testenv.Result{
				"sluice:apply": testenv.Fail, "sluice:apply:notice": testenv.Pass,
			})
		} else {
			run := testenv.Workflow{File: ".github/workflows/apply.yml", Event: "push", Path: path}
			run.Env = map[string]string{"NOTICE": "false"}
			testenv.RunAct(t, checkout, run).RequireResults(t, map[string]testenv.Result{"apply": testenv.Pass})
			// A killed job sets no output.
			run.Env = map[string]string{"FAIL": "yes"}
			pipeline = testenv.RunAct(t, checkout, run)
			pipeline.RequireResults(t, map[string]testenv.Result{"apply": testenv.Fail, "apply-notice": testenv.Pass})
			run.Env = env
			pipeline = testenv.RunAct(t, checkout, run)
			pipeline.RequireResults(t, map[string]testenv.Result{"apply": testenv.Fail, "apply-notice": testenv.Pass})
		}
		assertContains(t, pipeline.Log, "<run apply --gated-exit 0>", "text=mine.", "<notice apply>", "text=.")
	}, forge.GitHub, forge.GitLab)
}

func TestFailedSetupStopsGitLabApply(t *testing.T) {
	t.Parallel()
	checkout := createCheckout(t, forge.GitLab, `ops: {apply: {kind: apply, setup: [{run: "false\ntrue"}]}}`)
	pipeline := testenv.RunGitLabCI(t, checkout, testenv.GitLabRun{
		Path:      installFakeSluice(t, fakeSluice),
		Variables: map[string]string{"CI_PIPELINE_SOURCE": "web", "SLUICE_OP": "apply"},
	})
	pipeline.RequireResults(t, map[string]testenv.Result{
		"sluice:apply": testenv.Fail, "sluice:apply:notice": testenv.Pass,
	})
}

func TestOnlyACommandStartsTheCommandJob(t *testing.T) {
	t.Parallel()
	checkout := createCheckout(t, forge.GitHub, planAndApplyConfig)
	for body, expected := range map[string]map[string]testenv.Result{
		"/sluice plan":     {"sluice-commands": testenv.Pass},
		"try /sluice plan": {},
	} {
		testenv.RunAct(t, checkout, testenv.Workflow{
			File: ".github/workflows/sluice-commands.yml", Event: "issue_comment",
			Path:    installFakeSluice(t, fakeSluice),
			Payload: fmt.Sprintf(`{"action": "created", "comment": {"id": 1, "body": %q}}`, body),
		}).RequireResults(t, expected)
	}
}

func TestAGitPullRequestIsTreatedAsFork(t *testing.T) {
	t.Parallel()
	checkout := createCheckout(t, forge.Forgejo,
		"ops: {plan: {kind: plan, trigger: {pull_request: []}, auth: {aws: {role: r, region: r}}}}")
	pipeline := testenv.RunAct(t, checkout, testenv.Workflow{
		File: ".forgejo/workflows/plan.yml", Event: "pull_request", Path: installFakeSluice(t, fakeSluice),
		Payload: `{"pull_request": {"number": 1, "base": {"ref": "main"},
			"head": {"ref": "refs/pull/1/head", "repo": {"full_name": "acme/infra"}}}}`,
	})
	assertContains(t, pipeline.Log, "token=job's role= ")
}

// Neither a container's file ownership nor the files of the sign-in actions may make the checkout unreadable or dirty.
func TestApplyInContainerWithTwoClouds(t *testing.T) {
	t.Parallel()
	checkout := createCheckout(t, forge.GitHub, `
ops:
  apply:
    kind: apply
    image: debian
    auth:
      aws: {role: r, region: r}
      gcp: {provider: projects/1/locations/global/workloadIdentityPools/a/providers/b}`)
	path := installFakeSluice(t, `#!/bin/sh -e
ls gha-creds-*.json
changes=$(GIT_TEST_ASSUME_DIFFERENT_OWNER=1 git status --porcelain)
echo "changes=[$changes] command=[$*]"
`)
	workflow := testenv.Workflow{File: ".github/workflows/apply.yml", Event: "workflow_dispatch", Path: path}
	pipeline := testenv.RunAct(t, checkout, workflow)
	assertContains(t, pipeline.Log, "changes=[] command=[auth apply --record]", "changes=[] command=[run apply")
}
