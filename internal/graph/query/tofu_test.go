package query_test

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sluice-ci/sluice/internal/dag"
	"github.com/sluice-ci/sluice/internal/graph/query"
	"github.com/sluice-ci/sluice/internal/testutil/testenv"
	"github.com/sluice-ci/sluice/internal/textutil"
)

var (
	// tofuEdgePattern matches an edge in the output of "tofu graph".
	tofuEdgePattern = regexp.MustCompile(`"\[root\] (.*)" -> "\[root\] (.*)"`)
	// resourceIDPattern matches the node ID of a resource or a data source in the root "r".
	resourceIDPattern = regexp.MustCompile(`^r/(module\.\w+\.)*(data\.)?[a-z]+_\w+\.\w+$`)
)

// dependencyMap maps a node to its direct dependencies.
type dependencyMap map[string][]string

func (d dependencyMap) listTransitiveDependencies(node string) []string {
	return dag.ListReachable(d[node], func(node string) []string { return d[node] })
}

// computeTransitiveReduction returns the sorted edges of the transitive reduction of d, restricted to nodes.
func (d dependencyMap) computeTransitiveReduction(nodes []string) []string {
	var edges []string
	for _, consumer := range nodes {
		dependencies := slices.DeleteFunc(d.listTransitiveDependencies(consumer), func(node string) bool {
			return !slices.Contains(nodes, node)
		})
		var indirect []string
		for _, dependency := range dependencies {
			indirect = append(indirect, d.listTransitiveDependencies(dependency)...)
		}
		for _, dependency := range dependencies {
			if !slices.Contains(indirect, dependency) {
				edges = append(edges, consumer+" -> "+dependency)
			}
		}
	}
	slices.Sort(edges)
	return edges
}

// runTofuGraph returns the graph that tofu computes for the root "r" of checkoutDir, and the resources in it, sorted.
func runTofuGraph(t *testing.T, checkoutDir string) (dependencies dependencyMap, resourceIDs []string) {
	t.Helper()
	rootDir, env := filepath.Join(checkoutDir, "r"), testenv.NewEngineEnv(t)
	testenv.RunTool(t, rootDir, env, "tofu", "init")
	dependencies = dependencyMap{}
	for _, match := range tofuEdgePattern.FindAllStringSubmatch(testenv.RunTool(t, rootDir, env, "tofu", "graph"), -1) {
		consumer := "r/" + strings.TrimSuffix(match[1], " (expand)")
		producer := "r/" + strings.TrimSuffix(match[2], " (expand)")
		dependencies[consumer] = append(dependencies[consumer], producer)
		if resourceIDPattern.MatchString(consumer) {
			resourceIDs = append(resourceIDs, consumer)
		}
	}
	return dependencies, textutil.SortUnique(resourceIDs)
}

// expectSameGraphAsTofu checks that the root "r" of sourceFiles has the resources, and the order between them, that
// "tofu graph" prints.
func expectSameGraphAsTofu(t *testing.T, sourceFiles files) {
	testenv.RequireTool(t, "tofu")
	sourceFiles["sluice.yml"] = "roots: [{dir: r}]"
	checkoutDir := testenv.NewCheckout(t, sourceFiles).Dir
	actualGraph := buildGraph(t, openProject(t, checkoutDir), query.Options{Detail: 3})
	actual := dependencyMap{}
	for _, edge := range actualGraph.Edges {
		actual[edge.From] = append(actual[edge.From], edge.To)
	}
	expected, resourceIDs := runTofuGraph(t, checkoutDir)
	if diff := cmp.Diff(resourceIDs, actualGraph.Groups.ByStack["r"]); diff != "" {
		t.Fatal("the nodes differ (-tofu +sluice):", diff)
	}
	diff := cmp.Diff(expected.computeTransitiveReduction(resourceIDs), actual.computeTransitiveReduction(resourceIDs))
	if diff != "" || len(actual) == 0 {
		t.Errorf("the edges differ (-tofu +sluice): %s\n%s", diff, sourceFiles)
	}
}

