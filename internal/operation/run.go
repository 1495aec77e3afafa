// Package operation implements the changes that Sluice makes: apply, destroy, adopt, unlock and the apply of a saved
// plan. Each is an [executor.Operation], so none has a gate or a ledger write of its own. The package selects and
// orders their targets, and connects the executor to the checkout, the runner and the forge.
package operation

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sluice-ci/sluice/internal/approval"
	"github.com/sluice-ci/sluice/internal/checkout"
	"github.com/sluice-ci/sluice/internal/executor"
	"github.com/sluice-ci/sluice/internal/git"
	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/internal/ledger/rootstatus"
	"github.com/sluice-ci/sluice/internal/report"
	"github.com/sluice-ci/sluice/internal/runner"
	"github.com/sluice-ci/sluice/internal/status"
	"github.com/sluice-ci/sluice/internal/usage"
	"github.com/sluice-ci/sluice/ops/result"
	"github.com/sluice-ci/sluice/ops/spec"
)

// Run is one run of a gated Op, or of a manual command on a root that such an Op manages.
type Run struct {
	session *runner.Session
	project *checkout.Project
	kind    ledger.OperationKind
	gate    executor.Gate
	// requester is the user whom the ledger records as having requested the run.
	requester string

	// commit is the snapshot of HEAD. It has the same inputs as the work tree, but none of its untracked files.
	commit checkout.Snapshot
	branch checkout.Branch
	// initialLedger is the ledger as it was when the run was opened.
	initialLedger *ledger.Ledger
	// branchHistory relates the applied commits to HEAD. Only the runs that need root statuses load it.
	branchHistory rootstatus.Branch
	scope         checkout.Scope

	// executor is nil until the run has validated its arguments and called startExecutor.
	executor *executor.Executor
	// reportedTasks, if set, replaces the work tree's tasks in the report. It may include removed roots.
	reportedTasks []*runner.Task
}

// Outcome is the result of a gated Op, together with the information that is needed to publish that result.
type Outcome struct {
	// Result is nil if the run failed before it worked on any root.
	Result *result.Run
	Branch string
	// WaitingCommits are the commits that had an unapplied approval request when the run began.
	WaitingCommits []string
	// IsSuperseded means that some root was left to a newer commit.
	IsSuperseded bool
	// HasFinishedRecords means that the run wrote a record which a dependent Op may wait for.
	HasFinishedRecords bool
}

// RunGated opens a run of the session's Op, calls perform with it, and returns the run's outcome. If perform fails, it
// returns both the outcome and the error. The outcome is zero if the run cannot be opened, or if perform returns a
// usage error before the ledger is updated.
func RunGated(
	ctx context.Context, session *runner.Session, kind ledger.OperationKind, perform func(*Run) error,
) (Outcome, error) {
	run, err := openRun(ctx, session, kind, executor.Gate{Name: session.Op.GateName})
	if err != nil {
		return Outcome{}, err
	}
	err = perform(run)
	if usage.IsError(err) && run.getLedger() == run.initialLedger {
		return Outcome{}, err
	}
	if run.executor != nil {
		err = errors.Join(err, run.executor.RequestSettingsChange(ctx))
	}
	outcome := Outcome{
		Result:             run.buildResult(),
		Branch:             run.branch.Name,
		IsSuperseded:       run.getSummary().IsSuperseded,
		HasFinishedRecords: run.hasFinishedRecords(),
	}
	if err != nil {
		outcome.Result.Status, outcome.Result.Superseded = result.Failed, false
	}
	for _, request := range rootstatus.ListUnappliedRequests(run.initialLedger, session.Op.Name) {
		outcome.WaitingCommits = append(outcome.WaitingCommits, request.Commit)
	}
	return outcome, err
}

// openRun returns a new run of the session's Op, with the work tree and the ledger loaded. Unless runGate is bypassed,
// it also verifies that the checked-out commit may be applied.
func openRun(
	ctx context.Context, session *runner.Session, kind ledger.OperationKind, runGate executor.Gate,
) (run *Run, err error) {
	project, op := session.Project, session.Op
	runGate.Description, runGate.Timeout, runGate.Repository = op.GateDescription, op.GateTimeout, project.GetIdentity()
	run = &Run{session: session, project: project, kind: kind, gate: runGate, requester: project.Event.Actor}
	if err := session.LoadWorkTree(ctx); err != nil {
		return nil, err
	}
	run.commit = session.WorkTree.Snapshot
	if !runGate.IsBypassed {
		if err := run.verifyCommit(ctx); err != nil {
			return nil, err
		}
	}
	if run.initialLedger, err = project.Ledger.Load(ctx); err != nil {
		return nil, err
	}
	return run, session.CheckSpec(ctx)
}

