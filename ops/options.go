package ops

import (
	"cmp"
	"os"
	"slices"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/preview"
	"github.com/sluice-ci/sluice/internal/usage"
	"github.com/sluice-ci/sluice/ops/spec"
)

// RunOptions select the roots of a run, and set its parallelism and its shard.
type RunOptions struct {
	// Base limits a plan to the roots affected since this ref. Default: in a pull request's job, its base branch.
	Base string
	// Roots lists the names or globs of the roots to run. An apply plans these roots whether or not they are out of
	// date.
	Roots []string
	// Parallel is the number of roots to work on at once. Default: derived from the cores and the memory.
	Parallel int
	// Shard is this job's part of a plan or a watch.
	Shard Shard
}

// Shard is one job's part of a plan or a watch. The zero Shard covers all roots.
type Shard struct {
	// Index counts from 1 to Count.
	Index, Count int
	// Dir is the directory to which the shard writes its redacted report, for [Project.JoinShards] to read. If Dir is
	// empty, no file is written.
	Dir string
}

func (o RunOptions) isSharded() bool { return o.Shard != Shard{} }

// isPartial reports whether the options leave out some of the Op's roots.
func (o RunOptions) isPartial() bool { return len(o.Roots) > 0 || o.Base != "" }

func (o RunOptions) toPreviewOptions() preview.Options {
	return preview.Options{Base: o.Base, Patterns: o.Roots, Shard: preview.Shard(o.Shard)}
}

// validateFor returns a usage error if o has an option that op would ignore, or if op cannot run for event.
func (o RunOptions) validateFor(op spec.Op, event forge.Event) error {
	return cmp.Or(o.validateKind(op), o.validateShard(op), validateEvent(op, event))
}

// validateKind returns a usage error if o.Parallel is negative, or if o or SLUICE_ROOTS sets an option that the kind of
// op does not support.
func (o RunOptions) validateKind(op spec.Op) error {
	switch {
	case o.Parallel < 0:
		return usage.Errorf("--parallel is negative; it must be at least 1")
	case op.Kind == spec.Steps && (o.isPartial() || o.isSharded()):
		return usage.Errorf("the Op %s sets the roots in each step, and takes no --root, --base or --shard; "+
			"remove those flags", op.Name)
	case op.Kind == spec.Audit && (o.isPartial() || o.isSharded()):
		return usage.Errorf("an audit covers the whole ledger, and takes no --root, --base or --shard; " +
			"remove those flags")
	case op.Kind == spec.Rollout && (o.Base != "" || o.isSharded()):
		return usage.Errorf("a rollout takes no --base and no --shard; remove those flags")
	case o.Parallel > 0 && slices.Contains([]spec.Kind{spec.Steps, spec.Rollout, spec.Audit}, op.Kind):
		return usage.Errorf("the Op %s is of kind %s, which takes no --parallel; remove the flag", op.Name, op.Kind)
	case op.IsGated() && op.Kind != spec.Destroy && os.Getenv("SLUICE_ROOTS") != "":
		return usage.Errorf("SLUICE_ROOTS limits only a destroy, and the Op %s is of kind %s; unset it, and use --root",
			op.Name, op.Kind)
	case op.IsGated() && o.Base != "":
		return usage.Errorf("an apply takes no --base: it applies the roots that the ledger shows as out of date; " +
			"remove the flag")
	}
	return nil
}

// validateShard returns a usage error if o.Shard is incomplete or out of range, or does not fit the settings of op.
func (o RunOptions) validateShard(op spec.Op) error {
	switch shard := o.Shard; {
	case !o.isSharded():
		return nil
	case shard.Dir != "" && shard.Count == 0:
		return usage.Errorf("--parts is the directory for a shard's result; add --shard I/N, or remove --parts")
	case op.Shards > 0 && shard.Dir != "" && shard.Count != op.Shards:
		return usage.Errorf(
			"--shard I/N has N = %d, but the report job joins %d parts, one for each shard; "+
				"set N to the value of ops.%s.shards",
			shard.Count, op.Shards, op.Name)
	case op.IsGated():
		return usage.Errorf("an apply cannot be sharded; give several Ops disjoint roots instead")
	case shard.Index < 1 || shard.Index > shard.Count:
		return usage.Errorf("--shard is out of range; it takes I/N, with I from 1 to N")
	}
	return nil
}

// validateEvent returns a usage error if op applies changes and event is a pull request, or if op publishes a comment
// and the CI job has no pull request.
func validateEvent(op spec.Op, event forge.Event) error {
	hasPullRequest := event.Trigger == forge.OnPullRequest || event.Trigger == forge.OnMergeQueue
	switch {
	case op.IsGated() && event.BaseBranch != "":
		return usage.Errorf("the Op %s changes infrastructure, so it never runs for a pull request; "+
			"run an Op of kind plan in this job instead", op.Name)
	case op.Finding == spec.FindingComment && event.InCI() && !hasPullRequest:
		return usage.Errorf("ops.%s has finding: comment, but this job has no pull request to comment on; "+
			"use finding: report or issue", op.Name)
	}
	return nil
}
