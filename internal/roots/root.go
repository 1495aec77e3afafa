package roots

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/sluice-ci/sluice/internal/roots/inputs"
	"github.com/sluice-ci/sluice/internal/roots/module"
	"github.com/sluice-ci/sluice/internal/roots/terragrunt"
	"github.com/sluice-ci/sluice/ops/spec"
)

// Root is one state, and the configuration that manages it.
type Root struct {
	Name string
	// Dir and Path are both the root's directory. Dir is relative to sluice.yml, and Path is relative to the top of the
	// repository.
	Dir, Path string
	// Workspace is "" if the root names none.
	Workspace string
	// Wave is the root's wave within the whole set, starting at 1.
	Wave                       int
	IsCanary, IsTerragruntUnit bool
	// IsLive means that choudoufu records the ownership of the root's resources in tags, not in a state.
	IsLive bool
	Delete spec.Delete
	// DependsOn holds the sorted names of the roots that must be applied first.
	DependsOn []string
	// Backend is the backend's type. It is "" if a unit sets no backend and downloads its module, because that module
	// may declare any backend.
	Backend string
	// State is the state's location, which does not change when the root moves. It never contains a credential.
	State string

	// VarFiles are relative to the root, with the workspace placeholder expanded.
	VarFiles      []string
	BackendConfig map[string]string
	// Vars refer to other roots by their exact names.
	Vars     map[string]spec.Var
	Unstable []string
	// TeardownCheck is a script that succeeds if a destroy has left no resources.
	TeardownCheck string
	Auth          map[string]spec.Auth

	// Exclusion is set for a unit that Terragrunt does not run.
	Exclusion Exclusion

	// Err is the reason why the root's configuration cannot be read. It includes the position.
	Err error

	inputs   *inputs.Inputs
	settings []setting
	// volatileInputs can change the plan without changing the fingerprint.
	volatileInputs []inputs.VolatileInput
	// upstream holds the roots of DependsOn.
	upstream []*Root
	// unorderedSources holds the roots whose state this one may read, although they are not applied first.
	unorderedSources []*Root
	// possibleSources holds the roots that may own a state which this one reads. predecessors holds those possible
	// sources that can run first without a cycle. Unlike upstream roots, they block nothing when they fail.
	possibleSources, predecessors []*Root
	// readsExternalState marks a root that reads a state that no root owns, or whose location is unknown.
	readsExternalState    bool
	hasExternalDependency bool
	// modules holds the root module or, for a unit, each local module that its source may be.
	modules []*module.Module
	// varFilePaths holds the var files that are passed explicitly, in the order in which the engine loads them.
	varFilePaths []string
	// layout and unitInputs are set only for a Terragrunt unit. unitInputs holds the known values of the unit's inputs
	// attribute.
	layout     *terragrunt.Layout
	unitInputs map[string]cty.Value
}

// unknownLocationPrefix starts the State of a root whose configuration does not determine the state's location.
const unknownLocationPrefix = "root:"

// IsStateLocationKnown reports whether State is a real location, rather than an identifier made from the root's path.
func (r *Root) IsStateLocationKnown() bool { return !strings.HasPrefix(r.State, unknownLocationPrefix) }

// ListUnorderedSources returns the other roots whose outputs this one may read, although it does not wait for them.
func (r *Root) ListUnorderedSources() []*Root {
	return filterRoots(r.unorderedSources, func(source *Root) bool { return source != r })
}

// listDirectSources returns the roots whose outputs this one may read directly, whether or not it waits for them.
func (r *Root) listDirectSources() []*Root { return slices.Concat(r.upstream, r.unorderedSources) }

// isModuleUnknown reports whether the root module may have declarations that Sluice has not read. That is true if a
// file cannot be parsed. It is also true for a Terragrunt unit, whose module may be downloaded and whose files may be
// generated.
func (r *Root) isModuleUnknown() bool { return r.IsTerragruntUnit || r.Err != nil }

// LacksOutput reports whether it is certain that the root declares no output called name. It returns false if the root
// module is not fully known.
func (r *Root) LacksOutput(name string) bool {
	if r.isModuleUnknown() {
		return false
	}
	// Search the source text, because the parsed files omit output blocks. Any quoted occurrence of name counts as a
	// possible declaration.
	declaration := regexp.MustCompile(fmt.Sprintf(`"%s"|output\s+%[1]s\b`, regexp.QuoteMeta(name)))
	for _, file := range r.modules[0].Files {
		target, _ := r.inputs.ResolveLinks(file.Path)
		if content, err := r.inputs.ReadFile(target); err != nil || declaration.Match(content) {
			return false
		}
	}
	return true
}

func listNames(roots []*Root) []string {
	var names []string
	for _, root := range roots {
		names = append(names, root.Name)
	}
	return names
}

func compareNames(first, second *Root) int { return strings.Compare(first.Name, second.Name) }

// sortUniqueRoots sorts roots by name and removes duplicates, in place.
func sortUniqueRoots(roots []*Root) []*Root {
	slices.SortFunc(roots, compareNames)
	return slices.Compact(roots)
}

// filterRoots returns a new slice with each item of roots for which isIncluded is true.
func filterRoots(roots []*Root, isIncluded func(*Root) bool) []*Root {
	return slices.DeleteFunc(slices.Clone(roots), func(root *Root) bool { return !isIncluded(root) })
}

func groupByPath(roots []*Root) map[string][]*Root {
	rootsByPath := map[string][]*Root{}
	for _, root := range roots {
		rootsByPath[root.Path] = append(rootsByPath[root.Path], root)
	}
	return rootsByPath
}
