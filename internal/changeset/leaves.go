package changeset

import (
	"slices"
	"strconv"
	"strings"
)

// leaf is a scalar or an empty container inside a JSON value.
type leaf struct {
	// path identifies the leaf unambiguously, for example .tags.Name or .rule[0]["a b"].
	path  string
	value rawValue
}

func compareLeaves(a, b leaf) int { return comparePaths(a.path, b.path) }

// listLeaves flattens value into its leaves, sorted by path.
func listLeaves(value rawValue) []leaf {
	if value == nil {
		return nil
	}
	const typicalLeafSize, typicalPathLength = 24, 128
	leaves := appendLeaves(make([]leaf, 0, 1+len(value)/typicalLeafSize), make([]byte, 0, typicalPathLength), value)
	slices.SortStableFunc(leaves, compareLeaves)
	return leaves
}

// The canonical forms of the empty containers, without any whitespace that the plan has inside them.
var emptyObject, emptyArray = rawValue("{}"), rawValue("[]")

// appendLeaves appends the leaves of value, which is at path.
func appendLeaves(leaves []leaf, path []byte, value rawValue) []leaf {
	memberCount := 0
	for key, member := range value.listMembers() {
		if key == nil {
			leaves = appendLeaves(leaves, appendIndex(path, memberCount), member)
		} else {
			leaves = appendLeaves(leaves, appendKey(path, key), member)
		}
		memberCount++
	}
	switch {
	case memberCount > 0:
		return leaves
	case value.startsWith('{'):
		value = emptyObject
	case value.startsWith('['):
		value = emptyArray
	}
	return append(leaves, leaf{string(path), value})
}

func appendIndex(path []byte, index int) []byte {
	path = strconv.AppendInt(append(path, '['), int64(index), 10)
	return append(path, ']')
}

// appendKey appends .key to path, or ["key"] if key, which is a JSON string, is not an identifier.
func appendKey(path []byte, key rawValue) []byte {
	if unquoted := key[1 : len(key)-1]; isIdentifier(unquoted) {
		return append(append(path, '.'), unquoted...)
	}
	path = strconv.AppendQuote(append(path, '['), key.decodeText())
	return append(path, ']')
}

func isIdentifier(key []byte) bool {
	for _, char := range key {
		isLetter := 'a' <= char && char <= 'z' || 'A' <= char && char <= 'Z'
		if !isLetter && !isDigit(char) && char != '_' && char != '-' {
			return false
		}
	}
	return len(key) > 0
}

func isDigit(char byte) bool { return '0' <= char && char <= '9' }

// comparePaths orders the paths a and b by their bytes, except that numbers are ordered by length first, so that [2]
// precedes [10]. Like [strings.Compare], it returns a negative number, zero or a positive number.
func comparePaths(a, b string) int {
	i := 0
	for i < len(a) && i < len(b) && a[i] == b[i] {
		i++
	}
	digitsInA, digitsInB := countLeadingDigits(a[i:]), countLeadingDigits(b[i:])
	isInNumber := i > 0 && isDigit(a[i-1]) || digitsInA > 0 && digitsInB > 0
	if isInNumber && digitsInA != digitsInB {
		return digitsInA - digitsInB
	}
	return strings.Compare(a[i:], b[i:])
}

func countLeadingDigits(text string) int {
	count := 0
	for count < len(text) && isDigit(text[count]) {
		count++
	}
	return count
}

// pathSet is a set of leaf paths.
type pathSet map[string]bool

// findMarkedPaths returns the paths that are true in any of marks. The engine describes sensitive and unknown values
// with such marks: JSON values of the same shape, with true in place of each affected part.
func findMarkedPaths(marks ...rawValue) pathSet {
	var paths pathSet
	for _, mark := range marks {
		if !mark.mayContainTrue() {
			continue
		}
		for _, leaf := range listLeaves(mark) {
			if !leaf.value.isTrue() {
				continue
			}
			if paths == nil {
				paths = pathSet{}
			}
			paths[leaf.path] = true
		}
	}
	return paths
}

// findPrefix returns the shortest member of the set that is path or one of its ancestors, and reports whether there is
// one.
func (s pathSet) findPrefix(path string) (string, bool) {
	if len(s) == 0 {
		return "", false
	}
	for end := range len(path) + 1 {
		if isStepBoundary(path, end) && s[path[:end]] {
			return path[:end], true
		}
	}
	return "", false
}

// isStepBoundary reports whether offset is the end of path or the start of a key or an index in it.
func isStepBoundary(path string, offset int) bool {
	return offset == len(path) || path[offset] == '.' || path[offset] == '['
}
