package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/oidc"
	"github.com/sluice-ci/sluice/internal/testutil/testenv"
	"github.com/sluice-ci/sluice/ops/spec"
)

// The before_script of applyWithSetup selects another Azure client, and does not change the other clouds.
const applyWithSetup = `
ops:
  apply:
    kind: apply
    trigger: {push: main}
    gate: never
    auth:
      aws: {role: "arn:aws:iam::111111111111:role/apply", region: eu-west-1}
      gcp: {provider: projects/1/locations/global/workloadIdentityPools/ci/providers/forge}
      azure: {client_id: op-client, tenant_id: op-tenant}
    setup: [{run: echo built}]
    before_script:
      - export ARM_CLIENT_ID=step-client
      - echo ARM_CLIENT_ID=step-client >>"${GITHUB_ENV:-/dev/null}"
`

// credentialsRoot makes the engine write its environment, its Google files and a token from each source to a file.
const credentialsRoot = `
resource "terraform_data" "credentials" {
  provisioner "local-exec" {
    command = <<-EOT
      exec >%q
      env -u FAKE_ACTION_AWS
      cat "$GOOGLE_APPLICATION_CREDENTIALS" "$GITHUB_WORKSPACE"/gha-creds-*.json
      echo "aws=$(cat "$AWS_WEB_IDENTITY_TOKEN_FILE")"
      echo "azure=$(curl -sS -H "Authorization: Bearer $ARM_OIDC_REQUEST_TOKEN" "$ARM_OIDC_REQUEST_URL")"
    EOT
  }
}
`

func TestApplyAfterSetupGetsRenewableCredentials(t *testing.T) {
	runOnEachForge(t, func(t *scenario) {
		outputFile := filepath.Join(t.TempDir(), "credentials")
		credentialsFile := files{"app/credentials.tf": fmt.Sprintf(credentialsRoot, outputFile)}
		t.initRepository(applyWithSetup, t.newRoot("app", "v1"), credentialsFile)
		job := t.NewDispatchJob("apply")
		gcp := spec.GCP{Provider: "projects/1/locations/global/workloadIdentityPools/ci/providers/forge"}
		for _, audience := range []string{spec.AWSAudience, spec.AzureAudience, gcp.GetAudience()} {
			job.Env = append(job.Env, oidc.GetTokenVariableName(audience)+"=id-token-1-for-"+audience)
		}
		pipeline := t.runWorkflow("apply", job)
		for name, job := range pipeline.Jobs {
			if job.Result != testenv.Pass {
				t.Fatalf("job %s failed:\n%s", name, pipeline.Log)
			}
		}

		engineEnv := t.readFile(outputFile)
		t.requireContains(engineEnv,
			"AWS_ROLE_ARN=arn:aws:iam::111111111111:role/apply\n", "-for-"+spec.AWSAudience+"\n",
			"ARM_CLIENT_ID=step-client\n", "ARM_TENANT_ID=op-tenant\n", "-for-"+spec.AzureAudience+`"}`,
			`"credential_source":{"file":`)
		forbidden := []string{"request-token-for-tests", "SLUICE_ID_TOKEN_", "ARM_OIDC_TOKEN_FILE_PATH="}
		// On the other forges the test's runner has keys from before the sign-in, which Sluice does not remove.
		if t.Kind == forge.GitHub {
			forbidden = append(forbidden, "AWS_ACCESS_KEY_ID=", "AWS_SECRET_ACCESS_KEY=")
		}
		for _, text := range forbidden {
			if strings.Contains(engineEnv, text) {
				t.Errorf("the engine can read %q:\n%s", text, engineEnv)
			}
		}
	})
}

// envDumpResource writes the engine's environment and its OIDC token to a file.
const envDumpResource = `resource "terraform_data" "env" {
  provisioner "local-exec" { command = "{ env; cat $AWS_WEB_IDENTITY_TOKEN_FILE; } >%s" }
}
`

func TestEachRootGetsItsOwnRole(t *testing.T) {
	runOnGitHub(t, func(t *scenario) {
		devFile, prodFile := filepath.Join(t.stateDir, "dev.env"), filepath.Join(t.stateDir, "prod.env")
		devRoot := t.newRootWith("dev", "v1", fmt.Sprintf(envDumpResource, devFile))
		prodRoot := t.newRootWith("prod", "v1", fmt.Sprintf(envDumpResource, prodFile))
		t.initRepository(`roots: [{dir: "*"}, {dir: prod, auth: {apply: {aws: {role: prod-role, region: eu-west-1}}}}]
ops: {apply: {kind: apply, gate: never, auth: {aws: {role: shared-role, region: eu-west-1}}}}
`, devRoot, prodRoot)
		job := t.NewDispatchJob("apply")
		for name, value := range testenv.StartOIDCServer(t.T) {
			job.Env = append(job.Env, name+"="+value)
		}
		t.runOp(job, "apply", exitOK)
		devEnv, prodEnv := t.readFile(devFile), t.readFile(prodFile)
		t.requireContains(devEnv, "AWS_ROLE_ARN=shared-role")
		t.requireContains(prodEnv, "AWS_ROLE_ARN=prod-role", "-for-sts.amazonaws.com")
		for _, forbidden := range []string{"shared-role", testenv.SecretKey, t.Bot.Token, "ACTIONS_ID_TOKEN"} {
			if strings.Contains(prodEnv, forbidden) {
				t.Errorf("the engine of prod can read %q", forbidden)
			}
		}
	})
}
