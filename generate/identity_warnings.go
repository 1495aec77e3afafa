package generate

import (
	"slices"

	"github.com/sluice-ci/sluice/internal/pipeline"
	"github.com/sluice-ci/sluice/internal/textutil"
	"github.com/sluice-ci/sluice/ops/spec"
)

// listSharedIdentityWarnings returns a warning for each cloud principal that an ungated Op shares with a gated Op.
func (g *generator) listSharedIdentityWarnings() []string {
	const format = "shares %s with %s, so unapproved code has permission to apply; give %s a read-only identity"
	var warnings []string
	gatedWorkflows := g.filterOpWorkflows(isGatedWorkflow)
	isUngated := func(workflow pipeline.Workflow) bool { return !isGatedWorkflow(workflow) }
	for _, ungated := range g.filterOpWorkflows(isUngated) {
		for _, gated := range gatedWorkflows {
			gatedPrincipals := g.listPrincipals(gated.Op)
			for _, principal := range g.listPrincipals(ungated.Op) {
				if slices.Contains(gatedPrincipals, principal) {
					key := "ops." + ungated.Name + ".auth"
					warning := g.spec.NewProblem(key, format, principal, gated.Name, ungated.Name)
					warnings = append(warnings, warning.String())
				}
			}
		}
	}
	return warnings
}

// listPrincipals returns the AWS roles, GCP service accounts and Azure client IDs that op uses, sorted.
func (g *generator) listPrincipals(op spec.Op) []string {
	var principals []string
	for _, auth := range pipeline.ListIdentities(g.spec, op) {
		if auth.AWS != nil {
			principals = append(principals, auth.AWS.Role)
		}
		// Skip a GCP identity that has no service account. GCP then grants access by the OIDC token's claims, which
		// differ between Ops, so no principal is shared.
		if auth.GCP != nil && auth.GCP.ServiceAccount != "" {
			principals = append(principals, auth.GCP.ServiceAccount)
		}
		if auth.Azure != nil {
			principals = append(principals, auth.Azure.ClientID)
		}
	}
	return textutil.SortUnique(principals)
}
