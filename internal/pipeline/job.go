package pipeline

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/ops/spec"
)

// DefaultApplyTimeout is the job timeout of an Op that changes infrastructure and sets no timeout. It is the maximum on
// GitHub's hosted runners. GitLab's default of one hour is too short, because the job's OIDC tokens also expire at the
// job's timeout.
const DefaultApplyTimeout = 6 * time.Hour

// Task is the sluice subcommand that a job runs.
type Task string

// The tasks.
const (
	Run     Task = "run"
	Report  Task = "report"
	Notice  Task = "notice"
	Command Task = "command"
)

// Job is one CI job, or one set of shards.
type Job struct {
	// Suffix distinguishes the jobs of a workflow. It is empty for the job whose result is the Op's result.
	Suffix string
	Task   Task
	// Needs is the job that must finish first, with or without success. It is nil for the first job.
	Needs *Job
	// Shards is the number of parallel copies, or 0 for a single job.
	Shards int

	// Permissions lists the scopes that sluice needs on the job's token, by their GitHub names.
	Permissions spec.Permissions
	// ExtraPermissions lists the scopes that the Op's permissions key adds.
	ExtraPermissions spec.Permissions
	// Audiences lists the OIDC token audiences of the Op and its roots.
	Audiences []string

	Runner      []string
	Image       string
	Timeout     time.Duration
	Environment string
	Variables   map[string]spec.Variable

	Auth         spec.Auth
	Setup        []spec.Step
	BeforeScript []string
	// CacheProviders saves the provider cache between runs.
	CacheProviders bool
	// UploadPlanText uploads the full redacted plan as an artifact.
	UploadPlanText bool
	// UploadAuditFiles uploads the audit's output files as an artifact.
	UploadAuditFiles bool
	// UploadRecoveryFiles uploads, as an artifact, the encrypted states that a backend rejected.
	UploadRecoveryFiles bool
}

// GetRunTimeout returns a timeout for the sluice command that is shorter than the job's timeout, so that the job has
// time to upload its recovery artifact. GitLab and Forgejo upload nothing after the job's timeout. It returns 0 if the
// command needs no separate timeout.
func (j Job) GetRunTimeout() time.Duration {
	const maxUploadTime = 10 * time.Minute
	uploadTime := min(maxUploadTime, j.Timeout/10).Truncate(time.Minute)
	if !j.UploadRecoveryFiles || uploadTime == 0 {
		return 0
	}
	return j.Timeout - uploadTime
}

// HasUserSteps reports whether the job runs setup or before_script steps before sluice.
func (j Job) HasUserSteps() bool { return len(j.Setup)+len(j.BeforeScript) > 0 }

// buildJobs returns the job that runs the workflow's Op, followed by its notice or report job if it has one.
func buildJobs(config *spec.Spec, forgeKind forge.Kind, workflow Workflow) []Job {
	op := workflow.Op
	runJob := newRunJob(config, forgeKind, workflow)
	var dependentJobs []Job
	switch {
	case op.IsGated():
		runJob.Timeout = cmp.Or(op.Timeout, DefaultApplyTimeout)
		runJob.UploadRecoveryFiles = true
		noticeJob := newForgeOnlyJob(op, Notice, getNoticePermissions())
		noticeJob.Suffix = "notice"
		noticeJob.Needs = &runJob
		dependentJobs = append(dependentJobs, noticeJob)
	case op.Kind == spec.Rollout:
		configureRolloutJob(&runJob, op, forgeKind)
	case op.Kind == spec.Audit:
		configureAuditJob(&runJob, config)
	case op.Shards > 1:
		reportJob := newForgeOnlyJob(op, Report, runJob.Permissions)
		reportJob.Needs = &runJob
		reportJob.UploadPlanText = op.Detail == spec.Full
		dependentJobs = append(dependentJobs, reportJob)

		runJob.Suffix = "shard"
		runJob.Shards = op.Shards
		runJob.Permissions = spec.Permissions{"contents": read}
	default:
		runJob.UploadPlanText = op.Detail == spec.Full
	}
	if len(runJob.Audiences) > 0 {
		runJob.Permissions["id-token"] = write
	}
	return append([]Job{runJob}, dependentJobs...)
}

