package draw

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math"
	"strings"

	"github.com/sluice-ci/sluice/internal/graph"
	"github.com/sluice-ci/sluice/internal/graph/layout"
	"github.com/sluice-ci/sluice/templates"
)

// pageModel is the data that templates/graph/page.js reads. Shapes and Arrows are in the order of their SVG elements.
type pageModel struct {
	Size   layout.Size `json:"size"`
	Shapes []pageShape `json:"shapes"`
	// Arrows holds the keys of each arrow's consumer and producer.
	Arrows [][2]string `json:"arrows"`
	Meta   graph.Meta  `json:"meta"`
}

// pageShape is one leaf shape in a [pageModel]. Node is set for a graph node. StubTitle is set for a stub, which is the
// placeholder for the target of a dangling reference.
type pageShape struct {
	*graph.Node
	StubTitle string `json:"stubTitle,omitempty"`
	// Bounds is x, y, width and height.
	Bounds [4]float64 `json:"bounds"`
}

// RenderPage returns g as one interactive HTML file that loads no other resource.
func RenderPage(g *graph.Graph) ([]byte, error) {
	diagram := newPositionedDiagram(g)
	var drawing bytes.Buffer
	diagram.writeSVGElements(&drawing)
	// The JSON is safe to embed in a script element, because Marshal escapes "<", so no text can close that element.
	model, err := json.Marshal(newPageModel(diagram, g.Meta))
	if err != nil {
		return nil, fmt.Errorf("encoding the graph for the page: %w", err)
	}
	style := normalizeLineEndings(templates.GraphStyle + templates.GraphPageStyle)
	script := normalizeLineEndings(templates.GraphScript)
	placeholders := strings.NewReplacer(
		"{{style}}", style,
		"{{styleHash}}", formatCSPHash(style),
		"{{script}}", script,
		"{{scriptHash}}", formatCSPHash(script),
		"{{drawing}}", drawing.String(),
		"{{model}}", string(model),
	)
	return []byte(placeholders.Replace(templates.GraphPage)), nil
}

func newPageModel(diagram *diagram, meta graph.Meta) pageModel {
	model := pageModel{Size: diagram.root.Size, Meta: meta}
	for _, leaf := range diagram.leaves {
		modelShape := pageShape{
			Node:   leaf.node,
			Bounds: [4]float64{math.Round(leaf.position.X), math.Round(leaf.position.Y), leaf.Width, leaf.Height},
		}
		if leaf.node == nil {
			modelShape.StubTitle = leaf.title
		}
		model.Shapes = append(model.Shapes, modelShape)
	}
	for _, arrow := range diagram.arrows {
		model.Arrows = append(model.Arrows, [2]string{arrow.consumer.key, arrow.producer.key})
	}
	return model
}

// normalizeLineEndings converts CRLF to LF, as a browser does before it checks the hash of an inline element.
func normalizeLineEndings(text string) string { return strings.ReplaceAll(text, "\r\n", "\n") }

// formatCSPHash returns the Content-Security-Policy source that allows an inline element with this content.
func formatCSPHash(content string) string {
	sum := sha256.Sum256([]byte(content))
	return "sha256-" + base64.StdEncoding.EncodeToString(sum[:])
}
