package inputs

import (
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/sluice-ci/sluice/internal/git"
	"github.com/sluice-ci/sluice/internal/roots/hclread"
)

// uncommittedRead is a read of a path that is not a committed file, such as a directory or a build output. It is
// checked after all reads are recorded, because the root may write the path itself.
type uncommittedRead struct {
	ReadSite
	// path has [hclread.Placeholder] for an unknown part or a wildcard. It is "" for a path outside the repository.
	path string
	// isAncestor marks the working directory, or a directory above it.
	isAncestor bool
	// isGlobBase marks the fixed directory of a glob, which selects only some of its files.
	isGlobBase bool
}

// isWorkingDirectory reports whether the read only passes the working directory, or one above it, to a provider.
func (r uncommittedRead) isWorkingDirectory() bool { return r.isAncestor && r.Usage == hclread.Passed }

// AddOverlay records that Terragrunt copies the files of unitDir over the files of sourceDir before the engine runs.
func (in *Inputs) AddOverlay(sourceDir, unitDir string) {
	if in.overlays == nil {
		in.overlays = map[string]string{}
	}
	in.overlays[sourceDir] = unitDir
}

// CheckRead checks whether the file at the path value can change without a commit. value is relative to baseDir, and
// site is the code that uses it. A Required or Optional path that is partly unknown becomes a volatile input
// immediately. Other paths that are not committed files are saved, and [Inputs.ListVolatile] decides later whether they
// are volatile. CheckRead adds no file to the digest; [Inputs.AddRead] does that.
func (in *Inputs) CheckRead(site ReadSite, baseDir string, value hclread.PartialString) {
	rawPath := value.JoinParts(hclread.Placeholder)
	name, isInside := ResolvePath(baseDir, rawPath)
	isReadDirectly := site.Usage == hclread.Required || site.Usage == hclread.Optional
	if isReadDirectly && isDataFile(name) {
		in.readsDataFile = true
	}
	isPassedEngineOutput := site.Usage == hclread.Passed && isEngineOutput(git.Entry{Path: name})
	if site.Usage == hclread.PlanIndependent || rawPath == "" || isPassedEngineOutput {
		return
	}
	switch {
	case isReadDirectly && strings.Contains(rawPath, hclread.Placeholder):
		in.addUnknownPath(site, value)
	case value.Prefix == "":
		// Record nothing, because a passed or written value with an unknown start may not be a local path at all.
	case site.Usage == hclread.Written:
		if isInside {
			in.addWrittenPath(baseDir, name)
		}
	case isInside:
		in.addUncommittedRead(uncommittedRead{ReadSite: site, path: name, isAncestor: IsWithin(name, baseDir)})
	case isReadDirectly || !path.IsAbs(rawPath) && !strings.HasPrefix(rawPath, "~"):
		in.uncommittedReads = append(in.uncommittedReads, uncommittedRead{ReadSite: site})
	}
}

// CheckModuleDirectory records an uncommitted read if dir, the local source of the module call at position, is outside
// the repository or has no committed file. isInside is false if dir is outside the repository. callName identifies the
// call in messages, such as "module.app".
func (in *Inputs) CheckModuleDirectory(callName string, position Position, dir string, isInside bool) {
	site := ReadSite{Name: callName, Position: position, Usage: hclread.Required}
	if !isInside {
		in.uncommittedReads = append(in.uncommittedReads, uncommittedRead{ReadSite: site})
	} else if !in.hasCommittedFiles(dir) {
		in.uncommittedReads = append(in.uncommittedReads, uncommittedRead{ReadSite: site, path: dir})
	}
}

// addUnknownPath records a volatile input for site, which reads the partly or entirely unknown path value.
func (in *Inputs) addUnknownPath(site ReadSite, value hclread.PartialString) {
	in.AddVolatile(UnknownPath, site.Position, "%s reads a path that is not known before the plan", site.Name)
	if value.Prefix == "" {
		// Treat the read like a program, because a path with an unknown start may refer to any file.
		in.MarkRunsPrograms()
	}
}

// addWrittenPath records that the root, whose working directory is baseDir, creates name.
func (in *Inputs) addWrittenPath(baseDir, name string) {
	in.writtenPaths = append(in.writtenPaths, name)
	if knownPrefix, _, isPartial := strings.Cut(name, hclread.Placeholder); isPartial {
		name = getParentDir(knownPrefix)
	}
	if !IsWithin(name, baseDir) {
		in.writtenTrees = append(in.writtenTrees, name)
	}
}

// addUncommittedRead records read, unless its path is a committed file.
func (in *Inputs) addUncommittedRead(read uncommittedRead) {
	if !in.isCommittedFile(read.path) {
		in.uncommittedReads = append(in.uncommittedReads, read)
	}
}

