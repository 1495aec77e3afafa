package e2e

import (
	"encoding/base64"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/sluice-ci/sluice/internal/testutil/forgetest"
	"github.com/sluice-ci/sluice/internal/testutil/testenv"
)

// leakingResources takes a secret from a variable, and drops its sensitive mark in every way that a configuration can.
const leakingResources = `
variable "password" { sensitive = true }
resource "terraform_data" "plain" { input = "is ${nonsensitive(var.password)}, REVISION" }
resource "terraform_data" "encoded" { input = base64encode(nonsensitive(var.password)) }
resource "terraform_data" "keyed" {
  for_each         = toset([nonsensitive(var.password)])
  triggers_replace = "REVISION"
  provisioner "local-exec" { command = "echo ${each.key}; test REVISION != broken" }
}
output "password" {
  value     = var.password
  sensitive = true
}
`

// stateReaderResources copies the secret from the state of the root app, which also drops the mark.
const stateReaderResources = `
data "terraform_remote_state" "app" {
  backend = "local"
  config  = { path = %q }
}
resource "terraform_data" "copy" { input = data.terraform_remote_state.app.outputs.password }
`

const canarySecret = "planted-Hunter2-4f9c"

// outputCollector runs sluice with canarySecret as a variable, and collects everything that it publishes.
type outputCollector struct {
	t            *scenario
	artifactsDir string
	// outputs maps a description of each output to its text.
	outputs map[string]string
}

func (c outputCollector) runInJob(job forgetest.Job, exitCode int, args ...string) {
	c.t.Helper()
	job.Env = append(job.Env, "TF_VAR_password="+canarySecret)
	description := fmt.Sprint(len(c.outputs), args)
	if args[0] == "run" {
		args = append(args, "--text", filepath.Join(c.artifactsDir, fmt.Sprint(len(c.outputs))), "--json")
	}
	c.outputs[description] = c.t.runInJob(job, exitCode, args...).String()
	if job.SummaryFile != "" {
		c.outputs[description] += c.t.readFile(job.SummaryFile) + c.t.readFile(job.OutputFile)
	}
}

// planAndApply takes changed from a pull request through the gate to an apply that exits with applyExitCode.
func (c outputCollector) planAndApply(changed files, applyExitCode int) {
	t := c.t
	pull := t.openPullRequest(fmt.Sprint("change-", len(c.outputs)), changed)
	c.runInJob(t.NewPullRequestJob(pull.Number), exitOK, "run", "plan")
	job := t.squashAndCreateJob(pull)
	c.runInJob(job, exitWaiting, "run", "apply")
	c.runInJob(job, exitOK, "notice", "apply")
	c.outputs[fmt.Sprint("approve ", pull.Number)] = t.runAsUser(t.Reviewer, exitOK, "approve", "apply").String()
	c.outputs[fmt.Sprint("comments ", pull.Number)] = fmt.Sprint(t.ListComments(forgetest.GetThread(pull)))
	c.runInJob(t.NewDispatchJob("apply"), applyExitCode, "run", "apply")
}

// collectStoredOutputs adds the issue, the ledger, the objects in the reports bucket and the artifacts.
func (c outputCollector) collectStoredOutputs(store *testenv.S3) {
	t := c.t
	c.outputs["issue"] = t.getOnlyIssue().Body
	c.outputs["ledger"] = t.cloneLedger().RunGit("log", "--patch")
	listing := t.getObject(store, "/reports")
	for _, match := range regexp.MustCompile(`<Key>(.*?)</Key>`).FindAllStringSubmatch(listing, -1) {
		c.outputs["bucket "+match[1]] = t.getObject(store, "/reports/"+match[1])
	}
	t.requireNoError(fs.WalkDir(os.DirFS(c.artifactsDir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			c.outputs["artifact "+name] = t.readFile(filepath.Join(c.artifactsDir, name))
		}
		return err
	}))
}

func TestSecretAppearsInNoOutput(t *testing.T) {
	runOnEachForge(t, func(t *scenario) {
		store := testenv.StartMinIO(t.T)
		store.CreateBucket("reports")
		newAppRoot := func(revision string) files {
			return t.newRootWith("app", "x", strings.ReplaceAll(leakingResources, "REVISION", revision))
		}
		readerRoot := t.newRootWith("reader", "x", fmt.Sprintf(stateReaderResources, filepath.Join(t.stateDir, "app")))
		settings := fmt.Sprintf("reports: {bucket: s3://reports, endpoint: %q}", store.URL) + planAndApplyOps +
			"  drift: {kind: watch, finding: issue, trigger: {schedule: 0 6 * * *}}\n"
		t.initRepository(settings, files{".gitignore": ".terraform\n"})

		collector := outputCollector{t: t, artifactsDir: t.TempDir(), outputs: map[string]string{}}
		collector.planAndApply(newAppRoot("one"), exitOK)
		collector.planAndApply(readerRoot, exitOK)
		collector.planAndApply(newAppRoot("broken"), exitFailed)
		job := t.NewScheduleJob("drift")
		collector.runInJob(job, exitOK, "run", "drift")
		collector.runInJob(job, exitOK, "status", "--json")
		collector.runInJob(job, exitOK, "snapshot")
		collector.runInJob(job, exitOK, "audit", "--out", filepath.Join(collector.artifactsDir, "audit"))
		for _, flags := range []string{
			"--format=ir", "--format=ir --live --overlay", "--format=html --live", "--format=ir --at=latest",
		} {
			collector.runInJob(job, exitOK, strings.Fields("graph --detail=3 "+flags)...)
		}
		collector.collectStoredOutputs(store)

		outputs := collector.outputs
		t.requireContains(t.readFile(filepath.Join(t.stateDir, "reader")), canarySecret)
		t.requireContains(outputs["ledger"]+outputs["bucket audit.jsonl"],
			`terraform_data.keyed[\"***\"]`, "sluice.audit/v1")
		inBase64 := base64.RawStdEncoding.EncodeToString([]byte(canarySecret))
		for description, text := range outputs {
			for line := range strings.Lines(text) {
				if strings.Contains(line, canarySecret) || strings.Contains(line, inBase64) {
					t.Errorf("%s has the secret: %.300s", description, line)
				}
			}
		}
	})
}
