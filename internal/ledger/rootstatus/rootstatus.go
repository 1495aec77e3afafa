// Package rootstatus decides which roots are out of date, and why.
//
// A root's status depends on what it last applied, never on the diff of one push, so the next run applies whatever a
// dropped, gated or failed run did not. The package does no I/O.
package rootstatus

import (
	"fmt"
	"slices"
	"time"

	"github.com/sluice-ci/sluice/internal/git"
	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/internal/roots"
)

// Code is the category of a [Status].
type Code string

// The status codes. A root needs an apply unless its code is Current or Excluded.
const (
	Current   Code = "current"
	OutOfDate Code = "owed"
	// Waiting means that the root's plan has an open request.
	Waiting Code = "waiting"
	// Failed means that the root's last plan or apply failed, or was cancelled.
	Failed Code = "failed"
	// InspectionRequired means that an apply started but did not finish, or did not store its state.
	InspectionRequired Code = "inspection-required"
	// Excluded means that Terragrunt does not run the unit.
	Excluded Code = "excluded"
)

// Status is the status of one root.
type Status struct {
	Code Code
	// Reason is a clause for display after the root's name.
	Reason string
	// Request is the root's open request, or nil.
	Request *ledger.Record
	// IsUnordered means that the root is out of date only because the outputs of another root changed, and it reads
	// those outputs without depending on that root. Such a root blocks no other root, because two roots that read each
	// other could otherwise deadlock.
	IsUnordered bool
	// IsUnverified means that the root is out of date only because it has a volatile input (one that Sluice cannot
	// track), and was not planned at the branch's head.
	IsUnverified bool
}

// IsOutOfDate reports whether the root still needs a successful apply run.
func (s Status) IsOutOfDate() bool { return s.Code != Current && s.Code != Excluded }

// Branch holds the facts from git about the commit that is compared with the ledger.
type Branch struct {
	Head string
	// Ancestors is the set of commits, among those that [ListCommitsToCheck] returns, that are Head or an ancestor of
	// Head.
	Ancestors map[string]bool
	// UnchangedSinceDestroy holds the state locations of destroyed roots whose inputs have not changed since the commit
	// of the destroy, although the fingerprint in the ledger differs. That happens if an earlier release computed the
	// fingerprint from fewer inputs.
	UnchangedSinceDestroy map[string]bool
}

// View compares the roots of one commit with a ledger.
type View struct {
	rootSet    *roots.Set
	ledger     *ledger.Ledger
	branch     Branch
	exclusions map[ledger.Subject]*ledger.Record
	// openRequests holds regular requests only.
	openRequests map[ledger.Subject]*ledger.Record
}

// ListCommitsToCheck returns the last applied commit of each root in rootSet, so that the caller can compute
// [Branch.Ancestors]. It omits roots whose inputs have changed: they are out of date in any case, so a shallow clone
// need not be deepened for them.
func ListCommitsToCheck(rootSet *roots.Set, records *ledger.Ledger) []string {
	var commits []string
	for _, root := range rootSet.Roots {
		applied := records.StateHistory(root.State).LastSuccessful
		if applied != nil && applied.Inputs == root.ComputeFingerprint() {
			commits = append(commits, applied.Commit)
		}
	}
	return commits
}

// New returns the view of rootSet, which must be loaded from branch.Head. now decides which requests have expired.
func New(rootSet *roots.Set, records *ledger.Ledger, branch Branch, now time.Time) View {
	openRequests := map[ledger.Subject]*ledger.Record{}
	for _, request := range records.ListOpenRequests(now) {
		if !request.IsRegular() {
			continue
		}
		for _, plan := range records.ListWaitingPlans(request, now) {
			openRequests[plan.Subject] = request
		}
	}
	return View{rootSet, records, branch, indexExclusions(records), openRequests}
}

// GetStatus returns the status of root.
func (v View) GetStatus(root *roots.Root) Status {
	history := v.ledger.StateHistory(root.State)
	if history.Unsaved != nil {
		reason := formatWithCommit("the state from the apply of commit %s is not in the backend",
			history.Unsaved.Commit)
		return Status{Code: InspectionRequired, Reason: reason}
	}
	if reason := v.describeExclusion(root, history); reason != "" {
		return Status{Code: Excluded, Reason: reason}
	}
	request := v.openRequests[ledger.StateSubject(root.State)]
	if status, isIncomplete := getIncompleteStatus(history, request); isIncomplete {
		return status
	}
	if reason := v.describeUnappliedChange(root, history); reason != "" {
		return Status{Code: OutOfDate, Reason: reason}
	}
	// Skip the checks of upstream outputs and untracked inputs for a destroyed root, because only a change to the
	// root's own inputs may create it again.
	if history.LastSuccessful.Result == ledger.Destroyed {
		return Status{Code: Current, Reason: "it was destroyed, and is created again if its inputs change"}
	}
	return v.getExternalInputStatus(root, history)
}

