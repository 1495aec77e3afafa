package api

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/sluice-ci/sluice/forge"
)

const (
	testBaseURL = "https://forge.invalid/api"
	testToken   = "the-secret-token"

	// statusNoResponse makes [fakeTransport] block until the request times out.
	statusNoResponse = 0
	// statusTruncatedBody makes [fakeTransport] return a body that ends with an error.
	statusTruncatedBody = -1
)

type fakeResponse struct {
	status int
	header http.Header
	body   string
}

// fakeTransport replaces the network, so that these tests can use a fake clock. It repeats its last response.
type fakeTransport struct {
	responses []fakeResponse
	// requests has the URL, Authorization header and body of each request.
	requests []string
}

func (f *fakeTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response := f.responses[min(len(f.requests), len(f.responses)-1)]
	requestBody, _ := readRequestBody(request)
	authorization := request.Header.Get("Authorization")
	f.requests = append(f.requests, fmt.Sprintf("%s %s %s", request.URL, authorization, requestBody))
	switch response.status {
	case statusNoResponse:
		<-request.Context().Done()
		return nil, request.Context().Err()
	case statusTruncatedBody:
		return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(iotest.ErrReader(io.ErrUnexpectedEOF))}, nil
	}
	body := io.NopCloser(strings.NewReader(response.body))
	return &http.Response{StatusCode: response.status, Header: response.header.Clone(), Body: body}, nil
}

func newFakeClient(t *testing.T, responses ...fakeResponse) (*http.Client, *fakeTransport) {
	config := forge.Config{APIURL: testBaseURL + "/", Repository: "a/b", Token: testToken + "\n"}
	client, _, err := NewClient(config, func(*http.Request) string { return "issues: write" })
	if err != nil {
		t.Fatal(err)
	}
	fake := &fakeTransport{responses: responses}
	client.Transport.(*transport).next = fake
	return client, fake
}

func newHeader(namesAndValues ...string) http.Header {
	header := http.Header{}
	for i := 0; i < len(namesAndValues); i += 2 {
		header.Set(namesAndValues[i], namesAndValues[i+1])
	}
	return header
}

var okResponse = fakeResponse{status: http.StatusOK}

type transportCase struct {
	// request is "METHOD /path".
	request              string
	responses            []fakeResponse
	expectedRequestCount int
	// expectedSeconds is the total delay. Jitter may add one second.
	expectedSeconds int
	expectedError   string
}

func runTransportCases(t *testing.T, cases map[string]transportCase) {
	for name, test := range cases {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { runTransportCase(t, test) })
		})
	}
}

func runTransportCase(t *testing.T, test transportCase) {
	client, fake := newFakeClient(t, test.responses...)
	method, path, _ := strings.Cut(test.request, " ")
	start := time.Now()
	_, err := sendJSONRequest(t.Context(), client, method, testBaseURL+path, strings.NewReader("the body"), nil)
	if (err == nil) != (test.expectedError == "") || !strings.Contains(fmt.Sprint(err), test.expectedError) {
		t.Errorf("the error is %v, expected %q", err, test.expectedError)
	}
	if len(fake.requests) != test.expectedRequestCount {
		t.Errorf("sent %d requests, expected %d", len(fake.requests), test.expectedRequestCount)
	}
	if seconds := int(time.Since(start).Seconds()); seconds < test.expectedSeconds || seconds > test.expectedSeconds+1 {
		t.Errorf("waited %d s, expected %d s", seconds, test.expectedSeconds)
	}
	for _, request := range fake.requests {
		hasToken := strings.Contains(request, " Bearer "+testToken+" ")
		hasBody := method == http.MethodGet || strings.HasSuffix(request, "the body")
		if !strings.HasPrefix(request, testBaseURL) || !hasToken || !hasBody {
			t.Errorf("sent %q, expected the base URL, the token and the body", request)
		}
	}
}

