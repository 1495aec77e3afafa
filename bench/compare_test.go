//go:build linux

package bench

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/sluice-ci/sluice/internal/engine"
	"github.com/sluice-ci/sluice/internal/testutil/testenv"
)

var (
	engineName = cmp.Or(os.Getenv("SLUICE_BENCH_ENGINE"), "tofu")
	// baselineTools names the tools that Sluice is compared with.
	baselineTools = strings.Split(cmp.Or(os.Getenv("SLUICE_BENCH_AGAINST"), "bare,terragrunt"), ",")
)

// job is one Op on one checkout.
type job struct {
	op, dir string
	roots   []string
	// expectedChanges is the total number of resources that the plans must change. It shows that the work was done.
	expectedChanges int
}

func (j job) checkChangeCount(count int) error {
	if count != j.expectedChanges {
		return fmt.Errorf("the plans have %d changes, expected %d", count, j.expectedChanges)
	}
	return nil
}

// formatLockFlag returns the plan flag that takes the state lock only for an apply.
func (j job) formatLockFlag() string { return "-lock=" + strconv.FormatBool(j.op == "apply") }

// workloadByTool has, for each tool, the function that prepares a job and returns the workload that runs it.
var workloadByTool = map[string]func(*testing.B, job) workload{
	"sluice": newSluiceWorkload, "bare": newEngineWorkload, "terragrunt": newTerragruntWorkload,
}

func newSluiceWorkload(b *testing.B, job job) workload {
	sluice := testenv.BuildSluice(b)
	return func(meter *meter) error {
		stdout, _, err := meter.runCommand(job.dir, sluice, "run", job.op, "--json")
		if err != nil {
			return err
		}
		var run struct {
			Roots []struct {
				Changes struct{ Create, Update, Replace, Delete int }
			}
		}
		if err := json.Unmarshal(stdout, &run); err != nil || len(run.Roots) != len(job.roots) {
			return fmt.Errorf("expected %d roots in: %s", len(job.roots), stdout)
		}
		changeCount := 0
		for _, root := range run.Roots {
			changeCount += root.Changes.Create + root.Changes.Update + root.Changes.Replace + root.Changes.Delete
		}
		return job.checkChangeCount(changeCount)
	}
}

// newEngineWorkload runs the fewest engine commands with which a script could review and apply saved plans.
func newEngineWorkload(b *testing.B, job job) workload {
	enginePath := testenv.RequireTool(b, engineName)
	runRoot := func(meter *meter, dir string) (planJSON []byte, err error) {
		if _, _, err := meter.runCommand(dir, enginePath, "init"); err != nil {
			return nil, err
		}
		_, hasChanges, err := meter.runCommand(dir, enginePath,
			"plan", "-detailed-exitcode", "-out=saved", job.formatLockFlag())
		if !hasChanges {
			return nil, err
		}
		planJSON, _, err = meter.runCommand(dir, enginePath, "show", "-json", "saved")
		if err == nil && job.op == "apply" {
			_, _, err = meter.runCommand(dir, enginePath, "apply", "saved")
		}
		return planJSON, err
	}
	return func(meter *meter) error {
		var group errgroup.Group
		group.SetLimit(engine.GetDefaultParallelism())
		plans := make([][]byte, len(job.roots))
		for i, root := range job.roots {
			group.Go(func() (err error) {
				plans[i], err = runRoot(meter, filepath.Join(job.dir, root))
				return err
			})
		}
		if err := group.Wait(); err != nil {
			return err
		}
		return job.checkChangeCount(countChanges(plans))
	}
}

func newTerragruntWorkload(b *testing.B, job job) workload {
	terragrunt := testenv.RequireTool(b, "terragrunt")
	for _, root := range job.roots {
		requireNoError(b, os.WriteFile(filepath.Join(job.dir, root, "terragrunt.hcl"), nil, 0o600))
	}
	planDir := b.TempDir()
	commonArgs := []string{
		"run", "--all", "--non-interactive", "--tf-path", testenv.RequireTool(b, engineName),
		"--parallelism", strconv.Itoa(engine.GetDefaultParallelism()), "--out-dir", planDir,
	}
	return func(meter *meter) error {
		runAll := func(args ...string) ([]byte, bool, error) {
			return meter.runCommand(job.dir, terragrunt, slices.Concat(commonArgs, args)...)
		}
		if job.op == "drift" {
			stdout, hasChanges, err := runAll("--", "plan", "-lock=false", "-detailed-exitcode")
			if hasChanges {
				return fmt.Errorf("a root has drifted:\n%s", stdout)
			}
			return err
		}
		_, _, err := runAll("--json-out-dir", planDir, "--", "plan", job.formatLockFlag())
		if err == nil && job.op == "apply" {
			_, _, err = runAll("--", "apply")
		}
		plans := make([][]byte, len(job.roots))
		for i, root := range job.roots {
			plans[i], _ = os.ReadFile(filepath.Join(planDir, root, "tfplan.json")) // A missing file fails the count.
		}
		return cmp.Or(err, job.checkChangeCount(countChanges(plans)))
	}
}

func countChanges(plans [][]byte) int {
	count := 0
	for _, planJSON := range plans {
		var plan struct {
			Resources []struct{ Change struct{ Actions []string } } `json:"resource_changes"`
		}
		_ = json.Unmarshal(planJSON, &plan) // A root without changes has no JSON.
		for _, resource := range plan.Resources {
			if resource.Change.Actions[0] != "no-op" {
				count++
			}
		}
	}
	return count
}

// compareTools runs the job that createJob returns for each tool, with an empty home directory, and prints a table of
// their resource usage.
func compareTools(b *testing.B, createJob func(tool string) job) {
	measureTool := func(tool string) resourceUsage {
		newWorkload := workloadByTool[tool]
		if newWorkload == nil {
			b.Fatalf("SLUICE_BENCH_AGAINST names %q; the choices are bare and terragrunt", tool)
		}
		usage, err := measureWorkload(testenv.NewEngineEnv(b), newWorkload(b, createJob(tool)))
		if err != nil {
			b.Fatalf("%s: %v", tool, err)
		}
		return usage
	}
	formatRow := func(tool string, usage resourceUsage) string {
		const format = "%-11s %8.1f %8.1f %9d"
		return fmt.Sprintf(format, tool, usage.wallTime.Seconds(), usage.cpuTime.Seconds(), usage.peakKiB>>10)
	}
	sluiceUsage := measureTool("sluice")
	table := fmt.Sprintf("\n%s, %s, %d at a time\n%-11s %8s %8s %9s   times Sluice's wall, CPU, memory\n",
		b.Name(), engineName, engine.GetDefaultParallelism(), "", "wall s", "CPU s", "peak MiB")
	table += formatRow("sluice", sluiceUsage) + "\n"
	for _, tool := range baselineTools {
		usage := measureTool(tool)
		wallRatio := float64(usage.wallTime) / float64(sluiceUsage.wallTime)
		cpuRatio := float64(usage.cpuTime) / float64(sluiceUsage.cpuTime)
		memoryRatio := float64(usage.peakKiB) / float64(sluiceUsage.peakKiB)
		table += formatRow(tool, usage) + fmt.Sprintf("   %6.2f %6.2f %6.2f\n", wallRatio, cpuRatio, memoryRatio)
		b.ReportMetric(wallRatio, tool+"/sluice-wall")
		b.ReportMetric(cpuRatio, tool+"/sluice-cpu")
	}
	b.ReportMetric(float64(sluiceUsage.wallTime), "ns/op")
	fmt.Print(table)
}
