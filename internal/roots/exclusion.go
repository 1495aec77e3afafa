package roots

import (
	"cmp"
	"os"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/internal/roots/terragrunt"
	"github.com/sluice-ci/sluice/ops/spec"
)

// Exclusion holds the reasons why Terragrunt skips a unit, for apply and for destroy. A field is "" if Terragrunt does
// not skip that action.
type Exclusion struct {
	// Apply is set if either plan or apply is excluded, because Sluice needs both to apply a root.
	Apply   string
	Destroy string
}

func describeExclusion(exclusion terragrunt.Exclusion) string {
	return "Terragrunt does not run it, because of " + exclusion.String()
}

// addReason records reason for each action that exclusion covers, unless that action already has one.
func (e *Exclusion) addReason(exclusion terragrunt.Exclusion, reason string) {
	if exclusion.CoversAction("plan", "apply") {
		e.Apply = cmp.Or(e.Apply, reason)
	}
	if exclusion.CoversAction("destroy") {
		e.Destroy = cmp.Or(e.Destroy, reason)
	}
}

// applyExclusion sets draft.Exclusion if the unit's exclude block or skip attribute excludes the unit. If the block
// sets exclude_dependencies, it also sets the Exclusion of the unit's direct dependencies.
func (l *linker) applyExclusion(draft *rootDraft) {
	exclusion := draft.unitExclusion
	if len(exclusion.Actions) == 0 {
		return
	}
	draft.Exclusion.addReason(exclusion, describeExclusion(exclusion))
	if !exclusion.IncludesDependencies {
		return
	}
	reason := "Terragrunt does not run it, because " + draft.Name +
		" excludes its dependencies with " + exclusion.String()
	for _, dependency := range draft.unitDependencies {
		if dependency.Dir == "" || dependency.IsOptional {
			continue
		}
		for _, root := range l.findRootsInDir(dependency.Dir, draft.Workspace) {
			root.Exclusion.addReason(exclusion, reason)
		}
	}
}

// applyFilterFiles sets draft.Exclusion if a Terragrunt filter file excludes the unit, and draft.Err if such a file has
// an unsupported filter. Filter files are not among a unit's inputs, so they must be read even for a draft that
// [Set.SelectChangedSince] reuses.
func (l *linker) applyFilterFiles(draft *rootDraft) {
	if !draft.IsTerragruntUnit {
		return
	}
	exclusion, err := terragrunt.ReadFilterExclusion(l.tree, draft.Path)
	draft.Err = cmp.Or(draft.Err, err)
	if exclusion.Setting != "" {
		draft.Exclusion.addReason(exclusion, describeExclusion(exclusion))
	}
}

// The environment variables that override Terragrunt's feature flags.
const (
	featureVariable           = "TG_FEATURE"
	deprecatedFeatureVariable = "TERRAGRUNT_FEATURE"
)

// readFeatures returns the feature flags that applyOps, the Ops that apply a root, set in TG_FEATURE. The flags are
// unknown if the Ops disagree or the environment may set other values. Terragrunt then evaluates them in the run.
func readFeatures(applyOps []spec.Op) terragrunt.Features {
	unknown := terragrunt.Features{IsUnknown: true}
	var common spec.Variable
	for index, op := range applyOps {
		value := op.Variables[featureVariable]
		isPassedThrough := slices.Contains(op.PassEnv, featureVariable) ||
			slices.Contains(op.PassEnv, deprecatedFeatureVariable)
		usesDeprecatedName := op.Variables[deprecatedFeatureVariable] != spec.Variable{}
		if isPassedThrough || usesDeprecatedName || isSetByForge(value) || index > 0 && value != common {
			return unknown
		}
		common = value
	}
	// Treat the flags as unknown if this process's environment sets other values than the Ops do. An equal value is
	// expected, because a generated CI job exports its Op's variables.
	inherited := os.Getenv(featureVariable)
	if inherited != "" && inherited != common.Text || os.Getenv(deprecatedFeatureVariable) != "" {
		return unknown
	}
	return terragrunt.Features{Overrides: parseFeatureOverrides(common.Text)}
}

// parseFeatureOverrides parses the comma-separated NAME=VALUE pairs in text.
func parseFeatureOverrides(text string) map[string]string {
	overrides := map[string]string{}
	for assignment := range strings.SplitSeq(text, ",") {
		if name, value, ok := strings.Cut(assignment, "="); ok {
			overrides[strings.TrimSpace(name)] = strings.TrimSpace(value)
		}
	}
	return overrides
}
