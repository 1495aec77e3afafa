package ci

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/internal/graph"
	"github.com/sluice-ci/sluice/internal/yamlin"
)

// readWorkflows adds the GitHub or Forgejo workflows in dirs. It loads all files first, because workflows refer to each
// other by path and by name.
func (r *reader) readWorkflows(language graph.Language, dirs ...string) {
	files := r.listWorkflowFiles(language, dirs)
	filesByWorkflowName := map[string][]string{}
	for _, file := range files {
		document, _ := r.loadFile(graph.Node{ID: file, Kind: "workflow", Language: language, Pipeline: file})
		name := cmp.Or(getText(document, "name"), file)
		filesByWorkflowName[name] = append(filesByWorkflowName[name], file)
	}
	for _, file := range files {
		document := r.documents[file]
		edge := graph.Edge{
			From: file, Kind: graph.EdgeTriggers, ViaAttr: "on.workflow_run.workflows", CrossPipeline: true,
		}
		for _, name := range getTexts(flattenList(document.Get("on", "workflow_run", "workflows"))) {
			r.addEdges(edge, filesByWorkflowName[name], name)
		}
		for _, jobName := range listSortedKeys(document.Get("jobs")) {
			r.addWorkflowJob(language, file, jobName)
		}
	}
}

func (r *reader) listWorkflowFiles(language graph.Language, dirs []string) []string {
	var files []string
	for _, dir := range dirs {
		for _, file := range r.files.ListFiles(dir) {
			isYAML := path.Ext(file) == ".yml" || path.Ext(file) == ".yaml"
			// For GitHub, skip the files in subdirectories of dir, because GitHub ignores them.
			if isYAML && (language != graph.LanguageGitHub || path.Dir(file) == dir) {
				files = append(files, file)
			}
		}
	}
	return files
}

// addWorkflowJob adds the job's node, and its edges to the jobs that it needs and to everything that it calls.
func (r *reader) addWorkflowJob(language graph.Language, file, jobName string) {
	jobs := r.documents[file].Get("jobs")
	job := jobs.Get(jobName)
	jobID := formatJobID(file, jobName)
	getSetting := func(key string) *yamlin.Node { return job.Get(key) }
	r.graph.Nodes = append(r.graph.Nodes, graph.Node{
		ID:        jobID,
		Kind:      "job",
		Language:  language,
		Pipeline:  file,
		SourceLoc: graph.SourceLoc{File: file, Line: jobs.Fields[jobName].Line},
		Attrs:     collectJobAttributes(getSetting, "name", "runs-on", "environment"),
	})
	for _, neededName := range getTexts(flattenList(job.Get("needs"))) {
		_, jobExists := jobs.Fields[neededName]
		edge := graph.Edge{From: jobID, To: formatJobID(file, neededName), Kind: graph.EdgeNeeds, ViaAttr: "needs"}
		r.addReference(edge, jobExists, neededName)
	}
	if uses := getText(job, "uses"); uses != "" {
		calledFile, isLocal := strings.CutPrefix(uses, "./")
		_, isLoaded := r.documents[calledFile]
		edge := graph.Edge{From: jobID, To: calledFile, Kind: graph.EdgeCalls, ViaAttr: "uses", CrossPipeline: true}
		r.addReference(edge, isLocal && isLoaded, uses)
	}
	r.linkSteps(language, jobID, job.Get("steps"))
}

// linkSteps adds edges from the node fromID to the Ops that steps run, and to the local actions that they use.
func (r *reader) linkSteps(language graph.Language, fromID string, steps *yamlin.Node) {
	for _, step := range flattenList(steps) {
		r.linkScriptToOps(fromID, "steps.run", getText(step, "run"))
		if uses := getText(step, "uses"); strings.HasPrefix(uses, "./") {
			r.linkLocalAction(language, fromID, uses)
		}
	}
}

// linkLocalAction adds an edge to the action in actionDir, and recursively links the steps of that action.
func (r *reader) linkLocalAction(language graph.Language, fromID, actionDir string) {
	edge := graph.Edge{From: fromID, Kind: graph.EdgeCalls, ViaAttr: "steps.uses"}
	candidates := []string{path.Join(actionDir, "action.yml"), path.Join(actionDir, "action.yaml")}
	index := slices.IndexFunc(candidates, func(file string) bool { return r.fileExists[file] })
	if index >= 0 {
		edge.To = candidates[index]
		action, isFirstLoad := r.loadFile(graph.Node{ID: edge.To, Kind: "action", Language: language})
		if isFirstLoad {
			r.linkSteps(language, edge.To, action.Get("runs", "steps"))
		}
	}
	r.addReference(edge, index >= 0, actionDir)
}
