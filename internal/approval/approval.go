// Package approval collects approvals and verifies their evidence.
//
// Anyone who can push can write a ledger line, so a line only locates the evidence. The approver, the approved digest
// and the time come from the forge or from a signature. An approval that cannot be verified has no evidence kind, and
// a note gives the reason.
package approval

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/approval/sshsig"
	"github.com/sluice-ci/sluice/internal/gate"
	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/internal/publish/post"
	"github.com/sluice-ci/sluice/ops/spec"
)

// Forge lists the forge client methods that are needed to verify comments and reviews.
type Forge interface {
	post.Reader
	FindMergedPullRequest(ctx context.Context, commit string) (forge.PullRequest, error)
	ListReviews(ctx context.Context, number int) ([]forge.Review, error)
	ListStatuses(ctx context.Context, commit, name string) ([]forge.Status, error)
	CanWrite(ctx context.Context, user forge.User) (bool, error)
}

// Collector collects the approvals for one gate decision.
type Collector struct {
	// Forge is nil if comments and reviews cannot be verified, or the approval mode ignores them.
	Forge  Forge
	Ledger *ledger.Ledger
	// Repository is the identity that a signed statement must contain.
	Repository string
	// Lifetime limits the age of an approval, regardless of when its request expires.
	Lifetime time.Duration
	// IsTokenShared means that every workflow can act as the token's account, so that account cannot approve.
	IsTokenShared bool

	// Collected holds the approvals found so far, and Notes the reasons why others were rejected.
	Collected []CollectedApproval
	Notes     []string

	accessByUserID map[int64]gate.Access
}

// CollectedApproval is an approval and its ledger record, which may not have been written yet.
type CollectedApproval struct {
	gate.Approval
	Record ledger.Record
}

func (c *Collector) addNote(format string, args ...any) {
	c.Notes = append(c.Notes, fmt.Sprintf(format, args...))
}

// addApproval fills in the remaining fields of approval from record, and appends both to c.Collected. It does nothing
// if an approval with the same evidence ID has been collected. If approval has no expiry, it expires c.Lifetime after
// it was given.
func (c *Collector) addApproval(approval gate.Approval, record ledger.Record) {
	approval.EvidenceID = record.EvidenceID()
	approval.By = record.By
	approval.Request = record.Request
	approval.IsRecorded = c.Ledger.FindApproval(approval.EvidenceID) != nil
	if approval.Expires.IsZero() {
		approval.Expires = approval.At.Add(c.Lifetime)
	}
	isDuplicate := slices.ContainsFunc(c.Collected, func(other CollectedApproval) bool {
		return other.EvidenceID == approval.EvidenceID
	})
	if !isDuplicate {
		c.Collected = append(c.Collected, CollectedApproval{approval, record})
	}
}

// NewRecord returns a ledger record in which approver approves request, or overrides it if request is at the policy
// gate. The record has no evidence.
func NewRecord(request *ledger.Record, approver, reason string) ledger.Record {
	return ledger.Record{
		Kind:    getRecordKind(request),
		Op:      request.Op,
		Gate:    request.Gate,
		Request: request.ID,
		Digest:  request.Digest,
		By:      approver,
		Reason:  reason,
	}
}

// getRecordKind returns the kind of record that approves request.
func getRecordKind(request *ledger.Record) ledger.Kind {
	if request.Gate == spec.PolicyGate {
		return ledger.Override
	}
	return ledger.Approval
}

// CollectForRequest collects the approvals of request from its ledger records and from comments. It reads the
// comments on the request's notice, on the threads that those records name, and on extraThreads.
func (c *Collector) CollectForRequest(ctx context.Context, request *ledger.Record, extraThreads ...forge.Thread) {
	records := c.Ledger.ListApprovals(request)
	// Comments are collected first, so that a verified comment takes precedence over the line that cites it.
	if c.Forge != nil {
		threads := slices.Clone(extraThreads)
		for _, record := range records {
			if record.Evidence != nil && record.Evidence.Kind == ledger.EvidenceComment {
				threads = append(threads, record.Evidence.Thread)
			}
		}
		c.collectComments(ctx, request, threads)
	}
	for _, record := range records {
		c.CollectRecord(request, *record)
	}
}

