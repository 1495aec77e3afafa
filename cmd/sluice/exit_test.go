package main

import (
	"errors"
	"fmt"
	"testing"

	"github.com/sluice-ci/sluice/ops"
	"github.com/sluice-ci/sluice/ops/result"
	"github.com/sluice-ci/sluice/ops/spec"
)

func TestGetRunExitCode(t *testing.T) {
	const gatedExitCode exitCode = 78
	for _, test := range []struct {
		run                        result.Run
		expected, expectedWithFlag exitCode
	}{
		{result.Run{Status: result.OK}, exitOK, exitOK},
		{result.Run{Status: result.Failed}, exitFailed, exitFailed},
		{result.Run{Status: result.Gated}, exitWaiting, gatedExitCode},
		{result.Run{Status: result.Refused}, exitRefused, exitRefused},
		{result.Run{Status: result.Refused, Superseded: true}, exitRefused, gatedExitCode},
	} {
		actual := getRunExitCode(&test.run, nil)
		actualWithFlag := getRunExitCode(&test.run, new(gatedExitCode))
		if actual != test.expected || actualWithFlag != test.expectedWithFlag {
			t.Errorf("status %s, superseded %v: the codes are %d and, with --gated-exit, %d; expected %d and %d",
				test.run.Status, test.run.Superseded, actual, actualWithFlag, test.expected, test.expectedWithFlag)
		}
	}
}

func TestGetErrorExitCode(t *testing.T) {
	for _, test := range []struct {
		err      error
		expected exitCode
	}{
		{errors.New("network failure"), exitFailed},
		{ops.UsageError{Err: errors.New("invalid flag")}, exitUsage},
		{spec.Problems{{Message: "unknown key"}}, exitUsage},
		{ops.ErrRefused, exitRefused},
		{ops.ErrRequestClosed, exitRefused},
	} {
		if actual := getErrorExitCode(fmt.Errorf("wrapped: %w", test.err)); actual != test.expected {
			t.Errorf("%v: the exit code is %d, expected %d", test.err, actual, test.expected)
		}
	}
}
