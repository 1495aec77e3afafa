package action

import (
	"io"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sluice-ci/sluice/forge"
)

var testPullRequest = forge.Thread{Number: 7, PullRequest: true}

type eventCase struct {
	env variables
	// expected omits Actor, RunID and RunURL, which depend only on the forge.
	expected forge.Event
}

func runEventCases(t *testing.T, cases map[string]eventCase) {
	runURLs := map[forge.Kind]string{
		forge.GitHub:  "https://ghes.example/acme/infra/actions/runs/900",
		forge.Forgejo: "https://code.example/acme/infra/actions/runs/4",
		forge.GitLab:  "https://lab.example/job",
	}
	for name, test := range cases {
		job := detectJob(t, test.env, io.Discard)
		test.expected.Actor = "author"
		test.expected.RunID = 900
		test.expected.RunURL = runURLs[job.Forge]
		if diff := cmp.Diff(test.expected, job.Event); diff != "" {
			t.Errorf("%s (-expected +actual):\n%s", name, diff)
		}
	}
}

func newPullRequestEvent(head string, isFork bool) forge.Event {
	return forge.Event{
		Trigger: forge.OnPullRequest, Thread: testPullRequest, Head: head, BaseBranch: "main", Fork: isFork,
	}
}

func TestDetectActionsEvents(t *testing.T) {
	newPullRequestEnv := func(eventName, headFields string) variables {
		head := `{"sha": "head", ` + headFields + `}`
		return newEventEnv(t, eventName, `{"pull_request": {"number": 7, "head": `+head+`, "base": {"ref": "main"}}}`)
	}
	const otherRepository = `"repo": {"full_name": "other/infra"}`
	forkEvent := newPullRequestEvent("head", true)
	runEventCases(t, map[string]eventCase{
		"push":     {gitHubEnv, forge.Event{Trigger: forge.OnPush}},
		"schedule": {forgejoEnv.withVariable("GITHUB_EVENT_NAME", "schedule"), forge.Event{Trigger: forge.OnSchedule}},
		"dispatch": {
			gitHubEnv.withVariable("GITHUB_EVENT_NAME", "workflow_dispatch"), forge.Event{Trigger: forge.OnDemand},
		},
		"pull request": {
			newPullRequestEnv("pull_request", `"repo": {"full_name": "Acme/infra", "fork": true}`),
			newPullRequestEvent("head", false),
		},
		"fork":             {newPullRequestEnv("pull_request", otherRepository), forkEvent},
		"deleted fork":     {newPullRequestEnv("pull_request", `"repo": null`), forkEvent},
		"review of a fork": {newPullRequestEnv("pull_request_review", otherRepository), forkEvent},
		"AGit": {
			newPullRequestEnv("pull_request", `"repo": {"full_name": "acme/infra"}, "ref": "refs/pull/7/head"`),
			forkEvent,
		},
		"merge queue": {
			newEventEnv(t, "merge_group", `{"merge_group": {"head_sha": "queued", "base_ref": "refs/heads/main"}}`),
			forge.Event{Trigger: forge.OnMergeQueue, Head: "queued", BaseBranch: "main"},
		},
		"comment on a pull request": {
			newEventEnv(t, "issue_comment",
				`{"issue": {"number": 7, "pull_request": {"url": "u"}}, "comment": {"id": 9007199254740993}}`),
			forge.Event{Trigger: forge.OnComment, Thread: testPullRequest, CommentID: 9007199254740993},
		},
		"comment on an issue": {
			newEventEnv(t, "issue_comment", `{"issue": {"number": 7, "pull_request": null}, "comment": {"id": 5}}`),
			forge.Event{Trigger: forge.OnComment, Thread: forge.Thread{Number: 7}, CommentID: 5},
		},
	})
}

func TestDetectGitLabEvents(t *testing.T) {
	forkEnv := mergeRequestEnv.withVariable("CI_MERGE_REQUEST_SOURCE_PROJECT_ID", "2")
	runEventCases(t, map[string]eventCase{
		"push":          {gitLabEnv, forge.Event{Trigger: forge.OnPush}},
		"web":           {gitLabEnv.withVariable("CI_PIPELINE_SOURCE", "web"), forge.Event{Trigger: forge.OnDemand}},
		"merge request": {mergeRequestEnv, newPullRequestEvent("checkout", false)},
		"child pipeline": {
			mergeRequestEnv.withVariable("CI_PIPELINE_SOURCE", "parent_pipeline"),
			newPullRequestEvent("checkout", false),
		},
		"merged result": {
			mergeRequestEnv.withVariable("CI_MERGE_REQUEST_SOURCE_BRANCH_SHA", "head"),
			newPullRequestEvent("head", false),
		},
		"fork, run in the target": {forkEnv, newPullRequestEvent("checkout", true)},
		"fork, run in the fork":   {forkEnv.withVariable("CI_PROJECT_ID", "2"), newPullRequestEvent("checkout", true)},
		"merge train": {
			forkEnv.withVariable("CI_MERGE_REQUEST_EVENT_TYPE", "merge_train"),
			forge.Event{Trigger: forge.OnMergeQueue, Head: "checkout", BaseBranch: "main"},
		},
	})
}

