package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/sluice-ci/sluice/internal/changeset"
	"github.com/sluice-ci/sluice/internal/engine"
	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/internal/report"
	"github.com/sluice-ci/sluice/internal/roots"
	"github.com/sluice-ci/sluice/internal/runner/disclosure"
	"github.com/sluice-ci/sluice/ops/result"
	"github.com/sluice-ci/sluice/ops/spec"
)

// maxListedDestroys limits the size of an approval request's record. The counts cover the other addresses.
const maxListedDestroys = 100

// PlanState is the outcome of planning a root.
type PlanState int

// The outcomes of planning.
const (
	// PlanFailed includes a plan that was cancelled.
	PlanFailed PlanState = iota
	PlanUnchanged
	PlanChanged
	// PlanExcluded is a Terragrunt unit whose configuration excludes it from the command.
	PlanExcluded
	// PlanDeferred is a preview that needs outputs which an upstream root does not have yet.
	PlanDeferred
)

// Plan is the result of planning one root.
type Plan struct {
	State PlanState
	// Saved is the engine's plan file. It is nil if the engine made none.
	Saved  *engine.Plan
	Counts changeset.Counts
	// Digest is "" for a watch, and for a plan that used mock outputs.
	Digest string
	// Request is the plan's entry in an approval request. It is set only if the session can apply.
	Request ledger.Planned
	// DeniedBy lists the rules of the checks that deny the plan.
	DeniedBy []string

	changes []changeset.Change
	// isConsumed means that the plan was passed to the engine to apply.
	isConsumed bool
}

// IsComplete reports whether the engine made a plan and the checks ran.
func (p *Plan) IsComplete() bool { return p.State == PlanChanged || p.State == PlanUnchanged }

// MarkIfExcluded reports whether the root's configuration excludes it from the session's command, and if so
// sets its plan and its status.
func (t *Task) MarkIfExcluded() bool {
	reason := t.Root.Exclusion.Apply
	if t.session.Intent.Destroy {
		reason = t.Root.Exclusion.Destroy
	}
	if reason != "" {
		t.markExcluded(reason)
	}
	return reason != ""
}

func (t *Task) markExcluded(reason string) {
	t.Plan = &Plan{State: PlanExcluded}
	t.SetStatus(result.RootExcluded, "Not planned: "+reason+".")
}

// planAndLog plans the root, sets t.Plan and logs the result. It records a failure in the root's report instead of
// returning it.
func (t *Task) planAndLog(ctx context.Context) {
	if t.MarkIfExcluded() {
		t.LogStatus()
		return
	}
	defer t.MarkStateInUse()()
	// Clear the failure of an earlier attempt, because a root can be planned more than once.
	t.engineFailure = nil
	switch err := t.CreatePlan(ctx); {
	case err == nil:
		// Do not log the plan for "sluice plan", because that command prints the plan as its result.
		if t.session.Purpose != ForManualApply {
			t.LogPlan()
		}
	case errors.Is(err, engine.ErrExcluded):
		t.markExcluded(err.Error())
		t.LogStatus()
	case t.session.Purpose == ForPreview && t.isMissingUpstreamOutput(err):
		t.Plan.State = PlanDeferred
		t.SetStatus(result.RootDeferred, fmt.Sprintf(
			"This root needs outputs that %s does not have yet, and is planned after the merge.",
			strings.Join(t.Root.DependsOn, " or ")))
		t.LogStatus()
	default:
		t.FailAndLog(ctx, err)
	}
}

// isMissingUpstreamOutput reports whether the only cause of planErr is missing outputs that the apply of an upstream
// root will supply.
func (t *Task) isMissingUpstreamOutput(planErr error) bool {
	if len(t.Root.DependsOn) == 0 {
		return false
	}
	if errors.Is(planErr, errNoOutput) {
		return true
	}
	failure, isEngineFailure := errors.AsType[*engine.Failure](planErr)
	return isEngineFailure && failure.MissingUpstream &&
		!slices.ContainsFunc(failure.MissingOutputs, t.isOutputUndeclared)
}

// isOutputUndeclared reports whether this root reads the outputs of other roots, and none of those roots declares
// output.
func (t *Task) isOutputUndeclared(output string) bool {
	sources := t.Source.Snapshot.ListOutputSources(t.Root.Name)
	mayDeclare := func(source *roots.Root) bool { return !source.LacksOutput(output) }
	return len(sources) > 0 && !slices.ContainsFunc(sources, mayDeclare)
}

