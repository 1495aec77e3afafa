package executor

import (
	"context"
	"fmt"
	"time"

	"github.com/sluice-ci/sluice/internal/gate"
	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/ops/result"
)

// Store is the ledger at origin.
type Store interface {
	UpdateLifecycle(ctx context.Context, decide ledger.UpdateFunc) (*ledger.Ledger, error)
	GetCached() *ledger.Ledger
}

// Source decides whether the run's commit may still change a target.
type Source interface {
	// FindSuperseded returns, by subject, the reason for each of targets that a newer commit must change instead.
	FindSuperseded(
		ctx context.Context, l *ledger.Ledger, rules gate.Rules, targets []Target,
	) (map[ledger.Subject]string, error)
}

// WorkTreeSource is the [Source] for a change that belongs to no commit, and that no commit supersedes.
type WorkTreeSource struct{}

// FindSuperseded returns nothing.
func (WorkTreeSource) FindSuperseded(
	context.Context, *ledger.Ledger, gate.Rules, []Target,
) (map[ledger.Subject]string, error) {
	return nil, nil
}

// ApprovalSource finds and verifies approvals.
type ApprovalSource interface {
	// CollectEvidence returns the approvals that may count for the plans of input.
	CollectEvidence(ctx context.Context, l *ledger.Ledger, rules gate.Rules, input gate.Input) (Evidence, error)
	// FindAuthors returns the people behind the change to subject, if rules exclude them from approving it.
	FindAuthors(ctx context.Context, l *ledger.Ledger, rules gate.Rules, subject ledger.Subject) (gate.Authors, error)
	// FormatApproveCommand returns the command line that approves or overrides request.
	FormatApproveCommand(request *ledger.Record) string
}

// Evidence is the result of [ApprovalSource.CollectEvidence].
type Evidence struct {
	Approvals []gate.Approval
	// Notes explain why other approvals were excluded.
	Notes []string
	// ListMissingRecords returns the records that l lacks for the approvals with these evidence IDs.
	ListMissingRecords func(l *ledger.Ledger, evidenceIDs []string) []ledger.Record
}

// Monitor supplies the facts about an unfinished apply that the ledger does not have.
type Monitor interface {
	IsRunActive(ctx context.Context, record *ledger.Record) (isActive, isKnown bool)
	// LoadHistory returns the history of subject in l. It also sets Unsaved if this machine has a recovery file for
	// subject that the ledger does not record.
	LoadHistory(l *ledger.Ledger, subject ledger.Subject) ledger.History
}

// Pool runs work for several roots concurrently. RunParallel calls work with each index of rootNames, and returns the
// indexes that it skipped because ctx was cancelled.
type Pool interface {
	RunParallel(ctx context.Context, activity string, rootNames []string, work func(index int)) (skipped []int)
}

// Config describes one run.
type Config struct {
	// Template has the fields that all records of the run share: the Op, the commit, the requester and the operation.
	Template ledger.Record
	// Gate describes the requests that the run writes.
	Gate Gate
	// Rules are the gate settings of the run's commit, and the active ones.
	Rules gate.Rules
	// Activity is the verb in the progress log, such as "applying".
	Activity string

	Store     Store
	Source    Source
	Approvals ApprovalSource
	Monitor   Monitor
	Pool      Pool
	// AddNotes receives the notes for the run's report.
	AddNotes func(notes ...string)
}

// Gate describes the gate at which a run's changes wait for approval.
type Gate struct {
	Name, Description string
	// Timeout is the lifetime of a request.
	Timeout time.Duration
	// Repository is the identity that a signed approval names.
	Repository string
	// Scope is stored in each request, so that a resumed run knows the states of its later waves.
	Scope []string
	// IsBypassed skips the checks and the gate. BypassReason is then written to each record.
	IsBypassed   bool
	BypassReason string
}

// Executor runs the operations of one run. It is not safe for concurrent use.
type Executor struct {
	config Config
	// ledger is the newest version that the run has read. It is not updated while changes execute in parallel.
	ledger     *ledger.Ledger
	amendments amendmentQueue
	settings   settingsState
	summary    Summary
	// isUnmanaged means that records are discarded.
	isUnmanaged bool
}

// Summary holds the facts about a whole run that are needed for its result, in addition to the state of each change.
type Summary struct {
	// OpenRequest is the newest request that the run waits for, or nil.
	OpenRequest *ledger.Record
	// HasPlanChanged means that a plan, or a settings change, differs from the one that was approved.
	HasPlanChanged bool
	// IsSuperseded means that a newer commit supersedes the run, or some of its targets.
	IsSuperseded bool
}

// New returns an executor that starts from the ledger that config.Store last read.
func New(config Config) *Executor {
	return &Executor{config: config, ledger: config.Store.GetCached()}
}

