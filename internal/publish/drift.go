package publish

import (
	"context"
	"fmt"
	"slices"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/checkout"
	"github.com/sluice-ci/sluice/internal/git"
	"github.com/sluice-ci/sluice/internal/publish/post"
	"github.com/sluice-ci/sluice/internal/report"
	"github.com/sluice-ci/sluice/ops/result"
)

// buildDriftContent returns the content of the issue or pull request that reports run. isOpen is true if any root has a
// difference, an error or a failed check, and false if the issue or pull request should be closed.
func (s FindingSink) buildDriftContent(run *result.Run) (content forge.ThreadContent, isOpen bool) {
	summary := "the infrastructure differs from its configuration"
	hasFailedChecks := func(root result.Root) bool { return len(root.FailedChecks) > 0 }
	switch {
	case run.HasRootStatus(result.RootChanged, result.RootDrifted, result.RootOutOfDate):
	case run.Status == result.Failed:
		summary = "the infrastructure could not be checked"
	case slices.ContainsFunc(run.Report.Roots, hasFailedChecks):
		summary = "a check block fails"
	}
	content = forge.ThreadContent{
		Title:     run.Op + ": " + summary,
		Body:      s.renderBody(run, post.Field{Name: driftKeyField, Value: report.ComputeDriftKey(run.Report)}),
		Labels:    s.Session.Op.Labels,
		Assignees: s.Session.Op.Assignees,
	}
	return content, slices.ContainsFunc(run.Report.Roots, result.Root.HasFinding)
}

// isSameDrift reports whether existingBody and content have the same drift key (the hash from
// [report.ComputeDriftKey]), and so describe the same finding. Callers then skip the edit, so that nobody is notified
// again.
func isSameDrift(existingBody string, content forge.ThreadContent) bool {
	return post.GetField(existingBody, driftKeyField) == post.GetField(content.Body, driftKeyField)
}

// postIssue creates, updates or closes the Op's issue according to run. It does not edit an open issue that already
// describes the same drift.
func (s FindingSink) postIssue(ctx context.Context, client checkout.Forge, run *result.Run) error {
	content, isOpen := s.buildDriftContent(run)
	existing, err := post.NewFindingMarker(run.Op).FindIssue(ctx, client)
	if err != nil || existing != nil && isOpen && isSameDrift(existing.Body, content) {
		return err
	}
	return post.UpsertIssue(ctx, client, existing, content, isOpen)
}

// postPullRequest commits the finding as a file on the branch sluice/finding/OP, and creates or updates a pull request
// for that branch. If run found nothing, it closes that pull request instead.
func (s FindingSink) postPullRequest(ctx context.Context, client checkout.Forge, run *result.Run) error {
	content, isOpen := s.buildDriftContent(run)
	branch := "sluice/finding/" + run.Op
	pulls, err := client.ListOpenPullRequests(ctx)
	if err != nil {
		return err
	}
	index := slices.IndexFunc(pulls, func(pull forge.PullRequest) bool {
		return pull.HeadBranch == branch && !pull.Fork
	})
	hasPullRequest := index >= 0
	if !isOpen {
		if !hasPullRequest {
			return nil
		}
		return client.EditPullRequest(ctx, pulls[index].Number, content, false)
	}
	if isPushed, err := s.pushFindingFile(ctx, branch, content, hasPullRequest); !isPushed || err != nil {
		return err
	}
	if hasPullRequest {
		return client.EditPullRequest(ctx, pulls[index].Number, content, true)
	}
	base, err := s.Session.Project.ResolveBranch(ctx, s.Session.Op)
	if err == nil {
		_, err = client.CreatePullRequest(ctx, branch, base, content)
	}
	return err
}

// pushFindingFile replaces branch with one commit on top of HEAD that stores content.Body as a file, and reports
// whether it pushed. It does not push if hasPullRequest is true and the branch's file already describes the same drift.
func (s FindingSink) pushFindingFile(
	ctx context.Context, branch string, content forge.ThreadContent, hasPullRequest bool,
) (isPushed bool, err error) {
	project, opName, head := s.Session.Project, s.Session.Op.Name, s.Session.Head
	file := project.GetRepositoryPath(".sluice/findings/" + opName + ".md")
	tip, err := project.Repo.FetchBranch(ctx, branch)
	if err != nil {
		return false, err
	}
	if hasPullRequest {
		// Skip the push if the branch's file describes the same drift. Ignore read errors, so that an unreadable file
		// is written again.
		if tree, err := project.OpenTree(ctx, tip); err == nil {
			if existing, _ := tree.ReadFile(file); isSameDrift(string(existing), content) {
				return false, nil
			}
		}
	}
	message := fmt.Sprintf("Record what %s found at %s", opName, git.AbbreviateCommit(head))
	commit, err := project.Repo.CreateCommit(ctx, head, message, map[string][]byte{file: []byte(content.Body)})
	if err != nil {
		return false, err
	}
	return true, project.Repo.Push(ctx, branch, tip, commit)
}
