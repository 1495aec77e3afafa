package executor

import (
	"context"
	"slices"

	"github.com/sluice-ci/sluice/internal/gate"
	"github.com/sluice-ci/sluice/internal/ledger"
)

// SettingsOptions configure how a run treats the gate settings of its commit.
type SettingsOptions struct {
	// CanActivate means that the commit's settings may replace the active ones.
	CanActivate bool
	// Project is the directory of the commit's sluice.yml.
	Project string
	// OpNames are the names of the Ops in the commit's sluice.yml.
	OpNames []string
}

type settingsState struct {
	canActivate bool
	// isRequested means that the settings change, if there is one, is already part of an approval request of this run.
	isRequested bool
}

// ActivateSettings makes the commit's gate settings the active ones, if the change is approved or needs no approval.
// Otherwise the change is added to the run's next approval request. Until that request is approved, both the active
// settings and the commit's settings apply.
func (e *Executor) ActivateSettings(ctx context.Context, options SettingsOptions) error {
	e.settings.canActivate = options.CanActivate
	plans, err := e.buildSettingsPlans(ctx)
	if err != nil {
		return err
	}
	previous := e.ledger.ActiveSettings()
	buildActivation := func(l *ledger.Ledger, approvals []string) []ledger.Record {
		if active := l.ActiveSettings(); active != nil && (previous == nil || active.ID != previous.ID) {
			return nil // Another run has activated settings since the rules were loaded.
		}
		record := e.newSettingsRecord(options.Project)
		record.ConsumedApprovals = approvals
		return []ledger.Record{record}
	}
	switch {
	case len(plans) > 0:
		activateIfApproved := func(l *ledger.Ledger, outcome gateResult) []ledger.Record {
			if len(outcome.decision.Waiting) > 0 {
				return nil
			}
			return buildActivation(l, outcome.decision.Approved[ledger.SettingsSubject])
		}
		_, err = e.evaluateGate(ctx, e.config.Gate.Name, plans, activateIfApproved)
	case e.needsUngatedActivation(options):
		err = e.updateLedger(ctx, func(l *ledger.Ledger) ([]ledger.Record, error) {
			return buildActivation(l, nil), nil
		})
	}
	if err != nil {
		return err
	}
	rules, err := gate.NewRules(e.config.Rules.CommitSettings(), e.ledger)
	if err != nil {
		return err
	}
	e.config.Rules = rules
	return nil
}

// needsUngatedActivation reports whether the commit's gate settings must be recorded in the ledger as the active ones.
// The caller has already found that no approval must be requested for them.
func (e *Executor) needsUngatedActivation(options SettingsOptions) bool {
	active := e.ledger.ActiveSettings()
	if active == nil {
		return true
	}
	// Detect an obsolete request, which is one for a settings change that has since been reverted. Activating the
	// unchanged settings again closes that request.
	history := e.ledger.History(ledger.SettingsSubject)
	hasObsoleteRequest := history.LastRequest.IsAfter(history.Last) &&
		(history.LastRequest.Op == e.config.Template.Op || !slices.Contains(options.OpNames, history.LastRequest.Op))
	return options.CanActivate &&
		(!e.config.Rules.AreSettingsActive() || hasObsoleteRequest || active.Project != options.Project)
}

// buildSettingsPlans returns the commit's change to the gate settings as a slice of one plan. It returns nil if the
// change needs no approval, or if this run may not activate settings.
func (e *Executor) buildSettingsPlans(ctx context.Context) ([]gate.GatedPlan, error) {
	rules := e.config.Rules
	plan, needsApproval := rules.GetSettingsChange()
	if !needsApproval || !e.settings.canActivate {
		return nil, nil
	}
	authors, err := e.config.Approvals.FindAuthors(ctx, e.ledger, rules, ledger.SettingsSubject)
	return []gate.GatedPlan{rules.NewGatedPlan(plan, ledger.History{}, authors)}, err
}

// takeSettingsPlans returns the result of buildSettingsPlans, and marks the settings change as requested. The caller
// must include the returned plans in an approval request.
func (e *Executor) takeSettingsPlans(ctx context.Context) ([]gate.GatedPlan, error) {
	plans, err := e.buildSettingsPlans(ctx)
	e.settings.isRequested = err == nil
	return plans, err
}

// RequestSettingsChange requests an approval of the commit's change to the gate settings, unless a wave of the run has
// already requested it. Call it at the end of the run, even after a failure, since the new settings may be the fix for
// that failure.
func (e *Executor) RequestSettingsChange(ctx context.Context) error {
	if e.settings.isRequested || e.summary.IsSuperseded || ctx.Err() != nil {
		return nil //nolint:nilerr // The run reports its own cancellation.
	}
	plans, err := e.takeSettingsPlans(ctx)
	if err != nil || len(plans) == 0 {
		return err
	}
	_, err = e.requestApproval(ctx, e.config.Gate.Name, plans, 0)
	return err
}

// ResetApprovers activates the commit's approval settings and signers without an approval, and records reason.
// The active gates and policy stay as they are. project is the directory of the commit's sluice.yml.
func (e *Executor) ResetApprovers(ctx context.Context, project, reason string) error {
	record := e.newSettingsRecord(project)
	if active := e.ledger.ActiveSettings(); active != nil {
		// Keep the commit of the active settings, because the policy's rule files are read from that commit, and the
		// policy must not change.
		record.Commit, record.Settings = active.Commit, e.config.Rules.MergeCommitApprovers()
	}
	record.Gate, record.Reason = ledger.BreakGlass, reason
	return e.updateLedger(ctx, ledger.Append(record))
}

func (e *Executor) newSettingsRecord(project string) ledger.Record {
	record := e.newRecord(ledger.SettingsActivated)
	record.Subject, record.Operation, record.Intent = ledger.SettingsSubject, ledger.OperationSettings, ""
	record.Settings, record.Project = e.config.Rules.CommitSettings(), project
	return record
}
