//go:build linux

package bench

import (
	"fmt"
	"testing"
	"time"

	"github.com/sluice-ci/sluice/internal/testutil/testenv"
)

// A generated repository has groups of ten roots. Nine roots of each group read the state of the first, and every
// root calls a service module, which calls a label module.
const (
	rootsPerGroup = 10
	serviceCount  = 20
)

func getRootDir(index int) string {
	return fmt.Sprintf("live/group%04d/root%d", index/rootsPerGroup, index%rootsPerGroup)
}

func generateModules() map[string]string {
	files := map[string]string{"sluice.yml": "forge: github\nops:\n  plan: {kind: plan}\n"}
	for i := range serviceCount {
		files[fmt.Sprintf("modules/service%d/main.tf", i)] = fmt.Sprintf(`variable "name" {
  type = string
}

module "label" {
  source = "../label%d"
  name   = var.name
}

resource "terraform_data" "service" {
  input = templatefile("${path.module}/policy.json", { name = module.label.id })
}
`, i)
		files[fmt.Sprintf("modules/service%d/policy.json", i)] = fmt.Sprintf(`{"name": "${name}", "service": %d}`, i)
		files[fmt.Sprintf("modules/label%d/main.tf", i)] = fmt.Sprintf(`variable "name" {}

output "id" {
  value = "${var.name}-%d"
}
`, i)
	}
	return files
}

func generatePlainRoots(rootCount int) map[string]string {
	files := generateModules()
	for i := range rootCount {
		source := fmt.Sprintf(`terraform {
  backend "s3" {
    bucket = "state"
    key    = "%s.tfstate"
  }
}

module "service" {
  source = "../../../modules/service%d"
  name   = "root%d"
}
`, getRootDir(i), i%serviceCount, i)
		if upstreamIndex := i - i%rootsPerGroup; upstreamIndex != i {
			source += fmt.Sprintf(`
data "terraform_remote_state" "first" {
  backend = "s3"
  config  = { bucket = "state", key = "%s.tfstate" }
}
`, getRootDir(upstreamIndex))
		}
		files[getRootDir(i)+"/main.tf"] = source
	}
	return files
}

func generateTerragruntUnits(rootCount int) map[string]string {
	files := generateModules()
	files["root.hcl"] = `remote_state {
  backend = "s3"
  config  = { bucket = "state", key = "${path_relative_to_include()}.tfstate", region = "us-east-1" }
}
`
	for i := range rootCount {
		source := fmt.Sprintf(`include "root" {
  path = find_in_parent_folders("root.hcl")
}

terraform {
  source = "../../../modules//service%d"
}

inputs = { name = "root%d" }
`, i%serviceCount, i)
		if i%rootsPerGroup != 0 {
			source += "\ndependencies {\n  paths = [\"../root0\"]\n}\n"
		}
		files[getRootDir(i)+"/terragrunt.hcl"] = source
	}
	return files
}

// createEditedCheckout commits files, and then an edit of rootFile in one root and an edit of a nested module that one
// root in twenty uses.
func createEditedCheckout(b *testing.B, files map[string]string, rootFile string) *testenv.Checkout {
	checkout := testenv.NewCheckout(b, files)
	for _, name := range []string{getRootDir(1) + "/" + rootFile, "modules/label7/main.tf"} {
		checkout.WriteFiles(map[string]string{name: files[name] + "\n# edited\n"})
	}
	// Git rereads every file whose timestamp is as new as the index. That would not happen in a real checkout.
	time.Sleep(time.Second)
	checkout.Commit("Edit a root and a module")
	return checkout
}

// BenchmarkAffectedRoots compares `sluice roots --affected` with `terragrunt find` on equivalent repositories.
// The goals: terragrunt/sluice at least 6, under 60 MiB, and 10k/1k at most 12.
func BenchmarkAffectedRoots(b *testing.B) {
	const rootCount = 1000
	sluice, terragrunt := testenv.BuildSluice(b), testenv.RequireTool(b, "terragrunt")
	env := testenv.NewEngineEnv(b)
	plain := createEditedCheckout(b, generatePlainRoots(rootCount), "main.tf")
	large := createEditedCheckout(b, generatePlainRoots(10*rootCount), "main.tf")
	units := createEditedCheckout(b, generateTerragruntUnits(rootCount), "terragrunt.hcl")
	args := []string{"roots", "--affected", "--base", "HEAD~1"}
	var onPlain, onLarge, onUnits, terragruntOnUnits commandSamples
	for b.Loop() {
		for range samplesPerIteration {
			onPlain.runAndCountLines(b, plain.Dir, env, 1+rootCount/serviceCount, sluice, args...)
			onLarge.runAndCountLines(b, large.Dir, env, 1+10*rootCount/serviceCount, sluice, args...)
			onUnits.runAndCountLines(b, units.Dir, env, 1+rootCount/serviceCount, sluice, args...)
			// Terragrunt finds the edited unit, but not the units that use the nested module.
			terragruntOnUnits.runAndCountLines(b, units.Dir, env, 1, terragrunt, "find", "--filter", "[HEAD~1...HEAD]")
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(onPlain.getMedianCPU(), "cpu-s")
	b.ReportMetric(onPlain.peakMiB, "MiB")
	b.ReportMetric(onLarge.peakMiB, "MiB-10k")
	b.ReportMetric(onLarge.getMedianCPU()/onPlain.getMedianCPU(), "10k/1k")
	b.ReportMetric(terragruntOnUnits.getMedianCPU()/onPlain.getMedianCPU(), "terragrunt/sluice")
	b.ReportMetric(terragruntOnUnits.getMedianCPU()/onUnits.getMedianCPU(), "terragrunt/sluice-on-units")
}
