// Package graph defines the dependency graph that "sluice graph" prints, and the filters, detail levels and redaction
// that are applied to it.
//
// Every edge points from the node that contains the reference (the consumer) to the node that it refers to (the
// producer). After [Graph.Normalize], no edge, group or attribute names a node that the graph lacks. The JSON encoding
// of [Graph] is public: fields may be added, but never renamed or removed.
package graph

import (
	"cmp"
	"encoding/json"

	"github.com/sluice-ci/sluice/internal/textutil"
)

// Version is the version of the JSON encoding. It increases only for a change that a consumer cannot ignore.
const Version = 1

// Language is the configuration language in which a node is declared. The JSON and the CLI call it "lexicon".
type Language string

// The languages.
const (
	LanguageTerraform Language = "terraform"
	LanguageOps       Language = "ops"
	LanguageGitHub    Language = "github"
	LanguageGitLab    Language = "gitlab"
	LanguageForgejo   Language = "forgejo"
)

// The values and prefixes of [Node.Kind] that several packages use.
const (
	KindRoot   = "root"
	KindModule = "module"
	KindOp     = "op"
	// DataPrefix starts the kind of a data source.
	DataPrefix = "data."
	// EphemeralPrefix starts the kind of an ephemeral resource.
	EphemeralPrefix = "ephemeral."
)

// Graph is the intermediate representation (IR) from which every output format is rendered.
type Graph struct {
	Version  int                 `json:"version"`
	Nodes    []Node              `json:"nodes"`
	Edges    []Edge              `json:"edges"`
	Groups   Groups              `json:"groups"`
	Dangling []DanglingReference `json:"dangling,omitempty"`
	Pipeline *Pipeline           `json:"pipeline,omitempty"`
	Meta     Meta                `json:"meta,omitzero"`

	// StackEdges are the dependencies between whole stacks. They are shown only at [DetailStacks].
	StackEdges []Edge `json:"-"`
}

// Meta is the metadata of a whole graph.
type Meta struct {
	// Env is the workspace that --env selected.
	Env string `json:"env,omitempty"`
	// Snapshot is the commit of the ledger branch from which the deployed resources were read.
	Snapshot string `json:"snapshot,omitempty"`
	// Behaviour is the estimator's summary, or the reason why there is no prediction.
	Behaviour json.RawMessage `json:"_behaviour,omitempty"`
}

// Node is a resource, a module call, a root, an Op, a CI job or a CI file.
type Node struct {
	ID        string    `json:"id"`
	Kind      string    `json:"kind"`
	Language  Language  `json:"lexicon"`
	Attrs     Attrs     `json:"attrs"`
	SourceLoc SourceLoc `json:"sourceLoc,omitzero"`
	// Stack is the name of a Terraform node's root. All nodes of any other language form one stack.
	Stack string `json:"stack,omitempty"`
	// Composite is the ID of the outermost module call that contains the node.
	Composite string `json:"composite,omitempty"`
	// PhysicalID is the provider's ID of a deployed resource that has exactly one instance.
	PhysicalID string `json:"physicalId,omitempty"`
	// Namespace is the Kubernetes namespace.
	Namespace string `json:"namespace,omitempty"`
	Status    Status `json:"status,omitempty"`
	// Disabled is true for a declaration whose count or for_each is known to produce no instances.
	Disabled bool `json:"disabled,omitempty"`

	// Pipeline, Container and Wave are encoded only through [Groups].
	Pipeline  string `json:"-"`
	Container string `json:"-"`
	Wave      int    `json:"-"`
	// ResourcesUnknown distinguishes a root whose resources cannot be read from a root that declares none.
	ResourcesUnknown bool `json:"-"`
	// CompositeLoc is the position of the module call that Composite names.
	CompositeLoc SourceLoc `json:"-"`
}

// getStackName returns n.Stack or, for a node outside any root, the name of its language.
func (n *Node) getStackName() string { return cmp.Or(n.Stack, string(n.Language)) }

// SourceLoc is a position in a source file. File is relative to the top of the checkout.
type SourceLoc struct {
	File string `json:"file"`
	Line int    `json:"line,omitempty"`
}

// EdgeKind is the mechanism by which one node depends on another.
type EdgeKind string

