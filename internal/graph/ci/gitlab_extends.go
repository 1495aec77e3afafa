package ci

import (
	"maps"
	"slices"

	"github.com/sluice-ci/sluice/internal/yamlin"
)

// maxReferenceDepth is GitLab's limit on nested !reference tags.
const maxReferenceDepth = 10

// getSetting returns the value of key in the job jobName, with extends and a top-level !reference resolved.
func (p *gitLabPipeline) getSetting(jobName, key string) *yamlin.Node {
	return p.resolveReference(p.resolveExtends(jobName).Get(key))
}

// listParents returns the names under the extends key of the named job or template.
func (p *gitLabPipeline) listParents(name string) []string {
	return getTexts(flattenList(p.config.Get(name, "extends")))
}

// resolveExtends returns the definition of the named job or template, merged over the definitions that it extends (its
// parents). A later parent overrides an earlier one.
func (p *gitLabPipeline) resolveExtends(name string) *yamlin.Node {
	if job, isResolved := p.resolvedJobs[name]; isResolved {
		return job
	}
	p.resolvedJobs[name] = nil // This entry stops the recursion if extends has a cycle.
	var inherited *yamlin.Node
	for _, parentName := range p.listParents(name) {
		if parent := p.resolveExtends(parentName); parent != nil {
			inherited = mergeNodes(inherited, parent)
		}
	}
	p.resolvedJobs[name] = mergeNodes(inherited, p.config.Get(name))
	return p.resolvedJobs[name]
}

// mergeNodes merges override into a copy of base, recursively, if both are mappings. Otherwise it returns override.
func mergeNodes(base, override *yamlin.Node) *yamlin.Node {
	if !base.IsMapping() || !override.IsMapping() {
		return override
	}
	merged := &yamlin.Node{Kind: yamlin.Mapping, Keys: slices.Clone(base.Keys), Fields: maps.Clone(base.Fields)}
	for _, key := range override.Keys {
		merged.SetField(key, yamlin.Field{Value: mergeNodes(base.Get(key), override.Get(key))})
	}
	return merged
}

// getReferenceTarget returns the value that a !reference names, or nil.
func (p *gitLabPipeline) getReferenceTarget(reference *yamlin.Node) *yamlin.Node {
	path := getTexts(reference.Items)
	return p.resolveExtends(path[0]).Get(path[1:]...)
}

// resolveReference returns the value that node refers to, following a chain of !reference tags. If node is not a
// !reference, it returns node. It returns nil for a missing target or a cycle.
func (p *gitLabPipeline) resolveReference(node *yamlin.Node) *yamlin.Node {
	for range maxReferenceDepth {
		if !isReference(node) {
			return node
		}
		node = p.getReferenceTarget(node)
	}
	return nil
}

// expandList returns the items of node, as [flattenList] does, with each !reference replaced by the items of its
// target. It expands each reference only once, so that a cycle terminates.
func (p *gitLabPipeline) expandList(node *yamlin.Node) []*yamlin.Node {
	var items []*yamlin.Node
	isExpanded := map[*yamlin.Node]bool{}
	for queue := flattenList(node); len(queue) > 0; queue = queue[1:] {
		switch item := queue[0]; {
		case !isReference(item):
			items = append(items, item)
		case !isExpanded[item]:
			isExpanded[item] = true
			queue = append(queue, flattenList(p.resolveReference(item))...)
		}
	}
	return items
}

// visitReferences calls visit for each !reference in node, at any depth.
func visitReferences(node *yamlin.Node, visit func(reference *yamlin.Node)) {
	switch {
	case node == nil:
	case isReference(node):
		visit(node)
	default:
		for _, item := range node.Items {
			visitReferences(item, visit)
		}
		for _, key := range node.Keys {
			visitReferences(node.Get(key), visit)
		}
	}
}
