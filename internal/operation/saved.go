package operation

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/sluice-ci/sluice/internal/checkout"
	"github.com/sluice-ci/sluice/internal/engine"
	"github.com/sluice-ci/sluice/internal/executor"
	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/internal/recovery"
	"github.com/sluice-ci/sluice/internal/runner"
	"github.com/sluice-ci/sluice/internal/savedplan"
	"github.com/sluice-ci/sluice/internal/status"
	"github.com/sluice-ci/sluice/internal/textutil"
	"github.com/sluice-ci/sluice/internal/usage"
	"github.com/sluice-ci/sluice/ops/result"
	"github.com/sluice-ci/sluice/ops/spec"
)

// SavedPlanOptions configure [ApplySavedPlan].
type SavedPlanOptions struct {
	// Destroy must be set for a destroy plan, and for no other.
	Destroy bool
	// BreakGlass, if not "", bypasses a managed root's gate and policy. It is the reason that the ledger records.
	BreakGlass string
}

// ApplySavedPlan applies the saved plan with the run ID id. It refuses a plan that was already applied, or whose inputs
// have changed. It never makes a new plan.
func ApplySavedPlan(
	ctx context.Context, project *checkout.Project, id string, options SavedPlanOptions,
) (outcome *result.Run, err error) {
	saved, err := status.OpenSavedPlan(project, id)
	if err != nil {
		return nil, err
	}
	if options.BreakGlass != "" && strings.TrimSpace(options.BreakGlass) == "" {
		return nil, usage.Errorf("--break-glass needs a reason")
	}
	session, isManaged, err := newManualSession(ctx, project, saved.Root, saved.Intent)
	if err != nil {
		return nil, err
	}
	defer session.Close(&err)
	session.RunID = saved.ID

	apply := &savedApply{session: session, saved: saved, options: options, isManaged: isManaged}
	if err = apply.claimPlan(); err == nil {
		outcome, err = apply.applyClaimedPlan(ctx)
		if reason, isRefused := errors.AsType[refusalError](err); isRefused {
			// Ignore the error, because the plan is refused whether or not the event is stored.
			_ = saved.AppendEvent(savedplan.Refused, string(reason))
		}
	}
	if reason, isRefused := errors.AsType[refusalError](err); isRefused {
		outcome, err = summarizeStatus(session, saved.Root, result.RootRefused, string(reason)), nil
	}
	if outcome == nil {
		return nil, err
	}
	outcome.Op, outcome.RunID = string(apply.getKind()), saved.ID
	if outcome.Status == result.Gated {
		outcome.NextCommand = status.FormatApplyCommand(saved)
	}
	return outcome, err
}

// savedApply is the apply of one saved plan.
type savedApply struct {
	session   *runner.Session
	saved     *savedplan.Run
	options   SavedPlanOptions
	isManaged bool
}

func (a *savedApply) getKind() ledger.OperationKind {
	if a.saved.Intent.Destroy {
		return ledger.OperationDestroy
	}
	return ledger.OperationApply
}

// claimPlan takes this machine's lock on the root, and checks that the plan has not been used.
func (a *savedApply) claimPlan() error {
	saved := a.saved
	if saved.Intent.Destroy != a.options.Destroy {
		return newRefusal("This plan is for another command: %s", status.FormatApplyCommand(saved))
	}
	release, err := a.session.GetRunStore().LockRoot(saved.Project, saved.State)
	if errors.Is(err, savedplan.ErrLocked) {
		return newRefusal("This root is held by another apply on this machine. " +
			"Run this again once that apply has ended.")
	}
	if err != nil {
		return err
	}
	a.session.AddCleanup(release)
	_, state, err := saved.ReadEvents()
	if err != nil {
		return newRefusal("%v.", err)
	}
	if state != savedplan.Planned {
		return newRefusal("This saved plan cannot be applied. "+
			"A plan is applied once, and this run has the status %s. See: sluice doctor run %s",
			state, saved.ID)
	}
	return a.session.AcquireRunLock()
}

// applyClaimedPlan verifies and applies the saved plan, and returns the command's result. claimPlan must have
// succeeded. After a successful apply it deletes the run directory's files that hold secrets.
func (a *savedApply) applyClaimedPlan(ctx context.Context) (*result.Run, error) {
	verified, err := verifySavedPlan(ctx, a.session, a.saved)
	if err != nil {
		return nil, err
	}
	task, enginePlan, err := verified.restoreTask(ctx, a.session)
	if err != nil {
		return nil, err
	}
	if !a.isManaged && enginePlan.Changed {
		if a.isManaged, err = a.isManagedInLedger(ctx); err != nil {
			return nil, err
		}
	}
	operation := &planOperation{
		taskSet: newTaskSet([]*runner.Task{task}, ledger.StateSubject),
		session: a.session,
		saved:   a.saved,
	}
	applyPlan := a.applyUnmanaged
	if a.isManaged && enginePlan.Changed {
		applyPlan = a.applyManaged
	}
	outcome, changes, err := applyPlan(ctx, operation, enginePlan)
	if len(changes) > 0 && changes[0].GetState() == executor.Executed {
		// Delete these files, because they hold secrets and are no longer needed.
		for _, name := range []string{savedplan.PlanFile, savedplan.InputsFile, savedplan.FilesArchive} {
			err = errors.Join(err, os.RemoveAll(a.saved.GetPath(name)))
		}
	}
	return outcome, err
}

