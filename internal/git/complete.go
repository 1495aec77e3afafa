package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// MissingKind is the reason why an entry's content is not in a checkout.
type MissingKind string

// The kinds of missing content.
const (
	MissingSubmodule  MissingKind = "submodule"
	MissingLFSObject  MissingKind = "Git LFS object"
	MissingSparseFile MissingKind = "file outside the sparse checkout"
)

// IncompleteError reports an entry whose content is not in the checkout and could not be fetched.
type IncompleteError struct {
	Kind MissingKind
	// Path is relative to the top-level directory of the checkout.
	Path string
	Err  error
}

func (e *IncompleteError) Error() string {
	var nextStep string
	switch e.Kind {
	case MissingSubmodule:
		nextStep = `run "git submodule update --init --recursive", or "git add" the submodule to use its current ` +
			"commit; in a job, give SLUICE_TOKEN read access to the submodule's repository"
	case MissingLFSObject:
		nextStep = `install git-lfs and run "git lfs pull"; if origin lacks the object, ` +
			`run "git lfs push --all origin" in a clone that has it`
	case MissingSparseFile:
		nextStep = `run "git sparse-checkout disable"`
	}
	return fmt.Sprintf("%s %q is not available: %v; %s", e.Kind, e.Path, e.Err, nextStep)
}

func (e *IncompleteError) Unwrap() error { return e.Err }

// Completer fetches the submodules, Git LFS objects and sparse files that a checkout lacks, on demand.
// It never overwrites local changes. It is not safe for concurrent use.
type Completer struct {
	repo       *Repo
	downloader downloader
	tree       *Tree
	// submodules has the submodules that are checked out, by their paths in the top-level checkout.
	submodules map[string]*Repo
	// results has the error for each path that has been examined, or nil if its content is on disk.
	results map[string]error
	// fetchedRefs has the error, or nil, for each ref that was passed to [Completer.FetchRefs].
	fetchedRefs map[string]error
}

// NewCompleter returns a Completer for this checkout. tree must list the files of the checkout. Call [Completer.Close]
// when done.
func (r *Repo) NewCompleter(ctx context.Context, tree *Tree) *Completer {
	return &Completer{
		repo: r, downloader: r.newDownloader(ctx), tree: tree,
		submodules: map[string]*Repo{}, results: map[string]error{}, fetchedRefs: map[string]error{},
	}
}

// Tree returns the checkout's tree, in which each submodule completed so far is replaced by its files.
// It returns the same pointer until another submodule is completed.
func (c *Completer) Tree() *Tree { return c.tree }

// Close stops the processes that read from submodules.
func (c *Completer) Close() error {
	var errs []error
	for _, tree := range c.tree.submodules {
		errs = append(errs, tree.Close())
	}
	return errors.Join(errs...)
}

// Complete fetches the content of entries and writes it to the work tree, unless it is already there. entries must come
// from [Completer.Tree]. For a submodule, Complete checks it out but does not complete the entries inside it: the
// caller selects those from the new tree and calls Complete again. The error is the [*IncompleteError] of the first
// entry that is still missing.
func (c *Completer) Complete(ctx context.Context, entries []Entry) error {
	// An entry's owner is the innermost submodule that contains it, or "." for the top-level checkout.
	pendingByOwner := map[string][]Entry{}
	for _, entry := range entries {
		if _, isExamined := c.results[entry.Path]; !isExamined {
			c.results[entry.Path] = nil
			owner := findOwner(c.submodules, entry.Path)
			entry.Path = strings.TrimPrefix(entry.Path, owner+"/")
			pendingByOwner[owner] = append(pendingByOwner[owner], entry)
		}
	}
	for _, owner := range slices.Sorted(maps.Keys(pendingByOwner)) {
		c.restoreSparseEntries(ctx, owner, pendingByOwner[owner])
		c.fetchLFSObjects(ctx, owner, pendingByOwner[owner])
		for _, entry := range pendingByOwner[owner] {
			if entry.Kind == Submodule {
				c.fetchSubmodule(ctx, owner, entry)
			}
		}
	}
	for _, entry := range entries {
		if err := c.results[entry.Path]; err != nil {
			return err
		}
	}
	return nil
}

// findOwner returns the path of the innermost submodule that contains the path name, or "." if none does. The keys of
// submodules are the paths of the submodules.
func findOwner[T any](submodules map[string]*T, name string) string {
	dir := path.Dir(name)
	for dir != "." && dir != "/" && submodules[dir] == nil {
		dir = path.Dir(dir)
	}
	return dir
}

