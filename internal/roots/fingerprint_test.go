package roots_test

import (
	"maps"
	"slices"
	"testing"
)

// A changed fingerprint makes a root out of date, so a root must keep the one that an earlier release stored.
func TestFingerprintsMatchReleasedLedgers(t *testing.T) {
	t.Parallel()
	set := newCheckout(t, files{
		"sluice.yml": "ops:\n  apply: {kind: apply, variables: {TF_VAR_x: one}, before_script: [make]}\n",
		"app/main.tf": `terraform {
  backend "s3" {
    bucket = "state"
    key = "app"
  }
}
resource "terraform_data" "x" {
  input = file("../a.txt")
}
data "archive_file" "x" {
source_dir = "src"
output_path = "${path.module}/x.zip"
}
`,
		"a.txt":            "a",
		"app/src/index.js": "b",
	}).loadSet()
	const expected = "sha256:1c5cd57d7e5b50d3f6a84c7b8ef6d0be2963dc74626b9783d338cf37c46a59ee"
	assertEqual(t, set.GetRoot("app").ComputeFingerprint(), expected)
}

// specWithEverySetting sets each key that is part of a fingerprint, except delete, which needs choudoufu.
const specWithEverySetting = `version: 1.11.5
tools: {terragrunt: 0.99.0}
roots:
  - {dir: network}
  - dir: app
    workspaces: [dev]
    var_files: ["{workspace}.tfvars"]
    backend_config: {region: eu-west-1}
    vars: {size: [1, "<two>"], peer: {root: network, output: id}}
    inputs: [../scripts]
    auth: {plan: {aws: {role: plan, region: eu-west-1}}}
ops:
  plan: {kind: plan}
  apply:
    kind: apply
    auth: {aws: {role: apply, region: eu-west-1}}
    variables: {TF_VAR_x: one, TOKEN: {secret: TOKEN}, STAGE: {var: STAGE}}
    before_script: [make]
    before: [./build]
    setup: [{name: Build, run: make build}]
    pass_env: [B, A]
    image: alpine
    environment: prod
    upgrade: true
  check:
    kind: steps
    phases:
      - name: Deploy
        steps: [{run: make lint}, {id: change, plan: app@dev}, {gate: [change.file]}, {apply: change.file}]
`

func TestStoredHashesOfEverySettingAreStable(t *testing.T) {
	t.Parallel()
	set := newCheckout(t, files{
		"sluice.yml":         specWithEverySetting,
		"app/terragrunt.hcl": "",
		"app/main.tf":        `variable "size" {}`,
		"app/dev.tfvars":     "",
		"network/main.tf":    `locals { content = file(var.unknown) }`,
		"scripts/run.sh":     symlinkPrefix + "../app/main.tf",
	}).loadSet()
	for name, expected := range map[string]string{
		"app@dev": "sha256:7fc2c0deab76afbceafc42c31c01022b66edf6f0a662a1c9e9ca7c1613247031",
		"network": "sha256:6f3bf59a51660c8737c3423f66a503624b100c7455e6cb5b425b2c85bec390f9",
	} {
		assertEqual(t, set.GetRoot(name).ComputeFingerprint(), expected)
	}
	assertEqual(t, slices.Sorted(maps.Keys(set.GetRoot("app@dev").ComputeInputHashes())), []string{
		"the file app/dev.tfvars", "the file app/main.tf", "the file app/terragrunt.hcl", "the file scripts/run.sh",
		"the setting auth", "the setting backend_config", "the setting before", "the setting before_script",
		"the setting binary", "the setting environment", "the setting image", "the setting inputs",
		"the setting pass_env", "the setting phases", "the setting setup", "the setting tools.terragrunt",
		"the setting upgrade", "the setting var_files", "the setting variables", "the setting vars.peer",
		"the setting vars.size", "the setting version", "the setting workspaces",
	})
}
