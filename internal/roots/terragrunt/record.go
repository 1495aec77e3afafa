package terragrunt

import (
	"path"

	"github.com/sluice-ci/sluice/internal/roots/hclread"
	"github.com/sluice-ci/sluice/internal/roots/inputs"
)

// recordInputs adds the file, and everything that it reads, to the unit's inputs. c may be nil.
func (c *configFile) recordInputs() {
	if c == nil || c.isRecorded {
		return
	}
	c.isRecorded = true
	c.inputs.AddConfiguration(c.path, c.provenance)
	c.inputs.RecordError(c.Err.WithFile(c.path))
	for _, program := range c.Programs {
		c.inputs.AddProgram(c.newFileContext(c.dir), program)
	}
	for _, include := range c.includes {
		include.recordInputs()
	}
	for _, call := range c.FileCalls {
		c.recordFileCall(call)
	}
	isPathInUse := hclread.NewPathFilter(c.File)
	for _, reference := range c.PathReferences {
		if isPathInUse(reference) {
			c.inputs.AddPathReference(c.newFileContext(c.unitDir), reference)
		} else if reference.BaseLocal == "" {
			c.recordLocalPath(reference.Path)
		}
	}
}

// recordLocalPath records the file that pathExpr, the expression of a local value, refers to.
// Other Terragrunt files can read the local value too, and may pass the path to a module.
func (c *configFile) recordLocalPath(pathExpr hclread.Expr) {
	rawPath, isKnown := c.scope.EvaluateString(pathExpr)
	if !isKnown {
		return
	}
	file := c.newFileContext(c.unitDir)
	value := hclread.PartialString{Prefix: rawPath}
	c.inputs.AddRead(c.unitDir, value, file.TraceLine("the path", pathExpr.Line))
	c.inputs.CheckRead(file.NewPathSite(pathExpr.Line, hclread.Passed), c.unitDir, value)
}

// recordFileCall records the files that call reads. A relative path starts from c.dir in Terragrunt's own functions,
// and from the directory of the calling file in the engines' functions.
func (c *configFile) recordFileCall(call hclread.FileCall) {
	switch call.Function {
	case "read_terragrunt_config", "find_in_parent_folders", "mark_glob_as_read":
		scopes, _ := c.scope.ExpandLoops(call.Loops)
		for _, scope := range scopes {
			c.recordSpecialCall(call, scope)
		}
	case "read_tfvars_file", "sops_decrypt_file", "mark_as_read":
		c.inputs.AddFileCall(c.newFileContext(c.dir), call)
	default:
		c.inputs.AddFileCall(c.newFileContext(path.Dir(c.path)), call)
	}
}

// recordSpecialCall records the files that a call of read_terragrunt_config, mark_glob_as_read or
// find_in_parent_folders reads. These functions may read other files than the one that their argument names. scope
// holds the variables of one iteration of the loops around the call.
func (c *configFile) recordSpecialCall(call hclread.FileCall, scope *hclread.Scope) {
	file := c.newFileContext(c.dir)
	argument := call.Args[0]
	provenance := file.TraceLine(call.Function+"()", argument.Line)
	switch call.Function {
	case "read_terragrunt_config":
		for _, name := range c.recordConfigPaths(scope, argument, file.NewCallSite(call, scope), provenance) {
			c.openFile(name, provenance).recordInputs()
		}
	case "mark_glob_as_read":
		for _, glob := range scope.EvaluateStrings(argument) {
			c.inputs.AddGlob(c.dir, ".", glob, provenance)
		}
	case "find_in_parent_folders":
		for _, value := range scope.EvaluateStrings(argument) {
			if value.IsPartial {
				continue
			}
			// Record every tried path, even one that does not exist, because a new file there would change the result.
			triedPaths, _ := c.searchParentDirs(value.Prefix)
			for _, name := range triedPaths {
				c.inputs.AddPattern(inputs.NewFilePattern(name), provenance)
			}
		}
	}
}
