package ci

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/internal/graph"
	"github.com/sluice-ci/sluice/internal/yamlin"
)

const gitLabFile = ".gitlab-ci.yml"

// gitLabGlobalKeywords are the top-level keys that are not job names.
var gitLabGlobalKeywords = []string{
	"default", "include", "stages", "variables", "workflow", "spec",
	"image", "services", "cache", "before_script", "after_script",
}

// gitLabPipeline is one GitLab pipeline, with its included files merged.
type gitLabPipeline struct {
	*reader
	id            string
	includedFiles map[string]bool
	// config is the merged top-level mapping of includedFiles.
	config *yamlin.Node
	// keyLocations holds the location of the last definition of each key of config.
	keyLocations map[string]graph.SourceLoc
	// hasNode is the set of jobs and templates that addJobNode has added.
	hasNode map[string]bool
	// resolvedJobs caches the results of resolveExtends.
	resolvedJobs map[string]*yamlin.Node
}

// readGitLabPipeline merges files into one GitLab pipeline, and adds that pipeline to the graph unless it is already
// there. The pipeline's ID is the path files[0].
func (r *reader) readGitLabPipeline(files []string) {
	id := files[0]
	if r.gitLabPipelines[id] {
		return
	}
	r.gitLabPipelines[id] = true
	pipeline := &gitLabPipeline{
		reader:        r,
		id:            id,
		includedFiles: map[string]bool{},
		config:        &yamlin.Node{Kind: yamlin.Mapping},
		keyLocations:  map[string]graph.SourceLoc{},
		hasNode:       map[string]bool{},
		resolvedJobs:  map[string]*yamlin.Node{},
	}
	for _, file := range files {
		pipeline.includeFile(file)
	}
	pipeline.addJobs()
}

// addJobs adds the nodes and edges of all jobs in the pipeline.
func (p *gitLabPipeline) addJobs() {
	jobNames := slices.DeleteFunc(listSortedKeys(p.config), func(name string) bool { return !p.isJob(name) })
	for _, jobName := range jobNames {
		p.addJobNode(jobName)
	}
	for _, jobName := range jobNames {
		p.linkNeeds(jobName)
		p.linkTrigger(jobName)
		for _, script := range getTexts(p.expandList(p.getSetting(jobName, "script"))) {
			p.linkScriptToOps(formatJobID(p.id, jobName), "script", script)
		}
	}
	p.linkStages(jobNames)
}

// isJob reports whether the top-level key name is a job, as opposed to a template (".name") or a global keyword.
func (p *gitLabPipeline) isJob(name string) bool {
	return p.config.Get(name).IsMapping() && !strings.HasPrefix(name, ".") &&
		!slices.Contains(gitLabGlobalKeywords, name)
}

func (p *gitLabPipeline) getStage(jobName string) string {
	return cmp.Or(getText(p.getSetting(jobName, "stage")), "test")
}

// addJobNode adds the node of the named job or template, and the edges to everything that it extends or references.
func (p *gitLabPipeline) addJobNode(name string) {
	if p.hasNode[name] {
		return
	}
	p.hasNode[name] = true
	node := graph.Node{
		ID:        formatJobID(p.id, name),
		Kind:      "template",
		Language:  graph.LanguageGitLab,
		Pipeline:  p.id,
		SourceLoc: p.keyLocations[name],
	}
	if p.isJob(name) {
		getSetting := func(key string) *yamlin.Node { return p.getSetting(name, key) }
		node.Kind = "job"
		node.Attrs = collectJobAttributes(getSetting, "when", "environment")
		node.Attrs["stage"] = p.getStage(name)
	}
	p.graph.Nodes = append(p.graph.Nodes, node)
	p.linkTemplates(name)
}

// linkTemplates adds an "extends" edge for each extends entry and each !reference in the named job or template.
func (p *gitLabPipeline) linkTemplates(name string) {
	linkTemplate := func(attribute, target string, targetExists bool, reference string) {
		if targetExists {
			p.addJobNode(target)
		}
		edge := graph.Edge{
			From: formatJobID(p.id, name), To: formatJobID(p.id, target), Kind: graph.EdgeExtends, ViaAttr: attribute,
		}
		p.addReference(edge, targetExists, reference)
	}
	for _, parent := range p.listParents(name) {
		linkTemplate("extends", parent, p.config.Get(parent) != nil, parent)
	}
	visitReferences(p.config.Get(name), func(reference *yamlin.Node) {
		path := getTexts(reference.Items)
		targetExists := p.getReferenceTarget(reference) != nil
		// A valid reference to another key of the same job needs no edge.
		if path[0] != name || !targetExists {
			linkTemplate("!reference", path[0], targetExists, "["+strings.Join(path, ", ")+"]")
		}
	})
}

// linkTrigger links the job to the downstream pipeline that it triggers, and reads that pipeline if it is local.
func (p *gitLabPipeline) linkTrigger(jobName string) {
	trigger := p.getSetting(jobName, "trigger")
	newEdge := func(attribute string) graph.Edge {
		return graph.Edge{
			From: formatJobID(p.id, jobName), Kind: graph.EdgeTriggers, ViaAttr: attribute, CrossPipeline: true,
		}
	}
	if project := getText(trigger); project != "" {
		p.addDanglingReference(newEdge("trigger"), project)
	}
	if project := trigger.Get("project"); project != nil {
		p.addDanglingReference(newEdge("trigger.project"), formatProjectReference(project, trigger.Get("branch"), nil))
	}
	if files := p.linkIncludes(newEdge("trigger.include"), trigger.Get("include")); len(files) > 0 {
		p.readGitLabPipeline(files)
	}
}

// formatProjectReference returns PROJECT@REF:NAME, omitting ref and name if they are nil.
func formatProjectReference(project, ref, name *yamlin.Node) string {
	text := getText(project)
	if ref != nil {
		text += "@" + getText(ref)
	}
	if name != nil {
		text += ":" + getText(name)
	}
	return text
}
