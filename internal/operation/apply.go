package operation

import (
	"context"
	"maps"
	"slices"

	"github.com/sluice-ci/sluice/internal/executor"
	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/internal/ledger/rootstatus"
	"github.com/sluice-ci/sluice/internal/roots"
	"github.com/sluice-ci/sluice/internal/runner"
	"github.com/sluice-ci/sluice/internal/savedplan"
	"github.com/sluice-ci/sluice/ops/result"
)

// taskSet holds the tasks of an operation, and maps the executor's targets back to them.
type taskSet struct {
	tasks     []*runner.Task
	targets   []executor.Target
	bySubject map[ledger.Subject]*runner.Task
}

// newTaskSet returns a set with an executor target for each of tasks. newSubject converts a root's state to its
// target's ledger subject.
func newTaskSet(tasks []*runner.Task, newSubject func(state string) ledger.Subject) taskSet {
	set := taskSet{tasks: tasks, bySubject: map[ledger.Subject]*runner.Task{}}
	for _, task := range tasks {
		target := newTarget(task, newSubject(task.Root.State))
		set.targets, set.bySubject[target.Subject] = append(set.targets, target), task
	}
	return set
}

func newTarget(task *runner.Task, subject ledger.Subject) executor.Target {
	root := task.Root
	target := executor.Target{
		Subject:           subject,
		RootName:          root.Name,
		State:             root.State,
		Wave:              root.Wave,
		Fingerprint:       root.ComputeFingerprint(),
		IsRemoved:         task.IsRemoved(),
		IsVolatile:        root.IsVolatile(),
		HasTeardownCheck:  root.TeardownCheck != "",
		ExclusiveSubjects: []ledger.Subject{ledger.StateSubject(root.State)},
		Reads:             []executor.StateRead{{RootName: root.Name, State: root.State}},
		Reporter:          task,
	}
	for _, name := range root.DependsOn {
		upstream := task.Source.Snapshot.GetRoot(name)
		target.Reads = append(target.Reads, executor.StateRead{RootName: name, State: upstream.State})
	}
	return target
}

func (s taskSet) ListTargets() []executor.Target { return s.targets }

func (s taskSet) getTask(target executor.Target) *runner.Task { return s.bySubject[target.Subject] }

func (s taskSet) listTasks(targets []executor.Target) []*runner.Task {
	tasks := make([]*runner.Task, len(targets))
	for i, target := range targets {
		tasks[i] = s.getTask(target)
	}
	return tasks
}

// planOperation plans roots with the engine, and applies those plans. The session's intent makes it a destroy.
type planOperation struct {
	taskSet
	// run is nil for a root that no pipeline manages.
	run     *Run
	session *runner.Session
	// planTasks sets the Plan of tasks, and returns those to propose. It reports why it leaves any out.
	planTasks func(ctx context.Context, tasks []*runner.Task) ([]*runner.Task, error)
	// saved is the run directory of a saved plan, or nil.
	saved *savedplan.Run
}

// newPlanOperation returns the operation that plans tasks concurrently and applies them. If there are several tasks, it
// omits each root whose plan wrote a file that another plan may have overwritten. The caller must run that root alone.
func (r *Run) newPlanOperation(tasks []*runner.Task) *planOperation {
	planTasks := func(ctx context.Context, tasks []*runner.Task) ([]*runner.Task, error) {
		r.session.PlanRoots(ctx, tasks)
		if len(tasks) == 1 {
			return tasks, nil
		}
		return slices.DeleteFunc(tasks, (*runner.Task).DiscardIfOverwritable), nil
	}
	return &planOperation{
		taskSet: newTaskSet(tasks, ledger.StateSubject), run: r, session: r.session, planTasks: planTasks,
	}
}

// Propose loads the policy, plans the roots of targets, and returns a proposal for each task that planTasks returns.
func (o *planOperation) Propose(
	ctx context.Context, l *ledger.Ledger, targets []executor.Target,
) (proposals []executor.Proposal, err error) {
	if err := o.session.StartEngine(ctx); err != nil {
		return nil, err
	}
	var policyDigests []string
	if o.run != nil && !o.run.gate.IsBypassed {
		if policyDigests, err = o.session.LoadPolicies(ctx, o.run.commit.Tree, l); err != nil {
			return nil, err
		}
	}
	planned, err := o.planTasks(ctx, o.listTasks(targets))
	if err != nil {
		return nil, err
	}
	for _, target := range targets {
		task := o.getTask(target)
		if !slices.Contains(planned, task) {
			continue
		}
		proposal := executor.Proposal{
			Target:        target,
			Effect:        planEffects[task.Plan.State],
			Plan:          task.Plan.Request,
			Location:      task.GetLocation(),
			DeniedBy:      task.Plan.DeniedBy,
			PolicyDigests: policyDigests,
		}
		if o.session.Intent.Destroy {
			requireDestroyApproval(&proposal, l.History(target.Subject))
		}
		proposals = append(proposals, proposal)
	}
	return proposals, nil
}

