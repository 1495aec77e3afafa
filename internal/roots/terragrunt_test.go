package roots_test

import (
	"encoding/json"
	"path/filepath"
	"testing"

	"github.com/sluice-ci/sluice/internal/testutil/testenv"
)

const includeRoot = "include \"root\" {\n  path = find_in_parent_folders(\"root.hcl\")\n  expose = true\n}\n"

func formatSource(expr string) string { return "terraform {\n  source = " + expr + "\n}\n" }

func TestTerragruntUnits(t *testing.T) {
	t.Parallel()
	repo := newCheckout(t, files{
		"live/root.hcl": `locals {
  env     = read_terragrunt_config(find_in_parent_folders("env.hcl")).locals
  modules = "${get_repo_root()}/modules"
  script  = "${get_parent_terragrunt_dir()}/hook.sh"
}
remote_state {
  backend = "s3"
  config  = { bucket = local.env.bucket, key = "${path_relative_to_include()}/state" }
}
terraform {
  extra_arguments "vars" {
    commands           = ["plan"]
    optional_var_files = ["${get_terragrunt_dir()}/../optional.tfvars"]
    arguments          = ["-var-file=${get_parent_terragrunt_dir()}/all.tfvars"]
  }
}
inputs = yamldecode(file("common.yaml"))`,
		"live/common.yaml":             "name: a",
		"live/env.hcl":                 `locals { bucket = "shared" }`,
		"live/prod/env.hcl":            `locals { bucket = "prod" }`,
		"live/prod/net/terragrunt.hcl": includeRoot + formatSource(`"${include.root.locals.modules}//net"`),
		"live/prod/app/terragrunt.hcl": includeRoot + formatSource(`"git::https://example.invalid/m.git//app?ref=v1"`) +
			formatBlock(`dependency "net"`, `config_path = "../net"`) +
			formatBlock(`dependency "off"`, `config_path = "../off"`, "enabled = false"),
		"live/dev/db/terragrunt.hcl": includeRoot +
			formatBlock("dependencies", `paths = ["../../prod/app", "../missing"]`),
		"live/dev/db/main.tf": formatModuleCall("../../../modules/label"),
		"modules/net/main.tf": formatBlock("terraform", `backend "s3" {}`) + formatBlock(`variable "name"`) +
			formatModuleCall("../label") + formatResource(`file("../${var.name}.txt")`),
		"modules/label/main.tf":  "",
		"modules/unused/main.tf": "",
		"reader/main.tf": providerBlock + formatBlock(`data "terraform_remote_state" "up"`,
			`backend = "s3"`, `config = { bucket = "shared", key = "dev/db/state" }`),
	})
	set := repo.loadSet()
	assertEqual(t, mapDependencies(set), map[string]string{
		"live/prod/app": "live/prod/net",
		"live/dev/db":   "live/prod/app",
		"reader":        "live/dev/db",
	})
	assertEqual(t, set.GetRoot("live/prod/app").State, "s3://prod/prod/app/state")
	assertEqual(t, len(set.Roots), 4)
	assertContains(t, set.UnresolvedReads,
		"live/dev/db/terragrunt.hcl:6: live/dev/db: dependencies names live/dev/missing, which is not a root")
	const allUnits = "live/prod/net live/prod/app live/dev/db"
	for path, expected := range map[string]string{
		"live/root.hcl":            allUnits,
		"live/common.yaml":         allUnits,
		"live/all.tfvars":          allUnits,
		"live/hook.sh":             allUnits,
		"live/env.hcl":             "live/dev/db",
		"live/dev/env.hcl":         "live/dev/db",
		"live/dev/optional.tfvars": "live/dev/db",
		"modules/label/main.tf":    "live/prod/net live/dev/db",
		"modules/a.txt":            "live/prod/net",
		"modules/b.txt":            "",
		"modules/unused/main.tf":   "",
		"live/prod/app/README.md":  "",
	} {
		assertEqual(t, path+": "+joinNames(set.FindRootsReading([]string{path})), path+": "+expected)
	}
	selection := repo.selectAfterEdits(files{"live/env.hcl": `locals { bucket = "shared" } # edited`})
	assertEqual(t, listReasons(selection), []string{
		"live/env.hcl changed -> find_in_parent_folders() at live/root.hcl:2 -> include live/root.hcl -> live/dev/db",
		"outputs of live/dev/db may change -> reader",
	})
}

func TestTerragruntParentsAreNotUnits(t *testing.T) {
	t.Parallel()
	set := newCheckout(t, files{
		"a/terragrunt.hcl":       formatSource(`"${get_parent_terragrunt_dir()}/../m"`),
		"a/variables.tf":         "",
		"a/child/terragrunt.hcl": "include {\n  path = find_in_parent_folders()\n}\n",
		"a/json/terragrunt.hcl.json": `{"include": {"path": "${find_in_parent_folders()}"},
			"dependency": {"c": {"config_path": "../child"}}}`,
		"a/named/terragrunt.hcl.json":                `{"include": [{"": [{"path": "../terragrunt.hcl"}]}]}`,
		"b/terragrunt.hcl":                           "",
		"b/child/terragrunt.hcl":                     "",
		"b/child/main.tf":                            "",
		"b/child/.terragrunt-cache/x/terragrunt.hcl": "",
		"m/main.tf":                                  providerBlock,
	}).loadSet()
	assertEqual(t, listNames(set.Roots), []string{"a/child", "a/named", "b/child", "a/json"})
	assertEqual(t, joinNames(set.FindRootsReading([]string{"m/main.tf"})), "a/child a/named a/json")
}

