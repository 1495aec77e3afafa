package roots

import (
	"maps"
	"path"
	"slices"

	"github.com/sluice-ci/sluice/internal/roots/inputs"
	"github.com/sluice-ci/sluice/internal/roots/terragrunt"
	"github.com/sluice-ci/sluice/internal/textutil"
)

// readStacks records the templates of every Terragrunt stack, and the modules that they call.
func (d *discovery) readStacks() {
	if len(d.tree.StackFiles) == 0 {
		return
	}
	unitDirs := slices.Sorted(maps.Keys(d.unitLayouts))
	for _, stackFile := range d.tree.StackFiles {
		for _, template := range terragrunt.ListTemplates(stackFile, d.tree, unitDirs) {
			if !inputs.IsWithin(template.Dir, stackFile) {
				d.templateDirs = append(d.templateDirs, template.Dir)
			}
			for _, moduleDir := range template.Modules {
				calledDir := d.resolveDir(moduleDir)
				d.callerDirs[calledDir] = append(d.callerDirs[calledDir], template.Dir)
			}
		}
	}
	d.templateDirs = textutil.SortUnique(d.templateDirs)
	d.addStackWarnings()
}

// addStackWarnings warns about each stack of this project, since the units that it generates are not planned.
func (d *discovery) addStackWarnings() {
	for _, stackFile := range d.tree.StackFiles {
		dir := path.Dir(stackFile)
		if !inputs.IsWithin(d.specDir, dir) || d.isExcluded(dir) || d.isTemplate(dir) || d.hasOtherSpec(dir) {
			continue
		}
		warning := stackFile + ": Terragrunt stacks are not supported, so the units of this stack are not " +
			"planned or applied unless they are committed"
		if !slices.Contains(d.Warnings, warning) {
			d.Warnings = append(d.Warnings, warning)
		}
	}
}

// isTemplate reports whether a stack copies dir or one of its ancestors.
func (d *discovery) isTemplate(dir string) bool {
	return slices.ContainsFunc(d.templateDirs, func(template string) bool { return inputs.IsWithin(template, dir) })
}
