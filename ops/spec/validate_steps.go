package spec

import (
	"fmt"
	"slices"
)

const maxRetries = 10

// builtInRunOutputs are the names of the CI step outputs that every "sluice run" sets.
var builtInRunOutputs = []string{"status", "op", "gated", "gate", "approve", "notice"}

// stepValidator checks the steps of an Op in order, so that a step can reference only earlier steps.
type stepValidator struct {
	*validator
	op Op
	// kindsByID has the kind of each earlier step that has an ID.
	kindsByID map[string]StepKind
	// isApplied is the set of plan files that an earlier step applies.
	isApplied map[Ref]bool
	// gateKeys maps a plan file to the key path of the gate entry that references it.
	gateKeys map[Ref]string
}

func formatStepKey(opKey string, phaseIndex, stepIndex int) string {
	return fmt.Sprintf("%s.phases.%d.steps.%d", opKey, phaseIndex, stepIndex)
}

// checkSteps checks the phases, outcomes and profiles of op, if its kind is steps.
func (v *validator) checkSteps(opKey string, op Op) {
	if op.Kind != Steps {
		return
	}
	if len(op.ListSteps()) == 0 {
		v.addProblem(opKey+".phases", "is missing; define at least one phase with steps")
	}
	steps := stepValidator{
		validator: v, op: op, kindsByID: map[string]StepKind{}, isApplied: map[Ref]bool{}, gateKeys: map[Ref]string{},
	}
	for i, phase := range op.Phases {
		v.checkRequired(joinIndex(opKey+".phases", i)+".name", phase.Name)
		for j, step := range phase.Steps {
			steps.checkStep(formatStepKey(opKey, i, j), step)
		}
	}
	for _, planFile := range listSortedKeys(steps.gateKeys) {
		if !steps.isApplied[planFile] {
			v.addProblem(steps.gateKeys[planFile],
				"no later step applies %s, so its approval would never be consumed; add an apply step", planFile)
		}
	}
	for _, name := range listSortedKeys(op.Outcomes) {
		steps.checkOutcome(opKey+".outcomes."+name, name, op.Outcomes[name])
	}
	for _, name := range listSortedKeys(op.Profiles) {
		v.checkProfile(opKey+".profiles."+name, op.Profiles[name])
	}
}

func (v *validator) checkProfile(key string, profile Profile) {
	v.checkDuration(key+".timeout", profile.Timeout)
	v.checkDuration(key+".backoff", profile.Backoff)
	if profile.Retries < 0 || profile.Retries > maxRetries {
		v.addProblem(key+".retries", "is out of range; it must be from 0 to %d", maxRetries)
	}
}

// checkStep checks step against the earlier steps, and then records its ID and the plan files that it gates or applies,
// for the checks of later steps.
func (v stepValidator) checkStep(key string, step OpStep) {
	kind := step.GetKind()
	switch kind {
	case "":
		v.addProblem(key,
			"the step has no action or has several; "+
				"give it exactly one of init, plan, show, gate, apply, run, live_plan, live_ls and live_check")
	case ShowKind:
		v.checkPlanFileReference(key+".show", step.Show, kind)
	case GateKind:
		for i, planFile := range step.Gate {
			v.gateKeys[planFile] = joinIndex(key+".gate", i)
			v.checkPlanFileReference(v.gateKeys[planFile], planFile, kind)
		}
	case ApplyKind:
		v.checkPlanFileReference(key+".apply", step.Apply, kind)
		v.isApplied[step.Apply] = true
	case RunKind:
		v.checkMultiline(key+".run", step.Run)
	default:
		v.checkSingleLine(key+"."+string(kind), step.GetRoot())
	}
	if step.Inputs != nil && kind != RunKind {
		v.addProblem(key+".inputs", "is valid only in a run step; remove it from this step")
	}
	for _, name := range listSortedKeys(step.Inputs) {
		v.checkFormat(key+".inputs."+name, name, variableNameFormat)
		v.checkTextReference(key+".inputs."+name, step.Inputs[name])
	}
	v.checkStepProfile(key+".profile", step)
	if step.ID != "" {
		v.checkFormat(key+".id", step.ID, identifierFormat)
		if v.kindsByID[step.ID] != "" {
			v.addProblem(key+".id", "an earlier step has the id %q; choose a unique id", step.ID)
		}
		v.kindsByID[step.ID] = kind
	}
}

// checkStepProfile requires the profile of step, if it has one, to exist. The profile of an apply or gate step must
// have no retries.
func (v stepValidator) checkStepProfile(key string, step OpStep) {
	if step.Profile == "" {
		return
	}
	profiles := v.op.GetProfiles()
	kind := step.GetKind()
	switch profile, exists := profiles[step.Profile]; {
	case !exists:
		suggestion := SuggestName(step.Profile, listSortedKeys(profiles))
		v.addProblem(key, "no profile is named %q; %s", step.Profile, suggestion)
	case profile.Retries > 0 && (kind == ApplyKind || kind == GateKind):
		v.addProblem(key, "profile %q has retries, but %s steps are never retried; use a profile with only a timeout",
			step.Profile, kind)
	}
}

// checkPlanFileReference records a problem at key unless ref is the "file" output of an earlier plan step. stepKind is
// the kind of the step that contains ref. Only a show step may reference a plan that has been applied.
func (v stepValidator) checkPlanFileReference(key string, ref Ref, stepKind StepKind) {
	lintRulePrefix := ""
	if stepKind == ApplyKind {
		lintRulePrefix = "TF101: "
	}
	id, output := ref.Split()
	switch {
	case v.kindsByID[id] != PlanKind || output != FileOutput:
		v.addProblem(key, "%s%q is not an earlier plan step's file; give that step an id, and write ID.file",
			lintRulePrefix, ref)
	case v.isApplied[ref] && stepKind != ShowKind:
		v.addProblem(key, "%san earlier step already applies %s; add another plan step", lintRulePrefix, ref)
	}
}

// checkTextReference reports whether ref names a text output of an earlier step. If not, it records a problem at key.
// Every output except a plan file is text.
func (v stepValidator) checkTextReference(key string, ref Ref) bool {
	id, output := ref.Split()
	kind := v.kindsByID[id]
	switch outputs := outputsByStepKind[kind]; {
	case kind == "":
		v.addProblem(key, "no earlier step has the id %q; %s", id, SuggestName(id, listSortedKeys(v.kindsByID)))
	case !slices.Contains(outputs, output):
		v.addProblem(key, "%s steps have no output %q; %s", kind, output, SuggestName(output, outputs))
	case output == FileOutput:
		v.addProblem(key,
			"refers to a plan file, which is only for show, gate and apply steps; "+
				"to pass the plan to a script, use the output %s.json", id)
	default:
		return true
	}
	return false
}

// checkOutcome checks the outcome called name, which publishes the step output ref. It rejects the name of a built-in
// output, and a JSON output, which can contain secrets.
func (v stepValidator) checkOutcome(key, name string, ref Ref) {
	v.checkFormat(key, name, variableNameFormat)
	if slices.Contains(builtInRunOutputs, name) {
		v.addProblem(key, "%q is a built-in output of every run; choose another name", name)
	}
	isValid := v.checkTextReference(key, ref)
	if _, output := ref.Split(); isValid && output == JSONOutput {
		v.addProblem(key, "%s can contain secrets, so it cannot be published; use another output", ref)
	}
}
