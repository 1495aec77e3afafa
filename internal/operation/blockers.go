package operation

import (
	"slices"

	"github.com/sluice-ci/sluice/internal/ledger/rootstatus"
	"github.com/sluice-ci/sluice/internal/roots"
	"github.com/sluice-ci/sluice/internal/runner"
	"github.com/sluice-ci/sluice/ops/result"
	"github.com/sluice-ci/sluice/ops/spec"
)

// filterBlocked reports the tasks that must wait for another root as blocked, and returns the others.
func (r *Run) filterBlocked(tasks []*runner.Task) []*runner.Task {
	blockers := r.findBlockers()
	var unblocked []*runner.Task
	for _, task := range tasks {
		if blocker := blockers[task.Root.Name]; blocker != "" {
			task.SetStatus(result.RootBlocked, "This root waits for "+blocker+".")
		} else {
			unblocked = append(unblocked, task)
		}
	}
	return unblocked
}

// findBlockers maps the name of each blocked root to its blocker: an upstream root or a canary that is out of date on
// this branch. The value is "" for a root that is not blocked.
func (r *Run) findBlockers() map[string]string {
	config, view := r.project.Spec, r.newView(r.getLedger())
	branchOps := slices.DeleteFunc(config.ListOps(), func(op spec.Op) bool {
		branch := config.GetBranch(op)
		return !op.IsGated() || branch != "" && branch != r.branch.Name
	})
	blockers, isBlocking := map[string]string{}, map[string]bool{}
	blockingCanary := ""
	// The roots are in run order, so canaries and upstream roots come before those that they block.
	for _, root := range r.commit.Roots {
		if !root.IsCanary {
			blockers[root.Name] = blockingCanary
		}
		for _, name := range root.DependsOn {
			if blockers[name] != "" {
				blockers[root.Name] = blockers[name]
			} else if isBlocking[name] {
				blockers[root.Name] = name
			}
		}
		isBlocking[root.Name] = r.blocksOtherRoots(root, view.GetStatus(root), branchOps)
		if isBlocking[root.Name] && root.IsCanary {
			blockingCanary = "the canary " + root.Name
		}
	}
	return blockers
}

// blocksOtherRoots reports whether root must be applied before its downstream roots or, if it is a canary, before all
// other roots. rootStatus is its status, and branchOps are the gated Ops of the run's branch. A root that none of
// branchOps applies blocks nothing.
func (r *Run) blocksOtherRoots(root *roots.Root, rootStatus rootstatus.Status, branchOps []spec.Op) bool {
	op := r.session.Op
	isOrderedBySteps := len(op.Phases) > 0 && !r.isManual() && op.Applies(root.Name)
	if isOrderedBySteps || !rootStatus.IsOutOfDate() || rootStatus.IsUnordered {
		return false
	}
	if rootStatus.IsUnverified && !r.scope[root] {
		// The root has an input that Sluice cannot track, so it is out of date after every commit, and this run does
		// not plan it. Let it block other roots only if it is a canary that an Op applies on push. That is safe,
		// because its downstream roots become out of date again if its outputs change.
		return root.IsCanary && slices.ContainsFunc(branchOps, func(other spec.Op) bool {
			return other.Trigger.Push != nil && other.Applies(root.Name)
		})
	}
	return slices.ContainsFunc(branchOps, func(other spec.Op) bool { return other.Applies(root.Name) })
}
