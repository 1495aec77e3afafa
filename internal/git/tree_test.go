package git_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/sluice-ci/sluice/internal/git"
	"github.com/sluice-ci/sluice/internal/testutil/testenv"
)

// openTree returns the tree of commit, or the work tree if commit is "".
func openTree(t *testing.T, dir, commit string) *git.Tree {
	t.Helper()
	repo := &git.Repo{Dir: dir}
	tree, err := repo.ReadWorkTree(t.Context())
	if commit != "" {
		tree, err = repo.ReadTree(t.Context(), commit)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = tree.Close() })
	return tree
}

func TestWorkTreeIsWhatWouldBeCommitted(t *testing.T) {
	checkout := testenv.NewCheckout(t, map[string]string{
		".gitattributes": "*.tf text\n", ".gitignore": "ignored\n",
		"same": "1", "edited": "1", "staged": "1", "undone": "1", "deleted": "1",
		"unstaged": "1", "hidden": "1", "now-a-dir": "1", "crlf.tf": "a\n",
	})
	checkout.WriteFiles(map[string]string{"staged": "2", "undone": "2"})
	checkout.RunGit("add", "staged", "undone")
	checkout.RunGit("rm", "--cached", "unstaged")
	checkout.RunGit("update-index", "--assume-unchanged", "hidden")
	err := errors.Join(
		os.Remove(filepath.Join(checkout.Dir, "deleted")),
		os.Remove(filepath.Join(checkout.Dir, "now-a-dir")),
		os.Symlink("same", filepath.Join(checkout.Dir, "link")),
	)
	if err != nil {
		t.Fatal(err)
	}
	checkout.WriteFiles(map[string]string{
		"edited": "2", "undone": "1", "hidden": "2", "crlf.tf": "a\r\n", "ignored": "",
		"now-a-dir/é \"a\"\n.txt": "new",
	})

	workTree := openTree(t, checkout.Dir, "")
	expected := []string{"deleted", "edited", "hidden", "link", "now-a-dir", "now-a-dir/é \"a\"\n.txt", "staged"}
	if diff := cmp.Diff(expected, workTree.ListChangedPaths()); diff != "" {
		t.Errorf("changed (-expected +actual):\n%s", diff)
	}
	checkout.RunGit("update-index", "--no-assume-unchanged", "hidden")
	committed := openTree(t, checkout.Dir, checkout.Commit("Commit it all"))
	ignoreUntracked := cmpopts.IgnoreFields(git.Entry{}, "Untracked")
	if diff := cmp.Diff(committed.ListEntries("."), workTree.ListEntries("."), ignoreUntracked); diff != "" {
		t.Errorf("entries (-commit +work tree):\n%s", diff)
	}
}

func TestASparseCheckoutDeletesNothing(t *testing.T) {
	checkout := testenv.NewCheckout(t, map[string]string{"in/a": "in", "out/a": "out"})
	checkout.RunGit("sparse-checkout", "set", "in")
	tree := openTree(t, checkout.Dir, "")
	if data, err := tree.ReadFile("out/a"); string(data) != "out" || len(tree.ListChangedPaths()) > 0 {
		t.Errorf("read %q, %v; changed %v", data, err, tree.ListChangedPaths())
	}
}

func TestReadingATree(t *testing.T) {
	checkout := testenv.NewCheckout(t, map[string]string{
		"a/large": strings.Repeat("\n", git.MaxFileSize+1), "a/b/small": "small", "a.txt": "", "ab/c": "",
	})
	for _, commit := range []string{"HEAD", ""} {
		tree := openTree(t, checkout.Dir, commit)
		if actual := tree.ListFiles("a"); !slices.Equal(actual, []string{"a/b/small", "a/large"}) {
			t.Errorf("%q: files %v", commit, actual)
		}
		if _, err := tree.ReadFile("a/large"); !errors.Is(err, git.ErrTooLarge) {
			t.Errorf("%q: a large file gives %v", commit, err)
		}
		if _, err := tree.ReadFile("a/b"); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%q: a directory gives %v", commit, err)
		}
		if data, err := tree.ReadFile("a/b/small"); string(data) != "small" {
			t.Errorf("%q: read %q, %v", commit, data, err)
		}
	}
}

func TestDiff(t *testing.T) {
	checkout := testenv.NewCheckout(t, map[string]string{"deleted": "1", "edited": "1", "same": "1"})
	before := openTree(t, checkout.Dir, "HEAD")
	checkout.RunGit("rm", "--quiet", "deleted")
	checkout.WriteFiles(map[string]string{"added": "1", "edited": "2"})
	paths, hasOnlyFiles := before.Diff(openTree(t, checkout.Dir, ""))
	if expected := []string{"added", "deleted", "edited"}; !slices.Equal(paths, expected) || !hasOnlyFiles {
		t.Errorf("Diff = %q, %t; expected %q, true", paths, hasOnlyFiles, expected)
	}
	if err := os.Symlink("same", filepath.Join(checkout.Dir, "symlink")); err != nil {
		t.Fatal(err)
	}
	if paths, hasOnlyFiles := before.Diff(openTree(t, checkout.Dir, "")); len(paths) != 4 || hasOnlyFiles {
		t.Errorf("with a new symbolic link, Diff = %q, %t; expected four paths, false", paths, hasOnlyFiles)
	}
}
