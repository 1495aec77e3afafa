package roots_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/sluice-ci/sluice/internal/git"
	"github.com/sluice-ci/sluice/internal/roots"
	"github.com/sluice-ci/sluice/internal/testutil/testenv"
	"github.com/sluice-ci/sluice/ops/spec"
)

func TestMain(m *testing.M) { os.Exit(testenv.RunIsolated(m)) }

// files maps paths to contents.
type files map[string]string

// Special contents in files.
const (
	// symlinkPrefix is followed by the target of a symbolic link.
	symlinkPrefix = "link to "
	// deleted removes the file or directory.
	deleted = "deleted"
)

// providerBlock makes a directory a root with local state.
const providerBlock = "provider \"null\" {}\n"

func formatBlock(header string, lines ...string) string {
	return header + " {\n" + strings.Join(lines, "\n") + "\n}\n"
}

func formatS3Backend(key string) string {
	return fmt.Sprintf("terraform {\n  backend \"s3\" {\n    bucket = \"state\"\n    key = %q\n  }\n}\n", key)
}

// formatPartialBackend returns an S3 backend that has no bucket.
func formatPartialBackend(key string) string {
	return formatBlock("terraform", formatBlock(`backend "s3"`, fmt.Sprintf("key = %q", key)))
}

func formatModuleCall(source string, arguments ...string) string {
	lines := append([]string{fmt.Sprintf("source = %q", source)}, arguments...)
	return formatBlock(fmt.Sprintf("module %q", filepath.Base(source)), lines...)
}

// formatResource returns a resource whose second line evaluates expr.
func formatResource(expr string) string {
	return formatBlock(`resource "terraform_data" "x"`, "input = "+expr)
}

// formatRemoteState returns a data source that reads the S3 state whose key is the value of keyExpr.
func formatRemoteState(keyExpr string, extraLines ...string) string {
	lines := []string{`backend = "s3"`, `config = { bucket = "state", key = ` + keyExpr + " }"}
	return formatBlock(`data "terraform_remote_state" "up"`, append(lines, extraLines...)...)
}

// formatSpec returns a sluice.yml with settings and one Op.
func formatSpec(settings string) string { return settings + "\nops:\n  plan: {kind: plan}\n" }

// checkout is a git repository whose methods fail the test on any error.
type checkout struct {
	*testenv.Checkout
	t *testing.T
}

func newCheckout(t *testing.T, initialFiles files) checkout {
	t.Helper()
	repo := checkout{testenv.NewCheckout(t, nil), t}
	repo.applyEdits(initialFiles)
	repo.Commit("Add the roots")
	return repo
}

// applyEdits changes the work tree.
func (c checkout) applyEdits(edits files) {
	c.t.Helper()
	for name, content := range edits {
		path := filepath.Join(c.Dir, name)
		requireNoError(c.t, os.RemoveAll(path))
		if target, isSymlink := strings.CutPrefix(content, symlinkPrefix); isSymlink {
			requireNoError(c.t, os.MkdirAll(filepath.Dir(path), 0o755))
			requireNoError(c.t, os.Symlink(target, path))
		} else if content != deleted {
			c.WriteFiles(map[string]string{name: content})
		}
	}
}

// openTree returns the tree of commit, or the work tree if commit is "", and the spec in it.
func (c checkout) openTree(commit string) (*git.Tree, *spec.Spec) {
	c.t.Helper()
	repo := &git.Repo{Dir: c.Dir}
	var tree *git.Tree
	var err error
	if commit == "" {
		tree, err = repo.ReadWorkTree(c.t.Context())
	} else {
		tree, err = repo.ReadTree(c.t.Context(), commit)
	}
	requireNoError(c.t, err)
	c.t.Cleanup(func() { _ = tree.Close() })
	if _, hasSpec := tree.FindEntry(spec.FileName); !hasSpec {
		return tree, &spec.Spec{}
	}
	data, err := tree.ReadFile(spec.FileName)
	requireNoError(c.t, err)
	config, err := spec.Parse(spec.FileName, data)
	requireNoError(c.t, err)
	return tree, config
}

