package rootstatus

import "github.com/sluice-ci/sluice/internal/roots"

// ClassifyDifference classifies the changes in a watch's plan of root. isDrift is true if they are drift, and false if
// they are a change that has not been applied yet. note explains the result in the report, and may be empty. hasDrift
// is whether the engine found that a resource in the plan was changed outside the engine.
func ClassifyDifference(root *roots.Root, status Status, hasDrift bool) (isDrift bool, note string) {
	isExplainedByDrift := status.IsUnverified && hasDrift
	if status.IsOutOfDate() && !isExplainedByDrift {
		return false, "The root is out of date: " + status.Reason + "."
	}
	if !root.IsVolatile() {
		return true, ""
	}
	if root.HasMovingSource() && !hasDrift {
		return false, "The root is out of date: no resource changed outside the engine, " +
			"and a module's source is not pinned."
	}
	return true, "The difference may also come from an input that Sluice cannot track: " +
		root.VolatileInputs()[0].String() + "."
}
