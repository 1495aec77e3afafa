package api

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/sluice-ci/sluice/forge"
)

func TestCreateOnceStopsAfterThreePosts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, fake := newFakeClient(t, fakeResponse{status: 500})
		searchCount := 0
		findNothing := func(context.Context) (int, bool, error) {
			searchCount++
			return 0, false, nil
		}
		post := func() (int, error) { return 0, PostEmpty(t.Context(), client, testBaseURL) }
		_, err := CreateOnce(t.Context(), findNothing, post)
		if FindStatusError(err, 500) == nil || len(fake.requests) != 3 || searchCount != 3 {
			t.Errorf("the error is %v after %d POSTs and %d searches, expected status 500 after 3 of each",
				err, len(fake.requests), searchCount)
		}
	})
}

func TestQueryGraphQLRejectsPartialData(t *testing.T) {
	const body = `{"data":{"a":1},"errors":[{"type":"FORBIDDEN","message":"Not accessible"}]}`
	client, _ := newFakeClient(t, fakeResponse{status: 200, body: body})
	var data struct{ A int }
	err := QueryGraphQL(t.Context(), client, testBaseURL+"/graphql", "{a b}", nil, &data)
	if !errors.Is(err, forge.ErrForbidden) {
		t.Errorf("the error is %v, expected ErrForbidden", err)
	}
}

func TestListAllPagesRejectsTooManyPages(t *testing.T) {
	items, err := ListAllPages("reviews", func(page int) ([]int, bool, error) { return []int{page}, true, nil })
	if items != nil || !strings.Contains(fmt.Sprint(err), "more than 200 pages of reviews") {
		t.Errorf("returned %d items and %v, expected only the page limit's error", len(items), err)
	}
}

func TestSelectCurrentReviews(t *testing.T) {
	newEvent := func(id string, reviewerID int64, isDismissed bool) ReviewEvent {
		return ReviewEvent{ID: id, Reviewer: forge.User{ID: reviewerID}, Dismissed: isDismissed}
	}
	for name, test := range map[string]struct {
		history     []ReviewEvent
		expectedIDs []string
	}{
		"two reviewers":     {[]ReviewEvent{newEvent("a", 1, false), newEvent("b", 2, false)}, []string{"a", "b"}},
		"second review":     {[]ReviewEvent{newEvent("a", 1, false), newEvent("b", 1, false)}, []string{"b"}},
		"last is dismissed": {[]ReviewEvent{newEvent("a", 1, false), newEvent("b", 1, true)}, nil},
		"after a dismissal": {[]ReviewEvent{newEvent("a", 1, true), newEvent("b", 1, false)}, []string{"b"}},
	} {
		actualIDs := MapSlice(SelectCurrentReviews(test.history), func(review forge.Review) string { return review.ID })
		if !slices.Equal(actualIDs, test.expectedIDs) {
			t.Errorf("%s: the reviews are %q, expected %q", name, actualIDs, test.expectedIDs)
		}
	}
}

func TestSelectBranchPullRequest(t *testing.T) {
	type pulls = []forge.PullRequestDetails
	for name, test := range map[string]struct {
		pulls pulls
		// expectedNumber is 0 for ErrNotFound.
		expectedNumber int
	}{
		"oldest merged": {
			pulls{{Number: 3, Open: true}, {Number: 2, MergeCommit: "b"}, {Number: 1, MergeCommit: "a"}}, 1,
		},
		"open before closed": {pulls{{Number: 2}, {Number: 1, Open: true}}, 1},
		"newest closed":      {pulls{{Number: 2}, {Number: 1}}, 2},
		"only a fork":        {pulls{{Number: 1, Fork: true, MergeCommit: "a"}}, 0},
	} {
		for i := range test.pulls {
			test.pulls[i].HeadBranch, test.pulls[i].BaseBranch = "change", "main"
		}
		actual, err := SelectBranchPullRequest(test.pulls, "change", "main")
		if actual.Number != test.expectedNumber || errors.Is(err, forge.ErrNotFound) != (test.expectedNumber == 0) {
			t.Errorf("%s: selected #%d with the error %v, expected #%d", name, actual.Number, err, test.expectedNumber)
		}
	}
}
