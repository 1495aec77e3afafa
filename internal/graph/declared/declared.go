// Package declared builds the graphs of what a repository declares: its roots, resources and Ops.
//
// It needs no init, credential or network, so a remote module is a single node. References are resolved as the engines
// resolve them: a local value, a variable or an output depends on everything that its expression refers to.
package declared

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/internal/graph"
	"github.com/sluice-ci/sluice/internal/redact"
	"github.com/sluice-ci/sluice/internal/roots"
	"github.com/sluice-ci/sluice/internal/roots/hclread"
	"github.com/sluice-ci/sluice/internal/roots/module"
)

// maxModuleCalls bounds the module calls of one root, whose number can grow exponentially with their depth.
const maxModuleCalls = 10_000

// Options configure [BuildResourceGraph].
type Options struct {
	// EvaluateAttributes sets the attributes of every node. Without it, only Kubernetes resources have any.
	EvaluateAttributes bool
	// Masks receives the values of the sensitive variables, and of the variables that MaskVariables names.
	Masks         *redact.Masks
	MaskVariables []string
}

// graphBuilder holds the state of one call of [BuildResourceGraph].
type graphBuilder struct {
	options     Options
	inspection  *roots.Inspection
	loadedRoots map[*roots.Root]*loadedRoot
	result      *graph.Graph
}

// loadedRoot is a root with its tree of module instances.
type loadedRoot struct {
	name    string
	builder *graphBuilder
	// rootModule is nil if the root's resources are unknown.
	rootModule *moduleInstance
	// outputsByVariable maps a variable to the outputs of other roots that supply its value.
	outputsByVariable map[string][]roots.Output
	// fileBackedVariables names the variables that a Terragrunt unit's inputs read from a file.
	fileBackedVariables []string
	// stateReadsByNodeID holds the reads of each data source that reads another state.
	stateReadsByNodeID map[string][]roots.StateRead
	moduleCallCount    int
}

// moduleInstance is a module, evaluated with the arguments of one call.
type moduleInstance struct {
	module.Instance
	root *loadedRoot
	// call is nil for the root module.
	call *declaration
	// declarations is in source order. declarationsByAddress is keyed by the address within the module.
	declarations          []*declaration
	declarationsByAddress map[string]*declaration
	provenanceCache       map[provenanceKey]provenance
}

// declaration is a resource, data, ephemeral or module block in a module instance.
type declaration struct {
	module.Block
	owner  *moduleInstance
	nodeID string
	// scope is used to evaluate the block's expressions. It defines "each" and "count" only if the block has exactly
	// one instance.
	scope      *hclread.Scope
	isDisabled bool
	// callee is set for the call of a local module. Every other declaration becomes a node.
	callee *moduleInstance
	// edges is the result of resolveEdges, once hasResolvedEdges is set.
	edges            []graph.Edge
	hasResolvedEdges bool
}

// BuildResourceGraph returns the graph of the resources of selectedRoots, which are roots of inspection. The caller
// must redact the attributes.
func BuildResourceGraph(
	ctx context.Context, inspection *roots.Inspection, selectedRoots []*roots.Root, options Options,
) (*graph.Graph, error) {
	result := &graph.Graph{StackEdges: BuildRootGraph(inspection, selectedRoots).Edges}
	builder := &graphBuilder{
		options: options, inspection: inspection, loadedRoots: map[*roots.Root]*loadedRoot{}, result: result,
	}
	// All roots are loaded first, because a reference can lead into another root.
	for _, root := range selectedRoots {
		builder.loadedRoots[root] = builder.loadRoot(root)
	}
	for _, root := range selectedRoots {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if rootModule := builder.loadedRoots[root].rootModule; rootModule != nil {
			for _, declaration := range rootModule.listNodeDeclarations() {
				builder.addNode(declaration)
			}
		}
	}
	// Also add the edges between whole roots. [graph.Graph.Normalize] later keeps such an edge only if each of its two
	// roots is represented by a single node.
	result.Edges = append(result.Edges, result.StackEdges...)
	return result, inspection.Files.Err()
}

// loadRoot instantiates the module tree of root, and adds the root's sensitive values to the masks. If root has no
// resources or cannot be read, it adds a single node for the whole root to b.result.
func (b *graphBuilder) loadRoot(root *roots.Root) *loadedRoot {
	loaded := &loadedRoot{
		name: root.Name, builder: b,
		outputsByVariable:   b.inspection.MapVariablesToOutputs(root),
		fileBackedVariables: b.inspection.ListFileBackedVariables(root),
		stateReadsByNodeID:  map[string][]roots.StateRead{},
	}
	b.options.Masks.Add(root.ListSensitiveValues(os.Environ(), b.options.MaskVariables)...)
	for _, read := range b.inspection.ListStateReads(root) {
		nodeID := graph.FormatNodeID(root.Name, read.ModulePrefix+read.Name)
		loaded.stateReadsByNodeID[nodeID] = append(loaded.stateReadsByNodeID[nodeID], read)
	}
	if rootModule, ok := b.inspection.OpenRootModule(root); ok && root.Err == nil {
		loaded.rootModule = loaded.instantiateModule(rootModule, nil)
	}

	node := newRootNode(root)
	if loaded.moduleCallCount > maxModuleCalls {
		node.MarkUnread(fmt.Sprintf("the root makes more than %d module calls; split it", maxModuleCalls))
		loaded.rootModule = nil
	}
	if loaded.rootModule == nil || len(loaded.rootModule.listNodeDeclarations()) == 0 {
		node.ResourcesUnknown = loaded.rootModule == nil || len(loaded.rootModule.Files) == 0
		b.result.Nodes = append(b.result.Nodes, node)
	}
	return loaded
}

