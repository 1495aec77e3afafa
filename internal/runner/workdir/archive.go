package workdir

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/internal/fsutil"
)

// A tar archive of a directory has two sections, each under its own top-level name.
const (
	// mirrorSection is everything but the caches, as the plan left it.
	mirrorSection = "mirror/"
	// cacheSection is what the plan wrote into the caches. It is extracted after init has filled them again.
	cacheSection = "cache/"
)

// Archiver saves a working directory, so that a later process can apply the plan that was made in it.
type Archiver struct {
	directory *Directory
	// afterInit is the snapshot of the directory after init.
	afterInit snapshot
}

// NewArchiver returns an archiver for d. Call it between init and plan.
func (d *Directory) NewArchiver() *Archiver {
	return &Archiver{directory: d, afterInit: takeSnapshot(d.prefix, isProviderDirectory)}
}

func isProviderDirectory(path string) bool {
	return filepath.Base(path) == "providers" && filepath.Base(filepath.Dir(path)) == dataDirectory
}

// WriteArchive writes the directory as a tar archive. For a file that is still a hard link to the
// checkout, it stores only the path and the modification time.
func (a *Archiver) WriteArchive(output io.Writer) error {
	directory := a.directory
	writer := tar.NewWriter(output)
	mirror := takeSnapshot(directory.prefix, isCache)
	for _, path := range slices.Sorted(maps.Keys(mirror)) {
		if err := directory.archiveEntry(writer, mirrorSection, path); err != nil {
			return err
		}
	}
	planned := takeSnapshot(directory.prefix, isProviderDirectory)
	for _, path := range planned.listChanges(a.afterInit) {
		_, exists := planned[path]
		if _, isArchived := mirror[path]; !exists || isArchived {
			continue
		}
		if err := directory.archiveEntry(writer, cacheSection, path); err != nil {
			return err
		}
	}
	return writer.Close()
}

// archiveEntry writes the file, directory or link at privatePath to writer, under the top-level name section. A file
// that is a hard link to the checkout is written as a link, without its content. It skips special files and d.prefix
// itself.
func (d *Directory) archiveEntry(writer *tar.Writer, section, privatePath string) error {
	info, err := os.Lstat(privatePath)
	if err != nil || privatePath == d.prefix {
		return err
	}
	header := &tar.Header{
		Name: section + filepath.ToSlash(privatePath[len(d.prefix)+1:]), Format: tar.FormatPAX,
		Mode: int64(info.Mode().Perm()), ModTime: info.ModTime(),
	}
	original, _ := os.Lstat(d.ToOriginalPath(privatePath))
	switch {
	case info.IsDir():
		header.Typeflag = tar.TypeDir
	case info.Mode()&fs.ModeSymlink != 0:
		header.Typeflag = tar.TypeSymlink
		header.Linkname, err = os.Readlink(privatePath)
	case !info.Mode().IsRegular():
		return nil
	case os.SameFile(info, original):
		header.Typeflag, header.Linkname = tar.TypeLink, d.ToOriginalPath(privatePath)
	default:
		header.Typeflag, header.Size = tar.TypeReg, info.Size()
	}
	if err != nil {
		return err
	}
	if err := writer.WriteHeader(header); err != nil || header.Typeflag != tar.TypeReg {
		return err
	}
	return fsutil.StreamFile(privatePath, writer)
}

// ChangedFileError means that a file of the checkout, which an archive stores as a hard link, has changed since the
// archive was written.
type ChangedFileError struct{ Path string }

func (e ChangedFileError) Error() string { return "the file " + e.Path + " has changed since the plan" }

// Restore recreates the working directory with the given id from archive, at its former path. request describes the
// root. The caches are restored later, by [Directory.RestoreCaches]. The archive must be trusted. It returns [ErrInUse]
// if another run owns the directory.
func (c *Checkout) Restore(id string, request Request, archive io.Reader) (*Directory, error) {
	if err := c.pool.claimID(id); err != nil {
		return nil, err
	}
	directory, err := c.newDirectory(id, request)
	if err != nil {
		return nil, err
	}
	return directory, directory.extractSection(archive, mirrorSection)
}

// RestoreCaches extracts from archive the files that the plan wrote into .terraform and .terragrunt-cache. Call it
// after init.
func (d *Directory) RestoreCaches(archive io.Reader) error {
	return d.extractSection(archive, cacheSection)
}

func (d *Directory) extractSection(archive io.Reader, section string) error {
	reader := tar.NewReader(archive)
	for {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		name, isInSection := strings.CutPrefix(header.Name, section)
		if !isInSection {
			continue
		}
		if !filepath.IsLocal(name) {
			return fmt.Errorf("the saved plan's archive has an entry %q that is outside the working directory; "+
				"plan again", header.Name)
		}
		if err := extractEntry(filepath.Join(d.prefix, name), header, reader); err != nil {
			return err
		}
	}
}

// extractEntry creates the directory, link or file that header describes at the path target. For a hard link to the
// checkout, it returns a [ChangedFileError] if the checkout's file is missing or has another modification time.
func extractEntry(target string, header *tar.Header, content io.Reader) error {
	info := header.FileInfo()
	if header.Typeflag == tar.TypeDir {
		return os.MkdirAll(target, info.Mode().Perm()|0o700)
	}
	if err := errors.Join(os.MkdirAll(filepath.Dir(target), 0o755), os.RemoveAll(target)); err != nil {
		return err
	}
	switch header.Typeflag {
	case tar.TypeSymlink:
		return os.Symlink(header.Linkname, target)
	case tar.TypeLink:
		current, err := os.Lstat(header.Linkname)
		if err != nil || !current.ModTime().Equal(header.ModTime) {
			return ChangedFileError{header.Linkname}
		}
		return os.Link(header.Linkname, target)
	}
	if err := fsutil.CreateFile(target, content, info.Mode()); err != nil {
		return err
	}
	return copyModTime(target, info)
}
