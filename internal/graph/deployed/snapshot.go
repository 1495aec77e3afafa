package deployed

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sluice-ci/sluice/internal/graph"
)

// SnapshotFile is the path of the newest snapshot on the ledger branch. The branch's history holds the earlier ones.
const SnapshotFile = "_snapshots/estate.jsonl"

// snapshotVersion is the version of the stored format of [RootRecord].
const snapshotVersion = 1

// Snapshot holds the IDs of the resources that were deployed at one time, and no other attribute.
type Snapshot []RootRecord

// RootRecord is the line of one root in [SnapshotFile].
type RootRecord struct {
	Version   int       `json:"version"`
	Root      string    `json:"root"`
	Workspace string    `json:"workspace,omitempty"`
	At        time.Time `json:"at"`
	// Commit is the commit that was checked out.
	Commit string `json:"commit"`
	// Unread means that the root's state could not be read.
	Unread    bool             `json:"unread,omitempty"`
	Resources []ResourceRecord `json:"resources"`
	// Edges holds the edges whose consumer is in Resources.
	Edges []graph.Edge `json:"edges"`
}

// ResourceRecord holds the fields of a [graph.Node] that identify a resource.
type ResourceRecord struct {
	ID         string `json:"id"`
	Kind       string `json:"kind"`
	Composite  string `json:"composite,omitempty"`
	PhysicalID string `json:"physicalId,omitempty"`
	// Instances is the value of [graph.AttrInstances].
	Instances map[string]string `json:"instances,omitempty"`
	Container string            `json:"container,omitempty"`
	Namespace string            `json:"namespace,omitempty"`
	// Unread means that it is unknown whether this declared resource was deployed.
	Unread bool `json:"unread,omitempty"`
}

// NewSnapshot returns the snapshot of g, which is the normalized and redacted result of [BuildGraph] for roots.
func NewSnapshot(g *graph.Graph, roots []Root, commit string, takenAt time.Time) Snapshot {
	snapshot := make(Snapshot, len(roots))
	recordsByRoot := map[string]*RootRecord{}
	for i, root := range roots {
		snapshot[i] = RootRecord{
			Version: snapshotVersion, Root: root.Name, Workspace: root.Workspace, At: takenAt, Commit: commit,
			Unread: root.ReadError != "", Resources: []ResourceRecord{}, Edges: []graph.Edge{},
		}
		recordsByRoot[root.Name] = &snapshot[i]
	}
	recordsByNodeID := map[string]*RootRecord{}
	for _, node := range g.Nodes {
		record := recordsByRoot[node.Stack]
		recordsByNodeID[node.ID] = record
		if !record.Unread {
			record.Resources = append(record.Resources, newResourceRecord(node))
		}
	}
	for _, edge := range g.Edges {
		record := recordsByNodeID[edge.From]
		record.Edges = append(record.Edges, edge)
	}
	return snapshot
}

func newResourceRecord(node graph.Node) ResourceRecord {
	instances, _ := node.Attrs[graph.AttrInstances].(map[string]string)
	return ResourceRecord{
		ID: node.ID, Kind: node.Kind, Composite: node.Composite, PhysicalID: node.PhysicalID, Instances: instances,
		Container: node.Container, Namespace: node.Namespace, Unread: node.Status == graph.StatusUnread,
	}
}

// ParseSnapshot parses the content of [SnapshotFile].
func ParseSnapshot(content []byte) (Snapshot, error) {
	var snapshot Snapshot
	for i, line := range bytes.Split(content, []byte("\n")) {
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		var record RootRecord
		err := json.Unmarshal(line, &record)
		// Check the version before err, because a record of a later version can fail to decode, and the error should
		// then report the version.
		if record.Version > snapshotVersion {
			return nil, fmt.Errorf("%s:%d: the record has version %d, and this Sluice reads version %d; upgrade Sluice",
				SnapshotFile, i+1, record.Version, snapshotVersion)
		}
		if err != nil || record.Version < 1 || record.Root == "" {
			return nil, fmt.Errorf(`%s:%d: the line is not a root's record; `+
				`run "sluice snapshot" without --env to replace the file`, SnapshotFile, i+1)
		}
		snapshot = append(snapshot, record)
	}
	return snapshot, nil
}

// Encode returns the content of [SnapshotFile]: one line of JSON for each root, sorted by name.
func (s Snapshot) Encode() []byte {
	var content bytes.Buffer
	encoder := json.NewEncoder(&content)
	compareNames := func(left, right RootRecord) int { return strings.Compare(left.Root, right.Root) }
	for _, record := range slices.SortedFunc(slices.Values(s), compareNames) {
		_ = encoder.Encode(record) // A RootRecord holds nothing that Encode rejects.
	}
	return content.Bytes()
}

// BuildGraph returns the graph that s was taken from, without attributes and dangling references.
func (s Snapshot) BuildGraph() *graph.Graph {
	result := &graph.Graph{}
	for _, record := range s {
		if record.Unread {
			const reason = "the state could not be read when the snapshot was taken"
			result.Nodes = append(result.Nodes, graph.NewUnreadRootNode(record.Root, reason))
		}
		for _, resource := range record.Resources {
			result.Nodes = append(result.Nodes, resource.toNode(record.Root))
		}
		result.Edges = append(result.Edges, record.Edges...)
	}
	return result
}

func (r ResourceRecord) toNode(rootName string) graph.Node {
	node := graph.Node{
		ID: r.ID, Kind: r.Kind, Language: graph.LanguageTerraform, Stack: rootName,
		Composite: r.Composite, PhysicalID: r.PhysicalID, Container: r.Container, Namespace: r.Namespace,
	}
	if r.Unread {
		node.MarkUnread("the resource could not be looked up when the snapshot was taken")
	}
	if r.Instances != nil {
		node.SetAttribute(graph.AttrInstances, r.Instances)
	}
	return node
}
