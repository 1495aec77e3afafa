package layout

import (
	"cmp"
	"math"
	"slices"
)

// targetAspectRatio is the ratio of width to height that suits a monitor.
const targetAspectRatio = 1.6

// skylineSegment is one step of the outline of the packed area. It spans the x range from left to the next segment's
// left, and that range is occupied from y = 0 down to bottom.
type skylineSegment struct{ left, bottom float64 }

// skylinePacker packs rectangles with the skyline algorithm: each gets the highest free position.
type skylinePacker struct {
	// segments is sorted by left. The last segment has no right end.
	segments          []skylineSegment
	maxWidth, spacing float64
}

// packComponents sets the origin of each component, and returns the total size. The component with ports is packed
// first, and the others follow in descending order of height.
func packComponents(components []*component, gap Gap) Size {
	slices.SortStableFunc(components, func(left, right *component) int {
		return cmp.Or(cmp.Compare(right.portSide, left.portSide), cmp.Compare(right.Height, left.Height))
	})
	packer := skylinePacker{segments: []skylineSegment{{}}, spacing: gap.Y * 1.5}
	var area, widestComponent float64
	for _, component := range components {
		area += (component.Width + packer.spacing) * (component.Height + packer.spacing)
		widestComponent = max(widestComponent, component.Width)
	}
	packer.maxWidth = max(widestComponent, math.Sqrt(area*targetAspectRatio))

	var total Size
	for _, component := range components {
		packer.positionComponent(component)
		total.Width = max(total.Width, component.origin.X+component.Width)
		total.Height = max(total.Height, component.origin.Y+component.Height)
	}
	return total
}

// positionComponent sets component.origin, and marks the component's area as occupied.
func (p *skylinePacker) positionComponent(component *component) {
	origin, startIndex, endIndex := p.findHighestPosition(component.Width)
	component.origin = origin
	replacement := []skylineSegment{{left: origin.X, bottom: origin.Y + component.Height + p.spacing}}
	right := origin.X + component.Width + p.spacing
	isPartlyCovered := endIndex == len(p.segments) || p.segments[endIndex].left > right
	// Keep the part of the last segment that the component does not cover. Drop it if the component has a port on the
	// right, because the space between that port and the border must stay empty.
	if isPartlyCovered && component.portSide != Right {
		replacement = append(replacement, skylineSegment{left: right, bottom: p.segments[endIndex-1].bottom})
	}
	p.segments = slices.Replace(p.segments, startIndex, endIndex, replacement...)
}

// findHighestPosition returns the topmost free origin (smallest Y) for a rectangle of this width. The rectangle then
// lies below p.segments[startIndex:endIndex].
func (p *skylinePacker) findHighestPosition(width float64) (origin Point, startIndex, endIndex int) {
	origin.Y = math.Inf(1)
	for i, segment := range p.segments {
		if i > 0 && segment.left+width > p.maxWidth {
			break
		}
		end, bottom := i, 0.0
		for ; end < len(p.segments) && p.segments[end].left < segment.left+width+p.spacing; end++ {
			bottom = max(bottom, p.segments[end].bottom)
		}
		if bottom < origin.Y {
			origin = Point{X: segment.left, Y: bottom}
			startIndex, endIndex = i, end
		}
	}
	return origin, startIndex, endIndex
}
