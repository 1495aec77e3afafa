package redact

import (
	"math/bits"
	"strings"
	"unicode/utf8"
)

const (
	// minSubstringLength is the length of the shortest form (one representation of a secret) that is matched even
	// inside a word. A shorter form is matched only as a whole word.
	minSubstringLength = 6
	// maxChunkLength is the length of the chunks into which a longer form is split. That bounds the work for each byte
	// of text, and masks most of a secret that was printed only in part.
	maxChunkLength = 63
	// filterHashBits is the base-2 logarithm of the number of bits in [substringIndex.prefixFilter].
	filterHashBits = 19
)

// lengthSet is a bit set of string lengths: bit n is set if the set contains the length n.
type lengthSet uint64

// substringIndex searches text for many strings at once. Engines wrap and indent their output, so it treats all runs
// of whitespace as equal.
type substringIndex struct {
	chunks map[string]struct{}
	// lengthsByPrefix has the lengths of the chunks that start with each prefix of minSubstringLength bytes.
	lengthsByPrefix map[string]lengthSet
	// shortLengths has the lengths of the chunks that are shorter than minSubstringLength.
	shortLengths lengthSet
	// prefixFilter is a Bloom filter over the keys of lengthsByPrefix. It saves a map lookup for most bytes of text.
	prefixFilter []uint64
}

// locateFilterBit hashes the first minSubstringLength bytes of text to one bit of x.prefixFilter. It returns a pointer
// to the element that contains the bit, and the bit's mask.
func (x *substringIndex) locateFilterBit(text string) (word *uint64, bit uint64) {
	const fibonacciMultiplier = 0x9e3779b97f4a7c15
	var prefix uint64
	for i := range minSubstringLength {
		prefix = prefix<<8 | uint64(text[i])
	}
	hash := prefix * fibonacciMultiplier >> (64 - filterHashBits)
	return &x.prefixFilter[hash/64], 1 << (hash % 64)
}

// addForm adds form, which is one representation of a secret, to the index. It splits a long form into chunks, and
// skips a form that is trivial according to [isTrivial].
func (x *substringIndex) addForm(form string) {
	form = strings.Trim(collapseWhitespace(form), " ")
	if isTrivial(form) {
		return
	}
	if x.chunks == nil {
		x.chunks = map[string]struct{}{}
		x.lengthsByPrefix = map[string]lengthSet{}
		x.prefixFilter = make([]uint64, 1<<filterHashBits/64)
	}
	length := min(len(form), maxChunkLength)
	for offset := 0; offset < len(form); offset += length {
		// The last chunk overlaps the one before it, so that all have the same length.
		start := min(offset, len(form)-length)
		x.addChunk(form[start : start+length])
	}
}

// addChunk adds chunk, which has at most maxChunkLength bytes, to the index and to its length tables.
func (x *substringIndex) addChunk(chunk string) {
	x.chunks[chunk] = struct{}{}
	if len(chunk) < minSubstringLength {
		x.shortLengths |= 1 << len(chunk)
		return
	}
	x.lengthsByPrefix[chunk[:minSubstringLength]] |= 1 << len(chunk)
	word, bit := x.locateFilterBit(chunk)
	*word |= bit
}

// findSpans returns the spans of text that match any chunk in the index, in order and without overlaps.
func (x *substringIndex) findSpans(text string) []span {
	if x.chunks == nil {
		return nil
	}
	collapsed := collapseWhitespace(text)
	var spans []span
	for start := range len(collapsed) {
		end := start + x.findLongestMatch(collapsed, start)
		if last := len(spans) - 1; last >= 0 && start <= spans[last].end {
			spans[last].end = max(spans[last].end, end)
		} else if end > start {
			spans = append(spans, span{start, end})
		}
	}
	return mapToOriginalOffsets(spans, text)
}

// findLongestMatch returns the length of the longest chunk that starts at text[start], or 0 if there is none.
func (x *substringIndex) findLongestMatch(text string, start int) int {
	var candidates lengthSet
	if start+minSubstringLength <= len(text) {
		if word, bit := x.locateFilterBit(text[start:]); *word&bit != 0 {
			candidates = x.lengthsByPrefix[text[start:start+minSubstringLength]]
		}
	}
	if x.shortLengths != 0 && isWordBoundary(text, start) {
		candidates |= x.shortLengths
	}
	for candidates != 0 {
		length := bits.Len64(uint64(candidates)) - 1
		candidates &^= 1 << length
		end := start + length
		if end > len(text) || length < minSubstringLength && !isWordBoundary(text, end) {
			continue
		}
		if _, ok := x.chunks[text[start:end]]; ok {
			return length
		}
	}
	return 0
}

// isWordBoundary reports whether offset is not inside a word of text, that is, whether text[offset-1] and text[offset]
// do not belong to the same word.
func isWordBoundary(text string, offset int) bool {
	if offset == 0 || offset == len(text) || !isWordByte(text[offset-1]) || !isWordByte(text[offset]) {
		return true
	}
	// An escape sequence such as \n or %3A also ends a word.
	return offset >= 2 && text[offset-2] == '\\' || offset >= 3 && text[offset-3] == '%'
}

// isWordByte reports whether char is a letter, a digit, an underscore or a byte of a non-ASCII character.
func isWordByte(char byte) bool {
	lower := char | 0x20
	return '0' <= char && char <= '9' || 'a' <= lower && lower <= 'z' || char == '_' || char >= utf8.RuneSelf
}

func isWhitespace(char byte) bool { return char == ' ' || char == '\n' || char == '\t' || char == '\r' }

// isTrivial reports whether text is only whitespace and a little punctuation, such as "},", which reveals nothing.
func isTrivial(text string) bool {
	const maxTrivialLength = 3
	text = strings.TrimSpace(text)
	for i := range len(text) {
		if isWordByte(text[i]) {
			return false
		}
	}
	return len(text) <= maxTrivialLength
}

// collapseWhitespace replaces each run of whitespace with one space.
func collapseWhitespace(text string) string {
	if !strings.ContainsAny(text, "\n\t\r") && !strings.Contains(text, "  ") {
		return text
	}
	var collapsed strings.Builder
	collapsed.Grow(len(text))
	for i := range len(text) {
		if !isWhitespace(text[i]) {
			collapsed.WriteByte(text[i])
		} else if i == 0 || !isWhitespace(text[i-1]) {
			collapsed.WriteByte(' ')
		}
	}
	return collapsed.String()
}

// mapToOriginalOffsets converts spans, which are sorted and have offsets into collapseWhitespace(text), to offsets into
// text. It widens each span to whole UTF-8 sequences. It modifies spans in place, and returns it.
func mapToOriginalOffsets(spans []span, text string) []span {
	offset, collapsedOffset := 0, 0
	advanceTo := func(target int) int {
		for ; collapsedOffset < target; collapsedOffset++ {
			offset++
			for offset < len(text) && isWhitespace(text[offset-1]) && isWhitespace(text[offset]) {
				offset++
			}
		}
		return offset
	}
	for i := range spans {
		start, end := advanceTo(spans[i].start), advanceTo(spans[i].end)
		for step := 1; step < utf8.UTFMax && start > 0 && !utf8.RuneStart(text[start]); step++ {
			start--
		}
		for step := 1; step < utf8.UTFMax && end < len(text) && !utf8.RuneStart(text[end]); step++ {
			end++
		}
		spans[i] = span{start, end}
	}
	return spans
}