// tryLoadSet loads the roots of the work tree, and returns any error.
func (c checkout) tryLoadSet() (*roots.Set, error) {
	c.t.Helper()
	tree, config := c.openTree("")
	return roots.Load(c.t.Context(), tree, ".", config)
}

func (c checkout) loadSet() *roots.Set {
	c.t.Helper()
	set, err := c.tryLoadSet()
	requireNoError(c.t, err)
	return set
}

// selectAfterEdits stages edits, returns the selection against HEAD, and reverts the edits.
// With -short it skips the rest of the test.
func (c checkout) selectAfterEdits(edits files) roots.Selection {
	c.t.Helper()
	if testing.Short() {
		c.t.Skip("each edit runs many git commands")
	}
	c.applyEdits(edits)
	c.RunGit("add", "--all")
	defer c.RunGit("reset", "--hard", "--quiet")
	return c.selectSinceHead()
}

// selectSinceHead compares the work tree with HEAD. It also asserts that the full and incremental comparisons agree.
func (c checkout) selectSinceHead() roots.Selection {
	c.t.Helper()
	current := c.loadSet()
	tree, config := c.openTree("HEAD")
	old, err := current.LoadAt(c.t.Context(), tree, config)
	requireNoError(c.t, err)
	full := roots.SelectAffected(old, current)
	incremental, err := current.SelectChangedSince(c.t.Context(), tree, config)
	requireNoError(c.t, err)
	assertEqual(c.t, listReasons(incremental), listReasons(full))
	assertEqual(c.t, incremental.Removed, full.Removed)
	return incremental
}

// assertEditsSelect edits or adds each file of expectedByPath in turn, and compares the names of the selected roots,
// separated by spaces, with its value.
func (c checkout) assertEditsSelect(expectedByPath map[string]string) {
	c.t.Helper()
	for name, expected := range expectedByPath {
		content, _ := os.ReadFile(filepath.Join(c.Dir, name))
		selection := c.selectAfterEdits(files{name: string(content) + "\n"})
		if actual := strings.Join(listSelectedNames(selection), " "); actual != expected {
			c.t.Errorf("an edit of %s selects %q, expected %q: %v", name, actual, expected, listReasons(selection))
		}
	}
}

func listSelectedNames(selection roots.Selection) []string {
	var names []string
	for _, selected := range selection.Roots {
		names = append(names, selected.Root.Name)
	}
	return names
}

func listReasons(selection roots.Selection) []string {
	var reasons []string
	for _, selected := range selection.Roots {
		reasons = append(reasons, selected.Reasons...)
	}
	return reasons
}

func listNames(members []*roots.Root) []string {
	var names []string
	for _, root := range members {
		names = append(names, root.Name)
	}
	return names
}

func joinNames(members []*roots.Root) string { return strings.Join(listNames(members), " ") }

// mapDependencies maps the name of each root that has dependencies to their names, separated by spaces.
func mapDependencies(set *roots.Set) map[string]string {
	dependencies := map[string]string{}
	for _, root := range set.Roots {
		if len(root.DependsOn) > 0 {
			dependencies[root.Name] = strings.Join(root.DependsOn, " ")
		}
	}
	return dependencies
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func assertEqual[T any](t *testing.T, actual, expected T) {
	t.Helper()
	if diff := cmp.Diff(expected, actual, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("(-expected +actual):\n%s", diff)
	}
}

// assertContains asserts that actual, formatted with %v, contains each of substrings.
func assertContains(t *testing.T, actual any, substrings ...string) {
	t.Helper()
	text := fmt.Sprint(actual)
	for _, substring := range substrings {
		if !strings.Contains(text, substring) {
			t.Errorf("%q does not contain %q", text, substring)
		}
	}
}
