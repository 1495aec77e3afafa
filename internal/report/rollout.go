package report

import (
	"fmt"

	"github.com/sluice-ci/sluice/ops/result"
)

// maxNamesPerRolloutItem is how many roots or call positions one list item shows.
const maxNamesPerRolloutItem = 20

// rolloutView is the data of the templates in rollout.md.tmpl.
type rolloutView struct {
	*result.Rollout
	Headline string
	// Wave is set only for the description of a wave's pull request.
	Wave *result.RolloutWave
	// Items lists the roots of Wave or, if that is nil, the waves of the rollout.
	Items                                bulletList
	RefusedList, UnchangedList, NoteList bulletList
	// limits is shared by all the lists.
	limits *displayLimits
}

func newRolloutView(rollout *result.Rollout, headline string) *rolloutView {
	limits := &displayLimits{}
	emptyList := bulletList{limits: limits}
	view := &rolloutView{
		Rollout: rollout, Headline: headline, limits: limits,
		Items: emptyList, RefusedList: emptyList, UnchangedList: emptyList, NoteList: emptyList,
	}
	for _, refused := range rollout.Refused {
		view.RefusedList.addItem(formatRootReason(refused.Root, refused.Reason))
	}
	for _, unchanged := range rollout.Unchanged {
		view.UnchangedList.addItem(formatRootReason(unchanged.Root, unchanged.Reason))
	}
	for _, note := range rollout.Notes {
		view.NoteList.addItem(formatText(note))
	}
	return view
}

func formatRootReason(rootName, reason string) string {
	return formatCode(rootName) + ": " + formatText(reason)
}

// RenderRolloutWave returns the Markdown description of the pull request of wave, in at most maxBytes bytes.
func RenderRolloutWave(rollout *result.Rollout, wave *result.RolloutWave, maxBytes int) string {
	headline := fmt.Sprintf("Wave %d of %d: %s", wave.Number, len(rollout.Waves), formatCode(rollout.DescribeUpgrade()))
	view := newRolloutView(rollout, headline)
	view.Wave = wave
	positionsByRoot := map[string][]string{}
	for _, call := range wave.Calls {
		for _, rootName := range call.Roots {
			positionsByRoot[rootName] = append(positionsByRoot[rootName], fmt.Sprintf("%s:%d", call.File, call.Line))
		}
	}
	for _, root := range wave.Roots {
		positions := formatNames(positionsByRoot[root.Name], maxNamesPerRolloutItem)
		view.Items.addItem(formatCode(root.Name) + ": " + positions)
	}
	markdown, _ := view.limits.renderToFit(maxBytes, "rollout-wave", view, headline)
	return markdown
}

// RenderRollout returns the progress of rollout as Markdown, in at most maxBytes bytes.
func RenderRollout(rollout *result.Rollout, maxBytes int) string {
	headline := fmt.Sprintf("Rollout %s: %s", formatCode(rollout.DescribeUpgrade()), rollout.Status)
	view := newRolloutView(rollout, headline)
	for _, wave := range rollout.Waves {
		waveLink := formatLink(fmt.Sprintf("Wave %d", wave.Number), wave.URL)
		rootNames := formatNames(wave.ListRootNames(), maxNamesPerRolloutItem)
		view.Items.addItem(fmt.Sprintf("%s, **%s**: %s", waveLink, wave.Stage, rootNames))
		for _, root := range wave.Roots {
			if root.Reason != "" {
				view.NoteList.addItem(formatRootReason(root.Name, root.Reason))
			}
		}
	}
	markdown, _ := view.limits.renderToFit(maxBytes, "rollout", view, headline)
	return markdown
}
