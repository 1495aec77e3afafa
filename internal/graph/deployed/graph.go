package deployed

import (
	"reflect"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/internal/graph"
)

// idAttributes are the attributes by which other resources refer to a resource, in order of preference.
var idAttributes = []string{"id", "arn", "self_link"}

// declaration holds the deployed instances of one resource block.
type declaration struct {
	node      graph.Node
	instances []Resource
	// dependsOn is the set of node IDs that the state lists as dependencies of any instance.
	dependsOn map[string]bool
}

// resourceIndex holds the declarations of all roots.
type resourceIndex struct {
	byNodeID map[string]*declaration
	// byResourceID is keyed by the values of idAttributes, and byName by the value of the attribute "name".
	byResourceID, byName map[string][]*declaration
}

// BuildGraph returns the graph of the deployed resources of roots. It has one node for each resource block with
// deployed instances, and one for each root that could not be read. redactor is applied only to IDs and addresses: the
// caller must redact the attributes.
func BuildGraph(roots []Root, redactor graph.Redactor) *graph.Graph {
	result := &graph.Graph{}
	index := resourceIndex{
		byNodeID:     map[string]*declaration{},
		byResourceID: map[string][]*declaration{},
		byName:       map[string][]*declaration{},
	}
	secretsUnknown := map[string]bool{}
	for _, root := range roots {
		secretsUnknown[root.Name] = root.SecretsUnknown
		if root.ReadError != "" {
			result.Nodes = append(result.Nodes, graph.NewUnreadRootNode(root.Name, root.ReadError))
		}
		for _, instance := range root.Resources {
			index.addInstance(root.Name, instance)
		}
	}
	for _, declaration := range index.byNodeID {
		edges, dangling := index.findEdges(declaration)
		declaration.node.Container = findContainer(edges)
		declaration.setPhysicalIDs(redactor)
		if !secretsUnknown[declaration.node.Stack] {
			declaration.setCommonAttributes()
		}
		result.Nodes = append(result.Nodes, declaration.node)
		result.Edges = append(result.Edges, edges...)
		result.Dangling = append(result.Dangling, dangling...)
	}
	return result
}

// addInstance adds instance to the declaration of its resource block in the root rootName, and creates that declaration
// if necessary. It also indexes the declaration by the instance's IDs and name.
func (x resourceIndex) addInstance(rootName string, instance Resource) {
	address := removeInstanceKeys(instance.Address)
	nodeID := graph.FormatNodeID(rootName, address)
	owner := x.byNodeID[nodeID]
	if owner == nil {
		node := graph.Node{ID: nodeID, Kind: instance.Type, Language: graph.LanguageTerraform, Stack: rootName}
		if callIDs := listModuleCallIDs(rootName, address); len(callIDs) > 0 {
			node.Composite = callIDs[0]
		}
		owner = &declaration{node: node, dependsOn: map[string]bool{}}
		x.byNodeID[nodeID] = owner
	}
	owner.instances = append(owner.instances, instance)
	if instance.ReadError != "" {
		owner.node.MarkUnread(instance.ReadError)
	}
	for _, dependency := range instance.DependsOn {
		owner.dependsOn[graph.FormatNodeID(rootName, dependency)] = true
	}

	indexAttribute := func(index map[string][]*declaration, name string) {
		if value, isString := instance.Values[name].(string); isString && !slices.Contains(index[value], owner) {
			index[value] = append(index[value], owner)
		}
	}
	for _, name := range idAttributes {
		indexAttribute(x.byResourceID, name)
	}
	indexAttribute(x.byName, "name")
}

// listModuleCallIDs returns the node IDs of the module calls that contain address, from the outermost inwards. address
// has no instance keys.
func listModuleCallIDs(rootName, address string) []string {
	var callIDs []string
	parts := strings.Split(address, ".")
	for end := 2; end < len(parts) && parts[end-2] == "module"; end += 2 {
		callIDs = append(callIDs, graph.FormatNodeID(rootName, strings.Join(parts[:end], ".")))
	}
	return callIDs
}

// setPhysicalIDs stores the redacted provider IDs of d's instances in d.node. It sets PhysicalID if there is exactly
// one instance. It sets the attribute [graph.AttrInstances] if the instances have count or for_each keys.
func (d *declaration) setPhysicalIDs(redactor graph.Redactor) {
	first := d.instances[0]
	if len(d.instances) == 1 {
		d.node.PhysicalID = redactor.RedactID(first.getPhysicalID())
	}
	if first.Address == removeInstanceKeys(first.Address) {
		return
	}
	idsByAddress := map[string]string{}
	for _, instance := range d.instances {
		idsByAddress[redactor.Mask(instance.Address)] = redactor.RedactID(instance.getPhysicalID())
	}
	d.node.SetAttribute(graph.AttrInstances, idsByAddress)
}

// setCommonAttributes gives the node each attribute that has the same value in all instances, except "id" and the names
// that start with "_", which are reserved for Sluice.
func (d *declaration) setCommonAttributes() {
	for name, value := range d.instances[0].Values {
		differs := func(other Resource) bool { return !reflect.DeepEqual(other.Values[name], value) }
		if name != "id" && !strings.HasPrefix(name, "_") && !slices.ContainsFunc(d.instances[1:], differs) {
			d.node.SetAttribute(name, value)
		}
	}
}
