package rollout

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/internal/roots"
	"github.com/sluice-ci/sluice/internal/roots/modulesource"
	"github.com/sluice-ci/sluice/internal/textutil"
)

// A pin file is the file from which a root is generated. It may be in any language, so it is searched as text for the
// keys "source" and "version". The patterns capture the key, and then either a quoted or an unquoted value.
var (
	sourceEntryPattern  = textutil.LazyPattern(`(["']?\b(?i:source)["']?)` + entryValueExpression)
	versionEntryPattern = textutil.LazyPattern(`(["']?\b(?i:version)["']?)` + entryValueExpression)
)

const entryValueExpression = `[ \t]*[:=](?:\s*("[^"\n]*"|'[^'\n]*'|\x60[^\x60\n]*\x60)|[ \t]*([^\s,;)}]+))`

// maxVersionDistanceBytes bounds the distance between a source key and its version key.
const maxVersionDistanceBytes = 16 << 10

// commentPrefixes start a comment line in the common languages.
var commentPrefixes = []string{"#", "//", "/*", "*"}

// scanPinFiles records the call sites in the target's pin files.
func (f *callFinder) scanPinFiles(rootSet *roots.Set) error {
	for _, rootPattern := range slices.Sorted(maps.Keys(f.target.PinFiles)) {
		generatedRoots, err := rootSet.MatchRoots([]string{rootPattern})
		if err != nil {
			return err
		}
		calls, err := f.readPinFile(path.Join(f.target.projectDir, f.target.PinFiles[rootPattern]))
		if err != nil {
			return err
		}
		for _, call := range calls {
			site := f.ensureSite(sitePosition{file: call.File, offset: call.expressionRange.start})
			site.call = call
			for _, root := range generatedRoots {
				site.callerRoots = append(site.callerRoots, root.Name)
			}
		}
	}
	return nil
}

// readPinFile returns the calls of the target's module in the pin file at filePath. It returns an error if the file
// does not exist or has no such call.
func (f *callFinder) readPinFile(filePath string) ([]*Call, error) {
	file, exists := f.files.ResolveFile(filePath)
	if !exists {
		return nil, newProblem("the pin file %s is not on the branch; push it, or correct its path", filePath)
	}
	content, err := f.files.ReadFile(file.Path)
	if err != nil {
		return nil, err
	}
	calls := f.findCallsInText(file.Path, string(content))
	if len(calls) == 0 {
		return nil, newProblem("the pin file %s has no source that names %s; write one as a plain string",
			filePath, f.target.module)
	}
	return calls, nil
}

// findCallsInText returns a [Call] for each "source" entry in text that names the target's module. text is the content
// of the pin file at filePath. If the source has no pin of its own, the pin is the "version" entry in the same object.
func (f *callFinder) findCallsInText(filePath, text string) []*Call {
	var calls []*Call
	// line is the line number at lineOffset. It is counted incrementally, to keep the search linear.
	line, lineOffset := 1, 0
	for _, source := range findEntries(sourceEntryPattern(), text, byteRange{0, len(text)}) {
		address := strings.ReplaceAll(source.getUnquotedValue(text), `\u0026`, "&")
		pin, isRemote := modulesource.Parse(address, "")
		if !isRemote || pin.Module != f.target.module {
			continue
		}
		line += strings.Count(text[lineOffset:source.keyOffset], "\n")
		lineOffset = source.keyOffset

		call := &Call{File: filePath, Line: line, pin: pin, expressionRange: source.valueRange}
		if version, found := findSiblingVersion(text, source); found && pin.Key == "" {
			call.expressionRange = version.valueRange
			call.pin.Value = version.getUnquotedValue(text)
		}
		isConcatenated := strings.HasPrefix(strings.TrimLeft(text[call.expressionRange.end:], " \t"), "+")
		if isConcatenated || strings.ContainsAny(call.pin.Value, "${(") {
			call.pin.Value = ""
			call.uneditableReason = reasonComputedPin
		}
		f.fillPinDetails(call)
		calls = append(calls, call)
	}
	return calls
}

// keyValueEntry is the position of a key and its value in a pin file.
type keyValueEntry struct {
	keyOffset  int
	valueRange byteRange
}

func (e keyValueEntry) getUnquotedValue(text string) string {
	return strings.Trim(e.valueRange.sliceText(text), "\"'`")
}

// findEntries returns the matches of pattern in searchRange of text, except those on a comment line.
func findEntries(pattern *regexp.Regexp, text string, searchRange byteRange) []keyValueEntry {
	const keyGroup, quotedValueGroup, unquotedValueGroup = 1, 2, 3
	var entries []keyValueEntry
	for _, match := range pattern.FindAllStringSubmatchIndex(searchRange.sliceText(text), -1) {
		valueRange := getGroupRange(match, quotedValueGroup)
		if valueRange.start < 0 {
			valueRange = getGroupRange(match, unquotedValueGroup)
		}
		keyOffset := searchRange.start + getGroupRange(match, keyGroup).start
		if !isOnCommentLine(text, keyOffset) {
			entries = append(entries, keyValueEntry{keyOffset, valueRange.addOffset(searchRange.start)})
		}
	}
	return entries
}

func isOnCommentLine(text string, offset int) bool {
	lineStart := strings.TrimSpace(text[offset-getColumn(text, offset) : offset])
	return slices.ContainsFunc(commentPrefixes, func(prefix string) bool {
		return strings.HasPrefix(lineStart, prefix)
	})
}

// getColumn returns the zero-based byte column of offset in text.
func getColumn(text string, offset int) int {
	return offset - strings.LastIndexByte(text[:offset], '\n') - 1
}

// findSiblingVersion returns the version entry that is in the same object as source.
func findSiblingVersion(text string, source keyValueEntry) (version keyValueEntry, found bool) {
	searchRange := byteRange{
		start: max(source.keyOffset-maxVersionDistanceBytes, 0),
		end:   min(source.keyOffset+maxVersionDistanceBytes, len(text)),
	}
	for _, candidate := range findEntries(versionEntryPattern(), text, searchRange) {
		first, second := min(source.keyOffset, candidate.keyOffset), max(source.keyOffset, candidate.keyOffset)
		if hasBalancedBrackets(text[first:second]) && isSameIndentedBlock(text, first, second) {
			return candidate, true
		}
	}
	return keyValueEntry{}, false
}

// hasBalancedBrackets reports whether text closes exactly the brackets that it opens.
func hasBalancedBrackets(text string) bool {
	depth := 0
	for _, char := range text {
		switch char {
		case '{', '[', '(':
			depth++
		case '}', ']', ')':
			depth--
		}
		if depth < 0 {
			return false
		}
	}
	return depth == 0
}

// isSameIndentedBlock reports whether the keys at the offsets first and second in text belong to the same block, judged
// by indentation. They do if they are on one line. Otherwise they must be in the same column, with no less indented
// line and no YAML document separator between them.
func isSameIndentedBlock(text string, first, second int) bool {
	_, followingLines, isMultiline := strings.Cut(text[first:second+1], "\n")
	if !isMultiline {
		return true
	}
	indent := getColumn(text, first)
	for line := range strings.Lines(followingLines) {
		content := strings.TrimLeft(line, " \t\r\n")
		isLessIndented := content != "" && content[0] != '#' && len(line)-len(content) < indent
		if isLessIndented || strings.HasPrefix(line, "---") {
			return false
		}
	}
	return getColumn(text, second) == indent
}
