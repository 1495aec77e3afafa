package oidc_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice-ci/sluice/internal/engine/environ"
	"github.com/sluice-ci/sluice/internal/oidc"
	"github.com/sluice-ci/sluice/internal/testutil/testenv"
	"github.com/sluice-ci/sluice/ops/spec"
)

func TestMain(m *testing.M) { os.Exit(testenv.RunIsolated(m)) }

const opRole = "arn:aws:iam::123456789012:role/apply"

var (
	awsAuth   = spec.Auth{AWS: &spec.AWS{Role: opRole, Region: testenv.Region}}
	azureAuth = spec.Auth{Azure: &spec.Azure{
		ClientID: "op-client", TenantID: "adfs", SubscriptionID: "op-subscription",
	}}
	allClouds = spec.Auth{AWS: awsAuth.AWS, Azure: azureAuth.Azure, GCP: &spec.GCP{Provider: "op-provider"}}
)

type variables = map[string]string

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	requireNoError(t, err)
	return string(data)
}

func writeTempFile(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	requireNoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func parseEnviron(pairs []string) variables {
	parsed := variables{}
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		parsed[name] = value
	}
	return parsed
}

func formatEnviron(env variables) (pairs []string) {
	for name, value := range env {
		pairs = append(pairs, name+"="+value)
	}
	return pairs
}

// fakeJob is a CI job's environment, and what its session has masked and reported.
type fakeJob struct {
	*testing.T
	env      variables
	source   oidc.TokenSource
	masked   chan string
	reported chan error
}

func newFakeJob(t *testing.T) *fakeJob {
	job := newOfflineFakeJob(t)
	maps.Copy(job.env, testenv.StartOIDCServer(t))
	job.source = oidc.NewRunnerTokenSource(job.getenv, "id-token: write")
	return job
}

func newOfflineFakeJob(t *testing.T) *fakeJob {
	return &fakeJob{
		T: t, env: variables{"HOME": t.TempDir()}, masked: make(chan string, 1000), reported: make(chan error, 10),
	}
}

func (j *fakeJob) getenv(name string) string { return j.env[name] }

// signInWithSluice does what "sluice auth" does on GitLab and Forgejo.
func (j *fakeJob) signInWithSluice(auth spec.Auth) {
	exported, err := oidc.TokenFiles{Source: j.source, Dir: j.TempDir()}.SignIn(j.Context(), auth, j.getenv)
	requireNoError(j.T, err)
	maps.Copy(j.env, parseEnviron(exported))
}

// signInWithActions does what the clouds' actions and "sluice auth --record" do on GitHub.
func (j *fakeJob) signInWithActions(auth spec.Auth) {
	maps.Copy(j.env, variables{
		"AWS_ACCESS_KEY_ID": "action-id", "AWS_SECRET_ACCESS_KEY": "action-secret", "AWS_SESSION_TOKEN": "action-token",
	})
	if auth.GCP != nil {
		j.runGoogleAction(auth.GCP.GetAudience())
	}
	exported, err := oidc.RecordActionSignIn(auth, j.TempDir(), j.getenv)
	requireNoError(j.T, err)
	maps.Copy(j.env, parseEnviron([]string{exported}))
}

func (j *fakeJob) runGoogleAction(audience string) (path string) {
	path = writeTempFile(j.T, "gha-creds.json", fmt.Sprintf(
		`{"type":"external_account","credential_source":{"url":%q,"headers":{"Authorization":%q}}}`,
		j.env["ACTIONS_ID_TOKEN_REQUEST_URL"]+"&audience="+audience, "Bearer "+j.env[oidc.RequestTokenVariable]))
	maps.Copy(j.env, variables{
		"GOOGLE_APPLICATION_CREDENTIALS":         path,
		"CLOUDSDK_AUTH_CREDENTIAL_FILE_OVERRIDE": path,
		"GOOGLE_GHA_CREDS_PATH":                  path,
	})
	return path
}

