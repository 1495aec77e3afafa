package draw

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/sluice-ci/sluice/internal/graph"
	"github.com/sluice-ci/sluice/internal/mermaid"
)

// Mermaid's default limits. For a larger chart it draws an error message.
const (
	maxMermaidEdges = 500
	maxMermaidBytes = 50_000
)

// RenderMermaid returns g as a Mermaid flowchart, and reports whether that is within Mermaid's default size limits.
func RenderMermaid(g *graph.Graph) (chart []byte, isWithinLimits bool) {
	diagram := newDiagramWithStubs(g)
	output := bytes.NewBufferString("flowchart RL\n")
	diagram.root.writeMermaidChildren(output, "  ")
	for _, arrow := range diagram.arrows {
		link := "-->"
		if arrow.isDashed {
			link = "-.->"
		}
		if label := arrow.formatLabel(); label != "" {
			link += `|"` + mermaid.EscapeText(sanitizeLabel(label, maxLabelRunes)) + `"|`
		}
		fmt.Fprintf(output, "  %s %s %s\n", arrow.consumer.key, link, arrow.producer.key)
	}
	for _, style := range classStyles {
		diagram.writeMermaidClass(output, style)
	}
	return output.Bytes(), len(diagram.arrows) <= maxMermaidEdges && output.Len() <= maxMermaidBytes
}

// writeMermaidChildren writes the children of the frame s to output. A nested frame becomes a Mermaid subgraph.
func (s *shape) writeMermaidChildren(output *bytes.Buffer, indent string) {
	for _, child := range s.children {
		lines := child.formatLines()
		for i, line := range lines {
			lines[i] = mermaid.EscapeText(line)
		}
		declaration := child.key + `["` + strings.Join(lines, "<br>") + `"]`
		if !child.isFrame() {
			fmt.Fprintf(output, "%s%s\n", indent, declaration)
			continue
		}
		fmt.Fprintf(output, "%ssubgraph %s\n", indent, declaration)
		fmt.Fprintf(output, "%s  direction RL\n", indent)
		child.writeMermaidChildren(output, indent+"  ")
		fmt.Fprintf(output, "%send\n", indent)
	}
}

// writeMermaidClass writes the Mermaid definition of style.class, and assigns that class to the leaf shapes that use
// it. It writes nothing if no shape uses the class.
func (d *diagram) writeMermaidClass(output *bytes.Buffer, style classStyle) {
	var keys []string
	for _, leaf := range d.leaves {
		if leaf.class == style.class {
			keys = append(keys, leaf.key)
		}
	}
	if len(keys) == 0 {
		return
	}
	properties := fmt.Sprintf("fill:%s,stroke:%s,color:#1f2328", style.fill, style.stroke)
	if style.isDashed {
		properties += ",stroke-dasharray:4 3"
	}
	fmt.Fprintf(output, "  classDef %s %s\n", style.class, properties)
	fmt.Fprintf(output, "  class %s %s\n", strings.Join(keys, ","), style.class)
}
