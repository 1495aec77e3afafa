package approval

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/approval/sshsig"
	"github.com/sluice-ci/sluice/internal/checkout"
	"github.com/sluice-ci/sluice/internal/executor"
	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/internal/origin"
	"github.com/sluice-ci/sluice/internal/publish/post"
	"github.com/sluice-ci/sluice/internal/report"
	"github.com/sluice-ci/sluice/internal/usage"
	"github.com/sluice-ci/sluice/ops/result"
	"github.com/sluice-ci/sluice/ops/spec"
)

// Options specify who approves a request, and how.
type Options struct {
	// Approver is the name that is recorded in an unverified or a signed approval. An approval by comment is recorded
	// under the login of the comment's author.
	Approver string
	// Key is the file of the SSH key to sign with.
	Key    string
	Reason string
	// Confirm, if not nil, is called with the request before it is approved, and cancels the approval by returning an
	// error. Only that request is approved, even if a newer one is written meanwhile.
	Confirm func(*result.Request) error
}

// Approve approves the open request that selector selects, with the kind of evidence that the approval mode accepts. It
// starts the Op once the request has enough approvals.
func Approve(
	ctx context.Context, project *checkout.Project, selector Selector, options Options,
) (*result.Approval, error) {
	isApprovalRequest := func(request *ledger.Record) bool { return request.Gate != spec.PolicyGate }
	request, err := selectRequest(ctx, project, selector, isApprovalRequest)
	if err != nil {
		return nil, err
	}
	return request.submitApproval(ctx, options)
}

// Override is like [Approve], but overrides the policy's denial of the plan of rootName. rootName may be "" if only one
// root is denied. options.Reason is required.
func Override(
	ctx context.Context, project *checkout.Project, selector Selector, rootName string, options Options,
) (*result.Approval, error) {
	if strings.TrimSpace(options.Reason) == "" {
		return nil, usage.Errorf("no reason was given, and an override needs a --reason; add --reason REASON")
	}
	request, err := selectRequest(ctx, project, selector, func(request *ledger.Record) bool {
		return request.Gate == spec.PolicyGate && (rootName == "" || request.Roots[0].Name == rootName)
	})
	if err != nil {
		return nil, err
	}
	return request.submitApproval(ctx, options)
}

// Revoke withdraws every approval of a request, and opens a new request for the same plans. No earlier comment,
// review or signature counts toward the new one.
func Revoke(
	ctx context.Context, project *checkout.Project, selector Selector, options Options,
) (*result.Approval, error) {
	request, err := selectRequest(ctx, project, selector, func(*ledger.Record) bool { return true })
	if err != nil {
		return nil, err
	}
	by := cmp.Or(options.Approver, project.GetUserName(ctx))
	renewed, err := executor.RevokeApprovals(ctx, project.Ledger, request.record,
		NewRecord(request.record, by, options.Reason))
	if err != nil {
		return nil, err
	}
	return &result.Approval{Version: result.Version, Gate: request.describeRecord(renewed), By: by}, nil
}

// submitApproval creates an approval of the request and records it. The approval is a signature if options.Key is set.
// Otherwise it is a comment if approval.mode is "verified", or an unverified ledger line if approval.mode is "ledger".
func (r *openRequest) submitApproval(ctx context.Context, options Options) (*result.Approval, error) {
	modes := r.rules.ListModes()
	usesComment := options.Key == "" && slices.Contains(modes, spec.Verified)
	if options.Key == "" && !usesComment && slices.Contains(modes, spec.Signed) {
		return nil, usage.Errorf("the approval is unsigned, but approval.mode is sealed; "+
			"add --sign KEY, with a key from %s", spec.SignersFile)
	}
	if options.Confirm != nil {
		if err := options.Confirm(r.describeRecord(r.record)); err != nil {
			return nil, err
		}
	}
	collector := newCollector(r.project, r.op, r.project.Ledger.GetCached(), modes)
	if usesComment {
		thread, comment, err := r.postApprovalComment(ctx, options)
		if err != nil {
			return nil, err
		}
		collector.CollectForRequest(ctx, r.record, thread)
		return r.recordApproval(ctx, collector, FormatCommentEvidenceID(comment.ID))
	}
	record, err := r.buildApprovalRecord(ctx, options)
	if err != nil {
		return nil, err
	}
	collector.CollectForRequest(ctx, r.record)
	collector.CollectRecord(r.record, record)
	return r.recordApproval(ctx, collector, record.EvidenceID())
}

// buildApprovalRecord returns a signed approval if options has a key, and else an unverified one.
func (r *openRequest) buildApprovalRecord(ctx context.Context, options Options) (ledger.Record, error) {
	record := NewRecord(r.record, options.Approver, options.Reason)
	record.ID, record.At = ledger.NewID(), time.Now().UTC()
	if options.Key != "" {
		err := r.signRecord(&record, options.Key)
		return record, err
	}
	record.By = cmp.Or(record.By, r.project.GetUserName(ctx))
	if record.By == "" {
		return record, usage.Errorf("git has no user.name here; name the approver with --approver")
	}
	return record, nil
}

