package report

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/internal/textutil"
	"github.com/sluice-ci/sluice/ops/result"
)

// detailsBlock is the data of the "details" template: a collapsible <details> element with a group's roots and diff.
type detailsBlock struct {
	SummaryHTML string
	// RootParagraphs are Markdown paragraphs that list the group's roots, and the reasons why they were selected.
	RootParagraphs []string
	// SampleRoot is the name of the root whose diff is shown, if the group has several roots.
	SampleRoot string
	// Diff is the highlighted start of fullDiff, and OmittedLineCount is the number of lines that follow it.
	Diff             string
	OmittedLineCount int
	IsExpanded       bool
	RunURL           string

	fullDiff string
}

const (
	maxNamesPerBlock = 500
	// maxReasonsPerParagraph bounds the selection reasons in one of [detailsBlock.RootParagraphs].
	maxReasonsPerParagraph = 3
	// minBlockBytes is the smallest size to which a block is truncated. A shorter part of a diff is not useful.
	minBlockBytes = 1200
	// maxExpandedLines is the length up to which the diff of a report's only root is initially expanded.
	maxExpandedLines = 40
)

// buildDetailsBlocks returns a collapsible block for each group of roots that has a diff, or that has too many roots to
// name in its table row.
func (v *runView) buildDetailsBlocks() []detailsBlock {
	var blocks []detailsBlock
	for _, group := range v.groups {
		if group[0].Text == "" && len(group) <= maxNamesPerRow {
			continue
		}
		summary := cmp.Or(group.summarizeChanges(), formatStatus(group[0].Status, v.failedLabel))
		block := newDetailsBlock(group, summary)
		block.RunURL = v.RunURL
		blocks = append(blocks, block)
	}
	if len(blocks) == 1 && len(v.Roots) == 1 {
		blocks[0].IsExpanded = strings.Count(removeLegend(blocks[0].fullDiff), "\n") < maxExpandedLines
	}
	return blocks
}

// newDetailsBlock returns the collapsible block for group. summary follows the group's label in the block's heading,
// and must already be safe as HTML.
func newDetailsBlock(group rootGroup, summary string) detailsBlock {
	block := detailsBlock{SummaryHTML: group.formatLabel(formatHTMLCode) + ": " + summary, fullDiff: group[0].Text}
	if len(group) > 1 && block.fullDiff != "" {
		block.SampleRoot = group[0].Name
	}
	if len(group) > maxNamesPerLabel {
		block.RootParagraphs = formatRootParagraphs(group)
	}
	return block
}

// formatRootParagraphs returns a paragraph for each subset of group that was selected for the same reasons.
func formatRootParagraphs(group rootGroup) []string {
	joinReasons := func(root *result.Root) string { return strings.Join(listReasons(root), "\n") }
	listedRoots := group[:min(len(group), maxNamesPerBlock)]
	var paragraphs []string
	for _, subset := range partitionBy(listedRoots, joinReasons) {
		names := formatNames(subset.listNames(), maxNamesPerBlock)
		reasons := joinFormatted(listReasons(subset[0]), maxReasonsPerParagraph, "; ", formatText)
		paragraphs = append(paragraphs, names+prefixNonEmpty(": ", reasons))
	}
	if omittedCount := len(group) - len(listedRoots); omittedCount > 0 {
		paragraphs = append(paragraphs, "And "+textutil.FormatCount(omittedCount, "more root")+".")
	}
	return paragraphs
}

// countDiffs returns the number of blocks that have a diff.
func countDiffs(blocks []detailsBlock) int {
	count := 0
	for _, block := range blocks {
		if block.fullDiff != "" {
			count++
		}
	}
	return count
}

// renderDetailsBlocks renders as many of the leading blocks as fit in maxBytes in total, and returns one string for
// each. Short blocks are rendered in full, and long blocks share the remaining bytes equally.
func renderDetailsBlocks(blocks []detailsBlock, maxBytes int) []string {
	sizes := measureIncludedBlocks(blocks, maxBytes)

	// Render the shortest blocks first, so that their unused share of the bytes goes to the longer blocks.
	indexesBySize := make([]int, len(sizes))
	for i := range indexesBySize {
		indexesBySize[i] = i
	}
	slices.SortStableFunc(indexesBySize, func(left, right int) int { return cmp.Compare(sizes[left], sizes[right]) })

	rendered := make([]string, len(sizes))
	remainingBytes := maxBytes
	for renderedCount, i := range indexesBySize {
		equalShare := remainingBytes / (len(sizes) - renderedCount)
		minimumShare := min(sizes[i], minBlockBytes, remainingBytes)
		rendered[i] = blocks[i].renderTruncated(max(equalShare, minimumShare))
		remainingBytes -= len(rendered[i])
	}
	if firstOmitted := slices.Index(rendered, ""); firstOmitted >= 0 {
		return rendered[:firstOmitted]
	}
	return rendered
}

// measureIncludedBlocks returns the rendered size, capped at maxBytes, of each block that can be included. It includes
// blocks in order, for as long as they would fit in maxBytes together if each were truncated to minBlockBytes.
func measureIncludedBlocks(blocks []detailsBlock, maxBytes int) []int {
	var sizes []int
	remainingBytes := maxBytes
	for _, block := range blocks {
		size := len(block.renderTruncated(maxBytes))
		remainingBytes -= min(size, minBlockBytes)
		if size == 0 || remainingBytes < 0 {
			break
		}
		sizes = append(sizes, size)
	}
	return sizes
}

// renderTruncated renders b in at most maxBytes, with as many lines of the diff as fit. It returns "" if b does not fit
// even without its diff.
func (b detailsBlock) renderTruncated(maxBytes int) string {
	// Drop the list of roots if it takes more than half of maxBytes and leaves no room for the whole diff.
	const markupAllowanceBytes = minBlockBytes / 2
	rootListBytes := len(strings.Join(b.RootParagraphs, "\n\n"))
	if rootListBytes > maxBytes/2 && rootListBytes+len(b.fullDiff)+markupAllowanceBytes > maxBytes {
		b.RootParagraphs = nil
	}
	// Shorten the diff by the excess until the rendered block fits.
	for maxDiffBytes := maxBytes; maxDiffBytes > 0; {
		b.Diff, b.OmittedLineCount = highlightDiff(b.fullDiff, maxDiffBytes)
		rendered := executeTemplate("details", b)
		excessBytes := len(rendered) - maxBytes
		if excessBytes <= 0 {
			return rendered
		}
		maxDiffBytes = len(b.Diff) - excessBytes
	}
	return ""
}
