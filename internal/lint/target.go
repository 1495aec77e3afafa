package lint

import (
	"github.com/sluice-ci/sluice/internal/engine/choudoufu"
	"github.com/sluice-ci/sluice/internal/roots"
	"github.com/sluice-ci/sluice/internal/roots/module"
	"github.com/sluice-ci/sluice/internal/roots/terragrunt"
	"github.com/sluice-ci/sluice/ops/spec"
)

// target is a root with the configuration that the rules check.
type target struct {
	*roots.Root
	linter *linter
	// unit is nil unless the root is a Terragrunt unit.
	unit *terragrunt.Declaration
	// modules holds the root module, and then every local module that it calls directly or indirectly.
	modules []*module.Module
	// liveConfig is nil unless the root declares a choudoufu estate, whichever engine the project uses.
	liveConfig *choudoufu.Config
}

// newTarget loads the modules, the Terragrunt declaration and the choudoufu configuration of root.
func (l *linter) newTarget(root *roots.Root) target {
	modules := l.moduleLoader.ListReachableModules(l.ListRootModules(root))
	return target{
		Root:       root,
		linter:     l,
		unit:       terragrunt.ReadDeclaration(l.moduleLoader.Load(root.Path).Dir, l.Files),
		modules:    modules,
		liveConfig: l.readLiveConfig(root, modules[0]),
	}
}

func (t target) getBinary() spec.Binary { return t.linter.project.Spec.GetBinary() }

// getPosition returns the file and line at which to report a finding that concerns the whole root. In order of
// preference, that is the first line of a unit's file, the backend block, the first terraform or provider block, or the
// first line of the first file.
func (t target) getPosition() (file string, line int) {
	if t.unit != nil {
		return t.unit.File, 1
	}
	rootModule := t.modules[0]
	if rootModule.Backend != nil {
		return rootModule.Backend.Path, rootModule.Backend.Line
	}
	for _, blockType := range []string{"terraform", "provider"} {
		for _, file := range rootModule.Files {
			for block := range file.FindBlocks(blockType) {
				return file.Path, block.Line
			}
		}
	}
	if len(rootModule.Files) == 0 {
		return t.Path, 1
	}
	return rootModule.Files[0].Path, 1
}
