package hclread

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// scanPathArgument records attr if its name indicates that a provider or a module may open its value as a path.
func (s *scanner) scanPathArgument(attr *hclsyntax.Attribute) {
	if s.dialect != Terraform || !isPathArgumentName(attr.Name) || s.classifyPathReference() == PlanIndependent {
		return
	}
	var blocks []*hclsyntax.Block
	for _, node := range s.ancestors {
		if block, isBlock := node.(*hclsyntax.Block); isBlock {
			blocks = append(blocks, block)
		}
	}
	usage := classifyPathArgument(blocks, attr.Name)
	text, isLiteral := getLiteralString(attr.Expr)
	// Treat a literal that starts with a slash or contains a colon as a remote name, because it is far more often a
	// URL, a URL's path or a name in an API than a local file.
	isRemoteName := isLiteral && (strings.HasPrefix(text, "/") || strings.Contains(text, ":"))
	if usage == PlanIndependent || usage == Passed && isRemoteName {
		return
	}
	argument := PathReference{Path: s.extractValue(attr), Usage: usage, Guards: s.findGuards(attr.SrcRange)}
	argument.Loops = s.findLoops(attr.SrcRange, argument.Path.Source)
	argument.IsOpenedAtPlan = len(blocks) == 1 && isOpenedAtPlan(blocks[0], attr.Name)
	if usage == Required && len(argument.Guards) > 0 {
		argument.Usage = Optional
	}
	s.file.PathArguments = append(s.file.PathArguments, argument)
}

// isOpenedAtPlan reports whether the provider of block is known to open the argument called name as a local path during
// the plan. That is true for a Helm chart without a repository, and for a kubectl glob of manifests.
func isOpenedAtPlan(block *hclsyntax.Block, name string) bool {
	if block.Type == "module" {
		return false
	}
	provider := GetImpliedProvider(block.Labels[0])
	isLocalChart := provider == "helm" && name == "chart" && block.Body.Attributes["repository"] == nil
	return isLocalChart || provider == "kubectl" && name == "pattern"
}

// isPathArgumentName reports whether the part of name after its last underscore indicates a path.
func isPathArgumentName(name string) bool {
	switch name[strings.LastIndexByte(name, '_')+1:] {
	case "path", "paths", "file", "files", "filename", "filepath", "dir", "directory", "folder",
		"source", "chart", "context", "dockerfile":
		return true
	}
	return name == "pattern"
}

// classifyPathArgument returns how a plan depends on the path in the argument called name. blocks holds the blocks that
// enclose the argument, outermost first.
func classifyPathArgument(blocks []*hclsyntax.Block, name string) Usage {
	if len(blocks) == 0 || len(blocks[0].Labels) == 0 {
		return PlanIndependent
	}
	blockType, resourceType := blocks[0].Type, blocks[0].Labels[0]
	isNested := len(blocks) > 1
	isLocalFile := resourceType == "local_file" || resourceType == "local_sensitive_file"
	namePrefix, _, _ := strings.Cut(name, "_")
	switch {
	case !slices.Contains([]string{"resource", "data", "ephemeral", "module"}, blockType):
		return PlanIndependent
	// In a nested block, filename names an entry of an archive or a MIME document, not a file on disk.
	case name == "filename" && isNested:
		return PlanIndependent
	case slices.Contains([]string{"output", "destination", "artifacts", "cache", "log"}, namePrefix),
		name == "filename" && blockType == "resource" && isLocalFile:
		return Written
	case blockType == "module" || isNested:
		return Passed
	case name == "source_dir", name == "source_file", name == "filename" && isLocalFile:
		return Required
	case name == "pattern" && !strings.HasPrefix(resourceType, "kubectl_"):
		return PlanIndependent
	}
	return Passed
}

// refersToPathArgument reports whether tree is a reference to another block's path argument, such as
// data.archive_file.code.output_path. The file is recorded for that block, so the reference adds no read.
func refersToPathArgument(tree *syntaxTree) bool {
	var traversal hcl.Traversal
	switch expr := tree.syntax.(type) {
	case *hclsyntax.ScopeTraversalExpr:
		traversal = expr.Traversal
	case *hclsyntax.RelativeTraversalExpr:
		traversal = expr.Traversal
	}
	if len(traversal) == 0 || len(tree.references) == 0 {
		return false
	}
	resourceType, secondName := splitReference(tree.references[0])
	if resourceType == "data" {
		resourceType = secondName
	}
	attribute, _ := traversal[len(traversal)-1].(hcl.TraverseAttr)
	switch resourceType {
	case "archive_file":
		return attribute.Name == "output_path" || attribute.Name == "source_file"
	case "local_file", "local_sensitive_file":
		return attribute.Name == "filename"
	}
	return false
}
