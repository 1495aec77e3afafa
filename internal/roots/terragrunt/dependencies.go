package terragrunt

import (
	"path"

	"github.com/zclconf/go-cty/cty"

	"github.com/sluice-ci/sluice/internal/roots/hclread"
	"github.com/sluice-ci/sluice/internal/roots/inputs"
)

// Dependency is a unit that must be applied first.
type Dependency struct {
	// Dir is "" if the path is unknown or outside the repository.
	Dir string
	// Name is "dependency.LABEL", or "dependencies" for a path in that block.
	Name string
	File string
	Line int
	// IsOptional marks a dependency that exists only under an unknown condition.
	IsOptional bool
}

// ReadsOutputs reports whether the unit reads the outputs of the dependency. That is false for a path in the
// dependencies block, which only orders units.
func (d Dependency) ReadsOutputs() bool { return d.Name != "dependencies" }

// mergedDependency is the result of merging the dependency blocks that have one label.
type mergedDependency struct {
	// layer is the file that sets configPath, or nil if none does.
	layer      *configFile
	configPath hclread.Expr
	enabled    cty.Value
}

// readDependencies appends to u.Dependencies the enabled dependencies of file and its includes, after merging the
// dependency blocks by label. isIndirect is true if file is loaded by read_terragrunt_config. Terragrunt does not order
// the unit after the dependencies of such a file, so its dependency blocks are optional and its dependencies block is
// ignored.
func (u *Unit) readDependencies(file *configFile, isIndirect bool) {
	mergedByLabel := map[string]mergedDependency{}
	var labels []string
	for _, layer := range file.listLayers() {
		for block := range layer.FindBlocks("dependency") {
			merged, isRedefined := mergedByLabel[block.Name()]
			if !isRedefined {
				labels = append(labels, block.Name())
			}
			if configPath := block.GetAttr("config_path"); !configPath.IsZero() {
				merged.layer, merged.configPath = layer, configPath
			}
			if enabled := block.GetAttr("enabled"); !enabled.IsZero() || !isRedefined || !file.isDeepMerge() {
				merged.enabled = layer.scope.Evaluate(enabled)
			}
			mergedByLabel[block.Name()] = merged
		}
		for block := range layer.FindBlocks("dependencies") {
			if !isIndirect {
				u.addDependencies(layer, "dependencies", block.GetAttr("paths"), false)
			}
		}
	}
	for _, label := range labels {
		merged := mergedByLabel[label]
		if enabled, _ := hclread.ConvertToString(merged.enabled); enabled != "false" && merged.layer != nil {
			isOptional := isIndirect || !merged.enabled.IsKnown()
			u.addDependencies(merged.layer, "dependency."+label, merged.configPath, isOptional)
		}
	}
}

// addDependencies adds a dependency called name for each possible value of pathsExpr, which is in layer.
func (u *Unit) addDependencies(layer *configFile, name string, pathsExpr hclread.Expr, isOptional bool) {
	isOptional = isOptional || !layer.scope.Evaluate(pathsExpr).IsWhollyKnown()
	for _, value := range layer.scope.EvaluateStrings(pathsExpr) {
		dir, isInside := inputs.ResolvePath(layer.dir, value.Prefix)
		if _, isFile := layer.inputs.ResolveFile(dir); isFile {
			dir = path.Dir(dir)
		}
		if !isInside || value.IsPartial {
			dir = ""
		}
		u.Dependencies = append(u.Dependencies, Dependency{
			Dir: dir, Name: name, File: layer.path, Line: pathsExpr.Line, IsOptional: isOptional,
		})
	}
}
