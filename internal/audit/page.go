package audit

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/sluice-ci/sluice/internal/textutil"
	"github.com/sluice-ci/sluice/ops/result"
)

// These limits apply only to the pages. The record has every entry.
const (
	maxPageEntries = 1000
	maxRootEntries = 10
)

// page is the data of one page's template.
type page struct {
	Summary
	// File is the page's file name. Its template is that name followed by ".tmpl".
	File    string
	Title   string
	Tiles   []tile
	Filters []filter

	// NewestEntries is set on the audit page.
	NewestEntries []*Entry
	// Roots and UnwatchedProjects are set on the roots page.
	Roots             []rootRow
	UnwatchedProjects []string
}

// tile is a button that shows a count, and sets the page's main filter to Name.
type tile struct {
	Name  string
	Count int
}

// filter is a drop-down list that selects rows by their attribute data-NAME.
type filter struct {
	Name    string
	Choices []string
}

// rootRow is one root on the roots page.
type rootRow struct {
	result.AuditRoot
	Project *result.AuditProject
	// History has the root's newest entries, and OmittedCount is the number of older ones.
	History      []*Entry
	OmittedCount int
}

// renderFiles returns the summary file and both pages, by file name. It reorders entries.
func renderFiles(summary Summary, projects []*Project, entries []*Entry) (map[string][]byte, error) {
	templateSet, err := parseTemplates()
	if err != nil {
		return nil, err
	}
	summaryJSON, err := json.MarshalIndent(summary, "", "  ")
	if err != nil {
		return nil, err
	}
	files := map[string][]byte{SummaryFile: append(summaryJSON, '\n')}
	for _, data := range []page{buildAuditPage(summary, entries), buildRootsPage(summary, projects)} {
		var html bytes.Buffer
		if err := templateSet.ExecuteTemplate(&html, data.File+".tmpl", data); err != nil {
			return nil, err
		}
		files[data.File] = html.Bytes()
	}
	return files, nil
}

// buildAuditPage returns the template data of the page that lists the newest of entries. It sorts entries in place,
// newest first.
func buildAuditPage(summary Summary, entries []*Entry) page {
	slices.Reverse(entries)
	slices.SortStableFunc(entries, func(a, b *Entry) int { return cmp.Compare(b.At, a.At) })
	data := page{Summary: summary, File: AuditPage, Title: "Audit trail"}
	data.NewestEntries = entries[:min(len(entries), maxPageEntries)]
	var projectNames, kinds, people, rootNames []string
	for _, entry := range data.NewestEntries {
		projectNames = append(projectNames, entry.Project)
		people = append(people, listPeople(entry)...)
		rootNames = append(rootNames, entry.Detail.Roots...)
	}
	for _, kind := range slices.Sorted(maps.Keys(summary.Kinds)) {
		kinds = append(kinds, string(kind))
		data.Tiles = append(data.Tiles, tile{string(kind), summary.Kinds[kind]})
	}
	data.Filters = []filter{
		{"project", listDistinctNames(projectNames)},
		{"kind", kinds},
		{"person", listDistinctNames(people)},
		{"root", listDistinctNames(rootNames)},
	}
	return data
}

var (
	// statusesByUrgency is the order of the roots page.
	statusesByUrgency = []string{
		"inspection-required", "failed", Drifted, "waiting", "owed", "removed", "current", "excluded",
	}
	// rareStatuses have a tile and a filter choice only if some root has them.
	rareStatuses = []string{"inspection-required", "removed", "excluded"}
)

// buildRootsPage returns the template data of the page that lists the roots of projects, most urgent status first.
func buildRootsPage(summary Summary, projects []*Project) page {
	data := page{Summary: summary, File: RootsPage, Title: "Root status"}
	for _, project := range projects {
		if project.WatchedAt == "" && len(project.Roots) > 0 {
			data.UnwatchedProjects = append(data.UnwatchedProjects, project.Title())
		}
		data.Roots = append(data.Roots, buildRootRows(project)...)
	}
	slices.SortStableFunc(data.Roots, func(a, b rootRow) int {
		return cmp.Compare(slices.Index(statusesByUrgency, a.Status), slices.Index(statusesByUrgency, b.Status))
	})
	var projectNames, statuses, rootNames []string
	countByStatus := map[string]int{}
	for _, row := range data.Roots {
		projectNames = append(projectNames, row.Project.Name)
		rootNames = append(rootNames, row.Name)
		countByStatus[row.Status]++
	}
	for _, status := range statusesByUrgency {
		if countByStatus[status] > 0 || !slices.Contains(rareStatuses, status) {
			statuses = append(statuses, status)
			data.Tiles = append(data.Tiles, tile{status, countByStatus[status]})
		}
	}
	data.Filters = []filter{
		{"project", listDistinctNames(projectNames)},
		{"status", statuses},
		{"root", listDistinctNames(rootNames)},
	}
	return data
}

// buildRootRows returns a row for each root of project, with the newest audit entries of the root's state.
func buildRootRows(project *Project) []rootRow {
	historyByState := map[string][]*Entry{}
	hasLaterEntry := map[string]bool{}
	for _, entry := range slices.Backward(project.entries) {
		isStart := entry.Kind == ApplyStarted || entry.Kind == AdoptionStarted
		for _, state := range entry.states {
			// Hide an entry that adds only the state's version. Also hide the start of an apply or an adoption once the
			// state has a later entry.
			isHidden := entry.Result == resultStateVersion || isStart && hasLaterEntry[state]
			if !isHidden {
				historyByState[state] = append(historyByState[state], &entry.Entry)
			}
			hasLaterEntry[state] = true
		}
	}
	rows := make([]rootRow, len(project.Roots))
	for i, root := range project.Roots {
		history := historyByState[root.State]
		shownCount := min(len(history), maxRootEntries)
		rows[i] = rootRow{root, &project.AuditProject, history[:shownCount], len(history) - shownCount}
	}
	return rows
}

// listPeople returns everyone who decided, started or approved the operation of entry.
func listPeople(entry *Entry) []string {
	return listDistinctNames(append([]string{string(entry.Who), entry.Detail.StartedBy}, entry.Detail.Approvers...))
}

// listDistinctNames returns the non-empty names, sorted and without duplicates.
func listDistinctNames(names []string) []string {
	return slices.DeleteFunc(textutil.SortUnique(names), func(name string) bool { return name == "" })
}
