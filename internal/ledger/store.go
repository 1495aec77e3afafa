package ledger

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/sluice-ci/sluice/internal/git"
)

// Branch is the branch at origin that holds the ledger.
const Branch = "sluice/lifecycle"

// Store reads and writes the ledger at a checkout's origin. It is safe for concurrent use.
type Store struct {
	repo *git.Repo

	// mu is held during a read from or a write to origin. It guards tip, files and ledger, which cache the branch.
	mu     sync.Mutex
	tip    string
	files  map[string]partFile
	ledger *Ledger

	queueMu sync.Mutex
	queue   []*queuedUpdate
}

// NewStore returns the store for the origin of repo. It does no I/O.
func NewStore(repo *git.Repo) *Store {
	return &Store{repo: repo, files: map[string]partFile{}, ledger: New()}
}

// Load fetches the current ledger. It is empty if origin has no [Branch]. An unreachable origin is an error.
func (s *Store) Load(ctx context.Context) (*Ledger, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := s.refreshCache(ctx)
	return s.ledger, err
}

// GetCached returns the ledger that s last read or wrote.
func (s *Store) GetCached() *Ledger {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.ledger
}

// fetchTip returns the newest commit of [Branch] at origin, or "" if the branch does not exist.
func (s *Store) fetchTip(ctx context.Context) (string, error) {
	tip, err := s.repo.FetchBranch(ctx, Branch)
	if err != nil {
		return "", fmt.Errorf("reading the ledger from origin: %w", err)
	}
	return tip, nil
}

// refreshCache fetches [Branch] and, if it has a new tip, reloads s.tip, s.files and s.ledger. The caller holds s.mu.
func (s *Store) refreshCache(ctx context.Context) error {
	tip, err := s.fetchTip(ctx)
	switch {
	case err != nil:
		return err
	case tip == s.tip:
		return nil
	case tip == "":
		return fmt.Errorf("the branch %s was deleted at origin during this run; restore it at commit %s",
			Branch, s.tip)
	}
	files, err := s.readFiles(ctx, tip)
	if err != nil {
		return err
	}
	s.tip, s.files, s.ledger = tip, files, mergeFiles(files)
	return nil
}

// readFiles returns the ledger's files at commit, by path. It parses only those that differ from the cache.
func (s *Store) readFiles(ctx context.Context, commit string) (map[string]partFile, error) {
	tree, err := s.repo.ReadTree(ctx, commit)
	if err != nil {
		return nil, err
	}
	defer tree.Close()
	var (
		filesMu sync.Mutex
		files   = map[string]partFile{}
		parsers errgroup.Group
	)
	parsers.SetLimit(runtime.GOMAXPROCS(0))
	for _, entry := range tree.ListEntries(Dir) {
		if !isPartPath(entry.Path) {
			continue
		}
		parsers.Go(func() error {
			file, err := readPartFile(tree, entry, s.files[entry.Path])
			filesMu.Lock()
			defer filesMu.Unlock()
			files[entry.Path] = file
			return err
		})
	}
	return files, parsers.Wait()
}

// readPartFile reads and parses the record file at entry in tree. cached is the previously read version of that file,
// or the zero value. The records of cached are reused if the content has not changed.
func readPartFile(tree *git.Tree, entry git.Entry, cached partFile) (partFile, error) {
	if cached.blobID == entry.ID {
		return cached, nil
	}
	content, err := tree.ReadFile(entry.Path)
	if errors.Is(err, git.ErrTooLarge) {
		return partFile{}, newReadError(entry.Path, fmt.Errorf("%w; %s", git.ErrTooLarge, revertHint))
	}
	if err != nil {
		return partFile{}, err
	}
	file := cached
	if cached.content == nil || !bytes.Equal(content, cached.content) {
		if file, err = parsePartFile(entry.Path, content); err != nil {
			return partFile{}, err
		}
	}
	file.blobID = entry.ID
	if file.size >= maxPartSize {
		file.content = nil
	}
	return file, nil
}

// ListRemovedEvidence returns the set of evidence IDs on lines that a commit removed from the ledger. It searches the
// commits from shortly before the oldest of requests up to the cached tip.
//
// The approvals with these IDs are permanently invalid. Removing an approval's line revokes the approval, and removing
// the line that consumed or revoked an approval does not restore it.
func (s *Store) ListRemovedEvidence(ctx context.Context, requests ...*Record) (map[string]bool, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// Compute how many commits to search. Each commit by Sluice adds at least one record, so the number of records
	// since the oldest request is an upper bound. manualCommitMargin allows for commits that people made.
	const manualCommitMargin = 50
	recordCount := 0
	for _, request := range requests {
		recordCount = max(recordCount, len(s.ledger.Records)-request.position)
	}
	removedLines, err := s.repo.ListRemovedLines(ctx, s.tip, Dir, recordCount+manualCommitMargin)
	evidenceIDs := map[string]bool{}
	for _, text := range removedLines {
		record, err := parseLine(bytes.TrimSpace([]byte(text)))
		if err != nil {
			continue
		}
		if record.Kind == Approval || record.Kind == Override {
			evidenceIDs[record.EvidenceID()] = true
		}
		for _, evidenceID := range record.ConsumedApprovals {
			evidenceIDs[evidenceID] = true
		}
	}
	return evidenceIDs, err
}
