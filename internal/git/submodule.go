package git

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/internal/origin"
)

// dirtySuffix follows the commit in the ID of a submodule that has uncommitted changes.
const dirtySuffix = "-dirty"

// FindSubmodule returns the path of the submodule that is at the path name or contains it. The second result is false
// if there is no such submodule.
func (t *Tree) FindSubmodule(name string) (string, bool) {
	for end := range len(name) + 1 {
		if end < len(name) && name[end] != '/' {
			continue
		}
		if entry, ok := t.FindEntry(name[:end]); ok && entry.Kind == Submodule {
			return entry.Path, true
		}
	}
	return "", false
}

func (r *Repo) openSubmodule(name string) *Repo {
	return &Repo{Dir: filepath.Join(r.Dir, name), Disposable: r.Disposable}
}

// hasFiles reports whether r.Dir contains anything other than .git. An interrupted clone contains only .git.
func (r *Repo) hasFiles() bool {
	entries, _ := os.ReadDir(r.Dir) // A missing directory has no files.
	return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return entry.Name() != ".git" })
}

// readCheckedOutCommit returns the commit of a submodule's work tree, or "" when it is not checked out.
func (r *Repo) readCheckedOutCommit(ctx context.Context) string {
	if !r.hasFiles() {
		return ""
	}
	commit, err := r.runText(ctx, "--git-dir=.git", "rev-parse", "HEAD")
	if err != nil {
		return ""
	}
	return commit
}

// identifySubmodule updates entry.ID, which starts as the commit that the index records for the submodule, to reflect
// local work in the submodule. If the user has made commits on top of the recorded commit, the ID becomes the
// checked-out commit. If tracked files have uncommitted edits, dirtySuffix is appended. A submodule that is absent or
// at any other commit counts as an incomplete checkout and not as a change. It keeps the recorded commit, and a
// [Completer] updates it or reports an error.
func (r *Repo) identifySubmodule(ctx context.Context, entry *unverifiedEntry) error {
	entry.diskMode = submoduleMode
	submodule := r.openSubmodule(entry.Path)
	commit := submodule.readCheckedOutCommit(ctx)
	if commit == "" {
		return nil
	}
	if commit != entry.ID && !r.Disposable {
		if _, err := submodule.runText(ctx, "merge-base", "--is-ancestor", entry.ID, commit); err == nil {
			entry.ID = commit
		}
	}
	if !entry.isDirty {
		return nil
	}
	// Read the submodule's work tree to confirm that a tracked file has changed, because git status also reports a
	// submodule as modified if only a nested submodule is out of date.
	tree, err := submodule.ReadWorkTree(ctx)
	if err != nil {
		return err
	}
	isTracked := func(path string) bool {
		changed, _ := tree.FindEntry(path)
		return !changed.Untracked
	}
	if slices.ContainsFunc(tree.changedPaths, isTracked) {
		entry.ID += dirtySuffix
	}
	return tree.Close()
}

// checkOutSubmodule checks out the submodule whose path is name. id is the submodule's [Entry.ID], which names the
// commit to check out. If another commit is checked out, it returns an error, unless r is disposable and the submodule
// has no uncommitted changes.
func (r *Repo) checkOutSubmodule(ctx context.Context, downloader downloader, name, id string) error {
	expected, isDirty := strings.CutSuffix(id, dirtySuffix)
	submodule := r.openSubmodule(name)
	actual := submodule.readCheckedOutCommit(ctx)
	if actual == expected {
		return nil
	}
	if actual != "" && (isDirty || !r.Disposable) {
		return fmt.Errorf("commit %s is checked out, but the repository records commit %s",
			AbbreviateCommit(actual), AbbreviateCommit(expected))
	}
	if err := r.configureSubmodule(ctx, name); err != nil {
		return err
	}
	args := []string{"submodule", "--quiet", "update", "--checkout"}
	if !submodule.hasFiles() {
		args = append(args, "--force") // Otherwise git skips an empty work tree whose HEAD is the expected commit.
	}
	if r.isShallow(ctx) {
		args = append(args, "--depth=1")
	}
	args = append(args, "--", name)
	if _, err := downloader.runCommand(ctx, r.Dir, "", []string{literalPathspecs, skipSmudge}, args...); err != nil {
		return err
	}
	// Verify the checked-out commit, because git also exits with 0 if it skipped the submodule.
	if commit, _ := submodule.runText(ctx, "--git-dir=.git", "rev-parse", "HEAD"); commit != expected {
		return fmt.Errorf("git submodule update did not check out commit %s", AbbreviateCommit(expected))
	}
	return nil
}

// configureSubmodule copies the URL of the submodule at name from .gitmodules to the git configuration.
func (r *Repo) configureSubmodule(ctx context.Context, name string) error {
	var options []string
	// Git resolves a relative submodule URL against origin's URL and stores the result on disk, so the credentials are
	// removed from origin's URL first.
	if originURL := r.GetOriginURL(ctx); originURL != "" {
		options = []string{"-c", "remote.origin.url=" + origin.StripCredentials(originURL)}
	}
	subcommands := []string{"init"}
	if r.Disposable {
		subcommands = append(subcommands, "sync") // A reused checkout may have the URL from an earlier commit.
	}
	for _, subcommand := range subcommands {
		args := slices.Concat(options, []string{"submodule", "--quiet", subcommand, "--", name})
		if _, err := r.withEnv(literalPathspecs).runText(ctx, args...); err != nil {
			return err
		}
	}
	return nil
}
