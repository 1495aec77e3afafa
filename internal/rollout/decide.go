package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/roots"
	"github.com/sluice-ci/sluice/ops/result"
)

// Input holds everything on which [Target.DecideNextStep] depends.
type Input struct {
	// RootSet and Calls are read from the tip of the base branch.
	RootSet *roots.Set
	Calls   []*Call
	// Scope holds the roots that the rollout may upgrade.
	Scope map[*roots.Root]bool
	// Order is nil unless the waves come from a file.
	Order *WaveOrder
	// PullRequests holds the pull requests of waves 1, 2 and so on. All except the last are merged.
	PullRequests []forge.PullRequestDetails
	// IsOffline means that the forge was not queried, so PullRequests is unknown.
	IsOffline bool
	// IsCommitResolved means that the target's ToCommit was resolved from its tag, and not given by the user. The tag
	// could have been changed to another commit since the previous wave.
	IsCommitResolved bool
	// GetProgress is called for the roots of the last element of PullRequests, if that is merged.
	GetProgress ProgressFunc
	Now         time.Time
}

// planner holds the state of one call of [Target.DecideNextStep].
type planner struct {
	target  Target
	input   Input
	rollout *result.Rollout
	// callsByRoot holds the calls of the target's module that each root uses. It is keyed by root name, as are the
	// other maps.
	callsByRoot map[string][]*Call
	// isInOpenedWave holds the roots of the waves that have a pull request.
	isInOpenedWave map[string]bool
	// isBlocked holds the roots that no new wave may include: their pull request is not merged, or was reverted.
	isBlocked map[string]bool
}

// DecideNextStep returns the state of the rollout, in which at most one wave has the stage [result.WaveNext]. It sets
// the State and Reason of input.Calls. An invalid canary or dependency is reported as a [spec.Problems].
func (t Target) DecideNextStep(input Input) (*result.Rollout, error) {
	if _, err := input.RootSet.MatchRoots(t.Skip); err != nil {
		return nil, fmt.Errorf("selecting the roots to skip: %w", err)
	}
	planner := newPlanner(t, input)
	planner.addOpenedWaves()
	if err := planner.addFutureWaves(); err != nil {
		return nil, err
	}
	planner.rollout.Status, planner.rollout.Reason = planner.decideStatus()
	return planner.rollout, nil
}

// newPlanner returns a planner whose rollout has no waves yet. It sets the State and Reason of each of input.Calls.
func newPlanner(target Target, input Input) *planner {
	rollout := &result.Rollout{
		Version: result.Version,
		Module:  target.module.String(), From: target.From, To: target.To, ToCommit: target.ToCommit,
		Waves: []*result.RolloutWave{}, Refused: []result.RolloutExclusion{}, Unchanged: []result.RolloutExclusion{},
	}
	callsByRoot := map[string][]*Call{}
	for _, call := range input.Calls {
		call.State, call.Reason = target.classifyCall(call)
		rollout.Calls = append(rollout.Calls, &call.ModuleCall)
		for _, rootName := range call.Roots {
			callsByRoot[rootName] = append(callsByRoot[rootName], call)
		}
	}
	return &planner{
		target: target, input: input, rollout: rollout, callsByRoot: callsByRoot,
		isInOpenedWave: map[string]bool{}, isBlocked: map[string]bool{},
	}
}

// appendWave adds the next wave to the rollout, with the stage [result.WaveNotOpened].
func (p *planner) appendWave(isCanary bool, rootNames []string) *result.RolloutWave {
	number := len(p.rollout.Waves) + 1
	wave := &result.RolloutWave{
		Number: number, Canary: isCanary, Stage: result.WaveNotOpened, Branch: p.target.FormatBranchName(number),
		Roots: []result.WaveRoot{}, Files: []string{},
	}
	for _, name := range sortUniqueNonNil(rootNames) {
		wave.Roots = append(wave.Roots, result.WaveRoot{Name: name})
	}
	p.rollout.Waves = append(p.rollout.Waves, wave)
	return wave
}

// findCall returns the first module call of the root rootName whose pin is in state, or nil if there is none.
func (p *planner) findCall(rootName string, state result.PinState) *Call {
	for _, call := range p.callsByRoot[rootName] {
		if call.State == state {
			return call
		}
	}
	return nil
}

func (p *planner) hasUpgradedCall(root *roots.Root) bool {
	return p.findCall(root.Name, result.PinAtTo) != nil
}

