package spec

import (
	"slices"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
)

const (
	// maxOpNameLength limits an Op's name, to leave room for the suffixes of job names and commit status contexts.
	maxOpNameLength = 48
	// maxShards is GitLab's limit on parallel jobs, which is the lowest of the three forges.
	maxShards = 200
)

func (v *validator) checkOp(name string, op Op) {
	key := "ops." + name
	v.checkFormat(key, name, opNameFormat)
	if len(name) > maxOpNameLength {
		v.addProblem(key, "the name is longer than %d characters; give the Op a shorter name", maxOpNameLength)
	}
	if op.Kind == "" {
		v.addProblem(key+".kind", "is missing; use one of %s", strings.Join(op.Kind.Values(), ", "))
	}
	v.checkEnum(key+".kind", op.Kind)
	v.checkEnum(key+".finding", op.Finding)
	v.checkEnum(key+".detail", op.Detail)
	v.checkGlobs(key+".roots", op.Roots)
	if op.Kind == Audit && op.Roots != nil {
		v.addProblem(key+".roots", "is not valid in this Op, because an audit covers the whole ledger; remove roots")
	}
	v.checkGateSettings(key, op)
	if op.Shards < 0 || op.Shards > maxShards {
		v.addProblem(key+".shards", "is out of range; it must be from 1 to %d", maxShards)
	}
	for i, ignore := range op.Ignore {
		ignoreKey := joinIndex(key+".ignore", i)
		v.checkGlobs(ignoreKey+".roots", ignore.Roots)
		v.checkRequired(ignoreKey+".address", ignore.Address)
	}
	v.checkDuration(key+".lock_timeout", op.LockTimeout)
	v.checkKeysAllowedForKind(key, op)
	v.checkTrigger(key+".trigger", op)
	v.checkFinding(key, op.withDefaults(name))
	v.checkJobSettings(key, op)
	v.checkSteps(key, op)
	v.checkChoudoufuFeatures(key, op)
	v.checkHooks(key, op)
	v.checkDependencies(key+".depends", name, op)
	v.checkRollout(key, op)
}

func (v *validator) checkGateSettings(opKey string, op Op) {
	v.checkEnum(opKey+".gate", op.Gate)
	if op.GateName != "" {
		v.checkFormat(opKey+".gate_name", op.GateName, opNameFormat)
	}
	if slices.Contains([]string{PolicyGate, ManualGate, UnlockGate}, op.GateName) {
		v.addProblem(opKey+".gate_name", "%q is the name of a built-in gate; choose another name", op.GateName)
	}
	v.checkMultiline(opKey+".gate_description", op.GateDescription)
	v.checkDuration(opKey+".gate_timeout", op.GateTimeout)
}

// checkKeysAllowedForKind rejects each key that is set but that an Op of this kind would ignore.
func (v *validator) checkKeysAllowedForKind(opKey string, op Op) {
	if !slices.Contains(op.Kind.Values(), string(op.Kind)) {
		return
	}
	const (
		gatedOp    = "an Op that applies changes"
		planningOp = "an Op of kind plan or watch"
		stepsOp    = "an Op of kind steps"
	)
	isGated := op.IsGated()
	isPlanOrWatch := op.Kind == Plan || op.Kind == Watch
	isSteps := op.Kind == Steps
	requiresApproval := op.Kind == Destroy || op.Kind == Adopt
	for _, rule := range []struct {
		key              string
		isSet, isAllowed bool
		// validOp describes an Op that accepts the key.
		validOp string
	}{
		{
			"gate", op.Gate != "", isGated && (!requiresApproval || op.Gate == Always),
			"an Op of kind apply: a destroy or an adoption always waits for approval",
		},
		{"gate_name", op.GateName != "", isGated, gatedOp},
		{"gate_timeout", op.GateTimeout != 0, isGated, gatedOp},
		{"gate_description", op.GateDescription != "", isGated, gatedOp},
		{"environment", op.Environment != "", isGated, gatedOp},
		{"lock_timeout", op.LockTimeout != 0, isGated, gatedOp},
		{"compensate", op.Compensate != nil, isGated, gatedOp},
		{"shards", op.Shards != 0, isPlanOrWatch, planningOp},
		{"finding", op.Finding != "" && op.Finding != FindingReport, isPlanOrWatch, planningOp},
		{
			"trigger.pull_request", op.Trigger.PullRequest != nil, isPlanOrWatch || isSteps && !isGated,
			"an Op that applies nothing",
		},
		{
			"trigger", op.Trigger.Push != nil || op.Trigger.Schedule != "", op.Kind != Destroy,
			"another Op: a destroy can only be started manually",
		},
		{"ignore", op.Ignore != nil, op.Kind == Watch, "an Op of kind watch"},
		{"rollout", op.Rollout != nil, op.Kind == Rollout, "an Op of kind rollout"},
		{"phases", op.Phases != nil, isSteps, stepsOp},
		{"outcomes", op.Outcomes != nil, isSteps, stepsOp},
		{"profiles", op.Profiles != nil, isSteps, stepsOp},
	} {
		if rule.isSet && !rule.isAllowed {
			v.addProblem(opKey+"."+rule.key,
				"is not valid in this Op of kind %s; remove it, or move it to %s", op.Kind, rule.validOp)
		}
	}
}

