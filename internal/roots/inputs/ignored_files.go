package inputs

import (
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/sluice-ci/sluice/internal/git"
)

// DirectoryRead is a committed directory that a root reads recursively, or through a glob.
type DirectoryRead struct {
	ReadSite
	Path string
	// glob matches the files that are read. It is relative to Path.
	glob string
}

// IsRecursive reports whether the read includes files at any depth.
func (r DirectoryRead) IsRecursive() bool { return strings.Contains(r.glob, "**") }

// mayInclude reports whether the read includes name, a path below r.Path.
// If isDirectory is set, it reports whether the read may include a file below name.
func (r DirectoryRead) mayInclude(name string, isDirectory bool) bool {
	relativePath := name[len(getDirPrefix(r.Path)):]
	if !isDirectory {
		return doublestar.MatchUnvalidated(r.glob, relativePath)
	}
	globSegments := strings.Split(r.glob, "/")
	for index, segment := range strings.Split(relativePath, "/") {
		if globSegments[index] == "**" {
			return true
		}
		if index == len(globSegments)-1 || !doublestar.MatchUnvalidated(globSegments[index], segment) {
			return false
		}
	}
	return true
}

// ListDirectoryReads returns the committed directories that the root reads recursively or through a glob. Such a read
// would also include the files in the directory that git ignores.
func (in *Inputs) ListDirectoryReads() []DirectoryRead {
	candidates := slices.Clone(in.globReads)
	for _, read := range in.uncommittedReads {
		if read.path != "" && !read.isWorkingDirectory() && !read.isGlobBase {
			candidates = append(candidates, DirectoryRead{ReadSite: read.ReadSite, Path: read.path, glob: "**"})
		}
	}
	var reads []DirectoryRead
	for _, read := range candidates {
		read.Path, _ = in.ResolveLinks(read.Path)
		if read.Path != "" && in.hasCommittedFiles(read.Path) && !slices.Contains(reads, read) {
			reads = append(reads, read)
		}
	}
	return reads
}

// checkDirectoryRead records a volatile input if read would include a file that git ignores. It checks the committed
// .gitignore rules first, and then the files on disk. If only the check on disk finds such a file, it also adds the
// position of read to in.localReads.
func (in *Inputs) checkDirectoryRead(read DirectoryRead) {
	ignoredPath := in.findIgnoredPathByRule(read)
	if ignoredPath == "" {
		ignoredPath = in.findIgnoredFileOnDisk(read)
		if ignoredPath == "" {
			return
		}
		in.localReads = append(in.localReads, read.Position)
	}
	in.addUncommittedFile(read.ReadSite, ignoredPath, "which git ignores")
}

// IsCausedByLocalFile reports whether input is volatile only because of an ignored file in this work tree.
func (in *Inputs) IsCausedByLocalFile(input VolatileInput) bool {
	return input.Kind == UncommittedFile && slices.Contains(in.localReads, input.Position)
}

// toolOutputNames are the files and directories that git, Sluice, the engines, Python and file managers create.
var toolOutputNames = []string{".git", ".sluice", ".DS_Store", "__pycache__", "terraform.tfstate.d"}

// isToolOutput reports whether name is written by the root itself or by a tool, and so is not an input.
func (in *Inputs) isToolOutput(name string) bool {
	if isEngineOutput(git.Entry{Path: name, Untracked: true}) ||
		slices.Contains(in.generatedFiles, name) ||
		slices.Contains(toolOutputNames, path.Base(name)) {
		return true
	}
	return slices.ContainsFunc(in.writtenPaths, func(writtenPath string) bool {
		return IsWithin(writtenPath, name) || doublestar.MatchUnvalidated(formatAsGlob(writtenPath), name)
	})
}

// findIgnoredPathByRule returns a git-ignored path that read would include, or "" if there is none. It derives the path
// from the committed .gitignore rules that apply specifically to read.Path. The path need not exist, and has
// [hclread.Placeholder] for each wildcard of the rule. Dotfiles, engine files and the output of tools or of the root
// itself are skipped.
func (in *Inputs) findIgnoredPathByRule(read DirectoryRead) string {
	for _, glob := range in.listSpecificIgnoreGlobs(read.Path) {
		name := replaceWildcards(glob)
		baseName := path.Base(name)
		matchesOwnOutput := slices.ContainsFunc(in.writtenPaths, func(writtenPath string) bool {
			return doublestar.MatchUnvalidated(glob+"/**", writtenPath)
		})
		// Skip ignored dotfiles and engine files, such as var files, because they are settings of one machine and not
		// build output.
		isMachineSetting := strings.HasPrefix(baseName, ".") || isEngineFile(baseName)
		if matchesOwnOutput || isMachineSetting || in.isToolOutput(name) {
			continue
		}
		mayBeDirectory := path.Ext(baseName) == ""
		isIncluded := read.mayInclude(name, false) || mayBeDirectory && read.mayInclude(name, true)
		if isIncluded && !in.isWrittenOrCommitted(name) && in.MayBeIgnored(name) {
			return name
		}
	}
	return ""
}

