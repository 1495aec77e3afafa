package draw

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"os/exec"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/internal/graph"
	"github.com/sluice-ci/sluice/internal/graph/layout"
)

const (
	// maxNodeExtent is far above any realistic width or height of a node.
	maxNodeExtent = 100_000
	// pointsPerInch converts the unit of Graphviz.
	pointsPerInch = 72

	builtinLayoutHint = "omit --layout-engine to use the built-in layout"
)

var defaultNodeSize = layout.Size{Width: 180, Height: 60}

// Layout holds the node positions for an external renderer. The origin is at the bottom left.
type Layout struct {
	Version int            `json:"version"`
	Width   float64        `json:"width"`
	Height  float64        `json:"height"`
	Nodes   []NodePosition `json:"nodes"`
}

// NodePosition is the center and the size of one node.
type NodePosition struct {
	ID string  `json:"id"`
	X  float64 `json:"x"`
	Y  float64 `json:"y"`
	layout.Size
}

// Sizes maps a node ID to the size that replaces the default of 180 by 60.
type Sizes map[string]layout.Size

// Validate returns an error for the first node, by ID, whose width or height is out of range.
func (s Sizes) Validate() error {
	for _, id := range slices.Sorted(maps.Keys(s)) {
		if size := s[id]; min(size.Width, size.Height) <= 0 || max(size.Width, size.Height) > maxNodeExtent {
			return fmt.Errorf("the size of a node is out of range: "+
				"%q needs a width (w) and a height (h) above 0 and up to %d", id, maxNodeExtent)
		}
	}
	return nil
}

// ComputeLayout positions the nodes of g with the built-in algorithm. The nodes of one root, module call or pipeline
// stay together.
func ComputeLayout(g *graph.Graph, sizes Sizes) *Layout {
	diagram := newSizedDiagram(g, sizes)
	diagram.computePositions()
	return diagram.exportLayout()
}

// ComputeGraphvizLayout is like [ComputeLayout], but runs the program "dot", which must be on PATH.
func ComputeGraphvizLayout(ctx context.Context, g *graph.Graph, sizes Sizes) (*Layout, error) {
	diagram := newSizedDiagram(g, sizes)
	formatFixedSize := func(leaf *shape) string {
		return fmt.Sprintf(`label="", fixedsize=true, width=%f, height=%f`,
			leaf.Width/pointsPerInch, leaf.Height/pointsPerInch)
	}
	command := exec.CommandContext(ctx, "dot", "-Tplain")
	command.Stdin = bytes.NewReader(diagram.formatDOT(formatFixedSize, func(*arrow) string { return "" }))
	output, err := command.Output()
	if exitErr, ok := errors.AsType[*exec.ExitError](err); ok {
		stderr := bytes.TrimSpace(exitErr.Stderr)
		return nil, fmt.Errorf(`running "dot -Tplain": %w: %.500s; %s`, err, stderr, builtinLayoutHint)
	}
	if err != nil {
		return nil, fmt.Errorf("%w; install Graphviz, or %s", err, builtinLayoutHint)
	}
	if count := diagram.importGraphvizPositions(string(output)); count != len(diagram.leaves) {
		return nil, fmt.Errorf(`"dot -Tplain" positioned %d of %d nodes; %s`,
			count, len(diagram.leaves), builtinLayoutHint)
	}
	return diagram.exportLayout(), nil
}

// newSizedDiagram returns the diagram of g, in which each node has its size from sizes, or defaultNodeSize.
func newSizedDiagram(g *graph.Graph, sizes Sizes) *diagram {
	result, _ := newDiagram(g)
	for _, leaf := range result.leaves {
		leaf.Size = cmp.Or(sizes[leaf.node.ID], defaultNodeSize)
	}
	return result
}

// importGraphvizPositions sets the diagram's size and its leaves' positions from the output of "dot -Tplain". It
// returns the number of positions in output.
func (d *diagram) importGraphvizPositions(output string) (positionCount int) {
	for line := range strings.Lines(output) {
		var width, height float64
		if _, err := fmt.Sscanf(line, "graph 1 %g %g", &width, &height); err == nil {
			d.root.Size = layout.Size{Width: width * pointsPerInch, Height: height * pointsPerInch}
			continue
		}
		var index int
		var center layout.Point
		_, err := fmt.Sscanf(line, "node n%d %g %g", &index, &center.X, &center.Y)
		if err != nil || index >= len(d.leaves) {
			continue
		}
		leaf := d.leaves[index]
		leaf.position = layout.Point{
			X: center.X*pointsPerInch - leaf.Width/2,
			Y: d.root.Height - center.Y*pointsPerInch - leaf.Height/2,
		}
		positionCount++
	}
	return positionCount
}

// exportLayout returns the size of d and the center of each leaf, with the y axis flipped so that the origin is at the
// bottom left.
func (d *diagram) exportLayout() *Layout {
	result := &Layout{
		Version: graph.Version,
		Width:   roundToHundredths(d.root.Width),
		Height:  roundToHundredths(d.root.Height),
		Nodes:   []NodePosition{},
	}
	for _, leaf := range d.leaves {
		result.Nodes = append(result.Nodes, NodePosition{
			ID:   leaf.node.ID,
			X:    roundToHundredths(leaf.position.X + leaf.Width/2),
			Y:    roundToHundredths(d.root.Height - leaf.position.Y - leaf.Height/2),
			Size: leaf.Size,
		})
	}
	return result
}

func roundToHundredths(value float64) float64 { return math.Round(value*100) / 100 }
