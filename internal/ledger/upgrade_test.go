package ledger

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func parseVersion1Line(t *testing.T, fields string) *Record {
	t.Helper()
	record, err := parseLine([]byte(`{"version":1,` + fields + "}"))
	if err != nil {
		t.Fatalf("%s: %v", fields, err)
	}
	return record
}

func TestUpgradeSubject(t *testing.T) {
	for state, expected := range map[string]Subject{
		"s3://bucket/key":         StateSubject("s3://bucket/key"),
		"local://a (copy)":        StateSubject("local://a (copy)"),
		"(lock of local://a (b))": LockSubject("local://a (b)"),
		"(adoption into live)":    AdoptionSubject("live"),
		"(gate settings)":         SettingsSubject,
		"(Op after)":              OpSubject("after"),
		"(Op release/after)":      AfterHooksSubject("release"),
	} {
		record := parseVersion1Line(t, `"kind":"refused","state":"`+state+`","roots":[{"state":"`+state+`"}]`)
		if record.Subject != expected || record.Roots[0].Subject != expected {
			t.Errorf("%s: subjects = %#v and %#v, expected %#v",
				state, record.Subject, record.Roots[0].Subject, expected)
		}
		if actual := expected.String(); actual != state {
			t.Errorf("String() = %q, expected %q", actual, state)
		}
	}
	for fields, expected := range map[string]Subject{
		`"kind":"unlocked","state":"s"`:      LockSubject("s"),
		`"kind":"revocation","spends":["e"]`: {},
		`"kind":"refused","root":"app"`:      StateSubject(""),
	} {
		if actual := parseVersion1Line(t, fields).Subject; actual != expected {
			t.Errorf("%s: subject = %#v, expected %#v", fields, actual, expected)
		}
	}
}

func TestUpgradeOperation(t *testing.T) {
	type operation struct {
		kind                OperationKind
		isManual, isRegular bool
	}
	for fields, expected := range map[string]operation{
		`"kind":"started"`:                                               {OperationApply, false, true},
		`"kind":"started","intent":"destroy"`:                            {OperationDestroy, false, false},
		`"kind":"started","intent":"adopt"`:                              {OperationAdopt, false, false},
		`"kind":"started","intent":"by hand"`:                            {OperationApply, true, false},
		`"kind":"started","intent":"by hand: destroy"`:                   {OperationDestroy, true, false},
		`"kind":"started","intent":"by hand: destroy, target \"a.b\""`:   {OperationDestroy, true, false},
		`"kind":"started","intent":"by hand: replace \"a.on_destroy\""`:  {OperationApply, true, false},
		`"kind":"started","intent":"by hand: target \"a[\\\", destroy"`:  {OperationApply, true, false},
		`"kind":"pending","gate":"unlock","intent":"by hand"`:            {OperationUnlock, true, false},
		`"kind":"unlocked","intent":"by hand"`:                           {OperationUnlock, true, false},
		`"kind":"settings","settings":{}`:                                {OperationSettings, false, true},
		`"kind":"finished","result":"baseline"`:                          {OperationBaseline, false, false},
		`"kind":"finished","result":"abandoned"`:                         {OperationAbandon, false, false},
		`"kind":"approval","gate":"unlock","request":"r","by":"someone"`: {"", false, true},
	} {
		record := parseVersion1Line(t, fields)
		if actual := (operation{record.Operation, record.IsManual, record.IsRegular()}); actual != expected {
			t.Errorf("%s: operation = %+v, expected %+v", fields, actual, expected)
		}
	}
}

func loadVersion1Fixture(t *testing.T) *Ledger {
	t.Helper()
	paths, _ := filepath.Glob("testdata/version1/_gates/*.jsonl")
	files := map[string]partFile{}
	for _, path := range paths {
		content, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		if files[path], err = parsePartFile(path, content); err != nil {
			t.Fatal(err)
		}
	}
	return mergeFiles(files)
}

func TestVersion1LedgerHasTheSameIndex(t *testing.T) {
	records := loadVersion1Fixture(t)
	const app, db = "local://../state/app.tfstate", "local://../state/db.tfstate"
	openRequests := records.ListOpenRequests(time.Date(2027, 1, 9, 0, 0, 0, 0, time.UTC))
	if len(openRequests) != 1 {
		t.Fatalf("%d open requests, expected 1", len(openRequests))
	}
	for name, test := range map[string]struct {
		record      *Record
		expectedSeq int
	}{
		"open request":       {openRequests[0], 36},
		"active settings":    {records.ActiveSettings(), 35},
		"settings reset":     {records.UnapprovedSettingsReset(), 35},
		"settings request":   {records.History(SettingsSubject).LastRequest, 36},
		"manual destroy":     {records.StateHistory(app).Last, 27},
		"revocation":         {records.StateHistory(app).LastRevocation, 11},
		"lock release":       {records.History(LockSubject(app)).Last, 30},
		"regular request":    {records.StateHistory(db).LastRequest, 12},
		"failed teardown":    {records.StateHistory(db).Teardown, 34},
		"steps Op":           {records.History(OpSubject("smoke")).Last, 5},
		"after hooks":        {records.History(AfterHooksSubject("smoke")).Last, 44},
		"adoption":           {records.History(AdoptionSubject("live://shop")).Last, 41},
		"signature's record": {records.FindApproval("seal:3cada62026a426272502552b2a62d43c"), 37},
	} {
		if test.record == nil || test.record.Seq != test.expectedSeq {
			t.Errorf("%s: record = %+v, expected the one with seq %d", name, test.record, test.expectedSeq)
		}
	}
	if count := len(records.ListLastStateRecords()); count != 4 {
		t.Errorf("%d states have a record, expected 4", count)
	}
	unlock := records.History(LockSubject(app)).Last
	if !records.IsConsumed(unlock.ConsumedApprovals[0], LockSubject(app)) {
		t.Error("the approval of the unlock is not consumed")
	}
}

// A revocation copies its request, so an upgraded record is also written in the current format.
func TestUpgradedRecordsRoundTrip(t *testing.T) {
	for _, record := range loadVersion1Fixture(t).Records {
		line, err := record.MarshalJSON()
		if err != nil {
			t.Fatal(err)
		}
		parsed, err := parseLine(line)
		if diff := cmp.Diff(record, parsed, ignorePosition); err != nil || diff != "" {
			t.Errorf("parsing %s: %v (-expected +actual):\n%s", line, err, diff)
		}
	}
}
