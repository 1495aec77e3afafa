package ledger

import (
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/changeset"
	"github.com/sluice-ci/sluice/ops/spec"
)

// Kind is the type of a record.
type Kind string

// The kinds of record.
const (
	// Pending is a request for the approval of a set of plans at a gate.
	Pending Kind = "pending"
	// Approval approves a request. It is an unverified claim until its evidence is checked.
	Approval Kind = "approval"
	// Override is an [Approval] of a request at the policy gate.
	Override Kind = "override"
	// Revocation invalidates every approval of a request.
	Revocation Kind = "revocation"
	// Started precedes the apply of one plan, and consumes the plan's approvals.
	Started Kind = "started"
	// Finished holds the [Result] of an operation on one subject.
	Finished Kind = "finished"
	// Refused holds the [RefusalReason] for which a run applied nothing.
	Refused Kind = "refused"
	// Unlocked is the release of a state lock that a terminated run left behind.
	Unlocked Kind = "unlocked"
	// SettingsActivated replaces the active gate settings.
	SettingsActivated Kind = "settings"
)

// OperationKind is the type of operation for which a record was written.
type OperationKind string

// The kinds of operation.
const (
	// OperationApply applies a root's configuration. It includes the runs of a steps Op.
	OperationApply    OperationKind = "apply"
	OperationDestroy  OperationKind = "destroy"
	OperationAdopt    OperationKind = "adopt"
	OperationUnlock   OperationKind = "unlock"
	OperationSettings OperationKind = "settings"
	OperationBaseline OperationKind = "baseline"
	OperationAbandon  OperationKind = "abandon"
)

// Result is the outcome of an operation on one subject.
type Result string

// The results of a [Finished] record.
const (
	Applied   Result = "applied"
	Failed    Result = "failed"
	Cancelled Result = "cancelled"
	// Destroyed means that the engine applied a destroy plan without error. Deletion is not verified.
	Destroyed Result = "destroyed"
	// Unchanged means that the plan had nothing to apply.
	Unchanged Result = "unchanged"
	// Baseline means that a person declared the commit as applied by another tool.
	Baseline Result = "baseline"
	// Abandoned means that a person instructed Sluice to stop tracking a removed root.
	Abandoned Result = "abandoned"
)

// InspectionRequired means that an apply's new state is not in the backend. It is set on an amendment to the apply's
// [Started] record.
const InspectionRequired Result = "inspection-required"

// IsFailure reports whether r is [Failed] or [Cancelled].
func (r Result) IsFailure() bool { return r == Failed || r == Cancelled }

// RefusalReason is the cause of a [Refused] record.
type RefusalReason string

// The reasons for a refusal.
const (
	// RefusalPlanChanged means that a plan differs from the approved one.
	RefusalPlanChanged RefusalReason = "moved"
	// RefusalSuperseded means that a newer commit on the branch has different inputs or gate settings.
	RefusalSuperseded RefusalReason = "superseded"
	// RefusalPlanFailed means that the root could not be planned.
	RefusalPlanFailed RefusalReason = "plan-failed"
	// RefusalDenied means that the policy denies the plan, and nobody may override it.
	RefusalDenied RefusalReason = "denied-by-policy"
	// RefusalWithdrawn closes the request for a root that no longer belongs to the request's Op.
	RefusalWithdrawn RefusalReason = "withdrawn"
	// RefusalExcluded means that Terragrunt excluded the unit when it was run.
	RefusalExcluded RefusalReason = "excluded"
)

// Recovery is how a person resolved a state that was not in the backend.
type Recovery string

// The kinds of recovery.
const (
	// Recovered is set on the apply's [Finished] record: the state was pushed to the backend.
	Recovered Recovery = "recovered"
	// Discarded amends the [Started] record. The apply stays unfinished, so the next one needs an approval.
	Discarded Recovery = "discarded"
)

// BreakGlass is the Gate of a manual apply, or of a settings reset, that bypassed its gate. Reason is then mandatory.
const BreakGlass = "break-glass"

