// Package pipeline converts Ops to workflows and jobs: their triggers, token permissions and sluice commands.
//
// It depends on each forge's guarantees, but not on any forge's syntax. Only a job that runs the engine gets a cloud
// identity or the Op's setup steps.
package pipeline

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/ops/spec"
)

// CommandsWorkflowName is the name of the workflow that handles /sluice comments.
const CommandsWorkflowName = "sluice-commands"

// Workflow is a set of jobs that share a trigger.
type Workflow struct {
	Name string
	// Op is the zero value in the workflow named [CommandsWorkflowName].
	Op      spec.Op
	Trigger Trigger
	// Jobs lists each job after the job that it needs.
	Jobs []Job
}

// GetJobName returns the name of job on the forge. GitLab job names have the prefix "sluice:", because they share one
// pipeline with the user's jobs.
func (w Workflow) GetJobName(job Job, forgeKind forge.Kind) string {
	if forgeKind == forge.GitLab {
		return strings.TrimSuffix("sluice:"+w.Name+":"+job.Suffix, ":")
	}
	return strings.TrimSuffix(w.Name+"-"+job.Suffix, "-")
}

// Trigger lists the events that start a workflow. Unlike [spec.Trigger], it always names its branches.
type Trigger struct {
	PullRequest []string
	Push        []string
	Schedule    string
	// MergeQueue starts the workflow in the merge queues of the PullRequest branches.
	MergeQueue bool
	Manual     bool
	Comment    bool
}

// IsPullRequestOnly reports whether the workflow runs only on unmerged code.
func (t Trigger) IsPullRequestOnly() bool { return t.PullRequest != nil && !t.Manual }

// Build returns one workflow for each Op, sorted by name, followed by the workflow that handles /sluice comments if
// that is needed. A trigger whose branch list is empty uses defaultBranch.
func Build(config *spec.Spec, forgeKind forge.Kind, defaultBranch string) []Workflow {
	var workflows []Workflow
	ops := config.ListOps()
	for _, op := range ops {
		workflow := Workflow{Name: op.Name, Op: op, Trigger: buildTrigger(op, forgeKind, defaultBranch)}
		workflow.Jobs = buildJobs(config, forgeKind, workflow)
		workflows = append(workflows, workflow)
	}
	firstGatedIndex := slices.IndexFunc(ops, spec.Op.IsGated)
	// Add the workflow that handles /sluice comments if a comment can approve an apply. Omit it on GitLab, where a
	// comment cannot start a pipeline.
	if firstGatedIndex >= 0 && isVerifiedMode(config) && forgeKind != forge.GitLab {
		workflows = append(workflows, Workflow{
			Name:    CommandsWorkflowName,
			Trigger: Trigger{Comment: true},
			Jobs:    []Job{newForgeOnlyJob(ops[firstGatedIndex], Command, getCommandPermissions())},
		})
	}
	return workflows
}

// isVerifiedMode reports whether the approval mode of config is verified, which is the default.
func isVerifiedMode(config *spec.Spec) bool {
	return cmp.Or(config.Approval.Mode, spec.Verified) == spec.Verified
}

// buildTrigger returns the workflow trigger for op. An empty branch list becomes defaultBranch. Every Op can also be
// started manually, unless pull requests are its only trigger.
func buildTrigger(op spec.Op, forgeKind forge.Kind, defaultBranch string) Trigger {
	resolveBranches := func(branches []string) []string {
		if branches != nil && len(branches) == 0 {
			return []string{defaultBranch}
		}
		return branches
	}
	hasPullRequestTrigger := op.Trigger.PullRequest != nil
	return Trigger{
		PullRequest: resolveBranches(op.Trigger.PullRequest),
		Push:        resolveBranches(op.Trigger.Push),
		Schedule:    op.Trigger.Schedule,
		MergeQueue:  hasPullRequestTrigger && op.Kind == spec.Plan && forgeKind == forge.GitHub,
		Manual:      !hasPullRequestTrigger || op.Trigger.Push != nil || op.Trigger.Schedule != "",
	}
}
