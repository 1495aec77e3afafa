package audit

import (
	"os"
	"strings"
	"testing"

	"github.com/sluice-ci/sluice/ops/result"
)

// summarizeEntries returns the kind, subject, result, actor and gate of each entry, without the empty ones.
func summarizeEntries(entries []*derivedEntry) []string {
	var summaries []string
	for _, entry := range entries {
		values := []string{string(entry.Kind), entry.What, entry.Result, string(entry.Who), entry.Detail.Gate}
		summaries = append(summaries, strings.Join(strings.Fields(strings.Join(values, " ")), " "))
	}
	return summaries
}

// everyKindOfLine is one ledger, in order.
var everyKindOfLine = []struct{ fields, expectedSummary string }{
	{requestFields + `,"intent":"destroy"`, "approval-requested wave-2 waiting"},
	{approvalFields, "approval wave-2 unsigned dana"},
	{
		`"kind":"approval","request":"r","by":"kim","evidence":{"kind":"seal","id":"seal:1"}`,
		"approval wave-2 sealed kim",
	},
	{
		appFields + `"kind":"started","run":"1","intent":"destroy","spends":["line:a","seal:1"]`,
		"apply-started wave-2 started dana approved",
	},
	{
		appFields + `"kind":"finished","run":"1","intent":"destroy","result":"destroyed","teardown":false,` +
			`"location":"s3://b/k","state_version":"v7"`,
		"apply wave-2 destroyed dana approved",
	},
	{
		appFields + `"kind":"started","run":"2","gate":"break-glass","reason":"outage"`,
		"apply-started wave-2 started lee break-glass",
	},
	{appFields + `"kind":"finished","run":"2","result":"cancelled"`, "apply wave-2 cancelled lee break-glass"},
	{
		appFields + `"kind":"started","run":"3","gate":"by-hand","spends":["line:never-written"]`,
		"apply-started wave-2 started approved",
	},
	{appFields + `"kind":"finished","run":"3","result":"applied"`, "apply wave-2 applied approved"},
	{appFields + `"kind":"finished","run":"3","result":"future-result"`, "apply wave-2 future-result unrecorded"},
	{appFields + `"kind":"finished","result":"unchanged"`, "apply wave-2 unchanged not-required"},
	{appFields + `"kind":"finished","result":"baseline"`, "apply app baseline lee"},
	{appFields + `"kind":"finished","result":"abandoned"`, "apply app abandoned lee"},
	{`"kind":"finished","result":"applied","state":"(Op smoke)"`, "steps smoke applied"},
	{`"kind":"refused","reason":"moved","request":"r"`, "refused wave-2 changed-after-approval dana"},
	{`"kind":"refused","reason":"superseded","moved":["app"]`, "refused apply superseded-by-a-newer-push"},
	{appFields + `"kind":"refused","reason":"withdrawn"`, "refused wave-2 withdrawn"},
	{
		`"kind":"pending","id":"u","gate":"unlock","intent":"unlock","roots":[{"name":"app","state":"(lock of s)"}]`,
		"approval-requested app waiting",
	},
	{
		`"kind":"approval","request":"u","by":"kim","evidence":{"kind":"comment","id":"comment:1"}`,
		"approval app comment kim",
	},
	{
		appFields + `"kind":"unlocked","spends":["comment:1"],"lock":{"id":"L","who":"runner"}`,
		"unlock app released lee approved",
	},
	{
		`"kind":"settings","settings":{},"gate":"break-glass","by":"lee","reason":"lost key"`,
		"settings gate-settings in-force lee break-glass",
	},
	{`"kind":"override","gate":"policy","by":"sam"`, "override policy unsigned sam"},
	{`"kind":"revocation","gate":"policy","by":"sam"`, "override-revoked policy revoked sam"},
	{`"kind":"export","root":"app","by":"lee","result":"exported"`, "unknown app exported lee"},
	{`not JSON`, "unknown " + applyFile + " unreadable"},
	{appFields + `"kind":"started","id":"s","run":"4"`, "apply-started wave-2 started not-required"},
	{appFields + `"kind":"started","amends":"s","unsaved":{}`, "state-unsaved app inspection-required"},
	{
		appFields + `"kind":"finished","id":"f","run":"4","result":"destroyed","recovery":"recovered"`,
		"state-recovery app recovered lee",
	},
	{appFields + `"kind":"finished","amends":"f","teardown":true`, "apply-follow-up app teardown-passed"},
	{appFields + `"kind":"finished","amends":"f","state_version":"v8"`, "apply-follow-up app state-version"},
}

