package report

import (
	"crypto/sha256"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/ops/result"
)

// ComputeDriftKey returns a hash of what a watch found. The same differences in the same roots give the same key for
// every run and commit. The key is stored in the drift issue, and a different key is reported as new drift, so its
// inputs must not change between releases.
func ComputeDriftKey(report result.Report) string {
	const keyBytes = 12
	var entries []string
	for _, root := range applyDetailLevel(report).Roots {
		if !root.HasFinding() {
			continue
		}
		// Hash only the fields that are the same in every run. root.Errors can contain request IDs and times, and
		// root.Note can name commits.
		stableFields := result.Root{Status: root.Status, Counts: root.Counts, Changes: root.Changes, Text: root.Text}
		entries = append(entries, root.Name+"\x00"+computeExactFingerprint(&stableFields))
		// A check's message is excluded because it can change daily, as with the number of days until an expiry.
		for _, check := range root.FailedChecks {
			entries = append(entries, root.Name+"\x00"+check.Address+"\x00"+formatPosition(check))
		}
	}
	slices.Sort(entries)
	sum := sha256.Sum256([]byte(strings.Join(entries, "")))
	return fmt.Sprintf("%x", sum[:keyBytes])
}

// computeFingerprint returns a hash of the fields of root that a report shows once for a whole group, so that roots
// with equal fingerprints can be grouped. It applies normalize to each text before hashing it. The fingerprint is an
// input of [ComputeDriftKey].
func computeFingerprint(root *result.Root, normalize func(string) string) string {
	hash := sha256.New()
	hashTexts := func(texts ...string) {
		for _, text := range texts {
			_, _ = io.WriteString(hash, normalize(text)+"\x00") // Writing to a hash never fails.
		}
	}
	flagsAndLengths := []any{root.IsReplanned, root.UsesMockOutputs, len(root.Changes), len(root.Errors)}
	fmt.Fprint(hash, root.Status, flagsAndLengths, root.Counts.String())
	hashTexts(root.Note)
	hashTexts(root.Unstable...)
	for _, change := range root.Changes {
		hashTexts(string(change.Action), change.Address, change.From, change.Reason)
	}
	for _, diagnostic := range root.Errors {
		hashTexts(diagnostic.FormatMessage(), formatPosition(diagnostic))
	}
	for line := range listSignificantLines(root.Text) {
		hashTexts(line)
	}
	return string(hash.Sum(nil))
}

// computeExactFingerprint is [computeFingerprint] without normalization.
func computeExactFingerprint(root *result.Root) string {
	return computeFingerprint(root, func(text string) string { return text })
}

// newNameNormalizer returns a function that removes rootName from a text, so that the diffs of roots such as dev/app
// and prod/app compare equal. The function replaces each segment of rootName with a placeholder, wherever the segment
// is a whole word. The placeholder depends only on the segment's index from the end of rootName.
func newNameNormalizer(rootName string) func(string) string {
	segments := strings.FieldsFunc(rootName, func(char rune) bool { return char == '/' || char == '@' })
	slices.Reverse(segments)
	return func(text string) string {
		for i, segment := range segments {
			// Do not replace a number of one or two digits, because in a diff it is more likely to be a size than a
			// part of rootName.
			isSmallNumber := len(segment) <= 2 && isAllDigits(segment)
			if !isSmallNumber && strings.Contains(text, segment) {
				placeholder := "\x01" + strings.Repeat("\x02", i)
				text = replaceWholeWord(text, segment, placeholder)
			}
		}
		return text
	}
}

// replaceWholeWord replaces each occurrence of word in text that is not adjacent to an ASCII letter or digit.
func replaceWholeWord(text, word, replacement string) string {
	var output strings.Builder
	offset := 0
	for {
		index := strings.Index(text[offset:], word)
		if index < 0 {
			return output.String() + text[offset:]
		}
		start := offset + index
		end := start + len(word)
		output.WriteString(text[offset:start])
		if isAlphanumericAt(text, start-1) || isAlphanumericAt(text, end) {
			output.WriteString(word)
		} else {
			output.WriteString(replacement)
		}
		offset = end
	}
}

// isAlphanumericAt reports whether index is within text, and text[index] is an ASCII letter or digit.
func isAlphanumericAt(text string, index int) bool {
	if index < 0 || index >= len(text) {
		return false
	}
	char := text[index]
	return '0' <= char && char <= '9' || 'a' <= char && char <= 'z' || 'A' <= char && char <= 'Z'
}
