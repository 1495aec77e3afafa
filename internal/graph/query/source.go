package query

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/sluice-ci/sluice/internal/git"
	"github.com/sluice-ci/sluice/internal/roots"
	"github.com/sluice-ci/sluice/internal/roots/backend"
	"github.com/sluice-ci/sluice/internal/textutil"
	"github.com/sluice-ci/sluice/internal/usage"
	"github.com/sluice-ci/sluice/ops/spec"
)

// source is the parsed work tree.
type source struct {
	*roots.Inspection
	// selectedRoots are the roots in the workspace of [Options.Workspace].
	selectedRoots []*roots.Root
}

// inspectFunc is a function that parses the roots of a tree: [roots.Inspect], or the slower [roots.InspectAllBlocks] if
// the resources are needed.
type inspectFunc func(context.Context, *git.Tree, string, *spec.Spec) (*roots.Inspection, error)

// loadSource parses the work tree. It returns a usage error if --env or a --param matches no root.
func (b builder) loadSource(ctx context.Context, inspect inspectFunc) (source, error) {
	tree, err := b.project.OpenWorkTree(ctx)
	if err != nil {
		return source{}, err
	}
	inspection, err := inspect(ctx, tree, b.project.Prefix, applyOptions(b.project.Spec, b.options))
	if err != nil {
		return source{}, err
	}
	getWorkspace := func(root *roots.Root) string { return root.Workspace }
	selectedRoots, err := selectWorkspace(inspection.Roots, b.options.Workspace, getWorkspace)
	if err != nil {
		return source{}, err
	}
	loaded := source{Inspection: inspection, selectedRoots: selectedRoots}
	return loaded, loaded.validateVariableNames(slices.Sorted(maps.Keys(b.options.Params)))
}

// validateVariableNames returns a usage error for the first of names that no selected root declares as a variable.
func (s source) validateVariableNames(names []string) error {
	if len(names) == 0 {
		return nil
	}
	var declaredNames []string
	for _, root := range s.selectedRoots {
		for _, rootModule := range s.ListRootModules(root) {
			for _, variable := range rootModule.Variables {
				declaredNames = append(declaredNames, variable.Name())
			}
		}
	}
	declaredNames = textutil.SortUnique(declaredNames)
	for _, name := range names {
		if !slices.Contains(declaredNames, name) {
			return usage.Errorf("--param: no root has a variable %q; %s", name, spec.SuggestName(name, declaredNames))
		}
	}
	return nil
}

// applyOptions returns config with options.Params added to the variables of every root. It does not modify config.
//
// If no root lists any workspace, the result also puts every root in the workspace options.Workspace. That is done only
// when no state is read, because selecting a workspace in a backend can create the workspace.
func applyOptions(config *spec.Spec, options Options) *spec.Spec {
	listsWorkspaces := slices.ContainsFunc(config.Roots, func(root spec.Root) bool { return len(root.Workspaces) > 0 })
	isDefaultWorkspace := options.Workspace == "" || options.Workspace == backend.DefaultWorkspace
	overridesWorkspace := !listsWorkspaces && !options.readsDeployed() && !isDefaultWorkspace
	if len(options.Params) == 0 && !overridesWorkspace {
		return config
	}
	modified := *config
	modified.Roots = slices.Clone(config.Roots)
	if len(modified.Roots) == 0 {
		modified.Roots = []spec.Root{{Dir: "**"}}
	}
	for i := range modified.Roots {
		root := &modified.Roots[i]
		variables := map[string]spec.Var{}
		maps.Copy(variables, root.Vars)
		for name, value := range options.Params {
			variables[name] = spec.Var{Value: value}
		}
		root.Vars = variables
		if overridesWorkspace {
			root.Workspaces = []string{options.Workspace}
		}
	}
	return &modified
}

// selectWorkspace returns the elements of allRoots that are in workspace. It also returns the roots that have no
// workspace, because all workspaces share them. If workspace is "", it returns every root. It returns a usage error if
// workspace is not the default workspace and no root is in it.
func selectWorkspace[Root any](allRoots []Root, workspace string, getWorkspace func(Root) string) ([]Root, error) {
	if workspace == "" {
		return allRoots, nil
	}
	knownWorkspaces := []string{backend.DefaultWorkspace}
	var selected []Root
	for _, root := range allRoots {
		rootWorkspace := getWorkspace(root)
		knownWorkspaces = append(knownWorkspaces, cmp.Or(rootWorkspace, backend.DefaultWorkspace))
		if rootWorkspace == "" || rootWorkspace == workspace {
			selected = append(selected, root)
		}
	}
	if !slices.Contains(knownWorkspaces, workspace) {
		return nil, usage.Errorf("--env: no root lists %q under workspaces in %s; %s",
			workspace, spec.FileName, spec.SuggestName(workspace, textutil.SortUnique(knownWorkspaces)))
	}
	return selected, nil
}

// reportProblems returns the problems in sluice.yml as an error. It only logs the problems in a root's own files, so
// that the graph is still built and can help to fix them.
func (b builder) reportProblems(problems spec.Problems) error {
	var configProblems spec.Problems
	for _, problem := range problems {
		if problem.Path != "" {
			configProblems = append(configProblems, problem)
		} else {
			b.project.Logf("%s", problem)
		}
	}
	return configProblems.Err()
}
