package operation

import (
	"context"
	"fmt"
	"slices"

	"github.com/sluice-ci/sluice/internal/executor"
	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/internal/runner"
	"github.com/sluice-ci/sluice/internal/textutil"
	"github.com/sluice-ci/sluice/internal/usage"
	"github.com/sluice-ci/sluice/ops/result"
)

// Destroy destroys the roots that match patterns, each after all of its dependents. Every wave waits for an approval.
// With no patterns it resumes the destroys that wait at the gate.
func Destroy(ctx context.Context, session *runner.Session, patterns []string) (Outcome, error) {
	return RunGated(ctx, session, ledger.OperationDestroy, func(run *Run) error {
		if len(patterns) > 0 {
			run.requester = run.project.GetRequester(ctx)
		} else {
			patterns = run.listUndestroyedStates(ctx)
		}
		if len(patterns) == 0 {
			return usage.Errorf(
				"no roots were given: a destroy needs its roots named, with --root or in SLUICE_ROOTS; " +
					"no earlier destroy is waiting for approval")
		}
		tasks, usedStates, err := run.findTasks(ctx, session.Op.Roots, patterns)
		if err != nil {
			return err
		}
		run.reportedTasks = tasks
		if err := run.checkDependents(tasks); err != nil {
			return err
		}
		for _, task := range tasks {
			run.gate.Scope = append(run.gate.Scope, task.Root.State)
		}
		if isBegun, err := run.beginOp(ctx, nil); !isBegun || err != nil {
			return err
		}
		if err := run.checkStatesUnused(ctx, tasks, usedStates); err != nil {
			return err
		}
		return run.destroyInWaves(ctx, tasks)
	})
}

// listUndestroyedStates returns the states that the Op's open destroy requests cover, and that are not yet destroyed or
// abandoned. It also sets r.requester, through resumeRequests.
func (r *Run) listUndestroyedStates(ctx context.Context) []string {
	var states []string
	for _, request := range r.resumeRequests(ctx) {
		for _, state := range request.Scope {
			last := r.getLedger().StateHistory(state).Last
			if last == nil || last.Result != ledger.Destroyed && last.Result != ledger.Abandoned {
				states = append(states, state)
			}
		}
	}
	return states
}

// destroyInWaves destroys the roots of tasks in waves, each root after all of its dependents. It stops when a wave
// waits at the gate, and reports the roots that it did not attempt as blocked.
func (r *Run) destroyInWaves(ctx context.Context, tasks []*runner.Task) error {
	remaining := slices.Clone(tasks)
	isAttempted := map[*runner.Task]bool{}
	for isStopped := false; !isStopped; {
		wave := slices.DeleteFunc(slices.Clone(remaining), func(task *runner.Task) bool {
			return isAttempted[task] || findDependent(remaining, task) != nil
		})
		if len(wave) == 0 {
			break
		}
		changes, isWaiting, err := r.applyWave(ctx, wave)
		if err != nil {
			return err
		}
		isStopped = isWaiting
		for task := range changes {
			isAttempted[task] = true
		}
		remaining = slices.DeleteFunc(remaining, func(task *runner.Task) bool {
			isEmpty := attempt{change: changes[task]}.hasState(executor.Executed, executor.Unchanged)
			return isEmpty && !task.HasFailed()
		})
	}
	for _, task := range remaining {
		if isAttempted[task] {
			continue
		}
		predecessor := "the wave before it"
		if dependent := findDependent(remaining, task); dependent != nil {
			predecessor = dependent.Root.Name
		}
		task.SetStatus(result.RootBlocked, "This root is destroyed after "+predecessor+".")
	}
	return nil
}

// findDependent returns a task in candidates whose root depends on the root of task, or nil. It compares states,
// because the tasks may come from different commits.
func findDependent(candidates []*runner.Task, task *runner.Task) *runner.Task {
	for _, candidate := range candidates {
		for _, upstream := range candidate.Source.Snapshot.ListUpstream(candidate.Root.Name) {
			if upstream.State == task.Root.State {
				return candidate
			}
		}
	}
	return nil
}

// checkDependents returns a usage error if a root that is neither among tasks nor already destroyed depends on the root
// of one of tasks.
func (r *Run) checkDependents(tasks []*runner.Task) error {
	isSelected := map[string]bool{}
	for _, task := range tasks {
		isSelected[task.Root.State] = true
	}
	for _, root := range r.commit.Roots {
		if isSelected[root.State] || r.getLedger().StateHistory(root.State).IsDestroyed() {
			continue
		}
		for _, name := range root.DependsOn {
			if isSelected[r.commit.GetRoot(name).State] {
				return usage.Errorf("%s depends on %s, so %[2]s cannot be destroyed alone; "+
					"name both, or remove the dependency first", root.Name, name)
			}
		}
	}
	return nil
}

// checkStatesUnused returns an error if a removed root among tasks has a state that a current root may use under a new
// name. usedStates is the set of state locations that current roots use. If neither the configuration nor the ledger
// has a current root's location, it runs init to find the location, and adds that to usedStates.
func (r *Run) checkStatesUnused(ctx context.Context, tasks []*runner.Task, usedStates map[string]bool) error {
	removed := slices.DeleteFunc(slices.Clone(tasks), func(task *runner.Task) bool { return !task.IsRemoved() })
	if len(removed) == 0 {
		return nil
	}
	if err := r.session.StartEngine(ctx); err != nil {
		return err
	}
	var unlocated []*runner.Task
	for _, root := range r.commit.Roots {
		last := r.getLedger().StateHistory(root.State).Last
		if !root.IsStateLocationKnown() && (last == nil || last.Location == "") {
			unlocated = append(unlocated, r.session.WorkTree.GetTask(root))
		}
	}
	runInit := func(ctx context.Context, task *runner.Task) {
		// The error is ignored here, because the code below checks task.IsInitialized.
		_, _ = task.Init(ctx)
	}
	r.session.RunTasks(ctx, "locating", slices.Concat(unlocated, removed), runInit)
	for _, task := range unlocated {
		if !task.IsInitialized() {
			return fmt.Errorf("init fails in root %s, so Sluice cannot check whether that root may use a removed "+
				"root's state, and nothing was destroyed; see: sluice plan %s",
				task.Root.Name, textutil.QuoteShellWord(task.Root.Name))
		}
		usedStates[task.GetLocation()] = true
	}
	for _, task := range removed {
		if err := r.checkRemovedLocation(task, usedStates); err != nil {
			return err
		}
	}
	return nil
}

// checkRemovedLocation returns a usage error if init found the state of task's removed root at a location that differs
// from the recorded one, or that is in usedStates.
func (r *Run) checkRemovedLocation(task *runner.Task, usedStates map[string]bool) error {
	if !task.IsInitialized() {
		// There is no location to check. The root's plan reports the init error later.
		return nil
	}
	name, location := task.Root.Name, task.GetLocation()
	if recorded := r.getLedger().StateHistory(task.Root.State).Last.Location; recorded != "" && recorded != location {
		return usage.Errorf("removed root %q stored its state at %s, and this Op finds it at %q; "+
			"give the Op the variables that its apply had", name, recorded, location)
	}
	// Also refuse if the locations of both this state and a current root's state are unknown (""), because the two
	// states may be the same.
	if usedStates[location] && (location != "" || !task.Root.IsStateLocationKnown()) {
		return usage.Errorf("cannot destroy removed root %q: its state may be in use by a current root; "+
			"to stop tracking the old name, run: sluice abandon %s", name, textutil.QuoteShellWord(name))
	}
	return nil
}