// getIncompleteStatus returns the status of a root whose last plan or apply is unfinished, waiting or failed. For any
// other root, isIncomplete is false. request is the root's open request, or nil.
func getIncompleteStatus(history ledger.History, request *ledger.Record) (status Status, isIncomplete bool) {
	switch {
	case history.IsUnfinished():
		return Status{Code: InspectionRequired, Reason: describeUnfinishedApply(history), Request: request}, true
	case request != nil && !history.LastFailedPlan.IsAfter(request):
		reason := formatWithCommit("the plan of commit %s waits at the gate ", request.Commit) + request.Gate
		return Status{Code: Waiting, Reason: reason, Request: request}, true
	case history.LastFailedPlan.IsAfter(history.Last):
		reason := formatWithCommit("the plan of commit %s failed", history.LastFailedPlan.Commit)
		return Status{Code: Failed, Reason: reason, Request: request}, true
	case history.Last != nil && history.Last.Result.IsFailure():
		reason := formatWithCommit("the apply of commit %s ended as ", history.Last.Commit) +
			string(history.Last.Result)
		return Status{Code: Failed, Reason: reason}, true
	}
	return Status{}, false
}

func describeUnfinishedApply(history ledger.History) string {
	return formatWithCommit("an apply of commit %s started and has not finished", history.Last.Commit)
}

// describeUnappliedChange returns the reason why the configuration of root at the branch's head is not applied, or ""
// if it is applied. It does not consider the outputs of other roots.
func (v View) describeUnappliedChange(root *roots.Root, history ledger.History) string {
	applied := history.LastSuccessful
	switch {
	case applied == nil || history.Last.IsAfter(applied):
		return "the ledger has no apply of this root"
	case applied.Inputs == "":
		return "the last apply was by hand, and no run has planned the root on the branch since then"
	case applied.Inputs != root.ComputeFingerprint() && !v.branch.UnchangedSinceDestroy[root.State]:
		return formatWithCommit("its inputs differ from those at %s, the last applied commit", applied.Commit)
	case !v.branch.Ancestors[applied.Commit]:
		return formatWithCommit("the last applied commit, %s, is not in this branch's history", applied.Commit)
	case history.LastRequest.IsAfter(applied):
		return "a plan made after the last apply was never approved"
	}
	return ""
}

// getExternalInputStatus returns the status of a root whose own configuration is applied. The root is out of date if
// outputs that it reads from another root have changed, or if it has an input that Sluice cannot track and was not
// planned at the branch's head. Otherwise it is current.
func (v View) getExternalInputStatus(root *roots.Root, history ledger.History) Status {
	for _, name := range root.DependsOn {
		if reason := v.describeOutputChange(history, v.rootSet.GetRoot(name)); reason != "" {
			return Status{Code: OutOfDate, Reason: reason}
		}
	}
	if root.IsVolatile() && history.LastSuccessful.Commit != v.branch.Head {
		reason := formatWithCommit("the root has not been planned at commit %s, and ", v.branch.Head)
		return Status{Code: OutOfDate, Reason: reason + root.VolatileInputs()[0].String(), IsUnverified: true}
	}
	for _, source := range slices.Concat(root.ListUnorderedSources(), root.PossibleSources()) {
		if reason := v.describeOutputChange(history, source); reason != "" {
			return Status{Code: OutOfDate, Reason: reason, IsUnordered: true}
		}
	}
	return Status{Code: Current}
}

// describeOutputChange returns the reason why a root that reads the outputs of source is out of date, or "" if those
// outputs have not changed since the root's last successful apply read them. history is the reading root's history.
func (v View) describeOutputChange(history ledger.History, source *roots.Root) string {
	// Find the record that is closest to the time when the outputs were read. An apply reads them during planning, so
	// use its started record, if it has one, instead of its finished record.
	readAt := history.LastSuccessful
	if history.Ended == history.LastSuccessful {
		readAt = history.Started
	}
	if v.ledger.StateHistory(source.State).LastOutputChange.IsAfter(readAt) {
		return "the outputs of " + source.Name + " changed after this root was applied"
	}
	return ""
}

// formatWithCommit substitutes the abbreviated commit for the one %s in format.
func formatWithCommit(format, commit string) string {
	return fmt.Sprintf(format, git.AbbreviateCommit(commit))
}
