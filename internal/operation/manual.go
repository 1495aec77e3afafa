package operation

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/sluice-ci/sluice/internal/checkout"
	"github.com/sluice-ci/sluice/internal/engine"
	"github.com/sluice-ci/sluice/internal/executor"
	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/internal/report"
	"github.com/sluice-ci/sluice/internal/roots"
	"github.com/sluice-ci/sluice/internal/runner"
	"github.com/sluice-ci/sluice/internal/status"
	"github.com/sluice-ci/sluice/internal/usage"
	"github.com/sluice-ci/sluice/ops/result"
	"github.com/sluice-ci/sluice/ops/spec"
)

// newManualSession returns the session for a command that a person runs on the root named rootName. isManaged means
// that a pipeline applies the root, and the session then has that Op's settings.
func newManualSession(
	ctx context.Context, project *checkout.Project, rootName string, intent engine.Intent,
) (session *runner.Session, isManaged bool, err error) {
	op := spec.Op{Kind: spec.Apply, LockTimeout: spec.DefaultLockTimeout}
	if ops := checkout.ListApplyOps(project.Spec, rootName); len(ops) > 0 {
		op, isManaged = selectOpForCheckout(ctx, project, ops), project.Origin != ""
	}
	op.Roots, op.Upgrade = []string{rootName}, false
	session, err = runner.NewSession(ctx, project,
		runner.Options{Op: op, Purpose: runner.ForManualApply, Intent: intent})
	return session, isManaged, err
}

// selectOpForCheckout returns the Op in ops that matches the checked-out commit. Each Op in ops applies the same root
// from a different branch. It prefers an Op whose branch has HEAD as its tip, then an Op whose branch contains HEAD,
// and falls back to ops[0].
func selectOpForCheckout(ctx context.Context, project *checkout.Project, ops []spec.Op) spec.Op {
	head, err := project.Repo.ResolveRevision(ctx, "HEAD")
	if err != nil || len(ops) == 1 || project.Origin == "" {
		return ops[0]
	}
	var containing []spec.Op
	for _, op := range ops {
		branch, err := project.VerifyOnBranch(ctx, op, head)
		if err != nil {
			continue
		}
		if branch.Tip == head {
			return op
		}
		containing = append(containing, op)
	}
	return append(containing, ops[0])[0]
}

// RootArgument is a root as a user names it: by its name, or by its directory relative to BaseDir or to sluice.yml.
type RootArgument struct{ Name, BaseDir string }

// resolveRoot returns the root in workTree that the argument identifies, or a usage error if there is none. A root's
// name takes precedence over a directory with the same name.
func (a RootArgument) resolveRoot(project *checkout.Project, workTree checkout.Snapshot) (*roots.Root, error) {
	name, dir := a.Name, a.Name
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(a.BaseDir, dir)
	}
	if dirInfo, err := os.Stat(dir); err == nil && (name == "." || workTree.GetRoot(name) == nil) {
		for _, root := range workTree.Roots {
			if rootInfo, err := os.Stat(project.GetDiskPath(root.Path)); err == nil && os.SameFile(dirInfo, rootInfo) {
				name = root.Dir
			}
		}
	}
	root, err := workTree.ResolveRoot(name)
	if err != nil {
		return nil, usage.Error{Err: err}
	}
	return root, nil
}

// openManualRun opens a run for a manual command on a managed root, as [openRun] does for an Op. Unless runGate is
// bypassed, it also loads the gate rules, and returns the errors in sluice.yml that prevent applying the root.
func openManualRun(
	ctx context.Context, session *runner.Session, kind ledger.OperationKind, runGate executor.Gate,
) (*Run, error) {
	requester := session.Project.GetRequester(ctx)
	run, err := openRun(ctx, session, kind, runGate)
	if err != nil {
		return nil, err
	}
	run.requester = requester
	if runGate.IsBypassed {
		return run, nil
	}
	if err := run.loadRules(); err != nil {
		return nil, err
	}
	// Check the root's settings here. That normally happens during planning, but applying a saved plan and unlocking do
	// not include that step.
	var problems spec.Problems
	for _, root := range run.commit.Roots {
		if slices.Contains(session.Op.Roots, root.Name) {
			problems = append(problems, session.FindApplyProblems(session.Op, root)...)
		}
	}
	return run, problems.Err()
}

func newUnmanagedExecutor(session *runner.Session, kind ledger.OperationKind) *executor.Executor {
	return executor.NewUnmanaged(session, status.Monitor{Project: session.Project}, activities[kind])
}

// refusalError is the reason why a manual command changed nothing. The command reports it as the root's status.
type refusalError string

func (r refusalError) Error() string { return string(r) }

func newRefusal(format string, args ...any) error { return refusalError(fmt.Sprintf(format, args...)) }

// summarizeTask returns the result of a command that worked on task alone.
func summarizeTask(session *runner.Session, task *runner.Task) *result.Run {
	return report.Summarize(spec.Apply, session.BuildReport(task))
}

// summarizeStatus returns the result of a command that ran no engine, and ended with rootStatus and note for the root
// named rootName.
func summarizeStatus(session *runner.Session, rootName string, rootStatus result.RootStatus, note string) *result.Run {
	task := session.WorkTree.NewTask(&roots.Root{Name: rootName})
	task.SetStatus(rootStatus, note)
	return summarizeTask(session, task)
}
