package terragrunt

import (
	"path"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/internal/roots/hclread"
	"github.com/sluice-ci/sluice/internal/roots/inputs"
)

const unitFileName = "terragrunt.hcl"

// unitReader opens the files of one unit.
type unitReader struct {
	inputs  *inputs.Inputs
	unitDir string
	// openedFiles holds, by path, the files that are evaluated on their own rather than included.
	// The value is nil for a file that does not exist.
	openedFiles map[string]*configFile
	// isFileContentUnknown makes the result of file() unknown.
	isFileContentUnknown bool
	// features is nil if feature flags are unknown.
	features *Features
}

func newUnitReader(unitDir string, unitInputs *inputs.Inputs) *unitReader {
	return &unitReader{inputs: unitInputs, unitDir: unitDir, openedFiles: map[string]*configFile{}}
}

// openUnit opens the configuration of the unit in dir. It returns nil if dir has no unit.
func openUnit(dir string, unitInputs *inputs.Inputs) *configFile {
	if !slices.ContainsFunc(unitInputs.ListFileNames(dir), inputs.IsUnitFile) {
		return nil
	}
	reader := newUnitReader(dir, unitInputs)
	return reader.openFile(reader.findConfigPath(dir), nil)
}

// findConfigPath returns the path of the Terragrunt file that name refers to. If name is a file, that is name itself.
// Otherwise name is a directory, and the result is its terragrunt.hcl.json if that exists, or else its terragrunt.hcl.
func (r *unitReader) findConfigPath(name string) string {
	for _, candidate := range []string{name, path.Join(name, unitFileName+".json")} {
		if _, isFile := r.inputs.ResolveFile(candidate); isFile {
			return candidate
		}
	}
	return path.Join(name, unitFileName)
}

// parseFile returns the file at name without its includes, or nil if there is no such file. dir is the directory in
// which the file is evaluated; see configFile.dir.
func (r *unitReader) parseFile(name, dir string, provenance *inputs.Provenance) *configFile {
	outline := r.inputs.ParseFile(name, hclread.Terragrunt)
	if outline == nil {
		return nil
	}
	file := &configFile{unitReader: r, File: outline, path: name, dir: dir, provenance: provenance}
	file.scope = hclread.NewScope(file)
	return file
}

// openFile returns the file at name with its includes, or nil if there is no such file.
func (r *unitReader) openFile(name string, provenance *inputs.Provenance) *configFile {
	return r.openFileInDir(name, path.Dir(name), provenance)
}

// openFileInDir is like [unitReader.openFile], but the file is evaluated as if it were in dir. Each file is opened only
// once, and later calls return the cached result.
func (r *unitReader) openFileInDir(name, dir string, provenance *inputs.Provenance) *configFile {
	if file, isOpened := r.openedFiles[name]; isOpened {
		return file
	}
	file := r.parseFile(name, dir, provenance)
	r.openedFiles[name] = file
	if file != nil {
		file.includes = file.parseIncludes()
	}
	return file
}

// parseIncludes parses the files that the include blocks of c refer to, and adds them to the unit's inputs. It omits
// from the result a file that does not exist.
func (c *configFile) parseIncludes() []include {
	var includes []include
	for block := range c.FindBlocks("include") {
		mergeStrategy, _ := block.GetAttr("merge_strategy").ParseLiteral()
		site := inputs.ReadSite{Name: "include", Position: c.getPosition(block.Line), Usage: hclread.Required}
		provenance := c.newFileContext(c.dir).TraceLine("include", block.Line)
		for _, name := range c.recordConfigPaths(c.scope, block.GetAttr("path"), site, provenance) {
			if included := c.parseFile(name, c.dir, c.provenance.Extend("include "+name)); included != nil {
				includes = append(includes, include{included, block.Name(), mergeStrategy})
			}
		}
	}
	return includes
}

// recordConfigPaths adds to the inputs the configuration files that pathExpr may refer to, and returns their paths.
func (c *configFile) recordConfigPaths(
	scope *hclread.Scope, pathExpr hclread.Expr, site inputs.ReadSite, provenance *inputs.Provenance,
) []string {
	var names []string
	for _, value := range scope.EvaluateStrings(pathExpr) {
		c.inputs.CheckRead(site, c.dir, value)
		for _, name := range c.inputs.AddRead(c.dir, value, provenance) {
			if !value.IsPartial && c.inputs.Exists(name) {
				name = c.findConfigPath(name)
			}
			if !value.IsPartial || strings.Contains(path.Base(name), ".hcl") {
				c.inputs.AddConfiguration(name, provenance)
				names = append(names, name)
			}
		}
	}
	return names
}
