//go:build unix

package process

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
)

// guardScript is the shell program of a [Guard]. It keeps the last line of its input, which has the form "PIDS TO
// INTERRUPT:PIDS TO WAIT FOR". The input ends when Sluice exits or is killed. The script then interrupts and waits for
// those processes, removes the directories in its arguments, and kills its own process group.
const guardScript = `trap '' HUP INT TERM
while read -r line; do pids=$line; done
for pid in ${pids%:*}; do kill -s INT "$pid"; done
for pid in ${pids#*:}; do while kill -0 "$pid"; do sleep 1; done; done
rm -rf "$@"
kill -s KILL 0`

// Guard is a shell process that outlives Sluice, to stop the child processes and remove the temporary files.
type Guard struct {
	// Dir is an owner-only directory whose path is short enough for Unix sockets. The Guard removes it when it exits.
	Dir string

	groupID   int
	cmd       *exec.Cmd
	input     io.WriteCloser
	closeOnce sync.Once

	mu         sync.Mutex
	stateByPID map[int]processState
}

// NewGuard starts a Guard. When Sluice exits or calls [Guard.Close], the Guard waits for every process that [Guard.Run]
// started, and then removes secretsDir.
//
// The Guard inherits heldFiles and keeps them open until then. An flock(2) lock on one of them therefore outlasts a
// killed Sluice for as long as an engine is running.
func NewGuard(secretsDir string, heldFiles ...*os.File) (*Guard, error) {
	liveness, err := getLivenessPipe()
	if err != nil {
		return nil, err
	}
	socketDir, err := createSocketDir()
	if err != nil {
		return nil, err
	}
	cmd := newShellCommand(guardScript, "sluice-guard", socketDir, secretsDir)
	cmd.ExtraFiles = append([]*os.File{liveness.writer}, heldFiles...)
	setNewProcessGroup(cmd)
	input, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		_ = os.Remove(socketDir)
		return nil, err
	}
	return &Guard{
		Dir: socketDir, groupID: cmd.Process.Pid, cmd: cmd, input: input, stateByPID: map[int]processState{},
	}, nil
}

// createSocketDir creates an owner-only temporary directory whose path is short enough for Unix sockets.
func createSocketDir() (string, error) {
	const maxParentLength = 50 // A socket's whole path is limited to 104 bytes on macOS.
	parent := os.TempDir()
	if len(parent) > maxParentLength {
		parent = "/tmp"
	}
	return os.MkdirTemp(parent, "sluice-")
}

// newShellCommand returns a command that runs script with processName as $0, and with no variable except PATH.
func newShellCommand(script, processName string, args ...string) *exec.Cmd {
	cmd := exec.Command("/bin/sh", append([]string{"-c", script, processName}, args...)...)
	cmd.Env = []string{"PATH=/usr/bin:/bin:" + os.Getenv("PATH")}
	return cmd
}

// InheritGuard returns a handle to the Guard that started the current process, which must be a [Helper]. dir is that
// Guard's Dir. Only the Start method of the result may be called.
func InheritGuard(dir string) *Guard { return &Guard{Dir: dir, groupID: syscall.Getpgrp()} }

// Start starts cmd in the Guard's process group, so that cmd and its children are killed when the Guard exits. Use it
// only for a program that has no state to save.
func (g *Guard) Start(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: g.groupID}
	return cmd.Start()
}

// Close ends the Guard and waits for its cleanup.
func (g *Guard) Close() {
	g.closeOnce.Do(func() {
		_ = g.input.Close()
		_ = g.cmd.Wait() // The script kills its own process group, which Wait reports as an error.
	})
}

// setProcessState records the state of pid, and sends the new lists of processes to guardScript.
func (g *Guard) setProcessState(pid int, state processState) {
	g.mu.Lock()
	defer g.mu.Unlock()
	_, isTracked := g.stateByPID[pid]
	if state == stateExited {
		delete(g.stateByPID, pid)
	} else if isTracked || state == stateRunning { // A late interrupt must not add an exited process again.
		g.stateByPID[pid] = state
	}
	var pidsToInterrupt, pidsToAwait strings.Builder
	for trackedPID, trackedState := range g.stateByPID {
		fmt.Fprint(&pidsToAwait, trackedPID, " ")
		if trackedState == stateRunning {
			fmt.Fprint(&pidsToInterrupt, trackedPID, " ")
		}
	}
	// Ignore a write error. It means that the Guard was killed, which must not stop an apply.
	_, _ = fmt.Fprintf(g.input, "%s:%s\n", &pidsToInterrupt, &pidsToAwait)
}

func setNewProcessGroup(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} }

func sendInterrupt(process *os.Process) error { return process.Signal(os.Interrupt) }

func terminateGroup(leader *os.Process) error { return syscall.Kill(-leader.Pid, syscall.SIGTERM) }

// openInheritedFile returns the file that the parent passed as descriptor. Child processes do not inherit it.
func openInheritedFile(descriptor int) *os.File {
	syscall.CloseOnExec(descriptor)
	return os.NewFile(uintptr(descriptor), "inherited")
}
