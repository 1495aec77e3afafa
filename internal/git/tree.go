package git

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sort"
	"strings"
	"syscall"
)

// MaxFileSize is the size in bytes of the largest file that a [Tree] reads. Larger files are still listed.
const MaxFileSize = 16 << 20

// ErrTooLarge is returned for a read of a file over [MaxFileSize].
var ErrTooLarge = errors.New("the file is larger than 16 MiB")

// EntryKind is the type of an [Entry].
type EntryKind uint8

// The kinds of entry.
const (
	File EntryKind = iota
	Symlink
	Submodule
)

// The file modes that git prints.
const (
	absentMode     = "000000"
	regularMode    = "100644"
	executableMode = "100755"
	symlinkMode    = "120000"
	submoduleMode  = "160000"
)

// Entry is one path of a [Tree].
type Entry struct {
	// Path is slash-separated, and relative to the top-level directory.
	Path string
	// ID is the id of the blob, or the commit of a submodule.
	ID   string
	Kind EntryKind
	// Executable is the file's executable bit, which is the only permission that git records.
	Executable bool
	// Untracked marks a file of the work tree that is not in the index.
	Untracked bool
}

func newEntry(path, mode, id string) Entry {
	entry := Entry{Path: path, ID: id, Kind: File, Executable: mode == executableMode}
	switch mode {
	case symlinkMode:
		entry.Kind = Symlink
	case submoduleMode:
		entry.Kind = Submodule
	}
	return entry
}

// Tree lists and reads the files of a commit or of the work tree. It is safe for concurrent use.
type Tree struct {
	dir string
	// entries and changedPaths are sorted by path.
	entries      []Entry
	changedPaths []string
	blobs        *blobReader
	// sparsePaths has the paths that a sparse checkout may omit from the disk.
	sparsePaths map[string]bool
	// submodules maps the path of each expanded submodule to its tree. entries lists the files of those trees instead
	// of one entry for the submodule.
	submodules        map[string]*Tree
	resolveLFSPointer func(path string, content []byte) ([]byte, error)
}

func (r *Repo) newTree(ctx context.Context) *Tree {
	return &Tree{
		blobs: r.newBlobReader(ctx),
		resolveLFSPointer: func(path string, content []byte) ([]byte, error) {
			return r.resolveLFSPointer(ctx, path, content)
		},
	}
}

// ReadTree lists the files of commit. ctx also applies to later reads from the tree.
func (r *Repo) ReadTree(ctx context.Context, commit string) (*Tree, error) {
	output, err := r.runCommand(ctx, nil, "ls-tree", "-r", "-z", "--full-tree", "--end-of-options", commit)
	if err != nil {
		return nil, err
	}
	tree := r.newTree(ctx)
	for record := range splitRecords(output) { // MODE TYPE ID<tab>PATH
		mode, rest, _ := strings.Cut(record, " ")
		_, rest, _ = strings.Cut(rest, " ")
		id, path, _ := strings.Cut(rest, "\t")
		tree.entries = append(tree.entries, newEntry(path, mode, id))
	}
	tree.sortEntries()
	return tree, nil
}

func (t *Tree) sortEntries() {
	slices.SortFunc(t.entries, func(a, b Entry) int { return strings.Compare(a.Path, b.Path) })
}

// Dir returns the top-level directory of the work tree, or "" for the tree of a commit.
func (t *Tree) Dir() string { return t.dir }

// ListChangedPaths returns the sorted paths that differ from HEAD. The tree of a commit has none.
func (t *Tree) ListChangedPaths() []string { return t.changedPaths }

// ListEntriesWithPrefix returns the sorted entries whose paths start with prefix. The caller must not modify them.
func (t *Tree) ListEntriesWithPrefix(prefix string) []Entry {
	rest := t.entries[t.findLowerBound(prefix):]
	end := sort.Search(len(rest), func(i int) bool { return !strings.HasPrefix(rest[i].Path, prefix) })
	return rest[:end]
}

// findLowerBound returns the index of the first entry whose path is not less than path.
func (t *Tree) findLowerBound(path string) int {
	return sort.Search(len(t.entries), func(i int) bool { return t.entries[i].Path >= path })
}

