package engine

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"testing"
)

// serveHCPWorkspace answers the reads of HCP Terraform's API for the workspace acme/app, which has no state.
func serveHCPWorkspace(executionMode string) http.Handler {
	workspace := fmt.Sprintf(`{"type":"workspaces","id":"ws-1","attributes":{"name":"app","execution-mode":%q,`+
		`"terraform-version":"latest","permissions":{"can-queue-run":true}}}`, executionMode)
	documents := map[string]string{
		"/api/v2/ping":                              `{}`,
		"/api/v2/organizations/acme/workspaces":     `{"data":[` + workspace + `]}`,
		"/api/v2/organizations/acme/workspaces/app": `{"data":` + workspace + `}`,
		"/api/v2/workspaces/ws-1/vars":              `{"data":[]}`,
		"/api/v2/workspaces/ws-1/all-vars":          `{"data":[]}`,
		"/api/v2/organizations/acme/entitlement-set": `{"data":{"type":"entitlement-sets","id":"org-1",` +
			`"attributes":{"operations":true}}}`,
	}
	return http.HandlerFunc(func(writer http.ResponseWriter, request *http.Request) {
		writer.Header().Set("Content-Type", "application/vnd.api+json")
		writer.Header().Set("Tfp-Api-Version", "2.6")
		document, exists := documents[request.URL.Path]
		if !exists {
			writer.WriteHeader(http.StatusNotFound)
		}
		_, _ = io.WriteString(writer, document)
	})
}

func TestRemoteExecutionIsRefused(t *testing.T) {
	forEachEngine(t, func(fixture *engineFixture) {
		for _, test := range []struct {
			block, executionMode, forceLocal string
			isRefused                        bool
		}{
			{"cloud", "remote", "", true},
			{"cloud", "local", "", false},
			{"cloud", "remote", "1", false},
			{`backend "remote"`, "agent", "", true},
			{`backend "remote"`, "local", "", false},
		} {
			policy := &accessPolicy{upstream: serveHCPWorkspace(test.executionMode)}
			cliConfig := fmt.Sprintf(`
host "hcp.test" {
  services = { "tfe.v2" = %[1]q, "tfe.v2.1" = %[1]q }
}
credentials "hcp.test" { token = "token" }
`, fixture.startServer(policy)+"/api/v2/")
			fixture.requireNoError(os.WriteFile(fixture.env.getValue("TF_CLI_CONFIG_FILE"), []byte(cliConfig), 0o600))
			fixture.env = fixture.env.withValue("TF_FORCE_LOCAL_BACKEND", test.forceLocal)
			target := fixture.createCheckout(map[string]string{"app/main.tf": workspaceResource + fmt.Sprintf(`
terraform {
  %s {
    hostname     = "hcp.test"
    organization = "acme"
    workspaces { name = "app" }
  }
}`, test.block)})
			_, plan, err := tryInitAndPlan(fixture.Context(), fixture.newEngine(), target)
			assertEqual(fixture.T, policy.listWrites(), nil)
			if test.isRefused {
				fixture.assertContains(fmt.Sprint(err), "remote execution of HCP Terraform", target.Name)
				continue
			}
			fixture.requireNoError(err)
			fixture.assertContains(plan.Text, "1 to add")
		}
	})
}
