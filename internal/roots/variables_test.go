package roots_test

import (
	"os"
	"path/filepath"
	"testing"
)

func TestPathsInVariableValues(t *testing.T) {
	t.Parallel()
	configuration := providerBlock + "variable \"dir\" {}\n" + formatResource("var.dir")
	newCheckout(t, files{
		"sluice.yml": `roots: [{dir: "*"}, {dir: vars, vars: {dir: [../src/vars]}}]
ops: {apply: {kind: apply, roots: [env], variables: {TF_VAR_dir: ../src/env}}}`,
		"vars/main.tf":          configuration,
		"env/main.tf":           configuration,
		"file/main.tf":          configuration,
		"file/terraform.tfvars": "dir = \"../src/file\"\nundeclared = \"../src\"\n",
		"common.hcl":            "locals {\n  dir = \"${get_repo_root()}/src/unit\"\n  top = get_repo_root()\n}\n",
		"unit/terragrunt.hcl": `terraform { source = "tfr:///acme/app/aws?version=1.0.0" }
inputs = read_terragrunt_config("../common.hcl").locals
`,
		"all/terragrunt.hcl": `terraform { source = "tfr:///acme/app/aws?version=1.0.0" }
locals { dir = "${get_repo_root()}/src/all" }
inputs = local
`,
	}).assertEditsSelect(map[string]string{
		"src/all/a.py":  "all",
		"src/vars/a.py": "vars",
		"src/env/a.py":  "env",
		"src/file/a.py": "file",
		"src/unit/a.py": "unit",
		"src/a.py":      "",
	})
}

func TestFilesNamedInArguments(t *testing.T) {
	t.Parallel()
	newCheckout(t, files{
		"sluice.yml": `ops:
  apply:
    kind: apply
    roots: [app]
    variables: {TF_CLI_ARGS_plan: "-var-file='my prod.tfvars'", TF_CLI_ARGS_init: -backend-config ../prod.hcl}`,
		"app/main.tf":         providerBlock,
		"unit/terragrunt.hcl": "terraform {\n  extra_arguments \"a\" { arguments = [\"--var-file=prod.tfvars\"] }\n}\n",
	}).assertEditsSelect(map[string]string{
		"app/my prod.tfvars": "app",
		"prod.hcl":           "app",
		"app/dev.tfvars":     "",
		"unit/prod.tfvars":   "unit",
	})
}

func TestDirectoriesBesideAndAboveARoot(t *testing.T) {
	t.Parallel()
	newCheckout(t, files{
		"bot/main.tf":         providerBlock + formatResource(`"./src"`),
		"image/infra/main.tf": providerBlock + formatResource(`".."`),
	}).assertEditsSelect(map[string]string{
		"bot/src/prompt.md": "bot",
		"bot/README.md":     "",
		"image/Dockerfile":  "image/infra",
		"image/README.md":   "",
	})
}

func TestExecutableBitIsAnInput(t *testing.T) {
	t.Parallel()
	repo := newCheckout(t, files{"app/main.tf": providerBlock, "app/bootstrap": "#!/bin/sh\n"})
	requireNoError(t, os.Chmod(filepath.Join(repo.Dir, "app/bootstrap"), 0o755))
	assertEqual(t, listReasons(repo.selectSinceHead()), []string{"app/bootstrap changed -> app"})
	assertEqual(t, repo.loadSet().GetRoot("app").ListUncommittedInputs(), []string{"app/bootstrap"})
	repo.RunGit("config", "core.fileMode", "false")
	assertEqual(t, listReasons(repo.selectSinceHead()), nil)
	repo.RunGit("config", "core.fileMode", "true")
	repo.Commit("Make the script executable")
	assertEqual(t, listReasons(repo.selectSinceHead()), nil)
}
