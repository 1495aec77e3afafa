package workdir

import (
	"errors"
	"io/fs"
	"os"
	"strings"

	"github.com/sluice-ci/sluice/internal/fsutil"
)

// headerSuffix is the suffix of a file that holds a recovery header. The file is next to the working directory or the
// preserved state that it describes.
const headerSuffix = ".header"

// WriteRecoveryHeader writes header, which identifies the apply, to a file next to the directory. [CollectStates] needs
// it if this process is killed during the apply.
func (d *Directory) WriteRecoveryHeader(header []byte) error {
	return os.WriteFile(d.prefix+headerSuffix, header, 0o600)
}

// RemoveRecoveryHeader deletes the header. Call it once the apply's state is in the backend or in a recovery file.
func (d *Directory) RemoveRecoveryHeader() error { return os.RemoveAll(d.prefix + headerSuffix) }

// CollectStates finds the unsaved states that killed runs left in parent, the directory of the pools. It calls store
// with each state and its recovery header, and then deletes both files. notify receives a message about each state that
// has no header. activeHeaders has the recovery headers of the working directories that a running process still owns.
func CollectStates(
	parent string, notify func(message string), store func(header, state []byte) error,
) (activeHeaders [][]byte, err error) {
	if len(fsutil.ListPathsWithSuffix(parent, headerSuffix)) == 0 {
		return nil, nil
	}
	pool := &Pool{parent: parent, notify: notify}
	err = pool.withParentLock(func() error {
		errs := []error{pool.removeAbandoned()}
		for _, headerPath := range fsutil.ListPathsWithSuffix(parent, headerSuffix) {
			statePath := strings.TrimSuffix(headerPath, headerSuffix)
			if strings.HasSuffix(statePath, erroredStateFile) {
				errs = append(errs, collectState(headerPath, statePath, store))
			} else if header, err := os.ReadFile(headerPath); err == nil {
				activeHeaders = append(activeHeaders, header)
			}
		}
		return errors.Join(errs...)
	})
	return activeHeaders, err
}

// collectState calls store with the contents of the files at headerPath and statePath, and deletes both files if store
// succeeds. If the state file does not exist, it only deletes the header.
func collectState(headerPath, statePath string, store func(header, state []byte) error) error {
	state, err := os.ReadFile(statePath)
	if errors.Is(err, fs.ErrNotExist) {
		return os.Remove(headerPath)
	}
	header, headerErr := os.ReadFile(headerPath)
	if err := errors.Join(err, headerErr); err != nil {
		return err
	}
	if err := store(header, state); err != nil {
		return &fs.PathError{Op: "convert", Path: statePath, Err: err}
	}
	return errors.Join(os.Remove(statePath), os.Remove(headerPath))
}
