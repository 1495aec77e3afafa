package executor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/sluice-ci/sluice/internal/changeset"
	"github.com/sluice-ci/sluice/internal/gate"
	"github.com/sluice-ci/sluice/internal/git"
	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/internal/ledger/rootstatus"
	"github.com/sluice-ci/sluice/internal/textutil"
	"github.com/sluice-ci/sluice/ops/result"
	"github.com/sluice-ci/sluice/ops/spec"
)

// maxAttributeHashes is the maximum number of attribute hashes in one request. A later run uses the hashes to report
// which attributes of its plan differ from the approved plan.
const maxAttributeHashes = 20_000

// gateResult holds the input and the decision of one evaluation of a gate.
type gateResult struct {
	input    gate.Input
	decision gate.Decision
}

// enforceChecks ends as [Failed] each of changes that the policy denies, unless someone has approved an override of the
// denial. It requests an override if the settings allow one, and otherwise records a refusal.
func (e *Executor) enforceChecks(ctx context.Context, changes []*Change) error {
	requirements := e.config.Rules.ListOverrideRequirements()
	var refusals []ledger.Record
	for _, change := range changes {
		switch {
		case len(change.proposal.DeniedBy) == 0:
		case requirements == nil:
			change.stopWithStatus(Failed, result.RootFailed,
				"The policy denies this plan. Change it, or list who may override under policy.overriders.")
			refusals = append(refusals, e.newRefusal(change.proposal, ledger.RefusalDenied))
		default:
			if err := e.requestOverride(ctx, change, requirements); err != nil {
				return err
			}
		}
	}
	if len(refusals) == 0 {
		return nil
	}
	return e.updateLedger(ctx, ledger.Append(refusals...))
}

// requestOverride evaluates the policy gate for a change that the policy denies. If an override that meets requirements
// exists, the change continues. Otherwise it requests an override and ends the change as [Failed].
func (e *Executor) requestOverride(ctx context.Context, change *Change, requirements []gate.Requirement) error {
	proposal := change.proposal
	plan := gate.GatedPlan{
		Planned:      gate.NewOverridePlan(proposal.Plan, proposal.PolicyDigests, proposal.DeniedBy),
		Requirements: requirements,
	}
	outcome, err := e.requestApproval(ctx, spec.PolicyGate, []gate.GatedPlan{plan}, proposal.Target.Wave)
	if err != nil {
		return err
	}
	if len(outcome.decision.Waiting) > 0 {
		command := e.config.Approvals.FormatApproveCommand(outcome.decision.Request)
		change.stopWithStatus(Failed, result.RootFailed,
			fmt.Sprintf("The policy denies this plan. Change it, or override with `%s`.", command))
		return nil
	}
	proposal.Target.Reporter.AddNote("The policy's denial was overridden.")
	change.passedGates = append(change.passedGates, outcome.input)
	return nil
}

// evaluateWaveGate evaluates the run's gate for the changes of wave, and sets each to [Approved], [Waiting] or
// [PlanChanged]. A pending change to the gate settings is evaluated with them, so that one approval covers both.
func (e *Executor) evaluateWaveGate(ctx context.Context, wave []*Change) error {
	plans, err := e.buildGatedPlans(ctx, wave)
	if err != nil {
		return err
	}
	settingsPlans, err := e.takeSettingsPlans(ctx)
	if err != nil {
		return err
	}
	waveNumber := 0
	for _, change := range wave {
		if target := change.GetTarget(); !target.IsRemoved {
			waveNumber = max(waveNumber, target.Wave)
		}
	}
	outcome, err := e.requestApproval(ctx, e.config.Gate.Name, slices.Concat(plans, settingsPlans), waveNumber)
	for i, change := range wave {
		target := change.GetTarget()
		_, isApproved := outcome.decision.Approved[target.Subject]
		isTarget := func(planChange gate.PlanChange) bool { return planChange.Current.Subject == target.Subject }
		switch {
		case isApproved && err == nil:
			change.state, change.passedGates = Approved, append(change.passedGates, outcome.input)
		case slices.ContainsFunc(outcome.decision.Changed, isTarget):
			change.stopWithStatus(PlanChanged, result.RootRefused, "The plan differs from the one that was approved.")
		default:
			change.state = Waiting
			target.Reporter.MarkWaiting()
			target.Reporter.AddNote(plans[i].Note)
		}
	}
	return err
}

