package runner

import (
	"context"
	"fmt"
	"path/filepath"
	"sync"

	"github.com/sluice-ci/sluice/internal/home"
	"github.com/sluice-ci/sluice/internal/runner/workdir"
)

// taskFiles holds the working directory of one root's engine, and the files that its plan wrote elsewhere.
type taskFiles struct {
	// mu guards the creation of directory, which the task of a dependent root can trigger.
	mu sync.Mutex
	// directory is nil before init, and for a unit that runs in the checkout itself.
	directory      *workdir.Directory
	runsInCheckout bool
	// exportCount is the value of SourceTree.exportCount when the directory was created.
	exportCount int64
	// mirrorsAll gives the root private copies of all files, after its plan wrote to a shared one.
	mirrorsAll bool
	// external are the files outside the directory that the plan wrote.
	external []workdir.ExternalFile
	// archiver is set for a plan that will be saved, and isRestored for one that is applied from its run directory.
	archiver   *workdir.Archiver
	isRestored bool
}

func (f *taskFiles) getDirectory() *workdir.Directory {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.directory
}

func (f *taskFiles) removeDirectory() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	directory := f.directory
	if directory == nil {
		return nil
	}
	f.directory = nil
	return directory.Remove()
}

// getWorkingDirectory returns the directory in which the root's engine and scripts run.
func (t *Task) getWorkingDirectory() string {
	if directory := t.files.getDirectory(); directory != nil {
		return directory.Path()
	}
	return filepath.Join(t.Source.dir, filepath.FromSlash(t.Root.Path))
}

// toCheckoutPath converts a path in the root's working directory to the path of its original.
func (t *Task) toCheckoutPath(file string) string {
	if directory := t.files.getDirectory(); directory != nil {
		return directory.ToOriginalPath(file)
	}
	return file
}

func getDirectoryPoolPath(homeConfig home.Config) string {
	return filepath.Join(homeConfig.RunsDir, "work")
}

func (s *Session) openDirectoryPool() error {
	if s.directories != nil {
		return nil
	}
	pool, err := workdir.Open(getDirectoryPoolPath(s.Home), func(message string) { s.Logf("%s", message) })
	if err != nil {
		return err
	}
	s.directories = pool
	s.AddCleanup(func() {
		if err := pool.Close(); err != nil {
			s.Logf("a working directory was not removed; the next run tries again: %v", err)
		}
	})
	return nil
}

// ensureWorkdirFactory initializes the source tree's factory for the private working directories of its roots. It does
// not create any working directory. Later calls do nothing.
func (s *SourceTree) ensureWorkdirFactory() (err error) {
	s.session.mu.Lock()
	defer s.session.mu.Unlock()
	if s.workdirFactory != nil {
		return nil
	}
	rootDirs, programRootCount := make([]string, len(s.Snapshot.Roots)), 0
	for i, root := range s.Snapshot.Roots {
		rootDirs[i] = root.Path
		if root.RunsPrograms() {
			programRootCount++
		}
	}
	s.workdirFactory, err = s.session.directories.NewCheckout(s.dir, rootDirs, programRootCount)
	return err
}

// newDirectoryRequest returns the specification of the root's working directory. Its inputs include the directories of
// the roots that this root reads.
func (t *Task) newDirectoryRequest() workdir.Request {
	snapshot := t.Source.Snapshot
	// Use the root from the source tree's snapshot, because t.Root may lack the ignored and untracked input files.
	root := snapshot.GetRoot(t.Root.Name)
	request := workdir.Request{
		Name:            root.Name,
		Dir:             root.Path,
		Inputs:          root.ListInputPaths(),
		Trees:           root.ListInputTrees(),
		ReadsOtherRoots: root.IsTerragruntUnit || root.HasExternalStateReads(),
		RunsPrograms:    root.RunsPrograms(),
		DeclaresInputs:  root.HasDeclaredInputs(),
		MirrorsAll:      t.files.mirrorsAll,
	}
	upstream := root.ListUnorderedSources()
	if root.IsTerragruntUnit {
		// Include every root whose outputs the unit reads, because Terragrunt writes to the directory of each one.
		upstream = snapshot.ListOutputSources(root.Name)
	}
	for _, other := range upstream {
		request.Inputs = append(request.Inputs, other.Path)
	}
	for _, name := range root.DependsOn {
		request.Inputs = append(request.Inputs, snapshot.GetRoot(name).Path)
	}
	return request
}

// ensureWorkingDirectory fetches the root's inputs and creates its private working directory. It creates nothing if
// that directory exists, or if the root runs directly in the checkout.
func (t *Task) ensureWorkingDirectory(ctx context.Context) (err error) {
	if err := t.Source.fetchInputs(ctx, t.Root); err != nil {
		return err
	}
	files := &t.files
	files.mu.Lock()
	defer files.mu.Unlock()
	if files.directory != nil || files.runsInCheckout {
		return nil
	}
	files.exportCount = t.Source.exportCount.Load()
	files.directory, err = t.Source.workdirFactory.Create(t.newDirectoryRequest())
	if err != nil || len(t.Root.BackendConfig) > 0 {
		return err
	}
	return files.directory.ImportBackendSettings()
}

// PrepareApply returns an error if a file that the plan wrote outside its working directory has changed since.
// Otherwise it links the root's local state file, if it has one, so that the apply can write it.
func (t *Task) PrepareApply() error {
	for _, file := range t.files.external {
		if !file.IsUnchanged() {
			return fmt.Errorf("root %q: its plan wrote %s, which has changed since; "+
				"use a path under path.module, and plan again", t.Root.Name, file.Path)
		}
	}
	return t.linkLocalState(t.Plan.Saved.Changed)
}

// linkLocalState links the local state file in the root's working directory to the checkout's. willWrite is whether the
// engine is about to write the state. It does nothing for a root that runs in the checkout.
func (t *Task) linkLocalState(willWrite bool) error {
	if directory := t.files.getDirectory(); directory != nil {
		return directory.LinkState(t.engineRoot.Backend.StateFile, willWrite)
	}
	return nil
}

// ExportFiles copies the files that the root's plan and apply wrote from the private working directory into the
// checkout, so that downstream roots can read them. If the copy fails, it marks the root as failed.
func (t *Task) ExportFiles() {
	if directory := t.files.getDirectory(); directory != nil {
		if err := directory.ExportChanges(); err != nil {
			t.Fail(err)
			t.session.Logf("%v", t.session.RedactError(err))
		}
	}
	t.Source.exportCount.Add(1)
}