func (v *validator) checkTrigger(key string, op Op) {
	v.checkRequiredItems(key+".pull_request", op.Trigger.PullRequest)
	v.checkRequiredItems(key+".push", op.Trigger.Push)
	if op.IsGated() && canMatchSeveralBranches(op.Trigger.Push) {
		v.addProblem(key+".push", "can match several branches, but an Op applies from exactly one branch; "+
			"define one Op per branch, each with its own roots")
	}
	if op.Trigger.Schedule != "" {
		v.checkSchedule(key+".schedule", op.Trigger.Schedule)
	}
}

// canMatchSeveralBranches reports whether patterns has more than one entry, or one entry with a wildcard.
func canMatchSeveralBranches(patterns []string) bool {
	return len(patterns) > 1 || len(patterns) == 1 && strings.Contains(patterns[0], "*")
}

// checkSchedule records a problem at key unless expression is a five-field cron expression that matches at least one
// date.
func (v *validator) checkSchedule(key, expression string) {
	// Check the format before calling the cron parser, because the parser accepts syntax that no forge supports, and
	// panics if the expression is only a time zone.
	if len(strings.Fields(expression)) != 5 || strings.ContainsAny(expression, "=@?\n") {
		v.addProblem(key, `%q is not a cron expression of five fields, such as "0 6 * * *"`, expression)
		return
	}
	schedule, err := cron.ParseStandard(expression)
	if err != nil {
		v.addProblem(key, "%q is not a valid cron expression: %v", expression, err)
	} else if schedule.Next(time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)).IsZero() {
		v.addProblem(key, "%q matches no calendar date; check its day and month fields", expression)
	}
}

// checkFinding checks that op's finding mode suits its triggers, and that labels and assignees are set only if op opens
// an issue or a pull request. op must have its defaults applied.
func (v *validator) checkFinding(opKey string, op Op) {
	if op.IsGated() {
		return
	}
	opensThread := op.Finding == FindingIssue || op.Finding == FindingPullRequest
	switch {
	case op.Finding == FindingComment && !op.Trigger.isPullRequestOnly():
		v.addProblem(opKey+".finding", "comment requires pull_request to be the Op's only trigger; use issue or report")
	case opensThread && op.Trigger.PullRequest != nil:
		v.addProblem(opKey+".finding",
			"with finding: %s, the runs of all pull requests would overwrite the same finding; "+
				"use finding: comment", op.Finding)
	}
	if !opensThread && len(op.Labels)+len(op.Assignees) > 0 {
		v.addProblem(opKey, "labels and assignees require finding: issue or finding: pull-request, "+
			"and this Op has neither; set one, or remove labels and assignees")
	}
	v.checkItemFormats(opKey+".assignees", op.Assignees, loginFormat)
}

// checkJobSettings checks the keys that configure the Op's CI job.
func (v *validator) checkJobSettings(opKey string, op Op) {
	v.checkAuth(opKey+".auth", op.Auth)
	v.checkSingleLine(opKey+".environment", op.Environment)
	v.checkSingleLine(opKey+".image", op.Image)
	v.checkDuration(opKey+".timeout", op.Timeout)
	v.checkVariables(opKey+".variables", op.Variables, variableNameFormat)
	v.checkItemFormats(opKey+".pass_env", op.PassEnv, variableNameFormat)
	v.checkRequiredItems(opKey+".runner", op.Runner)
	v.checkScripts(opKey+".before_script", op.BeforeScript)
	for i, step := range op.Setup {
		v.checkSetupStep(joinIndex(opKey+".setup", i), step)
	}
}