// isManagedInLedger reports whether the ledger shows that an Op manages the root, although this checkout's sluice.yml,
// which may be outdated or edited, has no such Op. If so, it sets the session's Op name. That Op's gate settings are
// unknown here, so it returns an error for a managed root unless BreakGlass is set.
func (a *savedApply) isManagedInLedger(ctx context.Context) (bool, error) {
	isBreakGlass := a.options.BreakGlass != ""
	l, err := a.session.Project.LoadLedger(ctx)
	if err != nil && !isBreakGlass {
		return false, fmt.Errorf("%w\nSo it is not known whether a pipeline manages %s. "+
			"If none does, add --break-glass REASON", err, a.saved.Root)
	}
	last := l.StateHistory(a.saved.State).Last
	switch {
	case last == nil || last.Result == ledger.Abandoned:
		return false, nil
	case !isBreakGlass:
		return false, usage.Errorf("the ledger shows that the Op %s manages %s, and this checkout has no such Op; "+
			"run git pull, or add --break-glass REASON", last.Op, a.saved.Root)
	}
	a.session.Op.Name = last.Op
	return true, nil
}

// applyUnmanaged executes operation without a gate and without ledger records, and returns the command's result and the
// executor's changes. It refuses the root if this machine has a recovery file from an earlier apply of it.
func (a *savedApply) applyUnmanaged(
	ctx context.Context, operation *planOperation, enginePlan *engine.Plan,
) (*result.Run, []*executor.Change, error) {
	project, task := a.session.Project, operation.tasks[0]
	operation.planTasks = func(ctx context.Context, tasks []*runner.Task) ([]*runner.Task, error) {
		if err := task.AnalyzePlan(ctx, enginePlan); err != nil {
			return nil, err
		}
		recoveryDir, _ := runner.CollectAbandonedStates(project)
		files := recovery.FindPlain(recoveryDir, project.GetDirectory(), task.Root.State)
		if len(files) == 0 {
			return tasks, nil
		}
		task.SetStatus(result.RootRefused, fmt.Sprintf("The state of an earlier apply is not in the backend. "+
			"Run `sluice recover %s`, or delete that file once you have imported its resources.",
			textutil.QuoteShellWord(files[0])))
		return nil, nil
	}
	changes, err := newUnmanagedExecutor(a.session, a.getKind()).Run(ctx, operation)
	if err != nil {
		return nil, nil, err
	}
	return summarizeTask(a.session, task), changes, nil
}

// applyManaged executes operation for a root that an Op manages, and returns the command's result and the executor's
// changes. It enforces the Op's root order, policy and gate, unless BreakGlass is set.
func (a *savedApply) applyManaged(
	ctx context.Context, operation *planOperation, enginePlan *engine.Plan,
) (*result.Run, []*executor.Change, error) {
	task := operation.tasks[0]
	run, err := a.openManagedRun(ctx)
	if err != nil {
		return nil, nil, err
	}
	if err := checkNotStale(run.getLedger(), a.session.WorkTree.Snapshot.Set, task.Root, a.saved); err != nil {
		return nil, nil, err
	}
	operation.run, run.reportedTasks = run, []*runner.Task{task}
	operation.planTasks = func(ctx context.Context, tasks []*runner.Task) ([]*runner.Task, error) {
		if isInOrder, err := run.checkApplyOrder(ctx, task); !isInOrder || err != nil {
			return nil, err
		}
		return tasks, task.AnalyzePlan(ctx, enginePlan)
	}
	var source executor.Source = executor.WorkTreeSource{}
	if !run.gate.IsBypassed {
		source = run.newBranchSource()
	}
	run.startExecutor(ctx, source)
	changes, err := run.executor.Run(ctx, operation)
	if err != nil {
		return nil, nil, err
	}
	return run.buildResult(), changes, nil
}

// openManagedRun opens a run with the gate for manual applies, or with a bypassed gate if BreakGlass is set.
func (a *savedApply) openManagedRun(ctx context.Context) (*Run, error) {
	runGate := executor.Gate{Name: spec.ManualGate}
	if reason := a.options.BreakGlass; reason != "" {
		runGate = executor.Gate{Name: ledger.BreakGlass, IsBypassed: true, BypassReason: a.session.Masks.Redact(reason)}
	}
	run, err := openManualRun(ctx, a.session, a.getKind(), runGate)
	if usage.IsError(err) {
		return nil, usage.Errorf("%w\nThe Op %s manages %s. To bypass its gate, with a record in the ledger, "+
			"add --break-glass REASON.", err, a.session.Op.Name, a.saved.Root)
	}
	return run, err
}

// checkApplyOrder reports whether task may be applied now. If task must wait for an upstream root or a canary, it marks
// the task as blocked and returns false. For a destroy of the whole root, it returns an error if another root depends
// on that root. Break-glass skips both checks.
func (r *Run) checkApplyOrder(ctx context.Context, task *runner.Task) (bool, error) {
	if r.gate.IsBypassed {
		return true, nil
	}
	tasks := []*runner.Task{task}
	if intent := r.session.Intent; intent.Destroy && !intent.IsPartial() {
		return true, r.checkDependents(tasks)
	}
	if err := r.loadBranchHistory(ctx); err != nil {
		return false, err
	}
	return len(r.filterBlocked(tasks)) > 0, nil
}