// CollectRecord collects record as a signed approval of request if its signature is valid, and otherwise as an
// unverified one. It ignores a record of the wrong kind, and an override without a reason.
func (c *Collector) CollectRecord(request *ledger.Record, record ledger.Record) {
	if record.Kind != getRecordKind(request) || record.Kind == ledger.Override && record.Reason == "" {
		return
	}
	approval := gate.Approval{At: record.At, Expires: request.Expires}
	if record.Evidence != nil && record.Evidence.Kind == ledger.EvidenceSignature {
		statement := NewStatement(c.Repository, request, record)
		key, err := statement.Verify(record.Evidence.Signature)
		if err == nil && statement.ID() == record.Evidence.ID {
			approval.EvidenceKind = ledger.EvidenceSignature
			approval.Key = key
			approval.Expires = slices.MinFunc([]time.Time{record.Expires, record.At.Add(c.Lifetime)}, time.Time.Compare)
		} else {
			c.addNote("The signature by %s was not made for this request in %s. Approve again with --sign KEY.",
				record.By, c.Repository)
		}
	}
	c.addApproval(approval, record)
}

// NewStatement returns the statement that the signature in record, an approval of request, must sign.
func NewStatement(repository string, request *ledger.Record, record ledger.Record) sshsig.Statement {
	return sshsig.Statement{
		Repository: repository,
		Op:         request.Op,
		Gate:       request.Gate,
		Request:    request.ID,
		Digest:     request.Digest,
		Approver:   record.By,
		Signed:     record.At,
		Expires:    record.Expires,
		Reason:     record.Reason,
	}
}

// GetAccess returns the repository access of user. A bot, and the account of a shared token, count as readers. The
// result is [gate.UnknownAccess] if the token is not allowed to query the user's permission.
func (c *Collector) GetAccess(ctx context.Context, user forge.User) (gate.Access, error) {
	if access, isCached := c.accessByUserID[user.ID]; isCached {
		return access, nil
	}
	tokenUser, err := c.Forge.GetCurrentUser(ctx)
	if err != nil || user.Bot {
		return gate.Reader, err
	}
	if c.IsTokenShared && user.ID == tokenUser.ID {
		c.addNote("%s owns the token that jobs use, and so counts as a reader. Approve from another account.",
			user.Login)
		return gate.Reader, nil
	}
	access := gate.Reader
	switch canWrite, err := c.Forge.CanWrite(ctx, user); {
	case errors.Is(err, forge.ErrForbidden):
		access = gate.UnknownAccess
	case err != nil:
		return gate.Reader, err
	case canWrite:
		access = gate.Writer
	}
	if c.accessByUserID == nil {
		c.accessByUserID = map[int64]gate.Access{}
	}
	c.accessByUserID[user.ID] = access
	return access, nil
}

// ListApprovals returns the collected approvals that have not expired, and whose evidence ID is not in removedEvidence.
// It adds a note for each of the others.
func (c *Collector) ListApprovals(removedEvidence map[string]bool) []gate.Approval {
	var approvals []gate.Approval
	for _, collected := range c.Collected {
		switch {
		case removedEvidence[collected.EvidenceID]:
			c.addNote("The approval by %s was withdrawn: a line that refers to it was removed from the ledger.",
				collected.By)
		case time.Now().After(collected.Expires):
			c.addNote("The approval by %s has expired.", collected.By)
		default:
			approvals = append(approvals, collected.Approval)
		}
	}
	return approvals
}

// ListMissingRecords returns the records of the collected approvals whose evidence ID is in evidenceIDs and that are
// not yet in current, the newest version of the ledger.
func (c *Collector) ListMissingRecords(current *ledger.Ledger, evidenceIDs []string) []ledger.Record {
	var records []ledger.Record
	for _, collected := range c.Collected {
		if slices.Contains(evidenceIDs, collected.EvidenceID) && current.FindApproval(collected.EvidenceID) == nil {
			records = append(records, collected.Record)
		}
	}
	return records
}
