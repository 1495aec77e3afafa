package engine

import (
	"context"
	"errors"
	"testing"
	"time"
)

var errTransientInit = &Failure{Command: "init", Output: "Error: connection\nreset by peer"}

func TestRetryInitReturnsTheLastErrorUnchanged(t *testing.T) {
	quotedSource := &Failure{Command: "init", Output: "Error: Invalid value\n   2:   name = \"timed out\"\n"}
	startErr := errors.New("running init: connection refused")
	for name, attemptErrors := range map[string][]error{
		"success after transient failures": {errTransientInit, errTransientInit, nil},
		"attempts exhausted":               {errTransientInit, errTransientInit, errTransientInit, errTransientInit},
		"pattern only in quoted source":    {errTransientInit, quotedSource},
		"error that is not a Failure":      {startErr},
	} {
		attemptCount := 0
		engine := &Engine{initRetryInterval: time.Microsecond}
		err := engine.retryInit(t.Context(), func() (commandResult, error) {
			attemptCount++
			return commandResult{}, attemptErrors[min(attemptCount, len(attemptErrors))-1]
		})
		expected := attemptErrors[len(attemptErrors)-1]
		if err != expected || attemptCount != len(attemptErrors) { //nolint:errorlint // The error must not be wrapped.
			t.Errorf("%s: error %v after %d attempts, expected %v after %d",
				name, err, attemptCount, expected, len(attemptErrors))
		}
	}
}

func TestRetryInitStopsWhenCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	engine := &Engine{initRetryInterval: time.Hour}
	err := engine.retryInit(ctx, func() (commandResult, error) {
		cancel()
		return commandResult{}, errTransientInit
	})
	assertEqual(t, errors.Is(err, context.Canceled), true)
}
