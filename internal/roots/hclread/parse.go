package hclread

import (
	"bytes"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/sluice-ci/sluice/internal/textutil"
)

// ParseFile parses src, a file in dialect, and returns its outline. src is in native syntax unless isJSON is set. The
// result is never nil; a syntax error is stored in [File.Err].
func ParseFile(src []byte, dialect Dialect, isJSON bool) *File {
	// Strip a UTF-8 byte-order mark, as the engines do. The suffix check leaves UTF-16 text unconverted, because the
	// engines reject UTF-16.
	if decoded, err := textutil.DecodeText(src); err == nil && bytes.HasSuffix(src, decoded) {
		src = decoded
	}
	if dialect == Template {
		return parseTemplate(src)
	}
	p := parser{src: src, dialect: dialect}
	if dialect == FullTerraform {
		p.dialect = Terraform
		p.keepsSyntax = true
	}
	if isJSON {
		var err *Error
		p.src, p.originalLines, err = translateJSON(src, p.dialect)
		if err != nil {
			return &File{Err: err}
		}
	}
	return p.parseConfig()
}

// parser builds the outline of one file.
type parser struct {
	src     []byte
	dialect Dialect
	// keepsSyntax is set for [FullTerraform].
	keepsSyntax bool
	// originalLines holds, for each line of src, its line in the JSON file. It is nil for native syntax.
	originalLines []int
}

// parseConfig parses p.src as blocks and attributes, and returns the file's outline.
func (p *parser) parseConfig() *File {
	file := &File{Err: checkNesting(p.src, hclsyntax.LexConfig)}
	if file.Err == nil {
		parsed, diagnostics := hclsyntax.ParseConfig(p.src, "", hcl.InitialPos)
		body := parsed.Body.(*hclsyntax.Body)
		file.Block = p.buildOutline(body, nil)
		file.Err = findFirstError(diagnostics)
		if file.Err == nil && p.dialect != VarFile {
			p.scanSyntax(body, file)
			file.Providers = p.appendProviders(nil, body)
		}
	}
	if file.Err != nil {
		file.Err.Line = p.getOriginalLine(file.Err.Line)
	}
	return file
}

// parseTemplate parses src as a template file, and returns an outline with the function calls that read files.
func parseTemplate(src []byte) *File {
	// Skip parsing if src does not contain "file", because every function that can read files in a template has "file"
	// in its name.
	if !bytes.Contains(src, []byte("file")) {
		return &File{}
	}
	if err := checkNesting(src, hclsyntax.LexTemplate); err != nil {
		return &File{Err: err}
	}
	template, diagnostics := hclsyntax.ParseTemplate(src, "", hcl.InitialPos)
	file := &File{Err: findFirstError(diagnostics)}
	if file.Err == nil {
		p := parser{src: src, dialect: Template}
		p.scanSyntax(template, file)
	}
	return file
}

func findFirstError(diagnostics hcl.Diagnostics) *Error {
	for _, diagnostic := range diagnostics {
		if diagnostic.Severity != hcl.DiagError {
			continue
		}
		err := &Error{Line: 1, Message: diagnostic.Summary}
		if diagnostic.Subject != nil {
			err.Line = diagnostic.Subject.Start.Line
		}
		return err
	}
	return nil
}

// getOriginalLine converts a line of p.src to a line of the file, which differs if the file is JSON.
func (p *parser) getOriginalLine(line int) int {
	if p.originalLines == nil {
		return line
	}
	return p.originalLines[min(line, len(p.originalLines))-1]
}

// extractExpr returns the source text in span as an expression.
func (p *parser) extractExpr(span hcl.Range) Expr {
	return Expr{Source: string(bytes.TrimSpace(span.SliceBytes(p.src))), Line: p.getOriginalLine(span.Start.Line)}
}

// extractValue returns the expression after the equals sign of attr.
func (p *parser) extractValue(attr *hclsyntax.Attribute) Expr {
	value := p.extractExpr(hcl.Range{Start: attr.EqualsRange.End, End: attr.SrcRange.End})
	if p.keepsSyntax {
		value.tree = newSyntaxTree(attr.Expr)
	}
	return value
}

// buildOutline returns the outline of block, whose body is body. For the top level of a file, block is nil. In the
// [Terraform] dialect, it omits the contents of provider blocks and the blocks that [isOutlineBlock] rejects.
func (p *parser) buildOutline(body *hclsyntax.Body, block *hclsyntax.Block) Block {
	var outline Block
	if block != nil {
		outline = Block{Type: block.Type, Labels: block.Labels, Line: p.getOriginalLine(block.TypeRange.Start.Line)}
	}
	keepsAllBlocks := p.keepsSyntax || p.dialect != Terraform
	if body == nil || !keepsAllBlocks && outline.Type == "provider" {
		return outline
	}
	for name, attr := range body.Attributes {
		if name != "description" || outline.Type != "variable" {
			outline.Attrs = append(outline.Attrs, Attr{Name: name, Expr: p.extractValue(attr)})
		}
	}
	slices.SortFunc(outline.Attrs, func(a, b Attr) int { return strings.Compare(a.Name, b.Name) })
	for _, nested := range body.Blocks {
		if keepsAllBlocks || isOutlineBlock(nested) {
			outline.Blocks = append(outline.Blocks, p.buildOutline(nested.Body, nested))
		}
	}
	return outline
}

// isOutlineBlock reports whether an outline in the [Terraform] dialect includes block, at any depth.
func isOutlineBlock(block *hclsyntax.Block) bool {
	switch block.Type {
	case "terraform", "backend", "cloud", "live", "workspaces", "endpoints",
		"provider", "variable", "locals", "module", "check":
		return true
	}
	return isStateDataSource(block.Type, block.Labels)
}
