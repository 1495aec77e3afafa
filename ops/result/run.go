// Package result holds the values that package ops returns, which are also what the commands print with --json.
//
// Every text in a result is redacted. The package does no I/O and makes no decisions.
package result

import (
	"slices"
	"time"

	"github.com/sluice-ci/sluice/internal/changeset"
	"github.com/sluice-ci/sluice/internal/engine/choudoufu"
	"github.com/sluice-ci/sluice/ops/spec"
)

// Version is the version of every result's JSON format.
const Version = 1

// Status is the outcome of a run.
type Status string

// The statuses of a run.
const (
	OK     Status = "ok"
	Failed Status = "failed"
	// Gated means that the run waits for an approval, or for another Op's apply.
	Gated Status = "gated"
	// Refused means that a plan changed after its approval, or that a newer commit supersedes the run.
	Refused Status = "refused"
)

// Counts is the number of changes of each kind in a plan.
type Counts = changeset.Counts

// Ownership counts the resources that match a choudoufu root's declarations but lack its tags.
type Ownership = choudoufu.AdoptionCounts

// Run is the result of running an Op, or a command that plans or applies one root.
type Run struct {
	Version int    `json:"version"`
	Op      string `json:"op"`
	Status  Status `json:"status"`
	// Superseded is true if Status is Refused but the user need not act, because a newer commit's run covers the same
	// roots.
	Superseded bool          `json:"superseded,omitempty"`
	Commit     string        `json:"commit,omitempty"`
	Roots      []RootSummary `json:"roots"`
	Removed    []RemovedRoot `json:"removed,omitempty"`
	// Gate is the approval request that the run waits for.
	Gate  *Request `json:"gate,omitempty"`
	Notes []string `json:"notes,omitempty"`
	// Outcomes are the values that an Op of kind steps publishes.
	Outcomes map[string]string `json:"outcomes,omitempty"`
	// RunID identifies a saved plan, and NextCommand is the command that applies it.
	RunID       string `json:"run_id,omitempty"`
	NextCommand string `json:"next,omitempty"`
	// Lock is the state lock that an unlock found.
	Lock *Lock `json:"lock,omitempty"`
	// Rollout and Audit are set by the Ops of those kinds.
	Rollout *Rollout `json:"rollout,omitempty"`
	Audit   *Audit   `json:"audit,omitempty"`

	// NoticeDue means that the Op's approval notices need an update.
	NoticeDue bool `json:"-"`
	// HasHookFailure means that a before or an after hook failed.
	HasHookFailure bool `json:"-"`
	// Kind selects the Markdown layout for Report.
	Kind spec.Kind `json:"-"`
	// Report has the diffs and diagnostics that Roots summarizes.
	Report Report `json:"-"`
}

// HasRootStatus reports whether any root of the run has one of statuses.
func (r *Run) HasRootStatus(statuses ...RootStatus) bool {
	return slices.ContainsFunc(r.Report.Roots, func(root Root) bool { return slices.Contains(statuses, root.Status) })
}

// RootSummary is what a run did with one root, without the diff.
type RootSummary struct {
	Name    string     `json:"name"`
	Status  RootStatus `json:"status"`
	Digest  string     `json:"digest"`
	Changes Counts     `json:"changes"`
	// Reasons explain why the root was selected.
	Reasons []string `json:"why,omitempty"`
	Note    string   `json:"note,omitempty"`
	// Errors are the positions and summaries of the engine's errors, and the policy's denials.
	Errors []string `json:"errors,omitempty"`
	// FailedChecks are the positions, messages and addresses of the failed check blocks. They do not fail the run.
	FailedChecks []string `json:"failed_checks,omitempty"`
	// Refusal is approval-mismatch or wrong-estate if choudoufu refused to apply the plan.
	Refusal string `json:"refusal,omitempty"`
	// Ownership is set for a choudoufu root by a watch or an adoption.
	Ownership *Ownership `json:"ownership,omitempty"`
}

// RemovedRoot is a root that was deleted from the repository. Its resources still exist.
type RemovedRoot struct {
	Name      string `json:"name"`
	State     string `json:"state"`
	RenamedTo string `json:"renamed_to,omitempty"`
}

// Lock is a state lock, as the backend describes it.
type Lock struct {
	ID        string    `json:"id"`
	Operation string    `json:"operation,omitempty"`
	Who       string    `json:"who,omitempty"`
	Created   time.Time `json:"created,omitzero"`
}
