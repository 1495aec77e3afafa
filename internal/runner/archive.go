package runner

import (
	"bufio"
	"errors"
	"io"
	"os"

	"github.com/sluice-ci/sluice/internal/runner/workdir"
	"github.com/sluice-ci/sluice/internal/savedplan"
)

// FileArchive describes an archive of the files that a plan read and wrote.
type FileArchive struct {
	// DirectoryID identifies the working directory's path. It and Path are "" if the root ran in the checkout.
	DirectoryID string
	// Path is a temporary file, and Digest its digest.
	Path, Digest string
}

// ListExternalFiles returns the files that the plan wrote outside its working directory.
func (t *Task) ListExternalFiles() []workdir.ExternalFile { return t.files.external }

// ArchiveFiles archives the root's working directory in a file in the scratch directory. It returns the zero
// FileArchive if the root ran in the checkout. The session's purpose must be [ForManualApply].
func (t *Task) ArchiveFiles() (archive FileArchive, err error) {
	directory := t.files.getDirectory()
	if directory == nil {
		return archive, nil
	}
	file, err := os.CreateTemp(t.session.scratchDir, "files-")
	if err != nil {
		return archive, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	buffered := bufio.NewWriter(file)
	if err := errors.Join(t.files.archiver.WriteArchive(buffered), buffered.Flush(), file.Sync()); err != nil {
		return archive, err
	}
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return archive, err
	}
	digest, err := savedplan.ComputeStreamDigest(file)
	return FileArchive{DirectoryID: directory.ID(), Path: file.Name(), Digest: digest}, err
}

// RestoreFiles recreates the working directory from the archive of [Task.ArchiveFiles]. Call it before Init.
func (t *Task) RestoreFiles(directoryID string, archive io.Reader) (err error) {
	if err := t.Source.ensureWorkdirFactory(); err != nil {
		return err
	}
	t.files.isRestored = true
	t.files.directory, err = t.Source.workdirFactory.Restore(directoryID, t.newDirectoryRequest(), archive)
	return err
}

// RestoreCaches extracts from archive the files that the plan wrote into .terraform and .terragrunt-cache. Call it
// after Init, which creates those directories.
func (t *Task) RestoreCaches(archive io.Reader) error {
	if t.files.directory == nil {
		return nil
	}
	return t.files.directory.RestoreCaches(archive)
}
