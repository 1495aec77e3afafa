package rollout_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/rollout"
	"github.com/sluice-ci/sluice/internal/testutil/testenv"
	"github.com/sluice-ci/sluice/ops/result"
	"github.com/sluice-ci/sluice/ops/spec"
)

// formatUnit returns a Terragrunt unit that depends on the sibling directories dependencies.
func formatUnit(source string, dependencies ...string) string {
	lines := []string{fmt.Sprintf("terraform { source = %q }\n", source)}
	for _, name := range dependencies {
		lines = append(lines, fmt.Sprintf("dependency %q { config_path = \"../%[1]s\" }\n", name))
	}
	return strings.Join(lines, "")
}

func TestRootsWithoutAnEditablePinAreRefused(t *testing.T) {
	t.Parallel()
	const registryRoot = providerBlock + "module \"m\" {\n  source = \"acme/vpc/aws\"\n  version = %s\n}\n"
	checkout := testenv.NewCheckout(t, files{
		"good/main.tf":    formatVPCRoot("v1.3.0"),
		"none/main.tf":    formatRoot(vpcModule),
		"branch/main.tf":  formatVPCRoot("main"),
		"local/main.tf":   "locals { ref = \"v1.3.0\" }\n" + formatVPCRoot("${local.ref}"),
		"unknown/main.tf": formatVPCRoot("v1.3.0${var.suffix}"),
		"whole/main.tf": providerBlock +
			"locals { s = \"" + vpcModule + "?ref=v1.3.0\" }\nmodule \"m\" { source = local.s }\n",
		"half/main.tf":         formatVPCRoot("v1.3.0") + "module \"n\" { source = \"" + vpcModule + "\" }\n",
		"broken/main.tf":       formatVPCRoot("v1.3.0"),
		"broken/more.tf":       "module {",
		"env/terragrunt.hcl":   `terraform { source = "${get_env("REPO")}//vpc?ref=v1.3.0" }`,
		"other/terragrunt.hcl": `terraform { source = "${get_env("REPO")}//eks?ref=v1.3.0" }`,
		"range/main.tf":        fmt.Sprintf(registryRoot, `"~> 1.3.0"`),
		"variable/main.tf":     fmt.Sprintf(registryRoot, "var.v"),
		"latest/main.tf":       formatRoot("acme/vpc/aws"),
	})
	step := decideNextStep(t, checkout, newVPCUpgrade())
	expectEqual(t, step.formatWaves(), "good")
	step.expectRefusals(t, map[string]string{
		"none":    `none/main.tf:3: module "m" has no ref`,
		"branch":  `follows "main"`,
		"local":   "expression",
		"unknown": "expression",
		"whole":   "expression",
		"half":    `module "n" has no ref`,
		"broken":  "cannot be read: broken/more.tf:1",
		"env":     "may be this module",
	})

	step = decideNextStep(t, checkout, spec.ModuleUpgrade{Module: "acme/vpc/aws", From: []string{"1.3.0"}, To: "1.4.0"})
	step.expectRefusals(t, map[string]string{
		"range":    `range/main.tf:4: module "m" allows the versions "~> 1.3.0"`,
		"variable": "expression",
		"latest":   "has no version",
		"env":      "may be",
	})
	expectEqual(t, step.rollout.Status, result.RolloutStopped)
}

