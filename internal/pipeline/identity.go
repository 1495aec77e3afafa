package pipeline

import (
	"slices"

	"github.com/sluice-ci/sluice/internal/textutil"
	"github.com/sluice-ci/sluice/ops/spec"
)

// ListIdentities returns the cloud identities of op: op.Auth, and each identity that an entry of config.Roots sets for
// op. Empty identities are omitted.
func ListIdentities(config *spec.Spec, op spec.Op) []spec.Auth {
	identities := []spec.Auth{op.Auth}
	for _, root := range config.Roots {
		identities = append(identities, root.Auth[op.Name])
	}
	return slices.DeleteFunc(identities, spec.Auth.IsZero)
}

// ListAudiences returns the sorted OIDC token audiences of the cloud identities of op.
func ListAudiences(config *spec.Spec, op spec.Op) []string {
	var audiences []string
	for _, auth := range ListIdentities(config, op) {
		if auth.AWS != nil {
			audiences = append(audiences, spec.AWSAudience)
		}
		if auth.GCP != nil {
			audiences = append(audiences, auth.GCP.GetAudience())
		}
		if auth.Azure != nil {
			audiences = append(audiences, spec.AzureAudience)
		}
	}
	return textutil.SortUnique(audiences)
}
