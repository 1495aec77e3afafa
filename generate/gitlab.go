package generate

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/sluice-ci/sluice/internal/oidc"
	"github.com/sluice-ci/sluice/internal/pipeline"
	"github.com/sluice-ci/sluice/internal/yamlout"
	"github.com/sluice-ci/sluice/ops/spec"
)

const (
	// gitLabUserFile is the user's pipeline file, which includes the generated file.
	gitLabUserFile = ".gitlab-ci.yml"
	// gitLabBaseJob is the hidden job that all generated jobs extend. The user can override its keys.
	gitLabBaseJob = ".sluice"
	// gitLabStage is one of GitLab's default stages. An included file cannot add a stage to the user's list, and GitLab
	// creates no pipeline if all of its jobs are in .pre or .post.
	gitLabStage = "test"
	// scriptTimeoutVariable limits the duration of a job's script, but not of its artifact upload.
	scriptTimeoutVariable = "RUNNER_SCRIPT_TIMEOUT"
)

// A job's files are inside the checkout, because GitLab uploads artifacts and caches only from there.
const (
	gitLabJobDir              = ".sluice-job"
	gitLabCacheDir            = gitLabJobDir + "/cache"
	gitLabPartsDir            = gitLabJobDir + "/parts"
	gitLabPlanTextFile        = gitLabJobDir + "/plan.txt"
	gitLabTerraformReportFile = gitLabJobDir + "/terraform.json"
)

// gitLabRenderer renders the GitLab jobs of one workflow.
type gitLabRenderer struct {
	*generator
	pipeline.Workflow
}

// getGitLabFileName returns the name of the generated file, without its directory and extension.
func (g *generator) getGitLabFileName() string { return g.addDirectorySuffix("sluice") }

func (g *generator) getGitLabFilePath() string { return g.getWorkflowPath(g.getGitLabFileName()) }

// renderGitLabFile returns the one generated file for GitLab, with two hidden jobs and the jobs of all workflows.
func (g *generator) renderGitLabFile() File {
	baseJob := yamlout.NewStringMap("stage", gitLabStage)
	inherit := baseJob.Add("inherit", yamlout.NewMap("default", yamlout.FlowList{"image", "tags"}))
	inherit.Comment = "These jobs do not inherit the default retry, cache or scripts."

	document := yamlout.NewMap(gitLabBaseJob, baseJob)
	document.Add(g.getGitLabInstallJobName(), g.buildGitLabInstallJob()).BlankLineBefore = true
	for _, workflow := range g.workflows {
		renderer := gitLabRenderer{g, workflow}
		for _, job := range workflow.Jobs {
			document.Add(renderer.getJobID(job), renderer.buildJob(job)).BlankLineBefore = true
		}
	}
	return g.marshalFile(g.getGitLabFileName(), document,
		"Include this file from .gitlab-ci.yml. If that file declares stages, select one there:",
		fmt.Sprintf("  %s: {stage: NAME}", gitLabBaseJob))
}

// getGitLabInstallJobName returns the name of the hidden job that installs sluice. Unlike gitLabBaseJob, that job
// differs between the sluice.yml files of a repository.
func (g *generator) getGitLabInstallJobName() string {
	return g.addDirectorySuffix(gitLabBaseJob + "-install")
}

// buildGitLabInstallJob returns the hidden job whose before_script installs sluice. The job selects an image that has
// git and the tools that the install script needs. With "install: path" it selects no image, because only the user
// knows which image contains sluice.
func (g *generator) buildGitLabInstallJob() yamlout.Map {
	definition := yamlout.NewStringMap("extends", gitLabBaseJob)
	if g.spec.Install.Source != "" {
		definition.AddString("image", "golang:"+goVersion)
	} else if g.spec.Install.URL != "" {
		definition.AddString("image", "buildpack-deps:trixie-scm")
	}
	script := g.buildInstallScript(`export PATH="$sluice_bin:$PATH"`)
	definition.Add("before_script", yamlout.List{yamlout.String(script)})
	return definition
}

func (r gitLabRenderer) getJobID(job pipeline.Job) string { return r.GetJobName(job, r.Forge) }

