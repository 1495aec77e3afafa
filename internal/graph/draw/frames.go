package draw

import (
	"slices"

	"github.com/sluice-ci/sluice/internal/graph/layout"
)

const (
	// framePadding is the distance between a frame's border and its children.
	framePadding = 14
	// frameTitleHeight is the additional distance above the children.
	frameTitleHeight = 22
)

var (
	// narrowGap separates nodes and module calls.
	narrowGap = layout.Gap{X: 48, Y: 14}
	// wideGap separates the children of a frame that contains a root, a pipeline or a language.
	wideGap = layout.Gap{X: 72, Y: 24}
)

// port is the point at which all arrows to one producer cross one side of a frame.
type port struct {
	producer *shape
	side     layout.Side
}

// segment is the part of an arrow that lies in one frame. The ends of Link are indexes into the list of the frame's
// children followed by its ports.
type segment struct {
	frame *shape
	layout.Link
}

// computePositions sets the size of every frame and the position of every shape. The sizes of the leaf shapes must
// already be set.
func (d *diagram) computePositions() {
	for _, arrow := range d.arrows {
		arrow.splitIntoSegments()
		for _, segment := range arrow.segments {
			segment.frame.links = append(segment.frame.links, segment.Link)
		}
	}
	d.root.arrangeChildren()
	d.root.setPosition(layout.Point{})
}

// splitIntoSegments sets a.segments to the arrow's route, with one segment for each frame on that route. The route
// leaves the producer's frames through their right sides, crosses the innermost frame that contains both ends, and
// enters the consumer's frames through their left sides.
func (a *arrow) splitIntoSegments() {
	var leaving, entering []segment
	consumer, producer := a.consumer, a.producer
	for consumer.parent != producer.parent {
		if producer.countAncestors() >= consumer.countAncestors() {
			portIndex := producer.parent.ensurePort(port{producer: a.producer, side: layout.Right})
			leaving = append(leaving, segment{producer.parent, layout.Link{From: portIndex, To: producer.index}})
			producer = producer.parent
		} else {
			portIndex := consumer.parent.ensurePort(port{producer: a.producer, side: layout.Left})
			entering = append(entering, segment{consumer.parent, layout.Link{From: consumer.index, To: portIndex}})
			consumer = consumer.parent
		}
	}
	slices.Reverse(entering)
	crossing := segment{producer.parent, layout.Link{From: consumer.index, To: producer.index}}
	a.segments = slices.Concat(leaving, []segment{crossing}, entering)
}

func (s *shape) countAncestors() int {
	count := 0
	for ancestor := s.parent; ancestor != nil; ancestor = ancestor.parent {
		count++
	}
	return count
}

// ensurePort adds newPort to the frame s if necessary, and returns its index. Ports are numbered after the children.
func (s *shape) ensurePort(newPort port) int {
	if s.portIndexes == nil {
		s.portIndexes = map[port]int{}
	}
	if _, exists := s.portIndexes[newPort]; !exists {
		s.portIndexes[newPort] = len(s.children) + len(s.portIndexes)
	}
	return s.portIndexes[newPort]
}

func (s *shape) isPortIndex(index int) bool { return index >= len(s.children) }

// arrangeChildren lays out the frame s and sets its size. Each nested frame is laid out first, and then counts as one
// box.
func (s *shape) arrangeChildren() {
	boxes := make([]layout.Box, len(s.children)+len(s.portIndexes))
	gap := narrowGap
	for i, child := range s.children {
		if child.isFrame() {
			child.arrangeChildren()
			if child.class != compositeClass {
				gap = wideGap
			}
		}
		boxes[i].Size = child.Size
	}
	for port, index := range s.portIndexes {
		boxes[index].Side = port.side
	}
	s.childLayout = layout.ArrangeBoxes(boxes, s.links, gap)
	titleWidth := estimateTextWidth(s.formatLines()[0], titleFontSize)
	s.Width = max(s.childLayout.Width, titleWidth) + 2*framePadding
	s.Height = s.childLayout.Height + s.getTopInset() + framePadding
}

// getTopInset returns the distance from the top of the frame s to its children. The root frame has no title.
func (s *shape) getTopInset() float64 {
	if s.parent == nil {
		return framePadding
	}
	return framePadding + frameTitleHeight
}

// setPosition moves s, with its descendants, to the absolute position.
func (s *shape) setPosition(position layout.Point) {
	s.position = position
	s.contentOrigin = layout.Point{X: position.X + framePadding, Y: position.Y + s.getTopInset()}
	for i, child := range s.children {
		child.setPosition(s.toAbsolute(s.childLayout.Positions[i]))
	}
}

// toAbsolute converts a point of s.childLayout to the coordinates of the diagram.
func (s *shape) toAbsolute(point layout.Point) layout.Point {
	return layout.Point{X: s.contentOrigin.X + point.X, Y: s.contentOrigin.Y + point.Y}
}
