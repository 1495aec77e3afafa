//go:build linux

package bench

import (
	"fmt"
	"regexp"
	"testing"

	"github.com/sluice-ci/sluice/internal/testutil/testenv"
)

// createPinnedCheckout makes every generated root in files call one git module, and packs the repository as a clone
// would be packed.
func createPinnedCheckout(b *testing.B, files map[string]string) *testenv.Checkout {
	localSource := regexp.MustCompile(`\.\./\.\./\.\./modules/+service\d+`)
	for name, content := range files {
		files[name] = localSource.ReplaceAllString(content, "github.com/acme/modules//service?ref=v1.3.0")
	}
	checkout := testenv.NewCheckout(b, files)
	checkout.RunGit("repack", "-adq")
	return checkout
}

// BenchmarkRolloutDryRun times `sluice rollout` over plain roots and over Terragrunt units.
// The goals: 1,000 roots in under a second, and 10k/1k at most 12.
func BenchmarkRolloutDryRun(b *testing.B) {
	const rootCount, waveCount = 1000, 20
	// The report has a heading, two lines for each wave, the first wave's files, a total and a note.
	const reportLineCount = 1 + 2*waveCount + 3
	sluice, env := testenv.BuildSluice(b), testenv.NewEnv(b)
	plain := createPinnedCheckout(b, generatePlainRoots(rootCount))
	units := createPinnedCheckout(b, generateTerragruntUnits(rootCount))
	large := createPinnedCheckout(b, generatePlainRoots(10*rootCount))
	sampleDryRun := func(samples *commandSamples, checkout *testenv.Checkout, rootCount int) {
		samples.runAndCountLines(b, checkout.Dir, env, reportLineCount, sluice,
			"rollout", "--module", "github.com/acme/modules//service", "--from", "v1.3.0", "--to", "v1.4.0",
			"--max-wave-size", fmt.Sprint(rootCount/waveCount))
	}
	var onPlain, onUnits, onLarge commandSamples
	for b.Loop() {
		for range samplesPerIteration {
			sampleDryRun(&onPlain, plain, rootCount)
			sampleDryRun(&onUnits, units, rootCount)
			sampleDryRun(&onLarge, large, 10*rootCount)
		}
	}
	onPlain.reportMetrics(b)
	b.ReportMetric(onUnits.getMedianCPU(), "cpu-s-units")
	b.ReportMetric(onLarge.getMedianCPU()/onPlain.getMedianCPU(), "10k/1k")
}
