package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/sluice-ci/sluice/internal/engine/choudoufu"
	"github.com/sluice-ci/sluice/internal/textutil"
)

// PlanOptions are the settings of one plan.
type PlanOptions struct {
	// LockTimeout is how long to wait for the state lock. If it is zero, the plan takes no lock.
	LockTimeout time.Duration
	// Vars override the var files and [Target.Vars].
	Vars map[string]json.RawMessage
	Intent
	// AllowSetCommands lets a live root use live-plan-set and live-wave-apply. Set it only if no other [Engine] will
	// apply the plan.
	AllowSetCommands bool
	// IncludeAdoptionList sets [Plan.AdoptionList] for a live root.
	IncludeAdoptionList bool
}

// Plan is a plan file with its text and JSON forms. It is valid until [Engine.Close].
type Plan struct {
	Changed bool
	// Mocked is set if Terragrunt used mock outputs instead of real ones. Such a plan cannot be applied.
	// The mocks of a dependency that is disabled, or whose outputs are skipped, count as its real values.
	Mocked bool
	// Text is the engine's diff and warnings, unredacted.
	Text string
	// JSON is the output of show -json, or nil if the plan has no changes.
	JSON []byte
	// FailedChecks has an entry for each failed assertion or data source of a check block, even without changes.
	FailedChecks []Diagnostic
	// AdoptionList is set only for a live root, with [PlanOptions.IncludeAdoptionList].
	AdoptionList *choudoufu.AdoptionList

	// set is nil unless live-plan-set made the plan.
	set *planSet
	// root is the root that may apply the plan, or nil once an apply has started.
	root     *Root
	path     string
	vars     map[string]json.RawMessage
	varFiles []string
}

// Plan runs the engine's plan command and returns the saved plan. If the plan has errors or is incomplete, the error is
// a [Failure]. The error for a unit that Terragrunt excludes wraps [ErrExcluded].
func (r *Root) Plan(ctx context.Context, options PlanOptions) (*Plan, error) {
	if err := r.checkLocalExecution(ctx); err != nil {
		return nil, err
	}
	plan, err := r.newPlan(options.Vars)
	if err != nil {
		return nil, err
	}
	unit, err := r.renderUnit(ctx)
	if err != nil {
		return nil, err
	}
	if err := r.checkExclusion(unit, options.Intent); err != nil {
		return nil, err
	}
	// Check for mock outputs before planning. A later check could miss a mock that the plan used, because the
	// dependency could have been applied in the meantime.
	if plan.Mocked, err = r.usesMergedMocks(ctx, unit); err != nil {
		return nil, err
	}
	if r.canUsePlanSet(ctx, plan, options) {
		return r.createPlanSet(ctx, plan)
	}
	if options.IncludeAdoptionList && r.IsLive() {
		// Run live-plan to get the adoption list. If it finds changes, continue with a normal plan, because live-plan
		// lists no actions and marks no sensitive values.
		plan.AdoptionList, plan.Changed, err = r.SurveyLiveSystem(ctx, options)
		if err != nil || !plan.Changed {
			return plan, err
		}
	}
	if err := r.createPlanFile(ctx, plan, unit, options); err != nil {
		return nil, err
	}
	return plan, nil
}

// newPlan returns a Plan whose plan file is still empty. Its var files hold the root's variables, overridden by vars.
func (r *Root) newPlan(vars map[string]json.RawMessage) (*Plan, error) {
	path, err := r.engine.writePrivateFile("*.tfplan", nil)
	if err != nil {
		return nil, err
	}
	varFiles, err := r.prepareVarFiles(vars)
	return &Plan{root: r, path: path, vars: vars, varFiles: varFiles}, err
}

// createPlanFile runs the plan command, and fills plan from its output.
func (r *Root) createPlanFile(ctx context.Context, plan *Plan, unit renderedUnit, options PlanOptions) error {
	args := append(buildPlanArgs(plan.path, options.LockTimeout), options.buildArgs()...)
	result, err := r.runPlan(ctx, plan, args)
	plan.Mocked = plan.Mocked || r.usedPlaceholderMocks(ctx, unit, result)
	if failure, isFailure := errors.AsType[*Failure](err); isFailure {
		failure.PlanJSON = r.showErroredPlan(ctx, plan, result.requestedTypes)
	}
	if err != nil {
		return err
	}
	if err := r.readPlanResult(ctx, plan, result); err != nil || !plan.Changed {
		return err
	}
	return checkPlanComplete(plan.JSON, result, options.IsPartial())
}