// Record is one line of the ledger. It holds digests, addresses, counts, names and links, never a value from a plan.
// The fields without a JSON name are stored as [recordLine] describes.
type Record struct {
	Version int  `json:"version"`
	Kind    Kind `json:"kind"`
	// Seq orders the lines of different files.
	Seq int `json:"seq,omitempty"`
	// ID is unique. If a push gets no response, the writer searches the ledger for this ID to learn whether the push
	// arrived.
	ID string    `json:"id,omitempty"`
	At time.Time `json:"at,omitzero"`
	Op string    `json:"op,omitempty"`
	// By is the person who approved, revoked, or started the run.
	By     string `json:"by,omitempty"`
	Commit string `json:"commit,omitempty"`
	// Run is the same in all the records of one run.
	Run string `json:"run,omitempty"`
	// RunID is the forge's number for the run.
	RunID  int64  `json:"run_id,omitempty"`
	RunURL string `json:"run_url,omitempty"`
	Gate   string `json:"gate,omitempty"`
	// Digest is the set digest of a request, or the digest of Root's plan.
	Digest string `json:"digest,omitempty"`
	// Reason is free text. A [Refused] record stores Refusal instead.
	Reason  string        `json:"reason,omitempty"`
	Refusal RefusalReason `json:"-"`
	// Operation is empty on approvals, overrides and revocations.
	Operation OperationKind `json:"operation,omitempty"`
	// IsManual means that a person's own command, not an Op, started the operation: a saved plan or an unlock.
	IsManual bool `json:"manual,omitempty"`
	// Intent describes the operation for display, such as "destroy" or "by hand". It is empty for an Op's own apply.
	Intent string `json:"intent,omitempty"`

	// The following fields describe a request.

	Repository  string    `json:"repository,omitempty"`
	Description string    `json:"description,omitempty"`
	Wave        int       `json:"wave,omitempty"`
	Expires     time.Time `json:"expires,omitzero"`
	// Scope lists the state locations of all the roots that a destroy was started for, so that a resumed run can find
	// the roots of the later waves.
	Scope []string    `json:"scope,omitempty"`
	Modes []spec.Mode `json:"modes,omitempty"`
	Roots []Planned   `json:"-"`
	// PlanChanges describe how the plans differ from the plans of an earlier, approved request.
	PlanChanges []string `json:"moved,omitempty"`
	// SupersededRoots names the roots of a refusal with [RefusalSuperseded].
	SupersededRoots []string `json:"-"`
	// Notes explain why the existing approvals are not sufficient.
	Notes []string `json:"notes,omitempty"`

	// The following fields describe approvals.

	// Request is the ID of the request that this record approves, revokes or refuses.
	Request  string    `json:"request,omitempty"`
	Evidence *Evidence `json:"evidence,omitempty"`
	// ConsumedApprovals lists the evidence IDs that this record consumes for Subject, or revokes for every subject.
	ConsumedApprovals []string `json:"spends,omitempty"`

	// The following fields describe an operation on one subject.

	Root string `json:"root,omitempty"`
	// Subject selects the [History] that this record belongs to. The ID of a state is its configured location.
	Subject Subject `json:"-"`
	// Location is the state's location after init, if it differs from the configured one.
	Location string `json:"location,omitempty"`
	// StateVersion is the version of the state after an apply, if the backend has versions.
	StateVersion string `json:"state_version,omitempty"`
	// Inputs is the fingerprint of the root's inputs at Commit.
	Inputs  string           `json:"inputs,omitempty"`
	Changes changeset.Counts `json:"changes,omitzero"`
	Result  Result           `json:"result,omitempty"`

	// Teardown is whether the root's teardown check passed after a destroy. It is nil if the root has no check.
	Teardown *bool `json:"teardown,omitempty"`
	// TeardownPending means that the check has not run yet. Teardown is then ignored.
	TeardownPending bool `json:"teardown_pending,omitempty"`

	// Amends is the ID of the started or finished record that this one extends. See [Record.NewAmendment].
	Amends   string        `json:"amends,omitempty"`
	Unsaved  *UnsavedState `json:"unsaved,omitempty"`
	Recovery Recovery      `json:"recovery,omitempty"`

	Lock     *Lock     `json:"lock,omitempty"`
	Settings *Settings `json:"settings,omitempty"`
	// Project is the directory of the sluice.yml from which Settings were read.
	Project string `json:"project,omitempty"`

	// position is the record's index in the whole ledger, starting at 1.
	position int
}

// NewID returns a random record ID. [Store.Update] assigns one to each record that has none.
func NewID() string { return strings.ToLower(rand.Text()) }