// The edge kinds.
const (
	EdgeReference   EdgeKind = "ref"
	EdgeDependsOn   EdgeKind = "depends_on"
	EdgeProvider    EdgeKind = "provider"
	EdgeRemoteState EdgeKind = "remote_state"
	EdgeNeeds       EdgeKind = "needs"
	EdgeCalls       EdgeKind = "calls"
	EdgeTriggers    EdgeKind = "triggers"
	EdgeIncludes    EdgeKind = "includes"
	EdgeExtends     EdgeKind = "extends"
)

// Edge is a dependency of the consumer From on the producer To.
type Edge struct {
	From string   `json:"from"`
	To   string   `json:"to"`
	Kind EdgeKind `json:"kind"`
	// ViaAttr is the consumer's attribute that contains the reference.
	ViaAttr string `json:"viaAttr,omitempty"`
	// ToAttr is the producer's attribute that the reference reads.
	ToAttr        string `json:"toAttr,omitempty"`
	CrossPipeline bool   `json:"crossPipeline,omitempty"`
}

// DanglingReference is a reference whose target is not in the graph.
type DanglingReference struct {
	From string   `json:"from"`
	Kind EdgeKind `json:"kind"`
	// Path is the attribute that contains the reference, and Value is the reference's source text.
	Path          string `json:"path"`
	Value         string `json:"value"`
	CrossPipeline bool   `json:"crossPipeline,omitempty"`
}

// NodeIDsByKey maps a key, such as the name of a group, to node IDs.
type NodeIDsByKey map[string][]string

// addID appends id to the IDs of key, and allocates the map if necessary. It ignores an empty key.
func (m *NodeIDsByKey) addID(key, id string) {
	if key == "" {
		return
	}
	if *m == nil {
		*m = NodeIDsByKey{}
	}
	(*m)[key] = append((*m)[key], id)
}

// Groups indexes the nodes by each property by which a renderer may cluster them.
type Groups struct {
	ByLanguage  NodeIDsByKey `json:"byLexicon,omitempty"`
	ByStack     NodeIDsByKey `json:"byStack,omitempty"`
	ByComposite NodeIDsByKey `json:"byComposite,omitempty"`
	ByPipeline  NodeIDsByKey `json:"byPipeline,omitempty"`
	ByContainer NodeIDsByKey `json:"byContainer,omitempty"`
	ByWave      NodeIDsByKey `json:"byWave,omitempty"`
}

// Pipeline lists the jobs that one forge would run. Job IDs are unrelated to the node IDs of the graph.
type Pipeline struct {
	Provider string   `json:"provider"`
	Stages   []string `json:"stages"`
	Nodes    []Job    `json:"nodes"`
	Edges    []Edge   `json:"edges"`
}

// Job is one job of a [Pipeline].
type Job struct {
	ID       string `json:"id"`
	Kind     string `json:"kind"`
	Workflow string `json:"workflow"`
	Stage    string `json:"stage"`
	Op       string `json:"op,omitempty"`
	Task     string `json:"task"`
	Shards   int    `json:"shards,omitempty"`
	// Components names the roots that the job may plan or apply.
	Components []string `json:"components"`
}

// FormatNodeID returns the node ID of the resource or module call at address in the root rootName.
func FormatNodeID(rootName, address string) string { return rootName + "/" + address }

// FormatOpID returns the node ID of the Op opName.
func FormatOpID(opName string) string { return "op:" + opName }

// AddSubgraph appends the nodes, edges and dangling references of subgraph to g.
func (g *Graph) AddSubgraph(subgraph *Graph) {
	g.Nodes = append(g.Nodes, subgraph.Nodes...)
	g.Edges = append(g.Edges, subgraph.Edges...)
	g.Dangling = append(g.Dangling, subgraph.Dangling...)
	g.StackEdges = append(g.StackEdges, subgraph.StackEdges...)
}

// ListReadErrors returns a message for each distinct error of the nodes that could not be read ([StatusUnread]). The
// messages are sorted.
func (g *Graph) ListReadErrors() []string {
	var messages []string
	for _, node := range g.Nodes {
		if reason, isUnread := node.Attrs[AttrUnobserved].(string); isUnread {
			messages = append(messages, cmp.Or(node.Stack, node.ID)+" cannot be read: "+reason)
		}
	}
	return textutil.SortUnique(messages)
}
