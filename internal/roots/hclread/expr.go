package hclread

import (
	"hash/crc32"
	"strings"
	"sync/atomic"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// Expr is an expression in native syntax. The zero value represents an attribute that is not set.
type Expr struct {
	Source string
	Line   int
	// tree is set in the [FullTerraform] dialect and for subexpressions. Otherwise Source is parsed on demand.
	tree *syntaxTree
}

// IsZero reports whether the expression is absent.
func (e Expr) IsZero() bool { return e.Source == "" }

// ParseLiteral returns the content of a quoted string that has no escape, interpolation or directive.
// It returns false for any other expression.
func (e Expr) ParseLiteral() (string, bool) {
	content, hasOpeningQuote := strings.CutPrefix(e.Source, `"`)
	content, hasClosingQuote := strings.CutSuffix(content, `"`)
	if !hasOpeningQuote || !hasClosingQuote || strings.ContainsAny(content, `"\$%`) {
		return "", false
	}
	return content, true
}

// syntaxTree is a parsed expression with the references and calls that evaluating it needs. It is immutable.
type syntaxTree struct {
	source string
	// syntax is nil for an expression that is absent or cannot be parsed.
	syntax        hclsyntax.Expression
	references    []hcl.Traversal
	functionNames []string
	// constantValue is the value of an expression that has no references or calls.
	constantValue cty.Value
}

// newSyntaxTree wraps syntax, which may be nil, and collects its references and function names. If syntax is a
// constant, it also evaluates it.
func newSyntaxTree(syntax hclsyntax.Expression) *syntaxTree {
	tree := &syntaxTree{syntax: syntax, constantValue: cty.DynamicVal}
	if syntax == nil {
		return tree
	}
	tree.references = syntax.Variables()
	_ = hclsyntax.VisitAll(syntax, func(node hclsyntax.Node) hcl.Diagnostics {
		if call, isCall := node.(*hclsyntax.FunctionCallExpr); isCall {
			tree.functionNames = append(tree.functionNames, call.Name)
		}
		return nil
	})
	if tree.isConstant() {
		tree.constantValue = evaluateSyntax(syntax, nil)
	}
	return tree
}

func (t *syntaxTree) isConstant() bool { return len(t.references) == 0 && len(t.functionNames) == 0 }

// syntaxCache is a direct-mapped cache, indexed by a checksum of the source text. It avoids parsing the expressions of
// shared modules and includes again for every root.
var syntaxCache [1024]atomic.Pointer[syntaxTree]

// getSyntaxTree returns the parsed form of e. If e has no tree of its own, the tree comes from syntaxCache or from
// parsing e.Source. The result is never nil, but its syntax field is nil if e.Source cannot be parsed.
func (e Expr) getSyntaxTree() *syntaxTree {
	if e.tree != nil {
		return e.tree
	}
	// Append a newline, because the parser requires one after the closing marker of a heredoc.
	src := []byte(e.Source + "\n")
	slot := &syntaxCache[crc32.ChecksumIEEE(src)%uint32(len(syntaxCache))]
	if cached := slot.Load(); cached != nil && cached.source == e.Source {
		return cached
	}
	syntax, diagnostics := hclsyntax.ParseExpression(src, "", hcl.InitialPos)
	if diagnostics.HasErrors() {
		syntax = nil
	}
	tree := newSyntaxTree(syntax)
	tree.source = e.Source
	slot.Store(tree)
	return tree
}