func TestEveryLineHasAnEntry(t *testing.T) {
	t.Parallel()
	var lines, expected []string
	for _, line := range everyKindOfLine {
		lines = append(lines, line.fields)
		expected = append(expected, line.expectedSummary)
	}
	fixture := newLedgerFixture(t)
	fixture.setLines(lines...)
	fixture.WriteFiles(map[string]string{"snapshots/estate.jsonl": "not a ledger file\n"})
	fixture.Commit("Snapshot")
	project := fixture.readProject(projectName)
	expectEqual(t, summarizeEntries(project.entries), expected)
	expectEqual(t, project.Ledger, result.AuditLedgerDamaged)

	entries := project.entries
	expectEqual(t, entries[4].Detail, Detail{
		Op: "apply", Wave: 2, Intent: "destroy", Roots: []string{"app"}, Run: "1", StartedBy: "lee",
		CommittedBy: "author", Request: entries[0].ID,
		Gate: "approved", Approval: entries[1].ID, ApprovedBy: "dana", ApprovedAt: entries[1].At,
		Approvals: []string{entries[1].ID, entries[2].ID}, Approvers: []string{"dana", "kim"},
		StateVersions: []result.AuditStateVersion{{Root: "app", Location: "s3://b/k", VersionID: "v7"}},
		Teardown:      new(false),
	})
	expectEqual(t, entries[6].Detail.Reason, "outage")
	expectEqual(t, entries[8].Detail.Approval, "")
	expectEqual(t, entries[19].Detail.ApprovedBy, "kim")
	expectEqual(t, entries[19].Detail.LockedBy, "runner")
	expectEqual(t, entries[20].Detail.Reason, "lost key")
	expectEqual(t, entries[23].Detail.Kind, "export")
	expectEqual(t, entries[27].Detail.Amends, entries[25].ID)
	// The manual's jq queries join this list, which fails for null.
	if override := string(encodeEntry(&entries[21].Entry)); !strings.Contains(override, `"rules":[]`) {
		t.Errorf("override = %s, expected an empty list of rules", override)
	}
}

func TestManualEditsHaveEntries(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	fixture := newLedgerFixture(t)
	fixture.setLines(requestFields, approvalFields)
	// Duplicating, moving and reformatting a line produce no entry.
	fixture.appendLines(approvalFields)
	fixture.setLines(requestFields, approvalFields)
	const movedFile = "_gates/moved.jsonl"
	fixture.RunGit("rm", "-q", applyFile)
	fixture.WriteFiles(map[string]string{
		movedFile: "\ufeff{ " + requestFields + `, "op": "apply", "version": 1 }` + "\r\n\r\n" +
			`{"version":1,"op":"apply",` + approvalFields + "}",
	})
	fixture.Commit("Reformat")
	expectEqual(t, summarizeEntries(fixture.readProject(projectName).entries),
		[]string{"approval-requested wave-2 waiting", "approval wave-2 unsigned dana"})

	fixture.RunGit("rm", "-q", movedFile)
	fixture.setLines(requestFields)
	fixture.setLines(approvalFields)
	// A merge commit repeats no entry, and does not hide a removal.
	fixture.RunGit("checkout", "-qb", "side")
	fixture.appendLines(`"kind":"approval","by":"side","gate":"g"`)
	fixture.RunGit("checkout", "-q", "-")
	fixture.RunGit("merge", "-q", "--strategy=ours", "--no-ff", "side")
	entries := fixture.readProject(projectName).entries
	expectEqual(t, summarizeEntries(entries[2:]), []string{
		"approval-revoked wave-2 revoked author",
		"line-removed wave-2 removed author",
		"line-restored wave-2 restored author",
		"approval g unsigned side",
		"approval-revoked g revoked author",
	})
	expectEqual(t, entries[2].Detail.Approval, entries[1].ID)
	expectEqual(t, entries[2].Detail.ApprovedBy, "dana")
}

func TestVersion1LedgerGivesTheSameRecord(t *testing.T) {
	t.Parallel()
	const version1Directory = "../ledger/testdata/version1"
	fixture := newLedgerFixture(t)
	requireNoError(t, os.CopyFS(fixture.Dir, os.DirFS(version1Directory)))
	commit := fixture.Commit("Ledger")
	project := NewProject("../origin.git", ".")
	project.DeriveEntries(fixture.readHistory(), "")

	var expected, actual []string
	for _, line := range parseRecord([]byte(readFile(t, version1Directory, RecordFile))).lines {
		expected = append(expected, strings.ReplaceAll(string(line.text), line.entry.Evidence.Commit, commit))
	}
	for _, derived := range project.entries {
		actual = append(actual, string(encodeEntry(&derived.Entry)))
	}
	expectEqual(t, len(actual), 44)
	expectEqual(t, actual, expected)
}
