package generate

import (
	"fmt"
	"maps"
	"strconv"
	"strings"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/pipeline"
	"github.com/sluice-ci/sluice/internal/yamlout"
	"github.com/sluice-ci/sluice/ops/spec"
)

// actionsRenderer renders one workflow for GitHub Actions or Forgejo Actions.
type actionsRenderer struct {
	*generator
	pipeline.Workflow
}

// defaultRunnerLabels has each forge's runner label for an Op that sets no runner. Forgejo has no built-in label, and
// "docker" is only a convention.
var defaultRunnerLabels = map[forge.Kind]string{forge.GitHub: "ubuntu-latest", forge.Forgejo: "docker"}

// gatedJobOutputs lists the step outputs of "sluice run" that the job of a gated Op exposes as job outputs.
var gatedJobOutputs = []string{"status", "gated", "op", "gate", "approve", "notice"}

// renderFile returns the workflow's YAML file, with its name, events, concurrency group and jobs.
func (r actionsRenderer) renderFile() File {
	name := r.Name
	if r.Trigger.Comment {
		name = r.addDirectorySuffix(name)
	}
	var commentLines []string
	if r.Forge == forge.Forgejo && r.Op.Environment != "" {
		const format = "Forgejo has no environments. The environment %q is replaced by the gate %s (%s)."
		commentLines = append(commentLines, fmt.Sprintf(format, r.Op.Environment, r.Op.GateName, r.Op.Gate))
	}
	var jobs yamlout.Map
	for _, job := range r.Jobs {
		jobs.Add(r.getJobID(job), r.buildJob(job)).BlankLineBefore = true
	}

	document := yamlout.NewStringMap("name", name)
	document.Add("on", r.buildEvents())
	document = append(document, r.buildConcurrency(name))
	if r.Forge == forge.GitHub {
		document.Add("permissions", yamlout.Map{})
	}
	document.Add("jobs", jobs)
	for i := range document {
		document[i].BlankLineBefore = true
	}
	return r.marshalFile(name, document, commentLines...)
}

// buildEvents returns the value of the workflow's "on" key.
func (r actionsRenderer) buildEvents() yamlout.Map {
	var events yamlout.Map
	if r.Trigger.PullRequest != nil {
		events.Add("pull_request", buildBranchFilter(r.Trigger.PullRequest))
	}
	if r.Trigger.MergeQueue {
		events.Add("merge_group", buildBranchFilter(r.Trigger.PullRequest))
	}
	if r.Trigger.Push != nil {
		events.Add("push", buildBranchFilter(r.Trigger.Push))
	}
	if r.Trigger.Schedule != "" {
		events.Add("schedule", yamlout.List{yamlout.NewStringMap("cron", r.Trigger.Schedule)})
	}
	if r.Trigger.Manual {
		events.Add("workflow_dispatch", r.buildDispatchEvent())
	}
	if r.Trigger.Comment {
		events.Add("issue_comment", yamlout.NewMap("types", yamlout.FlowList{"created"}))
	}
	return events
}

// buildDispatchEvent returns the settings of the workflow_dispatch event. For a destroy Op, they declare the input
// "roots", and otherwise they are empty. The input is optional, because a run that resumes after an approval does not
// set it.
func (r actionsRenderer) buildDispatchEvent() yamlout.Map {
	if r.Op.Kind != spec.Destroy {
		return yamlout.Map{}
	}
	const description = "Comma-separated roots to destroy. Leave empty to resume an approved destroy."
	input := yamlout.NewStringMap("description", description, "type", "string")
	return yamlout.NewMap("inputs", yamlout.NewMap("roots", input))
}

