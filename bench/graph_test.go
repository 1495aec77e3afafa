//go:build linux

package bench

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/sluice-ci/sluice/internal/testutil/testenv"
)

// generateLinkedResources returns count resources that each refer to a nearby and to a random earlier resource.
func generateLinkedResources(random *rand.Rand, count int) string {
	var source strings.Builder
	source.WriteString("resource \"terraform_data\" \"r0\" {}\n")
	for i := 1; i < count; i++ {
		fmt.Fprintf(&source, `
resource "terraform_data" "r%d" {
  input            = { name = "item-%[1]d", parent = terraform_data.r%d.id }
  triggers_replace = [terraform_data.r%d.id]
}
`, i, i-1-random.IntN(min(i, 200)), random.IntN(i))
	}
	return source.String()
}

// generateLinkedRoots is [generatePlainRoots] with resourceCount more resources in each root. The last one is an
// output, which the other roots of the group read.
func generateLinkedRoots(rootCount, resourceCount int) map[string]string {
	files := generatePlainRoots(rootCount)
	random := rand.New(rand.NewPCG(1, 0))
	output := fmt.Sprintf("\noutput \"last\" {\n  value = terraform_data.r%d.id\n}\n", resourceCount-1)
	for i := range rootCount {
		source := generateLinkedResources(random, resourceCount) + output
		if i%rootsPerGroup != 0 {
			source = strings.Replace(source, "{}", "{\n  input = data.terraform_remote_state.first.outputs.last\n}", 1)
		}
		files[getRootDir(i)+"/resources.tf"] = source
	}
	return files
}

// BenchmarkGraph times `sluice graph`. The goals: the IR of 1,000 roots in under a second, and a layout of 2,000 nodes
// in under two.
func BenchmarkGraph(b *testing.B) {
	sluice, env := testenv.BuildSluice(b), testenv.NewEngineEnv(b)
	for _, test := range []struct {
		name, format             string
		rootCount, resourceCount int
	}{
		{"ir/1000-roots", "ir", 1000, 5},
		{"ir/10000-roots", "ir", 10000, 5},
		{"layout/100-roots", "layout", 100, 19},
		{"layout/one-root", "layout", 1, 2000},
	} {
		b.Run(test.name, func(b *testing.B) {
			checkout := testenv.NewCheckout(b, generateLinkedRoots(test.rootCount, test.resourceCount))
			// Git rereads every file whose timestamp is as new as the index, so refresh the index later.
			time.Sleep(time.Second)
			checkout.RunGit("status")
			var samples commandSamples
			var lastOutput []byte
			for b.Loop() {
				for range samplesPerIteration {
					stdout, usage := measureCommand(b, checkout.Dir, env, sluice, "graph", "--format", test.format)
					samples.addTimes(usage.wallTime, usage.cpuTime)
					lastOutput = stdout
				}
			}
			var graph struct{ Nodes []struct{} }
			requireNoError(b, json.Unmarshal(lastOutput, &graph))
			if minimum := test.rootCount * test.resourceCount; len(graph.Nodes) < minimum {
				b.Fatalf("the graph has %d nodes, expected at least %d", len(graph.Nodes), minimum)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(len(graph.Nodes)), "nodes")
			b.ReportMetric(samples.getMedianWall(), "wall-s")
			b.ReportMetric(samples.getMedianCPU(), "cpu-s")
		})
	}
}
