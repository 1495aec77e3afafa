package roots

import (
	"github.com/sluice-ci/sluice/internal/dag"
	"github.com/sluice-ci/sluice/ops/spec"
)

// checkOpDeadlocks records a problem for each pair of Ops that wait for each other: the first Op depends on the second,
// but a root of the second must run after a root of the first. Both Ops would wait forever, although their jobs would
// succeed.
func (b *builder) checkOpDeadlocks() {
	listPrerequisites := func(name string) []string { return b.spec.Ops[name].Depends }
	for _, op := range b.ops {
		for _, name := range dag.ListReachable(op.Depends, listPrerequisites) {
			if blocked, blocker := b.findBlockedRoot(b.spec.Ops[name], op); blocked != nil {
				b.addProblem("ops."+op.Name+".depends", "%s waits for the Op %s, whose root %s waits for %s, "+
					"which the Op %[1]s applies, so neither Op can finish; apply both roots in the same Op",
					op.Name, name, blocked.Name, blocker.Name)
			}
		}
	}
}

// findBlockedRoot returns a pair of roots that makes op wait for otherOp. op applies blocked, which must run after
// blocker. otherOp applies blocker, and op does not. Both results are nil if there is no such pair.
func (s *Set) findBlockedRoot(op, otherOp spec.Op) (blocked, blocker *Root) {
	// blockers maps the name of each root to its blocker: a root that only otherOp applies, and that is either the
	// named root itself or must run before it. One pass is enough, because canaries and upstream roots come earlier in
	// s.Roots.
	blockers := map[string]*Root{}
	var canaryBlocker *Root
	for _, root := range s.Roots {
		if !root.IsCanary {
			blockers[root.Name] = canaryBlocker
		}
		for _, name := range root.DependsOn {
			if blockers[name] != nil {
				blockers[root.Name] = blockers[name]
			}
		}
		switch {
		case op.Applies(root.Name) && blockers[root.Name] != nil:
			return root, blockers[root.Name]
		case !op.Applies(root.Name) && otherOp.Applies(root.Name):
			blockers[root.Name] = root
			if root.IsCanary {
				canaryBlocker = root
			}
		}
	}
	return nil, nil
}
