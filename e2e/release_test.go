package e2e

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/sluice-ci/sluice/internal/testutil/forgetest"
	"github.com/sluice-ci/sluice/internal/testutil/testenv"
	"github.com/sluice-ci/sluice/ops/spec"
)

const (
	releaseBaseName = "sluice_1.2.3_linux_amd64"
	releaseArchive  = releaseBaseName + ".tar.gz"
)

// copyProject commits the project's current work tree to a new repository.
func copyProject(t *testing.T) *testenv.Checkout {
	listing := testenv.RunTool(t, "..", testenv.NewEnv(t), "git",
		"ls-files", "-z", "--cached", "--others", "--exclude-standard")
	projectFiles := files{}
	for name := range strings.SplitSeq(listing, "\x00") {
		// A file whose deletion is not committed yet is still listed.
		if content, err := os.ReadFile(filepath.Join("..", name)); err == nil {
			projectFiles[name] = string(content)
		}
	}
	return testenv.NewCheckout(t, projectFiles)
}

// publishedRelease is a release for this platform, which an HTTP server serves from distDir at url.
type publishedRelease struct {
	source       *testenv.Checkout
	url, distDir string
	// binDir has the sluice that was installed from the release.
	binDir string
}

// buildRelease runs "make release" in dir, and returns the content of SHA256SUMS.
func buildRelease(t *testing.T, dir, url string) string {
	testenv.RunTool(t, dir, os.Environ(), "make", "release", "VERSION=v1.2.3", "URL="+url, "TARGETS=linux/amd64")
	return testenv.RunTool(t, filepath.Join(dir, "dist"), testenv.NewEnv(t), "cat", "SHA256SUMS")
}

func TestRelease(t *testing.T) {
	if runtime.GOOS != "linux" || runtime.GOARCH != "amd64" {
		t.Skip("a release's jobs run on linux/amd64")
	}
	testenv.RequireTool(t, "make")
	t.Parallel()
	release := publishedRelease{source: copyProject(t)}
	release.distDir = filepath.Join(release.source.Dir, "dist")
	server := httptest.NewServer(http.FileServer(http.Dir(release.distDir)))
	t.Cleanup(server.Close)
	release.url = server.URL
	checksums := buildRelease(t, release.source.Dir, release.url)
	release.binDir = release.installAsDocumented(t)

	t.Run("is reproducible in another directory", func(t *testing.T) {
		if rebuilt := buildRelease(t, release.source.Clone().Dir, release.url); rebuilt != checksums {
			t.Errorf("the first build has\n%s\nand the second\n%s", checksums, rebuilt)
		}
	})
	t.Run("pins itself", func(t *testing.T) {
		release.checkInitToApply(newScenario(t, forgetest.StartGitHub(t)), release.url+"/"+releaseBaseName)
	})
	t.Run("pins a git URL", func(t *testing.T) {
		sourceURL := "file://" + release.source.Origin
		release.checkInitToApply(newScenario(t, forgetest.StartGitHub(t)), "", "--source", sourceURL)
	})
	t.Run("runs in the action", release.checkAction)
	t.Run("has a size limit", func(t *testing.T) {
		build := exec.Command("go", "run", "./internal/release",
			"-version=v1.2.3", "-max-size=1000000", "-dir="+t.TempDir())
		build.Dir = release.source.Dir
		output, err := build.CombinedOutput()
		if err == nil || !strings.Contains(string(output), "over the limit of 1000000") {
			t.Errorf("expected the size limit to fail the build: %v\n%s", err, output)
		}
	})
}

// installAsDocumented runs the first script of docs/install.md, and returns the directory that then has sluice.
func (r publishedRelease) installAsDocumented(t *testing.T) string {
	script := getFirstBlock(t, "docs/install.md", "sh")
	script = strings.ReplaceAll(script, "https://downloads.example.com/sluice/v1.2.3", r.url)
	home := t.TempDir()
	binDir := filepath.Join(home, ".local", "bin")
	env := append(testenv.NewEnv(t), "HOME="+home, "PATH="+binDir+":"+os.Getenv("PATH"))
	output := testenv.RunTool(t, home, env, "sh", "-ec", script)
	if !strings.HasSuffix(output, "sluice version 1.2.3") {
		t.Fatalf("the page's commands print:\n%s", output)
	}
	testenv.RunTool(t, filepath.Join(home, releaseBaseName), testenv.NewEnv(t), "bash", "-ec",
		". completions/sluice.bash; complete -p sluice; test -s LICENSE; grep -q hashicorp/hcl THIRD_PARTY_NOTICES")
	return binDir
}

