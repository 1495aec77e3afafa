//go:build unix

package process

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
)

// interruptChildren sends SIGINT to each child of parentPID that is not in interruptedChildren, and adds the child's
// PID to that set.
func interruptChildren(parentPID int, interruptedChildren map[int]bool) {
	for _, pidText := range listChildPIDs(strconv.Itoa(parentPID)) {
		pid, err := strconv.Atoi(pidText)
		if err == nil && !interruptedChildren[pid] && syscall.Kill(pid, syscall.SIGINT) == nil {
			interruptedChildren[pid] = true
		}
	}
}

// listChildPIDs returns the PIDs of the children of parentPID. On Linux it reads /proc, because containers often have
// no pgrep. On other systems it runs pgrep.
func listChildPIDs(parentPID string) []string {
	if runtime.GOOS != "linux" {
		output, _ := exec.Command("pgrep", "-P", parentPID).Output() // pgrep fails when there are no children.
		return strings.Fields(string(output))
	}
	var pids []string
	statusFiles, _ := filepath.Glob("/proc/[0-9]*/status")
	for _, statusFile := range statusFiles {
		status, _ := os.ReadFile(statusFile)
		if strings.Contains(string(status), "\nPPid:\t"+parentPID+"\n") {
			pids = append(pids, filepath.Base(filepath.Dir(statusFile)))
		}
	}
	return pids
}
