package ledger

import (
	"bytes"
	"cmp"
	"fmt"
	"iter"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/internal/textutil"
)

// Dir is the directory of the ledger's files on [Branch].
const Dir = "_gates"

// maxPartSize is the size at which an Op's records continue in a new file. Git hashes the whole file at each commit, so
// with a single growing file the time to clone would grow quadratically with the number of records.
const maxPartSize = 64 << 10

// partFile is one of the files that hold an Op's records.
type partFile struct {
	// blobID is "" for a file that this process has written.
	blobID string
	size   int
	// content is nil for a file that was already full when it was read, because nothing is appended to it.
	content []byte
	records []*Record
}

// isPartPath reports whether filePath, a path on [Branch], is a file of ledger records.
func isPartPath(filePath string) bool {
	return strings.HasPrefix(filePath, Dir+"/") && path.Ext(filePath) == ".jsonl"
}

// formatPartPath returns the path of the record file of op with partNumber, which starts at 1.
func formatPartPath(op string, partNumber int) string {
	if partNumber == 1 {
		return fmt.Sprintf("%s/%s.jsonl", Dir, op)
	}
	return fmt.Sprintf("%s/%s.%d.jsonl", Dir, op, partNumber)
}

// findAppendPath returns the path of the file to which the next record of op is appended. That is the Op's last file in
// files, or a new file if the last one has reached maxPartSize.
func findAppendPath(files map[string]partFile, op string) string {
	for partNumber := 1; ; partNumber++ {
		partPath := formatPartPath(op, partNumber)
		_, hasNextPart := files[formatPartPath(op, partNumber+1)]
		if !hasNextPart && files[partPath].size < maxPartSize {
			return partPath
		}
	}
}

// appendRecord returns a copy of f that ends with the line of record.
func (f partFile) appendRecord(record *Record) (partFile, error) {
	line, err := record.MarshalJSON()
	if err != nil {
		return f, err
	}
	if len(line) > maxLineSize {
		return f, fmt.Errorf("a %s record would be larger than %d MiB; split the roots over several Ops",
			record.Kind, maxLineSize>>20)
	}
	var separator []byte
	if len(f.content) > 0 && !bytes.HasSuffix(f.content, []byte("\n")) {
		separator = []byte("\n")
	}
	content := slices.Concat(f.content, separator, line, []byte("\n"))
	return partFile{size: len(content), content: content, records: append(slices.Clip(f.records), record)}, nil
}

// parsePartFile parses content as a file of records, and fails at the first invalid line. filePath is used only in
// errors.
func parsePartFile(filePath string, content []byte) (partFile, error) {
	file := partFile{size: len(content), content: content}
	for lineNumber, text := range SplitLines(content) {
		record, err := parseLine(text)
		if err != nil {
			return file, newReadError(fmt.Sprintf("%s:%d", filePath, lineNumber), err)
		}
		file.records = append(file.records, record)
	}
	return file, nil
}

func newReadError(location string, err error) error {
	return fmt.Errorf("the ledger cannot be read: %s on the branch %s: %w", location, Branch, err)
}

// SplitLines yields the number and the trimmed text of each non-blank line of a JSON Lines file. It accepts the line
// breaks and the byte-order mark that an editor may add when a person edits the file.
func SplitLines(content []byte) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		lineNumber := 0
		for text := range bytes.Lines(content) {
			lineNumber++
			if lineNumber == 1 {
				if decoded, err := textutil.DecodeText(text); err == nil {
					text = decoded
				}
			}
			text = bytes.TrimSpace(text)
			if len(text) > 0 && !yield(lineNumber, text) {
				return
			}
		}
	}
}

// mergeFiles returns the ledger of all the records in files.
func mergeFiles(files map[string]partFile) *Ledger {
	var recordsByFile [][]*Record
	for _, filePath := range slices.Sorted(maps.Keys(files)) {
		recordsByFile = append(recordsByFile, files[filePath].records)
	}
	return New(interleaveBySeq(recordsByFile, func(record *Record) int { return record.Seq })...)
}

// interleaveBySeq merges the lines of several files into one list, ordered by the sequence number that getSeq returns.
// It never reorders the lines of one file: a manually written line whose sequence number is missing or too low stays
// after the line that precedes it.
func interleaveBySeq[T any](linesByFile [][]T, getSeq func(T) int) []T {
	type sortableLine struct {
		line         T
		effectiveSeq int
	}
	var sortable []sortableLine
	for _, lines := range linesByFile {
		effectiveSeq := 0
		for _, line := range lines {
			effectiveSeq = max(effectiveSeq, getSeq(line))
			sortable = append(sortable, sortableLine{line, effectiveSeq})
		}
	}
	slices.SortStableFunc(sortable, func(a, b sortableLine) int { return cmp.Compare(a.effectiveSeq, b.effectiveSeq) })
	merged := make([]T, len(sortable))
	for i := range sortable {
		merged[i] = sortable[i].line
	}
	return merged
}
