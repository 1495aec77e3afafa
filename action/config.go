package action

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/origin"
)

var (
	// forgeTokenVariables lists the environment variables that can hold each forge's API token, in order of precedence.
	// It omits CI_JOB_TOKEN, which has no write access to GitLab's API.
	forgeTokenVariables = map[forge.Kind][]string{
		forge.GitHub:  {"GITHUB_TOKEN", "GH_TOKEN"},
		forge.GitLab:  {"GITLAB_TOKEN"},
		forge.Forgejo: {"FORGEJO_TOKEN", "GITEA_TOKEN"},
	}
	// enterpriseTokenVariables lists the variables that can hold the token for a GitHub Enterprise Server. As in the gh
	// CLI, they are separate so that a token for github.com is never sent to such a server.
	enterpriseTokenVariables = []string{"GITHUB_ENTERPRISE_TOKEN", "GH_ENTERPRISE_TOKEN"}
)

// GetForgeConfig returns the client configuration for the repository on a forge of the given kind. It uses the job's
// variables if the job runs on that forge, and otherwise originURL. SLUICE_API_URL overrides the API URL. Token is
// empty if no token variable is set.
func (j *Job) GetForgeConfig(kind forge.Kind, originURL string) (forge.Config, error) {
	apiURLOverride := strings.TrimRight(j.getenv("SLUICE_API_URL"), "/")
	tokenVariables := forgeTokenVariables[kind]
	var config forge.Config
	switch {
	case kind == forge.GitLab && j.Forge == forge.GitLab:
		config.APIURL = j.getenv("CI_API_V4_URL")
		// Prefer the merge request's project, because a fork's pipeline runs in the fork, while the merge request
		// belongs to the target project.
		config.Repository = j.getFirstVariable("CI_MERGE_REQUEST_PROJECT_PATH", "CI_PROJECT_PATH")
	case usesActionsProtocol(kind) && usesActionsProtocol(j.Forge):
		config.APIURL = j.getenv("GITHUB_API_URL")
		config.Repository = j.getenv("GITHUB_REPOSITORY")
		tokenVariables = slices.Concat(forgeTokenVariables[j.Forge], []string{"GITHUB_TOKEN"})
	default:
		remote, err := origin.Parse(originURL)
		if err != nil {
			return forge.Config{}, err
		}
		config = remote.GetForgeConfig(kind, apiURLOverride)
		if kind == forge.GitHub && apiURLOverride == "" && !remote.IsGitHubCloud() {
			tokenVariables = enterpriseTokenVariables
		}
	}
	config.APIURL = cmp.Or(apiURLOverride, strings.TrimRight(config.APIURL, "/"))
	if config.APIURL == "" || config.Repository == "" {
		return forge.Config{}, fmt.Errorf("the job's environment has no API URL or repository name for %s; "+
			"pass the runner's variables to sluice", kind)
	}
	config.Token = cmp.Or(j.getFirstVariable("SLUICE_TOKEN"), j.getFirstVariable(tokenVariables...))
	return config, nil
}

// getFirstVariable returns the first non-empty value of the environment variables that are listed in names. It trims
// white space, because a pasted secret often ends with a newline.
func (j *Job) getFirstVariable(names ...string) string {
	for _, name := range names {
		if value := strings.TrimSpace(j.getenv(name)); value != "" {
			return value
		}
	}
	return ""
}
