package audit

import (
	"cmp"

	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/ops/result"
	"github.com/sluice-ci/sluice/ops/spec"
)

// describeRequest fills entry from a pending record, which requests an approval or an override, and indexes the entry
// for the records that refer to the request.
func (d deriver) describeRequest(entry *derivedEntry, record *ledger.Record) {
	d.requests[record.ID] = entry
	entry.Kind, entry.Result = ApprovalRequested, "waiting"
	entry.Who = ""
	detail := &entry.Detail
	detail.StartedBy = record.By
	detail.Expires = FormatTime(record.Expires)
	detail.Description = record.Description
	detail.PlanChanges = record.PlanChanges
	if record.Gate == spec.PolicyGate {
		entry.Kind, entry.Result = OverrideRequested, "denied"
		detail.Rules = []string{}
	}
	for _, plan := range record.Roots {
		entry.states = append(entry.states, plan.Subject.ID)
		detail.Roots = append(detail.Roots, plan.Name)
		detail.Changes = detail.Changes.Add(plan.Changes)
		// If the request is for an unlock or an override, describe the entry by this plan, because such a request has
		// exactly one plan.
		if plan.Subject.Kind == ledger.SubjectStateLock || entry.Kind == OverrideRequested {
			entry.What = plan.Name
			detail.Rules = append(detail.Rules, plan.Rules...)
			detail.PlanDigest = plan.DeniedDigest
		}
	}
}

// linkToRequest makes entry refer to the request that record names, and copies that request's wave and intent to entry.
// It also copies the request's roots, unless record has a root of its own. It returns the request's entry, or nil if
// the history has none.
func (d deriver) linkToRequest(entry *derivedEntry, record *ledger.Record) *derivedEntry {
	request := d.requests[record.Request]
	if request == nil {
		return nil
	}
	entry.What = request.What
	entry.Detail.Request = request.ID
	entry.Detail.Wave = request.Detail.Wave
	entry.Detail.Intent = request.Detail.Intent
	if record.Root == "" {
		entry.Detail.Roots = request.Detail.Roots
		entry.states = request.states
	}
	return request
}

// describeApproval fills entry from an approval or an override record.
func (d deriver) describeApproval(entry *derivedEntry, record *ledger.Record) {
	request := d.linkToRequest(entry, record)
	d.approvals[record.EvidenceID()] = cmp.Or(d.approvals[record.EvidenceID()], entry)
	d.firstApprovers[entry.Detail.Request] = cmp.Or(d.firstApprovers[entry.Detail.Request], entry.Who)
	entry.Kind, entry.Result = Approval, "unsigned"
	if record.Kind == ledger.Override {
		entry.Kind = Override
		entry.Detail.Rules = []string{}
		if request != nil {
			entry.Detail.Rules = append(entry.Detail.Rules, request.Detail.Rules...)
			entry.Detail.PlanDigest = request.Detail.PlanDigest
		}
	}
	if record.Evidence != nil {
		describeEvidence(entry, record)
	}
}

// describeEvidence adds the kind and the location of record.Evidence, which must not be nil, to entry.
func describeEvidence(entry *derivedEntry, record *ledger.Record) {
	evidence := record.Evidence
	entry.Result = cmp.Or(string(evidence.Kind), entry.Result)
	entry.Detail.URL = evidence.URL
	if evidence.Thread.PullRequest {
		entry.Detail.PR = evidence.Thread.Number
	}
	switch evidence.Kind {
	case ledger.EvidenceSignature:
		entry.Result = "sealed"
		entry.Detail.Signer = record.By
	case ledger.EvidenceReview:
		entry.Detail.Via = "pr-review"
		entry.Detail.Head = record.Commit
		entry.Detail.Reviewers = []string{record.By}
	case ledger.EvidenceComment:
		entry.Detail.Via = "comment"
	}
}

// addApproval records that the entry e consumes or revokes approval. The first approval that is added also sets the
// fields of e.Detail that describe a single approval, such as ApprovedBy.
func (e *derivedEntry) addApproval(approval *derivedEntry) {
	detail := &e.Detail
	if detail.Approval == "" {
		detail.Approval = approval.ID
		detail.ApprovedBy = string(approval.Who)
		detail.ApprovedAt = approval.At
		detail.Signer = approval.Detail.Signer
		detail.PullRequest = approval.Detail.PR
	}
	detail.Approvals = append(detail.Approvals, approval.ID)
	detail.Approvers = append(detail.Approvers, string(approval.Who))
}

// describeRevocation fills entry from a revocation record, including the approvals that it revokes.
func (d deriver) describeRevocation(entry *derivedEntry, record *ledger.Record) {
	entry.Kind, entry.Result = ApprovalRevoked, "revoked"
	if record.Gate == spec.PolicyGate {
		entry.Kind = OverrideRevoked
	}
	d.linkToRequest(entry, record)
	for _, evidenceID := range record.ConsumedApprovals {
		if approval := d.approvals[evidenceID]; approval != nil {
			entry.addApproval(approval)
		}
	}
}

// describeAuthorization records in entry how the operation of record passed its gate: with approvals, with break-glass,
// or without needing an approval. It sets entry.Who to the first approver, or to the person who used break-glass.
func (d deriver) describeAuthorization(entry *derivedEntry, record *ledger.Record) {
	detail := &entry.Detail
	detail.Gate = result.AuditGateNotRequired
	detail.StartedBy = record.By
	detail.Reason = cmp.Or(detail.Reason, record.Reason)
	for _, evidenceID := range record.ConsumedApprovals {
		approval := d.approvals[evidenceID]
		if approval != nil && approval.Kind == Override {
			detail.Overrides = append(detail.Overrides, approval.ID)
			continue
		}
		detail.Gate = result.AuditGateApproved
		if approval == nil {
			continue
		}
		if detail.Request == "" && approval.Detail.Request != "" {
			entry.What = approval.What
			entry.Digest = approval.Digest
			detail.Request = approval.Detail.Request
		}
		entry.addApproval(approval)
	}
	entry.Who = Optional(detail.ApprovedBy)
	if record.Gate == ledger.BreakGlass {
		detail.Gate = result.AuditGateBreakGlass
		entry.Who = Optional(record.By)
	}
}

// describeRefusal fills entry from a refused record. If a plan changed after its approval, entry.Who is the first
// approver of the request.
func (d deriver) describeRefusal(entry *derivedEntry, record *ledger.Record) {
	entry.Kind, entry.Result = Refused, cmp.Or(string(record.Refusal), "unknown")
	entry.Who = ""
	entry.Detail.Reason = ""
	entry.Detail.StartedBy = record.By
	entry.Detail.PlanChanges = record.PlanChanges
	request := d.linkToRequest(entry, record)
	switch record.Refusal {
	case ledger.RefusalSuperseded:
		entry.Result = "superseded-by-a-newer-push"
		entry.Detail.Roots = record.SupersededRoots
	case ledger.RefusalPlanFailed:
		entry.Detail.Failed = entry.Detail.Roots
	case ledger.RefusalPlanChanged:
		entry.Result = "changed-after-approval"
		if record.Gate == spec.PolicyGate {
			entry.Result = "changed-after-override"
		}
		if request != nil {
			entry.Who = d.firstApprovers[request.ID]
			entry.Detail.ApprovedDigest = string(request.Digest)
		}
	case ledger.RefusalDenied, ledger.RefusalWithdrawn, ledger.RefusalExcluded:
		// These refusals have no further details to copy.
	}
}