// IsAfter reports whether r is later in the ledger than other. A nil record is earlier than every record.
func (r *Record) IsAfter(other *Record) bool {
	return r != nil && (other == nil || r.position > other.position)
}

// IsRegular reports whether r belongs to an Op's own apply of a commit, as opposed to a manual command or another
// operation such as a destroy. Activating the commit's gate settings is part of such an apply. A record without an
// Operation counts as an apply.
func (r *Record) IsRegular() bool {
	return !r.IsManual && slices.Contains([]OperationKind{"", OperationApply, OperationSettings}, r.Operation)
}

// NewAmendment returns a record that amends r: a copy of r with Amends set to r.ID, which must not be empty. The caller
// adds the facts that became known after r was written. The copy omits the consumed approvals and the change counts, so
// that neither is counted twice.
func (r *Record) NewAmendment() Record {
	amendment := *r
	amendment.Amends = r.ID
	amendment.ID = ""
	amendment.At = time.Time{}
	amendment.ConsumedApprovals = nil
	amendment.Changes = changeset.Counts{}
	return amendment
}

// EvidenceID returns the ID under which r, an approval record, is consumed. That is the ID of its evidence or, if it
// has none, an ID derived from r.ID. Copies of an approval's line therefore have the same evidence ID.
func (r *Record) EvidenceID() string {
	if r.Evidence != nil {
		return r.Evidence.ID
	}
	return "line:" + r.ID
}

// UnsavedState describes a state that an apply could not store in its backend.
type UnsavedState struct {
	// Addresses lists the resources that the plan changes, and may be truncated. AddressCount is their total number.
	Addresses    []string `json:"addresses,omitempty"`
	AddressCount int      `json:"address_count,omitempty"`
	// File is the name of the recovery file, and FileDigest its SHA-256. Both are empty if none was written.
	File       string `json:"file,omitempty"`
	FileDigest string `json:"file_digest,omitempty"`
	// Partial means that the file is incomplete and cannot be pushed.
	Partial bool `json:"partial,omitempty"`
}

// Lock is a state lock, as the engine reports it.
type Lock struct {
	ID        string    `json:"id"`
	Operation string    `json:"operation,omitempty"`
	Who       string    `json:"who,omitempty"`
	Created   time.Time `json:"created,omitzero"`
}

// Planned is the plan for one subject in a request. Subject is stored as [plannedLine] describes.
type Planned struct {
	Name     string           `json:"name"`
	Dir      string           `json:"dir,omitempty"`
	Subject  Subject          `json:"-"`
	Digest   string           `json:"digest"`
	Changes  changeset.Counts `json:"changes,omitzero"`
	Destroys []string         `json:"destroys,omitempty"`
	Unstable []string         `json:"unstable,omitempty"`
	// Authors are the logins of the change's authors. They are listed only if an approval rule excludes authors.
	Authors []string `json:"authors,omitempty"`
	// Note is additional information for the approver.
	Note string `json:"note,omitempty"`
	// Rules are the policy rules that deny the plan with DeniedDigest. Both are set in a request for an override.
	Rules        []string `json:"rules,omitempty"`
	DeniedDigest string   `json:"denied,omitempty"`
	// AttributeHashes let a later run name the attributes in which its plan differs from this one.
	AttributeHashes changeset.AttributeHashes `json:"parts,omitempty"`
}

// ComputeSetDigest returns the set digest of plans, which combines their digests and identifies a request for them.
func ComputeSetDigest(plans []Planned) string {
	digests := make([]string, len(plans))
	for i, plan := range plans {
		digests[i] = plan.Digest
	}
	return changeset.CombineDigests(digests)
}

// EvidenceKind is the type of an approval's evidence.
type EvidenceKind string

// The kinds of evidence.
const (
	EvidenceReview    EvidenceKind = "review"
	EvidenceComment   EvidenceKind = "comment"
	EvidenceSignature EvidenceKind = "seal"
)

// Evidence locates the review, comment or signature against which an approval is verified.
type Evidence struct {
	Kind   EvidenceKind `json:"kind"`
	ID     string       `json:"id"`
	Thread forge.Thread `json:"thread,omitzero"`
	URL    string       `json:"url,omitempty"`
	// Signature is an armored SSH signature.
	Signature string `json:"signature,omitempty"`
}
