package layout

import (
	"math"
	"slices"
)

// minColumnHeightInGaps is the height, as a multiple of Gap.Y, up to which a rank is never split into several columns.
const minColumnHeightInGaps = 50

// component is a connected component of the graph.
type component struct {
	Size
	// origin is the component's top left corner in the layout.
	origin Point
	// vertices holds the boxes, without the lanes.
	vertices []*vertex
	columns  []column
	gap      Gap
	// portSide is the rightmost side on which the component has a port, or zero.
	portSide Side
}

type column struct {
	// vertices is ordered from top to bottom, and includes the lanes.
	vertices []*vertex
	// x is the column's left border, relative to the component's origin.
	x, width float64
}

// arrangeComponent lays out vertices, which form one connected component, and returns that component. The positions are
// relative to the component's origin.
func arrangeComponent(vertices []*vertex, gap Gap) *component {
	result := &component{vertices: vertices, gap: gap}
	for _, vertex := range vertices {
		result.portSide = max(result.portSide, vertex.Side)
	}
	result.assignColumns(assignRanks(vertices))
	result.connectColumns()
	result.assignVerticalPositions()
	result.alignToTop()
	result.assignColumnOffsets()
	return result
}

// assignRanks sets the rank of each of vertices, which is its layer from left to right, and returns the vertices sorted
// by rank. A vertex has a higher rank than its producers, except across a link that closes a cycle.
func assignRanks(vertices []*vertex) []*vertex {
	var postorder []*vertex
	var visitVertex func(*vertex)
	visitVertex = func(current *vertex) {
		current.isRanked = true
		current.rank = -1 // A link back to this vertex closes a cycle, and must not raise its consumer's rank.
		rank := 1         // The first and the last rank are reserved for ports.
		for _, producer := range current.producers {
			if !producer.isRanked {
				visitVertex(producer)
			}
			rank = max(rank, producer.rank+1)
		}
		switch current.Side {
		case Left:
			rank = 0
		case Right:
			rank = len(vertices) + 1
		}
		current.rank = rank
		postorder = append(postorder, current)
	}
	for _, vertex := range vertices {
		if !vertex.isRanked {
			visitVertex(vertex)
		}
	}
	// If a vertex has more consumers than producers, move it to the rank just before its nearest consumer, because that
	// reduces the total length of its links.
	for _, vertex := range slices.Backward(postorder) {
		if vertex.isPort() || len(vertex.consumers) <= len(vertex.producers) {
			continue
		}
		if nearest := slices.MinFunc(vertex.consumers, compareRanks); !nearest.isPort() {
			vertex.rank = max(vertex.rank, nearest.rank-1)
		}
	}
	slices.SortStableFunc(postorder, compareRanks)
	return postorder
}

func compareRanks(left, right *vertex) int { return left.rank - right.rank }

// assignColumns creates the columns for sortedVertices, which is sorted by rank.
func (c *component) assignColumns(sortedVertices []*vertex) {
	var area float64
	for _, vertex := range sortedVertices {
		area += (vertex.Width + c.gap.X) * (vertex.Height + c.gap.Y)
	}
	maxHeight := max(minColumnHeightInGaps*c.gap.Y, math.Sqrt(area))
	for remaining := sortedVertices; len(remaining) > 0; {
		count := 1
		for count < len(remaining) && remaining[count].rank == remaining[0].rank {
			count++
		}
		c.appendRankColumns(remaining[:count], maxHeight)
		remaining = remaining[count:]
	}
}

// appendRankColumns appends one column for vertices, which have the same rank. If that would be taller than maxHeight,
// it appends several columns of similar height. Ports always share one column.
func (c *component) appendRankColumns(vertices []*vertex, maxHeight float64) {
	var totalHeight float64
	for _, vertex := range vertices {
		totalHeight += vertex.Height + c.gap.Y
	}
	targetHeight := totalHeight / math.Ceil(totalHeight/maxHeight)
	// Sort the vertices without consumers first, into the leftmost columns, so that the outgoing links of the other
	// vertices do not have to cross those columns.
	slices.SortStableFunc(vertices, func(left, right *vertex) int {
		return min(len(left.consumers), 1) - min(len(right.consumers), 1)
	})
	var height float64
	for i, vertex := range vertices {
		if i == 0 || height >= targetHeight && !vertex.isPort() {
			c.columns = append(c.columns, column{})
			height = 0
		}
		vertex.columnIndex = len(c.columns) - 1
		height += vertex.Height + c.gap.Y
		last := &c.columns[vertex.columnIndex]
		last.vertices = append(last.vertices, vertex)
		last.width = max(last.width, vertex.Width)
	}
}

// assignColumnOffsets sets the x of each column, and c.Width.
func (c *component) assignColumnOffsets() {
	for i := range c.columns {
		current := &c.columns[i]
		if i > 0 {
			spacing := c.gap.X
			// Use less spacing next to a column of width 0, which holds only ports and lanes.
			if current.width == 0 || c.columns[i-1].width == 0 {
				spacing /= 4
			}
			// Add spacing in proportion to the steepest link, because its curve needs more horizontal space.
			current.x = c.Width + spacing + min(current.measureSteepestLink()/10, 2*c.gap.X)
		}
		c.Width = current.x + current.width
	}
}

// measureSteepestLink returns the largest vertical distance between a vertex of c and one of its left neighbors.
func (c *column) measureSteepestLink() float64 {
	var maxDistance float64
	for _, vertex := range c.vertices {
		for _, neighbor := range vertex.leftNeighbors {
			maxDistance = max(maxDistance, math.Abs(vertex.centerY-neighbor.centerY))
		}
	}
	return maxDistance
}
