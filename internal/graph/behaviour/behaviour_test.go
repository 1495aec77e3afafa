package behaviour_test

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/sluice-ci/sluice/internal/graph"
	"github.com/sluice-ci/sluice/internal/graph/behaviour"
)

// newTestGraph returns two resources that serve traffic, a disabled resource and an Op.
func newTestGraph() *graph.Graph {
	result := &graph.Graph{Nodes: []graph.Node{
		{ID: "r/a", Language: graph.LanguageTerraform},
		{ID: "r/b", Language: graph.LanguageTerraform},
		{ID: "r/off", Language: graph.LanguageTerraform, Disabled: true},
		{ID: "op:plan", Language: graph.LanguageOps},
	}}
	result.Normalize()
	return result
}

func startEngine(t *testing.T, handler http.HandlerFunc) (url string) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func startStaticEngine(t *testing.T, responseBody string) (url string) {
	return startEngine(t, func(writer http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(writer, responseBody)
	})
}

func TestAddPredictionStoresFigures(t *testing.T) {
	engine := startEngine(t, func(writer http.ResponseWriter, request *http.Request) {
		const expectedPrefix = `{"request":"behaviour/v1","traffic":"9 rps, p50","nodes":[`
		body, _ := io.ReadAll(request.Body)
		if !strings.HasPrefix(string(body), expectedPrefix) || strings.Count(string(body), `"id"`) != 2 {
			t.Errorf("the request is %s, expected the prefix %s and 2 nodes", body, expectedPrefix)
		}
		_, _ = io.WriteString(writer,
			`{"engine": "e", "version": "1", "figures": {"r/a": {"usd": 0.10}}, "declined": {"r/b": "no price"}}`)
	})
	predicted := newTestGraph()
	if failure := behaviour.AddPrediction(t.Context(), predicted, engine, "9 rps, p50"); failure != nil {
		t.Fatal(failure)
	}
	const expected = `{"engine":"e","version":"1","traffic":"9 rps, p50","declined":{"r/b":"no price"}}`
	if actual := string(predicted.Meta.Behaviour); actual != expected {
		t.Errorf("the summary is %s, expected %s", actual, expected)
	}
	for _, node := range predicted.Nodes {
		if _, hasFigures := node.Attrs[graph.AttrBehaviour]; hasFigures != (node.ID == "r/a") {
			t.Errorf("node %s has the attributes %v, expected figures only on r/a", node.ID, node.Attrs)
		}
	}
}

func TestAddPredictionStoresFailures(t *testing.T) {
	t.Setenv("AWS_SECRET_ACCESS_KEY", "from the caller")
	const (
		noFigures   = `{"engine": "e", "version": "1"}`
		unknownNode = `{"engine": "e", "version": "1", "figures": {"r/a": {"x": 1}, "r/z": {"x": 1}}}`
	)
	closedServer := httptest.NewServer(nil)
	closedServer.Close()
	redirectingEngine := startEngine(t, http.RedirectHandler("/elsewhere", http.StatusTemporaryRedirect).ServeHTTP)
	for _, test := range []struct {
		engine, cause, reason string
		timeout               time.Duration
	}{
		{engine: "", cause: "no-engine", reason: "is not set"},
		{engine: closedServer.URL + "/?key=in-the-url", cause: "unreachable", reason: "cannot be reached"},
		{engine: "./absent", cause: "unreachable", reason: "cannot be started"},
		{
			engine: `sh -c 'echo "secret=[$AWS_SECRET_ACCESS_KEY]" >&2; exit 7'`,
			cause:  "failed", reason: "exit status 7: secret=[]",
		},
		{engine: redirectingEngine, cause: "failed", reason: "307"},
		{engine: startStaticEngine(t, "<html>"), cause: "bad-answer", reason: "invalid character"},
		{engine: startStaticEngine(t, noFigures), cause: "bad-answer", reason: "neither"},
		{engine: startStaticEngine(t, unknownNode), cause: "bad-answer", reason: `"r/z" was not in the request`},
		{engine: "sleep 60", cause: "timeout", reason: "within 30s", timeout: 50 * time.Millisecond},
	} {
		ctx, cancel := context.WithTimeout(t.Context(), cmp.Or(test.timeout, time.Minute))
		predicted := newTestGraph()
		failure := behaviour.AddPrediction(ctx, predicted, test.engine, "1 rps")
		cancel()
		if failure == nil || failure.Cause != test.cause ||
			!strings.Contains(failure.Reason, test.reason) || failure.Remedy == "" {
			t.Errorf("engine %q: the failure is %+v, expected %s with %q",
				test.engine, failure, test.cause, test.reason)
		}
		summary, attrs := string(predicted.Meta.Behaviour), predicted.Nodes[1].Attrs
		if !strings.Contains(summary, `"refusal"`) || strings.Contains(summary, "in-the-url") || len(attrs) > 0 {
			t.Errorf("engine %q: the graph has %s and %v, expected only a refusal", test.engine, summary, attrs)
		}
	}
}
