package testenv

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// TestMain has the same structure as that of a package with script tests.
func TestMain(m *testing.M) {
	EnterNetworkNamespace()
	testscript.Main(m, map[string]func(){
		// This command prints its network namespace, which must be that of its test.
		"namespace": func() {
			link, _ := os.Readlink("/proc/self/ns/net")
			fmt.Println(link)
		},
		// This command is both the caller of reexecInNamespace and its child, which waits for a signal.
		"relay": func() {
			if os.Getenv("RELAY_CHILD") != "" {
				signals := make(chan os.Signal, 1)
				signal.Notify(signals, syscall.SIGTERM)
				fmt.Println("isolated:", isolationErr == nil && hasOnlyLoopback())
				<-signals
				os.Exit(7)
			}
			if os.Setenv("RELAY_CHILD", "yes") == nil {
				exitCode, _ := reexecInNamespace()
				os.Exit(exitCode)
			}
		},
	})
}

func TestOnlyLoopbackIsUp(t *testing.T) {
	RequireIsolation(t)
	if !hasOnlyLoopback() {
		t.Error("the tests can see another interface")
	}
}

func TestScriptCommandsShareTheNamespace(t *testing.T) {
	RequireIsolation(t)
	namespace, err := os.Readlink("/proc/self/ns/net")
	requireNoError(t, err)
	dir := t.TempDir()
	script := "exec namespace\ncmp stdout expected\n-- expected --\n" + namespace + "\n"
	writeFile(t, filepath.Join(dir, "same.txtar"), script)
	testscript.Run(t, testscript.Params{Dir: dir})
}

func TestReexecForwardsSignalsAndExitCode(t *testing.T) {
	RequireIsolation(t)
	cmd := exec.Command("relay")
	stdout, err := cmd.StdoutPipe()
	requireNoError(t, err)
	requireNoError(t, cmd.Start())
	line, err := bufio.NewReader(stdout).ReadString('\n')
	requireNoError(t, err)
	assertContains(t, line, "isolated: true")
	requireNoError(t, cmd.Process.Signal(syscall.SIGTERM))
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != 7 {
		t.Errorf("the command exited with %v, expected exit code 7", err)
	}
}
