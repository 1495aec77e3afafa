package audit

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sluice-ci/sluice/internal/git"
	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/internal/testutil/testenv"
)

func TestMain(m *testing.M) { os.Exit(testenv.RunIsolated(m)) }

const (
	applyFile   = "_gates/apply.jsonl"
	projectName = "host/a/b"
)

// These are the fields of version 1 ledger lines, as [ledgerFixture.setLines] takes them.
const (
	requestFields = `"kind":"pending","id":"r","gate":"g","wave":2,"digest":"sha256:set",` +
		`"roots":[{"name":"app","state":"s"}]`
	approvalFields = `"kind":"approval","id":"a","request":"r","gate":"g","digest":"sha256:set","by":"dana"`
	// appFields starts a line about the root app.
	appFields = `"root":"app","state":"s","wave":2,"by":"lee",`
)

// ledgerFixture is a checkout of the ledger's branch, to which a test commits lines directly.
type ledgerFixture struct {
	*testenv.Checkout
	t     *testing.T
	lines []string
}

func newLedgerFixture(t *testing.T) *ledgerFixture {
	checkout := testenv.NewCheckout(t, nil)
	checkout.RunGit("checkout", "-q", "--orphan", ledger.Branch)
	return &ledgerFixture{Checkout: checkout, t: t}
}

// setLines commits applyFile with lines, each of which is given without its braces, version and Op.
func (f *ledgerFixture) setLines(lines ...string) {
	var content strings.Builder
	for _, line := range lines {
		fmt.Fprintf(&content, `{"version":1,"op":"apply",%s}`+"\n", line)
	}
	f.lines = lines
	f.WriteFiles(map[string]string{applyFile: content.String()})
	f.Commit("Edit")
}

func (f *ledgerFixture) appendLines(lines ...string) { f.setLines(slices.Concat(f.lines, lines)...) }

func (f *ledgerFixture) readHistory() *ledger.CommitHistory {
	f.t.Helper()
	f.RunGit("push", "-qf", "origin", ledger.Branch)
	repo, _, err := git.Open(f.t.Context(), f.Dir)
	requireNoError(f.t, err)
	history, err := ledger.ReadCommitHistory(f.t.Context(), repo)
	requireNoError(f.t, err)
	return history
}

func (f *ledgerFixture) readProject(name string) *Project {
	f.t.Helper()
	project := NewProject(name, ".")
	project.DeriveEntries(f.readHistory(), "https://"+name+"/commit/")
	return project
}

// runAudit extends the trail in directory with the fixture's ledger.
func (f *ledgerFixture) runAudit(directory Dir) Summary {
	f.t.Helper()
	summary, _, err := openTrail(f.t, directory).Extend(f.t.Context(), []*Project{f.readProject(projectName)}, nil)
	requireNoError(f.t, err)
	return summary
}

func openTrail(t *testing.T, directory Dir) *Trail {
	t.Helper()
	trail, err := Open(t.Context(), directory)
	requireNoError(t, err)
	return trail
}

func readFile(t *testing.T, directory Dir, name string) string {
	t.Helper()
	content, err := directory.Get(t.Context(), name)
	requireNoError(t, err)
	return string(content)
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expectEqual[T any](t *testing.T, actual, expected T) {
	t.Helper()
	if diff := cmp.Diff(expected, actual); diff != "" {
		t.Errorf("(-expected +actual):\n%s", diff)
	}
}

func skipIfShort(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("commits to and fetches a git repository many times")
	}
}
