package roots

import (
	"os"
	"slices"

	"github.com/sluice-ci/sluice/internal/roots/hclread"
	"github.com/sluice-ci/sluice/internal/roots/module"
)

// checkEnvironmentOverrides handles the TF_VAR_* variables in this process's environment that override a variable's
// default in root. A forge passes its project variables that way. The function evaluates root again with the overridden
// variables unknown, and adds the resulting volatile inputs and state reads to draft. It adds no input files, because
// the fingerprint and the state's location must not depend on the environment.
func (b *builder) checkEnvironmentOverrides(draft *rootDraft, root module.Root) {
	lookupConfigured := root.LookupVariable
	isOverridden := func(name string) bool {
		if _, isInEnvironment := os.LookupEnv("TF_VAR_" + name); !isInEnvironment {
			return false
		}
		_, isConfigured := lookupConfigured(name)
		return !isConfigured
	}
	hasOverriddenDefault := slices.ContainsFunc(root.Variables, func(variable module.Block) bool {
		return !variable.GetAttr("default").IsZero() && isOverridden(variable.Name())
	})
	if !hasOverriddenDefault {
		return
	}
	// Walk the root again with the overridden variables unknown.
	root.LookupVariable = func(name string) (hclread.Definition, bool) {
		if isOverridden(name) {
			return hclread.Definition{}, true
		}
		return lookupConfigured(name)
	}
	overriddenInputs := b.tree.NewInputs()
	for _, read := range b.moduleLoader.WalkRoot(root, overriddenInputs).Reads {
		isRecorded := slices.ContainsFunc(draft.stateReads, func(recorded module.StateRead) bool {
			return recorded.File == read.File && recorded.Line == read.Line && recorded.Address == read.Address
		})
		if !isRecorded {
			draft.stateReads = append(draft.stateReads, read)
		}
	}
	for _, input := range overriddenInputs.ListVolatile() {
		draft.inputs.AddVolatile(input.Kind, input.Position, "%s", input.Description)
	}
	if overriddenInputs.RunsPrograms() {
		draft.inputs.MarkRunsPrograms()
	}
}
