package generate

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/pipeline"
	"github.com/sluice-ci/sluice/internal/yamlout"
	"github.com/sluice-ci/sluice/ops/spec"
)

// A job's files, relative to the runner's temporary directory, which is private to the job.
const (
	tempCacheDir     = "sluice-cache"
	tempPartsDir     = "sluice-parts"
	tempPlanTextFile = "sluice-plan.txt"
)

// formatTempPath returns the path of name in the runner's temporary directory, for use in the values under a step's
// "with" and "env" keys.
func formatTempPath(name string) string { return formatExpression("runner.temp") + "/" + name }

// formatShellTempPath is like formatTempPath, for use in a shell script.
func formatShellTempPath(name string) string { return `"$RUNNER_TEMP/` + name + `"` }

// actionsStep is one step of a GitHub or Forgejo job. Exactly one of uses and run is set.
type actionsStep struct {
	name            string
	id              string
	condition       string
	continueOnError bool
	timeout         time.Duration
	uses            yamlout.Node
	with            yamlout.Map
	env             yamlout.Map
	run             string
}

func (s actionsStep) toYAML() yamlout.Map {
	definition := yamlout.NewStringMap("name", s.name, "id", s.id, "if", s.condition)
	if s.continueOnError {
		definition.Add("continue-on-error", yamlout.Bool(true))
	}
	if s.timeout > 0 {
		definition.Add("timeout-minutes", yamlout.Int(roundUpToMinutes(s.timeout)))
	}
	if s.uses != nil {
		definition.Add("uses", s.uses)
	}
	definition.AddMap("with", s.with)
	definition.AddMap("env", s.env)
	definition.AddString("run", s.run)
	return definition
}

// buildSteps returns all steps of job, in order. For a fork's pull request, the setup steps are skipped, and so are the
// download and report steps of a report job.
func (r actionsRenderer) buildSteps(job pipeline.Job) yamlout.List {
	var mainSteps []actionsStep
	if job.Task == pipeline.Report {
		mainSteps = r.skipForForks([]actionsStep{r.buildDownloadPartsStep(), r.buildSluiceStep(job)})
	} else {
		mainSteps = append(r.skipForForks(r.buildSetupSteps(job)), r.buildSluiceStep(job))
	}
	var steps yamlout.List
	for _, step := range slices.Concat(r.buildInstallSteps(job), mainSteps, r.buildFinalSteps(job)) {
		steps = append(steps, step.toYAML())
	}
	return steps
}

// skipForForks sets the condition of steps so that they do not run for a fork's pull request, and returns them.
func (r actionsRenderer) skipForForks(steps []actionsStep) []actionsStep {
	for i := range steps {
		steps[i].condition = r.getNotForkCondition()
	}
	return steps
}

// buildInstallSteps returns the steps that check out the repository and install sluice.
func (r actionsRenderer) buildInstallSteps(job pipeline.Job) []actionsStep {
	steps := []actionsStep{{uses: checkoutAction, with: yamlout.NewMap("persist-credentials", yamlout.Bool(false))}}
	// In a container on GitHub, mark the checkout as safe. GitHub mounts the runner's directory into the container, and
	// git rejects a repository that the container's user does not own.
	if job.Image != "" && r.Forge == forge.GitHub {
		steps = append(steps, actionsStep{
			name: "Mark the checkout as a safe directory for git",
			run:  `git config --global --add safe.directory "$GITHUB_WORKSPACE"`,
		})
	}
	if r.spec.Install.Source != "" {
		with := yamlout.NewStringMap("go-version", goVersion)
		with.Add("cache", yamlout.Bool(false))
		steps = append(steps, actionsStep{uses: setupGoAction, with: with})
	}
	script := r.buildInstallScript(`echo "$sluice_bin" >>"$GITHUB_PATH"`)
	return append(steps, actionsStep{name: "Install sluice", run: script})
}

// buildSetupSteps returns the steps that run before the sluice step: they restore the provider cache, install the
// tools, sign in to the cloud, and run the user's own steps.
func (r actionsRenderer) buildSetupSteps(job pipeline.Job) []actionsStep {
	var steps []actionsStep
	if job.CacheProviders {
		steps = append(steps, r.buildCacheStep())
	}
	if r.needsToolInstallStep(job) {
		steps = append(steps, actionsStep{name: "Install the engine and tools", run: r.formatSluiceCommand("install")})
	}
	steps = append(steps, r.buildSignInSteps(job.Auth)...)
	if r.needsSignInRecord(job) {
		command := r.formatSluiceCommand("auth", r.Name, "--record")
		steps = append(steps, actionsStep{name: "Record the sign-in", run: command})
	}
	for _, userStep := range job.Setup {
		steps = append(steps, r.convertUserStep(userStep))
	}
	if len(job.BeforeScript) > 0 {
		steps = append(steps, actionsStep{name: "Before script", run: strings.Join(job.BeforeScript, "\n")})
	}
	return steps
}

