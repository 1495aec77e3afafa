package engine

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"slices"
	"time"
)

const gcsEndpointVariable = "GOOGLE_BACKEND_STORAGE_CUSTOM_ENDPOINT"

// gcsReadOnlyProxy is a loopback endpoint for the gcs backend that forwards reads and refuses writes. A read-only root
// needs the proxy, because with that backend no command can detect a missing state without trying to create it.
type gcsReadOnlyProxy struct {
	// env points the engine at the proxy. It is empty if no proxy runs.
	env    environment
	server *http.Server
}

// startGCSReadOnlyProxy starts a proxy for a root that may use the gcs backend. It returns the zero value, which does
// nothing, if the root has another backend or if the upstream endpoint cannot be determined.
func (r *Root) startGCSReadOnlyProxy(ctx context.Context) (gcsReadOnlyProxy, error) {
	if r.config.backendType != "gcs" && !r.target.Terragrunt {
		return gcsReadOnlyProxy{}, nil
	}
	env, err := r.buildEnvironment(ctx)
	if err != nil {
		return gcsReadOnlyProxy{}, err
	}
	customEndpoint := cmp.Or(env.getValue(gcsEndpointVariable), env.getValue("GOOGLE_STORAGE_CUSTOM_ENDPOINT"))
	upstream, err := url.Parse(cmp.Or(customEndpoint, "https://storage.googleapis.com/storage/v1/"))
	if err != nil || upstream.Host == "" || !canForwardToGCS(upstream, env) {
		return gcsReadOnlyProxy{}, nil //nolint:nilerr // The engine reports an invalid endpoint.
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return gcsReadOnlyProxy{}, fmt.Errorf("root %q: starting the read-only gcs proxy: %w", r.target.Name, err)
	}
	server := &http.Server{Handler: newReadOnlyProxy(upstream), ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }()
	endpoint := url.URL{Scheme: "http", Host: listener.Addr().String(), Path: upstream.Path}
	return gcsReadOnlyProxy{env: environment{gcsEndpointVariable + "=" + endpoint.String()}, server: server}, nil
}

// canForwardToGCS reports whether the proxy can forward requests to upstream on behalf of an engine whose environment
// is env. It cannot if env selects another endpoint or a client certificate, or if the HTTP proxy or TLS variables in
// env differ from Sluice's own.
func canForwardToGCS(upstream *url.URL, env environment) bool {
	isSet := func(name string) bool { return env.getValue(name) != "" }
	differs := func(name string) bool { return env.getValue(name) != os.Getenv(name) }
	endpointVariables := []string{
		"STORAGE_EMULATOR_HOST", "GOOGLE_CLOUD_UNIVERSE_DOMAIN", "GOOGLE_API_USE_CLIENT_CERTIFICATE",
	}
	transportVariables := []string{
		"HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy", "SSL_CERT_FILE", "SSL_CERT_DIR",
	}
	if upstream.Scheme == "http" {
		transportVariables = []string{"HTTP_PROXY", "http_proxy"}
	}
	return !slices.ContainsFunc(endpointVariables, isSet) && !slices.ContainsFunc(transportVariables, differs)
}

func (g gcsReadOnlyProxy) close() {
	if g.server != nil {
		_ = g.server.Close()
	}
}

// newReadOnlyProxy returns a handler that forwards GET and HEAD requests to upstream, and rejects every other request
// with status 403. A forwarded request keeps the engine's own credentials.
func newReadOnlyProxy(upstream *url.URL) http.Handler {
	proxy := &httputil.ReverseProxy{
		Rewrite: func(request *httputil.ProxyRequest) {
			request.SetURL(&url.URL{Scheme: upstream.Scheme, Host: upstream.Host})
		},
		// Report a forwarding error as status 424, because the engine would retry a 5xx status forever. Status 424
		// fails the init, which retryInit can then repeat.
		ErrorHandler: func(writer http.ResponseWriter, _ *http.Request, err error) {
			http.Error(writer, err.Error(), http.StatusFailedDependency)
		},
		ErrorLog: log.New(io.Discard, "", 0),
	}
	return http.HandlerFunc(func(writer http.ResponseWriter, request *http.Request) {
		if request.Method != http.MethodGet && request.Method != http.MethodHead {
			http.Error(writer, "Sluice refused a write to the gcs backend, because this run is read-only; "+
				"if the root has no state yet, apply it once to create one", http.StatusForbidden)
			return
		}
		proxy.ServeHTTP(writer, request)
	})
}
