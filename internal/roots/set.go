// Package roots finds a repository's roots, their order and the files that each one reads.
//
// It needs only git: no init, credentials or network. Two roots with equal fingerprints read the same files with the
// same settings. If a path cannot be determined statically, every file that it may refer to is an input.
//
// Unless a comment states otherwise, a path is slash-separated and relative to the top of the repository.
package roots

import (
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/internal/dag"
	"github.com/sluice-ci/sluice/internal/git"
	"github.com/sluice-ci/sluice/internal/roots/inputs"
	"github.com/sluice-ci/sluice/ops/spec"
)

// Set holds the roots that one sluice.yml defines in one git tree. Once loaded, it is safe for concurrent use.
type Set struct {
	// Roots are in run order: by wave, then by name.
	Roots           []*Root
	UnresolvedReads []UnresolvedRead
	// Warnings name the files that declare infrastructure which is not planned.
	Warnings []string

	gitTree *git.Tree
	// specDir is the directory of sluice.yml.
	specDir     string
	spec        *spec.Spec
	cache       *inputs.Cache
	rootsByName map[string]*Root
}

// UnresolvedRead is a state read, or a Terragrunt dependency, that does not result in a dependency between roots.
type UnresolvedRead struct {
	// Root is the name of the root that reads.
	Root string `json:"root"`
	File string `json:"file"`
	Line int    `json:"line"`
	// Reason names the read, and explains why it is unresolved.
	Reason string `json:"reason"`
}

func (u UnresolvedRead) String() string {
	return fmt.Sprintf("%s:%d: %s: %s", u.File, u.Line, u.Root, u.Reason)
}

// GetRoot returns the root called name, or nil.
func (s *Set) GetRoot(name string) *Root { return s.rootsByName[name] }

// ResolveRoot returns the root whose name is nameOrDir, or else the only root in that directory.
func (s *Set) ResolveRoot(nameOrDir string) (*Root, error) {
	if root := s.rootsByName[nameOrDir]; root != nil {
		return root, nil
	}
	dir := path.Clean(filepath.ToSlash(nameOrDir))
	switch matches := filterRoots(s.Roots, func(root *Root) bool { return root.Dir == dir }); len(matches) {
	case 0:
		return nil, fmt.Errorf("no root is named %q; %s", nameOrDir, s.suggestName(nameOrDir))
	case 1:
		return matches[0], nil
	default:
		return nil, fmt.Errorf("%s has several roots; name one of %s", dir, strings.Join(listNames(matches), ", "))
	}
}

// suggestName returns the advice that ends an error about unknownName, such as a root name with a similar spelling.
func (s *Set) suggestName(unknownName string) string {
	return spec.SuggestName(unknownName, slices.Sorted(maps.Keys(s.rootsByName)))
}

// MatchRoots returns, in run order, the roots whose names match one of patterns. If patterns is empty, it returns all
// roots. If a pattern matches no root, it returns an error of type [spec.Problems].
func (s *Set) MatchRoots(patterns []string) ([]*Root, error) {
	matches := filterRoots(s.Roots, func(root *Root) bool { return spec.MatchOrAll(patterns, root.Name) })
	var problems spec.Problems
	for _, pattern := range patterns {
		if !slices.ContainsFunc(matches, func(root *Root) bool { return spec.Match([]string{pattern}, root.Name) }) {
			message := fmt.Sprintf("no root matches %q; %s", pattern, s.suggestName(pattern))
			problems = append(problems, spec.Problem{Message: message})
		}
	}
	if err := problems.Err(); err != nil {
		return nil, err
	}
	return matches, nil
}

// IncludeDownstream returns, in run order, the given roots and every root that depends on one of them transitively.
func (s *Set) IncludeDownstream(roots []*Root) []*Root {
	included := map[string]bool{}
	for _, root := range roots {
		included[root.Name] = true
	}
	for _, root := range s.Roots {
		if slices.ContainsFunc(root.DependsOn, func(name string) bool { return included[name] }) {
			included[root.Name] = true
		}
	}
	return filterRoots(s.Roots, func(root *Root) bool { return included[root.Name] })
}

// ListUpstream returns the transitive dependencies of the root called name, nearest first.
func (s *Set) ListUpstream(name string) []*Root {
	return s.listReachableRoots(name, func(root *Root) []*Root { return root.upstream })
}

// ListOutputSources returns the roots whose outputs the root called name may read, directly or through other roots.
// Unlike [Set.ListUpstream], it includes the sources that the root does not wait for.
func (s *Set) ListOutputSources(name string) []*Root {
	return s.listReachableRoots(name, (*Root).listDirectSources)
}

// listReachableRoots returns the other roots that are reachable from the root called name, nearest first.
func (s *Set) listReachableRoots(name string, listNeighbors func(*Root) []*Root) []*Root {
	return dag.ListReachable([]*Root{s.rootsByName[name]}, listNeighbors)[1:]
}

// FindRootsReading returns the roots that read, or may read, one of paths.
func (s *Set) FindRootsReading(paths []string) []*Root {
	return filterRoots(s.Roots, func(root *Root) bool { return slices.ContainsFunc(paths, root.inputs.MayRead) })
}
