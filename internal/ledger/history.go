package ledger

import "slices"

// History summarizes the records of one [Subject], across all Ops and root names. A field is nil if no record matches.
type History struct {
	// Last is the newest started or finished record. For a lock or the settings it is the newest release or activation.
	Last *Record
	// Started is the newest started record, and Ended is the finished record of the same run.
	Started, Ended *Record
	// LastSuccessful is the newest record of an operation that succeeded, other than an abandon. Its commit is the
	// subject's last applied commit.
	LastSuccessful *Record
	// LastOutputChange is the newest record of an apply that changes outputs.
	LastOutputChange *Record
	// LastFailedPlan is the newest refusal with [RefusalPlanFailed] for which [Record.IsRegular] is true. A failed plan
	// does not update Last or close a request.
	LastFailedPlan *Record
	// LastRequest is the newest request that includes the subject and for which [Record.IsRegular] is true.
	LastRequest *Record
	// LastRevocation is the newest revocation of any request that includes the subject.
	LastRevocation *Record
	// Unsaved is set while the state of the last apply is not in the backend. Nothing may be applied while it is set.
	Unsaved *Record
	// Teardown is the record with the newest status of the teardown check, pending or completed. It is either Last or
	// an amendment of Last.
	Teardown *Record
	// RootNames lists the names that the root has had since its last approved apply.
	RootNames []string
}

// IsUnfinished reports whether the last apply has a started record but no finished record.
func (h History) IsUnfinished() bool { return h.Last != nil && h.Last.Kind == Started }

// IsDestroyed reports whether the last operation was a successful destroy.
func (h History) IsDestroyed() bool { return h.Last != nil && h.Last.Result == Destroyed }

// HasTeardownFailed reports whether the last destroy has a teardown check that failed or is still pending.
func (h History) HasTeardownFailed() bool {
	return h.IsDestroyed() && h.Teardown != nil && (h.Teardown.TeardownPending || !*h.Teardown.Teardown)
}

// IsTeardownPending reports whether the teardown check of the last destroy is still running, or was interrupted.
func (h History) IsTeardownPending() bool { return h.HasTeardownFailed() && h.Teardown.TeardownPending }

// addOperation makes record, which starts or ends an operation, the subject's last record, and updates the other fields
// of h that depend on it.
func (h *History) addOperation(record *Record) {
	h.Last = record
	h.Unsaved, h.Teardown = nil, nil
	if record.Teardown != nil || record.TeardownPending {
		h.Teardown = record
	}
	if record.Kind == Started {
		h.Started, h.Ended = record, nil
	} else if h.Started != nil && h.Started.Run == record.Run && h.Ended == nil {
		h.Ended = record
	}
	if len(record.ConsumedApprovals) > 0 {
		h.RootNames = nil
	}
	if !slices.Contains(h.RootNames, record.Root) {
		h.RootNames = append(h.RootNames, record.Root)
	}
	if record.Kind != Started && !record.Result.IsFailure() && record.Result != Abandoned {
		h.LastSuccessful = record
	}
	if record.Changes.Outputs > 0 {
		h.LastOutputChange = record
	}
}

// isAmendedBy reports whether amendment amends h.Last.
func (h History) isAmendedBy(amendment *Record) bool {
	return h.Last != nil && h.Last.ID == amendment.Amends
}

// addAmendment applies amendment if it amends h.Last, and otherwise ignores it.
func (h *History) addAmendment(amendment *Record) {
	if !h.isAmendedBy(amendment) {
		return
	}
	switch {
	case amendment.Recovery == Discarded:
		h.Unsaved = nil
	case amendment.Unsaved != nil && h.IsUnfinished():
		h.Unsaved = amendment
	case amendment.Teardown != nil:
		h.Teardown = amendment
	}
}
