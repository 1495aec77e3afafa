package operation

import (
	"context"
	"fmt"
	"time"

	"github.com/sluice-ci/sluice/internal/checkout"
	"github.com/sluice-ci/sluice/internal/engine"
	"github.com/sluice-ci/sluice/internal/executor"
	"github.com/sluice-ci/sluice/internal/gate"
	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/internal/roots"
	"github.com/sluice-ci/sluice/internal/runner"
	"github.com/sluice-ci/sluice/internal/status"
	"github.com/sluice-ci/sluice/internal/textutil"
	"github.com/sluice-ci/sluice/internal/usage"
	"github.com/sluice-ci/sluice/ops/result"
	"github.com/sluice-ci/sluice/ops/spec"
)

// Unlock releases the state lock that a terminated run left on the root that argument names. It refuses while that run
// is active. For a root that an Op manages, the release needs an approval. For any other root, lockID must be the
// lock's ID, which confirms that the user has seen who holds the lock.
func Unlock(
	ctx context.Context, project *checkout.Project, argument RootArgument, lockID string,
) (_ *result.Run, err error) {
	workTree, err := project.LoadWorkTree(ctx)
	if err != nil {
		return nil, err
	}
	// Do not fail on resolveErr yet, because the name may belong to a removed root whose destroy was killed.
	root, resolveErr := argument.resolveRoot(project, workTree)
	rootName := argument.Name
	if root != nil {
		rootName = root.Name
	}
	session, isManaged, err := newManualSession(ctx, project, rootName, engine.Intent{})
	if err != nil {
		return nil, err
	}
	defer session.Close(&err)
	session.WorkTree.Snapshot = workTree

	operation := &unlockOperation{session: session, expectedID: lockID}
	var outcome *result.Run
	switch {
	case isManaged:
		outcome, err = operation.runManaged(ctx, rootName)
	case root != nil:
		outcome, err = operation.runUnmanaged(ctx, root)
	default:
		err = resolveErr
	}
	if err != nil {
		return nil, err
	}
	outcome.Op = "unlock"
	if operation.lock == nil {
		return outcome, nil
	}
	outcome.Lock = new(result.Lock(*operation.lock))
	if operation.isWaiting {
		outcome.Status = result.Gated
		outcome.NextCommand = fmt.Sprintf("sluice unlock %s --id %s",
			textutil.QuoteShellWord(rootName), textutil.QuoteShellWord(operation.lock.ID))
	}
	return outcome, nil
}

type unlockOperation struct {
	session *runner.Session
	task    *runner.Task
	// expectedID is the lock ID that the user gave, or "".
	expectedID string
	// requiresID means that the user must confirm the release with expectedID, because the root has no gate.
	requiresID bool
	requester  string
	// lock is the one that Propose found, or nil.
	lock *engine.Lock
	// isWaiting means that the release waits for an approval, or for the user to confirm the ID of lock.
	isWaiting bool
}

// runManaged releases the lock of the managed root rootName, which may be a removed root, once the release is approved.
func (o *unlockOperation) runManaged(ctx context.Context, rootName string) (*result.Run, error) {
	run, err := openManualRun(ctx, o.session, ledger.OperationUnlock, executor.Gate{Name: spec.UnlockGate})
	if err != nil {
		return nil, err
	}
	tasks, _, err := run.findTasks(ctx, nil, []string{rootName})
	if err != nil {
		return nil, err
	}
	if len(tasks) > 1 || tasks[0].Root.Name != rootName {
		return nil, usage.Errorf("%q is not the name of one root; give one root, by its name", rootName)
	}
	o.task, o.requester, run.reportedTasks = tasks[0], run.requester, tasks
	run.startExecutor(ctx, executor.WorkTreeSource{})
	changes, err := run.executor.Run(ctx, o)
	if err != nil {
		return nil, err
	}
	switch changes[0].GetState() {
	case executor.Waiting:
		o.isWaiting = true
	case executor.PlanChanged:
		// The approval was for an earlier lock. The current one has its own request now.
		o.isWaiting = true
		o.task.SetStatus(result.RootWaiting, "The lock differs from the one that was approved. "+describeLock(*o.lock))
	}
	return run.buildResult(), nil
}

// runUnmanaged releases the lock of a root that no Op manages, if the user gave the lock's ID.
func (o *unlockOperation) runUnmanaged(ctx context.Context, root *roots.Root) (*result.Run, error) {
	o.task, o.requiresID = o.session.WorkTree.GetTask(root), true
	if _, err := newUnmanagedExecutor(o.session, ledger.OperationUnlock).Run(ctx, o); err != nil {
		return nil, err
	}
	return summarizeTask(o.session, o.task), nil
}

func (o *unlockOperation) ListTargets() []executor.Target {
	target := newTarget(o.task, ledger.LockSubject(o.task.Root.State))
	// Clear ExclusiveSubjects, because an unfinished apply is the usual reason to unlock and must not prevent it. Keep
	// only the read of the root's own state, because upstream roots do not affect an unlock.
	target.ExclusiveSubjects, target.Reads = nil, target.Reads[:1]
	return []executor.Target{target}
}

