package audit

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/internal/textutil"
	"github.com/sluice-ci/sluice/ops/result"
)

// Drifted is the status of a root that needs no apply, but differed from its configuration at the last watch.
const Drifted = "drifted"

// Project is an audited project and the entries derived from its ledger.
type Project struct {
	result.AuditProject

	// commits is the set of the ledger's commits. It is nil if the ledger could not be read.
	commits map[string]bool
	entries []*derivedEntry
}

// NewProject returns an empty [Project] for the directory dir of the repository name. Its ledger is marked as
// unreadable until [Project.DeriveEntries] is called.
func NewProject(name, dir string) *Project {
	if dir == "." {
		dir = ""
	}
	return &Project{AuditProject: result.AuditProject{
		Name: name, Dir: dir, Ledger: result.AuditLedgerUnreadable, Roots: []result.AuditRoot{},
	}}
}

// DeriveEntries sets the entries and the ledger status of p from history. Appending a commit ID to commitURLPrefix
// gives the URL of that commit's web page. commitURLPrefix is "" if the repository has no such pages.
func (p *Project) DeriveEntries(history *ledger.CommitHistory, commitURLPrefix string) {
	p.Tip = history.Tip
	p.commits = history.Commits
	p.entries = deriveEntries(p.Name, commitURLPrefix, history.Events)
	switch {
	case history.Tip == "":
		p.Ledger = result.AuditLedgerAbsent
	case len(history.ParseErrors) > 0:
		p.Ledger = result.AuditLedgerDamaged
		p.Errors = append(p.Errors, fmt.Sprintf("every apply is blocked, because the ledger has %s: %s",
			textutil.FormatCount(len(history.ParseErrors), "unreadable line"), history.ParseErrors[0]))
	default:
		p.Ledger = result.AuditLedgerRead
	}
}

// AreComplete reports whether all projects were read without error.
func AreComplete(projects []*Project) bool {
	return !slices.ContainsFunc(projects, func(project *Project) bool { return len(project.Errors) > 0 })
}

// mergeEntries orders the entries of all projects by time. It never reorders the entries of one project, even if their
// timestamps are out of order because the machines that wrote them had different clocks.
func mergeEntries(projects []*Project) []*Entry {
	var merged []*Entry
	effectiveTimes := map[*Entry]Time{}
	for _, project := range projects {
		var latest Time
		for _, derived := range project.entries {
			latest = max(latest, derived.At)
			effectiveTimes[&derived.Entry] = latest
			merged = append(merged, &derived.Entry)
		}
	}
	slices.SortStableFunc(merged, func(a, b *Entry) int { return cmp.Compare(effectiveTimes[a], effectiveTimes[b]) })
	return merged
}
