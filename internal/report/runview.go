package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/internal/changeset"
	"github.com/sluice-ci/sluice/internal/textutil"
	"github.com/sluice-ci/sluice/ops/result"
)

// RenderPlan renders the plan of a pull request in at most maxBytes.
func RenderPlan(report result.Report, maxBytes int) string {
	view := newRunView(report, "failed")
	view.Headline = view.formatPlanHeadline()
	view.FailuresTitle = view.formatFailedRootCount() + " could not be planned"
	return view.renderBody("plan", maxBytes)
}

// RenderDrift renders the result of a watch in at most maxBytes.
func RenderDrift(report result.Report, maxBytes int) string {
	// Clear the wave numbers, because a watch plans all roots at once. The table is then sorted by severity alone.
	report.Roots = slices.Clone(report.Roots)
	for i := range report.Roots {
		report.Roots[i].Wave = 0
	}
	view := newRunView(report, "could not check")
	view.HasStatusColumn = true
	view.DestroysTitle = "An apply would make " + view.DestroysTitle
	view.FailuresTitle = "Could not check " + view.formatFailedRootCount()
	if view.areAllRootsUnchanged() {
		view.Headline = "No drift in " + view.formatRootCount()
	} else {
		statusCounts := view.formatStatusCounts("could not be checked")
		view.Headline = "Drift check of " + view.formatRootCount() + ": " + statusCounts
	}
	return view.renderBody("drift", maxBytes)
}

// RenderApply renders the summary of an apply run in at most maxBytes. request is the approval request that the run
// waits for, or nil.
func RenderApply(report result.Report, request *result.Request, maxBytes int) string {
	view := newRunView(report, "failed")
	view.HasStatusColumn = true
	view.FailuresTitle = view.formatFailedRootCount() + " failed"
	if view.areAllRootsUnchanged() {
		view.Headline = "Nothing to apply"
	} else {
		view.Headline = "Apply of " + view.formatRootCount() + ": " + view.formatStatusCounts("failed")
	}
	if request != nil {
		view.Request = newNoticeView(*request, view.limits)
	}
	return view.renderBody("apply", maxBytes)
}

// runView is the data of the "plan", "drift" and "apply" templates. The text in the embedded Report is not escaped.
type runView struct {
	result.Report
	rootTable

	Headline string
	// Request is the approval request that an apply waits for, or nil.
	Request *noticeView

	// The alerts, which come before the table.
	DestroysTitle, FailuresTitle, PolicyTitle                                 string
	Destroys, Failures, FailedChecks, PolicyFindings, RemovedRoots, NoteItems bulletList

	HasStatusColumn bool
	// DetailsBlocks are the rendered <details> elements that follow the table.
	DetailsBlocks    []string
	OmittedDiffCount int

	groups       []rootGroup
	totalChanges changeset.Counts
	statusCounts map[result.RootStatus]int
	// failedLabel is the text that is shown for [result.RootFailed].
	failedLabel string
}

// newRunView returns the template data for report, without a headline. failedLabel is the text to show as the status of
// a failed root.
func newRunView(report result.Report, failedLabel string) *runView {
	report = applyDetailLevel(report)
	groups := groupRoots(report.Roots)
	limits := &displayLimits{}
	view := &runView{
		Report:         report,
		limits:         limits,
		Destroys:       bulletList{listDestroys(groups), limits},
		Failures:       bulletList{listFailures(groups), limits},
		FailedChecks:   bulletList{listFailedChecks(report.Roots), limits},
		PolicyFindings: bulletList{listPolicyFindings(report.Roots), limits},
		RemovedRoots:   bulletList{listRemovedRoots(report.Removed), limits},
		NoteItems:      bulletList{slices.Concat(formatTexts(report.Notes), listOverlappingPulls(report)), limits},
		PolicyTitle:    formatPolicyTitle(report.Roots),
		groups:         groups,
		statusCounts:   map[result.RootStatus]int{},
		failedLabel:    failedLabel,
	}
	for _, root := range report.Roots {
		view.totalChanges = view.totalChanges.Add(root.Counts)
		view.statusCounts[root.Status]++
	}
	for _, group := range groups {
		view.addGroup(group, formatStatus(group[0].Status, failedLabel))
	}
	view.DestroysTitle = textutil.FormatCount(view.totalChanges.CountDestructive(), "destructive change")
	return view
}

