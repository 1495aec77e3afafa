package engine

import (
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/internal/textutil"
)

var (
	// programResourcePattern matches types that run a local program, such as external, local_command and shell_script.
	programResourcePattern = textutil.LazyPattern(
		`^(external$|shell_|ansible_|kubectl_kustomize)|_(command|exec|external|script)$`)
	rootPathPattern = textutil.LazyPattern(`\bpath\s*\.\s*(root|cwd)\b`)
)

// RunsPrograms reports whether the root may access paths that cannot be found by reading the repository's files. That
// is so if one of its modules runs a local program or cannot be analysed, or if a downloaded module refers to path.root
// or path.cwd.
func (r *Root) RunsPrograms() bool {
	for _, config := range r.tree.configByDir {
		if config.hasLocalExec || config.usesProgramResources || config.isAmbiguous {
			return true
		}
	}
	isRootModuleDownloaded := r.unitSource.digest != ""
	usesRootPath := func(module moduleRecord) bool { return r.tree.configByDir[module.Dir].usesRootPath }
	return isRootModuleDownloaded && r.config.usesRootPath ||
		slices.ContainsFunc(r.tree.downloadedModules, usesRootPath)
}

func isProgramResource(resourceType string) bool {
	return programResourcePattern().MatchString(strings.ToLower(resourceType))
}