// CreatePlan initializes and plans the root, and sets t.Plan. It logs nothing.
func (t *Task) CreatePlan(ctx context.Context) error {
	s := t.session
	t.Plan = &Plan{}
	if err := t.CheckSettings(ctx); err != nil {
		return err
	}
	engineRoot, err := t.Init(ctx)
	if err != nil {
		return err
	}
	if err := t.checkStateIsDurable(); err != nil {
		return err
	}
	if err := t.checkEstateReads(ctx); err != nil {
		return err
	}
	options := engine.PlanOptions{
		LockTimeout:         s.Op.LockTimeout,
		Intent:              s.Intent,
		IncludeAdoptionList: t.IncludeAdoptions || s.Purpose == ForWatch,
		AllowSetCommands:    s.Purpose == ForApply && !t.IncludeAdoptions,
	}
	if options.Vars, err = t.ResolveVars(ctx); err != nil {
		return err
	}
	start := time.Now()
	saved, err := engineRoot.Plan(ctx, options)
	if err != nil {
		return err
	}
	if s.Purpose.canApply() {
		t.files.external = t.Source.workdirFactory.FindExternalFiles(saved.JSON, start)
	}
	return t.AnalyzePlan(ctx, saved)
}

// AnalyzePlan sets t.Plan from the engine's plan: it masks the secrets, computes the digest and runs the checks.
func (t *Task) AnalyzePlan(ctx context.Context, saved *engine.Plan) error {
	// Release the plan's JSON on return, because it is large, contains secrets and is not read again.
	defer func() { saved.JSON = nil }()
	t.Plan = &Plan{Saved: saved}
	t.report.UsesMockOutputs = saved.Mocked
	if saved.Mocked && t.session.Purpose != ForPreview {
		return fmt.Errorf("root %q: a dependency has no outputs yet, and a plan made from mock outputs "+
			"is only a preview; apply the dependency first", t.Root.Name)
	}
	changes, err := t.parseChanges(ctx, saved)
	if err != nil {
		return err
	}
	t.setFailedChecks(saved.FailedChecks)
	if err := t.writePlanJSON(saved); err != nil {
		return err
	}
	hasChanges := t.summarizeChanges(saved, changes)
	if t.reportAdoptions(saved.AdoptionList) {
		hasChanges = true
	}
	if !hasChanges {
		t.Plan.State = PlanUnchanged
		return nil
	}
	if !t.IncludeAdoptions {
		if err := t.runChecks(ctx, saved.JSON); err != nil {
			return err
		}
	}
	t.Plan.State = PlanChanged
	return nil
}

// parseChanges returns the parsed changes of saved, and masks the secrets that the root's report could show. It returns
// nil for a plan without changes. If the plan only reads the data sources of check blocks, it sets saved.Changed to
// false and returns nil too.
func (t *Task) parseChanges(ctx context.Context, saved *engine.Plan) (*changeset.Plan, error) {
	if !saved.Changed {
		if len(saved.FailedChecks) > 0 {
			t.maskUpstreamSecrets(ctx)
			t.maskStateSecrets(ctx)
		}
		return nil, nil
	}
	changes, err := changeset.Parse(saved.JSON)
	if err != nil {
		return nil, err
	}
	t.maskPlanSecrets(ctx, saved, changes)
	if changes.OnlyReadsChecks() {
		saved.Changed = false
		return nil, nil
	}
	return changes, nil
}

// writePlanJSON writes the JSON of saved to t.PlanJSONFile, if that is set. Sluice does not request the JSON of a plan
// without changes from the engine, so for such a plan it writes a document with no resource changes.
func (t *Task) writePlanJSON(saved *engine.Plan) error {
	if t.PlanJSONFile == "" {
		return nil
	}
	document := saved.JSON
	if document == nil {
		document = []byte(`{"format_version":"1.2","resource_changes":[]}`)
	}
	return os.WriteFile(t.PlanJSONFile, document, 0o600)
}

