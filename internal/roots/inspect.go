package roots

import (
	"context"
	"errors"

	"github.com/sluice-ci/sluice/internal/git"
	"github.com/sluice-ci/sluice/internal/roots/hclread"
	"github.com/sluice-ci/sluice/internal/roots/inputs"
	"github.com/sluice-ci/sluice/internal/roots/module"
	"github.com/sluice-ci/sluice/internal/roots/terragrunt"
	"github.com/sluice-ci/sluice/ops/spec"
)

// Inspection is a set of roots with its layout problems, and the files that it was loaded from.
// It is not safe for concurrent use.
type Inspection struct {
	*Set
	Problems spec.Problems
	Files    *inputs.Tree

	linker *linker
	drafts map[*Root]*rootDraft
}

// Inspect loads the roots like [Load], but returns layout problems in [Inspection.Problems] instead of as an error.
func Inspect(ctx context.Context, tree *git.Tree, specDir string, config *spec.Spec) (*Inspection, error) {
	return inspectSet(ctx, newSet(tree, specDir, config, inputs.NewCache()))
}

// InspectAllBlocks is like [Inspect], but keeps every block of every module, including resources and outputs.
func InspectAllBlocks(ctx context.Context, tree *git.Tree, specDir string, config *spec.Spec) (*Inspection, error) {
	cache := inputs.NewCache()
	cache.KeepsAllBlocks = true
	return inspectSet(ctx, newSet(tree, specDir, config, cache))
}

// inspectSet loads the roots into set, which must be empty, and collects their layout problems. It adds a problem for
// each pattern in an Op's roots key that matches no root.
func inspectSet(ctx context.Context, set *Set) (*Inspection, error) {
	loaded, err := set.loadRoots(ctx, nil)
	if err != nil {
		return nil, err
	}
	inspection := &Inspection{
		Set: set, Problems: loaded.problems, Files: loaded.tree, linker: loaded, drafts: map[*Root]*rootDraft{},
	}
	for _, draft := range loaded.drafts {
		inspection.drafts[draft.Root] = draft
	}
	for _, op := range loaded.ops {
		_, err := set.MatchRoots(op.Roots)
		unmatched, _ := errors.AsType[spec.Problems](err)
		for _, problem := range unmatched {
			problem = set.spec.NewProblem("ops."+op.Name+".roots", "%s", problem.Message)
			inspection.Problems = append(inspection.Problems, problem)
		}
	}
	return inspection, nil
}

// ListRootModules returns the root module of root. For a Terragrunt unit, it returns each local module that the unit's
// source may refer to.
func (*Inspection) ListRootModules(root *Root) []*module.Module { return root.modules }

// OpenRootModule returns the module of root with its variables bound.
// ok is false for a unit whose source may be one of several modules.
func (i *Inspection) OpenRootModule(root *Root) (instance module.Instance, ok bool) {
	draft, rootModule := i.drafts[root], root.modules[0]
	varFiles := i.linker.loadVarFiles(draft, rootModule.Dir, i.linker.resolveDir(root.Path))
	instance = i.linker.moduleLoader.OpenRoot(module.Root{
		Module:         rootModule,
		Workspace:      root.Workspace,
		LookupVariable: i.linker.newVariableLookup(draft, varFiles),
	})
	return instance, len(root.modules) == 1
}

// StateRead is one instance of a data source that reads outputs, and the root that it reads.
type StateRead struct {
	module.StateRead
	// Owner is nil if the state belongs to no root, or may belong to several.
	Owner *Root
}

// ListStateReads returns the state reads of root.
func (i *Inspection) ListStateReads(root *Root) []StateRead {
	var reads []StateRead
	for _, read := range i.drafts[root].stateReads {
		reads = append(reads, StateRead{StateRead: read, Owner: i.linker.stateOwners[read.Address]})
	}
	return reads
}

// Output identifies an output of a root. An empty Name means all of its outputs.
type Output struct {
	Root *Root
	Name string
}

// MapVariablesToOutputs returns, for each variable of root, the outputs of other roots that sluice.yml or a unit's
// inputs assign to it.
func (i *Inspection) MapVariablesToOutputs(root *Root) map[string][]Output {
	outputs := map[string][]Output{}
	if root.IsTerragruntUnit && len(root.DependsOn) > 0 {
		unitDir := i.linker.resolveDir(root.Path)
		unit := terragrunt.ReadUnit(unitDir, i.Files.NewInputs(), terragrunt.Features{IsUnknown: true})
		for name, expr := range unit.GetInputExpressions() {
			if referenced := i.findDependencyOutputs(expr, unit, root.Workspace); len(referenced) > 0 {
				outputs[name] = referenced
			}
		}
	}
	for name, variable := range root.Vars {
		// Drop any outputs that were found above, because vars in sluice.yml takes precedence over a unit's inputs.
		delete(outputs, name)
		if source := i.GetRoot(variable.Root); source != nil {
			outputs[name] = []Output{{Root: source, Name: variable.Output}}
		}
	}
	return outputs
}

// findDependencyOutputs returns the outputs that expr, in unit, refers to as dependency.LABEL.outputs.NAME.
func (i *Inspection) findDependencyOutputs(expr hclread.Expr, unit *terragrunt.Unit, workspace string) []Output {
	var outputs []Output
	for _, reference := range expr.ListReferences() {
		dependencyName, outputName := reference.GetName(0)+"."+reference.GetName(1), reference.GetName(3)
		for _, dependency := range unit.Dependencies {
			if dependency.Name != dependencyName {
				continue
			}
			for _, source := range i.linker.findRootsInDir(dependency.Dir, workspace) {
				outputs = append(outputs, Output{Root: source, Name: outputName})
			}
		}
	}
	return outputs
}

// ListFileBackedVariables returns the variables of root that Terragrunt's inputs attribute sets to a value which
// depends on a file() call.
func (i *Inspection) ListFileBackedVariables(root *Root) []string {
	if len(root.unitInputs) == 0 {
		return nil
	}
	return terragrunt.ListFileBackedInputs(i.linker.resolveDir(root.Path), i.Files, root.unitInputs)
}

// Cycle is a dependency that was removed from the order because it closes a cycle.
type Cycle struct {
	From, To *Root
	// Problem is also in [Inspection.Problems].
	Problem spec.Problem
}

// ListCycles returns the dependencies that close a cycle.
func (i *Inspection) ListCycles() []Cycle { return i.linker.cycles }
