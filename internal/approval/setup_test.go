package approval_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/approval"
	"github.com/sluice-ci/sluice/internal/ledger"
)

const (
	repositoryName = "forge.example/acme/infra"
	lifetime       = 48 * time.Hour
)

var (
	requestTime = time.Now().Add(-time.Hour)

	jobUser           = forge.User{ID: 1, Login: "job"}
	authorUser        = forge.User{ID: 2, Login: "author"}
	writerUser        = forge.User{ID: 3, Login: "writer"}
	readerUser        = forge.User{ID: 4, Login: "reader"}
	botUser           = forge.User{ID: 5, Login: "bot", Bot: true}
	unknownAccessUser = forge.User{ID: 6, Login: "unknown"}

	mergedPullRequest = forge.PullRequest{Number: 7, Author: authorUser, Head: "head", MergedAt: requestTime}
	pullRequestThread = forge.Thread{Number: 7, PullRequest: true}
)

// fakeForge is an in-memory [approval.Forge] whose token belongs to jobUser.
type fakeForge struct {
	// isDirectPush means that no pull request merged the request's commit.
	isDirectPush bool
	issues       []forge.Issue
	comments     map[forge.Thread][]forge.Comment
	reviews      []forge.Review
	statuses     []forge.Status
	// listErr is returned when comments or reviews are listed.
	listErr error
}

func (f *fakeForge) GetCurrentUser(context.Context) (forge.User, error)   { return jobUser, nil }
func (f *fakeForge) ListOwnIssues(context.Context) ([]forge.Issue, error) { return f.issues, nil }

func (f *fakeForge) ListComments(_ context.Context, thread forge.Thread) ([]forge.Comment, error) {
	return f.comments[thread], f.listErr
}

func (f *fakeForge) FindMergedPullRequest(context.Context, string) (forge.PullRequest, error) {
	if f.isDirectPush {
		return forge.PullRequest{}, forge.ErrNotFound
	}
	return mergedPullRequest, nil
}

func (f *fakeForge) ListReviews(context.Context, int) ([]forge.Review, error) {
	return f.reviews, f.listErr
}

func (f *fakeForge) ListStatuses(context.Context, string, string) ([]forge.Status, error) {
	return f.statuses, nil
}

func (f *fakeForge) CanWrite(_ context.Context, user forge.User) (bool, error) {
	if user == unknownAccessUser {
		return false, forge.ErrForbidden
	}
	return user != readerUser, nil
}

// newRequest returns an open request at gateName for one plan with planDigest.
func newRequest(id, gateName, planDigest string) *ledger.Record {
	plans := []ledger.Planned{{Subject: ledger.StateSubject("app"), Digest: planDigest}}
	return &ledger.Record{
		Kind: ledger.Pending, ID: id, Op: "apply", Gate: gateName, Roots: plans, Digest: ledger.ComputeSetDigest(plans),
		At: requestTime, Expires: requestTime.Add(lifetime),
	}
}

func newCollector(client approval.Forge, records ...*ledger.Record) *approval.Collector {
	return &approval.Collector{
		Forge: client, Ledger: ledger.New(records...), Repository: repositoryName, Lifetime: lifetime,
		IsTokenShared: true,
	}
}

// expectNote fails unless a note of collector contains expected. If expected is "", there must be no note.
func expectNote(t *testing.T, collector *approval.Collector, expected string) {
	t.Helper()
	notes := strings.Join(collector.Notes, "\n")
	if !strings.Contains(notes, expected) || (notes == "") != (expected == "") {
		t.Errorf("notes = %q, expected %q", notes, expected)
	}
}