func TestDetectOutsideASupportedCI(t *testing.T) {
	if job := detectJob(t, variables{"CI": "true"}, io.Discard); job.Forge != "" || job.Event != (forge.Event{}) {
		t.Errorf("the job is %+v, expected no forge and no event", job)
	}
}

func TestDetectOlderForgejoRunner(t *testing.T) {
	job := detectJob(t, forgejoEnv.withVariable("FORGEJO_ACTIONS", ""), io.Discard)
	if job.Forge != forge.Forgejo {
		t.Errorf("the forge is %q, expected %q", job.Forge, forge.Forgejo)
	}
}

func TestDetectRejectsUnsafeAndIncompleteEvents(t *testing.T) {
	for expected, env := range map[string]variables{
		"use pull_request":     newEventEnv(t, "pull_request_target", "{}"),
		"has no pull request":  newEventEnv(t, "pull_request", "{}"),
		"GITHUB_EVENT_PATH":    newEventEnv(t, "pull_request", "{"),
		"CI_MERGE_REQUEST_IID": mergeRequestEnv.withVariable("CI_MERGE_REQUEST_IID", ""),
	} {
		if _, err := Detect(env.getenv, io.Discard); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("the error is %v, expected %q", err, expected)
		}
	}
}

func TestGetForgeConfig(t *testing.T) {
	tokens := variables{"GITHUB_TOKEN": "github", "CI_JOB_TOKEN": "job"}
	for name, test := range map[string]struct {
		env       variables
		kind      forge.Kind
		originURL string
		// expected is "APIURL REPOSITORY TOKEN".
		expected string
	}{
		"Enterprise job": {gitHubEnv, forge.GitHub, "", "https://ghes.example/api/v3 acme/infra github"},
		"Forgejo job":    {forgejoEnv, forge.Forgejo, "", "https://code.example/api/v1 acme/infra github"},
		"GitLab job":     {gitLabEnv, forge.GitLab, "", "https://lab.example/api/v4 acme/cloud/infra "},
		"another forge":  {gitHubEnv, forge.GitLab, "git@gitlab.com:a/b.git", "https://gitlab.com/api/v4 a/b "},
		"job in a fork": {
			mergeRequestEnv.withOverrides(variables{"CI_PROJECT_PATH": "other/infra", "GITLAB_TOKEN": "lab"}),
			forge.GitLab, "", "https://lab.example/api/v4 acme/cloud/infra lab",
		},
		"SLUICE_TOKEN": {
			gitHubEnv.withVariable("SLUICE_TOKEN", "own\n"),
			forge.GitHub, "", "https://ghes.example/api/v3 acme/infra own",
		},
		"SLUICE_API_URL": {
			gitHubEnv.withVariable("SLUICE_API_URL", "https://proxy.example/"),
			forge.GitHub, "", "https://proxy.example acme/infra github",
		},
		"local, github.com": {variables{}, forge.GitHub, "git@github.com:a/b.git", "https://api.github.com a/b github"},
		"local, Enterprise": {
			variables{}, forge.GitHub, "git@ghes.example:a/b.git", "https://ghes.example/api/v3 a/b ",
		},
		"local, Forgejo": {variables{}, forge.Forgejo, "git@code.example:a/b.git", "https://code.example/api/v1 a/b "},
	} {
		job := detectJob(t, test.env.withOverrides(tokens), io.Discard)
		config, err := job.GetForgeConfig(test.kind, test.originURL)
		actual := config.APIURL + " " + config.Repository + " " + config.Token
		if err != nil || actual != test.expected {
			t.Errorf("%s: GetForgeConfig returned %q, %v; expected %q", name, actual, err, test.expected)
		}
	}
	if _, err := detectJob(t, variables{}, io.Discard).GetForgeConfig(forge.GitHub, "/srv/infra.git"); err == nil {
		t.Error("GetForgeConfig accepted a local directory as the origin")
	}
}
