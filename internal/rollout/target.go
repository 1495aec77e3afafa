// Package rollout upgrades the pinned version of one module across many roots, with one pull request for each wave of
// roots.
//
// It stores no state of its own. Each run finds the module's calls on the base branch ([Target.FindCalls]), and derives
// the next step from those, from the waves' pull requests and from the recorded applies ([Target.DecideNextStep], which
// does no I/O). A run opens at most one wave, and never writes the base branch or the work tree.
package rollout

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/sluice-ci/sluice/internal/roots/modulesource"
	"github.com/sluice-ci/sluice/internal/textutil"
	"github.com/sluice-ci/sluice/ops/result"
	"github.com/sluice-ci/sluice/ops/spec"
)

// maxNamesInMessage is how many names a one-line message lists.
const maxNamesInMessage = 5

// Target is a validated module upgrade.
type Target struct {
	spec.ModuleUpgrade
	// module is the parsed form of ModuleUpgrade.Module.
	module modulesource.Module
	// projectDir is the directory of sluice.yml, relative to the top of the checkout.
	projectDir string
}

// NewTarget parses upgrade.Module, and checks that a module of its kind can have the versions of upgrade. projectDir is
// the directory of sluice.yml, relative to the top of the checkout.
func NewTarget(upgrade spec.ModuleUpgrade, projectDir string) (Target, error) {
	source, isValid := modulesource.ParseName(upgrade.Module)
	if !isValid {
		return Target{}, fmt.Errorf("the module address is not valid: "+
			"the module must be a git, OCI or registry source, such as %s",
			"github.com/acme/modules//vpc, oci://example.com/modules/vpc or acme/vpc/aws")
	}
	if source.Value != "" {
		return Target{}, fmt.Errorf("the module address includes a version pin; "+
			"name the module %s without its pin, %s=%s",
			source.Module, source.Key, source.Value)
	}
	target := Target{ModuleUpgrade: upgrade, module: source.Module, projectDir: projectDir}
	if err := target.validateVersions(); err != nil {
		return Target{}, err
	}
	return target, nil
}

// validateVersions returns an error if t.To, t.From or t.ToCommit is not valid for the kind of t.module, or if t.To
// looks like a branch and not a fixed version.
func (t Target) validateVersions() error {
	isRegistry, isOCI := t.module.Kind == modulesource.Registry, t.module.Kind == modulesource.OCI
	if t.ToCommit != "" && (isRegistry || modulesource.IsDigest(t.ToCommit) != isOCI) {
		return fmt.Errorf("--to-commit %s is not valid for module %s; give a commit for a git module, "+
			"a sha256: digest for an OCI module, and nothing for a registry module", t.ToCommit, t.module)
	}
	for _, version := range append([]string{t.To}, t.From...) {
		if isRegistry && modulesource.ParseExactVersion(version) == "" {
			return fmt.Errorf("%s is a registry module, and %q is not a version number; give a version such as 1.4.0",
				t.module, version)
		}
	}
	if !strings.ContainsAny(t.To, "0123456789") && !modulesource.IsCommit(t.To) {
		return fmt.Errorf("%q is not a fixed version, so roots that track it would change without a diff to review; "+
			"give a release or a commit with --to", t.To)
	}
	return nil
}

// FormatBranchName returns the branch name for the wave waveNumber. The name contains a hash, which distinguishes two
// modules with the same short name, and two projects in one repository.
func (t Target) FormatBranchName(waveNumber int) string {
	hash := sha256.Sum256([]byte(t.projectDir + "\x00" + t.module.String()))
	version := t.To
	if t.module.Kind == modulesource.Registry {
		version = modulesource.ParseExactVersion(version)
	}
	moduleName := sanitizeRefComponent(t.module.GetShortName())
	return fmt.Sprintf("sluice/pin/%s-%x/%s/wave-%d", moduleName, hash[:3], sanitizeRefComponent(version), waveNumber)
}

// FormatTitle returns the title of the commit and the pull request of wave.
func (t Target) FormatTitle(wave *result.RolloutWave) string {
	return fmt.Sprintf("Move %s to %s, wave %d", sanitizeRefComponent(t.module.GetShortName()), t.To, wave.Number)
}

var refSeparatorPattern = textutil.LazyPattern(`[^\w.]+`)

// sanitizeRefComponent converts text to one valid path component of a git branch name.
func sanitizeRefComponent(text string) string {
	component := strings.Trim(refSeparatorPattern().ReplaceAllString(text, "-"), "-")
	return strings.NewReplacer("..", "-", ".lock", "-lock").Replace(strings.Trim(component, "."))
}

func joinNames(names []string) string { return textutil.JoinTruncated(names, maxNamesInMessage) }

// sortUniqueNonNil is like [textutil.SortUnique], but never returns nil, so that an empty result is encoded in JSON as
// [] instead of null.
func sortUniqueNonNil(names []string) []string {
	return append([]string{}, textutil.SortUnique(names)...)
}

// newProblem returns a configuration error, for which the command exits with the usage code.
func newProblem(format string, args ...any) error {
	return spec.Problems{{Message: fmt.Sprintf(format, args...)}}
}
