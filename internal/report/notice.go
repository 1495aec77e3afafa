package report

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/changeset"
	"github.com/sluice-ci/sluice/internal/textutil"
	"github.com/sluice-ci/sluice/ops/result"
)

// RenderNotice renders an approval request and its current state in at most maxBytes.
func RenderNotice(request result.Request, maxBytes int) string {
	view := newNoticeView(request, &displayLimits{})
	bodyWithoutBlocks, isComplete := view.limits.renderToFit(maxBytes, "notice", view, view.Headline)
	if !isComplete {
		return bodyWithoutBlocks
	}
	var blocks []detailsBlock
	for _, row := range view.rows {
		if len(row.roots) > maxNamesPerRow {
			blocks = append(blocks, newDetailsBlock(row.roots, row.roots.summarizeChanges()))
		}
	}
	view.DetailsBlocks = renderDetailsBlocks(blocks, maxBytes-len(bodyWithoutBlocks))
	return executeTemplate("notice", view)
}

// FormatNoticeTitle returns the plain-text title of the issue that holds the notice of request.
func FormatNoticeTitle(request result.Request) string {
	const maxOpNameBytes = 100
	// A zero-width space after "@" prevents a mention.
	opName := strings.ReplaceAll(truncateLine(request.Op, maxOpNameBytes), "@", "@\u200b")
	return fmt.Sprintf("Sluice %s: %s", opName, describeRequestState(request.State))
}

func describeRequestState(state result.RequestState) string {
	switch state {
	case result.RequestApproved:
		return "approved"
	case result.RequestApplied:
		return "applied"
	case result.RequestFailed:
		return "failed after approval"
	case result.RequestSuperseded:
		return "superseded"
	case result.RequestExpired:
		return "the request expired"
	default:
		return "waiting for approval"
	}
}

// noticeView is the data of the "notice" and "request" templates. The text in the embedded Request is not escaped.
type noticeView struct {
	result.Request
	rootTable

	Headline, StateDescription, DestroysTitle string
	Destroys, PlanChangeItems, NoteItems      bulletList
	// DetailsBlocks are the rendered <details> elements that list the roots of large groups.
	DetailsBlocks []string
}

func newNoticeView(request result.Request, limits *displayLimits) *noticeView {
	if request.Intent != "" {
		warning := fmt.Sprintf("This is not a regular apply (%s). Requested by %s.",
			request.Intent, cmp.Or(request.By, "an unknown user"))
		request.Description = strings.TrimSpace(warning + " " + request.Description)
	}
	var totalChanges changeset.Counts
	for _, root := range request.Roots {
		totalChanges = totalChanges.Add(root.Changes)
	}
	groups := groupRoots(convertRequestRoots(request.Roots))
	destroys := listRequestDestroys(groups)
	destroyCount := max(totalChanges.CountDestructive(), len(destroys))
	view := &noticeView{
		Request:          request,
		limits:           limits,
		Headline:         formatNoticeHeadline(request, totalChanges),
		StateDescription: describeRequestState(request.State),
		DestroysTitle:    textutil.FormatCount(destroyCount, "destructive change"),
		Destroys:         bulletList{destroys, limits},
		PlanChangeItems:  bulletList{formatTexts(request.PlanChanges), limits},
		NoteItems:        bulletList{formatTexts(request.Notes), limits},
	}
	for _, group := range groups {
		view.addGroup(group, "")
	}
	return view
}

func formatNoticeHeadline(request result.Request, totalChanges changeset.Counts) string {
	state := describeRequestState(request.State)
	capitalizedState := strings.ToUpper(state[:1]) + state[1:]
	rootCount := textutil.FormatCount(len(request.Roots), "root")
	headline := fmt.Sprintf("%s: wave %d, %s", capitalizedState, request.Wave, rootCount)
	if request.State == result.RequestWaiting {
		headline += ", " + totalChanges.String()
	}
	return headline
}

// convertRequestRoots converts requestRoots to the type that [groupRoots] accepts. In each returned root, Changes lists
// only the destructive changes, and only their Address is set.
func convertRequestRoots(requestRoots []result.RequestRoot) []result.Root {
	roots := make([]result.Root, len(requestRoots))
	for i, root := range requestRoots {
		roots[i] = result.Root{Name: root.Name, Counts: root.Changes, Unstable: root.Unstable, Note: root.Note}
		for _, address := range root.Destroys {
			roots[i].Changes = append(roots[i].Changes, changeset.Change{Address: address})
		}
	}
	return roots
}

// listRequestDestroys returns a Markdown item for each destructive change in groups. The roots in groups must come from
// [convertRequestRoots], which keeps only such changes.
func listRequestDestroys(groups []rootGroup) []string {
	itemsByGroup := make([][]string, len(groups))
	for i, group := range groups {
		for _, change := range group[0].Changes {
			itemsByGroup[i] = append(itemsByGroup[i], formatCode(change.Address)+" in "+group.formatLabel(formatCode))
		}
	}
	return interleaveLists(itemsByGroup)
}

// FormatCommand returns command as a one-line code block for the reader to copy.
func (v *noticeView) FormatCommand(command string) string {
	command = truncateLine(command, maxLineBytes)
	if v.Forge == forge.GitLab && strings.HasPrefix(command, "/") {
		command = " " + command // Indent the command, so that GitLab never runs it as a quick action.
	}
	return formatCodeBlock("", command+"\n")
}