var planEffects = map[runner.PlanState]executor.Effect{
	runner.PlanFailed:    executor.ProposalFailed,
	runner.PlanUnchanged: executor.NoChange,
	runner.PlanChanged:   executor.HasChanges,
	runner.PlanExcluded:  executor.Excluded,
}

// requireDestroyApproval makes the destroy in proposal require an approval, whatever the Op's gate is. A plan without
// changes requires one too, because it may have read the wrong state, unless history shows that the state was already
// destroyed.
func requireDestroyApproval(proposal *executor.Proposal, history ledger.History) {
	proposal.IsAlwaysGated = proposal.Effect == executor.HasChanges || !history.IsDestroyed()
	if proposal.Effect == executor.NoChange {
		proposal.Plan.Note = "The state is empty, so approving only records it as destroyed. " +
			"If the state should hold resources, do not approve: the plan read the wrong state."
	}
}

// ResolveEmpty decides whether a plan without changes, or an excluded unit, is recorded, ignored or sent to the gate.
func (o *planOperation) ResolveEmpty(l *ledger.Ledger, proposal executor.Proposal) executor.Resolution {
	history, root := l.History(proposal.Target.Subject), o.getTask(proposal.Target).Root
	switch {
	case proposal.Effect == executor.Excluded:
		// Record an exclusion that the ledger does not show yet. It was found only by running Terragrunt, so without a
		// record the unit would stay out of date and block its downstream roots.
		if o.run.isRegular() && o.run.newView(l).GetStatus(root).Code != rootstatus.Excluded {
			return executor.Record
		}
		return executor.Ignore
	case o.session.Intent.Destroy:
		if proposal.Target.IsRemoved || history.HasTeardownFailed() {
			return executor.RequireGate
		}
		// Record nothing for a root that is still in the repository, because a destroyed record would mark the root as
		// up to date without an approval.
		return executor.Ignore
	case history.IsUnfinished():
		return executor.RequireGate
	case o.run.isCurrentAtHead(l, root):
		return executor.Ignore
	}
	return executor.Record
}

// isCurrentAtHead reports whether the ledger l shows that root was last applied at the run's commit, and is still up to
// date. It returns false unless the run is an Op's regular apply.
func (r *Run) isCurrentAtHead(l *ledger.Ledger, root *roots.Root) bool {
	last := l.StateHistory(root.State).LastSuccessful
	if !r.isRegular() || last == nil || last.Commit != r.session.Head || last.Result == ledger.Destroyed {
		return false
	}
	return r.newView(l).GetStatus(root).Code == rootstatus.Current
}

func (o *planOperation) Prepare(proposal executor.Proposal) error {
	return o.getTask(proposal.Target).PrepareApply()
}

func (o *planOperation) Execute(ctx context.Context, proposal executor.Proposal, recorder *executor.Recorder) bool {
	task := o.getTask(proposal.Target)
	isApplied := task.Apply(ctx, recorder, o.saved)
	task.ExportFiles()
	return isApplied && !task.HasFailed()
}

// applyWave plans, authorizes and applies tasks as one wave, and returns the change of each task. A root that cannot be
// planned concurrently with others is then applied alone. isStopped reports whether the run must stop because the wave
// waits at the gate.
func (r *Run) applyWave(
	ctx context.Context, tasks []*runner.Task,
) (changes map[*runner.Task]*executor.Change, isStopped bool, err error) {
	changes = map[*runner.Task]*executor.Change{}
	if len(tasks) == 0 {
		return changes, false, nil
	}
	operation := r.newPlanOperation(tasks)
	waveChanges, err := r.executor.Run(ctx, operation)
	var mustRunAlone []*runner.Task
	for _, change := range waveChanges {
		task := operation.getTask(change.GetTarget())
		changes[task] = change
		isStopped = isStopped || change.BlocksWave()
		switch change.GetState() {
		case executor.Unchanged:
			// Copy the files that the plan built to the checkout, because a downstream root may read them.
			task.ExportFiles()
		case executor.Omitted:
			mustRunAlone = append(mustRunAlone, task)
		}
	}
	if err != nil {
		return changes, false, err
	}
	for _, task := range mustRunAlone {
		if isStopped {
			task.SetStatus(result.RootBlocked,
				"This root will be planned after the roots that wait at the gate have been applied.")
			continue
		}
		var single map[*runner.Task]*executor.Change
		single, isStopped, err = r.applyWave(ctx, []*runner.Task{task})
		maps.Copy(changes, single)
		if err != nil {
			return changes, isStopped, err
		}
	}
	return changes, isStopped, ctx.Err()
}
