package generate_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/generate"
	"github.com/sluice-ci/sluice/ops/spec"
)

func TestUnsupportedSettings(t *testing.T) {
	const github, gitlab, forgejo = forge.GitHub, forge.GitLab, forge.Forgejo
	formatOpWithAction := func(action string) string { return "kind: plan, setup: [{uses: '" + action + "'}]" }
	for _, test := range []struct {
		forge forge.Kind
		op    string
		// expected is empty if the Op is valid.
		expected string
	}{
		{
			github, "kind: plan, permissions: {contents: write}",
			"permissions.contents: the job already has contents: read",
		},
		{
			github, "kind: apply, permissions: {contents: read}",
			"permissions.contents: the job already has contents: write",
		},
		{
			github, "kind: plan, auth: {gcp: {provider: p}}, permissions: {id-token: write}",
			"permissions.id-token: the job already has",
		},
		{github, "kind: plan, permissions: {write-all: write}", "permissions.write-all: write-all is not allowed"},
		{
			github, "kind: plan, permissions: {pakages: read}",
			`permissions.pakages: GitHub has no scope "pakages"; did you mean "packages"?`,
		},
		{
			github, "kind: watch, permissions: {pull-requests: write}",
			"permissions.pull-requests: the Op has no pull request",
		},
		{github, "kind: plan, permissions: {packages: none}", `permissions.packages: "none" grants no access`},
		{github, "kind: plan, permissions: {id-token: read}", "permissions.id-token: GitHub has no read level"},
		{github, "kind: plan, permissions: {models: write}", "permissions.models: GitHub has no write level"},
		{github, "kind: plan, permissions: {id-token: write, packages: read}", ""},
		{gitlab, "kind: plan, permissions: {packages: read}", "permissions: only GitHub"},
		{forgejo, "kind: plan, permissions: {packages: read}", "permissions: only GitHub"},

		{github, formatOpWithAction("acme/login"), `setup.0.uses: "acme/login" is not pinned`},
		{
			github, formatOpWithAction("acme/login@main"),
			`setup.0.uses: "acme/login" uses the ref main, which may be a branch`,
		},
		{forgejo, formatOpWithAction("acme/login@develop"), `setup.0.uses: "acme/login" uses the ref develop`},
		{github, formatOpWithAction("acme/login@1234567"), `setup.0.uses: "acme/login" uses the ref 1234567`},
		{github, formatOpWithAction("login@v1"), `setup.0.uses: "login@v1" is not an action`},
		{
			github, formatOpWithAction("acme/${{github.actor}}@v1"),
			`setup.0.uses: "acme/${{github.actor}}@v1" is not an action`,
		},
		{github, formatOpWithAction("docker://alpine:3"), `setup.0.uses: "docker://alpine:3" is not pinned`},
		{
			github, formatOpWithAction("https://example.com/acme/login@v1"),
			"setup.0.uses: GitHub cannot run an action from a URL",
		},
		{gitlab, formatOpWithAction("acme/login@v1"), "setup.0.uses: GitLab cannot run actions"},
		{forgejo, formatOpWithAction("https://example.com/acme/login@v1"), ""},
		{github, formatOpWithAction("acme/login/sub@" + strings.Repeat("a", 40)), ""},
		{github, formatOpWithAction("acme/login@1.2.3-rc.1"), ""},
		{github, formatOpWithAction("./.github/actions/login"), ""},
		{github, formatOpWithAction("docker://alpine@sha256:" + strings.Repeat("a", 64)), ""},

		{forgejo, "kind: apply, gate: never, environment: prod", "environment: Forgejo has no environments"},
		{gitlab, "kind: apply, gate: never, environment: prod", ""},
		{gitlab, "kind: plan, shards: 51", "shards: a GitLab job can wait for at most 50"},
		{github, "kind: plan, shards: 51", ""},

		{github, "kind: plan, trigger: {push: ['v[12]']}", `trigger.push: "v[12]" is not a branch`},
		{gitlab, "kind: plan, trigger: {pull_request: ['${{x}}']}", `trigger.pull_request: "${{x}}" is not a branch`},
		{github, "kind: plan, image: '${{ vars.IMAGE }}'", "image: has ${{"},
		{forgejo, "kind: plan, runner: [a, '${{ vars.B }}']", "runner.1: has ${{"},
		{github, "kind: apply, environment: '${{ github.ref }}'", "environment: has ${{"},
		{github, "kind: plan, auth: {aws: {role: '${{ vars.ROLE }}', region: r}}", "auth.aws.role: has ${{"},
		{gitlab, "kind: plan, image: $IMAGE", "image: has $"},
		{gitlab, "kind: plan, auth: {gcp: {provider: $POOL}}", "auth: has $"},
		{forgejo, "kind: plan, variables: {A: '${{ secrets.A }}'}", "variables.A: has ${{"},
		{github, "kind: plan, setup: [{uses: a/b@v1, with: {a: '${{ secrets.A }}'}}]", "setup.0.with.a: has ${{"},
		{github, "kind: plan, setup: [{run: a, env: {A: '${{ secrets.A }}'}}]", "setup.0.env.A: has ${{"},
		{github, "kind: plan, setup: [{run: a, name: '${{ secrets.A }}'}]", "setup.0.name: has ${{"},
	} {
		t.Run(string(test.forge)+" "+test.op, func(t *testing.T) {
			_, err := generate.Generate(parseSpec(t, "ops:\n  job: {"+test.op+"}"), newOptions(test.forge, "."))
			if test.expected == "" {
				must(0, err)(t)
				return
			}
			var problems spec.Problems
			if !errors.As(err, &problems) || len(problems) != 1 {
				t.Fatalf("the error is %v, expected exactly one problem", err)
			}
			assertContains(t, err.Error(), "sluice.yml:2: ops.job."+test.expected)
		})
	}
}

func TestSpecAndForgeProblemsAreReportedTogether(t *testing.T) {
	config := &spec.Spec{Ops: map[string]spec.Op{
		"Bad Name":        {Kind: spec.Plan},
		"sluice-commands": {Kind: spec.Plan},
		"drift": {
			Kind: spec.Watch, Finding: spec.FindingComment, Trigger: spec.Trigger{Schedule: "@daily", Push: []string{}},
		},
	}}
	_, err := generate.Generate(config, generate.Options{Forge: forge.GitHub})
	if err == nil {
		t.Fatal("Generate succeeded, expected problems")
	}
	assertContains(t, err.Error(), "ops.Bad Name: ", "ops.drift.trigger.schedule: ", "ops.drift.finding: ",
		"ops.sluice-commands: names that start with sluice-commands are reserved",
		"ops.drift.trigger.push: the default branch is not known")
}

func TestInvalidOptions(t *testing.T) {
	for expected, options := range map[string]generate.Options{
		"use one of github, gitlab, forgejo": {},
		"not inside the repository":          {Forge: forge.GitHub, Dir: "../elsewhere"},
	} {
		if _, err := generate.Generate(&spec.Spec{}, options); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("the error is %v, expected %q", err, expected)
		}
	}
}
