package terragrunt

import (
	"maps"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/sluice-ci/sluice/internal/roots/hclread"
	"github.com/sluice-ci/sluice/internal/roots/inputs"
)

// Declaration holds a unit's source and mock outputs after its includes are merged, with their positions.
type Declaration struct {
	// File is the path of the unit's own file.
	File string
	// Source is terraform.source. Its value is null if the unit has none.
	Source Setting
	// SourceExpr is the expression of Source, and SourceValues holds its possible values.
	SourceExpr   hclread.Expr
	SourceValues []hclread.PartialString
	// EvaluatedFiles lists the files that Source may be computed from.
	EvaluatedFiles []string
	// IsSourceLocal means that Source is a directory of the repository.
	IsSourceLocal bool
	Mocks         []Mocks
}

// Setting is an attribute's value and position.
type Setting struct {
	Value cty.Value
	File  string
	Line  int
}

// Mocks holds the mock outputs of one enabled dependency block.
type Mocks struct {
	Dependency string
	Outputs    Setting
	// Commands has each list of allowed commands. A deep merge concatenates them.
	Commands []Setting

	// isDisabled means that the dependency sets enabled = false, and skipsOutputs that it sets skip_outputs = true. In
	// both cases the mock outputs are deliberately used as constants.
	isDisabled, skipsOutputs bool
}

// ReadDeclaration reads the unit in dir. It returns nil if dir has no unit.
func ReadDeclaration(dir string, tree *inputs.Tree) *Declaration {
	file := openUnit(dir, tree.NewInputs())
	if file == nil {
		return nil
	}
	layout := file.readLayout()
	declaration := &Declaration{
		File:          file.path,
		Source:        Setting{Value: cty.NullVal(cty.String)},
		IsSourceLocal: len(layout.Modules) > 0,
	}
	for _, layer := range file.listLayers() {
		for block := range layer.FindBlocks("terraform") {
			if source, isSet := layer.readSetting(block, "source"); isSet {
				declaration.Source = source
				declaration.SourceExpr = block.GetAttr("source")
				declaration.SourceValues = layer.scope.EvaluateStrings(declaration.SourceExpr)
			}
		}
		for block := range layer.FindBlocks("dependency") {
			declaration.mergeMocks(layer, block, file.isDeepMerge())
		}
	}
	declaration.EvaluatedFiles = slices.Concat(layout.Includes, slices.Sorted(maps.Keys(file.openedFiles)))
	declaration.Mocks = slices.DeleteFunc(declaration.Mocks, func(mocks Mocks) bool {
		return mocks.isDisabled || mocks.skipsOutputs || mocks.Outputs.File == ""
	})
	return declaration
}

// mergeMocks merges the mock settings of block, a dependency block of layer, into d.Mocks. Unless isDeepMerge is set,
// they replace the settings of an earlier block with the same label.
func (d *Declaration) mergeMocks(layer *configFile, block *hclread.Block, isDeepMerge bool) {
	index := slices.IndexFunc(d.Mocks, func(mocks Mocks) bool { return mocks.Dependency == block.Name() })
	if index < 0 {
		index = len(d.Mocks)
		d.Mocks = append(d.Mocks, Mocks{Dependency: block.Name()})
	} else if !isDeepMerge {
		d.Mocks[index] = Mocks{Dependency: block.Name()}
	}
	mocks := &d.Mocks[index]
	if outputs, isSet := layer.readSetting(block, "mock_outputs"); isSet {
		mocks.Outputs = outputs
	}
	if commands, isSet := layer.readSetting(block, "mock_outputs_allowed_terraform_commands"); isSet {
		mocks.Commands = append(mocks.Commands, commands)
	}
	if enabled, isSet := layer.readSetting(block, "enabled"); isSet {
		mocks.isDisabled = enabled.Value.RawEquals(cty.False)
	}
	if skipOutputs, isSet := layer.readSetting(block, "skip_outputs"); isSet {
		mocks.skipsOutputs = skipOutputs.Value.RawEquals(cty.True)
	}
}

// readSetting evaluates the attribute of block called name. isSet is false if it is absent or null.
func (c *configFile) readSetting(block *hclread.Block, name string) (setting Setting, isSet bool) {
	expr := block.GetAttr(name)
	value := c.scope.Evaluate(expr)
	return Setting{Value: value, File: c.path, Line: expr.Line}, !value.IsNull()
}