func TestTransportWaitsForRateLimits(t *testing.T) {
	// The forge's clock differs from the test's by years.
	const now, inTwoMinutes = "Thu, 01 Jan 2026 00:00:00 GMT", "1767225720"
	exhausted := newHeader("Date", now, "X-RateLimit-Remaining", "0", "X-RateLimit-Reset", inTwoMinutes)
	inNineSeconds := newHeader("Date", now, "Retry-After", "Thu, 01 Jan 2026 00:00:09 GMT")
	const secondaryLimit = `{"message":"You have exceeded a secondary rate limit."}`
	runTransportCases(t, map[string]transportCase{
		"Retry-After in seconds": {
			"POST /x", []fakeResponse{{429, newHeader("Retry-After", "7"), ""}, okResponse}, 2, 7, "",
		},
		"Retry-After as a date": {"POST /x", []fakeResponse{{429, inNineSeconds, ""}, okResponse}, 2, 9, ""},
		"primary limit":         {"POST /x", []fakeResponse{{403, exhausted, ""}, okResponse}, 2, 120, ""},
		"secondary limit":       {"POST /x", []fakeResponse{{403, nil, secondaryLimit}, okResponse}, 2, 60, ""},
		"GraphQL limit": {
			"POST /graphql", []fakeResponse{{200, exhausted, `{"errors":[{"type":"RATE_LIMITED"}]}`}, okResponse},
			2, 120, "",
		},
		"comment that quotes a limit error": {
			"POST /graphql", []fakeResponse{{200, exhausted, `{"body":"\"type\":\"RATE_LIMITED\""}`}}, 1, 0, "",
		},
		"one wait above the maximum": {
			"GET /x", []fakeResponse{{429, newHeader("Retry-After", "3600"), ""}},
			1, 0, "resets in 1h0m0s and Sluice waits 5m0s at most",
		},
		"total wait above the maximum": {"GET /x", []fakeResponse{{status: 429}}, 6, 300, "429 Too Many Requests"},
	})
}

func TestTransportFormatsErrors(t *testing.T) {
	runTransportCases(t, map[string]transportCase{
		"missing permission": {
			"GET /x", []fakeResponse{{403, nil, `{"message":"Not for\nyou"}`}},
			1, 0, `Get "` + testBaseURL + `/x": 403 Forbidden: Not for you; the token needs issues: write`,
		},
		"token in the response": {
			"GET /x", []fakeResponse{{401, nil, `{"message":"unknown [sha: ` + testToken + `]"}`}}, 1, 0, "[sha: ***]",
		},
	})
}

func TestTransportRetriesOnlyIdempotentRequests(t *testing.T) {
	const unknownOutcome = "may have processed the request"
	runTransportCases(t, map[string]transportCase{
		"GET always fails": {
			"GET /x", []fakeResponse{{502, nil, "<html>"}}, 4, 1, "502 Bad Gateway; check that the forge is up",
		},
		"GET times out":  {"GET /x", []fakeResponse{{status: statusNoResponse}, okResponse}, 2, 30, ""},
		"truncated body": {"PATCH /x", []fakeResponse{{status: statusTruncatedBody}, okResponse}, 2, 0, ""},
		"query fails":    {"POST /graphql", []fakeResponse{{status: 500}, okResponse}, 2, 0, ""},
		"POST fails":     {"POST /x", []fakeResponse{{503, newHeader("Retry-After", "1"), ""}}, 1, 0, unknownOutcome},
		"POST times out": {"POST /x", []fakeResponse{{status: statusNoResponse}}, 1, 30, unknownOutcome},
	})
}

func TestTransportRestrictsRedirects(t *testing.T) {
	newRedirect := func(status int, location string) fakeResponse {
		return fakeResponse{status: status, header: newHeader("Location", location)}
	}
	const rejected = "not following a redirect"
	runTransportCases(t, map[string]transportCase{
		"same host":     {"POST /x", []fakeResponse{newRedirect(307, "/api/y"), okResponse}, 2, 0, ""},
		"another host":  {"GET /x", []fakeResponse{newRedirect(302, "https://files.forge.invalid/x")}, 1, 0, rejected},
		"another port":  {"GET /x", []fakeResponse{newRedirect(302, "https://forge.invalid:8443/x")}, 1, 0, rejected},
		"https to http": {"GET /x", []fakeResponse{newRedirect(302, "http://forge.invalid/api/x")}, 1, 0, rejected},
		"PATCH to GET": {
			"PATCH /x", []fakeResponse{newRedirect(301, "/api/y"), okResponse}, 1, 0, "redirected a write",
		},
		"loop": {"GET /x", []fakeResponse{newRedirect(302, "/api/x")}, 6, 0, "more than 5 redirects"},
	})
}

func TestCancellationInterruptsARateLimitWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, fake := newFakeClient(t, fakeResponse{status: 429})
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		start := time.Now()
		err := PostEmpty(ctx, client, testBaseURL)
		if !errors.Is(err, context.DeadlineExceeded) || len(fake.requests) != 1 || time.Since(start) != time.Second {
			t.Errorf("the error is %v after %d requests in %s, expected a timeout after 1 request in 1s",
				err, len(fake.requests), time.Since(start))
		}
	})
}

func TestNewClientRejectsInvalidConfig(t *testing.T) {
	for _, config := range []forge.Config{
		{APIURL: "", Repository: "a/b"},
		{APIURL: "forge.invalid/api", Repository: "a/b"},
		{APIURL: "https://bot:" + testToken + "@forge.invalid", Repository: "a/b"},
		{APIURL: testBaseURL, Repository: "infra"},
	} {
		if _, _, err := NewClient(config, nil); err == nil || strings.Contains(err.Error(), testToken) {
			t.Errorf("%+v: the error is %v, expected one without the token", config, err)
		}
	}
}
