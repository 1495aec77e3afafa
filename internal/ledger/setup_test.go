package ledger_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice-ci/sluice/internal/git"
	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/internal/testutil/testenv"
)

const applyFile = "_gates/apply.jsonl"

// newCheckout returns a checkout whose origin has no ledger. It skips the test under -short, because every push takes
// several git processes and every retry waits.
func newCheckout(t *testing.T) *testenv.Checkout {
	t.Helper()
	if testing.Short() {
		t.Skip("pushes to a git repository")
	}
	return testenv.NewCheckout(t, map[string]string{"README.md": "infra\n"})
}

func openStore(t *testing.T, checkout *testenv.Checkout) *ledger.Store {
	t.Helper()
	repo, _, err := git.Open(t.Context(), checkout.Dir)
	if err != nil {
		t.Fatal(err)
	}
	return ledger.NewStore(repo)
}

// loadInNewClone returns the store of a new shallow clone, after loading the ledger.
func loadInNewClone(t *testing.T, checkout *testenv.Checkout) *ledger.Store {
	t.Helper()
	store := openStore(t, checkout.Clone("--depth=1"))
	if _, err := store.Load(t.Context()); err != nil {
		t.Fatal(err)
	}
	return store
}

func loadLedger(t *testing.T, checkout *testenv.Checkout) *ledger.Ledger {
	t.Helper()
	return loadInNewClone(t, checkout).GetCached()
}

func appendRecords(t *testing.T, store *ledger.Store, records ...ledger.Record) {
	t.Helper()
	if _, err := store.UpdateLifecycle(t.Context(), ledger.Append(records...)); err != nil {
		t.Fatal(err)
	}
}

func newFinishedRecord(op, root string) ledger.Record {
	return ledger.Record{
		Kind: ledger.Finished, Op: op, Root: root, Subject: ledger.StateSubject(root), Result: ledger.Applied,
	}
}

func newApprovalRecord(evidenceID string) ledger.Record {
	evidence := &ledger.Evidence{Kind: ledger.EvidenceSignature, ID: evidenceID}
	return ledger.Record{Kind: ledger.Approval, Op: "apply", Evidence: evidence}
}

// editApplyFile commits and pushes a manual change to applyFile.
func editApplyFile(t *testing.T, checkout *testenv.Checkout, edit func(text string) string) {
	t.Helper()
	clone := checkout.Clone("--branch=" + ledger.Branch)
	content, err := os.ReadFile(filepath.Join(clone.Dir, applyFile))
	if err != nil {
		t.Fatal(err)
	}
	clone.WriteFiles(map[string]string{applyFile: edit(string(content))})
	clone.Commit("Edit manually")
	clone.Push()
}

func listLedgerFiles(checkout *testenv.Checkout) string {
	return checkout.Clone().RunGit("ls-tree", "-r", "--name-only", "origin/"+ledger.Branch)
}

func getOriginPath(checkout *testenv.Checkout, name string) string {
	return filepath.Join(strings.TrimPrefix(checkout.Origin, "file://"), name)
}

func installOriginHook(t *testing.T, checkout *testenv.Checkout, name, script string) {
	t.Helper()
	hooksDirectory := getOriginPath(checkout, "hooks")
	if err := os.MkdirAll(hooksDirectory, 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(hooksDirectory, name), []byte("#!/bin/sh\n"+script+"\n"), 0o755); err != nil {
		t.Fatal(err)
	}
}

// dropNextPushResponse makes origin's receive-pack exit after it has updated the branch, and before it responds.
func dropNextPushResponse(t *testing.T, checkout *testenv.Checkout) {
	t.Helper()
	installOriginHook(t, checkout, "reference-transaction",
		`if [ "$1" = committed ] && mkdir dropped; then kill -9 $PPID; fi`)
	t.Cleanup(func() {
		if _, err := os.Stat(getOriginPath(checkout, "dropped")); err != nil {
			t.Error("the hook dropped no response")
		}
	})
}
