package deployed

import (
	"maps"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/internal/graph"
	"github.com/sluice-ci/sluice/internal/textutil"
)

// minUniqueIDLength is the minimum length of an ID that is matched by value alone. A shorter ID could equal an
// unrelated value by coincidence.
const minUniqueIDLength = 12

// containerAttributes name the resource that contains another, from the innermost kind of container outwards.
var containerAttributes = []string{
	"subnet_id", "subnetwork", "cluster", "vpc_id", "network", "virtual_network_name", "resource_group_name",
	"metadata.namespace",
}

// cloudIDPattern matches the IDs of AWS and Azure. Such a value is a reference even if no known resource has that ID.
var cloudIDPattern = textutil.LazyPattern(`^(arn:|/subscriptions/|[a-z-]+-([0-9a-f]{8}|[0-9a-f]{17})$)`)

// findEdges returns the edges from consumer to the resources that its attribute values identify. It adds a depends_on
// edge for each direct dependency that the state lists but that no attribute identifies. dangling holds the references
// of consumer to cloud IDs that resolve to no resource.
func (x resourceIndex) findEdges(consumer *declaration) (edges []graph.Edge, dangling []graph.DanglingReference) {
	consumerID := consumer.node.ID
	references := map[graph.Edge]bool{}
	isReferenced := map[string]bool{}
	resolveValue := func(path, value string) {
		if slices.Contains(idAttributes, path) {
			return
		}
		if producer := x.findProducer(consumer, value); producer != nil {
			isReferenced[producer.node.ID] = true
			references[graph.Edge{
				From: consumerID, To: producer.node.ID, Kind: graph.EdgeReference,
				ViaAttr: path, ToAttr: producer.findAttributeWithValue(value),
			}] = true
			return
		}
		isCloudReference := isReferenceAttribute(path) && cloudIDPattern().MatchString(value)
		if isCloudReference && !slices.Contains(x.byResourceID[value], consumer) {
			dangling = append(dangling,
				graph.DanglingReference{From: consumerID, Kind: graph.EdgeReference, Path: path, Value: value})
		}
	}
	for _, instance := range consumer.instances {
		walkStrings(instance.Values, "", resolveValue)
	}

	edges = slices.Collect(maps.Keys(references))
	for producerID := range x.findDirectDependencies(consumer) {
		if !isReferenced[producerID] {
			edges = append(edges, graph.Edge{From: consumerID, To: producerID, Kind: graph.EdgeDependsOn})
		}
	}
	return edges, dangling
}

// findContainer returns the node ID of the resource that contains a consumer, such as its subnet or VPC. edges are the
// consumer's edges. The function tries each of containerAttributes in order, and returns the target of the first
// attribute that has exactly one edge. It returns "" if no attribute does.
func findContainer(edges []graph.Edge) string {
	producersByAttribute := map[string][]string{}
	for _, edge := range edges {
		producersByAttribute[edge.ViaAttr] = append(producersByAttribute[edge.ViaAttr], edge.To)
	}
	for _, attribute := range containerAttributes {
		if producers := producersByAttribute[attribute]; len(producers) == 1 {
			return producers[0]
		}
	}
	return ""
}

// isReferenceAttribute reports whether the attribute at path holds the ID of another resource. It returns false for
// "default_" and "main_" attributes, which name resources that the cloud creates implicitly, such as the default
// security group of a VPC.
func isReferenceAttribute(path string) bool {
	if strings.HasPrefix(path, "default_") || strings.HasPrefix(path, "main_") {
		return false
	}
	lastWord := path[strings.LastIndexAny(path, "._")+1:]
	return lastWord == "id" || lastWord == "ids" || lastWord == "arn" || lastWord == "arns"
}

// findProducer returns the declaration that value, an attribute value of consumer, refers to. It returns nil if there
// is none, or if the match is ambiguous.
//
// If the state lists a declaration as a dependency of consumer, value may be its ID or its name. Any other declaration
// matches only by an ID that is unique and has at least minUniqueIDLength bytes.
func (x resourceIndex) findProducer(consumer *declaration, value string) *declaration {
	withID, withName := x.byResourceID[value], x.byName[value]
	dependencies := slices.DeleteFunc(slices.Concat(withID, withName), func(candidate *declaration) bool {
		return !consumer.dependsOn[candidate.node.ID]
	})
	dependencies = slices.Compact(dependencies)
	if len(dependencies) == 1 {
		return dependencies[0]
	}
	if len(dependencies) > 1 || len(withID) != 1 || len(value) < minUniqueIDLength {
		return nil
	}
	// Reject the consumer itself, and a resource that depends on the consumer. Also reject an ID that is the resource's
	// name too, as with a bucket, because a name often appears in unrelated attributes and tags.
	candidate := withID[0]
	if candidate == consumer || candidate.dependsOn[consumer.node.ID] || slices.Contains(withName, candidate) {
		return nil
	}
	return candidate
}

// findAttributeWithValue returns the first of idAttributes that equals value in an instance of d. If there is none, it
// returns "name", the only other attribute by which [resourceIndex.findProducer] matches.
func (d *declaration) findAttributeWithValue(value string) string {
	for _, attribute := range idAttributes {
		hasValue := func(instance Resource) bool { return instance.Values[attribute] == value }
		if slices.ContainsFunc(d.instances, hasValue) {
			return attribute
		}
	}
	return "name"
}

// findDirectDependencies returns consumer.dependsOn without the dependencies that another dependency implies.
func (x resourceIndex) findDirectDependencies(consumer *declaration) map[string]bool {
	direct := maps.Clone(consumer.dependsOn)
	for id := range consumer.dependsOn {
		if dependency := x.byNodeID[id]; dependency != nil && direct[id] {
			for indirectID := range dependency.dependsOn {
				delete(direct, indirectID)
			}
		}
	}
	return direct
}

// walkStrings calls visit for each string in value. path is the dotted attribute path, without list indexes.
func walkStrings(value any, path string, visit func(path, value string)) {
	switch value := value.(type) {
	case string:
		visit(path, value)
	case []any:
		for _, element := range value {
			walkStrings(element, path, visit)
		}
	case graph.Attrs:
		for name, element := range value {
			walkStrings(element, strings.TrimPrefix(path+"."+name, "."), visit)
		}
	}
}
