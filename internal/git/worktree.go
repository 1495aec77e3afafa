package git

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
)

// IsInEngineCache reports whether path is in a .terraform or .terragrunt-cache directory, where the engine and
// Terragrunt store their downloads.
func IsInEngineCache(path string) bool {
	for component := range strings.SplitSeq(path, "/") {
		if component == ".terraform" || component == ".terragrunt-cache" {
			return true
		}
	}
	return false
}

// HasFileNamed reports whether any directory of the work tree has a file whose name is in names. Untracked files count,
// unless git ignores them. It is much faster than [Repo.ReadWorkTree].
func (r *Repo) HasFileNamed(ctx context.Context, names ...string) (bool, error) {
	args := []string{"ls-files", "--cached", "--others", "--exclude-standard", "--"}
	for _, name := range names {
		args = append(args, ":(glob)**/"+name)
	}
	output, err := r.runCommand(ctx, nil, args...)
	return len(output) > 0, err
}

// ListModifiedFiles returns the files at or below paths that differ from HEAD or are untracked.
func (r *Repo) ListModifiedFiles(ctx context.Context, paths ...string) ([]string, error) {
	args := []string{
		"--literal-pathspecs", "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--",
	}
	output, err := r.runText(ctx, append(args, paths...)...)
	var files []string
	for record := range splitRecords(output) {
		files = append(files, record[len("XY "):])
	}
	return files, err
}

// unverifiedEntry is an entry whose content on disk may differ from HEAD, and so must be hashed.
type unverifiedEntry struct {
	Entry
	// headID is the id of the path in HEAD, or "" if HEAD does not have the path.
	headID string
	// headMode and diskMode are the file modes in HEAD and on disk. They are set only if git status reports them,
	// because git knows whether the file system's modes are reliable.
	headMode, diskMode string
	// isSparse marks a path that may be absent from the disk without being deleted.
	isSparse bool
	// isDirty marks a submodule that has uncommitted changes.
	isDirty bool
}

// differsFromHead reports whether the entry's content or mode differs from HEAD. Call it only after [Repo.hashEntries]
// has set the entry's ID.
func (e *unverifiedEntry) differsFromHead() bool {
	hasNewMode := e.ID != "" && !e.Untracked && e.headMode != "" && e.headMode != e.diskMode
	return e.ID != e.headID || hasNewMode
}

// ReadWorkTree returns a tree of the files that `git add --all` would stage, with the ids that git would assign. It
// omits the untracked files in engine caches. It writes nothing to the repository.
func (r *Repo) ReadWorkTree(ctx context.Context) (*Tree, error) {
	index, status, err := r.readIndexAndStatus(ctx)
	if err != nil {
		return nil, err
	}
	unverified := parseStatus(status)
	tree := r.newTree(ctx)
	tree.dir = r.Dir
	tree.entries = parseIndex(index, unverified)
	tree.sparsePaths = map[string]bool{}
	if err := r.hashEntries(ctx, unverified); err != nil {
		return nil, err
	}
	for path, entry := range unverified {
		if entry.isSparse {
			tree.sparsePaths[path] = true
		}
		if entry.diskMode != "" {
			entry.Executable = entry.diskMode == executableMode
		}
		if entry.ID != "" {
			tree.entries = append(tree.entries, entry.Entry)
		}
		if entry.differsFromHead() {
			tree.changedPaths = append(tree.changedPaths, path)
		}
	}
	tree.sortEntries()
	slices.Sort(tree.changedPaths)
	return tree, nil
}

// readIndexAndStatus runs git ls-files and git status concurrently, and returns their output for [parseIndex] and
// [parseStatus].
func (r *Repo) readIndexAndStatus(ctx context.Context) (index, status []byte, err error) {
	var group errgroup.Group
	group.Go(func() (err error) {
		index, err = r.runCommand(ctx, nil, "ls-files", "--stage", "-v", "-z")
		return err
	})
	group.Go(func() (err error) {
		status, err = r.runCommand(ctx, nil,
			"status", "--porcelain=v2", "-z", "--untracked-files=all", "--no-renames", "--ignore-submodules=untracked")
		return err
	})
	err = group.Wait()
	return index, status, err
}