func TestUnitThatReadsEnvironmentVariables(t *testing.T) {
	t.Parallel()
	const sourceExpr = `get_env("ENV") == "prod" ? "git::https://example.invalid/m?ref=${get_env("V")}" : "../../m//a"`
	repo := newCheckout(t, files{
		"env/root.hcl": `locals {
  secret = read_tfvars_file(find_in_parent_folders("secret/${get_env("ENV")}.tfvars"))
  config = jsondecode(read_tfvars_file("../${get_env("ENV")}_config.tfvars"))
}
generate "backend" {
  path     = "backend.tf"
  contents = <<EOF
terraform {
  backend "s3" {
    bucket  = "state"
    key     = "${path_relative_to_include()}"
    profile = "${local.config.profile}"
  }
}
EOF
}`,
		".gitignore":           "backend.tf",
		"env/a/terragrunt.hcl": includeRoot + formatSource(sourceExpr),
		"env/a/backend.tf":     "",
		"m/a/main.tf":          "",
		"m/b/main.tf":          "",
	})
	root := repo.loadSet().GetRoot("env/a")
	assertEqual(t, root.State, "s3://state/a")
	assertEqual(t, root.ComputeFingerprint(), root.ComputeInputDigest()) // No read may reach every file.
	assertEqual(t, root.ListUncommittedInputs(), nil)
	repo.assertEditsSelect(map[string]string{
		"m/a/main.tf":           "env/a",
		"m/b/main.tf":           "",
		"env/dev_config.tfvars": "env/a",
		"secret/dev.tfvars":     "env/a",
		"env/other.txt":         "",
	})
}

func TestTerragruntFilesThatReadEachOther(t *testing.T) {
	t.Parallel()
	set := newCheckout(t, files{
		"unit/terragrunt.hcl": "locals {\n  a = read_terragrunt_config(\"../a.hcl\")\n}\ninputs = local.a.inputs\n",
		"a.hcl": formatBlock(`dependency "up"`, `config_path = "up"`) +
			`inputs = read_terragrunt_config("b.hcl").inputs`,
		"b.hcl":             `inputs = read_terragrunt_config("a.hcl").inputs`,
		"up/terragrunt.hcl": "",
	}).loadSet()
	assertEqual(t, joinNames(set.FindRootsReading([]string{"b.hcl"})), "unit")
	assertEqual(t, mapDependencies(set), map[string]string{"unit": "up"})
}

// The functions start a relative path from different directories, so the expected result comes from Terragrunt itself.
func TestPathFunctionsAgreeWithTerragrunt(t *testing.T) {
	t.Parallel()
	allFiles := files{
		"live/root.hcl": `locals {
  read = read_terragrunt_config("${get_repo_root()}/common/read.hcl").locals.parts
}
remote_state {
  backend = "s3"
  config = {
    bucket = "state"
    region = "us-east-1"
    key = join("|", concat(local.read, [
      file("here.txt"), read_tfvars_file("here.tfvars"), read_terragrunt_config("here.hcl").locals.here,
      path_relative_to_include(), path_relative_from_include(), get_path_to_repo_root(), get_path_from_repo_root(),
      basename(get_terragrunt_dir()), basename(get_parent_terragrunt_dir()), file(find_in_parent_folders("here.txt")),
      find_in_parent_folders("absent", "fallback"),
    ]))
  }
}`,
		"common/read.hcl": `locals {
  parts = [
    file("here.txt"), read_tfvars_file("here.tfvars"), read_terragrunt_config("here.hcl").locals.here,
    path_relative_to_include(), basename(get_terragrunt_dir()), basename(get_original_terragrunt_dir()),
    file(find_in_parent_folders("here.txt")),
  ]
}`,
		"live/prod/app/terragrunt.hcl": includeRoot,
		"live/prod/app/main.tf":        "",
	}
	for _, dir := range []string{".", "common", "live", "live/prod", "live/prod/app"} {
		allFiles[dir+"/here.txt"] = dir
		allFiles[dir+"/here.tfvars"] = `here = "` + dir + `"`
		allFiles[dir+"/here.hcl"] = `locals { here = "` + dir + `" }`
	}
	repo := newCheckout(t, allFiles)
	var rendered struct {
		RemoteState struct{ Config struct{ Key string } } `json:"remote_state"`
	}
	unitDir := filepath.Join(repo.Dir, "live/prod/app")
	output := testenv.RunTool(t, unitDir, testenv.NewEngineEnv(t), "terragrunt", "render", "--json")
	requireNoError(t, json.Unmarshal([]byte(output), &rendered))
	assertEqual(t, repo.loadSet().GetRoot("live/prod/app").State, "s3://state/"+rendered.RemoteState.Config.Key)
}
