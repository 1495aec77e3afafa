package testenv

import (
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

// startInNamespace starts cmd in a new network namespace. That needs no privilege, because the namespace belongs to a
// new user namespace in which the user has the same id.
func startInNamespace(cmd *exec.Cmd) error {
	cmd.SysProcAttr = newUserNamespaceAttributes(os.Geteuid(), os.Getegid())
	cmd.SysProcAttr.Cloneflags |= syscall.CLONE_NEWNET
	cmd.SysProcAttr.AmbientCaps = []uintptr{unix.CAP_NET_ADMIN}
	return cmd.Start()
}

// newUserNamespaceAttributes returns the attributes that start a process in a new user namespace, as uid and gid. The
// current user is mapped to those ids, so the process still owns the user's files.
func newUserNamespaceAttributes(uid, gid int) *syscall.SysProcAttr {
	return &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: uid, HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: gid, HostID: os.Getegid(), Size: 1}},
		Pdeathsig:   syscall.SIGKILL,
	}
}

// newUnprivilegedAttributes returns the attributes that run a server as the user nobody. The kernel kills the server
// when the test binary exits, even after a timeout.
func newUnprivilegedAttributes() *syscall.SysProcAttr {
	const nobody = 65534
	return newUserNamespaceAttributes(nobody, nobody)
}

func enableLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}
