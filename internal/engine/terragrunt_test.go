package engine

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice-ci/sluice/internal/testutil/testenv"
	"github.com/sluice-ci/sluice/ops/spec"
)

func (f *engineFixture) newUnitTarget(name string) Target {
	target := f.newTarget(name)
	target.Terragrunt = true
	return target
}

func (f *engineFixture) writeUnit(name, dependency, input string) {
	f.writeFiles(map[string]string{name + "/terragrunt.hcl": fmt.Sprintf(`
terraform {
  source = "../module"
  before_hook "noise" {
    commands = ["plan", "show", "output"]
    execute  = ["echo", "from a hook"]
  }
}
dependency "up" {
  config_path = "../up"
  %s
}
inputs = { id = dependency.up.outputs.%s }`, dependency, input)})
}

func TestTerragruntDependenciesAndMocks(t *testing.T) {
	const (
		mocks  = "mock_outputs = { id = \"mock\", later = \"mock\" }\n"
		merged = "mock_outputs_merge_strategy_with_state = \"shallow\"\n"
	)
	forEachEngine(t, func(fixture *engineFixture) {
		testenv.RequireProvider(fixture, "null")
		fixture.options.TerragruntPath = testenv.RequireTool(fixture, "terragrunt")
		fixture.writeFiles(map[string]string{
			"up/terragrunt.hcl": "",
			"up/main.tf":        "resource \"null_resource\" \"x\" {}\noutput \"id\" { value = \"real\" }",
			"module/main.tf":    "variable \"id\" {}\noutput \"id\" { value = var.id }",
		})
		engine := fixture.newEngine()
		assertMissingUpstream := func(name, dependency, input string) {
			fixture.writeUnit(name, dependency, input)
			_, _, err := tryInitAndPlan(fixture.Context(), engine, fixture.newUnitTarget(name))
			if failure := fixture.requireFailure(err); !failure.MissingUpstream {
				fixture.Errorf("%s is not missing its upstream: %v\n%s", name, failure.Diagnostics, failure.Output)
			}
		}
		assertMockedPreview := func(name, dependency, input string) {
			fixture.writeUnit(name, dependency, input)
			root, plan := fixture.initAndPlan(engine, fixture.newUnitTarget(name))
			fixture.assertContains(root.workDir, ".terragrunt-cache")
			fixture.assertContains(string(plan.JSON), `"mock"`)
			_, err := root.Apply(fixture.Context(), plan, 0)
			fixture.assertContains(fmt.Sprint(name, err), "only a preview")
		}
		assertMissingUpstream("unmocked", "", "id")
		assertMockedPreview("mocked", mocks+`mock_outputs_allowed_terraform_commands = ["init", "plan"]`, "id")

		fixture.initAndApply(engine, fixture.newUnitTarget("up"))
		assertMissingUpstream("new-output", "", "later")
		assertMockedPreview("merged", mocks+merged, "later")
		fixture.writeUnit("real", "mock_outputs = { id = \"mock\" }\n"+merged, "id")
		for _, name := range []string{"mocked", "real"} {
			root, _ := fixture.initAndApply(engine, fixture.newUnitTarget(name))
			outputs, err := root.ReadOutputs(fixture.Context())
			fixture.requireNoError(err)
			assertEqual(fixture.T, string(outputs["id"].Value), `"real"`)
			fixture.assertContains(fixture.readFile(root.Backend.StateFile), "real")
		}
		fixture.requireNoError(engine.Close())
		assertEqual(fixture.T, len(fixture.notices), 1)
	})
}

func TestTerragruntNeitherRetriesNorHidesAFailure(t *testing.T) {
	for _, rule := range []string{
		"retry \"all\" {\n retryable_errors = [\"(?s).*\"]\n max_attempts = 3\n sleep_interval_sec = 1\n}",
		`ignore "all" { ignorable_errors = ["(?s).*"] }`,
	} {
		fixture := newFixture(t, spec.Tofu)
		fixture.options.TerragruntPath = testenv.RequireTool(t, "terragrunt")
		listCommands := fixture.wrapEngine("")
		fixture.writeFiles(map[string]string{
			"app/terragrunt.hcl": "errors {\n" + rule + "\n}",
			"app/main.tf": `
resource "terraform_data" "x" {
  provisioner "local-exec" { command = "false" }
}`,
		})
		root, plan := fixture.initAndPlan(fixture.newEngine(), fixture.newUnitTarget("app"))
		_, err := root.Apply(t.Context(), plan, 0)
		fixture.assertContains(fixture.requireFailure(err).Output, "local-exec provisioner error")
		assertEqual(t, strings.Count(joinSubcommands(listCommands()), "apply"), 1)

		fixture.writeFiles(map[string]string{"app/main.tf": `output "o" { value = tonumber("x") }`})
		_, _, err = tryInitAndPlan(t.Context(), fixture.newEngine(), fixture.newUnitTarget("app"))
		assertEqual(t, fixture.requireFailure(err).Command, "plan")
	}
}

func TestOldTerragruntIsRefused(t *testing.T) {
	for _, test := range []struct{ version, help, expected string }{
		{"v0.77.22", "", "Terragrunt 0.77.22 at"},
		{"latest", "   render-json   Render the final config", "is too old: Sluice needs version 0.78.0"},
		{"latest", "   render   Render the final config", "init failed"},
		{"v0.78.0", "", "init failed"},
		{"v1.1.0-rc1", "", "init failed"},
	} {
		fixture := newFixture(t, spec.Tofu)
		fixture.options.TerragruntPath = filepath.Join(t.TempDir(), "terragrunt")
		const format = "#!/bin/sh\n" +
			"case $1 in --version) echo terragrunt version %s;; --help) echo %q;; *) exit 1;; esac"
		fixture.writeExecutable(fixture.options.TerragruntPath, fmt.Sprintf(format, test.version, test.help))
		target := fixture.createCheckout(map[string]string{"app/terragrunt.hcl": ""})
		_, err := fixture.newEngine().Init(t.Context(), target)
		fixture.assertContains(fmt.Sprint(err), test.expected)
	}
}

func TestHasExtraKeys(t *testing.T) {
	const actual = `{"a": {"b": 1}, "list": [1]}`
	for mock, expected := range map[string]bool{
		`{"a": {"b": 2}}`: false, `{"list": [1, 2]}`: false, `"text"`: false, `{"c": 1}`: true, `{"a": {"c": 1}}`: true,
	} {
		if hasExtraKeys([]byte(mock), []byte(actual)) != expected {
			t.Errorf("hasExtraKeys(%s, %s) = %t, expected %t", mock, actual, !expected, expected)
		}
	}
}
