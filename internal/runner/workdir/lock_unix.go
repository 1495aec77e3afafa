//go:build unix

package workdir

import (
	"errors"
	"os"
	"syscall"
)

// createLockFile creates a new file in parent, and takes an exclusive lock on it. It calls flock directly, because a
// child process must be able to inherit the descriptor.
func createLockFile(parent string) (*os.File, error) {
	file, err := os.CreateTemp(parent, lockPrefix)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}
