package result

import (
	"fmt"
	"strings"
	"time"
)

// Rollout is the progress of an upgrade of one module's pinned version, as one run found it.
type Rollout struct {
	Version int `json:"version"`
	// Module is the module's source address without its pin.
	Module string `json:"module"`
	// From lists the versions that are upgraded to To.
	From []string `json:"from"`
	To   string   `json:"to"`
	// ToCommit is the commit or digest of To, if it was given or had to be resolved.
	ToCommit string `json:"to_commit,omitempty"`
	// Base is the branch into which the waves merge, and Commit is its tip.
	Base   string        `json:"base"`
	Commit string        `json:"commit"`
	Status RolloutStatus `json:"status"`
	// Reason explains what the rollout waits for, or what stopped it and how to continue.
	Reason string         `json:"reason,omitempty"`
	Waves  []*RolloutWave `json:"waves"`
	// Refused lists the roots whose pins cannot be upgraded.
	Refused []RolloutExclusion `json:"refused"`
	// Unchanged lists the roots that are skipped or have no pin to upgrade.
	Unchanged []RolloutExclusion `json:"left"`
	// Calls lists every place that pins the module, whether or not it is upgraded.
	Calls []*ModuleCall `json:"calls"`
	Notes []string      `json:"notes,omitempty"`
}

// RolloutStatus is the overall state of a rollout.
type RolloutStatus string

// The statuses of a rollout.
const (
	// RolloutComplete means that every wave is merged and applied.
	RolloutComplete RolloutStatus = "complete"
	// RolloutMoved means that no pin is left to upgrade. The forge was not queried, so the applies are unknown.
	RolloutMoved RolloutStatus = "moved"
	// RolloutWouldOpen means that a dry run found a wave that is ready to open.
	RolloutWouldOpen RolloutStatus = "would-open"
	// RolloutOpened means that this run opened a wave's pull request.
	RolloutOpened RolloutStatus = "opened"
	// RolloutWaiting means that the rollout waits for a merge, an apply or the end of a soak period.
	RolloutWaiting RolloutStatus = "waiting"
	// RolloutStopped means that the rollout cannot continue until a person intervenes.
	RolloutStopped RolloutStatus = "stopped"
)

// GetRunStatus converts r.Status to the status of a run.
func (r *Rollout) GetRunStatus() Status {
	switch r.Status {
	case RolloutWaiting:
		return Gated
	case RolloutStopped:
		return Failed
	}
	return OK
}

// FindNextWave returns the wave that is ready to open, or nil.
func (r *Rollout) FindNextWave() *RolloutWave {
	for _, wave := range r.Waves {
		if wave.Stage == WaveNext {
			return wave
		}
	}
	return nil
}

// DescribeUpgrade returns the old and new versions as text, such as "pin v1.3.0 -> v1.4.0".
func (r *Rollout) DescribeUpgrade() string {
	return fmt.Sprintf("pin %s -> %s", strings.Join(r.From, ", "), r.To)
}

// ListUnusedCalls returns the module calls in r.Calls that no root uses, such as those in a module's examples.
func (r *Rollout) ListUnusedCalls() []*ModuleCall {
	var unused []*ModuleCall
	for _, call := range r.Calls {
		if len(call.Roots) == 0 {
			unused = append(unused, call)
		}
	}
	return unused
}

// RolloutExclusion is a root that calls the module but is in no wave.
type RolloutExclusion struct {
	Root   string `json:"root"`
	Reason string `json:"why"`
}

// RolloutWave is the set of roots that one pull request upgrades.
type RolloutWave struct {
	// Number starts at 1.
	Number int       `json:"number"`
	Canary bool      `json:"canary"`
	Stage  WaveStage `json:"status"`
	Branch string    `json:"branch"`
	// PullRequest is the pull request's number, or 0 until the wave is opened.
	PullRequest int        `json:"pull_request,omitempty"`
	URL         string     `json:"url,omitempty"`
	Roots       []WaveRoot `json:"roots"`
	// Files lists the files that the wave will change, relative to the top of the checkout, if its pull request is not
	// opened yet.
	Files []string `json:"files"`
	// Calls lists the calls in Files that the wave will upgrade.
	Calls []*ModuleCall `json:"-"`
}

