// Package speccheck finds the settings of sluice.yml that match nothing in the repository or have no effect.
//
// [Check] does no I/O. Lint, generate, doctor and runs all call it, so they agree on each finding.
// A finding blocks only the Ops and roots that its setting concerns; see [Finding.BlocksTask].
package speccheck

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/ops/spec"
)

// Repository holds the facts that the settings are compared with.
type Repository struct {
	Roots []Root
	// ConfigDirs are the directories that have engine configuration, relative to sluice.yml.
	ConfigDirs []string
	// UnlistedDirs are the directories that look like roots, but match neither the roots list nor the exclude list in
	// sluice.yml.
	UnlistedDirs []string
	// ExcludedEntries are the indexes, in the roots list of sluice.yml, of the entries whose directories are all
	// excluded.
	ExcludedEntries []int
	// UnmatchedExcludes are the indexes of the patterns of exclude that match no directory.
	UnmatchedExcludes []int
	// Dir is the directory of sluice.yml, relative to the repository's top.
	Dir string
	// HasFile reports whether a path or glob, relative to the repository's top, matches a file or a directory.
	HasFile func(pattern string) bool
	// LayoutProblems are the errors in sluice.yml that were found while the roots were loaded.
	LayoutProblems spec.Problems

	// RemovedRoots are the names and directories of roots that are in the ledger but not in the repository.
	RemovedRoots []string
	// Environment is the process environment of a run. It is nil for lint, which checks only what is committed.
	Environment map[string]string
	Forge       forge.Kind
}

// Root holds the properties of a root that the checks need.
type Root struct {
	// Dir is relative to sluice.yml, and Path to the repository's top.
	Name, Dir, Path, Workspace string
	// EntryIndexes are the indexes of the entries of the roots list in sluice.yml that apply to this root, in order.
	EntryIndexes []int
	DependsOn    []string
	IsCanary     bool
	IsUnit       bool
	// HasOtherSpec means that the root is below another sluice.yml, which may apply it.
	HasOtherSpec bool
	// IsOpaque means that the fields below are unknown: the root is a Terragrunt unit, or cannot be parsed.
	IsOpaque   bool
	HasBackend bool
	Variables  []string
	// ListAddresses returns the root module's resources, module calls, outputs and variables. It is a function so that
	// the list is built only when an "unstable" or "ignore" setting is checked.
	ListAddresses func() []string
}

// Code is the lint rule of a finding.
type Code string

// The codes of findings.
const (
	// InvalidLayout is one of [Repository.LayoutProblems].
	InvalidLayout Code = "TF100"
	// IneffectiveSetting is a setting that matches nothing, is overridden, or is ignored where it is.
	IneffectiveSetting Code = "TF102"
	// OmittedRoot is a root that is never planned or never applied.
	OmittedRoot Code = "TF103"
)

// Finding is an error or a warning about one setting of sluice.yml that does not have its intended effect.
type Finding struct {
	spec.Problem
	Code      Code
	IsWarning bool
	// Root is set when the finding is about one root that no Op applies.
	Root string
	// IsInvalidApproval means that the finding is about an invalid approval rule, which must not be recorded in the
	// ledger as part of the active settings.
	IsInvalidApproval bool

	// blocksTask is nil if the finding blocks no task.
	blocksTask func(Task) bool
}

// Task is one Op's work on one root.
type Task struct {
	Op spec.Op
	// IsApply is false when the root is only planned.
	IsApply bool
	// Root needs only its Name, Dir, Workspace, IsCanary and IsUnit. It may be a removed root.
	Root Root
}

// BlocksTask reports whether the task must not run until the setting is corrected.
func (f Finding) BlocksTask(task Task) bool { return f.blocksTask != nil && f.blocksTask(task) }

// Findings is a list of findings, sorted by file and line.
type Findings []Finding

// FindBlockingProblems returns the problems that block task.
func (findings Findings) FindBlockingProblems(task Task) spec.Problems {
	var problems spec.Problems
	for _, finding := range findings {
		if finding.BlocksTask(task) {
			problems = append(problems, finding.Problem)
		}
	}
	return problems
}

// Check returns the findings about the settings in config that match nothing in repository or have no effect, sorted by
// position. config must be valid.
func Check(config *spec.Spec, repository Repository) Findings {
	c := &checker{
		Repository: repository,
		spec:       config,
		ops:        config.ListOps(),
		entryRoots: make([][]Root, len(config.Roots)),
	}
	for _, root := range c.Roots {
		for _, index := range root.EntryIndexes {
			c.entryRoots[index] = append(c.entryRoots[index], root)
		}
	}
	for _, op := range c.ops {
		c.checkOpKeys(op)
		c.checkOpVariables(op)
	}
	c.checkEnvironment()
	c.checkRecoveryKeys()
	// Skip the checks that compare settings with roots if the repository has no root yet, because every root name would
	// be reported as unmatched. A run reports the absence of roots itself.
	if len(c.ConfigDirs)+len(c.Roots) > 0 {
		c.checkLayout()
		c.checkEntries()
		c.checkExcludes()
		c.checkOmittedRoots()
		c.checkApprovalRules()
		c.checkPolicy()
		c.checkMaskVariables()
		for _, op := range c.ops {
			c.checkOpReferences(op)
		}
	}
	slices.SortStableFunc(c.findings, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
	})
	return c.findings
}

// checker holds the inputs of one [Check] call, and collects its findings.
type checker struct {
	Repository
	spec *spec.Spec
	ops  []spec.Op
	// entryRoots[i] holds the roots that spec.Roots[i] matches.
	entryRoots [][]Root
	findings   Findings
}

// addError adds an error finding about the setting at key in sluice.yml, and returns it so that the caller can set more
// fields. The pointer is valid only until the next finding is added.
func (c *checker) addError(key, format string, args ...any) *Finding {
	problem := c.spec.NewProblem(key, format, args...)
	c.findings = append(c.findings, Finding{Problem: problem, Code: IneffectiveSetting})
	return &c.findings[len(c.findings)-1]
}

func (c *checker) addWarning(key, format string, args ...any) *Finding {
	finding := c.addError(key, format, args...)
	finding.IsWarning = true
	return finding
}

// formatKey returns the key of the element at index of the list at listKey.
func formatKey(listKey string, index int) string { return fmt.Sprintf("%s.%d", listKey, index) }

// blockRoots returns a Finding.blocksTask predicate that is true for every task on one of roots.
func blockRoots(roots []Root) func(Task) bool {
	return func(task Task) bool {
		return slices.ContainsFunc(roots, func(root Root) bool { return root.Name == task.Root.Name })
	}
}

// blockApplies returns a Finding.blocksTask predicate that is true for an apply of one of roots.
func blockApplies(roots []Root) func(Task) bool {
	isAmongRoots := blockRoots(roots)
	return func(task Task) bool { return task.IsApply && isAmongRoots(task) }
}

// blockOp returns a Finding.blocksTask predicate that is true for every task of the Op called name.
func blockOp(name string) func(Task) bool {
	return func(task Task) bool { return task.Op.Name == name }
}
