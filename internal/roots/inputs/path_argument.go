package inputs

import (
	"strings"

	"github.com/sluice-ci/sluice/internal/roots/hclread"
)

// AddPathArgument records the value of an argument in file that a provider or a module may open as a path.
func (in *Inputs) AddPathArgument(file FileContext, argument hclread.PathReference) {
	provenance := file.TraceLine("the path", argument.Path.Line)
	site := file.NewPathSite(argument.Path.Line, argument.Usage)
	scopes, _ := file.Scope.ExpandLoops(argument.Loops)
	for _, scope := range scopes {
		if scope.HasFalseGuard(argument.Guards) {
			continue
		}
		for _, value := range scope.EvaluateStrings(argument.Path) {
			if argument.IsOpenedAtPlan && value.IsPartial && !strings.Contains(value.Prefix, "://") {
				in.addUnknownPath(site, value)
			}
			in.addArgumentValue(file, site, value, provenance)
		}
	}
}

// AddDecodedPaths records the relative paths in the value of argument, an argument of a downloaded module, because the
// module may read any of them. It does nothing unless the root reads a YAML or JSON file: a path that is written in the
// configuration itself is already recorded as a [hclread.PathReference].
func (in *Inputs) AddDecodedPaths(file FileContext, argument hclread.Expr) {
	if !in.readsDataFile {
		return
	}
	site := file.NewPathSite(argument.Line, hclread.Passed)
	for _, text := range hclread.ListLeaves(file.Scope.Evaluate(argument)) {
		if hclread.IsRelativePath(text) {
			provenance := file.TraceLine("the path", argument.Line)
			in.addArgumentValue(file, site, hclread.PartialString{Prefix: text}, provenance)
		}
	}
}

// addArgumentValue records the files that value, one possible value of a path argument at site, refers to. It also
// passes value to [Inputs.CheckRead].
func (in *Inputs) addArgumentValue(
	file FileContext, site ReadSite, value hclread.PartialString, provenance *Provenance,
) {
	in.CheckRead(site, file.BaseDir, value)
	if pattern, ok := in.newArgumentPattern(file, site.Usage, value); ok {
		in.addSupplementaryPattern(pattern, provenance)
	}
}

// newArgumentPattern returns a pattern for the files that value, a path argument in file, refers to. It returns false
// if value refers to no input, such as a path outside the repository or a file that the root writes.
func (t *Tree) newArgumentPattern(
	file FileContext, usage hclread.Usage, value hclread.PartialString,
) (PathPattern, bool) {
	name, isInside := ResolvePath(file.BaseDir, value.Prefix)
	switch {
	case !isInside || value.Prefix == "" || usage == hclread.Written:
		return PathPattern{}, false
	case value.IsPartial:
		return t.newPartialPattern(file.BaseDir, value)
	case usage != hclread.Passed:
		// Match every file below name, because an archive contains all of its source directory, including documentation
		// and other configuration.
		return PathPattern{kind: matchSubtree, path: name, includesDocs: true}, true
	case strings.Contains(name, "*"):
		return newGlobPattern(file.BaseDir, value.Prefix)
	}
	return t.newPassedPathPattern(file.BaseDir, name), name != file.BaseDir && name != getParentDir(file.Path)
}
