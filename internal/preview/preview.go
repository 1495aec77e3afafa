// Package preview runs the Ops that plan and never apply: the plan of a pull request, and the drift watch.
//
// All selected roots are planned at once, without state locks. The work may be divided into shards, each in its own
// job: every shard, and the job that joins them, computes the same selection.
package preview

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/internal/checkout"
	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/internal/ledger/rootstatus"
	"github.com/sluice-ci/sluice/internal/report"
	"github.com/sluice-ci/sluice/internal/roots"
	"github.com/sluice-ci/sluice/internal/runner"
	"github.com/sluice-ci/sluice/internal/status"
	"github.com/sluice-ci/sluice/internal/textutil"
	"github.com/sluice-ci/sluice/ops/result"
)

// Options limit a preview.
type Options struct {
	// Base limits the preview to the roots affected since this ref. Default: in a pull request's job, its base branch.
	Base string
	// Patterns are the names or globs of the roots to plan. Default: all of the Op's.
	Patterns []string
	Shard    Shard
}

// preview holds the selected roots and the ledger of a run, which are loaded before any engine starts.
type preview struct {
	session   *runner.Session
	selection roots.Selection
	ledger    *ledger.Ledger
}

// Run plans the selected roots. For a shard the result has only that shard's roots, and no gate prediction.
func Run(ctx context.Context, session *runner.Session, options Options) (*result.Run, error) {
	p, err := loadPreview(ctx, session, options)
	if err != nil {
		return nil, err
	}
	var tasks []*runner.Task
	for index, selected := range p.listDirectRoots() {
		if options.Shard.hasRoot(index) {
			task := session.WorkTree.GetTask(selected.Root)
			task.SetReasons(selected.Reasons...)
			tasks = append(tasks, task)
		}
	}
	if err := p.planRoots(ctx, tasks); err != nil {
		for _, task := range tasks {
			task.Fail(err)
		}
		session.Logf("%v", session.RedactError(err))
	}
	planReport := session.BuildReport(session.WorkTree.ListTasks()...)
	if options.Shard != (Shard{}) {
		return report.Summarize(session.Op.Kind, planReport), nil
	}
	return p.completeReport(ctx, planReport)
}

// SkipFork returns the result for a pull request from a fork, whose code must not run with the job's credentials.
func SkipFork(session *runner.Session) *result.Run {
	planReport := session.NewEmptyReport()
	planReport.SkipReason = "this pull request comes from a fork, and planning would run its code with the " +
		"repository's credentials. To plan it, review it and push it to a branch here."
	return report.Summarize(session.Op.Kind, planReport)
}

// loadPreview loads the work tree, the ledger and the gate rules, and selects the roots to plan according to options.
func loadPreview(ctx context.Context, session *runner.Session, options Options) (p *preview, err error) {
	if err := session.LoadWorkTree(ctx); err != nil {
		return nil, err
	}
	workTree := session.WorkTree.Snapshot
	session.AddNotes(workTree.Warnings...)
	scope, err := workTree.SelectScope(session.Op, options.Patterns)
	if err != nil {
		return nil, err
	}
	base, err := resolveBase(ctx, session.Project, options.Base)
	if err != nil {
		return nil, err
	}
	p = &preview{session: session}
	if p.selection, err = session.Project.SelectAffected(ctx, workTree, base); err != nil {
		return nil, err
	}
	session.SetAffectedRoots(p.selection)
	p.selection.Roots = slices.DeleteFunc(slices.Clone(p.selection.Roots), func(selected roots.SelectedRoot) bool {
		return !scope[selected.Root]
	})
	if p.ledger, err = session.LoadPreviewRules(ctx); err != nil {
		return nil, err
	}
	if err := session.CheckSpec(ctx); err != nil {
		return nil, err
	}
	// Deselect destroyed roots in a watch, and in a pull request's plan if a selected destroyed root has an input that
	// Sluice cannot track. Every pull request selects such a root, so every plan would otherwise show it being created
	// again.
	isDestroyedVolatile := func(selected roots.SelectedRoot) bool {
		return selected.Root.IsVolatile() && p.ledger.StateHistory(selected.Root.State).IsDestroyed()
	}
	if p.isWatch() || base != "" && slices.ContainsFunc(p.selection.Roots, isDestroyedVolatile) {
		err = p.dropDestroyedRoots(ctx)
	}
	return p, err
}

