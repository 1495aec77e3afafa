package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sluice-ci/sluice/internal/engine/choudoufu"
)

// Apply applies plan and returns the engine's unredacted output. The plan must have been made by this root. lockTimeout
// is how long the engine waits for the state lock. A plan can be applied only once. If the engine exits 0 without
// reporting a completed apply, the error wraps [ErrSkipped].
//
// When ctx ends, Apply interrupts the engine and waits for it. The error then wraps ctx.Err(), unless the apply still
// succeeded. For a live root, the error is a [choudoufu.Refusal] if choudoufu, which plans again before each apply,
// refused the apply and changed nothing.
func (r *Root) Apply(ctx context.Context, plan *Plan, lockTimeout time.Duration) (output string, err error) {
	return r.ApplyWithHook(ctx, plan, lockTimeout, nil)
}

// ApplyWithHook applies plan as [Root.Apply] does, but first calls recordBase with a description of the current state.
// The caller can store that description, in order to recover the new state if Sluice is killed during the apply.
// recordBase may be nil. It is not called for a live root, which has no state.
func (r *Root) ApplyWithHook(
	ctx context.Context, plan *Plan, lockTimeout time.Duration, recordBase func(BaseState),
) (output string, err error) {
	switch {
	case plan.Mocked:
		return "", fmt.Errorf("root %q: the plan uses Terragrunt's mock outputs, so it is only a preview; "+
			"apply the root's dependencies and plan again", r.target.Name)
	case plan.root != r:
		return "", fmt.Errorf("root %q: the plan belongs to another root, or has been applied already; plan again",
			r.target.Name)
	}
	plan.root = nil // Mark the plan as used, so that a second apply fails the check above.
	if plan.set != nil {
		return r.applyPlanSet(ctx, plan.set)
	}

	before := r.capturePreApplyState(ctx, plan)
	if recordBase != nil && !r.IsLive() {
		recordBase(before.readBase())
	}
	result, err := r.runEngineForPlan(ctx, plan, buildApplyArgs(plan.path, lockTimeout))
	failure, isFailure := errors.AsType[*Failure](err)
	if !isFailure {
		return result.formatText(), err
	}
	if r.IsLive() && failure.exitCode == exitRefused {
		return failure.Output, cmp.Or(choudoufu.FindRefusal(string(result.stderr)), choudoufu.ApprovalMismatch)
	}
	return r.classifyFailedApply(before, failure, result)
}
