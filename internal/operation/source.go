package operation

import (
	"context"
	"fmt"
	"slices"

	"github.com/sluice-ci/sluice/internal/checkout"
	"github.com/sluice-ci/sluice/internal/executor"
	"github.com/sluice-ci/sluice/internal/gate"
	"github.com/sluice-ci/sluice/internal/git"
	"github.com/sluice-ci/sluice/internal/ledger"
)

// branchSource is the [executor.Source] of a run on a branch: an older commit never applies over a newer one.
type branchSource struct {
	project *checkout.Project
	// head is the run's commit, and snapshot has its roots.
	head       string
	snapshot   checkout.Snapshot
	branchName string
	// tip caches the branch's tip, which is loaded only if it differs from head.
	tip branchTip
}

// branchTip is the newest commit of a branch, with the values that are compared with the run's commit.
type branchTip struct {
	commit string
	// fingerprints has the fingerprint of each root's inputs, by state. It is nil until the tip is loaded.
	fingerprints map[string]string
	// hasOtherSettings means that the tip's gate settings cannot be read, or differ from the gate settings of the run's
	// commit. They may then be stricter.
	hasOtherSettings bool
}

func (r *Run) newBranchSource() *branchSource {
	return &branchSource{project: r.project, head: r.session.Head, snapshot: r.commit, branchName: r.branch.Name}
}

// FindSuperseded fetches the branch again, and returns a reason for each of targets whose inputs or gate settings
// differ at the branch's tip. The map is keyed by the target's subject.
func (s *branchSource) FindSuperseded(
	ctx context.Context, l *ledger.Ledger, rules gate.Rules, targets []executor.Target,
) (map[ledger.Subject]string, error) {
	tip, err := s.project.Repo.FetchBranch(ctx, s.branchName)
	if err != nil || tip == s.head {
		return nil, err
	}
	if tip != s.tip.commit || s.tip.fingerprints == nil {
		s.tip = s.loadTip(ctx, tip, rules)
	}
	var isNewer map[string]bool
	if slices.ContainsFunc(targets, func(target executor.Target) bool { return target.IsVolatile }) {
		if isNewer, err = s.findNewerCommits(ctx); err != nil {
			return nil, err
		}
	}
	reasons := map[ledger.Subject]string{}
	for _, target := range targets {
		if difference := s.tip.findDifference(l, target, isNewer); difference != "" {
			reasons[target.Subject] = fmt.Sprintf("%s at %s, the tip of %s, so run that commit instead.",
				difference, git.AbbreviateCommit(tip), s.branchName)
		}
	}
	return reasons, nil
}

// loadTip reads the root fingerprints of commit, and compares its gate settings with the gate settings in rules. A
// commit that cannot be read is treated as differing in both.
func (s *branchSource) loadTip(ctx context.Context, commit string, rules gate.Rules) branchTip {
	snapshot, err := s.project.LoadCommit(ctx, s.snapshot, commit)
	var settings *ledger.Settings
	if err == nil {
		settings, err = s.project.ReadSettings(snapshot.Tree, snapshot.Spec)
	}
	return branchTip{
		commit:           commit,
		fingerprints:     snapshot.ComputeFingerprints(),
		hasOtherSettings: err != nil || !rules.EqualSettings(settings),
	}
}

// findDifference returns the start of a sentence that names what differs for target between the run's commit and the
// tip, or "" if nothing does. isNewer is the set of commits after the run's commit.
func (t branchTip) findDifference(l *ledger.Ledger, target executor.Target, isNewer map[string]bool) string {
	expected := target.Fingerprint
	if target.IsRemoved {
		// A removed root is unchanged only if it is also absent at the tip, where its fingerprint is then "".
		expected = ""
	}
	// Also treat a volatile root as different if a newer commit has run for it. Such a root has an input that its
	// fingerprint does not cover, so equal fingerprints do not imply equal plans.
	last := l.StateHistory(target.State).Last
	hasNewerRun := target.IsVolatile && last != nil && isNewer[last.Commit]
	switch {
	case t.fingerprints[target.State] != expected || hasNewerRun:
		return "The root's inputs differ"
	case t.hasOtherSettings:
		return "The gate settings differ"
	}
	return ""
}

// findNewerCommits returns the commits after head, up to the tip.
func (s *branchSource) findNewerCommits(ctx context.Context) (map[string]bool, error) {
	if s.tip.commit == "" {
		return nil, nil // The branch was deleted.
	}
	// Call FilterAncestors only for its side effect: it deepens a shallow clone until the clone has both commits.
	if _, err := s.project.Repo.FilterAncestors(ctx, s.tip.commit, s.head); err != nil {
		return nil, err
	}
	return s.project.Repo.ListCommitsBetween(ctx, s.head, s.tip.commit)
}

// findNewerRun returns a later commit on the run's branch at which the ledger records a run of this Op, or of a root in
// r.scope. It returns "" if there is none.
func (r *Run) findNewerRun(ctx context.Context) (string, error) {
	if r.branch.Tip == r.session.Head {
		return "", nil
	}
	isInScope := map[ledger.Subject]bool{}
	for root := range r.scope {
		isInScope[ledger.StateSubject(root.State)] = true
	}
	isNewer, err := r.project.Repo.ListCommitsBetween(ctx, r.session.Head, r.branch.Tip)
	if err != nil {
		return "", err
	}
	for _, last := range r.getLedger().ListLastStateRecords() {
		if (last.Op == r.session.Op.Name || isInScope[last.Subject]) && isNewer[last.Commit] {
			return last.Commit, nil
		}
	}
	return "", nil
}
