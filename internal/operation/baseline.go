package operation

import (
	"context"
	"slices"

	"github.com/sluice-ci/sluice/internal/checkout"
	"github.com/sluice-ci/sluice/internal/executor"
	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/internal/runner"
	"github.com/sluice-ci/sluice/internal/status"
	"github.com/sluice-ci/sluice/internal/usage"
	"github.com/sluice-ci/sluice/ops/result"
	"github.com/sluice-ci/sluice/ops/spec"
)

// RecordBaseline records the checked-out commit as applied for each of the Op's roots that has no apply in the ledger.
// It is for a team that has applied without Sluice until now. It skips a root with an approval request unless patterns
// select that root, because the request shows that the root has unapplied changes.
func RecordBaseline(
	ctx context.Context, session *runner.Session, patterns []string, reason string,
) (*result.RecordedRoots, error) {
	project, op := session.Project, session.Op
	run, err := openRun(ctx, session, ledger.OperationBaseline, executor.Gate{Name: op.GateName})
	if err != nil {
		return nil, err
	}
	if err := project.CheckLedgerOwner(run.commit, run.getLedger()); err != nil {
		return nil, err
	}
	scope, err := run.commit.SelectScope(op, patterns)
	if err != nil {
		return nil, err
	}
	var recorded result.RecordedRoots
	selectRoots := func(l *ledger.Ledger) (assertions []executor.Assertion) {
		recorded = result.RecordedRoots{Version: result.Version, Roots: []string{}}
		for _, root := range run.commit.Roots {
			switch history := l.StateHistory(root.State); {
			case !scope[root] || !op.Applies(root.Name) || history.Last != nil:
			case history.LastRequest != nil && len(patterns) == 0:
				recorded.Waiting = append(recorded.Waiting, root.Name)
			default:
				recorded.Roots = append(recorded.Roots, root.Name)
				assertions = append(assertions, executor.Assertion{
					Op: op.Name, Commit: session.Head,
					RootName: root.Name, State: root.State, Fingerprint: root.ComputeFingerprint(),
				})
			}
		}
		return assertions
	}
	err = executor.RecordBaseline(ctx, project.Ledger, project.GetUserName(ctx), reason, selectRoots)
	return &recorded, err
}

// Abandon stops tracking the removed root named rootName. Its resources and its state stay as they are.
func Abandon(ctx context.Context, project *checkout.Project, rootName, reason string) (*result.RecordedRoots, error) {
	head, err := status.LoadHead(ctx, project)
	if err != nil {
		return nil, err
	}
	if err := project.CheckLedgerOwner(head.Snapshot, head.Ledger); err != nil {
		return nil, err
	}
	removed, err := status.FindRemoved(ctx, project, head)
	if err != nil {
		return nil, err
	}
	recorded := &result.RecordedRoots{Version: result.Version}
	var removedNames []string
	var assertions []executor.Assertion
	for _, last := range removed.LastRecords {
		removedNames = append(removedNames, last.Root)
		if last.Root == rootName {
			recorded.Roots = append(recorded.Roots, rootName)
			assertions = append(assertions,
				executor.Assertion{Op: last.Op, Commit: head.Commit, RootName: rootName, State: last.Subject.ID})
		}
	}
	if len(assertions) > 0 {
		return recorded, executor.RecordAbandoned(ctx, project.Ledger, project.GetUserName(ctx), reason, assertions)
	}
	isAppliedRoot := func(last *ledger.Record) bool { return last.Root == rootName && last.Result == ledger.Applied }
	if head.Snapshot.GetRoot(rootName) != nil ||
		slices.ContainsFunc(head.Ledger.ListLastStateRecords(), isAppliedRoot) {
		return nil, usage.Errorf("%s is still a root, here or at origin; delete it from the repository and push first",
			rootName)
	}
	return nil, usage.Errorf("no removed root is named %q; %s", rootName, spec.SuggestName(rootName, removedNames))
}
