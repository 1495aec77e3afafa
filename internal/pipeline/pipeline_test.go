package pipeline_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/pipeline"
	"github.com/sluice-ci/sluice/ops/spec"
)

const (
	pullRequestPlan = "kind: plan, trigger: {pull_request: []}"
	rollout         = "kind: rollout, rollout: {module: acme/vpc/aws, from: 1.0.0, to: 2.0.0"
)

func buildWorkflows(t *testing.T, forgeKind forge.Kind, configText string) []pipeline.Workflow {
	t.Helper()
	config, err := spec.Parse(spec.FileName, []byte(configText))
	if err != nil {
		t.Fatal(err)
	}
	return pipeline.Build(config, forgeKind, "trunk")
}

// buildOpWorkflow returns the workflow of an Op whose keys, in flow style, are opKeys.
func buildOpWorkflow(t *testing.T, forgeKind forge.Kind, opKeys string) pipeline.Workflow {
	t.Helper()
	return buildWorkflows(t, forgeKind, "ops: {op: {"+opKeys+"}}")[0]
}

func assertEqual(t *testing.T, label string, actual, expected any) {
	t.Helper()
	if diff := cmp.Diff(expected, actual); diff != "" {
		t.Errorf("%s (-expected +actual):\n%s", label, diff)
	}
}

// formatPermissions returns the sorted scopes, with "+" after each writable one.
func formatPermissions(permissions spec.Permissions) string {
	var scopes []string
	for _, scope := range slices.Sorted(maps.Keys(permissions)) {
		if permissions[scope] == "write" {
			scope += "+"
		}
		scopes = append(scopes, scope)
	}
	return strings.Join(scopes, " ")
}

func TestJobNames(t *testing.T) {
	const applyOp = "ops: {apply: {kind: apply}}"
	for _, test := range []struct {
		forgeKind        forge.Kind
		config, expected string
	}{
		{forge.GitHub, applyOp, "apply apply-notice sluice-commands"},
		{forge.GitLab, applyOp, "sluice:apply sluice:apply:notice"},
		{forge.Forgejo, applyOp + "\napproval: {mode: ledger}", "apply apply-notice"},
		{forge.GitHub, "ops: {b: {kind: plan, shards: 2}, a: {kind: plan, shards: 1}}", "a b-shard b"},
	} {
		var names []string
		for _, workflow := range buildWorkflows(t, test.forgeKind, test.config) {
			for _, job := range workflow.Jobs {
				names = append(names, workflow.GetJobName(job, test.forgeKind))
			}
		}
		assertEqual(t, test.config, strings.Join(names, " "), test.expected)
	}
}

func TestTriggers(t *testing.T) {
	trunk := []string{"trunk"}
	for opKeys, expected := range map[string]pipeline.Trigger{
		"kind: plan":                       {Manual: true},
		pullRequestPlan:                    {PullRequest: trunk, MergeQueue: true},
		"kind: apply, trigger: {push: []}": {Push: trunk, Manual: true},
		"kind: watch, trigger: {pull_request: [stable]}": {PullRequest: []string{"stable"}},
		"kind: watch, trigger: {schedule: 0 6 * * *}":    {Schedule: "0 6 * * *", Manual: true},
	} {
		assertEqual(t, opKeys, buildOpWorkflow(t, forge.GitHub, opKeys).Trigger, expected)
	}
}

func TestPermissions(t *testing.T) {
	const auth = ", auth: {aws: {role: r, region: r}}"
	for opKeys, expected := range map[string][]string{
		"kind: plan":                           {"contents"},
		pullRequestPlan:                        {"contents pull-requests+ statuses+"},
		pullRequestPlan + ", shards: 2" + auth: {"contents id-token+", "contents pull-requests+ statuses+"},
		"kind: watch, finding: issue":          {"contents issues+"},
		"kind: watch, finding: pull-request":   {"contents+ pull-requests+"},
		rollout + "}":                          {"contents"},
		rollout + ", dry_run: true}":           {"checks contents pull-requests statuses"},
		"kind: apply" + auth: {
			"actions contents+ id-token+ issues pull-requests statuses+", "contents issues+ pull-requests+",
		},
	} {
		var actual []string
		for _, job := range buildOpWorkflow(t, forge.GitHub, opKeys).Jobs {
			actual = append(actual, formatPermissions(job.Permissions))
		}
		assertEqual(t, opKeys, actual, expected)
	}
}

func TestJobsOnMergedCodeShareNoCacheWithPullRequests(t *testing.T) {
	for _, forgeKind := range []forge.Kind{forge.GitHub, forge.GitLab, forge.Forgejo} {
		for opKeys, expected := range map[string]bool{
			pullRequestPlan: true,
			"kind: apply":   forgeKind == forge.GitHub,
			"kind: plan, trigger: {pull_request: [], push: []}":     forgeKind == forge.GitHub,
			pullRequestPlan + ", variables: {SLUICE_CACHE: /cache}": false,
		} {
			job := buildOpWorkflow(t, forgeKind, opKeys).Jobs[0]
			assertEqual(t, string(forgeKind)+": "+opKeys, job.CacheProviders, expected)
		}
	}
}

func TestForgeOnlyJobsGetNoIdentityOrUserSteps(t *testing.T) {
	workflows := buildWorkflows(t, forge.GitHub, `
ops:
  apply:
    kind: apply
    image: debian
    auth: {aws: {role: r, region: r}}
    setup: [{run: make}]
    variables: {https_proxy: proxy, SSL_CERT_FILE: ca.pem, DATABASE_PASSWORD: {secret: PASSWORD}}`)
	expectedVariables := map[string]spec.Variable{"https_proxy": {Text: "proxy"}, "SSL_CERT_FILE": {Text: "ca.pem"}}
	for _, job := range []pipeline.Job{workflows[0].Jobs[1], workflows[1].Jobs[0]} {
		if !job.Auth.IsZero() || len(job.Audiences) > 0 || job.HasUserSteps() {
			t.Errorf("the %s job has a cloud identity or user steps: %+v", job.Task, job)
		}
		assertEqual(t, "image", job.Image, "debian")
		assertEqual(t, "variables", job.Variables, expectedVariables)
	}
}

func TestRolloutToken(t *testing.T) {
	for forgeKind, expected := range map[forge.Kind]string{forge.GitHub: "SLUICE_ROLLOUT_TOKEN", forge.GitLab: ""} {
		job := buildOpWorkflow(t, forgeKind, rollout+"}").Jobs[0]
		assertEqual(t, string(forgeKind), job.Variables[spec.TokenVariable].Secret, expected)
	}
}

func TestAudiencesIncludeRootIdentities(t *testing.T) {
	workflows := buildWorkflows(t, forge.GitHub, `
roots:
  - {dir: a, auth: {plan: {aws: {role: a, region: r}, gcp: {provider: pool}}}}
  - {dir: b, auth: {watch: {azure: {client_id: c, tenant_id: t}}}}
ops:
  plan: {kind: plan, auth: {aws: {role: r, region: r}}}
  watch: {kind: watch}`)
	expected := []string{"https://iam.googleapis.com/pool", spec.AWSAudience}
	assertEqual(t, "plan", workflows[0].Jobs[0].Audiences, expected)
	assertEqual(t, "watch", workflows[1].Jobs[0].Audiences, []string{spec.AzureAudience})
}
