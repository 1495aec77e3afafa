package api

import (
	"bytes"
	"context"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v6"
)

const (
	// maxAttempts limits the attempts at an idempotent request. Rate-limited attempts are not counted.
	maxAttempts       = 4
	initialRetryDelay = 300 * time.Millisecond
	// maxRateLimitWait limits the total time that one request waits for rate limits to reset.
	maxRateLimitWait = 5 * time.Minute
	// defaultRateLimitWait applies to a rate-limit response that has no reset time.
	defaultRateLimitWait = time.Minute
)

// retryOperation calls operation until it succeeds or returns a [backoff.Permanent] error, or until ctx is done. The
// delay starts at initialDelay and doubles. Jitter keeps the shards of one run from retrying at the same time.
func retryOperation[T any](ctx context.Context, initialDelay time.Duration, operation backoff.Operation[T]) (T, error) {
	delays := &backoff.ExponentialBackOff{
		InitialInterval: initialDelay, RandomizationFactor: 0.2, Multiplier: 2, MaxInterval: time.Minute,
	}
	result, err := backoff.Retry(ctx, operation, backoff.WithBackOff(delays), backoff.WithMaxElapsedTime(0))
	if err == nil {
		return result, nil
	}
	var zero T
	if ctx.Err() != nil {
		return zero, ctx.Err()
	}
	return zero, backoff.AsRetryError(err).LastErr
}

// retryBudget tracks one request's use of maxAttempts and maxRateLimitWait.
type retryBudget struct {
	failureCount  int
	rateLimitWait time.Duration
}

// classifyFailure counts failure against the limits that b tracks, and returns the error that tells [backoff.Retry]
// whether and when to retry request. A rate-limited request is retried when the limit resets. Any other request is
// retried only if it is idempotent and its outcome is unknown. Nothing is retried once the budget is exhausted.
func (b *retryBudget) classifyFailure(request *http.Request, failure *Error) error {
	if failure.retryAfter > 0 {
		b.rateLimitWait += failure.retryAfter
		if b.rateLimitWait > maxRateLimitWait {
			return backoff.Permanent(failure)
		}
		return &backoff.RetryAfterError{Duration: failure.retryAfter}
	}
	b.failureCount++
	if failure.OutcomeUnknown && isIdempotent(request) && b.failureCount < maxAttempts {
		return failure
	}
	return backoff.Permanent(failure)
}

// isIdempotent reports whether sending request twice has the same effect as sending it once. Only a POST to the REST
// API is not idempotent, because the clients' edits replace whole values, and their GraphQL requests are all queries.
func isIdempotent(request *http.Request) bool {
	return request.Method != http.MethodPost || isGraphQL(request)
}

func isGraphQL(request *http.Request) bool { return strings.HasSuffix(request.URL.Path, "/graphql") }

// isRateLimited reports whether response rejects request because of a rate limit. The usual status is 429, but GitHub
// also reports a rate limit with status 403, and with status 200 for a GraphQL request. Status 503 with Retry-After
// also counts, if request is idempotent.
func isRateLimited(request *http.Request, response *http.Response, body []byte) bool {
	hasRetryAfter := response.Header.Get("Retry-After") != ""
	switch response.StatusCode {
	case http.StatusTooManyRequests:
		return true
	case http.StatusForbidden:
		return hasRetryAfter || isQuotaExhausted(response.Header) || bytes.Contains(body, []byte("rate limit"))
	case http.StatusOK:
		return isGraphQL(request) && bytes.Contains(body, []byte(`"type":"RATE_LIMIT`))
	case http.StatusServiceUnavailable:
		return hasRetryAfter && isIdempotent(request)
	}
	return false
}

func isQuotaExhausted(header http.Header) bool { return header.Get("X-RateLimit-Remaining") == "0" }

// parseRateLimitWait returns the time until the limit resets, given the header of a rate-limit response. The result is
// negative if the reset time has passed, and is defaultRateLimitWait if header has no reset time.
func parseRateLimitWait(header http.Header) time.Duration {
	// Take the current time from the Date header, because reset times refer to the forge's clock, which may differ from
	// the local one.
	now, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		now = time.Now()
	}
	retryAfter := header.Get("Retry-After")
	if seconds, err := strconv.ParseInt(retryAfter, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if retryTime, err := http.ParseTime(retryAfter); err == nil {
		return retryTime.Sub(now)
	}
	resetTime, err := strconv.ParseInt(header.Get("X-RateLimit-Reset"), 10, 64)
	if err == nil && isQuotaExhausted(header) {
		return time.Unix(resetTime, 0).Sub(now)
	}
	return defaultRateLimitWait
}
