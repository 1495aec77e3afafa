package operation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"time"

	"github.com/sluice-ci/sluice/internal/changeset"
	"github.com/sluice-ci/sluice/internal/engine/choudoufu"
	"github.com/sluice-ci/sluice/internal/executor"
	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/internal/runner"
	"github.com/sluice-ci/sluice/internal/textutil"
	"github.com/sluice-ci/sluice/internal/usage"
)

// Adopt adds ownership tags to the existing cloud resources that the Op's choudoufu roots declare, so that those roots
// manage them. patterns, if not empty, selects the roots. Each root's list of resources must pass the gate, like a
// plan. An adoption does not mark the root as applied.
func Adopt(ctx context.Context, session *runner.Session, patterns []string) (Outcome, error) {
	return RunGated(ctx, session, ledger.OperationAdopt, func(run *Run) error {
		scope, err := run.commit.SelectScope(session.Op, patterns)
		if err != nil {
			return err
		}
		var tasks []*runner.Task
		for _, root := range run.commit.Roots {
			// Select the live roots, which choudoufu manages. Also select a root with a parse error, because the
			// invalid file may contain a live block.
			if scope[root] && (root.IsLive || root.Err != nil) {
				tasks = append(tasks, session.WorkTree.GetTask(root))
			}
		}
		if len(tasks) == 0 {
			return usage.Errorf("none of the roots of %s is live (managed by choudoufu), so nothing can be adopted; "+
				"give one a live block or an %s", session.Op.Name, choudoufu.SidecarFileName)
		}
		run.resumeRequests(ctx)
		if isBegun, err := run.beginOp(ctx, scope); !isBegun || err != nil {
			return err
		}
		_, err = run.executor.Run(ctx, &adoptOperation{
			taskSet:   newTaskSet(tasks, ledger.AdoptionSubject),
			session:   session,
			adoptable: map[ledger.Subject][]choudoufu.AdoptionRow{},
		})
		return cmp.Or(err, ctx.Err())
	})
}

var errNoTaggingProgram = errors.New(
	"the AWS CLI writes the tags, and aws is not on PATH; install it in the Op's setup")

type adoptOperation struct {
	taskSet
	session *runner.Session
	// adoptable has the resources that each proposal would tag.
	adoptable map[ledger.Subject][]choudoufu.AdoptionRow
}

// Propose returns a proposal for each of targets that lists the resources to adopt. It surveys all roots first, because
// a resource that two roots declare is adopted by neither.
func (o *adoptOperation) Propose(
	ctx context.Context, _ *ledger.Ledger, targets []executor.Target,
) ([]executor.Proposal, error) {
	if err := o.session.StartEngine(ctx); err != nil {
		return nil, err
	}
	tasks := o.listTasks(targets)
	surveys := make([]*choudoufu.AdoptionList, len(tasks))
	o.session.RunTasks(ctx, "surveying", tasks, func(ctx context.Context, task *runner.Task) {
		survey, err := task.SurveyAdoptions(ctx)
		if err != nil {
			task.FailAndLog(ctx, err)
		}
		surveys[slices.Index(tasks, task)] = survey
	})
	choudoufu.MarkContestedRows(surveys)
	proposals := make([]executor.Proposal, len(targets))
	for i, target := range targets {
		proposals[i] = executor.Proposal{Target: target, Location: tasks[i].GetLocation()}
		if surveys[i] != nil {
			proposals[i].Effect, proposals[i].Plan = o.proposeAdoptions(ctx, target, surveys[i])
		}
	}
	return proposals, nil
}

