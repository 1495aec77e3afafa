package approval

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/gate"
	"github.com/sluice-ci/sluice/internal/git"
	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/internal/roots"
	"github.com/sluice-ci/sluice/ops/spec"
)

// Limits on the search for the pull requests that changed a root. The search for reviews reads only recentCommitCount
// commits, because an older review has probably expired. The search for authors must reach the root's last apply, so it
// reads up to maxCommitCount commits.
const (
	recentCommitCount   = 100
	maxCommitCount      = 10_000
	maxPullRequestCount = 20
)

// commitHistory caches what a [Source] has read about the branch.
type commitHistory struct {
	// changes holds the newest commits of the branch. depth is the number of commits that was requested.
	changes []git.Change
	depth   int
	// affectedByCommit holds the subjects that each commit may have changed.
	affectedByCommit map[string]map[ledger.Subject]bool
	pullsByCommit    map[string]forge.PullRequest
}

// FindAuthors returns the authors of the unapplied changes to subject. Depending on s.Authorship, these are the authors
// of the merged pull requests, the requester of the run, or both. The result is empty if rules do not exclude authors
// from approving. HasUnknown is set if there is no forge, a commit has no pull request, or the search reached its
// limit.
func (s *Source) FindAuthors(
	ctx context.Context, l *ledger.Ledger, rules gate.Rules, subject ledger.Subject,
) (authors gate.Authors, err error) {
	if !rules.ExcludesAuthors() {
		return authors, nil
	}
	if _, err := s.Project.GetForge(); err != nil {
		return gate.Authors{HasUnknown: true}, nil //nolint:nilerr // Without a forge no author can be verified.
	}
	if s.Authorship != ByCommits {
		authors.Logins = []string{s.Requester}
	}
	if s.Authorship == ByRequester {
		return authors, nil
	}
	var commits []string
	isComplete := false
	for depth := recentCommitCount; depth <= maxCommitCount; depth *= 10 {
		if commits, isComplete, err = s.listUnappliedCommits(ctx, l, []ledger.Subject{subject}, depth); err != nil {
			return authors, err
		}
		if isComplete || len(commits) == maxPullRequestCount {
			break
		}
	}
	authors.HasUnknown = !isComplete
	for _, commit := range commits {
		pull, err := s.findPullRequest(ctx, commit)
		if err != nil {
			return authors, fmt.Errorf("finding the author of commit %s: %w", git.AbbreviateCommit(commit), err)
		}
		if pull.Number == 0 {
			authors.HasUnknown = true
		} else {
			authors.Logins = append(authors.Logins, pull.Author.Login)
		}
	}
	return authors, nil
}

// listUnappliedCommits returns, newest first, the commits that may have changed one of subjects since that subject was
// last applied. It reads at most depth commits, and returns at most maxPullRequestCount. isComplete is false if either
// limit ended the search, so that there may be more such commits.
func (s *Source) listUnappliedCommits(
	ctx context.Context, l *ledger.Ledger, subjects []ledger.Subject, depth int,
) (commits []string, isComplete bool, err error) {
	history := &s.history
	if history.depth < depth {
		if history.changes, err = s.Project.Repo.ListChanges(ctx, s.Commit, depth); err != nil {
			return nil, false, err
		}
		history.depth = depth
	}
	subjects = slices.Clone(subjects)
	for _, change := range history.changes[:min(depth, len(history.changes))] {
		subjects = slices.DeleteFunc(subjects, func(subject ledger.Subject) bool {
			return l.GetAppliedCommit(subject) == change.Commit
		})
		if len(subjects) == 0 {
			return commits, true, nil
		}
		isAffected := s.findAffectedSubjects(ctx, l, change)
		if !slices.ContainsFunc(subjects, func(subject ledger.Subject) bool { return isAffected[subject] }) {
			continue
		}
		if len(commits) == maxPullRequestCount {
			return commits, false, nil
		}
		commits = append(commits, change.Commit)
	}
	return commits, len(history.changes) < depth, nil
}

// findAffectedSubjects returns the set of subjects that the commit in change may have changed, including the states of
// downstream roots. It caches the result.
func (s *Source) findAffectedSubjects(
	ctx context.Context, l *ledger.Ledger, change git.Change,
) map[ledger.Subject]bool {
	if cached, isCached := s.history.affectedByCommit[change.Commit]; isCached {
		return cached
	}
	isChanged := func(fileOrDir string) bool {
		return slices.ContainsFunc(change.Paths, func(changed string) bool {
			return changed == fileOrDir || strings.HasPrefix(changed, fileOrDir+"/")
		})
	}
	isAffected := map[ledger.Subject]bool{
		ledger.SettingsSubject: slices.ContainsFunc(s.Project.ListSettingsFiles(), isChanged),
	}
	changedRoots := s.Snapshot.FindRootsReading(change.Paths)
	if isChanged(s.Project.GetRepositoryPath(spec.FileName)) {
		changedRoots = append(changedRoots, s.listReconfiguredRoots(ctx, change.Commit)...)
	}
	// A volatile root has an input that Sluice cannot track, so any commit may change it. Its downstream roots are
	// affected only if its outputs changed when this commit was applied.
	for _, root := range s.Snapshot.Roots {
		if !root.IsVolatile() {
			continue
		}
		isAffected[ledger.StateSubject(root.State)] = true
		if record := l.StateHistory(root.State).LastOutputChange; record != nil && record.Commit == change.Commit {
			changedRoots = append(changedRoots, root)
		}
	}
	for _, root := range s.Snapshot.IncludeDownstream(changedRoots) {
		isAffected[ledger.StateSubject(root.State)] = true
	}
	if s.history.affectedByCommit == nil {
		s.history.affectedByCommit = map[string]map[ledger.Subject]bool{}
	}
	s.history.affectedByCommit[change.Commit] = isAffected
	return isAffected
}

// listReconfiguredRoots returns the roots that are affected by commit, which changes sluice.yml. It returns all roots
// if commit or its parent cannot be loaded.
func (s *Source) listReconfiguredRoots(ctx context.Context, commit string) []*roots.Root {
	parent, err := s.Project.Repo.ResolveRevision(ctx, commit+"^")
	if err != nil {
		return s.Snapshot.Roots
	}
	before, beforeErr := s.Project.LoadCommit(ctx, s.Snapshot, parent)
	after, afterErr := s.Project.LoadCommit(ctx, s.Snapshot, commit)
	if beforeErr != nil || afterErr != nil {
		return s.Snapshot.Roots
	}
	isAffected := map[string]bool{}
	for _, selected := range roots.SelectAffected(before.Set, after.Set).Roots {
		isAffected[selected.Root.State] = true
	}
	return slices.DeleteFunc(slices.Clone(s.Snapshot.Roots), func(root *roots.Root) bool {
		return !isAffected[root.State]
	})
}

// findPullRequest returns the pull request that merged commit, or the zero value for a direct push.
func (s *Source) findPullRequest(ctx context.Context, commit string) (forge.PullRequest, error) {
	if pull, isCached := s.history.pullsByCommit[commit]; isCached {
		return pull, nil
	}
	client, err := s.Project.GetForge()
	if err != nil {
		return forge.PullRequest{}, err
	}
	pull, err := client.FindMergedPullRequest(ctx, commit)
	if err != nil && !errors.Is(err, forge.ErrNotFound) {
		return pull, err
	}
	if s.history.pullsByCommit == nil {
		s.history.pullsByCommit = map[string]forge.PullRequest{}
	}
	s.history.pullsByCommit[commit] = pull
	return pull, nil
}
