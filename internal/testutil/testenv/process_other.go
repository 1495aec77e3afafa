//go:build !linux

package testenv

import (
	"errors"
	"os/exec"
	"syscall"
)

var errNoNamespaces = errors.New("network namespaces require Linux")

func startInNamespace(*exec.Cmd) error { return errNoNamespaces }

func enableLoopback() error { return errNoNamespaces }

func newUnprivilegedAttributes() *syscall.SysProcAttr { return nil }