// signRecord signs record with the SSH key in keyFile, and sets record.Evidence and record.Expires. If record.By is
// empty, it is set to the first login that allowed_signers lists for the key. signRecord fails if the request was made
// for a repository other than origin.
func (r *openRequest) signRecord(record *ledger.Record, keyFile string) error {
	// Strip credentials from the request's repository URL, because the job that wrote the request may have left one in
	// it.
	repository := origin.StripCredentials(r.record.Repository)
	// Check that the request is for origin's repository. Compare only the URL paths, because an SSH alias can replace
	// origin's host name.
	_, originPath, _ := strings.Cut(r.project.GetIdentity(), "/")
	if _, requestPath, _ := strings.Cut(repository, "/"); requestPath != originPath {
		return fmt.Errorf("the request is for the repository %s, but origin is %s; nothing was signed; "+
			"run the command in a clone of the request's repository",
			repository, r.project.GetIdentity())
	}
	signer, closeKey, err := sshsig.OpenKey(keyFile)
	if err != nil {
		return usage.Error{Err: err}
	}
	defer closeKey()
	if record.By == "" {
		principals := r.rules.ListPrincipals(signer.PublicKey(), record.At)
		if len(principals) == 0 {
			return usage.Errorf("%s does not list the key %s; add the key to that file in a separate change",
				spec.SignersFile, keyFile)
		}
		record.By = principals[0]
	}
	record.Expires = r.record.Expires
	statement := NewStatement(repository, r.record, *record)
	record.Evidence = &ledger.Evidence{Kind: ledger.EvidenceSignature, ID: statement.ID()}
	record.Evidence.Signature, err = statement.Sign(signer)
	return err
}

// postApprovalComment posts the "/sluice" command that approves the request, on the pull request or issue that
// findCommentThread selects. The comment's author is the owner of the forge token.
func (r *openRequest) postApprovalComment(
	ctx context.Context, options Options,
) (thread forge.Thread, comment forge.Comment, err error) {
	client, err := r.project.GetForge()
	if err != nil {
		return thread, comment, usage.Errorf("approval.mode is verified, so an approval is a comment from your own "+
			"account or a signature (--sign KEY), and %w", err)
	}
	user, err := client.GetCurrentUser(ctx)
	if err != nil {
		return thread, comment, err
	}
	if options.Approver != "" && !strings.EqualFold(options.Approver, user.Login) {
		return thread, comment, usage.Errorf(
			"--approver names another user, but approval.mode is verified, so you can approve only as %s, "+
				"whose token this is; remove --approver", user.Login)
	}
	if thread, err = r.findCommentThread(ctx, client); err != nil {
		return thread, comment, err
	}
	// Wait until the next full second after the request was made, because the comment must be newer than the request,
	// and forges truncate times to seconds.
	time.Sleep(min(time.Until(r.record.At.Truncate(time.Second).Add(time.Second)), time.Second))
	command := Command{Verb: GetVerb(r.record), Digest: r.record.Digest, Reason: options.Reason}
	comment, err = client.AddComment(ctx, thread, command.String())
	return thread, comment, err
}

// findCommentThread returns the thread on which to post an approval comment: the pull request that merged the request's
// commit or, if there is none, the Op's notice issue. If neither exists, it creates a closed issue for a manual
// request, and returns a usage error for any other request.
func (r *openRequest) findCommentThread(ctx context.Context, client checkout.Forge) (forge.Thread, error) {
	pull, err := client.FindMergedPullRequest(ctx, r.record.Commit)
	if !errors.Is(err, forge.ErrNotFound) {
		return forge.Thread{Number: pull.Number, PullRequest: true}, err
	}
	// Search the open issues of all authors, because the job's account, not this user, created the notice issue.
	issues, err := client.ListOpenIssues(ctx)
	if err != nil {
		return forge.Thread{}, err
	}
	for _, issue := range issues {
		if post.NewNoticeMarker(r.op.Name).Matches(issue.Body) {
			return forge.Thread{Number: issue.Number}, nil
		}
	}
	if !r.record.IsManual {
		return forge.Thread{}, usage.Errorf("the request has no pull request and no notice issue to comment on; "+
			`run "sluice notice %s", or approve with --sign KEY`, r.op.Name)
	}
	// The issue is closed immediately, because no job would close it later. A closed issue still accepts comments.
	content := forge.ThreadContent{
		Title: "Sluice " + r.op.Name + ": an approval for a manual command",
		Body:  report.RenderNotice(*r.describeRecord(r.record), r.project.ForgeKind.GetBodyLimit()),
	}
	issue, err := client.CreateIssue(ctx, content)
	if err == nil {
		err = client.EditIssue(ctx, issue.Number, content, false)
	}
	return forge.Thread{Number: issue.Number}, err
}
