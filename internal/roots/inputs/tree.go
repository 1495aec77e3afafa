package inputs

import (
	"errors"
	"path"
	"strings"
	"sync/atomic"

	"github.com/sluice-ci/sluice/internal/git"
	"github.com/sluice-ci/sluice/internal/roots/hclread"
)

// Tree is a git tree as one engine sees it. It is not safe for concurrent use.
type Tree struct {
	*git.Tree
	// StackFiles holds the path of every terragrunt.stack.hcl.
	StackFiles []string

	cache *Cache
	// isOpenTofu means that the engine loads .tofu files.
	isOpenTofu bool
	// configDirs holds the directories that have configuration for any engine, or for Terragrunt.
	configDirs map[string]bool
	// hasLinks means that the tree has a symbolic link or a submodule.
	hasLinks bool
	groups   map[PathPattern]*fileGroup
	// ignoreRules holds, by directory, the rules of the .gitignore files that have been loaded.
	ignoreRules map[string][]ignoreRule
	// readErr is atomic because [Tree.ParseConfigurations] reads in parallel.
	readErr atomic.Pointer[error]
}

// NewTree returns a view of gitTree for OpenTofu or, if isOpenTofu is false, for Terraform.
func NewTree(gitTree *git.Tree, cache *Cache, isOpenTofu bool) *Tree {
	t := &Tree{
		Tree:        gitTree,
		cache:       cache,
		isOpenTofu:  isOpenTofu,
		configDirs:  map[string]bool{},
		groups:      map[PathPattern]*fileGroup{},
		ignoreRules: map[string][]ignoreRule{},
	}
	for _, entry := range gitTree.ListEntries(".") {
		if baseName := path.Base(entry.Path); hclread.IsConfigFile(baseName) || IsUnitFile(baseName) {
			t.configDirs[getParentDir(entry.Path)] = true
		} else if baseName == StackFile && !git.IsInEngineCache(entry.Path) {
			t.StackFiles = append(t.StackFiles, entry.Path)
		}
		t.hasLinks = t.hasLinks || entry.Kind != git.File
	}
	return t
}

// Err returns the first failure to read from git or from the disk. If there is one, any result may be wrong.
func (t *Tree) Err() error {
	if err := t.readErr.Load(); err != nil {
		return *err
	}
	return nil
}

// readBlob returns the content of the file at name. It also records any failure other than [git.ErrTooLarge] for
// [Tree.Err].
func (t *Tree) readBlob(name string) ([]byte, error) {
	data, err := t.ReadFile(name)
	if err != nil && !errors.Is(err, git.ErrTooLarge) {
		t.readErr.CompareAndSwap(nil, &err)
	}
	return data, err
}

// maxLinks is the number of symbolic links that one path may traverse, as on Linux.
const maxLinks = 40

// ResolveLinks returns the path that name refers to after following its symbolic links. target is "" if the path leaves
// the tree, enters a submodule or has a cycle of links. traversed holds the entries of the links that were followed,
// and of the submodule if there is one.
func (t *Tree) ResolveLinks(name string) (target string, traversed []git.Entry) {
	if !t.hasLinks {
		return name, nil
	}
	target = "."
	for remainder := name; remainder != ""; {
		var segment string
		segment, remainder, _ = strings.Cut(remainder, "/")
		target = path.Join(target, segment)
		if target == ".." {
			return "", traversed
		}
		entry, exists := t.FindEntry(target)
		if !exists || entry.Kind == git.File {
			continue
		}
		traversed = append(traversed, entry)
		if entry.Kind == git.Submodule || len(traversed) > maxLinks {
			return "", traversed
		}
		linkTarget := t.readLink(entry)
		if linkTarget == "" || path.IsAbs(linkTarget) {
			return "", traversed
		}
		target = getParentDir(target)
		remainder = linkTarget + "/" + remainder
	}
	return target, traversed
}

// readLink returns the target of the symbolic link entry, or "" if it cannot be read.
func (t *Tree) readLink(entry git.Entry) string {
	if cached, isCached := t.cache.linkTargets.Load(entry.ID); isCached {
		return cached.(string)
	}
	target, err := t.readBlob(entry.Path)
	if err == nil {
		t.cache.linkTargets.Store(entry.ID, string(target))
	}
	return string(target)
}

// ResolveFile returns the entry of the file at name, after following symbolic links.
func (t *Tree) ResolveFile(name string) (git.Entry, bool) {
	target, _ := t.ResolveLinks(name)
	return t.FindEntry(target)
}

// Exists reports whether there is a file or a directory at name, after following symbolic links.
func (t *Tree) Exists(name string) bool {
	target, _ := t.ResolveLinks(name)
	return t.hasEntry(target) || target != "" && len(t.ListEntries(target)) > 0
}

// ListFileNames returns the sorted base names of the files directly in dir.
func (t *Tree) ListFileNames(dir string) []string {
	var names []string
	prefix := getDirPrefix(dir)
	for entries := t.ListEntries(dir); len(entries) > 0; {
		name, _, isSubdirectory := strings.Cut(entries[0].Path[len(prefix):], "/")
		if isSubdirectory {
			entries = entries[len(t.ListEntries(prefix+name)):]
			continue
		}
		names = append(names, name)
		entries = entries[1:]
	}
	return names
}
