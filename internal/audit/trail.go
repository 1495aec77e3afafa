package audit

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/sluice-ci/sluice/ops/result"
)

// The files of a [Trail].
const (
	RecordFile  = "audit.jsonl"
	SummaryFile = "audit.json"
	AuditPage   = "audit.html"
	RootsPage   = "estate.html"
)

// Store is a directory or a bucket that holds a [Trail].
type Store interface {
	// Get returns nil for a file that does not exist.
	Get(ctx context.Context, name string) ([]byte, error)
	GetSize(ctx context.Context, name string) (int64, error)
	Put(ctx context.Context, name string, content []byte) error
	// Update replaces the file atomically with the result of modify, or writes nothing if that is nil. It may call
	// modify again after a conflict with a concurrent Update.
	Update(ctx context.Context, name string, modify func(current []byte) ([]byte, error)) error
	// GetLocation returns the path or URL of the file.
	GetLocation(name string) string
}

// Summary is the content of audit.json.
type Summary struct {
	Schema      string `json:"schema"`
	GeneratedAt Time   `json:"generated_at"`
	// Entries is the number of entries in the record.
	Entries int `json:"entries"`
	// Added is the number of entries that the last run appended.
	Added int `json:"added"`
	// Kinds is the number of entries of each kind.
	Kinds    map[Kind]int           `json:"kinds"`
	Projects []*result.AuditProject `json:"projects"`
}

// Trail is the audit record in one store, with its summary and pages.
type Trail struct {
	store  Store
	record *auditRecord
	// knownCommits holds, by project name, the ledger commits that the store referred to when it was opened.
	knownCommits map[string]map[string]bool
}

// Open reads the trail in store. It must be called before the ledgers are read. Otherwise a concurrent audit could add
// entries for commits that are newer than the ledgers that were read, and those ledgers would appear to have been
// rewritten.
func Open(ctx context.Context, store Store) (*Trail, error) {
	recordContent, err := store.Get(ctx, RecordFile)
	if err != nil {
		return nil, err
	}
	summaryContent, err := store.Get(ctx, SummaryFile)
	if err != nil {
		return nil, err
	}
	trail := &Trail{store: store, record: parseRecord(recordContent), knownCommits: map[string]map[string]bool{}}
	for _, entry := range listEntries(trail.record.lines) {
		trail.addKnownCommit(entry.Project, entry.Evidence.Commit)
	}
	// Also add the ledger tips that the summary lists. An invalid summary is ignored, because it would add only commits
	// that produced no entry, and it is about to be replaced.
	var summary Summary
	_ = json.Unmarshal(summaryContent, &summary)
	for _, project := range summary.Projects {
		if project != nil && project.Tip != "" {
			trail.addKnownCommit(project.Name, project.Tip)
		}
	}
	return trail, nil
}

// GetLocation returns the path or URL of the named file in t's store.
func (t *Trail) GetLocation(name string) string { return t.store.GetLocation(name) }

func (t *Trail) addKnownCommit(projectName, commit string) {
	if t.knownCommits[projectName] == nil {
		t.knownCommits[projectName] = map[string]bool{}
	}
	t.knownCommits[projectName][commit] = true
}

// listMissingCommits returns, sorted, the ledger commits that an earlier audit read but that are no longer in the
// ledger history of project. It returns nil if the ledger of project could not be read.
func (t *Trail) listMissingCommits(project *Project) []string {
	if project.commits == nil {
		return nil
	}
	var missing []string
	for commit := range t.knownCommits[project.Name] {
		if !project.commits[commit] {
			missing = append(missing, commit)
		}
	}
	slices.Sort(missing)
	return missing
}

// Summarize returns the summary of the current record. Its Projects correspond to projects by index.
func (t *Trail) Summarize(projects []*Project) Summary {
	summary := Summary{
		Schema:      SummarySchema,
		GeneratedAt: FormatTime(time.Now()),
		Kinds:       map[Kind]int{},
		Projects:    make([]*result.AuditProject, len(projects)),
	}
	entryCountByProject := map[string]int{}
	for _, entry := range listEntries(t.record.lines) {
		summary.Entries++
		summary.Kinds[entry.Kind]++
		entryCountByProject[entry.Project]++
	}
	for i, project := range projects {
		summarized := project.AuditProject
		summarized.Entries = entryCountByProject[project.Name]
		if len(t.listMissingCommits(project)) > 0 {
			summarized.Ledger = result.AuditLedgerRewritten
		}
		summary.Projects[i] = &summarized
	}
	return summary
}

// Extend appends the entries that the record lacks, and writes the summary and the pages. It returns the summary and
// the appended entries. If source is not nil, the entries of that trail are appended first, followed by the entries of
// projects.
func (t *Trail) Extend(ctx context.Context, projects []*Project, source *Trail) (Summary, []*Entry, error) {
	var candidates []recordLine
	if source != nil {
		candidates = slices.Clip(source.record.lines)
	}
	for _, entry := range mergeEntries(projects) {
		candidates = append(candidates, recordLine{entry: entry})
	}
	var extended *auditRecord
	var added []recordLine
	err := t.store.Update(ctx, RecordFile, func(current []byte) ([]byte, error) {
		if !bytes.Equal(current, t.record.content) {
			t.record = parseRecord(current)
		}
		extended, added = t.record.appendMissing(candidates)
		switch {
		case len(added) > 0:
			return extended.content, nil
		case current == nil:
			// Create the file on the first audit, even if there are no entries.
			return []byte{}, nil
		}
		return nil, nil
	})
	if err != nil {
		return Summary{}, nil, err
	}
	t.record = extended
	summary, err := t.writeDerivedFiles(ctx, projects, len(added))
	return summary, listEntries(added), err
}

// writeDerivedFiles writes the summary and the pages. If a concurrent audit has extended the record in the meantime, it
// rereads the record and writes the files again, so that they show every entry.
func (t *Trail) writeDerivedFiles(ctx context.Context, projects []*Project, addedCount int) (Summary, error) {
	for {
		summary := t.Summarize(projects)
		summary.Added = addedCount
		files, err := renderFiles(summary, projects, listEntries(t.record.lines))
		if err != nil {
			return summary, err
		}
		for _, name := range []string{AuditPage, RootsPage, SummaryFile} {
			if err := t.store.Put(ctx, name, files[name]); err != nil {
				return summary, err
			}
		}
		recordSize, err := t.store.GetSize(ctx, RecordFile)
		if err != nil || recordSize <= int64(len(t.record.content)) {
			return summary, err
		}
		content, err := t.store.Get(ctx, RecordFile)
		if err != nil {
			return summary, err
		}
		t.record = parseRecord(content)
	}
}