// decideStatus returns the rollout's status and its reason, which depend on the first wave that is not done. If that
// wave is ready to be opened, decideStatus sets its stage to [result.WaveNext].
func (p *planner) decideStatus() (status result.RolloutStatus, reason string) {
	waves := p.rollout.Waves
	index := slices.IndexFunc(waves, func(wave *result.RolloutWave) bool { return wave.Stage != result.WaveDone })
	if index < 0 {
		return p.decideFinalStatus()
	}
	wave := waves[index]
	switch wave.Stage {
	case result.WaveOpen:
		return result.RolloutWaiting, describeAwaitedMerge(wave)
	case result.WaveApplying:
		return result.RolloutWaiting, fmt.Sprintf("wave %d is merged, and waits for the apply of %s",
			wave.Number, joinNames(listRootsWithOutcome(wave, result.UpgradeWaiting)))
	case result.WaveClosed:
		return result.RolloutStopped, fmt.Sprintf("pull request %d of wave %d was closed without a merge; "+
			"reopen it, or run sluice rollout with --reopen for a new one", wave.PullRequest, wave.Number)
	case result.WaveFailed:
		return result.RolloutStopped, describeFailedWave(wave)
	}
	if index > 0 {
		if status, reason := p.checkPreviousWave(waves[index-1]); status != "" {
			return status, reason
		}
	}
	wave.Stage = result.WaveNext
	return result.RolloutWouldOpen, ""
}

// checkPreviousWave checks whether the wave after previous may be opened, and returns an empty status if so. previous
// must be done.
//
// The status is stopped if the target's tag now points to a different commit than previous used. It is waiting during
// the soak period, which is the delay p.target.Soak after the last apply of previous. In that case the stage of
// previous is set to [result.WaveSoaking].
func (p *planner) checkPreviousWave(previous *result.RolloutWave) (status result.RolloutStatus, reason string) {
	previousCommit := parseWaveMetadata(p.input.PullRequests[previous.Number-1].Body).ToCommit
	if p.input.IsCommitResolved && previousCommit != "" && previousCommit != p.target.ToCommit {
		return result.RolloutStopped, fmt.Sprintf("the target version resolves to another commit: "+
			"version %s was commit %s in wave %d, and is now %s; choose one of the commits with --to-commit",
			p.target.To, previousCommit, previous.Number, p.target.ToCommit)
	}
	var lastApply time.Time
	for _, root := range previous.Roots {
		if root.AppliedAt.After(lastApply) {
			lastApply = root.AppliedAt
		}
	}
	if soakEnd := lastApply.Add(p.target.Soak); p.input.Now.Before(soakEnd) {
		previous.Stage = result.WaveSoaking
		return result.RolloutWaiting, fmt.Sprintf("wave %d is applied; "+
			"the next wave waits until the soak period ends at %s",
			previous.Number, soakEnd.UTC().Format(time.DateTime+" MST"))
	}
	return "", ""
}

// decideFinalStatus returns the rollout's status and its reason when every wave is done, or there are no waves. If
// there are no waves and no root is at the new version, the status is stopped, not complete.
func (p *planner) decideFinalStatus() (status result.RolloutStatus, reason string) {
	hasUpgradedRoot := slices.ContainsFunc(p.input.RootSet.Roots, func(root *roots.Root) bool {
		return p.input.Scope[root] && p.hasUpgradedCall(root)
	})
	switch {
	case len(p.input.PullRequests) > 0 || hasUpgradedRoot && !p.input.IsOffline:
		return result.RolloutComplete, ""
	case hasUpgradedRoot:
		return result.RolloutMoved, "no pin is left to upgrade; set SLUICE_TOKEN to verify the apply of the last wave"
	case len(p.rollout.Refused) > 0:
		return result.RolloutStopped, "no root can be upgraded; fix the refused roots"
	}
	var versions []string
	for _, call := range p.input.Calls {
		versions = append(versions, cmp.Or(call.commentVersion, call.Pin, "no version"))
	}
	return result.RolloutStopped, fmt.Sprintf("no root to upgrade is at %s; "+
		"the versions of the module that are in use are %s; "+
		"correct the versions in --from",
		joinNames(p.target.From), joinNames(sortUniqueNonNil(versions)))
}

func describeAwaitedMerge(wave *result.RolloutWave) string {
	return fmt.Sprintf("wave %d waits for the merge of pull request %d", wave.Number, wave.PullRequest)
}

func describeFailedWave(wave *result.RolloutWave) string {
	if reverted := listRootsWithOutcome(wave, result.UpgradeReverted); len(reverted) > 0 {
		return fmt.Sprintf("wave %d was reverted in %s; change those roots' pins manually, or continue with --skip",
			wave.Number, joinNames(reverted))
	}
	return fmt.Sprintf("wave %d failed in %s; fix the cause and apply again, or continue with --skip",
		wave.Number, joinNames(listRootsWithOutcome(wave, result.UpgradeFailed)))
}
