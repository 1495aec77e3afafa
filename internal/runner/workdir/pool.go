// Package workdir gives each root a private working directory, so that its apply sees the files that its own plan
// saw and wrote.
//
// A [Directory] mirrors the checkout at the checkout's own absolute path below a private prefix, so every relative
// path resolves as it does in the checkout. A root's inputs are copies. The rest is shared through links, which keeps
// the cost independent of the repository's size. [Checkout.StopWatch] detects a write through such a link.
package workdir

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
)

const (
	// ownerSuffix is the suffix of the owner file next to each working directory. The owner file contains the name of
	// the lock file of the pool that owns the directory.
	ownerSuffix = ".owner"
	// lockPrefix starts the name of a pool's lock file.
	lockPrefix = "lock-"
)

// ErrInUse means that another run on this machine owns a directory.
var ErrInUse = errors.New("another run on this machine is using the working directory")

// Pool owns the working directories of one run. It is safe for concurrent use.
type Pool struct {
	parent string
	lock   *os.File
	notify func(message string)
	// canSymlink is false on Windows if the user lacks the privilege to create symbolic links. Everything is then a
	// copy or a hard link.
	canSymlink bool

	mu          sync.Mutex
	directories []*Directory
	// dependencyLockFiles maps a path to the content that Close restores there. For nil, Close deletes the file.
	dependencyLockFiles map[string][]byte
	// symlinkTemplates maps a target to a link in the directory templateID, or to "" after its first use.
	symlinkTemplates map[string]string
	templateID       string
}

// Open creates a pool in the directory parent, and removes the working directories of runs that were killed. notify
// receives a message about each unsaved state that the user must push manually.
func Open(parent string, notify func(message string)) (*Pool, error) {
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return nil, err
	}
	parent, err := filepath.EvalSymlinks(parent)
	if err != nil {
		return nil, err
	}
	pool := &Pool{
		parent: parent, notify: notify,
		dependencyLockFiles: map[string][]byte{}, symlinkTemplates: map[string]string{},
	}
	err = pool.withParentLock(func() (err error) {
		if err := pool.removeAbandoned(); err != nil {
			return err
		}
		pool.lock, err = createLockFile(parent)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("preparing the working directories in %s: %w", parent, err)
	}
	probeLink := pool.lock.Name() + ".link"
	pool.canSymlink = os.Symlink(parent, probeLink) == nil && os.Remove(probeLink) == nil
	return pool, nil
}

// LockFile returns the locked file that marks the pool's directories as in use. If Sluice is killed, they are kept for
// as long as a child process that inherited the file is running.
func (p *Pool) LockFile() *os.File { return p.lock }

// Close removes the pool's directories. Call it once no engine is running.
func (p *Pool) Close() error {
	errs := []error{p.restoreDependencyLockFiles()}
	if p.templateID != "" {
		errs = append(errs, p.releaseID(p.templateID))
	}
	for _, directory := range p.directories {
		errs = append(errs, directory.Remove())
	}
	return errors.Join(append(errs, p.lock.Close(), os.Remove(p.lock.Name()))...)
}

