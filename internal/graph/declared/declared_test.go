package declared_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/git"
	"github.com/sluice-ci/sluice/internal/graph"
	"github.com/sluice-ci/sluice/internal/graph/declared"
	"github.com/sluice-ci/sluice/internal/redact"
	"github.com/sluice-ci/sluice/internal/roots"
	"github.com/sluice-ci/sluice/internal/testutil/testenv"
	"github.com/sluice-ci/sluice/ops/spec"
)

// files maps a path to its content.
type files = map[string]string

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expectEqual(t *testing.T, actual, expected any) {
	t.Helper()
	if diff := cmp.Diff(expected, actual); diff != "" {
		t.Errorf("(-expected +actual):\n%s", diff)
	}
}

func parseSpec(t *testing.T, text string) *spec.Spec {
	t.Helper()
	config, err := spec.Parse(spec.FileName, []byte(text))
	requireNoError(t, err)
	return config
}

// buildResourceGraph returns the normalized, unredacted graph of a repository with sourceFiles and the sluice.yml
// configText.
func buildResourceGraph(t *testing.T, configText string, sourceFiles files) *graph.Graph {
	t.Helper()
	tree, err := (&git.Repo{Dir: testenv.NewCheckout(t, sourceFiles).Dir}).ReadWorkTree(t.Context())
	requireNoError(t, err)
	defer tree.Close()
	inspection, err := roots.InspectAllBlocks(t.Context(), tree, ".", parseSpec(t, configText))
	requireNoError(t, err)
	masks, err := redact.New(nil)
	requireNoError(t, err)
	options := declared.Options{EvaluateAttributes: true, Masks: masks}
	result, err := declared.BuildResourceGraph(t.Context(), inspection, inspection.Roots, options)
	requireNoError(t, err)
	result.Normalize()
	return result
}

// expectEdges takes each edge as "FROM KIND TO ATTRIBUTE".
func expectEdges(t *testing.T, edges []graph.Edge, expected ...string) {
	t.Helper()
	var actual []string
	for _, edge := range edges {
		actual = append(actual, strings.TrimSpace(fmt.Sprintln(edge.From, edge.Kind, edge.To, edge.ViaAttr)))
	}
	expectEqual(t, actual, expected)
}

func findNode(t *testing.T, g *graph.Graph, id string) graph.Node {
	t.Helper()
	index := slices.IndexFunc(g.Nodes, func(node graph.Node) bool { return node.ID == id })
	if index < 0 {
		t.Fatalf("node %s is not in %v", id, g.Groups.ByLanguage)
	}
	return g.Nodes[index]
}

func TestProvidersAndDynamicBlocks(t *testing.T) {
	t.Parallel()
	result := buildResourceGraph(t, "roots: [{dir: r}]", files{
		"r/main.tf": `
resource "aws_eks_cluster" "a" {}
resource "aws_eks_cluster" "b" {}
provider "helm" {
  kubernetes { host = aws_eks_cluster.a.endpoint }
}
provider "helm" {
  alias = "b"
  kubernetes { host = aws_eks_cluster.b.endpoint }
}
resource "helm_release" "own" { provider = helm.b }
module "inherits" { source = "../m" }
module "given" {
  source    = "../m"
  providers = { helm = helm.b }
}
resource "aws_security_group" "g" {
  dynamic "ingress" {
    for_each = [80, 443]
    iterator = port
    content {
      from_port   = port.value
      description = aws_eks_cluster.a.name
    }
  }
}`,
		"m/main.tf": `resource "helm_release" "x" {}`,
	})
	expectEdges(t, result.Edges,
		"r/aws_security_group.g ref r/aws_eks_cluster.a ingress.description",
		"r/helm_release.own provider r/aws_eks_cluster.b provider",
		"r/module.given.helm_release.x provider r/aws_eks_cluster.b provider",
		"r/module.inherits.helm_release.x provider r/aws_eks_cluster.a provider")
	description := &graph.Ref{Nodes: []string{"r/aws_eks_cluster.a"}}
	expectEqual(t, findNode(t, result, "r/aws_security_group.g").Attrs["ingress"], []any{
		graph.Attrs{"from_port": json.Number("80"), "description": description},
		graph.Attrs{"from_port": json.Number("443"), "description": description},
	})
}

