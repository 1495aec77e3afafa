package inputs

import (
	"path"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/sluice-ci/sluice/internal/roots/hclread"
	"github.com/sluice-ci/sluice/internal/textutil"
)

// openedArguments are the arguments that, by convention, a module opens as a local path while it is planned.
var openedArguments = []string{
	"source_path", "source_paths", "source_dir", "source_directory", "source_file", "local_existing_package",
	"chart_path", "docker_file_path",
}

var (
	// pathHintPattern matches the name or the source text of an argument that may contain a path.
	pathHintPattern = textutil.LazyPattern(
		`package|zip|archive|artifact|code|source|path|file|dir|"[^"\s]*[./][^"\s]*"`)
	// remoteNamePattern matches the name of an attribute whose value is not a local file.
	remoteNamePattern = textutil.LazyPattern(
		`^s3_|(^|_)(key|prefix|name|object|bucket|tags|labels|variables|handler)s?$`)
)

// CheckModuleArgument records the volatile inputs in one argument of a call of a downloaded module. name is the
// argument's name. The argument is volatile if it contains a path that git ignores, or if its value is unknown and name
// is in openedArguments.
func (in *Inputs) CheckModuleArgument(file FileContext, name string, argument hclread.Expr) {
	if !pathHintPattern().MatchString(name) && !pathHintPattern().MatchString(argument.Source) {
		return
	}
	site := ReadSite{Name: name, Position: file.GetPosition(argument.Line), Usage: hclread.Passed}
	if value := file.Scope.Evaluate(argument); value.IsKnown() {
		in.CheckModuleValue(site, file.BaseDir, value)
		return
	}
	for _, value := range file.Scope.EvaluateStrings(argument) {
		if !value.IsPartial {
			in.checkModuleString(site, file.BaseDir, value.Prefix)
		} else if slices.Contains(openedArguments, name) {
			in.addUnknownPath(site, value)
		}
	}
}

// CheckModuleValue is like [Inputs.CheckModuleArgument], for an argument that is already evaluated to value. site.Name
// is the argument's name, and relative paths start from baseDir.
func (in *Inputs) CheckModuleValue(site ReadSite, baseDir string, value cty.Value) {
	for steps, element := range cty.DeepValues(value) {
		key := findLastKey(steps)
		if text, isString := hclread.ConvertToString(element); isString && !remoteNamePattern().MatchString(key) {
			in.checkModuleString(site, baseDir, text)
		} else if !element.IsKnown() && slices.Contains(openedArguments, site.Name) && (key == "" || key == "path") {
			in.addUnknownPath(site, hclread.PartialString{IsPartial: true})
		}
	}
}

// findLastKey returns the last attribute name or map key of steps, or "".
func findLastKey(steps cty.Path) string {
	for _, step := range slices.Backward(steps) {
		if attribute, ok := step.(cty.GetAttrStep); ok {
			return attribute.Name
		}
		if index, ok := step.(cty.IndexStep); ok && index.Key.IsKnown() && index.Key.Type() == cty.String {
			key, _ := hclread.ConvertToString(index.Key)
			return key
		}
	}
	return ""
}

// checkModuleString records a read of text if it looks like a path relative to baseDir, and git ignores that path.
func (in *Inputs) checkModuleString(site ReadSite, baseDir, text string) {
	looksLikePath := strings.ContainsAny(text, "./") && !strings.ContainsAny(text, ": \t\n") && !path.IsAbs(text)
	name, isInside := ResolvePath(baseDir, text)
	if !looksLikePath || !isInside || remoteNamePattern().MatchString(site.Name) {
		return
	}
	// Skip text if git ignores every name in baseDir, because being ignored is then no evidence that text is a path.
	if in.MayBeIgnored(name) && !in.MayBeIgnored(path.Join(baseDir, hclread.Placeholder)) {
		in.CheckRead(site, baseDir, hclread.PartialString{Prefix: text})
	}
}
