package api

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/sluice-ci/sluice/forge"
)

// maxMessageLength is the number of characters to which a forge's error message is truncated.
const maxMessageLength = 300

// Error describes a failed request. [http.Client] wraps it in an error that adds the method and URL.
type Error struct {
	// Status is the HTTP status code, or zero if there was no HTTP error response.
	Status  int
	Message string
	// OutcomeUnknown is true if the forge may have processed the request.
	OutcomeUnknown bool

	// advice is the user's next step.
	advice string
	cause  error
	// retryAfter is positive if the request was rate-limited.
	retryAfter time.Duration
}

func (e *Error) Error() string {
	if e.Status == 0 {
		return e.Message + "; " + e.advice
	}
	summary := fmt.Sprintf("%d %s", e.Status, http.StatusText(e.Status))
	if e.Message != "" && e.Message != summary && e.Message != http.StatusText(e.Status) {
		summary += ": " + e.Message
	}
	return summary + "; " + e.advice
}

func (e *Error) Unwrap() error { return e.cause }

// FindStatusError returns the [*Error] in err's chain if its Status is one of statuses, and nil otherwise.
func FindStatusError(err error, statuses ...int) *Error {
	if failure, ok := errors.AsType[*Error](err); ok && slices.Contains(statuses, failure.Status) {
		return failure
	}
	return nil
}

// newLostResponseError returns the error for a request whose response was missing or incomplete because of cause. The
// forge may have processed such a request.
func newLostResponseError(request *http.Request, cause error) *Error {
	return &Error{
		Message:        "no response: " + cause.Error(),
		OutcomeUnknown: true,
		advice:         getUnknownOutcomeAdvice(request),
		cause:          cause,
	}
}

// getUnknownOutcomeAdvice returns the user's next step after a failed request that the forge may have processed.
func getUnknownOutcomeAdvice(request *http.Request) string {
	if isIdempotent(request) {
		return "check that the forge is up, then try again"
	}
	return "the forge may have processed the request, so check the result there before trying again"
}

// checkResponse returns the error that response reports, with advice for the user. body is the response body. It
// returns nil for a redirect, and for a success that does not report a rate limit.
func (t *transport) checkResponse(request *http.Request, response *http.Response, body []byte) *Error {
	rateLimited := isRateLimited(request, response, body)
	if !rateLimited && response.StatusCode < http.StatusBadRequest {
		return nil
	}
	failure := &Error{Status: response.StatusCode, Message: t.parseErrorMessage(body)}
	switch {
	case rateLimited:
		failure.retryAfter = max(parseRateLimitWait(response.Header), time.Second)
		failure.advice = fmt.Sprintf("the rate limit resets in %s and Sluice waits %s at most, so try again later",
			failure.retryAfter.Round(time.Second), maxRateLimitWait)
	case failure.Status == http.StatusUnauthorized:
		failure.cause = forge.ErrForbidden
		failure.advice = "the token is missing, invalid or expired, so set SLUICE_TOKEN to a valid one"
	case failure.Status == http.StatusForbidden:
		failure.cause = forge.ErrForbidden
		failure.advice = t.getPermissionAdvice(request)
	case failure.Status == http.StatusNotFound:
		failure.cause = forge.ErrNotFound
		failure.advice = "if the resource exists, " + t.getPermissionAdvice(request)
	case failure.Status >= http.StatusInternalServerError || failure.Status == http.StatusRequestTimeout:
		failure.OutcomeUnknown = true
		failure.advice = getUnknownOutcomeAdvice(request)
	default:
		failure.advice = "the forge rejected the request, so correct the cause and try again"
	}
	return failure
}

// getPermissionAdvice returns advice that names the permission which the token needs for request.
func (t *transport) getPermissionAdvice(request *http.Request) string {
	if t.token == "" {
		return "set SLUICE_TOKEN to a token with " + t.describePermission(request)
	}
	return "the token needs " + t.describePermission(request)
}

// parseErrorMessage returns the message in an error response's body, as one truncated line. It returns "" for a body
// that is not JSON, such as a proxy's error page.
func (t *transport) parseErrorMessage(body []byte) string {
	var fields struct{ Message, Error, Errors json.RawMessage }
	if json.Unmarshal(body, &fields) != nil {
		return ""
	}
	var words []string
	for _, field := range []json.RawMessage{fields.Message, fields.Error, fields.Errors} {
		var text string
		if json.Unmarshal(field, &text) != nil {
			text = string(field)
		}
		words = append(words, strings.Fields(text)...)
	}
	message := strings.Join(words, " ")
	if t.token != "" {
		// Mask the token, because Forgejo includes a token that it does not recognize in its error message.
		message = strings.ReplaceAll(message, t.token, "***")
	}
	return truncateText(message, maxMessageLength)
}

// truncateText shortens text to at most limit characters, including the ellipsis.
func truncateText(text string, limit int) string {
	if runes := []rune(text); len(runes) > limit {
		return string(runes[:limit-1]) + "…"
	}
	return text
}
