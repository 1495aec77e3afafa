package ledger

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// updateTimeout limits one batch of updates, retries included.
const updateTimeout = 5 * time.Minute

// UpdateFunc returns the records to append to the current ledger. It is called again after a conflict with another
// writer, so it must be safe to repeat, and must not retain the ledger.
type UpdateFunc func(*Ledger) ([]Record, error)

// Append returns an [UpdateFunc] that appends records unconditionally.
func Append(records ...Record) UpdateFunc {
	return func(*Ledger) ([]Record, error) { return records, nil }
}

// Update appends the records that decide returns, and returns the resulting ledger. Concurrent updates share one push.
// If decide returns a pending, started or finished record, Update fails and appends none of the records: those kinds
// require [Store.UpdateLifecycle].
func (s *Store) Update(ctx context.Context, decide UpdateFunc) (*Ledger, error) {
	return s.UpdateLifecycle(ctx, func(current *Ledger) ([]Record, error) {
		records, err := decide(current)
		if err != nil {
			return nil, err
		}
		for i := range records {
			if kind := records[i].Kind; kind == Pending || kind == Started || kind == Finished {
				return nil, fmt.Errorf("ledger: Update cannot write a %s record; use the executor", kind)
			}
		}
		return records, nil
	})
}

// UpdateLifecycle is like [Store.Update], but also accepts pending, started and finished records. Only the executor may
// call it.
func (s *Store) UpdateLifecycle(ctx context.Context, decide UpdateFunc) (*Ledger, error) {
	update := &queuedUpdate{decide: decide}
	s.queueMu.Lock()
	s.queue = append(s.queue, update)
	s.queueMu.Unlock()

	s.mu.Lock()
	defer s.mu.Unlock()
	// Write all queued updates in one batch. The queue can be empty, because the previous holder of s.mu may already
	// have written this update together with its own.
	if batch := s.takeQueuedUpdates(); len(batch) > 0 {
		s.writeBatch(ctx, batch)
	}
	return s.ledger, update.err
}

type queuedUpdate struct {
	decide UpdateFunc
	// err is set under Store.mu by the goroutine that writes the batch.
	err error
}

func (s *Store) takeQueuedUpdates() []*queuedUpdate {
	s.queueMu.Lock()
	defer s.queueMu.Unlock()
	batch := s.queue
	s.queue = nil
	return batch
}

// writeBatch writes all updates in one commit, and sets the error of each. The caller holds s.mu.
func (s *Store) writeBatch(ctx context.Context, updates []*queuedUpdate) {
	// Ignore the caller's cancellation, because an interrupted push may still arrive at origin, and because the batch
	// also contains the updates of other callers.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), updateTimeout)
	defer cancel()
	if err := writeWithRetry(ctx, &batchWrite{store: s, updates: updates}); err != nil {
		for _, update := range updates {
			update.err = err
		}
	}
}

// batchWrite is the [branchWrite] that appends the records of several updates.
type batchWrite struct {
	store   *Store
	updates []*queuedUpdate
	// pushedIDs has the ID of one record of each push.
	pushedIDs []string
}

func (w *batchWrite) fetch(ctx context.Context) (string, error) {
	err := w.store.refreshCache(ctx)
	return w.store.tip, err
}

// hasArrived reports whether the cached ledger contains a record from an earlier push of w.
func (w *batchWrite) hasArrived(context.Context) (bool, error) {
	return slices.ContainsFunc(w.pushedIDs, func(id string) bool { return w.store.ledger.recordsByID[id] != nil }), nil
}

// push runs each update on a copy of the cached ledger, and pushes the added records in one commit. An update that
// fails adds no records and does not affect the others. After a successful push, the copy replaces the store's cache.
func (w *batchWrite) push(ctx context.Context) error {
	store := w.store
	draft := New(store.ledger.Records...)
	files := maps.Clone(store.files)
	for _, update := range w.updates {
		update.err = applyUpdate(draft, files, update.decide)
	}
	added := draft.Records[len(store.ledger.Records):]
	if len(added) == 0 {
		return nil
	}
	changedFiles := map[string][]byte{}
	for filePath, file := range files {
		if file.size != store.files[filePath].size {
			changedFiles[filePath] = file.content
		}
	}
	commit, err := store.repo.CreateCommit(ctx, store.tip, formatCommitSubject(added), changedFiles)
	if err != nil {
		return wrapWriteError(err)
	}
	w.pushedIDs = append(w.pushedIDs, added[0].ID)
	if err := store.repo.Push(ctx, Branch, store.tip, commit); err != nil {
		return wrapWriteError(err)
	}
	store.tip, store.files, store.ledger = commit, files, draft
	return nil
}

// applyUpdate calls decide with draft, and appends the returned records to both draft and files. It sets each record's
// Version and Seq, and its ID and At if they are missing. If there is an error, it appends none of the records.
func applyUpdate(draft *Ledger, files map[string]partFile, decide UpdateFunc) error {
	records, err := decide(draft)
	if err != nil {
		return err
	}
	records = slices.Clone(records)
	stagedFiles := maps.Clone(files)
	for i := range records {
		record := &records[i]
		record.Version = Version
		record.Seq = draft.maxSeq + 1 + i
		record.ID = cmp.Or(record.ID, NewID())
		record.position = 0
		if record.At.IsZero() {
			record.At = time.Now().UTC()
		}
		filePath := findAppendPath(stagedFiles, record.Op)
		if stagedFiles[filePath], err = stagedFiles[filePath].appendRecord(record); err != nil {
			return err
		}
	}
	maps.Copy(files, stagedFiles)
	for i := range records {
		draft.addRecord(&records[i])
	}
	return nil
}

func formatCommitSubject(records []*Record) string {
	first := records[0]
	subject := strings.TrimSpace(fmt.Sprintf("%s: %s %s", first.Op, first.Kind, first.Root))
	if len(records) > 1 {
		subject += fmt.Sprintf(" and %d more", len(records)-1)
	}
	return subject + skipCISuffix
}
