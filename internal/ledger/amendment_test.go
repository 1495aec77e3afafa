package ledger

import "testing"

func TestAmendmentAppliesOnlyToTheLastRecord(t *testing.T) {
	app := StateSubject("app")
	destroyed := &Record{Kind: Finished, ID: "end", Subject: app, Result: Destroyed, TeardownPending: true}
	checkPassed := destroyed.NewAmendment()
	checkPassed.ID = "check"
	checkPassed.Teardown, checkPassed.TeardownPending = new(true), false
	if records := New(destroyed); !records.History(app).IsTeardownPending() || !records.CanAmend(&checkPassed) {
		t.Error("a destroy whose teardown check has not ended must be pending, and must accept its amendment")
	}
	if history := New(destroyed, &checkPassed).History(app); history.HasTeardownFailed() || history.Last.ID != "end" {
		t.Errorf("after the amendment, HasTeardownFailed = %t and Last = %s, expected false and end",
			history.HasTeardownFailed(), history.Last.ID)
	}

	started := &Record{Kind: Started, ID: "start", Subject: app}
	if New(destroyed, started).CanAmend(&checkPassed) {
		t.Error("CanAmend = true after a later apply started, expected false")
	}
	if !New(destroyed, started, &checkPassed).History(app).IsUnfinished() {
		t.Error("an amendment must not finish a later apply")
	}
}

func TestUnsavedStateLeavesTheApplyUnfinished(t *testing.T) {
	app := StateSubject("app")
	started := &Record{Kind: Started, ID: "start", Subject: app}
	unsaved := started.NewAmendment()
	unsaved.Result, unsaved.Unsaved = InspectionRequired, &UnsavedState{}
	if history := New(started, &unsaved).History(app); history.Unsaved == nil || !history.IsUnfinished() {
		t.Errorf("history = %+v, expected an unfinished apply with an unsaved state", history)
	}
	discarded := started.NewAmendment()
	discarded.Recovery = Discarded
	history := New(started, &unsaved, &discarded).History(app)
	if history.Unsaved != nil || history.LastSuccessful != nil || !history.IsUnfinished() {
		t.Errorf("history = %+v, expected an unfinished apply without an unsaved state", history)
	}
}