// ListEntries returns the sorted entries at any depth in dir. The top-level directory is ".".
func (t *Tree) ListEntries(dir string) []Entry {
	if dir == "." {
		return t.entries
	}
	return t.ListEntriesWithPrefix(dir + "/")
}

// ListFiles returns the sorted paths of the entries at any depth in dir.
func (t *Tree) ListFiles(dir string) []string {
	var paths []string
	for _, entry := range t.ListEntries(dir) {
		paths = append(paths, entry.Path)
	}
	return paths
}

// FindEntry returns the entry at path, and reports whether it exists. A directory has no entry.
func (t *Tree) FindEntry(path string) (Entry, bool) {
	if i := t.findLowerBound(path); i < len(t.entries) && t.entries[i].Path == path {
		return t.entries[i], true
	}
	return Entry{}, false
}

// Diff returns the sorted paths whose entries differ between t and other, and reports whether all of those entries
// are regular files.
func (t *Tree) Diff(other *Tree) (paths []string, hasOnlyFiles bool) {
	hasOnlyFiles = true
	left, right := t.entries, other.entries
	for len(left)+len(right) > 0 {
		var differing Entry
		switch {
		case len(left) > 0 && len(right) > 0 && left[0] == right[0]:
			left, right = left[1:], right[1:]
			continue
		case len(right) == 0 || len(left) > 0 && left[0].Path <= right[0].Path:
			differing, left = left[0], left[1:]
		default:
			differing, right = right[0], right[1:]
		}
		paths = append(paths, differing.Path)
		hasOnlyFiles = hasOnlyFiles && differing.Kind == File
	}
	return slices.Compact(paths), hasOnlyFiles
}

// ReadFile returns the content of a file, or the target of a symbolic link. For a path that the tree lacks, the error
// is [fs.ErrNotExist].
func (t *Tree) ReadFile(path string) ([]byte, error) {
	entry, ok := t.FindEntry(path)
	if !ok || entry.Kind == Submodule {
		return nil, &fs.PathError{Op: "read", Path: path, Err: fs.ErrNotExist}
	}
	if len(t.submodules) > 0 {
		if owner := findOwner(t.submodules, path); owner != "." {
			return t.submodules[owner].ReadFile(strings.TrimPrefix(path, owner+"/"))
		}
	}
	content, err := t.readEntry(entry)
	if err != nil {
		return nil, err
	}
	return t.resolveLFSPointer(path, content)
}

// readEntry returns the content of entry from the disk if t is a work tree that has the file, and otherwise from the
// entry's blob. It does not resolve a Git LFS pointer.
func (t *Tree) readEntry(entry Entry) ([]byte, error) {
	// Prefer the file on disk, because it has the content that an engine reads, after filters such as git-crypt. The
	// files that a sparse checkout omits are read from their blobs.
	if t.dir != "" {
		if content, err := readFromDisk(filepath.Join(t.dir, entry.Path)); !errors.Is(err, fs.ErrNotExist) {
			return content, err
		}
	}
	content, err := t.blobs.readBlob(entry.ID)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", entry.Path, err)
	}
	return content, nil
}

// readFromDisk returns the content of the file at path, or the target of the symbolic link there.
func readFromDisk(path string) ([]byte, error) {
	info, err := os.Lstat(path)
	switch {
	case err != nil:
		return nil, err
	case info.Mode()&fs.ModeSymlink != 0:
		target, err := os.Readlink(path)
		return []byte(filepath.ToSlash(target)), err
	case info.Size() > MaxFileSize:
		return nil, fmt.Errorf("%s: %w", path, ErrTooLarge)
	}
	// Open and read the file directly. That takes half as many system calls as os.ReadFile, which would stat the file
	// again and toggle O_NONBLOCK.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content := make([]byte, info.Size())
	_, err = io.ReadFull(file, content)
	return content, err
}

// Close stops the process that reads blobs. A later read starts another.
func (t *Tree) Close() error { return t.blobs.Close() }
