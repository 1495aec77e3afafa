package ledger_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/sluice-ci/sluice/internal/git"
	"github.com/sluice-ci/sluice/internal/ledger"
)

// expectErrorText fails unless the message of err contains each of expected, and does not contain forbidden.
func expectErrorText(t *testing.T, err error, forbidden string, expected ...string) {
	t.Helper()
	if err == nil || strings.Contains(err.Error(), forbidden) {
		t.Fatalf("error = %v, expected one without %q", err, forbidden)
	}
	for _, text := range expected {
		if !strings.Contains(err.Error(), text) {
			t.Errorf("error %q does not contain %q", err, text)
		}
	}
}

func TestErrorNamesTheConflictingBranch(t *testing.T) {
	for _, branch := range []string{"sluice", "sluice/lifecycle/old"} {
		t.Run(branch, func(t *testing.T) {
			t.Parallel()
			checkout := newCheckout(t)
			checkout.RunGit("push", "origin", "main:refs/heads/"+branch)
			store := openStore(t, checkout)
			expected := `rename or delete the branch "` + branch + `"`
			expectErrorText(t, store.CheckWriteAccess(t.Context()), "token", expected)
			_, err := store.Update(t.Context(), ledger.Append(newApprovalRecord("a")))
			expectErrorText(t, err, "token", expected)
		})
	}
}

func TestErrorIncludesTheMessageOfADecliningHook(t *testing.T) {
	t.Parallel()
	checkout := newCheckout(t)
	installOriginHook(t, checkout, "pre-receive", "echo commits must be signed; exit 1")
	_, err := openStore(t, checkout).Update(t.Context(), ledger.Append(newApprovalRecord("a")))
	expectErrorText(t, err, "token", "commits must be signed", "a branch rule or a hook")
}

func TestHTTPFailureIsClassifiedWithoutCredentials(t *testing.T) {
	for status, expected := range map[int]string{
		http.StatusForbidden:  "must be allowed to push",
		http.StatusBadGateway: "origin could not be reached",
	} {
		checkout := newCheckout(t)
		server := httptest.NewServer(http.HandlerFunc(func(response http.ResponseWriter, _ *http.Request) {
			response.WriteHeader(status)
		}))
		t.Cleanup(server.Close)
		host := server.Listener.Addr().String()
		checkout.RunGit("remote", "set-url", "origin", "http://user:s3cr3t-a@"+host+"/a.git?key=s3cr3t-b")
		expectErrorText(t, openStore(t, checkout).CheckWriteAccess(t.Context()), "s3cr3t", expected)
	}
}

func TestUpdateIsAtomic(t *testing.T) {
	checkout := newCheckout(t)
	oversized := newFinishedRecord("apply", strings.Repeat("x", git.MaxFileSize/2))
	decide := ledger.Append(newFinishedRecord("apply", "a"), oversized)
	_, err := openStore(t, checkout).UpdateLifecycle(t.Context(), decide)
	expectErrorText(t, err, "token", "larger than")
	if recordCount := len(loadLedger(t, checkout).Records); recordCount != 0 {
		t.Errorf("the ledger has %d records, expected 0", recordCount)
	}
}