// buildGatedPlans returns the plan of each change in wave, in the same order, with its approval requirements. The plan
// of a change that needs no approval has no requirements.
func (e *Executor) buildGatedPlans(ctx context.Context, wave []*Change) ([]gate.GatedPlan, error) {
	candidates := make([]gate.Candidate, len(wave))
	for i, change := range wave {
		proposal := change.proposal
		candidates[i] = gate.Candidate{
			Root:          proposal.Target.RootName,
			History:       getGateHistory(e.ledger, proposal.Target),
			HasChanges:    proposal.Effect == HasChanges,
			IsDestructive: proposal.Plan.Changes.CountDestructive() > 0,
			IsAlwaysGated: proposal.IsAlwaysGated,
		}
	}
	plans := make([]gate.GatedPlan, len(wave))
	for i, isGated := range e.config.Rules.SelectGated(e.config.Template.Op, candidates) {
		proposal, history := wave[i].proposal, candidates[i].History
		if !isGated {
			plans[i].Planned = proposal.Plan
			continue
		}
		if history.IsUnfinished() {
			proposal.Plan.Note = e.describeInterruption(ctx, proposal, history.Last)
		}
		authors, err := e.findAuthors(ctx, proposal)
		if err != nil {
			return nil, err
		}
		plans[i] = e.config.Rules.NewGatedPlan(proposal.Plan, history, authors)
	}
	return plans, nil
}

// getGateHistory returns the history of the target's subject, extended with every name that the target's root has had.
// The approval rules for those names then also cover an unlock or an adoption of the root.
func getGateHistory(l *ledger.Ledger, target Target) ledger.History {
	history := l.History(target.Subject)
	history.RootNames = slices.Concat(history.RootNames, l.StateHistory(target.State).RootNames)
	return history
}

// findAuthors returns proposal.Authors if it is set, and otherwise queries the approval source for the authors.
func (e *Executor) findAuthors(ctx context.Context, proposal Proposal) (gate.Authors, error) {
	if proposal.Authors != nil {
		return *proposal.Authors, nil
	}
	return e.config.Approvals.FindAuthors(ctx, e.ledger, e.config.Rules, proposal.Target.Subject)
}

// describeInterruption returns a warning for the approver of proposal about an earlier apply that never finished.
// started is that apply's started record.
func (e *Executor) describeInterruption(ctx context.Context, proposal Proposal, started *ledger.Record) string {
	runState := "Check that its run has ended."
	if isActive, isKnown := e.config.Monitor.IsRunActive(ctx, started); isKnown && !isActive {
		runState = "The apply was interrupted: its run has ended."
	}
	return fmt.Sprintf("An apply of %s started and never finished: that commit was being applied by the run %s. %s "+
		"Before approving, look in the provider's console for resources that the apply created "+
		"and that the state %s does not list, and import or delete them. "+
		"If its job has a sluice-recovery artifact, or `sluice status` on its machine names a recovery file, "+
		"run `sluice recover` on that file instead.",
		git.AbbreviateCommit(started.Commit), started.DescribeRun(), runState,
		cmp.Or(proposal.Location, proposal.Target.State))
}

// requestApproval evaluates the gate gateName for plans, and returns the result. If any plan must wait, it ensures that
// the ledger has an open request for the waiting plans, and stores that request in e.summary.
func (e *Executor) requestApproval(
	ctx context.Context, gateName string, plans []gate.GatedPlan, waveNumber int,
) (gateResult, error) {
	buildRecords := func(l *ledger.Ledger, outcome gateResult) []ledger.Record {
		return e.buildRequestRecords(l, outcome, waveNumber)
	}
	outcome, err := e.evaluateGate(ctx, gateName, plans, buildRecords)
	if err != nil || len(outcome.decision.Waiting) == 0 {
		return outcome, err
	}
	opName := e.config.Template.Op
	requested, isOpen := e.ledger.FindOpenRequest(opName, gateName, outcome.decision.Waiting[0].Subject, time.Now())
	if !isOpen {
		return outcome, fmt.Errorf("the approval request expired as it was written; raise ops.%s.gate_timeout", opName)
	}
	outcome.decision.Request, e.summary.OpenRequest = requested.Request, requested.Request
	if len(outcome.decision.Changed) > 0 {
		e.summary.HasPlanChanged = true
	}
	return outcome, nil
}

// evaluateGate collects the approvals for plans at the gate gateName, and returns the gate's decision. It appends the
// counted approvals, and the records that buildRecords derives from the decision, in one write. Both are therefore
// based on the same version of the ledger.
func (e *Executor) evaluateGate(
	ctx context.Context, gateName string, plans []gate.GatedPlan,
	buildRecords func(*ledger.Ledger, gateResult) []ledger.Record,
) (gateResult, error) {
	outcome := gateResult{input: gate.Input{Op: e.config.Template.Op, Gate: gateName, Plans: plans}}
	evidence, err := e.config.Approvals.CollectEvidence(ctx, e.ledger, e.config.Rules, outcome.input)
	if err != nil {
		return gateResult{}, err
	}
	outcome.input.Approvals = evidence.Approvals
	err = e.updateLedger(ctx, func(l *ledger.Ledger) ([]ledger.Record, error) {
		outcome.decision = outcome.input.Decide(l, time.Now())
		if len(outcome.decision.Waiting) > 0 {
			outcome.decision.Notes = slices.Concat(evidence.Notes, outcome.decision.Notes)
		}
		approvals := evidence.ListMissingRecords(l, outcome.decision.CountedEvidence)
		return append(approvals, buildRecords(l, outcome)...), nil
	})
	if err != nil {
		return gateResult{}, err
	}
	// Mark the approvals as recorded, so that the recheck before the apply rejects any approval whose record is not in
	// the ledger by then.
	for i := range outcome.input.Approvals {
		outcome.input.Approvals[i].IsRecorded = true
	}
	e.config.AddNotes(outcome.decision.Notes...)
	return outcome, nil
}

