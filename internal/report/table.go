package report

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/internal/textutil"
	"github.com/sluice-ci/sluice/ops/result"
)

const (
	// maxNamesPerRow is the most root names in a row. A larger group lists its roots in a [detailsBlock].
	maxNamesPerRow         = 3
	maxReasonsPerRow       = 2
	maxUnstablePathsPerRow = 10
)

// rootTable is the table of roots. It has a row for each group in each wave.
type rootTable struct {
	// rows are in order of importance, so that limits.maxRows omits the least important ones.
	rows   []tableRow
	limits *displayLimits
}

// tableRow is one row of a [rootTable]. Its strings are Markdown.
type tableRow struct {
	Wave                            int
	Names, Status, Changes, Reasons string

	roots rootGroup
}

// addGroup splits the roots of group by wave, and appends one table row for each wave. status is the Markdown of the
// status column.
func (t *rootTable) addGroup(group rootGroup, status string) {
	for _, waveRoots := range partitionBy(group, func(root *result.Root) int { return root.Wave }) {
		t.rows = append(t.rows, tableRow{
			Wave:    waveRoots[0].Wave,
			Names:   waveRoots.formatNamesCell(),
			Status:  status,
			Changes: waveRoots.formatChangesCell(),
			Reasons: waveRoots.formatReasonsCell(),
			roots:   waveRoots,
		})
	}
}

// markFailedRows adds "failed" to the changes cell of each failed row, for a table that has no status column.
func (t *rootTable) markFailedRows() {
	for i, row := range t.rows {
		if row.roots[0].Status == result.RootFailed {
			t.rows[i].Changes = "**failed**" + prefixNonEmpty("<br>", row.Changes)
		}
	}
}

func (t *rootTable) countIncludedRows() int { return min(len(t.rows), t.limits.maxRows) }

// ListRows returns the rows that the limit allows, sorted by wave.
func (t *rootTable) ListRows() []tableRow {
	rows := slices.Clone(t.rows[:t.countIncludedRows()])
	slices.SortStableFunc(rows, func(left, right tableRow) int { return cmp.Compare(left.Wave, right.Wave) })
	return rows
}

// CountOmittedRoots returns the number of roots in the rows that exceed the limit.
func (t *rootTable) CountOmittedRoots() int {
	count := 0
	for _, row := range t.rows[t.countIncludedRows():] {
		count += len(row.roots)
	}
	return count
}

// HasWaveColumn reports whether the roots are in more than one wave.
func (t *rootTable) HasWaveColumn() bool {
	return slices.ContainsFunc(t.rows, func(row tableRow) bool { return row.Wave != t.rows[0].Wave })
}

// HasReasonsColumn reports whether any root has a reason why it was selected.
func (t *rootTable) HasReasonsColumn() bool {
	return slices.ContainsFunc(t.rows, func(row tableRow) bool { return row.Reasons != "" })
}

// formatNamesCell returns the table cell that names the roots of g. For more than maxNamesPerRow roots, the cell has
// only their number and the first name.
func (g rootGroup) formatNamesCell() string {
	if len(g) <= maxNamesPerRow {
		return joinFormatted(g.listNames(), maxNamesPerRow, "<br>", formatCode)
	}
	return "**" + textutil.FormatCount(len(g), "root") + "**: " + formatCode(g[0].Name) + ", …"
}

// summarizeChanges returns the change counts that the roots of g have in common. If the roots are excluded or deferred
// and have no note, it returns the reason why they have no plan. In any other case without counts, it returns "". The
// result has no untrusted text, so it is safe as both Markdown and HTML.
func (g rootGroup) summarizeChanges() string {
	root := g[0]
	switch {
	case !root.Counts.IsZero() && len(g) > 1:
		return root.Counts.String() + " in each"
	case !root.Counts.IsZero() || root.Status == result.RootUnchanged:
		return root.Counts.String()
	case root.Status == result.RootExcluded && root.Note == "":
		return "excluded"
	case root.Status == result.RootDeferred && root.Note == "":
		return "will be planned after its upstream roots are applied"
	}
	return ""
}

// formatChangesCell returns the summary of the changes, in bold if any is destructive, and a line for each caveat.
func (g rootGroup) formatChangesCell() string {
	root := g[0]
	summary := g.summarizeChanges()
	if root.Counts.CountDestructive() > 0 {
		summary = "**" + summary + "**"
	}
	lines := []string{summary}
	if root.IsReplanned && root.Status != result.RootDeferred {
		lines = append(lines, "will be planned again after the merge, because upstream outputs change")
	}
	if root.UsesMockOutputs {
		lines = append(lines, "preview: planned with mock outputs")
	}
	if len(root.Unstable) > 0 {
		lines = append(lines, "excluded from the digest: "+formatNames(root.Unstable, maxUnstablePathsPerRow))
	}
	lines = append(lines, formatText(root.Note))
	lines = slices.DeleteFunc(lines, func(line string) bool { return line == "" })
	return strings.Join(lines, "<br>")
}

// formatReasonsCell returns the table cell with the distinct reasons why the roots of g were selected. It shows at most
// maxReasonsPerRow reasons, followed by the number of others.
func (g rootGroup) formatReasonsCell() string {
	var distinctReasons []string
	isListed := map[string]bool{}
	for _, root := range g {
		for _, reason := range listReasons(root) {
			if !isListed[reason] {
				isListed[reason] = true
				distinctReasons = append(distinctReasons, reason)
			}
		}
	}
	return joinFormatted(distinctReasons, maxReasonsPerRow, "; ", formatText)
}

// listReasons returns the reasons why root was selected. From a dependency chain such as "network -> app", it removes
// the final arrow and the root's own name, so that several roots can have equal reasons.
func listReasons(root *result.Root) []string {
	reasons := make([]string, len(root.Reasons))
	for i, reason := range root.Reasons {
		reasons[i] = strings.TrimSuffix(reason, " -> "+root.Name)
	}
	return reasons
}
