package lint

import (
	"context"
	"slices"

	"github.com/sluice-ci/sluice/internal/checkout"
	"github.com/sluice-ci/sluice/internal/roots/hclread"
	"github.com/sluice-ci/sluice/internal/roots/terragrunt"
)

var mocksOnApplyRule = rule{code: "TF004", severity: Error, mayApply: hasTerragruntUnits, check: checkUnitMocks}

func hasTerragruntUnits(ctx context.Context, project *checkout.Project) (bool, error) {
	return project.Repo.HasFileNamed(ctx, "terragrunt.hcl", "terragrunt.hcl.json")
}

// checkUnitMocks reports each dependency of a Terragrunt unit whose mock outputs an apply may use.
func checkUnitMocks(root target, report reportFunc) {
	if root.unit == nil {
		return
	}
	for _, mocks := range root.unit.Mocks {
		checkDependencyMocks(mocks, report)
	}
}

// checkDependencyMocks reports a finding if Terragrunt is allowed to use mocks, the mock outputs of one dependency
// block, during an apply.
func checkDependencyMocks(mocks terragrunt.Mocks, report reportFunc) {
	if outputs, isKnown := hclread.GetAttributes(mocks.Outputs.Value); isKnown && len(outputs) == 0 {
		return
	}
	const problem = "dependency %q lets an apply use its mock outputs, which puts fake values in real resources; "
	// Check whether mock_outputs_allowed_terraform_commands restricts the mocks. If that list is missing or empty,
	// Terragrunt allows the mocks in every command, including apply.
	isRestricted := false
	for _, setting := range mocks.Commands {
		commands := hclread.ListLeaves(setting.Value)
		isRestricted = isRestricted || len(commands) > 0 || !setting.Value.IsWhollyKnown()
		if slices.Contains(commands, "apply") {
			report(setting.File, setting.Line, problem+`remove "apply" from this list`, mocks.Dependency)
		}
	}
	if !isRestricted {
		const advice = `set mock_outputs_allowed_terraform_commands = ["init", "validate", "plan"]`
		report(mocks.Outputs.File, mocks.Outputs.Line, problem+advice, mocks.Dependency)
	}
}
