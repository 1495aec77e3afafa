package deployed_test

import (
	"strings"
	"testing"
	"time"

	"github.com/sluice-ci/sluice/internal/graph"
	"github.com/sluice-ci/sluice/internal/graph/deployed"
)

func TestSnapshotRoundTripLosesOnlyAttributes(t *testing.T) {
	original, roots := buildTestGraph(t)
	snapshot, err := deployed.ParseSnapshot(deployed.NewSnapshot(original, roots, "c0ffee", time.Now()).Encode())
	requireNoError(t, err)
	restored := snapshot.BuildGraph()
	restored.Normalize()
	for _, node := range original.Nodes {
		clear(node.Attrs)
	}
	original.Dangling = nil
	expectEqual(t, restored, original)
}

func TestParseSnapshotRejectsInvalidLines(t *testing.T) {
	original, roots := buildTestGraph(t)
	validLines := string(deployed.NewSnapshot(original, roots, "c0ffee", time.Now()).Encode())
	for line, expected := range map[string]string{
		`{"version": 2, "root": []}`: "estate.jsonl:3: the record has version 2",
		"<<<<<<<":                    "estate.jsonl:3: the line is not",
	} {
		_, err := deployed.ParseSnapshot([]byte(validLines + line))
		if err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("line %s: the error is %v, expected %q", line, err, expected)
		}
	}
}

func TestSnapshotRecordsUnreadRootsAndResources(t *testing.T) {
	roots := []deployed.Root{
		{Name: "a", ReadError: "denied"},
		{Name: "b", Resources: []deployed.Resource{{Address: "aws_route.r", ReadError: "no tags"}}},
	}
	original := deployed.BuildGraph(roots, redactor)
	original.Normalize()
	restored := deployed.NewSnapshot(original, roots, "c0ffee", time.Now()).BuildGraph()
	expectEqual(t, restored.Nodes[0].Status, graph.StatusUnread)
	expectEqual(t, restored.Nodes[1].Status, graph.StatusUnread)
}
