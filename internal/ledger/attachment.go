package ledger

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/cenkalti/backoff/v6"

	"github.com/sluice-ci/sluice/internal/git"
)

// LatestRef selects the tip of [Branch] in [Store.ReadAttachment].
const LatestRef = "latest"

// WriteAttachment writes an attachment, which is a file on [Branch] that holds no records, and returns the new commit.
// subject is the commit's message. path must be outside [Dir], so that no gate reads the file. edit receives the
// current content, or nil if the file does not exist, and returns the new content. edit is called again after a
// conflict with another writer.
func (s *Store) WriteAttachment(
	ctx context.Context, path, subject string, edit func(current []byte) ([]byte, error),
) (string, error) {
	write := &attachmentWrite{store: s, path: path, subject: subject, edit: edit}
	err := writeWithRetry(ctx, write)
	return write.writtenCommit, err
}

// attachmentWrite is the [branchWrite] that replaces one attachment.
type attachmentWrite struct {
	store         *Store
	path, subject string
	edit          func(current []byte) ([]byte, error)

	tip string
	// unconfirmedCommits were pushed without a definite rejection, so they may be on the branch.
	unconfirmedCommits []string
	writtenCommit      string
}

func (w *attachmentWrite) fetch(ctx context.Context) (_ string, err error) {
	w.tip, err = w.store.fetchTip(ctx)
	return w.tip, err
}

// hasArrived reports whether one of w.unconfirmedCommits is on the fetched branch. If so, it stores that commit in
// w.writtenCommit.
func (w *attachmentWrite) hasArrived(ctx context.Context) (bool, error) {
	arrivedCommits, err := w.store.repo.FilterAncestors(ctx, w.tip, w.unconfirmedCommits...)
	for commit := range arrivedCommits {
		w.writtenCommit = commit
	}
	return w.writtenCommit != "", err
}

// push commits the edited attachment on top of w.tip and pushes the commit. If the push fails in a way that leaves its
// outcome unknown, the commit is added to w.unconfirmedCommits.
func (w *attachmentWrite) push(ctx context.Context) error {
	commit, err := w.createCommit(ctx)
	if err != nil {
		return backoff.Permanent(err)
	}
	err = w.store.repo.Push(ctx, Branch, w.tip, commit)
	if err == nil {
		w.writtenCommit = commit
		return nil
	}
	// Remember the commit for hasArrived, unless origin rejected it as outdated. Searching for a rejected commit would
	// needlessly fetch the whole history of the branch.
	if pushErr, ok := errors.AsType[*git.PushError](err); !ok || pushErr.Failure != git.PushOutdated {
		w.unconfirmedCommits = append(w.unconfirmedCommits, commit)
	}
	return wrapWriteError(err)
}

// createCommit creates a child commit of w.tip in which the file at w.path has the content that w.edit returns.
func (w *attachmentWrite) createCommit(ctx context.Context) (string, error) {
	current, err := w.store.readFileAt(ctx, w.tip, w.path)
	if err != nil {
		return "", err
	}
	content, err := w.edit(current)
	if err != nil {
		return "", err
	}
	if len(content) > git.MaxFileSize {
		return "", fmt.Errorf("writing %s to the branch %s: %w", w.path, Branch, git.ErrTooLarge)
	}
	return w.store.repo.CreateCommit(ctx, w.tip, w.subject+skipCISuffix, map[string][]byte{w.path: content})
}

// ReadAttachment returns the commit of [Branch] that ref names, and the content of path at that commit.
// content is nil if the file or the branch does not exist.
func (s *Store) ReadAttachment(ctx context.Context, ref, path string) (commit string, content []byte, err error) {
	commit, err = s.fetchTip(ctx)
	if err == nil && commit != "" && ref != LatestRef {
		commit, err = s.resolveBranchCommit(ctx, commit, ref)
	}
	if err != nil {
		return "", nil, err
	}
	content, err = s.readFileAt(ctx, commit, path)
	return commit, content, err
}

// resolveBranchCommit returns the commit that ref names, which must be tip or one of its ancestors.
func (s *Store) resolveBranchCommit(ctx context.Context, tip, ref string) (string, error) {
	var ancestors map[string]bool
	commit, err := s.repo.ResolveOrFetch(ctx, ref)
	if err == nil {
		ancestors, err = s.repo.FilterAncestors(ctx, tip, commit)
	}
	if err != nil || !ancestors[commit] {
		refErr := fmt.Errorf("%q is not a commit on the branch %s; give one that is, or %s", ref, Branch, LatestRef)
		return "", errors.Join(refErr, err)
	}
	return commit, nil
}

// readFileAt returns the content of path at commit, or nil if commit is "" or has no such file.
func (s *Store) readFileAt(ctx context.Context, commit, path string) ([]byte, error) {
	if commit == "" {
		return nil, nil
	}
	tree, err := s.repo.ReadTree(ctx, commit)
	if err != nil {
		return nil, err
	}
	defer tree.Close()
	content, err := tree.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return content, err
}
