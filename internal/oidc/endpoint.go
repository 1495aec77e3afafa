package oidc

import (
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"

	"github.com/sluice-ci/sluice/ops/spec"
)

// azureEndpoint is an HTTP server on the loopback interface that serves OIDC tokens for Azure's audience only. It uses
// the same protocol as GitHub's token endpoint.
//
// The azurerm provider and Terraform's backend read a token file only once, but they call a request URL whenever their
// access token expires. Sluice does not give them the forge's own request URL, because it would let them request a
// token for any cloud.
type azureEndpoint struct {
	url, bearerToken string

	source TokenSource
	server *http.Server
}

// startAzureEndpoint starts an azureEndpoint that serves the tokens of source on a free port.
func startAzureEndpoint(source TokenSource) (*azureEndpoint, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("starting the OIDC endpoint for Azure: %w", err)
	}
	endpoint := &azureEndpoint{
		// Put the audience in the URL, because otherwise OpenTofu 1.13 chooses another audience for a sovereign Azure
		// cloud.
		url:         fmt.Sprintf("http://%s/token?audience=%s", listener.Addr(), url.QueryEscape(spec.AzureAudience)),
		bearerToken: rand.Text(),
		source:      source,
	}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /token", endpoint.serveToken)
	endpoint.server = &http.Server{Handler: routes, ReadHeaderTimeout: requestTimeout}
	go func() { _ = endpoint.server.Serve(listener) }() // Serve returns when the server is closed.
	return endpoint, nil
}

// serveToken responds with an OIDC token for Azure. It rejects a request that lacks the endpoint's bearer token or
// names another audience. It uses the request's context instead of the run's, because an interrupted apply still needs
// a token to save its state.
func (e *azureEndpoint) serveToken(response http.ResponseWriter, request *http.Request) {
	if subtle.ConstantTimeCompare([]byte(request.Header.Get("Authorization")), []byte("Bearer "+e.bearerToken)) != 1 {
		http.Error(response, "the request's bearer token is missing or wrong; send the value of ARM_OIDC_REQUEST_TOKEN",
			http.StatusUnauthorized)
		return
	}
	isOtherAudience := func(audience string) bool { return audience != spec.AzureAudience }
	if slices.ContainsFunc(request.URL.Query()["audience"], isOtherAudience) {
		http.Error(response, "the requested audience is refused; this endpoint serves only the audience "+
			spec.AzureAudience, http.StatusForbidden)
		return
	}
	token, err := e.source(request.Context(), spec.AzureAudience)
	if err != nil {
		http.Error(response, "the forge issued no OIDC token; Sluice's log has the cause", http.StatusBadGateway)
		return
	}
	response.Header().Set("Content-Type", "application/json")
	response.Header().Set("Cache-Control", "no-store")
	_ = json.NewEncoder(response).Encode(map[string]string{"value": token}) // Fails only if the client disconnected.
}
