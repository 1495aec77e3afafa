package changeset

import (
	"fmt"
	"testing"
)

func TestClassifyActionLists(t *testing.T) {
	const (
		resource = `{"format_version":"1.2","resource_changes":[` +
			`{"address":"a.b","mode":"managed","action_reason":%q,"change":{"actions":%s}}]}`
		output    = `{"format_version":"1.2","output_changes":{"o":{"actions":%s}}}`
		forgotten = "the old object leaves the state, and is not destroyed"
	)
	for _, test := range []struct {
		plan   string
		counts Counts
		reason string
	}{
		{fmt.Sprintf(resource, "", `["forget","create"]`), Counts{Replace: 1}, forgotten},
		{
			fmt.Sprintf(resource, "replace_because_tainted", `["create","forget"]`),
			Counts{Replace: 1}, "tainted; " + forgotten,
		},
		{
			fmt.Sprintf(resource, "", `["no-op","forget"]`),
			Counts{Unknown: 1}, "Sluice does not know the action [no-op, forget]",
		},
		{fmt.Sprintf(resource, "", `["read"]`), Counts{Unknown: 1}, "Sluice does not know the action [read]"},
		{fmt.Sprintf(resource, "", `null`), Counts{Unknown: 1}, "Sluice does not know the action []"},
		{fmt.Sprintf(output, `["rotate"]`), Counts{Unknown: 1}, "Sluice does not know the action [rotate]"},
	} {
		plan, err := Parse([]byte(test.plan))
		if err != nil {
			t.Fatal(err)
		}
		counts, change := plan.CountChanges(), plan.ListChanges()[0]
		if counts != test.counts || change.Reason != test.reason {
			t.Errorf("%s: actual %v (%s), expected %v (%s)",
				test.plan, counts, change.Reason, test.counts, test.reason)
		}
		if counts.CountDestructive() != 1 || !change.Action.IsDestructive() {
			t.Errorf("%s: expected one destructive change, actual %v", test.plan, counts)
		}
	}
}

func TestHasDrift(t *testing.T) {
	const document = `{"format_version":"1.2","resource_changes":[{"address":"a.b","change":{"actions":["update"]}}],` +
		`"resource_drift":[{"address":%q,"change":{"actions":[%q]}}]}`
	for drift, expected := range map[[2]string]bool{
		{"a.b", "update"}: true, {"a.b", "no-op"}: false, {"a.other", "update"}: false,
	} {
		plan, err := Parse(fmt.Appendf(nil, document, drift[0], drift[1]))
		if err != nil {
			t.Fatal(err)
		}
		if plan.HasDrift() != expected || plan.ApplyIgnoreRules(nil).HasDrift() != expected {
			t.Errorf("drift %v: expected HasDrift to be %v", drift, expected)
		}
	}
}
