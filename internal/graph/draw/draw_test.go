package draw_test

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice-ci/sluice/internal/graph"
	"github.com/sluice-ci/sluice/internal/graph/draw"
	"github.com/sluice-ci/sluice/internal/graph/layout"
	"github.com/sluice-ci/sluice/internal/testutil/testenv"
)

func TestMain(m *testing.M) { os.Exit(testenv.RunIsolated(m)) }

const imageTagName = `<img src=x onerror=alert(1)>`

// specialNames contain syntax of Mermaid, DOT, XML, HTML or Markdown.
var specialNames = []string{
	`end`, `a"b`, `x"] --> y["z`, `back\slash\`, `\N\G\l`, `<script>alert(1)</script>`, imageTagName,
	`&amp; &#65; #quot;`, "`**bold** _it_`", `%%{init: {}}%%`, `a|b;c`, `{{model}}`, `]]> <!--`, `é 日本 🙂`,
	`fa:fa-car`, `$$x$$`, `1. one`, `click n0 call x()`, `__a_b_c__`,
}

// newSpecialNamesGraph uses each special name as a root, a node, an edge's attribute and a dangling reference.
func newSpecialNamesGraph() *graph.Graph {
	result := &graph.Graph{}
	for _, name := range append(specialNames, "line\nbreak\x00\x1b\u202e") {
		producer := graph.Node{
			ID: graph.FormatNodeID(name, name), Kind: name, Language: graph.LanguageTerraform, Stack: name,
			Attrs: graph.Attrs{name: name},
		}
		consumer := graph.Node{ID: graph.FormatNodeID(name, "b"), Kind: "b", Language: producer.Language, Stack: name}
		consumer.SetStatus(graph.StatusPending)
		result.AddSubgraph(&graph.Graph{
			Nodes:    []graph.Node{producer, consumer},
			Edges:    []graph.Edge{{From: consumer.ID, To: producer.ID, Kind: graph.EdgeReference, ViaAttr: name}},
			Dangling: []graph.DanglingReference{{From: producer.ID, Kind: graph.EdgeNeeds, Path: "needs", Value: name}},
		})
	}
	result.Normalize()
	return result
}

func writeTempFile(t *testing.T, name string, content []byte) (path string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), name)
	requireNoError(t, os.WriteFile(path, content, 0o644))
	return path
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// checkSpecialNamesDrawn checks that drawnTexts has each special name exactly expectedCount times. It ignores spaces,
// because Mermaid wraps a long label at them.
func checkSpecialNamesDrawn(t *testing.T, drawnTexts []string, expectedCount int) {
	t.Helper()
	counts := map[string]int{}
	for _, text := range drawnTexts {
		counts[strings.ReplaceAll(text, " ", "")]++
	}
	for _, name := range specialNames {
		if actualCount := counts[strings.ReplaceAll(name, " ", "")]; actualCount != expectedCount {
			t.Errorf("%q is drawn %d times, expected %d", name, actualCount, expectedCount)
		}
	}
	if t.Failed() {
		t.Logf("drawn texts: %q", drawnTexts)
	}
}

// parseSVGTexts returns the content of each text element in svg.
func parseSVGTexts(t *testing.T, svg []byte) []string {
	t.Helper()
	var texts []string
	decoder := xml.NewDecoder(bytes.NewReader(svg))
	for {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return texts
		}
		requireNoError(t, err)
		if element, ok := token.(xml.StartElement); ok && element.Name.Local == "text" {
			var text string
			requireNoError(t, decoder.DecodeElement(&text, &element))
			texts = append(texts, text)
		}
	}
}

func TestDOTEscapesSpecialNames(t *testing.T) {
	t.Parallel()
	testenv.RequireTool(t, "dot")
	dotFile := writeTempFile(t, "graph.dot", draw.RenderDOT(newSpecialNamesGraph()))
	svg := testenv.RunTool(t, "", testenv.NewEnv(t), "dot", "-Tsvg", dotFile)
	checkSpecialNamesDrawn(t, parseSVGTexts(t, []byte(svg)), 4)
}