// NewUnmanaged returns an executor for roots that no pipeline manages. It has no gate, and records nothing.
func NewUnmanaged(pool Pool, monitor Monitor, activity string) *Executor {
	e := New(Config{
		Gate: Gate{IsBypassed: true}, Activity: activity,
		Store: discardStore{}, Source: WorkTreeSource{}, Monitor: monitor, Pool: pool,
	})
	e.isUnmanaged = true
	return e
}

// discardStore is a ledger that stays empty.
type discardStore struct{}

func (discardStore) GetCached() *ledger.Ledger { return ledger.New() }

func (discardStore) UpdateLifecycle(_ context.Context, decide ledger.UpdateFunc) (*ledger.Ledger, error) {
	empty := ledger.New()
	_, err := decide(empty)
	return empty, err
}

// GetLedger returns the ledger as of the executor's last completed stage.
func (e *Executor) GetLedger() *ledger.Ledger { return e.ledger }

// GetRules returns the rules that the gate applies.
func (e *Executor) GetRules() gate.Rules { return e.config.Rules }

// GetSummary returns the summary of all stages so far.
func (e *Executor) GetSummary() Summary { return e.summary }

// Run proposes, authorizes and executes operation, and returns a change for each of its targets. A target that waits,
// fails or is refused is not an error.
func (e *Executor) Run(ctx context.Context, operation Operation) ([]*Change, error) {
	changes, err := e.Propose(ctx, operation)
	if err != nil {
		return changes, err
	}
	if err := e.Authorize(ctx, changes); err != nil {
		return changes, err
	}
	e.Execute(ctx, changes)
	return changes, nil
}

// Propose calls operation.Propose for the targets that are not blocked, refused or superseded. It returns a change for
// every target of operation, including those that were not proposed.
func (e *Executor) Propose(ctx context.Context, operation Operation) ([]*Change, error) {
	var changes []*Change
	for _, target := range operation.ListTargets() {
		change := &Change{proposal: Proposal{Target: target}, operation: operation}
		e.checkExclusiveSubjects(ctx, change)
		changes = append(changes, change)
	}
	if err := e.dropSuperseded(ctx, changes); err != nil {
		return changes, err
	}
	admitted := map[ledger.Subject]*Change{}
	var targets []Target
	for _, change := range selectChanges(changes, Proposed) {
		change.state, change.basis = Omitted, e.ledger
		admitted[change.GetTarget().Subject] = change
		targets = append(targets, change.GetTarget())
	}
	if len(targets) == 0 {
		return changes, nil
	}
	proposals, err := operation.Propose(ctx, e.ledger, targets)
	if err != nil {
		return changes, err
	}
	for _, proposal := range proposals {
		change := admitted[proposal.Target.Subject]
		change.state, change.proposal = Proposed, proposal
	}
	return changes, nil
}

// Authorize decides which changes may execute. It evaluates the policy checks and the gate for each item of changes
// whose state is [Proposed], and ignores the other items. A change that may execute becomes [Approved], and a change
// that may not gets a final state. If the gate is bypassed, Authorize evaluates nothing, and approves every proposed
// change whose proposal did not fail.
func (e *Executor) Authorize(ctx context.Context, changes []*Change) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if e.config.Gate.IsBypassed {
		for _, change := range selectChanges(changes, Proposed) {
			change.state = Approved
			if change.proposal.Effect == ProposalFailed {
				change.state = Failed
			}
		}
		return nil
	}
	// Another commit may have been merged during planning, so dropSuperseded checks the branch again.
	stages := []func(context.Context, []*Change) error{
		e.dropSuperseded, e.resolveUngated, e.enforceChecks, e.evaluateWaveGate,
	}
	for _, runStage := range stages {
		remaining := selectChanges(changes, Proposed)
		if len(remaining) == 0 {
			break
		}
		if err := runStage(ctx, remaining); err != nil {
			return err
		}
	}
	return nil
}

// Execute runs the [Approved] changes in parallel. For each change it writes a started record first, and the operation
// writes a finished record afterwards.
func (e *Executor) Execute(ctx context.Context, changes []*Change) {
	approved := selectChanges(changes, Approved)
	rootNames := make([]string, len(approved))
	for i, change := range approved {
		rootNames[i] = change.GetTarget().RootName
	}
	execute := func(index int) { e.executeChange(ctx, approved[index]) }
	for _, index := range e.config.Pool.RunParallel(ctx, e.config.Activity, rootNames, execute) {
		note := fmt.Sprintf("The run was cancelled before %s this root.", e.config.Activity)
		approved[index].stopWithStatus(Failed, result.RootCancelled, note)
	}
	e.ledger = e.config.Store.GetCached()
}
