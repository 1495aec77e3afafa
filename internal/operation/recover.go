package operation

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"filippo.io/age"

	"github.com/sluice-ci/sluice/internal/checkout"
	"github.com/sluice-ci/sluice/internal/engine"
	"github.com/sluice-ci/sluice/internal/executor"
	"github.com/sluice-ci/sluice/internal/git"
	"github.com/sluice-ci/sluice/internal/home"
	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/internal/recovery"
	"github.com/sluice-ci/sluice/internal/runner"
	"github.com/sluice-ci/sluice/internal/textutil"
	"github.com/sluice-ci/sluice/internal/usage"
	"github.com/sluice-ci/sluice/ops/result"
)

// RecoverOptions configure the decryption of a recovery file.
type RecoverOptions struct {
	// Identities are the files of age or SSH private keys. Default: the keys that "sluice init" created on this
	// machine.
	Identities []string
	// ReadPassphrase, if set, prompts for the passphrase of the SSH key at path.
	ReadPassphrase func(path string) ([]byte, error)
}

// Recover pushes the state in the recovery file filePath to its root's backend, without force, and records that in the
// ledger. It refuses a file that is not from the root's last apply, and never overwrites a newer state or another
// lineage. It needs no approval, because it only completes an apply that was already approved and started.
func Recover(
	ctx context.Context, project *checkout.Project, filePath string, options RecoverOptions,
) (outcome *result.Run, err error) {
	header, file, err := readRecoveryFile(filePath, options)
	if err != nil {
		return nil, err
	}
	session, _, err := newManualSession(ctx, project, header.Root, engine.Intent{})
	if err != nil {
		return nil, err
	}
	defer session.Close(&err)
	task, err := stateRecovery{session: session, header: header, file: file}.pushState(ctx)
	switch reason, isRefused := errors.AsType[refusalError](err); {
	case isRefused:
		outcome = summarizeStatus(session, header.Root, result.RootRefused, string(reason))
	case err != nil:
		return nil, err
	default:
		outcome = summarizeTask(session, task)
	}
	outcome.Op = "recover"
	return outcome, nil
}

// ExportRecoveryFile writes the state in a recovery file to the new file outputPath, with mode 0600. It pushes nothing.
func ExportRecoveryFile(filePath, outputPath string, options RecoverOptions) error {
	header, _, err := readRecoveryFile(filePath, options)
	if err != nil {
		return err
	}
	output, err := os.OpenFile(outputPath, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return usage.Errorf("--output: %w", err)
	}
	_, err = output.Write(header.Unsaved.Content)
	return errors.Join(err, output.Close())
}

// readRecoveryFile reads the recovery file at filePath, and decrypts it if necessary. If filePath is a base name that
// is not in the current directory, it uses the file of that name in this machine's recovery directory.
func readRecoveryFile(filePath string, options RecoverOptions) (recovery.Header, recovery.File, error) {
	homeConfig, homeErr := home.Load()
	// Look for a base name in the recovery directory too, because the ledger records only the base name of a recovery
	// file.
	if _, err := os.Lstat(filePath); err != nil && homeErr == nil && filepath.Base(filePath) == filePath {
		stored := filepath.Join(homeConfig.RecoveryDir, filePath)
		if _, err := os.Stat(stored); err == nil {
			filePath = stored
		}
	}
	loadIdentities := func() ([]age.Identity, error) {
		if len(options.Identities) > 0 {
			return recovery.LoadIdentities(options.Identities, options.ReadPassphrase)
		}
		if homeErr != nil {
			return nil, homeErr
		}
		keyFiles := recovery.ListKeyFiles(homeConfig.RecoveryDir)
		if len(keyFiles) == 0 {
			return nil, fmt.Errorf("%s is encrypted, and %s has no key; add --identity KEY",
				filePath, homeConfig.RecoveryDir)
		}
		return recovery.LoadIdentities(keyFiles, options.ReadPassphrase)
	}
	header, file, err := recovery.ReadFile(filePath, loadIdentities)
	if err != nil {
		return header, file, usage.Error{Err: err}
	}
	return header, file, nil
}

// stateRecovery is the push of one recovery file.
type stateRecovery struct {
	session *runner.Session
	header  recovery.Header
	file    recovery.File
}

// isInLedger reports whether the apply that wrote the recovery file has a started record in the ledger.
func (r stateRecovery) isInLedger() bool { return r.header.Started != "" }

// newPartialRefusal returns the refusal for a recovery file that holds only part of the state.
func (r stateRecovery) newPartialRefusal() error {
	step := recovery.Step{Root: r.header.Root, File: r.file.Path, IsPartial: true, IsInLedger: r.isInLedger()}
	return refusalError(step.String())
}

