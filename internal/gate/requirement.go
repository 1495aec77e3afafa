package gate

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/sluice-ci/sluice/internal/approval/sshsig"
	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/internal/textutil"
	"github.com/sluice-ci/sluice/ops/spec"
)

// Requirement is one approval rule: Count different people among Approvers must approve, each with the evidence that
// Mode requires.
type Requirement struct {
	Mode    spec.Mode
	Signers sshsig.Signers
	// Approvers are logins. If it is empty, everyone with write access and every signer may approve.
	Approvers []string
	Count     int
	// ExcludedAuthors may not approve. It is zero if the rule allows authors.
	ExcludedAuthors Authors
}

// Authors are the people who wrote the changes in a plan.
type Authors struct {
	Logins []string
	// HasUnknown means that a change has no pull request. A commit's author name can be forged, so one more approval
	// is required, in case the author is among the approvers.
	HasUnknown bool
}

// GetRejectionReason returns why approval does not count toward r at the time now, or "" if it counts.
func (r Requirement) GetRejectionReason(approval Approval, now time.Time) string {
	isSigned := approval.EvidenceKind == ledger.EvidenceSignature
	switch {
	case r.Mode == spec.Signed && !isSigned:
		return "approval.mode is sealed, and the approval has no signature"
	case r.Mode != spec.Ledger && approval.EvidenceKind == "":
		return "the approval has no evidence that can be verified"
	case containsLogin(r.ExcludedAuthors.Logins, approval.By):
		return "the change's author may not approve it"
	case !r.isEligible(approval.By):
		return "the approver is not among " + strings.Join(r.Approvers, ", ")
	case r.Mode == spec.Ledger:
		return ""
	case isSigned && !containsLogin(r.Signers.ListPrincipals(approval.Key, now), approval.By):
		return "the active " + spec.SignersFile + " does not list this key for the approver"
	case !isSigned && approval.Access == Reader:
		return "the approver cannot write to the repository; a user with write access must approve"
	case !isSigned && approval.Access == UnknownAccess && len(r.Approvers) == 0:
		return "the forge does not report whether the approver has write access; add the login to approval.approvers"
	}
	return ""
}

func (r Requirement) isEligible(login string) bool {
	return len(r.Approvers) == 0 || containsLogin(r.Approvers, login)
}

// containsLogin reports whether logins contains login. It ignores case, as the forges do.
func containsLogin(logins []string, login string) bool {
	return slices.ContainsFunc(logins, func(other string) bool { return strings.EqualFold(other, login) })
}

// evaluation is the result of checking approvals against the requirements of one plan.
type evaluation struct {
	areAllMet       bool
	countedEvidence []string
	// notes describe the requirements that are not met.
	notes []string
}

// evaluateRequirements checks approvals against each of requirements at the time now. The result states whether all
// requirements are met, which approvals counted, and why the unmet requirements are not met.
func evaluateRequirements(requirements []Requirement, approvals []Approval, now time.Time) evaluation {
	outcome := evaluation{areAllMet: true}
	for _, requirement := range requirements {
		accepted, rejectionNotes := requirement.filterApprovals(approvals, now)
		for _, approval := range accepted {
			outcome.countedEvidence = append(outcome.countedEvidence, approval.EvidenceID)
		}
		approverCount := requirement.countDistinctApprovers(accepted)
		if approverCount >= requirement.getRequiredCount() {
			continue
		}
		outcome.areAllMet = false
		outcome.notes = append(outcome.notes, rejectionNotes...)
		if requirement.getRequiredCount() > 1 {
			outcome.notes = append(outcome.notes, requirement.describeProgress(approverCount))
		}
	}
	outcome.countedEvidence = textutil.SortUnique(outcome.countedEvidence)
	return outcome
}

// filterApprovals returns the approvals that count toward r, and a note for each of the others.
func (r Requirement) filterApprovals(approvals []Approval, now time.Time) (accepted []Approval, notes []string) {
	for _, approval := range approvals {
		if reason := r.GetRejectionReason(approval, now); reason != "" {
			notes = append(notes, fmt.Sprintf("The approval by %s does not count: %s.", approval.By, reason))
		} else {
			accepted = append(accepted, approval)
		}
	}
	return accepted, notes
}

// getRequiredCount returns the number of approvers that r requires. It is one more than r.Count if an excluded author
// is unknown, because that author could be one of the approvers.
func (r Requirement) getRequiredCount() int {
	if r.ExcludedAuthors.HasUnknown {
		return r.Count + 1
	}
	return r.Count
}

func (r Requirement) describeProgress(approverCount int) string {
	note := fmt.Sprintf("Approvals: %d of the %d needed", approverCount, r.getRequiredCount())
	if r.ExcludedAuthors.HasUnknown {
		note += ", including one extra approval because a change has no pull request that identifies its author"
	}
	return note + "."
}

// countDistinctApprovers returns a lower bound on the number of people behind approvals. Each name and each key counts
// only once.
func (r Requirement) countDistinctApprovers(approvals []Approval) int {
	var names, fingerprints []string
	for _, approval := range approvals {
		if containsLogin(names, approval.By) {
			continue
		}
		if approval.EvidenceKind == ledger.EvidenceSignature {
			fingerprint := ssh.FingerprintSHA256(approval.Key)
			if slices.Contains(fingerprints, fingerprint) {
				continue
			}
			fingerprints = append(fingerprints, fingerprint)
		}
		names = append(names, approval.By)
	}
	if len(r.Approvers) == 0 && r.Mode == spec.Verified {
		// Return the number of signers or the number of forge users, whichever is larger, and not their sum. Without a
		// list of approvers, one person could approve once under a signer's name and once under a forge login.
		signerCount := len(fingerprints)
		return max(signerCount, len(names)-signerCount)
	}
	return len(names)
}
