package report

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sluice-ci/sluice/internal/changeset"
	"github.com/sluice-ci/sluice/ops/result"
)

func TestGroupRoots(t *testing.T) {
	newUpdateRoot := func(name, newValue string) result.Root {
		diff := "  ~ resource {\n      ~ env = 1 -> " + newValue + "\n    }"
		return result.Root{Name: name, Status: result.RootChanged, Text: diff}
	}
	newHeredocRoot := func(name, line string) result.Root {
		return result.Root{Name: name, Text: "      + script = <<-EOT\n            " + line + "\n        EOT"}
	}
	invokesEcho, _ := loadRecordedRoot(t, "a1", "invoke/terraform")
	invokesRemove := invokesEcho
	invokesRemove.Name = "a2"
	invokesRemove.Text = strings.Replace(invokesEcho.Text, `"echo"`, `"rm"`, 1)
	tests := []struct {
		name     string
		roots    []result.Root
		expected string
	}{
		{
			"IDs are ignored, and the smallest group is first",
			[]result.Root{newTenantRoot(1, "large"), newTenantRoot(2, "huge"), newTenantRoot(3, "large")},
			"[[tenants/t002] [tenants/t001 tenants/t003]]",
		},
		{
			"a root's own name is ignored, but another root's name is not",
			[]result.Root{newUpdateRoot("dev", "prod"), newUpdateRoot("prod", "prod"), newUpdateRoot("test", "test")},
			"[[dev] [prod test]]",
		},
		{
			"identical diffs contain one root's name",
			[]result.Root{newUpdateRoot("web", "web"), newUpdateRoot("db", "web"), newUpdateRoot("cache", "web")},
			"[[web db cache]]",
		},
		{
			"a small number is not a name",
			[]result.Root{newUpdateRoot("n/2", "2"), newUpdateRoot("n/3", "3")},
			"[[n/2] [n/3]]",
		},
		{"action configurations differ", []result.Root{invokesEcho, invokesRemove}, "[[a1] [a2]]"},
		{"heredocs differ", []result.Root{newHeredocRoot("h1", "ls"), newHeredocRoot("h2", "rm")}, "[[h1] [h2]]"},
	}
	for _, test := range tests {
		var namesByGroup [][]string
		for _, group := range groupRoots(test.roots) {
			namesByGroup = append(namesByGroup, group.listNames())
		}
		if actual := fmt.Sprint(namesByGroup); actual != test.expected {
			t.Errorf("%s: groups = %s, expected %s", test.name, actual, test.expected)
		}
	}
}

func TestDriftKeyDependsOnlyOnDifferences(t *testing.T) {
	newDriftReport := func(instanceType string, statuses ...result.RootStatus) result.Report {
		plan := newReport(newTenantRoot(1, instanceType), newTenantRoot(2, instanceType))
		return convertToRunReport(plan, "drift", statuses...)
	}
	originalKey := ComputeDriftKey(newDriftReport("large", result.RootDrifted, result.RootFailed))

	laterRun := newDriftReport("large", result.RootDrifted, result.RootFailed)
	laterRun.Commit = "other"
	laterRun.RunURL = "other"
	laterRun.Roots[0].Digest = "other"
	laterRun.Roots[1].Errors[0].Summary = "request 81"
	laterRun.Roots = append(laterRun.Roots, result.Root{Name: "new", Status: result.RootUnchanged})
	if actual := ComputeDriftKey(laterRun); actual != originalKey {
		t.Errorf("key of a later run with the same drift = %s, expected %s", actual, originalKey)
	}

	for difference, report := range map[string]result.Report{
		"another value":  newDriftReport("huge", result.RootDrifted, result.RootFailed),
		"another status": newDriftReport("large", result.RootOutOfDate, result.RootFailed),
		"no failed root": newDriftReport("large", result.RootDrifted, result.RootUnchanged),
	} {
		if ComputeDriftKey(report) == originalKey {
			t.Errorf("a report with %s has the same key", difference)
		}
	}
}

// Open drift issues store this key. If it changes, an upgrade reports all existing drift as new.
func TestDriftKeyIsStableAcrossReleases(t *testing.T) {
	const expected = "afd85fe5b84a46173cdb04c6"
	report := newReport(
		result.Root{
			Name:   "app",
			Status: result.RootDrifted,
			Counts: changeset.Counts{Update: 1, Delete: 1},
			Changes: []changeset.Change{
				{Address: "a.b", Action: changeset.Update},
				{Address: "a.c", Action: changeset.Delete},
			},
		},
		result.Root{
			Name:   "db",
			Status: result.RootOutOfDate,
			Text:   "  ~ resource {\n        id = 1\n      ~ size = 1 -> 2\n    }",
		},
		result.Root{Name: "dns", Status: result.RootFailed},
	)
	if actual := ComputeDriftKey(report); actual != expected {
		t.Errorf("ComputeDriftKey = %s, expected %s", actual, expected)
	}
}
