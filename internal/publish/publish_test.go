package publish

import (
	"context"
	"errors"
	"testing"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/ops/result"
)

func TestCommitStateIsSuccessOnlyIfNothingIsLeft(t *testing.T) {
	applied := result.Report{Roots: []result.Root{{Status: result.RootApplied}}}
	tests := []struct {
		name         string
		run          result.Run
		isSuperseded bool
		expected     forge.State
	}{
		{"applied", result.Run{Status: result.OK, Report: applied}, false, forge.Success},
		{"nothing to apply", result.Run{Status: result.OK}, false, forge.Success},
		{"partly superseded", result.Run{Status: result.OK, Report: applied}, true, forge.Pending},
		{"waiting", result.Run{Status: result.Gated, Gate: &result.Request{}}, false, forge.Pending},
		{"refused", result.Run{Status: result.Refused}, false, forge.Pending},
		{"failed and waiting", result.Run{Status: result.Failed, Gate: &result.Request{}}, false, forge.Failure},
		{"failed hook", result.Run{Status: result.Failed, HasHookFailure: true, Report: applied}, false, forge.Failure},
	}
	for _, test := range tests {
		if actual, _ := getCommitState(&test.run, test.isSuperseded); actual != test.expected {
			t.Errorf("%s: state = %v, expected %v", test.name, actual, test.expected)
		}
	}
}

type sinkFunc func(*result.Run) error

func (f sinkFunc) Publish(_ context.Context, run *result.Run) error { return f(run) }

func TestLaterSinkSeesTheFailureOfAnEarlierOne(t *testing.T) {
	sinkErr := errors.New("forge is down")
	var seenStatus result.Status
	err := SendToAll(t.Context(), &result.Run{Status: result.OK},
		sinkFunc(func(*result.Run) error { return sinkErr }),
		sinkFunc(func(run *result.Run) error { seenStatus = run.Status; return nil }))
	if !errors.Is(err, sinkErr) || seenStatus != result.Failed {
		t.Errorf("err = %v, and the second sink saw %q; expected the first sink's error and %q",
			err, seenStatus, result.Failed)
	}
}
