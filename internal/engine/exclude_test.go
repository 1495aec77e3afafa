package engine

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/sluice-ci/sluice/internal/testutil/testenv"
	"github.com/sluice-ci/sluice/ops/spec"
)

func TestFindExcludedAction(t *testing.T) {
	for _, test := range []struct {
		block exclusion
		// expected is the action found for a plan, an apply and a destroy.
		expected [3]string
	}{
		{exclusion{Actions: []string{"all"}, NoRun: true}, [3]string{}},
		{exclusion{If: true, Actions: []string{"all"}}, [3]string{"plan", "apply", "destroy"}},
		{exclusion{If: true, Actions: []string{"all_except_output"}}, [3]string{"plan", "apply", "destroy"}},
		{exclusion{If: true, Actions: []string{"Apply"}}, [3]string{"", "apply", ""}},
		{exclusion{If: true, Actions: []string{"apply"}, NoRun: true}, [3]string{"", "apply", "apply"}},
		{exclusion{If: true, Actions: []string{"plan"}}, [3]string{"plan", "", ""}},
		{exclusion{If: true, Actions: []string{"plan"}, NoRun: true}, [3]string{"plan", "plan", "plan"}},
		{exclusion{If: true, Actions: []string{"destroy"}}, [3]string{"", "", "destroy"}},
	} {
		actual := [3]string{
			test.block.findExcludedAction(true, Intent{}),
			test.block.findExcludedAction(false, Intent{}),
			test.block.findExcludedAction(false, Intent{Destroy: true}),
		}
		if actual != test.expected {
			t.Errorf("%+v excludes %q, expected %q", test.block, actual, test.expected)
		}
	}
}

func newTerragruntFixture(t *testing.T) *engineFixture {
	t.Parallel()
	fixture := newFixture(t, spec.Tofu)
	fixture.options.TerragruntPath = testenv.RequireTool(t, "terragrunt")
	return fixture
}

func TestUnitThatTerragruntDoesNotRun(t *testing.T) {
	const isSet = `get_env("RETIRED") == "yes"`
	for name, test := range map[string]struct {
		condition, noRun, action string
		expected                 error
	}{
		"left out of run --all": {isSet, "false", "all", ErrExcluded},
		"init skipped":          {isSet, "true", "all", ErrExcluded},
		// Render cannot show these two.
		"plan skipped":  {`get_terraform_command() == "plan"`, "true", "plan", ErrSkipped},
		"apply skipped": {`get_terraform_command() == "apply"`, "true", "apply", ErrSkipped},
	} {
		t.Run(name, func(t *testing.T) {
			fixture := newTerragruntFixture(t)
			fixture.env = fixture.env.withValue("RETIRED", "yes")
			fixture.writeFiles(map[string]string{
				"app/main.tf": minimalConfig,
				"app/terragrunt.hcl": fmt.Sprintf("exclude {\n if = %s\n no_run = %s\n actions = [%q]\n}",
					test.condition, test.noRun, test.action),
			})
			root, plan, err := tryInitAndPlan(t.Context(), fixture.newEngine(), fixture.newUnitTarget("app"))
			if err == nil {
				_, err = root.Apply(t.Context(), plan, 0)
			}
			if !errors.Is(err, test.expected) {
				t.Errorf("the error is %v, expected %v", err, test.expected)
			}
			fixture.assertContains(fmt.Sprint(err), `unit "app"`, "exclude block")
		})
	}
}

func TestMocksThatTerragruntApplies(t *testing.T) {
	const mocks = "mock_outputs = { id = \"mock\" }\n"
	fixture := newTerragruntFixture(t)
	fixture.writeFiles(map[string]string{
		"up/terragrunt.hcl": "", "up/main.tf": `output "id" { value = "real" }`,
		"module/main.tf": "variable \"id\" {}\noutput \"id\" { value = var.id }",
		// Reading the outputs of the unit "skipped" makes Terragrunt warn of that unit's mocks.
		"reader/terragrunt.hcl": `terraform { source = "../module" }
dependency "skipped" { config_path = "../skipped" }
inputs = { id = dependency.skipped.outputs.id }`,
	})
	fixture.writeUnit("disabled", mocks+"enabled = false", "id")
	fixture.writeUnit("skipped", mocks+"skip_outputs = true", "id")
	engine := fixture.newEngine()
	for _, name := range []string{"disabled", "skipped", "reader"} {
		// A unit with variables runs without auto-init, and must still read its dependencies.
		target := fixture.newUnitTarget(name)
		target.Vars = map[string]json.RawMessage{"unused": []byte("1")}
		root, _ := fixture.initAndApply(engine, target)
		fixture.assertContains(fixture.readFile(root.Backend.StateFile), `"mock"`)
		fixture.requireNoError(os.RemoveAll(filepath.Join(root.workDir, defaultDataDir)))
	}
	_, plan := fixture.initAndPlan(engine, fixture.newUnitTarget("disabled"))
	assertEqual(t, plan.Changed, false)

	const onlyForPlans = "skip_outputs = true\n" + `mock_outputs_allowed_terraform_commands = ["init", "plan"]`
	fixture.writeUnit("preview", mocks+onlyForPlans, "id")
	_, plan = fixture.initAndPlan(engine, fixture.newUnitTarget("preview"))
	assertEqual(t, plan.Mocked, true)
}
