// Package environ decides which environment variables a child process may see.
//
// An engine runs the repository's providers and provisioners, so its environment has no variable that gives access
// to the forge or to the job's later steps.
package environ

import (
	"path"
	"slices"
	"strings"
)

// minTokenLength is the length of the shortest token that [FilterForEngine] searches for in other variables. A shorter
// placeholder token, such as "x", would match unrelated values.
const minTokenLength = 8

// namePatterns is a set of variable names in upper case, which may contain the wildcards of [path.Match].
type namePatterns []string

var (
	// forgeTokens authenticate to the forge, or as the job.
	forgeTokens = namePatterns{
		"SLUICE_TOKEN", "SLUICE_ID_TOKEN_*",
		"GITHUB_TOKEN", "GH_TOKEN", "GITHUB_ENTERPRISE_TOKEN", "GH_ENTERPRISE_TOKEN",
		"FORGEJO_TOKEN", "GITEA_TOKEN", "ACTIONS_RUNTIME_TOKEN", "ACTIONS_ID_TOKEN_REQUEST_TOKEN",
		"GITLAB_TOKEN", "CI_JOB_TOKEN", "CI_JOB_JWT*",
		"CI_REGISTRY_PASSWORD", "CI_DEPENDENCY_PROXY_PASSWORD", "CI_DEPLOY_PASSWORD",
	}
	// runnerEndpoints locate the runner's command files and OIDC endpoint, and Sluice's own downloads and sign-in.
	runnerEndpoints = namePatterns{
		"ACTIONS_ID_TOKEN_REQUEST_URL", "SLUICE_MIRROR", "SLUICE_SIGN_IN",
		"GITHUB_ENV", "GITHUB_OUTPUT", "GITHUB_PATH", "GITHUB_STATE", "GITHUB_STEP_SUMMARY",
		"FORGEJO_ENV", "FORGEJO_OUTPUT", "FORGEJO_PATH", "FORGEJO_STATE", "FORGEJO_STEP_SUMMARY",
	}
	// cloudSecrets authenticate to AWS, GCP or Azure.
	cloudSecrets = namePatterns{
		"AWS_SECRET_ACCESS_KEY", "AWS_SECRET_KEY", "AWS_SESSION_TOKEN", "AWS_SECURITY_TOKEN",
		"AWS_CONTAINER_AUTHORIZATION_TOKEN",
		"GOOGLE_CREDENTIALS", "GOOGLE_BACKEND_CREDENTIALS", "GOOGLE_CLOUD_KEYFILE_JSON", "GCLOUD_KEYFILE_JSON",
		"GOOGLE_OAUTH_ACCESS_TOKEN", "CLOUDSDK_AUTH_ACCESS_TOKEN",
		"ARM_CLIENT_SECRET", "ARM_CLIENT_CERTIFICATE", "ARM_CLIENT_CERTIFICATE_PASSWORD", "ARM_ACCESS_KEY",
		"ARM_SAS_TOKEN", "ARM_OIDC_TOKEN", "ARM_OIDC_REQUEST_TOKEN",
		"AZURE_CLIENT_SECRET", "AZURE_CLIENT_CERTIFICATE_PASSWORD", "AZURE_PASSWORD",
	}
	// cloudIdentities select a cloud identity, or locate its credentials.
	cloudIdentities = namePatterns{
		"AWS_ACCESS_KEY*", "AWS_PROFILE", "AWS_DEFAULT_PROFILE", "AWS_ROLE_*", "AWS_WEB_IDENTITY_TOKEN_FILE",
		"AWS_CONTAINER_*", "AWS_SHARED_CREDENTIALS_FILE", "AWS_CONFIG_FILE", "AWS_CREDENTIAL_EXPIRATION",
		"GOOGLE_APPLICATION_CREDENTIALS", "GOOGLE_GHA_CREDS_PATH", "GOOGLE_*IMPERSONATE_*",
		"CLOUDSDK_AUTH_*", "CLOUDSDK_CONFIG",
		"ARM_CLIENT_*", "ARM_TENANT_ID", "ARM_SUBSCRIPTION_ID", "ARM_OIDC_*", "ARM_MSI_*",
		"ARM_USE_OIDC", "ARM_USE_MSI", "ARM_USE_CLI", "ARM_USE_AKS_WORKLOAD_IDENTITY",
		"AZURE_CLIENT_*", "AZURE_TENANT_ID", "AZURE_SUBSCRIPTION_ID", "AZURE_FEDERATED_TOKEN_FILE",
		"AZURE_USERNAME", "AZURE_CONFIG_DIR",
		"SLUICE_AZURE_TOKEN_FILE",
	}
	// otherSecrets authenticate to registries and state backends, or decrypt a state.
	otherSecrets = namePatterns{
		"TF_TOKEN_*", "TFE_TOKEN", "TF_HTTP_PASSWORD", "PG_CONN_STR", "PGPASSWORD", "CONSUL_HTTP_TOKEN", "VAULT_TOKEN",
		"AWS_SSE_CUSTOMER_KEY", "GOOGLE_ENCRYPTION_KEY",
	}
)

