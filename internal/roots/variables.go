package roots

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function/stdlib"

	"github.com/sluice-ci/sluice/internal/roots/hclread"
	"github.com/sluice-ci/sluice/internal/roots/inputs"
	"github.com/sluice-ci/sluice/internal/roots/module"
	"github.com/sluice-ci/sluice/ops/spec"
)

// loadVarFiles adds the var files of draft to its inputs, and returns them parsed, in increasing order of precedence.
// The engine loads automatic var files from both moduleDir and rootDir. The two directories differ only for a unit with
// a local source.
func (b *builder) loadVarFiles(draft *rootDraft, moduleDir, rootDir string) []*hclread.File {
	var autoLoadedPaths []string
	for _, dir := range slices.Compact([]string{moduleDir, rootDir}) {
		draft.inputs.AddPattern(inputs.NewAutoLoadedPattern(dir), nil)
		autoLoadedPaths = append(autoLoadedPaths, b.tree.ListAutoVarFiles(dir)...)
	}
	for _, name := range autoLoadedPaths {
		// Check whether the file can change without a commit, because it may be a symbolic link to a build output.
		site := inputs.ReadSite{Name: "the engine", Position: inputs.Position{File: name}}
		draft.inputs.CheckRead(site, ".", hclread.PartialString{Prefix: name})
	}
	var varFiles []*hclread.File
	for _, name := range slices.Concat(autoLoadedPaths, draft.varFilePaths) {
		if file := draft.inputs.AddVarFile(name, inputs.NewProvenance("var file")); file != nil {
			varFiles = append(varFiles, file)
		}
	}
	return varFiles
}

// newVariableLookup returns a [module.Root.LookupVariable] for draft that follows the engines' order of precedence.
// A variable that an Op sets has an unknown value.
func (b *builder) newVariableLookup(
	draft *rootDraft, varFiles []*hclread.File,
) func(name string) (hclread.Definition, bool) {
	return func(name string) (hclread.Definition, bool) {
		if variable, isSet := draft.Vars[name]; isSet {
			return hclread.Definition{Value: decodeVar(variable)}, true
		}
		if isSetInArguments(name, draft.applyOps) {
			return hclread.Definition{}, true
		}
		var assignments []hclread.Expr
		for _, file := range varFiles {
			if expr := file.GetAttr(name); !expr.IsZero() {
				assignments = append(assignments, expr)
			}
		}
		setsInEnvironment := func(op spec.Op) bool {
			_, isSet := op.Variables["TF_VAR_"+name]
			return isSet
		}
		switch {
		// If several var files of a unit set the variable, its value is unknown, because the files that Terragrunt
		// passes depend on the command.
		case draft.IsTerragruntUnit && len(assignments) > 1:
			return hclread.Definition{}, true
		case len(assignments) > 0:
			return hclread.Definition{Expr: assignments[len(assignments)-1], Scope: hclread.NewScope(nil)}, true
		case slices.ContainsFunc(b.ops, setsInEnvironment):
			return hclread.Definition{}, true
		}
		value, isSet := draft.unitInputs[name]
		return hclread.Definition{Value: value}, isSet || draft.hasUnknownUnitInputs
	}
}

// decodeVar returns the value of variable, which is unknown if it comes from another root's output.
func decodeVar(variable spec.Var) cty.Value {
	value, err := stdlib.JSONDecode(cty.StringVal(string(variable.Value)))
	if err != nil {
		return cty.DynamicVal
	}
	return value
}

// addVariablePaths adds to the inputs the paths that occur in the values of the variables of rootModule. It searches
// the values from vars in sluice.yml, from varFiles and from the Ops' TF_VAR_* variables. A provider or a command may
// read such a path, just like a path that is written in the configuration.
func (d *rootDraft) addVariablePaths(rootModule *module.Module, varFiles []*hclread.File) {
	for _, declaration := range rootModule.Variables {
		name := declaration.Name()
		var texts []string
		if variable := d.Vars[name]; strings.Contains(string(variable.Value), "./") {
			texts = hclread.ListLeaves(decodeVar(variable))
		}
		for _, file := range varFiles {
			if expr := file.GetAttr(name); strings.Contains(expr.Source, "./") {
				texts = append(texts, hclread.ListLeaves(hclread.NewScope(nil).Evaluate(expr))...)
			}
		}
		for _, op := range d.applyOps {
			if variable, isSet := op.Variables["TF_VAR_"+name]; isSet {
				texts = append(texts, variable.Text)
			}
		}
		for _, text := range texts {
			d.inputs.AddVariablePath(rootModule.Dir, text, inputs.NewProvenance("the path in var."+name))
		}
	}
}

// addUnitInputPaths records the absolute paths that occur in the inputs attribute of the unit in unitDir. It searches
// the evaluated values, because a path may be composed from parts in several files, and then no single expression
// contains it.
func (d *rootDraft) addUnitInputPaths(unitDir string) {
	for _, name := range slices.Sorted(maps.Keys(d.unitInputs)) {
		value := d.unitInputs[name]
		if d.layout.IsSourceDownloaded() {
			position := inputs.Position{File: path.Join(unitDir, "terragrunt.hcl")}
			site := inputs.ReadSite{Name: name, Position: position, Usage: hclread.Passed}
			d.inputs.CheckModuleValue(site, unitDir, value)
		} else if !d.declaresVariable(name) {
			// Skip an input that the module does not declare, because units often receive all the local values of their
			// parents and use few of them.
			continue
		}
		for _, text := range hclread.ListLeaves(value) {
			if path.IsAbs(text) && !inputs.IsWithin(path.Clean(text), inputs.MakeAbsolute(unitDir)) {
				d.inputs.AddVariablePath(unitDir, text, inputs.NewProvenance("the path in inputs."+name))
			}
		}
	}
}

func (r *Root) declaresVariable(name string) bool {
	return slices.ContainsFunc(r.modules, func(rootModule *module.Module) bool {
		_, isDeclared := rootModule.FindVariable(name)
		return isDeclared
	})
}