// proposeAdoptions returns the effect and the plan of adopting the adoptable resources in survey. It stores those
// resources in o.adoptable, and adds them to the root's report.
func (o *adoptOperation) proposeAdoptions(
	ctx context.Context, target executor.Target, survey *choudoufu.AdoptionList,
) (executor.Effect, ledger.Planned) {
	task, masks := o.getTask(target), o.session.Masks
	root, rows := task.Root, survey.FilterRows(choudoufu.StatusAdoptable)
	o.adoptable[target.Subject] = rows
	plan := ledger.Planned{
		Name:            root.Name,
		Dir:             root.Dir,
		Subject:         target.Subject,
		Digest:          survey.ComputeDigest(root.Name, root.State, root.ComputeInputDigest()),
		Changes:         changeset.Counts{Adopt: len(rows)},
		AttributeHashes: survey.HashRowsByAddress(masks.Redact),
	}
	plan.AttributeHashes["input files"] = root.ComputeInputDigest()
	task.ReportAdoptionPlan(survey, plan)
	if manualRows := survey.FilterRows(choudoufu.StatusManualOnly); len(manualRows) > 0 {
		formatWithTags := func(row choudoufu.AdoptionRow) string { return row.String() + " (" + row.FormatTags() + ")" }
		task.AddNote("Tag these resources manually: " + formatRows(task, manualRows, formatWithTags) + ".")
	}
	effect := executor.NoChange
	if len(rows) > 0 {
		// Check for the tagging program before the gate, so that no approval is consumed by a job that cannot write the
		// tags.
		if _, err := exec.LookPath(choudoufu.TaggingProgram); err != nil {
			task.FailAndLog(ctx, errNoTaggingProgram)
			return executor.ProposalFailed, plan
		}
		effect = executor.HasChanges
		plan.Note = masks.Redact(fmt.Sprintf("Approving gives the estate %s these resources: %s.",
			survey.Estate, formatRows(task, rows, choudoufu.AdoptionRow.String)))
	}
	task.LogAdoptionPlan()
	return effect, plan
}

// formatRows lists rows with formatRow, or by their addresses alone if the root's values may not be shown.
func formatRows(task *runner.Task, rows []choudoufu.AdoptionRow, formatRow func(choudoufu.AdoptionRow) string) string {
	names := make([]string, len(rows))
	for i, row := range rows {
		names[i] = row.Address
		if task.CanShowValues() {
			names[i] = formatRow(row)
		}
	}
	return textutil.JoinNames(names)
}

// ResolveEmpty decides how to treat a root with nothing to adopt. It requires an approval if the root's last adoption
// was interrupted. If the root has an open approval request, it has the result recorded, which closes that request.
// Otherwise the root is ignored.
func (o *adoptOperation) ResolveEmpty(l *ledger.Ledger, proposal executor.Proposal) executor.Resolution {
	subject, op := proposal.Target.Subject, o.session.Op
	if l.History(subject).IsUnfinished() {
		return executor.RequireGate
	}
	if _, isOpen := l.FindOpenRequest(op.Name, op.GateName, subject, time.Now()); isOpen {
		return executor.Record
	}
	return executor.Ignore
}

func (*adoptOperation) Prepare(executor.Proposal) error { return nil }

func (o *adoptOperation) Execute(ctx context.Context, proposal executor.Proposal, recorder *executor.Recorder) bool {
	task := o.getTask(proposal.Target)
	output, err := o.writeTags(ctx, task, o.adoptable[proposal.Target.Subject])
	return task.FinishChange(ctx, recorder, output, err)
}

// writeTags tags the resource of each of rows, and returns the output of the last command that it ran. It stops at the
// first row that fails.
func (o *adoptOperation) writeTags(
	ctx context.Context, task *runner.Task, rows []choudoufu.AdoptionRow,
) (output string, err error) {
	engineRoot, err := task.Init(ctx)
	if err != nil {
		return "", err
	}
	for i, row := range rows {
		name := o.session.Masks.Redact(formatRows(task, rows[i:i+1], choudoufu.AdoptionRow.String))
		o.session.Logf("%s: tagging %s (%d of %d)", task.Root.Name, name, i+1, len(rows))
		if output, err = engineRoot.TagResource(ctx, row); err != nil {
			return output, fmt.Errorf("tagging %s, after %d of %d were tagged: %w", row.Address, i, len(rows), err)
		}
	}
	return output, nil
}