// startRun returns a session and an engine's environment. The run's context is already cancelled, as after a signal.
func (j *fakeJob) startRun(auth spec.Auth) (*oidc.Session, variables) {
	ctx, cancel := context.WithCancel(j.Context())
	defer cancel()
	session, err := oidc.StartSession(ctx, oidc.SessionOptions{
		Files: oidc.TokenFiles{Source: j.source, Dir: j.TempDir(), RunID: 7}, Getenv: j.getenv,
		Mask: func(secrets ...string) { j.masked <- secrets[0] }, ReportError: func(err error) { j.reported <- err },
	})
	requireNoError(j.T, err)
	j.Cleanup(func() { requireNoError(j.T, session.Close()) })
	engineEnviron, err := session.AddOpIdentity(ctx, environ.FilterForEngine(formatEnviron(j.env), nil), auth)
	requireNoError(j.T, err)
	return session, parseEnviron(engineEnviron)
}

// expectVariables compares with patterns, in which "" is an unset variable and a final * matches any suffix.
func expectVariables(t *testing.T, actual, expected variables) {
	t.Helper()
	for name, pattern := range expected {
		prefix, isPrefix := strings.CutSuffix(pattern, "*")
		if actual[name] != pattern && (!isPrefix || !strings.HasPrefix(actual[name], prefix)) {
			t.Errorf("%s is %q, expected %q", name, actual[name], pattern)
		}
	}
}

func TestStepsOverrideOnlyWhatTheySet(t *testing.T) {
	opIdentity := variables{
		"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": "", "AWS_SESSION_TOKEN": "", "AWS_ROLE_ARN": opRole,
		"AWS_WEB_IDENTITY_TOKEN_FILE": "/*", "AWS_REGION": testenv.Region, "GOOGLE_APPLICATION_CREDENTIALS": "/*",
		"GOOGLE_GHA_CREDS_PATH": "", "ARM_USE_OIDC": "true", "ARM_CLIENT_ID": "op-client",
		"ARM_SUBSCRIPTION_ID": "op-subscription", "ARM_OIDC_TOKEN_FILE_PATH": "", "SLUICE_AZURE_TOKEN_FILE": "/*",
		"ARM_OIDC_REQUEST_URL": "http://127.0.0.1:*", oidc.RequestTokenVariable: "", "SLUICE_SIGN_IN": "",
	}
	noWebIdentity := variables{"AWS_ROLE_ARN": "", "AWS_WEB_IDENTITY_TOKEN_FILE": ""}
	config := writeTempFile(t, "config",
		"[profile settings]\nregion = x\n[profile other]\ncredential_process = get-keys\n")
	// A step sets the variables in preserved and replaced. The engine must get opIdentity, overridden by preserved and
	// then by expected, and must not get the values in replaced.
	for name, test := range map[string]struct{ preserved, replaced, expected variables }{
		"nothing":            {},
		"unrelated variable": {preserved: variables{"TF_VAR_team": "a"}},
		"cleared variables":  {replaced: variables{"AWS_ACCESS_KEY_ID": "", "AWS_ROLE_ARN": "", "ARM_CLIENT_ID": ""}},
		"region":             {replaced: variables{"AWS_REGION": "elsewhere"}},
		"session keys": {
			preserved: variables{
				"AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": "secret", "AWS_SESSION_TOKEN": "token",
			},
		},
		"user keys":      {preserved: variables{"AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": "secret"}},
		"role":           {preserved: variables{"AWS_ROLE_ARN": "other-role"}},
		"AWS token file": {preserved: variables{"AWS_WEB_IDENTITY_TOKEN_FILE": "own.jwt"}},
		"profile": {
			preserved: variables{"AWS_PROFILE": "other", "AWS_CONFIG_FILE": config}, expected: noWebIdentity,
		},
		"unknown profile":  {preserved: variables{"AWS_PROFILE": "written-by-a-hook"}, expected: noWebIdentity},
		"settings profile": {preserved: variables{"AWS_PROFILE": "settings", "AWS_CONFIG_FILE": config}},
		"container endpoint": {
			preserved: variables{"AWS_CONTAINER_CREDENTIALS_RELATIVE_URI": "/v2"}, expected: noWebIdentity,
		},
		"Google file":  {preserved: variables{"GOOGLE_APPLICATION_CREDENTIALS": "own.json"}},
		"Azure client": {preserved: variables{"ARM_CLIENT_ID": "other", "ARM_SUBSCRIPTION_ID": "other"}},
		"Azure client file": {
			preserved: variables{"ARM_CLIENT_ID_FILE_PATH": "id"}, expected: variables{"ARM_CLIENT_ID": ""},
		},
		"Azure token file": {preserved: variables{"ARM_OIDC_TOKEN_FILE_PATH": "own.jwt"}},
		"Azure endpoint": {
			preserved: variables{"ARM_OIDC_REQUEST_URL": "own-url", "ARM_OIDC_REQUEST_TOKEN": "own"},
		},
		"Azure without OIDC": {preserved: variables{"ARM_USE_OIDC": "false"}},
		"forge's endpoint": {
			replaced: variables{
				"ARM_OIDC_REQUEST_URL": "forge-url", "ARM_OIDC_REQUEST_TOKEN": "request-token-for-tests",
			},
		},
		"managed identity": {
			preserved: variables{"ARM_USE_MSI": "true"},
			expected:  variables{"ARM_USE_OIDC": "", "ARM_CLIENT_ID": "", "ARM_OIDC_REQUEST_URL": ""},
		},
		"managed identity off": {preserved: variables{"ARM_USE_MSI": "false"}},
	} {
		for signInName, signIn := range map[string]func(*fakeJob, spec.Auth){
			"actions": (*fakeJob).signInWithActions, "sluice": (*fakeJob).signInWithSluice,
		} {
			t.Run(name+"/"+signInName, func(t *testing.T) {
				job := newFakeJob(t)
				signIn(job, allClouds)
				maps.Copy(job.env, test.preserved)
				maps.Copy(job.env, test.replaced)
				_, actual := job.startRun(allClouds)
				expected := maps.Clone(opIdentity)
				maps.Copy(expected, test.preserved)
				maps.Copy(expected, test.expected)
				expectVariables(t, actual, expected)
				if strings.Contains(fmt.Sprint(actual), job.env[oidc.RequestTokenVariable]) {
					t.Errorf("the engine gets the forge's request token: %v", actual)
				}
			})
		}
	}
}

