//go:build linux

package process

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

const killedParentVariable = "PROCESS_TEST_KILLED_PARENT"

// With killedParentVariable set, the test binary acts as a Sluice that is about to be killed. It starts a tunnel,
// and an engine that still needs the tunnel after an interrupt.
func TestMain(m *testing.M) {
	if os.Getenv(killedParentVariable) == "" {
		os.Exit(m.Run())
	}
	ctx := context.Background()
	const tunnel = `while :; do echo data; sleep 0.02; done & echo $! >tunnel`
	if _, err := RunScript(ctx, tunnel, "", os.Environ()); err != nil {
		panic(err)
	}
	lock, err := os.Create("lock")
	if err != nil {
		panic(err)
	}
	guard, err := NewGuard("secrets", lock)
	if err != nil {
		panic(err)
	}
	engine := `trap 'sleep 0.3; cat /proc/$(cat tunnel)/cmdline >saved; exit' INT
		sleep 0.1; echo $$ >engine; while :; do sleep 0.02; done`
	panic(guard.Run(ctx, exec.Command("sh", "-c", engine), false))
}

func waitUntil(t *testing.T, description string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timeout waiting until %s", description)
		}
	}
}

func readText(path ...string) string {
	data, _ := os.ReadFile(filepath.Join(path...))
	return strings.TrimSpace(string(data))
}

func isRunning(pid string) bool { return readText("/proc", pid, "cmdline") != "" }

func TestBackgroundProcessesRunUntilStopped(t *testing.T) {
	dir := t.TempDir()
	result, err := RunScript(t.Context(), `echo one >&2; echo two >/dev/stderr; echo out
		(until [ -e go ]; do sleep 0.02; done; head -c 1000000 /dev/zero && echo yes >wrote; exec sleep 600) &
		echo $! >child
		setsid sleep 600 &
		echo $! >daemon`, dir, os.Environ())
	if err != nil || result.Stdout != "out\n" || result.Stderr != "one\ntwo\n" {
		t.Fatalf("RunScript returned %q, %q, %v", result.Stdout, result.Stderr, err)
	}
	if err := os.WriteFile(filepath.Join(dir, "go"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	waitUntil(t, "the child has written more than a pipe holds", func() bool { return readText(dir, "wrote") == "yes" })
	child, daemon := readText(dir, "child"), readText(dir, "daemon")
	waitUntil(t, "both processes are running", func() bool { return isRunning(child) && isRunning(daemon) })
	result.StopBackground()
	waitUntil(t, "both processes have exited", func() bool { return !isRunning(child) && !isRunning(daemon) })
}

func TestBackgroundProcessOutlivesAKilledParentUntilTheEngineExits(t *testing.T) {
	dir := t.TempDir()
	executable, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	parent := exec.Command(executable)
	parent.Dir, parent.Env = dir, append(os.Environ(), killedParentVariable+"=1")
	if err := parent.Start(); err != nil {
		t.Fatal(err)
	}
	waitUntil(t, "the engine is running", func() bool { return readText(dir, "engine") != "" })
	if err := parent.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	_ = parent.Wait() // The error only reports the kill.
	waitUntil(t, "the tunnel has exited", func() bool { return !isRunning(readText(dir, "tunnel")) })
	if readText(dir, "saved") == "" {
		t.Error("the tunnel exited before the engine had saved its state")
	}
}

func TestCancelReachesEachChildOfAWrapper(t *testing.T) {
	dir := t.TempDir()
	guard, err := NewGuard(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer guard.Close()
	wrapper := exec.Command("sh", "-c", `sh -c 'trap "exit 0" INT; echo yes >started; while :; do sleep 0.02; done'
		sleep 60; echo $? >second`)
	wrapper.Dir = dir
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error)
	go func() { done <- guard.Run(ctx, wrapper, true) }()
	waitUntil(t, "the first child is running", func() bool { return readText(dir, "started") != "" })
	cancel()
	if err := <-done; err != nil || readText(dir, "second") != "130" {
		t.Errorf("Run returned %v, and the second child exited %q; expected 130", err, readText(dir, "second"))
	}
}
