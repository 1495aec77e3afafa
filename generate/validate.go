package generate

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/pipeline"
	"github.com/sluice-ci/sluice/ops/spec"
)

// maxGitLabNeeds is the maximum number of jobs that a GitLab job can wait for with its "needs" key. It limits the
// number of shards, because the report job waits for every shard.
const maxGitLabNeeds = 50

// forgeValidator collects the settings that the forge cannot support, or cannot support safely. The key parameter of
// its methods is a dotted key path in sluice.yml.
type forgeValidator struct {
	*generator
	problems spec.Problems
}

func (v *forgeValidator) addProblem(key, format string, args ...any) {
	v.problems = append(v.problems, v.spec.NewProblem(key, format, args...))
}

// validate returns the Spec's validation errors and the forge-specific problems as one [spec.Problems], or nil.
func (g *generator) validate() error {
	validator := &forgeValidator{generator: g}
	validator.problems, _ = errors.AsType[spec.Problems](g.spec.Validate())
	if workflowDirectories[g.Forge] == "" {
		validForges := strings.Join(g.Forge.Values(), ", ")
		validator.addProblem("forge", "cannot generate workflows for the forge %q; use one of %s", g.Forge, validForges)
		return validator.problems.Err()
	}
	for _, workflow := range g.workflows {
		if !workflow.Trigger.Comment {
			validator.checkOp("ops."+workflow.Name, workflow)
		}
	}
	return validator.problems.Err()
}

// checkOp records a problem for each setting of workflow's Op that the forge cannot support. key is the Op's key path.
func (v *forgeValidator) checkOp(key string, workflow pipeline.Workflow) {
	op := workflow.Op
	if strings.HasPrefix(op.Name, pipeline.CommandsWorkflowName) {
		v.addProblem(key, "names that start with %s are reserved for the workflow that handles comments; rename the Op",
			pipeline.CommandsWorkflowName)
	}
	v.checkBranches(key+".trigger.pull_request", workflow.Trigger.PullRequest)
	v.checkBranches(key+".trigger.push", workflow.Trigger.Push)
	v.checkPermissions(key+".permissions", workflow)
	v.checkLiteralSettings(key, op)
	v.checkVariables(key+".variables", op.Variables)
	for i, step := range op.Setup {
		stepKey := fmt.Sprintf("%s.setup.%d", key, i)
		v.checkActionReference(stepKey+".uses", step.Uses)
		v.checkVariables(stepKey+".with", step.With)
		v.checkVariables(stepKey+".env", step.Env)
		v.checkNoExpression(stepKey+".name", step.Name)
	}
	if v.Forge == forge.Forgejo && op.Environment != "" && op.Gate == spec.Never {
		v.addProblem(key+".environment", "Forgejo has no environments, so this apply would run without approval; "+
			"set gate to always or on-destroy, or remove environment")
	}
	if v.Forge == forge.GitLab && op.Shards > maxGitLabNeeds {
		v.addProblem(key+".shards",
			"a GitLab job can wait for at most %d jobs, and this Op has more shards; use at most %[1]d shards",
			maxGitLabNeeds)
	}
}

