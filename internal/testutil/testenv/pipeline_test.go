package testenv

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"
)

const gitHubWorkflow = `on: push
permissions: {}
jobs:
  first:
    runs-on: [self-hosted, linux]
    permissions: {id-token: write}
    strategy: {matrix: {part: [1, 2]}}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7
        with: {persist-credentials: false}
      - uses: actions/setup-go@v7
      - uses: actions/cache@v5
        with: {path: cache, key: providers}
      - uses: aws-actions/configure-aws-credentials@v6
        with: {role-to-assume: plan-role, aws-region: eu-west-1}
      - uses: google-github-actions/auth@v3
        with: {workload_identity_provider: pool}
      - uses: azure/login@v3
        with: {client-id: client, tenant-id: tenant}
      - run: |
          commits=$(git rev-list --count HEAD)
          echo "commits=$commits branch=$(git branch --show-current) region=$AWS_REGION var=${{ vars.SIZE }}"
          git ls-remote origin || echo "the token is gone"
          echo "# Done" >>"$GITHUB_STEP_SUMMARY"
          echo "gated=true" >>"$GITHUB_OUTPUT"
          mkdir parts && echo "part ${{ matrix.part }}" >parts/${{ matrix.part }}.txt
      - uses: actions/upload-artifact@v7
        with: {name: "part-${{ matrix.part }}", path: parts}
  second:
    needs: first
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
        with: {fetch-depth: 0, ref: main}
      - uses: actions/download-artifact@v7
        with: {pattern: part-*, merge-multiple: true, path: parts}
      - run: |
          echo "commits=$(git rev-list --count HEAD) oidc=${ACTIONS_ID_TOKEN_REQUEST_URL:-none}"
          git ls-remote origin
          cat parts/1.txt parts/2.txt
          exit 1
  third:
    needs: second
    runs-on: ubuntu-latest
    steps: [{run: "true"}]
`

func TestActAgainstGitea(t *testing.T) {
	t.Parallel()
	gitea := StartGitea(t)
	bot := gitea.CreateUser("bot")
	gitea.CallAPI(bot, http.MethodPost, "/user/repos", map[string]any{"name": "infra", "private": true}, nil)
	files := map[string]string{".github/workflows/a.yml": gitHubWorkflow}
	checkout := NewCheckoutWithOrigin(t, gitea.GetCloneURL(bot, "bot/infra"), files)
	checkout.Commit("Make some history")
	checkout.Push()
	run := RunAct(t, checkout, Workflow{
		File: ".github/workflows/a.yml", Event: "push", Vars: map[string]string{"SIZE": "a,b=c"},
		ServerURL: gitea.URL, Repository: "bot/infra", Token: bot.Token,
	})
	run.RequireResults(t, map[string]Result{"first": Pass, "second": Fail})
	first := run.Jobs["first"]
	assertContains(t, first.Log, "commits=1 branch=main region=eu-west-1 var=a,b=c", "\nthe token is gone",
		"AWS as plan-role", "GCP as pool", "Azure as client")
	assertContains(t, first.Summary+first.Outputs["gated"], "# Done", "true")
	assertContains(t, run.Jobs["second"].Log, "commits=2 oidc=none", "refs/heads/main", "part 1\npart 2")
}

func TestActRunsForgejoWorkflows(t *testing.T) {
	t.Parallel()
	checkout := NewCheckout(t, map[string]string{".forgejo/workflows/a.yml": `on: pull_request
jobs:
  plan:
    runs-on: docker
    container: {image: node}
    enable-openid-connect: true
    steps:
      - uses: https://code.example.invalid/actions/checkout@v4
      - uses: https://code.example.invalid/forgejo/upload-artifact@v4
        with: {name: workflows, path: .forgejo, overwrite: true}
      - run: |
          head=$(git rev-parse HEAD --abbrev-ref HEAD | xargs)
          echo "$FORGEJO_ACTIONS $GITHUB_RUN_ID ${{ github.event.number }} $ACTIONS_ID_TOKEN_REQUEST_TOKEN $head"
`})
	head := checkout.RunGit("rev-parse", "HEAD")
	run := RunAct(t, checkout, Workflow{
		File: ".forgejo/workflows/a.yml", Event: "pull_request", Payload: `{"number": 3}`,
		Ref: "refs/pull/3/head", RunID: 70,
	})
	run.RequireResults(t, map[string]Result{"plan": Pass})
	assertContains(t, run.Jobs["plan"].Log, "true 70 3 request-token-for-tests "+head+" HEAD")
}

const gitLabFile = `"sluice:plan":
  image: alpine
  script: ['echo "$GITLAB_CI $NOTE $(git rev-list --count HEAD)" | tee note.txt']
  artifacts: {paths: [note.txt]}
waits here:
  script: [echo waiting, exit 3]
  allow_failure: {exit_codes: [3]}
breaks:
  script: [exit 1]
  allow_failure: {exit_codes: [3]}
nightly:
  script: ["true"]
  rules: [{if: $CI_PIPELINE_SOURCE == "schedule"}]
`

func TestGitLabCI(t *testing.T) {
	t.Parallel()
	checkout := NewCheckout(t, map[string]string{".gitlab-ci.yml": gitLabFile})
	checkout.Commit("Make some history")
	checkout.Push()
	run := RunGitLabCI(t, checkout.Clone("--depth=1"), GitLabRun{Variables: map[string]string{"NOTE": "a b=c"}})
	run.RequireResults(t, map[string]Result{"sluice:plan": Pass, "waits here": Warn, "breaks": Fail})
	assertContains(t, run.Jobs["sluice:plan"].Log, "true a b=c 1")
	assertContains(t, run.Jobs["waits here"].Log, "waiting")
	notes, err := filepath.Glob(filepath.Join(run.Artifacts, "*", "note.txt"))
	if err != nil || len(notes) != 1 {
		t.Fatalf("the artifacts are %v, %v", notes, err)
	}
	note, err := os.ReadFile(notes[0])
	requireNoError(t, err)
	assertContains(t, string(note), "a b=c")
}

func TestGitLabSchema(t *testing.T) {
	t.Parallel()
	validate := LoadGitLabSchema(t)
	requireNoError(t, validate([]byte(gitLabFile)))
	if validate([]byte("plan: {script: [a], when: sometimes}")) == nil {
		t.Error("the schema accepts an unknown value of when")
	}
}
