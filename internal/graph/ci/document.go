package ci

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/internal/yamlin"
)

const maxFileSize = 2 << 20

// parseWorkflowFile parses data as YAML, and returns its last document, which must be a mapping. Earlier documents are
// ignored, because GitLab allows a header document that declares inputs. An empty file gives an empty mapping. The
// error is a [*yamlin.Error].
func parseWorkflowFile(data []byte) (*yamlin.Node, error) {
	if len(data) > maxFileSize {
		return nil, &yamlin.Error{Line: 1, Message: fmt.Sprintf("the workflow file is larger than %d MiB; split it",
			maxFileSize>>20)}
	}
	documents, err := yamlin.Parse(data, yamlin.WorkflowOptions)
	if err != nil {
		return nil, err
	}
	if len(documents) == 0 {
		return &yamlin.Node{Kind: yamlin.Mapping}, nil
	}
	document := documents[len(documents)-1]
	if !document.IsMapping() {
		return nil, &yamlin.Error{Line: 1, Message: fmt.Sprintf("the top level of the workflow file is invalid: "+
			"expected a mapping, found %s", document.Kind)}
	}
	return document, nil
}

// getText returns the scalar at path without surrounding whitespace, such as the final newline of a block scalar.
func getText(node *yamlin.Node, path ...string) string {
	return strings.TrimSpace(node.GetText(path...))
}

// getTexts returns the result of getText for each of nodes.
func getTexts(nodes []*yamlin.Node) []string {
	texts := make([]string, len(nodes))
	for i, node := range nodes {
		texts[i] = getText(node)
	}
	return texts
}

// listSortedKeys returns the keys of mapping, which may be nil.
func listSortedKeys(mapping *yamlin.Node) []string {
	if mapping == nil {
		return nil
	}
	return slices.Sorted(slices.Values(mapping.Keys))
}

// flattenList returns the non-null items of node, with nested lists flattened. Any other value, including a !reference,
// counts as a list of one item.
func flattenList(node *yamlin.Node) []*yamlin.Node {
	if node == nil || node.Kind == yamlin.Null {
		return nil
	}
	if node.Kind != yamlin.List || isReference(node) {
		return []*yamlin.Node{node}
	}
	var items []*yamlin.Node
	for _, item := range node.Items {
		items = append(items, flattenList(item)...)
	}
	return items
}

// isReference reports whether node is a GitLab !reference, whose items are a job name followed by a path of keys.
func isReference(node *yamlin.Node) bool {
	return node != nil && node.Tag == "!reference" && len(node.Items) > 0
}
