package git_test

import (
	"bytes"
	"encoding/base64"
	"errors"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sluice-ci/sluice/internal/git"
	"github.com/sluice-ci/sluice/internal/testutil/testenv"
)

func TestMain(m *testing.M) { os.Exit(testenv.RunIsolated(m)) }

// isolateGit hides the user's configuration from the git processes under test, and allows local submodules.
func isolateGit(t *testing.T) {
	for _, entry := range testenv.NewEnv(t) {
		name, value, _ := strings.Cut(entry, "=")
		t.Setenv(name, value)
	}
	t.Setenv("GIT_ALLOW_PROTOCOL", "file:http")
}

func addSubmodule(checkout *testenv.Checkout, address, path string) {
	checkout.RunGit("-c", "protocol.file.allow=always", "submodule", "add", address, path)
	checkout.Commit("Add a submodule")
	checkout.Push()
}

func listWorkTree(t *testing.T, repo *git.Repo) *git.Tree {
	t.Helper()
	tree, err := repo.ReadWorkTree(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = tree.Close() })
	return tree
}

// completeAll completes every entry of tree, and of its submodules.
func completeAll(t *testing.T, repo *git.Repo, tree *git.Tree) error {
	completer := repo.NewCompleter(t.Context(), tree)
	defer completer.Close()
	for {
		if err := completer.Complete(t.Context(), tree.ListEntries(".")); err != nil || completer.Tree() == tree {
			return err
		}
		tree = completer.Tree()
	}
}

// expectCompletion completes repo and checks its files. It also checks that the entries, and so the
// fingerprints, are those of HEAD both before and after.
func expectCompletion(t *testing.T, repo *git.Repo, expected map[string]string) {
	t.Helper()
	before := listWorkTree(t, repo)
	if err := completeAll(t, repo, before); err != nil {
		t.Fatal(err)
	}
	expectFiles(t, repo.Dir, expected)
	for _, tree := range []*git.Tree{before, listWorkTree(t, repo)} {
		diff := cmp.Diff(openTree(t, repo.Dir, "HEAD").ListEntries("."), tree.ListEntries("."))
		if diff != "" || tree.ListChangedPaths() != nil {
			t.Errorf("changed: %q; entries (-HEAD +work tree):\n%s", tree.ListChangedPaths(), diff)
		}
	}
}

func expectFiles(t *testing.T, dir string, expected map[string]string) {
	t.Helper()
	for name, text := range expected {
		if data, err := os.ReadFile(filepath.Join(dir, name)); string(data) != text {
			t.Errorf("%s has %q (%v), expected %q", name, data, err, text)
		}
	}
}

func expectIncomplete(t *testing.T, repo *git.Repo, kind git.MissingKind, path string) {
	t.Helper()
	err := completeAll(t, repo, listWorkTree(t, repo))
	incomplete, ok := errors.AsType[*git.IncompleteError](err)
	if !ok || incomplete.Kind != kind || incomplete.Path != path {
		t.Fatalf("error is %v, expected the %s %q", err, kind, path)
	}
}

func TestCompletingSubmodules(t *testing.T) {
	isolateGit(t)
	inner := testenv.NewCheckout(t, map[string]string{"file": "v1"})
	outer := testenv.NewCheckout(t, map[string]string{"main.tf": "outer"})
	addSubmodule(outer, inner.Origin, "inner")
	checkout := testenv.NewCheckout(t, map[string]string{"app/main.tf": "app"})
	addSubmodule(checkout, outer.Origin, "vendor/outer")
	v1 := map[string]string{"vendor/outer/main.tf": "outer", "vendor/outer/inner/file": "v1"}

	job := checkout.Clone("--depth=1", "--sparse")
	jobRepo := &git.Repo{Dir: job.Dir, Disposable: true}
	expectCompletion(t, jobRepo, v1)
	expectFiles(t, job.Dir, map[string]string{"app/main.tf": "app"})

	local := checkout.Clone()
	localRepo := &git.Repo{Dir: local.Dir}
	if err := os.Remove(filepath.Join(local.Dir, "vendor/outer")); err != nil {
		t.Fatal(err)
	}
	expectCompletion(t, localRepo, v1)

	// An interrupted clone leaves a HEAD and no files.
	local.RunGit("-C", "vendor/outer/inner", "rm", "--quiet", "file")
	expectCompletion(t, localRepo, v1)

	oldCommit := checkout.RunGit("rev-parse", "HEAD")
	inner.WriteFiles(map[string]string{"file": "v2"})
	inner.Commit("Edit")
	inner.Push()
	outer.RunGit("-C", "inner", "pull", "--quiet")
	outer.Commit("Update")
	outer.Push()
	checkout.RunGit("-C", "vendor/outer", "pull", "--quiet", "--no-recurse-submodules")
	checkout.Commit("Update")
	checkout.Push()

	job.RunGit("pull", "--quiet", "--no-recurse-submodules")
	expectCompletion(t, jobRepo, map[string]string{"vendor/outer/inner/file": "v2"})

	local.RunGit("pull", "--quiet", "--no-recurse-submodules")
	expectIncomplete(t, localRepo, git.MissingSubmodule, "vendor/outer")
	local.RunGit("-C", "vendor/outer", "pull", "--quiet", "--no-recurse-submodules", "origin", "main")
	expectIncomplete(t, localRepo, git.MissingSubmodule, "vendor/outer/inner")
	expectFiles(t, local.Dir, v1)

	exportDir := t.TempDir()
	if err := jobRepo.Export(t.Context(), oldCommit, exportDir); err != nil {
		t.Fatal(err)
	}
	if err := completeAll(t, jobRepo.OpenExport(t.Context(), exportDir), openTree(t, job.Dir, oldCommit)); err != nil {
		t.Fatal(err)
	}
	expectFiles(t, exportDir, v1)
}

