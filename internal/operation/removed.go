package operation

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/sluice-ci/sluice/internal/git"
	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/internal/runner"
	"github.com/sluice-ci/sluice/internal/status"
	"github.com/sluice-ci/sluice/internal/textutil"
	"github.com/sluice-ci/sluice/internal/usage"
	"github.com/sluice-ci/sluice/ops/spec"
)

// findTasks returns a task for each current or removed root that matches both opPatterns and one of patterns, which
// are names, globs or states. It also returns the set of states that current roots use.
func (r *Run) findTasks(
	ctx context.Context, opPatterns, patterns []string,
) (tasks []*runner.Task, usedStates map[string]bool, err error) {
	l := r.getLedger()
	if err := r.project.CheckLedgerOwner(r.commit, l); err != nil {
		return nil, nil, err
	}
	head := status.Head{Commit: r.session.Head, Snapshot: r.commit, Ledger: l}
	removed, err := status.FindRemoved(ctx, r.project, head)
	if err != nil {
		return nil, nil, err
	}
	namesByState := map[string]string{}
	for _, root := range r.commit.Roots {
		namesByState[root.State] = root.Name
	}
	for _, last := range removed.LastRecords {
		namesByState[last.Subject.ID] = last.Root
	}
	maps.DeleteFunc(namesByState, func(_, name string) bool { return !spec.MatchOrAll(opPatterns, name) })
	isSelected, err := matchStates(r.session.Op.Name, namesByState, patterns)
	if err != nil {
		return nil, nil, err
	}
	for _, root := range r.commit.Roots {
		if isSelected[root.State] {
			tasks = append(tasks, r.session.WorkTree.GetTask(root))
		}
	}
	loader := removedRootLoader{session: r.session, ledger: l}
	for _, last := range removed.LastRecords {
		if !isSelected[last.Subject.ID] {
			continue
		}
		task, err := loader.loadTask(ctx, last.Subject.ID)
		if err != nil {
			return nil, nil, fmt.Errorf("removed root %q: %w", last.Root, err)
		}
		tasks = append(tasks, task)
	}
	return tasks, removed.UsedStates, nil
}

// matchStates returns the set of states in namesByState that patterns select. A pattern is a state, a root name or a
// glob. It returns a usage error if a pattern matches nothing, or is a name that has had several states.
func matchStates(opName string, namesByState map[string]string, patterns []string) (map[string]bool, error) {
	isSelected := map[string]bool{}
	for _, pattern := range patterns {
		states := slices.DeleteFunc(slices.Sorted(maps.Keys(namesByState)), func(state string) bool {
			return state != pattern && !spec.Match([]string{pattern}, namesByState[state])
		})
		if len(states) == 0 {
			return nil, usage.Errorf("the Op %s has no root, current or removed, that matches %q; %s",
				opName, pattern, spec.SuggestName(pattern, slices.Sorted(maps.Values(namesByState))))
		}
		if len(states) > 1 && namesByState[states[0]] == pattern {
			return nil, usage.Errorf("the root %s has had several states; name one of these states instead: %s",
				pattern, textutil.JoinNames(states))
		}
		for _, state := range states {
			isSelected[state] = true
		}
	}
	return isSelected, nil
}

// removedRootLoader finds removed roots in past commits, and exports each commit once.
type removedRootLoader struct {
	session *runner.Session
	ledger  *ledger.Ledger
	exports map[string]*runner.SourceTree
}

// loadTask returns a task for the removed root that owns state, loaded from the last commit that applied that root.
// Only ancestors of HEAD are considered, because anyone who can push can name any commit in the ledger, and that
// commit's code would run with the Op's role.
func (l *removedRootLoader) loadTask(ctx context.Context, state string) (*runner.Task, error) {
	for _, record := range slices.Backward(l.ledger.Records) {
		isApply := record.Kind == ledger.Started || record.Kind == ledger.Finished
		if !isApply || record.Subject != ledger.StateSubject(state) || record.Operation == ledger.OperationDestroy {
			continue
		}
		isAncestor, err := l.session.Project.Repo.FilterAncestors(ctx, l.session.Head, record.Commit)
		if err != nil {
			return nil, err
		}
		if !isAncestor[record.Commit] {
			continue
		}
		source, err := l.exportCommit(ctx, record.Commit)
		if err != nil {
			return nil, fmt.Errorf("reading commit %s, which last applied the root: %w",
				git.AbbreviateCommit(record.Commit), err)
		}
		for _, root := range source.Snapshot.Roots {
			if root.State == state {
				task := source.GetTask(root)
				task.SetReasons("removed from the repository; last applied at commit " +
					git.AbbreviateCommit(record.Commit))
				return task, nil
			}
		}
	}
	return nil, errors.New("none of the applied commits on this branch contains the root; " +
		"restore the root's directory first")
}

func (l *removedRootLoader) exportCommit(ctx context.Context, commit string) (*runner.SourceTree, error) {
	if source := l.exports[commit]; source != nil {
		return source, nil
	}
	source, err := l.session.ExportCommit(ctx, commit)
	if err != nil {
		return nil, err
	}
	if l.exports == nil {
		l.exports = map[string]*runner.SourceTree{}
	}
	l.exports[commit] = source
	return source, nil
}
