package process

import (
	"errors"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/windows"
)

// Guard runs child processes. On Windows it has no process of its own, so nothing cleans up after Sluice is killed.
type Guard struct {
	// Dir is empty, because Sluice uses no sockets on Windows.
	Dir string
}

// NewGuard returns a Guard.
func NewGuard(string, ...*os.File) (*Guard, error) { return &Guard{}, nil }

// InheritGuard returns a Guard.
func InheritGuard(string) *Guard { return &Guard{} }

// Start returns [errors.ErrUnsupported], because the process could outlive a killed Sluice.
func (*Guard) Start(*exec.Cmd) error { return errors.ErrUnsupported }

// Close does nothing.
func (*Guard) Close() {}

func (*Guard) setProcessState(int, processState) {}

func setNewProcessGroup(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}

// sendInterrupt sends Ctrl-Break, which Go programs such as the engines receive as an interrupt.
func sendInterrupt(process *os.Process) error {
	return windows.GenerateConsoleCtrlEvent(windows.CTRL_BREAK_EVENT, uint32(process.Pid))
}

// interruptChildren does nothing, because sendInterrupt reaches the whole process group.
func interruptChildren(int, map[int]bool) {}

func terminateGroup(leader *os.Process) error { return sendInterrupt(leader) }

func openInheritedFile(descriptor int) *os.File { return os.NewFile(uintptr(descriptor), "inherited") }

// superviseBackground returns the function that interrupts the remaining processes in an exited script's group.
func superviseBackground(script *os.Process, _ string, _ ...*os.File) (stop func()) {
	return func() { _ = terminateGroup(script) } // This fails when the group is empty.
}
