package generate_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/generate"
	"github.com/sluice-ci/sluice/ops/spec"
)

func TestGitHubOnlyKeys(t *testing.T) {
	output := generateOutput(t, forge.GitHub, ".", `
ops:
  apply:
    kind: apply
    permissions: {packages: read}
    auth: {azure: {client_id: a, tenant_id: b}}
    setup: [{uses: acme/login@v1.2.3, with: {key: {secret: KEY}, mode: "007"}}]`)
	file := output.Files[0].Content
	assertEqual(t, "the apply's added scope", lookupYAML(t, file, "jobs", "apply", "permissions", "packages"), "read")
	assertEqual(t, "the notice's scopes", lookupYAML(t, file, "jobs", "apply-notice", "permissions"),
		map[string]any{"contents": "read", "issues": "write", "pull-requests": "write"})
	assertEqual(t, "the action", lookupYAML(t, file, "jobs", "apply", "steps", -5),
		map[string]any{"uses": "acme/login@v1.2.3", "with": map[string]any{"key": "${{ secrets.KEY }}", "mode": "007"}})
	assertEqual(t, "Azure with no subscription",
		lookupYAML(t, file, "jobs", "apply", "steps", -7, "with", "allow-no-subscriptions"), true)
}

func TestOtherModesNeedNoCommandsOrStatuses(t *testing.T) {
	for _, mode := range []string{"ledger", "sealed"} {
		output := generateOutput(t, forge.GitHub, ".", "approval: {mode: "+mode+"}\n"+planAndApplyConfig)
		assertEqual(t, "files", len(output.Files), 2)
		assertEqual(t, "the plan's scopes", lookupYAML(t, output.Files[1].Content, "jobs", "plan", "permissions"),
			map[string]any{"contents": "read", "pull-requests": "write"})
	}
}

func TestUserCacheDirectoryDisablesCaching(t *testing.T) {
	for _, forgeKind := range forges {
		const config = "ops: {plan: {kind: plan, trigger: {pull_request: []}, variables: {SLUICE_CACHE: /cache}}}"
		file := string(generateOutput(t, forgeKind, ".", config).Files[0].Content)
		if strings.Count(file, "SLUICE_CACHE") != 1 || strings.Contains(file, "lock.hcl") {
			t.Errorf("%s still caches:\n%s", forgeKind, file)
		}
	}
}

func TestSharedRoleWarning(t *testing.T) {
	output := generateOutput(t, forge.GitHub, ".", `roots:
  - {dir: app, auth: {apply: {aws: {role: admin, region: r}}}}
ops:
  apply: {kind: apply}
  plan:
    kind: plan
    auth: {aws: {role: admin, region: r}}`)
	assertContains(t, strings.Join(output.Warnings, "\n"), "sluice.yml:7: ops.plan.auth: shares admin with apply")
}

func BenchmarkGenerate50Ops(b *testing.B) {
	config := must(spec.Load(filepath.Join(goldenDir, "full")))(b)
	ops := config.ListOps()
	for i, op := range ops {
		for n := i + len(ops); n < 50; n += len(ops) {
			config.Ops[fmt.Sprint(op.Name, n)] = config.Ops[op.Name]
		}
	}
	assertEqual(b, "Ops", len(config.Ops), 50)
	for _, forgeKind := range forges {
		b.Run(string(forgeKind), func(b *testing.B) {
			for b.Loop() {
				must(generate.Generate(config, newOptions(forgeKind, ".")))(b)
			}
		})
	}
}
