package result

import (
	"time"

	"github.com/sluice-ci/sluice/forge"
)

// Request is a request for the approval of a set of plans.
type Request struct {
	Op string `json:"op"`
	// Name is the name of the gate.
	Name   string `json:"name"`
	Digest string `json:"digest"`
	Commit string `json:"commit"`
	// Intent is empty for an Op's regular apply, and otherwise a text such as "destroy". By is the requester.
	Intent      string    `json:"intent,omitempty"`
	By          string    `json:"by,omitempty"`
	Description string    `json:"description,omitempty"`
	Expires     time.Time `json:"expires"`
	RunURL      string    `json:"run_url,omitempty"`
	// Approve is the command that approves the request. Reply is the text of a comment that approves it, if the
	// approval mode accepts comments.
	Approve string        `json:"approve"`
	Reply   string        `json:"reply,omitempty"`
	Roots   []RequestRoot `json:"roots"`
	// PlanChanges describe how the plans differ from those that were approved before.
	PlanChanges []string `json:"moved,omitempty"`
	Notes       []string `json:"notes,omitempty"`

	// These fields are for the approval notice.
	Forge forge.Kind   `json:"-"`
	State RequestState `json:"-"`
	Wave  int          `json:"-"`
	// Approvers are the people whose approvals an apply has consumed.
	Approvers []string `json:"-"`
}

// RequestState is the stage that an approval request has reached.
type RequestState string

// The states of a request.
const (
	RequestWaiting    RequestState = "waiting"
	RequestApproved   RequestState = "approved"
	RequestApplied    RequestState = "applied"
	RequestFailed     RequestState = "failed"
	RequestSuperseded RequestState = "superseded"
	RequestExpired    RequestState = "expired"
)

// RequestRoot is one root's plan in a request.
type RequestRoot struct {
	Name    string `json:"name"`
	Changes Counts `json:"changes"`
	// Destroys are the addresses of the destructive changes.
	Destroys []string `json:"destroys,omitempty"`
	Unstable []string `json:"unstable,omitempty"`
	Note     string   `json:"note,omitempty"`
}

// Approval is the result of approving, overriding or revoking a request.
type Approval struct {
	Version int      `json:"version"`
	Gate    *Request `json:"gate"`
	By      string   `json:"by"`
	// Evidence is "comment" or "seal", or empty for an unverified ledger line.
	Evidence string `json:"evidence,omitempty"`
	// IsApproved means that the request has all the approvals that it needs.
	IsApproved bool `json:"cleared"`
	// IsResumed means that a new run of the Op was requested from the forge.
	IsResumed bool     `json:"resumed"`
	Notes     []string `json:"notes,omitempty"`
}
