// Package ledger records which plans were requested, approved and applied.
//
// The ledger is a set of append-only JSON Lines files on an orphan branch at origin. A [Ledger] is an immutable index
// of the records, and does no I/O. A [Store] reads and appends records: a write either reaches origin or fails.
package ledger

import (
	"cmp"
	"slices"
	"time"
)

// Ledger is an ordered and indexed list of records. It does not change after a [Store] has returned it.
type Ledger struct {
	Records []*Record

	recordsByID map[string]*Record
	histories   map[Subject]History
	// lastRequests holds the newest request for each subject at each gate. The newest request replaces all older ones.
	// If the request was withdrawn, Plan is nil and Request is the refused record that withdrew it.
	lastRequests        map[requestKey]RequestedPlan
	revokedRequests     map[string]bool
	approvalsByRequest  map[string][]*Record
	approvalsByEvidence map[string]*Record
	consumedApprovals   map[consumptionKey]bool
	lastStartByDigest   map[string]*Record
	activeSettings      *Record
	unapprovedReset     *Record
	maxSeq              int
}

type requestKey struct {
	op, gate string
	subject  Subject
}

// consumptionKey identifies an approval that was consumed for one subject. For a revocation, which invalidates the
// approval for every subject, subject is the zero value.
type consumptionKey struct {
	evidenceID string
	subject    Subject
}

// RequestedPlan is a request and one of its plans.
type RequestedPlan struct {
	Request *Record
	Plan    *Planned
}

// New indexes records in the given order. It retains the pointers.
func New(records ...*Record) *Ledger {
	l := &Ledger{
		recordsByID:         make(map[string]*Record, len(records)),
		histories:           map[Subject]History{},
		lastRequests:        map[requestKey]RequestedPlan{},
		revokedRequests:     map[string]bool{},
		approvalsByRequest:  map[string][]*Record{},
		approvalsByEvidence: map[string]*Record{},
		consumedApprovals:   map[consumptionKey]bool{},
		lastStartByDigest:   map[string]*Record{},
	}
	for _, record := range records {
		l.addRecord(record)
	}
	return l
}

// addRecord appends record to l.Records, sets its position, and updates the indexes.
func (l *Ledger) addRecord(record *Record) {
	position := len(l.Records) + 1
	if record.position != position {
		// Set the record's position. If the record already has a different one, because the branch was edited manually,
		// copy the record first: older Ledger values share the pointer, and must not change.
		if record.position != 0 {
			record = new(*record)
		}
		record.position = position
	}
	l.Records = append(l.Records, record)
	l.recordsByID[record.ID] = record
	l.maxSeq = max(l.maxSeq, record.Seq)
	if record.Amends != "" {
		l.updateHistory(record.Subject, func(history *History) { history.addAmendment(record) })
		return
	}
	for _, evidenceID := range record.ConsumedApprovals {
		l.consumedApprovals[consumptionKey{evidenceID, record.Subject}] = true
	}
	switch record.Kind {
	case Pending:
		l.indexRequest(record)
	case Approval, Override:
		l.indexApproval(record)
	case Revocation:
		l.indexRevocation(record)
	case Started:
		l.lastStartByDigest[record.Digest] = record
		l.indexOperation(record)
	case Finished, Unlocked:
		l.indexOperation(record)
	case SettingsActivated:
		l.indexSettings(record)
		l.indexOperation(record)
	case Refused:
		l.indexRefusal(record)
	}
}

func (l *Ledger) updateHistory(subject Subject, modify func(*History)) {
	history := l.histories[subject]
	modify(&history)
	l.histories[subject] = history
}

func (l *Ledger) indexOperation(record *Record) {
	l.updateHistory(record.Subject, func(history *History) { history.addOperation(record) })
}

// indexRequest makes request the newest request at its gate for the subject of each of its plans.
func (l *Ledger) indexRequest(request *Record) {
	// Ignore a request whose digest does not match its plans, because people approve that digest and not the list of
	// plans.
	if request.Digest != ComputeSetDigest(request.Roots) {
		return
	}
	for i, plan := range request.Roots {
		l.lastRequests[requestKey{request.Op, request.Gate, plan.Subject}] = RequestedPlan{request, &request.Roots[i]}
		// Set LastRequest only for a regular apply. LastRequest makes the root out of date, and a request for a destroy
		// or a manual operation must not do that.
		if request.IsRegular() {
			l.updateHistory(plan.Subject, func(history *History) { history.LastRequest = request })
		}
	}
}

// indexApproval indexes approval by its request and by its evidence ID. If several records have the same evidence ID,
// the first one stays in the index.
func (l *Ledger) indexApproval(approval *Record) {
	l.approvalsByRequest[approval.Request] = append(l.approvalsByRequest[approval.Request], approval)
	if evidenceID := approval.EvidenceID(); l.approvalsByEvidence[evidenceID] == nil {
		l.approvalsByEvidence[evidenceID] = approval
	}
}

// indexRevocation marks the request that revocation names as revoked, and sets [History.LastRevocation] for each
// subject of that request.
func (l *Ledger) indexRevocation(revocation *Record) {
	l.revokedRequests[revocation.Request] = true
	request := l.recordsByID[revocation.Request]
	if request == nil {
		return
	}
	for _, plan := range request.Roots {
		l.updateHistory(plan.Subject, func(history *History) { history.LastRevocation = revocation })
	}
}