// checkFileSet checks, like [Inputs.CheckRead], whether the files that fileset(dir, glob) matches can change without a
// commit, for each of globs.
func (in *Inputs) checkFileSet(
	site ReadSite, baseDir string, dir hclread.PartialString, globs []hclread.PartialString,
) {
	if site.Usage == hclread.PlanIndependent {
		return
	}
	site.Usage = hclread.Optional
	for _, glob := range globs {
		joined := hclread.PartialString{
			Prefix:    path.Join(dir.Prefix, glob.Prefix),
			IsPartial: dir.IsPartial || glob.IsPartial,
		}
		resolvedGlob, isInside := ResolvePath(baseDir, joined.Prefix)
		if joined.IsPartial || !isInside {
			in.CheckRead(site, baseDir, joined)
			continue
		}
		for _, alternative := range expandBraces(resolvedGlob) {
			in.addUncommittedRead(uncommittedRead{ReadSite: site, path: replaceWildcards(alternative)})
		}
		fixedDir, relativeGlob := doublestar.SplitPattern(resolvedGlob)
		read := DirectoryRead{ReadSite: site, Path: fixedDir, glob: relativeGlob}
		in.globReads = append(in.globReads, read)
		if read.IsRecursive() {
			in.addUncommittedRead(uncommittedRead{
				ReadSite: site, path: fixedDir, isAncestor: IsWithin(fixedDir, baseDir), isGlobBase: true,
			})
		}
	}
}

// expandBraces returns one glob for each alternative in the first brace group of glob. Each later group is replaced by
// its first alternative only, so "{a,b}.{x,y}" gives "a.x" and "b.x".
func expandBraces(glob string) []string {
	prefix, remainder, hasOpening := strings.Cut(glob, "{")
	group, suffix, hasClosing := strings.Cut(remainder, "}")
	if !hasOpening || !hasClosing {
		return []string{glob}
	}
	var globs []string
	suffix = expandBraces(suffix)[0]
	for alternative := range strings.SplitSeq(group, ",") {
		globs = append(globs, prefix+alternative+suffix)
	}
	return globs
}

// checkUncommittedRead records a volatile input if the content of read can change without a commit.
func (in *Inputs) checkUncommittedRead(read uncommittedRead) {
	if read.path == "" {
		in.AddVolatile(UncommittedFile, read.Position, "%s uses a path outside the repository", read.Name)
		return
	}
	overlayPaths := in.listOverlayPaths(read.path)
	if in.isWrittenOrCommitted(read.path) ||
		slices.ContainsFunc(overlayPaths, in.isWrittenOrCommitted) ||
		slices.ContainsFunc(overlayPaths, in.hasCommittedFiles) {
		return
	}
	target, traversed := in.ResolveLinks(read.path)
	isInSubmodule := slices.ContainsFunc(traversed, func(entry git.Entry) bool { return entry.Kind == git.Submodule })
	isDirectory := target != "" && in.hasCommittedFiles(target)
	if isInSubmodule || isDirectory && read.isWorkingDirectory() {
		return
	}
	switch {
	case target == "":
		in.addUncommittedFile(read.ReadSite, read.path, "a link that leaves the repository")
	case in.MayBeIgnored(target):
		in.addUncommittedFile(read.ReadSite, read.path, "which git ignores")
	case !isDirectory && read.Usage == hclread.Required:
		// Record a missing file only if it is required. An optional file that git does not ignore is not volatile: if
		// it existed, it would be an uncommitted change, and the apply would refuse to run.
		in.addUncommittedFile(read.ReadSite, read.path, "which is in no commit")
	}
}

// addUncommittedFile records a volatile input for site, which uses the uncommitted path name. reason is the clause that
// ends the description, such as "which git ignores".
func (in *Inputs) addUncommittedFile(site ReadSite, name, reason string) {
	in.AddVolatile(UncommittedFile, site.Position, "%s uses %s, %s", site.Name, formatAsGlob(name), reason)
}

// listOverlayPaths returns the paths in the unit's directory that Terragrunt would copy to name.
func (in *Inputs) listOverlayPaths(name string) []string {
	var overlayPaths []string
	for sourceDir, unitDir := range in.overlays {
		if IsWithin(sourceDir, name) && name != sourceDir {
			overlayPaths = append(overlayPaths, path.Join(unitDir, MakeRelative(sourceDir, name)))
		}
	}
	return overlayPaths
}

// isWrittenOrCommitted reports whether name is a committed file, or the root or Terragrunt creates it.
func (in *Inputs) isWrittenOrCommitted(name string) bool {
	return in.isCommittedFile(name) ||
		slices.Contains(in.writtenPaths, name) ||
		slices.Contains(in.generatedFiles, name)
}

func (t *Tree) isCommittedFile(name string) bool {
	entry, exists := t.ResolveFile(name)
	return exists && !entry.Untracked
}

func (t *Tree) hasCommittedFiles(dir string) bool {
	return slices.ContainsFunc(t.ListEntries(dir), func(entry git.Entry) bool { return !entry.Untracked })
}
