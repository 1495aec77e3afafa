package git

import (
	"bytes"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

// Revision is the difference between a commit and one of its parents.
type Revision struct {
	Commit, Author string
	// Time is the commit's committer date.
	Time    time.Time
	IsMerge bool
	Edits   []*Edit
}

// Edit is one file before and after a commit.
type Edit struct {
	Path     string
	Old, New FileVersion
	// CommonPrefixLength is the length in bytes of the complete lines at the start of both Old and New. It is zero
	// unless the commit only appended to the file.
	CommonPrefixLength int
}

// FileVersion is a file's content in one commit. It is zero if the commit does not have the file.
type FileVersion struct {
	ID      string
	Content []byte
	// TooLarge means that the content is over [MaxFileSize], and was not read.
	TooLarge bool
}

// ListRevisions returns the whole history of tip, oldest first, with the edits to the files whose paths satisfy match.
// It is optimized for files that are mostly appended to.
func (r *Repo) ListRevisions(ctx context.Context, tip string, match func(path string) bool) ([]*Revision, error) {
	// Ignore refs from "git replace", because they would give this clone a history that origin does not have.
	r = r.withEnv("GIT_NO_REPLACE_OBJECTS=1")
	commits, err := r.runCommand(ctx, nil, "rev-list", "--topo-order", "--reverse", tip, "--")
	if err != nil {
		return nil, err
	}
	output, err := r.runCommand(ctx, bytes.NewReader(commits),
		"diff-tree", "--stdin", "--always", "--root", "-r", "-m", "-z", "--raw",
		"--no-renames", "--no-abbrev", "--encoding=UTF-8", "--format=%H%x00%P%x00%ct%x00%an")
	if err != nil {
		return nil, err
	}
	revisions, editsByPath := parseRevisions(string(output), match)
	oldSizes, err := r.readOldSizes(ctx, editsByPath)
	if err != nil {
		return nil, err
	}
	blobs := r.newBlobReader(ctx)
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for _, edits := range editsByPath {
		group.Go(func() error { return loadContents(edits, oldSizes, blobs) })
	}
	return revisions, errors.Join(group.Wait(), blobs.Close())
}

// parseRevisions parses the output of git diff-tree into revisions, and keeps the edits whose paths satisfy match.
// editsByPath has the same edits, grouped by path. The fields of output are NUL-separated. A commit has four fields:
// its id, parents, time and author. Each of its edits has two: ":OLD_MODE NEW_MODE OLD_ID NEW_ID STATUS" and the path.
func parseRevisions(output string, match func(string) bool) (revisions []*Revision, editsByPath map[string][]*Edit) {
	editsByPath = map[string][]*Edit{}
	for fields := strings.Split(output, "\x00"); len(fields) > 2; {
		firstField := strings.TrimPrefix(fields[0], "\n")
		rawEdit, isEdit := strings.CutPrefix(firstField, ":")
		if !isEdit {
			seconds, _ := strconv.ParseInt(fields[2], 10, 64) // The field is empty for a date that git cannot parse.
			revisions = append(revisions, &Revision{
				Commit: firstField, Author: fields[3], Time: time.Unix(seconds, 0),
				IsMerge: strings.Contains(fields[1], " "),
			})
			fields = fields[4:]
			continue
		}
		if path := fields[1]; match(path) {
			parts := strings.Fields(rawEdit)
			edit := &Edit{Path: path, Old: newFileVersion(parts[0], parts[2]), New: newFileVersion(parts[1], parts[3])}
			revision := revisions[len(revisions)-1]
			revision.Edits = append(revision.Edits, edit)
			editsByPath[path] = append(editsByPath[path], edit)
		}
		fields = fields[2:]
	}
	return revisions, editsByPath
}

// newFileVersion returns the version, without content, of a file with the git mode and blob id. It returns the zero
// value if mode denotes an absent file or a submodule.
func newFileVersion(mode, id string) FileVersion {
	if mode == absentMode || mode == submoduleMode {
		return FileVersion{}
	}
	return FileVersion{ID: id}
}

// readOldSizes returns the size of the old blob of each edit, by id. Git knows a size without unpacking the blob.
func (r *Repo) readOldSizes(ctx context.Context, editsByPath map[string][]*Edit) (map[string]int, error) {
	var ids bytes.Buffer
	for _, edits := range editsByPath {
		for _, edit := range edits {
			if edit.Old.ID != "" {
				ids.WriteString(edit.Old.ID + "\n")
			}
		}
	}
	output, err := r.runCommand(ctx, &ids, "cat-file", "--buffer", "--batch-check=%(objectname) %(objectsize)")
	sizes := map[string]int{}
	for line := range strings.Lines(string(output)) {
		id, size, _ := strings.Cut(strings.TrimSpace(line), " ")
		sizes[id], _ = strconv.Atoi(size) // A missing blob has no size, and causes an error when it is read.
	}
	return sizes, err
}

// loadContents sets Old.Content and New.Content in edits, which all belong to one file. oldSizes maps the id of each
// old blob to its size. The edits are processed newest first. If a prefix of the new content hashes to the id of the
// old blob, the commit only appended, and the old content is a slice of the new content. Git therefore unpacks only the
// versions that were followed by something other than an append.
func loadContents(edits []*Edit, oldSizes map[string]int, blobs *blobReader) error {
	contentByID := map[string][]byte{"": nil}
	loadVersion := func(version *FileVersion) error {
		if content, isLoaded := contentByID[version.ID]; isLoaded {
			version.Content = content
			return nil
		}
		content, err := blobs.readBlob(version.ID)
		if errors.Is(err, ErrTooLarge) {
			version.TooLarge = true
			return nil
		}
		version.Content, contentByID[version.ID] = content, content
		return err
	}
	for _, edit := range slices.Backward(edits) {
		if err := loadVersion(&edit.New); err != nil {
			return err
		}
		prefix := edit.New.Content[:min(oldSizes[edit.Old.ID], len(edit.New.Content))]
		if hasBlobID(prefix, edit.Old.ID) {
			contentByID[edit.Old.ID] = prefix
			edit.CommonPrefixLength = bytes.LastIndexByte(prefix, '\n') + 1
		}
		if err := loadVersion(&edit.Old); err != nil {
			return err
		}
	}
	return nil
}

// hasBlobID reports whether content hashes to id, in the object format that the length of id implies.
func hasBlobID(content []byte, id string) bool {
	hash := sha1.New()
	if len(id) == hex.EncodedLen(sha256.Size) {
		hash = sha256.New()
	}
	fmt.Fprintf(hash, "blob %d\x00", len(content))
	hash.Write(content)
	return hex.EncodeToString(hash.Sum(nil)) == id
}