func TestSharedPinIsUpgradedOnlyWithAllItsRoots(t *testing.T) {
	t.Parallel()
	checkout := testenv.NewCheckout(t, files{
		"a/main.tf":          formatRoot("../net"),
		"b/main.tf":          formatVPCRoot("v1.3.0"),
		"c/main.tf":          formatRoot("../net"),
		"net/main.tf":        formatModuleBlock(vpcModule + "?ref=v1.3.0"),
		"one.hcl":            formatUnit(vpcModule + "?ref=v1.3.0"),
		"d/terragrunt.hcl":   `include { path = "../one.hcl" }`,
		"e/terragrunt.hcl":   `include { path = "../one.hcl" }`,
		"each.hcl":           formatUnit("github.com/acme/modules//${path_relative_to_include()}?ref=v1.3.0"),
		"vpc/terragrunt.hcl": `include { path = "../each.hcl" }`,
		"eks/terragrunt.hcl": `include { path = "../each.hcl" }`,
	})
	for _, test := range []struct {
		maxWaveSize      int
		dependsOn        map[string][]string
		skip             []string
		expectedWaves    string
		expectedRefusals map[string]string
	}{
		{expectedWaves: "a b c d e", expectedRefusals: map[string]string{}},
		{maxWaveSize: 2, expectedWaves: "a c | b | d e", expectedRefusals: map[string]string{}},
		{
			maxWaveSize: 1, expectedWaves: "b",
			expectedRefusals: map[string]string{
				"a": "more than a wave", "c": "2 roots", "d": "one.hcl:1", "e": "one.hcl:1",
			},
		},
		{
			dependsOn: map[string][]string{"c": {"b"}}, expectedWaves: "b d e",
			expectedRefusals: map[string]string{"a": "c, which is in another wave", "c": "a, which is in another wave"},
		},
		{
			skip: []string{"d"}, expectedWaves: "a b c",
			expectedRefusals: map[string]string{"e": "d, which is in no wave"},
		},
	} {
		upgrade := newVPCUpgrade()
		upgrade.MaxWaveSize, upgrade.DependsOn, upgrade.Skip = test.maxWaveSize, test.dependsOn, test.skip
		step := decideNextStep(t, checkout, upgrade)
		expectEqual(t, step.formatWaves(), test.expectedWaves)
		test.expectedRefusals["vpc"] = "shared with eks, for which its source evaluates to another module"
		step.expectRefusals(t, test.expectedRefusals)
	}
}

// generateUnits returns 12 units, most of which call vpcModule. Each depends on at most one earlier unit.
func generateUnits(random *rand.Rand) (units files, dependencies map[string][]string) {
	units, dependencies = files{}, map[string][]string{}
	for i := range 12 {
		name, source := fmt.Sprint("r", i), vpcModule+"?ref=v1.3.0"
		if i > 0 && random.IntN(3) > 0 {
			dependencies[name] = []string{fmt.Sprint("r", random.IntN(i))}
		}
		if i > 0 && random.IntN(4) == 0 {
			source = "github.com/acme/other?ref=v1.3.0"
		}
		units[name+"/terragrunt.hcl"] = formatUnit(source, dependencies[name]...)
	}
	return units, dependencies
}

func TestRandomRolloutsCompleteInDependencyOrder(t *testing.T) {
	t.Parallel()
	checkout := testenv.NewCheckout(t, nil)
	for seed := range uint64(8) {
		random := rand.New(rand.NewPCG(seed, 1))
		units, dependencies := generateUnits(random)
		checkout.WriteFiles(units)
		upgrade := newVPCUpgrade()
		upgrade.Canaries = []string{"r0"}
		upgrade.MaxWaveSize = random.IntN(4)

		step := decideNextStep(t, checkout, upgrade)
		initialWaves := step.formatWaves()
		waveNumbers := map[string]int{}
		var pullRequests []forge.PullRequestDetails
		for wave := step.rollout.FindNextWave(); wave != nil; wave = step.rollout.FindNextWave() {
			for _, name := range wave.ListRootNames() {
				waveNumbers[name] = wave.Number
			}
			if upgrade.MaxWaveSize > 0 && len(wave.Roots) > upgrade.MaxWaveSize {
				t.Errorf("seed %d: wave %d has more than %d roots", seed, wave.Number, upgrade.MaxWaveSize)
			}
			pullRequests = append(pullRequests, step.mergeNextWave(t, checkout))
			step = decideNextStep(t, checkout, upgrade, pullRequests...)
			expectEqual(t, step.formatWaves(), initialWaves)
		}

		expectEqual(t, step.rollout.Status, result.RolloutComplete)
		expectEqual(t, len(waveNumbers), len(step.rollout.Calls))
		for name, number := range waveNumbers {
			for upstream := dependencies[name]; len(upstream) > 0; upstream = dependencies[upstream[0]] {
				if waveNumbers[upstream[0]] >= number {
					t.Errorf("seed %d: %s is not after its dependency %s in %s", seed, name, upstream[0], initialWaves)
				}
			}
		}
	}
}

