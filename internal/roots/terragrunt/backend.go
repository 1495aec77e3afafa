package terragrunt

import (
	"cmp"
	"maps"
	"path"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/sluice-ci/sluice/internal/roots/hclread"
	"github.com/sluice-ci/sluice/internal/roots/module"
)

// readGenerateBlocks records the files that the generate blocks of layer write, and any backend that they declare.
func (u *Unit) readGenerateBlocks(layer *configFile) {
	for block := range layer.FindBlocks("generate") {
		contents := layer.scope.EvaluateTemplate(block.GetAttr("contents"))
		if rawPath, isKnown := layer.scope.EvaluateString(block.GetAttr("path")); isKnown {
			name := path.Join(layer.unitDir, rawPath)
			layer.inputs.AddGeneratedFile(name)
			u.Generated = slices.DeleteFunc(u.Generated, func(file module.File) bool { return file.Path == name })
			if layer.inputs.IsLoadedConfiguration(name) && !layer.isTrue(block.GetAttr("disable")) {
				if file, ok := module.ParseGeneratedFile(name, contents); ok {
					u.Generated = append(u.Generated, file)
				}
			}
		}
		if config := module.ParseGeneratedBackend(contents); config.Kind != "" {
			config.File, config.Line = layer.path, block.Line
			u.Backend = config
		}
	}
}

// readRemoteState sets u.Backend from the remote_state block or attribute of layer. If isDeepMerge is set, the settings
// are merged into the settings of earlier layers instead of replacing them.
func (u *Unit) readRemoteState(layer *configFile, isDeepMerge bool) {
	line := 1
	for block := range layer.FindBlocks("remote_state") {
		line = block.Line
	}
	for _, remoteState := range layer.evaluateBlocksOrAttribute("remote_state") {
		attributes, _ := hclread.GetAttributes(remoteState)
		generate, _ := hclread.GetAttributes(attributes["generate"])
		if rawPath, isKnown := hclread.ConvertToString(generate["path"]); isKnown {
			layer.inputs.AddGeneratedFile(path.Join(layer.unitDir, rawPath))
		}
		settings := map[string]string{}
		if isDeepMerge {
			maps.Copy(settings, u.Backend.Settings)
		}
		maps.Copy(settings, module.FlattenSettings(attributes["config"]))
		kind, _ := hclread.ConvertToString(attributes["backend"])
		u.Backend = module.BackendConfig{
			Kind: cmp.Or(kind, "terragrunt"), Settings: settings, File: layer.path, Line: line,
		}
	}
}

// evaluateBlocksOrAttribute returns the value of each block of type name as an object, followed by the value of the
// attribute called name if it is set. Terragrunt accepts a setting such as remote_state in both forms.
func (c *configFile) evaluateBlocksOrAttribute(name string) []cty.Value {
	var objects []cty.Value
	for block := range c.FindBlocks(name) {
		objects = append(objects, c.scope.EvaluateBlock(block))
	}
	if expr := c.GetAttr(name); !expr.IsZero() {
		objects = append(objects, c.scope.Evaluate(expr))
	}
	return objects
}
