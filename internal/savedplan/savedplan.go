// Package savedplan stores reviewed plans on the user's machine. Each plan, with the history of its apply, is a run: a
// directory that only its owner can read.
//
// A run is created atomically. Its events are only appended, and a failed write loses no earlier event. Its state is
// derived from the kinds of its events and from whether a process holds its lock, never from a message.
package savedplan

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/sluice-ci/sluice/internal/engine"
	"github.com/sluice-ci/sluice/internal/runner/workdir"
)

// Version is the version of the format of a run's files. A run of version 1 has no FilesArchive and no LedgerPosition.
const Version = 2

// The files in a run's directory.
const (
	// RecordFile holds the [Record].
	RecordFile = "record.json"
	// SummaryFile holds the counts of the planned changes.
	SummaryFile = "summary.json"
	// PlanFile is the engine's binary plan.
	PlanFile = "plan.tfplan"
	// InputsFile holds the engine's rendering of the plan, and the values that the apply must be given again.
	InputsFile = "inputs.json"
	// EventsFile holds one [Event] on each line.
	EventsFile = "events.jsonl"
	// FilesArchive is the root's working directory, as its plan left it.
	FilesArchive = "files.tar"
	// LogFile is the engine's unredacted output.
	LogFile = "engine.log"
)

// idTimeLayout is the format of the UTC time with which a run ID starts.
const idTimeLayout = "20060102-150405-"

// Record describes the inputs from which a plan was made.
type Record struct {
	Version int       `json:"version"`
	ID      string    `json:"id"`
	Created time.Time `json:"created"`
	// Project is the directory of sluice.yml, or the top of a checkout that has none.
	Project string `json:"project"`
	// Root, Dir and State are the root's name, its directory and the location of its state.
	Root   string        `json:"root"`
	Dir    string        `json:"dir"`
	State  string        `json:"state"`
	Commit string        `json:"commit,omitempty"`
	Intent engine.Intent `json:"intent"`
	// Changed is false for a plan with nothing to apply.
	Changed bool `json:"changed"`
	// WorkingDirectory is the ID of the directory in FilesArchive. It is empty for a plan made in the checkout itself.
	WorkingDirectory string `json:"working_directory,omitempty"`
	// ExternalFiles are the files that the plan wrote outside that directory.
	ExternalFiles []workdir.ExternalFile `json:"external_files,omitempty"`
	// LedgerPosition maps each state to the ID of its newest ledger record at the time of the plan. Only the kinds of
	// record that make a plan stale count.
	LedgerPosition map[string]string `json:"ledger_position,omitempty"`
	// Bindings maps the name of each input that must not change before the apply to its digest.
	Bindings map[string]string `json:"bindings"`
}

// Run is the directory of one saved plan.
type Run struct {
	Record
	store Store
	// recordDigest is the digest of RecordFile as [Store.Open] read it.
	recordDigest string
}

// GetPath returns the path of the run's file fileName, or of its directory if fileName is empty.
func (r *Run) GetPath(fileName string) string { return filepath.Join(r.store.Dir, r.ID, fileName) }

// Remove deletes the run's directory.
func (r *Run) Remove() error { return os.RemoveAll(r.GetPath("")) }

// NewID returns a run ID. IDs sort by their time of creation, and have a random suffix.
func NewID() string { return time.Now().UTC().Format(idTimeLayout) + strings.ToLower(rand.Text()[:8]) }

// isValidID reports whether name has the form of a run ID, and so is safe to use as a path element.
func isValidID(name string) bool {
	_, err := time.Parse(idTimeLayout, name[:min(len(name), len(idTimeLayout))])
	return err == nil && !strings.ContainsAny(name, `./\`)
}

// ComputeStreamDigest returns the SHA-256 of content in the format of [textutil.FormatSHA256], without holding the
// content in memory.
func ComputeStreamDigest(content io.Reader) (string, error) {
	hash := sha256.New()
	_, err := io.Copy(hash, content)
	return fmt.Sprintf("sha256:%x", hash.Sum(nil)), err
}
