package approval

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/gate"
	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/internal/publish/post"
)

// FormatCommentEvidenceID returns the evidence ID of the comment with commentID.
func FormatCommentEvidenceID(commentID int64) string { return fmt.Sprintf("comment:%d", commentID) }

// findNoticeThread returns the thread that has the notice of request: the pull request that merged its commit, or else
// the Op's issue. It returns nil if there is neither.
func (c *Collector) findNoticeThread(ctx context.Context, request *ledger.Record) (*forge.Thread, error) {
	pullRequest, err := c.Forge.FindMergedPullRequest(ctx, request.Commit)
	if err == nil {
		return &forge.Thread{Number: pullRequest.Number, PullRequest: true}, nil
	}
	if !errors.Is(err, forge.ErrNotFound) {
		return nil, err
	}
	issue, err := post.NewNoticeMarker(request.Op).FindIssue(ctx, c.Forge)
	if issue == nil {
		return nil, err
	}
	return &forge.Thread{Number: issue.Number}, nil
}

// collectComments collects the comments that approve request. It reads the thread that has the request's notice, and
// each of threads. If a thread cannot be read, it adds a note.
func (c *Collector) collectComments(ctx context.Context, request *ledger.Record, threads []forge.Thread) {
	if noticeThread, err := c.findNoticeThread(ctx, request); err != nil {
		c.addNote("The comments on the request's notice could not be checked: %v.", err)
	} else if noticeThread != nil {
		threads = append([]forge.Thread{*noticeThread}, threads...)
	}
	isRead := map[forge.Thread]bool{}
	for _, thread := range threads {
		if isRead[thread] {
			continue
		}
		isRead[thread] = true
		comments, err := c.Forge.ListComments(ctx, thread)
		if err != nil {
			c.addNote("The comments on issue or pull request %d could not be checked: %v.", thread.Number, err)
		}
		for _, comment := range comments {
			c.collectComment(ctx, request, thread, comment)
		}
	}
}

// collectComment collects comment if it is a valid command that approves request.
func (c *Collector) collectComment(
	ctx context.Context, request *ledger.Record, thread forge.Thread, comment forge.Comment,
) {
	command, isCommand := ParseCommand(comment.Body)
	if !isCommand || command.Verb != GetVerb(request) || !hasDigestPrefix(request, command.Digest) {
		return
	}
	if reason := c.getCommentRejectionReason(request, comment, command); reason != "" {
		c.addNote("The comment by %s does not count: %s.", comment.Author.Login, reason)
		return
	}
	access, err := c.GetAccess(ctx, comment.Author)
	if err != nil {
		c.addNote("The comment by %s could not be checked: %v.", comment.Author.Login, err)
		return
	}
	record := NewRecord(request, comment.Author.Login, command.Reason)
	record.Evidence = &ledger.Evidence{
		Kind: ledger.EvidenceComment, ID: FormatCommentEvidenceID(comment.ID), Thread: thread, URL: comment.URL,
	}
	c.addApproval(gate.Approval{EvidenceKind: ledger.EvidenceComment, Access: access, At: comment.CreatedAt}, record)
}

// getCommentRejectionReason returns the reason why comment, which holds command, cannot approve request. It returns ""
// if there is no such reason.
func (c *Collector) getCommentRejectionReason(request *ledger.Record, comment forge.Comment, command Command) string {
	switch {
	case comment.Edited:
		return "it was edited, and anyone with write access can edit a comment; write a new one"
	case c.isOlderThanRequest(comment, request):
		return "it is older than the request; write a new one"
	case c.isPrefixAmbiguous(command.Digest, request):
		return "the digests of two requests start with " + command.Digest + "; give more digits"
	case command.Verb == VerbOverride && command.Reason == "":
		return "an override needs a reason after the digest"
	}
	return ""
}

// isOlderThanRequest reports whether comment must be treated as written before request.
//
// Comparing the two times is not sufficient, because anyone who can push can copy an old request's line with a new ID
// and its old time. So the result is also true if comment is recorded as the approval of another request, or if it is
// not newer than a revocation that precedes request in the ledger.
func (c *Collector) isOlderThanRequest(comment forge.Comment, request *ledger.Record) bool {
	recorded := c.Ledger.FindApproval(FormatCommentEvidenceID(comment.ID))
	isForOtherRequest := recorded != nil && recorded.Request != request.ID
	precedesRevocation := slices.ContainsFunc(request.Roots, func(plan ledger.Planned) bool {
		revocation := c.Ledger.History(plan.Subject).LastRevocation
		return revocation != nil && request.IsAfter(revocation) && !comment.CreatedAt.After(revocation.At)
	})
	return !comment.CreatedAt.After(request.At) || isForOtherRequest || precedesRevocation
}

// isPrefixAmbiguous reports whether prefix also matches an open request whose digest differs from that of request.
func (c *Collector) isPrefixAmbiguous(prefix string, request *ledger.Record) bool {
	return slices.ContainsFunc(c.Ledger.ListOpenRequests(time.Now()), func(other *ledger.Record) bool {
		return other.Digest != request.Digest && hasDigestPrefix(other, prefix)
	})
}
