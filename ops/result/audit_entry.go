package result

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/internal/changeset"
	"github.com/sluice-ci/sluice/internal/textutil"
)

// AuditKind is the type of an [AuditEntry], such as "approval" or "apply". Later releases may add kinds.
type AuditKind string

// The values of [AuditDetail.Gate].
const (
	AuditGateApproved    = "approved"
	AuditGateNotRequired = "not-required"
	AuditGateBreakGlass  = "break-glass"
	// AuditGateUnrecorded means that the ledger has a finished record without its started record.
	AuditGateUnrecorded = "unrecorded"
)

// AuditEntry is one line of audit.jsonl. Later releases may add fields, but do not change existing ones.
type AuditEntry struct {
	Schema string `json:"schema"`
	// ID is a hash of the project's name and the ledger line.
	ID string `json:"id" jsonschema:"pattern=^sha256:[0-9a-f]{64}$"`
	// Kind is the type of event. Later releases may add kinds.
	Kind AuditKind `json:"kind"`
	// Project is HOST/PATH of the repository.
	Project string `json:"project"`
	// At is the time in the ledger line, or that of the commit which removed or restored the line.
	At AuditTime `json:"at"`
	// Who is the person who made the decision: for an apply, its first approver. It is null if there is none.
	Who AuditOptional `json:"who"`
	// What is wave-N; the root for an override or a lock; otherwise the gate or the Op.
	What string `json:"what"`
	// Digest is the requested or approved digest. For an apply without a request, it is the plan's digest.
	Digest AuditOptional `json:"digest"`
	// Result is the outcome. Later releases may add results.
	Result   string        `json:"result"`
	Evidence AuditEvidence `json:"evidence"`
	Detail   AuditDetail   `json:"detail"`
}

// String returns a one-line description of e.
func (e *AuditEntry) String() string {
	const maxListedRoots = 4
	text := fmt.Sprintf("%s %s %s %s", e.At, e.Project, e.Kind, e.What)
	if e.Who != "" {
		text += " by " + string(e.Who)
	}
	text += ": " + e.Result
	// Without these qualifiers, a destroy that bypassed its gate would look like an approved apply.
	qualifiers := []string{textutil.JoinTruncated(e.Detail.Roots, maxListedRoots), e.Detail.Intent}
	if e.Detail.Gate == AuditGateBreakGlass || e.Detail.Gate == AuditGateUnrecorded {
		qualifiers = append(qualifiers, e.Detail.Gate)
	}
	qualifiers = slices.DeleteFunc(qualifiers, func(item string) bool { return item == "" || item == e.What })
	if len(qualifiers) > 0 {
		text += " (" + strings.Join(qualifiers, "; ") + ")"
	}
	return text
}

// AuditEvidence locates the ledger line from which an entry was derived.
type AuditEvidence struct {
	Source string `json:"source" jsonschema:"enum=ledger"`
	Branch string `json:"branch"`
	Path   string `json:"path"`
	// Commit is the ledger commit that added, removed or restored the line.
	Commit string `json:"commit"`
	// URL is the commit's web page, if the repository is on a forge.
	URL string `json:"url,omitempty"`
}

