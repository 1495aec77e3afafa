package lint

import (
	"path"
	"slices"

	"github.com/sluice-ci/sluice/internal/roots/inputs"
)

var missingLockFileRule = rule{code: "TF003", severity: Warning, check: checkLockFile}

// checkLockFile reports root if it uses a provider but has no dependency lock file.
func checkLockFile(root target, report reportFunc) {
	if root.hasLockFile() {
		return
	}
	provider, usesProvider := root.findFirstProvider()
	if !usesProvider {
		return
	}
	program := string(root.getBinary())
	if root.IsTerragruntUnit {
		program = "terragrunt"
	}
	file, line := root.getPosition()
	report(file, line, `%s uses the provider %s and has no %s, so each run may install another version; `+
		`run "%s init" in that directory, and commit the lock file`, root.Path, provider, inputs.LockFile, program)
}

// hasLockFile reports whether the root has a dependency lock file. For a Terragrunt unit it also looks in the source
// directories, because Terragrunt runs the engine in a copy of the source.
func (t target) hasLockFile() bool {
	dirs := []string{t.Path}
	for _, rootModule := range t.linter.ListRootModules(t.Root) {
		dirs = append(dirs, rootModule.Dir)
	}
	return slices.ContainsFunc(dirs, func(dir string) bool {
		return t.linter.Files.Exists(path.Join(dir, inputs.LockFile))
	})
}

// findFirstProvider returns the local name of a provider that the root or one of its local modules needs.
func (t target) findFirstProvider() (name string, found bool) {
	for _, reachable := range t.modules {
		for _, file := range reachable.Files {
			if len(file.Providers) > 0 {
				return file.Providers[0], true
			}
		}
	}
	return "", false
}