// parseStatus returns, by path, the entries in the output of `git status --porcelain=v2 -z`.
func parseStatus(status []byte) map[string]*unverifiedEntry {
	entries := map[string]*unverifiedEntry{}
	getOrAddEntry := func(path string) *unverifiedEntry {
		if entries[path] == nil {
			entries[path] = &unverifiedEntry{Path: path}
		}
		return entries[path]
	}
	for record := range splitRecords(status) {
		switch record[0] {
		case '1': // A changed path: 1 XY sub mH mI mW hH hI path
			fields := strings.SplitN(record, " ", 9)
			entry := getOrAddEntry(fields[8])
			entry.isDirty = fields[2][2] == 'M'
			entry.headMode, entry.diskMode = fields[3], fields[5]
			if headID := fields[6]; strings.Trim(headID, "0") != "" {
				entry.headID = headID
			}
		case 'u': // An unmerged path: u XY sub m1 m2 m3 mW h1 h2 h3 path
			fields := strings.SplitN(record, " ", 11)
			getOrAddEntry(fields[10]).headID = fields[8]
		case '?': // An untracked path. It has a trailing slash if it is a nested repository.
			if path := record[2:]; !IsInEngineCache(path) && !strings.HasSuffix(path, "/") {
				getOrAddEntry(path).Untracked = true
			}
		}
	}
	return entries
}

// parseIndex reads the output of `git ls-files --stage -v -z`. It returns the entries that are known to match HEAD,
// and adds the others to unverified.
func parseIndex(index []byte, unverified map[string]*unverifiedEntry) []Entry {
	entries := make([]Entry, 0, bytes.Count(index, []byte{0}))
	for record := range splitRecords(index) { // TAG MODE ID STAGE<tab>PATH
		tag := record[0]
		mode, rest, _ := strings.Cut(record[2:], " ")
		id, rest, _ := strings.Cut(rest, " ")
		_, path, _ := strings.Cut(rest, "\t")
		entry := newEntry(path, mode, id)
		isSparse := tag == 'S' || tag == 's'
		switch reported := unverified[path]; {
		case reported != nil:
			reported.Entry = entry
			reported.isSparse = isSparse
		case tag != 'H': // Git status does not examine files that are marked assume-unchanged or skip-worktree.
			unverified[path] = &unverifiedEntry{Entry: entry, headID: id, isSparse: isSparse}
		default:
			entries = append(entries, entry)
		}
	}
	return entries
}

// hashEntries sets the ID of each entry from its content on disk, or to "" if the path was deleted.
func (r *Repo) hashEntries(ctx context.Context, entries map[string]*unverifiedEntry) error {
	var files []*unverifiedEntry
	for _, entry := range entries {
		info, err := os.Lstat(filepath.Join(r.Dir, entry.Path))
		switch {
		case errors.Is(err, fs.ErrPermission):
			return err
		case err != nil && entry.isSparse:
			continue
		case err == nil && info.Mode().IsRegular():
			files = append(files, entry)
		case err == nil && info.Mode()&fs.ModeSymlink != 0:
			if err := r.hashSymlink(ctx, entry); err != nil {
				return err
			}
		case entry.Kind == Submodule:
			if err := r.identifySubmodule(ctx, entry); err != nil {
				return err
			}
		default:
			entry.ID = ""
		}
	}
	return r.hashFiles(ctx, files)
}

// hashSymlink marks entry as a symbolic link, and sets entry.ID to the blob id of the link's target path.
func (r *Repo) hashSymlink(ctx context.Context, entry *unverifiedEntry) error {
	target, err := readFromDisk(filepath.Join(r.Dir, entry.Path))
	if err != nil {
		return err
	}
	id, err := r.runCommand(ctx, bytes.NewReader(target), "hash-object", "--stdin")
	entry.ID = strings.TrimSpace(string(id))
	entry.Kind = Symlink
	return err
}

// hashFiles sets the ID of each of files to the blob id of its content on disk. The content passes through the
// repository's filters, so that line endings do not affect the ids.
func (r *Repo) hashFiles(ctx context.Context, files []*unverifiedEntry) error {
	if len(files) == 0 {
		return nil
	}
	var quotedPaths bytes.Buffer
	escaper := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`)
	for _, file := range files {
		quotedPaths.WriteString(`"` + escaper.Replace(file.Path) + "\"\n")
	}
	output, err := r.runCommand(ctx, &quotedPaths, "hash-object", "--stdin-paths")
	if err != nil {
		return err
	}
	for i, id := range strings.Fields(string(output)) {
		files[i].ID = id
		files[i].Kind = File
	}
	return nil
}