// buildJob returns the YAML definition of job for the generated GitLab file.
func (r gitLabRenderer) buildJob(job pipeline.Job) yamlout.Map {
	definition := yamlout.NewStringMap("extends", r.getGitLabInstallJobName())
	definition.Add("rules", r.buildRules(job))
	if job.Needs != nil {
		definition.Add("needs", yamlout.FlowList{r.getJobID(*job.Needs)})
	} else {
		definition.Add("dependencies", yamlout.FlowList{})
	}
	definition.Add("interruptible", yamlout.Bool(r.Trigger.IsPullRequestOnly()))
	if job.Shards > 0 {
		definition.Add("parallel", yamlout.Int(job.Shards))
	} else if r.Trigger.PullRequest == nil {
		definition.AddString("resource_group", strings.ReplaceAll(r.getJobID(job), ":", "/"))
	}
	definition = append(definition, buildGitLabRunnerSettings(job)...)
	definition.AddString("environment", job.Environment)
	var idTokens yamlout.Map
	for _, audience := range job.Audiences {
		idTokens.Add(oidc.GetTokenVariableName(audience), yamlout.NewStringMap("aud", audience))
	}
	definition.AddMap("id_tokens", idTokens)
	definition.AddMap("variables", buildGitLabVariables(job))
	if job.CacheProviders {
		definition.Add("cache", r.buildCache())
	}
	definition.Add("script", r.buildScript(job))
	definition.AddMap("artifacts", r.buildArtifacts(job))
	return definition
}

// buildCache returns the value of a job's "cache" key, which caches the providers until a lock file changes.
func (r gitLabRenderer) buildCache() yamlout.Map {
	key := yamlout.NewStringMap("prefix", "sluice-"+string(r.spec.GetBinary()))
	key.Add("files", yamlout.FlowList{"**/.terraform.lock.hcl"})
	cache := yamlout.NewMap("key", key)
	cache.Add("paths", yamlout.FlowList{gitLabCacheDir})
	return cache
}

// buildRules returns the value of the "rules" key of job, with one rule for each trigger branch and one for scheduled
// and manual pipelines.
func (r gitLabRenderer) buildRules(job pipeline.Job) yamlout.List {
	var rules yamlout.List
	addRule := func(sourceCondition, condition string) {
		rule := yamlout.NewStringMap("if", "$CI_PIPELINE_SOURCE "+sourceCondition+" && "+condition)
		// Always run a notice or report job, because GitLab's rules cannot read the outputs of the job that it depends
		// on.
		if job.Needs != nil {
			rule.AddString("when", "always")
		}
		rules = append(rules, rule)
	}
	for _, branch := range r.Trigger.PullRequest {
		addRule(`== "merge_request_event"`, formatBranchCondition("$CI_MERGE_REQUEST_TARGET_BRANCH_NAME", branch))
	}
	for _, branch := range r.Trigger.Push {
		addRule(`== "push"`, formatBranchCondition("$CI_COMMIT_BRANCH", branch))
	}
	if r.Trigger.Manual {
		addRule(`=~ /^(schedule|web|api)$/`, fmt.Sprintf("$SLUICE_OP == %q", r.Name))
	}
	return rules
}

// formatBranchCondition returns a rule expression that is true if variable matches pattern, in which * and ** have the
// same meaning as in GitHub's branch filters.
func formatBranchCondition(variable, pattern string) string {
	isSpecial := func(character rune) bool {
		return character < utf8.RuneSelf && !isASCIIAlphanumeric(character) && !strings.ContainsRune("-_./", character)
	}
	if !strings.ContainsFunc(pattern, isSpecial) {
		return variable + ` == "` + pattern + `"`
	}
	var escaped strings.Builder
	for _, character := range pattern {
		// Use a hexadecimal escape instead of a backslash, so that GitLab's rule parser cannot read the character as an
		// operator or as the start of a variable.
		if isSpecial(character) && character != '*' {
			fmt.Fprintf(&escaped, `\x%02x`, character)
		} else {
			escaped.WriteRune(character)
		}
	}
	globToRegexp := strings.NewReplacer("**", ".*", "*", `[^\/]*`, "/", `\/`, ".", `\.`)
	return variable + " =~ /^" + globToRegexp.Replace(escaped.String()) + "$/"
}

