package engine

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"io"
	"math/big"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluice-ci/sluice/internal/testutil/testenv"
)

const (
	workspaceResource = `resource "terraform_data" "it" { input = "in-${terraform.workspace}" }` + "\n"
	existingState     = `{"version":4,"terraform_version":"1.5.0","serial":1,"lineage":"a",` +
		`"outputs":{"old":{"value":1,"type":"number"}},"resources":[]}`
)

// accessPolicy is a proxy for a state backend. It records every write, and denies the requests that match deniedTexts.
type accessPolicy struct {
	upstream http.Handler

	mu     sync.Mutex
	writes []string
	// deniedTexts are substrings of "METHOD URI".
	deniedTexts []string
}

// deny replaces p.deniedTexts with texts, and clears the recorded writes.
func (p *accessPolicy) deny(texts ...string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.writes, p.deniedTexts = nil, texts
}

func (p *accessPolicy) listWrites() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.writes
}

func (p *accessPolicy) ServeHTTP(writer http.ResponseWriter, request *http.Request) {
	uri, _ := url.PathUnescape(request.RequestURI)
	line := request.Method + " " + uri
	p.mu.Lock()
	if request.Method != http.MethodGet && request.Method != http.MethodHead {
		p.writes = append(p.writes, line)
	}
	deniedTexts := p.deniedTexts
	p.mu.Unlock()
	for _, text := range deniedTexts {
		if strings.Contains(line, text) {
			http.Error(writer, "<Error><Code>AccessDenied</Code></Error>", http.StatusForbidden)
			return
		}
	}
	p.upstream.ServeHTTP(writer, request)
}

func (f *engineFixture) createReadOnlyTarget(files map[string]string, workspace string) Target {
	target := f.createCheckout(files)
	target.Workspace, target.ReadOnly = workspace, true
	return target
}

// assertPlansOnEmptyState plans a root that has no state, and reads its outputs and its state.
func (f *engineFixture) assertPlansOnEmptyState(target Target) (*Root, *Plan) {
	f.Helper()
	root, plan := f.initAndPlan(f.newEngine(), target)
	f.assertContains(plan.Text, `"in-`+root.workspace+`"`, "1 to add")
	outputs, err := root.ReadOutputs(f.Context())
	f.requireNoError(err)
	assertEqual(f.T, len(outputs), 0)
	state, err := root.ShowState(f.Context())
	f.requireNoError(err)
	f.assertNotContains(string(state), "resources")
	return root, plan
}

func (f *engineFixture) assertInitDenied(target Target) {
	f.Helper()
	_, err := f.newEngine().Init(f.Context(), target)
	f.assertContains(f.requireFailure(err).Output, "403")
}

func (f *engineFixture) startMinIOWithPolicy() (*testenv.S3, *accessPolicy, string) {
	s3 := testenv.StartMinIO(f)
	s3.CreateBucket("state")
	upstream, err := url.Parse(s3.URL)
	f.requireNoError(err)
	policy := &accessPolicy{upstream: httputil.NewSingleHostReverseProxy(upstream)}
	return s3, policy, f.startServer(policy)
}

func TestNewS3WorkspaceIsPlannedWithoutWrites(t *testing.T) {
	forEachEngine(t, func(fixture *engineFixture) {
		s3, policy, endpoint := fixture.startMinIOWithPolicy()
		fixture.publishProbe("1.0.0", "")
		backend := strings.ReplaceAll(s3.FormatBackendBlock("state", "app"), s3.URL, endpoint)
		files := map[string]string{"app/main.tf": backend + workspaceResource + probeRequirement}
		// The engine handles a backend's first workspace differently from later ones.
		for _, workspace := range []string{"first", "second"} {
			policy.deny("/state/app")
			preview, previewPlan := fixture.assertPlansOnEmptyState(fixture.createReadOnlyTarget(files, workspace))
			assertEqual(fixture.T, policy.listWrites(), nil)

			policy.deny()
			target := fixture.createCheckout(files)
			target.Workspace = workspace
			root, plan := fixture.initAndPlan(fixture.newEngine(), target)
			assertEqual(fixture.T, newPlanOutcome(preview, previewPlan, nil), newPlanOutcome(root, plan, nil))
			assertEqual(fixture.T, preview.Backend, root.Backend)
			_, err := root.Apply(fixture.Context(), plan, time.Second)
			fixture.requireNoError(err)
		}

		policy.deny("PUT")
		_, plan := fixture.initAndPlan(fixture.newEngine(), fixture.createReadOnlyTarget(files, "first"))
		assertEqual(fixture.T, plan.Changed, false)
		policy.deny("env:/first/app")
		fixture.assertInitDenied(fixture.createReadOnlyTarget(files, "first"))
		policy.deny("env:/first/app", "list-type")
		fixture.assertInitDenied(fixture.createReadOnlyTarget(files, "first"))

		// A state that may be read, but not listed, is either used or an error.
		policy.deny("list-type")
		unlisted := fixture.createReadOnlyTarget(files, "first")
		_, plan, err := tryInitAndPlan(fixture.Context(), fixture.newEngine(), unlisted)
		assertEqual(fixture.T, err != nil || !plan.Changed, true)
	})
}

