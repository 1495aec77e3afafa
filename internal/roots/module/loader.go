package module

import (
	"path"
	"strings"

	"github.com/sluice-ci/sluice/internal/dag"
	"github.com/sluice-ci/sluice/internal/engine/choudoufu"
	"github.com/sluice-ci/sluice/internal/roots/hclread"
	"github.com/sluice-ci/sluice/internal/roots/inputs"
)

// Loader reads the modules of a tree, each at most once.
type Loader struct {
	tree         *inputs.Tree
	modulesByDir map[string]*Module
}

// NewLoader returns a loader for tree.
func NewLoader(tree *inputs.Tree) *Loader {
	return &Loader{tree: tree, modulesByDir: map[string]*Module{}}
}

// Load returns the module in dir, after following symbolic links. If dir has no configuration, the module has no files.
func (l *Loader) Load(dir string) *Module {
	dir, _ = l.tree.ResolveLinks(dir)
	if cached := l.modulesByDir[dir]; cached != nil {
		return cached
	}
	loaded := newModule(dir, l.parseFiles(dir))
	if loaded.Backend == nil && dir != "" {
		loaded.Backend = l.parseSidecar(dir)
	}
	l.modulesByDir[dir] = loaded
	return loaded
}

// parseFiles returns the files in dir that the engine loads.
func (l *Loader) parseFiles(dir string) []File {
	var files []File
	for _, baseName := range l.tree.ListFileNames(dir) {
		name := path.Join(dir, baseName)
		if !l.tree.IsLoadedConfiguration(name) {
			continue
		}
		if file := l.tree.ParseFile(name, hclread.Terraform); file != nil {
			files = append(files, File{Path: name, File: file})
		}
	}
	return files
}

// parseSidecar parses choudoufu's sidecar file in dir, which declares a live root outside the .tf files. It returns the
// file's attributes as a block of type "live", or nil if there is no such file.
func (l *Loader) parseSidecar(dir string) *Block {
	name := path.Join(dir, choudoufu.SidecarFileName)
	file := l.tree.ParseFile(name, hclread.VarFile)
	if file == nil {
		return nil
	}
	return &Block{Path: name, Block: &hclread.Block{Type: "live", Line: 1, Attrs: file.Attrs}}
}

// ParseLocalSource returns source with forward slashes, and whether it may be a local path rather than a download.
func ParseLocalSource(source hclread.PartialString) (hclread.PartialString, bool) {
	source.Prefix = strings.ReplaceAll(source.Prefix, `\`, "/")
	for _, localPrefix := range []string{"./", "../", "/"} {
		mayHavePrefix := source.IsPartial && strings.HasPrefix(localPrefix, source.Prefix)
		if mayHavePrefix || strings.HasPrefix(source.Prefix, localPrefix) {
			return source, true
		}
	}
	return source, false
}

// ListReachableModules returns the modules in starts, followed by every local module that they call directly or
// indirectly.
func (l *Loader) ListReachableModules(starts []*Module) []*Module {
	return dag.ListReachable(starts, func(caller *Module) []*Module {
		var called []*Module
		for _, dir := range l.ListCalledDirs(caller) {
			called = append(called, l.Load(dir))
		}
		return called
	})
}

// ListCalledDirs returns the directories of the local modules that caller calls when its variables have their defaults.
func (l *Loader) ListCalledDirs(caller *Module) []string {
	if len(caller.Calls) == 0 {
		return nil
	}
	var dirs []string
	rootInstance := l.OpenRoot(Root{Module: caller}).instance
	for _, call := range caller.Calls {
		dirs = append(dirs, rootInstance.listSourceDirs(call)...)
	}
	return dirs
}