// renderBody renders v with the template templateName, in at most maxBytes. It adds diffs only if everything else fits
// without omissions.
func (v *runView) renderBody(templateName string, maxBytes int) string {
	if count := v.FailedChecks.Len(); count > 0 {
		v.Headline += "; " + textutil.FormatCount(count, "failed check")
	}
	if !v.HasStatusColumn {
		v.markFailedRows()
	}
	blocks := v.buildDetailsBlocks()
	v.OmittedDiffCount = countDiffs(blocks)
	bodyWithoutDiffs, isComplete := v.limits.renderToFit(maxBytes, templateName, v, v.Headline)
	if !isComplete {
		return bodyWithoutDiffs
	}
	v.DetailsBlocks = renderDetailsBlocks(blocks, maxBytes-len(bodyWithoutDiffs))
	v.OmittedDiffCount = countDiffs(blocks[len(v.DetailsBlocks):])
	return executeTemplate(templateName, v)
}

// HasStatus reports whether any root has status.
func (v *runView) HasStatus(status result.RootStatus) bool { return v.statusCounts[status] > 0 }

// HasAlerts reports whether any section comes before the table, which then needs a heading of its own.
func (v *runView) HasAlerts() bool {
	alerts := []bulletList{v.Destroys, v.Failures, v.FailedChecks, v.PolicyFindings, v.RemovedRoots, v.NoteItems}
	return v.Request != nil || slices.ContainsFunc(alerts, func(list bulletList) bool { return list.Len() > 0 })
}

func (v *runView) areAllRootsUnchanged() bool {
	return v.statusCounts[result.RootUnchanged] == len(v.Roots)
}

func (v *runView) formatRootCount() string { return textutil.FormatCount(len(v.Roots), "root") }

func (v *runView) formatFailedRootCount() string {
	return textutil.FormatCount(v.statusCounts[result.RootFailed], "root")
}

func (v *runView) formatPlanHeadline() string {
	switch {
	case v.SkipReason != "":
		return "Not planned"
	case len(v.Roots) == 0:
		return "Plan: no roots are affected"
	}
	var parts []string
	if count := v.statusCounts[result.RootFailed]; count > 0 {
		parts = append(parts, fmt.Sprintf("%d failed", count))
	}
	// Omit a total of zero if any root has no plan, because "no changes" would then be misleading.
	unplannedStatuses := []result.RootStatus{result.RootFailed, result.RootDeferred, result.RootExcluded}
	hasUnplannedRoot := slices.ContainsFunc(unplannedStatuses, v.HasStatus)
	if !v.totalChanges.IsZero() || !hasUnplannedRoot {
		parts = append(parts, v.totalChanges.String())
	}
	for _, status := range []result.RootStatus{result.RootDeferred, result.RootExcluded} {
		if count := v.statusCounts[status]; count > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", count, status))
		}
	}
	return "Plan of " + v.formatRootCount() + ": " + strings.Join(parts, "; ")
}

// headlineStatuses are the statuses that a headline counts, in display order. Unchanged roots are not counted.
var headlineStatuses = []result.RootStatus{
	result.RootDrifted, result.RootOutOfDate, result.RootFailed, result.RootRefused, result.RootCancelled,
	result.RootWaiting, result.RootBlocked, result.RootSuperseded, result.RootApplied, result.RootChanged,
	result.RootDeferred, result.RootExcluded,
}

// formatStatusCounts returns text such as "2 waiting, 1 applied". failedLabel follows the number of failed roots.
func (v *runView) formatStatusCounts(failedLabel string) string {
	var parts []string
	for _, status := range headlineStatuses {
		if count := v.statusCounts[status]; count > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", count, formatStatus(status, failedLabel)))
		}
	}
	return strings.Join(parts, ", ")
}

// formatStatus returns status as Markdown, or failedLabel for [result.RootFailed].
func formatStatus(status result.RootStatus, failedLabel string) string {
	if status == result.RootFailed {
		return failedLabel
	}
	return formatText(string(status))
}
