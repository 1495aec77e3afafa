package rollout

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/internal/dag"
	"github.com/sluice-ci/sluice/internal/roots"
	"github.com/sluice-ci/sluice/ops/result"
	"github.com/sluice-ci/sluice/ops/spec"
)

// layer is a set of roots that may be upgraded at the same time. It becomes one wave, or several if it is larger than
// the target's MaxWaveSize.
type layer struct {
	isCanary  bool
	rootNames []string
}

// addFutureWaves assigns the roots that still have a pin to upgrade to waves, after the waves that were opened.
func (p *planner) addFutureWaves() error {
	isPending := p.selectPendingRoots()
	layers, err := p.groupIntoLayers(isPending)
	if err != nil {
		return err
	}
	// layerNumbers maps the name of each pending root to the number of its layer, starting at 1.
	layerNumbers := map[string]int{}
	for i := range layers {
		layers[i].rootNames = slices.DeleteFunc(layers[i].rootNames, func(name string) bool { return !isPending[name] })
		for _, name := range layers[i].rootNames {
			layerNumbers[name] = i + 1
		}
	}
	isGrouped := map[string]bool{}
	for _, layer := range layers {
		p.splitLayerIntoWaves(layer, layerNumbers, isGrouped)
	}

	compareRoots := func(left, right result.RolloutExclusion) int { return strings.Compare(left.Root, right.Root) }
	slices.SortStableFunc(p.rollout.Refused, compareRoots)
	slices.SortStableFunc(p.rollout.Unchanged, compareRoots)
	return p.validateCanaries()
}

// selectPendingRoots returns the set of the names of the pending roots, which are the roots in scope that have a pin to
// upgrade. It adds the other roots that call the module to p.rollout.Refused or p.rollout.Unchanged.
func (p *planner) selectPendingRoots() map[string]bool {
	isPending := map[string]bool{}
	var unreadableRoots []string
	for _, root := range p.input.RootSet.Roots {
		switch {
		case !p.input.Scope[root] || p.isBlocked[root.Name]:
		case len(p.callsByRoot[root.Name]) > 0:
			isPending[root.Name] = p.classifyCaller(root)
		case root.Err != nil:
			unreadableRoots = append(unreadableRoots, root.Name)
		}
	}
	if len(unreadableRoots) > 0 {
		p.rollout.Notes = append(p.rollout.Notes, fmt.Sprintf(
			`These roots cannot be read in full, and may call the module too: %s. See "sluice lint".`,
			joinNames(unreadableRoots)))
	}
	return isPending
}

// classifyCaller reports whether root, which calls the target's module, has a pin that the rollout can upgrade. If not,
// it adds root with the reason to p.rollout.Refused or p.rollout.Unchanged.
func (p *planner) classifyCaller(root *roots.Root) (isPending bool) {
	hasOldVersion := p.findCall(root.Name, result.PinAtFrom) != nil
	otherVersionCall := p.findCall(root.Name, result.PinAtOther)
	switch {
	case spec.Match(p.target.Skip, root.Name):
		p.addUnchangedRoot(root.Name, "the root is skipped")
	case root.Exclusion.Apply != "":
		p.addUnchangedRoot(root.Name, root.Exclusion.Apply)
	case root.Err != nil:
		p.addRefusedRoot(root.Name, "the root cannot be read: "+root.Err.Error())
	case p.findCall(root.Name, result.PinRefused) != nil:
		for _, call := range p.callsByRoot[root.Name] {
			if call.State == result.PinRefused {
				p.addRefusedRoot(root.Name, call.FormatPosition()+" "+call.Reason)
			}
		}
	case !hasOldVersion && otherVersionCall != nil:
		p.addUnchangedRoot(root.Name, otherVersionCall.FormatPosition()+" "+otherVersionCall.Reason)
	case !hasOldVersion:
		p.addUnchangedRoot(root.Name, "the root is already at "+p.target.To)
	case p.input.Order != nil && !p.input.Order.hasDirectory(root.Dir):
		p.addRefusedRoot(root.Name,
			fmt.Sprintf("the --waves-from file does not list %s; add it, or correct --waves-prefix", root.Dir))
	default:
		return true
	}
	return false
}

func (p *planner) addRefusedRoot(rootName, reason string) {
	p.rollout.Refused = append(p.rollout.Refused, result.RolloutExclusion{Root: rootName, Reason: reason})
}

