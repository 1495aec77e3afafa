package speccheck

import (
	"path"
	"slices"

	"github.com/sluice-ci/sluice/internal/recovery"
	"github.com/sluice-ci/sluice/ops/spec"
)

// checkApprovalRules reports the approval rules in sluice.yml that match no root, or only roots without a gate. It does
// not check the active rules in the ledger. Those come from an earlier commit and cannot be edited, so a finding about
// one of them would also block the change that replaces it.
func (c *checker) checkApprovalRules() {
	for index, rule := range c.spec.Approval.Rules {
		key := formatKey("approval.rules", index)
		for i, pattern := range rule.Roots {
			c.checkRulePattern(formatKey(key+".roots", i), pattern, rule)
		}
		roots := filterRoots(c.Roots, func(root Root) bool { return coversRoot(rule.Roots, root) })
		if len(roots) > 0 && !slices.ContainsFunc(roots, c.hasGate) {
			c.addWarning(key, "no Op requires approval for this rule's roots, so the rule has no effect; "+
				"set the Op's gate to always or on-destroy, or remove the rule")
		}
	}
}

// coversRoot reports whether patterns, the roots of an approval rule, match the name or the directory of root. An empty
// list matches every root. The gate matches rules to roots in the same way.
func coversRoot(patterns []string, root Root) bool {
	return spec.MatchOrAll(patterns, root.Name) || spec.MatchOrAll(patterns, root.Dir)
}

// checkRulePattern adds a finding if pattern, an element of rule.Roots, matches no current root. key is the pattern's
// key path in sluice.yml. The finding is only a warning if pattern matches a removed root.
func (c *checker) checkRulePattern(key, pattern string, rule spec.Rule) {
	switch {
	case slices.ContainsFunc(c.Roots, func(root Root) bool { return coversRoot([]string{pattern}, root) }):
	case matchesAnyName(pattern, c.RemovedRoots):
		// Only warn, because the rule still decides who may approve the destroy of the removed root.
		c.addWarning(key, "%q matches only removed roots; remove the pattern once they are destroyed or abandoned",
			pattern)
	default:
		finding := c.addError(key, "no root matches %q, so Sluice blocks every apply that needs an approval, "+
			"except for the roots that match this rule's other patterns; %s",
			pattern, spec.SuggestName(pattern, listNames(c.Roots)))
		finding.IsInvalidApproval = true
		// Block the gated applies of all roots that the rule does not cover, because any of them could be the root that
		// the unmatched pattern was meant to select.
		finding.blocksTask = func(task Task) bool {
			return task.IsApply && mayRequireApproval(task.Op, task.Root.Name) && !coversRoot(rule.Roots, task.Root)
		}
	}
}

// mayRequireApproval reports whether op may wait at a gate before it applies the root called rootName.
func mayRequireApproval(op spec.Op, rootName string) bool {
	return op.IsGated() && op.Gate != spec.Never || slices.Contains(op.ListGateStepRoots(), rootName)
}

// hasGate reports whether any Op may wait for approval before it applies root.
func (c *checker) hasGate(root Root) bool {
	return slices.ContainsFunc(c.ops, func(op spec.Op) bool {
		return operatesOn(op, root.Name) && mayRequireApproval(op, root.Name)
	})
}

// checkPolicy reports policy settings that have no effect. These findings do not block any run, because the run itself
// fails on a policy that it cannot load.
func (c *checker) checkPolicy() {
	policy := c.spec.Policy
	if len(policy.Dirs) == 0 && len(policy.Overriders) > 0 {
		c.addError("policy.overriders", "there is no policy to override; set policy.dirs, or remove overriders")
	}
	for i, dir := range policy.Dirs {
		if !c.HasFile(path.Join(escapeGlob(path.Join(c.Dir, dir)), "**/*.rego")) {
			c.addError(formatKey("policy.dirs", i), "%q has no .rego file; correct the path", dir)
		}
	}
}

// checkRecoveryKeys reports each of recovery_keys that is not a valid public key. The findings block applies, because a
// state that the backend rejects could not be encrypted to that key. No message quotes the value, which may be a
// private key.
func (c *checker) checkRecoveryKeys() {
	for i, key := range c.spec.RecoveryKeys {
		if _, err := recovery.ParseRecipient(key); err != nil {
			finding := c.addError(formatKey("recovery_keys", i), "%v", err)
			finding.blocksTask = func(task Task) bool { return task.IsApply }
		}
	}
}
