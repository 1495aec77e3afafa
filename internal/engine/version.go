package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/hashicorp/go-version"

	"github.com/sluice-ci/sluice/internal/textutil"
	"github.com/sluice-ci/sluice/ops/spec"
)

const (
	// minChoudoufuVersion is the first release that prints the JSON documents which Sluice reads.
	minChoudoufuVersion = "0.15.0"
	// minSetCommandsVersion is the first choudoufu release that can make a [planSet].
	minSetCommandsVersion = "0.22.0"
	// developmentVersion is the version of a choudoufu build that reports none.
	developmentVersion = "development"
)

// choudoufuVersionPattern captures the whole version, and then its release without the suffix that counts later
// commits.
var choudoufuVersionPattern = textutil.LazyPattern(`^(?:choudoufu )?v?((\d+\.\d+\.\d+)\S*)`)

// detectVersion runs "version -json" and sets e.version from its output.
func (e *Engine) detectVersion(ctx context.Context) error {
	result, err := e.runVersionCommand(ctx, e.options.EnginePath, "version", "-json")
	var versions struct {
		Terraform string  `json:"terraform_version"`
		Choudoufu *string `json:"choudoufu_version"`
	}
	if err = cmp.Or(err, json.Unmarshal(result.stdout, &versions)); err != nil {
		return fmt.Errorf(`running "%s version -json": %w; check that the executable is %s`,
			e.options.EnginePath, err, e.options.Binary)
	}
	e.version = versions.Terraform
	if e.options.Binary == spec.Choudoufu {
		return e.detectChoudoufuVersion(ctx, versions.Choudoufu)
	}
	return nil
}

// detectChoudoufuVersion sets e.version to choudoufu's own version instead of OpenTofu's, and refuses an old release.
// jsonVersion is the field choudoufu_version of "version -json", and is nil before release 0.16.0.
func (e *Engine) detectChoudoufuVersion(ctx context.Context, jsonVersion *string) error {
	enginePath := e.options.EnginePath
	var versionText string
	switch {
	case jsonVersion == nil:
		result, err := e.runVersionCommand(ctx, enginePath, "version")
		if err != nil {
			return fmt.Errorf(`running "%s version": %w`, enginePath, err)
		}
		versionText = string(result.stdout)
	case *jsonVersion == "":
		e.version = developmentVersion
		e.sendNotice("This is a development build of choudoufu, whose version cannot be checked.")
		return nil
	default:
		versionText = *jsonVersion
	}
	match := choudoufuVersionPattern().FindStringSubmatch(versionText)
	if match == nil {
		return fmt.Errorf("%q reports no choudoufu version; install choudoufu %s or later",
			enginePath, minChoudoufuVersion)
	}
	fullVersion, release := match[1], match[2]
	if !satisfiesConstraint(release, ">= "+minChoudoufuVersion) {
		return fmt.Errorf("%q is choudoufu %s, but Sluice needs %s or later; upgrade choudoufu",
			enginePath, fullVersion, minChoudoufuVersion)
	}
	e.version = fullVersion
	e.hasSetCommands = satisfiesConstraint(release, ">= "+minSetCommandsVersion)
	return nil
}

// runVersionCommand runs executable outside any root, with a minimal environment.
func (e *Engine) runVersionCommand(ctx context.Context, executable string, args ...string) (commandResult, error) {
	return e.runProcess(ctx, command{executable: executable, args: args, env: newVersionEnvironment()})
}

// isVersionInRange reports whether the engine is an OpenTofu that satisfies tofuConstraint, or a Terraform that
// satisfies terraformConstraint. No version satisfies an empty constraint.
func (e *Engine) isVersionInRange(tofuConstraint, terraformConstraint string) bool {
	constraints := map[spec.Binary]string{spec.Tofu: tofuConstraint, spec.Terraform: terraformConstraint}
	constraint := constraints[e.options.Binary]
	return constraint != "" && satisfiesConstraint(e.version, constraint)
}

// satisfiesConstraint reports whether the version number release satisfies constraint, which is a comma-separated list
// of conditions such as ">= 1.9". It follows the engines' rules. It returns false if it cannot be certain: for a value
// that cannot be parsed, and for a pre-release, which the engines treat specially.
func satisfiesConstraint(release, constraint string) bool {
	parsedRelease, err := version.NewVersion(release)
	if err != nil || parsedRelease.Prerelease() != "" {
		return false
	}
	for clause := range strings.SplitSeq(constraint, ",") {
		if strings.Contains(clause, "~>") && !strings.Contains(clause, ".") {
			// Rewrite "~> 5" as "~> 5.0", because the engines exclude version 6 from "~> 5" and go-version does not.
			clause = strings.TrimSpace(clause) + ".0"
		}
		parsedClause, err := version.NewConstraint(clause)
		if err != nil || !parsedClause.Check(parsedRelease) {
			return false
		}
	}
	return true
}
