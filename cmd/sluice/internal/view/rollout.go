package view

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/sluice-ci/sluice/ops/result"
)

// PrintRollout prints each wave, the roots and module calls that are in no wave, and the reason for the status.
func PrintRollout(output io.Writer, rollout *result.Rollout) {
	printLine(output, "%s %s on %s: %s", rollout.Module, rollout.DescribeUpgrade(), rollout.Base, rollout.Status)
	for _, wave := range rollout.Waves {
		printRolloutWave(output, wave)
	}
	printSection(output, "refused, and in no wave:", formatExclusions(rollout.Refused))
	printSection(output, "unchanged:", formatExclusions(rollout.Unchanged))
	var unusedCalls []string
	for _, call := range rollout.ListUnusedCalls() {
		unusedCalls = append(unusedCalls, call.FormatPosition()+" "+cmp.Or(call.Reason, "is at "+call.Pin))
	}
	printSection(output, "used by no root, and not upgraded:", unusedCalls)
	printModuleCallCounts(output, rollout)
	printLines(output, rollout.Notes...)
	if reason := rollout.Reason; reason != "" {
		printLine(output, "%s.", strings.ToUpper(reason[:1])+reason[1:])
	}
}

// printModuleCallCounts prints how many module calls of rollout are pinned to an old version, to the new version or to
// another version, and how many the rollout refused to edit.
func printModuleCallCounts(output io.Writer, rollout *result.Rollout) {
	counts := map[result.PinState]int{}
	for _, call := range rollout.Calls {
		counts[call.State]++
	}
	printLine(output, "  calls: %d at %s, %d at %s, %d at another version, %d refused",
		counts[result.PinAtFrom], strings.Join(rollout.From, " or "),
		counts[result.PinAtTo], rollout.To,
		counts[result.PinAtOther], counts[result.PinRefused])
}

// printRolloutWave prints the stage and the roots of wave, the files that it edits, and the outcome of each root that
// was not applied.
func printRolloutWave(output io.Writer, wave *result.RolloutWave) {
	name := fmt.Sprintf("wave %d", wave.Number)
	if wave.Canary {
		name += " (canaries)"
	}
	printLine(output, "  %s: %s", name, describeWaveStage(wave))
	if len(wave.Roots) > 0 {
		printLine(output, "    roots: %s", strings.Join(wave.ListRootNames(), ", "))
	}
	if wave.Stage != result.WaveNotOpened && len(wave.Files) > 0 {
		printLine(output, "    files: %s", strings.Join(wave.Files, ", "))
	}
	for _, root := range wave.Roots {
		if root.Outcome != "" && root.Outcome != result.UpgradeApplied {
			line := fmt.Sprintf("    %s: %s: %s", root.Name, root.Outcome, root.Reason)
			printLines(output, strings.TrimSuffix(line, ": "))
		}
	}
}

// describeWaveStage returns the stage of wave as text, with the URL of the wave's pull request if one was opened.
func describeWaveStage(wave *result.RolloutWave) string {
	switch wave.Stage {
	case result.WaveNext:
		return "next; would open its pull request"
	case result.WaveNotOpened:
		return "not opened"
	default:
		return fmt.Sprintf("%s; %s", wave.Stage, wave.URL)
	}
}

func formatExclusions(exclusions []result.RolloutExclusion) []string {
	lines := make([]string, len(exclusions))
	for i, exclusion := range exclusions {
		lines[i] = exclusion.Root + ": " + exclusion.Reason
	}
	return lines
}
