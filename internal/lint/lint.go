// Package lint finds configuration that would make a pipeline unsafe or unrepeatable.
//
// It reads the work tree, and needs no engine, credential or network. A rule reports nothing about a value that it
// cannot evaluate, and no finding quotes a URL or a secret.
package lint

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/sluice-ci/sluice/internal/checkout"
	"github.com/sluice-ci/sluice/internal/roots"
	"github.com/sluice-ci/sluice/internal/roots/module"
	"github.com/sluice-ci/sluice/ops/spec"
)

// Severity determines whether a finding fails the check.
type Severity string

// The severities.
const (
	Warning Severity = "warning"
	Error   Severity = "error"
)

// Finding is one violation of a rule.
type Finding struct {
	Rule     string   `json:"rule"`
	Severity Severity `json:"severity"`
	// File is relative to the top of the repository.
	File    string `json:"file"`
	Line    int    `json:"line"`
	Message string `json:"message"`
}

// rule is a lint rule, which is applied to one root at a time. Each rule must be listed in allRules.
type rule struct {
	code     string
	severity Severity
	// mayApply is a fast test that lets [CheckPipeline] skip a rule that can find nothing in the project.
	// Every rule with the severity Error must set it.
	mayApply func(context.Context, *checkout.Project) (bool, error)
	check    func(root target, report reportFunc)
}

// reportFunc adds a finding of the current rule.
type reportFunc func(file string, line int, format string, args ...any)

var allRules = []rule{
	localStateRule, unpinnedModuleRule, missingLockFileRule, mocksOnApplyRule,
	liveBackendRule, liveWorkspaceRule, deletesTaggedRule, ignoredEstateRule, deletesUntaggedRule,
}

// CheckAll returns the findings of every rule and all configuration errors, sorted by position.
func CheckAll(ctx context.Context, project *checkout.Project) ([]Finding, error) {
	return runLinter(ctx, project, func(l *linter) []Finding {
		return append(l.checkRootErrors(), l.applyRules(allRules)...)
	})
}

// CheckPipeline returns the findings that concern a generated pipeline: every finding about sluice.yml, including
// warnings, and the findings of the rules whose severity is Error.
func CheckPipeline(ctx context.Context, project *checkout.Project) ([]Finding, error) {
	var errorRules []rule
	for _, candidate := range allRules {
		if candidate.severity != Error {
			continue
		}
		mayApply, err := candidate.mayApply(ctx, project)
		if err != nil {
			return nil, err
		}
		if mayApply {
			errorRules = append(errorRules, candidate)
		}
	}
	findings, err := runLinter(ctx, project, func(l *linter) []Finding { return l.applyRules(errorRules) })
	return slices.DeleteFunc(findings, func(finding Finding) bool {
		return finding.Rule == invalidConfigurationCode && finding.File != project.GetRepositoryPath(spec.FileName)
	}), err
}

// linter holds what the checks of all roots share.
type linter struct {
	*roots.Inspection
	project      *checkout.Project
	moduleLoader *module.Loader
}

// runLinter loads the work tree of project, checks its sluice.yml, and calls checkRoots to check its roots. It returns
// the findings of both checks, sorted and without duplicates.
func runLinter(ctx context.Context, project *checkout.Project, checkRoots func(*linter) []Finding) ([]Finding, error) {
	tree, err := project.Repo.ReadWorkTree(ctx)
	if err != nil {
		return nil, err
	}
	defer tree.Close()
	inspection, err := roots.Inspect(ctx, tree, project.Prefix, project.Spec)
	if err != nil {
		return nil, err
	}
	l := &linter{Inspection: inspection, project: project, moduleLoader: module.NewLoader(inspection.Files)}
	findings, err := l.checkSpec(ctx)
	if err != nil {
		return nil, err
	}
	findings = append(findings, checkRoots(l)...)
	return sortUniqueFindings(findings), inspection.Files.Err()
}

// applyRules checks every root with rules, and omits the findings that a comment suppresses.
func (l *linter) applyRules(rules []rule) []Finding {
	if len(rules) == 0 {
		return nil
	}
	var findings []Finding
	for _, root := range l.Roots {
		rootTarget := l.newTarget(root)
		for _, current := range rules {
			current.check(rootTarget, func(file string, line int, format string, args ...any) {
				findings = append(findings, Finding{
					Rule:     current.code,
					Severity: current.severity,
					File:     file,
					Line:     line,
					Message:  fmt.Sprintf(format, args...),
				})
			})
		}
	}
	return slices.DeleteFunc(sortUniqueFindings(findings), l.isSuppressed)
}

// readFile returns the content of the file at name, after following symbolic links. It returns nil if the file cannot
// be read; other checks report that failure.
func (l *linter) readFile(name string) []byte {
	entry, _ := l.Files.ResolveFile(name)
	data, _ := l.Files.ReadFile(entry.Path)
	return data
}

// sortUniqueFindings sorts findings by position and removes duplicates. Duplicates occur when several roots share a
// file.
func sortUniqueFindings(findings []Finding) []Finding {
	slices.SortFunc(findings, func(a, b Finding) int {
		return cmp.Or(
			cmp.Compare(a.File, b.File),
			cmp.Compare(a.Line, b.Line),
			cmp.Compare(a.Rule, b.Rule),
			cmp.Compare(a.Message, b.Message),
		)
	})
	return slices.Compact(findings)
}