func TestVariablesFromBeforeTheSignInKeepTheirPrecedence(t *testing.T) {
	inherited := variables{
		"AWS_ACCESS_KEY_ID": "runner-id", "AWS_PROFILE": "runner", "GOOGLE_APPLICATION_CREDENTIALS": "runner.json",
		"ARM_OIDC_TOKEN_FILE_PATH": "runner.jwt", "AZURE_FEDERATED_TOKEN_FILE": "runner.jwt", "ARM_CLIENT_ID": "runner",
	}
	for _, signInAuth := range []spec.Auth{{}, allClouds, azureAuth} {
		job := newFakeJob(t)
		maps.Copy(job.env, inherited)
		job.signInWithSluice(signInAuth)
		_, actual := job.startRun(allClouds)
		expectVariables(t, actual, variables{
			"AWS_ACCESS_KEY_ID": "runner-id", "AWS_ROLE_ARN": opRole, "GOOGLE_APPLICATION_CREDENTIALS": "/*",
			"ARM_OIDC_TOKEN_FILE_PATH": "", "AZURE_FEDERATED_TOKEN_FILE": "", "ARM_CLIENT_ID": "op-client",
		})
	}
}

func TestSecondSignInIsStillRenewable(t *testing.T) {
	job := newFakeJob(t)
	job.signInWithActions(allClouds)
	job.signInWithSluice(allClouds)
	_, actual := job.startRun(allClouds)
	expectVariables(t, actual, variables{
		"AWS_ACCESS_KEY_ID": "", "ARM_OIDC_TOKEN_FILE_PATH": "", "AWS_ROLE_ARN": opRole,
	})
}