// Propose returns a proposal to release the root's state lock. If the state is not locked, or the lock must not be
// released yet, it returns no proposal and reports the reason in the root's status.
func (o *unlockOperation) Propose(
	ctx context.Context, l *ledger.Ledger, targets []executor.Target,
) ([]executor.Proposal, error) {
	if err := o.findLock(ctx); err != nil || o.lock == nil {
		return nil, err
	}
	task, lock := o.task, *o.lock
	holder := describeLock(lock)
	isActive, runState := o.inspectHolderRun(ctx, l, lock)
	switch {
	case isActive:
		task.SetStatus(result.RootRefused, holder+" "+runState+" Cancel that run, or wait for it to end.")
	case lock.ID == "":
		task.SetStatus(result.RootRefused, holder+" Sluice releases a lock only by its ID. On the pg backend, end the "+
			"holder's database session; on the http backend, release the lock on the server.")
	case o.expectedID != "" && o.expectedID != lock.ID:
		task.SetStatus(result.RootRefused, holder+" That lock's ID differs from the value of --id. "+
			"Check the holder, then pass the current ID.")
	case o.expectedID == "" && o.requiresID:
		o.isWaiting = true
		task.SetStatus(result.RootWaiting, holder+" "+runState)
	default:
		return []executor.Proposal{o.newProposal(targets[0], holder+" "+runState)}, nil
	}
	return nil, nil
}

// findLock sets o.lock to the lock on the root's state. If the state is not locked, or the probe fails, it leaves
// o.lock nil and reports that in the root's status.
func (o *unlockOperation) findLock(ctx context.Context) error {
	if err := o.task.CheckSettings(ctx); err != nil {
		return err
	}
	if err := o.session.StartEngine(ctx); err != nil {
		return err
	}
	engineRoot, err := o.task.Init(ctx)
	if err != nil {
		return err
	}
	switch lock, isHeld, err := engineRoot.FindLockHolder(ctx); {
	case err != nil:
		o.task.FailAndLog(ctx, err)
		o.task.AddNote("The plan that probes the state lock failed, so it is unknown whether the state is locked.")
	case isHeld:
		o.lock = &lock
	default:
		o.task.SetStatus(result.RootUnchanged, "The state is not locked.")
	}
	return nil
}

func (o *unlockOperation) newProposal(target executor.Target, description string) executor.Proposal {
	root := o.task.Root
	return executor.Proposal{
		Target: target,
		Effect: executor.HasChanges,
		Plan: ledger.Planned{
			Name:    root.Name,
			Dir:     root.Dir,
			Subject: target.Subject,
			Digest:  textutil.FormatSHA256([]byte("unlock\x00" + root.State + "\x00" + o.lock.ID)),
			Note:    "Approving releases its state lock. " + description,
		},
		Location:      o.task.GetLocation(),
		IsAlwaysGated: true,
		Authors:       &gate.Authors{Logins: []string{o.requester}},
		SingleRecord:  &ledger.Record{Kind: ledger.Unlocked, Lock: new(ledger.Lock(*o.lock))},
	}
}

// ResolveEmpty only implements [executor.Operation]. It is never called, since every proposal releases a lock.
func (*unlockOperation) ResolveEmpty(*ledger.Ledger, executor.Proposal) executor.Resolution {
	return executor.Ignore
}

func (*unlockOperation) Prepare(executor.Proposal) error { return nil }

func (o *unlockOperation) Execute(ctx context.Context, _ executor.Proposal, recorder *executor.Recorder) bool {
	// Ignore cancellation, because the ledger already records the lock as released.
	ctx = context.WithoutCancel(ctx)
	engineRoot, err := o.task.Init(ctx)
	if err == nil {
		err = engineRoot.Unlock(ctx, o.lock.ID)
	}
	if err == nil {
		o.task.SetStatus(result.RootApplied,
			fmt.Sprintf("The lock %s is released. Inspect any changes that its run had begun.", o.lock.ID))
		return true
	}
	o.task.AddNote(describeLock(*o.lock) + " Releasing the lock failed.")
	o.task.Fail(err)
	if err := recorder.RecordFinished(ctx, ledger.Failed, ""); err != nil {
		o.task.Fail(err)
	}
	return false
}

// describeLock returns a sentence about the holder of lock, with only the details that the backend reported.
func describeLock(lock engine.Lock) string {
	if lock.Who == "" {
		return lock.DescribeHolder() + " holds the state lock."
	}
	since := lock.Created.UTC().Format(time.DateTime + " MST")
	return fmt.Sprintf("%s has held the lock %s since %s, for %s.", lock.Who, lock.ID, since, lock.Operation)
}

// inspectHolderRun reports whether the run that holds lock is known to be active. description is a sentence for the
// user that states what is known about that run.
func (o *unlockOperation) inspectHolderRun(
	ctx context.Context, l *ledger.Ledger, lock engine.Lock,
) (isActive bool, description string) {
	const unknown = "Sluice cannot tell whether its holder is running; make sure that it is not."
	state := o.task.Root.State
	if o.session.GetRunStore().IsStateInUse(state) {
		return true, "A run on this machine is working on this state."
	}
	history := l.StateHistory(state)
	if !history.IsUnfinished() {
		return false, unknown
	}
	started := history.Last
	isActive, isKnown := status.Monitor{Project: o.session.Project}.IsRunActive(ctx, started)
	wasReleasedSince := l.History(ledger.LockSubject(state)).Last.IsAfter(started)
	switch {
	case isActive:
		return true, fmt.Sprintf("The apply %s is still running.", started.DescribeRun())
	case isKnown && !wasReleasedSince && isLockOfApply(lock, started.At, o.session.Op.LockTimeout):
		return false, fmt.Sprintf("The lock was taken at the time of the apply %s, which has ended.",
			started.DescribeRun())
	}
	return false, unknown
}

// isLockOfApply reports whether an apply that started at startTime could have taken lock. An apply takes its one lock
// within lockTimeout of its start.
func isLockOfApply(lock engine.Lock, startTime time.Time, lockTimeout time.Duration) bool {
	const clockMargin = time.Minute
	delay := lock.Created.Sub(startTime)
	return lock.Operation == "OperationTypeApply" && delay > -clockMargin && delay < lockTimeout+clockMargin
}