func TestAttributesHaveValuesOrPlaceholders(t *testing.T) {
	t.Parallel()
	result := buildResourceGraph(t, "roots: [{dir: r}]", files{"r/main.tf": `
variable "size" { default = 2 }
variable "unset" {}
variable "marked" {
  default   = "text"
  sensitive = true
}
locals {
  first  = local.second
  second = local.first
}
resource "aws_vpc" "main" {}
resource "aws_subnet" "a" {
  known   = var.size * 2
  unknown = var.unset
  cyclic  = local.first
  mixed   = [true, upper(var.marked), aws_vpc.main.id]
  provisioner "local-exec" { command = "true" }
}`})
	expectEqual(t, findNode(t, result, "r/aws_subnet.a").Attrs, graph.Attrs{
		"known":   json.Number("4"),
		"unknown": graph.WithheldUnknown,
		"cyclic":  graph.WithheldUnknown,
		"mixed":   []any{true, graph.WithheldSensitive, &graph.Ref{Nodes: []string{"r/aws_vpc.main"}}},
	})
}

func TestModuleCalls(t *testing.T) {
	t.Parallel()
	result := buildResourceGraph(t, "roots: [{dir: r}]", files{
		"r/main.tf": `
resource "aws_vpc" "main" {}
module "disabled" {
  source     = "../m"
  count      = 0
  depends_on = [aws_vpc.main]
}
module "remote" { source = "acme/db/aws" }
resource "aws_eip" "last" { tags = module.disabled }`,
		"m/main.tf": `
resource "aws_subnet" "first" {}
resource "aws_lb" "second" { subnet = aws_subnet.first.id }`,
	})
	expectEdges(t, result.Edges,
		"r/aws_eip.last depends_on r/aws_vpc.main tags",
		"r/aws_eip.last depends_on r/module.disabled.aws_lb.second tags",
		"r/module.disabled.aws_lb.second depends_on r/aws_vpc.main module",
		"r/module.disabled.aws_lb.second ref r/module.disabled.aws_subnet.first subnet",
		"r/module.disabled.aws_subnet.first depends_on r/aws_vpc.main module")
	member := findNode(t, result, "r/module.disabled.aws_lb.second")
	if !member.Disabled || member.Composite != "r/module.disabled" {
		t.Errorf("the module's resource is %+v, expected it disabled and in r/module.disabled", member)
	}
	expectEqual(t, findNode(t, result, "r/module.remote").Kind, graph.KindModule)
}

func TestTerragruntInputsLeadToUpstreamResources(t *testing.T) {
	t.Parallel()
	result := buildResourceGraph(t, "forge: github", files{
		"live/remote/terragrunt.hcl": `terraform { source = "git::https://example.com/m.git?ref=v1" }`,
		"live/net/terragrunt.hcl":    `terraform { source = "../../modules/net" }`,
		"live/app/terragrunt.hcl": `
terraform { source = "../../modules/app" }
dependency "net" { config_path = "../net" }
dependency "remote" { config_path = "../remote" }
inputs = merge({ size = "small" }, { vpc = dependency.net.outputs.vpc, zone = dependency.remote.outputs.zone })`,
		"modules/net/main.tf": `
resource "aws_vpc" "v" {}
resource "aws_eip" "e" {}
output "vpc" { value = aws_vpc.v.id }`,
		"modules/app/main.tf": `
variable "vpc" {}
variable "zone" {}
resource "aws_lb" "l" {
  vpc_id = var.vpc
  zone   = var.zone
}`,
	})
	expectEdges(t, result.Edges,
		"live/app/aws_lb.l remote_state live/net/aws_vpc.v vpc_id",
		"live/app/aws_lb.l remote_state live/remote zone")
}

