package ops

import (
	"context"

	"github.com/sluice-ci/sluice/internal/approval"
	"github.com/sluice-ci/sluice/internal/operation"
	"github.com/sluice-ci/sluice/internal/runner"
	"github.com/sluice-ci/sluice/ops/result"
)

// ErrRequestClosed means that a request was closed or replaced before it could be approved.
var ErrRequestClosed = approval.ErrRequestClosed

// RequestSelector selects one of an Op's open approval requests. Gate and Digest may be empty if only one request is
// open.
type RequestSelector struct {
	Op, Gate string
	// Digest may be a prefix.
	Digest string
}

// ApprovalOptions specify who approves a request, and how.
type ApprovalOptions struct {
	// Approver is the name to record in an unverified or a signed approval. An approval by comment uses the comment's
	// author.
	Approver string
	// Key is the file of the SSH key to sign with.
	Key    string
	Reason string
	// Confirm is called with the request before it is approved, and cancels the approval by returning an error. Only
	// that request is approved, even if a newer one is written in the meantime.
	Confirm func(*result.Request) error
}

// Approve records an approval of the open request that selector identifies, with the evidence that the approval mode
// requires, such as a comment or an SSH signature. Once the request has enough approvals, Approve requests a new run of
// the Op.
func (p *Project) Approve(
	ctx context.Context, selector RequestSelector, options ApprovalOptions,
) (*result.Approval, error) {
	return approval.Approve(ctx, p.project, approval.Selector(selector), approval.Options(options))
}

// Override approves a plan that the policy denies, as [Project.Approve] does for a gate. options.Reason is required.
// root may be "" if only one root is denied.
func (p *Project) Override(
	ctx context.Context, selector RequestSelector, root string, options ApprovalOptions,
) (*result.Approval, error) {
	return approval.Override(ctx, p.project, approval.Selector(selector), root, approval.Options(options))
}

// Revoke withdraws every approval of a request, and opens a new request for the same plans.
func (p *Project) Revoke(
	ctx context.Context, selector RequestSelector, options ApprovalOptions,
) (*result.Approval, error) {
	return approval.Revoke(ctx, p.project, approval.Selector(selector), approval.Options(options))
}

// HandleComment runs the /sluice command in the comment that started the job, and returns the reply that it posted.
func (p *Project) HandleComment(ctx context.Context) (reply string, err error) {
	return approval.HandleComment(ctx, p.project)
}

// ResetSettings replaces the active approval settings and signing keys with those in the newest commit of the branch
// that the Op called name applies. It requires no approval, and records reason in the ledger. The gates and the policy
// stay as they are. Use it when nobody can approve any more.
func (p *Project) ResetSettings(ctx context.Context, name, reason string) (err error) {
	session, err := p.newGatedSession(ctx, name)
	if err != nil {
		return err
	}
	defer session.Close(&err)
	return operation.ResetSettings(ctx, session, reason)
}

// RecordBaseline records the checked-out commit as applied, for each root of the named Op that has never been applied.
// A root that has requested an approval is recorded only if patterns name it.
func (p *Project) RecordBaseline(
	ctx context.Context, name string, patterns []string, reason string,
) (_ *result.RecordedRoots, err error) {
	session, err := p.newGatedSession(ctx, name)
	if err != nil {
		return nil, err
	}
	defer session.Close(&err)
	return operation.RecordBaseline(ctx, session, patterns, reason)
}

// Abandon stops tracking a removed root. Its resources and its state stay as they are.
func (p *Project) Abandon(ctx context.Context, root, reason string) (*result.RecordedRoots, error) {
	return operation.Abandon(ctx, p.project, root, reason)
}

// newGatedSession returns a session for the Op called name, or a usage error if that Op has no gate.
func (p *Project) newGatedSession(ctx context.Context, name string) (*runner.Session, error) {
	if _, err := p.project.GetGatedOp(name); err != nil {
		return nil, err
	}
	return p.newOpSession(ctx, name, RunOptions{})
}