func TestRootIdentityIgnoresTheSteps(t *testing.T) {
	job := newFakeJob(t)
	job.signInWithSluice(allClouds)
	job.env["AWS_PROFILE"] = "other"
	session, opEnv := job.startRun(allClouds)
	rootAuth := spec.Auth{AWS: &spec.AWS{Role: "root-role"}}
	actual, err := session.AddIdentity(t.Context(), environ.RemoveCloudIdentities(formatEnviron(opEnv)), rootAuth)
	requireNoError(t, err)
	expectVariables(t, parseEnviron(actual), variables{
		"AWS_ROLE_ARN": "root-role", "AWS_PROFILE": "", "ARM_OIDC_REQUEST_TOKEN": "", "SLUICE_AZURE_TOKEN_FILE": "",
	})
}

func TestMissingSignInRecordIsAnError(t *testing.T) {
	getenv := func(string) string { return filepath.Join(t.TempDir(), "deleted.json") }
	_, err := oidc.StartSession(t.Context(), oidc.SessionOptions{Getenv: getenv})
	if err == nil || !strings.Contains(err.Error(), "SLUICE_SIGN_IN") {
		t.Errorf("the error is %v, expected one that names SLUICE_SIGN_IN", err)
	}
}

func TestSignInTokenFileIsRenewedUntilClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		job, start := newOfflineFakeJob(t), time.Now()
		var isForgeDown atomic.Bool
		job.source = func(ctx context.Context, _ string) (string, error) {
			if isForgeDown.Load() {
				return "", errors.New("the forge is down")
			}
			return time.Since(start).String(), ctx.Err()
		}
		job.signInWithSluice(awsAuth)
		tokenFile := job.env["AWS_WEB_IDENTITY_TOKEN_FILE"]
		expectTokenAfter := func(delay time.Duration, expected string) {
			t.Helper()
			time.Sleep(delay)
			synctest.Wait()
			if actual := readFile(t, tokenFile); actual != expected {
				t.Errorf("the token was issued at %s, expected %s", actual, expected)
			}
		}

		time.Sleep(time.Hour)
		session, _ := job.startRun(awsAuth)
		expectTokenAfter(0, "1h0m0s")
		expectTokenAfter(2*time.Hour, "3h0m0s")
		isForgeDown.Store(true)
		expectTokenAfter(oidc.RenewalInterval, "3h0m0s")
		if len(job.reported) != 1 {
			t.Errorf("%d errors were reported, expected 1", len(job.reported))
		}
		isForgeDown.Store(false)
		expectTokenAfter(oidc.RenewalInterval, "3h2m0s")
		requireNoError(t, session.Close())
		expectTokenAfter(time.Hour, "3h2m0s")
	})
}

func TestRequestTokenIsRemovedFromGoogleFilesDuringARun(t *testing.T) {
	job := newFakeJob(t)
	job.signInWithActions(allClouds)
	audiences := map[string]string{job.env["GOOGLE_GHA_CREDS_PATH"]: allClouds.GCP.GetAudience()}
	stepFile := job.runGoogleAction("other-audience")
	audiences[stepFile] = "other-audience"
	original := readFile(t, stepFile)

	session, actual := job.startRun(allClouds)
	expectVariables(t, actual, variables{"GOOGLE_APPLICATION_CREDENTIALS": stepFile})
	for path, audience := range audiences {
		var account struct {
			Source map[string]string `json:"credential_source"`
		}
		requireNoError(t, json.Unmarshal([]byte(readFile(t, path)), &account))
		if len(account.Source) != 1 || !strings.HasSuffix(readFile(t, account.Source["file"]), "-for-"+audience) {
			t.Errorf("expected only a token file for %s in %s", audience, readFile(t, path))
		}
	}
	requireNoError(t, session.Close())
	if restored := readFile(t, stepFile); restored != original {
		t.Errorf("later steps get %s, expected %s", restored, original)
	}
}

