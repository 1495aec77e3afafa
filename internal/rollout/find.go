package rollout

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/internal/roots"
	"github.com/sluice-ci/sluice/internal/roots/hclread"
	"github.com/sluice-ci/sluice/internal/roots/inputs"
	"github.com/sluice-ci/sluice/internal/roots/module"
	"github.com/sluice-ci/sluice/internal/roots/modulesource"
	"github.com/sluice-ci/sluice/internal/roots/terragrunt"
	"github.com/sluice-ci/sluice/ops/spec"
)

// The values of Call.uneditableReason.
const (
	reasonComputedPin    = "has a pin that is built from an expression; write the version as a literal"
	reasonComputedSource = "is built from an expression, and may be this module; write the source as a literal"
)

// FindCalls returns every call of the target's module in inspection, including those that no root uses, sorted by file
// and line. It returns a [spec.Problems] if there is no call, or if a pin file is invalid.
func (t Target) FindCalls(ctx context.Context, inspection *roots.Inspection) ([]*Call, error) {
	finder := &callFinder{
		target:          t,
		files:           inspection.Files,
		loader:          module.NewLoader(inspection.Files),
		sites:           map[sitePosition]*callSite{},
		usesByModule:    map[*module.Module][]siteUse{},
		sourceFiles:     map[string]*sourceFile{},
		indirectCallers: map[string][]string{},
		otherModules:    map[modulesource.Module]bool{},
	}
	configurationDirs, err := inspection.Files.ParseConfigurations(ctx, t.projectDir)
	if err != nil {
		return nil, err
	}
	isRootDir := map[string]bool{}
	for _, root := range inspection.Roots {
		dir := finder.loader.Load(root.Path).Dir
		isRootDir[dir] = true
		finder.scanDirectory(root.Name, dir, finder.loader.ListReachableModules(inspection.ListRootModules(root)))
	}
	for _, dir := range configurationDirs {
		if !isRootDir[dir] {
			finder.scanDirectory("", dir, []*module.Module{finder.loader.Load(dir)})
		}
	}
	if err := cmp.Or(finder.scanPinFiles(inspection.Set), inspection.Files.Err()); err != nil {
		return nil, err
	}
	return finder.collectCalls()
}

// callFinder holds the state of one call of [Target.FindCalls].
type callFinder struct {
	target Target
	files  *inputs.Tree
	loader *module.Loader
	sites  map[sitePosition]*callSite
	// usesByModule and sourceFiles are caches.
	usesByModule map[*module.Module][]siteUse
	sourceFiles  map[string]*sourceFile
	// indirectCallers maps a file to the Terragrunt units whose source expression reads that file.
	indirectCallers map[string][]string
	// otherModules holds every other module that is called, to suggest one if the target's name is misspelled.
	otherModules map[modulesource.Module]bool
}

// sitePosition identifies a call site. A pin file sets offset, and a configuration sets blockName and line.
type sitePosition struct {
	file, blockName string
	line, offset    int
}

// callSite is a source expression that may evaluate to the target's module. A template, such as one in a shared
// Terragrunt include, can evaluate to a different module for each root.
type callSite struct {
	// call is nil until the expression evaluates to the target's module for some root.
	call *Call
	// callerRoots names the roots for which the expression evaluates to the target's module, and otherModuleRoots names
	// those for which it evaluates to another module.
	callerRoots, otherModuleRoots []string
}

// siteUse is the result of evaluating a call site in one module or Terragrunt unit.
type siteUse struct {
	site           *callSite
	isTargetModule bool
}

// scanDirectory records the call sites in modules and, if dir has a Terragrunt unit, the call site of that unit. It
// records rootName as a user of each of those sites. rootName is empty if dir is not a root.
func (f *callFinder) scanDirectory(rootName, dir string, modules []*module.Module) {
	uses := f.scanUnit(rootName, dir)
	for _, loaded := range modules {
		uses = append(uses, f.scanModule(loaded)...)
	}
	if rootName == "" {
		return
	}
	for _, use := range uses {
		if use.isTargetModule {
			use.site.callerRoots = append(use.site.callerRoots, rootName)
		} else {
			use.site.otherModuleRoots = append(use.site.otherModuleRoots, rootName)
		}
	}
}