// getRepo returns the submodule at the path owner, or the top-level checkout if owner is ".".
func (c *Completer) getRepo(owner string) *Repo { return cmp.Or(c.submodules[owner], c.repo) }

// recordFailure stores an [*IncompleteError] in c.results for the path name, which is relative to the directory owner.
func (c *Completer) recordFailure(kind MissingKind, owner, name string, err error) {
	name = path.Join(owner, name)
	c.results[name] = &IncompleteError{Kind: kind, Path: name, Err: err}
}

// restoreSparseEntries writes to disk each item of entries that a sparse checkout omits, and records each failure in
// c.results. The paths of entries are relative to owner, which is a submodule's path or ".".
func (c *Completer) restoreSparseEntries(ctx context.Context, owner string, entries []Entry) {
	repo := c.getRepo(owner)
	isAbsent := func(name string) bool {
		_, err := os.Lstat(filepath.Join(repo.Dir, name))
		return err != nil
	}
	sparsePaths := cmp.Or(c.tree.submodules[owner], c.tree).sparsePaths
	var absent []string
	for _, entry := range entries {
		if sparsePaths[entry.Path] && isAbsent(entry.Path) {
			absent = append(absent, entry.Path)
		}
	}
	if len(absent) == 0 {
		return
	}
	// Write the files without changing the sparse-checkout patterns, so that "git sparse-checkout reapply" removes
	// these files again.
	_, err := repo.withEnv(skipSmudge).runCommand(ctx, joinRecords(absent),
		"checkout-index", "--ignore-skip-worktree-bits", "-z", "--stdin")
	for _, name := range absent {
		if isAbsent(name) {
			c.recordFailure(MissingSparseFile, owner, name, cmp.Or(err, os.ErrNotExist))
		}
	}
}

// fetchLFSObjects downloads the object for each of entries that is still a Git LFS pointer on disk, and records each
// failure in c.results. The paths of entries are relative to owner, which is a submodule's path or ".".
func (c *Completer) fetchLFSObjects(ctx context.Context, owner string, entries []Entry) {
	repo := c.getRepo(owner)
	var pointers []string
	for _, entry := range entries {
		if entry.Kind == File && repo.isPointerOnDisk(entry.Path) {
			pointers = append(pointers, entry.Path)
		}
	}
	lfsPaths, err := repo.selectLFSPaths(ctx, pointers)
	if err == nil {
		if len(lfsPaths) == 0 {
			return
		}
		pointers = lfsPaths
		err = repo.pullLFSObjects(ctx, c.downloader, pointers)
	}
	for _, name := range pointers {
		if repo.isPointerOnDisk(name) {
			c.recordFailure(MissingLFSObject, owner, name,
				cmp.Or(err, errors.New("the file is still a pointer, and not the object's content")))
		}
	}
}

// fetchSubmodule checks out the submodule entry and adds its files to c.tree, or records the failure in c.results.
// entry.Path is relative to owner, which is the path of the parent submodule or ".".
func (c *Completer) fetchSubmodule(ctx context.Context, owner string, entry Entry) {
	parent := c.getRepo(owner)
	if err := parent.checkOutSubmodule(ctx, c.downloader, entry.Path, entry.ID); err != nil {
		c.recordFailure(MissingSubmodule, owner, entry.Path, err)
		return
	}
	submodule := parent.openSubmodule(entry.Path)
	// Detach ctx from its cancellation, because the tree keeps ctx for later reads, and other roots read the tree after
	// this call's context has ended.
	files, err := submodule.ReadWorkTree(context.WithoutCancel(ctx))
	if err != nil {
		c.recordFailure(MissingSubmodule, owner, entry.Path, err)
		return
	}
	name := path.Join(owner, entry.Path)
	c.submodules[name] = submodule
	c.tree = c.tree.expandSubmodule(name, files)
}

// expandSubmodule returns a copy of t in which the entries of files replace the single entry of the submodule at the
// path name.
func (t *Tree) expandSubmodule(name string, files *Tree) *Tree {
	expanded := *t
	expanded.entries = slices.DeleteFunc(slices.Clone(t.entries), func(entry Entry) bool { return entry.Path == name })
	for _, entry := range files.entries {
		entry.Path = name + "/" + entry.Path
		expanded.entries = append(expanded.entries, entry)
	}
	expanded.sortEntries()
	expanded.submodules = map[string]*Tree{name: files}
	maps.Copy(expanded.submodules, t.submodules)
	return &expanded
}
