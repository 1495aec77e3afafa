package audit

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"slices"

	"github.com/sluice-ci/sluice/internal/changeset"
	"github.com/sluice-ci/sluice/internal/ledger"
)

const (
	indexSchema    = "sluice.report-index/v1"
	maxIndexedRuns = 500
)

// GetReportsDirectory returns the directory, below a bucket's prefix, to which the runs of projectName upload their
// reports. It is separate from the audit record, so that a plan's role needs no permission to write that record.
func GetReportsDirectory(projectName string) string { return "runs" + path.Clean("/"+projectName) }

// GetIndexPath returns the path of the [Index] of projectName, below a bucket's prefix.
func GetIndexPath(projectName string) string { return GetReportsDirectory(projectName) + "/index.json" }

// Index is the content of index.json, which lists a project's uploaded reports.
type Index struct {
	Schema string `json:"schema"`
	// Runs has the newest 500 runs, and the newest run of each Op, newest first.
	Runs []Run `json:"runs"`
	// Watched has the result of the last watch of each state, keyed by the state's location.
	Watched map[string]Watch `json:"watched"`
}

// Run describes one uploaded report.
type Run struct {
	Op      string           `json:"op"`
	Kind    string           `json:"kind"`
	At      Time             `json:"at"`
	Commit  string           `json:"commit"`
	Status  string           `json:"status"`
	Changes changeset.Counts `json:"changes"`
	JobURL  string           `json:"job_url,omitempty"`
	// Path is the report's directory, relative to that of the index.
	Path string `json:"path"`
}

// Watch is the result of a watch for one root. It is valid while the root's inputs and last ledger record still match
// Inputs and LastRecordID.
type Watch struct {
	At Time `json:"at"`
	// Differs means that the root's plan had changes.
	Differs bool             `json:"differs"`
	Changes changeset.Counts `json:"changes,omitzero"`
	JobURL  string           `json:"job_url,omitempty"`
	// Inputs is the fingerprint of the root's inputs.
	Inputs string `json:"inputs"`
	// LastRecordID is the ID of the last ledger record of the root's state.
	LastRecordID string `json:"turn,omitempty"`
}

// GetLastRecordID returns the ID of the last ledger record of the state at the location state, or "" if there is none.
// This is the value for [Watch.LastRecordID].
func GetLastRecordID(records *ledger.Ledger, state string) string {
	if last := records.StateHistory(state).Last; last != nil {
		return last.ID
	}
	return ""
}

// ParseIndex parses the content of an index.json. If content is nil, it returns an empty index.
func ParseIndex(content []byte) (*Index, error) {
	index := &Index{Schema: indexSchema}
	if content == nil {
		return index, nil
	}
	if err := json.Unmarshal(content, index); err != nil {
		return nil, fmt.Errorf("parsing the report index: %w; delete the file, and the next run creates it again", err)
	}
	if index.Schema != indexSchema {
		return nil, fmt.Errorf("the report index has the schema %q, expected %q; "+
			"if a newer sluice wrote it, upgrade sluice", index.Schema, indexSchema)
	}
	return index, nil
}

// Add records run and its watch results in the index. x.Runs keeps only the newest maxIndexedRuns runs, plus the newest
// run of each Op. Each of watches is stored in x.Watched, unless a newer result for the same state is already there.
// Add is idempotent.
func (x *Index) Add(run Run, watches map[string]Watch) {
	runs := slices.DeleteFunc(x.Runs, func(other Run) bool { return other.Path == run.Path })
	runs = slices.Insert(runs, 0, run)
	slices.SortStableFunc(runs, func(a, b Run) int { return cmp.Compare(b.At, a.At) })
	x.Runs = nil
	isOpListed := map[string]bool{}
	for i, candidate := range runs {
		if i < maxIndexedRuns || !isOpListed[candidate.Op] {
			x.Runs = append(x.Runs, candidate)
			isOpListed[candidate.Op] = true
		}
	}
	if x.Watched == nil {
		x.Watched = map[string]Watch{}
	}
	for state, watch := range watches {
		if watch.At >= x.Watched[state].At {
			x.Watched[state] = watch
		}
	}
}
