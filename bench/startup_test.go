//go:build linux

package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice-ci/sluice/internal/testutil/testenv"
)

// measureStartup reports the median of many runs of sluice, because one run is too short to time. prepare runs before
// each, and is not timed.
func measureStartup(b *testing.B, dir string, prepare func() error, args ...string) {
	const sampleCount = 41
	sluice, env := testenv.BuildSluice(b), testenv.NewEnv(b)
	var samples commandSamples
	for range b.N * sampleCount {
		requireNoError(b, prepare())
		_, usage := measureCommand(b, dir, env, sluice, args...)
		samples.addTimes(usage.wallTime, usage.cpuTime)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(samples.getMedianWall()*1000, "wall-ms")
	b.ReportMetric(samples.getMedianCPU()*1000, "cpu-ms")
}

func BenchmarkVersion(b *testing.B) {
	measureStartup(b, b.TempDir(), func() error { return nil }, "--version")
}

// BenchmarkGenerate generates every file of 50 Ops from scratch, in a repository with 20 roots.
func BenchmarkGenerate(b *testing.B) {
	var config strings.Builder
	config.WriteString("version: 1.11.5\nops:\n")
	files := map[string]string{}
	for i := range 25 {
		const opFormat = "  %s-%d: {kind: %[1]s, roots: [live/%[3]d], trigger: {%s: [main]}, " +
			"auth: {aws: {role: %[1]s, region: eu-west-1}}}\n"
		fmt.Fprintf(&config, opFormat, "plan", i, i%20, "pull_request")
		fmt.Fprintf(&config, opFormat, "apply", i, i%20, "push")
		const rootFormat = "terraform {\n  backend \"s3\" { key = \"%d\" }\n}\n"
		files[fmt.Sprintf("live/%d/main.tf", i%20)] = fmt.Sprintf(rootFormat, i%20)
	}
	files["sluice.yml"] = config.String()
	checkout := testenv.NewCheckout(b, files)
	for _, forge := range []string{"github", "gitlab", "forgejo"} {
		b.Run(forge, func(b *testing.B) {
			generatedDir := filepath.Join(checkout.Dir, "."+forge)
			defer os.RemoveAll(generatedDir)
			removeGenerated := func() error { return os.RemoveAll(generatedDir) }
			measureStartup(b, checkout.Dir, removeGenerated, "generate", "--forge", forge)
		})
	}
}
