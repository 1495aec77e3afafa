package ledger_test

import (
	"testing"

	"github.com/sluice-ci/sluice/internal/ledger"
)

const attachmentPath = "notes"

// appendToAttachment appends text to the attachment, and returns the commit. It calls beforeEdit in each attempt.
func appendToAttachment(t *testing.T, store *ledger.Store, text string, beforeEdit func()) string {
	t.Helper()
	commit, err := store.WriteAttachment(t.Context(), attachmentPath, text, func(current []byte) ([]byte, error) {
		beforeEdit()
		return append(current, text...), nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return commit
}

func expectAttachment(t *testing.T, store *ledger.Store, expectedCommit, expectedContent string) {
	t.Helper()
	commit, content, err := store.ReadAttachment(t.Context(), ledger.LatestRef, attachmentPath)
	if err != nil || commit != expectedCommit || string(content) != expectedContent {
		t.Errorf("ReadAttachment = %s, %q, %v; expected %s, %q", commit, content, err, expectedCommit, expectedContent)
	}
}

func TestAttachmentIsEditedAgainAfterAConflict(t *testing.T) {
	checkout := newCheckout(t)
	otherStore := openStore(t, checkout.Clone())
	hasConflicted := false
	commit := appendToAttachment(t, openStore(t, checkout), "second", func() {
		if !hasConflicted {
			hasConflicted = true
			appendToAttachment(t, otherStore, "first ", func() {})
		}
	})
	expectAttachment(t, otherStore, commit, "first second")
}

func TestAttachmentIsWrittenOnceIfThePushResponseIsLost(t *testing.T) {
	checkout := newCheckout(t)
	dropNextPushResponse(t, checkout)
	store := openStore(t, checkout)
	commit := appendToAttachment(t, store, "once", func() {})
	expectAttachment(t, store, commit, "once")
}

func TestAttachmentCommitsDoNotHideARemovedLine(t *testing.T) {
	checkout := newCheckout(t)
	store := openStore(t, checkout)
	appendRecords(t, store, newApprovalRecord("removed"))
	editApplyFile(t, checkout, func(string) string { return "" })
	tip := appendToAttachment(t, store, "note", func() {})
	// This is more than the number of commits that ListRemovedEvidence searches.
	for range 52 {
		tip = checkout.RunGit("commit-tree", "-p", tip, "-m", "note", tip+"^{tree}")
	}
	checkout.RunGit("push", "origin", tip+":refs/heads/"+ledger.Branch)
	removed, err := loadInNewClone(t, checkout).ListRemovedEvidence(t.Context())
	if err != nil || !removed["removed"] {
		t.Errorf("ListRemovedEvidence = %v, %v; expected the removed approval", removed, err)
	}
}
