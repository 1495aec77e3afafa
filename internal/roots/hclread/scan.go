package hclread

import (
	"cmp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// FileCall is a call of a function that reads files.
type FileCall struct {
	Function string
	// Args has the first two arguments. The first is a path.
	Args [2]Expr
	// Loops are the enclosing loops whose variables the arguments use, outermost first.
	Loops  []Loop
	Usage  Usage
	Guards Guards
}

// isFileFunction reports whether the engine or Terragrunt function called name reads files.
func isFileFunction(name string) bool {
	switch name {
	case "file", "filebase64", "filebase64sha256", "filebase64sha512", "fileexists", "filemd5", "fileset",
		"filesha1", "filesha256", "filesha512", "templatefile",
		"read_terragrunt_config", "read_tfvars_file", "sops_decrypt_file",
		"mark_as_read", "mark_glob_as_read", "find_in_parent_folders":
		return true
	}
	return false
}

// builtInNamespace is an optional prefix of the engines' built-in functions.
const builtInNamespace = "core::"

func getFunctionName(call *hclsyntax.FunctionCallExpr) string {
	return strings.TrimPrefix(call.Name, builtInNamespace)
}

// scanner is an [hclsyntax.Walker] that adds file calls, path references and programs to file.
type scanner struct {
	*parser
	file *File
	// ancestors holds the nodes that enclose the current one, outermost first.
	ancestors []hclsyntax.Node
	// handledSpans holds the parts of the current attribute whose paths are already recorded or must be ignored.
	handledSpans []hcl.Range
}

// scanSyntax adds to file the file calls, path references and programs in node, sorted by position.
func (p *parser) scanSyntax(node hclsyntax.Node, file *File) {
	_ = hclsyntax.Walk(node, &scanner{parser: p, file: file}) // The scanner returns no diagnostics.
	// Sort the results to make them deterministic, because Walk visits attributes in map order.
	compareExprs := func(a, b Expr) int {
		return cmp.Or(cmp.Compare(a.Line, b.Line), strings.Compare(a.Source, b.Source))
	}
	compareReferences := func(a, b PathReference) int { return compareExprs(a.Path, b.Path) }
	slices.SortStableFunc(file.FileCalls, func(a, b FileCall) int { return compareExprs(a.Args[0], b.Args[0]) })
	slices.SortStableFunc(file.PathReferences, compareReferences)
	slices.SortStableFunc(file.PathArguments, compareReferences)
	slices.SortStableFunc(file.Programs, func(a, b Program) int { return cmp.Compare(a.Line, b.Line) })
}

// Enter implements [hclsyntax.Walker].
func (s *scanner) Enter(node hclsyntax.Node) hcl.Diagnostics {
	switch node := node.(type) {
	case *hclsyntax.Attribute:
		s.handledSpans = s.handledSpans[:0]
		if s.isExcludedAttribute(node) {
			s.handledSpans = append(s.handledSpans, node.SrcRange)
		} else {
			s.scanPathArgument(node)
		}
	case *hclsyntax.Block:
		s.scanProgramBlock(node)
	case *hclsyntax.FunctionCallExpr:
		s.scanPathExpr(node)
		s.scanProgramCall(node)
		s.scanFileCall(node)
	case *hclsyntax.TemplateExpr:
		s.scanTemplatePaths(node)
	case *hclsyntax.ScopeTraversalExpr:
		s.scanPathExpr(node)
	}
	s.ancestors = append(s.ancestors, node)
	return nil
}

// Exit implements [hclsyntax.Walker].
func (s *scanner) Exit(hclsyntax.Node) hcl.Diagnostics {
	s.ancestors = s.ancestors[:len(s.ancestors)-1]
	return nil
}

// scanFileCall records node if it calls a function that reads files.
func (s *scanner) scanFileCall(node *hclsyntax.FunctionCallExpr) {
	call := FileCall{Function: getFunctionName(node)}
	if !isFileFunction(call.Function) || len(node.Args) == 0 {
		return
	}
	for i := range min(len(node.Args), len(call.Args)) {
		call.Args[i] = s.extractExpr(node.Args[i].Range())
	}
	call.Loops = s.findLoops(node.Range(), call.Args[0].Source+" "+call.Args[1].Source)
	call.Guards = s.findGuards(node.Range())
	call.Usage = s.classifyFileCall(call, node.Range())
	s.file.FileCalls = append(s.file.FileCalls, call)
	s.handledSpans = append(s.handledSpans, node.Args[0].Range())
}

// findLoops returns the loops around span whose variables may occur in source, the text of an expression. The outermost
// loop is first.
func (s *scanner) findLoops(span hcl.Range, source string) []Loop {
	var loops []Loop
	isUsed := func(variable string) bool { return variable != "" && strings.Contains(source, variable) }
	for _, node := range slices.Backward(s.ancestors) {
		loop, collection := parseLoop(node)
		if collection == nil || collection.Range().Overlaps(span) {
			continue
		}
		if isUsed(loop.KeyVariable) || isUsed(loop.ValueVariable) || isUsed(loop.Iterator) {
			loop.Collection = s.extractExpr(collection.Range())
			// Search the collection's text too, because it may use the variables of an outer loop.
			source += " " + loop.Collection.Source
			loops = append(loops, loop)
		}
	}
	slices.Reverse(loops)
	return loops
}

// parseLoop returns the loop that node defines, with its Collection unset. collection is nil if node is not a loop.
func parseLoop(node hclsyntax.Node) (loop Loop, collection hclsyntax.Expression) {
	switch node := node.(type) {
	case *hclsyntax.ForExpr:
		return Loop{KeyVariable: node.KeyVar, ValueVariable: node.ValVar}, node.CollExpr
	case *hclsyntax.Block:
		attrs := node.Body.Attributes
		switch forEach := attrs["for_each"]; {
		case forEach != nil && attrs["iterator"] != nil:
			return Loop{Iterator: hcl.ExprAsKeyword(attrs["iterator"].Expr)}, forEach.Expr
		case forEach != nil && node.Type == "dynamic" && len(node.Labels) == 1:
			return Loop{Iterator: node.Labels[0]}, forEach.Expr
		case forEach != nil:
			return Loop{Iterator: "each"}, forEach.Expr
		case attrs["count"] != nil && len(node.Labels) > 0:
			return Loop{Iterator: "count"}, attrs["count"].Expr
		}
	}
	return Loop{}, nil
}

// findEnclosingBlock returns the innermost block around the current node, or nil.
func (s *scanner) findEnclosingBlock() *hclsyntax.Block {
	for _, node := range slices.Backward(s.ancestors) {
		if block, isBlock := node.(*hclsyntax.Block); isBlock {
			return block
		}
	}
	return nil
}

// getParentAttribute returns the attribute whose whole value is the current node, or nil.
func (s *scanner) getParentAttribute() *hclsyntax.Attribute {
	attr, _ := s.ancestors[len(s.ancestors)-1].(*hclsyntax.Attribute)
	return attr
}

// isExcludedAttribute reports whether the scanner must ignore the paths in attr. It ignores descriptions, the location
// of a state, and the location of other configuration, such as a module source, which is followed separately.
func (s *scanner) isExcludedAttribute(attr *hclsyntax.Attribute) bool {
	block := s.findEnclosingBlock()
	if block == nil {
		return false
	}
	switch block.Type {
	case "module", "terraform":
		return attr.Name == "source"
	case "variable", "output":
		return attr.Name == "description"
	case "backend", "include", "dependency", "dependencies", "remote_state":
		return true
	}
	return isStateDataSource(block.Type, block.Labels)
}
