package module

import (
	"fmt"

	"github.com/sluice-ci/sluice/internal/roots/hclread"
	"github.com/sluice-ci/sluice/internal/roots/inputs"
)

// Root is a root module with the workspace and the variable values of a run.
type Root struct {
	*Module
	Workspace string
	// LookupVariable returns the value that is set for the variable called name outside the module. It may be nil.
	LookupVariable func(name string) (value hclread.Definition, isSet bool)
	// Provenance describes how the root reaches the module. It is nil if the module is in the root's own directory.
	Provenance *inputs.Provenance
}

// WalkResult holds a root's backend and its reads of other states.
type WalkResult struct {
	// Backend has the Kind "" if the root declares no backend.
	Backend BackendConfig
	Reads   []StateRead
}

// WalkRoot visits root and the local modules that it calls, and adds to rootInputs every file that they may read.
func (l *Loader) WalkRoot(root Root, rootInputs *inputs.Inputs) WalkResult {
	rootInstance := &instance{
		walker:     &walker{loader: l, root: &root, inputs: rootInputs, visitCounts: map[*Module]int{}},
		module:     root.Module,
		provenance: root.Provenance,
	}
	rootInstance.visitModule()
	return WalkResult{Backend: evaluateBackend(root.Backend, rootInstance.scope), Reads: rootInstance.stateReads}
}

// walker holds what all the instances of one root share.
type walker struct {
	loader      *Loader
	root        *Root
	inputs      *inputs.Inputs
	visitCounts map[*Module]int
	stateReads  []StateRead
}

func (i *instance) newFileContext(filePath string, scope *hclread.Scope) inputs.FileContext {
	return inputs.FileContext{Path: filePath, Scope: scope, BaseDir: i.root.Dir, Provenance: i.provenance}
}

// visitModule creates the instance's scope, records its inputs and state reads, and visits the modules that it calls.
func (i *instance) visitModule() {
	i.scope = hclread.NewScope(i)
	i.inputs.RecordError(i.module.Err)
	if !i.isDisabled {
		for _, file := range i.module.Files {
			i.addFileInputs(file)
		}
		for _, dataSource := range i.module.StateReads {
			i.addStateReads(dataSource)
		}
	}
	for _, call := range i.module.Calls {
		for _, source := range i.scope.EvaluateStrings(call.GetAttr("source")) {
			i.visitCall(call, source)
		}
	}
}

// addFileInputs records the programs that file runs, and the paths that it reads or refers to.
func (i *instance) addFileInputs(file File) {
	fileContext := i.newFileContext(file.Path, i.scope)
	for _, program := range file.Programs {
		i.inputs.AddProgram(fileContext, program)
	}
	for _, argument := range file.PathArguments {
		i.inputs.AddPathArgument(fileContext, argument)
	}
	for _, call := range file.FileCalls {
		i.inputs.AddFileCall(fileContext, call)
	}
	for _, reference := range file.PathReferences {
		if i.module.isPathInUse(reference) {
			i.inputs.AddPathReference(fileContext, reference)
		}
	}
}

// visitCall records the inputs of the module block call, for one possible value of its source. If source is a local
// directory, it also visits the module there.
func (i *instance) visitCall(call Block, source hclread.PartialString) {
	source, isLocal := ParseLocalSource(source)
	if !isLocal {
		i.checkDownloadedCall(call, source)
		return
	}
	callName := "module." + call.Name()
	if source.IsPartial {
		i.inputs.AddVolatile(inputs.MovingSource, call.getPosition(),
			"%s has a source that is not known before the plan", callName)
		i.inputs.AddUnknownRead(i.newFileContext(call.Path, nil).TraceLine("the module", call.Line))
		return
	}
	dir, isInside := inputs.ResolvePath(i.module.Dir, source.Prefix)
	i.inputs.CheckModuleDirectory(callName, call.getPosition(), dir, isInside)
	if !isInside {
		return
	}
	child := instance{
		walker:     i.walker,
		module:     i.loader.Load(dir),
		provenance: i.provenance.Extend("module " + dir),
		caller:     i,
		call:       call.Block,
		isDisabled: i.isDisabled,
	}
	i.inputs.AddPattern(inputs.NewModulePattern(dir), child.provenance)
	i.inputs.RecordError(child.module.Err)
	if err := child.checkCallStack(); err != nil {
		i.inputs.RecordError(fmt.Errorf("%s:%d: %w", call.Path, call.Line, err))
	} else if !child.module.isStatic {
		i.visitIterations(child, call.GetLoops())
	}
}

// visitIterations visits child, the instance of a called module, once for each iteration of loops. If there are no
// iterations, it visits child once as disabled. The number of instances grows exponentially with depth, so after
// [hclread.MaxInstances] visits of a module, one last visit with unknown arguments covers the rest.
func (i *instance) visitIterations(child instance, loops []hclread.Loop) {
	argumentScopes, isExact := i.scope.ExpandLoops(loops)
	child.mayBeDisabled = i.mayBeDisabled || !isExact
	if len(argumentScopes) == 0 {
		argumentScopes = []*hclread.Scope{i.scope}
		child.isDisabled = true
	}
	for _, argumentScope := range argumentScopes {
		iteration := child
		i.visitCounts[child.module]++
		switch visitCount := i.visitCounts[child.module]; {
		case visitCount <= hclread.MaxInstances:
			iteration.argumentScope = argumentScope
		case visitCount == hclread.MaxInstances+1:
			iteration.isDisabled, iteration.mayBeDisabled = false, true
		default:
			return
		}
		iteration.visitModule()
	}
}
