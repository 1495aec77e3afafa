package rollout

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v6"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/report"
	"github.com/sluice-ci/sluice/internal/usage"
	"github.com/sluice-ci/sluice/ops/result"
	"github.com/sluice-ci/sluice/ops/spec"
)

const (
	maxOpenAttempts = 4
	// firstOpenRetryDelay doubles after each attempt.
	firstOpenRetryDelay = 500 * time.Millisecond
)

// jobTokenLogins are the accounts of the tokens that forges give to their own jobs.
var jobTokenLogins = []string{"github-actions[bot]", "github-actions", "forgejo-actions", "gitea-actions"}

// wavePullRequest is the pull request of a wave.
type wavePullRequest struct {
	forge.PullRequest
	// isCreatedByThisRun is false if a concurrent or earlier run opened it.
	isCreatedByThisRun bool
}

// openNextWave pushes the branch of the next wave of rollout, opens its pull request, and updates rollout. It is safe
// if another run does the same concurrently, or was killed between the push and the pull request.
func (s *step) openNextWave(ctx context.Context, rollout *result.Rollout) error {
	if err := s.rejectJobToken(ctx); err != nil {
		return err
	}
	wave := rollout.FindNextWave()
	s.project.Logf("opening wave %d on branch %s", wave.Number, wave.Branch)
	editedFiles, err := s.target.EditPins(wave, s.calls, s.snapshot.Tree.ReadFile)
	if err != nil {
		return err
	}
	content := s.formatPullRequest(rollout, wave)
	message := fmt.Sprintf("%s\n\n%s: %s", content.Title, rollout.Module, rollout.DescribeUpgrade())
	commit, err := s.project.Repo.CreateCommit(ctx, s.base.Tip, message, editedFiles)
	if err != nil {
		return err
	}

	// The operation is retried for two reasons. If a concurrent run pushes the branch or opens the pull request first,
	// the next attempt finds that run's result. Also, Forgejo briefly rejects a pull request for a branch that was just
	// pushed.
	delays := &backoff.ExponentialBackOff{InitialInterval: firstOpenRetryDelay, Multiplier: 2, MaxInterval: time.Minute}
	pullRequest, err := backoff.Retry(ctx, func() (wavePullRequest, error) {
		pullRequest, err := s.ensurePullRequest(ctx, wave.Branch, commit, content)
		if errors.Is(err, forge.ErrForbidden) {
			err = backoff.Permanent(err)
		}
		return pullRequest, err
	}, backoff.WithBackOff(delays), backoff.WithMaxTries(maxOpenAttempts))
	if retryErr := backoff.AsRetryError(err); retryErr != nil {
		return fmt.Errorf("opening wave %d failed, and the next run tries again: %w", wave.Number, retryErr.LastErr)
	}
	recordPullRequest(rollout, pullRequest)
	return nil
}

// rejectJobToken returns a usage error if the forge client uses the token that the forge issues to a CI job, because a
// pull request opened with that token starts no workflow. A job falls back to that token when the rollout's secret is
// empty.
func (s *step) rejectJobToken(ctx context.Context) error {
	user, err := s.forge.GetCurrentUser(ctx)
	if err == nil && slices.Contains(jobTokenLogins, user.Login) {
		return usage.Errorf("the rollout is using the CI job's built-in token, "+
			"and a pull request opened with that token starts no plan; "+
			"store an account's token as the secret %s, and pass it as %s", s.op.GetRolloutSecret(), spec.TokenVariable)
	}
	return err
}

// formatPullRequest returns the title and the description of the pull request of wave, within the forge's size limit.
func (s *step) formatPullRequest(rollout *result.Rollout, wave *result.RolloutWave) forge.ThreadContent {
	maxBytes := s.project.ForgeKind.GetBodyLimit()
	header := FormatWaveHeader(rollout, wave, maxBytes/2)
	return forge.ThreadContent{
		Title: s.target.FormatTitle(wave),
		Body:  header + report.RenderRolloutWave(rollout, wave, maxBytes-len(header)),
	}
}

// ensurePullRequest returns the pull request of branch. If there is none, it pushes commit to branch and creates one.
func (s *step) ensurePullRequest(
	ctx context.Context, branch, commit string, content forge.ThreadContent,
) (wavePullRequest, error) {
	// Fetch the branch before looking up the pull request. The push below requires the branch to still be at remoteTip,
	// so it fails if another run pushes other content and opens a pull request after the lookup.
	remoteTip, err := s.project.Repo.FetchBranch(ctx, branch)
	if err != nil {
		return wavePullRequest{}, err
	}
	existing, err := s.forge.FindBranchPullRequest(ctx, branch, s.base.Name)
	switch {
	case err == nil && (existing.Open || existing.Number != s.closedPullRequest):
		return wavePullRequest{PullRequest: existing.PullRequest}, nil
	case err != nil && !errors.Is(err, forge.ErrNotFound):
		return wavePullRequest{}, err
	}
	if remoteTip == "" || !s.hasSameFiles(ctx, remoteTip, commit) {
		if err := s.project.Repo.Push(ctx, branch, remoteTip, commit); err != nil {
			return wavePullRequest{}, err
		}
	}
	return s.createPullRequest(ctx, branch, content)
}

// createPullRequest opens a pull request for branch, and returns it. A forge normally rejects a second pull request for
// the same branch, but two simultaneous requests can both succeed. So if an open one with a lower number exists,
// createPullRequest closes the new pull request and returns the older one.
func (s *step) createPullRequest(
	ctx context.Context, branch string, content forge.ThreadContent,
) (wavePullRequest, error) {
	created, err := s.forge.CreatePullRequest(ctx, branch, s.base.Name, content)
	if err != nil {
		return wavePullRequest{}, err
	}
	openPullRequests, err := s.forge.ListOpenPullRequests(ctx)
	if err != nil {
		return wavePullRequest{}, err
	}
	for _, other := range openPullRequests {
		isDuplicate := other.HeadBranch == branch && other.BaseBranch == s.base.Name && !other.Fork
		if isDuplicate && other.Number < created.Number {
			closedContent := forge.ThreadContent{Title: content.Title, Body: "Another run opened this wave first."}
			err := s.forge.EditPullRequest(ctx, created.Number, closedContent, false)
			return wavePullRequest{PullRequest: other}, err
		}
	}
	return wavePullRequest{PullRequest: created, isCreatedByThisRun: true}, nil
}

// hasSameFiles reports whether two commits have identical trees. It returns false on an error, which costs only a
// redundant push.
func (s *step) hasSameFiles(ctx context.Context, firstCommit, secondCommit string) bool {
	firstTree, firstErr := s.project.OpenTree(ctx, firstCommit)
	secondTree, secondErr := s.project.OpenTree(ctx, secondCommit)
	return firstErr == nil && secondErr == nil && slices.Equal(firstTree.ListEntries("."), secondTree.ListEntries("."))
}

// recordPullRequest marks the next wave of rollout as open with pullRequest, and updates the rollout's status and
// reason.
func recordPullRequest(rollout *result.Rollout, pullRequest wavePullRequest) {
	wave := rollout.FindNextWave()
	wave.Stage = result.WaveOpen
	wave.PullRequest, wave.URL = pullRequest.Number, pullRequest.URL
	rollout.Reason = describeAwaitedMerge(wave)
	rollout.Status = result.RolloutWaiting
	if pullRequest.isCreatedByThisRun {
		rollout.Status = result.RolloutOpened
	}
}
