package draw

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/sluice-ci/sluice/internal/graph"
)

const dotHeader = `digraph sluice {
  graph [rankdir=RL, fontname="Helvetica", fontsize=12, labeljust=l, style=rounded, color="#afb8c1"];
  node [shape=box, style="rounded,filled", fillcolor="#f6f8fa", color="#8c959f", fontname="Helvetica", fontsize=11];
  edge [color="#8c959f", fontcolor="#59636e", fontname="Helvetica", fontsize=9, arrowsize=0.7];
`

// dotEscaper escapes text for a quoted DOT string. That includes what Graphviz would expand there: sequences such as
// \N, and HTML entities.
var dotEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;", "\n", `\n`)

// RenderDOT returns g in the DOT language of Graphviz.
func RenderDOT(g *graph.Graph) []byte {
	return newDiagramWithStubs(g).formatDOT((*shape).formatDOTAttributes, (*arrow).formatLabel)
}

// formatDOT returns d in the DOT language. formatAttributes returns the attribute list of a leaf, and formatLabel the
// unescaped label of an arrow.
func (d *diagram) formatDOT(formatAttributes func(*shape) string, formatLabel func(*arrow) string) []byte {
	output := bytes.NewBufferString(dotHeader)
	d.root.writeDOTChildren(output, "  ", formatAttributes)
	for _, arrow := range d.arrows {
		var attributes []string
		if label := formatLabel(arrow); label != "" {
			attributes = append(attributes, "label="+quoteDOTLines(sanitizeLabel(label, maxLabelRunes)))
		}
		if arrow.isDashed {
			attributes = append(attributes, "style=dashed")
		}
		fmt.Fprintf(output, "  %s -> %s", arrow.consumer.key, arrow.producer.key)
		if len(attributes) > 0 {
			fmt.Fprintf(output, " [%s]", strings.Join(attributes, ", "))
		}
		output.WriteString(";\n")
	}
	output.WriteString("}\n")
	return output.Bytes()
}

// writeDOTChildren writes the children of the frame s to output. A nested frame becomes a DOT cluster. formatAttributes
// returns the attribute list of a leaf shape.
func (s *shape) writeDOTChildren(output *bytes.Buffer, indent string, formatAttributes func(*shape) string) {
	for _, child := range s.children {
		if !child.isFrame() {
			fmt.Fprintf(output, "%s%s [%s];\n", indent, child.key, formatAttributes(child))
			continue
		}
		fmt.Fprintf(output, "%ssubgraph cluster_%s {\n", indent, child.key)
		fmt.Fprintf(output, "%s  label=%s;\n", indent, quoteDOTLines(child.formatLines()...))
		child.writeDOTChildren(output, indent+"  ", formatAttributes)
		fmt.Fprintf(output, "%s}\n", indent)
	}
}

func (s *shape) formatDOTAttributes() string {
	attributes := []string{"label=" + quoteDOTLines(s.formatLines()...)}
	if s.node != nil {
		attributes = append(attributes, "tooltip="+quoteDOTLines(sanitizeLabel(s.node.ID, 4*maxLabelRunes)))
	}
	for _, style := range classStyles {
		if style.class != s.class {
			continue
		}
		attributes = append(attributes, fmt.Sprintf("fillcolor=%q, color=%q", style.fill, style.stroke))
		if style.isDashed {
			attributes = append(attributes, `style="rounded,filled,dashed"`)
		}
	}
	return strings.Join(attributes, ", ")
}

// quoteDOTLines returns lines as one quoted DOT string.
func quoteDOTLines(lines ...string) string {
	return `"` + dotEscaper.Replace(strings.Join(lines, "\n")) + `"`
}
