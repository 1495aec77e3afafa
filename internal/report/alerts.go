package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/textutil"
	"github.com/sluice-ci/sluice/ops/result"
)

// listDestroys returns a Markdown item for each destructive change in groups. The roots of a group have equivalent
// changes, so each change is listed once for the group.
func listDestroys(groups []rootGroup) []string {
	itemsByGroup := make([][]string, len(groups))
	for i, group := range groups {
		groupLabel := group.formatLabel(formatCode)
		for _, change := range group[0].Changes {
			if !change.Action.IsDestructive() {
				continue
			}
			action := getActionText(change.Action).label
			address := formatCode(formatAddress(change))
			reason := prefixNonEmpty(": ", formatText(change.Reason))
			itemsByGroup[i] = append(itemsByGroup[i], "**"+action+"** "+address+" in "+groupLabel+reason)
		}
	}
	return interleaveLists(itemsByGroup)
}

// listFailures returns a Markdown item for each error of each group. A failed group without errors shows its note.
func listFailures(groups []rootGroup) []string {
	itemsByGroup := make([][]string, len(groups))
	for i, group := range groups {
		root := group[0]
		for _, diagnostic := range root.Errors {
			message := formatDiagnostic(diagnostic, "see the log for the error")
			itemsByGroup[i] = append(itemsByGroup[i], group.formatLabel(formatCode)+": "+message)
		}
		if len(root.Errors) == 0 && root.Status == result.RootFailed {
			itemsByGroup[i] = []string{group.formatLabel(formatCode) + prefixNonEmpty(": ", formatText(root.Note))}
		}
	}
	return interleaveLists(itemsByGroup)
}

// listFailedChecks returns a Markdown item for each failed assertion of a check block.
func listFailedChecks(roots []result.Root) []string {
	var items []string
	for _, root := range roots {
		for _, check := range root.FailedChecks {
			items = append(items, formatCode(root.Name)+": "+formatDiagnostic(check, "see the log for the message"))
		}
	}
	return items
}

// formatDiagnostic returns diagnostic as Markdown. It shows defaultSummary if the summary is empty or was removed.
func formatDiagnostic(diagnostic result.Diagnostic, defaultSummary string) string {
	markdown := cmp.Or(formatText(diagnostic.Summary), defaultSummary)
	if diagnostic.Address != "" {
		markdown += " in " + formatCode(diagnostic.Address)
	}
	if diagnostic.File != "" {
		markdown += " at " + formatCode(formatPosition(diagnostic))
	}
	return markdown
}

// formatPosition returns "file:line", or only the file if diagnostic has no line number.
func formatPosition(diagnostic result.Diagnostic) string {
	if diagnostic.Line > 0 {
		return fmt.Sprintf("%s:%d", diagnostic.File, diagnostic.Line)
	}
	return diagnostic.File
}

// listPolicyFindings returns a Markdown item for each distinct finding, with the roots that have it. Denials are first.
func listPolicyFindings(roots []result.Root) []string {
	var distinctFindings []result.Finding
	rootsByFinding := map[result.Finding]rootGroup{}
	for i, root := range roots {
		for _, finding := range root.Findings {
			if rootsByFinding[finding] == nil {
				distinctFindings = append(distinctFindings, finding)
			}
			rootsByFinding[finding] = append(rootsByFinding[finding], &roots[i])
		}
	}
	var denials, warnings []string
	for _, finding := range distinctFindings {
		rootsLabel := rootsByFinding[finding].formatLabel(formatCode)
		item := formatCode(finding.Rule) + " in " + rootsLabel + prefixNonEmpty(": ", formatText(finding.Message))
		if finding.IsDenial {
			denials = append(denials, "**Denied** by "+item)
		} else {
			warnings = append(warnings, "Warning from "+item)
		}
	}
	return append(denials, warnings...)
}

// formatPolicyTitle returns the heading of the policy findings, which counts the denials and the warnings of roots.
func formatPolicyTitle(roots []result.Root) string {
	var denialCount, warningCount int
	for _, root := range roots {
		for _, finding := range root.Findings {
			if finding.IsDenial {
				denialCount++
			} else {
				warningCount++
			}
		}
	}
	title := fmt.Sprintf("Policy: %s, %s",
		textutil.FormatCount(denialCount, "denial"), textutil.FormatCount(warningCount, "warning"))
	if denialCount > 0 {
		return "⛔ " + title
	}
	return title
}

// listRemovedRoots returns a Markdown item for each removed or renamed root.
func listRemovedRoots(roots []result.RemovedRoot) []string {
	items := make([]string, len(roots))
	for i, root := range roots {
		if root.RenamedTo != "" {
			items[i] = formatCode(root.Name) + " is renamed to " + formatCode(root.RenamedTo) + ", with the same state."
		} else {
			items[i] = formatCode(root.Name) + " is removed. Its resources are **not** destroyed."
		}
	}
	return items
}

// listOverlappingPulls returns a Markdown item for each other open pull request that changes a root of report.
func listOverlappingPulls(report result.Report) []string {
	rootNamesByNumber := map[int][]string{}
	for _, root := range report.Roots {
		for _, number := range root.OtherPullRequests {
			rootNamesByNumber[number] = append(rootNamesByNumber[number], root.Name)
		}
	}
	referencePrefix := "pull request #"
	if report.Forge == forge.GitLab {
		referencePrefix = "merge request !"
	}
	var items []string
	for _, number := range slices.Sorted(maps.Keys(rootNamesByNumber)) {
		rootNames := formatNames(rootNamesByNumber[number], maxNamesPerRow)
		items = append(items, fmt.Sprintf("The open %s%d also affects %s.", referencePrefix, number, rootNames))
	}
	return items
}