// instantiateModule returns the [moduleInstance] for source, and recursively instantiates the local modules that it
// calls. call is the module block that calls source, or nil for the root module. The result is incomplete once
// r.moduleCallCount exceeds maxModuleCalls.
func (r *loadedRoot) instantiateModule(source module.Instance, call *declaration) *moduleInstance {
	instance := &moduleInstance{
		Instance: source, root: r, call: call,
		declarationsByAddress: map[string]*declaration{}, provenanceCache: map[provenanceKey]provenance{},
	}
	for _, block := range slices.Concat(source.Resources, source.Calls) {
		instanceScopes, isCountKnown := source.Scope.ExpandLoops(block.GetLoops())
		added := instance.addDeclaration(block)
		if len(instanceScopes) == 1 {
			added.scope = instanceScopes[0]
		}
		added.isDisabled = isCountKnown && len(instanceScopes) == 0 || call != nil && call.isDisabled
		if block.Type != "module" {
			continue
		}
		r.moduleCallCount++
		if r.moduleCallCount > maxModuleCalls {
			break
		}
		if callee, isLocal := source.EnterCall(block, added.scope); isLocal {
			added.callee = r.instantiateModule(callee, added)
			added.callee.maskSensitiveArguments(instanceScopes)
		}
	}
	return instance
}

func (m *moduleInstance) addDeclaration(block module.Block) *declaration {
	address := strings.TrimPrefix(block.Type+"."+strings.Join(block.Labels, "."), "resource.")
	nodeID := graph.FormatNodeID(m.root.name, m.Prefix+address)
	added := &declaration{Block: block, owner: m, nodeID: nodeID, scope: m.Scope}
	m.declarations = append(m.declarations, added)
	m.declarationsByAddress[address] = added
	return added
}

// listNodeDeclarations returns the declarations that become nodes, in m and in its local modules at any depth.
func (m *moduleInstance) listNodeDeclarations() []*declaration {
	var declarations []*declaration
	for _, declaration := range m.declarations {
		if declaration.callee == nil {
			declarations = append(declarations, declaration)
		} else {
			declarations = append(declarations, declaration.callee.listNodeDeclarations()...)
		}
	}
	return declarations
}

// addNode adds the node of source to the result, with its edges and dangling references.
func (b *graphBuilder) addNode(source *declaration) {
	node := graph.Node{
		ID: source.nodeID, Kind: source.getKind(), Language: graph.LanguageTerraform, Stack: source.owner.root.name,
		SourceLoc: source.getSourceLoc(), Disabled: source.isDisabled,
	}
	// Set the node's Composite to the outermost module call that contains it, which the last iteration visits.
	for call := source.owner.call; call != nil; call = call.owner.call {
		node.Composite, node.CompositeLoc = call.nodeID, call.getSourceLoc()
	}
	// Always evaluate the attributes of a Kubernetes resource, because its namespace is read from them.
	if b.options.EvaluateAttributes || graph.IsKubernetesKind(node.Kind) {
		node.Attrs = source.evaluateBlock(source.Block.Block, source.scope, nil)
	}
	b.result.Nodes = append(b.result.Nodes, node)
	b.result.Edges = append(b.result.Edges, source.resolveEdges()...)
	for _, read := range source.listStateReads() {
		if read.Owner == nil {
			b.result.Dangling = append(b.result.Dangling, graph.DanglingReference{
				From: node.ID, Kind: graph.EdgeRemoteState, Path: "config", Value: source.formatStateLocation(read),
			})
		}
	}
}

// getKind returns the [graph.Node.Kind] of d, such as "aws_vpc", "data.aws_ami" or "module".
func (d *declaration) getKind() string {
	if d.Type == "module" || len(d.Labels) == 0 {
		return d.Type
	}
	return strings.TrimPrefix(d.Type+"."+d.Labels[0], "resource.")
}

func (d *declaration) getSourceLoc() graph.SourceLoc {
	return graph.SourceLoc{File: d.Path, Line: d.Line}
}

func (d *declaration) listStateReads() []roots.StateRead {
	return d.owner.root.stateReadsByNodeID[d.nodeID]
}
