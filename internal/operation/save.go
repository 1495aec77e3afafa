package operation

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	"github.com/sluice-ci/sluice/internal/changeset"
	"github.com/sluice-ci/sluice/internal/checkout"
	"github.com/sluice-ci/sluice/internal/engine"
	"github.com/sluice-ci/sluice/internal/report"
	"github.com/sluice-ci/sluice/internal/roots"
	"github.com/sluice-ci/sluice/internal/runner"
	"github.com/sluice-ci/sluice/internal/savedplan"
	"github.com/sluice-ci/sluice/internal/status"
	"github.com/sluice-ci/sluice/internal/usage"
	"github.com/sluice-ci/sluice/ops/result"
	"github.com/sluice-ci/sluice/ops/spec"
)

// SavePlan plans one root, and saves the plan for [ApplySavedPlan]. It needs no forge and no origin.
func SavePlan(
	ctx context.Context, project *checkout.Project, argument RootArgument, intent engine.Intent,
) (_ *result.Run, err error) {
	if intent.Destroy && len(intent.Replace) > 0 {
		return nil, usage.Errorf("a plan cannot both destroy and replace; remove one of the two options")
	}
	workTree, err := project.LoadWorkTree(ctx)
	if err != nil {
		return nil, err
	}
	root, err := argument.resolveRoot(project, workTree)
	if err != nil {
		return nil, err
	}
	session, _, err := newManualSession(ctx, project, root.Name, intent)
	if err != nil {
		return nil, err
	}
	defer session.Close(&err)
	session.WorkTree.Snapshot = workTree
	record, err := prepareSavedPlan(ctx, session, root)
	if err != nil {
		return nil, err
	}
	task := session.WorkTree.GetTask(root)
	session.PlanRoots(ctx, []*runner.Task{task})
	var saved *savedplan.Run
	if task.Plan.IsComplete() {
		if saved, err = writeRunDirectory(ctx, session, task, record); err != nil {
			return nil, err
		}
	}
	warnOfInterruptedApplies(session, root.State)
	outcome := report.Summarize(spec.Plan, session.BuildReport(task))
	outcome.Op = "plan"
	if saved != nil {
		outcome.RunID = saved.ID
	}
	if task.Plan.State == runner.PlanChanged {
		outcome.NextCommand = status.FormatApplyCommand(saved)
	}
	return outcome, nil
}

// prepareSavedPlan starts the engine, and returns the record for a saved plan of root. The record has the digests of
// the root's inputs, and the IDs of the newest ledger records that affect the root. Both are read before planning, so
// that an edit or an apply during planning also invalidates the saved plan.
func prepareSavedPlan(
	ctx context.Context, session *runner.Session, root *roots.Root,
) (record savedplan.Record, err error) {
	record = savedplan.Record{
		ID:      savedplan.NewID(),
		Created: time.Now().UTC(),
		Project: session.Project.GetDirectory(),
		Root:    root.Name,
		Dir:     root.Dir,
		State:   root.State,
		Commit:  session.Head,
		Intent:  session.Intent,
	}
	var ledgerRead sync.WaitGroup
	ledgerRead.Go(func() { record.LedgerPosition = readLedgerPosition(ctx, session, root) })
	record.Bindings, err = computeSourceBindings(ctx, session.Project, root)
	if err == nil {
		err = session.StartEngine(ctx)
	}
	ledgerRead.Wait()
	return record, err
}

// planSummary is the file of a run directory that describes the plan without any value.
type planSummary struct {
	Version int              `json:"version"`
	Root    string           `json:"root"`
	Intent  engine.Intent    `json:"intent"`
	Digest  string           `json:"digest"`
	Changes changeset.Counts `json:"changes"`
}

// writeRunDirectory saves the plan of task in a new run directory, and returns that directory. It first completes
// record with the digests of the saved files and with what init found.
func writeRunDirectory(
	ctx context.Context, session *runner.Session, task *runner.Task, record savedplan.Record,
) (*savedplan.Run, error) {
	plan, err := task.Plan.Saved.Export()
	if err != nil {
		return nil, err
	}
	summary := planSummary{
		Version: savedplan.Version, Root: record.Root, Intent: record.Intent,
		Digest: task.Plan.Digest, Changes: task.Plan.Counts,
	}
	// Marshaling cannot fail for these two types.
	inputsJSON, _ := json.Marshal(plan)
	summaryJSON, _ := json.MarshalIndent(summary, "", "  ")
	files := map[string][]byte{
		savedplan.PlanFile:    plan.File,
		savedplan.InputsFile:  inputsJSON,
		savedplan.SummaryFile: summaryJSON,
		savedplan.LogFile:     []byte(plan.Text),
	}
	bound := bindings(record.Bindings)
	bound.addFiles(files)
	if err := bound.addEngine(ctx, session, task); err != nil {
		return nil, err
	}
	record.Changed, record.ExternalFiles = plan.Changed, task.ListExternalFiles()
	var archive runner.FileArchive
	if plan.Changed {
		if archive, err = task.ArchiveFiles(); err != nil {
			return nil, fmt.Errorf("saving the working directory of root %q: %w", record.Root, err)
		}
	}
	if archive.Path != "" {
		record.WorkingDirectory, bound[archiveBinding] = archive.DirectoryID, archive.Digest
	}
	return session.GetRunStore().Create(record, files, archive.Path, task.Plan.Counts.String())
}

// warnOfInterruptedApplies adds a note to the report for each saved plan of state whose apply was interrupted. Such an
// apply may have created resources that are not in the state, and that a new plan therefore does not show.
func warnOfInterruptedApplies(session *runner.Session, state string) {
	// Ignore the error, because "sluice status" reports unreadable saved plans.
	plans, _ := status.ListSavedPlans(session.Project)
	for _, plan := range plans {
		if plan.State == state && plan.Status == string(savedplan.InspectionRequired) {
			session.AddNotes("An earlier apply of this root was interrupted. Before you apply this plan, see: " +
				plan.NextCommand)
		}
	}
}
