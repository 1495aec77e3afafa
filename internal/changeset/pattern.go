package changeset

import (
	"slices"
	"strings"
)

// pattern is a glob for an address or for ADDRESS.ATTRIBUTE, in which * matches any text. It is stored as the literal
// parts between the asterisks.
type pattern []string

type patternList []pattern

func parsePattern(text string) pattern { return strings.Split(normalizePath(text), "*") }

func parsePatterns(texts []string) patternList {
	var patterns patternList
	for _, text := range texts {
		patterns = append(patterns, parsePattern(text))
	}
	return patterns
}

// normalizePath converts index syntax to dots: tags["Name"] becomes tags.Name, and rule[0] becomes rule.0.
func normalizePath(path string) string {
	return strings.Map(func(char rune) rune {
		switch char {
		case '[':
			return '.'
		case ']', '"':
			return -1
		}
		return char
	}, path)
}

// matches reports whether the pattern matches all of text, which must be normalized.
func (p pattern) matches(text string) bool {
	rest, ok := strings.CutPrefix(text, p[0])
	if !ok || len(p) == 1 {
		return ok && rest == ""
	}
	for _, literal := range p[1 : len(p)-1] {
		_, rest, ok = strings.Cut(rest, literal)
		if !ok {
			return false
		}
	}
	return strings.HasSuffix(rest, p[len(p)-1])
}

// matchAttribute reports whether any pattern matches the attribute of entry at path, or one of its ancestors.
func (l patternList) matchAttribute(entry *entry, path string) bool {
	if len(l) == 0 {
		return false
	}
	// Let a pattern for tags also match tags_all, because the AWS provider repeats every tag there.
	if rest, ok := strings.CutPrefix(path, ".tags_all"); ok && l.matchAttribute(entry, ".tags"+rest) {
		return true
	}
	address := normalizePath(entry.Address)
	// A pattern that is only an address matches the whole value of an output or a variable, but it matches no attribute
	// of a resource.
	isAddressEnough := entry.kind == kindOutput || entry.kind == kindVariable
	isInQuotes := false
	for end := range len(path) + 1 {
		if end < len(path) && path[end] == '"' && path[end-1] != '\\' {
			isInQuotes = !isInQuotes
		}
		endsAncestor := end == len(path) || !isInQuotes && isStepBoundary(path, end)
		if !endsAncestor || end == 0 && !isAddressEnough {
			continue
		}
		name := address + normalizePath(path[:end])
		if slices.ContainsFunc(l, func(candidate pattern) bool { return candidate.matches(name) }) {
			return true
		}
	}
	return false
}
