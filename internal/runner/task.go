package runner

import (
	"context"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/sluice-ci/sluice/internal/checkout"
	"github.com/sluice-ci/sluice/internal/engine"
	"github.com/sluice-ci/sluice/internal/roots"
	"github.com/sluice-ci/sluice/internal/runner/workdir"
	"github.com/sluice-ci/sluice/ops/result"
)

// SourceTree is a directory with the project's files: the work tree, or an export of a past commit that contains a
// removed root.
type SourceTree struct {
	Snapshot checkout.Snapshot

	session *Session
	dir     string
	// tasks holds the current task of each root, by name.
	tasks map[string]*Task
	// workdirFactory creates the roots' working directories from dir.
	workdirFactory *workdir.Checkout
	fetcher        inputFetcher
	// exportCount is the number of times that a task has copied its files to dir.
	exportCount atomic.Int64
	// inPlaceInit serializes the inits that run in dir itself.
	inPlaceInit sync.Mutex
}

// Task is the work on one root in a session.
type Task struct {
	Root   *roots.Root
	Source *SourceTree
	// Plan is nil until [Session.PlanRoots] or [Task.AnalyzePlan] has run.
	Plan *Plan
	// PlanJSONFile, if set before planning, receives the plan's unredacted JSON.
	PlanJSONFile string
	// IncludeAdoptions, if set before planning, requests the adoption list of a choudoufu root. The session's checks
	// then do not run on the plan.
	IncludeAdoptions bool

	session *Session
	// report is what users see of the task, not yet redacted. No decision reads it.
	report    result.Root
	hasFailed bool
	// engineFailure is the engine command that failed, if any.
	engineFailure *engine.Failure
	redaction     redactionState
	files         taskFiles
	// location is where init found the state, or "" for a local file.
	location string

	// mu guards the fields below, which the tasks of dependent roots access concurrently.
	mu         sync.Mutex
	engineRoot *engine.Root
	initErr    error
	outputs    map[string]engine.Output
	// areStateSecretsMasked means that the session's masks cover the current state.
	areStateSecretsMasked bool
}

func (s *Session) newSourceTree(dir string) *SourceTree {
	return &SourceTree{session: s, dir: dir, tasks: map[string]*Task{}}
}

// ExportCommit writes the files of commit to the scratch directory, and returns them as a source tree in which that
// commit's roots can be planned.
func (s *Session) ExportCommit(ctx context.Context, commit string) (*SourceTree, error) {
	snapshot, err := s.Project.LoadCommit(ctx, s.WorkTree.Snapshot, commit)
	if err != nil {
		return nil, err
	}
	scratchDir, err := s.GetScratchDir()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(scratchDir, "commit-")
	if err != nil {
		return nil, err
	}
	source := s.newSourceTree(dir)
	source.Snapshot = snapshot
	s.needsTerragrunt = s.needsTerragrunt || source.hasTerragruntUnits()
	return source, s.Project.Repo.Export(ctx, commit, dir)
}

func (s *SourceTree) hasTerragruntUnits() bool {
	return slices.ContainsFunc(s.Snapshot.Roots, func(root *roots.Root) bool { return root.IsTerragruntUnit })
}

// NewTask returns a new task for root without registering it in s. [SourceTree.ListTasks] therefore omits the task, and
// other tasks do not read outputs from it.
func (s *SourceTree) NewTask(root *roots.Root) *Task {
	return &Task{Root: root, Source: s, session: s.session, report: newRootReport(root)}
}

func newRootReport(root *roots.Root) result.Root {
	return result.Root{Name: root.Name, Wave: root.Wave, DependsOn: root.DependsOn}
}

// GetTask returns the current task of root, which it creates if there is none.
func (s *SourceTree) GetTask(root *roots.Root) *Task {
	s.session.mu.Lock()
	defer s.session.mu.Unlock()
	if s.tasks[root.Name] == nil {
		s.tasks[root.Name] = s.NewTask(root)
	}
	return s.tasks[root.Name]
}

// RestartTask replaces the current task of root with a new one.
func (s *SourceTree) RestartTask(root *roots.Root) *Task {
	// Remove the previous working directory, so that the new task reuses its path and path.cwd stays constant. Keep it
	// if a later step may still apply its plan.
	if previous := s.tasks[root.Name]; previous != nil && !previous.hasUnappliedPlan() {
		// Ignore the error, because the next run removes a leftover directory.
		_ = previous.files.removeDirectory()
	}
	task := s.NewTask(root)
	s.SetCurrentTask(task)
	return task
}

// SetCurrentTask makes task the one that reports show for its root.
func (s *SourceTree) SetCurrentTask(task *Task) {
	s.session.mu.Lock()
	defer s.session.mu.Unlock()
	s.tasks[task.Root.Name] = task
}

// ListTasks returns the current tasks in run order.
func (s *SourceTree) ListTasks() []*Task {
	s.session.mu.Lock()
	defer s.session.mu.Unlock()
	if len(s.tasks) == 0 {
		// Return before using s.Snapshot, which may not be loaded yet.
		return nil
	}
	var tasks []*Task
	for _, root := range s.Snapshot.Roots {
		if task := s.tasks[root.Name]; task != nil {
			tasks = append(tasks, task)
		}
	}
	return tasks
}

// IsRemoved reports whether the root comes from a past commit, because the work tree no longer has it.
func (t *Task) IsRemoved() bool { return t.Source != t.session.WorkTree }

// IsInitialized reports whether [Task.Init] has succeeded.
func (t *Task) IsInitialized() bool { return t.engineRoot != nil }

// GetLocation returns where init found the state. It is "" before init, and for a local file.
func (t *Task) GetLocation() string { return t.location }

// getSibling returns the task of another root of the same source tree.
func (t *Task) getSibling(name string) *Task {
	return t.Source.GetTask(t.Source.Snapshot.GetRoot(name))
}

func (t *Task) hasUnappliedPlan() bool {
	return t.Plan != nil && t.Plan.State == PlanChanged && !t.Plan.isConsumed
}

// MarkStateInUse marks the root's state as in use on this machine until release is called. "sluice unlock" refuses a
// marked state, since the engine may hold its lock. Nothing is marked if the Op's LockTimeout is zero, or if the mark
// cannot be written.
func (t *Task) MarkStateInUse() (release func()) {
	if t.session.Op.LockTimeout > 0 {
		// An error is ignored, because its only effect is that "sluice unlock" cannot tell whether this run is active.
		if release, err := t.session.GetRunStore().MarkStateInUse(t.Root.State); err == nil {
			return release
		}
	}
	return func() {}
}
