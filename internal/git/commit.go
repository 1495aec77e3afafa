package git

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// GetUserName returns the author name that git is configured with, or "" if it has none.
func (r *Repo) GetUserName(ctx context.Context) string {
	identity, _ := r.runText(ctx, "-c", "user.useConfigOnly=true", "var", "GIT_AUTHOR_IDENT")
	name, _, _ := strings.Cut(identity, " <")
	return name
}

// CreateCommit creates a commit that writes files on top of parent, and returns its id. If parent is empty, the commit
// is a root commit. If git has no user name, the author is "sluice". CreateCommit does not change any branch, the index
// or the work tree.
func (r *Repo) CreateCommit(ctx context.Context, parent, message string, files map[string][]byte) (string, error) {
	indexDir, err := os.MkdirTemp("", "sluice-index-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(indexDir)
	writer := r.withEnv("GIT_INDEX_FILE=" + filepath.Join(indexDir, "index"))
	if r.GetUserName(ctx) == "" {
		writer = writer.withEnv(
			"GIT_AUTHOR_NAME=sluice", "GIT_AUTHOR_EMAIL=sluice@localhost",
			"GIT_COMMITTER_NAME=sluice", "GIT_COMMITTER_EMAIL=sluice@localhost")
	}
	commitArgs := []string{"commit-tree", "--no-gpg-sign", "-m", message}
	if parent != "" {
		commitArgs = append(commitArgs, "-p", parent)
		if _, err := writer.runText(ctx, "read-tree", parent); err != nil {
			return "", err
		}
	}
	if err := writer.stageFiles(ctx, files); err != nil {
		return "", err
	}
	tree, err := writer.runText(ctx, "write-tree")
	if err != nil {
		return "", err
	}
	return writer.runText(ctx, append(commitArgs, tree)...)
}

// stageFiles writes files, which maps paths to content, to the index. A file that is already executable in the index
// stays executable.
func (r *Repo) stageFiles(ctx context.Context, files map[string][]byte) error {
	modeByPath, err := r.readExecutableModes(ctx)
	if err != nil {
		return err
	}
	var entries bytes.Buffer
	for path, content := range files {
		id, err := r.runCommand(ctx, bytes.NewReader(content), "hash-object", "-w", "--no-filters", "--stdin")
		if err != nil {
			return err
		}
		fmt.Fprintf(&entries, "%s %s\t%s\x00", cmp.Or(modeByPath[path], regularMode), bytes.TrimSpace(id), path)
	}
	_, err = r.runCommand(ctx, &entries, "update-index", "-z", "--index-info")
	return err
}

// readExecutableModes maps the path of each executable file in the index to its mode.
func (r *Repo) readExecutableModes(ctx context.Context) (map[string]string, error) {
	output, err := r.runCommand(ctx, nil, "ls-files", "--stage", "-z")
	modeByPath := map[string]string{}
	for record := range splitRecords(output) {
		if mode, rest, _ := strings.Cut(record, " "); mode == executableMode {
			_, path, _ := strings.Cut(rest, "\t")
			modeByPath[path] = mode
		}
	}
	return modeByPath, err
}