// buildBranchFilter returns the "branches" filter of an event. It escapes "+" and a leading "!" in each of branches, so
// that only * and ** are special. The filter syntax has other special characters, but they are not valid in a branch
// name.
func buildBranchFilter(branches []string) yamlout.Map {
	var patterns yamlout.FlowList
	for _, branch := range branches {
		pattern := strings.ReplaceAll(branch, "+", `\+`)
		if strings.HasPrefix(pattern, "!") {
			pattern = `\` + pattern
		}
		patterns = append(patterns, pattern)
	}
	return yamlout.NewMap("branches", patterns)
}

// buildConcurrency returns the "concurrency" entry of the workflow workflowName. The entry always sets
// cancel-in-progress, because Forgejo's default is true. The group name contains a slash, which no Op name can contain,
// so two workflows never share a group.
func (r actionsRenderer) buildConcurrency(workflowName string) yamlout.Entry {
	var group, comment string
	var cancelInProgress yamlout.Node = yamlout.Bool(false)
	switch {
	case r.Trigger.Comment:
		group = workflowName + "/" + formatExpression("github.event.comment.id")
		comment = "One group per comment, so that no comment cancels the run of another."
	case r.Trigger.PullRequest != nil:
		group = "sluice-" + workflowName + "/" + formatExpression("github.event.pull_request.number || github.ref")
		comment = "A newer run replaces an older one of the same pull request."
		cancelInProgress = yamlout.Bool(true)
		if !r.Trigger.IsPullRequestOnly() {
			cancelInProgress = yamlout.String(formatExpression("github.event_name == 'pull_request'"))
		}
	default:
		// Include github.ref in the group name, so that a manual run on another branch cannot replace a pending apply.
		// A group keeps only its newest pending run.
		group = "sluice-" + workflowName + "/" + formatExpression("github.ref")
		comment = "One run at a time, and none is cancelled once it has started."
	}
	settings := yamlout.NewStringMap("group", group)
	settings.Add("cancel-in-progress", cancelInProgress)
	return yamlout.Entry{Key: "concurrency", Value: settings, Comment: comment}
}

func (r actionsRenderer) getJobID(job pipeline.Job) string { return r.GetJobName(job, r.Forge) }

// buildJob returns the YAML definition of job, for the workflow's "jobs" key.
func (r actionsRenderer) buildJob(job pipeline.Job) yamlout.Map {
	definition := r.buildJobHeader(job)
	switch len(job.Runner) {
	case 0:
		definition.AddString("runs-on", defaultRunnerLabels[r.Forge])
	case 1:
		definition.AddString("runs-on", job.Runner[0])
	default:
		definition.Add("runs-on", yamlout.FlowList(job.Runner))
	}
	definition.AddMap("container", yamlout.NewStringMap("image", job.Image))
	if job.Timeout > 0 {
		definition.Add("timeout-minutes", yamlout.Int(roundUpToMinutes(job.Timeout)))
	}
	if r.Forge == forge.GitHub {
		definition.AddString("environment", job.Environment)
		definition.Add("permissions", buildPermissions(job))
	} else if len(job.Audiences) > 0 {
		definition.Add("enable-openid-connect", yamlout.Bool(true))
	}
	if job.Shards > 0 {
		definition.Add("strategy", buildShardStrategy(job.Shards))
	}
	if job.Task == pipeline.Run && r.Op.IsGated() {
		var outputs yamlout.Map
		for _, name := range gatedJobOutputs {
			outputs.AddString(name, formatExpression("steps.sluice.outputs."+name))
		}
		definition.Add("outputs", outputs)
	}
	// Omit the forge token from the job's environment, because only the steps that run sluice may read it.
	// buildTokenEnvironment passes the token to those steps.
	variables := maps.Clone(job.Variables)
	delete(variables, spec.TokenVariable)
	definition.AddMap("env", r.buildVariables(variables))
	definition.Add("steps", r.buildSteps(job))
	return definition
}

// buildJobHeader returns the keys "name", "needs" and "if" for job, omitting each key that job does not require.
func (r actionsRenderer) buildJobHeader(job pipeline.Job) yamlout.Map {
	var header yamlout.Map
	switch {
	case job.Shards > 0:
		header.AddString("name", fmt.Sprintf("%s (%s/%d)", r.Name, formatExpression("matrix.shard"), job.Shards))
	case job.Task == pipeline.Report:
		header.AddString("needs", r.getJobID(*job.Needs))
		condition := header.Add("if", yamlout.String("always()"))
		condition.Comment = "Never skipped, because a skipped check counts as passed."
	case job.Task == pipeline.Notice:
		applyJobID := r.getJobID(*job.Needs)
		header.AddString("needs", applyJobID)
		// Run the notice job unless the output "notice" is explicitly 'false', because a killed apply job sets no
		// output and may have left the notice outdated.
		header.AddString("if", fmt.Sprintf("always() && needs.%s.outputs.notice != 'false'", applyJobID))
	case job.Task == pipeline.Command:
		header.AddString("if", "startsWith(github.event.comment.body, '/sluice ')")
	}
	return header
}

// buildPermissions returns the value of the "permissions" key of job: its default scopes and the Op's extra scopes.
func buildPermissions(job pipeline.Job) yamlout.Map {
	levelsByScope := maps.Clone(job.Permissions)
	maps.Copy(levelsByScope, job.ExtraPermissions)
	var permissions yamlout.Map
	for _, scope := range listSortedKeys(levelsByScope) {
		permissions.AddString(scope, levelsByScope[scope])
	}
	return permissions
}

// buildShardStrategy returns a matrix strategy that runs shardCount copies of a job, numbered from 1. A failed shard
// does not cancel the others.
func buildShardStrategy(shardCount int) yamlout.Map {
	var shardNumbers yamlout.FlowList
	for i := range shardCount {
		shardNumbers = append(shardNumbers, strconv.Itoa(i+1))
	}
	strategy := yamlout.NewMap("fail-fast", yamlout.Bool(false))
	strategy.Add("matrix", yamlout.NewMap("shard", shardNumbers))
	return strategy
}

// getNotForkCondition returns an expression that is false in a run for a fork's pull request. It returns "" if the
// workflow has no pull request trigger.
func (r actionsRenderer) getNotForkCondition() string {
	if r.Trigger.PullRequest == nil {
		return ""
	}
	condition := "github.event_name != 'pull_request' || " +
		"github.event.pull_request.head.repo.full_name == github.repository"
	// Also treat a pull request from Forgejo's AGit workflow as a fork, because any user with read access can open one,
	// without a branch or a fork.
	if r.Forge == forge.Forgejo {
		condition += " && !startsWith(github.event.pull_request.head.ref, 'refs/pull/')"
	}
	return condition
}

// buildVariables returns variables as the value of an "env" or "with" key.
func (r actionsRenderer) buildVariables(variables map[string]spec.Variable) yamlout.Map {
	var mapping yamlout.Map
	for _, name := range listSortedKeys(variables) {
		mapping.Add(name, yamlout.String(r.formatVariable(variables[name], "''")))
	}
	return mapping
}

// formatVariable returns the literal text of variable, or the expression that reads it. In a fork's pull request, a
// secret evaluates to the expression forkFallback, even if the repository is configured to send secrets to forks.
func (r actionsRenderer) formatVariable(variable spec.Variable, forkFallback string) string {
	switch notFork := r.getNotForkCondition(); {
	case variable.Secret != "" && notFork != "":
		return formatExpression(fmt.Sprintf("(%s) && secrets.%s || %s", notFork, variable.Secret, forkFallback))
	case variable.Secret != "":
		return formatExpression("secrets." + variable.Secret)
	case variable.Var != "":
		return formatExpression("vars." + variable.Var)
	}
	return variable.Text
}

func formatExpression(expression string) string { return "${{ " + expression + " }}" }
