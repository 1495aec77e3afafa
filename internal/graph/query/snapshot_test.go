package query_test

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/sluice-ci/sluice/internal/graph/deployed"
	"github.com/sluice-ci/sluice/internal/graph/query"
	"github.com/sluice-ci/sluice/internal/testutil/testenv"
)

// The files in testdata/version1 were written by a53d2f6. estate.jsonl is the result of "sluice snapshot". The source
// in repository/ was then edited, and overlay.json is the output of "sluice graph --format ir --at latest --overlay".
func TestSnapshotOfVersion1OpensAndCompares(t *testing.T) {
	t.Parallel()
	content, err := os.ReadFile("testdata/version1/estate.jsonl")
	requireNoError(t, err)
	snapshot, err := deployed.ParseSnapshot(content)
	requireNoError(t, err)
	expectEqual(t, string(snapshot.Encode()), string(content))

	repository := testenv.NewCheckout(t, nil)
	requireNoError(t, os.CopyFS(repository.Dir, os.DirFS("testdata/version1/repository")))
	project := openProject(t, repository.Dir)
	commit, err := project.Ledger.WriteAttachment(t.Context(), deployed.SnapshotFile, "snapshot",
		func([]byte) ([]byte, error) { return content, nil })
	requireNoError(t, err)
	overlay := buildGraph(t, project, query.Options{At: "latest", Overlay: true, Detail: 2})

	expectedJSON, err := os.ReadFile("testdata/version1/overlay.json")
	requireNoError(t, err)
	expectEqual(t, overlay.Meta.Snapshot, commit)
	expectEqual(t, decodeComparableGraph(t, []byte(encodeJSON(t, overlay))), decodeComparableGraph(t, expectedJSON))
}

// decodeComparableGraph decodes graphJSON without its ledger commit, and without the wording of its read errors.
func decodeComparableGraph(t *testing.T, graphJSON []byte) map[string]any {
	t.Helper()
	var document map[string]any
	requireNoError(t, json.Unmarshal(graphJSON, &document))
	delete(document, "meta")
	for _, node := range document["nodes"].([]any) {
		delete(node.(map[string]any)["attrs"].(map[string]any), "_unobserved")
	}
	return document
}
