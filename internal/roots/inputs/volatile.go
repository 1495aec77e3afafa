package inputs

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/internal/roots/hclread"
)

// VolatileKind is the reason why an input cannot be determined from a commit.
type VolatileKind uint8

// The kinds of volatile input.
const (
	// Program means that a program, which may read any file, runs while the root is planned.
	Program VolatileKind = iota
	// UncommittedFile means that the root reads a file that is in no commit.
	UncommittedFile
	// UnknownPath is a path that comes from data or the environment.
	UnknownPath
	// UnknownState is a state whose key comes from data or the environment.
	UnknownState
	// MovingSource is a module source that is not pinned to one version.
	MovingSource
)

// IsDeclarable reports whether a volatile input of this kind is dropped when the root lists its files under the inputs
// key in sluice.yml.
func (k VolatileKind) IsDeclarable() bool { return k != UnknownState && k != MovingSource }

// Position is a line of a file. Line is 0 for the file as a whole.
type Position struct {
	File string
	Line int
}

// VolatileInput is an input that can change a root's plan without changing its fingerprint.
type VolatileInput struct {
	Kind VolatileKind
	Position
	// Description is the message that is printed after "FILE:LINE: ". It contains no value of a variable, other than a
	// path in the repository.
	Description string
}

func (v VolatileInput) String() string {
	if v.Line == 0 {
		return v.File + ": " + v.Description
	}
	return fmt.Sprintf("%s:%d: %s", v.File, v.Line, v.Description)
}

// AddVolatile records a volatile input of kind at position, with a description made from format and args. It does
// nothing if one with the same kind and position is already recorded, or if sluice.yml declares the root's inputs and
// [VolatileKind.IsDeclarable] is true for kind.
func (in *Inputs) AddVolatile(kind VolatileKind, position Position, format string, args ...any) {
	isDuplicate := slices.ContainsFunc(in.volatileInputs, func(other VolatileInput) bool {
		return other.Kind == kind && other.Position == position
	})
	if isDuplicate || in.isDeclared && kind.IsDeclarable() {
		return
	}
	input := VolatileInput{Kind: kind, Position: position, Description: fmt.Sprintf(format, args...)}
	in.volatileInputs = append(in.volatileInputs, input)
}

// AddProgram records that the root runs program, which is declared in file. A program that runs at plan time is also a
// volatile input. It does nothing if one of the program's guards is known to be false.
func (in *Inputs) AddProgram(file FileContext, program hclread.Program) {
	if file.Scope.HasFalseGuard(program.Guards) {
		return
	}
	in.MarkRunsPrograms()
	if program.RunsAtPlan {
		in.AddVolatile(Program, file.GetPosition(program.Line), "%s may read any file at plan time", program.Name)
	}
}

// MarkDeclared records that sluice.yml lists the files which the root reads in ways that cannot be analyzed.
// Call it before any read is recorded.
func (in *Inputs) MarkDeclared() { in.isDeclared = true }

// AddDeclared records pathOrGlob, an element of the root's inputs key in sluice.yml, as an input. pathOrGlob is
// relative to baseDir, and includes every file below the directories that it matches.
func (in *Inputs) AddDeclared(baseDir, pathOrGlob string) {
	name, isInside := ResolvePath(baseDir, pathOrGlob)
	pattern := PathPattern{kind: matchSubtree, path: name, includesDocs: true}
	if !isInside || !in.Exists(name) {
		pattern, isInside = newGlobPattern(baseDir, pathOrGlob+"/**")
	}
	if isInside {
		in.AddPattern(pattern, NewProvenance("inputs"))
	}
}

// ListVolatile returns the volatile inputs, sorted by position. Call it after all reads are recorded.
func (in *Inputs) ListVolatile() []VolatileInput {
	for _, read := range in.uncommittedReads {
		in.checkUncommittedRead(read)
	}
	if !in.isDeclared {
		for _, read := range in.ListDirectoryReads() {
			in.checkDirectoryRead(read)
		}
	}
	slices.SortStableFunc(in.volatileInputs, func(a, b VolatileInput) int {
		return cmp.Or(strings.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
	})
	return in.volatileInputs
}
