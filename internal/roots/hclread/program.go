package hclread

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// Program is a block or a call that runs a program, or that reads files which cannot be determined statically.
type Program struct {
	// Name is an address or a function, such as data.external.build or run_cmd().
	Name string
	Line int
	// RunsAtPlan is false for a program that cannot change a plan, such as a provisioner.
	RunsAtPlan bool
	Guards     Guards
}

// programTypes are the data sources and resources that run a program, or follow references between files,
// while they are planned or refreshed.
var programTypes = []string{
	"external", "local_command", "shell_script", "toolbox_external",
	"kustomization_build", "kustomization_overlay", "jsonnet_file", "ko_build",
}

// scanProgramBlock records block if it runs a program.
func (s *scanner) scanProgramBlock(block *hclsyntax.Block) {
	var program Program
	switch block.Type {
	case "data", "resource", "ephemeral", "action":
		if len(block.Labels) == 0 || !slices.Contains(programTypes, block.Labels[0]) {
			return
		}
		// Leave RunsAtPlan false for an action and for a nested block. A nested block can only be inside a check block,
		// whose result cannot change a plan.
		program.RunsAtPlan = block.Type != "action" && s.findEnclosingBlock() == nil
		program.Guards = s.appendGuard(nil, block, block.TypeRange)
	case "provisioner":
		if !slices.Contains(block.Labels, "local-exec") {
			return
		}
	case "before_hook", "after_hook", "error_hook":
		// Record the hook with RunsAtPlan false. Package terragrunt decides whether it runs at plan time, because that
		// depends on the unit's includes.
	default:
		return
	}
	program.Name = strings.Join(append([]string{block.Type}, block.Labels...), ".")
	program.Line = s.getOriginalLine(block.TypeRange.Start.Line)
	s.file.Programs = append(s.file.Programs, program)
}

// scanProgramCall records call if it is Terragrunt's run_cmd.
func (s *scanner) scanProgramCall(call *hclsyntax.FunctionCallExpr) {
	if s.dialect == Terragrunt && call.Name == "run_cmd" {
		s.file.Programs = append(s.file.Programs, Program{
			Name:       "run_cmd()",
			Line:       s.getOriginalLine(call.NameRange.Start.Line),
			RunsAtPlan: true,
			Guards:     s.findGuards(call.Range()),
		})
	}
}