func (r actionsRenderer) buildCacheStep() actionsStep {
	key := fmt.Sprintf("sluice-%s-%s-%s-%s", r.spec.GetBinary(), formatExpression("runner.os"),
		formatExpression("runner.arch"), formatExpression("hashFiles('**/.terraform.lock.hcl')"))
	with := yamlout.NewStringMap("path", formatTempPath(tempCacheDir), "key", key)
	return actionsStep{name: "Cache providers", uses: cacheAction, with: with}
}

func (r actionsRenderer) convertUserStep(userStep spec.Step) actionsStep {
	step := actionsStep{
		name: userStep.Name,
		with: r.buildVariables(userStep.With),
		env:  r.buildVariables(userStep.Env),
		run:  userStep.Run,
	}
	if userStep.Uses != "" {
		step.uses = yamlout.String(userStep.Uses)
	}
	return step
}

// needsSignInRecord reports whether job needs the step "sluice auth --record", which records the credentials that
// GitHub's sign-in actions set. With that record, sluice can distinguish those credentials from any that a later step
// sets, and can replace them with renewable credentials.
//
// A job that runs only for pull requests and has no user steps needs no record. It uses the AWS action's keys directly,
// which saves one token exchange for each engine command.
func (r actionsRenderer) needsSignInRecord(job pipeline.Job) bool {
	if r.Forge != forge.GitHub || job.Auth.IsZero() {
		return false
	}
	return job.HasUserSteps() || !r.Trigger.IsPullRequestOnly()
}

// buildSignInSteps returns the steps that sign in to the clouds in auth. They use each cloud's official action on
// GitHub, and "sluice auth" on Forgejo.
func (r actionsRenderer) buildSignInSteps(auth spec.Auth) []actionsStep {
	if r.Forge == forge.Forgejo && !auth.IsZero() {
		return []actionsStep{{name: "Sign in to the cloud", run: r.formatSluiceCommand("auth", r.Name)}}
	}
	var steps []actionsStep
	if aws := auth.AWS; aws != nil {
		with := yamlout.NewStringMap(
			"role-to-assume", aws.Role, "aws-region", aws.Region, "role-session-name", "sluice-"+r.Name)
		steps = append(steps, actionsStep{name: "Sign in to AWS", uses: awsAction, with: with})
	}
	if gcp := auth.GCP; gcp != nil {
		// Make git ignore the credentials file that Google's action writes into the checkout, because that randomly
		// named file would otherwise count as an input of a root.
		excludeStep := actionsStep{
			name: "Make git ignore the Google credentials file",
			run:  `mkdir -p .git/info && echo '/gha-creds-*.json' >>.git/info/exclude`,
		}
		with := yamlout.NewStringMap("workload_identity_provider", gcp.Provider, "service_account", gcp.ServiceAccount)
		steps = append(steps, excludeStep, actionsStep{name: "Sign in to Google Cloud", uses: gcpAction, with: with})
	}
	if azure := auth.Azure; azure != nil {
		with := yamlout.NewStringMap(
			"client-id", azure.ClientID, "tenant-id", azure.TenantID, "subscription-id", azure.SubscriptionID)
		if azure.SubscriptionID == "" {
			with.Add("allow-no-subscriptions", yamlout.Bool(true))
		}
		steps = append(steps, actionsStep{name: "Sign in to Azure", uses: azureAction, with: with})
	}
	return steps
}

// buildTokenEnvironment returns the "env" mapping that passes the forge token to a step that runs sluice. The token is
// the Op's own token variable if job has one, and otherwise the job's token. The user's steps never get the token.
func (r actionsRenderer) buildTokenEnvironment(job pipeline.Job) yamlout.Map {
	token := formatExpression("github.token")
	if userToken, ok := job.Variables[spec.TokenVariable]; ok {
		token = r.formatVariable(userToken, "github.token")
	}
	return yamlout.NewStringMap(spec.TokenVariable, token)
}

// buildSluiceStep returns the step that runs the job's main command.
func (r actionsRenderer) buildSluiceStep(job pipeline.Job) actionsStep {
	command := r.formatJobCommand(r.Op, job, jobArguments{
		shardIndex:   formatExpression("matrix.shard"),
		partsDir:     formatShellTempPath(tempPartsDir),
		planTextFile: formatShellTempPath(tempPlanTextFile),
	})
	step := actionsStep{
		name: "sluice " + string(job.Task), id: "sluice", env: r.buildTokenEnvironment(job), run: command,
	}
	// Give the job its own cache directory unless the Op sets one, because all jobs on a persistent runner would share
	// the default directory.
	if _, hasUserCache := job.Variables["SLUICE_CACHE"]; job.Task == pipeline.Run && !hasUserCache {
		step.env.AddString("SLUICE_CACHE", formatTempPath(tempCacheDir))
	}
	if job.Task == pipeline.Run && r.Op.Kind == spec.Destroy {
		step.env.AddString("SLUICE_ROOTS", formatExpression("inputs.roots"))
	}
	// On Forgejo, make this step time out before the job does, so that the recovery steps still run. Unlike GitHub,
	// Forgejo skips the remaining always() steps after a job's timeout.
	if r.Forge == forge.Forgejo {
		step.timeout = job.GetRunTimeout()
	}
	return step
}
