package action

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-ci/sluice/internal/engine/environ"
	"github.com/sluice-ci/sluice/internal/oidc"
	"github.com/sluice-ci/sluice/internal/testutil/testenv"
	"github.com/sluice-ci/sluice/ops/spec"
)

var awsAuth = spec.Auth{AWS: &spec.AWS{Role: "arn:aws:iam::111111111111:role/plan", Region: testenv.Region}}

// createCredentials returns the variables from [Job.CreateCredentials], and checks that none contains a token.
func createCredentials(t *testing.T, job *Job, auth spec.Auth, dir string) variables {
	t.Helper()
	pairs, err := job.CreateCredentials(t.Context(), auth, dir)
	requireNoError(t, err)
	exported := variables{}
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		exported[name] = value
		if strings.Contains(value, "-token-") {
			t.Errorf("%s contains a token", name)
		}
	}
	return exported
}

func TestCreateCredentialsForThreeClouds(t *testing.T) {
	const provider = "projects/1/locations/global/workloadIdentityPools/ci/providers/forge"
	var log strings.Builder
	job := detectJob(t, gitHubEnv.withOverrides(testenv.StartOIDCServer(t)), &log)
	dir := filepath.Join(t.TempDir(), "new")
	exported := createCredentials(t, job, spec.Auth{
		AWS:   awsAuth.AWS,
		GCP:   &spec.GCP{Provider: provider, ServiceAccount: "plan@acme.iam.gserviceaccount.com"},
		Azure: &spec.Azure{ClientID: "client", TenantID: "tenant"},
	}, dir)

	expectContains(t, readFile(t, exported["AWS_WEB_IDENTITY_TOKEN_FILE"]), "id-token-1-for-sts.amazonaws.com")
	expectContains(t, exported["AWS_ROLE_SESSION_NAME"], "sluice-900")

	expectContains(t, log.String(), "::add-mask::id-token-2-for-https://iam.googleapis.com/"+provider)
	googleAccount := readFile(t, exported["GOOGLE_APPLICATION_CREDENTIALS"])
	expectContains(t, googleAccount, `"audience":"//iam.googleapis.com/`+provider,
		"serviceAccounts/plan@acme.iam.gserviceaccount.com:generateAccessToken")
	_, googleTokenFile, _ := strings.Cut(strings.TrimSuffix(googleAccount, `"}}`), `"credential_source":{"file":"`)
	expectContains(t, readFile(t, googleTokenFile), "id-token-2-for-")

	expectContains(t, readFile(t, exported["ARM_OIDC_TOKEN_FILE_PATH"]), "id-token-3-for-api://AzureADTokenExchange")
	expectContains(t, exported["ARM_CLIENT_ID"]+" "+exported["ARM_TENANT_ID"], "client tenant")
	if _, isExported := exported["ARM_SUBSCRIPTION_ID"]; isExported {
		t.Error("auth has no subscription, but the job's ARM_SUBSCRIPTION_ID is overwritten")
	}

	exportedAgain := createCredentials(t, job, awsAuth, dir)
	expectContains(t, readFile(t, exportedAgain["AWS_WEB_IDENTITY_TOKEN_FILE"]), "id-token-4-")
	entries, err := os.ReadDir(dir)
	requireNoError(t, err)
	if len(entries) != 5 {
		t.Errorf("%s has %d files, expected 5", dir, len(entries))
	}
	for _, entry := range entries {
		info, err := entry.Info()
		requireNoError(t, err)
		if info.Mode() != 0o600 {
			t.Errorf("%s has mode %s, expected 0600", entry.Name(), info.Mode())
		}
	}
}

// The engine's own AWS client must assume the role from the token file and the variables.
func TestEngineAssumesTheRole(t *testing.T) {
	moto := testenv.StartMoto(t)
	moto.CreateBucket("state")
	env := gitLabEnv.withVariable(oidc.GetTokenVariableName(spec.AWSAudience), "from-id-tokens")
	auth := spec.Auth{AWS: &spec.AWS{Role: "arn:aws:iam::123456789012:role/apply"}}
	exported, err := detectJob(t, env, io.Discard).CreateCredentials(t.Context(), auth, t.TempDir())
	requireNoError(t, err)
	// A GitHub workflow cannot unset the keys of AWS's action, so it sets them to empty strings.
	emptyKeys := []string{"AWS_ACCESS_KEY_ID=", "AWS_SECRET_ACCESS_KEY=", "AWS_SESSION_TOKEN="}
	engineEnv := slices.Concat(environ.RemoveCloudIdentities(testenv.NewEngineEnv(t)), emptyKeys, exported,
		[]string{"AWS_ENDPOINT_URL_STS=" + moto.URL})

	rootDir := t.TempDir()
	configuration := moto.FormatBackendBlock("state", "app") + `resource "terraform_data" "app" {}`
	requireNoError(t, os.WriteFile(filepath.Join(rootDir, "main.tf"), []byte(configuration), 0o600))
	testenv.RunTool(t, rootDir, engineEnv, "tofu", "init")
	testenv.RunTool(t, rootDir, engineEnv, "tofu", "apply", "-auto-approve")
	_, motoState := moto.SendRequest(http.MethodGet, "/moto-api/data.json", nil)
	expectContains(t, string(motoState), "assumed-role/apply/sluice-900")
}

func TestCreateCredentialsFailsWithoutAToken(t *testing.T) {
	oidcEnv := variables(testenv.StartOIDCServer(t))
	forkEnv := newEventEnv(t, "pull_request", `{"pull_request": {"number": 7}}`)
	expiredEnv := oidcEnv.withVariable(oidc.RequestTokenVariable, "expired")
	for expectedError, env := range map[string]variables{
		"id-token: write":             gitHubEnv,
		"enable-openid-connect: true": forgejoEnv,
		"SLUICE_ID_TOKEN_AWS":         gitLabEnv,
		"401":                         gitHubEnv.withOverrides(expiredEnv),
		"fork":                        forkEnv.withOverrides(oidcEnv),
		"only a CI job":               {},
	} {
		job := detectJob(t, env, io.Discard)
		exported, err := job.CreateCredentials(t.Context(), awsAuth, t.TempDir())
		if exported != nil || err == nil || !strings.Contains(err.Error(), expectedError) {
			t.Errorf("CreateCredentials returned %v, %v; expected an error with %q", exported, err, expectedError)
		}
		if exported := createCredentials(t, job, spec.Auth{}, t.TempDir()); len(exported) > 0 {
			t.Errorf("a zero auth exports %v, expected nothing", exported)
		}
	}
}
