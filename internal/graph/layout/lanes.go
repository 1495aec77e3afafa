package layout

import "slices"

// maxLanesPerBox bounds the number of lanes in a component. The limit is this number times the component's box count.
// Once it is reached, a long link gets no lanes, and is drawn over any box between its ends.
const maxLanesPerBox = 40

// connectColumns records the two ends of each link as neighbors. If a link crosses columns, a lane (a dummy vertex that
// reserves space for the link) is inserted in each crossed column, and the ends are connected through those lanes.
func (c *component) connectColumns() {
	laneBudget := maxLanesPerBox * len(c.vertices)
	for _, producer := range c.vertices {
		for _, consumer := range producer.consumers {
			if consumer.columnIndex > producer.columnIndex {
				laneBudget -= c.connectForward(producer, consumer, laneBudget)
			} else {
				laneBudget -= c.connectBackward(producer, consumer, laneBudget)
			}
		}
	}
}

// connectForward connects producer to consumer, which is in a later column, and returns the number of lanes that it
// added. It extends producer.lanes up to the column before consumer. If that needs more than laneBudget new lanes, it
// adds none, and connects consumer to the last existing lane or to producer itself.
func (c *component) connectForward(producer, consumer *vertex, laneBudget int) int {
	crossedColumns := consumer.columnIndex - producer.columnIndex - 1
	newLaneCount := crossedColumns - len(producer.lanes)
	if newLaneCount < 0 || newLaneCount > laneBudget {
		newLaneCount = 0
	}
	for range newLaneCount {
		lane := c.addLane(producer.columnIndex + len(producer.lanes) + 1)
		connectNeighbors(producer.getLastLane(len(producer.lanes)), lane)
		producer.lanes = append(producer.lanes, lane)
	}
	connectNeighbors(producer.getLastLane(crossedColumns), consumer)
	return newLaneCount
}

// connectBackward adds the lanes for a link that closes a cycle, whose consumer is not to the right of its producer. It
// adds one lane (a dummy vertex) in every column from the consumer's column to the producer's, and returns the number
// of lanes added. If that number would exceed laneBudget, it adds none.
func (c *component) connectBackward(producer, consumer *vertex, laneBudget int) int {
	if producer.columnIndex-consumer.columnIndex+1 > laneBudget {
		return 0
	}
	lanes := []*vertex{c.addLane(producer.columnIndex)}
	for columnIndex := producer.columnIndex - 1; columnIndex >= consumer.columnIndex; columnIndex-- {
		lane := c.addLane(columnIndex)
		connectNeighbors(lane, lanes[len(lanes)-1])
		lanes = append(lanes, lane)
	}
	lanes[0].rightNeighbors = []*vertex{producer}
	lanes[len(lanes)-1].leftNeighbors = []*vertex{consumer}
	if producer.backwardLanes == nil {
		producer.backwardLanes = map[*vertex][]*vertex{}
	}
	producer.backwardLanes[consumer] = lanes
	return len(lanes)
}

func connectNeighbors(left, right *vertex) {
	left.rightNeighbors = append(left.rightNeighbors, right)
	right.leftNeighbors = append(right.leftNeighbors, left)
}

func (c *component) addLane(columnIndex int) *vertex {
	lane := &vertex{isDummy: true, columnIndex: columnIndex}
	c.columns[columnIndex].vertices = append(c.columns[columnIndex].vertices, lane)
	return lane
}

// getLastLane returns the rightmost of v's lanes (the dummy vertices of its outgoing links) that is at most columnCount
// columns to the right of v. It returns v itself if there is no such lane.
func (v *vertex) getLastLane(columnCount int) *vertex {
	laneCount := min(columnCount, len(v.lanes))
	if laneCount == 0 {
		return v
	}
	return v.lanes[laneCount-1]
}

// listWaypoints returns the route of the link from producer to consumer, in the form of [Layout.Routes].
func (c *component) listWaypoints(producer, consumer *vertex) []Point {
	isBackward := producer.columnIndex >= consumer.columnIndex
	lanes := producer.backwardLanes[consumer]
	if !isBackward {
		crossedColumns := consumer.columnIndex - producer.columnIndex - 1
		lanes = producer.lanes[:min(len(producer.lanes), crossedColumns)]
	}
	var waypoints []Point
	for _, lane := range lanes {
		column := c.columns[lane.columnIndex]
		start := Point{X: c.origin.X + column.x, Y: c.origin.Y + lane.centerY}
		segment := []Point{start, {X: start.X + column.width, Y: start.Y}}
		if isBackward {
			slices.Reverse(segment)
		}
		waypoints = append(waypoints, segment...)
	}
	return waypoints
}
