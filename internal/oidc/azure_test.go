package oidc_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluice-ci/sluice/internal/testutil/testenv"
	"github.com/sluice-ci/sluice/ops/spec"
)

// fakeAzure implements Azure's endpoint list, token service and blob service. Each assertion is valid once and
// each access token for a second, so a short apply has to renew both, as a long one does.
type fakeAzure struct {
	mu         sync.Mutex
	assertions []string
	state      []byte
}

func (a *fakeAzure) ServeHTTP(response http.ResponseWriter, request *http.Request) {
	a.mu.Lock()
	defer a.mu.Unlock()
	const login = "https://login.azure.invalid"
	switch path := request.URL.Path; {
	case path == "/metadata/endpoints":
		fmt.Fprintf(response, `{"name": "Test", "resourceManager": %[1]q, "microsoftGraphResourceId": %[1]q,
			"suffixes": {"storage": "azure.invalid"},
			"authentication": {
				"loginEndpoint": %[1]q, "audiences": [%[1]q], "tenant": "common", "identityProvider": "AAD"
			}}`, login)
	case strings.HasSuffix(path, "/openid-configuration"):
		fmt.Fprintf(response, `{"issuer": "%[1]s", "authorization_endpoint": "%[1]s/auth",
			"token_endpoint": "%[1]s/token"}`, login+"/adfs")
	case strings.HasSuffix(path, "/token"):
		a.exchangeAssertion(response, request.FormValue("client_assertion"))
	case request.Header.Get("Authorization") != "Bearer access-token":
		response.WriteHeader(http.StatusForbidden)
	case request.URL.Query().Get("comp") == "list":
		response.Header().Set("Content-Type", "application/xml")
		fmt.Fprint(response, "<EnumerationResults><Blobs/></EnumerationResults>")
	case request.Method == http.MethodPut:
		a.state, _ = io.ReadAll(request.Body)
		response.WriteHeader(http.StatusCreated)
	default:
		response.Header().Set("Content-Length", fmt.Sprint(len(a.state)))
		_, _ = response.Write(a.state)
	}
}

func (a *fakeAzure) exchangeAssertion(response http.ResponseWriter, assertion string) {
	response.Header().Set("Content-Type", "application/json")
	if slices.Contains(a.assertions, assertion) || !strings.HasSuffix(assertion, "-for-"+spec.AzureAudience) {
		response.WriteHeader(http.StatusUnauthorized)
		fmt.Fprint(response, `{"error": "invalid_client", "error_description": "the assertion has expired"}`)
		return
	}
	a.assertions = append(a.assertions, assertion)
	fmt.Fprint(response, `{"token_type": "Bearer", "access_token": "access-token", "expires_in": 1}`)
}

// serveAzure serves handler for the hosts under azure.invalid, and returns the variables that send an engine there.
// The backend derives host names from its settings, so a loopback proxy replaces DNS.
func serveAzure(t *testing.T, handler http.Handler) variables {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	requireNoError(t, err)
	hosts := []string{"*.azure.invalid", "*.blob.azure.invalid"}
	template := &x509.Certificate{DNSNames: hosts, NotAfter: time.Now().Add(time.Hour)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	requireNoError(t, err)
	server := httptest.NewUnstartedServer(handler)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}}}
	server.StartTLS()
	t.Cleanup(server.Close)

	proxy := httptest.NewServer(http.HandlerFunc(func(response http.ResponseWriter, _ *http.Request) {
		upstream, err := net.Dial("tcp", server.Listener.Addr().String())
		if err != nil {
			t.Error(err)
			return
		}
		defer upstream.Close()
		client, _, err := http.NewResponseController(response).Hijack()
		if err != nil {
			t.Error(err)
			return
		}
		defer client.Close()
		fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(client, upstream) }()
		_, _ = io.Copy(upstream, client)
	}))
	t.Cleanup(proxy.Close)
	certificatePEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})
	return variables{"HTTPS_PROXY": proxy.URL, "SSL_CERT_FILE": writeTempFile(t, "azure.pem", string(certificatePEM))}
}

// The tenant "adfs" of azureAuth keeps OpenTofu's SDK from validating the authority with Microsoft.
const azureRoot = `terraform {
  backend "azurerm" {
    metadata_host        = "management.azure.invalid"
    storage_account_name = "account"
    container_name       = "states"
    key                  = "app"
    use_azuread_auth     = true
    use_cli              = false
  }
}
resource "terraform_data" "app" {
  input = "applied"
  # Outlasts the access token.
  provisioner "local-exec" { command = "sleep 2" }
}
`

func TestAzureBackendRenewsItsTokenThroughTheEndpoint(t *testing.T) {
	t.Parallel()
	for _, engine := range []string{"tofu", "terraform"} {
		t.Run(engine, func(t *testing.T) {
			azure := &fakeAzure{state: []byte(`{"version": 4, "serial": 1, "lineage": "test"}`)}
			job := newFakeJob(t)
			maps.Copy(job.env, parseEnviron(testenv.NewEngineEnv(t)))
			maps.Copy(job.env, serveAzure(t, azure))
			job.signInWithSluice(azureAuth)
			directory := filepath.Dir(writeTempFile(t, "main.tf", azureRoot))

			planSession, env := job.startRun(azureAuth)
			testenv.RunTool(t, directory, formatEnviron(env), engine, "init")
			testenv.RunTool(t, directory, formatEnviron(env), engine, "plan", "-lock=false", "-out=saved")
			requireNoError(t, planSession.Close())

			// Another run has another port and bearer token, so the saved plan must hold neither.
			_, env = job.startRun(azureAuth)
			azure.mu.Lock()
			planAssertionCount := len(azure.assertions)
			azure.mu.Unlock()
			testenv.RunTool(t, directory, formatEnviron(env), engine, "apply", "-lock=false", "saved")

			azure.mu.Lock()
			defer azure.mu.Unlock()
			if applyAssertions := azure.assertions[planAssertionCount:]; len(applyAssertions) < 2 {
				t.Errorf("the apply used the assertions %q, expected a new one for the final write", applyAssertions)
			}
			if !strings.Contains(string(azure.state), `"applied"`) {
				t.Errorf("the backend has the state %s, expected the applied resource", azure.state)
			}
		})
	}
}
