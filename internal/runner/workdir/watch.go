package workdir

import (
	"path/filepath"
	"slices"
)

// StartWatch starts to detect writes to the checkout, until [Checkout.StopWatch] is called. The checkout is scanned
// only if a root could write to it through a link: see [Directory.EnsureWatched].
func (c *Checkout) StartWatch() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.isWatching = true
	c.baseline = nil
}

// StopWatch ends the watch that [Checkout.StartWatch] started, and returns the absolute paths in the checkout that
// changed during it. Working directories that are created afterwards get private copies of those paths.
func (c *Checkout) StopWatch() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	baseline := c.baseline
	c.isWatching = false
	c.baseline = nil
	if baseline == nil {
		return nil
	}
	changes := c.takeSnapshot().listChanges(baseline)
	c.writtenFiles = append(c.writtenFiles, changes...)
	return changes
}

func (c *Checkout) takeSnapshot() snapshot {
	return takeSnapshot(c.top, func(path string) bool {
		return path != c.top && (isEngineFile(path) || c.mustShare(path))
	})
}

func (c *Checkout) listWrittenFiles() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.writtenFiles)
}

// EnsureWatched takes the snapshot of the checkout that [Checkout.StopWatch] compares with. It does so only if a
// watch is active, the snapshot has not been taken yet, and the root could write to the checkout through a link.
func (d *Directory) EnsureWatched() {
	checkout := d.checkout
	checkout.mu.Lock()
	defer checkout.mu.Unlock()
	if d.mayWriteShared && checkout.isWatching && checkout.baseline == nil {
		checkout.baseline = checkout.takeSnapshot()
	}
}

// MayWriteShared reports whether the root could have written to the checkout through a link.
func (d *Directory) MayWriteShared() bool { return d.mayWriteShared }

// IsShared reports whether the working directory has a link to the checkout's file at path, instead of a private copy.
// path is an absolute path in the checkout.
func (d *Directory) IsShared(path string) bool {
	if kind := d.entries[path]; kind != entryAbsent {
		return kind == entrySymlinked || kind == entryHardLinked
	}
	parent := filepath.Dir(path)
	return parent != path && d.IsShared(parent)
}
