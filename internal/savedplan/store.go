package savedplan

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sluice-ci/sluice/internal/textutil"
)

// ScratchPrefix starts the name of each temporary directory in a [Store]. The process that creates one also removes it.
const ScratchPrefix = "scratch-"

// ErrNotFound means that the store has no run with the requested ID.
var ErrNotFound = errors.New("no such run")

// Store is the directory that holds all runs of this machine's user.
type Store struct{ Dir string }

// Create writes a new run with record, files and a [Planned] event with message. files maps file names to content. If
// archivePath is not empty, that file is moved to the run's FilesArchive. Create modifies files, by adding RecordFile
// and EventsFile to it.
func (s Store) Create(record Record, files map[string][]byte, archivePath, message string) (*Run, error) {
	record.Version = Version
	encodedRecord, err := json.MarshalIndent(record, "", "  ")
	if err != nil {
		return nil, err
	}
	files[RecordFile] = encodedRecord
	recordDigest := textutil.FormatSHA256(encodedRecord)
	files[EventsFile] = encodeEvent(Event{Kind: Planned, Message: message, RecordDigest: recordDigest})
	run := &Run{Record: record, store: s}
	if err := s.createDirectory(run.GetPath(""), files, archivePath); err != nil {
		return nil, fmt.Errorf("saving the run %s of root %q: %w", record.ID, record.Root, err)
	}
	return run, nil
}

// createDirectory creates runDir atomically. It writes files to a temporary directory, moves the file at archivePath
// into it unless archivePath is empty, and then renames that directory to runDir.
func (s Store) createDirectory(runDir string, files map[string][]byte, archivePath string) error {
	if err := os.MkdirAll(s.Dir, 0o700); err != nil {
		return err
	}
	temporaryDir, err := os.MkdirTemp(s.Dir, ScratchPrefix)
	if err != nil {
		return err
	}
	defer os.RemoveAll(temporaryDir)
	for name, content := range files {
		if err := appendAndSync(filepath.Join(temporaryDir, name), content); err != nil {
			return err
		}
	}
	if archivePath != "" {
		if err := os.Rename(archivePath, filepath.Join(temporaryDir, FilesArchive)); err != nil {
			return err
		}
	}
	return os.Rename(temporaryDir, runDir)
}

// Open reads the record of the run id. It returns [ErrNotFound] if there is no such run.
func (s Store) Open(id string) (*Run, error) {
	run := &Run{ID: id, store: s}
	if _, err := os.Lstat(run.GetPath("")); !isValidID(id) || errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf(`%w: %q is not in %s; "sluice status" lists the runs`, ErrNotFound, id, s.Dir)
	}
	encodedRecord, err := run.ReadFile(RecordFile)
	if err == nil {
		run.recordDigest = textutil.FormatSHA256(encodedRecord)
		err = json.Unmarshal(encodedRecord, &run.Record)
	}
	switch {
	case run.Version > Version:
		return nil, fmt.Errorf("the run %s has format version %d, and is from a newer sluice; upgrade sluice",
			id, run.Version)
	case err != nil:
		return nil, fmt.Errorf("reading the run %s: %w", id, err)
	case run.ID != id:
		// Reject a copied run directory, because a copy would let one plan be applied twice.
		return nil, fmt.Errorf("the directory for run id %s holds a copy of the saved plan with run id %s; "+
			"copies are rejected so that a plan cannot be applied twice; plan again", id, run.ID)
	}
	return run, nil
}

// List returns the runs that can be read, oldest first, together with the errors of those that cannot.
func (s Store) List() ([]*Run, error) {
	entries, err := os.ReadDir(s.Dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var runs []*Run
	errs := []error{err}
	for _, entry := range entries {
		if !isValidID(entry.Name()) {
			continue
		}
		if run, err := s.Open(entry.Name()); err != nil {
			errs = append(errs, err)
		} else {
			runs = append(runs, run)
		}
	}
	slices.SortFunc(runs, func(left, right *Run) int { return left.Created.Compare(right.Created) })
	return runs, errors.Join(errs...)
}

// RemoveStaleScratch removes the temporary directories that were last modified before cutoff. Only a killed process
// leaves one behind.
func (s Store) RemoveStaleScratch(cutoff time.Time) error {
	// Ignore the error, because [Store.List] reports a store that cannot be read.
	entries, _ := os.ReadDir(s.Dir)
	var errs []error
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ScratchPrefix) {
			continue
		}
		if info, err := entry.Info(); err == nil && info.ModTime().Before(cutoff) {
			errs = append(errs, os.RemoveAll(filepath.Join(s.Dir, entry.Name())))
		}
	}
	return errors.Join(errs...)
}
