package savedplan

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// ErrLocked means that another process on this machine holds the lock.
var ErrLocked = errors.New("another apply on this machine holds the lock")

// getLockPath returns the path of the lock file for name in the namespace kind. The operating system releases a lock on
// that file when the process that holds the lock exits.
func (s Store) getLockPath(kind, name string) string {
	return filepath.Join(s.Dir, "locks", fmt.Sprintf("%s-%.12x", kind, sha256.Sum256([]byte(name))))
}

// lockFunc takes a lock. It returns false if another process holds it.
type lockFunc func(*flock.Flock) (isAcquired bool, err error)

func waitForExclusiveLock(lock *flock.Flock) (bool, error) { return true, lock.Lock() }

func waitForSharedLock(lock *flock.Flock) (bool, error) { return true, lock.RLock() }

// acquireLock takes the lock at path with takeLock. It returns [ErrLocked] if another process holds it.
func acquireLock(path string, takeLock lockFunc) (release func(), err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(path)
	isAcquired, err := takeLock(lock)
	if err != nil {
		return nil, err
	}
	if !isAcquired {
		return nil, ErrLocked
	}
	return func() { _ = lock.Close() }, nil
}

// LockRoot takes the lock for state in the directory project, so that no other apply on this machine can use that state
// until release is called. If the lock is already held, it returns [ErrLocked] instead of waiting.
func (s Store) LockRoot(project, state string) (release func(), err error) {
	return acquireLock(s.getLockPath("root", project+"\x00"+state), (*flock.Flock).TryLock)
}

// AcquireRunLock takes the lock of the run id, which makes [Store.IsRunAlive] return true for it until release is
// called.
func (s Store) AcquireRunLock(id string) (release func(), err error) {
	path := s.getLockPath("run", id)
	// Block until the lock is free. The wait is short, because only IsRunAlive can also hold this lock.
	unlock, err := acquireLock(path, waitForExclusiveLock)
	if err != nil {
		return nil, err
	}
	return func() {
		unlock()
		// Ignore the error, because IsRunAlive still reports the run as not alive if the file remains.
		_ = os.Remove(path)
	}, nil
}

// IsRunAlive reports whether a process holds the lock of the run id. isKnown reports whether the run's lock file
// exists, which means that the run is running on this machine or was killed on it.
func (s Store) IsRunAlive(id string) (isAlive, isKnown bool) {
	lock := flock.New(s.getLockPath("run", id), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	isFree, err := lock.TryRLock()
	return err == nil && !isFree, err == nil
}

// MarkStateInUse records, until release is called, that an engine on this machine may hold the backend's lock on state.
func (s Store) MarkStateInUse(state string) (release func(), err error) {
	return acquireLock(s.getLockPath("state", state), waitForSharedLock)
}

// IsStateInUse reports whether a running process has called [Store.MarkStateInUse] for state.
func (s Store) IsStateInUse(state string) bool {
	release, err := acquireLock(s.getLockPath("state", state), (*flock.Flock).TryLock)
	if err == nil {
		release()
	}
	return errors.Is(err, ErrLocked)
}
