package workdir

import (
	"errors"
	"os"

	"golang.org/x/sys/windows"
)

// createLockFile creates a new file in parent, and takes an exclusive lock on it. It locks the first byte, which is the
// range that package flock tests.
func createLockFile(parent string) (*os.File, error) {
	file, err := os.CreateTemp(parent, lockPrefix)
	if err != nil {
		return nil, err
	}
	err = windows.LockFileEx(windows.Handle(file.Fd()), windows.LOCKFILE_EXCLUSIVE_LOCK, 0, 1, 0, &windows.Overlapped{})
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}
