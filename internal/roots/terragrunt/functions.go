package terragrunt

import (
	"path"
	"strings"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"

	"github.com/sluice-ci/sluice/internal/roots/hclread"
	"github.com/sluice-ci/sluice/internal/roots/inputs"
)

// ResolveFunction implements [hclread.Resolver] for Terragrunt's path and file functions. As in Terragrunt, the
// directory that a relative path starts from depends on the function.
func (c *configFile) ResolveFunction(name string) (function.Function, bool) {
	switch name {
	case "file", "fileset":
		if name == "fileset" || !c.isFileContentUnknown {
			return c.inputs.ResolveFunction(path.Dir(c.path), name)
		}
	case "abspath":
		return c.inputs.ResolveFunction(c.unitDir, name)
	case "read_terragrunt_config":
		return hclread.NewStringFunction(c.evaluateReadConfig), true
	case "read_tfvars_file":
		return hclread.NewUnaryFunction(c.evaluateReadVarFile), true
	case "find_in_parent_folders":
		return hclread.NewStringFunction(c.evaluateFindInParents), true
	}
	return hclread.NewStringFunction(func(args []string) cty.Value {
		if dir, ok := c.evaluateDirectoryFunction(name, strings.Join(args, "")); ok {
			return cty.StringVal(dir)
		}
		return cty.DynamicVal
	}), true
}

// evaluateDirectoryFunction returns the result of the Terragrunt function called name, such as get_terragrunt_dir. It
// returns false if name is not one of the functions that return a directory. includeLabel is the optional argument of
// the functions that refer to an include.
func (c *configFile) evaluateDirectoryFunction(name, includeLabel string) (string, bool) {
	switch name {
	case "get_terragrunt_dir":
		return inputs.MakeAbsolute(c.dir), true
	case "get_original_terragrunt_dir":
		return inputs.MakeAbsolute(c.unitDir), true
	case "get_repo_root":
		return inputs.MakeAbsolute("."), true
	case "get_path_from_repo_root":
		return c.dir, true
	case "get_path_to_repo_root":
		return inputs.MakeRelative(c.dir, "."), true
	case "get_parent_terragrunt_dir":
		return inputs.MakeAbsolute(c.getIncludeDir(includeLabel)), true
	case "path_relative_to_include":
		return inputs.MakeRelative(c.getIncludeDir(includeLabel), c.dir), true
	case "path_relative_from_include":
		return inputs.MakeRelative(c.dir, c.getIncludeDir(includeLabel)), true
	}
	return "", false
}

// getIncludeDir returns the directory of the included file that has label. If c has exactly one include, label is
// ignored. If no include matches, it returns the directory of c itself.
func (c *configFile) getIncludeDir(label string) string {
	dir := path.Dir(c.path)
	for _, include := range c.includes {
		if len(c.includes) == 1 || include.label == label {
			dir = path.Dir(include.path)
		}
	}
	return dir
}

// evaluateReadConfig implements read_terragrunt_config(path, default). If the file is not in the tree, the result is
// unknown even if there is a default, because a job may write the file.
func (c *configFile) evaluateReadConfig(args []string) cty.Value {
	if len(args) == 0 {
		return cty.DynamicVal
	}
	name, isInside := inputs.ResolvePath(c.dir, args[0])
	if !isInside {
		return cty.DynamicVal
	}
	file := c.openFile(c.findConfigPath(name), c.provenance)
	if file == nil || file.Err != nil {
		return cty.DynamicVal
	}
	return file.getExposedValue()
}

// evaluateReadVarFile implements read_tfvars_file(rawPath), which returns JSON text.
func (c *configFile) evaluateReadVarFile(rawPath string) cty.Value {
	if name, isInside := inputs.ResolvePath(c.dir, rawPath); isInside {
		if encoded, err := stdlib.JSONEncode(c.inputs.EvaluateVarFile(name)); err == nil {
			return encoded
		}
	}
	return cty.DynamicVal
}

// evaluateFindInParents implements find_in_parent_folders(name, fallback), whose arguments are optional.
func (c *configFile) evaluateFindInParents(args []string) cty.Value {
	if len(args) == 0 {
		args = []string{unitFileName}
	}
	if triedPaths, isFound := c.searchParentDirs(args[0]); isFound {
		return cty.StringVal(inputs.MakeAbsolute(triedPaths[len(triedPaths)-1]))
	}
	if len(args) > 1 {
		return cty.StringVal(args[1])
	}
	return cty.DynamicVal
}

// searchParentDirs returns the paths that find_in_parent_folders(rawPath) tries. If isFound, the last one exists.
func (c *configFile) searchParentDirs(rawPath string) (triedPaths []string, isFound bool) {
	for dir := range inputs.IterateAncestors(c.dir) {
		name, isInside := inputs.ResolvePath(dir, rawPath)
		if !isInside {
			continue
		}
		triedPaths = append(triedPaths, name)
		if c.inputs.Exists(name) {
			return triedPaths, true
		}
	}
	return triedPaths, false
}

// ResolvePartialCall implements [hclread.PartialCallResolver] for find_in_parent_folders, and returns false for any
// other function. argument is a file name that is partly unknown or not in the tree, so the results are argument
// appended to each ancestor of c.dir.
func (c *configFile) ResolvePartialCall(
	functionName string, argument hclread.PartialString,
) ([]hclread.PartialString, bool) {
	if functionName != "find_in_parent_folders" {
		return nil, false
	}
	var candidates []hclread.PartialString
	for dir := range inputs.IterateAncestors(c.dir) {
		candidate := argument
		candidate.Prefix = inputs.MakeAbsolute(dir) + "/" + argument.Prefix
		candidates = append(candidates, candidate)
	}
	return candidates, true
}