func (v *validator) checkSetupStep(key string, step Step) {
	if (step.Uses == "") == (step.Run == "") {
		v.addProblem(key, "the step has both uses and run, or neither; give it either uses or run")
	}
	if step.Uses == "" && step.With != nil {
		v.addProblem(key+".with", "is set on a step without uses; pass values to a script with env")
	}
	v.checkSingleLine(key+".name", step.Name)
	v.checkSingleLine(key+".uses", step.Uses)
	v.checkMultiline(key+".run", step.Run)
	v.checkVariables(key+".with", step.With, identifierFormat)
	v.checkVariables(key+".env", step.Env, variableNameFormat)
}

func (v *validator) checkVariables(key string, variables map[string]Variable, nameFormat valueFormat) {
	for _, name := range listSortedKeys(variables) {
		variableKey := key + "." + name
		variable := variables[name]
		v.checkFormat(variableKey, name, nameFormat)
		v.checkMultiline(variableKey, variable.Text)
		referencedName := variable.Secret + variable.Var
		if referencedName == "" {
			continue
		}
		v.checkFormat(variableKey, referencedName, variableNameFormat)
		if variable.Text != "" || variable.Secret != "" && variable.Var != "" {
			v.addProblem(variableKey,
				"has several sources; set only one of literal text, {secret: NAME} and {var: NAME}")
		}
	}
}

// checkChoudoufuFeatures rejects an Op of kind adopt, and the steps live_plan, live_ls and live_check, unless the
// engine is choudoufu.
func (v *validator) checkChoudoufuFeatures(opKey string, op Op) {
	if v.spec.GetBinary() == Choudoufu {
		return
	}
	if op.Kind == Adopt {
		v.addProblem(opKey+".kind", "adopt is not available with this engine, "+
			"because only a live root can adopt resources; set binary: choudoufu")
	}
	for i, phase := range op.Phases {
		for j, step := range phase.Steps {
			if step.LivePlan+step.LiveLs+step.LiveCheck != "" {
				v.addProblem(formatStepKey(opKey, i, j),
					"this step reads a live root, which only choudoufu supports; set binary: choudoufu")
			}
		}
	}
}

// checkHooks checks the keys before, after and compensate.
func (v *validator) checkHooks(opKey string, op Op) {
	v.checkScripts(opKey+".before", op.Before)
	v.checkScripts(opKey+".after", op.After)
	if op.Compensate != nil && strings.TrimSpace(op.Compensate.Command) == "" {
		v.addProblem(opKey+".compensate", "needs a command, as in {command: ./undo.sh}; there is no automatic rollback")
	}
}

// checkDependencies checks the depends list of op, whose name is opName. It rejects unknown Ops, cycles, Ops whose
// success the ledger does not record, and any dependency of an Op that runs for pull requests.
func (v *validator) checkDependencies(key, opName string, op Op) {
	for i, dependencyName := range op.Depends {
		itemKey := joinIndex(key, i)
		switch dependency, exists := v.spec.Ops[dependencyName]; {
		case !exists:
			suggestion := SuggestName(dependencyName, v.spec.ListOpNames())
			v.addProblem(itemKey, "no Op is named %q; %s", dependencyName, suggestion)
		case !dependency.IsGated() || dependency.Kind == Destroy || dependency.Kind == Adopt:
			v.addProblem(itemKey,
				"%s applies nothing (a destroy or an adoption does not count), so the ledger cannot show that it ran; "+
					"depend on an Op of kind apply, or on one with an apply step", dependencyName)
		case op.Trigger.PullRequest != nil:
			v.addProblem(itemKey, "a pull request's commit is never applied, so this Op would never run; "+
				"remove depends or the pull_request trigger")
		}
	}
	if cycle := v.findDependencyPath(opName, opName, map[string]bool{}); cycle != nil {
		v.addProblem(key,
			"dependency cycle: %s -> %s; remove one of these dependencies", opName, strings.Join(cycle, " -> "))
	}
}

// findDependencyPath returns the names of the Ops on a chain of dependencies from the Op start to the Op end, excluding
// start and including end. It returns nil if there is no such chain. visited is the set of Ops that have already been
// searched.
func (v *validator) findDependencyPath(start, end string, visited map[string]bool) []string {
	for _, next := range v.spec.Ops[start].Depends {
		if next == end {
			return []string{end}
		}
		if visited[next] {
			continue
		}
		visited[next] = true
		if remainder := v.findDependencyPath(next, end, visited); remainder != nil {
			return append([]string{next}, remainder...)
		}
	}
	return nil
}
