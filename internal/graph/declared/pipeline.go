package declared

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/graph"
	"github.com/sluice-ci/sluice/internal/pipeline"
	"github.com/sluice-ci/sluice/internal/roots"
	"github.com/sluice-ci/sluice/ops/spec"
)

// BuildPipeline returns the jobs that "sluice generate" would write for config on forgeKind. Each job lists the roots
// in selectedRoots that it may plan or apply.
func BuildPipeline(
	config *spec.Spec, forgeKind forge.Kind, defaultBranch string, selectedRoots []*roots.Root,
) *graph.Pipeline {
	result := &graph.Pipeline{
		Provider: string(forgeKind), Stages: []string{}, Nodes: []graph.Job{}, Edges: []graph.Edge{},
	}
	for _, workflow := range pipeline.Build(config, forgeKind, defaultBranch) {
		for i, job := range workflow.Jobs {
			// The jobs of a workflow run in sequence, so a job's stage is its position in the workflow.
			node := graph.Job{
				ID: workflow.GetJobName(job, forgeKind), Kind: "CIJob", Workflow: workflow.Name,
				Stage: fmt.Sprint("stage-", i+1), Op: workflow.Op.Name, Task: string(job.Task), Shards: job.Shards,
				Components: []string{},
			}
			for _, root := range selectedRoots {
				if job.Task == pipeline.Run && spec.MatchOrAll(workflow.Op.Roots, root.Name) {
					node.Components = append(node.Components, root.Name)
				}
			}
			result.Nodes = append(result.Nodes, node)
			if !slices.Contains(result.Stages, node.Stage) {
				result.Stages = append(result.Stages, node.Stage)
			}
			if job.Needs != nil {
				neededID := workflow.GetJobName(*job.Needs, forgeKind)
				result.Edges = append(result.Edges, graph.Edge{From: node.ID, To: neededID, Kind: graph.EdgeNeeds})
			}
		}
	}
	slices.SortFunc(result.Nodes, func(left, right graph.Job) int { return strings.Compare(left.ID, right.ID) })
	return result
}