// addUnchangedRoot adds the root rootName with reason to p.rollout.Unchanged. It skips a root of an opened wave,
// because that root is reported with its wave.
func (p *planner) addUnchangedRoot(rootName, reason string) {
	if !p.isInOpenedWave[rootName] {
		p.rollout.Unchanged = append(p.rollout.Unchanged, result.RolloutExclusion{Root: rootName, Reason: reason})
	}
}

// groupIntoLayers returns the layers in which the roots in isPending are upgraded: the canaries, followed by the other
// roots in dependency order. If the waves come from a file, that file defines the layers instead.
//
// The layers also include the roots of the opened waves, so that the remaining roots keep their layers after a wave is
// merged.
func (p *planner) groupIntoLayers(isPending map[string]bool) ([]layer, error) {
	if p.input.Order != nil {
		return p.input.Order.groupIntoLayers(p.input.RootSet.Roots), nil
	}
	rootSet, err := p.input.RootSet.CloneWithDependencies(p.target.DependsOn)
	if err != nil {
		return nil, newProblem("adding the dependencies of --depends-on: %v", err)
	}
	canaries := layer{isCanary: true}
	var otherRoots []*roots.Root
	for _, root := range rootSet.Roots {
		switch {
		case !isPending[root.Name] && !p.isInOpenedWave[root.Name]:
		case p.isCanary(root.Name):
			canaries.rootNames = append(canaries.rootNames, root.Name)
		default:
			otherRoots = append(otherRoots, root)
		}
	}
	if err := validateCanaryDependencies(rootSet.Roots, newSet(canaries.rootNames), isPending); err != nil {
		return nil, err
	}

	layers := []layer{canaries}
	for _, independentRoots := range roots.GroupIntoWaves(otherRoots) {
		var next layer
		for _, root := range independentRoots {
			next.rootNames = append(next.rootNames, root.Name)
		}
		layers = append(layers, next)
	}
	return layers, nil
}

// isCanary reports whether the root rootName is a canary. It matches rootName against the target's canary patterns or,
// if the target has none, uses the root's setting in sluice.yml.
func (p *planner) isCanary(rootName string) bool {
	if len(p.target.Canaries) > 0 {
		return spec.Match(p.target.Canaries, rootName)
	}
	return p.input.RootSet.GetRoot(rootName).IsCanary
}

// validateCanaryDependencies returns an error if a pending canary depends, at any distance, on a pending root that is
// not a canary. sortedRoots must be in dependency order.
func validateCanaryDependencies(sortedRoots []*roots.Root, isCanary, isPending map[string]bool) error {
	// blockers maps a root's name to one of its transitive dependencies that is pending and not a canary.
	blockers := map[string]string{}
	for _, root := range sortedRoots {
		for _, dependency := range root.DependsOn {
			if isPending[dependency] && !isCanary[dependency] {
				blockers[root.Name] = dependency
			} else if blockers[root.Name] == "" {
				blockers[root.Name] = blockers[dependency]
			}
		}
		if isCanary[root.Name] && isPending[root.Name] && blockers[root.Name] != "" {
			return newProblem("canary %q depends on %q, which is not a canary and must be upgraded first; "+
				"make both canaries, or neither", root.Name, blockers[root.Name])
		}
	}
	return nil
}

// splitLayerIntoWaves divides the roots of layer into waves of at most the target's MaxWaveSize, and appends those to
// the rollout. Roots that share a pin are put in one wave, or are refused if that is impossible.
//
// layerNumbers maps each pending root to its layer. isGrouped holds the roots that are already in a wave or refused.
// The function skips those roots, and adds each root that it processes to isGrouped.
func (p *planner) splitLayerIntoWaves(layer layer, layerNumbers map[string]int, isGrouped map[string]bool) {
	var waveRoots []string
	for _, name := range layer.rootNames {
		if isGrouped[name] {
			continue
		}
		group := p.listRootsSharingPins(name)
		addToSet(isGrouped, group)
		if p.refuseConflictingGroup(group, layerNumbers) {
			continue
		}
		if p.exceedsMaxWaveSize(len(waveRoots) + len(group)) {
			p.appendFutureWave(layer.isCanary, waveRoots)
			waveRoots = nil
		}
		waveRoots = append(waveRoots, group...)
	}
	if len(waveRoots) > 0 {
		p.appendFutureWave(layer.isCanary, waveRoots)
	}
}

func (p *planner) exceedsMaxWaveSize(rootCount int) bool {
	return p.target.MaxWaveSize > 0 && rootCount > p.target.MaxWaveSize
}

