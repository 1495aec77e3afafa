package approval_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/approval"
	"github.com/sluice-ci/sluice/internal/publish/post"
	"github.com/sluice-ci/sluice/ops/spec"
)

var (
	publishTime = requestTime.Add(-time.Hour)
	reviewTime  = publishTime.Add(time.Minute)
)

// setPlanComment replaces the plan comment with one that lists digests, and returns the list.
func (f *fakeForge) setPlanComment(digests ...string) approval.DigestList {
	list, _ := approval.NewDigestList(digests, 1000)
	body := post.NewFindingMarker("plan").FormatHeader(list.BuildCommentField())
	f.comments = map[forge.Thread][]forge.Comment{pullRequestThread: {{Body: body}}}
	return list
}

// publishPlans replaces the plan comment, and adds its commit status with the time createdAt.
func (f *fakeForge) publishPlans(createdAt time.Time, digests ...string) {
	status := f.setPlanComment(digests...).BuildCommitStatus("plan")
	status.CreatedAt = createdAt
	f.statuses = append(f.statuses, status)
}

func (f *fakeForge) requestChanges(reviewer forge.User) {
	f.reviews = append(f.reviews, forge.Review{ID: "2", Reviewer: reviewer})
}

func TestCollectReviews(t *testing.T) {
	both := []string{"a1", "b1"}
	// Each case modifies a pull request on which both plans were published and then approved by a writer.
	for name, test := range map[string]struct {
		modify          func(client *fakeForge)
		expectedDigests []string
		expectedNote    string
	}{
		"unmodified": {func(*fakeForge) {}, both, ""},
		"one plan differs": {
			func(client *fakeForge) { client.publishPlans(publishTime, "a1", "b0") },
			[]string{"a1"}, "covers 1 of these 2",
		},
		"same plans published again": {
			func(client *fakeForge) { client.publishPlans(reviewTime.Add(time.Minute), both...) }, both, "",
		},
		"published after the review": {
			func(client *fakeForge) { client.statuses[0].CreatedAt = reviewTime }, nil, "published after the review",
		},
		"status without a time": {
			func(client *fakeForge) { client.statuses[0].CreatedAt = time.Time{} }, nil, "published after the review",
		},
		"comment edited without a status": {
			func(client *fakeForge) { client.setPlanComment("a1", "b1", "c1") }, nil, "covers 0 of these 2",
		},
		"older head":        {func(client *fakeForge) { client.reviews[0].Commit = "older" }, nil, "older head"},
		"unknown commit":    {func(client *fakeForge) { client.reviews[0].Commit = "" }, nil, "which commit"},
		"author's review":   {func(client *fakeForge) { client.reviews[0].Reviewer = authorUser }, nil, "author"},
		"changes by writer": {func(client *fakeForge) { client.requestChanges(authorUser) }, nil, "asks for changes"},
		"changes by reader": {func(client *fakeForge) { client.requestChanges(readerUser) }, both, ""},
		"changes by unknown access": {
			func(client *fakeForge) { client.requestChanges(unknownAccessUser) }, nil, "asks for changes",
		},
		"forge fails": {
			func(client *fakeForge) { client.listErr = errors.New("timeout") }, nil, "could not be checked",
		},
	} {
		t.Run(name, func(t *testing.T) {
			review := forge.Review{
				ID: "1", Reviewer: writerUser, Approved: true, Commit: "head", SubmittedAt: reviewTime,
			}
			client := &fakeForge{reviews: []forge.Review{review}}
			client.publishPlans(publishTime, both...)
			test.modify(client)

			collector := newCollector(client)
			collector.CollectReviews(t.Context(), mergedPullRequest, spec.Op{Name: "apply"}, []string{"plan"}, both)
			var actualDigests []string
			for _, collected := range collector.ListApprovals(nil) {
				actualDigests = append(actualDigests, collected.Digests...)
			}
			if !slices.Equal(actualDigests, test.expectedDigests) {
				t.Errorf("covered digests = %v, expected %v", actualDigests, test.expectedDigests)
			}
			expectNote(t, collector, test.expectedNote)
		})
	}
}

func TestDigestListFitsItsSizeLimit(t *testing.T) {
	const entrySize = 33
	for maxSize, expectedOmitted := range map[int]int{0: 2, entrySize: 1, 2*entrySize - 1: 1, 2 * entrySize: 0} {
		list, omitted := approval.NewDigestList([]string{"a1", "b1"}, maxSize)
		if omitted != expectedOmitted || len(list) > maxSize {
			t.Errorf("maxSize %d: list = %q, omitted = %d, expected %d", maxSize, list, omitted, expectedOmitted)
		}
	}
}
