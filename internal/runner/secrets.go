package runner

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/sluice-ci/sluice/internal/changeset"
	"github.com/sluice-ci/sluice/internal/engine"
	"github.com/sluice-ci/sluice/internal/redact"
	"github.com/sluice-ci/sluice/internal/runner/disclosure"
	"github.com/sluice-ci/sluice/ops/spec"
)

// redactionState is what a run knows about the secrets in one root's text, apart from the session's masks.
type redactionState struct {
	// hasUnknownSecrets means that the text may hold another root's secrets, which could not be read.
	hasUnknownSecrets bool
	// hasUnknownPriorSecret means that a value before a change may be a secret that no state has any more.
	hasUnknownPriorSecret bool
	// readsSensitiveOutput means that a remote state which the root reads, directly or through an upstream root, has or
	// may have a sensitive output.
	readsSensitiveOutput bool
	// withholdsRemovedValues means that a value which the plan removes may be a former value of such an output.
	withholdsRemovedValues bool
	possibleSecrets        redact.Masks
	// plan is retained only if its diff must be rendered without values.
	plan       *changeset.Plan
	vocabulary disclosure.Vocabulary
	// notes explain why values are withheld. They are separate from the root's note, which each new status replaces.
	notes []string
}

func (r *redactionState) addNote(note string) {
	if !slices.Contains(r.notes, note) {
		r.notes = append(r.notes, note)
	}
}

func (r *redactionState) mayShowUnmaskedSecret() bool {
	return r.hasUnknownSecrets || r.hasUnknownPriorSecret || r.withholdsRemovedValues
}

// withholdAllValues limits the root's text to attribute names, and adds a note with the reason from format and args.
// Later calls do nothing.
func (r *redactionState) withholdAllValues(format string, args ...any) {
	if !r.hasUnknownSecrets {
		r.hasUnknownSecrets = true
		r.addNote("Values are withheld: " + fmt.Sprintf(format, args...))
	}
}

// getDisclosurePolicy returns the policy that decides how much of the root's text may be shown, based on the Op's level
// of detail and on what is known about the root's secrets.
func (t *Task) getDisclosurePolicy() disclosure.Policy {
	policy := disclosure.Policy{
		Mask:            t.session.Masks.Redact,
		PossibleSecrets: &t.redaction.possibleSecrets,
		Plan:            t.redaction.plan,
		Vocabulary:      t.redaction.vocabulary,
	}
	switch {
	case t.session.Op.Detail == spec.Addresses:
		policy.Level = disclosure.Addresses
	case t.redaction.hasUnknownSecrets:
		policy.Level = disclosure.AttributeNames
	case t.redaction.hasUnknownPriorSecret:
		policy.Level = disclosure.NewValues
	case t.redaction.withholdsRemovedValues:
		policy.Level = disclosure.UpdatedValues
	}
	return policy
}

// maskPlanSecrets adds every known secret that the plan can show to the masks. If other values might be secret too, it
// updates t.redaction so that the report withholds them.
func (t *Task) maskPlanSecrets(ctx context.Context, saved *engine.Plan, changes *changeset.Plan) {
	redaction := &t.redaction
	t.session.Masks.Add(changes.ListSecrets()...)
	upstream := t.maskUpstreamSecrets(ctx)
	t.maskTransitiveSecrets(ctx, upstream)
	reads, err := disclosure.ParseShownReads(saved.JSON)
	if err != nil {
		redaction.withholdAllValues("%v. Upgrade Sluice.", err)
	}
	priorReads, arePriorReadsKnown := t.readPriorStateReads(ctx, saved)
	t.maskStateReadSecrets(ctx, t, upstream, reads, priorReads)
	redaction.possibleSecrets.Add(disclosure.FindReplacedValues(changes, t.getDisclosurePolicy().MaskValues)...)

	readsSecret := redaction.readsSensitiveOutput || slices.ContainsFunc(upstream, upstreamState.hasSensitiveOutput)
	switch {
	case redaction.hasUnknownSecrets:
	case changes.HasPriorValues() && t.mayHoldRotatedSecret(upstream, arePriorReadsKnown):
		redaction.hasUnknownPriorSecret = true
		redaction.addNote("Former values are withheld until this root is applied: one may be a sensitive output " +
			"of an upstream root that has changed since.")
	case readsSecret && disclosure.HasRemovedValues(changes):
		redaction.withholdsRemovedValues = true
		redaction.addNote("Old values that this plan deletes, replaces or makes unknown are withheld, because one " +
			"may be a secret that this root read earlier from another state's sensitive output.")
	}
}