// runPlan runs the plan command in args with text output, because the text contains the diff. If the command fails and
// wrote no JSON events, runPlan normally runs it again with -json to get structured diagnostics, and returns the second
// result.
//
// The first run does not use -json, because the diff would then need an extra show command, which loads every provider
// schema. A release with -json-into writes text and events in one run.
func (r *Root) runPlan(ctx context.Context, plan *Plan, args []string) (commandResult, error) {
	cmd := r.newCommand(args)
	cmd.plan = plan
	cmd.needsText = true
	result, err := r.runCommand(ctx, "plan", cmd)
	failure, isFailure := errors.AsType[*Failure](err)
	if !isFailure || result.format != textOutput || r.IsLive() || ctx.Err() != nil || failure.MissingUpstream {
		return result, err
	}
	// Do not plan again if the state is locked. The second plan would wait for the lock again, and its JSON diagnostic
	// would add no information.
	if _, isLocked := failure.FindLock(); isLocked {
		return result, err
	}
	cmd.needsText = false
	return r.runCommand(ctx, "plan", cmd)
}

// readPlanResult sets the fields Changed, Text, JSON and FailedChecks of plan from result, the output of its plan
// command. It runs show only if it needs JSON or a diff that result does not contain.
func (r *Root) readPlanResult(ctx context.Context, plan *Plan, result commandResult) (err error) {
	// For a unit, also look for changes in the events, because Terragrunt does not always forward the engine's exit
	// code.
	plan.Changed = result.hasChanges || r.target.Terragrunt && result.events.hasChanges()
	warnings := result.events.getDiagnostics()
	if result.format == textOutput {
		warnings = parseTextDiagnostics(string(result.stdout))
	}
	mayHaveFailedChecks := hasCheckWarning(warnings, result.stdout)
	var planJSON []byte
	if plan.Changed && result.format == eventOutput {
		planJSON, plan.Text, err = r.showPlanAndText(ctx, plan, result.requestedTypes)
	} else if plan.Changed || mayHaveFailedChecks {
		planJSON, err = r.showPlan(ctx, plan, result.requestedTypes)
	}
	if result.format == eventOutput {
		plan.Text = cmp.Or(plan.Text, "No changes.\n") + formatDiagnostics(warnings)
	} else {
		plan.Text = extractPlanText(string(result.stdout))
	}
	if plan.Changed {
		plan.JSON = planJSON
	}
	if mayHaveFailedChecks {
		plan.FailedChecks = findFailedChecks(warnings, planJSON)
	}
	return err
}

// checkPlanComplete returns a [Failure] if planJSON marks the plan as errored, or marks it as incomplete and
// allowPartial is false. The Failure contains the output in planResult.
func checkPlanComplete(planJSON []byte, planResult commandResult, allowPartial bool) error {
	// Complete defaults to true, because OpenTofu omits that field.
	status := struct{ Errored, Complete bool }{Complete: true}
	if err := json.Unmarshal(planJSON, &status); err != nil {
		return &Failure{Command: "show", reason: reasonInvalidJSON}
	}
	if status.Errored || !status.Complete && !allowPartial {
		return newFailureWithSummary("plan", planResult.formatText(),
			"the plan is errored or incomplete; remove any -target from TF_CLI_ARGS or extra_arguments")
	}
	return nil
}

var (
	diffStartPattern = textutil.LazyPattern(`(?m)^(Note: Objects have changed outside|No changes\.|` +
		`Changes to Outputs:|(OpenTofu|Terraform) (used the selected providers|` +
		`will perform the following actions|will invoke the following))`)
	lockReleasePattern = textutil.LazyPattern(`(?m)^Releasing state lock\..*\n?`)
)

// extractPlanText returns the diff and the warnings in stdout, without the progress messages about refreshing and
// locking.
func extractPlanText(stdout string) string {
	if match := diffStartPattern().FindStringIndex(stdout); match != nil {
		stdout = stdout[match[0]:]
	}
	return strings.TrimSpace(lockReleasePattern().ReplaceAllString(stdout, "")) + "\n"
}
