package roots

import (
	"errors"
	"maps"
	"slices"

	"github.com/sluice-ci/sluice/internal/dag"
)

// CloneWithDependencies returns a copy of the set that has additional dependencies and no canaries. For each entry of
// dependsOn, the roots that match the key depend on the roots that match the value. Keys and values are root names or
// globs. It returns an error if a pattern matches no root, or if the dependencies form a cycle.
func (s *Set) CloneWithDependencies(dependsOn map[string][]string) (*Set, error) {
	clone := newSet(s.gitTree, s.specDir, s.spec, s.cache)
	for _, original := range s.Roots {
		root := new(*original)
		root.IsCanary = false
		root.upstream, root.unorderedSources, root.predecessors = nil, nil, nil
		// Link to the copies of the upstream roots. They already exist, because s.Roots is in run order.
		for _, name := range original.DependsOn {
			root.upstream = append(root.upstream, clone.rootsByName[name])
		}
		clone.Roots = append(clone.Roots, root)
		clone.rootsByName[root.Name] = root
	}
	for _, pattern := range slices.Sorted(maps.Keys(dependsOn)) {
		if err := clone.addDependencies(pattern, dependsOn[pattern]); err != nil {
			return nil, err
		}
	}
	finder := dag.NewCycleFinder(func(root *Root) []*Root { return root.upstream })
	for _, root := range clone.Roots {
		if cycle := finder.FindCycle(root); cycle != nil {
			return nil, errors.New(describeCycle(cycle))
		}
		root.upstream = sortUniqueRoots(root.upstream)
		root.DependsOn = listNames(root.upstream)
	}
	clone.Roots = slices.Concat(GroupIntoWaves(clone.Roots)...)
	return clone, nil
}

// addDependencies makes each root that matches dependentPattern depend on the other roots that match upstreamPatterns.
func (s *Set) addDependencies(dependentPattern string, upstreamPatterns []string) error {
	dependents, err := s.MatchRoots([]string{dependentPattern})
	if err != nil || len(upstreamPatterns) == 0 {
		return err
	}
	upstreamRoots, err := s.MatchRoots(upstreamPatterns)
	if err != nil {
		return err
	}
	for _, dependent := range dependents {
		for _, upstream := range upstreamRoots {
			if upstream != dependent {
				dependent.upstream = append(dependent.upstream, upstream)
			}
		}
	}
	return nil
}
