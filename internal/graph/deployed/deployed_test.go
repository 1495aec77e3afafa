package deployed_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sluice-ci/sluice/internal/graph"
	"github.com/sluice-ci/sluice/internal/graph/deployed"
)

// redactor knows no secret by value.
var redactor = graph.Redactor{Mask: strings.Clone}

// formatStateResource returns a resource as "show -json" prints it. Its attribute "login" is marked as sensitive.
func formatStateResource(address, values string, dependsOn ...string) string {
	addressParts := strings.Split(address, ".")
	resourceType := addressParts[len(addressParts)-2]
	dependencies, _ := json.Marshal(dependsOn)
	return fmt.Sprintf(`{"address": %q, "mode": "managed", "type": %q, "values": {%s},
		"sensitive_values": {"login": true}, "depends_on": %s}`, address, resourceType, values, dependencies)
}

// buildTestGraph returns the redacted and normalized graph of the roots "net" and "app".
func buildTestGraph(t *testing.T) (*graph.Graph, []deployed.Root) {
	t.Helper()
	var roots []deployed.Root
	for name, stateResources := range map[string][]string{
		"net": {
			formatStateResource("aws_vpc.main", `"id": "vpc-0123456789abcdef0",
				"dhcp_options_id": "dopt-01234567", "main_route_table_id": "rtb-01234567"`),
			formatStateResource("module.a.module.b.aws_subnet.a",
				`"id": "subnet-0123456789abcdef0", "vpc_id": "vpc-0123456789abcdef0"`, "aws_vpc.main"),
			formatStateResource("aws_s3_bucket.logs", `"id": "acme-logs-bucket"`),
			formatStateResource("aws_s3_bucket_policy.logs",
				`"id": "acme-logs-bucket", "bucket": "acme-logs-bucket"`, "aws_s3_bucket.logs"),
		},
		"app": {
			formatStateResource("aws_instance.web", `"id": "i-1", "subnet_id": "subnet-0123456789abcdef0",
				"vpc_id": "vpc-0123456789abcdef0", "login": true, "logs": "acme-logs-bucket"`),
			formatStateResource("random_string.word", `"id": "not-to-be-shown", "result": "not-to-be-shown"`),
		},
	} {
		const stateFormat = `{"values": {"root_module": {"child_modules": [{"resources": [%s]}]}}}`
		resources, err := deployed.ParseStateResources(fmt.Appendf(nil, stateFormat, strings.Join(stateResources, ",")))
		requireNoError(t, err)
		roots = append(roots, deployed.Root{Name: name, Resources: resources})
	}
	result := deployed.BuildGraph(roots, redactor)
	redactor.RedactGraph(result)
	result.Normalize()
	return result, roots
}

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

func TestIDsYieldEdgesAndContainers(t *testing.T) {
	result, _ := buildTestGraph(t)
	var edges []string
	for _, edge := range result.Edges {
		edges = append(edges, edge.From+" "+edge.ViaAttr+" "+edge.To)
	}
	// The bucket and its policy have the same ID, so only a dependency in the state gives an edge to the bucket.
	expectEqual(t, edges, []string{
		"app/aws_instance.web vpc_id net/aws_vpc.main",
		"app/aws_instance.web subnet_id net/module.a.module.b.aws_subnet.a",
		"net/aws_s3_bucket_policy.logs bucket net/aws_s3_bucket.logs",
		"net/module.a.module.b.aws_subnet.a vpc_id net/aws_vpc.main",
	})
	expectEqual(t, result.Groups.ByContainer, graph.NodeIDsByKey{
		"net/aws_vpc.main":                   {"net/module.a.module.b.aws_subnet.a"},
		"net/module.a.module.b.aws_subnet.a": {"app/aws_instance.web"},
	})
	expectEqual(t, result.Dangling, []graph.DanglingReference{
		{From: "net/aws_vpc.main", Kind: graph.EdgeReference, Path: "dhcp_options_id", Value: "dopt-01234567"},
	})
	expectEqual(t, result.Nodes[0].Attrs["login"], graph.WithheldSensitive)
	if encoded, _ := json.Marshal(result); strings.Contains(string(encoded), "not-to-be-shown") {
		t.Errorf("the graph shows the value of a random string: %s", encoded)
	}
}

func TestFileHashIsNotAPhysicalID(t *testing.T) {
	file := deployed.Resource{
		Address: "local_sensitive_file.key", Type: "local_sensitive_file", Values: graph.Attrs{"id": "da39a3ee"},
	}
	result := deployed.BuildGraph([]deployed.Root{{Name: "a", Resources: []deployed.Resource{file}}}, redactor)
	expectEqual(t, result.Nodes[0].PhysicalID, "")
}

func TestResourcesInARemoteModuleCountAsDeclared(t *testing.T) {
	deployedGraph, _ := buildTestGraph(t)
	declaredGraph := &graph.Graph{Nodes: []graph.Node{
		{ID: "net/module.a", Kind: graph.KindModule, Language: graph.LanguageTerraform, Stack: "net"},
		{ID: "net/module.absent", Kind: graph.KindModule, Language: graph.LanguageTerraform, Stack: "net"},
		{ID: "app", Kind: graph.KindRoot, Language: graph.LanguageTerraform, Stack: "app", ResourcesUnknown: true},
	}}
	overlay := deployed.BuildOverlay(declaredGraph, deployedGraph, deployed.AnchorSource)
	overlay.Normalize()
	overlay.ReduceDetail(graph.DetailComposites)
	statuses := map[string]graph.Status{}
	for _, node := range overlay.Nodes {
		statuses[node.ID] = node.Status
	}
	expectEqual(t, statuses, map[string]graph.Status{
		"app":                           graph.StatusManaged,
		"app/aws_instance.web":          graph.StatusManaged,
		"app/random_string.word":        graph.StatusManaged,
		"net/module.a":                  graph.StatusManaged,
		"net/module.absent":             graph.StatusPending,
		"net/aws_vpc.main":              graph.StatusForeign,
		"net/aws_s3_bucket.logs":        graph.StatusForeign,
		"net/aws_s3_bucket_policy.logs": graph.StatusForeign,
	})
}

func TestOverlayWithholdsWhatTheSourceWithholds(t *testing.T) {
	newRule := func(note any) []any { return []any{graph.Attrs{"note": note}} }
	newGraph := func(note any) *graph.Graph {
		node := graph.Node{ID: "a/x.y", Language: graph.LanguageTerraform, Attrs: graph.Attrs{"rule": newRule(note)}}
		return &graph.Graph{Nodes: []graph.Node{node}}
	}
	overlay := deployed.BuildOverlay(newGraph(graph.WithheldSensitive), newGraph("from a file"), deployed.AnchorSource)
	expectEqual(t, overlay.Nodes[0].Attrs["rule"], newRule(graph.WithheldSensitive))
}