func TestSVGEscapesSpecialNames(t *testing.T) {
	t.Parallel()
	checkSpecialNamesDrawn(t, parseSVGTexts(t, draw.RenderSVG(newSpecialNamesGraph())), 3)
}

func TestMermaidEscapesSpecialNames(t *testing.T) {
	t.Parallel()
	chart, isWithinLimits := draw.RenderMermaid(newSpecialNamesGraph())
	if !isWithinLimits {
		t.Error("RenderMermaid reports that the chart exceeds Mermaid's limits")
	}
	quotedChart, err := json.Marshal(string(chart))
	requireNoError(t, err)

	tab := testenv.StartBrowser(t)
	mermaidURL := "file://" + testenv.RequireMermaid(t)
	page := `<!doctype html><meta charset="utf-8"><script src="` + mermaidURL + `"></script><body>`
	tab.Open(writeTempFile(t, "chart.html", []byte(page)))
	drawnTexts := testenv.Eval[[]string](tab, fmt.Sprintf(`mermaid.render("g", %s).then(({svg}) => {
		document.body.innerHTML = svg;
		return [...document.querySelectorAll("text")].map(
			label => label.textContent.replaceAll("\u2060", "").replace(/\(not\s*declared\)$/, ""));
	})`, quotedChart))
	checkSpecialNamesDrawn(t, drawnTexts, 4)
	if requests := tab.ListRequests(); len(requests) != 2 || len(tab.ListErrors()) > 0 {
		t.Errorf("the chart requested %q and raised %q, expected 2 requests and no error", requests, tab.ListErrors())
	}
}

func TestLayoutEnginesUseSizesWithoutOverlap(t *testing.T) {
	t.Parallel()
	testenv.RequireTool(t, "dot")
	input := newSpecialNamesGraph()
	sizes := draw.Sizes{}
	for i, node := range input.Nodes[1:] {
		sizes[node.ID] = layout.Size{Width: float64(40 + i*i), Height: float64(400 - 9*i)}
	}
	graphvizLayout, err := draw.ComputeGraphvizLayout(t.Context(), input, sizes)
	requireNoError(t, err)

	layouts := map[string]*draw.Layout{"builtin": draw.ComputeLayout(input, sizes), "graphviz": graphvizLayout}
	for engine, result := range layouts {
		nodes := result.Nodes
		if len(nodes) != len(input.Nodes) || nodes[0].Width != 180 || nodes[1].Size != sizes[nodes[1].ID] {
			t.Fatalf("%s: the nodes %v do not have the requested sizes", engine, nodes)
		}
		for i, node := range nodes {
			if node.X < node.Width/2 || node.X+node.Width/2 > result.Width ||
				node.Y < node.Height/2 || node.Y+node.Height/2 > result.Height {
				t.Errorf("%s: %v is outside the layout", engine, node)
			}
			for _, other := range nodes[:i] {
				if math.Abs(node.X-other.X) < (node.Width+other.Width)/2 &&
					math.Abs(node.Y-other.Y) < (node.Height+other.Height)/2 {
					t.Errorf("%s: %v overlaps %v", engine, node, other)
				}
			}
		}
	}
}

func TestEmptyGraphRenders(t *testing.T) {
	t.Parallel()
	empty := &graph.Graph{}
	empty.Normalize()
	if svg := draw.RenderSVG(empty); len(parseSVGTexts(t, svg)) > 0 || bytes.Contains(svg, []byte("NaN")) {
		t.Errorf("the SVG has text or NaN: %s", svg)
	}
	if nodes := draw.ComputeLayout(empty, nil).Nodes; len(nodes) > 0 {
		t.Errorf("the layout has the nodes %v, expected none", nodes)
	}
}