// readPriorStateReads returns the terraform_remote_state data sources in the root's state as it was before planning.
// They hold the values that the last apply read. saved is the new plan. ok is false if the state cannot be read or
// parsed.
func (t *Task) readPriorStateReads(ctx context.Context, saved *engine.Plan) (reads []disclosure.StateRead, ok bool) {
	state, err := t.engineRoot.ReadPreviousState(ctx, saved)
	if err == nil {
		reads, err = disclosure.ParseStoredReads(state)
	}
	return reads, err == nil
}

// mayHoldRotatedSecret reports whether the root's resources may still hold a rotated secret that Sluice cannot mask: an
// old value of a sensitive output in upstream. Normally such a value can be masked, because the root's state stores the
// outputs that the root read. arePriorReadsKnown is whether those stored outputs could be read. But the state does not
// store Terragrunt's inputs or `vars`, and a failed apply overwrites the stored outputs before every resource has the
// new value. In those cases, the function checks the ledger for an upstream output change since the root's last
// successful apply.
func (t *Task) mayHoldRotatedSecret(upstream []upstreamState, arePriorReadsKnown bool) bool {
	l := t.session.Project.Ledger.GetCached()
	history := l.StateHistory(t.Root.State)
	hasOutputVars := slices.ContainsFunc(slices.Collect(maps.Values(t.Root.Vars)), func(variable spec.Var) bool {
		return variable.Root != ""
	})
	hasFailedSince := history.Last.IsAfter(history.LastSuccessful)
	if arePriorReadsKnown && !t.Root.IsTerragruntUnit && !hasOutputVars && !hasFailedSince {
		return false
	}
	mayHaveChanged := func(state upstreamState) bool {
		outputChange := l.StateHistory(state.task.Root.State).LastOutputChange
		return history.LastSuccessful == nil || outputChange.IsAfter(history.LastSuccessful)
	}
	return slices.ContainsFunc(upstream, upstreamState.hasSensitiveOutput) &&
		slices.ContainsFunc(upstream, mayHaveChanged)
}

// maskStateSecrets adds the secrets in the root's current state to the masks, and reports whether it could.
func (t *Task) maskStateSecrets(ctx context.Context) bool {
	engineRoot, err := t.Init(ctx)
	if err != nil || t.areStateSecretsMasked {
		return t.areStateSecretsMasked
	}
	state, err := engineRoot.ShowState(ctx)
	if err != nil {
		return false
	}
	secrets, secretsErr := changeset.ListStateSecrets(state)
	t.session.Masks.Add(secrets...)
	// Also mask the secrets in the state's terraform_remote_state data sources, because a data source that was read
	// during the apply has no values in the plan.
	reads, readsErr := disclosure.ParseShownReads(state)
	if len(reads) > 0 {
		t.maskStateReadSecrets(ctx, t, t.maskUpstreamSecrets(ctx), reads, nil)
	}
	t.areStateSecretsMasked = secretsErr == nil && readsErr == nil
	return t.areStateSecretsMasked
}

// maskFailureSecrets adds to the masks every secret that can still be read after the engine's failure. This is needed
// in addition to the filter for diagnostics, which lets dictionary words through and so would show a secret that
// consists of such words.
func (t *Task) maskFailureSecrets(ctx context.Context, failure *engine.Failure) {
	if t.engineRoot == nil {
		return
	}
	upstream := t.maskUpstreamSecrets(ctx)
	if reads, err := disclosure.ParseShownReads(failure.PlanJSON); err == nil {
		t.maskStateReadSecrets(ctx, t, upstream, reads, nil)
	}
	// Take the secrets from the failed plan's JSON, which includes the state. If that fails, read the state itself.
	if secrets, err := changeset.ListPlanSecrets(failure.PlanJSON); err == nil {
		t.session.Masks.Add(secrets...)
	} else {
		t.maskStateSecrets(ctx)
	}
}