// ListRootNames returns the names of w.Roots.
func (w *RolloutWave) ListRootNames() []string {
	names := make([]string, len(w.Roots))
	for i, root := range w.Roots {
		names[i] = root.Name
	}
	return names
}

// WaveStage is the state of one wave.
type WaveStage string

// The stages through which a wave passes, in order.
const (
	WaveNotOpened WaveStage = "not-opened"
	WaveNext      WaveStage = "next"
	WaveOpen      WaveStage = "open"
	WaveApplying  WaveStage = "applying"
	WaveSoaking   WaveStage = "soaking"
	WaveDone      WaveStage = "done"
)

// The stages that stop a rollout.
const (
	// WaveClosed means that the pull request was closed without a merge.
	WaveClosed WaveStage = "closed"
	// WaveFailed means that a root failed to plan or apply, or was reverted.
	WaveFailed WaveStage = "failed"
)

// WaveRoot is a root in a rollout wave. Its UpgradeProgress is zero until the wave has merged. In a wave that precedes
// the newest wave, UpgradeProgress is set only for a root that is reverted, skipped or removed.
type WaveRoot struct {
	Name string `json:"name"`
	UpgradeProgress
}

// UpgradeProgress is the state of one root after its wave has merged.
type UpgradeProgress struct {
	Outcome UpgradeOutcome `json:"status,omitempty"`
	// Reason explains why the root is waiting, failed or reverted.
	Reason    string    `json:"why,omitempty"`
	AppliedAt time.Time `json:"applied_at,omitzero"`
}

// UpgradeOutcome classifies an [UpgradeProgress].
type UpgradeOutcome string

// The outcomes of a root's upgrade.
const (
	UpgradeApplied  UpgradeOutcome = "applied"
	UpgradeWaiting  UpgradeOutcome = "waiting"
	UpgradeFailed   UpgradeOutcome = "failed"
	UpgradeReverted UpgradeOutcome = "reverted"
	UpgradeSkipped  UpgradeOutcome = "skipped"
	UpgradeRemoved  UpgradeOutcome = "removed"
)

// ModuleCall is one source position that pins the module: a module block, a Terragrunt source, or a pin file's entry.
type ModuleCall struct {
	// File is relative to the top of the checkout, with symbolic links resolved.
	File string `json:"file"`
	Line int    `json:"line"`
	// Name is the label of the module block. It is empty for a Terragrunt source and in a pin file.
	Name string `json:"name,omitempty"`
	// Pin is the pinned version. It is empty if the call has none, or if it cannot be evaluated.
	Pin   string   `json:"pin"`
	State PinState `json:"status"`
	// Reason explains [PinAtOther] and [PinRefused]. It completes a sentence that [ModuleCall.FormatPosition] starts.
	Reason string `json:"why,omitempty"`
	// Roots names every root that uses the call.
	Roots []string `json:"roots"`
}

// FormatPosition returns the file and line of c, followed by the name of its module block or by "the source".
func (c *ModuleCall) FormatPosition() string {
	if c.Name == "" {
		return fmt.Sprintf("%s:%d: the source", c.File, c.Line)
	}
	return fmt.Sprintf("%s:%d: module %q", c.File, c.Line, c.Name)
}

// PinState compares a call's pin with the versions of a rollout.
type PinState string

// The states of a pin.
const (
	// PinAtFrom is one of [Rollout.From].
	PinAtFrom PinState = "from"
	// PinAtTo is [Rollout.To].
	PinAtTo PinState = "to"
	// PinAtOther is any other exact version.
	PinAtOther PinState = "other"
	// PinRefused cannot be upgraded safely.
	PinRefused PinState = "refused"
)
