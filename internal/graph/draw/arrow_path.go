package draw

import (
	"fmt"
	"math"
	"slices"

	"github.com/sluice-ci/sluice/internal/graph/layout"
)

// uTurnControlDistance is the distance of the Bézier control points where a path reverses its direction.
const uTurnControlDistance = 18

// pathBuilder builds SVG path data that consists of horizontal lines joined by curves.
type pathBuilder struct {
	data    []byte
	current layout.Point
	// direction is 1 while the path runs to the right, and -1 while it runs to the left.
	direction float64
}

func newPathBuilder(start layout.Point) *pathBuilder {
	return &pathBuilder{data: fmt.Appendf(nil, "M%.0f %.0f", start.X, start.Y), current: start, direction: 1}
}

// appendLine appends a curve from the current point to start, and a horizontal line from there to endX.
func (b *pathBuilder) appendLine(start layout.Point, endX float64) {
	direction := math.Copysign(1, endX-start.X)
	controlDistance := math.Abs(start.X-b.current.X) / 2
	if direction != b.direction {
		controlDistance = uTurnControlDistance
	}
	if math.Abs(start.Y-b.current.Y) >= 0.5 {
		b.data = fmt.Appendf(b.data, "C%.0f %.0f %.0f %.0f %.0f %.0f",
			b.current.X+b.direction*controlDistance, b.current.Y,
			start.X-direction*controlDistance, start.Y,
			start.X, start.Y)
	}
	b.data = fmt.Appendf(b.data, "H%.0f", endX)
	b.current = layout.Point{X: endX, Y: start.Y}
	b.direction = direction
}

// formatPathData returns the SVG path data of the arrow. The path starts at the producer, where the arrowhead is, and
// ends at the consumer. The path curves only in the gaps between the layout's columns, because a curve inside a column
// could cross a shape that is wider than the one at the arrow's end.
func (a *arrow) formatPathData() string {
	path := newPathBuilder(layout.Point{
		X: a.producer.position.X + a.producer.Width,
		Y: a.producer.position.Y + a.producer.Height/2,
	})
	// leftMargin is the free width between the shape that the path enters next and the border of its column.
	var leftMargin float64
	for _, segment := range a.segments {
		frame := segment.frame
		hasBorder := frame.class != languageClass
		if !frame.isPortIndex(segment.To) {
			path.appendLine(path.current, path.current.X+frame.childLayout.Margins[segment.To])
		} else if hasBorder {
			entryPort := frame.toAbsolute(frame.childLayout.Positions[segment.To])
			path.appendLine(layout.Point{X: frame.position.X - leftMargin, Y: entryPort.Y}, frame.contentOrigin.X)
		}
		for lane := range slices.Chunk(frame.childLayout.Routes[segment.Link], 2) {
			path.appendLine(frame.toAbsolute(lane[0]), frame.toAbsolute(lane[1]).X)
		}
		if frame.isPortIndex(segment.From) && hasBorder {
			exitPort := frame.toAbsolute(frame.childLayout.Positions[segment.From])
			path.appendLine(exitPort, frame.position.X+frame.Width)
		}
		leftMargin = frame.childLayout.Margins[segment.From]
	}
	end := layout.Point{X: a.consumer.position.X, Y: a.consumer.position.Y + a.consumer.Height/2}
	path.appendLine(layout.Point{X: end.X - leftMargin, Y: end.Y}, end.X)
	return string(path.data)
}
