package generate_test

import (
	"strings"
	"testing"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/generate"
	"github.com/sluice-ci/sluice/internal/testutil/testenv"
	"github.com/sluice-ci/sluice/ops/spec"
)

func TestStarterOptionsRoundTrip(t *testing.T) {
	installs := []spec.Install{
		{},
		{Source: "git@example.com:a/b #c", Ref: strings.Repeat("1", 40)},
		{URL: "https://example.com/s?a=b", SHA256: "1e" + strings.Repeat("2", 62)},
	}
	for _, forgeKind := range forges {
		for _, install := range installs {
			config := parseSpec(t, string(generate.RenderStarter(generate.StarterOptions{
				Forge: forgeKind, DefaultBranch: "1.10,{x}", Binary: spec.Terraform, Version: "1.10.0",
				Install: install, Terragrunt: "1.0.6", Approvers: []string{"no", "007"},
			})))
			assertEqual(t, "the settings",
				[]any{config.Forge, config.Binary, config.Version, config.Install, config.Ops["apply"].Trigger.Push},
				[]any{forgeKind, spec.Terraform, "1.10.0", install, []string{"1.10,{x}"}})
			assertEqual(t, "listed approvers", config.Approval.Approvers, []string{"no", "007"})
			assertEqual(t, "tools", config.Tools, map[spec.Tool]string{spec.Terragrunt: "1.0.6"})
			must(generate.Generate(config, generate.Options{}))(t)
		}
	}
}

func TestStarterWorksUncommented(t *testing.T) {
	text := string(generate.RenderStarter(generate.StarterOptions{Forge: forge.Forgejo}))
	initialChecklist := strings.Join(generate.BuildChecklist(parseSpec(t, text), generate.Options{}), "\n")
	assertContains(t, initialChecklist, `"install: path" means`, "Set version", "each of apply, plan",
		"approval.approvers",
		`"plan / plan (pull_request)"`, `label "docker"`, "cannot push to a protected branch")

	config := parseSpec(t, strings.NewReplacer("# version", "version", "# auth", "auth").Replace(text))
	assertEqual(t, "warnings", must(generate.Generate(config, generate.Options{}))(t).Warnings, []string(nil))
	initialStepCount := strings.Count(initialChecklist, "\n") + 1
	assertEqual(t, "completed steps", initialStepCount-len(generate.BuildChecklist(config, generate.Options{})), 2)
}

// A build for another platform, such as macOS, embeds the checksum of the Linux build that jobs download.
func TestInitPinsTheGivenRelease(t *testing.T) {
	t.Setenv("SLUICE_HOME", t.TempDir())
	dir := testenv.NewCheckout(t, nil).Dir
	release := generate.Release{URL: "https://downloads.example.com/sluice", SHA256: strings.Repeat("ab", 32)}
	report := must(generate.Init(t.Context(), dir, generate.InitOptions{Forge: forge.GitHub, Release: release}))(t)
	assertEqual(t, "install", must(spec.Load(dir))(t).Install, spec.Install{URL: release.URL, SHA256: release.SHA256})
	assertContains(t, readFiles(t, dir)[".github/workflows/apply.yml"], release.SHA256)
	assertContains(t, report.Steps[0], "Linux on amd64")
}
