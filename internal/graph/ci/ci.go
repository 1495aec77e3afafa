// Package ci builds a graph from a repository's CI workflow files, whether generated or hand-written.
//
// A reference either matches its target exactly or is recorded verbatim as a dangling reference. The package fetches
// and evaluates nothing, and copies no script or variable into the graph.
package ci

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/internal/graph"
	"github.com/sluice-ci/sluice/internal/textutil"
	"github.com/sluice-ci/sluice/internal/yamlin"
)

// Files is a file tree whose paths are relative to the repository root.
type Files interface {
	ListFiles(dir string) []string
	ReadFile(path string) ([]byte, error)
}

// Read returns the graph of the GitHub, Forgejo and GitLab workflows in files. A file that cannot be parsed becomes a
// node with the status "unread". opNames lists the Ops of the sluice.yml in configDir, and a job that runs one of them
// gets a "calls" edge to it.
func Read(files Files, configDir string, opNames []string) *graph.Graph {
	reader := &reader{
		graph:           &graph.Graph{},
		files:           files,
		configDir:       configDir,
		opNames:         opNames,
		fileExists:      map[string]bool{},
		documents:       map[string]*yamlin.Node{},
		gitLabPipelines: map[string]bool{},
	}
	for _, file := range files.ListFiles(".") {
		reader.fileExists[file] = true
	}
	reader.readWorkflows(graph.LanguageGitHub, ".github/workflows")
	reader.readWorkflows(graph.LanguageForgejo, ".forgejo/workflows", ".gitea/workflows")
	if reader.fileExists[gitLabFile] {
		reader.readGitLabPipeline([]string{gitLabFile})
	}
	return reader.graph
}

// reader adds the nodes and edges of workflow files to graph.
type reader struct {
	graph      *graph.Graph
	files      Files
	configDir  string
	opNames    []string
	fileExists map[string]bool
	// documents caches the parsed files by path. The value is nil for a file that cannot be read or parsed.
	documents map[string]*yamlin.Node
	// gitLabPipelines is the set of IDs that readGitLabPipeline has visited.
	gitLabPipelines map[string]bool
}

// loadFile returns the parsed file at the path node.ID, or nil if it cannot be read or parsed. The first call for a
// path adds node to the graph, and returns true for isFirstLoad.
func (r *reader) loadFile(node graph.Node) (document *yamlin.Node, isFirstLoad bool) {
	if document, isLoaded := r.documents[node.ID]; isLoaded {
		return document, false
	}
	node.SourceLoc = graph.SourceLoc{File: node.ID, Line: 1}
	data, err := r.files.ReadFile(node.ID)
	if err == nil {
		document, err = parseWorkflowFile(data)
	}
	if err != nil {
		node.MarkUnread(fmt.Sprintf("%s:%v", node.ID, err))
	} else if name := getText(document, "name"); name != "" {
		node.SetAttribute("name", name)
	}
	r.documents[node.ID] = document
	r.graph.Nodes = append(r.graph.Nodes, node)
	return document, true
}

func formatJobID(pipelineID, jobName string) string { return pipelineID + "#" + jobName }

// collectJobAttributes returns the job settings named by keys as node attributes, and omits the empty ones. getSetting
// looks up one setting. If a setting is a mapping, as "environment" can be, the value of its "name" key is used.
func collectJobAttributes(getSetting func(key string) *yamlin.Node, keys ...string) graph.Attrs {
	attributes := graph.Attrs{}
	for _, key := range keys {
		setting := getSetting(key)
		if setting.IsMapping() {
			setting = setting.Get("name")
		}
		if text := getText(setting); text != "" {
			attributes[key] = text
		}
	}
	return attributes
}

// runCommandPattern matches "sluice [-C DIR] run OP" outside a shell comment. It captures the command before OP, DIR
// and OP.
var runCommandPattern = textutil.LazyPattern(
	`(?m)^[^#\n]*?\b(sluice (?:-C ('[^']*'|"[^"]*"|\S+) )?run )['"]?(\w[\w.-]*)`)

// linkScriptToOps adds an edge from the node fromID to each Op that script runs. attribute is the script's YAML key.
func (r *reader) linkScriptToOps(fromID, attribute, script string) {
	if !strings.Contains(script, "sluice ") {
		return
	}
	for _, match := range runCommandPattern().FindAllStringSubmatch(script, -1) {
		command, dir, opName := match[1], strings.Trim(match[2], `'"`), match[3]
		opExists := slices.Contains(r.opNames, opName) && (dir == "" || path.Clean(dir) == r.configDir)
		edge := graph.Edge{From: fromID, To: graph.FormatOpID(opName), Kind: graph.EdgeCalls, ViaAttr: attribute}
		r.addReference(edge, opExists, command+opName)
	}
}

// addReference adds edge to the graph if targetExists. Otherwise it adds a dangling reference whose value is reference,
// the target's text in the workflow file.
func (r *reader) addReference(edge graph.Edge, targetExists bool, reference string) {
	if targetExists {
		r.graph.Edges = append(r.graph.Edges, edge)
	} else {
		r.addDanglingReference(edge, reference)
	}
}

// addEdges adds a copy of edge that points to each of targetIDs. If targetIDs is empty, it adds a dangling reference
// whose value is reference, the target's text in the workflow file.
func (r *reader) addEdges(edge graph.Edge, targetIDs []string, reference string) {
	if len(targetIDs) == 0 {
		r.addDanglingReference(edge, reference)
	}
	for _, targetID := range targetIDs {
		edge.To = targetID
		r.graph.Edges = append(r.graph.Edges, edge)
	}
}

// addDanglingReference records that the target of edge is not in the graph. reference is the target's text in the
// workflow file.
func (r *reader) addDanglingReference(edge graph.Edge, reference string) {
	r.graph.Dangling = append(r.graph.Dangling, graph.DanglingReference{
		From: edge.From, Kind: edge.Kind, Path: edge.ViaAttr, Value: reference, CrossPipeline: edge.CrossPipeline,
	})
}