// newRunJob returns the job that executes "sluice run" for the Op of workflow, with the Op's runner, identity and setup
// settings.
func newRunJob(config *spec.Spec, forgeKind forge.Kind, workflow Workflow) Job {
	op := workflow.Op
	return Job{
		Task:             Run,
		Permissions:      getOpPermissions(config, workflow),
		ExtraPermissions: op.Permissions,
		Audiences:        ListAudiences(config, op),
		Runner:           op.Runner,
		Image:            op.Image,
		Timeout:          op.Timeout,
		Environment:      op.Environment,
		Variables:        op.Variables,
		Auth:             op.Auth,
		Setup:            op.Setup,
		BeforeScript:     op.BeforeScript,
		CacheProviders:   canCacheProviders(forgeKind, workflow),
	}
}

// configureRolloutJob configures job for the rollout Op op. It disables the provider cache, and sets SLUICE_TOKEN from
// the secret that holds a user account's token, with which the rollout opens pull requests. It does not set the
// variable if op sets it, or on GitLab, where every job already has an account's token.
func configureRolloutJob(job *Job, op spec.Op, forgeKind forge.Kind) {
	job.CacheProviders = false
	if secret := op.GetRolloutSecret(); secret != "" && forgeKind != forge.GitLab {
		job.Variables = map[string]spec.Variable{spec.TokenVariable: {Secret: secret}}
		maps.Copy(job.Variables, op.Variables)
	}
}

// configureAuditJob configures job for an audit Op. It disables the provider cache, and passes the job the token of
// each audited repository in config.Projects. Each token variable is set from the secret of the same name, unless the
// Op sets that variable itself. If reports.bucket is set, the job uploads no artifact, because every reader of the
// repository could download it.
func configureAuditJob(job *Job, config *spec.Spec) {
	variables := map[string]spec.Variable{}
	for _, name := range config.ListProjectTokenVariables() {
		// Skip SLUICE_TOKEN, because every job already has it.
		if name != spec.TokenVariable {
			variables[name] = spec.Variable{Secret: name}
		}
	}
	maps.Copy(variables, job.Variables)
	job.Variables = variables
	job.CacheProviders = false
	job.UploadAuditFiles = config.Reports.Bucket == ""
}

// canCacheProviders reports whether the jobs of workflow may use the forge's cache for providers. A pull request must
// never be able to write files that a job on merged code restores.
//
// GitHub scopes a pull request's caches to that pull request, so every workflow gets a cache there. On GitLab, a
// maintainer's merge request writes the protected cache, and on Forgejo the scope depends on the runner. On those two
// forges, a workflow therefore gets a cache only if pull requests are its sole trigger. An Op that sets SLUICE_CACHE
// manages its own cache.
func canCacheProviders(forgeKind forge.Kind, workflow Workflow) bool {
	_, hasUserCache := workflow.Op.Variables["SLUICE_CACHE"]
	return !hasUserCache && (forgeKind == forge.GitHub || workflow.Trigger.IsPullRequestOnly())
}

// newForgeOnlyJob returns a job that calls the forge's API and never runs the engine. It uses the runner and image of
// op, because sluice may be installed only there.
func newForgeOnlyJob(op spec.Op, task Task, permissions spec.Permissions) Job {
	variables := maps.Clone(op.Variables)
	maps.DeleteFunc(variables, func(name string, _ spec.Variable) bool { return !isConnectionVariable(name) })
	return Job{Task: task, Permissions: permissions, Runner: op.Runner, Image: op.Image, Variables: variables}
}

var (
	connectionVariables = []string{
		"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "GOPROXY", "GOSUMDB", "CURL_CA_BUNDLE",
	}
	connectionVariablePrefixes = []string{"SLUICE_", "SSL_CERT_", "GIT_SSL_"}
)

// isConnectionVariable reports whether installing sluice or calling the forge can depend on the environment variable
// called name.
func isConnectionVariable(name string) bool {
	name = strings.ToUpper(name)
	hasPrefix := func(prefix string) bool { return strings.HasPrefix(name, prefix) }
	return slices.Contains(connectionVariables, name) || slices.ContainsFunc(connectionVariablePrefixes, hasPrefix)
}
