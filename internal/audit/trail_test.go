package audit

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/sluice-ci/sluice/ops/result"
)

// listProblems checks the trail in directory, and returns the kind, line number and differing fields of each problem.
func (f *ledgerFixture) listProblems(directory Dir) []string {
	f.t.Helper()
	problems, _ := openTrail(f.t, directory).Check([]*Project{f.readProject(projectName)})
	var summaries []string
	for _, problem := range problems {
		_, fields, _ := strings.Cut(problem.Message, "differs in")
		summaries = append(summaries, fmt.Sprintf("%s %d%s", problem.Kind, problem.Line, fields))
	}
	return summaries
}

func TestCheckFindsAModifiedRecord(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	fixture := newLedgerFixture(t)
	directory := Dir(filepath.Join(t.TempDir(), "audit"))
	fixture.setLines(requestFields)
	fixture.appendLines(approvalFields)
	expectEqual(t, fixture.listProblems(directory), []string{"missing 0", "missing 0"})
	expectEqual(t, fixture.runAudit(directory).Added, 2)
	expectEqual(t, fixture.listProblems(directory), nil)

	original := readFile(t, directory, RecordFile)
	firstLine, _, _ := strings.Cut(original, "\n")
	reformatter := strings.NewReplacer("\n", "\r\n", `":`, `": `, "https://host", "http://host:3000")
	for _, test := range []struct {
		record   string
		expected []string
	}{
		{"\ufeff" + reformatter.Replace(original), nil},
		{strings.Replace(original, `"dana"`, `"lee"`, 1), []string{"altered 2 who"}},
		{strings.Replace(original, `"detail":{`, `"detail":{"extra":1,`, 1), []string{"altered 1 detail.extra"}},
		{strings.Replace(original, "https://host", "https://other", 1), []string{"altered 1 evidence.url"}},
		{original + firstLine + "\n{", []string{"repeated 3", "unreadable 4"}},
		{original + strings.Replace(firstLine, `"id":"sha256:`, `"id":"sha256:forged`, 1), []string{"unfounded 3"}},
		{firstLine, []string{"missing 0"}},
	} {
		requireNoError(t, directory.Put(t.Context(), RecordFile, []byte(test.record)))
		expectEqual(t, fixture.listProblems(directory), test.expected)
		fixture.runAudit(directory)
		if !strings.HasPrefix(readFile(t, directory, RecordFile), test.record) {
			t.Errorf("the audit modified the existing lines of:\n%s", test.record)
		}
	}
}

func TestCheckFindsARewrittenLedger(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	fixture := newLedgerFixture(t)
	directory := Dir(t.TempDir())
	fixture.setLines(requestFields)
	fixture.appendLines(approvalFields)
	fixture.Commit("A commit without an entry")
	fixture.runAudit(directory)

	fixture.RunGit("reset", "-q", "--hard", "HEAD~")
	expectEqual(t, fixture.listProblems(directory), []string{"rewritten 0"})
	fixture.RunGit("reset", "-q", "--hard", "HEAD~")
	summary := fixture.runAudit(directory)
	expectEqual(t, summary.Entries, 2)
	expectEqual(t, summary.Projects[0].Ledger, result.AuditLedgerRewritten)
	expectEqual(t, fixture.listProblems(directory), []string{"rewritten 0", "unfounded 2"})
}

func TestConcurrentAuditsShareADirectory(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	const auditCount = 8
	fixture := newLedgerFixture(t)
	directory := Dir(filepath.Join(t.TempDir(), "audit"))
	fixture.setLines(requestFields, approvalFields)
	var audits sync.WaitGroup
	for i := range auditCount {
		trail := openTrail(t, directory)
		projects := []*Project{fixture.readProject(projectName), fixture.readProject(fmt.Sprint("host/a/", i))}
		audits.Go(func() {
			if _, _, err := trail.Extend(t.Context(), projects, nil); err != nil {
				t.Error(err)
			}
		})
	}
	audits.Wait()

	// Each audit has one project of its own and the shared one, with two entries each.
	const expectedCount = 2 * (auditCount + 1)
	var summary Summary
	requireNoError(t, json.Unmarshal([]byte(readFile(t, directory, SummaryFile)), &summary))
	record := openTrail(t, directory).record
	expectEqual(t, len(record.lines), expectedCount)
	expectEqual(t, len(record.entryIDs), expectedCount)
	expectEqual(t, summary.Entries, expectedCount)
}

// For any edits of the ledger, an audit after each commit gives the same record as one audit after the last.
func TestRecordDoesNotDependOnWhenAuditsRun(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	lineGenerator := rapid.SampledFrom([]string{
		requestFields,
		approvalFields,
		appFields + `"kind":"started","spends":["line:a"]`,
		appFields + `"kind":"finished","result":"applied"`,
		`"kind":"revocation","request":"r","spends":["line:a"]`,
		"invalid",
	})
	historyGenerator := rapid.SliceOfN(rapid.SliceOfNDistinct(lineGenerator, 1, 5, rapid.ID), 5, 5)
	for seed := range 4 {
		fixture := newLedgerFixture(t)
		incremental, final := Dir(t.TempDir()), Dir(t.TempDir())
		for _, lines := range historyGenerator.Example(seed) {
			fixture.setLines(lines...)
			fixture.runAudit(incremental)
			expectEqual(t, countRemainingLines(fixture.readProject(projectName).entries), len(lines))
		}
		fixture.runAudit(final)
		expectEqual(t, readFile(t, incremental, RecordFile), readFile(t, final, RecordFile))
	}
}

// countRemainingLines returns the number of written and restored lines minus the number of removed ones.
func countRemainingLines(entries []*derivedEntry) int {
	lineCount := 0
	for _, entry := range entries {
		if isRemoval := entry.Detail.Entry != "" && entry.Kind != LineRestored; isRemoval {
			lineCount--
		} else {
			lineCount++
		}
	}
	return lineCount
}
