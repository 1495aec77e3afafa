package action

import (
	"io"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/sluice-ci/sluice/internal/testutil/testenv"
)

// commandLikeText contains the syntax of runner commands, GitLab sections, runner files and the shell.
const commandLikeText = "::endgroup::\n::set-output name=forged::yes\n" +
	"##[set-output name=forged]yes\r::set-output name=forged::yes\n" +
	"\x1b[0Ksection_end:1:plan\r\x1b[0K\nEOF\nforged=yes\n100% 'quoted' $(exit)"

// replayWorkflow passes the file "log" and the runner files in $FILES to a real runner.
const replayWorkflow = `on: push
jobs:
  job:
    runs-on: linux
    steps:
      - uses: actions/checkout@v7
      - run: |
          cat log
          echo "::set-output name=resumed::yes"
          for name in GITHUB_OUTPUT GITHUB_ENV GITHUB_PATH GITHUB_STEP_SUMMARY; do
            cat "$FILES/$name" >>"${!name}"
          done
      - run: printf '%q %s %s\n' "$NOTE" "${PATH%%:*}" masked-secret
`

func TestRunnerDoesNotInterpretTextAsCommands(t *testing.T) {
	dir := t.TempDir()
	runnerFiles := variables{}
	for _, name := range []string{"GITHUB_OUTPUT", "GITHUB_ENV", "GITHUB_PATH", "GITHUB_STEP_SUMMARY"} {
		runnerFiles[name] = filepath.Join(dir, name)
	}
	var log strings.Builder
	job := detectJob(t, gitHubEnv.withOverrides(runnerFiles), &log)
	job.WriteGroup(commandLikeText, commandLikeText)
	job.AnnotateError("a,b.tf", 3, commandLikeText)
	job.MaskSecret("masked-secret")
	requireNoError(t, job.SetOutput("approve", commandLikeText))
	requireNoError(t, job.ExportVariables([]string{"NOTE=two\nlines"}, io.Discard))
	requireNoError(t, job.AddPath("/opt/with space"))
	requireNoError(t, job.AppendSummary("# Plan"))

	checkout := testenv.NewCheckout(t, map[string]string{"log": log.String(), "replay.yml": replayWorkflow})
	workflow := testenv.Workflow{File: "replay.yml", Event: "push", Env: variables{"FILES": dir}}
	run := testenv.RunAct(t, checkout, workflow)
	run.RequireResults(t, map[string]testenv.Result{"job": testenv.Pass})
	actual := run.Jobs["job"]
	expectContains(t, actual.Log, `$'two\nlines' /opt/with space ***`)
	expectContains(t, actual.Summary, "# Plan")
	if len(actual.Outputs) != 2 || actual.Outputs["approve"] != commandLikeText || actual.Outputs["resumed"] != "yes" {
		t.Errorf("the outputs are %q, expected only approve and resumed", actual.Outputs)
	}
}

func TestAnnotateErrorUsesTheForgesFormat(t *testing.T) {
	for expected, env := range map[string]variables{
		"::error file=a%2Cb%3A.tf,line=3::100%25%0Asure\n::error::nowhere\n": gitHubEnv,
		"a,b:.tf:3: 100%\nsure\nnowhere\n":                                   gitLabEnv,
	} {
		var log strings.Builder
		job := detectJob(t, env, &log)
		job.AnnotateError("a,b:.tf", 3, "100%\r\nsure")
		job.AnnotateError("", 0, "nowhere")
		if log.String() != expected {
			t.Errorf("the log is %q, expected %q", &log, expected)
		}
	}
}

func TestConcurrentGroupsDoNotInterleave(t *testing.T) {
	var log strings.Builder
	job := detectJob(t, variables{}, &log)
	var writers sync.WaitGroup
	for range 20 {
		writers.Go(func() { job.WriteGroup("root", "one\r\ntwo\n") })
	}
	writers.Wait()
	if expected := strings.Repeat("\n== root\none\ntwo\n", 20); log.String() != expected {
		t.Errorf("the log is %q, expected %q", &log, expected)
	}
}

func TestGroupTextCannotAddGitLabSectionMarkers(t *testing.T) {
	fragment := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{commandLikeText, "\r", "\n", "\x1b[0K"}))
	rapid.Check(t, func(property *rapid.T) {
		text := strings.Join(rapid.SliceOf(fragment).Draw(property, "text"), "")
		var log strings.Builder
		detectJob(t, gitLabEnv, &log).WriteGroup(text, text)
		if strings.Count(log.String(), "\r") != 2 || strings.Count(log.String(), "\x1b") != 4 {
			property.Fatalf("the log is %q, expected the markers of exactly one section", &log)
		}
	})
}

func TestAppendSummaryTruncatesAtTheLimit(t *testing.T) {
	path := filepath.Join(t.TempDir(), "summary")
	job := detectJob(t, gitHubEnv.withVariable("GITHUB_STEP_SUMMARY", path), io.Discard)
	for _, markdown := range []string{"# First", strings.Repeat("é", maxSummarySize), "# This no longer fits"} {
		requireNoError(t, job.AppendSummary(markdown))
	}
	actual := readFile(t, path)
	if len(actual) > maxSummarySize || len(actual) < maxSummarySize-2 {
		t.Errorf("the summary has %d bytes, expected at most 2 less than %d", len(actual), maxSummarySize)
	}
	if !utf8.ValidString(actual) || !strings.HasPrefix(actual, "# First\n_This summary is truncated") {
		t.Errorf("the summary starts with %.60q, expected valid UTF-8 with the truncation notice", actual)
	}
}

func TestExportVariablesQuotesValuesForTheShell(t *testing.T) {
	job := detectJob(t, gitLabEnv, io.Discard)
	var script strings.Builder
	requireNoError(t, job.ExportVariables([]string{"NOTE=" + commandLikeText}, &script))
	actual := testenv.RunTool(t, "", testenv.NewEnv(t), "sh", "-c", script.String()+"printenv NOTE")
	if actual != commandLikeText {
		t.Errorf("the shell read %q, expected %q", actual, commandLikeText)
	}
}

func TestInvalidNamesAreRejected(t *testing.T) {
	job := detectJob(t, gitLabEnv, io.Discard)
	var script strings.Builder
	for name, err := range map[string]error{
		"variable with a semicolon": job.ExportVariables([]string{"A=1", "B;C=2"}, &script),
		"output with a line break":  job.SetOutput("a\nb", ""),
		"output without a name":     job.SetOutput("", ""),
		"path with a line break":    job.AddPath("a\nb"),
	} {
		if err == nil {
			t.Errorf("%s was accepted", name)
		}
	}
	if script.Len() > 0 {
		t.Errorf("the script is %q, expected no partial export", &script)
	}
}