func TestEdgesMatchTofuGraph(t *testing.T) {
	t.Parallel()
	testenv.RequireProvider(t, "null")
	testenv.RequireProvider(t, "local")
	expectSameGraphAsTofu(t, files{
		"r/main.tf": `
resource "terraform_data" "a" {}
resource "terraform_data" "b" { count = 2 }
resource "terraform_data" "c" { for_each = toset(["x"]) }
resource "terraform_data" "trigger" {}
resource "terraform_data" "checked" {}
resource "terraform_data" "unused" {}
resource "terraform_data" "replaced" { input = terraform_data.unused.id }
data "local_file" "d" { filename = terraform_data.c["x"].id }
locals {
  inner = [for terraform_data in terraform_data.b : terraform_data.id]
  outer = { ids = local.inner, text = <<-EOT
    %{ if terraform_data.a.id != "" }yes%{ endif }
  EOT
  }
}
resource "null_resource" "everything" {
  triggers = { a = local.outer.text, d = data.local_file.d.content }
  lifecycle {
    ignore_changes       = [triggers]
    replace_triggered_by = [terraform_data.trigger]
    precondition {
      condition     = terraform_data.checked.id != ""
      error_message = "no"
    }
  }
  provisioner "local-exec" { command = "echo ${self.id} ${module.one.first}" }
}
module "one" {
  source = "../m"
  in     = terraform_data.b[*].id
}
module "many" {
  source     = "../m"
  for_each   = terraform_data.c
  in         = each.value.id
  depends_on = [module.one]
}
resource "terraform_data" "keyed" { input = module.many["x"].first }
resource "terraform_data" "whole" { input = module.many }
`,
		"r/override.tf": `resource "terraform_data" "replaced" { input = terraform_data.a.id }`,
		"r/more.tf.json": `{"resource": {"terraform_data": {"json": {
  "input": {"k": ["${module.one.first}"]},
  "depends_on": ["terraform_data.whole"],
  "lifecycle": {"replace_triggered_by": ["terraform_data.trigger"]}}}}}`,
		"m/main.tf": `
variable "in" {}
resource "terraform_data" "first" { input = var.in }
resource "terraform_data" "side" {}
resource "terraform_data" "awaited" {}
module "deep" {
  source = "./deep"
  in     = terraform_data.first.id
}
output "first" {
  value      = terraform_data.first.id
  depends_on = [terraform_data.awaited]
}`,
		"m/deep/main.tf": "variable \"in\" {}\nresource \"terraform_data\" \"last\" { input = var.in }",
	})
}

// generateModule adds a module in dir to sourceFiles, with nested modules up to depth 2. Each of its declarations
// refers to some of the nine before it.
func generateModule(random *rand.Rand, sourceFiles files, dir string, depth int) {
	var text strings.Builder
	text.WriteString("variable \"a\" { default = 1 }\nvariable \"b\" { default = 1 }\n")
	// expressions can be used as values, and addresses in depends_on.
	expressions := []string{"var.a", "var.b", "1"}
	var addresses []string
	pickRecent := func(list []string) string { return list[len(list)-1-random.IntN(min(len(list), 9))] }
	for i := range 6 + random.IntN(6) {
		var metaArguments, instanceKey string
		if len(addresses) > 0 && random.IntN(5) == 0 {
			metaArguments = "depends_on = [" + pickRecent(addresses) + "]\n"
		}
		if random.IntN(4) == 0 {
			metaArguments += "count = length([" + pickRecent(expressions) + "])\n"
			instanceKey = "[0]"
		}
		switch choice := random.IntN(6); {
		case choice == 0:
			fmt.Fprintf(&text, "locals { l%d = [%s, %s] }\n", i, pickRecent(expressions), pickRecent(expressions))
			expressions = append(expressions, fmt.Sprint("local.l", i))
		case choice == 1 && depth < 2:
			address := fmt.Sprint("module.m", i)
			fmt.Fprintf(&text, "module \"m%d\" {\nsource = \"./m%[1]d\"\na = %s\n%s}\n",
				i, pickRecent(expressions), metaArguments)
			expressions = append(expressions, address+instanceKey+".x", address+instanceKey+".y", address)
			addresses = append(addresses, address)
			generateModule(random, sourceFiles, fmt.Sprintf("%s/m%d", dir, i), depth+1)
		default:
			address := fmt.Sprint("terraform_data.r", i)
			fmt.Fprintf(&text, "resource \"terraform_data\" \"r%d\" {\ninput = %s\n%s}\n",
				i, pickRecent(expressions), metaArguments)
			expressions = append(expressions, address+instanceKey+".id")
			addresses = append(addresses, address)
		}
	}
	for _, name := range []string{"x", "y"} {
		fmt.Fprintf(&text, "output %q { value = %s }\n", name, pickRecent(expressions))
	}
	sourceFiles[dir+"/main.tf"] = text.String()
}

func TestRandomEdgesMatchTofuGraph(t *testing.T) {
	t.Parallel()
	for _, seed := range []uint64{14, 29, 38, 59, 65} {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			sourceFiles := files{}
			generateModule(rand.New(rand.NewPCG(seed, 0)), sourceFiles, "r", 0)
			expectSameGraphAsTofu(t, sourceFiles)
		})
	}
}
