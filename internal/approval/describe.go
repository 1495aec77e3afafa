package approval

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/internal/ledger/rootstatus"
	"github.com/sluice-ci/sluice/internal/textutil"
	"github.com/sluice-ci/sluice/ops/result"
	"github.com/sluice-ci/sluice/ops/spec"
)

// replyDigestLength is the number of digits of the digest in a suggested comment.
const replyDigestLength = 16

// DescribeRequest converts request, a pending record, to the form that is shown to users. It reads the request's
// current state and approvers from l. For a waiting request, it lists only the plans that still wait.
func DescribeRequest(l *ledger.Ledger, request *ledger.Record, forgeKind forge.Kind) *result.Request {
	now := time.Now()
	described := &result.Request{
		Op:          request.Op,
		Name:        request.Gate,
		Digest:      request.Digest,
		Commit:      request.Commit,
		Intent:      request.Intent,
		By:          request.By,
		Description: request.Description,
		Expires:     request.Expires,
		RunURL:      request.RunURL,
		Approve:     formatApproveCommand(request),
		Reply:       formatApproveComment(request),
		PlanChanges: request.PlanChanges,
		Forge:       forgeKind,
		State:       rootstatus.GetRequestState(l, request, now),
		Wave:        request.Wave,
		Approvers:   listApprovers(l, request),
	}
	plans := request.Roots
	if described.State == result.RequestWaiting {
		plans, described.Notes = l.ListWaitingPlans(request, now), request.Notes
	}
	for _, plan := range plans {
		described.Roots = append(described.Roots, result.RequestRoot{
			Name: plan.Name, Changes: plan.Changes, Destroys: plan.Destroys, Unstable: plan.Unstable, Note: plan.Note,
		})
	}
	return described
}

// formatApproveCommand returns the command line that approves request, or that overrides it at the policy gate.
func formatApproveCommand(request *ledger.Record) string {
	command := fmt.Sprintf("sluice approve %s %s --digest %s", request.Op, request.Gate, request.Digest)
	if request.Gate == spec.PolicyGate {
		command = fmt.Sprintf("sluice override %s --digest %s --reason REASON", request.Op, request.Digest)
	}
	if slices.Contains(request.Modes, spec.Signed) {
		command += " --sign KEY"
	}
	return command
}

// formatApproveComment returns the text of a comment that approves request. It returns "" if the request's approval
// modes do not accept comments, or if the request is manual and so has no notice to reply to.
func formatApproveComment(request *ledger.Record) string {
	if !slices.Contains(request.Modes, spec.Verified) || request.IsManual {
		return ""
	}
	digest := strings.TrimPrefix(request.Digest, "sha256:")
	command := Command{Verb: GetVerb(request), Digest: digest[:min(len(digest), replyDigestLength)]}
	if request.Gate == spec.PolicyGate {
		command.Reason = "REASON"
	}
	return command.String()
}

// listApprovers returns the sorted logins of the people whose approvals were consumed by an apply that started after
// request, for one of the request's subjects. It ignores approval records that were not consumed, because nothing has
// verified them.
func listApprovers(l *ledger.Ledger, request *ledger.Record) []string {
	var logins []string
	for _, plan := range request.Roots {
		started := l.History(plan.Subject).Started
		if !started.IsAfter(request) {
			continue
		}
		for _, evidenceID := range started.ConsumedApprovals {
			if record := l.FindApproval(evidenceID); record != nil {
				logins = append(logins, record.By)
			}
		}
	}
	return textutil.SortUnique(logins)
}
