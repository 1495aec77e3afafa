// Package layout computes a layered layout: boxes in columns, each to the right of the boxes that it depends on.
//
// No two boxes overlap, whatever their sizes, and the same input always gives the same positions. A link that skips a
// column is routed between the boxes of that column.
package layout

import "slices"

// Size is the extent of a rectangle.
type Size struct {
	Width  float64 `json:"w"`
	Height float64 `json:"h"`
}

// Point is a position relative to the top left corner of the layout.
type Point struct{ X, Y float64 }

// Side is the border of the layout on which a port lies. It is zero for a box that is not a port.
type Side uint8

// The sides.
const (
	Left Side = iota + 1
	Right
)

// Box is a rectangle to position. If Side is set, it is a port: a point at which links enter or leave the layout.
type Box struct {
	Size
	Side Side
}

func (b Box) isPort() bool { return b.Side != 0 }

// Link is a dependency of the box at index From (the consumer) on the box at index To (the producer).
type Link struct{ From, To int }

// Gap is the spacing between columns (X), and between the boxes of one column (Y).
type Gap struct{ X, Y float64 }

// Layout is the result of [ArrangeBoxes].
type Layout struct {
	Size
	// Positions holds the top left corner of each box, by index.
	Positions []Point
	// Margins holds, by index, the free width on each side of a box that is narrower than its column.
	Margins []float64
	// Routes holds the waypoints of each link, starting from the producer's right border. Each pair of waypoints is
	// one horizontal segment. The segments of a link that closes a cycle run from right to left.
	Routes map[Link][]Point
}

// ArrangeBoxes lays out each connected component of the graph of boxes and links, and packs the components together.
func ArrangeBoxes(boxes []Box, links []Link, gap Gap) Layout {
	var components []*component
	for _, vertices := range splitComponents(newVertices(boxes, links)) {
		components = append(components, arrangeComponent(vertices, gap))
	}
	result := Layout{
		Size:      packComponents(components, gap),
		Positions: make([]Point, len(boxes)),
		Margins:   make([]float64, len(boxes)),
		Routes:    map[Link][]Point{},
	}
	for _, component := range components {
		for _, vertex := range component.vertices {
			column := component.columns[vertex.columnIndex]
			margin := (column.width - vertex.Width) / 2
			result.Margins[vertex.index] = margin
			result.Positions[vertex.index] = Point{
				X: component.origin.X + column.x + margin,
				Y: component.origin.Y + vertex.centerY - vertex.Height/2,
			}
			for _, producer := range vertex.producers {
				result.Routes[Link{From: vertex.index, To: producer.index}] = component.listWaypoints(producer, vertex)
			}
		}
	}
	return result
}

// vertex is a box of the input, or a lane. A lane is a dummy vertex that reserves the height at which all links from
// one producer cross a column.
type vertex struct {
	Box
	// index is the box's index in the input.
	index                int
	producers, consumers []*vertex
	// isDummy is true for a lane and for a port, which have no size.
	isDummy                bool
	hasComponent, isRanked bool

	// rank is the vertex's layer. A tall layer is split into several columns.
	rank        int
	columnIndex int
	centerY     float64
	// leftNeighbors and rightNeighbors are the linked vertices in the adjacent columns, lanes included.
	leftNeighbors, rightNeighbors []*vertex
	// lanes holds a producer's lanes, starting in the column after its own.
	lanes []*vertex
	// backwardLanes holds, by consumer, the lanes of a link that closes a cycle. They run from the producer's column
	// back to the consumer's.
	backwardLanes map[*vertex][]*vertex
}

// newVertices returns a vertex for each box. It ignores duplicate links, and links from a box to itself.
func newVertices(boxes []Box, links []Link) []*vertex {
	vertices := make([]*vertex, len(boxes))
	for i, box := range boxes {
		vertices[i] = &vertex{Box: box, index: i, isDummy: box.isPort()}
	}
	seen := map[Link]bool{}
	for _, link := range links {
		if link.From == link.To || seen[link] {
			continue
		}
		seen[link] = true
		consumer, producer := vertices[link.From], vertices[link.To]
		consumer.producers = append(consumer.producers, producer)
		producer.consumers = append(producer.consumers, consumer)
	}
	return vertices
}

// splitComponents returns the vertices of each connected component. All ports (the points at which links cross the
// layout's border) and the vertices connected to them count as one component, so that no other component is positioned
// between a port and the border.
func splitComponents(vertices []*vertex) [][]*vertex {
	var components [][]*vertex
	ports := slices.DeleteFunc(slices.Clone(vertices), func(vertex *vertex) bool { return !vertex.isPort() })
	if len(ports) > 0 {
		components = append(components, collectConnected(ports...))
	}
	for _, vertex := range vertices {
		if !vertex.hasComponent {
			components = append(components, collectConnected(vertex))
		}
	}
	return components
}

// collectConnected returns members and all vertices that are connected to them, sorted by index. It sets hasComponent
// on each returned vertex.
func collectConnected(members ...*vertex) []*vertex {
	for _, member := range members {
		member.hasComponent = true
	}
	for i := 0; i < len(members); i++ {
		for _, neighbor := range slices.Concat(members[i].producers, members[i].consumers) {
			if !neighbor.hasComponent {
				neighbor.hasComponent = true
				members = append(members, neighbor)
			}
		}
	}
	slices.SortFunc(members, func(left, right *vertex) int { return left.index - right.index })
	return members
}
