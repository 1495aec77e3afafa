package disclosure

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// ReadVocabulary returns the words that are known to be public in the root modules in directories. These are the names
// in their configuration files, child modules and templates, and the literal paths of the files that they read. It
// omits var files and other string literals, which can be secret. A file that cannot be read adds no words, so more
// text is withheld.
func ReadVocabulary(directories ...string) Vocabulary {
	reader := moduleReader{vocabulary: Vocabulary{}, visited: map[string]bool{}}
	for _, directory := range directories {
		reader.rootDirectory = directory
		reader.readModule(directory)
		for _, installed := range listInstalledModules(directory) {
			reader.readModule(resolvePath(directory, installed))
		}
	}
	return reader.vocabulary
}

// listInstalledModules returns the module directories that the engine's manifest in rootDirectory lists. It returns nil
// if the manifest is missing or invalid, as it may be after a failed init.
func listInstalledModules(rootDirectory string) []string {
	content, _ := os.ReadFile(filepath.Join(rootDirectory, ".terraform", "modules", "modules.json"))
	var manifest struct{ Modules []struct{ Dir string } }
	if json.Unmarshal(content, &manifest) != nil {
		return nil
	}
	var directories []string
	for _, module := range manifest.Modules {
		directories = append(directories, module.Dir)
	}
	return directories
}

func resolvePath(base, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(base, path)
}

// moduleReader adds each directory of a module tree to vocabulary once.
type moduleReader struct {
	vocabulary    Vocabulary
	visited       map[string]bool
	rootDirectory string
}

// readModule adds the file names in directory, and the names in its configuration files, to r.vocabulary. It also reads
// the local modules and templates that those files refer to. It skips a directory that it has already read.
func (r moduleReader) readModule(directory string) {
	if r.visited[directory] {
		return
	}
	r.visited[directory] = true
	entries, _ := os.ReadDir(directory)
	for _, entry := range entries {
		r.vocabulary.addWords(entry.Name())
		if !slices.Contains([]string{".tf", ".tofu", ".hcl"}, filepath.Ext(entry.Name())) {
			continue
		}
		source, _ := os.ReadFile(filepath.Join(directory, entry.Name()))
		// Ignore syntax errors, and use the part of the file that could be parsed.
		file, _ := hclsyntax.ParseConfig(source, "", hcl.InitialPos)
		if body, ok := file.Body.(*hclsyntax.Body); ok {
			r.vocabulary.addNames(body, source)
			r.readReferences(directory, body)
		}
	}
}

// readReferences adds to r.vocabulary the words of everything that body refers to: local modules, the path arguments of
// file functions, and templates. body is one file of the module in directory.
func (r moduleReader) readReferences(directory string, body *hclsyntax.Body) {
	_ = hclsyntax.VisitAll(body, func(node hclsyntax.Node) hcl.Diagnostics {
		switch node := node.(type) {
		case *hclsyntax.Attribute:
			if node.Name != "source" {
				break
			}
			source := r.evaluatePath(directory, node.Expr)
			if strings.HasPrefix(source, "./") || strings.HasPrefix(source, "../") {
				r.readModule(filepath.Join(directory, source))
			}
		case *hclsyntax.FunctionCallExpr:
			isTemplate := node.Name == "templatefile"
			if len(node.Args) == 0 || !isTemplate && !strings.HasPrefix(node.Name, "file") {
				break
			}
			r.vocabulary.addPathLiterals(node.Args[0])
			if isTemplate {
				// Add "vars", because the errors of templatefile quote this parameter name.
				r.vocabulary.addWords("vars")
				r.readTemplate(resolvePath(r.rootDirectory, r.evaluatePath(directory, node.Args[0])))
			}
		}
		return nil
	})
}

// evaluatePath returns the string value of expression, which is in the module in directory. It returns "" unless
// expression consists only of literals and path.* references.
func (r moduleReader) evaluatePath(directory string, expression hclsyntax.Expression) string {
	root := cty.StringVal(r.rootDirectory)
	paths := cty.ObjectVal(map[string]cty.Value{"module": cty.StringVal(directory), "root": root, "cwd": root})
	value, diagnostics := expression.Value(&hcl.EvalContext{Variables: map[string]cty.Value{"path": paths}})
	if diagnostics.HasErrors() || !isKnownString(value) {
		return ""
	}
	return value.AsString()
}

func isKnownString(value cty.Value) bool {
	return value.Type() == cty.String && value.IsKnown() && !value.IsNull()
}

// readTemplate adds the names in a template's interpolations and directives, and none of its text.
func (r moduleReader) readTemplate(path string) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return
	}
	source, _ := os.ReadFile(path)
	if template, _ := hclsyntax.ParseTemplate(source, "", hcl.InitialPos); template != nil {
		r.vocabulary.addNames(template, source)
	}
}

// addPathLiterals adds the directory and file names in the literal parts of argument, which is the path argument of a
// function call.
func (v Vocabulary) addPathLiterals(argument hclsyntax.Expression) {
	template, ok := argument.(*hclsyntax.TemplateExpr)
	if !ok {
		return
	}
	for _, part := range template.Parts {
		if literal, ok := part.(*hclsyntax.LiteralValueExpr); ok && isKnownString(literal.Val) {
			v.addWords(strings.FieldsFunc(literal.Val.AsString(), isSeparator)...)
		}
	}
}
