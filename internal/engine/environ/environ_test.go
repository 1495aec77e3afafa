package environ

import (
	"slices"
	"strings"
	"testing"

	"github.com/sluice-ci/sluice/internal/oidc"
)

// assertNames checks the names in env against expected, which is separated by spaces.
func assertNames(t *testing.T, env []string, expected string) {
	t.Helper()
	var names []string
	for _, entry := range env {
		names = append(names, getName(entry))
	}
	if actual := strings.Join(names, " "); actual != expected {
		t.Errorf("the environment has %s, expected %s", actual, expected)
	}
}

func TestFilterForEngine(t *testing.T) {
	jobEnv := []string{
		"PATH=/usr/bin", "SLUICE_TOKEN=forge-token-1\n", "GH_TOKEN=/", "Gitea_Token=mixed-case",
		"CI_JOB_TOKEN=job-token-1", "CI_REPOSITORY_URL=https://gitlab-ci-token:job-token-1@host/a/b.git",
		"TF_HTTP_PASSWORD=job-token-1", "TF_VAR_copy=forge-token-1", "GITHUB_ENV=/runner/env",
		"ACTIONS_ID_TOKEN_REQUEST_URL=https://host/token", "ACTIONS_ID_TOKEN_REQUEST_TOKEN=request-token",
		oidc.GetTokenVariableName("any") + "=id-token-1", "AWS_SECRET_ACCESS_KEY=cloud-secret",
	}
	original := slices.Clone(jobEnv)
	assertNames(t, FilterForEngine(jobEnv, nil), "PATH AWS_SECRET_ACCESS_KEY")
	assertNames(t, FilterForEngine(jobEnv, []string{"TF_HTTP_PASSWORD"}), "PATH TF_HTTP_PASSWORD AWS_SECRET_ACCESS_KEY")
	assertNames(t, FilterForEngine(jobEnv, []string{"CI_JOB_TOKEN"}),
		"PATH CI_JOB_TOKEN CI_REPOSITORY_URL TF_HTTP_PASSWORD AWS_SECRET_ACCESS_KEY")
	if !slices.Equal(jobEnv, original) {
		t.Error("FilterForEngine modified its argument")
	}
	if FilterForEngine(nil, nil) == nil {
		t.Error("FilterForEngine returned nil, with which a child process would inherit every token")
	}
}

func TestRemoveCloudIdentities(t *testing.T) {
	assertNames(t, RemoveCloudIdentities([]string{
		"AWS_ACCESS_KEY_ID=a", "AWS_SESSION_TOKEN=a", "AWS_ROLE_ARN=a", "AWS_PROFILE=a", "AWS_REGION=a",
		"AWS_ENDPOINT_URL_S3=a", "GOOGLE_APPLICATION_CREDENTIALS=a", "GOOGLE_IMPERSONATE_SERVICE_ACCOUNT=a",
		"GOOGLE_PROJECT=a", "GOOGLE_ENCRYPTION_KEY=a",
		"ARM_CLIENT_ID=a", "ARM_ACCESS_KEY=a", "ARM_USE_OIDC=a", "ARM_USE_AZUREAD=a", "HOME=a",
	}), "AWS_REGION AWS_ENDPOINT_URL_S3 GOOGLE_PROJECT GOOGLE_ENCRYPTION_KEY ARM_USE_AZUREAD HOME")
}

func TestListSecrets(t *testing.T) {
	actual := ListSecrets([]string{
		"SLUICE_TOKEN=one", "GH_TOKEN=", "AWS_REGION=eu", "ARM_CLIENT_SECRET=t=o\r\n", "TF_TOKEN_host=three",
		"GITHUB_ENV=/env",
	})
	if expected := []string{"one", "t=o", "three"}; !slices.Equal(actual, expected) {
		t.Errorf("ListSecrets returned %q, expected %q", actual, expected)
	}
}
