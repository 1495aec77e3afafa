package publish

import (
	"context"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/checkout"
	"github.com/sluice-ci/sluice/internal/git"
	"github.com/sluice-ci/sluice/internal/textutil"
	"github.com/sluice-ci/sluice/ops/result"
)

const hookFailedDescription = "A hook failed"

// CommitStatusSink reports the result of an apply as a commit status. The CI job also passes when the run only waits
// for an approval, so without this status the commit would look applied.
type CommitStatusSink struct {
	Project *checkout.Project
	// Commits are the run's commit, and the commits whose approval requests the run may have resolved.
	Commits []string
	// IsSuperseded means that this run skipped a root, because the run of a newer commit will apply it.
	IsSuperseded bool
}

// Publish sets a commit status that reflects run on each of s.Commits, and only logs a failure to do so. It does
// nothing outside CI, for a superseded or cancelled run, or on GitLab, where a pending status would block the pipeline.
func (s CommitStatusSink) Publish(ctx context.Context, run *result.Run) error {
	project := s.Project
	client, err := project.GetForge()
	if err != nil || !project.Event.InCI() || project.ForgeKind == forge.GitLab || run.Superseded || ctx.Err() != nil {
		return nil //nolint:nilerr // No status can be set, or a newer run will set it.
	}
	commitStatus := forge.Status{Context: "sluice/" + run.Op, URL: project.Event.RunURL}
	commitStatus.State, commitStatus.Description = getCommitState(run, s.IsSuperseded)
	for _, commit := range textutil.SortUnique(s.Commits) {
		if err := client.SetStatus(ctx, commit, commitStatus); err != nil {
			project.Logf("the status of commit %s was not set: %v", git.AbbreviateCommit(commit), err)
		}
	}
	return nil
}

// getCommitState returns the state and description of the commit status for run. isSuperseded means that run skipped a
// root which the run of a newer commit will apply.
func getCommitState(run *result.Run, isSuperseded bool) (state forge.State, description string) {
	switch {
	case run.HasHookFailure:
		return forge.Failure, hookFailedDescription
	case run.Status == result.Failed:
		return forge.Failure, "Some roots were not applied"
	case run.Gate != nil:
		return forge.Pending, "Waiting at the gate " + run.Gate.Name
	case run.Status != result.OK || isSuperseded:
		return forge.Pending, "Some roots are still out of date"
	case run.HasRootStatus(result.RootApplied):
		return forge.Success, "Applied"
	}
	return forge.Success, "Nothing to apply"
}