func TestNewUnitWorkspaceIsPlannedWithoutWrites(t *testing.T) {
	forEachEngine(t, func(fixture *engineFixture) {
		fixture.options.TerragruntPath = testenv.RequireTool(fixture, "terragrunt")
		s3, policy, endpoint := fixture.startMinIOWithPolicy()
		backend := strings.ReplaceAll(s3.FormatBackendBlock("state", "unused"), s3.URL, endpoint)
		files := map[string]string{"m/main.tf": backend + workspaceResource, "app/terragrunt.hcl": `
terraform {
  source = "../m"
  extra_arguments "key" {
    commands  = ["init"]
    arguments = ["-backend-config=key=unit-${get_env("TF_WORKSPACE")}"]
  }
}`}
		target := fixture.createReadOnlyTarget(files, "prod")
		preview, _ := fixture.assertPlansOnEmptyState(target)
		assertEqual(fixture.T, preview.Backend.Config["key"], "unit-prod")
		assertEqual(fixture.T, policy.listWrites(), nil)

		// The download directory can outlast a run, and the apply must still reach the real backend.
		target.ReadOnly = false
		fixture.initAndApply(fixture.newEngine(), target)
		_, state := s3.SendRequest(http.MethodGet, "/state/env%3A/prod/unit-prod", nil)
		fixture.assertContains(string(state), "in-prod")
	})
}

// serveGCSReads answers the read requests of Cloud Storage's JSON and XML APIs for the bucket "state".
func serveGCSReads(objects map[string]string) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /storage/v1/b/state/o", func(writer http.ResponseWriter, request *http.Request) {
		var items []map[string]string
		for name := range objects {
			if strings.HasPrefix(name, request.FormValue("prefix")) {
				items = append(items, map[string]string{"name": name})
			}
		}
		_ = json.NewEncoder(writer).Encode(map[string]any{"items": items})
	})
	serveObject := func(writer http.ResponseWriter, request *http.Request) {
		content, exists := objects[request.PathValue("name")]
		switch {
		case !exists:
			http.NotFound(writer, request)
		case request.FormValue("alt") == "json":
			_ = json.NewEncoder(writer).Encode(map[string]string{"name": request.PathValue("name")})
		default:
			_, _ = io.WriteString(writer, content)
		}
	}
	mux.HandleFunc("GET /storage/v1/b/state/o/{name...}", serveObject)
	mux.HandleFunc("GET /state/{name...}", serveObject)
	return mux
}