// AuditDetail holds the remaining values of an entry. A field that does not apply is omitted.
type AuditDetail struct {
	Op       string `json:"op,omitempty"`
	GateName string `json:"gate_name,omitempty"`
	Wave     int    `json:"wave,omitempty"`
	// Intent describes an operation such as "destroy". It is absent for an Op's own apply of a commit.
	Intent string   `json:"intent,omitempty"`
	Roots  []string `json:"roots,omitempty"`
	// Commit is the commit of the configuration. It is absent for a reset of the settings.
	Commit string `json:"commit,omitempty"`
	// Run is the same in all the entries of one run.
	Run string `json:"run,omitempty"`
	// RunID is the forge's number for the run.
	RunID     int64  `json:"run_id,omitempty"`
	JobURL    string `json:"job_url,omitempty"`
	StartedBy string `json:"started_by,omitempty"`
	Reason    string `json:"reason,omitempty"`
	// CommittedBy is the git author of the ledger commit, which is not verified.
	CommittedBy string `json:"committed_by,omitempty"`

	// Request is the id of the request's entry.
	Request     string    `json:"request,omitempty"`
	Expires     AuditTime `json:"expires,omitempty"`
	Description string    `json:"description,omitempty"`
	// Rules are the policy rules that deny the plan. An override, and a request for one, always have this list.
	Rules []string `json:"rules,omitzero"`
	// PlanDigest is the digest of the plan, in an entry about one root.
	PlanDigest string `json:"plan_digest,omitempty"`

	// Via is pr-review or comment.
	Via string `json:"via,omitempty"`
	// URL is the web page of the review or the comment.
	URL string `json:"url,omitempty"`
	// PR is the number of the pull request that has the review or the comment.
	PR int `json:"pr,omitempty"`
	// Head is the reviewed commit.
	Head      string   `json:"head,omitempty"`
	Reviewers []string `json:"reviewers,omitempty"`
	// Signer is the approver's name in a signed approval.
	Signer string `json:"signer,omitempty"`

	// Gate is how the run passed its gate: approved, not-required, break-glass, or unrecorded if the ledger has no
	// record of its start.
	Gate string `json:"gate,omitempty"`
	// Approval is the first id in approvals.
	Approval string `json:"approval,omitempty"`
	// ApprovedBy is the approver of that first approval.
	ApprovedBy string `json:"approved_by,omitempty"`
	// ApprovedAt is the time of that first approval.
	ApprovedAt AuditTime `json:"approved_at,omitempty"`
	// Approvals are the ids of all the approvals that this entry consumes or revokes.
	Approvals []string `json:"approvals,omitempty"`
	// Approvers are the people who gave those approvals, in the same order.
	Approvers []string `json:"approvers,omitempty"`
	// Overrides are the ids of the overrides that an apply consumes.
	Overrides []string `json:"overrides,omitempty"`
	// PullRequest is the number of the pull request that has the first approval.
	PullRequest int `json:"pull_request,omitempty"`

	Changes changeset.Counts `json:"changes,omitzero"`
	// Failed names the root whose plan or apply failed.
	Failed        []string            `json:"failed,omitempty"`
	StateVersions []AuditStateVersion `json:"state_versions,omitempty"`
	// Teardown is whether the root's teardown check passed after a destroy.
	Teardown *bool `json:"teardown,omitempty"`
	// TeardownPending means that the check had not run yet. If it completed, a later entry has its result.
	TeardownPending bool `json:"teardown_pending,omitempty"`

	// Amends is the id of the apply or apply-started entry that this entry extends.
	Amends string `json:"amends,omitempty"`
	// Addresses lists up to 1,000 resources that may be recorded only in an unsaved state.
	Addresses []string `json:"addresses,omitempty"`
	// RecoveryFile is the name of the file that holds the unsaved state.
	RecoveryFile string `json:"recovery_file,omitempty"`
	// ApplyResult is the result of the apply whose state was recovered.
	ApplyResult string `json:"apply_result,omitempty"`

	// ApprovedDigest is the digest that was approved before the plans changed.
	ApprovedDigest string `json:"approved,omitempty"`
	// PlanChanges describe how the plans differ from the approved ones.
	PlanChanges []string `json:"moved,omitempty"`

	// Location is the location of the state whose lock was released.
	Location string `json:"location,omitempty"`
	LockID   string `json:"lock_id,omitempty"`
	// Operation is the engine operation that held the lock.
	Operation string    `json:"operation,omitempty"`
	LockedBy  string    `json:"locked_by,omitempty"`
	LockedAt  AuditTime `json:"locked_at,omitempty"`

	// Mode is the approval mode of the activated settings.
	Mode string `json:"mode,omitempty"`
	// Gates maps each Op to its gate in the activated settings.
	Gates map[string]string `json:"gates,omitempty"`
	// Signers are the people who have a signing key in the activated settings.
	Signers []string `json:"signers,omitempty"`
	// RecoveryKeys are the public keys to which the activated settings encrypt an unsaved state.
	RecoveryKeys []string `json:"recovery_keys,omitempty"`

	// Entry is the id of the entry whose line was removed or restored.
	Entry string `json:"entry,omitempty"`
	// Kind is the kind of that entry, or the kind field of an unknown line.
	Kind string `json:"kind,omitempty"`
	// Line is the line number of an unknown line in its file.
	Line int `json:"line,omitempty"`
}

// AuditStateVersion identifies a root's state after an apply.
type AuditStateVersion struct {
	Root     string `json:"root"`
	Location string `json:"location"`
	// VersionID is the state's object version, if its backend is a versioned S3 bucket.
	VersionID string `json:"version_id,omitempty"`
}

// AuditOptional is a string that is encoded as JSON null if it is empty.
type AuditOptional string

// MarshalJSON implements [json.Marshaler].
func (o AuditOptional) MarshalJSON() ([]byte, error) {
	if o == "" {
		return []byte("null"), nil
	}
	return json.Marshal(string(o))
}

// AuditTime is an RFC 3339 time in UTC with three decimal places, so that string order is chronological order.
type AuditTime string
