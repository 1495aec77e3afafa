package declared

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/internal/graph"
	"github.com/sluice-ci/sluice/internal/roots"
	"github.com/sluice-ci/sluice/internal/roots/hclread"
)

// traceExpression returns the provenance of expression in m: the nodes that its value depends on, and whether the value
// may be secret. enclosing is the block that defines "each" for expression, or nil. iterators holds the iterator
// variables of the dynamic blocks that enclose expression.
func (m *moduleInstance) traceExpression(
	expression hclread.Expr, enclosing *declaration, iterators iteratorSet,
) provenance {
	var origin provenance
	for _, reference := range expression.ListReferences() {
		firstName := reference.GetName(0)
		collection, isIterator := iterators[firstName]
		switch {
		case isIterator:
			origin.merge(collection)
		case firstName == "each" && enclosing != nil:
			origin.merge(enclosing.traceForEach())
		case firstName == "var":
			origin.merge(m.traceVariable(reference.GetName(1)))
		case firstName == "local":
			origin.merge(m.traceLocal(reference.GetName(1)))
		default:
			origin.merge(m.traceBlockReference(reference))
		}
		origin.mayBeSecret = origin.mayBeSecret || hasSecretName(reference)
	}
	origin.mayBeSecret = origin.mayBeSecret || callsSecretFunction(expression)
	return origin
}

// traceForEach returns the provenance of the for_each argument of d, which is also that of "each" inside d.
func (d *declaration) traceForEach() provenance {
	return d.owner.getCachedProvenance(provenanceKey{"each", d.nodeID}, func() provenance {
		return d.owner.traceExpression(d.GetAttr("for_each"), nil, nil)
	})
}

func (m *moduleInstance) traceLocal(name string) provenance {
	return m.getCachedProvenance(provenanceKey{"local", name}, func() provenance {
		return m.traceExpression(m.GetLocal(name), nil, nil)
	})
}

// traceVariable returns the provenance of the input variable name of m. In a called module, the value comes from the
// argument of the module block. In a root module, it may come from the outputs of other roots.
func (m *moduleInstance) traceVariable(name string) provenance {
	return m.getCachedProvenance(provenanceKey{"var", name}, func() provenance {
		variable, isDeclared := m.FindVariable(name)
		origin := provenance{mayBeSecret: isDeclared && m.isSecretVariable(variable)}
		if m.call != nil {
			origin.merge(m.call.owner.traceExpression(m.call.GetAttr(name), m.call, nil))
			return origin
		}
		origin.mayBeSecret = origin.mayBeSecret || slices.Contains(m.root.fileBackedVariables, name)
		for _, output := range m.root.outputsByVariable[name] {
			origin.merge(m.root.traceRemoteOutput(output))
		}
		return origin
	})
}

// traceBlockReference returns the provenance of reference, which refers to a resource, a data source or a module call
// in m. If no block declares the address, the result lists it in undeclaredAddresses. A built-in name has an empty
// provenance.
func (m *moduleInstance) traceBlockReference(reference hclread.Reference) provenance {
	firstName := reference.GetName(0)
	address, attributePath := splitAddress(reference)
	target := m.declarationsByAddress[address]
	if target == nil {
		// Report the reference as undeclared only if it has the form of a block's address. Other names, such as path,
		// count and terraform, are built into the engine.
		isBlockAddress := firstName == "data" || firstName == "module" || strings.Contains(firstName, "_")
		if isBlockAddress && reference.GetName(1) != "" {
			return provenance{undeclaredAddresses: []string{address}}
		}
		return provenance{}
	}
	if hasInstanceKey := len(attributePath) > 0 && attributePath[0].IsKey && target.GetLoops() != nil; hasInstanceKey {
		attributePath = attributePath[1:]
	}
	if target.callee != nil {
		return target.callee.traceModuleReference(attributePath.GetName(0))
	}
	targetNode := producer{nodeID: target.nodeID, attribute: attributePath.GetName(0), kind: graph.EdgeReference}
	origin := provenance{producers: []producer{targetNode}, mayBeSecret: firstName == "ephemeral"}
	// In data.terraform_remote_state.NAME.outputs.OUTPUT, the output is the second step of attributePath.
	for _, read := range target.listStateReads() {
		origin.merge(m.root.traceRemoteOutput(roots.Output{Root: read.Owner, Name: attributePath.GetName(1)}))
	}
	return origin
}

// splitAddress splits reference into the address of a block, such as "data.aws_ami.base", and the steps after it.
func splitAddress(reference hclread.Reference) (address string, attributePath hclread.Reference) {
	firstName := reference.GetName(0)
	address = firstName + "." + reference.GetName(1)
	stepCount := 2
	if firstName == "data" || firstName == "ephemeral" || firstName == "resource" {
		address = strings.TrimPrefix(address+"."+reference.GetName(2), "resource.")
		stepCount = 3
	}
	return address, reference[min(stepCount, len(reference)):]
}

// traceModuleReference returns the provenance of module.NAME.OUTPUT in the module that calls m, where OUTPUT is
// outputName. If outputName is empty, the reference is to the whole module, and also depends on every resource in m.
func (m *moduleInstance) traceModuleReference(outputName string) provenance {
	return m.getCachedProvenance(provenanceKey{"module", outputName}, func() (origin provenance) {
		origin.merge(m.traceOutput(outputName))
		if outputName == "" {
			origin.merge(m.traceModuleCompletion())
		}
		origin.merge(m.traceCallDependencies())
		return origin
	})
}

