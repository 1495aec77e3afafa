package inputs

import (
	"fmt"
	"path"
	"slices"

	"github.com/sluice-ci/sluice/internal/git"
	"github.com/sluice-ci/sluice/internal/roots/hclread"
)

// FileContext is a configuration file or a template, with the scope in which one root evaluates it.
type FileContext struct {
	Path  string
	Scope *hclread.Scope
	// BaseDir is the directory that the file's relative paths start from.
	BaseDir    string
	Provenance *Provenance
	// templateStack holds the paths of the templates that are being read, to stop the recursion if a template refers to
	// itself.
	templateStack []string
	// isPlanIndependent marks a template whose result cannot change a plan.
	isPlanIndependent bool
}

// ReadSite is the function call, argument or setting that reads a path.
type ReadSite struct {
	// Name identifies the reader in messages, such as "file()" or "var_files".
	Name string
	Position
	Usage hclread.Usage
}

// GetPosition returns the position of line in the file.
func (f FileContext) GetPosition(line int) Position { return Position{File: f.Path, Line: line} }

// NewPathSite returns the site of a path on line that is not an argument of a file function.
func (f FileContext) NewPathSite(line int, usage hclread.Usage) ReadSite {
	return ReadSite{Name: "the configuration", Position: f.GetPosition(line), Usage: usage}
}

// NewCallSite returns the site of call, a call of a file function in f. scope holds the variables of one iteration of
// the loops around the call. The site's Usage is [hclread.PlanIndependent] if f.isPlanIndependent is set, or if one of
// the conditions in call.Guards is false in scope.
func (f FileContext) NewCallSite(call hclread.FileCall, scope *hclread.Scope) ReadSite {
	site := ReadSite{Name: call.Function + "()", Position: f.GetPosition(call.Args[0].Line), Usage: call.Usage}
	if f.isPlanIndependent || scope.HasFalseGuard(call.Guards) {
		site.Usage = hclread.PlanIndependent
	}
	return site
}

// TraceLine returns the file's provenance with one more step, such as "file() at app/main.tf:3". subject is the text
// before "at".
func (f FileContext) TraceLine(subject string, line int) *Provenance {
	return f.Provenance.Extend(fmt.Sprintf("%s at %s:%d", subject, f.Path, line))
}

// AddRead records that the root reads value, a path relative to baseDir, and returns the files that value may refer to.
// It returns nil if the path is outside the repository. If the start of the path is unknown, it records an unknown read
// and returns nil.
func (in *Inputs) AddRead(baseDir string, value hclread.PartialString, provenance *Provenance) []string {
	if !value.IsPartial {
		name, isInside := ResolvePath(baseDir, value.Prefix)
		if !isInside {
			return nil
		}
		in.AddPattern(NewFilePattern(name), provenance)
		return []string{name}
	}
	if value.Prefix == "" {
		// AddUnknownRead makes every tracked file an input, except documentation files. If the path ends like a
		// documentation file, such as in ".md", add the files with that suffix explicitly.
		if isDocumentation(value.Suffix) {
			suffix := getStableSuffix(value.Suffix)
			in.AddPattern(PathPattern{kind: matchPartial, path: ".", suffix: suffix, includesDocs: true}, provenance)
		}
		in.AddUnknownRead(provenance)
		return nil
	}
	pattern, isInside := in.newPartialPattern(baseDir, value)
	if !isInside {
		return nil
	}
	in.AddPattern(pattern, provenance)
	var names []string
	for _, entry := range in.getGroup(pattern).entries {
		if entry.Kind == git.File {
			names = append(names, entry.Path)
		}
	}
	return names
}

// AddFileCall adds the files that call reads to the inputs. call is a call of file, fileset, templatefile or a similar
// function.
func (in *Inputs) AddFileCall(file FileContext, call hclread.FileCall) {
	provenance := file.TraceLine(call.Function+"()", call.Args[0].Line)
	scopes, _ := file.Scope.ExpandLoops(call.Loops)
	for _, scope := range scopes {
		site := file.NewCallSite(call, scope)
		for _, value := range scope.EvaluateStrings(call.Args[0]) {
			if call.Function == "fileset" {
				globs := scope.EvaluateStrings(call.Args[1])
				in.checkFileSet(site, file.BaseDir, value, globs)
				in.addFileSet(file.BaseDir, value, globs, provenance)
				continue
			}
			in.CheckRead(site, file.BaseDir, value)
			names := in.AddRead(file.BaseDir, value, provenance)
			if call.Function != "templatefile" {
				continue
			}
			template := file
			template.Scope, template.Provenance = scope, provenance
			template.isPlanIndependent = site.Usage == hclread.PlanIndependent
			for _, name := range names {
				template.Path = name
				in.addTemplateReads(template, call.Args[1])
			}
		}
	}
}

