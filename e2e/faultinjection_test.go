//go:build linux

package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-ci/sluice/internal/testutil/forgetest"
	"github.com/sluice-ci/sluice/internal/testutil/testenv"
	"github.com/sluice-ci/sluice/ops/result"
)

var (
	faultSeed     = flag.Uint64("fault-seed", 1, "selects the steps at which TestFaultInjection injects each fault")
	stepsPerFault = flag.Int("faults", 2, "how many steps to try for each kind of fault; a large number tries them all")
)

// faultWrapper is a script that wraps git or the engine. Each git command that contacts origin and each engine command
// is one step, and step number $FAULT_STEP fails in the way that $FAULT names.
const faultWrapper = `#!/bin/sh
run_program() { %q "$@"; }
case ${0##*/}:$1 in git:push | git:fetch | git:ls-remote | tofu:*) ;; *) run_program "$@"; exit ;; esac
echo "${0##*/} $1 ${PWD##*/}" >>"$FAULT_DIR/steps"
if [ "$(wc -l <"$FAULT_DIR/steps")" = "$FAULT_STEP" ]; then
  case $FAULT in
    killed-before) kill -9 $PPID; exit 1 ;;
    killed-after) run_program "$@"; kill -9 $PPID; exit 1 ;;
    rejected) echo "remote: rejected" >&2; exit 1 ;;
    response-lost) run_program "$@" >/dev/null 2>&1; echo "fatal: the remote end hung up" >&2; exit 128 ;;
    disk-full) cat /dev/zero >"$FAULT_DIR/disk/filler" 2>/dev/null ;;
  esac
fi
run_program "$@"
`

// jobLauncher runs its arguments with the wrappers on PATH, and with the checkout, SLUICE_HOME and the temporary
// files on a small file system that a fault can fill.
const jobLauncher = `set -e
disk=$FAULT_DIR/disk
mount -t tmpfs -o size=32m none "$disk"
cp -a . "$disk/job"
cd "$disk/job"
export PATH="$FAULT_DIR:$PATH" SLUICE_HOME="$disk/home" TMPDIR="$disk"
exec "$@"`

// faultPlan is the one fault that a scenario injects. The zero value injects none.
type faultPlan struct {
	// processFault is a case of faultWrapper, and stepNumber is the step that it affects, counted from 1.
	processFault string
	stepNumber   int
	apiFault     *forgetest.Fault
}

// faultScenario applies a merged change of two waves through the gate, with one injected fault.
type faultScenario struct {
	*scenario
	faultPlan
	// faultDir has the wrappers, their log of steps, the provisioners' log and the small file system.
	faultDir string
}

func newFaultScenario(t *testing.T, plan faultPlan) *faultScenario {
	base := newScenario(t, forgetest.StartGitHub(t))
	faultDir := t.TempDir()
	for _, program := range []string{"git", "tofu"} {
		wrapper := fmt.Appendf(nil, faultWrapper, testenv.RequireTool(t, program))
		base.requireNoError(os.WriteFile(filepath.Join(faultDir, program), wrapper, 0o700))
	}
	base.requireNoError(os.Mkdir(filepath.Join(faultDir, "disk"), 0o700))
	return &faultScenario{scenario: base, faultPlan: plan, faultDir: faultDir}
}

// runFaultyJob runs sluice in a new job, and returns the job's step outputs too. Any exit status is allowed.
func (s *faultScenario) runFaultyJob(args ...string) (stdout []byte, stepOutputs string, err error) {
	job := s.NewDispatchJob("apply")
	launcherArgs := []string{"-m", "sh", "-c", jobLauncher, "sh", testenv.BuildSluice(s.T)}
	faultEnv := []string{"FAULT_DIR=" + s.faultDir, "FAULT=" + s.processFault, fmt.Sprint("FAULT_STEP=", s.stepNumber)}
	var stderr strings.Builder
	cmd := exec.Command("unshare", append(launcherArgs, args...)...)
	cmd.Dir = job.Dir
	cmd.Env = slices.Concat(testenv.NewEngineEnv(s.T), job.Env, faultEnv)
	cmd.Stderr = &stderr
	stdout, err = cmd.Output()
	s.Logf("sluice %s: %v\n%s", args, err, &stderr)
	return stdout, s.readFile(job.OutputFile), err
}

var noticeNotNeeded = regexp.MustCompile(`(?m)^notice(=|<<.*\n)false$`)

// runApplyWorkflow runs the jobs of the generated workflow. It reruns a failed notice job once, as a user would.
func (s *faultScenario) runApplyWorkflow() result.Run {
	stdout, stepOutputs, _ := s.runFaultyJob("run", "apply", "--json")
	if !noticeNotNeeded.MatchString(stepOutputs) {
		if _, _, err := s.runFaultyJob("notice", "apply"); err != nil {
			_, _, _ = s.runFaultyJob("notice", "apply")
		}
	}
	var run result.Run
	_ = json.Unmarshal(stdout, &run) // A job that was killed prints no result.
	return run
}

