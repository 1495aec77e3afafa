package result

import (
	"fmt"
	"strings"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/changeset"
	"github.com/sluice-ci/sluice/ops/spec"
)

// Report holds the data about a run from which its comment and its step summary are rendered. Shards exchange it as
// JSON.
type Report struct {
	Op      string        `json:"op"`
	Commit  string        `json:"commit,omitempty"`
	RunURL  string        `json:"run_url,omitempty"`
	Forge   forge.Kind    `json:"forge,omitempty"`
	Detail  spec.Detail   `json:"detail,omitempty"`
	Roots   []Root        `json:"roots"`
	Removed []RemovedRoot `json:"removed,omitempty"`
	// GatePrediction states whether the apply after the merge will wait for an approval.
	GatePrediction string `json:"gate,omitempty"`
	// SkipReason explains why nothing was planned, for example because the pull request is from a fork.
	SkipReason string   `json:"not_planned,omitempty"`
	Notes      []string `json:"notes,omitempty"`
}

// Root is one root's entry in a [Report].
type Root struct {
	Name      string   `json:"name"`
	Wave      int      `json:"wave"`
	DependsOn []string `json:"depends_on,omitempty"`
	// Reasons explain why the root was selected.
	Reasons []string   `json:"why,omitempty"`
	Status  RootStatus `json:"status"`
	Digest  string     `json:"digest,omitempty"`
	Counts  Counts     `json:"counts"`
	Changes []Change   `json:"changes,omitempty"`
	// Text is the engine's diff.
	Text   string       `json:"text,omitempty"`
	Errors []Diagnostic `json:"errors,omitempty"`
	// FailedChecks are the failed assertions of check blocks. They do not change Status.
	FailedChecks []Diagnostic `json:"failed_checks,omitempty"`
	Note         string       `json:"note,omitempty"`
	// HasDrift is set by a watch whose refresh found that a resource changed outside the engine.
	HasDrift bool `json:"has_drift,omitempty"`
	// IsReplanned means that an upstream root's outputs change, so this root is planned again after the merge.
	IsReplanned bool `json:"replanned,omitempty"`
	// UsesMockOutputs means that the plan read a Terragrunt dependency's mock outputs.
	UsesMockOutputs bool `json:"preview,omitempty"`
	// Unstable lists the changed attributes that the digest leaves out.
	Unstable []string  `json:"unstable,omitempty"`
	Findings []Finding `json:"policy,omitempty"`
	// OtherPullRequests are the numbers of the other open pull requests that change the root.
	OtherPullRequests []int `json:"other_pulls,omitempty"`
	// Refusal and Ownership are as in [RootSummary].
	Refusal   string     `json:"refusal,omitempty"`
	Ownership *Ownership `json:"ownership,omitempty"`
}

// Change is a planned change to one resource or output, without its values.
type Change = changeset.Change

// Action is what a [Change] does, such as create or replace.
type Action = changeset.Action

// HasFinding reports whether a watch has anything to report for the root: a difference, an error or a failed check.
func (r Root) HasFinding() bool {
	return r.Status != RootUnchanged && r.Status != RootExcluded || len(r.FailedChecks) > 0
}

// RootStatus is the outcome of a run for one root.
type RootStatus string

// The statuses after a plan.
const (
	RootUnchanged RootStatus = "unchanged"
	RootChanged   RootStatus = "changed"
	RootFailed    RootStatus = "failed"
	// RootDeferred cannot be planned until an upstream root has been applied.
	RootDeferred RootStatus = "deferred"
	// RootExcluded is a Terragrunt unit that its own configuration excludes. Root.Note gives the reason.
	RootExcluded RootStatus = "excluded"
)

// The statuses that a watch gives to a root whose plan has changes.
const (
	RootDrifted RootStatus = "drifted"
	// RootOutOfDate has merged changes that are not applied yet.
	RootOutOfDate RootStatus = "owed"
)

// The statuses after an apply.
const (
	RootApplied RootStatus = "applied"
	// RootWaiting waits for an approval, and RootBlocked for another root or another run.
	RootWaiting    RootStatus = "waiting"
	RootBlocked    RootStatus = "blocked"
	RootSuperseded RootStatus = "superseded"
	RootRefused    RootStatus = "refused"
	RootCancelled  RootStatus = "cancelled"
)

// Diagnostic is an error or a failed check block.
type Diagnostic struct {
	Summary string `json:"summary"`
	File    string `json:"file,omitempty"`
	Line    int    `json:"line,omitempty"`
	// Address is the resource instance or the check block concerned, where the engine names one.
	Address string `json:"address,omitempty"`
	// QuotesValues is true if Summary and Detail come from the engine, and so can contain a secret value. Redaction
	// removes such values, and clears QuotesValues and Detail. Both are therefore zero in every result that package ops
	// returns.
	QuotesValues bool   `json:"-"`
	Detail       string `json:"-"`
}

// FormatMessage returns the summary, followed by the address.
func (d Diagnostic) FormatMessage() string {
	if d.Address == "" {
		return d.Summary
	}
	return strings.TrimSpace(d.Summary + " (" + d.Address + ")")
}

// FormatLine returns d as "FILE:LINE: MESSAGE", or only the message if d has no file.
func (d Diagnostic) FormatLine() string {
	if d.File == "" {
		return d.FormatMessage()
	}
	return fmt.Sprintf("%s:%d: %s", d.File, d.Line, d.FormatMessage())
}

// Finding is a warning or a denial from a check of the plan, such as the policy.
type Finding struct {
	Rule     string `json:"rule"`
	Message  string `json:"message"`
	IsDenial bool   `json:"denied,omitempty"`
}
