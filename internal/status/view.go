// Package status reports the status of roots. It loads the data from which package rootstatus computes a status: the
// ledger, the branch's history, and whether a run is still active. It changes nothing.
package status

import (
	"context"
	"time"

	"github.com/sluice-ci/sluice/internal/checkout"
	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/internal/ledger/rootstatus"
)

// Head holds the checked-out commit, its snapshot, and the ledger against which its roots are compared.
type Head struct {
	Commit   string
	Snapshot checkout.Snapshot
	Ledger   *ledger.Ledger
}

// LoadHead reads the checked-out commit and the ledger. It ignores uncommitted edits, so that they do not make a root
// out of date.
func LoadHead(ctx context.Context, project *checkout.Project) (head Head, err error) {
	if head.Commit, err = project.Repo.ResolveRevision(ctx, "HEAD"); err != nil {
		return head, checkout.ErrNoCommit
	}
	workTree, err := project.LoadWorkTree(ctx)
	if err != nil {
		return head, err
	}
	if head.Snapshot, err = project.LoadHead(ctx, workTree, head.Commit); err != nil {
		return head, err
	}
	head.Ledger, err = project.LoadLedger(ctx)
	return head, err
}

// LoadView returns a view that gives the status of each root in snapshot according to the ledger l. snapshot must be
// that of commit.
func LoadView(
	ctx context.Context, project *checkout.Project, snapshot checkout.Snapshot, l *ledger.Ledger, commit string,
) (rootstatus.View, error) {
	history, err := LoadBranchHistory(ctx, project, snapshot, l, commit)
	return rootstatus.New(snapshot.Set, l, history, time.Now()), err
}

// LoadBranchHistory returns the git facts that root statuses depend on: which of the commits recorded in l are
// ancestors of commit, and which destroyed roots of snapshot have the same inputs as when they were destroyed.
func LoadBranchHistory(
	ctx context.Context, project *checkout.Project, snapshot checkout.Snapshot, l *ledger.Ledger, commit string,
) (history rootstatus.Branch, err error) {
	history = rootstatus.Branch{Head: commit, UnchangedSinceDestroy: map[string]bool{}}
	candidates := append(rootstatus.ListCommitsToCheck(snapshot.Set, l), commit)
	fingerprintsByCommit := map[string]map[string]string{}
	for _, root := range snapshot.Roots {
		last := l.StateHistory(root.State).LastSuccessful
		if last == nil || last.Result != ledger.Destroyed || last.Inputs == root.ComputeFingerprint() {
			continue
		}
		if fingerprintsByCommit[last.Commit] == nil {
			// Load the fingerprints at the commit of the destroy. An error is ignored: the fingerprints are then empty,
			// so the root counts as changed.
			destroyedAt, _ := project.LoadCommit(ctx, snapshot, last.Commit)
			fingerprintsByCommit[last.Commit] = destroyedAt.ComputeFingerprints()
		}
		if fingerprintsByCommit[last.Commit][root.State] == root.ComputeFingerprint() {
			history.UnchangedSinceDestroy[root.State] = true
			candidates = append(candidates, last.Commit)
		}
	}
	history.Ancestors, err = project.Repo.FilterAncestors(ctx, commit, candidates...)
	return history, err
}
