package testenv

import (
	"path/filepath"
	"slices"
	"testing"
)

// Checkout is a git work tree. Its methods fail the test on any error.
type Checkout struct {
	Dir string
	// Origin is the path or URL of the remote origin.
	Origin string

	t   testing.TB
	env []string
}

// NewCheckout creates a checkout of the branch main, with files committed and pushed to a new bare origin.
func NewCheckout(t testing.TB, files map[string]string) *Checkout {
	t.Helper()
	origin := filepath.Join(t.TempDir(), "origin.git")
	RunTool(t, "", NewEnv(t), "git", "init", "--quiet", "--bare", "--initial-branch=main", origin)
	return NewCheckoutWithOrigin(t, origin, files)
}

// NewCheckoutWithOrigin creates a checkout of the branch main, with files committed and pushed to origin. origin is an
// existing empty repository, such as one on a forge.
func NewCheckoutWithOrigin(t testing.TB, origin string, files map[string]string) *Checkout {
	t.Helper()
	checkout := &Checkout{Dir: t.TempDir(), Origin: origin, t: t, env: NewEnv(t)}
	checkout.RunGit("init", "--quiet", "--initial-branch=main")
	checkout.RunGit("remote", "add", "origin", origin)
	checkout.WriteFiles(files)
	checkout.Commit("Add the first files")
	checkout.Push()
	checkout.RunGit("remote", "set-head", "origin", "main")
	return checkout
}

// OpenCheckout returns the existing checkout in dir.
func OpenCheckout(t testing.TB, dir string) *Checkout {
	t.Helper()
	checkout := &Checkout{Dir: dir, t: t, env: NewEnv(t)}
	checkout.Origin = checkout.RunGit("remote", "get-url", "origin")
	return checkout
}

// WriteFiles creates or replaces files, which maps slash-separated paths to contents.
func (c *Checkout) WriteFiles(files map[string]string) {
	c.t.Helper()
	for name, content := range files {
		writeFile(c.t, filepath.Join(c.Dir, filepath.FromSlash(name)), content)
	}
}

// Commit commits the whole work tree, changed or not, and returns the commit.
func (c *Checkout) Commit(message string) string {
	c.t.Helper()
	c.RunGit("add", "--all")
	c.RunGit("commit", "--quiet", "--allow-empty", "--message", message)
	return c.RunGit("rev-parse", "HEAD")
}

// Push pushes the current branch to origin.
func (c *Checkout) Push() {
	c.t.Helper()
	c.RunGit("push", "--quiet", "--set-upstream", "origin", "HEAD")
}

// RunGit runs git in the checkout and returns its trimmed output.
func (c *Checkout) RunGit(args ...string) string {
	c.t.Helper()
	return RunTool(c.t, c.Dir, c.env, "git", args...)
}

// Clone creates another checkout of the same origin. flags, such as --depth=1, are passed to git clone.
func (c *Checkout) Clone(flags ...string) *Checkout {
	c.t.Helper()
	clone := *c
	clone.Dir = c.t.TempDir()
	// Without --no-local, git ignores --depth for an origin on disk.
	clone.RunGit(slices.Concat([]string{"clone", "--quiet", "--no-local"}, flags, []string{c.Origin, "."})...)
	return &clone
}
