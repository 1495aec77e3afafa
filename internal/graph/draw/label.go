package draw

import (
	"cmp"
	"fmt"
	"math"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/sluice-ci/sluice/internal/graph"
	"github.com/sluice-ci/sluice/internal/textutil"
)

const (
	// maxLabelRunes is the length at which a drawn label is truncated.
	maxLabelRunes = 72
	// maxLabelsPerArrow is how many edge labels an arrow lists.
	maxLabelsPerArrow = 2
)

// The font sizes in pixels. They must match templates/graph/drawing.css.
const (
	titleFontSize    = 12
	subtitleFontSize = 10
)

// redundantAttributes are the attributes that an edge's kind already implies.
var redundantAttributes = []string{"uses", "include", "trigger", "depends"}

// formatCaption returns the two lines of text for node. It omits the parts of the ID that the enclosing frames show.
func formatCaption(node *graph.Node) (title, subtitle string) {
	title, subtitle = node.ID, node.Kind
	switch {
	case node.Kind == graph.KindOp:
		opKind, _ := node.Attrs["kind"].(string)
		title = strings.TrimPrefix(node.ID, graph.FormatOpID(""))
		subtitle = strings.TrimSpace(opKind + " op")
	case node.Pipeline == node.ID:
		workflowName, _ := node.Attrs["name"].(string)
		title = cmp.Or(workflowName, path.Base(node.ID))
	case node.Pipeline != "":
		title = strings.TrimPrefix(node.ID, node.Pipeline+"#")
	case isInRoot(node):
		title = strings.TrimPrefix(node.ID, node.Stack+"/")
		if node.Composite != "" {
			title = strings.TrimPrefix(node.ID, node.Composite+".")
		}
		subtitle = node.PhysicalID
		if memberCount, isCollapsed := node.Attrs[graph.AttrMemberCount].(int); isCollapsed {
			subtitle = fmt.Sprintf("%d inside", memberCount)
		}
	}
	if node.Status != "" && node.Status != graph.StatusManaged {
		subtitle = strings.TrimSuffix(string(node.Status)+", "+subtitle, ", ")
	} else if node.Disabled {
		subtitle = "no instances"
	}
	return title, subtitle
}

// formatEdgeLabel returns the label of edge. A reference is labelled with the attribute that contains it. Any other
// edge is labelled with its kind, followed by the attribute in parentheses unless the attribute is redundant.
func formatEdgeLabel(edge graph.Edge) string {
	kind := string(edge.Kind)
	switch {
	case edge.Kind == graph.EdgeReference:
		return edge.ViaAttr
	case edge.ViaAttr == "" || edge.ViaAttr == kind || slices.Contains(redundantAttributes, edge.ViaAttr):
		return kind
	}
	return kind + " (" + edge.ViaAttr + ")"
}

func (a *arrow) formatLabel() string { return textutil.JoinTruncated(a.labels, maxLabelsPerArrow) }

// formatLines returns the sanitized title, which is never empty, followed by the subtitle if s has one.
func (s *shape) formatLines() []string {
	lines := []string{cmp.Or(sanitizeLabel(s.title, maxLabelRunes), " ")}
	if s.subtitle != "" {
		lines = append(lines, sanitizeLabel(s.subtitle, maxLabelRunes))
	}
	return lines
}

// sanitizeLabel replaces each non-graphic character of text by a space. That covers line breaks, the characters that
// XML forbids, and bidirectional overrides. Text longer than maxRunes gets an ellipsis in place of its middle.
func sanitizeLabel(text string, maxRunes int) string {
	runes := []rune(text)
	for i, char := range runes {
		if !unicode.IsGraphic(char) {
			runes[i] = ' '
		}
	}
	if len(runes) > maxRunes {
		runes = slices.Concat(runes[:maxRunes/2], []rune("…"), runes[len(runes)-(maxRunes-1)/2:])
	}
	return string(runes)
}

// estimateTextWidth returns an upper bound, in pixels, for the width of text in a monospaced font.
func estimateTextWidth(text string, fontSize float64) float64 {
	// No character below this code point is double-width.
	const firstWideChar = 0x1100
	var width float64
	for _, char := range text {
		width += 0.61 * fontSize
		if char >= firstWideChar && char != '…' {
			width += 0.65 * fontSize
		}
	}
	return math.Ceil(width)
}
