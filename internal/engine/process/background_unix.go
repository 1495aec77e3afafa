//go:build unix

package process

import (
	"bytes"
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// stopTimeout is how long a background process has between SIGTERM and SIGKILL.
const stopTimeout = 5 * time.Second

// groupWatcherScript terminates its own process group when its input ends.
const groupWatcherScript = `trap '' HUP INT TERM
read -r line
kill -s TERM 0
sleep 5
kill -s KILL 0`

// livenessPipe is never written to. Sluice and every Guard hold its writer, so its reader reaches EOF only when
// Sluice and its engines have all exited. Background processes run until then: after Sluice is killed, an apply may
// still need a tunnel to save its state.
type livenessPipe struct{ reader, writer *os.File }

var getLivenessPipe = sync.OnceValues(func() (livenessPipe, error) {
	reader, writer, err := os.Pipe()
	return livenessPipe{reader, writer}, err
})

// superviseBackground returns the function that stops the processes that an exited script left running: its process
// group and, on Linux, any process with marker in its environment. outputs are the readers of the script's pipes.
func superviseBackground(script *os.Process, marker string, outputs ...*os.File) (stop func()) {
	watcher, err := startGroupWatcher(script.Pid, outputs)
	if err != nil {
		// The script's process group is empty, so stop only the processes that have marker. The group's ID may be
		// reused, and must never be signalled.
		return func() { stopProcesses(0, marker) }
	}
	return func() {
		_ = watcher.Process.Kill()
		_ = watcher.Wait() // The error only reports the kill.
		stopProcesses(script.Pid, marker)
	}
}

// startGroupWatcher starts a shell process in the process group groupID. That process keeps groupID from being reused,
// keeps outputs open so that no writer gets SIGPIPE, and stops the group if Sluice is killed. It returns an error if
// the group has no process.
func startGroupWatcher(groupID int, outputs []*os.File) (*exec.Cmd, error) {
	if err := syscall.Kill(-groupID, 0); err != nil {
		return nil, err
	}
	liveness, err := getLivenessPipe()
	if err != nil {
		return nil, err
	}
	cmd := newShellCommand(groupWatcherScript, "sluice-background")
	cmd.Stdin = liveness.reader
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: groupID}
	for _, output := range outputs {
		// Pass a duplicate of each output to the watcher. Skip an output that is already closed, because no process can
		// write to it.
		if duplicate, err := duplicateFile(output); err == nil {
			defer duplicate.Close()
			cmd.ExtraFiles = append(cmd.ExtraFiles, duplicate)
		}
	}
	return cmd, cmd.Start()
}

// duplicateFile duplicates file's descriptor. It is safe while another goroutine reads or closes file.
func duplicateFile(file *os.File) (*os.File, error) {
	rawConn, err := file.SyscallConn()
	if err != nil {
		return nil, err
	}
	var duplicate int
	var duplicateErr error
	controlErr := rawConn.Control(func(descriptor uintptr) {
		duplicate, duplicateErr = unix.FcntlInt(descriptor, unix.F_DUPFD_CLOEXEC, 0)
	})
	if err := cmp.Or(controlErr, duplicateErr); err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(duplicate), file.Name()), nil
}

// stopProcesses sends SIGTERM to the process group groupID, and to the processes that have marker in their environment.
// It sends SIGKILL to those that still run after stopTimeout. A groupID of 0 selects no group.
func stopProcesses(groupID int, marker string) {
	targets := findKillTargets(groupID, marker)
	sendSignal(targets, syscall.SIGTERM)
	deadline := time.Now().Add(stopTimeout)
	for len(targets) > 0 && time.Now().Before(deadline) {
		time.Sleep(10 * time.Millisecond)
		targets = findKillTargets(groupID, marker)
	}
	sendSignal(targets, syscall.SIGKILL)
}

func sendSignal(targets []int, signal syscall.Signal) {
	for _, target := range targets {
		_ = syscall.Kill(target, signal) // This fails only when the process has exited.
	}
}

// findKillTargets returns the pid arguments for kill(2) that stop a script's background processes. The result has
// -groupID if that process group still has a running process, and the PID of every other process that has marker in its
// environment. A groupID of 0 selects no group. Without /proc, only the group can be found.
func findKillTargets(groupID int, marker string) []int {
	statFiles, _ := filepath.Glob("/proc/[0-9]*/stat")
	if len(statFiles) == 0 && groupID != 0 && syscall.Kill(-groupID, 0) == nil {
		return []int{-groupID}
	}
	var targets []int
	for _, statFile := range statFiles {
		// The fields after the parenthesised name are the state, the parent's PID and the group ID.
		stat, _ := os.ReadFile(statFile)
		_, afterName, _ := bytes.CutLast(stat, []byte(")"))
		fields := strings.Fields(string(afterName))
		if len(fields) < 3 || fields[0] == "Z" { // Skip zombies, which a container often never reaps.
			continue
		}
		if groupID != 0 && fields[2] == strconv.Itoa(groupID) {
			targets = append(targets, -groupID)
			continue
		}
		processDir := filepath.Dir(statFile)
		environment, _ := os.ReadFile(filepath.Join(processDir, "environ"))
		if bytes.Contains(environment, []byte(marker)) {
			pid, _ := strconv.Atoi(filepath.Base(processDir))
			targets = append(targets, pid)
		}
	}
	slices.Sort(targets)
	return slices.Compact(targets)
}