// listRootsSharingPins returns rootName, followed by every root that must be upgraded with it because they share a pin,
// directly or through other roots.
func (p *planner) listRootsSharingPins(rootName string) []string {
	// Visit the roots of each call only once, so that the search stays linear when many roots share a call.
	isExpanded := map[*Call]bool{}
	return dag.ListReachable([]string{rootName}, func(name string) []string {
		var neighbors []string
		for _, call := range p.callsByRoot[name] {
			if call.State == result.PinAtFrom && !isExpanded[call] {
				isExpanded[call] = true
				neighbors = append(neighbors, call.Roots...)
			}
		}
		return neighbors
	})
}

// refuseConflictingGroup checks whether the roots in group, which share pins, can be upgraded in one wave. They cannot
// if one is not pending, if they are in different layers, or if they exceed the maximum wave size. If they cannot, the
// function adds the group's pending roots to p.rollout.Refused, and returns true. layerNumbers maps each pending root
// to its layer, and gives 0 for any other root.
func (p *planner) refuseConflictingGroup(group []string, layerNumbers map[string]int) (isRefused bool) {
	first := group[0]
	unassignedIndex := slices.IndexFunc(group, func(name string) bool { return layerNumbers[name] == 0 })
	otherLayerIndex := slices.IndexFunc(group, func(name string) bool {
		return layerNumbers[name] != layerNumbers[first]
	})
	if otherLayerIndex < 0 && !p.exceedsMaxWaveSize(len(group)) {
		return false
	}
	for _, name := range group {
		var conflict string
		switch {
		case layerNumbers[name] == 0:
			continue
		case unassignedIndex >= 0:
			conflict = group[unassignedIndex] + ", which is in no wave"
		case otherLayerIndex < 0:
			conflict = fmt.Sprintf("%d roots, which is more than a wave may hold", len(group))
		case layerNumbers[name] == layerNumbers[first]:
			conflict = group[otherLayerIndex] + ", which is in another wave"
		default:
			conflict = first + ", which is in another wave"
		}
		calls := p.callsByRoot[name]
		sharedCall := calls[slices.IndexFunc(calls, func(call *Call) bool {
			return call.State == result.PinAtFrom && len(call.Roots) > 1
		})]
		p.addRefusedRoot(name, fmt.Sprintf("%s is shared, and editing it would upgrade %s; "+
			"give each root its own pin, or put the roots in one wave", sharedCall.FormatPosition(), conflict))
	}
	return true
}

// appendFutureWave adds a wave of rootNames, with the calls and files that it will edit.
func (p *planner) appendFutureWave(isCanary bool, rootNames []string) {
	wave := p.appendWave(isCanary, rootNames)
	isAdded := map[*Call]bool{}
	for _, root := range wave.Roots {
		for _, call := range p.callsByRoot[root.Name] {
			if call.State == result.PinAtFrom && !isAdded[call] {
				isAdded[call] = true
				wave.Calls = append(wave.Calls, &call.ModuleCall)
				wave.Files = append(wave.Files, call.File)
			}
		}
	}
	wave.Files = sortUniqueNonNil(wave.Files)
}

// validateCanaries returns an error if one of the target's canary patterns has no effect, because none of the roots
// that it matches is in a wave or already upgraded. Without this check, the other roots would be upgraded with no
// canary before them.
func (p *planner) validateCanaries() error {
	var waveRootNames []string
	for _, wave := range p.rollout.Waves {
		waveRootNames = append(waveRootNames, wave.ListRootNames()...)
	}
	for _, pattern := range p.target.Canaries {
		canaries, err := p.input.RootSet.MatchRoots([]string{pattern})
		if err != nil {
			return fmt.Errorf("selecting the canaries: %w", err)
		}
		matchesPattern := func(name string) bool { return spec.Match([]string{pattern}, name) }
		if slices.ContainsFunc(waveRootNames, matchesPattern) || slices.ContainsFunc(canaries, p.hasUpgradedCall) {
			continue
		}
		reason := "the root does not call the module, or is not among the rollout's roots"
		for _, excluded := range slices.Concat(p.rollout.Refused, p.rollout.Unchanged) {
			if matchesPattern(excluded.Root) {
				reason = excluded.Reason
				break
			}
		}
		return newProblem("canary %q has no pin to upgrade: %s", pattern, reason)
	}
	return nil
}