// buildGitLabRunnerSettings returns the keys "image", "tags" and "timeout" for job, omitting each key that job does not
// set.
func buildGitLabRunnerSettings(job pipeline.Job) yamlout.Map {
	var settings yamlout.Map
	if job.Image != "" {
		// Clear the image's entrypoint, because GitLab needs a shell, and the entrypoint of an engine's image is the
		// engine itself.
		image := yamlout.NewStringMap("name", job.Image)
		image.Add("entrypoint", yamlout.FlowList{""})
		settings.Add("image", image)
	}
	if len(job.Runner) > 0 {
		settings.Add("tags", yamlout.FlowList(job.Runner))
	}
	if job.Timeout > 0 {
		settings.AddString("timeout", fmt.Sprintf("%d minutes", roundUpToMinutes(job.Timeout)))
	}
	return settings
}

// buildGitLabVariables returns the value of the "variables" key of job: its variables that have literal values, and the
// script timeout. A variable that refers to another CI/CD variable is omitted here, because the job's script exports
// it.
func buildGitLabVariables(job pipeline.Job) yamlout.Map {
	var variables yamlout.Map
	for _, name := range listSortedKeys(job.Variables) {
		switch variable := job.Variables[name]; {
		case getReferencedVariableName(variable) != "":
		case strings.ContainsAny(variable.Text, "$%"):
			unexpanded := yamlout.NewStringMap("value", variable.Text)
			unexpanded.Add("expand", yamlout.Bool(false))
			variables.Add(name, unexpanded)
		default:
			variables.Add(name, yamlout.String(variable.Text))
		}
	}
	_, isSetByOp := job.Variables[scriptTimeoutVariable]
	if job.GetRunTimeout() > 0 && !isSetByOp {
		timeout := yamlout.String(fmt.Sprintf("%dm", roundUpToMinutes(job.GetRunTimeout())))
		entry := variables.Add(scriptTimeoutVariable, timeout)
		entry.Comment = "GitLab uploads no artifacts after the job's own timeout."
	}
	return variables
}

// getReferencedVariableName returns the name of the CI/CD variable that variable refers to, or "" for a literal.
// GitLab stores secrets and plain variables in one namespace.
func getReferencedVariableName(variable spec.Variable) string { return variable.Secret + variable.Var }

// hasTerraformReport reports whether job writes the report for the Terraform widget of a merge request.
func (r gitLabRenderer) hasTerraformReport(job pipeline.Job) bool {
	return job.Task == pipeline.Run && (r.Op.Kind == spec.Plan || r.Op.Kind == spec.Watch)
}

// hasPlanArtifacts reports whether job writes artifacts to gitLabJobDir.
func (r gitLabRenderer) hasPlanArtifacts(job pipeline.Job) bool {
	return r.hasTerraformReport(job) || job.UploadPlanText
}

// buildArtifacts returns the value of the "artifacts" key of job, or nil if job uploads nothing.
func (r gitLabRenderer) buildArtifacts(job pipeline.Job) yamlout.Map {
	if job.UploadRecoveryFiles {
		expiry := fmt.Sprintf("%d days", recoveryRetentionDays)
		artifacts := yamlout.NewStringMap("name", "sluice-recovery", "when", "always", "expire_in", expiry)
		artifacts.Add("paths", yamlout.FlowList{recoveryFilesPattern})
		return artifacts
	}
	if !r.hasPlanArtifacts(job) && !job.UploadAuditFiles {
		return nil
	}
	artifacts := yamlout.NewStringMap("when", "always", "expire_in", fmt.Sprintf("%d days", artifactRetentionDays))
	switch {
	case job.Shards > 0:
		artifacts.Add("paths", yamlout.FlowList{gitLabPartsDir})
	case job.UploadPlanText:
		artifacts.Add("paths", yamlout.FlowList{gitLabPlanTextFile})
	case job.UploadAuditFiles:
		artifacts.Add("paths", yamlout.FlowList{r.getAuditArtifactPattern()})
	}
	if r.hasTerraformReport(job) {
		artifacts.Add("reports", yamlout.NewStringMap("terraform", gitLabTerraformReportFile))
	}
	return artifacts
}
