package result

import "time"

// Audit is the result of writing or checking the audit record.
type Audit struct {
	Version int    `json:"version"`
	Status  Status `json:"status"`
	// Checked means that the record was compared with the ledgers, and nothing was written.
	Checked bool `json:"checked"`
	// Record is the path or the s3:// address of audit.jsonl.
	Record string `json:"record"`
	// Entries is the number of entries in the record, and Added the number that this run appended.
	Entries  int             `json:"entries"`
	Added    int             `json:"added"`
	Projects []*AuditProject `json:"projects"`
	// Newest are the last 20 of the added entries.
	Newest   []*AuditEntry  `json:"newest,omitempty"`
	Problems []AuditProblem `json:"problems,omitempty"`
	// Wrote lists the bucket prefix and the directory to which the files were written.
	Wrote []string `json:"wrote,omitempty"`
	// Errors are the failures to read or write the bucket or the directory.
	Errors []string `json:"errors,omitempty"`
	Notes  []string `json:"notes,omitempty"`
	// Links are presigned URLs with which anyone can read the pages until LinksExpire.
	Links       []string  `json:"links,omitempty"`
	LinksExpire time.Time `json:"links_expire,omitzero"`
}

// AuditLedgerState is the result of reading a project's ledger.
type AuditLedgerState string

// The states of a ledger.
const (
	AuditLedgerRead AuditLedgerState = "read"
	// AuditLedgerAbsent means that the repository has no ledger, because it has applied nothing yet.
	AuditLedgerAbsent AuditLedgerState = "absent"
	// AuditLedgerRewritten means that commits which an earlier audit read are no longer in the ledger's history.
	AuditLedgerRewritten AuditLedgerState = "rewritten"
	// AuditLedgerDamaged means that the ledger has an invalid line, which blocks every apply.
	AuditLedgerDamaged AuditLedgerState = "damaged"
	// AuditLedgerUnreadable means that the ledger could not be fetched.
	AuditLedgerUnreadable AuditLedgerState = "unreadable"
)

// AuditProject is the state of one audited project.
type AuditProject struct {
	// Name is HOST/PATH of the repository.
	Name string `json:"name"`
	// Dir is the directory of the project's sluice.yml. It is absent for the top of the repository.
	Dir string `json:"dir,omitempty"`
	// Ledger is the result of reading the project's ledger.
	Ledger AuditLedgerState `json:"ledger"`
	// Tip is the ledger's newest commit.
	Tip string `json:"tip,omitempty"`
	// Entries is the number of this project's entries in the record.
	Entries int `json:"entries"`
	// Errors describe what could not be read.
	Errors []string `json:"errors,omitempty"`
	// WatchedAt is the time of the newest watch report in the bucket. Without one, no root can be shown as drifted.
	WatchedAt AuditTime   `json:"watched_at,omitempty"`
	Roots     []AuditRoot `json:"roots"`
}

// Title returns the project's name, followed by its directory if it has one. Projects of one repository differ in it.
func (p *AuditProject) Title() string {
	if p.Dir == "" {
		return p.Name
	}
	return p.Name + " (" + p.Dir + ")"
}

// AuditRoot is the status of one root at the tip of the branch that applies it.
type AuditRoot struct {
	Name string `json:"name"`
	// Status is as in "sluice status", or drifted if the root differed from its configuration at the last watch.
	Status string `json:"status"`
	// State is the location of the root's state.
	State string `json:"state"`
	// Reason explains the status.
	Reason string `json:"why,omitempty"`
	// AppliedCommit is the last commit that was applied to the root.
	AppliedCommit string `json:"applied,omitempty"`
	// URL is the page of the job that made the root's open request, or found its drift.
	URL string `json:"url,omitempty"`
}

// AuditProblem is one difference between the audit record and the ledgers.
type AuditProblem struct {
	// Kind is missing, altered, unfounded, repeated, unreadable or rewritten.
	Kind    string `json:"kind"`
	Project string `json:"project,omitempty"`
	// ID is the entry's ID.
	ID string `json:"id,omitempty"`
	// Line is the line number in the record.
	Line    int    `json:"line,omitempty"`
	Message string `json:"message"`
}
