package ledger_test

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/sluice-ci/sluice/internal/ledger"
)

func TestConcurrentWritersLoseNoRecord(t *testing.T) {
	const writerCount = 20
	checkout := newCheckout(t)
	var writers sync.WaitGroup
	for i := range writerCount {
		store := openStore(t, checkout.Clone("--depth=1"))
		// Reason is the number of preceding records. It is correct only if decide runs again after a conflict.
		decide := func(current *ledger.Ledger) ([]ledger.Record, error) {
			record := newFinishedRecord(fmt.Sprint("op", i%3), fmt.Sprint("root", i))
			record.Reason = fmt.Sprint(len(current.Records))
			return []ledger.Record{record}, nil
		}
		writers.Go(func() {
			if _, err := store.UpdateLifecycle(t.Context(), decide); err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	loaded := loadLedger(t, checkout)
	if rootCount := len(loaded.ListLastStateRecords()); len(loaded.Records) != writerCount || rootCount != writerCount {
		t.Fatalf("%d records for %d roots, expected %d of each", len(loaded.Records), rootCount, writerCount)
	}
	for i, record := range loaded.Records {
		if record.Reason != fmt.Sprint(i) {
			t.Errorf("record %d was decided on a ledger of %s records", i, record.Reason)
		}
	}
}

func TestQueuedUpdatesShareAPush(t *testing.T) {
	const failingWriter = 7
	checkout := newCheckout(t)
	store := openStore(t, checkout)
	var writers sync.WaitGroup
	for i := range 30 {
		writers.Go(func() {
			_, err := store.UpdateLifecycle(t.Context(), func(*ledger.Ledger) ([]ledger.Record, error) {
				if i == failingWriter {
					return nil, context.DeadlineExceeded
				}
				return []ledger.Record{newFinishedRecord("apply", fmt.Sprint(i))}, nil
			})
			if (err != nil) != (i == failingWriter) {
				t.Errorf("writer %d: error = %v", i, err)
			}
		})
	}
	writers.Wait()
	commits := strings.Fields(checkout.Clone().RunGit("rev-list", "origin/"+ledger.Branch))
	if recordCount := len(loadLedger(t, checkout).Records); recordCount != 29 || len(commits) > 15 {
		t.Errorf("%d records in %d commits, expected 29 in at most 15", recordCount, len(commits))
	}
}

func TestUpdateRejectsLifecycleRecords(t *testing.T) {
	checkout := newCheckout(t)
	store := openStore(t, checkout)
	for _, kind := range []ledger.Kind{ledger.Pending, ledger.Started, ledger.Finished} {
		_, err := store.Update(t.Context(), ledger.Append(newApprovalRecord("a"), ledger.Record{Kind: kind}))
		if err == nil || !strings.Contains(err.Error(), string(kind)) {
			t.Errorf("error = %v, expected one that names the kind %s", err, kind)
		}
	}
	if _, err := store.Update(t.Context(), ledger.Append(newApprovalRecord("b"))); err != nil {
		t.Fatal(err)
	}
	if records := loadLedger(t, checkout).Records; len(records) != 1 || records[0].EvidenceID() != "b" {
		t.Errorf("records = %+v, expected only the approval b", records)
	}
}

func TestUpdateDoesNotModifyTheCheckout(t *testing.T) {
	checkout := newCheckout(t)
	checkout.WriteFiles(map[string]string{"staged": "1", "README.md": "edited"})
	checkout.RunGit("add", "staged")
	describeCheckout := func() string {
		status := checkout.RunGit("status", "--porcelain", "--branch")
		return status + checkout.RunGit("branch") + checkout.RunGit("rev-parse", "HEAD")
	}
	before := describeCheckout()
	appendRecords(t, openStore(t, checkout), newFinishedRecord("apply", "app"))
	if after := describeCheckout(); after != before {
		t.Errorf("the checkout changed from\n%s\nto\n%s", before, after)
	}
	if files := listLedgerFiles(checkout); files != applyFile {
		t.Errorf("the branch has the files %q, expected %q", files, applyFile)
	}
}

func TestRejectedPushIsAnError(t *testing.T) {
	checkout := newCheckout(t)
	installOriginHook(t, checkout, "pre-receive", "echo protected >&2; exit 1")
	updated, err := openStore(t, checkout).Update(t.Context(), ledger.Append(newApprovalRecord("a")))
	if err == nil || !strings.Contains(err.Error(), "protected") || len(updated.Records) > 0 {
		t.Errorf("%d records and the error %v, expected 0 and the hook's message", len(updated.Records), err)
	}
}

func TestRecordIsWrittenOnceIfThePushResponseIsLost(t *testing.T) {
	checkout := newCheckout(t)
	dropNextPushResponse(t, checkout)
	appendRecords(t, openStore(t, checkout), newFinishedRecord("apply", "app"))
	if recordCount := len(loadLedger(t, checkout).Records); recordCount != 1 {
		t.Errorf("%d records, expected 1", recordCount)
	}
}

func TestUnreachableOriginIsNotAnEmptyLedger(t *testing.T) {
	checkout := newCheckout(t)
	checkout.RunGit("remote", "set-url", "origin", filepath.Join(t.TempDir(), "missing"))
	if _, err := openStore(t, checkout).Load(t.Context()); err == nil {
		t.Error("Load succeeded, expected an error")
	}
}

func TestLoadReportsThePositionOfAnInvalidLine(t *testing.T) {
	checkout := newCheckout(t)
	store := openStore(t, checkout)
	appendRecords(t, store, newFinishedRecord("apply", "app"))
	editApplyFile(t, checkout, func(text string) string { return text + `{"version":1,"kind":"appr` + "\n" })
	_, err := store.Load(t.Context())
	expectErrorText(t, err, "token", applyFile+":2", "revert the commit")
}

func TestFileSavedByAnEditorIsReadable(t *testing.T) {
	checkout := newCheckout(t)
	store := openStore(t, checkout)
	appendRecords(t, store, newFinishedRecord("apply", "one"), newFinishedRecord("apply", "two"))
	editApplyFile(t, checkout, func(text string) string {
		return "\ufeff" + strings.TrimSpace(strings.ReplaceAll(text, "\n", "\r\n\r\n"))
	})
	appendRecords(t, store, newFinishedRecord("apply", "three"))
	if records := loadLedger(t, checkout).Records; len(records) != 3 || records[2].Root != "three" {
		t.Errorf("records = %+v, expected the roots one, two and three", records)
	}
}

func TestHistorySpansOpsAndPartFiles(t *testing.T) {
	checkout := newCheckout(t)
	store := openStore(t, checkout)
	var records []ledger.Record
	for i := range 3000 {
		records = append(records, newFinishedRecord("zebra", fmt.Sprint("root", i%10)))
	}
	appendRecords(t, store, records...)
	subject := ledger.StateSubject("root3")
	appendRecords(t, store, ledger.Record{Kind: ledger.Started, Op: "apply", Root: "renamed", Subject: subject})
	if files := listLedgerFiles(checkout); !strings.Contains(files, "_gates/zebra.2.jsonl") {
		t.Errorf("the branch has no second part file:\n%s", files)
	}
	loaded := loadLedger(t, checkout)
	history := loaded.History(subject)
	if len(loaded.Records) != 3001 || !history.IsUnfinished() || history.LastSuccessful.Op != "zebra" {
		t.Errorf("%d records and the history %+v, expected 3001 and an unfinished apply", len(loaded.Records), history)
	}
}

func TestRestoringRemovedLinesDoesNotRestoreEvidence(t *testing.T) {
	checkout := newCheckout(t)
	revocation := ledger.Record{Kind: ledger.Revocation, Op: "apply", ConsumedApprovals: []string{"revoked"}}
	appendRecords(t, openStore(t, checkout), newApprovalRecord("valid"), newApprovalRecord("removed"), revocation)
	var original string
	editApplyFile(t, checkout, func(text string) string {
		original = text
		firstLine, _, _ := strings.Cut(text, "\n")
		return firstLine + "\n"
	})
	editApplyFile(t, checkout, func(string) string { return original })

	removed, err := loadInNewClone(t, checkout).ListRemovedEvidence(t.Context())
	if err != nil || removed["valid"] || !removed["removed"] || !removed["revoked"] {
		t.Errorf("ListRemovedEvidence = %v, %v; expected removed and revoked", removed, err)
	}
}