// scanUnit records the source of the Terragrunt unit in dir as a call site, and returns a list with the one [siteUse]
// of that site. It returns nil if dir has no unit, or if the unit's source is missing, local, or a literal that names
// another module. rootName is empty if dir is not a root.
func (f *callFinder) scanUnit(rootName, dir string) []siteUse {
	unit := terragrunt.ReadDeclaration(dir, f.files)
	if unit == nil || unit.IsSourceLocal || unit.SourceExpr.IsZero() {
		return nil
	}
	use, isCandidate := f.recordSite(sourceDeclaration{
		sourceFile: unit.Source.File, source: unit.SourceExpr, sourceValues: unit.SourceValues,
	})
	if !isCandidate {
		return nil
	}
	// If the source is computed, record the unit as an indirect caller of every file that it evaluates. The source
	// could be copied from any of those files, so editing a pin there would upgrade this unit too.
	if rootName != "" && use.isTargetModule && use.site.call.uneditableReason != "" {
		for _, path := range unit.EvaluatedFiles {
			realPath := f.resolveLinks(path)
			f.indirectCallers[realPath] = append(f.indirectCallers[realPath], rootName)
		}
	}
	return []siteUse{use}
}

// scanModule records the call site of each module block in caller that may call the target's module, and returns their
// uses. It caches the result.
func (f *callFinder) scanModule(caller *module.Module) []siteUse {
	uses, isCached := f.usesByModule[caller]
	if isCached || len(caller.Calls) == 0 {
		return uses
	}
	scope := f.loader.OpenRoot(module.Root{Module: caller}).Scope
	for _, block := range caller.Calls {
		use, isCandidate := f.recordSite(sourceDeclaration{
			blockName:    block.Name(),
			sourceFile:   findAttributeFile(caller, block, "source"),
			versionFile:  findAttributeFile(caller, block, "version"),
			source:       block.GetAttr("source"),
			version:      block.GetAttr("version"),
			sourceValues: scope.EvaluateStrings(block.GetAttr("source")),
		})
		if isCandidate {
			uses = append(uses, use)
		}
	}
	f.usesByModule[caller] = uses
	return uses
}

// findAttributeFile returns the path of the file in caller that sets attributeName on a module block. merged is that
// block after override files have been applied. The result is merged.Path, unless merged.Path is an override file that
// does not set attributeName.
func findAttributeFile(caller *module.Module, merged module.Block, attributeName string) string {
	path := merged.Path
	if !hclread.IsOverrideFile(path) {
		return path
	}
	isSetByOverride := false
	for _, file := range caller.Files {
		isOverride := hclread.IsOverrideFile(file.Path)
		for block := range file.FindBlocks("module") {
			setsAttribute := block.Name() == merged.Name() && !block.GetAttr(attributeName).IsZero()
			if setsAttribute && (isOverride || !isSetByOverride) {
				path = file.Path
				isSetByOverride = isOverride
			}
		}
	}
	return path
}

// sourceDeclaration holds the source and version attributes of a module block or a Terragrunt unit.
type sourceDeclaration struct {
	blockName               string
	sourceFile, versionFile string
	source, version         hclread.Expr
	// sourceValues holds every value to which source may evaluate.
	sourceValues []hclread.PartialString
}

// recordSite adds the call site of declaration to f.sites, and returns a [siteUse] that states whether the source
// evaluates to the target's module. If the source is a literal that names another module, recordSite adds nothing, and
// isCandidate is false.
func (f *callFinder) recordSite(declaration sourceDeclaration) (use siteUse, isCandidate bool) {
	declaration.source = trimLeadingComments(declaration.source)
	declaration.version = trimLeadingComments(declaration.version)
	call := f.matchDeclaration(declaration)
	if _, isLiteral := declaration.source.ParseLiteral(); call == nil && isLiteral {
		return siteUse{}, false
	}
	site := f.ensureSite(sitePosition{
		file: f.resolveLinks(declaration.sourceFile), blockName: declaration.blockName, line: declaration.source.Line,
	})
	// Keep the site's first call, but replace it with an uneditable one, because a site that is uneditable for one root
	// is uneditable for all roots.
	if call != nil && (site.call == nil || call.uneditableReason != "") {
		site.call = call
	}
	return siteUse{site: site, isTargetModule: call != nil}, true
}

// trimLeadingComments removes the block comments between an attribute's equals sign and its value.
func trimLeadingComments(expression hclread.Expr) hclread.Expr {
	for strings.HasPrefix(expression.Source, "/*") {
		_, afterComment, _ := strings.Cut(expression.Source[len("/*"):], "*/")
		expression.Source = strings.TrimSpace(afterComment)
	}
	return expression
}

func (f *callFinder) ensureSite(position sitePosition) *callSite {
	if f.sites[position] == nil {
		f.sites[position] = &callSite{}
	}
	return f.sites[position]
}

