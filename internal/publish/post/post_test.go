package post

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/sluice-ci/sluice/forge"
)

var (
	currentUser = forge.User{ID: 1, Login: "sluice"}
	otherUser   = forge.User{ID: 2, Login: "contributor"}
	planMarker  = NewFindingMarker("plan")
	errForge    = errors.New("the forge is unavailable")
)

// fakeForge returns fixed comments and issues, and records each write request.
type fakeForge struct {
	comments []forge.Comment
	issues   []forge.Issue
	// userErr is the error of GetCurrentUser, and err is the error of every other method.
	userErr, err error
	writes       []string
}

func (f *fakeForge) GetCurrentUser(context.Context) (forge.User, error) {
	return currentUser, f.userErr
}

func (f *fakeForge) ListComments(context.Context, forge.Thread) ([]forge.Comment, error) {
	return f.comments, f.err
}

func (f *fakeForge) ListOwnIssues(context.Context) ([]forge.Issue, error) { return f.issues, f.err }

func (f *fakeForge) recordWrite(format string, arguments ...any) error {
	f.writes = append(f.writes, fmt.Sprintf(format, arguments...))
	return f.err
}

func (f *fakeForge) AddComment(_ context.Context, thread forge.Thread, body string) (forge.Comment, error) {
	return forge.Comment{}, f.recordWrite("add to #%d: %s", thread.Number, body)
}

func (f *fakeForge) EditComment(_ context.Context, thread forge.Thread, id int64, body string) error {
	return f.recordWrite("edit %d on #%d: %s", id, thread.Number, body)
}

func (f *fakeForge) CreateIssue(_ context.Context, content forge.ThreadContent) (forge.Issue, error) {
	return forge.Issue{}, f.recordWrite("create: %s", content.Body)
}

func (f *fakeForge) EditIssue(_ context.Context, number int, content forge.ThreadContent, isOpen bool) error {
	return f.recordWrite("edit #%d, open=%t: %s", number, isOpen, content.Body)
}

func TestFindComment(t *testing.T) {
	ownPost := forge.Comment{ID: 1, Author: currentUser, Body: planMarker.FormatHeader()}
	copiedMarker := forge.Comment{ID: 2, Author: otherUser, Body: ownPost.Body}
	otherOpPost := forge.Comment{ID: 3, Author: currentUser, Body: NewFindingMarker("drift").FormatHeader()}
	tests := []struct {
		name        string
		client      fakeForge
		expectedID  int64 // 0 for no comment
		expectedErr error
	}{
		{"no comments", fakeForge{}, 0, nil},
		{"marker copied by another user", fakeForge{comments: []forge.Comment{copiedMarker}}, 0, nil},
		{"post after others", fakeForge{comments: []forge.Comment{copiedMarker, otherOpPost, ownPost}}, 1, nil},
		{"user lookup fails", fakeForge{comments: []forge.Comment{ownPost}, userErr: errForge}, 0, errForge},
		{"listing fails", fakeForge{err: errForge}, 0, errForge},
	}
	for _, test := range tests {
		comment, err := planMarker.FindComment(t.Context(), &test.client, forge.Thread{Number: 5})
		var actualID int64
		if comment != nil {
			actualID = comment.ID
		}
		if actualID != test.expectedID || !errors.Is(err, test.expectedErr) {
			t.Errorf("%s: ID %d, error %v; expected %d, %v",
				test.name, actualID, err, test.expectedID, test.expectedErr)
		}
	}
}

func TestFindIssue(t *testing.T) {
	ownPost := forge.Issue{Number: 1, Body: planMarker.FormatHeader()}
	notice := forge.Issue{Number: 2, Body: NewNoticeMarker("plan").FormatHeader()}
	tests := []struct {
		name           string
		client         fakeForge
		expectedNumber int // 0 for no issue
		expectedErr    error
	}{
		{"other marker only", fakeForge{issues: []forge.Issue{notice}}, 0, nil},
		{"post after another", fakeForge{issues: []forge.Issue{notice, ownPost}}, 1, nil},
		{"listing fails", fakeForge{err: errForge}, 0, errForge},
	}
	for _, test := range tests {
		issue, err := planMarker.FindIssue(t.Context(), &test.client)
		actualNumber := 0
		if issue != nil {
			actualNumber = issue.Number
		}
		if actualNumber != test.expectedNumber || !errors.Is(err, test.expectedErr) {
			t.Errorf("%s: number %d, error %v; expected %d, %v",
				test.name, actualNumber, err, test.expectedNumber, test.expectedErr)
		}
	}
}

// checkWrites verifies that upsert sends expectedWrites, and that it returns the error of a write that fails.
func checkWrites(t *testing.T, expectedWrites []string, upsert func(Writer) error) {
	t.Helper()
	client := &fakeForge{}
	if err := upsert(client); err != nil || !slices.Equal(client.writes, expectedWrites) {
		t.Errorf("writes %q, error %v; expected %q", client.writes, err, expectedWrites)
	}
	if err := upsert(&fakeForge{err: errForge}); len(expectedWrites) > 0 && !errors.Is(err, errForge) {
		t.Errorf("error of a failed write = %v, expected %v", err, errForge)
	}
}

func TestUpsertComment(t *testing.T) {
	tests := []struct {
		name           string
		existing       *forge.Comment
		expectedWrites []string
	}{
		{"no comment", nil, []string{"add to #5: new"}},
		{"changed body", &forge.Comment{ID: 9, Body: "old"}, []string{"edit 9 on #5: new"}},
		{"unchanged body", &forge.Comment{ID: 9, Body: "new\r\n"}, nil},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			checkWrites(t, test.expectedWrites, func(client Writer) error {
				return UpsertComment(t.Context(), client, forge.Thread{Number: 5}, test.existing, "new")
			})
		})
	}
}

func TestUpsertIssue(t *testing.T) {
	outdated := &forge.Issue{Number: 5, Body: "old"}
	upToDate := &forge.Issue{Number: 5, Body: "new"}
	tests := []struct {
		name           string
		existing       *forge.Issue
		isOpen         bool
		expectedWrites []string
	}{
		{"open without an issue", nil, true, []string{"create: new"}},
		{"close without an issue", nil, false, nil},
		{"open with a changed body", outdated, true, []string{"edit #5, open=true: new"}},
		{"open with an unchanged body", upToDate, true, nil},
		{"close with an unchanged body", upToDate, false, []string{"edit #5, open=false: new"}},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			checkWrites(t, test.expectedWrites, func(client Writer) error {
				return UpsertIssue(t.Context(), client, test.existing, forge.ThreadContent{Body: "new"}, test.isOpen)
			})
		})
	}
}

func TestIsSameBody(t *testing.T) {
	const body = "first\nsecond\n"
	for storedBody, expected := range map[string]bool{
		body:                  true,
		"first\nsecond":       true,
		"first\r\nsecond\r\n": true,
		"first\n\nsecond\n":   false,
		"":                    false,
	} {
		if actual := IsSameBody(storedBody, body); actual != expected {
			t.Errorf("IsSameBody(%q, %q) = %t, expected %t", storedBody, body, actual, expected)
		}
	}
}
