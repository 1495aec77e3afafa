package graph_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sluice-ci/sluice/internal/graph"
)

func expectEqual(t *testing.T, name string, actual, expected any) {
	t.Helper()
	if diff := cmp.Diff(expected, actual); diff != "" {
		t.Errorf("%s (-expected +actual):\n%s", name, diff)
	}
}

// newGraph returns the normalized graph of edges, each of the form "consumer producer". The part of a node ID before
// its slash is its root.
func newGraph(edges ...string) *graph.Graph {
	result := &graph.Graph{}
	for _, edge := range edges {
		ids := strings.Fields(edge)
		for _, id := range ids {
			rootName, _, _ := strings.Cut(id, "/")
			result.Nodes = append(result.Nodes, graph.Node{ID: id, Language: graph.LanguageTerraform, Stack: rootName})
		}
		result.Edges = append(result.Edges, graph.Edge{From: ids[0], To: ids[1], Kind: graph.EdgeReference})
	}
	result.Normalize()
	return result
}

func joinNodeIDs(g *graph.Graph) string {
	var ids []string
	for _, node := range g.Nodes {
		ids = append(ids, node.ID)
	}
	return strings.Join(ids, " ")
}

func TestComputeOrderOmitsCyclesAndTheirConsumers(t *testing.T) {
	order := newGraph("c b", "b a", "c a", "d a", "x y", "y x", "z x", "self self").ComputeOrder()
	expectEqual(t, "waves", order.Waves, [][]string{{"a"}, {"b", "d"}, {"c"}})
	expectEqual(t, "order", order.Order, []string{"a", "b", "d", "c"})
	expectEqual(t, "cycles", order.Cycles, [][]string{{"self"}, {"x", "y"}})
}

func TestEmptyOrderHasNoNullList(t *testing.T) {
	encoded, _ := json.Marshal(newGraph().ComputeOrder())
	expectEqual(t, "order", string(encoded), `{"version":1,"nodes":[],"edges":[],"order":[],"waves":[],"cycles":[]}`)
}

func TestApplyFilter(t *testing.T) {
	for _, test := range []struct {
		text     string
		up, down bool
		// expected is the selected node IDs, or the error.
		expected string
	}{
		{text: "stack:app", expected: "app/lb app/vm"},
		{text: "blast:net/a", expected: "app/lb app/vm net/a net/vpc"},
		{text: "blast:net/a", up: true, expected: "net/a net/vpc"},
		{text: "blast:net/a", down: true, expected: "app/lb app/vm net/a"},
		{text: "blast:vpc", expected: "--lens blast:vpc matches nothing; use the full node ID, such as net/vpc"},
		{text: "stack:app", up: true, expected: "--up and --down need --lens blast:NODE; " +
			"add that lens, or remove --up and --down"},
		{text: "app", expected: `--lens "app" is not lexicon:NAME, stack:ROOT or blast:NODE; use one of these forms`},
	} {
		filtered := newGraph("net/a net/vpc", "net/b net/vpc", "app/vm net/a", "app/lb app/vm")
		filter, err := graph.ParseFilter(test.text, test.up, test.down)
		if err == nil {
			err = filtered.ApplyFilter(filter)
		}
		actual := joinNodeIDs(filtered)
		if err != nil {
			actual = err.Error()
		}
		expectEqual(t, test.text, actual, test.expected)
	}
}

func TestCollapsedModuleHasTheMostSevereStatus(t *testing.T) {
	reduced := newGraph("r/m.a r/m.b", "r/m.b r/vpc")
	for i, status := range []graph.Status{graph.StatusManaged, graph.StatusPending} {
		reduced.Nodes[i].Composite = "r/m"
		reduced.Nodes[i].SetStatus(status)
	}
	reduced.ReduceDetail(graph.DetailComposites)
	expectEqual(t, "nodes", joinNodeIDs(reduced), "r/m r/vpc")
	expectEqual(t, "edges", reduced.Edges, []graph.Edge{{From: "r/m", To: "r/vpc", Kind: graph.EdgeReference}})
	expectEqual(t, "attributes", reduced.Nodes[0].Attrs, graph.Attrs{
		"members": 2, "_status": "accent", "_memberStatus": graph.NodeIDsByKey{"accent": {"r/m.b"}},
	})
}

func TestRedactGraph(t *testing.T) {
	redactor := graph.Redactor{Mask: strings.NewReplacer("known-secret", "***").Replace}
	for _, test := range []struct {
		kind, name      string
		value, expected any
	}{
		{"aws_vpc", "cidr_block", "10.0.0.0/16", "10.0.0.0/16"},
		{"aws_vpc", "description", "has a known-secret", graph.WithheldSensitive},
		{"aws_db_instance", "masterPassword", "text", graph.WithheldSensitive},
		{"aws_db_instance", "pin", json.Number("1234"), graph.WithheldSensitive},
		{"aws_db_instance", "kms_key_id", "key-1", "key-1"},
		{"aws_iam_role", "external_id", "text", graph.WithheldSensitive},
		{"aws_iam_role", "policy", `{"Statement": []}`, graph.WithheldDocument},
		{"vault_mount", "path", "text", graph.WithheldSensitive},
		{"vault_mount", "name", "text", "text"},
		{"module", "source", "https://example.com/m.git?ref=v1", "https://example.com/m.git?ref=v1"},
		{"module", "source", "https://example.com/m.zip?sig=text", graph.WithheldSensitive},
		{"aws_vpc", "_reserved", "text", nil},
	} {
		redacted := &graph.Graph{Nodes: []graph.Node{{Kind: test.kind, Attrs: graph.Attrs{test.name: test.value}}}}
		redactor.RedactGraph(redacted)
		expectEqual(t, test.kind+"."+test.name, redacted.Nodes[0].Attrs[test.name], test.expected)
	}
}

func TestFillNamespaces(t *testing.T) {
	for _, test := range []struct {
		kind     string
		attrs    graph.Attrs
		expected string
	}{
		{"kubernetes_service_v1", graph.Attrs{"metadata": []any{graph.Attrs{"namespace": "own"}}}, "own"},
		{"kubernetes_service_v1", nil, "default"},
		{"helm_release", graph.Attrs{"namespace": graph.WithheldUnknown}, ""},
		{"kubernetes_cluster_role_v1", nil, ""},
		{"kubernetes_manifest", graph.Attrs{"manifest": graph.Attrs{"kind": "StorageClass"}}, ""},
		{"aws_vpc", nil, ""},
	} {
		filled := &graph.Graph{Nodes: []graph.Node{{Kind: test.kind, Attrs: test.attrs}}}
		filled.FillNamespaces("default")
		expectEqual(t, test.kind, filled.Nodes[0].Namespace, test.expected)
	}
}
