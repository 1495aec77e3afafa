package workdir

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// PreserveDependencyLockFile records the current content of .terraform.lock.hcl in rootDir, so that [Pool.Close]
// restores it. It is for a root that runs in the checkout itself, where init can modify that file.
func (c *Checkout) PreserveDependencyLockFile(rootDir string) error {
	path := filepath.Join(c.joinPath(rootDir), dependencyLockFile)
	c.pool.mu.Lock()
	defer c.pool.mu.Unlock()
	if _, isPreserved := c.pool.dependencyLockFiles[path]; isPreserved {
		return nil
	}
	content, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	c.pool.dependencyLockFiles[path] = content
	return nil
}

// restoreDependencyLockFiles restores each file that [Checkout.PreserveDependencyLockFile] recorded and that has
// changed since. It deletes a file that did not exist when it was recorded.
func (p *Pool) restoreDependencyLockFiles() error {
	var errs []error
	for path, original := range p.dependencyLockFiles {
		current, err := os.ReadFile(path)
		switch {
		case err != nil, bytes.Equal(current, original):
		case original == nil:
			errs = append(errs, os.Remove(path))
		default:
			errs = append(errs, os.WriteFile(path, original, 0o644))
		}
	}
	return errors.Join(errs...)
}
