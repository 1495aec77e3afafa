package rootstatus_test

import (
	"slices"
	"testing"
	"time"

	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/internal/ledger/rootstatus"
	"github.com/sluice-ci/sluice/ops/result"
	"github.com/sluice-ci/sluice/ops/spec"
)

func TestGetRequestState(t *testing.T) {
	app, db := ledger.StateSubject("app"), ledger.StateSubject("db")
	type records = []*ledger.Record
	// newApply returns the records of an apply of the requested plan. It is unfinished if outcome is "".
	newApply := func(subject ledger.Subject, outcome ledger.Result) records {
		started := &ledger.Record{Kind: ledger.Started, Subject: subject, Digest: subject.ID}
		if outcome == "" {
			return records{started}
		}
		return records{started, {Kind: ledger.Finished, Subject: subject, Result: outcome}}
	}
	for name, test := range map[string]struct {
		isExpired bool
		// later follows a request for app and db, after which db was applied.
		later       records
		expected    result.RequestState
		isUnapplied bool
	}{
		"one plan is open":    {false, nil, result.RequestWaiting, true},
		"one plan expired":    {true, nil, result.RequestExpired, true},
		"both applied":        {false, newApply(app, ledger.Applied), result.RequestApplied, false},
		"one failed":          {false, newApply(app, ledger.Failed), result.RequestFailed, true},
		"one is unfinished":   {false, newApply(app, ""), result.RequestFailed, true},
		"one was replaced":    {false, records{newRequest("newer", now, app)}, result.RequestApplied, false},
		"revoked":             {false, records{{Kind: ledger.Revocation, Request: "r"}}, result.RequestExpired, true},
		"one became needless": {true, newApply(app, ledger.Unchanged)[1:], result.RequestApplied, false},
	} {
		request := newRequest("r", now.Add(time.Hour), app, db)
		if test.isExpired {
			request.Expires = now
		}
		index := ledger.New(slices.Concat(records{request}, newApply(db, ledger.Applied), test.later)...)
		if actual := rootstatus.GetRequestState(index, request, now); actual != test.expected {
			t.Errorf("%s: state = %s, expected %s", name, actual, test.expected)
		}
		unapplied := rootstatus.ListUnappliedRequests(index, "apply")
		if actual := slices.Contains(unapplied, request); actual != test.isUnapplied {
			t.Errorf("%s: listed as unapplied = %t, expected %t", name, actual, test.isUnapplied)
		}
	}
}

func TestRequestIsSupersededIfAllItsPlansAreReplaced(t *testing.T) {
	app := ledger.StateSubject("app")
	request := newRequest("older", now.Add(time.Hour), app)
	records := ledger.New(request, newRequest("newer", now.Add(time.Hour), app))
	if actual := rootstatus.GetRequestState(records, request, now); actual != result.RequestSuperseded {
		t.Errorf("state = %s, expected superseded", actual)
	}
}

func TestUnlockRequestNeedsNoStartedRecord(t *testing.T) {
	lock := ledger.LockSubject("app")
	request := newRequest("r", now.Add(time.Hour), lock)
	request.Gate = spec.UnlockGate
	if unapplied := rootstatus.ListUnappliedRequests(ledger.New(request), "apply"); len(unapplied) > 0 {
		t.Error("a manual request is listed as unapplied")
	}
	unlocked := &ledger.Record{Kind: ledger.Unlocked, Subject: lock, ConsumedApprovals: []string{"e"}}
	records := ledger.New(request, unlocked)
	if actual := rootstatus.GetRequestState(records, request, now); actual != result.RequestApplied {
		t.Errorf("state = %s, expected applied", actual)
	}
}