func TestNewGCSStateIsPlannedWithoutWrites(t *testing.T) {
	forEachEngine(t, func(fixture *engineFixture) {
		fixture.options.TerragruntPath = testenv.RequireTool(fixture, "terragrunt")
		policy := &accessPolicy{upstream: serveGCSReads(map[string]string{"old/prod.tfstate": existingState})}
		endpoint := fixture.startServer(policy) + "/storage/v1/"
		fixture.env = fixture.env.withValue(gcsEndpointVariable, endpoint).
			withValue("GOOGLE_OAUTH_ACCESS_TOKEN", "token")
		createTarget := func(prefix, workspace string) Target {
			backend := "terraform {\n backend \"gcs\" { bucket = \"state\" }\n}\n"
			files := map[string]string{"app/main.tf": backend + workspaceResource}
			target := fixture.createReadOnlyTarget(files, workspace)
			target.BackendConfig = map[string]string{"prefix": prefix}
			return target
		}
		for _, test := range []struct{ prefix, workspace string }{{"new", ""}, {"new", "prod"}, {"old", "stage"}} {
			root, _ := fixture.assertPlansOnEmptyState(createTarget(test.prefix, test.workspace))
			assertEqual(fixture.T, root.Backend.Type, "gcs")
			assertEqual(fixture.T, root.Backend.Config["prefix"], test.prefix)
		}
		fixture.assertPlansOnEmptyState(fixture.createReadOnlyTarget(map[string]string{
			"app/main.tf": "terraform {\n backend \"gcs\" {}\n}\n" + workspaceResource,
			"app/terragrunt.hcl": "remote_state {\n backend = \"gcs\"\n" +
				" config = { bucket = \"state\", prefix = \"unit\", skip_bucket_creation = true }\n}",
		}, ""))
		_, plan := fixture.initAndPlan(fixture.newEngine(), createTarget("old", "prod"))
		fixture.assertContains(plan.Text, "old = 1 -> null")
		assertEqual(fixture.T, policy.listWrites(), nil)

		policy.deny(".tfstate")
		fixture.assertInitDenied(createTarget("new", ""))
		fixture.assertInitDenied(createTarget("old", "prod"))

		// An endpoint in the backend's own settings bypasses the read-only proxy, so the role refuses the write.
		policy.deny("POST")
		direct := createTarget("new", "")
		direct.BackendConfig["storage_custom_endpoint"] = endpoint
		fixture.assertPlansOnEmptyState(direct)
	})
}

// startTLSProxy serves hostname over TLS, through a proxy that the fixture's engines are set to use and trust.
func (f *engineFixture) startTLSProxy(hostname string, handler http.Handler) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	f.requireNoError(err)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), DNSNames: []string{hostname}, NotAfter: time.Now().Add(time.Hour),
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	f.requireNoError(err)
	certificateFile := filepath.Join(f.TempDir(), "certificate.pem")
	f.writeFiles(map[string]string{
		certificateFile: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})),
	})
	server := httptest.NewUnstartedServer(handler)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}}}
	server.StartTLS()
	f.Cleanup(server.Close)
	proxyURL := f.startServer(http.HandlerFunc(func(writer http.ResponseWriter, _ *http.Request) {
		upstream, err := net.Dial("tcp", server.Listener.Addr().String())
		if err != nil {
			http.Error(writer, err.Error(), http.StatusBadGateway)
			return
		}
		defer upstream.Close()
		client, _, err := http.NewResponseController(writer).Hijack()
		if err != nil {
			return
		}
		defer client.Close()
		_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(client, upstream) }()
		_, _ = io.Copy(upstream, client)
	}))
	f.env = f.env.withValue("HTTPS_PROXY", proxyURL).
		withValue("https_proxy", proxyURL).
		withValue("SSL_CERT_FILE", certificateFile)
}

// serveEmptyAzureContainer answers Blob Storage's List Blobs, Get Blob and Get Blob Properties.
func serveEmptyAzureContainer(writer http.ResponseWriter, request *http.Request) {
	writer.Header().Set("Content-Type", "application/xml")
	if request.FormValue("comp") == "list" {
		_, _ = io.WriteString(writer, "<EnumerationResults><Blobs/><NextMarker/></EnumerationResults>")
		return
	}
	writer.Header().Set("X-Ms-Error-Code", "BlobNotFound")
	writer.WriteHeader(http.StatusNotFound)
	_, _ = io.WriteString(writer, "<Error><Code>BlobNotFound</Code></Error>")
}

func TestNewAzureStateIsPlannedUnderReadOnlyRole(t *testing.T) {
	forEachEngine(t, func(fixture *engineFixture) {
		policy := &accessPolicy{upstream: http.HandlerFunc(serveEmptyAzureContainer)}
		fixture.startTLSProxy("account.blob.core.windows.net", policy)
		files := map[string]string{"app/main.tf": workspaceResource + `
terraform {
  backend "azurerm" {
    storage_account_name = "account"
    container_name       = "state"
    key                  = "app.tfstate"
    access_key           = "a2V5"
  }
}`}
		policy.deny("PUT")
		for _, workspace := range []string{"", "prod"} {
			root, _ := fixture.assertPlansOnEmptyState(fixture.createReadOnlyTarget(files, workspace))
			assertEqual(fixture.T, root.Backend.Type, "azurerm")
		}
		policy.deny("PUT", "/state/app.tfstate")
		fixture.assertInitDenied(fixture.createReadOnlyTarget(files, ""))
	})
}
