package terragrunt_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/sluice-ci/sluice/internal/roots/hclread"
	"github.com/sluice-ci/sluice/internal/roots/terragrunt"
	"github.com/sluice-ci/sluice/internal/testutil/treetest"
)

// unitCase is the content of a terragrunt.hcl, and the expected description of the unit.
type unitCase struct{ configuration, expected string }

// assertUnits writes each of cases to the directory live/NAME, beside otherFiles, and compares describe's result.
func assertUnits(
	t *testing.T, otherFiles map[string]string, cases map[string]unitCase, describe func(*terragrunt.Unit) string,
) {
	t.Helper()
	files := maps.Clone(otherFiles)
	for name, test := range cases {
		files["live/"+name+"/terragrunt.hcl"] = test.configuration + "\n"
	}
	tree := treetest.NewTree(t, files)
	features := terragrunt.Features{Overrides: map[string]string{"retired": "true"}}
	for name, test := range cases {
		unitInputs := tree.NewInputs()
		unit := terragrunt.ReadUnit("live/"+name, unitInputs, features)
		if actual := describe(unit); actual != test.expected || unitInputs.ParseErr != nil {
			t.Errorf("%s: %q with error %v, expected %q", name, actual, unitInputs.ParseErr, test.expected)
		}
	}
}

func formatBlock(header string, lines ...string) string {
	return header + " {\n" + strings.Join(lines, "\n") + "\n}\n"
}

func formatInclude(mergeStrategy string) string {
	return formatBlock(`include "root"`,
		`path = find_in_parent_folders("root.hcl")`, `merge_strategy = "`+mergeStrategy+`"`)
}

func TestInputsAndPathFunctions(t *testing.T) {
	otherFiles := map[string]string{
		"live/root.hcl":   "locals { region = \"eu\" }\ninputs = { value = path_relative_to_include() }\n",
		"live/values.hcl": `locals { name = basename(get_terragrunt_dir()) }`,
	}
	assertUnits(t, otherFiles, map[string]unitCase{
		"inherited":   {formatInclude("shallow"), "inherited"},
		"unmerged":    {formatInclude("no_merge"), ""},
		"exposed":     {formatInclude("shallow") + `inputs = { value = include.root.locals.region }`, "eu"},
		"read":        {`inputs = { value = read_terragrunt_config("../values.hcl").locals.name }`, "live"},
		"relative":    {`inputs = { value = get_path_to_repo_root() }`, "../.."},
		"fallback":    {`inputs = { value = find_in_parent_folders("absent.hcl", "none") }`, "none"},
		"environment": {`inputs = { value = get_env("HOME", "default") }`, ""},
	}, func(unit *terragrunt.Unit) string { return strings.Join(hclread.ListLeaves(unit.Inputs), " ") })
}

func TestLocalSources(t *testing.T) {
	formatSource := func(expr string) string { return formatBlock("terraform", "source = "+expr) }
	assertUnits(t, map[string]string{"live/bare/code/main.tf": ""}, map[string]unitCase{
		"relative":    {formatSource(`"../../modules//vpc"`), "modules/vpc"},
		"absolute":    {formatSource(`"${get_repo_root()}/modules/vpc?ref=${get_env("V")}"`), "modules/vpc"},
		"bare":        {formatSource(`"code"`), "live/bare/code"},
		"conditional": {formatSource(`get_env("A") == "" ? "../a" : "../b"`), "live/a live/b"},
		"downloaded":  {formatSource(`"tfr:///acme/vpc/aws?version=1.0.0"`), ""},
	}, func(unit *terragrunt.Unit) string { return strings.Join(unit.Modules, " ") })
}

func TestDependencies(t *testing.T) {
	formatDependency := func(lines ...string) string { return formatBlock(`dependency "up"`, lines...) }
	const configPath = `config_path = "../up"`
	otherFiles := map[string]string{"live/root.hcl": formatDependency(configPath, "enabled = false")}
	assertUnits(t, otherFiles, map[string]unitCase{
		"plain":       {formatDependency(configPath), `"live/up" optional=false`},
		"ordering":    {`dependencies { paths = ["../up"] }`, `"live/up" optional=false`},
		"conditional": {formatDependency(configPath, `enabled = get_env("A")`), `"live/up" optional=true`},
		"unknown":     {formatDependency(`config_path = get_env("UP")`), `"" optional=true`},
		"deep":        {formatInclude("deep") + formatDependency(configPath), ""},
		"shallow":     {formatInclude("shallow") + formatDependency(configPath), `"live/up" optional=false`},
	}, func(unit *terragrunt.Unit) (description string) {
		for _, dependency := range unit.Dependencies {
			description += fmt.Sprintf("%q optional=%t", dependency.Dir, dependency.IsOptional)
		}
		return description
	})
}

func TestExclusions(t *testing.T) {
	formatExclude := func(condition, actions string) string {
		return formatBlock("exclude", "if = "+condition, "actions = "+actions)
	}
	const feature = "feature \"retired\" { default = false }\n"
	assertUnits(t, map[string]string{"live/root.hcl": formatExclude("true", `["apply"]`)}, map[string]unitCase{
		"inherited": {formatInclude("shallow"), "apply"},
		"disabled":  {formatInclude("shallow") + formatExclude("false", `["all"]`), ""},
		"deep":      {formatInclude("deep") + formatExclude("true", "[]"), "apply"},
		"unknown":   {formatExclude(`get_env("OFF")`, `["all"]`), ""},
		"flagged":   {feature + formatExclude("feature.retired.value", `["destroy"]`), "destroy"},
		"skipped":   {formatInclude("shallow") + "skip = true", "all"},
	}, func(unit *terragrunt.Unit) string { return strings.Join(unit.Exclusion.Actions, " ") })
}

func TestVarFilesInExtraArguments(t *testing.T) {
	formatArguments := func(line string) string {
		return formatBlock("terraform", formatBlock(`extra_arguments "vars"`, line))
	}
	assertUnits(t, map[string]string{}, map[string]unitCase{
		"required": {formatArguments(`required_var_files = ["../a.tfvars"]`), "live/a.tfvars"},
		"inline":   {formatArguments(`arguments = ["--var-file=../a.tfvars", "-lock=false"]`), "live/a.tfvars"},
		"separate": {formatArguments(`arguments = ["-var-file", "../a.tfvars", "../b.tfvars"]`), "live/a.tfvars"},
	}, func(unit *terragrunt.Unit) string { return strings.Join(unit.VarFiles, " ") })
}