// buildRequestRecords returns the record of a new approval request for the waiting plans of outcome. It returns nil if
// no plan waits, or if an open request already covers them. If an approved plan has changed, a refusal record precedes
// the request.
func (e *Executor) buildRequestRecords(l *ledger.Ledger, outcome gateResult, waveNumber int) []ledger.Record {
	decision := outcome.decision
	if len(decision.Waiting) == 0 || decision.Request != nil && len(decision.Changed) == 0 {
		return nil
	}
	request := e.newRequest(outcome, waveNumber)
	if len(decision.Changed) == 0 {
		return []ledger.Record{request}
	}
	request.PlanChanges = describePlanChanges(decision.Changed)
	refusal := e.newRecord(ledger.Refused)
	refusal.Refusal, refusal.Gate = ledger.RefusalPlanChanged, request.Gate
	refusal.Digest, refusal.PlanChanges = request.Digest, request.PlanChanges
	subject := decision.Changed[0].Current.Subject
	if approved, isOpen := l.FindOpenRequest(request.Op, request.Gate, subject, time.Now()); isOpen {
		refusal.Request = approved.Request.ID
		if approved.Request.Commit == request.Commit {
			request.Notes = append(request.Notes,
				"The commit is the same, so something outside the repository changed. "+
					"If it changes in every plan, as plantimestamp(), a build time or the caller's identity do, "+
					"no approval can ever match: list it under unstable: in "+spec.FileName+".")
		}
	}
	return []ledger.Record{refusal, request}
}

// newRequest returns the record that requests an approval of the waiting plans of outcome. It stores at most
// maxAttributeHashes attribute hashes in total.
func (e *Executor) newRequest(outcome gateResult, waveNumber int) ledger.Record {
	request := e.newRecord(ledger.Pending)
	request.Gate = outcome.input.Gate
	request.Description = e.config.Gate.Description
	request.Repository = e.config.Gate.Repository
	request.Scope = e.config.Gate.Scope
	request.Expires = time.Now().UTC().Add(e.config.Gate.Timeout)
	request.Modes = e.config.Rules.ListModes()
	request.Notes = outcome.decision.Notes
	hashCount := 0
	for _, plan := range outcome.decision.Waiting {
		hashCount += len(plan.AttributeHashes)
		if hashCount > maxAttributeHashes {
			plan.AttributeHashes = nil
		}
		if plan.Subject != ledger.SettingsSubject {
			request.Wave = waveNumber
		}
		request.Roots = append(request.Roots, plan.Planned)
	}
	request.Digest = ledger.ComputeSetDigest(request.Roots)
	return request
}

// describePlanChanges names, for each root, the attributes that differ from the approved plan.
func describePlanChanges(planChanges []gate.PlanChange) []string {
	var descriptions []string
	for _, planChange := range planChanges {
		approved, current := planChange.Approved.AttributeHashes, planChange.Current.AttributeHashes
		difference := "its plan"
		if len(approved) > 0 && len(current) > 0 {
			// If no hash differs, the change must be in a sensitive value, because those values are not hashed.
			difference = cmp.Or(textutil.JoinNames(changeset.ListChangedParts(approved, current)), "a sensitive value")
		}
		descriptions = append(descriptions, planChange.Current.Name+": "+difference)
	}
	return descriptions
}

// WithdrawRequests closes the Op's unapplied requests for each subject for which isCurrent returns false. No run would
// ever apply those plans.
func (e *Executor) WithdrawRequests(ctx context.Context, isCurrent func(ledger.Subject) bool) error {
	listRefusals := func(l *ledger.Ledger) (refusals []ledger.Record) {
		for _, request := range rootstatus.ListUnappliedRequests(l, e.config.Template.Op) {
			for _, plan := range request.Roots {
				if isCurrent(plan.Subject) || l.IsRequestReplaced(request, plan.Subject) {
					continue
				}
				refusal := e.newRecord(ledger.Refused)
				refusal.Refusal = ledger.RefusalWithdrawn
				refusal.Gate, refusal.Request = request.Gate, request.ID
				refusal.Root, refusal.Subject = plan.Name, plan.Subject
				refusals = append(refusals, refusal)
			}
		}
		return refusals
	}
	if len(listRefusals(e.ledger)) == 0 {
		return nil // There is nothing to write, so avoid fetching the ledger.
	}
	return e.updateLedger(ctx, func(l *ledger.Ledger) ([]ledger.Record, error) { return listRefusals(l), nil })
}