// withParentLock runs action while it holds the file lock that all pools in p.parent share.
func (p *Pool) withParentLock(action func() error) error {
	lock := flock.New(filepath.Join(p.parent, "parent.lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	return errors.Join(action(), lock.Close())
}

// claimFreeID claims and returns the first free directory ID in a sequence that is derived from key. One key therefore
// gets the same ID in every run unless that ID is in use. A stable ID matters, because path.cwd and abspath put the
// directory's path into plans and states.
func (p *Pool) claimFreeID(key string) (id string, err error) {
	for attempt := 0; ; attempt++ {
		id = fmt.Sprintf("%.6x", sha256.Sum256(fmt.Appendf(nil, "%s\x00%d", key, attempt)))
		if err := p.claimID(id); !errors.Is(err, ErrInUse) {
			return id, err
		}
	}
}

// claimID makes p the owner of the directory id. It returns [ErrInUse] if the directory has an owner.
func (p *Pool) claimID(id string) error {
	return p.withParentLock(func() error {
		ownerFile := filepath.Join(p.parent, id+ownerSuffix)
		if _, err := os.Lstat(ownerFile); err == nil {
			return ErrInUse
		}
		return os.WriteFile(ownerFile, []byte(filepath.Base(p.lock.Name())), 0o600)
	})
}

// releaseID deletes the directory id with its recovery header and its owner file, so that id can be claimed again. It
// first moves any unsaved state out of the directory.
func (p *Pool) releaseID(id string) error {
	if err := p.preserveStates(id); err != nil {
		return err
	}
	if err := removeTree(filepath.Join(p.parent, id)); err != nil {
		return err
	}
	if err := os.RemoveAll(filepath.Join(p.parent, id+headerSuffix)); err != nil {
		return err
	}
	return os.Remove(filepath.Join(p.parent, id+ownerSuffix))
}

// removeAbandoned removes each lock file that no process holds, and the directories that it owned.
func (p *Pool) removeAbandoned() error {
	entries, err := os.ReadDir(p.parent)
	if err != nil {
		return err
	}
	isHeld := map[string]bool{}
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), lockPrefix) || !entry.Type().IsRegular() {
			continue
		}
		lock := flock.New(filepath.Join(p.parent, entry.Name()), flock.SetFlag(os.O_RDONLY))
		isFree, _ := lock.TryLock() // A lock that cannot be tested counts as held.
		isHeld[entry.Name()] = !isFree
		if lock.Close() == nil && isFree {
			// Ignore the error, because the pool that created the file may be removing it concurrently.
			_ = os.Remove(lock.Path())
		}
	}
	for _, entry := range entries {
		id, isOwnerFile := strings.CutSuffix(entry.Name(), ownerSuffix)
		if !isOwnerFile {
			continue
		}
		owner, err := os.ReadFile(filepath.Join(p.parent, entry.Name()))
		if err != nil || isHeld[string(owner)] {
			continue
		}
		if err := p.releaseID(id); err != nil {
			return err
		}
	}
	return nil
}

// preserveStates moves each errored.tfstate from the directory id, which is about to be removed, to p.parent. If the
// directory has a recovery header, it copies the header next to the state, for [CollectStates]. Otherwise it notifies
// the user of the state's new path.
func (p *Pool) preserveStates(id string) error {
	return filepath.WalkDir(filepath.Join(p.parent, id), func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			// Skip a missing or unreadable directory, because no engine can have written a state there.
			return fs.SkipDir
		case entry.Name() == dataDirectory && entry.IsDir():
			return fs.SkipDir
		case !entry.Type().IsRegular() || entry.Name() != erroredStateFile:
			return nil
		}
		target := filepath.Join(p.parent, time.Now().UTC().Format("20060102-150405-")+id+"-"+erroredStateFile)
		header, headerErr := os.ReadFile(filepath.Join(p.parent, id+headerSuffix))
		if headerErr == nil {
			// The header is copied first, so that a kill cannot separate the state from it.
			if err := os.WriteFile(target+headerSuffix, header, 0o600); err != nil {
				return err
			}
		}
		if err := os.Rename(path, target); err != nil || headerErr == nil {
			return err
		}
		p.notify(fmt.Sprintf("an apply in %s left a state that its backend refused; the state file is now %s; "+
			`store that file with the engine's "state push" before any other apply of that root`,
			strings.TrimPrefix(filepath.Dir(path), filepath.Join(p.parent, id)), target))
		return nil
	})
}

// removeTree removes path and everything below it. Unlike [os.RemoveAll], it also removes read-only directories, which
// build tools create, for example in Go's module cache.
func removeTree(path string) error {
	if os.RemoveAll(path) == nil {
		return nil
	}
	_ = filepath.WalkDir(path, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(name, 0o700) // RemoveAll reports any remaining failure.
		}
		return nil
	})
	return os.RemoveAll(path)
}