// FilterForEngine returns env without forge tokens, job tokens, the OIDC request variables and the runner's command
// files. It also removes a variable whose value contains a removed token, as GitLab's CI_REPOSITORY_URL does.
//
// The variables in allowedNames are never removed. extraTokenNames are variables that hold tokens of other forges.
func FilterForEngine(env, allowedNames []string, extraTokenNames ...string) []string {
	tokenNames := slices.Concat(forgeTokens, extraTokenNames)
	isAllowed := func(entry string) bool { return slices.Contains(allowedNames, getName(entry)) }
	removedTokens := tokenNames.listValues(removeEntries(env, isAllowed))
	removedTokens = slices.DeleteFunc(removedTokens, func(token string) bool { return len(token) < minTokenLength })
	return removeEntries(env, func(entry string) bool {
		hasToken := slices.ContainsFunc(removedTokens, func(token string) bool {
			return strings.Contains(entry, token)
		})
		return (hasToken || tokenNames.matchesEntry(entry) || runnerEndpoints.matchesEntry(entry)) && !isAllowed(entry)
	})
}

// RemoveCloudIdentities returns env without any AWS, GCP or Azure identity or credential. It keeps regions, projects,
// endpoints and other settings.
func RemoveCloudIdentities(env []string) []string {
	return removeEntries(env, slices.Concat(cloudSecrets, cloudIdentities).matchesEntry)
}

// ListSecrets returns the values of the tokens and well-known secrets in env, so that the caller can mask them.
func ListSecrets(env []string) []string {
	return slices.Concat(forgeTokens, cloudSecrets, otherSecrets).listValues(env)
}

// removeEntries returns a copy of env without the entries for which shouldRemove returns true. The copy is never nil,
// because os/exec gives a child with a nil environment every variable of this process.
func removeEntries(env []string, shouldRemove func(entry string) bool) []string {
	return slices.DeleteFunc(append([]string{}, env...), shouldRemove)
}

// getName returns the NAME of a NAME=value entry.
func getName(entry string) string {
	name, _, _ := strings.Cut(entry, "=")
	return name
}

// matchesEntry reports whether the name of a NAME=value entry matches a pattern. It ignores case, as Windows does.
func (p namePatterns) matchesEntry(entry string) bool {
	name := strings.ToUpper(getName(entry))
	return slices.ContainsFunc(p, func(pattern string) bool {
		isMatch, _ := path.Match(pattern, name) // The patterns are valid.
		return isMatch
	})
}

// listValues returns the non-empty values of the matching entries of env. It trims them, because a pasted secret
// often ends in a newline.
func (p namePatterns) listValues(env []string) []string {
	var values []string
	for _, entry := range env {
		_, value, _ := strings.Cut(entry, "=")
		value = strings.TrimSpace(value)
		if value != "" && p.matchesEntry(entry) {
			values = append(values, value)
		}
	}
	return values
}