// traceOutput returns the provenance of the output name of m, or of all outputs if name is empty.
func (m *moduleInstance) traceOutput(name string) provenance {
	return m.getCachedProvenance(provenanceKey{"output", name}, func() (origin provenance) {
		for _, output := range m.Outputs {
			if name == "" || output.Name() == name {
				origin.merge(m.traceExpression(output.GetAttr("value"), nil, nil))
				origin.merge(m.traceDependsOn(output.GetAttr("depends_on")))
				origin.mayBeSecret = origin.mayBeSecret || m.isMarkedSensitive(output)
			}
		}
		return origin
	})
}

// traceRemoteOutput returns the provenance of output, which r reads from an upstream root. The producers are the
// resources that supply the output. If the upstream root has no known resources, the producer is the node of that whole
// root. The result is empty if the upstream root is not selected, or is r itself.
func (r *loadedRoot) traceRemoteOutput(output roots.Output) provenance {
	upstream := r.builder.loadedRoots[output.Root]
	switch {
	case upstream == nil || upstream == r:
		return provenance{}
	case upstream.rootModule == nil || len(upstream.rootModule.declarations) == 0:
		rootNode := producer{nodeID: upstream.name, attribute: output.Name, kind: graph.EdgeRemoteState}
		return provenance{producers: []producer{rootNode}}
	}
	// Drop the output's depends_on producers and undeclared addresses, because they concern only the upstream root.
	origin := upstream.rootModule.traceOutput(output.Name).withoutEdgeKind(graph.EdgeDependsOn)
	origin.undeclaredAddresses = nil
	return origin.withEdgeKind(graph.EdgeRemoteState)
}

// traceModuleCompletion returns the nodes that a dependency on the whole module m must wait for. The candidates are the
// nodes of m and the producers of its arguments. A candidate is omitted if a node of m depends on it, because waiting
// for that node already implies waiting for the candidate.
func (m *moduleInstance) traceModuleCompletion() provenance {
	return m.getCachedProvenance(provenanceKey{category: "completion"}, func() (origin provenance) {
		var candidateIDs []string
		hasConsumer := map[string]bool{}
		for _, declaration := range m.listNodeDeclarations() {
			candidateIDs = append(candidateIDs, declaration.nodeID)
			for _, edge := range declaration.resolveEdges() {
				hasConsumer[edge.To] = true
			}
		}
		for _, variable := range m.Variables {
			for _, producer := range m.traceVariable(variable.Name()).withoutEdgeKind(graph.EdgeRemoteState).producers {
				candidateIDs = append(candidateIDs, producer.nodeID)
			}
		}
		for _, nodeID := range candidateIDs {
			if !hasConsumer[nodeID] {
				origin.producers = append(origin.producers, producer{nodeID: nodeID, kind: graph.EdgeDependsOn})
			}
		}
		return origin
	})
}

// traceCallDependencies returns the producers that every node of m depends on: the producers referenced in the count,
// for_each and depends_on arguments of the module calls that contain m.
func (m *moduleInstance) traceCallDependencies() provenance {
	if m.call == nil {
		return provenance{}
	}
	return m.getCachedProvenance(provenanceKey{category: "call"}, func() (origin provenance) {
		caller := m.call.owner
		origin.merge(caller.traceCallDependencies())
		origin.merge(caller.traceDependsOn(m.call.GetAttr("depends_on")))
		for _, loop := range m.call.GetLoops() {
			origin.merge(caller.traceExpression(loop.Collection, nil, nil).withEdgeKind(graph.EdgeDependsOn))
		}
		return provenance{producers: origin.producers}
	})
}

// traceDependsOn returns the provenance of addressList, a list of addresses such as the value of depends_on. Every
// producer in the result has [graph.EdgeDependsOn]. Producers in other roots are omitted.
func (m *moduleInstance) traceDependsOn(addressList hclread.Expr) provenance {
	if addressList.IsZero() {
		return provenance{}
	}
	var origin provenance
	addresses, _ := addressList.ListItems()
	for _, address := range addresses {
		// In JSON syntax the address is a quoted string, so unquote it and parse it as an expression.
		if len(address.ListReferences()) == 0 {
			unquoted, _ := hclread.ConvertToString(m.Scope.Evaluate(address))
			address = hclread.Expr{Source: unquoted}
		}
		origin.merge(m.traceExpression(address, nil, nil))
	}
	origin.mayBeSecret = false // No value is read.
	return origin.withoutEdgeKind(graph.EdgeRemoteState).withEdgeKind(graph.EdgeDependsOn)
}

// traceProvider returns the provenance of the arguments of the provider configuration name, such as "aws" or
// "aws.west". A module that has no such provider block, or only an empty one, inherits the configuration from its
// caller.
func (m *moduleInstance) traceProvider(name string) provenance {
	return m.getCachedProvenance(provenanceKey{"provider", name}, func() (origin provenance) {
		for _, block := range m.Providers {
			blockName := strings.TrimSuffix(block.Name()+"."+block.GetAttr("alias").ParseKeyword(), ".")
			if blockName == name && len(block.Attrs)+len(block.Blocks) > 0 {
				m.traceAttributes(block.Block, nil, nil, "", func(_ string, found provenance) { origin.merge(found) })
				return origin.withEdgeKind(graph.EdgeProvider)
			}
		}
		if m.call == nil {
			return provenance{}
		}
		return m.call.owner.traceProvider(cmp.Or(m.call.mapPassedProviders()[name], name))
	})
}
