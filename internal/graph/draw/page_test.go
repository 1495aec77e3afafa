package draw_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/sluice-ci/sluice/internal/graph"
	"github.com/sluice-ci/sluice/internal/graph/draw"
	"github.com/sluice-ci/sluice/internal/testutil/testenv"
)

// focusSearchKeys ends with a backspace, because the driver types the slash even though the page handles the key.
const focusSearchKeys = "/" + kb.Backspace

// newNetworkGraph returns a VPC with two subnets, an instance in one of them, and a load balancer for the instance.
func newNetworkGraph() *graph.Graph {
	result := &graph.Graph{}
	for _, resource := range []struct {
		root, kind, name, producerID string
		status                       graph.Status
	}{
		{"net", "aws_vpc", "main", "", graph.StatusManaged},
		{"net", "aws_subnet", "a", "net/aws_vpc.main", graph.StatusManaged},
		{"net", "aws_subnet", "b", "net/aws_vpc.main", graph.StatusForeign},
		{"app", "aws_instance", "web", "net/aws_subnet.a", graph.StatusManaged},
		{"app", "aws_lb", "front", "app/aws_instance.web", graph.StatusPending},
	} {
		node := graph.Node{
			ID:   graph.FormatNodeID(resource.root, resource.kind+"."+resource.name),
			Kind: resource.kind, Language: graph.LanguageTerraform, Stack: resource.root,
			Attrs: graph.Attrs{
				"login":  graph.WithheldSensitive,
				"parent": &graph.Ref{Nodes: []string{resource.producerID}},
				"tags":   graph.Attrs{"Name": resource.name},
			},
		}
		node.SetStatus(resource.status)
		result.Nodes = append(result.Nodes, node)
		edge := graph.Edge{From: node.ID, To: resource.producerID, Kind: graph.EdgeReference}
		result.Edges = append(result.Edges, edge)
	}
	result.Normalize()
	return result
}

// pageDriver controls the graph page in a browser tab.
type pageDriver struct {
	t   *testing.T
	tab *testenv.Tab
}

func (p pageDriver) openGraph(input *graph.Graph) {
	p.t.Helper()
	page, err := draw.RenderPage(input)
	requireNoError(p.t, err)
	p.tab.Open(writeTempFile(p.t, "graph.html", page))
}

func (p pageDriver) queryTexts(selector string) []string {
	script := fmt.Sprintf(`[...document.querySelectorAll(%q)].map(element => element.textContent)`, selector)
	return testenv.Eval[[]string](p.tab, script)
}

func (p pageDriver) expectTexts(selector string, expected ...string) {
	p.t.Helper()
	if actual := p.queryTexts(selector); !slices.Equal(actual, expected) {
		p.t.Errorf("%s has the texts %q, expected %q", selector, actual, expected)
	}
}

func (p pageDriver) expectNoRequestsOrErrors() {
	p.t.Helper()
	if len(p.tab.ListRequests()) != 1 || len(p.tab.ListErrors()) > 0 {
		p.t.Errorf("the page requested %q and raised %q, expected only itself",
			p.tab.ListRequests(), p.tab.ListErrors())
	}
}

// nodeBounds is in screen pixels.
type nodeBounds struct{ CenterX, CenterY, Width float64 }

func (p pageDriver) measureNode(id string) nodeBounds {
	return testenv.Eval[nodeBounds](p.tab, fmt.Sprintf(`{
		const node = [...document.querySelectorAll(".node")].find(node => node.firstChild.textContent === %q);
		const {x, y, width, height} = node.getBoundingClientRect();
		({CenterX: x + width / 2, CenterY: y + height / 2, Width: width})
	}`, id))
}

func TestPageSelectsSearchesPansAndZooms(t *testing.T) {
	t.Parallel()
	tab := testenv.StartBrowser(t)
	page := pageDriver{t, tab}

	page.openGraph(newNetworkGraph())
	subnet := page.measureNode("net/aws_subnet.a")
	tab.RunActions(chromedp.MouseClickXY(subnet.CenterX, subnet.CenterY))
	page.expectTexts(".node.upstream title", "net/aws_vpc.main")
	page.expectTexts(".node.downstream title", "app/aws_instance.web", "app/aws_lb.front")
	page.expectTexts(".node:not(.highlighted) title", "net/aws_subnet.b")
	page.expectTexts("#panel h2, #panel h3", "net/aws_subnet.a", "Affects 2", "Depends on 1", "Attributes")
	tab.TakeScreenshot("graph-page")

	tab.RunActions(chromedp.KeyEvent(kb.Escape), chromedp.KeyEvent(focusSearchKeys+"SUBNET foreign"))
	page.expectTexts(".node.highlighted title", "net/aws_subnet.b")
	tab.RunActions(chromedp.KeyEvent(kb.Enter))
	page.expectTexts("#panel h2", "net/aws_subnet.b")

	before := page.measureNode("net/aws_subnet.b")
	tab.RunActions(
		chromedp.MouseEvent(input.DispatchMouseEventTypeMousePressed, 20, 100, chromedp.ButtonLeft),
		chromedp.MouseEvent(input.DispatchMouseEventTypeMouseMoved, 70, 130, chromedp.ButtonLeft),
		chromedp.MouseEvent(input.DispatchMouseEventTypeMouseReleased, 70, 130, chromedp.ButtonLeft),
	)
	dragged := page.measureNode("net/aws_subnet.b")
	if math.Round(dragged.CenterX-before.CenterX) != 50 || math.Round(dragged.CenterY-before.CenterY) != 30 {
		t.Errorf("a drag by (50, 30) moved the node from %+v to %+v", before, dragged)
	}
	page.expectTexts("#panel h2", "net/aws_subnet.b")
	testenv.Eval[bool](tab, `document.getElementById("canvas").dispatchEvent(new WheelEvent("wheel", {deltaY: -300}))`)
	if zoomed := page.measureNode("net/aws_subnet.b"); zoomed.Width < 1.5*before.Width {
		t.Errorf("the wheel changed the node from %+v to %+v, expected at least 1.5 times the width", before, zoomed)
	}
	page.expectNoRequestsOrErrors()

	page.openGraph(newSpecialNamesGraph())
	checkSpecialNamesDrawn(t, page.queryTexts(".node text, .frame text"), 3)
	tab.RunActions(chromedp.KeyEvent(focusSearchKeys+"onerror"), chromedp.KeyEvent(kb.Enter))
	page.expectTexts("#panel h2", graph.FormatNodeID(imageTagName, imageTagName))
	page.expectTexts("#panel img, #drawing img")
	page.expectNoRequestsOrErrors()
}
