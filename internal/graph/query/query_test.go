package query_test

import (
	"strings"
	"testing"

	"github.com/sluice-ci/sluice/internal/graph"
	"github.com/sluice-ci/sluice/internal/graph/query"
	"github.com/sluice-ci/sluice/internal/testutil/testenv"
)

func TestBlastRadiusOfARootFollowsDependsOn(t *testing.T) {
	t.Parallel()
	const resource = `resource "terraform_data" "x" {}`
	project := openProject(t, testenv.NewCheckout(t, files{
		"sluice.yml":  "roots: [{dir: ops}, {dir: b, depends_on: [ops]}, {dir: c}]\nops: {plan: {kind: plan}}",
		"ops/main.tf": resource,
		"b/main.tf":   resource,
		"c/main.tf":   resource,
	}).Dir)
	radius := buildGraph(t, project, query.Options{Filter: "blast:ops", Down: true})
	expectEqual(t, radius.Edges, []graph.Edge{{From: "b", To: "ops", Kind: graph.EdgeDependsOn}})
	expectEqual(t, len(radius.Nodes), 2)

	// The root named "ops" must not merge with the stack of the Ops.
	stacks := buildGraph(t, project, query.Options{})
	expectEqual(t, findNode(t, stacks, "lexicon:ops").Language, graph.LanguageOps)
}

// Each secret in this repository is withheld by exactly one rule.
func TestNoSecretIsShown(t *testing.T) {
	t.Parallel()
	repository := testenv.NewCheckout(t, files{
		"sluice.yml": `
roots: [{dir: r, vars: {given: s3cr3t-given}}, {dir: up}, {dir: unit}]
mask: {patterns: ['acme-[0-9]+'], variables: [listed]}
ops: {plan: {kind: plan, before: [echo s3cr3t-script], variables: {A: s3cr3t-variable}}}`,
		"r/terraform.tfvars": `marked = "s3cr3t-tfvars"`,
		"r/plain.txt":        "s3cr3t-file",
		"up/main.tf":         `resource "terraform_data" "x" {}`,
		"unit/plain.txt":     "s3cr3t-input",
		"unit/terragrunt.hcl": `
locals { text = file("plain.txt") }
inputs = { a = local.text, b = "an input" }`,
		"unit/main.tf": `
variable "a" {}
variable "b" {}
resource "terraform_data" "x" { input = [var.a, var.b] }`,
		"r/main.tf": `
variable "listed" { default = "s3cr3t-listed" }
variable "marked" { sensitive = true }
variable "given" { ephemeral = true }
variable "db_password" { default = "s3cr3t-named" }
locals {
  shared  = "s3cr3t-passed"
  derived = { a = replace(var.marked, "tfvars", "changed") }
}
resource "terraform_data" "x" {
  shown   = "in plain sight"
  a       = local.derived.a
  b       = [{ c = substr(var.given, 0, 7) }]
  d       = "s3cr3t-tfvars"
  e       = var.db_password
  f       = sensitive("s3cr3t-call")
  g       = file("plain.txt")
  h       = local.shared
  i       = "https://user:s3cr3t@example.com"
  j       = jsonencode({ k = "s3cr3t-document" })
  l       = "acme-123456"
  m       = { (var.marked) = 1 }
  n       = substr(var.listed, 0, 8)
  o       = "user:s3cr3t@tcp(db)/app"
  api_key = "s3cr3t-attribute"
  env { name = "s3cr3t-block" }
  provisioner "local-exec" { when = "s3cr3t-provisioner" }
}
resource "aws_secretsmanager_secret_version" "y" { anything = "s3cr3t-kind" }
module "m" {
  source = "../m"
  in     = local.shared
}
data "terraform_remote_state" "hidden" {
  backend = "s3"
  config  = { bucket = local.derived.a, key = "k" }
}
data "terraform_remote_state" "shown" {
  backend = "s3"
  config  = { bucket = "states", key = "k", secret_key = var.marked }
}
module "remote" { source = "git::https://s3cr3t@example.com/m.git" }`,
		"m/main.tf": `
variable "in" { sensitive = true }
resource "terraform_data" "z" { a = trimsuffix(var.in, "ed") }`,
		".gitlab-ci.yml": `
include: ['https://user:s3cr3t@example.com/ci.yml', 'https://example.com/ci.yml?sig=s3cr3t']
job: {script: s3cr3t, variables: {A: s3cr3t}}`,
	})
	output := encodeJSON(t, buildGraph(t, openProject(t, repository.Dir), query.Options{Detail: 3}))
	if strings.Contains(output, "s3cr3t") || strings.Contains(output, "acme-1") {
		t.Errorf("the graph shows a secret: %s", output)
	}
	for _, expected := range []string{"in plain sight", "an input", "s3://states/k", "example.com/ci.yml?***"} {
		if !strings.Contains(output, expected) {
			t.Errorf("%q is missing from %s", expected, output)
		}
	}
}
