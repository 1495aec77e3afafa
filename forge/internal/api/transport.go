// Package api is the HTTP layer and the logic that the three forge clients share.
//
// The token is sent to one host only. A rate-limited request is retried when the limit resets. An idempotent request
// is also retried after a server error or a lost response; a POST is not, except through [CreateOnce]. Every response
// that is neither a success nor a redirect becomes an [*Error].
package api

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/sluice-ci/sluice/forge"
)

const (
	requestTimeout  = 30 * time.Second
	maxRedirects    = 5
	maxResponseSize = 128 << 20
)

// PermissionFunc returns the permission that a request requires, as text that completes "the token needs ...".
type PermissionFunc func(*http.Request) string

// NewClient returns an HTTP client for the API at config.APIURL, and that URL without a trailing slash.
func NewClient(config forge.Config, describePermission PermissionFunc) (*http.Client, string, error) {
	baseURL, err := url.Parse(strings.TrimRight(config.APIURL, "/"))
	if err != nil || baseURL.Host == "" || baseURL.User != nil || !isHTTPScheme(baseURL.Scheme) {
		// The message omits the URL, which may contain a password.
		return nil, "", errors.New("the forge's API URL is invalid: it must have the form https://host/path " +
			"(or http://), without credentials; check SLUICE_API_URL")
	}
	if owner, name, _ := strings.Cut(config.Repository, "/"); owner == "" || name == "" {
		return nil, "", fmt.Errorf("invalid repository name %q; write it as owner/name", config.Repository)
	}
	forgeTransport := &transport{
		next:               http.DefaultTransport,
		baseURL:            baseURL,
		token:              strings.TrimSpace(config.Token),
		describePermission: describePermission,
	}
	return &http.Client{Transport: forgeTransport, CheckRedirect: checkRedirect}, baseURL.String(), nil
}

func isHTTPScheme(scheme string) bool { return scheme == "https" || scheme == "http" }

// checkRedirect is the redirect policy of the HTTP client. It rejects a redirect that changes the request's method, and
// a chain of more than maxRedirects redirects.
func checkRedirect(request *http.Request, previous []*http.Request) error {
	if request.Method != previous[0].Method {
		// Fail, because net/http turns a write into a GET after status 301 or 302, and that GET would succeed without
		// writing anything.
		return errors.New("the forge redirected a write request; use the repository's current name and API URL")
	}
	if len(previous) > maxRedirects {
		return fmt.Errorf("the forge sent more than %d redirects; check the API URL", maxRedirects)
	}
	return nil
}

// transport authenticates requests, retries them, and converts error responses to [*Error].
type transport struct {
	next               http.RoundTripper
	baseURL            *url.URL
	token              string
	describePermission PermissionFunc
}

// RoundTrip sends request with the token, and retries it within the limits maxAttempts and maxRateLimitWait. It rejects
// a request whose scheme or host differs from that of the API's base URL.
func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	body, err := readRequestBody(request)
	if err != nil {
		return nil, err
	}
	if request.URL.Scheme != t.baseURL.Scheme || !strings.EqualFold(request.URL.Host, t.baseURL.Host) {
		return nil, fmt.Errorf("not following a redirect away from %s, the only host that receives the token; "+
			"if the forge has moved, set SLUICE_API_URL", t.baseURL.Host)
	}
	var budget retryBudget
	return retryOperation(request.Context(), initialRetryDelay, func() (*http.Response, error) {
		response, failure := t.sendRequest(request, body)
		if failure != nil {
			return nil, budget.classifyFailure(request, failure)
		}
		return response, nil
	})
}

// sendRequest sends request once, with body, and returns the response or the failure. It buffers the response body, so
// that a truncated body counts as a lost response.
func (t *transport) sendRequest(request *http.Request, body []byte) (*http.Response, *Error) {
	ctx, cancel := context.WithTimeout(request.Context(), requestTimeout)
	defer cancel()
	response, err := t.next.RoundTrip(t.prepareRequest(ctx, request, body))
	if err != nil {
		return nil, newLostResponseError(request, err)
	}
	defer response.Body.Close()
	responseBody, err := io.ReadAll(io.LimitReader(response.Body, maxResponseSize+1))
	if err != nil {
		return nil, newLostResponseError(request, err)
	}
	if len(responseBody) > maxResponseSize {
		message := fmt.Sprintf("the response is larger than %d MiB", maxResponseSize>>20)
		return nil, &Error{Message: message, advice: "check the API URL"}
	}
	if failure := t.checkResponse(request, response, responseBody); failure != nil {
		return nil, failure
	}
	response.Body = io.NopCloser(bytes.NewReader(responseBody))
	response.Request = request
	return response, nil
}

// prepareRequest returns a copy of request with ctx, body and the token.
func (t *transport) prepareRequest(ctx context.Context, request *http.Request, body []byte) *http.Request {
	prepared := request.Clone(ctx)
	if len(body) > 0 {
		prepared.Body = io.NopCloser(bytes.NewReader(body))
		prepared.ContentLength = int64(len(body))
	}
	prepared.Header.Set("User-Agent", "sluice")
	prepared.Header.Del("Authorization")
	if t.token != "" {
		prepared.Header.Set("Authorization", "Bearer "+t.token)
	}
	return prepared
}

func readRequestBody(request *http.Request) ([]byte, error) {
	if request.Body == nil {
		return nil, nil
	}
	defer request.Body.Close()
	return io.ReadAll(request.Body)
}
