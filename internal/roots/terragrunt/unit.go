// Package terragrunt reads Terragrunt units without running Terragrunt.
//
// It evaluates includes, local values and the path functions. A value that comes from the environment, a command or
// a dependency is unknown, and every file that it may refer to is an input.
package terragrunt

import (
	"maps"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/sluice-ci/sluice/internal/roots/inputs"
	"github.com/sluice-ci/sluice/internal/roots/module"
)

// Unit is a Terragrunt unit.
type Unit struct {
	Layout
	Dependencies []Dependency
	// Backend comes from remote_state or a generate block. Its Kind is "" if there is neither.
	Backend module.BackendConfig
	// VarFiles lists the var files that extra_arguments may add.
	VarFiles []string
	// Inputs is the merged value of the inputs attribute.
	Inputs cty.Value
	// Generated holds the configuration from generate blocks that may have inputs of its own.
	Generated []module.File
	Exclusion Exclusion

	file *configFile
}

// ReadUnit reads the unit in dir, and adds to unitInputs the files that it reads, except its module's files.
// It returns nil if dir has no unit.
func ReadUnit(dir string, unitInputs *inputs.Inputs, features Features) *Unit {
	file := openUnit(dir, unitInputs)
	if file == nil {
		return nil
	}
	file.recordInputs()
	unit := &Unit{Layout: file.readLayout(), Inputs: file.evaluateMergedInputs(), file: file}
	file.recordHooks()
	fileWithFeatures := file.reopenWithFeatures(features)
	unit.Exclusion = fileWithFeatures.readExclusion()
	unit.readDependencies(fileWithFeatures, false)
	for _, layer := range file.listLayers() {
		unit.readVarFiles(layer)
		unit.readGenerateBlocks(layer)
		unit.readRemoteState(layer, file.isDeepMerge())
	}
	// Also add the dependencies of each file that read_terragrunt_config loads, because that function's result includes
	// their outputs.
	for _, name := range slices.Sorted(maps.Keys(file.openedFiles)) {
		if opened := file.openedFiles[name]; opened != nil && opened != file {
			unit.readDependencies(opened, true)
		}
	}
	return unit
}
