package ledger

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	"github.com/sluice-ci/sluice/internal/git"
)

// CommitHistory lists every line that any commit of [Branch] added or removed.
type CommitHistory struct {
	// Tip is empty if origin has no ledger.
	Tip     string
	Commits map[string]bool
	// Events are in commit order.
	Events []Event
	// Current holds the valid lines at Tip, and ParseErrors describes the invalid ones.
	Current     *Ledger
	ParseErrors []string
}

// Event is the change that one commit made to one line.
type Event struct {
	*Line
	Revision *git.Revision
	Path     string
	Change   Change
}

// Change is the type of an [Event].
type Change string

// A line is written once, and may then be removed and restored any number of times.
const (
	Written  Change = "written"
	Removed  Change = "removed"
	Restored Change = "restored"
)

// Line is a ledger line, identified by its content and not by its file or position.
type Line struct {
	// Key is the hash of the line's canonical JSON, so white space, escapes and field order do not affect it.
	Key    [sha256.Size]byte
	Record *Record
	// Err is the parse error, which blocks every apply. Record then has only the fields that could be decoded.
	Err error
	// Number is the line number in its file. It is set only with Err.
	Number int

	isWritten, isRemoved bool
}

// ReadCommitHistory fetches the whole history of [Branch], and returns every change that a commit made to a ledger
// line. It ignores commit messages. An invalid line is not an error: if it is still in the ledger, it is listed in
// [CommitHistory.ParseErrors].
func ReadCommitHistory(ctx context.Context, repo *git.Repo) (*CommitHistory, error) {
	tip, err := repo.FetchHistory(ctx, Branch)
	var revisions []*git.Revision
	if err == nil && tip != "" {
		revisions, err = repo.ListRevisions(ctx, tip, isPartPath)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the history of %s: %w", Branch, err)
	}
	history := &CommitHistory{Tip: tip, Commits: make(map[string]bool, len(revisions)), Current: New()}
	knownLines := lineSet{}
	for _, revision := range revisions {
		history.Commits[revision.Commit] = true
		history.Events = append(history.Events, knownLines.listEvents(revision)...)
	}
	for _, event := range history.Events {
		if event.Change != Written || event.isRemoved {
			continue
		}
		if event.Err == nil {
			history.Current.addRecord(event.Record)
			continue
		}
		history.ParseErrors = append(history.ParseErrors, fmt.Sprintf("%s:%d, as of commit %s: %v",
			event.Path, event.Number, git.AbbreviateCommit(event.Revision.Commit), event.Err))
	}
	return history, nil
}

// lineSet holds the first occurrence of each line, by [Line.Key].
type lineSet map[[sha256.Size]byte]*Line

// listEvents returns an event for each line that revision removed, wrote or restored, and updates the flags of those
// lines in s. It compares all the commit's files together, so a line that was only reformatted or moved to another file
// has no event.
func (s lineSet) listEvents(revision *git.Revision) []Event {
	var removals []Event
	additionsByFile := make([][]Event, len(revision.Edits))
	isInOldFiles, isInNewFiles := map[*Line]bool{}, map[*Line]bool{}
	for i, edit := range revision.Edits {
		for _, line := range s.parseLines(edit.Old, edit.CommonPrefixLength) {
			removals = append(removals, Event{line, revision, edit.Path, Removed})
			isInOldFiles[line] = true
		}
		for _, line := range s.parseLines(edit.New, edit.CommonPrefixLength) {
			additionsByFile[i] = append(additionsByFile[i], Event{line, revision, edit.Path, Written})
			isInNewFiles[line] = true
		}
	}
	var events []Event
	for _, event := range removals {
		if !isInNewFiles[event.Line] && !event.isRemoved {
			event.isRemoved = true
			events = append(events, event)
		}
	}
	for _, event := range sortAdditions(additionsByFile) {
		switch {
		case !event.isWritten:
			event.isWritten = true
			events = append(events, event)
		case event.isRemoved && !isInOldFiles[event.Line]:
			event.isRemoved = false
			event.Change = Restored
			events = append(events, event)
		}
	}
	return events
}

// sortAdditions merges the lines that one commit adds to several files into one list. Like [mergeFiles], it orders them
// by sequence number.
func sortAdditions(additionsByFile [][]Event) []Event {
	if len(additionsByFile) < 2 {
		return slices.Concat(additionsByFile...)
	}
	return interleaveBySeq(additionsByFile, func(event Event) int { return event.Record.Seq })
}

// parseLines parses the lines of file that start at or after the byte offset, and adds the new ones to s. For a line
// that s already has, the result holds the existing *Line. For a file that is too large to read, it returns one
// placeholder line whose Err is [git.ErrTooLarge].
func (s lineSet) parseLines(file git.FileVersion, offset int) []*Line {
	if file.TooLarge {
		placeholder := &Line{Key: sha256.Sum256([]byte(file.ID)), Record: new(Record), Err: git.ErrTooLarge, Number: 1}
		return []*Line{s.internLine(placeholder)}
	}
	countSkippedLines := sync.OnceValue(func() int { return bytes.Count(file.Content[:offset], []byte("\n")) })
	var lines []*Line
	for lineNumber, text := range SplitLines(file.Content[offset:]) {
		record, err := parseLine(text)
		line := &Line{Record: record, Err: err}
		if err == nil {
			text = canonicalizeJSON(text)
		} else {
			line.Number = countSkippedLines() + lineNumber
		}
		line.Key = sha256.Sum256(text)
		lines = append(lines, s.internLine(line))
	}
	return lines
}

// internLine returns the line in s that has the same Key as line. If there is none, it adds line to s and returns line.
func (s lineSet) internLine(line *Line) *Line {
	if first := s[line.Key]; first != nil {
		return first
	}
	s[line.Key] = line
	return line
}

// canonicalizeJSON re-encodes valid JSON with sorted keys and no white space. It decodes into a generic value instead
// of a [Record], because audit IDs are derived from the output, and must not change when a release changes the fields
// of Record.
func canonicalizeJSON(text []byte) []byte {
	var value any
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	_ = decoder.Decode(&value) // The caller has parsed text already.
	canonical, _ := json.Marshal(value)
	return canonical
}
