package engine

import (
	"os"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"
	"github.com/zclconf/go-cty/cty"

	"github.com/sluice-ci/sluice/internal/roots/hclread"
)

// parseHCLFile parses the file at path as JSON or as native syntax, according to its extension.
func parseHCLFile(path string) (*hcl.File, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var file *hcl.File
	var diagnostics hcl.Diagnostics
	if hclread.IsJSONFile(path) {
		file, diagnostics = hcljson.Parse(data, path)
	} else {
		file, diagnostics = hclsyntax.ParseConfig(data, path, hcl.InitialPos)
	}
	if diagnostics.HasErrors() {
		return nil, diagnostics
	}
	return file, nil
}

// parseBodyOrEmpty returns the body of the file at path, or an empty body if it cannot be read or parsed.
func parseBodyOrEmpty(path string) hcl.Body {
	file, err := parseHCLFile(path)
	if err != nil {
		return hcl.EmptyBody()
	}
	return file.Body
}

// findBlocks returns the blocks in body that have blockType and one label for each of labelNames.
func findBlocks(body hcl.Body, blockType string, labelNames ...string) hcl.Blocks {
	schema := &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{{Type: blockType, LabelNames: labelNames}}}
	content, _, _ := body.PartialContent(schema)
	return content.Blocks
}

// findAttribute returns the expression of the named attribute, or nil if body has none.
func findAttribute(body hcl.Body, name string) hcl.Expression {
	content, _, _ := body.PartialContent(&hcl.BodySchema{Attributes: []hcl.AttributeSchema{{Name: name}}})
	if attribute := content.Attributes[name]; attribute != nil {
		return attribute.Expr
	}
	return nil
}

// isComputed reports whether expression, which may be nil, refers to a variable.
func isComputed(expression hcl.Expression) bool {
	return expression != nil && len(expression.Variables()) > 0
}

// evaluateLiteral returns the value of a constant string, or "" for any other expression and for nil.
func evaluateLiteral(expression hcl.Expression) string {
	if expression == nil || isComputed(expression) {
		return ""
	}
	value, diagnostics := expression.Value(nil)
	if diagnostics.HasErrors() || value.IsNull() || value.Type() != cty.String {
		return ""
	}
	return value.AsString()
}
