package lint

import (
	"github.com/sluice-ci/sluice/internal/roots/hclread"
	"github.com/sluice-ci/sluice/internal/roots/module"
	"github.com/sluice-ci/sluice/internal/roots/modulesource"
)

var unpinnedModuleRule = rule{code: "TF002", severity: Warning, check: checkPins}

// checkPins reports the Terragrunt source and each module call of root that is not pinned to one version.
func checkPins(root target, report reportFunc) {
	// Check a Terragrunt unit's source only if it is not local, because a relative path can look like a registry
	// address.
	if root.unit != nil && !root.unit.IsSourceLocal {
		source, _ := hclread.ConvertToString(root.unit.Source.Value)
		if problem := describeUnpinnedSource(source, ""); problem != "" {
			report(root.unit.Source.File, root.unit.Source.Line, "the source %s", problem)
		}
	}
	constants := hclread.NewScope(nil)
	for _, reachable := range root.modules {
		for _, call := range reachable.Calls {
			checkCallPin(call, constants, report)
		}
	}
}

// checkCallPin reports a finding if call, a module block, is not pinned to one version. The finding is on the line of
// the version argument or, if there is none, of the source argument. A version that cannot be evaluated is not
// reported.
func checkCallPin(call module.Block, scope *hclread.Scope, report reportFunc) {
	sourceExpr, versionExpr := call.GetAttr("source"), call.GetAttr("version")
	source, _ := scope.EvaluateString(sourceExpr)
	version, isVersionKnown := scope.EvaluateString(versionExpr)
	line := sourceExpr.Line
	if !versionExpr.IsZero() {
		if !isVersionKnown {
			return
		}
		line = versionExpr.Line
	}
	if problem := describeUnpinnedSource(source, version); problem != "" {
		report(call.Path, line, "module %q %s", call.Name(), problem)
	}
}

// describeUnpinnedSource returns a message that explains why source and version do not select one fixed version, and
// how to correct that. It returns "" if the source is pinned, or is of a kind that cannot be pinned.
func describeUnpinnedSource(source, version string) string {
	pin, canBePinned := modulesource.Parse(source, version)
	if !canBePinned {
		return ""
	}
	problem, advice := pin.DescribeUnpinned()
	if problem == "" {
		return ""
	}
	return problem + ", so its code can change without a commit to this repository; " + advice
}
