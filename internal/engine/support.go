package engine

import (
	"github.com/hashicorp/go-version"

	"github.com/sluice-ci/sluice/ops/spec"
)

// minimumVersions names the first release of each engine that has a feature. A field is empty if no release of that
// engine has the feature.
type minimumVersions struct{ tofu, terraform string }

// commandSupport records, for one subcommand, the first engine releases that support each way of passing variables and
// each JSON output format.
type commandSupport struct {
	varFiles minimumVersions
	// variableEnvironment is the first release in which the subcommand needs variables. Sluice passes them as TF_VAR_
	// environment variables to a release that rejects -var-file.
	variableEnvironment minimumVersions
	// events is the -json stream of events, and eventFile is -json-into, which keeps the text on stdout.
	events, eventFile minimumVersions
}

var (
	everyRelease = minimumVersions{tofu: "0", terraform: "0"}
	// OpenTofu 1.8 evaluates backends, encryption and module sources from variables, in every command.
	sinceEarlyEvaluation = minimumVersions{tofu: "1.8"}
	// Terraform 1.15 needs const variables in the commands that load child modules, and accepts them only there.
	sinceConstVariables = minimumVersions{tofu: "1.8", terraform: "1.15"}
)

// supportByCommand follows the flag sets in the internal/command package of both engines.
var supportByCommand = map[string]commandSupport{
	"init": {varFiles: everyRelease, events: minimumVersions{tofu: "1.8", terraform: "1.9"}},
	"plan": {varFiles: everyRelease, events: everyRelease, eventFile: minimumVersions{tofu: "1.12"}},
	// Sluice applies only saved plans, with which -var-file was an error until ephemeral variables existed.
	"apply": {
		varFiles: minimumVersions{tofu: "1.11", terraform: "1.10"}, variableEnvironment: sinceEarlyEvaluation,
		events: everyRelease,
	},
	"show":             {varFiles: sinceConstVariables},
	"state pull":       {varFiles: sinceConstVariables},
	"state push":       {varFiles: sinceConstVariables},
	"state list":       {varFiles: sinceEarlyEvaluation},
	"output":           {varFiles: sinceEarlyEvaluation},
	"force-unlock":     {varFiles: sinceEarlyEvaluation},
	"workspace list":   {varFiles: sinceEarlyEvaluation},
	"workspace new":    {varFiles: sinceEarlyEvaluation},
	"workspace select": {varFiles: sinceEarlyEvaluation},
	"live-plan":        {varFiles: everyRelease},
}

// choudoufuBaseVersion is the OpenTofu release whose flags Sluice expects of choudoufu, which has its own
// version numbers.
const choudoufuBaseVersion = "1.11"

// includesRelease reports whether release, a version number of the engine binary, is at least that engine's minimum
// version in m. It returns false if m has no minimum for that engine. A pre-release counts as its final release, and a
// version that cannot be parsed counts as the newest. Every choudoufu release counts as the OpenTofu release
// choudoufuBaseVersion.
func (m minimumVersions) includesRelease(binary spec.Binary, release string) bool {
	minimum := m.tofu
	switch binary {
	case spec.Terraform:
		minimum = m.terraform
	case spec.Choudoufu:
		release = choudoufuBaseVersion
	}
	if minimum == "" {
		return false
	}
	parsed, err := version.NewVersion(release)
	return err != nil || parsed.Core().GreaterThanOrEqual(version.Must(version.NewVersion(minimum)))
}

func (e *Engine) supportsFeature(feature minimumVersions) bool {
	return feature.includesRelease(e.options.Binary, e.version)
}
