package engine

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice-ci/sluice/internal/testutil/testenv"
	"github.com/sluice-ci/sluice/ops/spec"
)

func TestVariablesByRelease(t *testing.T) {
	fixture := newFileFixture(t)
	dir := fixture.dir
	fixture.writeFiles(map[string]string{"a.tfvars": `size = "large"`})
	const withEnvironment = "apply(TF_VAR_size=large)"
	for _, test := range []struct {
		binary            spec.Binary
		release, expected string
	}{
		{spec.Tofu, "1.7.3", "init plan"},
		{spec.Tofu, "1.8.0", "init plan " + withEnvironment + " show output state push force-unlock"},
		{spec.Tofu, "1.10.10", "init plan " + withEnvironment + " show output state push force-unlock"},
		{spec.Tofu, "1.11.0-rc1", "init plan apply show output state push force-unlock"},
		{spec.Choudoufu, "0.22.0", "init plan apply show output state push force-unlock"},
		{spec.Terraform, "1.9.8", "init plan"},
		{spec.Terraform, "1.14.0", "init plan apply"},
		{spec.Terraform, "1.15.0", "init plan apply show state push"},
	} {
		root := &Root{
			engine: &Engine{options: Options{Binary: test.binary}, version: test.release},
			target: Target{Dir: dir, VarFiles: []string{"a.tfvars", "missing.tfvars"}}, workDir: dir,
		}
		var withVariables []string
		for _, name := range []string{"init", "plan", "apply", "show", "output", "state push", "force-unlock"} {
			cmd, err := root.addVariables(root.newCommand(strings.Fields(name + " -no-color operand")))
			fixture.requireNoError(err)
			if strings.Join(cmd.args, " ") == name+" -var-file="+filepath.Join(dir, "a.tfvars")+" -no-color operand" {
				withVariables = append(withVariables, name)
			} else if len(cmd.env) > 0 {
				withVariables = append(withVariables, fmt.Sprintf("%s(%s)", name, strings.Join(cmd.env, " ")))
			}
		}
		if actual := strings.Join(withVariables, " "); actual != test.expected {
			t.Errorf("%s %s gets variables in %q, expected %q", test.binary, test.release, actual, test.expected)
		}
	}
}

// The engine reads the same values from the environment as from the var files.
func TestVariableEnvironment(t *testing.T) {
	t.Parallel()
	fixture := newFixture(t, spec.Tofu)
	config := ""
	for name, variableType := range map[string]string{
		"text": "string", "empty": "string", "count_of": "number", "anything": "any", "object": "map(list(string))",
	} {
		config += fmt.Sprintf("variable %q { type = %s }\n", name, variableType)
		config += fmt.Sprintf("output %[1]q { value = var.%[1]s }\n", name)
	}
	fixture.writeFiles(map[string]string{
		"main.tf":       config + "variable \"untyped\" {}\noutput \"untyped\" { value = var.untyped }",
		"a.tfvars":      "text = \"old\"\nempty = \"\"\ncount_of = 3\nanything = \"a \\\"b\\\"\"\nuntyped = \"[1]\"",
		"b.tfvars.json": `{"text": "a\n${b} \"c\"", "object": {"for": ["${x}"], "a b": []}}`,
	})
	files := []string{fixture.getPath("a.tfvars"), fixture.getPath("b.tfvars.json")}
	env := encodeVariableEnvironment(readVarFiles(files), findVariablesParsedAsHCL(fixture.dir, spec.Tofu))
	argsWithFiles := append([]string{"plan", "-no-color"}, buildVarFileArgs(files)...)
	fromFiles := testenv.RunTool(t, fixture.dir, fixture.env, "tofu", argsWithFiles...)
	fromEnvironment := testenv.RunTool(t, fixture.dir, append(fixture.env, env...), "tofu", "plan", "-no-color")
	assertEqual(t, fromEnvironment, fromFiles)
}

func TestVariablesThatLoadTheConfiguration(t *testing.T) {
	forEachEngine(t, func(fixture *engineFixture) {
		fixture.options.TerragruntPath = testenv.RequireTool(fixture, "terragrunt")
		constant := ""
		if fixture.options.Binary == spec.Terraform {
			constant = "const = true"
		}
		engine := fixture.newEngine()
		for _, target := range []Target{fixture.newTarget("root"), fixture.newUnitTarget("unit")} {
			fixture.writeFiles(map[string]string{
				"unit/terragrunt.hcl": "",
				target.Name + "/prod.tfvars": "tier = \"web\"\nsize = \"small\"\nundeclared = 1\n" +
					"token = null\nzones = [\"b\", \"a\"]\nnames = true ? [\"a\"] : []",
				target.Name + "/main.tf": fmt.Sprintf(`
variable "tier" { %[1]s }
variable "size" { %[1]s }
variable "zones" { type = set(string) }
variable "names" { type = list(string) }
variable "unset" {
  ephemeral = true
  default   = null
}
variable "token" {
  ephemeral = true
  default   = null
}
module "tier" {
  source = "./${var.tier}"
  size   = var.size
}
output "size" { value = module.tier.size }`, constant),
				target.Name + "/web/main.tf": fmt.Sprintf(`
variable "size" { %s }
module "size" { source = "./${var.size}" }
output "size" { value = module.size.name }`, constant),
				target.Name + "/web/large/main.tf": `output "name" { value = "large" }`,
			})
			target.VarFiles = []string{"prod.tfvars"}
			target.Vars = map[string]json.RawMessage{"size": []byte(`"large"`), "unset": []byte("null")}
			root, _ := fixture.initAndApply(engine, target)

			outputs, err := root.ReadOutputs(fixture.Context())
			fixture.requireNoError(err)
			assertEqual(fixture.T, string(outputs["size"].Value), `"large"`)
			state, err := root.ShowState(fixture.Context())
			fixture.requireNoError(err)
			fixture.assertContains(string(state), `"large"`)
			_, isLocked, err := root.FindLockHolder(fixture.Context())
			fixture.requireNoError(err)
			assertEqual(fixture.T, isLocked, false)
			fixture.writeFiles(map[string]string{"pushed.tfstate": fixture.readFile(root.Backend.StateFile)})
			_, err = root.runEngine(fixture.Context(), []string{"state", "push", fixture.getPath("pushed.tfstate")})
			fixture.requireNoError(err)
			fixture.assertContains(fixture.requireFailure(root.Unlock(fixture.Context(), "id")).Output, "not locked")
		}
	})
}
