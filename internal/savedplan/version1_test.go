package savedplan

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

// The fixture was written by a53d2f6, and lacks only the files that hold secrets.
func TestRunOfVersion1Opens(t *testing.T) {
	store := Store{Dir: t.TempDir()}
	if err := os.CopyFS(store.Dir, os.DirFS("testdata/version1")); err != nil {
		t.Fatal(err)
	}
	// Git does not keep a run's owner-only modes.
	err := filepath.WalkDir(store.Dir, func(path string, _ fs.DirEntry, _ error) error { return os.Chmod(path, 0o700) })
	if err != nil {
		t.Fatal(err)
	}
	runs, err := store.List()
	if err != nil || len(runs) != 1 {
		t.Fatalf("listed %d runs (%v), expected 1", len(runs), err)
	}
	run := runs[0]
	if _, state, err := run.ReadEvents(); err != nil || state != Planned || !run.IsRecordIntact() {
		t.Errorf("the run is %s (%v), and intact: %t; expected an intact planned run", state, err, run.IsRecordIntact())
	}
	if run.Version != 1 || run.Root != "app" || run.WorkingDirectory != "" || len(run.Bindings) != 10 {
		t.Errorf("the record is %+v, expected version 1 of root app, with 10 bindings", run.Record)
	}
}
