package workdir

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"github.com/sluice-ci/sluice/internal/fsutil"
)

// wideDirectoryEntries is the entry count above which a directory counts as wide. Linking all entries of a wide
// directory for every root would take quadratic time, so its mirror omits the entries that the root is known not to
// need.
const wideDirectoryEntries = 256

// linkRemainingEntries completes each directory in d.incomplete, so that it lists the same names as its original. It
// adds a link for every entry that has not been copied or created yet.
func (d *Directory) linkRemainingEntries() error {
	for _, directory := range d.incomplete {
		entries := readDirectory(directory)
		isWide := len(entries) > wideDirectoryEntries
		// Outside the checkout, skip a directory with too many entries, unless it is the checkout's parent directory.
		canLinkOutside := d.checkout.pool.canSymlink && (!isWide || directory == filepath.Dir(d.checkout.top))
		if !canLinkOutside && !fsutil.IsWithin(d.checkout.top, directory) {
			continue
		}
		omitsRoots := isWide && !d.allowsPrograms && !d.request.ReadsOtherRoots
		for _, entry := range entries {
			path := filepath.Join(directory, entry.Name())
			if d.entries[path] != entryAbsent || isCache(path) || omitsRoots && d.checkout.containsRoot[path] {
				continue
			}
			// Ignore ErrExist, because init may already have generated a file with that name.
			if err := d.linkEntry(path, entry.Type()); err != nil && !errors.Is(err, fs.ErrExist) {
				return err
			}
		}
	}
	d.incomplete = nil
	return nil
}

// linkEntry makes the checkout's entry at path visible in the working directory through a link. mode has the entry's
// file type.
func (d *Directory) linkEntry(path string, mode fs.FileMode) error {
	if !d.checkout.pool.canSymlink {
		return d.linkWithoutSymlink(path, mode)
	}
	if mode&fs.ModeSymlink != 0 && fsutil.IsWithin(d.checkout.top, path) {
		return d.recreateSymlink(path)
	}
	d.entries[path] = entrySymlinked
	return d.checkout.pool.createSymlink(path, d.toPrivatePath(path))
}

// recreateSymlink copies the checkout's symbolic link at path into the working directory. An absolute target inside the
// checkout is rewritten, so that the copy points into the working directory.
func (d *Directory) recreateSymlink(path string) error {
	target, err := os.Readlink(path)
	if err != nil {
		return err
	}
	if filepath.IsAbs(target) {
		if resolved := fsutil.ResolveLinks(target); fsutil.IsWithin(d.checkout.top, resolved) {
			target = d.toPrivatePath(resolved)
		}
	}
	d.entries[path] = entryCopied
	return os.Symlink(target, d.toPrivatePath(path))
}

// createSymlink creates a symbolic link to target at path. On Linux, all links to one target are hard links to one
// template, because a hard link is several times cheaper to create and remove. Other systems cannot hard-link a
// symbolic link.
func (p *Pool) createSymlink(target, path string) error {
	if runtime.GOOS == "linux" {
		if template := p.getSymlinkTemplate(target); template != "" && os.Link(template, path) == nil {
			return nil
		}
	}
	return os.Symlink(target, path)
}

// getSymlinkTemplate returns the path of a symbolic link to target, which [Pool.createSymlink] hard-links. It creates
// the link on the second call for target. The first call returns "", so that a run of one root creates no templates. It
// also returns "" on failure.
func (p *Pool) getSymlinkTemplate(target string) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	template, isRepeated := p.symlinkTemplates[target]
	if !isRepeated || template != "" {
		p.symlinkTemplates[target] = template
		return template
	}
	if p.templateID == "" {
		id, err := p.claimFreeID("symlink templates")
		if err != nil {
			return ""
		}
		p.templateID = id
		// Ignore the error. Without this directory, the Symlink call below fails and the caller uses no template.
		_ = os.Mkdir(filepath.Join(p.parent, id), 0o700)
	}
	template = filepath.Join(p.parent, p.templateID, rand.Text())
	if os.Symlink(target, template) != nil {
		return ""
	}
	p.symlinkTemplates[target] = template
	return template
}

// linkWithoutSymlink makes path visible in the working directory on a system without symbolic links. On such a system
// everything else is mirrored, so path is the .git directory, a local state or the pool's parent directory. .git
// becomes a file that points to the original, a file is hard-linked, a directory of states is copied, and the pool is
// skipped.
func (d *Directory) linkWithoutSymlink(path string, mode fs.FileMode) error {
	privatePath := d.toPrivatePath(path)
	d.entries[path] = entryHardLinked
	switch {
	case filepath.Base(path) == gitDirectory:
		d.entries[path] = entryCopied
		return os.WriteFile(privatePath, []byte("gitdir: "+filepath.ToSlash(path)+"\n"), 0o600)
	case !mode.IsDir():
		return os.Link(path, privatePath)
	case path == d.checkout.pool.parent:
		return nil
	}
	// Copy the directory of workspace states. LinkState later replaces the copy of the root's own state with a link.
	return os.CopyFS(privatePath, os.DirFS(path))
}

// removeSymlink removes the working directory's symbolic link to the checkout's path, if there is one, so that a real
// file or directory can replace it.
func (d *Directory) removeSymlink(path string) error {
	if d.entries[path] != entrySymlinked {
		return nil
	}
	delete(d.entries, path)
	return os.Remove(d.toPrivatePath(path))
}
