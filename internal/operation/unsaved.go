package operation

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/sluice-ci/sluice/internal/checkout"
	"github.com/sluice-ci/sluice/internal/engine"
	"github.com/sluice-ci/sluice/internal/executor"
	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/internal/recovery"
	"github.com/sluice-ci/sluice/internal/runner"
	"github.com/sluice-ci/sluice/internal/status"
	"github.com/sluice-ci/sluice/internal/usage"
	"github.com/sluice-ci/sluice/ops/result"
)

const (
	// collectTimeout limits the wait for an engine, since a provisioner's daemon can inherit the engine's lock file.
	collectTimeout      = 10 * time.Minute
	collectPollInterval = 200 * time.Millisecond
)

// DiscardUnsavedState records that the unsaved state of a root will not be pushed, because a person has repaired
// the backend's state by other means. The root's next apply needs an approval, whatever its gate.
func DiscardUnsavedState(
	ctx context.Context, project *checkout.Project, rootName, reason string,
) (_ *result.Run, err error) {
	if strings.TrimSpace(reason) == "" {
		return nil, usage.Errorf("--discard needs a --reason")
	}
	session, _, err := newManualSession(ctx, project, rootName, engine.Intent{})
	if err != nil {
		return nil, err
	}
	defer session.Close(&err)
	workTree, err := project.LoadWorkTree(ctx)
	if err != nil {
		return nil, err
	}
	// Match records by the current root's state as well as by rootName, because the root may have been renamed since
	// the apply.
	current, monitor := workTree.GetRoot(rootName), status.Monitor{Project: project}
	selectStarted := func(l *ledger.Ledger) (started []*ledger.Record, _ error) {
		for _, last := range l.ListLastStateRecords() {
			isSelected := last.Root == rootName || current != nil && last.Subject.ID == current.State
			if isSelected && monitor.LoadHistory(l, last.Subject).Unsaved != nil {
				started = append(started, last)
			}
		}
		if len(started) == 0 {
			return nil, usage.Errorf(`the ledger shows no unsaved state of a root named %q; see "sluice status"`,
				rootName)
		}
		return started, nil
	}
	requester := project.GetRequester(ctx)
	err = executor.RecordDiscarded(ctx, project.Ledger, requester, session.Masks.Redact(reason), selectStarted)
	if err != nil {
		return nil, err
	}
	outcome := summarizeStatus(session, rootName, result.RootUnchanged,
		"The unsaved state is discarded. The root's next apply needs an approval.")
	outcome.Op = "recover"
	return outcome, nil
}

// CollectRecoveryFiles converts each unsaved state that a killed run of project left into a recovery file. It first
// waits up to collectTimeout for the engines of those runs to exit. In a CI job it then encrypts the files of the job's
// own run into the artifact directory.
func CollectRecoveryFiles(ctx context.Context, project *checkout.Project) (err error) {
	waitCtx, cancel := context.WithTimeout(ctx, collectTimeout)
	defer cancel()
	recoveryDir, isApplying := runner.CollectAbandonedStates(project)
	for isApplying && waitCtx.Err() == nil {
		time.Sleep(collectPollInterval)
		_, isApplying = runner.CollectAbandonedStates(project)
	}
	if isApplying {
		project.Logf("an apply of this project is still running, so its state is not collected; " +
			"run this command again after that apply has ended")
	}
	if !project.Event.InCI() || !recovery.HasPlain(recoveryDir) {
		return nil
	}
	session, err := runner.NewSession(ctx, project, runner.Options{})
	if err != nil {
		return err
	}
	defer session.Close(&err)
	if session.WorkTree.Snapshot, err = project.LoadWorkTree(ctx); err != nil {
		return err
	}
	l, err := project.Ledger.Load(ctx)
	if err != nil {
		return err
	}
	var errs []error
	for _, last := range l.ListLastStateRecords() {
		if last.RunID == project.Event.RunID {
			errs = append(errs, encryptLocalRecoveryFile(ctx, session, l, last))
		}
	}
	return errors.Join(errs...)
}

// encryptLocalRecoveryFile replaces an apply's plaintext recovery file with an encrypted one in the job's artifact
// directory, and records the unsaved state in the ledger. last is that apply's started record. It does nothing if this
// machine has no such file.
func encryptLocalRecoveryFile(
	ctx context.Context, session *runner.Session, l *ledger.Ledger, last *ledger.Record,
) error {
	project := session.Project
	header, plainFile, found := status.Monitor{Project: project}.FindLocalRecoveryFile(l, last.Subject)
	if !found {
		return nil
	}
	file, err := session.WriteRecoveryArtifact(header)
	if err != nil {
		return fmt.Errorf("root %q: the recovery file %s is not uploaded, because %w; "+
			`copy the file from this runner before it is deleted, and run "sluice recover" on it`,
			header.Root, plainFile.Path, err)
	}
	project.Logf("%s: the new state is not in the backend. %s", header.Root, runner.DescribeRecoveryArtifact(file))
	// Record the unsaved state in the ledger, so that no other runner applies the root before the state is recovered.
	if err := executor.RecordUnsavedState(ctx, project.Ledger, last, runner.NewUnsavedState(header, file)); err != nil {
		return err
	}
	return os.Remove(plainFile.Path)
}
