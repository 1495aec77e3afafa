package draw

import (
	"bytes"
	"fmt"
	"html"
	"path"
	"strings"

	"github.com/sluice-ci/sluice/internal/graph"
	"github.com/sluice-ci/sluice/internal/graph/layout"
	"github.com/sluice-ci/sluice/templates"
)

// The dimensions of a node, in pixels.
const (
	nodeTextInset = 12
	minNodeWidth  = 64
	oneLineHeight = 28
	twoLineHeight = 40
)

const arrowheadMarker = `<defs><marker id="arrowhead" viewBox="0 0 8 8" refX="7" refY="4"` +
	` markerWidth="8" markerHeight="8" markerUnits="userSpaceOnUse" orient="auto-start-reverse">` +
	`<path class="arrowhead" d="M0 0.5L8 4L0 7.5z"/></marker></defs>`

// RenderSVG returns g as a standalone SVG image.
func RenderSVG(g *graph.Graph) []byte {
	diagram := newPositionedDiagram(g)
	var output bytes.Buffer
	fmt.Fprintf(&output, `<svg xmlns="http://www.w3.org/2000/svg" class="graph" width="%.0f" height="%.0f"`+
		` viewBox="0 0 %.0[1]f %.0[2]f">`+"\n", diagram.root.Width, diagram.root.Height)
	fmt.Fprintf(&output, "<style>%s</style>\n", templates.GraphStyle)
	output.WriteString(`<rect class="background" width="100%" height="100%"/>` + "\n")
	diagram.writeSVGElements(&output)
	output.WriteString("</svg>\n")
	return output.Bytes()
}

// newPositionedDiagram returns the diagram of g, laid out with each leaf sized to fit its text.
func newPositionedDiagram(g *graph.Graph) *diagram {
	result := newDiagramWithStubs(g)
	for _, leaf := range result.leaves {
		// For a root, move the parent directory from the title to the subtitle, because two short lines make the shape
		// narrower.
		if directory, name := path.Split(leaf.title); leaf.subtitle == graph.KindRoot && directory != "" {
			leaf.title, leaf.subtitle = name, directory
		}
		leaf.Size = measureLeaf(leaf.formatLines())
	}
	result.computePositions()
	return result
}

// measureLeaf returns the size of a shape that fits lines, which holds a title and optionally a subtitle.
func measureLeaf(lines []string) layout.Size {
	width := max(estimateTextWidth(lines[0], titleFontSize)+2*nodeTextInset, minNodeWidth)
	if len(lines) == 1 {
		return layout.Size{Width: width, Height: oneLineHeight}
	}
	width = max(width, estimateTextWidth(lines[1], subtitleFontSize)+2*nodeTextInset)
	return layout.Size{Width: width, Height: twoLineHeight}
}

// writeSVGElements writes the frames, then the arrows, then the leaves, so that each is drawn over the previous.
func (d *diagram) writeSVGElements(output *bytes.Buffer) {
	output.WriteString(arrowheadMarker + "\n")
	d.root.writeSVGFrames(output)
	for _, arrow := range d.arrows {
		class := "arrow"
		if arrow.isDashed {
			class += " dashed"
		}
		fmt.Fprintf(output, `<path class="%s" d="%s" marker-start="url(#arrowhead)"><title>%s</title></path>`+"\n",
			class, arrow.formatPathData(), escapeXML(arrow.formatLabel()))
	}
	for _, leaf := range d.leaves {
		leaf.writeSVGLeaf(output)
	}
}

// writeSVGFrames writes the frames that s contains, at any depth.
func (s *shape) writeSVGFrames(output *bytes.Buffer) {
	for _, child := range s.children {
		if !child.isFrame() {
			continue
		}
		fmt.Fprintf(output, `<g class="frame %s" transform="translate(%.0f %.0f)">`,
			child.class, child.position.X, child.position.Y)
		fmt.Fprintf(output, `<rect width="%.0f" height="%.0f" rx="10"/><text x="%d" y="23">%s</text></g>`+"\n",
			child.Width, child.Height, framePadding, escapeXML(child.formatLines()[0]))
		child.writeSVGFrames(output)
	}
}

func (s *shape) writeSVGLeaf(output *bytes.Buffer) {
	class, tooltip := "node "+s.class, s.title
	if s.node != nil {
		class += " " + getCategoryClass(s.node)
		tooltip = s.node.ID
	}
	lines := s.formatLines()
	fmt.Fprintf(output, `<g id="%s" class="%s" transform="translate(%.0f %.0f)"><title>%s</title>`,
		s.key, class, s.position.X, s.position.Y, escapeXML(tooltip))
	fmt.Fprintf(output, `<rect width="%.0f" height="%.0f" rx="6"/><text x="%d" y="18">%s</text>`,
		s.Width, s.Height, nodeTextInset, escapeXML(lines[0]))
	if len(lines) > 1 {
		fmt.Fprintf(output, `<text class="subtitle" x="%d" y="32">%s</text>`, nodeTextInset, escapeXML(lines[1]))
	}
	output.WriteString("</g>\n")
}

// getCategoryClass returns the CSS class that colors node if it has no status.
func getCategoryClass(node *graph.Node) string {
	switch {
	case node.Language == graph.LanguageOps:
		return "op"
	case node.Kind == "template" || node.Kind == "file":
		return "data"
	case node.Language != graph.LanguageTerraform:
		return "ci"
	case node.Kind == graph.KindModule || node.Kind == graph.KindRoot:
		return "module"
	case strings.HasPrefix(node.Kind, graph.DataPrefix):
		return "data"
	}
	return "resource"
}

// escapeXML sanitizes text and escapes it for XML. It allows eight times the length of a label before it truncates,
// because tooltips are escaped with it too.
func escapeXML(text string) string { return html.EscapeString(sanitizeLabel(text, 8*maxLabelRunes)) }