// listSpecificIgnoreGlobs returns the globs of the .gitignore rules that apply specifically to the contents of dir. The
// globs are relative to the top of the repository.
func (t *Tree) listSpecificIgnoreGlobs(dir string) []string {
	ruleDirs := slices.Collect(IterateAncestors(dir))
	for _, entry := range t.ListEntries(dir) {
		if path.Base(entry.Path) == ignoreFile {
			ruleDirs = append(ruleDirs, getParentDir(entry.Path))
		}
	}
	var globs []string
	for _, ruleDir := range ruleDirs {
		for _, rule := range t.loadIgnoreRules(ruleDir) {
			if glob, isSpecific := t.getSpecificIgnoreGlob(rule, ruleDir, dir); isSpecific {
				globs = append(globs, glob)
			}
		}
	}
	return globs
}

// getSpecificIgnoreGlob returns the glob of rule, relative to the top of the repository, and whether the rule applies
// specifically to the contents of dir. ruleDir is the directory of the rule's .gitignore file. A rule without a slash
// is specific only if it has no wildcard and ruleDir is dir or below it. Such a rule is never specific if ruleDir is
// the top of the repository or has configuration, because the .gitignore files in those directories are usually
// boilerplate.
func (t *Tree) getSpecificIgnoreGlob(rule ignoreRule, ruleDir, dir string) (string, bool) {
	glob, isUnanchored := strings.CutPrefix(rule.glob, "**/")
	isGeneric := isUnanchored &&
		(ruleDir == "." || t.configDirs[ruleDir] || !IsWithin(dir, ruleDir) || wildcardPattern().MatchString(glob))
	if rule.isNegated || isGeneric {
		return "", false
	}
	depth := strings.Count(getDirPrefix(dir), "/")
	segments := strings.Split(getDirPrefix(ruleDir)+glob, "/")
	if len(segments) <= depth || slices.Contains(segments[:depth], "**") {
		return "", false
	}
	matchesDir := depth == 0 || doublestar.MatchUnvalidated(path.Join(segments[:depth]...), dir)
	return path.Join(dir, path.Join(segments[depth:]...)), matchesDir
}

// findIgnoredFileOnDisk returns the first file in the work tree that read includes and that git ignores, other than
// tool output. It returns "" if there is none, or if the tree is that of a commit.
func (in *Inputs) findIgnoredFileOnDisk(read DirectoryRead) string {
	if in.Dir() == "" {
		return ""
	}
	ignoredFile := ""
	// Ignore the error of WalkDir, because the engine itself reports a directory that cannot be listed.
	_ = fs.WalkDir(os.DirFS(in.Dir()), read.Path, func(name string, file fs.DirEntry, err error) error {
		if err != nil || name == read.Path {
			return err
		}
		_, isListed := in.FindEntry(name)
		isExempt := isListed || !read.mayInclude(name, file.IsDir()) || in.isToolOutput(name)
		switch {
		case isExempt && file.IsDir():
			return fs.SkipDir
		case isExempt || file.IsDir():
			return nil
		}
		ignoredFile = name
		return fs.SkipAll
	})
	return ignoredFile
}

// buildDirectoryNames are the output directories of common build tools and package managers.
var buildDirectoryNames = []string{"dist", "build", "out", "target", "public", "_site", "node_modules", "vendor"}

// IgnoresBuildDirectoryIn reports whether read would include a subdirectory that has one of buildDirectoryNames and
// that a committed .gitignore rule ignores. Any rule counts, even a generic one. A directory in which the root itself
// writes a file does not count.
func (in *Inputs) IgnoresBuildDirectoryIn(read DirectoryRead) bool {
	return slices.ContainsFunc(buildDirectoryNames, func(baseName string) bool {
		buildDir := path.Join(read.Path, baseName)
		hasOwnOutput := slices.ContainsFunc(in.writtenPaths, func(name string) bool { return IsWithin(buildDir, name) })
		return !hasOwnOutput && read.mayInclude(buildDir, true) && in.MayBeIgnored(buildDir)
	})
}
