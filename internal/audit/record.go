package audit

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"

	"github.com/sluice-ci/sluice/internal/ledger"
)

// auditRecord is the parsed content of [RecordFile]. Existing lines are never modified, even invalid ones.
type auditRecord struct {
	content  []byte
	lines    []recordLine
	entryIDs map[string]bool
}

// recordLine is one non-blank line of an [auditRecord].
type recordLine struct {
	// entry is nil if the line is not a valid entry.
	entry  *Entry
	number int
	// text is nil for a derived entry that has not been encoded yet.
	text []byte
}

// parseRecord parses content, which has one JSON entry on each line. An invalid line is kept, with a nil entry.
func parseRecord(content []byte) *auditRecord {
	record := &auditRecord{content: content, entryIDs: map[string]bool{}}
	for number, text := range ledger.SplitLines(content) {
		line := recordLine{number: number, text: text}
		entry := new(Entry)
		if err := json.Unmarshal(text, entry); err == nil && entry.ID != "" {
			line.entry = entry
			record.entryIDs[entry.ID] = true
		}
		record.lines = append(record.lines, line)
	}
	return record
}

func listEntries(lines []recordLine) []*Entry {
	entries := make([]*Entry, 0, len(lines))
	for _, line := range lines {
		if line.entry != nil {
			entries = append(entries, line.entry)
		}
	}
	return entries
}

// appendMissing returns a copy of r that is extended with each of candidates whose entry ID is not yet in r. added
// holds the lines that were appended. Candidates that are not valid entries are skipped.
func (r *auditRecord) appendMissing(candidates []recordLine) (extended *auditRecord, added []recordLine) {
	content := slices.Clip(r.content)
	entryIDs := maps.Clone(r.entryIDs)
	for _, line := range candidates {
		if line.entry == nil || entryIDs[line.entry.ID] {
			continue
		}
		if line.text == nil {
			line.text = encodeEntry(line.entry)
		}
		if len(content) > 0 && !bytes.HasSuffix(content, []byte("\n")) {
			content = append(content, '\n')
		}
		content = append(append(content, line.text...), '\n')
		entryIDs[line.entry.ID] = true
		added = append(added, line)
	}
	return &auditRecord{content: content, lines: slices.Concat(r.lines, added), entryIDs: entryIDs}, added
}
