package rootstatus

import (
	"slices"
	"time"

	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/ops/result"
	"github.com/sluice-ci/sluice/ops/spec"
)

// GetRequestState returns the state of request at the time now. The plans of request can have different outcomes. The
// result is then the first of these states that any plan has: waiting, failed, expired, applied, superseded.
func GetRequestState(records *ledger.Ledger, request *ledger.Record, now time.Time) result.RequestState {
	if len(records.ListWaitingPlans(request, now)) > 0 {
		return result.RequestWaiting
	}
	outcomes := map[result.RequestState]bool{}
	for _, plan := range request.Roots {
		outcomes[getPlanOutcome(records, request, plan)] = true
	}
	for _, state := range []result.RequestState{result.RequestFailed, result.RequestExpired, result.RequestApplied} {
		if outcomes[state] {
			return state
		}
	}
	return result.RequestSuperseded
}

// getPlanOutcome returns the outcome of plan, which belongs to request and no longer waits for an approval. The outcome
// is failed if an apply of plan started and has not succeeded, and applied if the approved operation succeeded. It is
// expired if no operation or newer request followed request, and otherwise superseded.
func getPlanOutcome(records *ledger.Ledger, request *ledger.Record, plan ledger.Planned) result.RequestState {
	history := records.History(plan.Subject)
	isReplaced := records.IsRequestReplaced(request, plan.Subject)
	// hasStarted is whether an apply started for this request. Normally such an apply has the digest of plan. But the
	// digest in a request for a policy override never equals that of the applied plan. So any later apply that consumed
	// an approval also counts, unless the request has been replaced.
	hasStarted := history.Started.IsAfter(request) &&
		(history.Started.Digest == plan.Digest || len(history.Started.ConsumedApprovals) > 0 && !isReplaced)
	hasLaterOperation := history.Last.IsAfter(request)
	switch {
	case hasStarted && !history.LastSuccessful.IsAfter(history.Started):
		return result.RequestFailed
	case hasStarted && history.Ended != nil && !history.Ended.Result.IsFailure():
		return result.RequestApplied
	case history.Started == nil && hasLaterOperation && len(history.Last.ConsumedApprovals) > 0:
		// The operation consumed an approval without a started record, so it is a completed unlock or settings change.
		return result.RequestApplied
	case !hasLaterOperation && !isReplaced:
		return result.RequestExpired
	}
	return result.RequestSuperseded
}

// ListUnappliedRequests returns the requests of op that still have an unapplied plan, oldest first.
//
// A plan is unapplied if both conditions hold: no operation on its subject (usually a root's state) has succeeded since
// the request, and no later record has replaced or withdrawn the request for that subject. Expired requests are
// included.
//
// Requests at the gates for a manual apply and for an unlock are omitted, because no run of op completes them. The
// person who made such a request runs the command again.
func ListUnappliedRequests(records *ledger.Ledger, op string) []*ledger.Record {
	return slices.DeleteFunc(ListRequests(records, op), func(request *ledger.Record) bool {
		isUnapplied := func(plan ledger.Planned) bool {
			return !records.History(plan.Subject).LastSuccessful.IsAfter(request) &&
				!records.IsRequestReplaced(request, plan.Subject)
		}
		isManualGate := request.Gate == spec.ManualGate || request.Gate == spec.UnlockGate
		return isManualGate || !slices.ContainsFunc(request.Roots, isUnapplied)
	})
}

// ListRequests returns all the requests of op, oldest first.
func ListRequests(records *ledger.Ledger, op string) []*ledger.Record {
	var requests []*ledger.Record
	for _, record := range records.Records {
		if record.Kind == ledger.Pending && record.Op == op {
			requests = append(requests, record)
		}
	}
	return requests
}