// addFileSet records what fileset(dir, glob) reads, for each of globs.
func (in *Inputs) addFileSet(
	baseDir string, dir hclread.PartialString, globs []hclread.PartialString, provenance *Provenance,
) {
	if dir.IsPartial {
		in.AddRead(baseDir, hclread.PartialString{Prefix: dir.Prefix, IsPartial: true}, provenance)
		return
	}
	for _, glob := range globs {
		if glob.IsPartial {
			glob.Prefix += "*"
		}
		in.AddGlob(baseDir, path.Clean(dir.Prefix), glob, provenance)
	}
}

// AddGlob records the files that match glob in the directory rawPath, which is relative to baseDir.
// A partly known glob matches every file below its known directories.
func (in *Inputs) AddGlob(baseDir, rawPath string, glob hclread.PartialString, provenance *Provenance) {
	dir, isDirInside := ResolvePath(baseDir, rawPath)
	pattern, isGlobInside := newGlobPattern(dir, glob.Prefix)
	if glob.IsPartial {
		pattern.glob = "**"
		pattern.includesDocs = !in.configDirs[pattern.path]
	}
	if isDirInside && isGlobInside {
		in.AddPattern(pattern, provenance)
	}
}

// addTemplateReads parses the template at template.Path, and records the files that are read by function calls inside
// it. variables is the second argument of templatefile. template.Scope must be the scope of the caller of templatefile,
// because variables is evaluated there.
func (in *Inputs) addTemplateReads(template FileContext, variables hclread.Expr) {
	parsed := in.ParseFile(template.Path, hclread.Template)
	if parsed == nil || len(parsed.FileCalls) == 0 || slices.Contains(template.templateStack, template.Path) {
		return
	}
	values, _ := hclread.GetAttributes(template.Scope.Evaluate(variables))
	template.Scope = hclread.NewScope(templateResolver{tree: in.Tree, baseDir: template.BaseDir}).WithVariables(values)
	template.templateStack = append(slices.Clip(template.templateStack), template.Path)
	for _, call := range parsed.FileCalls {
		in.AddFileCall(template, call)
	}
}

// AddPathReference records a path that a provider or a command may read: a file, or a whole directory.
func (in *Inputs) AddPathReference(file FileContext, reference hclread.PathReference) {
	provenance := file.TraceLine("the path", reference.Path.Line)
	site := file.NewPathSite(reference.Path.Line, reference.Usage)
	scopes, _ := file.Scope.ExpandLoops(reference.Loops)
	for _, scope := range scopes {
		for _, value := range scope.EvaluateStrings(reference.Path) {
			in.CheckRead(site, file.BaseDir, value)
			if value.IsPartial {
				if pattern, isInside := in.newPartialPattern(file.BaseDir, value); isInside && value.Prefix != "" {
					in.AddPattern(pattern, provenance)
				}
				continue
			}
			if name, isInside := ResolvePath(file.BaseDir, value.Prefix); isInside && name != getParentDir(file.Path) {
				in.addPassedPath(file.BaseDir, name, provenance)
			}
		}
	}
}

// addPassedPath records the file or the whole directory at name, unless that is the working directory, baseDir.
func (in *Inputs) addPassedPath(baseDir, name string, provenance *Provenance) {
	if name != baseDir {
		in.AddPattern(in.newPassedPathPattern(baseDir, name), provenance)
	}
}

// AddVariablePath records the file or directory at text as an input. text is a string in a variable's value. It is
// ignored unless it is an absolute path or starts with "./" or "../", and is inside the repository.
func (in *Inputs) AddVariablePath(baseDir, text string, provenance *Provenance) {
	if name, isInside := ResolvePath(baseDir, text); isInside && (hclread.IsRelativePath(text) || path.IsAbs(text)) {
		in.addPassedPath(baseDir, name, provenance)
	}
}

// AddVarFile records the var file at name. It returns the file's outline, or nil if the file is not in the tree.
func (in *Inputs) AddVarFile(name string, provenance *Provenance) *hclread.File {
	in.AddPattern(NewFilePattern(name), provenance)
	file := in.ParseFile(name, hclread.VarFile)
	if file != nil {
		in.RecordError(file.Err.WithFile(name))
	}
	return file
}
