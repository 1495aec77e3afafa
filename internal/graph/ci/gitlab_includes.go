package ci

import (
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/sluice-ci/sluice/internal/graph"
	"github.com/sluice-ci/sluice/internal/yamlin"
)

// includeFile adds a node for file, and merges its content into p.config. The files that it includes are merged first,
// so that its own keys take precedence. A file that was already included is skipped.
func (p *gitLabPipeline) includeFile(file string) {
	if p.includedFiles[file] {
		return
	}
	p.includedFiles[file] = true
	node := graph.Node{ID: file, Kind: "file", Language: graph.LanguageGitLab}
	if file == p.id {
		node.Kind = "pipeline"
		node.Pipeline = p.id
	}
	document, _ := p.loadFile(node)
	edge := graph.Edge{From: file, Kind: graph.EdgeIncludes, ViaAttr: "include", CrossPipeline: true}
	for _, includedFile := range p.linkIncludes(edge, document.Get("include")) {
		p.includeFile(includedFile)
	}
	for _, key := range listSortedKeys(document) {
		p.config.SetField(key, yamlin.Field{Value: mergeNodes(p.config.Get(key), document.Get(key))})
		p.keyLocations[key] = graph.SourceLoc{File: file, Line: document.Fields[key].Line}
	}
}

// linkIncludes adds a copy of edge for each entry of include, and returns the included files that exist locally.
func (p *gitLabPipeline) linkIncludes(edge graph.Edge, include *yamlin.Node) []string {
	var files []string
	for _, entry := range p.expandList(include) {
		// Read the path from either form of entry: a string, or a mapping with the key "local". At most one of the two
		// operands is non-empty.
		pattern := getText(entry) + getText(entry, "local")
		if pattern == "" || strings.Contains(pattern, "://") {
			p.addExternalInclude(edge, entry)
			continue
		}
		matches := p.findMatchingFiles(pattern)
		p.addEdges(edge, matches, pattern)
		files = append(files, matches...)
	}
	return files
}

// findMatchingFiles returns the repository's files that match pattern, the path in a local include. It implements
// GitLab's wildcards: * matches within one name, ** also crosses directories, even inside a name, and **/ requires at
// least one directory. No other character is special.
func (p *gitLabPipeline) findMatchingFiles(pattern string) []string {
	pattern = path.Clean(strings.TrimPrefix(pattern, "/"))
	if !strings.Contains(pattern, "*") {
		if p.fileExists[pattern] {
			return []string{pattern}
		}
		return nil
	}
	glob := strings.NewReplacer("**/", "*/**/", "**", "**/*", "?", `\?`, "[", `\[`, "{", `\{`).Replace(pattern)
	return slices.DeleteFunc(p.files.ListFiles("."), func(file string) bool {
		return !doublestar.MatchUnvalidated(glob, file)
	})
}

// addExternalInclude adds a dangling reference for an entry that includes a URL, a template, a component, an artifact
// or the files of another project.
func (p *gitLabPipeline) addExternalInclude(edge graph.Edge, entry *yamlin.Node) {
	if url := getText(entry); url != "" {
		p.addDanglingReference(edge, url)
	}
	attribute := edge.ViaAttr
	for _, key := range []string{"remote", "template", "component", "artifact"} {
		if value := entry.Get(key); value != nil {
			edge.ViaAttr = attribute + "." + key
			p.addDanglingReference(edge, getText(value))
		}
	}
	edge.ViaAttr = attribute + ".project"
	for _, file := range flattenList(entry.Get("file")) {
		p.addDanglingReference(edge, formatProjectReference(entry.Get("project"), entry.Get("ref"), file))
	}
}