// indexSettings makes record the active settings. A break-glass change is also stored in l.unapprovedReset, until an
// approved change follows it.
func (l *Ledger) indexSettings(record *Record) {
	l.activeSettings = record
	if record.Gate == BreakGlass {
		l.unapprovedReset = record
	} else if len(record.ConsumedApprovals) > 0 {
		l.unapprovedReset = nil
	}
}

// indexRefusal updates the indexes for a failed regular plan or a withdrawn request. It ignores other refusals.
func (l *Ledger) indexRefusal(refusal *Record) {
	switch {
	case refusal.Refusal == RefusalPlanFailed && refusal.IsRegular():
		l.updateHistory(refusal.Subject, func(history *History) { history.LastFailedPlan = refusal })
	case refusal.Refusal == RefusalWithdrawn:
		l.lastRequests[requestKey{refusal.Op, refusal.Gate, refusal.Subject}] = RequestedPlan{Request: refusal}
	}
}

// History returns the history of subject.
func (l *Ledger) History(subject Subject) History { return l.histories[subject] }

// StateHistory returns the history of a root's state. state is the state's location.
func (l *Ledger) StateHistory(state string) History { return l.History(StateSubject(state)) }

// GetAppliedCommit returns the commit of the last successful record of subject, or "" if there is none.
func (l *Ledger) GetAppliedCommit(subject Subject) string {
	if record := l.History(subject).LastSuccessful; record != nil {
		return record.Commit
	}
	return ""
}

// CanAmend reports whether the record that amendment extends is still the last record of its subject.
func (l *Ledger) CanAmend(amendment *Record) bool {
	return l.History(amendment.Subject).isAmendedBy(amendment)
}

// ListLastStateRecords returns [History.Last] of every state that has one, oldest first.
func (l *Ledger) ListLastStateRecords() []*Record {
	var records []*Record
	for subject, history := range l.histories {
		if subject.Kind == SubjectState && history.Last != nil {
			records = append(records, history.Last)
		}
	}
	return sortUniqueRecords(records)
}

// sortUniqueRecords sorts records in place by their position in the ledger, and returns them without duplicates.
func sortUniqueRecords(records []*Record) []*Record {
	slices.SortFunc(records, func(a, b *Record) int { return cmp.Compare(a.position, b.position) })
	return slices.Compact(records)
}

// ActiveSettings returns the record of the active gate settings, or nil before the first run.
func (l *Ledger) ActiveSettings() *Record { return l.activeSettings }

// UnapprovedSettingsReset returns the last break-glass change of the settings. It returns nil if there is none, or if
// an approved change has followed it.
func (l *Ledger) UnapprovedSettingsReset() *Record { return l.unapprovedReset }

// FindOpenRequest returns the newest request for subject at the given gate of op, and true if that request is open. A
// request is open if it has not expired at now, has not been revoked or withdrawn, and no operation on subject has
// followed it. If there is no open request, the results are the zero value and false.
func (l *Ledger) FindOpenRequest(op, gate string, subject Subject, now time.Time) (RequestedPlan, bool) {
	requested := l.lastRequests[requestKey{op, gate, subject}]
	isOpen := requested.Plan != nil &&
		!l.revokedRequests[requested.Request.ID] &&
		now.Before(requested.Request.Expires) &&
		!l.histories[subject].Last.IsAfter(requested.Request)
	if !isOpen {
		return RequestedPlan{}, false
	}
	return requested, true
}

// IsRequestReplaced reports whether request has been replaced for subject: a later record at the same Op and gate
// either requests an approval for subject again, or withdraws the request for subject.
func (l *Ledger) IsRequestReplaced(request *Record, subject Subject) bool {
	return l.lastRequests[requestKey{request.Op, request.Gate, subject}].Request.IsAfter(request)
}

// ListOpenRequests returns the requests that are open for at least one subject at now, oldest first.
func (l *Ledger) ListOpenRequests(now time.Time) []*Record {
	var requests []*Record
	for key := range l.lastRequests {
		if requested, isOpen := l.FindOpenRequest(key.op, key.gate, key.subject, now); isOpen {
			requests = append(requests, requested.Request)
		}
	}
	return sortUniqueRecords(requests)
}

// ListWaitingPlans returns the plans of request that can still be approved at now. A request is closed separately for
// each subject, so these may be only some of its plans.
func (l *Ledger) ListWaitingPlans(request *Record, now time.Time) []Planned {
	return slices.DeleteFunc(slices.Clone(request.Roots), func(plan Planned) bool {
		requested, isOpen := l.FindOpenRequest(request.Op, request.Gate, plan.Subject, now)
		return !isOpen || requested.Request.ID != request.ID
	})
}

// ListApprovals returns the approval and override records of request.
func (l *Ledger) ListApprovals(request *Record) []*Record { return l.approvalsByRequest[request.ID] }

// FindApproval returns the first approval or override record with evidenceID, or nil.
func (l *Ledger) FindApproval(evidenceID string) *Record { return l.approvalsByEvidence[evidenceID] }

// FindLastStart returns the newest started record of the plan with digest, or nil.
func (l *Ledger) FindLastStart(digest string) *Record { return l.lastStartByDigest[digest] }

// IsConsumed reports whether the approval with evidenceID was consumed for subject, or was revoked.
func (l *Ledger) IsConsumed(evidenceID string, subject Subject) bool {
	isRevoked := l.consumedApprovals[consumptionKey{evidenceID: evidenceID}]
	return isRevoked || l.consumedApprovals[consumptionKey{evidenceID, subject}]
}
