package runner

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/sluice-ci/sluice/internal/runner/workdir"
)

// maxPlanAttempts allows the first plan, a second with private copies of the written paths, and a third with private
// copies of all files.
const maxPlanAttempts = 3

// PlanRoots plans tasks in parallel, and sets the Plan of each. If a plan writes to a file that working directories
// share, another plan may have read or overwritten it, so those roots get private copies and are planned again.
func (s *Session) PlanRoots(ctx context.Context, tasks []*Task) {
	for _, task := range tasks {
		// Discard an existing working directory if other roots have copied files into the checkout since its creation,
		// because it lacks those files. It can exist already because a downstream root's init created it.
		if task.files.directory != nil && task.files.exportCount != task.Source.exportCount.Load() {
			task.resetPlan()
		}
		// Default to a failed plan, in case the run is cancelled before this task is planned.
		task.Plan = &Plan{State: PlanFailed}
	}
	prefetchInputs(ctx, tasks)
	plan := func(ctx context.Context, task *Task) { task.planAndLog(ctx) }
	// Detect writes to shared files only if they can affect a plan: when several roots are planned together, or when a
	// later step or command applies the plan.
	mayConflict := len(tasks) > 1 || s.Purpose == ForManualApply || len(s.Op.Phases) > 0
	if len(tasks) == 0 || !mayConflict || s.WorkTree.ensureWorkdirFactory() != nil {
		s.RunTasks(ctx, "planning", tasks, plan)
		return
	}
	for attempt := 1; len(tasks) > 0; attempt++ {
		s.WorkTree.workdirFactory.StartWatch()
		for _, task := range tasks {
			if directory := task.files.getDirectory(); directory != nil {
				directory.EnsureWatched()
			}
		}
		s.RunTasks(ctx, "planning", tasks, plan)
		changedPaths := s.WorkTree.workdirFactory.StopWatch()
		if len(changedPaths) == 0 || ctx.Err() != nil {
			return
		}
		tasks = slices.DeleteFunc(slices.Clone(tasks), func(task *Task) bool {
			return !task.prepareReplan(changedPaths, attempt)
		})
	}
}

// prepareReplan reports whether the task must be planned again, and resets it if so. changedPaths are the files of the
// checkout that changed during planning, and may have affected the plan. If attempt has reached maxPlanAttempts, it
// fails an affected task and returns false.
func (t *Task) prepareReplan(changedPaths []string, attempt int) bool {
	files := &t.files
	if t.IsRemoved() || files.directory == nil || !files.directory.MayWriteShared() {
		return false
	}
	index := slices.IndexFunc(changedPaths, files.directory.IsShared)
	// Also retry a failed plan, with private copies of all files. A script that enters a symlinked directory leaves the
	// private working directory, so it may have written its files where the plan cannot find them.
	mayHaveLeftMirror := t.Plan.State == PlanFailed && !files.mirrorsAll
	if index < 0 && !mayHaveLeftMirror {
		return false
	}
	// Rel cannot fail, because both paths are absolute.
	file, _ := filepath.Rel(t.Source.dir, changedPaths[max(index, 0)])
	if attempt == maxPlanAttempts {
		t.Plan.State = PlanFailed
		t.Fail(fmt.Errorf("root %q: the shared file %s changed during each of %d plans; "+
			"stop the process that writes it, or list it under the root's inputs",
			t.Root.Name, filepath.ToSlash(file), attempt))
		return false
	}
	t.session.Logf("planning %s again in a more private directory: %s was written during its plan; "+
		"list that path under the root's inputs to avoid the second plan", t.Root.Name, filepath.ToSlash(file))
	t.resetPlan()
	files.mirrorsAll = mayHaveLeftMirror || attempt+1 == maxPlanAttempts
	return true
}

// resetPlan discards the root's init, plan and working directory.
func (t *Task) resetPlan() {
	reasons := t.report.Reasons
	t.report = newRootReport(t.Root)
	t.report.Reasons = reasons
	t.Plan, t.hasFailed = &Plan{State: PlanFailed}, false
	t.engineRoot, t.initErr = nil, nil
	t.files.external = nil
	// Ignore the error, because a leftover directory only causes the next working directory to get another path.
	_ = t.files.removeDirectory()
}

// DiscardIfOverwritable discards the task's plan if that plan wrote a file outside its working directory, and a
// concurrent plan may have overwritten the file. It returns true if it discarded the plan. The caller must then plan
// and apply the root again, with no other root running.
func (t *Task) DiscardIfOverwritable() bool {
	index := slices.IndexFunc(t.files.external, func(file workdir.ExternalFile) bool {
		return !file.IsHashInPlan || !file.IsUnchanged()
	})
	if index < 0 || t.Plan.State != PlanChanged {
		return false
	}
	t.session.Logf("%s is planned again and applied alone: its plan wrote %s, which other roots can overwrite; "+
		"use a path under path.module to plan it once", t.Root.Name, t.files.external[index].Path)
	t.resetPlan()
	return true
}
