package gate

import (
	"strings"

	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/internal/textutil"
)

// NewOverridePlan returns the plan that must be approved to override the policy's denial of plan. Its digest covers
// the digest of plan, policyDigests, and the names in denyingRules.
func NewOverridePlan(plan ledger.Planned, policyDigests, denyingRules []string) ledger.Planned {
	override := plan
	override.Rules = textutil.SortUnique(denyingRules)
	override.DeniedDigest = plan.Digest
	override.Digest = hashJSON([][]string{{"override", plan.Digest}, policyDigests, override.Rules})
	override.Note = "Denied by " + strings.Join(override.Rules, ", ") + "."
	override.AttributeHashes = nil
	return override
}

// ListOverrideRequirements returns the requirements for overriding a policy's denial. It returns nil, meaning that
// nobody may override, if the commit's settings or the active settings have a policy but no overriders.
func (r Rules) ListOverrideRequirements() []Requirement {
	var requirements []Requirement
	for _, set := range r.sets {
		if len(set.Policy.Dirs) == 0 {
			continue
		}
		if len(set.Policy.Overriders) == 0 {
			return nil
		}
		requirements = append(requirements, Requirement{
			Mode: set.Approval.Mode, Signers: set.signers, Approvers: set.Policy.Overriders, Count: 1,
		})
	}
	return requirements
}
