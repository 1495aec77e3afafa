package preview

import (
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/internal/checkout"
	"github.com/sluice-ci/sluice/internal/gate"
	"github.com/sluice-ci/sluice/internal/textutil"
	"github.com/sluice-ci/sluice/ops/result"
	"github.com/sluice-ci/sluice/ops/spec"
)

// prediction describes what the apply after the merge will do with a pull request's plans.
type prediction struct {
	// gateNames are the gates at which the apply will wait.
	gateNames []string
	// deniedRoots are denied by the policy, and misconfiguredRoots are stopped by an error in sluice.yml.
	deniedRoots, misconfiguredRoots []string
	// hasUngatedRoot means that some root is applied without an approval.
	hasUngatedRoot bool
	// mayGateLaterPlan means that some root is planned only after the merge, and will wait at a gate if that plan is
	// destructive.
	mayGateLaterPlan bool
	changesSettings  bool
}

// predictGate predicts how the Ops that apply the pull request's base branch will treat the roots in entries after the
// merge. It calls [gate.Rules.SelectGated], as the executor does, so the comment and the apply cannot disagree.
func (p *preview) predictGate(entries []result.Root) (predicted prediction) {
	session := p.session
	config, baseBranch := session.Project.Spec, session.Project.Event.BaseBranch
	_, predicted.changesSettings = session.Rules.GetSettingsChange()
	for _, entry := range entries {
		isPlannedLater := entry.Status == result.RootDeferred || entry.IsReplanned
		if entry.Status != result.RootChanged && !isPlannedLater {
			continue
		}
		root := session.WorkTree.Snapshot.GetRoot(entry.Name)
		for _, op := range checkout.ListApplyOps(config, root.Name) {
			if branch := config.GetBranch(op); branch != "" && baseBranch != "" && branch != baseBranch {
				continue
			}
			isGated := func(isDestructive bool) bool {
				candidate := gate.Candidate{
					Root: root.Name, History: p.ledger.StateHistory(root.State), HasChanges: true,
					IsDestructive: isDestructive,
				}
				return session.Rules.SelectGated(op.Name, []gate.Candidate{candidate})[0]
			}
			predicted.mayGateLaterPlan = predicted.mayGateLaterPlan || isPlannedLater && isGated(true)
			switch {
			case len(session.FindApplyProblems(op, root)) > 0:
				predicted.misconfiguredRoots = append(predicted.misconfiguredRoots, root.Name)
			case slices.ContainsFunc(entry.Findings, func(finding result.Finding) bool { return finding.IsDenial }):
				predicted.deniedRoots = append(predicted.deniedRoots, root.Name)
			case isGated(entry.Counts.CountDestructive() > 0):
				predicted.gateNames = append(predicted.gateNames, op.GateName)
			default:
				predicted.hasUngatedRoot = true
			}
		}
	}
	return predicted
}

// formatText returns the prediction as sentences for the plan comment. canReviewApprove is whether a review of the pull
// request counts as an approval.
func (p prediction) formatText(canReviewApprove bool) string {
	var sentences []string
	if len(p.deniedRoots) > 0 {
		sentences = append(sentences,
			"The policy denies "+textutil.JoinNames(slices.Compact(p.deniedRoots))+", which the merge will not apply.")
	}
	if len(p.misconfiguredRoots) > 0 {
		names := textutil.JoinNames(slices.Compact(p.misconfiguredRoots))
		sentences = append(sentences, "An error in "+spec.FileName+" stops the apply of "+names+".")
	}
	appliedPart := "this"
	if len(sentences) > 0 {
		appliedPart = "the rest"
	}
	switch {
	case len(p.gateNames) > 0 && canReviewApprove:
		sentences = append(sentences, "After the merge, the apply needs an approval. "+
			"An approving review of this head, given after this plan, counts as one.")
		if p.mayGateLaterPlan {
			sentences = append(sentences, "The review covers only the plans shown here.")
		}
	case len(p.gateNames) > 0:
		sentences = append(sentences,
			"After the merge, the apply waits at the gate "+strings.Join(textutil.SortUnique(p.gateNames), ", ")+".")
	case p.changesSettings:
		sentences = append(sentences, "This changes the gate settings, which takes an approval after the merge.")
	case p.hasUngatedRoot && p.mayGateLaterPlan:
		sentences = append(sentences, "The merge applies "+appliedPart+" without waiting at a gate, "+
			"unless a plan that is made after it destroys something.")
	case p.hasUngatedRoot:
		sentences = append(sentences, "The merge applies "+appliedPart+" without waiting at a gate.")
	}
	return strings.Join(sentences, " ")
}
