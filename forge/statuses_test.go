package forge_test

import (
	"strings"

	"github.com/sluice-ci/sluice/forge"
)

func (f fixture) setStatus(commit string, status forge.Status) {
	f.Helper()
	f.requireNoError(f.client.SetStatus(f.Context(), commit, status))
}

func (f fixture) testStatuses() {
	commit := f.pushEmptyCommit()
	f.setStatus(commit, forge.Status{Context: "other", State: forge.Success, Description: strings.Repeat("é", 300)})
	truncated := strings.Repeat("é", forge.DescriptionLimit-1) + "…"
	f.expectEqual("long description", f.ListStatuses(commit, "other")[0].Description, truncated)

	const name, runURL = "sluice/apply", "https://ci.example.invalid/1"
	setAndReadStatus := func(state forge.State, description string) forge.Status {
		status := forge.Status{Context: name, State: state, Description: description, URL: runURL}
		f.setStatus(commit, status)
		history := f.requireValue(f.client.ListStatuses(f.Context(), commit, name))
		newest := history[len(history)-1]
		status.CreatedAt = newest.CreatedAt
		f.expectEqual("newest status", newest, status)
		f.expectRecent("CreatedAt of a status", newest.CreatedAt)
		return newest
	}
	setAndReadStatus(forge.Pending, "wave 1 waits")
	setAndReadStatus(forge.Pending, "wave 1 waits")
	pending := setAndReadStatus(forge.Pending, "wave 2 waits")
	f.AdvanceClock()
	applied := setAndReadStatus(forge.Success, "applied")
	f.expectEqual("a replacement has a later CreatedAt", applied.CreatedAt.After(pending.CreatedAt), true)
	failed := setAndReadStatus(forge.Failure, "failed")
	history := f.ListStatuses(commit, name)
	f.expectEqual("last two statuses", history[len(history)-2:], []forge.Status{applied, failed})

	unused := f.requireValue(f.client.ListStatuses(f.Context(), commit, "unused"))
	f.expectEqual("statuses of an unused context", unused, []forge.Status{})
	err := f.NewClient(f.Reader).SetStatus(f.Context(), commit, applied)
	f.expectErrorIs("SetStatus by Reader", err, forge.ErrForbidden)
}

func (f fixture) testLatestChecks() {
	commit := f.pushEmptyCommit()
	f.setStatus(commit, forge.Status{Context: "apply/a", State: forge.Failure})
	f.setStatus(commit, forge.Status{Context: "apply/a", State: forge.Success})
	f.setStatus(commit, forge.Status{Context: "apply/b", State: forge.Pending})
	f.FinishJob(commit, "apply/c", forge.Success)
	f.FinishJob(commit, "apply/c", forge.Failure)
	checks := f.requireValue(f.client.GetLatestChecks(f.Context(), commit))
	for name, expected := range map[string]forge.State{
		"apply/a": forge.Success, "apply/b": forge.Pending, "apply/c": forge.Failure, "apply/d": "",
	} {
		f.expectEqual("state of "+name, checks[name].State, expected)
	}
	f.expectRecent("CreatedAt of a status", checks["apply/a"].CreatedAt)
	f.expectRecent("CreatedAt of a job", checks["apply/c"].CreatedAt)
}
