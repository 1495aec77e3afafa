package rollout

import (
	"fmt"
	"slices"

	"github.com/sluice-ci/sluice/ops/result"
	"github.com/sluice-ci/sluice/ops/spec"
)

// addOpenedWaves adds a wave to the rollout for each of p.input.PullRequests, and sets its stage from the state of the
// pull request. The roots of a wave that is not merged are added to p.isBlocked.
func (p *planner) addOpenedWaves() {
	for i, pullRequest := range p.input.PullRequests {
		isNewest := i == len(p.input.PullRequests)-1
		isMerged := pullRequest.MergeCommit != ""
		metadata := parseWaveMetadata(pullRequest.Body)
		rootNames := metadata.RootNames
		addToSet(p.isInOpenedWave, rootNames)
		// If the newest merged wave's list of roots is unreliable, add every upgraded root that is in no other wave.
		// The list is unreliable if it is empty, or if a listed root no longer exists and could have been renamed.
		if isNewest && isMerged && (len(rootNames) == 0 || slices.ContainsFunc(rootNames, p.isRootRemoved)) {
			rootNames = append(rootNames, p.listUnassignedUpgradedRoots()...)
			addToSet(p.isInOpenedWave, rootNames)
		}

		wave := p.appendWave(metadata.IsCanary, rootNames)
		wave.PullRequest, wave.URL = pullRequest.Number, pullRequest.URL
		switch {
		case isMerged:
			p.evaluateMergedWave(wave, metadata.From, isNewest)
		case pullRequest.Open:
			wave.Stage = result.WaveOpen
			addToSet(p.isBlocked, rootNames)
		default:
			wave.Stage = result.WaveClosed
			addToSet(p.isBlocked, rootNames)
		}
	}
}

func (p *planner) isRootRemoved(rootName string) bool {
	return p.input.RootSet.GetRoot(rootName) == nil
}

// listUnassignedUpgradedRoots returns the names of the roots that have the new version but are in no opened wave.
func (p *planner) listUnassignedUpgradedRoots() []string {
	var names []string
	for _, root := range p.input.RootSet.Roots {
		if !p.isInOpenedWave[root.Name] && p.hasUpgradedCall(root) {
			names = append(names, root.Name)
		}
	}
	return names
}

// evaluateMergedWave sets the stage of wave and the progress of its roots. oldVersions are the versions that the wave
// upgraded from. Every wave is checked for reverted pins, but applies are checked only if isNewest is true, because an
// earlier wave was done when the next wave was opened.
func (p *planner) evaluateMergedWave(wave *result.RolloutWave, oldVersions []string, isNewest bool) {
	for i := range wave.Roots {
		root := &wave.Roots[i]
		revertedCall := p.findRevertedCall(root.Name, oldVersions)
		switch {
		case p.isRootRemoved(root.Name):
			root.Outcome = result.UpgradeRemoved
		case spec.Match(p.target.Skip, root.Name):
			root.Outcome = result.UpgradeSkipped
		case revertedCall != nil:
			root.Outcome = result.UpgradeReverted
			root.Reason = fmt.Sprintf("%s is pinned to the old version %s, although the wave was merged",
				revertedCall.FormatPosition(), p.target.findOldVersion(revertedCall))
			p.isBlocked[root.Name] = true
		case isNewest:
			root.UpgradeProgress = p.input.GetProgress(p.input.RootSet.GetRoot(root.Name))
		}
	}
	switch {
	case len(listRootsWithOutcome(wave, result.UpgradeFailed, result.UpgradeReverted)) > 0:
		wave.Stage = result.WaveFailed
	case len(listRootsWithOutcome(wave, result.UpgradeWaiting)) > 0:
		wave.Stage = result.WaveApplying
	default:
		wave.Stage = result.WaveDone
	}
}

// findRevertedCall returns the first module call of the root rootName that is pinned to one of oldVersions, or nil if
// there is none.
func (p *planner) findRevertedCall(rootName string, oldVersions []string) *Call {
	for _, call := range p.callsByRoot[rootName] {
		if call.State == result.PinAtFrom && slices.Contains(oldVersions, p.target.findOldVersion(call)) {
			return call
		}
	}
	return nil
}

// listRootsWithOutcome returns the names of the roots of wave that have one of outcomes.
func listRootsWithOutcome(wave *result.RolloutWave, outcomes ...result.UpgradeOutcome) []string {
	var names []string
	for _, root := range wave.Roots {
		if slices.Contains(outcomes, root.Outcome) {
			names = append(names, root.Name)
		}
	}
	return names
}

func newSet[T comparable](elements []T) map[T]bool {
	set := make(map[T]bool, len(elements))
	addToSet(set, elements)
	return set
}

func addToSet[T comparable](set map[T]bool, elements []T) {
	for _, element := range elements {
		set[element] = true
	}
}
