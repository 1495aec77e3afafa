package roots

import (
	"path"
	"slices"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/sluice-ci/sluice/internal/dag"
	"github.com/sluice-ci/sluice/internal/git"
	"github.com/sluice-ci/sluice/internal/roots/inputs"
	"github.com/sluice-ci/sluice/internal/roots/terragrunt"
)

// discovery finds the roots of a tree. It records which directories are called as modules or included by Terragrunt
// units, because those are not roots. The keys of its maps are directories.
type discovery struct {
	*builder
	unitLayouts map[string]*terragrunt.Layout
	// includedDirs holds the directories whose terragrunt.hcl is included by a unit in another directory.
	includedDirs map[string]bool
	calledDirs   map[string][]string
	callerDirs   map[string][]string
	// templateDirs holds the directories that a Terragrunt stack copies.
	templateDirs []string
}

// discoverRootDirs returns each directory in configDirs that is a root, rather than a called module, an include or a
// template.
func (b *builder) discoverRootDirs(configDirs []string) []string {
	d := &discovery{
		builder:      b,
		unitLayouts:  map[string]*terragrunt.Layout{},
		includedDirs: map[string]bool{},
		calledDirs:   map[string][]string{},
		callerDirs:   map[string][]string{},
	}
	for _, dir := range configDirs {
		d.addDirectory(dir)
	}
	d.readStacks()
	return slices.DeleteFunc(slices.Clone(configDirs), func(dir string) bool {
		return d.isTemplate(dir) || !d.isRoot(dir)
	})
}

// addDirectory records what the configuration in dir calls and includes.
func (d *discovery) addDirectory(dir string) {
	d.calledDirs[dir] = d.moduleLoader.ListCalledDirs(d.moduleLoader.Load(dir))
	if layout := d.readUnitLayout(dir); layout != nil {
		d.unitLayouts[dir] = layout
		for _, file := range layout.Includes {
			if inputs.IsUnitFile(path.Base(file)) && path.Dir(file) != dir {
				d.includedDirs[path.Dir(file)] = true
			}
		}
		for _, sourceDir := range layout.Modules {
			d.calledDirs[dir] = append(d.calledDirs[dir], d.resolveDir(sourceDir))
		}
	}
	for _, calledDir := range d.calledDirs[dir] {
		d.callerDirs[calledDir] = append(d.callerDirs[calledDir], dir)
	}
}

// isRoot reports whether the configuration in dir is a root. A Terragrunt unit is a root unless it is the parent
// configuration of other units. Any other directory is a root if it declares a backend or a provider and is not called
// as a module.
func (d *discovery) isRoot(dir string) bool {
	loaded := d.moduleLoader.Load(dir)
	if layout := d.unitLayouts[dir]; layout != nil {
		// A terragrunt.hcl that has no module and has other units below it is a parent configuration, even if no unit
		// includes it yet.
		hasModule := layout.HasSource || len(loaded.Files) > 0
		return !d.includedDirs[dir] && (hasModule || !d.hasUnitsBelow(dir))
	}
	// Reject a directory that declares neither a backend nor a provider. Keep it if it has a syntax error, because the
	// unparsed text may declare a backend.
	if loaded.Backend == nil && !loaded.HasProvider && loaded.Err == nil {
		return false
	}
	if len(d.callerDirs[dir]) == 0 {
		return true
	}
	// dir has callers, so it is a root only if all of them can be ignored. Ignore a caller that dir itself calls,
	// directly or transitively. If dir has a backend, also ignore an excluded caller, such as a test.
	ownDirs := dag.ListReachable([]string{dir}, func(caller string) []string { return d.calledDirs[caller] })
	isIgnoredCaller := func(caller string) bool {
		return slices.Contains(ownDirs, caller) || loaded.Backend != nil && d.isExcluded(caller)
	}
	return !slices.ContainsFunc(d.callerDirs[dir], func(caller string) bool { return !isIgnoredCaller(caller) })
}

func (d *discovery) hasUnitsBelow(dir string) bool {
	return slices.ContainsFunc(d.tree.ListEntries(dir), func(entry git.Entry) bool {
		parent := path.Dir(entry.Path)
		return parent != dir && d.unitLayouts[parent] != nil
	})
}

// isExcluded reports whether the exclude key of sluice.yml matches dir or one of its ancestors.
func (s *Set) isExcluded(dir string) bool {
	return slices.ContainsFunc(s.spec.Exclude, func(pattern string) bool { return s.matchesExclude(pattern, dir) })
}

// matchesExclude reports whether pattern, which is relative to sluice.yml, matches dir or one of its ancestors.
// The pattern "." matches only the directory of sluice.yml.
func (s *Set) matchesExclude(pattern, dir string) bool {
	pattern = path.Clean(pattern)
	relativeDir := inputs.MakeRelative(s.specDir, dir)
	if pattern == "." {
		return relativeDir == "."
	}
	return inputs.IsWithin(pattern, relativeDir) || doublestar.MatchUnvalidated(pattern+"/**", relativeDir)
}
