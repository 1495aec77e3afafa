package query_test

import (
	"encoding/json"
	"io"
	"os"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sluice-ci/sluice/action"
	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/checkout"
	"github.com/sluice-ci/sluice/internal/graph"
	"github.com/sluice-ci/sluice/internal/graph/query"
	"github.com/sluice-ci/sluice/internal/testutil/testenv"
)

// repositoryDir is the top of Sluice's own repository.
const repositoryDir = "../../.."

func TestMain(m *testing.M) { os.Exit(testenv.RunIsolated(m)) }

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

// openProject opens the project in dir as a command at a terminal does.
func openProject(t *testing.T, dir string) *checkout.Project {
	t.Helper()
	job, err := action.Detect(func(string) string { return "" }, io.Discard)
	requireNoError(t, err)
	project, err := checkout.Open(t.Context(), dir)
	requireNoError(t, err)
	t.Cleanup(func() { _ = project.Close() })
	project.Log = t.Output()
	project.Connect(job, "", forge.Event{})
	return project
}

func buildGraph(t *testing.T, project *checkout.Project, options query.Options) *graph.Graph {
	t.Helper()
	result, err := query.BuildGraph(t.Context(), project, options)
	requireNoError(t, err)
	return result
}

func encodeJSON(t *testing.T, value any) string {
	t.Helper()
	encoded, err := json.Marshal(value)
	requireNoError(t, err)
	return string(encoded)
}

func findNode(t *testing.T, g *graph.Graph, id string) graph.Node {
	t.Helper()
	index := slices.IndexFunc(g.Nodes, func(node graph.Node) bool { return node.ID == id })
	if index < 0 {
		t.Fatalf("node %s is not in %v", id, g.Groups.ByLanguage)
	}
	return g.Nodes[index]
}
