package runner

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/sluice-ci/sluice/internal/checkout"
	"github.com/sluice-ci/sluice/internal/engine"
	"github.com/sluice-ci/sluice/internal/gate"
	"github.com/sluice-ci/sluice/internal/home"
	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/internal/recovery"
	"github.com/sluice-ci/sluice/internal/runner/workdir"
	"github.com/sluice-ci/sluice/internal/textutil"
)

// newRecoveryHeader returns the header of a recovery file that holds state. startedID is the ID of the apply's started
// record, or "". outcome is the result to record once the state is recovered.
func (t *Task) newRecoveryHeader(startedID string, outcome ledger.Result, state *engine.UnsavedState) recovery.Header {
	addresses := t.listChangedAddresses()
	return recovery.Header{
		Root:      t.Root.Name,
		State:     t.Root.State,
		Location:  t.location,
		Started:   startedID,
		Result:    outcome,
		Unsaved:   state,
		Addresses: addresses[:min(len(addresses), maxUnsavedAddresses)],
	}
}

// listChangedAddresses returns the sorted, masked addresses that the plan changes.
func (t *Task) listChangedAddresses() []string {
	policy := t.getDisclosurePolicy()
	var addresses []string
	for _, change := range t.Plan.changes {
		addresses = append(addresses, policy.MaskAddress(change.Address))
	}
	return textutil.SortUnique(addresses)
}

// NewUnsavedState returns the ledger's description of a recovery file. file has no Path if none was written.
func NewUnsavedState(header recovery.Header, file recovery.File) *ledger.UnsavedState {
	unsaved := &ledger.UnsavedState{
		Addresses: header.Addresses, AddressCount: len(header.Addresses), Partial: header.Unsaved.Partial,
	}
	if file.Path != "" {
		unsaved.File, unsaved.FileDigest = filepath.Base(file.Path), file.Digest
	}
	return unsaved
}

// writeRecoveryHeader writes a recovery header to the root's working directory before an apply. If this process is
// killed during the apply, a later command uses the header to recover the state. It only logs a failure, and does
// nothing for a root that runs in the checkout.
func (t *Task) writeRecoveryHeader(base engine.BaseState, startedID string) {
	directory := t.files.getDirectory()
	if directory == nil {
		return
	}
	counts := t.Plan.Counts
	removedCount := counts.Delete + counts.Replace + counts.Forget + counts.Unknown
	state := &engine.UnsavedState{Base: base, MinObjectCount: max(0, base.ObjectCount-removedCount)}
	// Record the result as failed, because the real result is unknown if this process is killed. The root is then
	// planned again after the recovery.
	header := t.newRecoveryHeader(startedID, ledger.Failed, state)
	header.Project = t.session.Project.GetDirectory()
	if err := directory.WriteRecoveryHeader(recovery.EncodePending(header)); err != nil {
		t.session.Logf("%s: writing the recovery header failed: %v", t.Root.Name, err)
	}
}

func (t *Task) removeRecoveryHeader() {
	if directory := t.files.getDirectory(); directory != nil {
		// Ignore the error, because removing the working directory also removes the header.
		_ = directory.RemoveRecoveryHeader()
	}
}

// writeRecoveryFile writes the unsaved state in header to a recovery file. In CI it encrypts the file into the job's
// artifact. Outside CI, or if that fails, it writes plaintext to this machine's recovery directory. file has no Path if
// nothing could be written, and note tells the user where the file is or why there is none.
func (t *Task) writeRecoveryFile(header recovery.Header) (file recovery.File, note string) {
	s := t.session
	if header.Unsaved.Content == nil {
		return file, "The engine wrote no copy of the state."
	}
	if header.Started == "" {
		header.Project = s.Project.GetDirectory()
	}
	defer func() {
		if file.Path != "" {
			// Delete the engine's plaintext errored.tfstate, because it would otherwise be copied from the working
			// directory to the checkout.
			_ = t.engineRoot.RemoveErroredState(header.Unsaved)
		}
	}()
	var err error
	if s.Project.Event.InCI() {
		if file, err = s.WriteRecoveryArtifact(header); err == nil {
			return file, DescribeRecoveryArtifact(file)
		}
		// Fall back to a local file that is not uploaded, because everyone who can read the repository can read its
		// artifacts and logs.
		note = fmt.Sprintf("The recovery file is not uploaded, because %v. ", err)
	}
	if file, err = recovery.WritePlain(s.Home.RecoveryDir, header); err != nil {
		return file, fmt.Sprintf("%sWriting a copy of the state on this machine failed: %v.", note, err)
	}
	return file, fmt.Sprintf("%sA copy, with all its secrets, is in %s.", note, file.Path)
}

// DescribeRecoveryArtifact returns a sentence that tells the user where to find the encrypted recovery file.
func DescribeRecoveryArtifact(file recovery.File) string {
	return fmt.Sprintf("An encrypted copy of the state is in the file %s, "+
		"in the job artifact whose name starts with sluice-recovery.", filepath.Base(file.Path))
}

// WriteRecoveryArtifact encrypts a recovery file to the approved keys, in the directory that the job uploads.
func (s *Session) WriteRecoveryArtifact(header recovery.Header) (file recovery.File, err error) {
	commitSettings := s.Rules.CommitSettings()
	if commitSettings == nil {
		if commitSettings, err = s.Project.ReadSettings(s.WorkTree.Snapshot.Tree, s.Project.Spec); err != nil {
			return file, fmt.Errorf("reading the signers failed: %w", err)
		}
	}
	var activeSettings *ledger.Settings
	if active := s.Project.Ledger.GetCached().ActiveSettings(); active != nil {
		activeSettings = active.Settings
	}
	keys := gate.SelectRecoveryKeys(commitSettings, activeSettings, time.Now())
	if len(keys) == 0 {
		return file, errors.New("no approved key is in recovery_keys or among the signers")
	}
	if file, err = recovery.WriteEncrypted(s.Project.Repo.Dir, header, keys); err != nil {
		return file, fmt.Errorf("writing the artifact failed: %w", err)
	}
	return file, nil
}

// CollectAbandonedStates finds the unsaved states in the working directories of killed runs, and converts each into a
// recovery file. recoveryDir is the directory of those files. isApplying is true if an apply of project is still
// running on this machine.
func CollectAbandonedStates(project *checkout.Project) (recoveryDir string, isApplying bool) {
	homeConfig, err := home.Load()
	if err != nil {
		// There is nothing to collect, because an apply cannot run without this configuration.
		return "", false
	}
	logMessage := func(message string) { project.Logf("%s", message) }
	convert := func(header, state []byte) error {
		_, _, err := recovery.ConvertPending(homeConfig.RecoveryDir, header, state)
		return err
	}
	activeHeaders, err := workdir.CollectStates(getDirectoryPoolPath(homeConfig), logMessage, convert)
	if err != nil {
		project.Logf("cannot collect the unsaved states that killed runs left on this machine: %v", err)
	}
	return homeConfig.RecoveryDir, slices.ContainsFunc(activeHeaders, func(encoded []byte) bool {
		header, err := recovery.DecodePending(encoded)
		return err == nil && header.Project == project.GetDirectory()
	})
}