func TestRootsAddedOrRenamedBetweenWaves(t *testing.T) {
	t.Parallel()
	oldRoot := formatVPCRoot("v1.3.0")
	checkout := testenv.NewCheckout(t, files{"a/main.tf": oldRoot, "b/main.tf": oldRoot})
	upgrade := newVPCUpgrade()
	upgrade.MaxWaveSize = 1
	first := decideNextStep(t, checkout, upgrade)
	pullRequest := first.mergeNextWave(t, checkout)
	pullRequest.Body = strings.ReplaceAll(pullRequest.Body, "\n", "\r\n")

	checkout.WriteFiles(files{"0-new/main.tf": formatVPCRoot("v1.3.0")})
	expectEqual(t, decideNextStep(t, checkout, upgrade, pullRequest).formatWaves(), "a | 0-new | b")

	// The rollout waits for a root of the merged wave even if the root is renamed, or the wave's metadata is lost.
	checkout.RunGit("add", ".")
	checkout.RunGit("mv", "a", unappliedRoot)
	headerWithoutMetadata := rollout.FormatWaveHeader(first.rollout, first.rollout.FindNextWave(), 10)
	for _, description := range []string{pullRequest.Body, "Edited manually", headerWithoutMetadata} {
		pullRequest.Body = description
		step := decideNextStep(t, checkout, upgrade, pullRequest)
		expectContains(t, step.rollout.Reason, "waits for the apply of "+unappliedRoot)
	}
}

func TestUnitThatCopiesASourceSharesItsPin(t *testing.T) {
	t.Parallel()
	checkout := testenv.NewCheckout(t, files{
		"a/terragrunt.hcl": formatUnit(vpcModule + "?ref=v1.3.0"),
		"b/terragrunt.hcl": `terraform { source = read_terragrunt_config("../a/terragrunt.hcl").terraform.source }`,
		"c/terragrunt.hcl": formatUnit(vpcModule + "?ref=v1.3.0"),
	})
	step := decideNextStep(t, checkout, newVPCUpgrade())
	expectEqual(t, step.formatWaves(), "c")
	step.expectRefusals(t, map[string]string{"a": "would upgrade b, which is in no wave", "b": "expression"})
}

func TestTagThatMovesBetweenWavesStopsTheRollout(t *testing.T) {
	t.Parallel()
	oldRoot := formatVPCRoot("v1.3.0")
	checkout := testenv.NewCheckout(t, files{"a/main.tf": oldRoot, "b/main.tf": oldRoot})
	upgrade := newVPCUpgrade()
	upgrade.MaxWaveSize = 1
	upgrade.ToCommit = strings.Repeat("a", 40)
	pullRequest := decideNextStep(t, checkout, upgrade).mergeNextWave(t, checkout)

	// An explicit commit may differ from that of the previous wave, but a resolved one may not.
	upgrade.ToCommit = strings.Repeat("b", 40)
	step := decideNextStep(t, checkout, upgrade, pullRequest)
	expectEqual(t, step.rollout.Status, result.RolloutWouldOpen)
	step.input.IsCommitResolved = true
	stopped, err := step.target.DecideNextStep(step.input)
	requireNoError(t, err)
	expectContains(t, stopped.Reason, "in wave 1, and is now bbbb")
}

func TestParseWaveOrderRejectsInvalidFiles(t *testing.T) {
	t.Parallel()
	for content, expected := range map[string]string{
		`waves: []`:                             "is not the output of",
		`{"format_version": "2"}`:               `format_version "2"`,
		"\ufeff" + `{"waves": []}`:              "has no waves",
		`{"waves": [{"wave": 2}, {"wave": 1}]}`: "wave 1 is listed after wave 2",
		`{"waves": [{"roots": ["a", "./a"]}]}`:  `root "./a" is listed twice`,
	} {
		_, err := rollout.ParseWaveOrder([]byte(content), ".")
		expectContains(t, err, expected)
	}
}
