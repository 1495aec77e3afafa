package generate

import (
	"cmp"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/internal/pipeline"
	"github.com/sluice-ci/sluice/ops/spec"
)

// checklist is a list of manual setup steps.
type checklist []string

func (c *checklist) addStep(format string, args ...any) {
	*c = append(*c, fmt.Sprintf(format, args...))
}

// addStepForOps adds one step that concerns all of workflows, or nothing if workflows is empty. The %s in format is
// replaced with the comma-separated names of workflows.
func (c *checklist) addStepForOps(workflows []pipeline.Workflow, format string) {
	var names []string
	for _, workflow := range workflows {
		names = append(names, workflow.Name)
	}
	if len(names) > 0 {
		c.addStep(format, strings.Join(names, ", "))
	}
}

// BuildChecklist returns the manual setup steps that a new pipeline requires on the runners, the forge and the cloud.
// It includes [Output.Steps].
func BuildChecklist(config *spec.Spec, options Options) []string {
	generator := newGenerator(config, options)
	var steps checklist
	if config.Install == (spec.Install{}) {
		steps.addStep(`"install: path" means that no job fetches sluice: it must already be on PATH, on the runner ` +
			"or in the image. Otherwise set install to {source: GIT_URL, ref: COMMIT} or {url: URL, sha256: HEX}.")
	}
	if config.Version == "" {
		steps.addStep("Set version, so that each job downloads %s, or install %[1]s on the runner.", config.GetBinary())
	}
	hasNoIdentity := func(workflow pipeline.Workflow) bool {
		return len(pipeline.ListIdentities(config, workflow.Op)) == 0
	}
	steps.addStepForOps(generator.filterOpWorkflows(hasNoIdentity),
		"Create a cloud identity for each of %s, read-only except for an apply, and set it as the Op's auth.")
	steps.addStep("Restrict each identity to the runs of its Op. Sluice's docs/%s.md has the trust policies.",
		generator.Forge)
	steps = slices.Concat(steps, generator.listForgeSetupSteps(), generator.listProtectionSteps())

	configFiles := generator.getSpecPath()
	if generator.Forge == forge.GitLab {
		configFiles += ", " + gitLabUserFile
	}
	steps.addStep("Commit %s and %s.", configFiles, workflowDirectories[generator.Forge])
	return steps
}

// listProtectionSteps returns the steps that protect the planned branches and the ledger, and that restrict approvals.
func (g *generator) listProtectionSteps() checklist {
	var steps checklist
	for _, workflow := range g.filterOpWorkflows(hasPullRequestTrigger) {
		if workflow.Op.Kind == spec.Plan {
			branches := strings.Join(workflow.Trigger.PullRequest, ", ")
			requiredCheck := describeRequiredCheck(g.Forge, workflow.Name)
			steps.addStep("Protect %s: require a review, and %s.", branches, requiredCheck)
		}
	}
	if len(g.filterOpWorkflows(isGatedWorkflow)) > 0 {
		steps = append(steps, ledger.DescribeBranchProtection(g.Forge))
		if g.Forge == forge.Forgejo && len(g.spec.Approval.Approvers) == 0 {
			steps.addStep("List the approvers under approval.approvers. " +
				"A Forgejo job cannot query who has write access.")
		}
	}
	return steps
}

// describeRequiredCheck returns the end of a sentence that starts with "require", such as `the check "plan"`. The text
// names the branch protection setting of forgeKind that blocks a merge until the Op opName passes.
func describeRequiredCheck(forgeKind forge.Kind, opName string) string {
	switch forgeKind {
	case forge.GitLab:
		return "that pipelines succeed"
	case forge.Forgejo:
		return fmt.Sprintf(`the check "%s / %[1]s (pull_request)"`, opName)
	}
	return fmt.Sprintf("the check %q", opName)
}

// commonRunnerTimeout is the usual job timeout of GitLab's and Forgejo's runners, as runnerTimeoutDescriptions
// describes. A workflow cannot raise it.
const commonRunnerTimeout = 3 * time.Hour

var runnerTimeoutDescriptions = map[forge.Kind]string{
	forge.GitLab:  "GitLab.com's hosted runners end a job after 3 hours.",
	forge.Forgejo: "The runner's runner.timeout and the server's ENDLESS_TASK_TIMEOUT both default to 3 hours.",
}

