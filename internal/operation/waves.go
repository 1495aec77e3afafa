package operation

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sluice-ci/sluice/internal/checkout"
	"github.com/sluice-ci/sluice/internal/executor"
	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/internal/ledger/rootstatus"
	"github.com/sluice-ci/sluice/internal/roots"
	"github.com/sluice-ci/sluice/internal/runner"
	"github.com/sluice-ci/sluice/internal/status"
	"github.com/sluice-ci/sluice/ops/result"
)

// Apply applies the Op's roots that are out of date, wave by wave. With patterns, it applies the matching roots
// whether or not they are out of date.
func Apply(ctx context.Context, session *runner.Session, patterns []string) (Outcome, error) {
	return RunGated(ctx, session, ledger.OperationApply, func(run *Run) error {
		scope, err := run.commit.SelectScope(session.Op, patterns)
		if err != nil {
			return err
		}
		if isBegun, err := run.BeginApply(ctx, scope); !isBegun || err != nil {
			return err
		}
		session.AddNotes(run.commit.Warnings...)
		scheduler := &waveScheduler{run: run, isForced: len(patterns) > 0, attempts: map[string]attempt{}}
		return scheduler.applyOutOfDateRoots(ctx)
	})
}

// BeginApply prepares the run to apply the roots in scope. It returns false if a newer commit supersedes the run.
func (r *Run) BeginApply(ctx context.Context, scope checkout.Scope) (bool, error) {
	if err := r.loadBranchHistory(ctx); err != nil {
		return false, err
	}
	return r.beginOp(ctx, scope)
}

func (r *Run) loadBranchHistory(ctx context.Context) (err error) {
	r.branchHistory, err = status.LoadBranchHistory(ctx, r.project, r.commit, r.getLedger(), r.session.Head)
	return err
}

func (r *Run) newView(l *ledger.Ledger) rootstatus.View {
	return rootstatus.New(r.commit.Set, l, r.branchHistory, time.Now())
}

// waveScheduler decides which roots an apply Op plans, and when.
type waveScheduler struct {
	run *Run
	// isForced selects every root in scope for planning, even if it is not out of date.
	isForced bool
	// attempts has the newest attempt at each root, by name.
	attempts map[string]attempt
}

// attempt is one selection of a root for planning. change is nil if the root did not reach the executor.
type attempt struct {
	task   *runner.Task
	change *executor.Change
}

func (a attempt) hasState(states ...executor.State) bool {
	return a.change != nil && slices.Contains(states, a.change.GetState())
}

// planReasonFunc returns the reason to plan a root, or "".
type planReasonFunc func(rootstatus.View, *roots.Root) string

// applyOutOfDateRoots plans and applies the roots in scope wave by wave. It selects each root that is out of date, was
// named with --root, or has an input that Sluice cannot track. Unless the run stops at a gate, it then replans the
// roots that may have read outdated outputs.
func (s *waveScheduler) applyOutOfDateRoots(ctx context.Context) error {
	for _, root := range s.run.commit.Roots {
		// Report the roots that their own configuration excludes. This needs no engine and no ledger record.
		if s.run.scope[root] && root.Exclusion.Apply != "" {
			s.run.session.WorkTree.GetTask(root).MarkIfExcluded()
		}
	}
	selected := s.selectRoots(s.run.commit.Roots, s.getPlanReason)
	if isStopped, err := s.applyInWaves(ctx, selected, s.getPlanReason); isStopped || err != nil {
		return err
	}
	return s.replanStaleReaders(ctx)
}

// selectRoots returns the candidates for which getReason returns a reason to plan.
func (s *waveScheduler) selectRoots(candidates []*roots.Root, getReason planReasonFunc) []*roots.Root {
	view := s.run.newView(s.run.getLedger())
	return slices.DeleteFunc(slices.Clone(candidates), func(root *roots.Root) bool {
		return getReason(view, root) == ""
	})
}

func (s *waveScheduler) isPlannable(root *roots.Root) bool {
	return s.run.scope[root] && root.Exclusion.Apply == ""
}

// getPlanReason returns the reason to plan root in this run, or "" if there is none.
func (s *waveScheduler) getPlanReason(view rootstatus.View, root *roots.Root) string {
	if !s.isPlannable(root) {
		return ""
	}
	switch rootStatus := view.GetStatus(root); {
	case rootStatus.Code != rootstatus.Current:
		// This case includes a unit that Terragrunt excluded in an earlier run. That unit is planned again, because the
		// condition that excluded it may have changed.
		return rootStatus.Reason
	case s.isForced:
		return "named with --root"
	case root.IsVolatile() && !s.run.getLedger().StateHistory(root.State).IsDestroyed():
		return root.VolatileInputs()[0].String() + ", so it is always planned"
	}
	return ""
}