// checkBranches records a problem for each of branches that is empty or has a character that git does not allow in a
// branch name. Those characters include most of the special characters of a forge's branch filter.
func (v *forgeValidator) checkBranches(key string, branches []string) {
	for _, branch := range branches {
		hasInvalidCharacter := strings.ContainsAny(branch, ` ~^:?[\`)
		switch {
		case branch == "":
			v.addProblem(key, "the default branch is not known; name the branch, or set default_branch")
		case hasInvalidCharacter || strings.Contains(branch, "${{") || strings.Contains(branch, "***"):
			v.addProblem(key, "%q is not a branch name or pattern; only * and ** are supported as wildcards", branch)
		}
	}
}

// checkLiteralSettings rejects expression syntax in the settings that must be literals, such as image and runner.
// The forge would evaluate it, and no valid value of these settings contains it.
func (v *forgeValidator) checkLiteralSettings(opKey string, op spec.Op) {
	expressionPrefix := "${{"
	valuesByKey := map[string]string{"image": op.Image, "environment": op.Environment}
	for i, label := range op.Runner {
		valuesByKey[fmt.Sprint("runner.", i)] = label
	}
	switch v.Forge {
	case forge.GitLab:
		expressionPrefix = "$"
		valuesByKey["auth"] = strings.Join(pipeline.ListAudiences(v.spec, op), " ")
	case forge.GitHub:
		maps.Copy(valuesByKey, listAuthValues(op.Auth))
	}
	for _, key := range listSortedKeys(valuesByKey) {
		if strings.Contains(valuesByKey[key], expressionPrefix) {
			v.addProblem(opKey+"."+key,
				"has %s, but expressions are not supported; use a literal value", expressionPrefix)
		}
	}
}

// listAuthValues returns the values of auth by their key paths relative to the Op.
func listAuthValues(auth spec.Auth) map[string]string {
	valuesByKey := map[string]string{}
	if aws := auth.AWS; aws != nil {
		valuesByKey["auth.aws.role"] = aws.Role
		valuesByKey["auth.aws.region"] = aws.Region
	}
	if gcp := auth.GCP; gcp != nil {
		valuesByKey["auth.gcp.provider"] = gcp.Provider
		valuesByKey["auth.gcp.service_account"] = gcp.ServiceAccount
	}
	if azure := auth.Azure; azure != nil {
		valuesByKey["auth.azure.client_id"] = azure.ClientID
		valuesByKey["auth.azure.tenant_id"] = azure.TenantID
		valuesByKey["auth.azure.subscription_id"] = azure.SubscriptionID
	}
	return valuesByKey
}

func (v *forgeValidator) checkVariables(key string, variables map[string]spec.Variable) {
	for _, name := range listSortedKeys(variables) {
		v.checkNoExpression(key+"."+name, variables[name].Text)
	}
}

// checkNoExpression records a problem at key if text contains "${{" and the forge is GitHub or Forgejo. Escaping that
// sequence is not safe, because nektos/act, and the runners that are based on it, evaluate a value a second time when
// they pass it to a step.
func (v *forgeValidator) checkNoExpression(key, text string) {
	if v.Forge != forge.GitLab && strings.Contains(text, "${{") {
		v.addProblem(key,
			"has ${{, but expressions are not supported; for a stored value, use {secret: NAME} or {var: NAME}")
	}
}

// The scopes of GitHub's job token, grouped by the access levels that they support.
var (
	readWriteScopes = []string{
		"actions", "artifact-metadata", "attestations", "checks", "code-quality", "contents", "deployments",
		"discussions", "drives", "issues", "packages", "pages", "pull-requests", "repository-projects",
		"security-events", "statuses",
	}
	writeOnlyScopes = []string{"copilot-requests", "id-token"}
	readOnlyScopes  = []string{"models", "vulnerability-alerts"}
)

// checkPermissions records a problem for each invalid token scope in the permissions of workflow's Op. On a forge other
// than GitHub, it rejects the whole permissions key.
func (v *forgeValidator) checkPermissions(key string, workflow pipeline.Workflow) {
	if v.Forge != forge.GitHub && len(workflow.Op.Permissions) > 0 {
		v.addProblem(key,
			"only GitHub supports token scopes in a workflow, and %s would ignore them; remove permissions", v.Forge)
		return
	}
	for _, scope := range listSortedKeys(workflow.Op.Permissions) {
		v.checkPermission(key+"."+scope, workflow, scope)
	}
}

// checkPermission records a problem at key if scope, an extra token scope of workflow's Op, is unknown, is already
// granted, does not apply to the Op, or has an invalid access level.
func (v *forgeValidator) checkPermission(key string, workflow pipeline.Workflow, scope string) {
	allScopes := slices.Concat(readWriteScopes, readOnlyScopes, writeOnlyScopes)
	level := workflow.Op.Permissions[scope]
	defaultLevel := workflow.Jobs[0].Permissions[scope]
	switch {
	case scope == "write-all" || scope == "read-all":
		v.addProblem(key, "%s is not allowed; list each scope that the job needs", scope)
	case !slices.Contains(allScopes, scope):
		v.addProblem(key, "GitHub has no scope %q; %s", scope, spec.SuggestName(scope, allScopes))
	case defaultLevel != "":
		v.addProblem(key, "the job already has %s: %s by default, and permissions can only add new scopes; "+
			"remove this key", scope, defaultLevel)
	case scope == "pull-requests" && !hasPullRequestTrigger(workflow):
		v.addProblem(key, "the Op has no pull request trigger, which this scope requires; "+
			"remove the scope, or add trigger.pull_request")
	case level != "read" && level != "write":
		v.addProblem(key, "%q grants no access; use read or write", level)
	case level == "read" && slices.Contains(writeOnlyScopes, scope):
		v.addProblem(key, "GitHub has no read level for %s; use write", scope)
	case level == "write" && slices.Contains(readOnlyScopes, scope):
		v.addProblem(key, "GitHub has no write level for %s; use read", scope)
	}
}

// checkActionReference records a problem at key unless uses is empty or is a pinned action that the forge can run. An
// action must be pinned because it runs with access to the job's cloud role.
func (v *forgeValidator) checkActionReference(key, uses string) {
	action, ref, _ := strings.Cut(uses, "@")
	switch {
	case uses == "":
	case v.Forge == forge.GitLab:
		v.addProblem(key, "GitLab cannot run actions; write the step with run")
	case strings.Contains(uses, "${{") || strings.Contains(uses, " ") || !strings.Contains(action, "/"):
		v.addProblem(key, "%q is not an action; use OWNER/NAME@COMMIT", uses)
	case strings.HasPrefix(uses, "./"):
		// Accept a local action, because the repository's commit pins it.
	case strings.HasPrefix(uses, "docker://"):
		if digest, ok := strings.CutPrefix(ref, "sha256:"); !ok || !isLowercaseHex(digest, 64) {
			v.addProblem(key, "%q is not pinned; add @sha256:DIGEST", uses)
		}
	case strings.Contains(action, "://") && v.Forge == forge.GitHub:
		v.addProblem(key, "GitHub cannot run an action from a URL; use OWNER/NAME@COMMIT")
	case ref == "":
		v.addProblem(key, "%q is not pinned; add @ and a full commit ID or a release", uses)
	case !isLowercaseHex(ref, 40) && !isLowercaseHex(ref, 64) && !isReleaseTag(ref):
		v.addProblem(key, "%q uses the ref %s, which may be a branch; pin a full commit ID or a release such as v1.2.3",
			action, ref)
	}
}

func isLowercaseHex(text string, length int) bool {
	return len(text) == length && strings.Trim(text, "0123456789abcdef") == ""
}

// isReleaseTag reports whether ref looks like a release tag, such as v1, v1.2.3, 1.2 or v1.2.3-rc.1. It rejects plain
// digits, which may be a short commit ID.
func isReleaseTag(ref string) bool {
	version, _, _ := strings.Cut(ref, "-")
	numbers, hasPrefix := strings.CutPrefix(version, "v")
	return numbers != "" && strings.Trim(numbers, "0123456789.") == "" && (hasPrefix || strings.Contains(numbers, "."))
}
