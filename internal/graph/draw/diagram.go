// Package draw renders a normalized graph as Mermaid, DOT, SVG, an HTML page, or a list of node positions.
//
// Every format shows the same diagram: producers are on the left, and each arrow points from a consumer to its
// producer. Names from the graph are always escaped, and never become identifiers in the output.
package draw

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/internal/graph"
	"github.com/sluice-ci/sluice/internal/graph/layout"
)

// diagram is the tree of shapes, and the arrows between them, from which every format is rendered.
type diagram struct {
	// root is the invisible frame that contains all shapes.
	root *shape
	// leaves holds the shapes that are not frames, in the order of their keys.
	leaves []*shape
	arrows []*arrow

	framesByPath map[framePath]*shape
	arrowsByEnds map[arrowEnds]*arrow
}

// shape is a graph node, a stub for the target of a dangling reference, or a frame that contains other shapes.
type shape struct {
	// key is the shape's identifier in every format.
	key string
	// node is nil for a frame and for a stub.
	node            *graph.Node
	title, subtitle string
	// class selects the shape's style. It is a status, one of the class constants, or empty.
	class string

	parent   *shape
	children []*shape
	// index is the shape's index in parent.children.
	index int

	layout.Size
	// position is the top left corner. contentOrigin is the origin of the children's layout.
	position, contentOrigin layout.Point
	// portIndexes, links and childLayout are the input and the result of the layout of a frame's children.
	portIndexes map[port]int
	links       []layout.Link
	childLayout layout.Layout
}

func (s *shape) isFrame() bool { return len(s.children) > 0 }

func (s *shape) addChild(child *shape) {
	child.parent = s
	child.index = len(s.children)
	s.children = append(s.children, child)
}

type arrowEnds struct{ consumer, producer *shape }

// arrow represents all edges from one consumer to one producer.
type arrow struct {
	arrowEnds
	labels   []string
	isDashed bool
	// segments holds the arrow's route through each frame that it crosses, starting from the producer.
	segments []segment
}

// The classes of shapes. A node that has a status uses the status as its class.
const (
	languageClass  = "language"
	stackClass     = "stack"
	compositeClass = "composite"
	stubClass      = "stub"
	disabledClass  = "disabled"
)

// framePath identifies a frame by its language, its root or pipeline, and its module call. Unused levels are empty.
type framePath [3]string

// frameClasses holds the class of the frames at each level of a [framePath].
var frameClasses = [...]string{languageClass, stackClass, compositeClass}

// newDiagram returns the diagram of the nodes and edges of g, without its dangling references. shapesByID maps each
// node's ID to its shape.
func newDiagram(g *graph.Graph) (result *diagram, shapesByID map[string]*shape) {
	result = &diagram{root: &shape{}, framesByPath: map[framePath]*shape{}, arrowsByEnds: map[arrowEnds]*arrow{}}
	shapesByID = make(map[string]*shape, len(g.Nodes))
	for i := range g.Nodes {
		node := &g.Nodes[i]
		leaf := &shape{node: node, class: string(node.Status)}
		if node.Disabled && node.Status == "" {
			leaf.class = disabledClass
		}
		leaf.title, leaf.subtitle = formatCaption(node)
		result.addLeaf(result.ensureFrames(g.Groups, node), leaf)
		shapesByID[node.ID] = leaf
	}
	for _, edge := range g.Edges {
		result.addEdge(arrowEnds{consumer: shapesByID[edge.From], producer: shapesByID[edge.To]}, edge)
	}
	return result, shapesByID
}

// newDiagramWithStubs returns the diagram of g, including its dangling references. The target of each is drawn as a
// stub, which is a placeholder shape. Equal references in one frame share a stub.
func newDiagramWithStubs(g *graph.Graph) *diagram {
	result, shapesByID := newDiagram(g)
	type stubKey struct {
		frame *shape
		title string
	}
	stubs := map[stubKey]*shape{}
	for _, dangling := range g.Dangling {
		consumer := shapesByID[dangling.From]
		key := stubKey{frame: consumer.parent, title: dangling.Value}
		if stubs[key] == nil {
			stubs[key] = &shape{title: dangling.Value, subtitle: "(not declared)", class: stubClass}
			result.addLeaf(consumer.parent, stubs[key])
		}
		// Set CrossPipeline only so that addEdge draws the arrow dashed.
		edge := graph.Edge{Kind: dangling.Kind, ViaAttr: dangling.Path, CrossPipeline: true}
		result.addEdge(arrowEnds{consumer: consumer, producer: stubs[key]}, edge)
	}
	return result
}

func (d *diagram) addLeaf(frame, leaf *shape) {
	leaf.key = fmt.Sprint("n", len(d.leaves))
	d.leaves = append(d.leaves, leaf)
	frame.addChild(leaf)
}

// ensureFrames creates the frames around node that do not exist yet, and returns the innermost frame. From the outside
// in, the frames are the node's language, its root or CI pipeline, and its module call.
func (d *diagram) ensureFrames(groups graph.Groups, node *graph.Node) *shape {
	// A graph at the lowest detail level has no groups, and is drawn without frames.
	if len(groups.ByLanguage) == 0 {
		return d.root
	}
	stackName, compositeID := node.Pipeline, node.Composite
	if isInRoot(node) {
		stackName = node.Stack
	}
	if len(groups.ByComposite[node.ID]) > 0 {
		compositeID = node.ID
	}

	frame := d.root
	var path framePath
	for level, name := range (framePath{string(node.Language), stackName, compositeID}) {
		if name == "" {
			continue
		}
		path[level] = name
		if d.framesByPath[path] == nil {
			child := &shape{
				key:   fmt.Sprint("g", len(d.framesByPath)),
				title: strings.TrimPrefix(name, node.Stack+"/"),
				class: frameClasses[level],
			}
			frame.addChild(child)
			d.framesByPath[path] = child
		}
		frame = d.framesByPath[path]
	}
	return frame
}

// isInRoot reports whether node is a resource or a module call inside a root. It is false for the node of a whole root,
// and for nodes of other languages.
func isInRoot(node *graph.Node) bool {
	return node.Language == graph.LanguageTerraform && node.Kind != graph.KindRoot
}

// addEdge merges edge into the arrow between ends, which it creates if necessary.
func (d *diagram) addEdge(ends arrowEnds, edge graph.Edge) {
	merged := d.arrowsByEnds[ends]
	if merged == nil {
		merged = &arrow{arrowEnds: ends}
		d.arrowsByEnds[ends] = merged
		d.arrows = append(d.arrows, merged)
	}
	if label := formatEdgeLabel(edge); label != "" && !slices.Contains(merged.labels, label) {
		merged.labels = append(merged.labels, label)
	}
	merged.isDashed = merged.isDashed || edge.CrossPipeline || edge.Kind == graph.EdgeRemoteState
}

// classStyle is the style of one class of shape on a light background, for the formats that have no style sheet.
type classStyle struct {
	class, fill, stroke string
	isDashed            bool
}

var classStyles = [...]classStyle{
	{class: string(graph.StatusManaged), fill: "#dafbe1", stroke: "#1a7f37"},
	{class: string(graph.StatusForeign), fill: "#fff1e5", stroke: "#bc4c00"},
	{class: string(graph.StatusPending), fill: "#ddf4ff", stroke: "#0969da", isDashed: true},
	{class: string(graph.StatusUnread), fill: "#eaeef2", stroke: "#59636e", isDashed: true},
	{class: disabledClass, fill: "#ffffff", stroke: "#afb8c1", isDashed: true},
	{class: stubClass, fill: "#ffffff", stroke: "#8c959f", isDashed: true},
}
