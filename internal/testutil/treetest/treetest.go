// Package treetest creates the git trees that the tests of the configuration readers use. It needs only git.
package treetest

import (
	"testing"

	"github.com/sluice-ci/sluice/internal/git"
	"github.com/sluice-ci/sluice/internal/roots/inputs"
	"github.com/sluice-ci/sluice/internal/testutil/testenv"
)

// NewTree commits files, which maps paths to contents, to a new repository, and returns the commit as a tree in which
// OpenTofu's rules select the configuration files.
func NewTree(t *testing.T, files map[string]string) *inputs.Tree {
	t.Helper()
	return inputs.NewTree(NewGitTree(t, files), inputs.NewCache(), true)
}

// NewGitTree commits files, which maps paths to contents, to a new repository, and returns the commit's tree.
func NewGitTree(t *testing.T, files map[string]string) *git.Tree {
	t.Helper()
	repo := &git.Repo{Dir: testenv.NewCheckout(t, files).Dir}
	tree, err := repo.ReadTree(t.Context(), "HEAD")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = tree.Close() })
	return tree
}