// pushState pushes the file's state to the backend, records the recovery in the ledger, and deletes the file unless it
// is encrypted. It returns the root's task, which also reports a failed push. The error is a refusalError if the state
// must not be pushed.
func (r stateRecovery) pushState(ctx context.Context) (*runner.Task, error) {
	project, header := r.session.Project, r.header
	if header.Unsaved.Partial {
		return nil, r.newPartialRefusal()
	}
	task, err := r.initRoot(ctx)
	if err != nil {
		return nil, err
	}
	switch err := task.PushState(ctx, header.Unsaved); {
	case errors.Is(err, engine.ErrStateConflict):
		return nil,
			newRefusal("Nothing was pushed, because %v. Read the file with `sluice recover %s --output FILE`. %s",
				err, textutil.QuoteShellWord(r.file.Path), recovery.Step{Root: header.Root, IsInLedger: r.isInLedger()})
	case errors.Is(err, engine.ErrPartialState):
		return nil, r.newPartialRefusal()
	case err != nil:
		task.Fail(err)
		task.AddNote(fmt.Sprintf("The state is not stored: %s. Correct that, and run the command again.",
			task.DescribeStateError(err)))
		return task, nil
	}
	if r.isInLedger() {
		target := newTarget(task, ledger.StateSubject(header.State))
		requester := project.GetRequester(ctx)
		err := executor.RecordRecovered(ctx, project.Ledger, target, header.Started, header.Result, requester)
		if err != nil {
			return nil, fmt.Errorf("root %q: the state is pushed, but the ledger does not record that; "+
				"run the command again: %w", task.Root.Name, err)
		}
	}
	task.SetStatus(result.RootApplied, "The state is in the backend, and the root can apply again.")
	if r.file.Encrypted {
		return task, nil
	}
	// Delete the plaintext file, because it holds secrets and is no longer needed.
	return task, os.Remove(r.file.Path)
}

// initRoot checks that the recovery file belongs to this project and its unfinished apply, and returns the initialized
// task of the root that owns the state. That root may be a removed one.
func (r stateRecovery) initRoot(ctx context.Context) (task *runner.Task, err error) {
	session, header := r.session, r.header
	if session.WorkTree.Snapshot, err = session.Project.LoadWorkTree(ctx); err != nil {
		return nil, err
	}
	if r.isInLedger() {
		l, err := session.Project.Ledger.Load(ctx)
		if err != nil {
			return nil, err
		}
		if err := checkRecoveryFile(l.StateHistory(header.State), header, r.file); err != nil {
			return nil, err
		}
	} else if header.Project != session.Project.GetDirectory() && !r.file.Encrypted {
		return nil, newRefusal("The file is from the project in %s. Run the command there.", header.Project)
	}
	if task, err = r.findTask(ctx); err != nil {
		return nil, err
	}
	if err := session.StartEngine(ctx); err != nil {
		return nil, err
	}
	if _, err := task.Init(ctx); err != nil {
		return nil, fmt.Errorf("root %q: %s", task.Root.Name, task.DescribeStateError(err))
	}
	if task.GetLocation() != header.Location {
		return nil,
			newRefusal("The root's backend is %s here, and was %s in the apply. Use the job's backend settings.",
				task.GetLocation(), header.Location)
	}
	return task, nil
}

// findTask returns the task of the root that owns the recovery file's state. If the work tree has no such root and the
// apply is in the ledger, it loads the root from a past commit.
func (r stateRecovery) findTask(ctx context.Context) (*runner.Task, error) {
	workTree := r.session.WorkTree
	for _, root := range workTree.Snapshot.Roots {
		if root.State == r.header.State {
			return workTree.GetTask(root), nil
		}
	}
	if !r.isInLedger() {
		return nil, newRefusal("No root of this checkout keeps its state in %s. "+
			"Run the command in a checkout that has the root.", r.header.State)
	}
	loader := removedRootLoader{session: r.session, ledger: r.session.Project.Ledger.GetCached()}
	task, err := loader.loadTask(ctx, r.header.State)
	if err != nil {
		return nil, fmt.Errorf("loading the removed root %q: %w", r.header.Root, err)
	}
	return task, nil
}

// checkRecoveryFile refuses a file that is not from the unfinished apply in history.
func checkRecoveryFile(history ledger.History, header recovery.Header, file recovery.File) error {
	last := history.Last
	applyResults := []ledger.Result{ledger.Applied, ledger.Destroyed, ledger.Failed, ledger.Cancelled}
	switch {
	case last == nil:
		return newRefusal("The ledger has no apply of %s. Run the command in the repository whose job wrote the file.",
			header.State)
	case last.Recovery == ledger.Recovered:
		return newRefusal("The state of the root's last apply has been recovered already.")
	case last.ID != header.Started:
		return newRefusal(
			"The file is not from an unfinished apply: the root's last record is of commit %s, by the Op %s. "+
				"To read the file without pushing it, add --output FILE.",
			git.AbbreviateCommit(last.Commit), last.Op)
	// Compare digests only if the ledger has an unsaved-state record. A job that was killed during its retries wrote
	// none.
	case history.Unsaved != nil && history.Unsaved.Unsaved.FileDigest != file.Digest:
		return newRefusal("The file has the digest %s, and the ledger records %q. Download %s again.",
			file.Digest, history.Unsaved.Unsaved.FileDigest, history.Unsaved.Unsaved.File)
	case !slices.Contains(applyResults, header.Result):
		return newRefusal("The file has the unknown result %q. Upgrade sluice.", header.Result)
	}
	return nil
}
