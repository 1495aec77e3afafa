package declared

import (
	"cmp"
	"slices"

	"github.com/sluice-ci/sluice/internal/graph"
	"github.com/sluice-ci/sluice/internal/textutil"
)

// provenance describes where a value comes from.
type provenance struct {
	producers []producer
	// undeclaredAddresses holds the referenced addresses that no block declares.
	undeclaredAddresses []string
	// mayBeSecret means that part of the value is or may be sensitive.
	mayBeSecret bool
}

// producer is a node that a value depends on.
type producer struct {
	nodeID string
	// attribute is the node's attribute that is read, or "" for the whole node.
	attribute string
	kind      graph.EdgeKind
}

// iteratorSet maps the iterator name of each enclosing dynamic block to the provenance of its collection.
type iteratorSet map[string]provenance

func (p *provenance) merge(other provenance) {
	p.producers = append(p.producers, other.producers...)
	p.undeclaredAddresses = append(p.undeclaredAddresses, other.undeclaredAddresses...)
	p.mayBeSecret = p.mayBeSecret || other.mayBeSecret
}

// withEdgeKind returns a copy of p in which the edge kind of every producer is set to kind. Producers in another root
// keep [graph.EdgeRemoteState].
func (p provenance) withEdgeKind(kind graph.EdgeKind) provenance {
	p.producers = slices.Clone(p.producers)
	for i, producer := range p.producers {
		if producer.kind != graph.EdgeRemoteState {
			p.producers[i].kind = kind
		}
	}
	return p
}

// withoutEdgeKind returns a copy of p without the producers of kind.
func (p provenance) withoutEdgeKind(kind graph.EdgeKind) provenance {
	hasKind := func(producer producer) bool { return producer.kind == kind }
	p.producers = slices.DeleteFunc(slices.Clone(p.producers), hasKind)
	return p
}

// newPlaceholder returns the attribute value that is shown instead of an unknown or secret value with provenance p.
// That is a [graph.Ref] to the nodes that supply the value or, if there are none, a [graph.Withheld]. A depends_on
// producer is not included, because it supplies no value.
func (p provenance) newPlaceholder() any {
	var nodeIDs []string
	for _, producer := range p.producers {
		if producer.kind != graph.EdgeDependsOn {
			nodeIDs = append(nodeIDs, producer.nodeID)
		}
	}
	switch {
	case len(nodeIDs) > 0:
		return &graph.Ref{Nodes: textutil.SortUnique(nodeIDs)}
	case p.mayBeSecret:
		return graph.WithheldSensitive
	}
	return graph.WithheldUnknown
}

// provenanceKey identifies a cached provenance in a module instance, such as {"var", "region"}.
type provenanceKey struct{ category, name string }

// getCachedProvenance returns the provenance that is cached in m under key. If there is none, it calls compute, removes
// the duplicates from the result, and caches that. If compute recursively requests the same key, as in a cycle of local
// values, that request gets an empty provenance.
func (m *moduleInstance) getCachedProvenance(key provenanceKey, compute func() provenance) provenance {
	if cached, exists := m.provenanceCache[key]; exists {
		return cached
	}
	m.provenanceCache[key] = provenance{}
	computed := compute()
	slices.SortFunc(computed.producers, func(left, right producer) int {
		return cmp.Or(
			cmp.Compare(left.nodeID, right.nodeID),
			cmp.Compare(left.attribute, right.attribute),
			cmp.Compare(left.kind, right.kind),
		)
	})
	// Clip the slices, so that a caller's append copies them instead of writing to the cached arrays.
	computed.producers = slices.Clip(slices.Compact(computed.producers))
	computed.undeclaredAddresses = slices.Clip(textutil.SortUnique(computed.undeclaredAddresses))
	m.provenanceCache[key] = computed
	return computed
}
