package disclosure

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-ci/sluice/internal/changeset"
	"github.com/sluice-ci/sluice/internal/engine"
	"github.com/sluice-ci/sluice/internal/redact"
	"github.com/sluice-ci/sluice/internal/report"
	"github.com/sluice-ci/sluice/ops/result"
)

var maskKnown = strings.NewReplacer("known-secret", redact.Mask).Replace

func parseUpdate(t *testing.T, before, after any) *changeset.Plan {
	t.Helper()
	document, _ := json.Marshal(map[string]any{"format_version": "1.2", "resource_changes": []any{map[string]any{
		"address": "a.b", "mode": "managed",
		"change": map[string]any{"actions": []string{"update"}, "before": before, "after": after},
	}}})
	plan, err := changeset.Parse(document)
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

func TestFilterRootAtEachLevel(t *testing.T) {
	type tags map[string]map[string]string
	plan := parseUpdate(t, tags{"tags": {"key1": "old1"}}, tags{"tags": {"key1": "new1"}})
	root := result.Root{
		Text: "old1 -> new1 known-secret", Changes: plan.ListChanges(),
		Findings: []result.Finding{{Message: "old1 is not allowed"}},
		Errors: []result.Diagnostic{
			{Summary: "invalid new1 unseen1", Detail: "NoSuchKey: unseen2", QuotesValues: true},
		},
	}
	const heading = "  ~ a.b will be updated in place\n"
	for level, expected := range map[Level][3]string{
		AllValues: {"old1 -> new1 ***", "old1 is not allowed", "invalid new1 ***: NoSuchKey"},
		NewValues: {
			heading + "      ~ tags.key1 = (withheld) -> \"new1\"\n", "*** is not allowed",
			"invalid new1 ***: NoSuchKey",
		},
		AttributeNames: {heading + "      ~ tags = (withheld) -> (withheld)\n", "", "invalid ***: NoSuchKey"},
		Addresses:      {heading, "", "invalid ***: NoSuchKey"},
	} {
		shown := Policy{Level: level, Mask: maskKnown, Plan: plan}.FilterRoot(root)
		actual := [3]string{report.FormatDiff(shown), shown.Findings[0].Message, shown.Errors[0].Summary}
		if actual != expected {
			t.Errorf("level %d shows %q, expected %q", level, actual, expected)
		}
	}
}

func TestPossibleSecretsAreMaskedOnlyInInstanceKeys(t *testing.T) {
	policy := Policy{Mask: maskKnown, PossibleSecrets: new(redact.Masks)}
	policy.PossibleSecrets.Add("prod")
	if actual := policy.MaskAddress(`a.prod["prod"]`); actual != `a.prod["***"]` {
		t.Errorf("the address is %s", actual)
	}
}

func TestFormatFailureWithoutDiagnostics(t *testing.T) {
	failure := &engine.Failure{Output: "  + input = <<-EOT\n   3: password = secret\npanic: invalid token abc123\n"}
	log := Policy{Mask: maskKnown}.FormatFailure(failure, "")
	if !strings.HasPrefix(log, "panic: invalid token ***\n") {
		t.Errorf("the log is %q", log)
	}
}

func TestClassifyOutputs(t *testing.T) {
	read := StateRead{Outputs: map[string]json.RawMessage{
		"password": []byte(`"former"`), "host": []byte(`"old-host"`), "transitive": []byte(`["same", "former-copy"]`),
		"removed": []byte(`"unknown"`),
	}}
	secrets, possibleSecrets := read.ClassifyOutputs(map[string]engine.Output{
		"password":   {Value: []byte(`"known-secret"`), Sensitive: true},
		"host":       {Value: []byte(`"new-host"`)},
		"transitive": {Value: []byte(`["same", "known-secret"]`)},
	}, maskKnown)
	slices.Sort(possibleSecrets)
	expectedPossible := []string{"former-copy", "unknown"}
	if !slices.Equal(secrets, []string{"former"}) || !slices.Equal(possibleSecrets, expectedPossible) {
		t.Errorf("secrets are %q and possible secrets %q", secrets, possibleSecrets)
	}
	secrets, possibleSecrets = read.ClassifyOutputs(nil, maskKnown)
	if len(secrets) != 0 || len(possibleSecrets) != 5 {
		t.Errorf("for an unreadable state, secrets are %q and possible secrets %q", secrets, possibleSecrets)
	}
}

func TestFindReplacedValues(t *testing.T) {
	for _, test := range []struct {
		before, after string
		expected      []string
	}{
		{"pg:former@db", "pg:known-secret@db", []string{"former"}},
		{"v1 known-secret", "v2 known-secret", nil},
		{"v1", "v2", nil},
	} {
		plan := parseUpdate(t, map[string]string{"url": test.before}, map[string]string{"url": test.after})
		if actual := slices.Compact(FindReplacedValues(plan, maskKnown)); !slices.Equal(actual, test.expected) {
			t.Errorf("%q -> %q replaces %q, expected %q", test.before, test.after, actual, test.expected)
		}
	}
}

func TestDiagnosticAddressKeepsOnlyPublicInstanceKeys(t *testing.T) {
	const (
		address  = `module.m["declared"].module.n["planned"].module.o[0].a.b["un\"seen1"]`
		expected = `module.m["declared"].module.n["planned"].module.o[0].a.b["***"]`
	)
	policy := Policy{Level: Addresses, Mask: maskKnown, Vocabulary: Vocabulary{"declared": true}}
	shown := policy.FilterRoot(result.Root{
		Changes: []changeset.Change{{Address: `a.c["planned"]`, Action: changeset.Create}},
		Errors:  []result.Diagnostic{{Address: address, QuotesValues: true}},
	})
	if actual := shown.Errors[0].Address; actual != expected {
		t.Errorf("the address is %s, expected %s", actual, expected)
	}
	failure := &engine.Failure{Details: []engine.DiagnosticDetail{{Severity: engine.SeverityError, Address: address}}}
	if log := policy.FormatFailure(failure, report.FormatDiff(shown)); !strings.Contains(log, expected) {
		t.Errorf("the log is %q, expected it to contain %s", log, expected)
	}
}

func TestUpdatedValuesWithholdsOnlyRemovedValues(t *testing.T) {
	type values map[string]string
	if HasRemovedValues(parseUpdate(t, values{"size": "old1"}, values{"size": "new1"})) {
		t.Error("HasRemovedValues is true for an update that sets a known value")
	}
	plan := parseUpdate(t, values{"size": "old1", "word": "rotated1"}, values{"size": "new1"})
	if !HasRemovedValues(plan) {
		t.Error("HasRemovedValues is false for an update that removes an attribute")
	}
	const expected = "  ~ a.b will be updated in place\n" +
		"      ~ size = \"old1\" -> \"new1\"\n      - word = (withheld)\n"
	if actual := (Policy{Level: UpdatedValues, Mask: maskKnown, Plan: plan}).FilterDiff(""); actual != expected {
		t.Errorf("the diff is %q, expected %q", actual, expected)
	}
}

func TestErrorsOfRecoveredApplyAreWithheld(t *testing.T) {
	const output = "a.b: Creating...\n\nError: Failed to save state\n\ninvalid token abc123\n\n" +
		"Error: Failed to persist state to backend\n\n    tofu state push errored.tfstate\n"
	const expected = "a.b: Creating...\n\nError: Failed to save state\n\ninvalid token ***\n\n"
	policy := Policy{Mask: maskKnown}
	actual := policy.FilterApplyOutput(output, false, true) + policy.FormatRecoveredErrors(output)
	if actual != expected {
		t.Errorf("the log is %q, expected %q", actual, expected)
	}
}
