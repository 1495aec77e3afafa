package layout

import (
	"cmp"
	"math"
	"slices"
)

const (
	// sweepCount is how many times the columns are aligned from left to right and back.
	sweepCount = 6
	// laneSpacing is the vertical distance between two adjacent lanes or ports.
	laneSpacing = 6
	// laneToBoxSpacing is the vertical distance between a lane and a box, as a fraction of Gap.Y.
	laneToBoxSpacing = 0.7
)

// assignVerticalPositions orders each column and sets the centerY of its vertices, with the barycenter heuristic: each
// vertex is repeatedly moved toward the mean position of its neighbors in an adjacent column.
func (c *component) assignVerticalPositions() {
	for i := range c.columns {
		c.columns[i].moveLanesToMiddle()
		c.columns[i].separateVertices(c.gap.Y)
	}
	for range sweepCount {
		for i := 1; i < len(c.columns); i++ {
			c.columns[i].alignWithNeighbors(c.gap.Y, func(vertex *vertex) []*vertex { return vertex.leftNeighbors })
		}
		for i := len(c.columns) - 2; i >= 0; i-- {
			c.columns[i].alignWithNeighbors(c.gap.Y, func(vertex *vertex) []*vertex { return vertex.rightNeighbors })
		}
	}
}

// moveLanesToMiddle reorders c.vertices so that the lanes (the dummy vertices of the links that cross c) lie between
// the upper and the lower half of the boxes. Lanes are appended after the boxes, and if they stayed at the bottom, they
// would pull each following column further down.
func (c *column) moveLanesToMiddle() {
	boxCount := slices.IndexFunc(c.vertices, func(vertex *vertex) bool { return vertex.isDummy })
	if boxCount > 0 {
		c.vertices = slices.Concat(c.vertices[:boxCount/2], c.vertices[boxCount:], c.vertices[boxCount/2:boxCount])
	}
}

// alignWithNeighbors moves each vertex as near to the mean centerY of its neighbors as is possible without overlap.
func (c *column) alignWithNeighbors(gap float64, getNeighbors func(*vertex) []*vertex) {
	for _, vertex := range c.vertices {
		neighbors := getNeighbors(vertex)
		if len(neighbors) == 0 {
			continue
		}
		vertex.centerY = 0
		for _, neighbor := range neighbors {
			vertex.centerY += neighbor.centerY / float64(len(neighbors))
		}
	}
	c.separateVertices(gap)
}

// cluster is a run of adjacent vertices that would overlap, and are therefore moved as one.
type cluster struct {
	// shiftSum is the sum, over the cluster's vertices, of the distance from a vertex's position in a tightly stacked
	// column to its preferred centerY.
	shiftSum    float64
	vertexCount int
}

func (c cluster) getMeanShift() float64 { return c.shiftSum / float64(c.vertexCount) }

// separateVertices sorts the vertices by centerY, and moves them the least distance that removes all overlap. This is
// the pool-adjacent-violators algorithm.
func (c *column) separateVertices(gap float64) {
	slices.SortStableFunc(c.vertices, func(left, right *vertex) int { return cmp.Compare(left.centerY, right.centerY) })
	// stackedY holds the centerY that each vertex would have if the column were stacked tightly, starting at 0.
	stackedY := make([]float64, len(c.vertices))
	var clusters []cluster
	for i, vertex := range c.vertices {
		if i > 0 {
			above := c.vertices[i-1]
			stackedY[i] = stackedY[i-1] + (above.Height+vertex.Height)/2 + getVerticalSpacing(above, vertex, gap)
		}
		current := cluster{shiftSum: vertex.centerY - stackedY[i], vertexCount: 1}
		for len(clusters) > 0 && clusters[len(clusters)-1].getMeanShift() > current.getMeanShift() {
			overlapping := clusters[len(clusters)-1]
			clusters = clusters[:len(clusters)-1]
			current.shiftSum += overlapping.shiftSum
			current.vertexCount += overlapping.vertexCount
		}
		clusters = append(clusters, current)
	}
	index := 0
	for _, cluster := range clusters {
		for range cluster.vertexCount {
			c.vertices[index].centerY = cluster.getMeanShift() + stackedY[index]
			index++
		}
	}
}

// getVerticalSpacing returns the minimum distance between two adjacent vertices of a column. That is gap between two
// boxes, and less if either vertex is a lane or a port.
func getVerticalSpacing(above, below *vertex, gap float64) float64 {
	switch {
	case above.isDummy && below.isDummy:
		return laneSpacing
	case above.isDummy || below.isDummy:
		return gap * laneToBoxSpacing
	}
	return gap
}

// alignToTop shifts all vertices so that the topmost starts at 0, and sets c.Height.
func (c *component) alignToTop() {
	top := math.Inf(1)
	for _, column := range c.columns {
		first := column.vertices[0]
		top = min(top, first.centerY-first.Height/2)
	}
	for _, column := range c.columns {
		for _, vertex := range column.vertices {
			vertex.centerY -= top
			c.Height = max(c.Height, vertex.centerY+vertex.Height/2)
		}
	}
}
