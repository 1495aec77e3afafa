package savedplan

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
)

// regularFileType is the result of [os.FileMode.Type] for a regular file.
const regularFileType os.FileMode = 0

// ReadFile returns the content of the file name in the run's directory, after the checks of [Run.OpenFile].
func (r *Run) ReadFile(name string) ([]byte, error) {
	file, err := r.OpenFile(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(file)
}

// OpenFile opens the file name in the run's directory for reading. It fails if the file or the directory is a symbolic
// link, or is accessible to other users.
func (r *Run) OpenFile(name string) (*os.File, error) {
	if _, err := statPrivatePath(r.GetPath(""), os.ModeDir); err != nil {
		return nil, err
	}
	path := r.GetPath(name)
	checkedInfo, err := statPrivatePath(path, regularFileType)
	if err != nil {
		return nil, err
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if openedInfo, err := file.Stat(); err != nil || !os.SameFile(checkedInfo, openedInfo) {
		return nil, errors.Join(fmt.Errorf("%s was replaced while it was being opened; try again", path),
			err, file.Close())
	}
	return file, nil
}

// statPrivatePath is [os.Lstat], but fails unless path has expectedType and only its owner can access it.
func statPrivatePath(path string, expectedType os.FileMode) (os.FileInfo, error) {
	info, err := os.Lstat(path)
	switch {
	case err != nil:
		return nil, err
	case info.Mode().Type() != expectedType:
		return nil, fmt.Errorf("%s is a link or a special file, which Sluice never creates; plan again", path)
	// Skip this check on Windows, which has no permission bits and already restricts a profile directory to its user.
	case info.Mode().Perm()&0o077 != 0 && runtime.GOOS != "windows":
		return nil, fmt.Errorf("%s has mode %#o, which is open to other users; rotate the secrets in it and plan again",
			path, info.Mode().Perm())
	}
	return info, nil
}

// AppendLog appends the engine's unredacted output to [LogFile].
func (r *Run) AppendLog(output string) error {
	return appendAndSync(r.GetPath(LogFile), []byte(output))
}

// appendAndSync appends content to the file at path, which it creates if necessary, and syncs it to disk. If that
// fails, it truncates the file to its previous size.
func appendAndSync(path string, content []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	previousSize, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	if _, err = file.Write(content); err == nil {
		err = file.Sync()
	}
	if err != nil {
		return errors.Join(err, file.Truncate(previousSize))
	}
	return nil
}
