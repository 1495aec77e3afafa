// Package oidc turns a CI job's OIDC tokens into the files and variables that the AWS, GCP and Azure providers read.
//
// It never calls a cloud: the providers exchange the tokens themselves. A [Session] keeps the tokens valid for as
// long as a run lasts, and no variable that it returns contains the forge's request token.
package oidc

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/sluice-ci/sluice/ops/spec"
)

const (
	maxResponseSize   = 1 << 20
	requestTimeout    = 30 * time.Second
	initialRetryDelay = 250 * time.Millisecond

	// RequestTokenVariable holds the bearer token with which a job requests OIDC tokens for any audience.
	RequestTokenVariable = "ACTIONS_ID_TOKEN_REQUEST_TOKEN"
)

// TokenSource returns the job's OIDC token for audience.
type TokenSource func(ctx context.Context, audience string) (string, error)

// GetTokenVariableName returns the name of the GitLab id_tokens variable that holds the token for audience.
func GetTokenVariableName(audience string) string {
	const prefix = "SLUICE_ID_TOKEN_"
	switch audience {
	case spec.AWSAudience:
		return prefix + "AWS"
	case spec.AzureAudience:
		return prefix + "AZURE"
	}
	return prefix + computeShortHash(audience)
}

// computeShortHash returns 12 upper-case hexadecimal digits, for use in the name of a file or variable.
func computeShortHash(text string) string {
	digest := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%X", digest[:6])
}

// NewVariableTokenSource returns the token source for GitLab, which reads the job's id_tokens variables with getenv.
// Those tokens are valid until the job's timeout.
func NewVariableTokenSource(getenv func(string) string) TokenSource {
	return func(_ context.Context, audience string) (string, error) {
		name := GetTokenVariableName(audience)
		token := getenv(name)
		if token == "" {
			return "", fmt.Errorf(`the job has no %s in its id_tokens; run "sluice generate" and commit the result`,
				name)
		}
		return token, nil
	}
}

// NewRunnerTokenSource returns the source for GitHub and Forgejo. GitHub's tokens expire within minutes, so every call
// requests a new one. requiredSetting is the workflow setting that enables these requests, for use in an error.
func NewRunnerTokenSource(getenv func(string) string, requiredSetting string) TokenSource {
	return func(ctx context.Context, audience string) (string, error) {
		requestURL, bearerToken := getenv("ACTIONS_ID_TOKEN_REQUEST_URL"), getenv(RequestTokenVariable)
		if requestURL == "" || bearerToken == "" {
			return "", fmt.Errorf(`the job's workflow lacks %q; run "sluice generate" and commit the result`,
				requiredSetting)
		}
		return requestRunnerToken(ctx, requestURL, bearerToken, audience)
	}
}

// requestRunnerToken requests an OIDC token for audience from requestURL, which must already have a query string. It
// authenticates with bearerToken, and retries temporary failures.
func requestRunnerToken(ctx context.Context, requestURL, bearerToken, audience string) (string, error) {
	request, err := retryablehttp.NewRequestWithContext(ctx, http.MethodGet, requestURL, nil)
	if err != nil {
		return "", err
	}
	request.URL.RawQuery += "&audience=" + url.QueryEscape(audience)
	request.Header.Set("Authorization", "Bearer "+bearerToken)
	client := retryablehttp.NewClient()
	client.Logger = nil
	client.RetryWaitMin = initialRetryDelay
	client.HTTPClient.Timeout = requestTimeout
	defer client.HTTPClient.CloseIdleConnections()
	response, err := client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s responded with HTTP status %s", request.URL.Host, response.Status)
	}
	var body struct{ Value string }
	if json.NewDecoder(io.LimitReader(response.Body, maxResponseSize)).Decode(&body) != nil || body.Value == "" {
		return "", fmt.Errorf("the response from %s has no token", request.URL.Host)
	}
	return body.Value, nil
}

func wrapTokenError(audience string, err error) error {
	return fmt.Errorf("cannot get an OIDC token for the audience %s: %w", audience, err)
}
