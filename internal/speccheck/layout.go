package speccheck

import (
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-ci/sluice/internal/textutil"
	"github.com/sluice-ci/sluice/ops/spec"
)

// entryKeyPattern matches a key path, such as roots.2.dir, at which a problem affects only one entry of the roots list.
// It captures the entry's index and the field name.
var entryKeyPattern = textutil.LazyPattern(`^roots\.(\d+)\.(dir|depends_on|vars|delete|inputs)\b`)

// FindFatalProblems returns the items of problems that prevent the Op called opName from running on any root. These are
// the problems in that Op's depends key, and the problems that leave the roots or their states undefined. Every other
// problem blocks only the affected roots, as [Check] determines.
func FindFatalProblems(problems spec.Problems, opName string) spec.Problems {
	return slices.DeleteFunc(slices.Clone(problems), func(problem spec.Problem) bool {
		section, _, _ := strings.Cut(problem.Path, ".")
		isLimited := entryKeyPattern().MatchString(problem.Path) || section == "canaries" || section == "ops"
		return isLimited && problem.Path != "ops."+opName+".depends"
	})
}

// checkLayout adds a finding for each of c.LayoutProblems, the problems that were found while the roots were loaded.
// Each finding blocks only the Ops and roots that its problem affects.
func (c *checker) checkLayout() {
	for _, problem := range c.LayoutProblems {
		finding := Finding{Problem: problem, Code: InvalidLayout}
		segments := strings.Split(problem.Path, ".")
		entryMatch := entryKeyPattern().FindStringSubmatch(problem.Path)
		switch {
		case entryMatch != nil:
			index, _ := strconv.Atoi(entryMatch[1]) // The pattern matches only digits.
			finding.blocksTask = blockRoots(c.entryRoots[index])
			if entryMatch[2] == "dir" {
				finding.blocksTask = c.blockIntendedRoots(c.spec.Roots[index])
			}
		case segments[0] == "canaries":
			// If the problem is a canary pattern that matches no root, block the applies of all roots except the other
			// canaries, whose order is unaffected. Otherwise a canary depends on a root that is not a canary, so block
			// every apply.
			isPattern := len(segments) > 1
			finding.blocksTask = func(task Task) bool {
				return task.IsApply && task.Op.Applies(task.Root.Name) && (!isPattern || !task.Root.IsCanary)
			}
		case segments[0] == "ops":
			if segments[len(segments)-1] == "roots" && c.spec.Ops[segments[1]].Kind == spec.Destroy {
				continue // A destroy Op can list removed roots, so checkOpReferences checks its roots instead.
			}
			finding.blocksTask = blockOp(segments[1])
		}
		c.findings = append(c.findings, finding)
	}
}

func (c *checker) hasLayoutProblem(key string) bool {
	return slices.ContainsFunc(c.LayoutProblems, func(problem spec.Problem) bool { return problem.Path == key })
}

// checkExcludes reports each pattern of exclude that matches no directory. The finding blocks applies of the roots that
// the pattern was probably meant to exclude.
func (c *checker) checkExcludes() {
	for _, index := range c.UnmatchedExcludes {
		pattern := c.spec.Exclude[index]
		finding := c.addError(formatKey("exclude", index), "no directory matches %q; %s",
			pattern, spec.SuggestName(pattern, c.ConfigDirs))
		finding.blocksTask = blockApplies(c.findIntendedRoots(pattern))
	}
}

// checkOmittedRoots reports the roots whose merged changes no Op would apply.
func (c *checker) checkOmittedRoots() {
	for _, dir := range c.UnlistedDirs {
		finding := c.addWarning("roots", "%q has a root configuration but matches no entry, "+
			"so it is never planned or applied; add it to roots, or to exclude if that is intended", dir)
		finding.Code = OmittedRoot
	}
	// Skip the remaining check if no Op applies anything, because such a pipeline intentionally leaves all applies to
	// another tool.
	applyIndex := slices.IndexFunc(c.ops, func(op spec.Op) bool {
		return op.Kind == spec.Apply || op.Kind == spec.Steps && op.IsGated()
	})
	if applyIndex < 0 {
		return
	}
	for _, root := range c.Roots {
		if root.HasOtherSpec || slices.ContainsFunc(c.ops, func(op spec.Op) bool { return op.Applies(root.Name) }) {
			continue
		}
		finding := c.addWarning("ops."+c.ops[applyIndex].Name+".roots", "no Op applies root %q; "+
			"add it to an apply Op's roots, or to exclude if that is intended", root.Name)
		finding.Code, finding.Root = OmittedRoot, root.Name
	}
}
