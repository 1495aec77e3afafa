package approval_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/approval"
	"github.com/sluice-ci/sluice/internal/gate"
	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/internal/publish/post"
	"github.com/sluice-ci/sluice/ops/spec"
)

// newApprovingComment returns a comment that validly approves request.
func newApprovingComment(request *ledger.Record) forge.Comment {
	command := approval.Command{Verb: approval.GetVerb(request), Digest: request.Digest, Reason: "a reason"}
	return forge.Comment{ID: 1, Author: writerUser, Body: command.String(), CreatedAt: requestTime.Add(time.Minute)}
}

// collectComment collects the approvals of the last of records from a pull request with one comment.
func collectComment(t *testing.T, comment forge.Comment, records ...*ledger.Record) *approval.Collector {
	t.Helper()
	client := &fakeForge{comments: map[forge.Thread][]forge.Comment{pullRequestThread: {comment}}}
	collector := newCollector(client, records...)
	collector.CollectForRequest(t.Context(), collector.Ledger.Records[len(records)-1])
	return collector
}

func expectCollectedCount(t *testing.T, collector *approval.Collector, expected int) {
	t.Helper()
	if len(collector.Collected) != expected {
		t.Fatalf("collected %+v, expected %d approvals", collector.Collected, expected)
	}
}

func TestCommentBodyMustNameTheRequest(t *testing.T) {
	request := newRequest("r", "gate", "plan")
	digits := request.Digest[len("sha256:"):]
	for body, expectedCount := range map[string]int{
		"/sluice approve " + request.Digest:               1,
		"/sluice approve `" + digits[:7] + "` ok\nthanks": 1,
		"/sluice approve " + digits[:6]:                   0,
		"/sluice approve 0000000":                         0,
		"/sluice approve":                                 0,
		"/sluice override " + digits + " a reason":        0,
		"> /sluice approve " + digits:                     0,
		"thanks\n/sluice approve " + digits:               0,
	} {
		t.Run(body, func(t *testing.T) {
			comment := newApprovingComment(request)
			comment.Body = body
			expectCollectedCount(t, collectComment(t, comment, request), expectedCount)
		})
	}
}

func TestCommentApprovalHasItsAuthorsAccess(t *testing.T) {
	request := newRequest("r", "gate", "plan")
	for user, expected := range map[forge.User]gate.Access{
		writerUser: gate.Writer, readerUser: gate.Reader, botUser: gate.Reader, jobUser: gate.Reader,
		unknownAccessUser: gate.UnknownAccess,
	} {
		comment := newApprovingComment(request)
		comment.Author = user
		collector := collectComment(t, comment, request)
		expectCollectedCount(t, collector, 1)
		actual := collector.Collected[0]
		if actual.Access != expected || actual.By != user.Login || actual.EvidenceID != "comment:1" ||
			!actual.Expires.Equal(comment.CreatedAt.Add(lifetime)) {
			t.Errorf("%s: approval = %+v, expected the access %d", user.Login, actual.Approval, expected)
		}
	}
}

func TestInvalidCommentIsRejectedWithANote(t *testing.T) {
	request, overrideRequest := newRequest("r", "gate", "plan"), newRequest("r", spec.PolicyGate, "plan")
	valid := newApprovingComment(request)
	edited, early, withoutReason := valid, valid, valid
	edited.Edited = true
	early.CreatedAt = request.At
	withoutReason.Body = "/sluice override " + overrideRequest.Digest
	earlierRequest := newRequest("earlier", "gate", "plan")
	earlierUse := &ledger.Record{Kind: ledger.Approval, Request: "earlier", Evidence: &ledger.Evidence{ID: "comment:1"}}
	revocation := &ledger.Record{Kind: ledger.Revocation, Request: "earlier", At: valid.CreatedAt}
	type records = []*ledger.Record
	for name, test := range map[string]struct {
		comment      forge.Comment
		records      records
		expectedNote string
	}{
		"edited":                    {edited, records{request}, "it was edited"},
		"not after the request":     {early, records{request}, "older than the request"},
		"used for another request":  {valid, records{earlierRequest, earlierUse, request}, "older than the request"},
		"before a revocation":       {valid, records{earlierRequest, revocation, request}, "older than the request"},
		"override without a reason": {withoutReason, records{overrideRequest}, "needs a reason"},
	} {
		t.Run(name, func(t *testing.T) {
			collector := collectComment(t, test.comment, test.records...)
			expectCollectedCount(t, collector, 0)
			expectNote(t, collector, test.expectedNote)
		})
	}
}

func TestAmbiguousDigestPrefixIsRejected(t *testing.T) {
	const prefixLength = len("sha256:") + approval.MinDigestPrefixLength
	// About 20,000 digests are enough for two to have the same 28-bit prefix.
	requestByPrefix := map[string]*ledger.Record{}
	for i := 0; ; i++ {
		request := newRequest(fmt.Sprint(i), fmt.Sprint("gate-", i), fmt.Sprint("plan-", i))
		prefix := request.Digest[:prefixLength]
		if other := requestByPrefix[prefix]; other != nil {
			comment := newApprovingComment(request)
			expectCollectedCount(t, collectComment(t, comment, other, request), 1)
			comment.Body = "/sluice approve " + prefix
			collector := collectComment(t, comment, other, request)
			expectCollectedCount(t, collector, 0)
			expectNote(t, collector, "give more digits")
			return
		}
		requestByPrefix[prefix] = request
	}
}

func TestCommentsOfADirectPushAreReadFromTheNoticeIssue(t *testing.T) {
	request := newRequest("r", "gate", "plan")
	client := &fakeForge{
		isDirectPush: true,
		issues:       []forge.Issue{{Number: 9, Body: post.NewNoticeMarker("apply").FormatHeader()}},
		comments:     map[forge.Thread][]forge.Comment{{Number: 9}: {newApprovingComment(request)}},
	}
	collector := newCollector(client, request)
	collector.CollectForRequest(t.Context(), request)
	expectCollectedCount(t, collector, 1)
	if records := collector.ListMissingRecords(collector.Ledger, []string{"comment:1"}); len(records) != 1 {
		t.Errorf("missing records = %+v, expected the comment's", records)
	}
}

func TestRecordThatCitesACommentIsVerifiedOnTheForge(t *testing.T) {
	request := newRequest("r", "gate", "plan")
	otherThread := forge.Thread{Number: 12}
	record := approval.NewRecord(request, "claimed", "")
	record.At = requestTime
	record.Evidence = &ledger.Evidence{Kind: ledger.EvidenceComment, ID: "comment:1", Thread: otherThread}
	for name, test := range map[string]struct {
		client           *fakeForge
		expectedApprover string
		expectedKind     ledger.EvidenceKind
		expectedNote     string
	}{
		"comment exists": {
			&fakeForge{comments: map[forge.Thread][]forge.Comment{otherThread: {newApprovingComment(request)}}},
			"writer", ledger.EvidenceComment, "",
		},
		"comment was deleted": {&fakeForge{}, "claimed", "", ""},
		"forge fails":         {&fakeForge{listErr: errors.New("timeout")}, "claimed", "", "could not be checked"},
	} {
		t.Run(name, func(t *testing.T) {
			collector := newCollector(test.client, request, &record)
			collector.CollectForRequest(t.Context(), request)
			expectCollectedCount(t, collector, 1)
			actual := collector.Collected[0]
			if actual.By != test.expectedApprover || actual.EvidenceKind != test.expectedKind || !actual.IsRecorded {
				t.Errorf("approval = %+v, expected %+v", actual.Approval, test)
			}
			expectNote(t, collector, test.expectedNote)
		})
	}
}
