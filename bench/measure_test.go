//go:build linux

package bench

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

const (
	memorySampleInterval = 250 * time.Millisecond
	// samplesPerIteration is how often a benchmark runs a command to take the median.
	samplesPerIteration = 5
)

// resourceUsage is the total usage of some commands and all their descendants.
type resourceUsage struct {
	wallTime, cpuTime time.Duration
	peakKiB           int
}

// meter runs commands, also concurrently, and sums their resource usage.
type meter struct {
	env []string

	mu          sync.Mutex
	runningPIDs map[string]bool
	usage       resourceUsage
}

// workload runs the commands to be measured.
type workload func(*meter) error

// measureWorkload calls run with a meter whose commands have env, and samples their memory until it returns.
func measureWorkload(env []string, run workload) (resourceUsage, error) {
	meter := &meter{env: env, runningPIDs: map[string]bool{}}
	done := make(chan error)
	start := time.Now()
	go func() {
		err := run(meter)
		meter.usage.wallTime = time.Since(start)
		done <- err
	}()
	for {
		select {
		case err := <-done:
			return meter.usage, err
		case <-time.After(memorySampleInterval):
			meter.usage.peakKiB = max(meter.usage.peakKiB, meter.sampleMemoryKiB())
		}
	}
}

// measureCommand is measureWorkload for one command, which must succeed.
func measureCommand(b *testing.B, dir string, env []string, program string, args ...string) ([]byte, resourceUsage) {
	var stdout []byte
	usage, err := measureWorkload(env, func(meter *meter) (err error) {
		stdout, _, err = meter.runCommand(dir, program, args...)
		return err
	})
	requireNoError(b, err)
	return stdout, usage
}

// runCommand returns the command's standard output. hasChanges means that a plan with -detailed-exitcode exited with 2.
func (m *meter) runCommand(dir, program string, args ...string) (output []byte, hasChanges bool, err error) {
	var stdout, stderr bytes.Buffer
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = dir, m.env
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Start(); err != nil {
		return nil, false, err
	}
	pid := strconv.Itoa(cmd.Process.Pid)
	m.mu.Lock()
	m.runningPIDs[pid] = true
	m.mu.Unlock()
	err = cmd.Wait()
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.runningPIDs, pid)
	m.usage.cpuTime += getCPUTime(cmd)
	exitErr, hasExited := errors.AsType[*exec.ExitError](err)
	hasChanges = hasExited && exitErr.ExitCode() == 2 && slices.Contains(args, "-detailed-exitcode")
	if err != nil && !hasChanges {
		return nil, false, fmt.Errorf("%s: %w\n%s%s", cmd, err, &stdout, &stderr)
	}
	return stdout.Bytes(), hasChanges, nil
}

func getCPUTime(cmd *exec.Cmd) time.Duration {
	return cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
}

// sampleMemoryKiB sums the proportional set sizes of the running commands and their descendants. That counts the pages
// of a shared executable once.
func (m *meter) sampleMemoryKiB() int {
	totalKiB := 0
	for _, pid := range m.listProcesses() {
		sizeKiB, _ := strconv.Atoi(readProcField("/proc/"+pid+"/smaps_rollup", "Pss:"))
		totalKiB += sizeKiB
	}
	return totalKiB
}

// listProcesses returns the ids of the running commands and of their descendants.
func (m *meter) listProcesses() []string {
	parentByPID := map[string]string{}
	dirs, _ := filepath.Glob("/proc/[0-9]*")
	for _, dir := range dirs {
		parentByPID[filepath.Base(dir)] = readProcField(dir+"/status", "PPid:")
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	var pids []string
	for pid := range parentByPID {
		for ancestor := pid; ancestor != ""; ancestor = parentByPID[ancestor] {
			if m.runningPIDs[ancestor] {
				pids = append(pids, pid)
				break
			}
		}
	}
	return pids
}

// readProcField returns "" for a process that has exited.
func readProcField(file, name string) string {
	content, _ := os.ReadFile(file)
	if _, rest, found := strings.Cut(string(content), "\n"+name); found {
		return strings.Fields(rest)[0]
	}
	return ""
}

// commandSamples has the times of each run of one command with its children, and the largest resident set of any run.
type commandSamples struct {
	cpuSeconds, wallSeconds []float64
	peakMiB                 float64
}

func (s *commandSamples) addTimes(wallTime, cpuTime time.Duration) {
	s.wallSeconds = append(s.wallSeconds, wallTime.Seconds())
	s.cpuSeconds = append(s.cpuSeconds, cpuTime.Seconds())
}

// runCommand runs the command once, and adds the sample.
func (s *commandSamples) runCommand(
	b *testing.B, dir string, env []string, program string, args ...string,
) (stdout, stderr string, err error) {
	// A child inherits the peak memory of its parent, so that is reset first.
	debug.FreeOSMemory()
	requireNoError(b, os.WriteFile("/proc/self/clear_refs", []byte("5"), 0))
	var stdoutBuffer, stderrBuffer strings.Builder
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = dir, env
	cmd.Stdout, cmd.Stderr = &stdoutBuffer, &stderrBuffer
	start := time.Now()
	requireNoError(b, cmd.Start())
	err = cmd.Wait()
	s.addTimes(time.Since(start), getCPUTime(cmd))
	s.peakMiB = max(s.peakMiB, float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)/1024)
	return stdoutBuffer.String(), stderrBuffer.String(), err
}

// runAndCountLines is runCommand for a command that must succeed and print expectedLines lines.
func (s *commandSamples) runAndCountLines(
	b *testing.B, dir string, env []string, expectedLines int, program string, args ...string,
) {
	stdout, stderr, err := s.runCommand(b, dir, env, program, args...)
	if lineCount := strings.Count(stdout, "\n"); err != nil || lineCount != expectedLines {
		b.Fatalf("%s %s: %v; printed %d lines, expected %d\n%s", program, args, err, lineCount, expectedLines, stderr)
	}
}

func (s *commandSamples) getMedianCPU() float64  { return computeMedian(s.cpuSeconds) }
func (s *commandSamples) getMedianWall() float64 { return computeMedian(s.wallSeconds) }

func computeMedian(samples []float64) float64 {
	return slices.Sorted(slices.Values(samples))[len(samples)/2]
}

func (s *commandSamples) reportMetrics(b *testing.B) {
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(s.getMedianCPU(), "cpu-s")
	b.ReportMetric(s.getMedianWall(), "wall-s")
	b.ReportMetric(s.peakMiB, "MiB")
}
