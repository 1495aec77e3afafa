package engine

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"

	"github.com/sluice-ci/sluice/internal/textutil"
)

// dependency is a Terragrunt dependency block, after includes are merged.
type dependency struct {
	ConfigPath          string                     `json:"config_path"`
	Enabled             *bool                      `json:"enabled"`
	SkipOutputs         bool                       `json:"skip"` // This is how render names skip_outputs.
	MockOutputs         map[string]json.RawMessage `json:"mock_outputs"`
	MockAllowedCommands []string                   `json:"mock_outputs_allowed_terraform_commands"`
	MergeWithState      bool                       `json:"mock_outputs_merge_with_state"`
	MergeStrategy       string                     `json:"mock_outputs_merge_strategy_with_state"`
}

func (d dependency) isEnabled() bool { return d.Enabled == nil || *d.Enabled }

// allowsMocks reports whether the block permits mock outputs for subcommand. An empty list permits every subcommand.
func (d dependency) allowsMocks(subcommand string) bool {
	return len(d.MockAllowedCommands) == 0 || slices.Contains(d.MockAllowedCommands, subcommand)
}

// mayMergeMocks reports whether a plan merges the block's mock outputs into the dependency's real outputs.
func (d dependency) mayMergeMocks() bool {
	hasMergeStrategy := d.MergeStrategy != "no_merge" && (d.MergeStrategy != "" || d.MergeWithState)
	return hasMergeStrategy && len(d.MockOutputs) > 0 && d.isEnabled() && !d.SkipOutputs && d.allowsMocks("plan")
}

// usesMergedMocks reports whether Terragrunt would add a mock value to the real outputs of one of unit's dependencies.
// Terragrunt logs no warning about such a merge, so this function reads the real outputs and compares them with the
// mocks.
func (r *Root) usesMergedMocks(ctx context.Context, unit renderedUnit) (bool, error) {
	for _, block := range unit.Dependencies {
		if !block.mayMergeMocks() {
			continue
		}
		outputs, err := r.readDependencyOutputs(ctx, block)
		if err != nil {
			return false, err
		}
		for name, mock := range block.MockOutputs {
			output, exists := outputs[name]
			if !exists || block.MergeStrategy == "deep_map_only" && hasExtraKeys(mock, output.Value) {
				return true, nil
			}
		}
	}
	return false, nil
}

// readDependencyOutputs returns the real outputs of the unit that the dependency block refers to.
func (r *Root) readDependencyOutputs(ctx context.Context, block dependency) (map[string]Output, error) {
	configPath := makeAbsolute(r.target.Dir, block.ConfigPath)
	cmd := command{
		executable: r.engine.options.TerragruntPath, dir: configPath, args: []string{"run", "--", "output", "-json"},
	}
	if info, err := os.Stat(configPath); err == nil && !info.IsDir() {
		cmd.dir = filepath.Dir(configPath)
		cmd.args = slices.Insert(cmd.args, 1, "--config", configPath)
	}
	result, err := r.runCommand(ctx, "output", cmd)
	if err != nil {
		return nil, err
	}
	return decodeOutputs(result)
}

// hasExtraKeys reports whether the object mock has a key, at any depth, that the object actual lacks.
func hasExtraKeys(mock, actual json.RawMessage) bool {
	var mockMembers, actualMembers map[string]json.RawMessage
	if json.Unmarshal(mock, &mockMembers) != nil || json.Unmarshal(actual, &actualMembers) != nil {
		return false
	}
	for key, mockValue := range mockMembers {
		if actualValue, exists := actualMembers[key]; !exists || hasExtraKeys(mockValue, actualValue) {
			return true
		}
	}
	return false
}

// mockWarningPattern matches what Terragrunt logs when mocks replace all of a dependency's outputs. It captures the
// dependency's configuration file, and then the file that declares the dependency.
var mockWarningPattern = textutil.LazyPattern(
	`Config (.+) is a dependency of (.+) that has no outputs, but mock outputs`)

// usedPlaceholderMocks reports whether the plan in planResult used mock values for dependency outputs that do not exist
// yet. It searches stderr for Terragrunt's warnings about mocks. A warning about a dependency that is known to set
// skip_outputs is ignored, because the mocks of such a dependency count as real values. Any other warning makes the
// result true.
func (r *Root) usedPlaceholderMocks(ctx context.Context, unit renderedUnit, planResult commandResult) bool {
	if !r.target.Terragrunt {
		return false
	}
	warnings := mockWarningPattern().FindAllStringSubmatch(string(planResult.stderr), -1)
	hasUnrecognisedWarning := len(warnings) < bytes.Count(planResult.stderr, []byte("mock outputs"))
	if hasUnrecognisedWarning {
		return true
	}
	unitByFile := map[string]renderedUnit{}
	for _, warning := range warnings {
		dependencyFile := makeAbsolute(r.target.Dir, warning[1])
		declaringFile := makeAbsolute(r.target.Dir, warning[2])
		if _, isRendered := unitByFile[declaringFile]; !isRendered {
			unitByFile[declaringFile] = r.renderDeclaringFile(ctx, unit, declaringFile)
		}
		if !unitByFile[declaringFile].skipsOutputs(filepath.Dir(declaringFile), dependencyFile) {
			return true
		}
	}
	return false
}

// renderDeclaringFile returns the evaluated configuration of the Terragrunt file at path, which has a dependency block.
// If path is the root's own file, it returns ownUnit. For any other file, such as a dependency's file or one that the
// root reads, it runs "terragrunt render". If that command fails, it returns an empty configuration, for which
// [renderedUnit.skipsOutputs] is false.
func (r *Root) renderDeclaringFile(ctx context.Context, ownUnit renderedUnit, path string) renderedUnit {
	if isUnitFile(r.target.Dir, path) {
		return ownUnit
	}
	var unit renderedUnit
	if r.queryTerragrunt(ctx, filepath.Dir(path), &unit, "render", "--format", "json", "--config", path) != nil {
		return renderedUnit{}
	}
	return unit
}

// skipsOutputs reports whether u, the unit in unitDir, always uses mocks for the dependency whose configuration file is
// dependencyFile. That is so if u has an enabled dependency block for that file, and every such block sets skip_outputs
// and allows its mocks in an apply.
func (u renderedUnit) skipsOutputs(unitDir, dependencyFile string) bool {
	hasDependency := false
	for _, block := range u.Dependencies {
		if !block.isEnabled() || !isUnitFile(makeAbsolute(unitDir, block.ConfigPath), dependencyFile) {
			continue
		}
		if !block.SkipOutputs || !block.allowsMocks("apply") {
			return false
		}
		hasDependency = true
	}
	return hasDependency
}

// isUnitFile reports whether path is the configuration file of the Terragrunt unit at configPath. configPath is either
// the unit's directory or its configuration file.
func isUnitFile(configPath, path string) bool {
	fileInfo, err := os.Stat(path)
	names := []string{"", "terragrunt.hcl", "terragrunt.hcl.json"}
	return err == nil && slices.ContainsFunc(names, func(name string) bool {
		info, err := os.Stat(filepath.Join(configPath, name))
		return err == nil && os.SameFile(info, fileInfo)
	})
}
