package module

import (
	"strconv"
	"strings"

	"github.com/sluice-ci/sluice/internal/roots/hclread"
	"github.com/sluice-ci/sluice/internal/roots/inputs"
	"github.com/sluice-ci/sluice/internal/roots/modulesource"
	"github.com/sluice-ci/sluice/internal/textutil"
)

// checkDownloadedCall records the inputs of call, a module block whose module is downloaded from source. The module's
// code is not available, so it checks only whether the source is pinned and whether the arguments contain paths. A call
// that has no instance is skipped.
func (i *instance) checkDownloadedCall(call Block, source hclread.PartialString) {
	if i.isDisabled {
		return
	}
	scopes, _ := i.scope.ExpandLoops(call.GetLoops())
	if len(scopes) == 0 {
		return
	}
	versions := i.scope.EvaluateStrings(call.GetAttr("version"))
	if len(versions) == 0 {
		versions = []hclread.PartialString{{}}
	}
	for _, version := range versions {
		if description := DescribeMovingSource(source, version); description != "" {
			i.inputs.AddVolatile(inputs.MovingSource, call.getPosition(), "module.%s %s", call.Name(), description)
		}
	}
	for _, scope := range scopes {
		file := i.newFileContext(call.Path, scope)
		for _, argument := range call.Attrs {
			if argument.Name != "source" && argument.Name != "for_each" {
				i.inputs.AddDecodedPaths(file, argument.Expr)
				i.inputs.CheckModuleArgument(file, argument.Name, argument.Expr)
			}
		}
	}
}

var (
	// versionedArchivePattern matches a URL path that contains a version, a content hash or an object version.
	versionedArchivePattern = textutil.LazyPattern(`\d+\.\d+\.\d+|[0-9a-f]{32}|[?&](checksum|version)=`)
	// tagPattern matches the forms of a release tag: 1.2.3, v1.2.3-rc.1, vpc/1.2.3, vpc@1.2.3 and vpc-v1.2.3.
	tagPattern = textutil.LazyPattern(
		`^(v?|.+[/@]v?|.+[-_]v)\d+\.\d+\.\d+(-(rc|alpha|beta|pre|\d)[\w.]*)?(\+[\w.-]+)?$`)
	// branchPattern matches the refs that are branches by convention, even if they end in a version.
	branchPattern = textutil.LazyPattern(
		`(?i)^(refs/)?(heads|releases?|rel|(hot|bug)?fix|feat(ure)?|chore|renovate|dependabot|` +
			`support|maint(enance)?|dev(elop)?|test|wip)[-_/]|(^|[-_/])(upgrade|update|bump|migrate|backport)[-_/]`)
)

// mayBeBranch reports whether the git ref may name a branch. It returns false for an empty ref, a commit id, and a name
// that by convention is a release tag.
func mayBeBranch(ref string) bool {
	if ref == "" || modulesource.IsCommit(ref) {
		return false
	}
	return !tagPattern().MatchString(ref) || branchPattern().MatchString(ref)
}

// DescribeMovingSource returns the reason why the code of a downloaded module can change while source and version stay
// the same, or "" if the module is pinned. The reason is a phrase to put after the module's name, such as "has no
// version". It never includes source, which may contain a credential.
func DescribeMovingSource(source, version hclread.PartialString) string {
	address := source.JoinParts(hclread.Placeholder)
	pin, canBePinned := modulesource.Parse(address, version.JoinParts(hclread.Placeholder))
	switch {
	case !canBePinned:
		_, afterHost, _ := strings.Cut(strings.Replace(address, "://", "", 1), "/")
		if !versionedArchivePattern().MatchString(afterHost) {
			return "has a source with no version or checksum"
		}
		return ""
	case strings.Contains(pin.Value, hclread.Placeholder), pin.Value == "" && source.IsPartial:
		return "has a version that is not known before the plan"
	case strings.HasPrefix(strings.TrimPrefix(pin.Value, "refs/"), "tags/"):
		return ""
	case pin.Module.Kind == modulesource.Git && mayBeBranch(pin.Value):
		return "follows " + strconv.Quote(pin.Value)
	}
	description, _ := pin.DescribeUnpinned()
	return description
}
