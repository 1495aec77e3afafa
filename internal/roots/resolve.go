package roots

import (
	"path"
	"slices"

	"github.com/sluice-ci/sluice/internal/roots/hclread"
	"github.com/sluice-ci/sluice/internal/roots/inputs"
	"github.com/sluice-ci/sluice/internal/roots/module"
	"github.com/sluice-ci/sluice/internal/roots/terragrunt"
	"github.com/sluice-ci/sluice/ops/spec"
)

// resolveRoot computes the inputs, the settings and the state location of draft.
func (b *builder) resolveRoot(draft *rootDraft) {
	dirModule := b.moduleLoader.Load(draft.Path)
	rootDir := dirModule.Dir
	draft.applyOps = slices.DeleteFunc(slices.Clone(b.ops), func(op spec.Op) bool { return !op.Applies(draft.Name) })
	draft.modules = []*module.Module{dirModule}
	draft.inputs = b.tree.NewInputs()
	draft.inputs.AddPattern(inputs.NewModulePattern(draft.Path), nil)
	draft.addDeclaredInputs(rootDir)
	unit := terragrunt.ReadUnit(rootDir, draft.inputs, readFeatures(draft.applyOps))
	if unit != nil {
		b.configureUnit(draft, unit, dirModule)
		draft.addUnitInputPaths(rootDir)
	}
	b.addArgumentFiles(draft, rootDir)
	b.addConfiguredVarFiles(draft, rootDir)
	for _, rootModule := range draft.modules {
		b.walkRootModule(draft, rootModule, rootDir)
	}
	draft.resolveState(rootDir, unit)
	draft.Err = draft.inputs.ParseErr
	draft.IsLive = draft.Backend == "live" && b.spec.GetBinary() == spec.Choudoufu
	b.checkDeleteMode(draft)
	draft.settings = b.listSettings(draft)
	draft.collectVolatileInputs()
}

// addDeclaredInputs records the files that the root's inputs key in sluice.yml lists, relative to rootDir. Call it
// before any other read of the root is recorded. It does not report a pattern that matches no file; package speccheck
// does.
func (d *rootDraft) addDeclaredInputs(rootDir string) {
	if d.declaredInputs == nil {
		return
	}
	d.inputs.MarkDeclared()
	for _, pattern := range d.declaredInputs {
		d.inputs.AddDeclared(rootDir, expandWorkspace(pattern, d.Workspace))
	}
}

// configureUnit sets the fields of draft that come from unit. dirModule is the module in the unit's own directory.
func (b *builder) configureUnit(draft *rootDraft, unit *terragrunt.Unit, dirModule *module.Module) {
	draft.IsTerragruntUnit = true
	draft.layout = new(unit.Layout)
	draft.varFilePaths = unit.VarFiles
	draft.unitDependencies = unit.Dependencies
	draft.unitExclusion = unit.Exclusion
	draft.generatedFiles = unit.Generated
	unitInputs, areInputsKnown := hclread.GetAttributes(unit.Inputs)
	draft.unitInputs, draft.hasUnknownUnitInputs = unitInputs, !areInputsKnown
	if len(unit.Modules) > 0 {
		draft.modules = nil
	}
	for _, sourceDir := range unit.Modules {
		sourceModule := b.moduleLoader.Load(sourceDir)
		draft.modules = append(draft.modules, sourceModule.WithOverlay(dirModule))
		draft.inputs.AddPattern(inputs.NewModulePattern(sourceDir), inputs.NewProvenance("source "+sourceDir))
		draft.inputs.AddOverlay(sourceModule.Dir, dirModule.Dir)
	}
}

// addConfiguredVarFiles records the files, relative to rootDir, that the root's var_files key lists.
func (b *builder) addConfiguredVarFiles(draft *rootDraft, rootDir string) {
	for _, varFile := range draft.VarFiles {
		draft.varFilePaths = append(draft.varFilePaths, path.Join(rootDir, varFile))
		entryKey := b.findEntryKey(draft, func(entry spec.Root) bool { return entry.VarFiles != nil })
		site := inputs.ReadSite{Name: "var_files", Position: b.getSettingPosition(entryKey + ".var_files")}
		draft.inputs.CheckRead(site, rootDir, hclread.PartialString{Prefix: varFile})
	}
}

// walkRootModule records the inputs, the backend and the state reads of rootModule, which is one of draft.modules.
func (b *builder) walkRootModule(draft *rootDraft, rootModule *module.Module, rootDir string) {
	varFiles := b.loadVarFiles(draft, rootModule.Dir, rootDir)
	root := module.Root{
		Module:         rootModule.WithGenerated(draft.generatedFiles),
		Workspace:      draft.Workspace,
		LookupVariable: b.newVariableLookup(draft, varFiles),
	}
	if rootModule.Dir != rootDir {
		root.Provenance = inputs.NewProvenance("source " + rootModule.Dir)
	}
	draft.addVariablePaths(rootModule, varFiles)
	result := b.moduleLoader.WalkRoot(root, draft.inputs)
	draft.backendConfig = result.Backend
	draft.stateReads = append(draft.stateReads, result.Reads...)
	b.checkScripts(draft, root)
	b.checkEnvironmentOverrides(draft, root)
}

// resolveState sets d.Backend, d.stateAddress and d.State from the root's backend configuration. If the state's
// location cannot be determined, d.State is an identifier made from the root's path. unit is nil if the root is not a
// Terragrunt unit.
func (d *rootDraft) resolveState(rootDir string, unit *terragrunt.Unit) {
	config := d.backendConfig
	if unit != nil && unit.Backend.Kind != "" {
		moduleConfig := config
		config = unit.Backend
		if config.Kind == moduleConfig.Kind {
			config.Settings = mergeMaps(moduleConfig.Settings, config.Settings)
		}
	}
	// Default to the local backend, except for a unit with a downloaded module, because that module may declare any
	// backend.
	if config.Kind == "" && (unit == nil || !unit.IsSourceDownloaded()) {
		config.Kind = "local"
	}
	config.Settings = mergeMaps(config.Settings, d.BackendConfig)
	workingDir := rootDir
	if unit != nil && unit.HasSource {
		// Mark the working directory as unknown, because Terragrunt runs the engine in a copy of the source.
		workingDir = ""
	}
	d.Backend = config.Kind
	d.stateAddress = config.ResolveAddress(workingDir, d.Workspace)
	// Discard the settings, because they may contain credentials and are no longer needed.
	config.Settings = nil
	d.backendConfig = config

	location, isKnown := d.stateAddress.FormatLocation()
	// Do not trust the location if a file has a syntax error and no backend block was found, because the unparsed text
	// may declare one.
	mayMissBackend := d.inputs.ParseErr != nil && config.File == ""
	if !isKnown || mayMissBackend {
		location = unknownLocationPrefix + d.Path
		if d.Name != d.Dir {
			// Append the name to distinguish the roots of one directory. The result is unique, because names are unique
			// and no path contains "//".
			location += "//" + d.Name
		}
	}
	d.State = location
}
