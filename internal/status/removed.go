package status

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/internal/checkout"
	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/internal/ledger/rootstatus"
	"github.com/sluice-ci/sluice/internal/roots"
	"github.com/sluice-ci/sluice/internal/textutil"
	"github.com/sluice-ci/sluice/ops/result"
	"github.com/sluice-ci/sluice/ops/spec"
)

// Removed is the result of [FindRemoved].
type Removed struct {
	// LastRecords has the last ledger record of each removed root.
	LastRecords []*ledger.Record
	// UsedStates is the set of the state locations that current roots use.
	UsedStates map[string]bool
}

// FindRemoved returns the roots that the ledger shows as applied, and that were since deleted from the repository. A
// root does not count as removed if another sluice.yml has it. It also does not count if it exists at the tip of a
// branch on which a gated Op runs, because the checkout may be outdated or on another branch.
func FindRemoved(ctx context.Context, project *checkout.Project, head Head) (Removed, error) {
	l := head.Ledger
	usedStates := rootstatus.ListUsedStates(head.Snapshot.Set, l)
	addSubmoduleStates(project, head.Snapshot, l, usedStates)
	records, err := FindRemovedInSnapshot(ctx, project, head.Snapshot, l, usedStates)
	if len(records) == 0 || err != nil {
		return Removed{UsedStates: usedStates}, err
	}
	branches, err := project.ListGatedBranches(ctx)
	if err != nil {
		return Removed{}, err
	}
	for _, branch := range branches {
		tip, err := project.Repo.FetchBranch(ctx, branch)
		if err != nil {
			return Removed{}, err
		}
		if tip == head.Commit || tip == "" {
			continue
		}
		atTip, err := project.LoadCommit(ctx, head.Snapshot, tip)
		if err != nil {
			return Removed{}, fmt.Errorf("reading the tip of %s, to see which roots it has: %w", branch, err)
		}
		maps.Copy(usedStates, rootstatus.ListUsedStates(atTip.Set, l))
		if records, err = FindRemovedInSnapshot(ctx, project, atTip, l, usedStates); len(records) == 0 || err != nil {
			return Removed{UsedStates: usedStates}, err
		}
	}
	return Removed{LastRecords: records, UsedStates: usedStates}, nil
}

// FindRemovedInSnapshot returns the last record of each state that is neither in usedStates nor used by another
// sluice.yml of snapshot. It adds the states that those other files use to usedStates. It returns nil if the ledger
// belongs to another sluice.yml.
func FindRemovedInSnapshot(
	ctx context.Context, project *checkout.Project, snapshot checkout.Snapshot, l *ledger.Ledger,
	usedStates map[string]bool,
) ([]*ledger.Record, error) {
	if len(rootstatus.ListRemovedRoots(l, usedStates)) == 0 || project.CheckLedgerOwner(snapshot, l) != nil {
		return nil, nil //nolint:nilerr // The ledger's owner reports its own removed roots.
	}
	for _, entry := range snapshot.Tree.ListEntries(".") {
		if path.Base(entry.Path) != spec.FileName || entry.Path == project.GetRepositoryPath(spec.FileName) {
			continue
		}
		dir := path.Dir(entry.Path)
		otherSpec, err := snapshot.ReadOtherSpec(entry.Path)
		if err != nil {
			isFromDir := func(record *ledger.Record) bool {
				return record.Kind == ledger.SettingsActivated && record.Project == dir
			}
			if !slices.ContainsFunc(l.Records, isFromDir) {
				continue // Skip the invalid file, because no apply has ever used it.
			}
			return nil, fmt.Errorf("%s may still have roots in the ledger, and cannot be read; correct that file: %w",
				entry.Path, err)
		}
		inspection, err := roots.Inspect(ctx, snapshot.Tree, dir, otherSpec)
		if err != nil {
			return nil, fmt.Errorf("reading the roots of %s: %w", entry.Path, err)
		}
		maps.Copy(usedStates, rootstatus.ListUsedStates(inspection.Set, l))
	}
	return rootstatus.ListRemovedRoots(l, usedStates), nil
}

// addSubmoduleStates adds to usedStates the state of each root whose directory is now in a submodule. Sluice does not
// discover roots in submodules, so such a root is missing from snapshot although its configuration may still exist.
func addSubmoduleStates(
	project *checkout.Project, snapshot checkout.Snapshot, l *ledger.Ledger, usedStates map[string]bool,
) {
	for _, last := range rootstatus.ListRemovedRoots(l, usedStates) {
		if submodule, ok := snapshot.Tree.FindSubmodule(project.GetRepositoryPath(findRootDir(l, last))); ok {
			usedStates[last.Subject.ID] = true
			project.Logf("root %q is now in the submodule %q, whose roots are not applied from this repository; "+
				"run Sluice in the submodule's repository, or move the directory back", last.Root, submodule)
		}
	}
}

// findRootDir returns the directory of the root whose last record is last. It uses the newest approval request in l
// that has the directory, and falls back to the part of the root's name before "@".
func findRootDir(l *ledger.Ledger, last *ledger.Record) string {
	for _, request := range slices.Backward(l.Records) {
		for _, planned := range request.Roots {
			if planned.Subject == last.Subject && planned.Dir != "" {
				return planned.Dir
			}
		}
	}
	dir, _, _ := strings.Cut(last.Root, "@")
	return dir
}

// DescribeRemoved returns the status entry of the removed root whose last record is last.
func DescribeRemoved(config *spec.Spec, l *ledger.Ledger, last *ledger.Record) result.StatusEntry {
	abandonCommand := "sluice abandon " + textutil.QuoteShellWord(last.Root)
	entry := result.StatusEntry{
		Name:          last.Root,
		Status:        "removed",
		State:         last.Subject.ID,
		AppliedCommit: l.GetAppliedCommit(last.Subject),
		Reason:        "no root uses " + last.Subject.ID + " any more, and its resources were not destroyed",
		NextCommand:   cmp.Or(formatDestroyCommand(config, last.Root), abandonCommand),
	}
	if last.Result == ledger.Destroyed {
		entry.Reason = teardownFailedReason
	}
	return entry
}

const teardownFailedReason = "the root was destroyed, but its teardown check failed"

// formatDestroyCommand returns the command line that destroys the root named rootName, or "" if no Op of config can
// destroy it.
func formatDestroyCommand(config *spec.Spec, rootName string) string {
	for _, op := range config.ListOps() {
		if op.Kind == spec.Destroy && spec.MatchOrAll(op.Roots, rootName) {
			return fmt.Sprintf("sluice run %s --root %s", op.Name, textutil.QuoteShellWord(rootName))
		}
	}
	return ""
}
