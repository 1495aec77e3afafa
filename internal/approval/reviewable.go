package approval

import (
	"slices"

	"github.com/sluice-ci/sluice/internal/gate"
	"github.com/sluice-ci/sluice/ops/result"
	"github.com/sluice-ci/sluice/ops/spec"
)

// CanReviewApprove reports whether a pull request review can approve the plans of planOp. That requires that planOp
// posts its plans as a comment, and that the approval modes of rules include verified and do not require a signature.
func CanReviewApprove(planOp spec.Op, rules gate.Rules) bool {
	modes := rules.ListModes()
	postsComment := planOp.Kind == spec.Plan && planOp.Finding == spec.FindingComment
	return postsComment && slices.Contains(modes, spec.Verified) && !slices.Contains(modes, spec.Signed)
}

// ListReviewedDigests returns the digests that a review of the plan comment for planReport covers: the digest of each
// changed root, and of a settings change that needs an approval. The list is limited to half of the forge's maximum
// comment size. omittedCount is the number of digests that do not fit.
func ListReviewedDigests(rules gate.Rules, planReport result.Report) (list DigestList, omittedCount int) {
	var digests []string
	if plan, needsApproval := rules.GetSettingsChange(); needsApproval {
		digests = append(digests, plan.Digest)
	}
	for _, root := range planReport.Roots {
		if root.Status == result.RootChanged && root.Digest != "" {
			digests = append(digests, root.Digest)
		}
	}
	return NewDigestList(digests, planReport.Forge.GetBodyLimit()/2)
}
