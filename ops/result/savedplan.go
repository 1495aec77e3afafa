package result

import (
	"time"

	"github.com/sluice-ci/sluice/internal/engine"
)

// Intent holds the options that change what a plan does. The zero Intent applies the configuration.
type Intent = engine.Intent

// SavedPlan describes a plan that "sluice plan" saved.
type SavedPlan struct {
	ID      string    `json:"id"`
	Root    string    `json:"root"`
	State   string    `json:"state"`
	Created time.Time `json:"created"`
	Intent  Intent    `json:"intent"`
	// Status is planned, started, succeeded, failed, teardown-failed or inspection-required.
	Status      string `json:"status"`
	NextCommand string `json:"next,omitempty"`
}

// SavedPlanLog is the history of a saved plan.
type SavedPlanLog struct {
	Version int       `json:"version"`
	Plan    SavedPlan `json:"run"`
	Events  []Event   `json:"events"`
}

// Event is one entry in a [SavedPlanLog].
type Event struct {
	// Version is the format version of the run directory that stores the event.
	Version int       `json:"version"`
	At      time.Time `json:"at"`
	Kind    string    `json:"kind"`
	Message string    `json:"message,omitempty"`
	// Record is the digest of the run directory's record. Only the first event has it.
	Record string `json:"record,omitempty"`
}

// PruneReport lists the IDs of the saved plans that a prune selected.
type PruneReport struct {
	Version int      `json:"version"`
	Removed []string `json:"removed"`
	// Retained lists the plans that were not removed, because they are being applied or need inspection.
	Retained []string `json:"kept"`
}