// summarizeChanges sets the counts, the diff and the digest of the task's plan and report, and reports whether the plan
// has changes. For a watch, it first removes the changes that the Op's ignore rules match.
func (t *Task) summarizeChanges(saved *engine.Plan, changes *changeset.Plan) (hasChanges bool) {
	s := t.session
	text, hasChanges := saved.Text, saved.Changed
	if s.Purpose == ForWatch {
		ignoreRules := slices.DeleteFunc(slices.Clone(s.Op.Ignore), func(rule spec.Ignore) bool {
			return !spec.MatchOrAll(rule.Roots, t.Root.Name)
		})
		changes = changes.ApplyIgnoreRules(ignoreRules)
		if len(ignoreRules) > 0 {
			// Render the diff from the filtered changes, because the engine's text includes the ignored values and
			// would change whenever they do.
			text = report.ConvertPlan(t.Root.Name, changes, s.Masks).Text
		}
		hasChanges = !changes.CountChanges().IsZero()
		t.report.HasDrift = changes.HasDrift()
	}
	if hasChanges && t.getDisclosurePolicy().Level != disclosure.AllValues {
		t.redaction.plan = changes
	}
	t.Plan.Counts, t.Plan.changes = changes.CountChanges(), changes.ListChanges()
	t.report.Status, t.report.Counts, t.report.Changes = result.RootUnchanged, t.Plan.Counts, t.Plan.changes
	if hasChanges {
		t.report.Status, t.report.Text = result.RootChanged, text
	}
	if !saved.Mocked && s.Purpose != ForWatch {
		t.computeDigest(changes)
	}
	return hasChanges
}

// computeDigest sets the plan's digest and, if the session can apply, its entry in an approval request.
func (t *Task) computeDigest(changes *changeset.Plan) {
	binding := t.buildBinding()
	t.Plan.Digest = changes.ComputeDigest(binding)
	t.report.Digest, t.report.Unstable = t.Plan.Digest, changes.ListMatchedUnstable(binding)
	if t.session.Purpose.canApply() {
		t.Plan.Request = t.buildRequestEntry(changes, binding)
	}
}

// buildRequestEntry returns the description of the plan that an approval request stores.
func (t *Task) buildRequestEntry(changes *changeset.Plan, binding changeset.Binding) ledger.Planned {
	request := ledger.Planned{
		Name:     t.Root.Name,
		Dir:      t.Root.Dir,
		Subject:  ledger.StateSubject(t.Root.State),
		Digest:   t.Plan.Digest,
		Changes:  t.Plan.Counts,
		Unstable: t.report.Unstable,
	}
	policy := t.getDisclosurePolicy()
	// Omit the attribute hashes if a value may be an unmasked secret, because even a short hash helps to guess the
	// secret.
	if !t.redaction.mayShowUnmaskedSecret() {
		request.AttributeHashes = changes.HashAttributes(binding, policy.MaskValues)
	}
	for _, change := range t.Plan.changes {
		if change.Action.IsDestructive() && len(request.Destroys) < maxListedDestroys {
			request.Destroys = append(request.Destroys, policy.MaskAddress(change.Address))
		}
	}
	return request
}

// buildBinding returns the values that the plan's digest covers in addition to its changes.
func (t *Task) buildBinding() changeset.Binding {
	s, root := t.session, t.Root
	config := s.Project.Spec
	intent := cmp.Or(s.Intent.String(), string(spec.Apply))
	if t.IsRemoved() {
		// Give a removed root a different digest, so that an approval to destroy it becomes invalid if the root is
		// restored.
		intent += ", removed"
	}
	return changeset.Binding{
		Root:      root.Name,
		Intent:    intent,
		Engine:    string(config.GetBinary()),
		Version:   s.engine.Version(),
		Backend:   cmp.Or(t.location, root.State),
		Workspace: root.Workspace,
		Inputs:    root.ComputeInputDigest(),
		Modules:   t.engineRoot.ModulesDigest,
		Providers: t.engineRoot.Providers,
		Unstable:  s.Rules.FilterUnstableAttributes(root.Dir, root.Unstable),
		HasUnmarkedSecrets: len(root.DependsOn)+len(config.Mask.Patterns)+len(config.Mask.Variables) > 0 ||
			root.HasExternalStateReads() || root.HasExternalDependency(),
	}
}

// runChecks evaluates the session's checks on planJSON. It adds their findings to the root's report, and the rules that
// deny the plan to t.Plan.DeniedBy.
func (t *Task) runChecks(ctx context.Context, planJSON []byte) error {
	for _, check := range t.session.Checks {
		findings, err := check.Evaluate(ctx, planJSON)
		if err != nil && t.getDisclosurePolicy().Level != disclosure.AllValues {
			// Withhold the values in the error, because a rule's runtime error can quote any value of the plan.
			return errors.New(disclosure.WithholdValues(t.session.Masks.Redact(err.Error()), nil))
		}
		if err != nil {
			return err
		}
		for _, finding := range findings {
			if finding.IsDenial && !slices.Contains(t.Plan.DeniedBy, finding.Rule) {
				t.Plan.DeniedBy = append(t.Plan.DeniedBy, finding.Rule)
			}
			if !slices.Contains(t.report.Findings, finding) {
				t.report.Findings = append(t.report.Findings, finding)
			}
		}
	}
	return nil
}