// resolveBase returns base or, if that is "" in a pull request's job, the tip of the pull request's base branch.
func resolveBase(ctx context.Context, project *checkout.Project, base string) (string, error) {
	branch := project.Event.BaseBranch
	if base != "" || branch == "" {
		return base, nil
	}
	// Fetch the base branch from origin, because the checkout's own copy of the branch may be outdated.
	tip, err := project.Repo.FetchBranch(ctx, branch)
	if err == nil && tip == "" {
		err = fmt.Errorf("the pull request's base branch %s does not exist at origin; "+
			"push that branch, or change the pull request's base", branch)
	}
	return tip, err
}

func (p *preview) isWatch() bool { return p.session.Purpose == runner.ForWatch }

func (p *preview) loadStatusView(ctx context.Context) (rootstatus.View, error) {
	return status.LoadView(ctx, p.session.Project, p.session.WorkTree.Snapshot, p.ledger, p.session.Head)
}

// listDirectRoots returns the selected roots, except those that are selected only because they depend on another root.
func (p *preview) listDirectRoots() []roots.SelectedRoot {
	return slices.DeleteFunc(slices.Clone(p.selection.Roots), func(selected roots.SelectedRoot) bool {
		return !selected.IsDirect
	})
}

// dropDestroyedRoots deselects the roots that were destroyed on purpose. Their plans would always have changes.
func (p *preview) dropDestroyedRoots(ctx context.Context) error {
	view, err := p.loadStatusView(ctx)
	if err != nil {
		return err
	}
	var names []string
	p.selection.Roots = slices.DeleteFunc(p.selection.Roots, func(selected roots.SelectedRoot) bool {
		root := selected.Root
		isDestroyed := view.GetStatus(root).Code == rootstatus.Current &&
			p.ledger.StateHistory(root.State).LastSuccessful.Result == ledger.Destroyed
		if isDestroyed {
			names = append(names, root.Name)
		}
		return isDestroyed
	})
	if len(names) > 0 {
		p.session.AddNotes("These roots were destroyed, " +
			"and so were not checked: " + textutil.JoinNames(textutil.SortUnique(names)) + ".")
	}
	return nil
}

func (p *preview) planRoots(ctx context.Context, tasks []*runner.Task) error {
	if len(tasks) == 0 {
		return nil
	}
	if err := p.session.StartEngine(ctx); err != nil {
		return err
	}
	if !p.isWatch() {
		if _, err := p.session.LoadPolicies(ctx, p.session.WorkTree.Snapshot.Tree, p.ledger); err != nil {
			return err
		}
	}
	p.session.PlanRoots(ctx, tasks)
	return nil
}

// completeReport converts planReport, which must cover all roots, to the run's result. It adds the removed roots, and
// either the drift classification of a watch or the annotations of a pull request's plan.
func (p *preview) completeReport(ctx context.Context, planReport result.Report) (*result.Run, error) {
	planReport.Removed = status.ListRemovedInSelection(p.selection)
	if p.isWatch() {
		if err := p.classifyDrift(ctx, planReport.Roots); err != nil {
			return nil, err
		}
	} else {
		p.annotatePullRequestPlan(ctx, &planReport)
	}
	outcome := report.Summarize(p.session.Op.Kind, planReport)
	outcome.Removed = planReport.Removed
	return outcome, ctx.Err()
}

// classifyDrift updates the status of each entry in reported whose plan has changes. The root is out of date if a
// pending apply explains the changes, and drifted otherwise.
func (p *preview) classifyDrift(ctx context.Context, reported []result.Root) error {
	view, err := p.loadStatusView(ctx)
	if err != nil {
		return err
	}
	for i := range reported {
		entry := &reported[i]
		if entry.Status != result.RootChanged {
			continue
		}
		root := p.session.WorkTree.Snapshot.GetRoot(entry.Name)
		switch isDrift, note := rootstatus.ClassifyDifference(root, view.GetStatus(root), entry.HasDrift); {
		case isDrift:
			entry.Status, entry.Note = result.RootDrifted, strings.TrimSpace(entry.Note+" "+note)
		case len(checkout.ListApplyOps(p.session.Project.Spec, root.Name)) > 0:
			entry.Status, entry.Note = result.RootOutOfDate, note
		default:
			entry.Status = result.RootDrifted
		}
	}
	return nil
}