// verifyCommit checks that the work tree has the inputs of HEAD, and that HEAD is on the Op's branch at origin.
func (r *Run) verifyCommit(ctx context.Context) (err error) {
	if r.project.Origin == "" {
		return checkout.ErrNoOrigin
	}
	session := r.session
	if r.commit, err = r.project.LoadCommitted(ctx, session.WorkTree.Snapshot, session.Op, session.Head); err != nil {
		return err
	}
	runner.FailUnresolvedVars(r.commit)
	r.branch, err = r.project.VerifyOnBranch(ctx, session.Op, session.Head)
	return err
}

// beginOp starts the executor of an Op, and activates the commit's gate settings. It returns false if a newer commit
// has already run for the Op or for a root in scope.
func (r *Run) beginOp(ctx context.Context, scope checkout.Scope) (bool, error) {
	r.scope = scope
	newerCommit, err := r.findNewerRun(ctx)
	if err != nil {
		return false, err
	}
	if newerCommit != "" {
		r.session.AddNotes(fmt.Sprintf(
			"%s is superseded: the newer commit %s has already run. Start the Op on %s instead.",
			git.AbbreviateCommit(r.session.Head), git.AbbreviateCommit(newerCommit), r.branch.Name))
		r.startExecutor(ctx, executor.WorkTreeSource{})
		return false, r.executor.RecordSuperseded(ctx)
	}
	if err := r.session.AcquireRunLock(); err != nil {
		return false, err
	}
	if err := r.loadRules(); err != nil {
		return false, err
	}
	r.startExecutor(ctx, r.newBranchSource())
	if err := r.activateSettings(ctx); err != nil {
		return false, err
	}
	return true, r.withdrawObsoleteRequests(ctx)
}

// activities has the verb that the progress log uses for each kind of operation.
var activities = map[ledger.OperationKind]string{
	ledger.OperationApply:   "applying",
	ledger.OperationDestroy: "applying",
	ledger.OperationAdopt:   "adopting",
	ledger.OperationUnlock:  "unlocking",
}

// startExecutor creates r.executor from the current values of r.session.Rules and r.requester. source decides whether a
// newer commit supersedes a target.
func (r *Run) startExecutor(ctx context.Context, source executor.Source) {
	session := r.session
	template := newRecordTemplate(session, r.kind)
	template.By = r.requester
	r.executor = executor.New(executor.Config{
		Template:  template,
		Gate:      r.gate,
		Rules:     session.Rules,
		Activity:  activities[r.kind],
		Store:     r.project.Ledger,
		Source:    source,
		Approvals: r.newApprovalSource(),
		Monitor:   status.Monitor{Project: r.project},
		Pool:      session,
		AddNotes:  session.AddNotes,
	})
	session.AddCleanup(func() {
		if err := r.executor.FlushAmendments(ctx); err != nil {
			session.Logf("%v", session.RedactError(err))
		}
	})
}

func (r *Run) newApprovalSource() *approval.Source {
	session := r.session
	source := &approval.Source{
		Project:   r.project,
		Op:        session.Op,
		Commit:    session.Head,
		Snapshot:  r.commit,
		Requester: r.requester,
		// Accept a pull request review as an approval only for a normal apply, because a pull request never shows an
		// unlock, or a plan with destroy, replace or target options.
		AcceptsReviews: r.kind != ledger.OperationUnlock && r.hasDefaultIntent(),
	}
	switch {
	case r.kind != ledger.OperationApply:
		source.Authorship = approval.ByRequester
	case r.isManual():
		source.Authorship = approval.ByCommitsAndRequester
	}
	return source
}

// newRecordTemplate returns the fields that all ledger records of session share.
func newRecordTemplate(session *runner.Session, kind ledger.OperationKind) ledger.Record {
	event := session.Project.Event
	record := ledger.Record{
		Op:        session.Op.Name,
		By:        event.Actor,
		Commit:    session.Head,
		Run:       session.RunID,
		RunID:     event.RunID,
		RunURL:    event.RunURL,
		Operation: kind,
		IsManual:  session.Purpose == runner.ForManualApply,
		Intent:    session.Intent.String(),
	}
	if record.IsManual {
		record.Intent = strings.TrimSuffix("by hand: "+record.Intent, ": ")
	} else if kind == ledger.OperationAdopt {
		record.Intent = string(kind)
	}
	return record
}

