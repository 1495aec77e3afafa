package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/checkout"
	"github.com/sluice-ci/sluice/internal/git"
	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/internal/roots"
	"github.com/sluice-ci/sluice/internal/usage"
	"github.com/sluice-ci/sluice/ops/result"
	"github.com/sluice-ci/sluice/ops/spec"
)

// Options adjust one run of a rollout.
type Options struct {
	// Roots holds the names or globs of the roots to upgrade. Default: all roots of the Op.
	Roots []string
	// Reopen opens a new pull request for a wave whose pull request was closed without a merge.
	Reopen bool
}

// forgeClient is the part of a forge's API that a rollout uses.
type forgeClient interface {
	GetCurrentUser(ctx context.Context) (forge.User, error)
	FindBranchPullRequest(ctx context.Context, head, base string) (forge.PullRequestDetails, error)
	ListOpenPullRequests(ctx context.Context) ([]forge.PullRequest, error)
	CreatePullRequest(ctx context.Context, head, base string, content forge.ThreadContent) (forge.PullRequest, error)
	EditPullRequest(ctx context.Context, number int, content forge.ThreadContent, open bool) error
	GetLatestChecks(ctx context.Context, commit string) (map[string]forge.Status, error)
}

// step holds the state of one call of [Advance].
type step struct {
	project *checkout.Project
	op      spec.Op
	options Options
	target  Target
	// forge is nil in a dry run without a token.
	forge forgeClient

	// base is the branch into which the waves merge. snapshot and calls, the calls of the target's module, are read
	// from its tip.
	base     checkout.Branch
	snapshot checkout.Snapshot
	calls    []*Call
	// closedPullRequest is the number of the closed pull request that options.Reopen replaces, or 0.
	closedPullRequest int
}

// Advance performs the next step of the rollout op.Rollout, and returns the rollout's state. If a wave is ready and the
// rollout is not a dry run, that step is to open the wave's pull request. Advance reads the Op's branch at origin,
// regardless of what is checked out.
func Advance(ctx context.Context, project *checkout.Project, op spec.Op, options Options) (*result.Rollout, error) {
	target, err := NewTarget(*op.Rollout, project.Prefix)
	if err != nil {
		return nil, usage.Error{Err: err}
	}
	step := &step{project: project, op: op, options: options, target: target}
	order, err := step.readWaveOrder()
	if err != nil {
		return nil, err
	}
	if client, err := project.GetForge(); err == nil {
		step.forge = client
	} else if !target.DryRun {
		return nil, usage.Errorf("no pull request can be opened: %w", err)
	}
	input, err := step.loadInput(ctx)
	if err != nil {
		return nil, err
	}
	input.Order = order

	rollout, err := step.target.DecideNextStep(input)
	if err != nil {
		return nil, err
	}
	rollout.Base, rollout.Commit = step.base.Name, step.base.Tip
	if input.IsOffline {
		rollout.Notes = append(rollout.Notes,
			"With no forge or no token, waves that were opened before are not counted; set SLUICE_TOKEN.")
	}
	if !target.DryRun && rollout.FindNextWave() != nil {
		if err := step.openNextWave(ctx, rollout); err != nil {
			return nil, err
		}
	}
	return rollout, nil
}

// readWaveOrder parses the target's WavesFrom file. It returns nil if the target has none.
func (s *step) readWaveOrder() (*WaveOrder, error) {
	path := s.target.WavesFrom
	if path == "" {
		return nil, nil
	}
	if !filepath.IsAbs(path) {
		path = s.project.GetDiskPath(s.project.GetRepositoryPath(path))
	}
	var order *WaveOrder
	content, err := os.ReadFile(path)
	if err == nil {
		order, err = ParseWaveOrder(content, s.target.WavesPrefix)
	}
	if err != nil {
		return nil, usage.Errorf("reading the waves from %s: %w", s.target.WavesFrom, err)
	}
	return order, nil
}

// loadInput returns the [Input] for deciding the rollout's next step. It reads the pull requests, then the ledger, then
// the base branch. The branch is read last so that it contains every commit that the pull requests and the ledger refer
// to.
func (s *step) loadInput(ctx context.Context) (input Input, err error) {
	input = Input{Now: time.Now(), IsOffline: s.forge == nil}
	if s.base.Name, err = s.resolveBaseBranch(ctx); err != nil {
		return Input{}, err
	}
	if !input.IsOffline {
		if input.PullRequests, err = s.listPullRequests(ctx); err != nil {
			return Input{}, err
		}
	}
	var mergeCommit string
	if count := len(input.PullRequests); count > 0 {
		mergeCommit = input.PullRequests[count-1].MergeCommit
	}
	var records *ledger.Ledger
	if mergeCommit != "" && s.target.AppliedCheck == "" {
		if records, err = s.project.Ledger.Load(ctx); err != nil {
			return Input{}, err
		}
	}

	if err := s.loadBaseBranch(ctx); err != nil {
		return Input{}, err
	}
	input.RootSet, input.Calls = s.snapshot.Set, s.calls
	if input.Scope, err = s.snapshot.SelectScope(s.op, s.options.Roots); err != nil {
		return Input{}, err
	}
	if input.IsCommitResolved, err = s.resolveTargetCommit(ctx); err != nil {
		return Input{}, err
	}
	switch {
	case records != nil:
		input.GetProgress, err = s.loadLedgerProgress(ctx, records, mergeCommit)
	case mergeCommit != "":
		input.GetProgress, err = s.loadCheckProgress(ctx, mergeCommit)
	}
	return input, err
}

