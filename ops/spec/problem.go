package spec

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/agext/levenshtein"
)

// Problem is one error in a configuration.
type Problem struct {
	// File and Line are zero for a Spec that was constructed in Go.
	File string
	Line int
	// Path is the dotted key path, such as ops.plan.trigger or roots.0.dir.
	Path    string
	Message string
}

// String returns "FILE:LINE: PATH: MESSAGE", omitting the empty parts.
func (p Problem) String() string {
	location := p.File
	if p.Line > 0 {
		location = fmt.Sprintf("%s:%d", p.File, p.Line)
	}
	parts := slices.DeleteFunc([]string{location, p.Path, p.Message}, func(part string) bool { return part == "" })
	return strings.Join(parts, ": ")
}

// Problems is an error that lists all problems of a configuration.
type Problems []Problem

// Error returns one line for each problem.
func (p Problems) Error() string {
	lines := make([]string, len(p))
	for i, problem := range p {
		lines[i] = problem.String()
	}
	return strings.Join(lines, "\n")
}

// Err sorts the problems by file and line and returns them, or returns nil if there are none.
func (p Problems) Err() error {
	if len(p) == 0 {
		return nil
	}
	slices.SortStableFunc(p, func(left, right Problem) int {
		return cmp.Or(cmp.Compare(left.File, right.File), cmp.Compare(left.Line, right.Line))
	})
	return p
}

// sourceMap records the file that a Spec was parsed from, and the line of each key path.
type sourceMap struct {
	file       string
	linesByKey map[string]int
}

// NewProblem returns a problem at the dotted key path, such as ops.plan.setup.0.uses.
// Its line is that of the longest prefix of path that exists in the file.
func (s *Spec) NewProblem(path, format string, args ...any) Problem {
	key := path
	for s.source.linesByKey[key] == 0 && key != "" {
		key = getParentKey(key)
	}
	message := fmt.Sprintf(format, args...)
	return Problem{File: s.source.file, Line: s.source.linesByKey[key], Path: path, Message: message}
}

// getParentKey removes the last element of a dotted key path. It returns "" for a top-level key.
func getParentKey(key string) string {
	if parent, _, ok := strings.CutLast(key, "."); ok {
		return parent
	}
	return ""
}

// joinIndex returns the key path of the item at index in the list at key.
func joinIndex(key string, index int) string { return key + "." + strconv.Itoa(index) }

// SuggestName returns a hint for an error about name, which is not in validNames. The hint suggests the closest valid
// name. If no name is close and validNames is short, the hint lists all valid names instead.
func SuggestName(name string, validNames []string) string {
	const maxListLength = 12
	if len(validNames) == 0 {
		return "there are none"
	}
	getDistance := func(candidate string) int {
		return levenshtein.Distance(strings.ToLower(name), strings.ToLower(candidate), nil)
	}
	closest := slices.MinFunc(validNames, func(left, right string) int {
		return cmp.Compare(getDistance(left), getDistance(right))
	})
	if getDistance(closest) <= max(2, len(name)/3) || len(validNames) > maxListLength {
		return fmt.Sprintf("did you mean %q?", closest)
	}
	return "use one of " + strings.Join(validNames, ", ")
}
