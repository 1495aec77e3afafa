package inputs

import (
	"path"
	"strings"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"github.com/sluice-ci/sluice/internal/git"
	"github.com/sluice-ci/sluice/internal/roots/hclread"
)

// ResolveFunction returns the engine function called name, with its relative paths starting from the working directory
// baseDir. It defines abspath, file and fileset, and returns false for any other name.
func (t *Tree) ResolveFunction(baseDir, name string) (function.Function, bool) {
	switch name {
	case "abspath":
		return hclread.NewUnaryFunction(func(rawPath string) cty.Value {
			if path.IsAbs(rawPath) {
				return cty.StringVal(path.Clean(rawPath))
			}
			return cty.StringVal(path.Join(MakeAbsolute(baseDir), rawPath))
		}), true
	case "file":
		return hclread.NewUnaryFunction(func(rawPath string) cty.Value {
			return t.evaluateFile(baseDir, rawPath)
		}), true
	case "fileset":
		return hclread.NewBinaryFunction(func(rawPath, glob string) cty.Value {
			return t.evaluateFileSet(baseDir, rawPath, glob)
		}), true
	}
	return function.Function{}, false
}

// maxEvaluatedFileSize is the size in bytes of the largest file whose content is evaluated. A larger file is still an
// input.
const maxEvaluatedFileSize = 256 << 10

// evaluateFile returns the result of the HCL call file(rawPath) in the working directory baseDir. The result is unknown
// if the file is too large or is not in the tree, since a job may write a missing file.
func (t *Tree) evaluateFile(baseDir, rawPath string) cty.Value {
	name, isInside := ResolvePath(baseDir, rawPath)
	entry, exists := t.ResolveFile(name)
	if !isInside || !exists {
		return cty.DynamicVal
	}
	data, err := t.readBlob(entry.Path)
	if err != nil || len(data) > maxEvaluatedFileSize {
		return cty.DynamicVal
	}
	return cty.StringVal(strings.ReplaceAll(string(data), "\r\n", "\n"))
}

// ReadText returns the content of the file at name, or "" if it is missing or too large to evaluate.
func (t *Tree) ReadText(name string) string {
	text, _ := hclread.ConvertToString(t.evaluateFile(".", name))
	return text
}

// evaluateFileSet returns the result of the HCL call fileset(rawPath, glob) in the working directory baseDir. The
// result is unknown if glob leads out of the repository, or matches a symbolic link or a submodule.
func (t *Tree) evaluateFileSet(baseDir, rawPath, glob string) cty.Value {
	dir, isDirInside := ResolvePath(baseDir, rawPath)
	pattern, isGlobInside := newGlobPattern(dir, glob)
	if !isDirInside || !isGlobInside {
		return cty.DynamicVal
	}
	var names []cty.Value
	for _, entry := range t.getGroup(pattern).entries {
		if entry.Kind != git.File {
			return cty.DynamicVal
		}
		names = append(names, cty.StringVal(MakeRelative(dir, entry.Path)))
	}
	if len(names) == 0 {
		return cty.SetValEmpty(cty.String)
	}
	return cty.SetVal(names)
}

// EvaluateVarFile returns the values in the var file at name as an object.
// The result is unknown if the file is missing or invalid.
func (t *Tree) EvaluateVarFile(name string) cty.Value {
	file := t.ParseFile(name, hclread.VarFile)
	if file == nil || file.Err != nil {
		return cty.DynamicVal
	}
	return hclread.NewScope(nil).EvaluateBlock(&file.Block)
}

// templateResolver is the [hclread.Resolver] of a template file. It defines functions, but no names.
type templateResolver struct {
	tree    *Tree
	baseDir string
}

func (templateResolver) ResolveName(_, _ string) hclread.Definition { return hclread.Definition{} }

func (r templateResolver) ResolveFunction(name string) (function.Function, bool) {
	return r.tree.ResolveFunction(r.baseDir, name)
}