// resolveLinks returns path with its symbolic links resolved. The file must exist, as every parsed file does.
func (f *callFinder) resolveLinks(path string) string {
	entry, _ := f.files.ResolveFile(path)
	return entry.Path
}

// matchDeclaration returns the [Call] for declaration if its source is, or may be, the target's module. The call is
// marked as uneditable if its source or pin is computed. For any other source it returns nil, and adds the remote
// modules that the source names to f.otherModules.
func (f *callFinder) matchDeclaration(declaration sourceDeclaration) *Call {
	version, isVersionLiteral := declaration.version.ParseLiteral()
	for _, value := range declaration.sourceValues {
		pin, isRemote := modulesource.Parse(value.Prefix, version)
		isTargetModule := isRemote && pin.Module == f.target.module
		if !isTargetModule && !f.mayBeTargetModule(declaration.source, value) {
			if isRemote && !value.IsPartial {
				f.otherModules[pin.Module] = true
			}
			continue
		}

		call := &Call{
			File: declaration.sourceFile, Line: declaration.source.Line, Name: declaration.blockName, pin: pin,
		}
		isPinLiteral := true
		if pin.Key == "" && !declaration.version.IsZero() {
			call.File, call.Line = declaration.versionFile, declaration.version.Line
			isPinLiteral = isVersionLiteral
		} else if pin.Key != "" && pin.Value != "" {
			_, _, isPinLiteral = locatePin(declaration.source.Source, pin)
		}
		switch {
		case !isTargetModule:
			call.pin = modulesource.Pin{}
			call.uneditableReason = reasonComputedSource
		case value.IsPartial || len(declaration.sourceValues) > 1:
			call.pin.Value = ""
			call.uneditableReason = reasonComputedPin
		case !isPinLiteral:
			call.uneditableReason = reasonComputedPin
		}
		call.File = f.resolveLinks(call.File)
		f.fillPinDetails(call)
		return call
	}
	return nil
}

// mayBeTargetModule reports whether a source whose address is only partly known could be the target's module. value is
// the result of evaluating the expression source. The result is true if the source is not a local path, and the
// module's short name appears in the expression or in the known parts of value.
func (f *callFinder) mayBeTargetModule(source hclread.Expr, value hclread.PartialString) bool {
	isAddressKnown := !value.IsPartial || strings.Contains(value.Prefix, "?")
	if _, isLocal := module.ParseLocalSource(value); isAddressKnown || isLocal && value.Prefix != "" {
		return false
	}
	return strings.Contains(source.Source+value.Prefix+value.Suffix, f.target.module.GetShortName())
}

// fillPinDetails sets call.Pin and, if the pin is an editable git commit or OCI image digest, reads call.commentVersion
// from the comment after the pin.
func (f *callFinder) fillPinDetails(call *Call) {
	call.Pin = call.pin.Value
	if call.uneditableReason != "" || !call.pin.IsContentAddressed() {
		return
	}
	file := f.sourceFiles[call.File]
	if file == nil {
		content, _ := f.files.ReadFile(call.File) // The file was read successfully when the call was found.
		file = &sourceFile{path: call.File, text: string(content)}
		f.sourceFiles[call.File] = file
	}
	call.expressionRange = file.locatePinExpression(call)
	if !call.expressionRange.isZero() {
		call.commentVersion = f.target.locateCommentVersion(file.text, call.expressionRange.end).sliceText(file.text)
	}
}

// collectCalls returns the calls at the recorded sites, with their roots set, sorted by file and line. If there are
// none, it returns an error that suggests a module with a similar name.
func (f *callFinder) collectCalls() ([]*Call, error) {
	var calls []*Call
	for _, site := range f.sites {
		if site.call == nil {
			continue
		}
		site.call.Roots = sortUniqueNonNil(slices.Concat(site.callerRoots, f.indirectCallers[site.call.File]))
		site.call.otherModuleRoots = sortUniqueNonNil(site.otherModuleRoots)
		calls = append(calls, site.call)
	}
	if len(calls) == 0 {
		var otherNames []string
		for other := range f.otherModules {
			otherNames = append(otherNames, other.String())
		}
		suggestion := spec.SuggestName(f.target.module.String(), sortUniqueNonNil(otherNames))
		return nil, newProblem("nothing calls the module %s; %s", f.target.module, suggestion)
	}
	slices.SortFunc(calls, func(left, right *Call) int {
		return cmp.Or(
			cmp.Compare(left.File, right.File),
			cmp.Compare(left.Line, right.Line),
			cmp.Compare(left.Name, right.Name),
			cmp.Compare(left.expressionRange.start, right.expressionRange.start),
		)
	})
	return calls, nil
}
