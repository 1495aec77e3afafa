// Package executor runs the one sequence through which every change to infrastructure or state passes:
//
//	admit -> propose -> check -> authorize -> record the start -> execute -> record the result
//
// It guarantees that a change executes only if its own digest was approved, at most once for each approval, and only
// while its inputs are those that it was proposed on. It is the only package that writes pending, started and finished
// records. It runs no engine and calls no forge: an [Operation] and the interfaces of [Config] do that.
package executor

import (
	"context"
	"slices"

	"github.com/sluice-ci/sluice/internal/gate"
	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/ops/result"
)

// Operation is one kind of change to a set of targets, such as applying a wave of roots or releasing a state lock.
type Operation interface {
	// ListTargets returns what the operation would change.
	ListTargets() []Target
	// Propose computes the change to each of targets, which the executor has admitted based on the ledger l. It changes
	// nothing. It receives all targets in one call, because concurrent plans can interfere with each other. It may omit
	// a target from the result, and must then report the reason itself.
	Propose(ctx context.Context, l *ledger.Ledger, targets []Target) ([]Proposal, error)
	// ResolveEmpty decides how the executor treats a proposal whose effect is [NoChange] or [Excluded]. It must have no
	// side effects, because it is called again if another run writes the ledger first.
	ResolveEmpty(l *ledger.Ledger, proposal Proposal) Resolution
	// Prepare is the last step before the approval is consumed. An error fails the target, and consumes nothing.
	Prepare(proposal Proposal) error
	// Execute makes the change, reports its result to recorder and to the target's Reporter, and returns whether it
	// succeeded. It is called concurrently for different targets.
	Execute(ctx context.Context, proposal Proposal, recorder *Recorder) bool
}

// Target is one item that an operation changes, such as a root's state or that state's lock. It belongs to one root.
type Target struct {
	// Subject is the key under which the ledger stores the target's records and approvals.
	Subject ledger.Subject
	// RootName, State and Wave describe the root.
	RootName, State string
	Wave            int
	// Fingerprint is the hash of the root's inputs.
	Fingerprint string
	// IsRemoved means that the run's commit no longer has the root.
	IsRemoved bool
	// IsVolatile means that the root has an input which Fingerprint does not cover.
	IsVolatile       bool
	HasTeardownCheck bool
	// ExclusiveSubjects are the subjects that must have no active apply, and no unsaved state, for the target to be
	// admitted.
	ExclusiveSubjects []ledger.Subject
	// Reads are the roots whose states the proposal depends on. The proposal becomes stale when another run changes one
	// of those states.
	Reads    []StateRead
	Reporter Reporter
}

// StateRead names a state that a proposal depends on.
type StateRead struct{ RootName, State string }

// Reporter shows a target's progress to the user. The executor only writes to it.
type Reporter interface {
	// SetStatus replaces the status and the note.
	SetStatus(status result.RootStatus, note string)
	// MarkWaiting sets the status to waiting, and keeps the note.
	MarkWaiting()
	AddNote(sentence string)
	Fail(err error)
	LogStatus()
}

// Effect classifies what a proposal would do.
type Effect int

// The effects of a proposal.
const (
	// ProposalFailed means that the change could not be computed. The operation has reported why.
	ProposalFailed Effect = iota
	NoChange
	HasChanges
	// Excluded means that the root's own configuration excludes it from the operation.
	Excluded
)

// Proposal is the computed change to one target.
type Proposal struct {
	Target Target
	Effect Effect
	// Plan is what an approver sees. An approval covers its Digest and nothing else.
	Plan ledger.Planned
	// Location is where the engine found the state, or "".
	Location string
	// IsAlwaysGated requires an approval even where the Op's gate would not.
	IsAlwaysGated bool
	// Authors, if set, replaces the authors that [ApprovalSource.FindAuthors] would find.
	Authors *gate.Authors
	// DeniedBy lists the rules that deny the change. PolicyDigests are the digests of the evaluated rule sets. An
	// override is valid only for those digests.
	DeniedBy, PolicyDigests []string
	// SingleRecord, if set, supplies the Kind and the Lock of a record that is written instead of the started record.
	// That record also implies success, so a finished record follows only if Execute fails.
	SingleRecord *ledger.Record
}

// Resolution is how the executor treats a proposal that changes nothing.
type Resolution int

// The resolutions of an empty proposal.
const (
	// Ignore writes nothing.
	Ignore Resolution = iota
	// Record writes that the target is unchanged, or excluded, with no approval.
	Record
	// RequireGate treats the proposal like one with changes, because recording it has consequences.
	RequireGate
)

// State is the stage that a [Change] has reached.
type State int

// The states of a change. Every state except Proposed and Approved is final.
const (
	// Proposed is ready for [Executor.Authorize].
	Proposed State = iota
	// Approved is ready for [Executor.Execute].
	Approved
	// Blocked means that another run is changing the target.
	Blocked
	// Superseded is left to the run of a newer commit.
	Superseded
	// Omitted was left out by [Operation.Propose].
	Omitted
	// Unchanged and Skipped had the effects [NoChange] and [Excluded], and needed no gate.
	Unchanged
	Skipped
	// Waiting has an open approval request.
	Waiting
	// PlanChanged has a new request, because it differs from the plan that was approved.
	PlanChanged
	// Refused was not executed: it is stale, its approval was withdrawn, or a state is unsaved.
	Refused
	// Failed could not be proposed or executed, was denied by a check, or was cancelled.
	Failed
	Executed
)

// Change is one target's progress through the sequence. Only the executor advances it.
type Change struct {
	proposal  Proposal
	state     State
	operation Operation
	// basis is the ledger that the change was proposed on.
	basis *ledger.Ledger
	// passedGates are the inputs of the gates that approved the change. recordStart evaluates them again, against the
	// same version of the ledger to which it appends the started record.
	passedGates []gate.Input
}

// GetState returns the stage that the change has reached.
func (c *Change) GetState() State { return c.state }

// GetTarget returns the target that the change modifies.
func (c *Change) GetTarget() Target { return c.proposal.Target }

// GetBasis returns the ledger that the change was proposed on, or nil if it was not admitted.
func (c *Change) GetBasis() *ledger.Ledger { return c.basis }

// BlocksWave reports whether the change waits for an approval that blocks its whole wave. It returns false for a target
// whose previous apply was interrupted, because such a target blocks only its own dependents.
func (c *Change) BlocksWave() bool {
	isAtGate := c.state == Waiting || c.state == PlanChanged
	return isAtGate && !c.basis.History(c.GetTarget().Subject).IsUnfinished()
}

// stopWithStatus sets the change's state to state, which must be final, and shows status and note to the user.
func (c *Change) stopWithStatus(state State, status result.RootStatus, note string) {
	c.state = state
	c.GetTarget().Reporter.SetStatus(status, note)
}

func selectChanges(changes []*Change, state State) []*Change {
	return slices.DeleteFunc(slices.Clone(changes), func(change *Change) bool { return change.state != state })
}
