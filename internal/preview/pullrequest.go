package preview

import (
	"context"
	"fmt"
	"slices"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/approval"
	"github.com/sluice-ci/sluice/internal/roots"
	"github.com/sluice-ci/sluice/ops/result"
)

// maxOtherPullRequests is how many of the newest open pull requests are checked for changes to the same roots.
const maxOtherPullRequests = 50

// annotatePullRequestPlan adds to planReport the downstream roots, a prediction of whether the apply will wait for an
// approval, and the other open pull requests that change the same roots.
func (p *preview) annotatePullRequestPlan(ctx context.Context, planReport *result.Report) {
	session := p.session
	planReport.Roots = addDownstreamRoots(p.selection, planReport.Roots)
	canReviewApprove := approval.CanReviewApprove(session.Op, session.Rules)
	planReport.GatePrediction = p.predictGate(planReport.Roots).formatText(canReviewApprove)
	_, omittedCount := approval.ListReviewedDigests(session.Rules, *planReport)
	if omittedCount > 0 && canReviewApprove {
		planReport.Notes = append(planReport.Notes, fmt.Sprintf("A review cannot approve %d of these plans, because "+
			"their digests exceed the comment's size limit. They wait at the gate after the merge.", omittedCount))
	}
	p.addOtherPullRequests(ctx, planReport.Roots)
}

// addDownstreamRoots returns the entries of planned in run order, with IsReplanned set on each root whose upstream
// outputs may change. If such a root has no change of its own and was not planned, it is added as deferred, because a
// plan made now would read the old outputs.
func addDownstreamRoots(selection roots.Selection, planned []result.Root) []result.Root {
	plannedByName := map[string]result.Root{}
	for _, entry := range planned {
		plannedByName[entry.Name] = entry
	}
	var entries []result.Root
	mayChangeOutputs := map[string]bool{}
	for _, selected := range selection.Roots {
		root := selected.Root
		isReplanned := slices.ContainsFunc(root.DependsOn, func(name string) bool { return mayChangeOutputs[name] })
		entry, isPlanned := plannedByName[root.Name]
		if !isPlanned && !isReplanned {
			continue
		}
		if !isPlanned {
			entry = result.Root{
				Name: root.Name, Wave: root.Wave, DependsOn: root.DependsOn,
				Reasons: selected.Reasons, Status: result.RootDeferred,
			}
		}
		entry.IsReplanned = isReplanned
		mayChangeOutputs[root.Name] = entry.Counts.Outputs > 0 || isReplanned || entry.Status == result.RootDeferred
		entries = append(entries, entry)
	}
	return entries
}

// addOtherPullRequests sets OtherPullRequests in each of entries to the other open pull requests that change that root.
// It does nothing outside a pull request's job, and only logs a failure of the query.
func (p *preview) addOtherPullRequests(ctx context.Context, entries []result.Root) {
	project := p.session.Project
	client, err := project.GetForge()
	if err != nil || project.Event.Trigger != forge.OnPullRequest || len(entries) == 0 {
		return
	}
	filesByNumber, err := client.ListOpenPullRequestFiles(ctx, maxOtherPullRequests)
	if err != nil {
		project.Logf("other pull requests were not checked for changes to the same roots: %v", err)
	}
	delete(filesByNumber, project.Event.Thread.Number)
	numbersByRoot := map[string][]int{}
	for number, files := range filesByNumber {
		for _, root := range p.session.WorkTree.Snapshot.FindRootsReading(files) {
			numbersByRoot[root.Name] = append(numbersByRoot[root.Name], number)
		}
	}
	for i := range entries {
		entries[i].OtherPullRequests = slices.Sorted(slices.Values(numbersByRoot[entries[i].Name]))
	}
}
