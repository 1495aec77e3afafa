package speccheck

import (
	"maps"
	"slices"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/ops/spec"
)

// runsEngine reports whether op runs the engine in any root. Rollouts and audits never do, and an Op of kind steps does
// only if one of its steps names a root.
func runsEngine(op spec.Op) bool {
	if op.Kind == spec.Steps {
		return slices.ContainsFunc(op.ListSteps(), func(step spec.OpStep) bool { return step.GetRoot() != "" })
	}
	return op.Kind != spec.Rollout && op.Kind != spec.Audit
}

// operatesOn reports whether op selects the root called rootName, or has a step for it.
func operatesOn(op spec.Op, rootName string) bool {
	if op.Kind == spec.Steps {
		return slices.ContainsFunc(op.ListSteps(), func(step spec.OpStep) bool { return step.GetRoot() == rootName })
	}
	return spec.MatchOrAll(op.Roots, rootName)
}

// checkOpKeys reports the keys of op that have no effect for its kind or on the forge. [spec.Spec.Validate] cannot
// reject these keys, because it must also accept the sluice.yml of a past commit, which is loaded to destroy a removed
// root.
func (c *checker) checkOpKeys(op spec.Op) {
	key := "ops." + op.Name
	rawOp := c.spec.Ops[op.Name] // Unlike op, it has no defaults.
	for _, setting := range []struct {
		name      string
		isIgnored bool
		reason    string
	}{
		{"upgrade", rawOp.Upgrade && !runsEngine(op), "runs no init"},
		{"reconfigure", rawOp.Reconfigure && !runsEngine(op), "runs no init"},
		{"detail", rawOp.Detail != "" && (op.Kind == spec.Rollout || op.Kind == spec.Audit), "shows no plan"},
		{"labels", len(rawOp.Labels) > 0 && op.IsGated(), "posts no finding"},
		{"assignees", len(rawOp.Assignees) > 0 && op.IsGated(), "posts no finding"},
		{"lock_timeout", rawOp.LockTimeout != 0 && op.Kind == spec.Adopt, "takes no state lock"},
	} {
		if setting.isIgnored {
			c.addError(key+"."+setting.name, "this Op of kind %s %s; remove %s", op.Kind, setting.reason, setting.name)
		}
	}
	if op.Kind == spec.Steps && len(op.Roots) > 0 {
		finding := c.addError(key+".roots",
			"the steps name their own roots, and the roots key does not limit them; remove the key")
		finding.blocksTask = func(task Task) bool {
			return task.Op.Name == op.Name && !spec.MatchOrAll(op.Roots, task.Root.Name)
		}
	}
	if op.Roots != nil && len(op.Roots) == 0 {
		c.addWarning(key+".roots", "an empty list selects every root; list the roots, or remove the key")
	}
	if c.Forge == forge.Forgejo && op.Environment != "" {
		c.addWarning(key+".environment",
			"Forgejo has no environments, so only the gate blocks this apply; remove the environment key")
	}
	isScheduledWatch := op.Kind == spec.Watch && op.Trigger.Schedule != ""
	if isScheduledWatch && rawOp.Finding == "" && op.Finding == spec.FindingReport {
		c.addWarning(key+".trigger", "this watch also runs for pull requests, so it opens no issue for "+
			"scheduled drift; give the schedule an Op of its own, or set finding: report")
	}
	c.checkProfiles(key+".profiles", op)
}

// checkProfiles reports each profile of op that no step uses, or that sets backoff without retries. key is the key of
// the profiles in sluice.yml.
func (c *checker) checkProfiles(key string, op spec.Op) {
	for _, name := range slices.Sorted(maps.Keys(op.Profiles)) {
		profile := op.Profiles[name]
		if !slices.ContainsFunc(op.ListSteps(), func(step spec.OpStep) bool { return step.Profile == name }) {
			c.addWarning(key+"."+name, "no step has profile: %s; assign the profile to a step, or remove it", name)
		} else if profile.Backoff != 0 && profile.Retries == 0 {
			c.addWarning(key+"."+name+".backoff", "backoff has no effect, because the profile has no retries; "+
				"set retries, or remove backoff")
		}
	}
}

// checkOpReferences reports the root names and patterns in op that match no root. These findings do not block any run,
// because the mistakes are safe. An unmatched ignore rule only causes more drift to be reported, and destroys, steps
// and rollouts reject an unknown root before they change anything.
func (c *checker) checkOpReferences(op spec.Op) {
	key := "ops." + op.Name
	names := listNames(c.Roots)
	if op.Kind == spec.Destroy {
		for i, pattern := range op.Roots {
			if !matchesAnyName(pattern, slices.Concat(names, c.RemovedRoots)) {
				c.addWarning(formatKey(key+".roots", i), "no current root matches %q; unless it is a removed root, %s",
					pattern, spec.SuggestName(pattern, names))
			}
		}
	}
	for i, phase := range op.Phases {
		for j, step := range phase.Steps {
			if name := step.GetRoot(); name != "" && !slices.Contains(names, name) {
				stepKey := formatKey(formatKey(key+".phases", i)+".steps", j)
				c.addError(stepKey, "no root is named %q; %s", name, spec.SuggestName(name, names))
			}
		}
	}
	for i, rule := range op.Ignore {
		c.checkIgnoreRule(formatKey(key+".ignore", i), op, rule)
	}
	if op.Rollout != nil {
		c.checkRollout(key+".rollout", *op.Rollout, names)
	}
}

// checkIgnoreRule checks rule, a drift ignore rule of op. It adds an error for each root pattern of rule that matches
// no root that op watches, and an error if none of the matched roots can contain rule.Address.
func (c *checker) checkIgnoreRule(key string, op spec.Op, rule spec.Ignore) {
	watched := filterRoots(c.Roots, func(root Root) bool { return operatesOn(op, root.Name) })
	c.checkRootPatterns(key+".roots", rule.Roots, listNames(watched))
	roots := filterRoots(watched, func(root Root) bool { return spec.MatchOrAll(rule.Roots, root.Name) })
	mayDeclare := func(root Root) bool { return mayDeclareAddress(root, rule.Address) }
	if len(roots) > 0 && !slices.ContainsFunc(roots, mayDeclare) {
		c.addError(key+".address", "none of the roots that this ignore rule covers declares %q; "+
			"correct the address, or remove the rule",
			rule.Address)
	}
}

// checkRollout reports each root pattern in upgrade that matches none of names, the names of the current roots.
func (c *checker) checkRollout(key string, upgrade spec.ModuleUpgrade, names []string) {
	c.checkRootPatterns(key+".canaries", upgrade.Canaries, names)
	c.checkRootPatterns(key+".skip", upgrade.Skip, names)
	c.checkRootPatterns(key+".pin_files", slices.Sorted(maps.Keys(upgrade.PinFiles)), names)
	c.checkRootPatterns(key+".depends_on", slices.Sorted(maps.Keys(upgrade.DependsOn)), names)
	for _, root := range slices.Sorted(maps.Keys(upgrade.DependsOn)) {
		c.checkRootPatterns(key+".depends_on."+root, upgrade.DependsOn[root], names)
	}
}