func TestForwardedOutputLeadsToItsOriginalProducer(t *testing.T) {
	t.Parallel()
	const config = `roots:
  - {dir: a}
  - {dir: b, vars: {id: {root: a, output: id}}}
  - {dir: c, vars: {id: {root: b, output: id}}}`
	result := buildResourceGraph(t, config, files{
		"a/main.tf": "resource \"aws_vpc\" \"v\" {}\noutput \"id\" { value = aws_vpc.v.id }",
		"b/main.tf": "resource \"aws_eip\" \"e\" {}\nvariable \"id\" {}\noutput \"id\" { value = var.id }",
		"c/main.tf": "variable \"id\" {}\nresource \"aws_lb\" \"l\" { vpc_id = var.id }",
	})
	expectEdges(t, result.Edges, "c/aws_lb.l remote_state a/aws_vpc.v vpc_id")
}

func TestUndeclaredAddressIsDangling(t *testing.T) {
	t.Parallel()
	result := buildResourceGraph(t, "roots: [{dir: a}]", files{"a/main.tf": `
locals { vpc = aws_vpc.mian.id }
resource "aws_vpc" "main" {}
resource "aws_subnet" "s" {
  count      = 1
  vpc_id     = local.vpc
  own        = [path.module, count.index, terraform.workspace, [for an_item in [] : an_item.id]]
  depends_on = [module.gone]
  dynamic "a_rule" {
    for_each = []
    content { port = a_rule.value }
  }
  lifecycle { ignore_changes = [tags_all.x] }
}`})
	expectEqual(t, result.Dangling, []graph.DanglingReference{
		{From: "a/aws_subnet.s", Kind: graph.EdgeReference, Path: "depends_on", Value: "module.gone"},
		{From: "a/aws_subnet.s", Kind: graph.EdgeReference, Path: "vpc_id", Value: "aws_vpc.mian"},
	})
}

func TestRootWithExponentiallyManyModuleCallsIsUnread(t *testing.T) {
	t.Parallel()
	sourceFiles := files{"m30/main.tf": `resource "terraform_data" "x" {}`}
	for depth := range 30 {
		sourceFiles[fmt.Sprintf("m%d/main.tf", depth)] = fmt.Sprintf(`
module "a" { source = "../m%[1]d" }
module "b" { source = "../m%[1]d" }`, depth+1)
	}
	readErrors := buildResourceGraph(t, "roots: [{dir: m0}]", sourceFiles).ListReadErrors()
	if len(readErrors) != 1 || !strings.Contains(readErrors[0], "more than 10000 module calls") {
		t.Errorf("the read errors are %q, expected one about the number of module calls", readErrors)
	}
}

func TestBuildOpGraphOmitsScriptsAndVariables(t *testing.T) {
	t.Parallel()
	config := parseSpec(t, `ops:
  first: {kind: apply, gate: never, roots: [a], before: [echo text], variables: {NAME: text}}
  second: {kind: apply, gate: never, roots: [b], depends: [first]}`)
	result := declared.BuildOpGraph(config, "infra", graph.FormatOpID)
	expectEdges(t, result.Edges, "op:second depends_on op:first depends")
	first := findNode(t, result, "op:first")
	expectEqual(t, first.SourceLoc, graph.SourceLoc{File: "infra/sluice.yml", Line: 2})
	expectEqual(t, first.Attrs, graph.Attrs{"kind": "apply", "gate": "never", "roots": []string{"a"}})
}

func TestBuildPipelineListsTheRootsOfEachJob(t *testing.T) {
	t.Parallel()
	config := parseSpec(t, `ops: {plan: {kind: plan, roots: [a], shards: 2, trigger: {pull_request: [main]}}}`)
	result := declared.BuildPipeline(config, forge.GitHub, "main", []*roots.Root{{Name: "a"}, {Name: "b"}})
	rootsByTask := map[string][]string{}
	for _, job := range result.Nodes {
		rootsByTask[job.Task] = job.Components
	}
	expectEqual(t, rootsByTask, map[string][]string{"run": {"a"}, "report": {}})
	expectEqual(t, result.Stages, []string{"stage-1", "stage-2"})
	expectEqual(t, len(result.Edges), 1)
}
