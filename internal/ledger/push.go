package ledger

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/cenkalti/backoff/v6"

	"github.com/sluice-ci/sluice/internal/git"
)

const (
	// maxConflicts limits the retries after another writer updated the branch. It can be high, because each conflict
	// means that another write succeeded.
	maxConflicts = 200
	// maxConsecutiveFailures limits the attempts that fail while the branch does not move.
	maxConsecutiveFailures = 4
	// skipCISuffix ends each commit subject, so that a push to the ledger starts no pipeline.
	skipCISuffix = " [skip ci]"
)

// branchWrite is a compare-and-swap write to [Branch].
type branchWrite interface {
	// fetch reads the branch, and returns its tip or "".
	fetch(ctx context.Context) (tip string, err error)
	// hasArrived reports whether the fetched branch contains an earlier push of this write whose response was lost.
	hasArrived(ctx context.Context) (bool, error)
	// push creates a commit on the fetched tip and pushes it. A [backoff.Permanent] error is not retried.
	push(ctx context.Context) error
}

// writeWithRetry fetches the branch and pushes write, and retries as [retryPolicy] allows. It does not push again if an
// earlier push, whose response was lost, is on the branch, so write takes effect at most once. If the retries are
// exhausted, it returns the last attempt's error.
func writeWithRetry(ctx context.Context, write branchWrite) error {
	var (
		policy      retryPolicy
		hasPushed   bool
		previousTip string
	)
	attemptWrite := func() error {
		tip, err := write.fetch(ctx)
		if err != nil {
			return err
		}
		if hasPushed && tip != previousTip {
			if hasArrived, err := write.hasArrived(ctx); hasArrived || err != nil {
				return err
			}
			policy.countConflict()
		}
		hasPushed, previousTip = true, tip
		return write.push(ctx)
	}
	_, err := backoff.Retry(ctx, func() (struct{}, error) { return struct{}{}, attemptWrite() },
		backoff.WithBackOff(&policy))
	if retryErr := backoff.AsRetryError(err); retryErr != nil {
		return retryErr.LastErr
	}
	return err
}

// retryPolicy is an exponential [backoff.BackOff] with full jitter and separate limits for conflicts and failures.
type retryPolicy struct {
	conflictCount, failureCount int
}

// countConflict counts one conflict with another writer. It resets the failure count, because the conflict explains the
// failed attempts so far.
func (p *retryPolicy) countConflict() {
	p.conflictCount++
	p.failureCount = 0
}

// NextBackOff counts one failed attempt, and returns a random delay before the next attempt, or [backoff.Stop] if a
// limit is reached. It implements [backoff.BackOff].
func (p *retryPolicy) NextBackOff() time.Duration {
	const baseDelay, maxExponent = 50 * time.Millisecond, 6
	p.failureCount++
	if p.failureCount >= maxConsecutiveFailures || p.conflictCount >= maxConflicts {
		return backoff.Stop
	}
	return rand.N(baseDelay << min(p.conflictCount+2*p.failureCount, maxExponent))
}

// Reset implements [backoff.BackOff].
func (p *retryPolicy) Reset() { *p = retryPolicy{} }

// CheckWriteAccess verifies that origin accepts the current credentials for a push to [Branch]. It writes nothing.
func (s *Store) CheckWriteAccess(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	commit, err := s.repo.CreateCommit(ctx, s.tip, "Dry run", nil)
	if err != nil {
		return err
	}
	return wrapWriteError(s.repo.DryRunPush(ctx, Branch, s.tip, commit))
}

// wrapWriteError wraps err, the error of a write to [Branch]. If err is a push error with a known cause, the message
// also tells the user what to do next. It returns nil if err is nil.
func wrapWriteError(err error) error {
	if err == nil {
		return nil
	}
	var failure git.PushFailure
	pushErr, isPushError := errors.AsType[*git.PushError](err)
	if isPushError {
		failure = pushErr.Failure
	}
	var nextStep string
	switch failure {
	case git.PushUnclassified:
	case git.PushNetwork:
		nextStep = "\norigin could not be reached; check the network and the forge's status, then run again"
	case git.PushPermission:
		nextStep = "\norigin denied access; the token must be allowed to push the branch " + Branch
	case git.PushRule:
		nextStep = "\na branch rule or a hook at origin declined the push; let this account push directly to " + Branch
	case git.PushOutdated:
		nextStep = "\nanother writer updated or locked the branch " + Branch + " at every attempt; run again"
	case git.PushNameConflict:
		nextStep = fmt.Sprintf("; rename or delete the branch %q at origin", pushErr.ConflictingBranch)
	}
	return fmt.Errorf("writing the ledger: %w%s", err, nextStep)
}
