package ledger

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

var ignorePosition = cmpopts.IgnoreUnexported(Record{})

func TestLineFormat(t *testing.T) {
	for _, test := range []struct {
		record Record
		// expected is the line from the kind on, without the ID and the closing brace.
		expected string
	}{
		{
			Record{Kind: Started, Operation: OperationDestroy, IsManual: true, Subject: StateSubject("s")},
			`"started","operation":"destroy","manual":true,"subject":"state","state":"s"`,
		},
		{Record{Kind: Unlocked, Subject: LockSubject("s")}, `"unlocked","subject":"state-lock","state":"s"`},
		{Record{Kind: Finished, Subject: AdoptionSubject("s")}, `"finished","subject":"adoption","state":"s"`},
		{Record{Kind: Finished, Subject: OpSubject("a")}, `"finished","subject":"op","subject_id":"a"`},
		{
			Record{Kind: Finished, Subject: AfterHooksSubject("a")},
			`"finished","subject":"after-hooks","subject_id":"a"`,
		},
		{
			Record{Kind: Revocation, Reason: "moved", ConsumedApprovals: []string{"e"}},
			`"revocation","reason":"moved","spends":["e"]`,
		},
		{
			Record{Kind: Refused, Refusal: RefusalPlanChanged, PlanChanges: []string{"app: x"}},
			`"refused","reason":"moved","moved":["app: x"]`,
		},
		{
			Record{Kind: Refused, Refusal: RefusalSuperseded, SupersededRoots: []string{"app"}},
			`"refused","reason":"superseded","moved":["app"]`,
		},
		{
			Record{Kind: Pending, Roots: []Planned{{Subject: StateSubject("s")}, {Subject: SettingsSubject}}},
			`"pending","roots":[{"name":"","digest":"","subject":"state","state":"s"},` +
				`{"name":"","digest":"","subject":"settings"}]`,
		},
	} {
		test.record.Version, test.record.ID = Version, "id"
		line, err := test.record.MarshalJSON()
		expected := `{"version":2,"kind":` + test.expected + "}"
		if actual := strings.Replace(string(line), `,"id":"id"`, "", 1); err != nil || actual != expected {
			t.Errorf("line = %s, %v; expected %s", actual, err, expected)
		}
		parsed, err := parseLine(line)
		if diff := cmp.Diff(&test.record, parsed, ignorePosition); err != nil || diff != "" {
			t.Errorf("parsing %s: %v (-expected +actual):\n%s", line, err, diff)
		}
	}
}

func TestInvalidLinesAreRejected(t *testing.T) {
	for line, expected := range map[string]string{
		`{"version":1,"kind":"appr`:                                   "revert the commit",
		`{"kind":"approval"}`:                                         "has no version",
		`{"version":3,"kind":"approval"}`:                             "newer sluice",
		`{"version":1,"kind":"other"}`:                                `unknown record kind "other"`,
		`{"version":1,"kind":"settings"}`:                             "has no settings",
		`{"version":2,"kind":"finished","subject":"other"}`:           `unknown subject kind "other"`,
		`{"version":2,"kind":"finished","state":"s"}`:                 `no "subject"`,
		`{"version":2,"kind":"pending","roots":[{"subject":"else"}]}`: `unknown subject kind "else"`,
	} {
		if _, err := parseLine([]byte(line)); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%s: error = %v, expected %q", line, err, expected)
		}
	}
}

func TestSubjectsOfOneStateHaveSeparateHistories(t *testing.T) {
	records := New(
		&Record{Kind: Finished, Subject: StateSubject("s"), Result: Applied, Commit: "applied"},
		&Record{Kind: Started, Subject: StateSubject("s"), Commit: "interrupted"},
		&Record{Kind: Unlocked, Subject: LockSubject("s"), ConsumedApprovals: []string{"e"}},
		&Record{Kind: Finished, Subject: AdoptionSubject("s"), Result: Applied, Commit: "adopted"},
		&Record{Kind: Finished, Subject: OpSubject("s"), Result: Applied, Commit: "ran"},
	)
	for subject, expected := range map[Subject]string{
		StateSubject("s"): "applied", AdoptionSubject("s"): "adopted", OpSubject("s"): "ran",
		AfterHooksSubject("s"): "",
	} {
		if actual := records.GetAppliedCommit(subject); actual != expected {
			t.Errorf("GetAppliedCommit(%s) = %q, expected %q", subject, actual, expected)
		}
	}
	if last := records.ListLastStateRecords(); len(last) != 1 || last[0].Commit != "interrupted" {
		t.Errorf("ListLastStateRecords = %+v, expected only the started record", last)
	}
	if !records.IsConsumed("e", LockSubject("s")) || records.IsConsumed("e", StateSubject("s")) {
		t.Error("the approval must be consumed for the lock, and not for the state")
	}
}