// resolveBaseBranch returns the name of the branch into which the waves merge. If the checkout has no origin and
// sluice.yml names no branch, it guesses the default branch.
func (s *step) resolveBaseBranch(ctx context.Context) (string, error) {
	if s.project.Origin == "" {
		return cmp.Or(s.project.Spec.GetBranch(s.op), s.project.GuessDefaultBranch(ctx)), nil
	}
	return s.project.ResolveBranch(ctx, s.op)
}

// listPullRequests returns the pull requests of waves 1, 2 and so on, up to and including the first one that is not
// merged. If that pull request is closed and s.options.Reopen is set, it is omitted, and its number is stored in
// s.closedPullRequest.
func (s *step) listPullRequests(ctx context.Context) ([]forge.PullRequestDetails, error) {
	var pullRequests []forge.PullRequestDetails
	for waveNumber := 1; ; waveNumber++ {
		pullRequest, err := s.forge.FindBranchPullRequest(ctx, s.target.FormatBranchName(waveNumber), s.base.Name)
		switch {
		case errors.Is(err, forge.ErrNotFound):
			return pullRequests, nil
		case err != nil:
			return nil, fmt.Errorf("finding the pull request of wave %d: %w", waveNumber, err)
		case pullRequest.MergeCommit != "":
			pullRequests = append(pullRequests, pullRequest)
		case !pullRequest.Open && s.options.Reopen:
			s.closedPullRequest = pullRequest.Number
			return pullRequests, nil
		default:
			return append(pullRequests, pullRequest), nil
		}
	}
}

// loadBaseBranch fetches the base branch, and sets s.base.Tip, s.snapshot and s.calls.
func (s *step) loadBaseBranch(ctx context.Context) (err error) {
	if s.project.Origin == "" {
		s.base.Tip, err = s.project.Repo.ResolveRevision(ctx, s.base.Name)
	} else {
		s.base.Tip, err = s.project.Repo.FetchBranch(ctx, s.base.Name)
	}
	if err != nil {
		return err
	}
	if s.base.Tip == "" {
		return usage.Errorf("origin has no branch %s; push it, or set default_branch", s.base.Name)
	}
	s.snapshot, s.calls, err = s.loadCommit(ctx, s.base.Tip)
	return err
}

// loadCommit returns the roots at commit, and the calls of the target's module at commit.
func (s *step) loadCommit(ctx context.Context, commit string) (checkout.Snapshot, []*Call, error) {
	tree, err := s.project.OpenTree(ctx, commit)
	if err != nil {
		return checkout.Snapshot{}, nil, err
	}
	config, err := s.project.ReadSpec(tree)
	if err != nil {
		return checkout.Snapshot{}, nil, fmt.Errorf("reading the configuration of branch %s at commit %s: %w",
			s.base.Name, git.AbbreviateCommit(commit), err)
	}
	inspection, err := roots.Inspect(ctx, tree, s.project.Prefix, config)
	if err != nil {
		return checkout.Snapshot{}, nil, err
	}
	if err := inspection.Problems.Err(); err != nil {
		return checkout.Snapshot{}, nil, err
	}
	calls, err := s.target.FindCalls(ctx, inspection)
	return checkout.Snapshot{Set: inspection.Set, Tree: tree, Spec: config}, calls, err
}

// resolveTargetCommit resolves the new version to a commit in the module's repository, and stores that in
// s.target.ToCommit. It does so only if a call is pinned to a commit and ToCommit was not given. isResolved is whether
// it set ToCommit.
func (s *step) resolveTargetCommit(ctx context.Context) (isResolved bool, err error) {
	remote := s.target.FindUnresolvedRemote(s.calls)
	if remote == "" {
		return false, nil
	}
	s.target.ToCommit, err = s.project.Repo.ResolveRemoteRef(ctx, remote, s.target.To)
	if err != nil {
		return false, fmt.Errorf("some calls are pinned to a commit, and the commit of %s was not found in the "+
			"module's repository; give it with --to-commit: %w", s.target.To, err)
	}
	return true, nil
}
