package graph

import (
	"slices"
	"strings"
)

// clusterScopedTypes lists the Kubernetes types that have no namespace, other than those that [isClusterScoped]
// recognizes by a prefix or a suffix. The names are in lower case, without underscores or a version.
var clusterScopedTypes = []string{
	"namespace", "allnamespaces", "node", "nodes", "nodetaint", "persistentvolume", "customresourcedefinition",
	"apiservice", "csidriver", "certificatesigningrequest", "podsecuritypolicy",
}

// IsKubernetesKind reports whether a node of this kind is a Kubernetes or Helm resource, and so may have a namespace.
func IsKubernetesKind(kind string) bool {
	resourceType := strings.TrimPrefix(kind, DataPrefix)
	return resourceType == "helm_release" || strings.HasPrefix(resourceType, "kubernetes_")
}

// FillNamespaces sets the Namespace field of each Kubernetes node in which it is empty. The value comes from the node's
// attributes. If they specify no namespace, it is defaultNamespace, unless the resource is cluster-scoped.
func (g *Graph) FillNamespaces(defaultNamespace string) {
	for i := range g.Nodes {
		node := &g.Nodes[i]
		if IsKubernetesKind(node.Kind) && node.Namespace == "" {
			node.Namespace = resolveNamespace(node, defaultNamespace)
		}
	}
}

// resolveNamespace returns the Kubernetes namespace in the attributes of node. If they specify none, it returns
// defaultNamespace, or "" for a cluster-scoped resource. It also returns "" if the namespace is withheld or is a [Ref].
func resolveNamespace(node *Node, defaultNamespace string) string {
	var value any
	objectType := strings.TrimPrefix(node.Kind, DataPrefix)
	switch objectType {
	case "helm_release":
		value = node.Attrs.lookupPath("namespace")
	case "kubernetes_manifest":
		objectType, _ = node.Attrs.lookupPath("manifest", "kind").(string)
		value = node.Attrs.lookupPath("manifest", "metadata", "namespace")
	default:
		value = node.Attrs.lookupPath("metadata", "namespace")
	}
	if (value == nil || value == "") && !isClusterScoped(objectType) {
		return defaultNamespace
	}
	namespace, _ := value.(string)
	return namespace
}

// isClusterScoped reports whether objectType has no namespace. objectType is a Terraform resource type, such as
// kubernetes_cluster_role_v1, or the kind of a manifest, such as ClusterRole.
func isClusterScoped(objectType string) bool {
	name := strings.TrimPrefix(strings.ToLower(objectType), "kubernetes_")
	name, _, _ = strings.Cut(strings.ReplaceAll(name, "_", ""), "v1")
	return strings.HasPrefix(name, "cluster") ||
		strings.HasSuffix(name, "class") ||
		strings.HasSuffix(name, "webhookconfiguration") ||
		slices.Contains(clusterScopedTypes, name)
}
