package generate_test

import (
	"fmt"
	"log"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/generate"
	"github.com/sluice-ci/sluice/ops/spec"
)

func ExampleGenerate() {
	branches := []string{"main"}
	config := &spec.Spec{
		Version: "1.11.5",
		Ops:     map[string]spec.Op{"plan": {Kind: spec.Plan, Trigger: spec.Trigger{PullRequest: branches}}},
	}
	for stage, gate := range map[string]spec.Gate{"dev": spec.OnDestroy, "prod": spec.Always} {
		config.Ops["apply-"+stage] = spec.Op{
			Kind: spec.Apply, Trigger: spec.Trigger{Push: branches}, Roots: []string{stage + "/**"}, Gate: gate,
		}
	}

	output, err := generate.Generate(config, generate.Options{Forge: forge.GitHub, DefaultBranch: "main"})
	if err != nil {
		log.Fatal(err)
	}
	for _, file := range output.Files {
		fmt.Println(file.Path)
	}
	// Unordered output:
	// .github/workflows/apply-dev.yml
	// .github/workflows/apply-prod.yml
	// .github/workflows/plan.yml
	// .github/workflows/sluice-commands.yml
}
