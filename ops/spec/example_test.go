package spec_test

import (
	"fmt"
	"strings"

	"github.com/sluice-ci/sluice/ops/spec"
)

func ExampleNewPhase() {
	network := spec.PlanStep("network", "live/network")
	text := spec.ShowStep("text", network)
	inputs := map[string]spec.Ref{"DESTROYS": network.Output(spec.DestroysOutput)}
	check := spec.RunStep("check", `test "$DESTROYS" = 0`, inputs)
	release := spec.Op{
		Kind: spec.Steps,
		Phases: []spec.Phase{
			spec.NewPhase("Plan", spec.InitStep("live/network"), network.With(spec.LongInfra), text, check),
			spec.NewPhase("Apply", spec.GateStep(network), spec.ApplyStep(network)),
		},
		Outcomes: map[string]spec.Ref{"plan": text.Output(spec.TextOutput)},
	}
	config := &spec.Spec{Ops: map[string]spec.Op{"release": release}}
	fmt.Println(config.Validate(), release.Applies("live/network"))

	// Validate also checks the order of steps. Here the apply step precedes its plan step.
	phase := spec.NewPhase("Apply", spec.ApplyStep(network), network.OpStep)
	config.Ops["release"] = spec.Op{Kind: spec.Steps, Phases: []spec.Phase{phase}}
	fmt.Println(strings.ReplaceAll(config.Validate().Error(), "; ", ";\n"))
	// Output:
	// <nil> true
	// ops.release.phases.0.steps.0.apply: TF101: "network.file" is not an earlier plan step's file;
	// give that step an id, and write ID.file
}
