package layout_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/sluice-ci/sluice/internal/graph/layout"
)

var testGap = layout.Gap{X: 40, Y: 10}

// generateGraph returns boxes of very different sizes, up to two pairs of ports, and links between them.
func generateGraph(seed uint64, allowsCycles bool) (boxes []layout.Box, links []layout.Link) {
	random := rand.New(rand.NewPCG(seed, 0))
	for range 1 + random.IntN(80) {
		scale := []float64{20, 200, 2000}[random.IntN(3)]
		boxes = append(boxes, layout.Box{Width: 1 + random.Float64()*scale, Height: 1 + random.Float64()*scale})
	}
	boxCount := len(boxes)
	for range random.IntN(2 * boxCount) {
		link := layout.Link{From: random.IntN(boxCount), To: random.IntN(boxCount)}
		if allowsCycles || link.From > link.To {
			links = append(links, link)
		}
	}
	for range random.IntN(3) {
		leftPort, rightPort := len(boxes), len(boxes)+1
		boxes = append(boxes, layout.Box{Side: layout.Left}, layout.Box{Side: layout.Right})
		links = append(links,
			layout.Link{From: random.IntN(boxCount), To: leftPort},
			layout.Link{From: rightPort, To: random.IntN(boxCount)})
	}
	return boxes, links
}

// findOverlappingBox returns the index of the first of boxes that intersects the rectangle at corner, or -1.
func findOverlappingBox(boxes []layout.Box, positions []layout.Point, corner layout.Point, size layout.Size) int {
	for i, box := range boxes {
		overlapsInX := corner.X < positions[i].X+box.Width && positions[i].X < corner.X+size.Width
		overlapsInY := corner.Y < positions[i].Y+box.Height && positions[i].Y < corner.Y+size.Height
		if box.Side == 0 && overlapsInX && overlapsInY {
			return i
		}
	}
	return -1
}

func checkBoxes(t *testing.T, boxes []layout.Box, result layout.Layout) {
	t.Helper()
	const tolerance = 1e-6
	for i, box := range boxes {
		corner := result.Positions[i]
		if min(corner.X, corner.Y) < -tolerance ||
			corner.X+box.Width > result.Width+tolerance || corner.Y+box.Height > result.Height+tolerance {
			t.Fatalf("box %d is outside the layout", i)
		}
		// The line from a port to the border must be free too.
		switch box.Side {
		case layout.Left:
			box.Width = corner.X
			corner.X = 0
		case layout.Right:
			box.Width = result.Width - corner.X
		}
		if other := findOverlappingBox(boxes[:i], result.Positions, corner, box.Size); other >= 0 {
			t.Fatalf("boxes %d and %d overlap", i, other)
		}
	}
}

func checkLinks(t *testing.T, boxes []layout.Box, links []layout.Link, result layout.Layout, allowsCycles bool) {
	t.Helper()
	for _, link := range links {
		if !allowsCycles && result.Positions[link.To].X+boxes[link.To].Width >= result.Positions[link.From].X {
			t.Fatalf("box %d is not to the right of its producer %d", link.From, link.To)
		}
		for segment := range slices.Chunk(result.Routes[link], 2) {
			left, right := min(segment[0].X, segment[1].X), max(segment[0].X, segment[1].X)
			start := layout.Point{X: left, Y: segment[0].Y}
			crossed := findOverlappingBox(boxes, result.Positions, start, layout.Size{Width: right - left})
			if crossed >= 0 {
				t.Fatalf("link %v crosses box %d", link, crossed)
			}
		}
	}
}

func TestRandomLayoutsAreDeterministicAndHaveNoOverlap(t *testing.T) {
	for seed := range uint64(400) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			allowsCycles := seed%2 == 0
			boxes, links := generateGraph(seed, allowsCycles)
			result := layout.ArrangeBoxes(boxes, links, testGap)
			checkBoxes(t, boxes, result)
			checkLinks(t, boxes, links, result, allowsCycles)
			if !reflect.DeepEqual(result, layout.ArrangeBoxes(boxes, links, testGap)) {
				t.Fatal("a second layout of the same input differs")
			}
		})
	}
}

func TestLargeFanOutIsSplitIntoColumns(t *testing.T) {
	boxes := make([]layout.Box, 1000)
	var links []layout.Link
	for i := range boxes {
		boxes[i].Size = layout.Size{Width: 180, Height: 60}
		links = append(links, layout.Link{From: i, To: 0})
	}
	result := layout.ArrangeBoxes(boxes, links, testGap)
	if result.Height > 2*result.Width || result.Width > 3*result.Height {
		t.Errorf("the layout is %.0f by %.0f, expected an aspect ratio from 0.5 to 3", result.Width, result.Height)
	}
}
