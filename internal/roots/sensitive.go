package roots

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/sluice-ci/sluice/internal/roots/hclread"
	"github.com/sluice-ci/sluice/internal/roots/inputs"
	"github.com/sluice-ci/sluice/internal/textutil"
)

// ListSensitiveValues returns every string and number that is assigned to one of the root's sensitive or ephemeral
// variables, even if another assignment overrides it. It searches the variables' defaults, the var files (including
// those that git ignores), vars in sluice.yml, Terragrunt's inputs, and the TF_VAR_* entries of environ. The input
// variables and environment variables in maskedNames are treated as sensitive too.
func (r *Root) ListSensitiveValues(environ, maskedNames []string) []string {
	constants := hclread.NewScope(nil)
	sensitiveNames := slices.Clone(maskedNames)
	var values []cty.Value
	for _, rootModule := range r.modules {
		for _, variable := range rootModule.Variables {
			isTrue := func(attribute string) bool {
				text, _ := constants.EvaluateString(variable.GetAttr(attribute))
				return text == "true"
			}
			if isTrue("sensitive") || isTrue("ephemeral") || slices.Contains(maskedNames, variable.Name()) {
				sensitiveNames = append(sensitiveNames, variable.Name())
				values = append(values, constants.Evaluate(variable.GetAttr("default")))
			}
		}
	}
	if len(sensitiveNames) == 0 {
		return nil
	}
	varFiles := r.parseAllVarFiles()
	for _, name := range sensitiveNames {
		for _, file := range varFiles {
			values = append(values, constants.Evaluate(file.GetAttr(name)))
		}
		values = append(values, decodeVar(r.Vars[name]), r.unitInputs[name])
		values = append(values, listEnvironmentValues(environ, "TF_VAR_"+name)...)
	}
	for _, name := range maskedNames {
		values = append(values, listEnvironmentValues(environ, name)...)
	}
	var leaves []string
	for _, value := range values {
		if value != cty.NilVal {
			leaves = append(leaves, hclread.ListLeaves(value)...)
		}
	}
	return textutil.SortUnique(leaves)
}

// listEnvironmentValues returns the text of the variable called name in environ. If the text looks like an object or
// a list, it also returns the parsed value, because the engine parses it if the variable has such a type.
func listEnvironmentValues(environ []string, name string) []cty.Value {
	var values []cty.Value
	for _, entry := range environ {
		text, isMatch := strings.CutPrefix(entry, name+"=")
		if !isMatch {
			continue
		}
		values = append(values, cty.StringVal(text))
		if trimmed := strings.TrimSpace(text); strings.HasPrefix(trimmed, "{") || strings.HasPrefix(trimmed, "[") {
			values = append(values, hclread.EvaluateConstant(trimmed))
		}
	}
	return values
}

// listAllVarFilePaths returns the root's explicit and automatic var files.
// For a work tree it includes those that git ignores, since files of secrets are rarely committed.
func (r *Root) listAllVarFilePaths() []string {
	tree := r.inputs.Tree
	dirs := []string{r.Path}
	for _, rootModule := range r.modules {
		dirs = append(dirs, rootModule.Dir)
	}
	isAutoVarFile := func(name string) bool { return inputs.IsAutoVarFile(path.Base(name)) }
	names := slices.Clone(r.varFilePaths)
	for _, dir := range textutil.SortUnique(dirs) {
		names = append(names, tree.ListAutoVarFiles(dir)...)
		if tree.Dir() != "" {
			names = append(names, tree.ListFilesOnDisk(dir, isAutoVarFile)...)
		}
	}
	return textutil.SortUnique(names)
}

// parseAllVarFiles parses the files of [Root.listAllVarFilePaths]. It skips a file that cannot be read, because the
// engine reports that error itself.
func (r *Root) parseAllVarFiles() []*hclread.File {
	var files []*hclread.File
	tree := r.inputs.Tree
	for _, name := range r.listAllVarFilePaths() {
		if tree.Dir() == "" {
			if file := tree.ParseFile(name, hclread.VarFile); file != nil {
				files = append(files, file)
			}
		} else if data, err := os.ReadFile(filepath.Join(tree.Dir(), name)); err == nil {
			files = append(files, hclread.ParseFile(data, hclread.VarFile, hclread.IsJSONFile(name)))
		}
	}
	return files
}
