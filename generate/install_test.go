package generate_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/testutil/testenv"
)

const (
	downloadedProgram = `#!/bin/sh
echo "downloaded sluice ran: $*"
case $0 in "$RUNNER_TEMP"/*) ;; *) exit 1 ;; esac
echo status=gated >>"${GITHUB_OUTPUT:-/dev/null}"
`
	sourceProgram = "package main\n\nfunc main() { println(\"built\", \"sluice ran\") }\n"
)

// serveDownload serves content over HTTP, and returns the url and sha256 keys that install it.
func serveDownload(t *testing.T, content []byte) string {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(writer http.ResponseWriter, _ *http.Request) {
		_, _ = writer.Write(content)
	}))
	t.Cleanup(server.Close)
	return fmt.Sprintf(`url: "%s/get?a=[1]&b='2'", sha256: "%X"`, server.URL, sha256.Sum256(content))
}

func buildArchive(t *testing.T, name string) []byte {
	t.Helper()
	var archive bytes.Buffer
	gzipWriter := gzip.NewWriter(&archive)
	files := tar.NewWriter(gzipWriter)
	must(0, files.AddFS(fstest.MapFS{name: {Data: []byte(downloadedProgram)}, "LICENSE": {}}))(t)
	must(0, files.Close())(t)
	must(0, gzipWriter.Close())(t)
	return archive.Bytes()
}

// createSourceRepository returns the source and ref keys of a commit that is no longer a branch's tip.
func createSourceRepository(t *testing.T) string {
	t.Helper()
	checkout := testenv.NewCheckout(t, map[string]string{
		"go.mod": "module fake\n\ngo 1.21\n", "cmd/sluice/main.go": sourceProgram,
	})
	ref := checkout.RunGit("rev-parse", "HEAD")
	checkout.WriteFiles(map[string]string{"cmd/sluice/main.go": "broken"})
	checkout.Commit("Break the build")
	checkout.Push()
	return fmt.Sprintf("source: %q, ref: %q", checkout.Origin, ref)
}

func serveWithWrongChecksum(t *testing.T) string {
	t.Helper()
	url, _, _ := strings.Cut(serveDownload(t, []byte(downloadedProgram)), "sha256")
	return url + "sha256: " + strings.Repeat("a", 64)
}

// assertJobOutcome checks that the log of job contains expected, and that the job passed and ran sluice if and only if
// expected contains "sluice ran".
func assertJobOutcome(t *testing.T, pipeline *testenv.Pipeline, job, expected string) {
	t.Helper()
	shouldRun := strings.Contains(expected, "sluice ran")
	expectedResult := testenv.Fail
	if shouldRun {
		expectedResult = testenv.Pass
	}
	pipeline.RequireResults(t, map[string]testenv.Result{job: expectedResult})
	assertContains(t, pipeline.Jobs[job].Log, expected)
	if !shouldRun && strings.Contains(pipeline.Log, "sluice ran") {
		t.Errorf("sluice ran:\n%s", pipeline.Log)
	}
}

func TestInstallModes(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct{ install, expected string }{
		"binary": {"{" + serveDownload(t, []byte(downloadedProgram)) + "}", "downloaded sluice ran: run op"},
		"archive": {
			"{" + serveDownload(t, buildArchive(t, "sluice_1.0/sluice")) + "}", "downloaded sluice ran: run op",
		},
		"another archive": {"{" + serveDownload(t, buildArchive(t, "other")) + "}", "sluice: Not found in archive"},
		"wrong checksum":  {"{" + serveWithWrongChecksum(t) + "}", "The download of sluice has the checksum"},
		"source":          {"{" + createSourceRepository(t) + "}", "built sluice ran"},
		"missing":         {"path", "sluice is not on PATH"},
	} {
		t.Run(name, func(t *testing.T) {
			checkout := createCheckout(t, forge.GitHub, "install: "+test.install+"\nops: {op: {kind: plan}}")
			workflow := testenv.Workflow{File: ".github/workflows/op.yml", Event: "workflow_dispatch"}
			assertJobOutcome(t, testenv.RunAct(t, checkout, workflow), "op", test.expected)
		})
	}
}

func TestInstallOnGitLab(t *testing.T) {
	t.Parallel()
	for install, expected := range map[string]string{
		serveDownload(t, buildArchive(t, "sluice")): "downloaded sluice ran",
		serveWithWrongChecksum(t):                   "has the checksum",
	} {
		config := "install: {" + install + "}\nops: {op: {kind: plan, trigger: {push: []}}}"
		checkout := createCheckout(t, forge.GitLab, config)
		assertJobOutcome(t, testenv.RunGitLabCI(t, checkout, testenv.GitLabRun{}), "sluice:op", expected)
	}
}

func TestAction(t *testing.T) {
	t.Parallel()
	files := map[string]string{"action.yml": string(must(os.ReadFile("../action.yml"))(t))}
	for name, text := range readFiles(t, "../templates/install") {
		files["templates/install/"+name] = text
	}
	actions := map[string]string{"acme/sluice": writeFiles(t, t.TempDir(), files)}
	for name, test := range map[string]struct{ with, expected string }{
		"url": {
			serveDownload(t, []byte(downloadedProgram)) + ", dir: a b, gated-exit: 0",
			"downloaded sluice ran: -C a b run --gated-exit 0 -- op",
		},
		"source":         {createSourceRepository(t), "built sluice ran"},
		"wrong checksum": {serveWithWrongChecksum(t), "The download of sluice has the checksum"},
		"no checksum":    {"url: file:///nowhere", "Set source and ref, or url and sha256"},
		"a branch":       {"source: /nowhere, ref: main", "ref must be a full commit ID"},
		"missing":        {"dir: .", "sluice is not on PATH"},
	} {
		t.Run(name, func(t *testing.T) {
			checkout := testenv.NewCheckout(t, map[string]string{"own.yml": `
on: push
jobs:
  own:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/setup-go@v7
      - {id: sluice, uses: acme/sluice@v1, with: {op: op, ` + test.with + `}}
      - run: echo "the status is ${{ steps.sluice.outputs.status }}"`})
			pipeline := testenv.RunAct(t, checkout, testenv.Workflow{File: "own.yml", Event: "push", Actions: actions})
			assertJobOutcome(t, pipeline, "own", test.expected)
			if name == "url" {
				assertContains(t, pipeline.Log, "the status is gated")
			}
		})
	}
}
