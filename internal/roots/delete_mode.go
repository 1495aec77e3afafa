package roots

import "github.com/sluice-ci/sluice/ops/spec"

// checkDeleteMode records a problem if the delete setting of draft would protect no resource. That is the case for
// "never" on a root that is not live, and for "gated" on a root that an Op applies without a gate.
func (b *builder) checkDeleteMode(draft *rootDraft) {
	if draft.Delete == "" {
		return
	}
	key := b.findEntryKey(draft, func(entry spec.Root) bool { return entry.Delete != "" }) + ".delete"
	if draft.Delete == spec.DeleteNever && !draft.IsLive && draft.Err == nil {
		b.addProblem(key, "%s is not a live root, and has no policy that could enforce delete: never; "+
			"set delete to gated, or set prevent_destroy on the resources", draft.Name)
	}
	for _, op := range draft.applyOps {
		if draft.Delete == spec.DeleteGated && op.Gate == spec.Never && !op.IsAlwaysGated(draft.Name) {
			b.addProblem(key, "the Op %s applies %s with gate: never, so no deletion would wait for approval; "+
				"set that Op's gate to on-destroy", op.Name, draft.Name)
		}
	}
}
