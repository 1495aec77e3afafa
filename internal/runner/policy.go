package runner

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/sluice-ci/sluice/internal/check/policy"
	"github.com/sluice-ci/sluice/internal/git"
	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/ops/result"
	"github.com/sluice-ci/sluice/ops/spec"
)

// policyCheck is a [Check] that runs one set of Rego rules.
type policyCheck struct {
	rules        policy.RuleSet
	conftestPath string
}

func (c policyCheck) Evaluate(ctx context.Context, planJSON []byte) ([]result.Finding, error) {
	return c.rules.Check(ctx, c.conftestPath, planJSON)
}

// LoadPolicies sets s.Checks to the Rego policy in tree. If the active settings in the ledger l have a different
// policy, it adds that policy too. It returns the digest of each loaded policy.
func (s *Session) LoadPolicies(ctx context.Context, tree *git.Tree, l *ledger.Ledger) (digests []string, err error) {
	s.Checks = nil
	if digests, err = s.addPolicy(ctx, tree, s.Project.Spec.Policy); err != nil {
		return nil, err
	}
	active := l.ActiveSettings()
	if active == nil || active.Settings.PolicyRules == "" || slices.Contains(digests, active.Settings.PolicyRules) {
		return digests, nil
	}
	var activeDigests []string
	activeTree, err := s.Project.OpenTree(ctx, active.Commit)
	if err == nil {
		activeDigests, err = s.addPolicy(ctx, activeTree, active.Settings.Policy)
	}
	if err != nil {
		return nil, fmt.Errorf("the active policy, from commit %s, cannot run: %w",
			git.AbbreviateCommit(active.Commit), err)
	}
	return append(digests, activeDigests...), nil
}

// addPolicy extracts the rules in the directories of config from tree, and appends a check for them to s.Checks. It
// returns their digest as a slice of one element, or nil if config has no directories.
func (s *Session) addPolicy(ctx context.Context, tree *git.Tree, config spec.Policy) ([]string, error) {
	if len(config.Dirs) == 0 {
		return nil, nil
	}
	conftestPath, err := InstallTool(ctx, s.Project, spec.Conftest)
	if err != nil {
		return nil, fmt.Errorf("the policy cannot run: %w", err)
	}
	scratchDir, err := s.GetScratchDir()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(scratchDir, "policy-")
	if err != nil {
		return nil, err
	}
	rules, err := policy.Extract(tree, s.Project.ListPolicyDirs(config), dir)
	if err != nil {
		return nil, err
	}
	s.Checks = append(s.Checks, policyCheck{rules: rules, conftestPath: conftestPath})
	return []string{rules.Digest}, nil
}
