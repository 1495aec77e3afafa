package ci

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/internal/graph"
	"github.com/sluice-ci/sluice/internal/yamlin"
)

// linkNeeds adds the edges for the job's needs key, and for the needs key of each of its rules.
func (p *gitLabPipeline) linkNeeds(jobName string) {
	for _, need := range p.expandList(p.getSetting(jobName, "needs")) {
		p.linkNeed(jobName, "needs", need)
	}
	for _, rule := range p.expandList(p.getSetting(jobName, "rules")) {
		for _, need := range p.expandList(rule.Get("needs")) {
			p.linkNeed(jobName, "rules.needs", need)
		}
	}
}

// linkNeed adds an edge from the job jobName to the job that need names. need is one entry of a needs list: a job name
// or a mapping. attribute is the YAML key of that list. A job in another project or pipeline becomes a dangling
// reference.
func (p *gitLabPipeline) linkNeed(jobName, attribute string, need *yamlin.Node) {
	edge := graph.Edge{From: formatJobID(p.id, jobName), Kind: graph.EdgeNeeds, ViaAttr: attribute}
	for _, key := range []string{"pipeline", "project"} {
		if source := need.Get(key); source != nil {
			edge.ViaAttr = attribute + "." + key
			edge.CrossPipeline = true
			p.addDanglingReference(edge, formatProjectReference(source, need.Get("ref"), need.Get("job")))
			return
		}
	}
	reference := getText(need) + getText(need, "job")
	neededJobName := p.trimParallelSuffix(reference)
	edge.To = formatJobID(p.id, neededJobName)
	p.addReference(edge, p.isJob(neededJobName), reference)
}

// trimParallelSuffix returns the job's name if name is an instance of a parallel job: "test" for "test 1/3", or "build"
// for "build: [linux, arm64]". It returns any other name unchanged.
func (p *gitLabPipeline) trimParallelSuffix(name string) string {
	if p.isJob(name) {
		return name
	}
	if jobName, suffix, ok := strings.Cut(name, ": ["); ok && strings.HasSuffix(suffix, "]") {
		for _, entry := range p.expandList(p.getSetting(jobName, "parallel").Get("matrix")) {
			if p.matchesMatrixEntry(entry, strings.TrimSuffix(suffix, "]")) {
				return jobName
			}
		}
	}
	if jobName, suffix, ok := strings.CutLast(name, " "); ok && p.isParallelIndex(jobName, suffix) {
		return jobName
	}
	return name
}

// isParallelIndex reports whether suffix is "INDEX/COUNT" for an instance of a job with "parallel: COUNT".
func (p *gitLabPipeline) isParallelIndex(jobName, suffix string) bool {
	var index, count int
	if _, err := fmt.Sscanf(suffix, "%d/%d", &index, &count); err != nil || index < 1 || index > count {
		return false
	}
	return suffix == fmt.Sprintf("%d/%s", index, getText(p.getSetting(jobName, "parallel")))
}

// matchesMatrixEntry reports whether values, such as "linux, arm64", names a job instance that entry generates. entry
// is one item of parallel:matrix, and values must have one value for each of its variables, in order. A value can
// itself contain a comma, so the function tries every way of splitting values.
func (p *gitLabPipeline) matchesMatrixEntry(entry *yamlin.Node, values string) bool {
	remainders := map[string]bool{values + ", ": true}
	for _, variable := range entry.Keys {
		nextRemainders := map[string]bool{}
		for _, value := range getTexts(p.expandList(entry.Get(variable))) {
			for remainder := range remainders {
				if next, ok := strings.CutPrefix(remainder, value+", "); ok {
					nextRemainders[next] = true
				}
			}
		}
		remainders = nextRemainders
	}
	return remainders[""]
}

// listStages returns the pipeline's stages in execution order.
func (p *gitLabPipeline) listStages() []string {
	stages := getTexts(p.expandList(p.config.Get("stages")))
	if len(stages) == 0 {
		stages = []string{"build", "test", "deploy"}
	}
	stages = slices.DeleteFunc(stages, func(stage string) bool { return stage == ".pre" || stage == ".post" })
	return slices.Concat([]string{".pre"}, stages, []string{".post"})
}

// linkStages adds the edges that the order of stages implies: a job without a needs key waits for all jobs of the
// earlier stages. Redundant edges are omitted: once a stage has a job without needs, later jobs are not linked to the
// stages before it. If a job is in a stage that the pipeline does not declare, that stage becomes a dangling reference.
func (p *gitLabPipeline) linkStages(jobNames []string) {
	newEdge := func(jobName string) graph.Edge {
		return graph.Edge{From: formatJobID(p.id, jobName), Kind: graph.EdgeNeeds, ViaAttr: "stage"}
	}
	stages := p.listStages()
	jobsByStage := map[string][]string{}
	for _, jobName := range jobNames {
		stage := p.getStage(jobName)
		jobsByStage[stage] = append(jobsByStage[stage], jobName)
		if !slices.Contains(stages, stage) {
			p.addDanglingReference(newEdge(jobName), stage)
		}
	}
	var predecessors []string
	for _, stage := range stages {
		hasJobWithoutNeeds := false
		for _, jobName := range jobsByStage[stage] {
			if p.getSetting(jobName, "needs") != nil {
				continue
			}
			hasJobWithoutNeeds = true
			for _, predecessor := range predecessors {
				edge := newEdge(jobName)
				edge.To = formatJobID(p.id, predecessor)
				p.graph.Edges = append(p.graph.Edges, edge)
			}
		}
		if hasJobWithoutNeeds {
			predecessors = nil
		}
		predecessors = append(predecessors, jobsByStage[stage]...)
	}
}
