package rollout_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/git"
	"github.com/sluice-ci/sluice/internal/rollout"
	"github.com/sluice-ci/sluice/internal/roots"
	"github.com/sluice-ci/sluice/internal/testutil/testenv"
	"github.com/sluice-ci/sluice/ops/result"
	"github.com/sluice-ci/sluice/ops/spec"
)

// files maps a path to its content.
type files = map[string]string

const (
	vpcModule = "github.com/acme/modules//vpc"
	// providerBlock makes a directory a root.
	providerBlock = "provider \"null\" {}\n"
	// unappliedRoot is the only root that never applies its merged wave.
	unappliedRoot = "unapplied"
)

func formatModuleBlock(source string) string {
	return fmt.Sprintf("module \"m\" {\n  source = %q\n}\n", source)
}

// formatRoot returns a root that calls the module at source.
func formatRoot(source string) string { return providerBlock + formatModuleBlock(source) }

// formatVPCRoot returns a root that calls vpcModule at ref.
func formatVPCRoot(ref string) string { return formatRoot(vpcModule + "?ref=" + ref) }

func newVPCUpgrade() spec.ModuleUpgrade {
	return spec.ModuleUpgrade{Module: vpcModule, From: []string{"v1.3.0"}, To: "v1.4.0"}
}

// fixture is one upgrade, evaluated on the work tree of a checkout.
type fixture struct {
	target rollout.Target
	input  rollout.Input
	tree   *git.Tree
	// rollout is set only by decideNextStep.
	rollout *result.Rollout
}

func findCalls(t *testing.T, checkout *testenv.Checkout, upgrade spec.ModuleUpgrade) (fixture, error) {
	t.Helper()
	tree, err := (&git.Repo{Dir: checkout.Dir}).ReadWorkTree(t.Context())
	requireNoError(t, err)
	t.Cleanup(func() { _ = tree.Close() })
	inspection, err := roots.Inspect(t.Context(), tree, ".", &spec.Spec{})
	requireNoError(t, err)
	target, err := rollout.NewTarget(upgrade, ".")
	requireNoError(t, err)

	input := rollout.Input{RootSet: inspection.Set, Scope: map[*roots.Root]bool{}}
	for _, root := range inspection.Roots {
		input.Scope[root] = true
	}
	input.Calls, err = target.FindCalls(t.Context(), inspection)
	return fixture{target: target, input: input, tree: tree}, err
}

// decideNextStep evaluates upgrade after the waves of pullRequests.
func decideNextStep(
	t *testing.T, checkout *testenv.Checkout, upgrade spec.ModuleUpgrade, pullRequests ...forge.PullRequestDetails,
) fixture {
	t.Helper()
	step, err := findCalls(t, checkout, upgrade)
	requireNoError(t, err)
	step.input.PullRequests = pullRequests
	step.input.GetProgress = func(root *roots.Root) result.UpgradeProgress {
		if root.Name == unappliedRoot {
			return result.UpgradeProgress{Outcome: result.UpgradeWaiting}
		}
		return result.UpgradeProgress{Outcome: result.UpgradeApplied}
	}
	step.rollout, err = step.target.DecideNextStep(step.input)
	requireNoError(t, err)
	return step
}

// editNextWave returns the files that the next wave changes.
func (f fixture) editNextWave(t *testing.T) files {
	t.Helper()
	contents, err := f.target.EditPins(f.rollout.FindNextWave(), f.input.Calls, f.tree.ReadFile)
	requireNoError(t, err)
	edited := files{}
	for path, content := range contents {
		edited[path] = string(content)
	}
	return edited
}

// mergeNextWave writes the edits of the next wave to checkout, and returns its merged pull request.
func (f fixture) mergeNextWave(t *testing.T, checkout *testenv.Checkout) forge.PullRequestDetails {
	t.Helper()
	checkout.WriteFiles(f.editNextWave(t))
	header := rollout.FormatWaveHeader(f.rollout, f.rollout.FindNextWave(), 1000)
	return forge.PullRequestDetails{Body: header, MergeCommit: "merged"}
}

// formatWaves returns the roots of each wave, such as "a | b c".
func (f fixture) formatWaves() string {
	var waves []string
	for _, wave := range f.rollout.Waves {
		waves = append(waves, strings.Join(wave.ListRootNames(), " "))
	}
	return strings.Join(waves, " | ")
}

// expectRefusals checks that exactly the roots in expected are refused, each with a reason that contains its value.
func (f fixture) expectRefusals(t *testing.T, expected map[string]string) {
	t.Helper()
	if len(f.rollout.Refused) != len(expected) {
		t.Errorf("the refusals are %v, expected %d", f.rollout.Refused, len(expected))
	}
	for _, refusal := range f.rollout.Refused {
		if substring, ok := expected[refusal.Root]; !ok || !strings.Contains(refusal.Reason, substring) {
			t.Errorf("the refusal is %v, expected a reason with %q", refusal, substring)
		}
	}
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expectEqual[T any](t *testing.T, actual, expected T) {
	t.Helper()
	if diff := cmp.Diff(expected, actual); diff != "" {
		t.Errorf("(-expected +actual):\n%s", diff)
	}
}

func expectContains(t *testing.T, actual any, substring string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(actual), substring) {
		t.Errorf("%q is missing from: %v", substring, actual)
	}
}
