package status

import (
	"context"

	"github.com/sluice-ci/sluice/internal/checkout"
	"github.com/sluice-ci/sluice/internal/roots"
	"github.com/sluice-ci/sluice/ops/result"
)

// ListRoots returns the roots of the work tree in run order. If base is not "", it returns only the roots that the
// changes since that ref may affect.
func ListRoots(ctx context.Context, project *checkout.Project, base string) (*result.RootList, error) {
	workTree, err := project.LoadWorkTree(ctx)
	if err != nil {
		return nil, err
	}
	selection, err := project.SelectAffected(ctx, workTree, base)
	if err != nil {
		return nil, err
	}
	list := &result.RootList{
		Version:  result.Version,
		Roots:    []result.ListedRoot{},
		Removed:  ListRemovedInSelection(selection),
		Warnings: workTree.Warnings,
	}
	for _, selected := range selection.Roots {
		root := selected.Root
		// Copy DependsOn and Reasons into non-nil slices, so that JSON shows [] instead of null.
		listed := result.ListedRoot{
			Name:          root.Name,
			Dir:           root.Dir,
			Wave:          root.Wave,
			DependsOn:     append([]string{}, root.DependsOn...),
			Reasons:       append([]string{}, selected.Reasons...),
			AlwaysPlanned: root.IsVolatile(),
			Excluded:      root.Exclusion.Apply,
		}
		if listed.AlwaysPlanned && base == "" {
			listed.Reasons = append(listed.Reasons, root.DescribeVolatileInputs()...)
		}
		if root.Err != nil {
			listed.Error = root.Err.Error()
		}
		list.Roots = append(list.Roots, listed)
	}
	for _, read := range workTree.UnresolvedReads {
		list.Unresolved = append(list.Unresolved, read.String())
	}
	return list, nil
}

// ListRemovedInSelection converts selection.Removed, the roots that were deleted since the base commit, to the form
// that is reported to users. The list is never nil.
func ListRemovedInSelection(selection roots.Selection) []result.RemovedRoot {
	removed := []result.RemovedRoot{}
	for _, root := range selection.Removed {
		removed = append(removed, result.RemovedRoot{Name: root.Name, State: root.State, RenamedTo: root.RenamedTo})
	}
	return removed
}