// hasDefaultIntent reports whether the run plans without the destroy, replace and target options.
func (r *Run) hasDefaultIntent() bool {
	intent := r.session.Intent
	return !intent.Destroy && len(intent.Replace)+len(intent.Target) == 0
}

func (r *Run) isManual() bool { return r.session.Purpose == runner.ForManualApply }

// isRegular reports whether the run is an Op's apply of a commit, and not a manual apply or another kind of operation.
func (r *Run) isRegular() bool { return r.kind == ledger.OperationApply && !r.isManual() }

// getLedger returns the executor's current ledger or, before the executor starts, the initial ledger.
func (r *Run) getLedger() *ledger.Ledger {
	if r.executor == nil {
		return r.initialLedger
	}
	return r.executor.GetLedger()
}

func (r *Run) getSummary() executor.Summary {
	if r.executor == nil {
		return executor.Summary{}
	}
	return r.executor.GetSummary()
}

// resumeRequests returns the Op's open approval requests, and sets r.requester to the requester of the newest one. The
// CI actor is not used, because in a run that an approval started, the actor is the approver. If there is no open
// request, r.requester is the user who started this run.
func (r *Run) resumeRequests(ctx context.Context) []*ledger.Record {
	requests := slices.DeleteFunc(r.getLedger().ListOpenRequests(time.Now()), func(request *ledger.Record) bool {
		return request.Op != r.session.Op.Name
	})
	if len(requests) == 0 {
		r.requester = r.project.GetRequester(ctx)
	} else {
		r.requester = requests[len(requests)-1].By
	}
	return requests
}

// withdrawObsoleteRequests closes the Op's approval requests for the roots that it no longer applies. It does nothing
// unless the run is a regular apply of the branch's tip.
func (r *Run) withdrawObsoleteRequests(ctx context.Context) error {
	if r.session.Head != r.branch.Tip || !r.isRegular() {
		return nil
	}
	isCurrent := map[ledger.Subject]bool{ledger.SettingsSubject: true}
	for _, root := range r.commit.Roots {
		isCurrent[ledger.StateSubject(root.State)] = r.session.Op.Applies(root.Name) && root.Exclusion.Apply == ""
	}
	return r.executor.WithdrawRequests(ctx, func(subject ledger.Subject) bool { return isCurrent[subject] })
}

// hasFinishedRecords reports whether this run has written a finished record to the ledger.
func (r *Run) hasFinishedRecords() bool {
	records := r.project.Ledger.GetCached().Records
	added := records[min(len(r.initialLedger.Records), len(records)):]
	return slices.ContainsFunc(added, func(record *ledger.Record) bool {
		return record.Run == r.session.RunID && record.Kind == ledger.Finished
	})
}

// buildResult returns the run's result, built from the reports of its tasks and the executor's summary.
func (r *Run) buildResult() *result.Run {
	tasks := r.reportedTasks
	if tasks == nil {
		tasks = r.session.WorkTree.ListTasks()
	}
	runReport, summary := r.session.BuildReport(tasks...), r.getSummary()
	var request *result.Request
	if summary.OpenRequest != nil {
		request = approval.DescribeRequest(r.getLedger(), summary.OpenRequest, r.project.ForgeKind)
		runReport.Notes = slices.DeleteFunc(runReport.Notes, func(note string) bool {
			return slices.Contains(request.Notes, note)
		})
	}
	run := report.Summarize(spec.Apply, runReport)
	run.Gate = request
	run.NoticeDue = request != nil || len(rootstatus.ListUnappliedRequests(r.initialLedger, r.session.Op.Name)) > 0
	switch {
	case run.Status != result.OK:
	case summary.HasPlanChanged:
		run.Status = result.Refused
	case request != nil:
		run.Status = result.Gated
	case summary.IsSuperseded && !run.HasRootStatus(result.RootApplied):
		// Set Superseded only for a regular apply, because the newer commit's run performs that apply instead. The user
		// must start any other operation again.
		run.Status, run.Superseded = result.Refused, r.isRegular()
	case run.HasRootStatus(result.RootBlocked):
		run.Status = result.Gated
	}
	return run
}
