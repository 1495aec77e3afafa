package workdir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/internal/fsutil"
)

// Request describes one root. Its paths are relative to the top of the checkout, with forward slashes.
type Request struct {
	// Name is unique in the checkout, and Dir is the root's directory.
	Name, Dir string
	// Inputs are the files and directories that the root reads. They need not exist.
	Inputs []string
	// Trees are the inputs that the root may walk or write, at any depth.
	Trees []string
	// ReadsOtherRoots keeps other roots' directories visible even where there are very many of them.
	ReadsOtherRoots bool
	// RunsPrograms means that the root runs external programs, which may read or write any path.
	RunsPrograms bool
	// DeclaresInputs means that Inputs and Trees include everything that the root's programs read.
	DeclaresInputs bool
	// MirrorsAll removes the limit on what is mirrored for a root that runs programs.
	MirrorsAll bool
}

// entryKind is the form in which a working directory contains a path of the checkout.
type entryKind uint8

const (
	entryAbsent entryKind = iota
	entrySymlinked
	entryHardLinked
	entryCopied
	// entryMirrored is a real directory.
	entryMirrored
)

// Directory is one root's private view of a checkout. It is not safe for concurrent use.
type Directory struct {
	checkout *Checkout
	request  Request
	// id is empty once the directory is removed.
	id string
	// prefix is the private directory that corresponds to the file system's root.
	prefix string

	// entries is keyed by the original path.
	entries map[string]entryKind
	// incomplete holds the original paths of the mirrored directories that still lack their links.
	incomplete []string
	remaining  budget
	// entryLimit is the initial value of remaining.optionalEntries.
	entryLimit int
	// exportBaseline is the snapshot of the directory after init or after the last export. It is nil until
	// MarkInitialized.
	exportBaseline snapshot
	// allowsPrograms means that AllowPrograms has run.
	allowsPrograms bool
	// mayWriteShared means that the root could write to the checkout through a link.
	mayWriteShared bool
}

// Create builds a root's working directory.
func (c *Checkout) Create(request Request) (*Directory, error) {
	id, err := c.pool.claimFreeID(c.top + "\x00" + request.Name)
	if err != nil {
		return nil, err
	}
	directory, err := c.newDirectory(id, request)
	if err == nil {
		err = directory.mirrorInputs()
	}
	if err == nil && request.RunsPrograms {
		err = directory.AllowPrograms()
	}
	if err != nil {
		return nil, fmt.Errorf("creating the working directory of root %q: %w", request.Name, err)
	}
	directory.EnsureWatched()
	return directory, nil
}

// newDirectory creates the empty working directory id for request, and registers it with the pool so that [Pool.Close]
// removes it. The caller must have claimed id.
func (c *Checkout) newDirectory(id string, request Request) (*Directory, error) {
	directory := &Directory{
		checkout: c, request: request, id: id, prefix: filepath.Join(c.pool.parent, id),
		entries: map[string]entryKind{},
	}
	c.pool.mu.Lock()
	defer c.pool.mu.Unlock()
	c.pool.directories = append(c.pool.directories, directory)
	return directory, os.Mkdir(directory.prefix, 0o700)
}

// ID returns the identifier that determines the directory's path, which a saved plan may contain.
func (d *Directory) ID() string { return d.id }

// Path returns the root's own directory, in which the engine runs.
func (d *Directory) Path() string { return d.toPrivatePath(d.checkout.joinPath(d.request.Dir)) }

// TopPath returns the path in the working directory that corresponds to the checkout's top-level directory.
func (d *Directory) TopPath() string { return d.toPrivatePath(d.checkout.top) }

// ToOriginalPath converts path, which is inside the working directory, to the corresponding path outside it, normally
// in the checkout. If path is not inside the working directory, it returns path unchanged.
func (d *Directory) ToOriginalPath(path string) string {
	if !fsutil.IsWithin(d.prefix, path) {
		return path
	}
	fileSystemRoot := filepath.VolumeName(d.checkout.top) + string(filepath.Separator)
	return filepath.Join(fileSystemRoot, filepath.Clean(path)[len(d.prefix):])
}

// toPrivatePath converts original, an absolute path, to the corresponding path inside the working directory.
func (d *Directory) toPrivatePath(original string) string {
	return filepath.Join(d.prefix, original[len(filepath.VolumeName(original)):])
}

// Remove deletes the directory. Later calls do nothing.
func (d *Directory) Remove() error {
	id := d.id
	if id == "" {
		return nil
	}
	d.id = ""
	d.entries = nil
	return d.checkout.pool.releaseID(id)
}

// ImportBackendSettings copies the root's .terraform/terraform.tfstate from the checkout into the working directory, if
// the file exists. An earlier init recorded the backend's settings there, including the settings that complete a
// partial backend configuration.
func (d *Directory) ImportBackendSettings() error {
	original := filepath.Join(d.checkout.joinPath(d.request.Dir), dataDirectory, "terraform.tfstate")
	info, err := os.Stat(original)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(d.toPrivatePath(original)), 0o700); err != nil {
		return err
	}
	return replaceWithCopy(original, d.toPrivatePath(original), info)
}

// IsNamedIn reports whether text contains the directory's ID, and so was derived from its path.
func (d *Directory) IsNamedIn(text string) bool { return strings.Contains(text, d.id) }

// LinkState replaces the local state file at privatePath with a link to the corresponding file in the checkout, so that
// an apply writes directly to the checkout's file. If that file does not exist, LinkState creates it only if
// createMissing is true. Otherwise it does nothing, so that a plan creates no file.
func (d *Directory) LinkState(privatePath string, createMissing bool) error {
	if !fsutil.IsWithin(d.prefix, privatePath) {
		return nil
	}
	original := d.ToOriginalPath(privatePath)
	if _, err := os.Stat(original); errors.Is(err, fs.ErrNotExist) && !createMissing {
		return nil
	}
	for _, directory := range []string{filepath.Dir(original), filepath.Dir(privatePath)} {
		if err := os.MkdirAll(directory, 0o755); err != nil {
			return err
		}
	}
	// Create no link if a parent directory is a symbolic link out of the working directory, because privatePath then
	// already refers to the checkout's file.
	if !fsutil.IsWithin(d.prefix, fsutil.ResolveLinks(filepath.Dir(privatePath))) {
		return nil
	}
	if err := d.linkStateFile(original, privatePath); err != nil {
		return fmt.Errorf("linking the state %s of root %q: %w", original, d.request.Name, err)
	}
	return nil
}

// linkStateFile makes privatePath a link to the state file original. If original does not exist, it is created as an
// empty file, because Terragrunt rejects a link with no target.
func (d *Directory) linkStateFile(original, privatePath string) error {
	file, err := os.OpenFile(original, os.O_CREATE|os.O_RDONLY, 0o644)
	if err != nil {
		return err
	}
	if err := errors.Join(file.Close(), os.RemoveAll(privatePath)); err != nil {
		return err
	}
	if d.checkout.pool.canSymlink {
		return os.Symlink(original, privatePath)
	}
	return os.Link(original, privatePath)
}

// IsInTerragruntCache reports whether path is in a .terragrunt-cache directory. Terragrunt derives the names of the
// directories in there from the unit's path.
func IsInTerragruntCache(path string) bool {
	return slices.Contains(strings.Split(path, string(filepath.Separator)), terragruntDirectory)
}
