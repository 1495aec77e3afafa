package module

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"github.com/sluice-ci/sluice/internal/roots/backend"
	"github.com/sluice-ci/sluice/internal/roots/hclread"
	"github.com/sluice-ci/sluice/internal/roots/inputs"
)

// Instance is a module with its variables bound by one call. It represents every iteration of the call's count or
// for_each.
type Instance struct {
	*Module
	// Prefix is the start of the addresses in the module, such as "module.app.". It is "" for the root module.
	Prefix string
	Scope  *hclread.Scope

	instance *instance
}

// OpenRoot returns the instance of the root module.
func (l *Loader) OpenRoot(root Root) Instance {
	rootInstance := &instance{walker: &walker{loader: l, root: &root}, module: root.Module}
	return rootInstance.openInstance()
}

// EnterCall returns the instance of the module that the module block call refers to. The block's arguments are
// evaluated in argumentScope. ok is false if the module is downloaded, may be one of several, has no configuration,
// calls itself or is nested too deeply.
func (i Instance) EnterCall(call Block, argumentScope *hclread.Scope) (called Instance, ok bool) {
	caller := i.instance
	dirs := caller.listSourceDirs(call)
	if len(dirs) != 1 {
		return Instance{}, false
	}
	child := &instance{
		walker:        caller.walker,
		module:        caller.loader.Load(dirs[0]),
		caller:        caller,
		call:          call.Block,
		argumentScope: argumentScope,
	}
	return child.openInstance(), len(child.module.Files) > 0 && child.checkCallStack() == nil
}

// instance is a module with its variables bound by one call. It is the [hclread.Resolver] of its scope.
type instance struct {
	*walker
	module     *Module
	provenance *inputs.Provenance
	// caller and call are nil for the root module.
	caller *instance
	call   *hclread.Block
	// argumentScope evaluates the arguments of call. If it is nil, they are unknown.
	argumentScope *hclread.Scope
	// isDisabled marks a call with a count of zero. The engine loads its files, but evaluates no expression in them.
	isDisabled bool
	// mayBeDisabled marks a call whose count, or that of a caller, is unknown.
	mayBeDisabled bool
	scope         *hclread.Scope
}

// openInstance creates the instance's scope, and returns the instance in its exported form.
func (i *instance) openInstance() Instance {
	i.scope = hclread.NewScope(i)
	return Instance{Module: i.module, Prefix: i.getAddressPrefix(), Scope: i.scope, instance: i}
}

// getAddressPrefix returns the start of the addresses in the instance, such as "module.app.module.db.". It returns ""
// for the root module.
func (i *instance) getAddressPrefix() string {
	if i.caller == nil {
		return ""
	}
	return i.caller.getAddressPrefix() + "module." + i.call.Name() + "."
}

// ResolveFunction implements [hclread.Resolver].
func (i *instance) ResolveFunction(name string) (function.Function, bool) {
	return i.loader.tree.ResolveFunction(i.root.Dir, name)
}

// ResolveName implements [hclread.Resolver].
func (i *instance) ResolveName(namespace, name string) hclread.Definition {
	defineString := func(text string) hclread.Definition { return hclread.Definition{Value: cty.StringVal(text)} }
	switch namespace + "." + name {
	case "path.module":
		return defineString(inputs.MakeRelative(i.root.Dir, i.module.Dir))
	case "path.root":
		return defineString(".")
	case "path.cwd":
		return defineString(inputs.MakeAbsolute(i.root.Dir))
	case "terraform.workspace", "tofu.workspace":
		return defineString(cmp.Or(i.root.Workspace, backend.DefaultWorkspace))
	}
	if local, exists := i.module.locals[name]; exists && namespace == "local" {
		return hclread.Definition{Expr: local, Scope: i.scope}
	}
	if variable, exists := i.module.FindVariable(name); exists && namespace == "var" {
		definition := i.resolveVariable(variable)
		definition.Type = variable.GetAttr("type")
		return definition
	}
	return hclread.Definition{}
}

// resolveVariable returns the definition of variable in this instance: the argument of the module call or, in the root
// module, the value from LookupVariable. If neither sets the variable, it returns the default. The definition is
// unknown if there is no default either, or if the call's arguments are unknown.
func (i *instance) resolveVariable(variable Block) hclread.Definition {
	switch {
	case i.call != nil && i.argumentScope == nil:
		return hclread.Definition{}
	case i.call != nil:
		argument := i.call.GetAttr(variable.Name())
		isNullable := variable.GetAttr("nullable").Source != "false"
		if !argument.IsZero() && (isNullable || !i.argumentScope.Evaluate(argument).IsNull()) {
			return hclread.Definition{Expr: argument, Scope: i.argumentScope}
		}
	case i.root.LookupVariable != nil:
		if definition, isSet := i.root.LookupVariable(variable.Name()); isSet {
			return definition
		}
	}
	if defaultValue := variable.GetAttr("default"); !defaultValue.IsZero() {
		return hclread.Definition{Expr: defaultValue, Scope: i.scope}
	}
	return hclread.Definition{}
}

// listSourceDirs returns the directories in the repository that the source of the module block call may refer to. It
// omits downloaded and partly unknown sources.
func (i *instance) listSourceDirs(call Block) []string {
	var dirs []string
	for _, source := range i.scope.EvaluateStrings(call.GetAttr("source")) {
		localSource, isLocal := ParseLocalSource(source)
		if !isLocal || localSource.IsPartial {
			continue
		}
		if dir, isInside := inputs.ResolvePath(i.module.Dir, localSource.Prefix); isInside {
			target, _ := i.loader.tree.ResolveLinks(dir)
			dirs = append(dirs, target)
		}
	}
	return dirs
}

// MaxDepth is the greatest depth of nested module calls.
const MaxDepth = 100

// checkCallStack returns an error if the instance's module is one of its callers, or is deeper than [MaxDepth].
func (i *instance) checkCallStack() error {
	dirs := []string{i.module.Dir}
	for caller := i.caller; caller != nil; caller = caller.caller {
		dirs = append(dirs, caller.module.Dir)
		if caller.module.Dir == i.module.Dir {
			slices.Reverse(dirs)
			cycle := strings.Join(dirs, " -> ")
			return fmt.Errorf("modules call each other in a cycle: %s; remove one of the calls", cycle)
		}
	}
	if len(dirs) > MaxDepth+1 {
		return fmt.Errorf("modules are nested more than %d deep; reduce the depth of module calls", MaxDepth)
	}
	return nil
}
