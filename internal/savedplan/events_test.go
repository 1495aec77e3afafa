//go:build unix

package savedplan

import (
	"bytes"
	"errors"
	"os"
	"strings"
	"syscall"
	"testing"
)

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func createRun(t *testing.T) *Run {
	t.Helper()
	run, err := Store{Dir: t.TempDir()}.Create(Record{ID: NewID()}, map[string][]byte{}, "", "")
	requireNoError(t, err)
	return run
}

func expectState(t *testing.T, run *Run, expected State) {
	t.Helper()
	if events, actual, err := run.ReadEvents(); err != nil || actual != expected {
		t.Errorf("the run is %s (%v) with the events %v, expected %s", actual, err, events, expected)
	}
}

func TestPartialWriteLosesNoEarlierEvent(t *testing.T) {
	run := createRun(t)
	before, err := run.ReadFile(EventsFile)
	requireNoError(t, err)

	// The limit admits only part of the line, as a disk that fills up does.
	const maxFileBytes = 1 << 20
	var originalLimit syscall.Rlimit
	requireNoError(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &originalLimit))
	lowerLimit := syscall.Rlimit{Cur: maxFileBytes, Max: originalLimit.Max}
	requireNoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &lowerLimit))
	appendErr := run.AppendEvent(Started, strings.Repeat("x", maxFileBytes))
	requireNoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &originalLimit))

	after, err := run.ReadFile(EventsFile)
	requireNoError(t, err)
	if appendErr == nil || !bytes.Equal(before, after) {
		t.Errorf("AppendEvent returned %v and left %d bytes, expected an error and %d",
			appendErr, len(after), len(before))
	}
	expectState(t, run, Planned)
}

func TestTruncatedLineRequiresInspection(t *testing.T) {
	run := createRun(t)
	content, err := run.ReadFile(EventsFile)
	requireNoError(t, err)
	requireNoError(t, os.WriteFile(run.GetPath(EventsFile), append(content, `{"version":1,"ki`...), 0o600))
	requireNoError(t, run.AppendEvent(Refused, "after the truncated line"))

	expectState(t, run, InspectionRequired)
	if events, _, _ := run.ReadEvents(); len(events) != 3 || events[2].Kind != Refused {
		t.Errorf("the events are %v, expected 3, of which the last is %s", events, Refused)
	}
}

func TestStartedRunRequiresInspectionOnceItsLockIsFree(t *testing.T) {
	run := createRun(t)
	release, err := run.store.AcquireRunLock(run.ID)
	requireNoError(t, err)
	requireNoError(t, run.AppendEvent(Started, ""))
	expectState(t, run, Started)
	release()
	expectState(t, run, InspectionRequired)
}

func TestLockRootExcludesOnlyTheSameRoot(t *testing.T) {
	store := Store{Dir: t.TempDir()}
	for _, state := range []string{"first", "second"} {
		release, err := store.LockRoot("project", state)
		requireNoError(t, err)
		t.Cleanup(release)
	}
	if _, err := store.LockRoot("project", "first"); !errors.Is(err, ErrLocked) {
		t.Errorf("locking a locked root returned %v, expected %v", err, ErrLocked)
	}
}
