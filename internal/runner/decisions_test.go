package runner

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/sluice-ci/sluice/internal/engine"
	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/internal/redact"
	"github.com/sluice-ci/sluice/internal/runner/disclosure"
	"github.com/sluice-ci/sluice/ops/result"
	"github.com/sluice-ci/sluice/ops/spec"
)

func TestClassifyApply(t *testing.T) {
	destroy := engine.Intent{Destroy: true}
	tests := []struct {
		intent   engine.Intent
		applyErr error
		expected ledger.Result
	}{
		{engine.Intent{}, nil, ledger.Applied},
		{destroy, nil, ledger.Destroyed},
		{engine.Intent{Destroy: true, Target: []string{"a.b"}}, nil, ledger.Applied},
		{destroy, errors.New("provider error"), ledger.Failed},
		{destroy, context.Canceled, ledger.Cancelled},
		{engine.Intent{}, errors.Join(context.Canceled, errStateUnsaved), ledger.InspectionRequired},
		{engine.Intent{}, engine.ErrCrashed, ledger.InspectionRequired},
	}
	for _, test := range tests {
		if actual := classifyApply(test.intent, test.applyErr); actual != test.expected {
			t.Errorf("intent %q, error %v: result = %s, expected %s", test.intent, test.applyErr, actual, test.expected)
		}
	}
}

func TestStrictestReasonSetsTheDisclosureLevel(t *testing.T) {
	task := &Task{session: &Session{Masks: new(redact.Masks)}}
	expectLevel := func(expected disclosure.Level) {
		t.Helper()
		if actual := task.getDisclosurePolicy().Level; actual != expected {
			t.Errorf("level = %v, expected %v", actual, expected)
		}
	}
	expectLevel(disclosure.AllValues)
	task.redaction.withholdsRemovedValues = true
	expectLevel(disclosure.UpdatedValues)
	task.redaction.hasUnknownPriorSecret = true
	expectLevel(disclosure.NewValues)
	task.redaction.withholdAllValues("a state cannot be read")
	expectLevel(disclosure.AttributeNames)
	task.session.Op.Detail = spec.Addresses
	expectLevel(disclosure.Addresses)
}

type fixedCheck []result.Finding

func (c fixedCheck) Evaluate(context.Context, []byte) ([]result.Finding, error) { return c, nil }

func TestDenialAppliesToEveryPlanOfATask(t *testing.T) {
	check := fixedCheck{{Rule: "main.warn"}, {Rule: "main.deny", IsDenial: true}}
	task := &Task{session: &Session{Masks: new(redact.Masks), Checks: []Check{check, check}}}
	for range 2 {
		task.Plan = &Plan{}
		if err := task.runChecks(t.Context(), nil); err != nil {
			t.Fatal(err)
		}
		if !slices.Equal(task.Plan.DeniedBy, []string{"main.deny"}) || len(task.report.Findings) != 2 {
			t.Errorf("DeniedBy = %q and findings = %v, expected each rule once",
				task.Plan.DeniedBy, task.report.Findings)
		}
	}
}