// newLoggingRoot returns a root whose provisioner appends a line to the file "created" in s.faultDir.
func (s *faultScenario) newLoggingRoot(name string) files {
	const resource = `resource "terraform_data" "x" {
  provisioner "local-exec" { command = "echo created %s >>%s/created" }
}
`
	return files{name + "/main.tf": s.formatLocalBackend(name) + fmt.Sprintf(resource, name, s.faultDir)}
}

// runUntilApplied merges the change, then reruns the workflow and approves each request until a run succeeds, and
// checks the invariants. It returns the steps that ran and the number of API requests.
func (s *faultScenario) runUntilApplied() (steps []string, requestCount int) {
	s.initRepository("roots: [{dir: a}, {dir: b, depends_on: a}]" + planAndApplyOps)
	pull := s.openPullRequest("change", mergeFiles(s.newLoggingRoot("a"), s.newLoggingRoot("b")))
	thread := forgetest.GetThread(pull)
	s.MergePullRequest(pull.Number, forgetest.Squash)
	s.DrainRequests()
	if s.apiFault != nil {
		s.InjectFault(*s.apiFault)
	}
	const maxRunCount = 10
	approvalCount := 0
	var run result.Run
	for runCount := 0; run.Status != result.OK; runCount++ {
		if runCount == maxRunCount {
			s.Fatalf("none of %d runs succeeded", maxRunCount)
		}
		run = s.runApplyWorkflow()
		if run.Gate != nil {
			approvalCount++
			s.AddComment(s.Reviewer, thread, run.Gate.Reply)
		}
	}
	requestCount = len(s.DrainRequests())
	s.ClearFaults()

	if log := s.readFile(filepath.Join(s.faultDir, "created")); log != "created a\ncreated b\n" {
		s.Errorf("each root must be applied once, in order, but the provisioners logged:\n%s", log)
	}
	stepLog := s.readFile(filepath.Join(s.faultDir, "steps"))
	s.checkStartedRecords(approvalCount, strings.Count(stepLog, "tofu apply"))
	if notice := s.getApplyNotice(thread); strings.Contains(notice, "Waiting") {
		s.Errorf("the notice still shows an open request:\n%s", notice)
	}
	if status := s.runAsUser(s.Author, exitOK, "status").stdout; strings.Count(status, " current ") != 2 {
		s.Errorf("a root is still out of date:\n%s", status)
	}
	return strings.Split(strings.TrimSpace(stepLog), "\n"), requestCount
}

// checkStartedRecords checks that each apply has a started record, and that each of those consumed its own approval.
func (s *faultScenario) checkStartedRecords(approvalCount, applyCount int) {
	var consumed []string
	for line := range strings.Lines(s.readLedger()) {
		var record struct {
			Kind              string
			ConsumedApprovals []string `json:"spends"`
		}
		s.decodeJSON(line, &record)
		if record.Kind != "started" {
			continue
		}
		if len(record.ConsumedApprovals) == 0 || slices.Contains(consumed, record.ConsumedApprovals[0]) {
			s.Errorf("a started record has no approval of its own: %s", line)
			return
		}
		consumed = append(consumed, record.ConsumedApprovals[0])
	}
	if applyCount > len(consumed) || len(consumed) > approvalCount {
		s.Errorf("%d applies had %d started records and %d approvals", applyCount, len(consumed), approvalCount)
	}
}

func TestFaultInjection(t *testing.T) {
	t.Parallel()
	// A run without a fault finds the steps and the API requests at which one can be injected.
	steps, requestCount := newFaultScenario(t, faultPlan{}).runUntilApplied()
	random := rand.New(rand.NewPCG(*faultSeed, 0))
	runSubtest := func(name string, index int, plan faultPlan) {
		t.Run(fmt.Sprintf("%s at %d", name, index+1), func(t *testing.T) {
			t.Parallel()
			newFaultScenario(t, plan).runUntilApplied()
		})
	}
	for _, fault := range []string{"killed-before", "killed-after", "disk-full", "rejected", "response-lost"} {
		affectsOnlyPushes := fault == "rejected" || fault == "response-lost"
		indexes := slices.DeleteFunc(random.Perm(len(steps)), func(index int) bool {
			return affectsOnlyPushes && !strings.HasPrefix(steps[index], "git push")
		})
		for _, index := range indexes[:min(len(indexes), *stepsPerFault)] {
			runSubtest(fault, index, faultPlan{processFault: fault, stepNumber: index + 1})
		}
	}
	for _, fault := range []forgetest.Fault{
		{Status: http.StatusForbidden},
		{Status: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {"1"}}},
		{Status: http.StatusInternalServerError, AfterProcessing: true},
		{AfterProcessing: true},
	} {
		for _, index := range random.Perm(requestCount)[:min(requestCount, *stepsPerFault)] {
			fault.SkipCount = index
			runSubtest(fmt.Sprint("response ", fault.Status), index, faultPlan{apiFault: new(fault)})
		}
	}
}
