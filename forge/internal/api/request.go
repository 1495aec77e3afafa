package api

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	"github.com/sluice-ci/sluice/forge"
)

// GetJSON requests url, decodes the response body into result, and returns the response header. Callers use it for
// endpoints, parameters and fields that a forge's library lacks.
func GetJSON(ctx context.Context, client *http.Client, url string, result any) (http.Header, error) {
	return sendJSONRequest(ctx, client, http.MethodGet, url, nil, result)
}

// PostEmpty sends a POST without a body to url, and discards the body of a successful response.
func PostEmpty(ctx context.Context, client *http.Client, url string) error {
	_, err := sendJSONRequest(ctx, client, http.MethodPost, url, nil, nil)
	return err
}

// Variables are the arguments of a GraphQL query.
type Variables map[string]any

// graphQLErrorCauses maps the type of a GraphQL error to the error that callers test for.
var graphQLErrorCauses = map[string]error{
	"NOT_FOUND":           forge.ErrNotFound,
	"FORBIDDEN":           forge.ErrForbidden,
	"INSUFFICIENT_SCOPES": forge.ErrForbidden,
}

// QueryGraphQL sends query to url and decodes the response's data into result. If the response lists any errors, it
// returns the first, even if the response also has data.
func QueryGraphQL(ctx context.Context, client *http.Client, url, query string, variables Variables, result any) error {
	body, err := json.Marshal(map[string]any{"query": query, "variables": variables})
	if err != nil {
		return err
	}
	response := struct {
		Data   any
		Errors []struct{ Type, Message string }
	}{Data: result}
	_, err = sendJSONRequest(ctx, client, http.MethodPost, url, bytes.NewReader(body), &response)
	if err != nil || len(response.Errors) == 0 {
		return err
	}
	firstError := response.Errors[0]
	return fmt.Errorf("querying %s: %w", url, &Error{
		Message: truncateText(firstError.Message, maxMessageLength),
		advice:  "check that the token can read this repository's pull requests and issues",
		cause:   graphQLErrorCauses[firstError.Type],
	})
}

// sendJSONRequest sends a request with the JSON body to url, and returns the response header. It decodes the response
// body into result, unless result is nil.
func sendJSONRequest(
	ctx context.Context, client *http.Client, method, url string, body io.Reader, result any,
) (http.Header, error) {
	request, err := http.NewRequestWithContext(ctx, method, url, body)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if result == nil {
		return response.Header, nil
	}
	if err := json.NewDecoder(response.Body).Decode(result); err != nil {
		return nil, fmt.Errorf("decoding the JSON response from %s: %w; check the API URL", url, err)
	}
	return response.Header, nil
}