// applyInWaves applies the roots in selected wave by wave. It also applies each of their downstream roots for which
// getReason returns a reason after the earlier waves. isStopped reports whether the run stopped at a gate. The roots of
// the later waves are then reported as blocked.
func (s *waveScheduler) applyInWaves(
	ctx context.Context, selected []*roots.Root, getReason planReasonFunc,
) (isStopped bool, err error) {
	for _, wave := range roots.GroupIntoWaves(s.run.commit.IncludeDownstream(selected)) {
		tasks := s.run.filterBlocked(s.startTasks(wave, getReason))
		if isStopped {
			for _, task := range tasks {
				task.SetStatus(result.RootBlocked, "This root will be planned after the previous wave is applied.")
			}
			continue
		}
		var changes map[*runner.Task]*executor.Change
		changes, isStopped, err = s.run.applyWave(ctx, tasks)
		for task, change := range changes {
			s.attempts[task.Root.Name] = attempt{task: task, change: change}
		}
		if err != nil {
			return isStopped, err
		}
		isStopped = isStopped && slices.ContainsFunc(tasks, s.blocksLaterWaves)
	}
	return isStopped, nil
}

// blocksLaterWaves reports whether task keeps the later waves from running, because it waits at the gate or was
// refused. It returns false for a volatile root (one with an input that Sluice cannot track) that has already applied
// this commit. Such a root may have changes in every run, so the later waves would never pass their own gates.
func (s *waveScheduler) blocksLaterWaves(task *runner.Task) bool {
	root := task.Root
	appliedCommit := s.run.getLedger().GetAppliedCommit(ledger.StateSubject(root.State))
	isRepeat := root.IsVolatile() && appliedCommit == s.run.session.Head
	return !isRepeat && s.attempts[root.Name].hasState(executor.Waiting, executor.PlanChanged, executor.Refused)
}

// startTasks returns a task for each root of wave for which getReason returns a reason to plan, based on the ledger
// after the earlier waves. It records each task in s.attempts.
func (s *waveScheduler) startTasks(wave []*roots.Root, getReason planReasonFunc) []*runner.Task {
	workTree, view := s.run.session.WorkTree, s.run.newView(s.run.getLedger())
	var tasks []*runner.Task
	for _, root := range wave {
		reason := getReason(view, root)
		if reason == "" {
			continue
		}
		task := workTree.GetTask(root)
		if _, wasAttempted := s.attempts[root.Name]; wasAttempted {
			task = workTree.RestartTask(root)
		}
		task.ClearInitError()
		task.SetReasons(reason)
		s.attempts[root.Name] = attempt{task: task}
		tasks = append(tasks, task)
	}
	return tasks
}

// replanStaleReaders plans and applies again each root that may have read another root's outputs before this run
// changed them. This can happen when Sluice cannot resolve which states two roots read, because either root may then
// read the other, and no wave order is correct for both cases.
func (s *waveScheduler) replanStaleReaders(ctx context.Context) error {
	readers := slices.DeleteFunc(slices.Clone(s.run.commit.Roots), func(root *roots.Root) bool {
		return len(root.PossibleSources()) == 0 || !s.isPlannable(root)
	})
	// Run at most one pass per reader. That is enough for the longest possible chain of readers, and it ends a cycle
	// whose outputs change in every pass.
	for range readers {
		stale := s.selectRoots(readers, s.getReplanReason)
		if len(stale) == 0 {
			break
		}
		earlierAttempts := maps.Clone(s.attempts)
		isStopped, err := s.applyInWaves(ctx, stale, s.getReplanReason)
		s.reportEarlierApplies(earlierAttempts)
		if isStopped || err != nil {
			return err
		}
	}
	return nil
}

// reportEarlierApplies keeps the report correct for the roots that were applied in earlierAttempts and then planned
// again. If the later plan has no changes, the report shows the earlier attempt. Otherwise the later attempt gets a
// note about the earlier apply.
func (s *waveScheduler) reportEarlierApplies(earlierAttempts map[string]attempt) {
	for name, earlier := range earlierAttempts {
		switch later := s.attempts[name]; {
		case later == earlier || !earlier.hasState(executor.Executed):
		case later.hasState(executor.Unchanged):
			s.attempts[name] = earlier
			s.run.session.WorkTree.SetCurrentTask(earlier.task)
		default:
			later.task.AddNote(fmt.Sprintf("An earlier plan of root %q was applied in this run.", name))
		}
	}
}

// getReplanReason returns the reason to plan root again after all waves have run, or "" if there is none. A root that
// was not planned in this run needs a plan if it is now out of date. A root that was planned needs another plan if the
// outputs of a root that it may read have changed since.
func (s *waveScheduler) getReplanReason(view rootstatus.View, root *roots.Root) string {
	if !s.isPlannable(root) {
		return ""
	}
	previous := s.attempts[root.Name]
	if previous.change == nil || previous.hasState(executor.Blocked, executor.Omitted) {
		if rootStatus := view.GetStatus(root); rootStatus.IsOutOfDate() {
			return rootStatus.Reason
		}
		return ""
	}
	hasFailedPlan := previous.hasState(executor.Failed) && previous.task.Plan.Saved == nil
	if !hasFailedPlan && !previous.hasState(executor.Executed, executor.Unchanged) {
		return ""
	}
	for _, source := range slices.Concat(root.PossibleSources(), s.run.commit.ListUpstream(root.Name)) {
		before := previous.change.GetBasis().StateHistory(source.State).LastOutputChange
		after := s.run.getLedger().StateHistory(source.State).LastOutputChange
		if after != nil && (before == nil || before.ID != after.ID) {
			return "the outputs of " + source.Name + " changed after this root was planned"
		}
	}
	return ""
}