func TestAzureEndpoint(t *testing.T) {
	job := newFakeJob(t)
	session, env := job.startRun(azureAuth)
	address, _, _ := strings.Cut(env["ARM_OIDC_REQUEST_URL"], "?")
	bearer := "Bearer " + env["ARM_OIDC_REQUEST_TOKEN"]
	sendRequest := func(method, query, authorization string) string {
		request, err := http.NewRequestWithContext(t.Context(), method, address+query, nil)
		requireNoError(t, err)
		request.Header.Set("Authorization", authorization)
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return "no connection"
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		requireNoError(t, err)
		return fmt.Sprintf("%d %s", response.StatusCode, body)
	}
	expectResponse := func(method, query, authorization, expectedPrefix string) {
		t.Helper()
		if actual := sendRequest(method, query, authorization); !strings.HasPrefix(actual, expectedPrefix) {
			t.Errorf("%s %q: the response is %q, expected %q", method, query, actual, expectedPrefix)
		}
	}

	const azure = "?audience=" + spec.AzureAudience
	expectResponse(http.MethodGet, azure, bearer, `200 {"value":"id-token-2-for-api://AzureADTokenExchange"}`)
	expectResponse(http.MethodGet, "?audience="+spec.AWSAudience, bearer, "403")
	expectResponse(http.MethodGet, azure+"&audience="+spec.AWSAudience, bearer, "403")
	expectResponse(http.MethodGet, azure, "", "401")
	expectResponse(http.MethodGet, azure, "Bearer "+job.env[oidc.RequestTokenVariable], "401")
	expectResponse(http.MethodPost, azure, bearer, "405")
	expectResponse(http.MethodGet, "", bearer, `200 {"value":"id-token-3-for-api://AzureADTokenExchange"}`)

	var masked []string
	for len(job.masked) > 0 {
		masked = append(masked, <-job.masked)
	}
	for _, secret := range []string{env["ARM_OIDC_REQUEST_TOKEN"], "id-token-3-for-" + spec.AzureAudience} {
		if !slices.Contains(masked, secret) {
			t.Errorf("%q is not among the masks %q", secret, masked)
		}
	}
	job.env[oidc.RequestTokenVariable] = "expired"
	expectResponse(http.MethodGet, azure, bearer, "502")
	if len(job.reported) != 1 {
		t.Errorf("%d errors were reported, expected 1", len(job.reported))
	}
	requireNoError(t, session.Close())
	expectResponse(http.MethodGet, azure, bearer, "no connection")
}

// The engine's own AWS client must reach the profile's role through the Op's, with no static key.
func TestEngineAssumesTheRoleOfAStepsProfile(t *testing.T) {
	t.Parallel()
	moto := testenv.StartMoto(t)
	moto.CreateBucket("state")
	job := newFakeJob(t)
	maps.Copy(job.env, parseEnviron(testenv.NewEngineEnv(t)))
	job.env["AWS_ENDPOINT_URL_STS"] = moto.URL
	job.signInWithActions(awsAuth)
	job.env["AWS_PROFILE"] = "deploy"
	job.env["AWS_CONFIG_FILE"] = writeTempFile(t, "config",
		"[profile deploy]\nrole_arn = arn:aws:iam::123456789012:role/deploy\ncredential_source = Environment")

	_, env := job.startRun(awsAuth)
	expectVariables(t, env, variables{"AWS_ACCESS_KEY_ID": ""})
	rootDir := filepath.Dir(writeTempFile(t, "main.tf", moto.FormatBackendBlock("state", "app")))
	testenv.RunTool(t, rootDir, formatEnviron(env), "tofu", "init")
	_, state := moto.SendRequest(http.MethodGet, "/moto-api/data.json", nil)
	for _, role := range []string{"assumed-role/apply/sluice-7", "assumed-role/deploy/"} {
		if !strings.Contains(string(state), role) {
			t.Errorf("the engine did not assume %s", role)
		}
	}
}