// checkInitToApply runs "sluice init" with initFlags, and then plans and applies a change on runners that have no
// sluice installed. expectedURL is the download URL that init must pin.
func (r publishedRelease) checkInitToApply(t *scenario, expectedURL string, initFlags ...string) {
	t.checkout = t.CreateCheckout(t.newRoot("app", "zero"))
	t.UseJobToken()
	dir := t.checkout.Dir
	initCommand := append([]string{filepath.Join(r.binDir, "sluice"), "init", "--forge=github"}, initFlags...)
	testenv.RunTool(t.T, dir, testenv.NewEngineEnv(t.T), "env", initCommand...)
	if config, err := spec.Load(dir); err != nil || config.Install.URL != expectedURL {
		t.Fatalf("expected install.url %q (%v) in:\n%s",
			expectedURL, err, t.readFile(filepath.Join(dir, spec.FileName)))
	}
	t.pushChange(nil)
	runWithoutSluice := func(op string, job forgetest.Job) {
		workflow := t.newActWorkflow(op, job)
		workflow.Path = nil
		pipeline := testenv.RunAct(t.T, testenv.OpenCheckout(t.T, job.Dir), workflow)
		pipeline.RequireResults(t.T, map[string]testenv.Result{op: testenv.Pass})
	}
	pull := t.openPullRequest("change", t.newRoot("app", "first"))
	runWithoutSluice("plan", t.NewPullRequestJob(pull.Number))
	t.requireContains(t.getPlanComment(pull), "first")
	t.ApprovePullRequest(t.Reviewer, pull.Number)
	runWithoutSluice("apply", t.NewPushJob(t.MergePullRequest(pull.Number, forgetest.MergeCommit)))
	t.requireState("app", "first")
}

const actionWorkflow = `
on: push
jobs:
  own:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-go@v7
      - {id: sluice, uses: acme/sluice@v1, with: {op: plan, token: "", %s}}
      - run: echo "the status is ${{ steps.sluice.outputs.status }}"`

// checkAction runs action.yml with each way of installing sluice.
func (r publishedRelease) checkAction(t *testing.T) {
	archive, err := os.ReadFile(filepath.Join(r.distDir, releaseArchive))
	if err != nil {
		t.Fatal(err)
	}
	formatURLInputs := func(checksum string) string {
		return fmt.Sprintf("url: %q, sha256: %q", r.url+"/"+releaseArchive, checksum)
	}
	sourceInputs := fmt.Sprintf("source: %q, ref: %q", "file://"+r.source.Origin, r.source.RunGit("rev-parse", "HEAD"))
	actions := map[string]string{"acme/sluice": r.source.Clone().Dir}
	for name, test := range map[string]struct {
		inputs      string
		pathDirs    []string
		expectedLog string
	}{
		"path":           {"dir: .", []string{r.binDir}, "the status is ok"},
		"url":            {formatURLInputs(fmt.Sprintf("%x", sha256.Sum256(archive))), nil, "the status is ok"},
		"source":         {sourceInputs, nil, "the status is ok"},
		"wrong checksum": {formatURLInputs(strings.Repeat("a", 64)), []string{r.binDir}, "has the checksum"},
	} {
		t.Run(name, func(t *testing.T) {
			local := &scenario{T: t, stateDir: t.TempDir()}
			checkout := testenv.NewCheckout(t, mergeFiles(local.newRoot("app", "first"), files{
				"sluice.yml": "forge: github\nops: {plan: {kind: plan}}",
				"own.yml":    fmt.Sprintf(actionWorkflow, test.inputs),
			}))
			workflow := testenv.Workflow{File: "own.yml", Event: "push", Path: test.pathDirs, Actions: actions}
			pipeline := testenv.RunAct(t, checkout, workflow)
			local.requireContains(pipeline.Log, test.expectedLog)
			hasPlanned := strings.Contains(pipeline.Log, "1 to create")
			hasPassed := pipeline.Jobs["own"].Result == testenv.Pass
			if expected := name != "wrong checksum"; hasPlanned != expected || hasPassed != expected {
				t.Errorf("planned: %t, passed: %t, expected %t:\n%s", hasPlanned, hasPassed, expected, pipeline.Log)
			}
		})
	}
}

func TestProjectWorkflowsPassLinters(t *testing.T) {
	t.Parallel()
	testenv.RunTool(t, "..", testenv.NewEnv(t), "actionlint", "-shellcheck", testenv.RequireTool(t, "shellcheck"),
		".github/workflows/ci.yml", ".github/workflows/release.yml")
	testenv.RunTool(t, "..", testenv.NewEnv(t), "zizmor", "--offline", "--strict-collection", ".github/workflows")
}
