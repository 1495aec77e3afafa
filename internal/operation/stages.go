package operation

import (
	"context"

	"github.com/sluice-ci/sluice/internal/checkout"
	"github.com/sluice-ci/sluice/internal/executor"
	"github.com/sluice-ci/sluice/internal/runner"
)

// The methods in this file expose the executor's stages separately, for an Op whose steps call them.

// GetCommit returns the roots of the commit that the run applies.
func (r *Run) GetCommit() checkout.Snapshot { return r.commit }

// ProposeRoot plans the root of task. It returns nil if the root is blocked, superseded or refused.
func (r *Run) ProposeRoot(ctx context.Context, task *runner.Task) (*executor.Change, error) {
	changes, err := r.executor.Propose(ctx, r.newPlanOperation(r.filterBlocked([]*runner.Task{task})))
	if err != nil || len(changes) == 0 || changes[0].GetState() != executor.Proposed {
		return nil, err
	}
	return changes[0], nil
}

// Authorize evaluates the policy and the gate for changes, as one wave.
func (r *Run) Authorize(ctx context.Context, changes []*executor.Change) error {
	return r.executor.Authorize(ctx, changes)
}

// Execute applies change if it is approved.
func (r *Run) Execute(ctx context.Context, change *executor.Change) {
	r.executor.Execute(ctx, []*executor.Change{change})
}

// RecordStepsCompleted records that all of the Op's steps have succeeded at the run's commit.
func (r *Run) RecordStepsCompleted(ctx context.Context) error {
	return r.executor.RecordOpCompleted(ctx)
}