// listForgeSetupSteps returns the changes to the forge's settings that the workflows require.
func (g *generator) listForgeSetupSteps() checklist {
	var steps checklist
	switch g.Forge {
	case forge.GitHub:
		opensPullRequests := func(workflow pipeline.Workflow) bool {
			return workflow.Op.Finding == spec.FindingPullRequest
		}
		steps.addStepForOps(g.filterOpWorkflows(opensPullRequests),
			`For %s, turn on "Allow GitHub Actions to create and approve pull requests" `+
				"in Settings > Actions > General.")
	case forge.Forgejo:
		usesDefaultRunner := func(workflow pipeline.Workflow) bool { return len(workflow.Op.Runner) == 0 }
		steps.addStepForOps(g.filterOpWorkflows(usesDefaultRunner),
			`Check that a runner has the label "`+defaultRunnerLabels[forge.Forgejo]+`", or set runner on %s. `+
				"A job with no runner waits without an error.")
	case forge.GitLab:
		steps = g.listGitLabSetupSteps()
	}
	for _, workflow := range g.filterOpWorkflows(isGatedWorkflow) {
		timeout := workflow.Jobs[0].Timeout
		if description := runnerTimeoutDescriptions[g.Forge]; description != "" && timeout > commonRunnerTimeout {
			steps.addStep("Let %s run for %d minutes, or lower its timeout to the runner's limit. %s",
				workflow.Name, roundUpToMinutes(timeout), description)
		}
	}
	for _, workflow := range g.workflows {
		if secret := workflow.Op.GetRolloutSecret(); secret != "" && g.Forge != forge.GitLab {
			steps.addStep("For %s, store an account's token that can push and open pull requests as the secret %s. "+
				"A pull request that the job's own token opens starts no plan.", workflow.Name, secret)
		}
	}
	for _, workflow := range g.workflows {
		if workflow.Op.Environment != "" && g.Forge != forge.Forgejo {
			steps.addStep("Protect the environment %q, so that only the branch of %s deploys to it.",
				workflow.Op.Environment, workflow.Name)
		}
	}
	return steps
}

// listGitLabSetupSteps returns the manual setup steps that the workflows require on GitLab.
func (g *generator) listGitLabSetupSteps() checklist {
	if len(g.workflows) == 0 {
		return nil
	}
	steps := checklist{
		g.formatGitLabIncludeStep(),
		"Create a project access token, or a token of a dedicated account, with the scope api and the role " +
			"Developer. Its account can never approve, so do not use your own.",
		"Store the token as the masked CI/CD variable SLUICE_TOKEN. " +
			"Leave the variable unprotected, or merge requests will not get it.",
	}
	isManual := func(workflow pipeline.Workflow) bool { return workflow.Trigger.Manual }
	steps.addStepForOps(g.filterOpWorkflows(isManual),
		"Allow pipeline variables in Settings > CI/CD > Variables, so that SLUICE_OP can start %s.")
	isDestroy := func(workflow pipeline.Workflow) bool { return workflow.Op.Kind == spec.Destroy }
	steps.addStepForOps(g.filterOpWorkflows(isDestroy),
		"When you start %s, set the variable SLUICE_ROOTS to a comma-separated list of roots.")
	for _, workflow := range g.workflows {
		if workflow.Trigger.Schedule == "" {
			continue
		}
		branch := g.DefaultBranch
		if isGatedWorkflow(workflow) && workflow.Trigger.Push != nil {
			branch = workflow.Trigger.Push[0]
		}
		steps.addStep("Create a pipeline schedule %q, in UTC, on %s, with the variable SLUICE_OP=%s.",
			workflow.Trigger.Schedule, cmp.Or(branch, "the default branch"), workflow.Name)
	}
	return steps
}

// formatGitLabIncludeStep returns the setup step that tells the user to include the generated file in .gitlab-ci.yml.
func (g *generator) formatGitLabIncludeStep() string {
	return fmt.Sprintf("Add to %s: include: [{local: %s}]", gitLabUserFile, g.getGitLabFilePath())
}

// removeCompletedSteps returns steps without the setup steps that are already done in repository. The only step that it
// can detect is adding the generated file to the includes of .gitlab-ci.yml. It modifies steps in place.
func (g *generator) removeCompletedSteps(repository fs.FS, steps []string) []string {
	content, _ := fs.ReadFile(repository, gitLabUserFile) // An unreadable file counts as one without the include.
	if !strings.Contains(string(content), g.getGitLabFilePath()) {
		return steps
	}
	return slices.DeleteFunc(steps, func(step string) bool { return step == g.formatGitLabIncludeStep() })
}
