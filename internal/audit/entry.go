// Package audit derives an append-only audit record from the ledger's commit history, and renders it as HTML pages.
//
// An entry depends only on its ledger line and the preceding history, never on the clock or on later commits. The same
// history therefore always gives the same entries, and a record can be verified by deriving it again.
package audit

import (
	"encoding/json"
	"time"

	"github.com/sluice-ci/sluice/ops/result"
)

// The identifiers of the stored formats.
const (
	EntrySchema   = "sluice.audit/v1"
	SummarySchema = "sluice.audit-summary/v1"
)

// Short names for the public types that this package builds.
//
//nolint:revive // Package result documents each of them.
type (
	Entry    = result.AuditEntry
	Detail   = result.AuditDetail
	Kind     = result.AuditKind
	Optional = result.AuditOptional
	Time     = result.AuditTime
)

// The kinds of entry.
const (
	ApprovalRequested Kind = "approval-requested"
	Approval          Kind = "approval"
	ApprovalRevoked   Kind = "approval-revoked"
	OverrideRequested Kind = "override-requested"
	Override          Kind = "override"
	OverrideRevoked   Kind = "override-revoked"
	ApplyStarted      Kind = "apply-started"
	Apply             Kind = "apply"
	ApplyFollowUp     Kind = "apply-follow-up"
	StateUnsaved      Kind = "state-unsaved"
	StateRecovery     Kind = "state-recovery"
	AdoptionStarted   Kind = "adoption-started"
	Adoption          Kind = "adoption"
	Steps             Kind = "steps"
	Refused           Kind = "refused"
	Unlock            Kind = "unlock"
	Settings          Kind = "settings"
	LineRemoved       Kind = "line-removed"
	LineRestored      Kind = "line-restored"
	// Unknown is a line that this release cannot parse as a ledger record.
	Unknown Kind = "unknown"
)

// FormatTime converts value to a [Time]. The zero time gives "".
func FormatTime(value time.Time) Time {
	if value.IsZero() {
		return ""
	}
	return Time(value.UTC().Format("2006-01-02T15:04:05.000Z"))
}

func encodeEntry(entry *Entry) []byte {
	encoded, _ := json.Marshal(entry) // Every field of an entry can be encoded.
	return encoded
}
