package generate_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"filippo.io/age"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/generate"
	"github.com/sluice-ci/sluice/internal/testutil/testenv"
	"github.com/sluice-ci/sluice/ops/spec"
)

// refusedStateProgram is a fake sluice. If REFUSE is set, it behaves as if the backend had rejected the state.
const refusedStateProgram = `#!/bin/sh
case "$*" in *run*) ;; *) exit 0 ;; esac
[ -n "$REFUSE" ] || exit 0
mkdir .sluice-recovery
echo ciphertext >.sluice-recovery/app.tfstate.age
echo plaintext >.sluice-recovery/app.tfstate
exit 1
`

// runApplyJob runs the apply of a project in a subdirectory, and returns the pipeline and the apply job.
func runApplyJob(
	t *testing.T, forgeKind forge.Kind, refuse string, actions map[string]string,
) (*testenv.Pipeline, testenv.Job) {
	t.Helper()
	files := getFileContents(generateOutput(t, forgeKind, "eu", "ops: {apply: {kind: apply, trigger: {push: []}}}"))
	files[".gitlab-ci.yml"] = "include: [{local: .gitlab/sluice-eu.yml}]\n"
	checkout := testenv.NewCheckout(t, files)
	path := installFakeSluice(t, refusedStateProgram)
	env := map[string]string{"REFUSE": refuse}
	if forgeKind == forge.GitLab {
		pipeline := testenv.RunGitLabCI(t, checkout, testenv.GitLabRun{Path: path, Variables: env})
		return pipeline, pipeline.Jobs["sluice:apply"]
	}
	pipeline := testenv.RunAct(t, checkout, testenv.Workflow{
		File: "." + string(forgeKind) + "/workflows/apply.yml", Event: "push", Path: path, Env: env, Actions: actions,
	})
	return pipeline, pipeline.Jobs["apply"]
}

func TestFailedApplyUploadsOnlyEncryptedStates(t *testing.T) {
	runForEachForge(t, func(t *testing.T, forgeKind forge.Kind) {
		pipeline, job := runApplyJob(t, forgeKind, "yes", nil)
		artifacts := fmt.Sprint(readFiles(t, pipeline.Artifacts))
		assertEqual(t, "result", job.Result, testenv.Fail)
		assertContains(t, artifacts, "sluice-recovery", "app.tfstate.age:ciphertext")
		if strings.Contains(artifacts, "plaintext") || strings.Contains(job.Log, "app.tfstate.age, in base64") {
			t.Errorf("expected only the encrypted file, and only as an artifact: %s\n%s", artifacts, job.Log)
		}

		pipeline, job = runApplyJob(t, forgeKind, "", nil)
		assertEqual(t, "result with no refused state", job.Result, testenv.Pass)
		if artifacts := fmt.Sprint(readFiles(t, pipeline.Artifacts)); strings.Contains(artifacts, ".age") {
			t.Errorf("expected no state among the artifacts: %s", artifacts)
		}
	}, forges...)
}

func TestFailedUploadLogsTheEncryptedState(t *testing.T) {
	t.Parallel()
	failingAction := writeFiles(t, t.TempDir(), map[string]string{
		"action.yml": "name: upload\ndescription: Fails.\n" +
			"runs: {using: composite, steps: [{shell: sh, run: exit 1}]}\n",
	})
	_, job := runApplyJob(t, forge.GitHub, "yes", map[string]string{"actions/upload-artifact": failingAction})
	assertContains(t, job.Log, "app.tfstate.age, in base64:", base64.StdEncoding.EncodeToString([]byte("ciphertext\n")))
}

func TestJobTimeouts(t *testing.T) {
	const steps = "kind: steps, phases: [{name: all, steps: [{id: p, plan: app}, {apply: p.file}]}]"
	for _, test := range []struct {
		op                     string
		jobMinutes, runMinutes any
	}{
		{"kind: apply", 360, 350},
		{"kind: destroy", 360, 350},
		{"kind: adopt", 360, 350},
		{steps, 360, 350},
		{"kind: apply, timeout: 20h", 1200, 1190},
		{"kind: apply, timeout: 30m", 30, 27},
		{"kind: apply, timeout: 5m", 5, nil},
		{"kind: plan, timeout: 30m", 30, nil},
		{"kind: plan", nil, nil},
	} {
		t.Run(test.op, func(t *testing.T) {
			getValue := func(forgeKind forge.Kind, path ...any) any {
				config := "binary: choudoufu\nops: {op: {" + test.op + "}}"
				return lookupYAML(t, generateOutput(t, forgeKind, ".", config).Files[0].Content, path...)
			}
			formatMinutes := func(format string, minutes any) any {
				if minutes == nil {
					return nil
				}
				return fmt.Sprintf(format, minutes)
			}
			assertEqual(t, "GitHub's job", getValue(forge.GitHub, "jobs", "op", "timeout-minutes"), test.jobMinutes)
			assertEqual(t, "Forgejo's job", getValue(forge.Forgejo, "jobs", "op", "timeout-minutes"), test.jobMinutes)
			assertEqual(t, "Forgejo's step", getValue(forge.Forgejo, "jobs", "op", "steps", -4, "timeout-minutes"),
				test.runMinutes)
			assertEqual(t, "GitLab's job", getValue(forge.GitLab, "sluice:op", "timeout"),
				formatMinutes("%d minutes", test.jobMinutes))
			assertEqual(t, "GitLab's script", getValue(forge.GitLab, "sluice:op", "variables", "RUNNER_SCRIPT_TIMEOUT"),
				formatMinutes("%dm", test.runMinutes))
		})
	}
}

func TestInitCreatesAndReusesARecoveryKey(t *testing.T) {
	keyDirectory := filepath.Join(t.TempDir(), "recovery")
	t.Setenv("SLUICE_HOME", filepath.Dir(keyDirectory))
	writeFiles(t, keyDirectory, map[string]string{"a-damaged.key": "AGE-SECRET-KEY-1\n"})
	initProject := func() (publicKey, steps string) {
		directory := testenv.NewCheckout(t, nil).Dir
		report := must(generate.Init(t.Context(), directory, generate.InitOptions{Forge: forge.GitHub}))(t)
		return must(spec.Load(directory))(t).RecoveryKeys[0], strings.Join(report.Steps, "\n")
	}

	publicKey, steps := initProject()
	keyPath := filepath.Join(keyDirectory, publicKey+".key")
	assertContains(t, steps, "Copy the new private recovery key "+keyPath)
	identities := must(age.ParseIdentities(bytes.NewReader(must(os.ReadFile(keyPath))(t))))(t)
	assertEqual(t, "the private key's recipient", identities[0].(*age.X25519Identity).Recipient().String(), publicKey)

	secondKey, steps := initProject()
	assertEqual(t, "the second project's key", secondKey, publicKey)
	assertContains(t, steps, "your existing key", keyPath)
}