func TestLocalChangesInASubmoduleArePreserved(t *testing.T) {
	isolateGit(t)
	checkout := testenv.NewCheckout(t, map[string]string{"main.tf": ""})
	addSubmodule(checkout, testenv.NewCheckout(t, map[string]string{"file": "v1"}).Origin, "vendor")
	repo := &git.Repo{Dir: checkout.Dir}
	edited := map[string]string{"vendor/file": "edited"}
	checkout.WriteFiles(edited)
	for _, isCommitted := range []bool{false, true} {
		if isCommitted {
			checkout.RunGit("-C", "vendor", "commit", "--all", "--message=Edit")
		}
		tree := listWorkTree(t, repo)
		if err := completeAll(t, repo, tree); err != nil || len(tree.ListChangedPaths()) != 1 {
			t.Errorf("committed %v: error %v, changed %q; expected vendor",
				isCommitted, err, tree.ListChangedPaths())
		}
		expectFiles(t, checkout.Dir, edited)
	}
}

func TestFetchingRefsOfALocalSource(t *testing.T) {
	isolateGit(t)
	checkout := testenv.NewCheckout(t, map[string]string{"file": "v1"})
	checkout.RunGit("tag", "--annotate", "--message=v1", "v1")
	checkout.WriteFiles(map[string]string{"file": "release"})
	checkout.Commit("Edit")
	checkout.RunGit("push", "origin", "v1", "HEAD:refs/heads/release")
	checkout.WriteFiles(map[string]string{"file": "commit"})
	commit := checkout.Commit("Edit")
	checkout.WriteFiles(map[string]string{"file": "tip"})
	checkout.Commit("Edit")
	checkout.Push()
	for _, test := range []struct{ requested, ref, expected string }{
		{"v1", "v1", "v1"}, {git.AnyTag, "v1", "v1"}, {"release", "release", "release"},
		{commit, commit, "commit"}, {commit[:8], commit[:8], "commit"}, {"unknown", "main", "tip"},
	} {
		repo := &git.Repo{Dir: checkout.Clone("--depth=1").Dir}
		completer := repo.NewCompleter(t.Context(), listWorkTree(t, repo))
		if err := completer.FetchRefs(t.Context(), []string{test.requested}); err != nil {
			t.Fatal(err)
		}
		module := t.TempDir()
		checkout.RunGit("clone", "--quiet", "file://"+repo.Dir, module)
		checkout.RunGit("-C", module, "checkout", "--quiet", test.ref)
		expectFiles(t, module, map[string]string{"file": test.expected})
	}
}

// findFilesContaining returns the files below dir that contain text.
func findFilesContaining(t *testing.T, dir, text string) (names []string) {
	t.Helper()
	if err := fs.WalkDir(os.DirFS(dir), ".", func(name string, _ fs.DirEntry, err error) error {
		if data, _ := os.ReadFile(filepath.Join(dir, name)); bytes.Contains(data, []byte(text)) {
			names = append(names, name)
		}
		return err
	}); err != nil {
		t.Fatal(err)
	}
	return names
}

