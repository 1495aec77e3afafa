package declared

import (
	"cmp"
	"path"

	"github.com/sluice-ci/sluice/internal/graph"
	"github.com/sluice-ci/sluice/ops/spec"
)

// BuildOpGraph returns the graph of the Ops of config, which is the sluice.yml in projectDir. formatID converts the
// name of an Op to its node ID. Scripts and variables are omitted, because they may contain secrets.
func BuildOpGraph(config *spec.Spec, projectDir string, formatID func(opName string) string) *graph.Graph {
	result := &graph.Graph{}
	for _, op := range config.ListOps() {
		// The problem is created only to look up the line at which sluice.yml defines the Op.
		line := config.NewProblem("ops."+op.Name, "").Line
		node := graph.Node{
			ID: formatID(op.Name), Kind: graph.KindOp, Language: graph.LanguageOps, Attrs: buildOpAttributes(op),
			SourceLoc: graph.SourceLoc{File: path.Join(projectDir, spec.FileName), Line: line},
		}
		result.Nodes = append(result.Nodes, node)
		for _, dependency := range op.Depends {
			result.Edges = append(result.Edges,
				graph.Edge{From: node.ID, To: formatID(dependency), Kind: graph.EdgeDependsOn, ViaAttr: "depends"})
		}
	}
	return result
}

func buildOpAttributes(op spec.Op) graph.Attrs {
	attrs := graph.Attrs{"kind": string(op.Kind)}
	setNonEmptyString(attrs, "gate", string(op.Gate))
	setNonEmptyString(attrs, "environment", op.Environment)
	setNonEmptyString(attrs, "schedule", op.Trigger.Schedule)
	setNonNilList(attrs, "roots", op.Roots)
	setNonNilList(attrs, "depends", op.Depends)
	setNonNilList(attrs, "pull_request", op.Trigger.PullRequest)
	setNonNilList(attrs, "push", op.Trigger.Push)

	var phases []any
	for _, phase := range op.Phases {
		steps := []any{}
		for _, step := range phase.Steps {
			stepAttrs := graph.Attrs{"kind": string(step.GetKind())}
			setNonEmptyString(stepAttrs, "id", step.ID)
			setNonEmptyString(stepAttrs, "root", cmp.Or(step.Init, step.Plan))
			steps = append(steps, stepAttrs)
		}
		phases = append(phases, graph.Attrs{"name": phase.Name, "steps": steps})
	}
	setNonNilList(attrs, "phases", phases)
	return attrs
}

func setNonEmptyString(attrs graph.Attrs, name, value string) {
	if value != "" {
		attrs[name] = value
	}
}

func setNonNilList[T any](attrs graph.Attrs, name string, list []T) {
	if list != nil {
		attrs[name] = list
	}
}
