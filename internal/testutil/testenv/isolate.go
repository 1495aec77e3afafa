// Package testenv gives tests real dependencies: engines, providers, git, Gitea, S3 stores, Chromium and the programs
// that run workflows.
//
// No process that it starts can reach beyond loopback or outlive its test. A test whose dependency is missing is
// skipped with the dependency's name, or fails if CI=true. With -short, every test that needs more than git and a
// shell is skipped, also if CI=true. scripts/tools.sh installs the dependencies. Only tests may import this package.
package testenv

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// newNamespaceVariable tells the re-executed test binary that it is in a new network namespace.
const newNamespaceVariable = "SLUICE_TEST_NAMESPACE"

var errIsolationNotRequested = errors.New(
	"this package's TestMain must call testenv.RunIsolated or testenv.EnterNetworkNamespace")

// isolationErr is the reason why this process is not confined to loopback, or nil if it is.
var isolationErr = errIsolationNotRequested

// RunIsolated runs a package's tests in a network namespace that has only loopback:
//
//	func TestMain(m *testing.M) { os.Exit(testenv.RunIsolated(m)) }
func RunIsolated(m *testing.M) int {
	EnterNetworkNamespace()
	return m.Run()
}

// EnterNetworkNamespace re-executes the test binary in a network namespace that has only loopback. Use it instead of
// [RunIsolated] in a TestMain that runs the tests itself, as testscript.Main does, and call it first. It returns inside
// the new namespace, or in the original one if the system cannot create another. It does nothing when the test binary
// is running as a script's command.
func EnterNetworkNamespace() {
	switch {
	case os.Getenv(newNamespaceVariable) != "":
		isolationErr = errors.Join(os.Unsetenv(newNamespaceVariable), enableLoopback())
	case !isTestInvocation(os.Args):
	case hasOnlyLoopback():
		isolationErr = nil
	default:
		exitCode, err := reexecInNamespace()
		if err == nil {
			os.Exit(exitCode)
		}
		isolationErr = err
	}
}

func isTestInvocation(args []string) bool {
	return strings.HasSuffix(args[0], ".test") ||
		slices.ContainsFunc(args[1:], func(arg string) bool { return strings.HasPrefix(arg, "-test.") })
}

// hasOnlyLoopback reports whether loopback is the only interface that is up.
func hasOnlyLoopback() bool {
	interfaces, err := net.Interfaces()
	enabled := slices.DeleteFunc(interfaces, func(device net.Interface) bool { return device.Flags&net.FlagUp == 0 })
	return err == nil && len(enabled) == 1 && enabled[0].Flags&net.FlagLoopback != 0
}

// reexecInNamespace runs this program again in a new network namespace, forwards signals to it, and returns its exit
// code.
func reexecInNamespace() (int, error) {
	executable, err := os.Executable()
	if err != nil {
		return 0, err
	}
	cmd := &exec.Cmd{
		Path: executable, Args: os.Args, Env: append(os.Environ(), newNamespaceVariable+"=new"),
		Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr,
	}
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGQUIT, syscall.SIGHUP)
	defer signal.Stop(signals)
	if err := startInNamespace(cmd); err != nil {
		return 0, err
	}
	go func() {
		for received := range signals {
			_ = cmd.Process.Signal(received) // It fails only if the process has already exited.
		}
	}()
	_ = cmd.Wait() // ProcessState has the outcome.
	if status, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal()), nil
	}
	return cmd.ProcessState.ExitCode(), nil
}

// RequireIsolation skips the test unless the processes that it starts are confined to loopback.
func RequireIsolation(t testing.TB) {
	t.Helper()
	skipInShortMode(t, "a network namespace")
	if errors.Is(isolationErr, errIsolationNotRequested) {
		t.Fatal(isolationErr)
	}
	if isolationErr != nil {
		reportMissing(t, fmt.Sprintf("a network namespace (%v)", isolationErr))
	}
}
