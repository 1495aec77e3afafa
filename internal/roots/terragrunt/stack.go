package terragrunt

import (
	"path"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/internal/roots/hclread"
	"github.com/sluice-ci/sluice/internal/roots/inputs"
	"github.com/sluice-ci/sluice/internal/roots/modulesource"
)

// Template is a directory that a stack copies to generate a unit or a nested stack. Terragrunt never runs in it.
type Template struct {
	Dir string
	// Modules lists the local directories that the source of the generated unit may be.
	Modules []string
}

// ListTemplates returns the directories of tree that the unit and stack blocks in stackFile use as their source. If a
// source is downloaded or partly unknown, it searches unitDirs for the directories that the source may refer to.
func ListTemplates(stackFile string, tree *inputs.Tree, unitDirs []string) []Template {
	stack := newUnitReader(path.Dir(stackFile), tree.NewInputs()).openFile(stackFile, nil)
	if stack == nil {
		return nil
	}
	var templates []Template
	for _, layer := range stack.listLayers() {
		for _, block := range layer.Blocks {
			if block.Type != "unit" && block.Type != "stack" {
				continue
			}
			for _, source := range layer.scope.EvaluateStrings(block.GetAttr("source")) {
				for _, dir := range layer.findTemplateDirs(source, unitDirs) {
					templates = append(templates, Template{Dir: dir, Modules: layer.listGeneratedModules(&block, dir)})
				}
			}
		}
	}
	return templates
}

// findTemplateDirs returns the directories that source, the source attribute of a unit or stack block, may refer to.
// If source is remote or only partly known, it returns the matching directories in unitDirs whose unit reads values.*
// and has no terragrunt.values.hcl.
func (c *configFile) findTemplateDirs(source hclread.PartialString, unitDirs []string) []string {
	address, _, hasQuery := strings.Cut(strings.TrimPrefix(source.Prefix, "file://"), "?")
	isAddressKnown := !source.IsPartial || hasQuery
	if !isAddressKnown {
		suffix, _, _ := strings.Cut(source.Suffix, "?")
		dirSuffix := strings.TrimSuffix(path.Clean("/"+suffix), "/") + "/"
		hasSuffix := func(dir string) bool { return strings.HasSuffix("/"+dir+"/", dirSuffix) }
		return c.filterTemplateUnits(unitDirs, hasSuffix)
	}
	if dir, isInside := inputs.ResolvePath(c.dir, address); isInside && c.inputs.Exists(dir) {
		target, _ := c.inputs.ResolveLinks(dir)
		return []string{target}
	}
	// A remote source may point to this same repository, but that cannot be verified. Assume that it does if a unit
	// exists at the source's subdirectory and needs values from a stack.
	if remote, isRemote := modulesource.Parse(address, ""); isRemote {
		return c.filterTemplateUnits(unitDirs, func(dir string) bool { return dir == remote.Module.Subdir })
	}
	return nil
}

// filterTemplateUnits returns each directory in unitDirs that satisfies matches and whose unit refers to values that
// only a stack would supply.
func (r *unitReader) filterTemplateUnits(unitDirs []string, matches func(dir string) bool) []string {
	return slices.DeleteFunc(slices.Clone(unitDirs), func(dir string) bool {
		return !matches(dir) || !r.needsStackValues(dir)
	})
}

// needsStackValues reports whether the unit in dir refers to values that only a stack would supply.
func (r *unitReader) needsStackValues(dir string) bool {
	file := r.inputs.ParseFile(r.findConfigPath(dir), hclread.Terragrunt)
	return file != nil && refersToValues(file.Block) && !r.inputs.Exists(path.Join(dir, "terragrunt.values.hcl"))
}

// refersToValues reports whether an expression at any depth in block refers to the variable "values".
func refersToValues(block hclread.Block) bool {
	for _, attr := range block.Attrs {
		for _, reference := range attr.Expr.ListReferences() {
			if reference.GetName(0) == "values" {
				return true
			}
		}
	}
	return slices.ContainsFunc(block.Blocks, refersToValues)
}

// listGeneratedModules returns the local directories that the terraform.source of the template in templateDir may refer
// to. block is the unit or stack block that copies the template. The source is evaluated as if the template were
// already in the directory that block generates.
func (c *configFile) listGeneratedModules(block *hclread.Block, templateDir string) []string {
	rawPath, _ := c.scope.EvaluateString(block.GetAttr("path"))
	generatedDir := path.Join(c.dir, ".terragrunt-stack", rawPath)
	if c.isTrue(block.GetAttr("no_dot_terragrunt_stack")) {
		generatedDir = path.Join(c.dir, rawPath)
	}
	reader := newUnitReader(generatedDir, c.inputs.NewInputs())
	if file := reader.openFileInDir(reader.findConfigPath(templateDir), generatedDir, nil); file != nil {
		return file.readLayout().Modules
	}
	return nil
}