func TestCredentialsReachOnlyOriginAndAreNotStored(t *testing.T) {
	testenv.RequireTool(t, "git-lfs")
	gitea := testenv.StartGitea(t)
	isolateGit(t)
	token := gitea.Admin.Token
	createRepository := func(name string, files map[string]string) *testenv.Checkout {
		gitea.CallAPI(gitea.Admin, http.MethodPost, "/user/repos", map[string]any{"name": name, "private": true}, nil)
		cloneURL := gitea.GetCloneURL(gitea.Admin, gitea.Admin.Login+"/"+name)
		checkout := testenv.NewCheckoutWithOrigin(t, cloneURL, map[string]string{"main.tf": ""})
		checkout.RunGit("lfs", "install", "--local")
		checkout.RunGit("lfs", "track", "*.zip")
		checkout.WriteFiles(files)
		checkout.Commit("Add archives")
		checkout.Push()
		return checkout
	}
	library := createRepository("library", map[string]string{"library.zip": "library"})
	checkout := createRepository("infra", map[string]string{"app/a, [b].zip": "app"})
	addSubmodule(checkout, library.Origin, "relative")
	addSubmodule(checkout, library.Origin, "ssh")
	checkout.RunGit("config", "--file=.gitmodules", "submodule.relative.url", "../library.git")
	sshURL := "git@127.0.0.1:" + gitea.Admin.Login + "/library.git"
	checkout.RunGit("config", "--file=.gitmodules", "submodule.ssh.url", sshURL)
	checkout.Commit("Use URLs without credentials")
	checkout.Push()
	expected := map[string]string{
		"app/a, [b].zip": "app", "relative/library.zip": "library", "ssh/library.zip": "library",
	}
	testenv.RunTool(t, "", os.Environ(), "git", "config", "--global", "credential.helper", "store")

	withPassword := checkout.Clone("--depth=1")
	expectCompletion(t, &git.Repo{Dir: withPassword.Dir, Disposable: true}, expected)

	job := checkout.Clone("--depth=1")
	originURL := gitea.URL + "/" + gitea.Admin.Login + "/infra.git"
	job.RunGit("remote", "set-url", "origin", originURL)
	repo := &git.Repo{Dir: job.Dir, Disposable: true}
	expectIncomplete(t, repo, git.MissingLFSObject, "app/a, [b].zip")
	repo.Authenticate(originURL, token)
	tree, err := repo.ReadTree(t.Context(), "HEAD")
	if err != nil {
		t.Fatal(err)
	}
	defer tree.Close()
	if data, err := tree.ReadFile("app/a, [b].zip"); string(data) != "app" {
		t.Errorf("the commit's file has %q (%v), expected the object", data, err)
	}
	expectCompletion(t, repo, expected)

	exportDir := t.TempDir()
	passwordRepo := &git.Repo{Dir: withPassword.Dir}
	if err := passwordRepo.Export(t.Context(), job.RunGit("rev-parse", "HEAD"), exportDir); err != nil {
		t.Fatal(err)
	}
	if err := completeAll(t, passwordRepo.OpenExport(t.Context(), exportDir), tree); err != nil {
		t.Fatal(err)
	}
	expectFiles(t, exportDir, expected)
	withPassword.RunGit("remote", "remove", "origin")

	var requestCount, authorizedCount atomic.Int32
	otherHost := httptest.NewServer(http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		requestCount.Add(1)
		if request.Header.Get("Authorization") != "" {
			authorizedCount.Add(1)
		}
		response.Header().Set("WWW-Authenticate", `Basic realm="git"`)
		response.WriteHeader(http.StatusUnauthorized)
	}))
	defer otherHost.Close()
	job.RunGit("update-index", "--add", "--cacheinfo", "160000,"+library.RunGit("rev-parse", "HEAD")+",other")
	job.RunGit("config", "--file=.gitmodules", "submodule.other.path", "other")
	job.RunGit("config", "--file=.gitmodules", "submodule.other.url", otherHost.URL+"/other.git")
	expectIncomplete(t, repo, git.MissingSubmodule, "other")
	if requestCount.Load() == 0 || authorizedCount.Load() > 0 {
		t.Errorf("%d of %d requests to another host had credentials", authorizedCount.Load(), requestCount.Load())
	}

	for _, dir := range []string{withPassword.Dir, job.Dir, exportDir, os.Getenv("HOME")} {
		for _, secret := range []string{token, base64.StdEncoding.EncodeToString([]byte("x-access-token:" + token))} {
			if names := findFilesContaining(t, dir, secret); len(names) > 0 {
				t.Errorf("the token is stored in %q", names)
			}
		}
	}
}
