package hclread

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/json"
)

// getNestedBlockTypes returns the block types that may appear in a block of parentType, each with its number of labels.
// parentType is "" for the top level of a file. The translator needs this schema because JSON syntax does not
// distinguish blocks from attributes.
func getNestedBlockTypes(dialect Dialect, parentType string) map[string]int {
	switch {
	case dialect == Terraform && parentType == "":
		return map[string]int{
			"terraform": 0, "provider": 1, "variable": 1, "locals": 0, "module": 1,
			"output": 1, "resource": 2, "data": 2, "ephemeral": 2, "check": 1,
		}
	case dialect == Terraform && parentType == "terraform":
		return map[string]int{"backend": 1, "cloud": 0, "live": 0}
	case dialect == Terraform && (parentType == "resource" || parentType == "provisioner"):
		return map[string]int{"provisioner": 1, "connection": 0}
	case dialect == Terraform && parentType == "live":
		return map[string]int{"policy": 0}
	case dialect == Terragrunt && parentType == "":
		return map[string]int{
			"terraform": 0, "locals": 0, "include": 0, "dependency": 1, "dependencies": 0,
			"remote_state": 0, "generate": 1, "exclude": 0, "feature": 1,
		}
	case dialect == Terragrunt && parentType == "terraform":
		return map[string]int{"extra_arguments": 1, "before_hook": 1, "after_hook": 1, "error_hook": 1}
	}
	return nil
}

// translator rewrites JSON in native syntax, so that the rest of the package handles only one syntax.
type translator struct {
	src     []byte
	dialect Dialect
	output  bytes.Buffer
	// originalLines holds, for each line of output, the line of src that it was translated from.
	originalLines []int
	err           *Error
}

// translateJSON returns src in native syntax and, for each line of the result, its line in src.
func translateJSON(src []byte, dialect Dialect) (native []byte, originalLines []int, err *Error) {
	if err := checkJSONNesting(src); err != nil {
		return nil, nil, err
	}
	file, diagnostics := json.Parse(src, "")
	if err := findFirstError(diagnostics); err != nil {
		return nil, nil, err
	}
	t := &translator{src: src, dialect: dialect}
	t.writeBody(file.Body, "")
	t.writeLine(1, "")
	return t.output.Bytes(), t.originalLines, t.err
}

// writeLine appends text, which may have several lines, and a newline to the output.
func (t *translator) writeLine(originalLine int, text string) {
	t.output.WriteString(text + "\n")
	for range strings.Count(text, "\n") + 1 {
		t.originalLines = append(t.originalLines, originalLine)
	}
}

// writeBody translates the body of a block of type blockType, which is "" for the top level of the file.
func (t *translator) writeBody(body hcl.Body, blockType string) {
	attrs, blocks := t.splitBody(body, blockType)
	isLiteral := t.dialect == VarFile || blockType == "variable"
	for _, name := range slices.Sorted(maps.Keys(attrs)) {
		if hclsyntax.ValidIdentifier(name) {
			t.writeLine(attrs[name].Range.Start.Line, name+" = "+t.translateExpr(attrs[name].Expr, isLiteral))
		}
	}
	for _, block := range blocks {
		header := []string{block.Type}
		for _, label := range block.Labels {
			header = append(header, quoteLiteral(label))
		}
		t.writeLine(block.DefRange.Start.Line, strings.Join(header, " ")+" {")
		t.writeBody(block.Body, block.Type)
		t.writeLine(block.DefRange.Start.Line, "}")
	}
}

// splitBody returns the attributes and the nested blocks of body, the JSON body of a block of type blockType. It
// records the first schema error in t.err.
func (t *translator) splitBody(body hcl.Body, blockType string) (hcl.Attributes, hcl.Blocks) {
	var schema hcl.BodySchema
	for nestedType, labelCount := range getNestedBlockTypes(t.dialect, blockType) {
		if nestedType == "include" && hasLabeledInclude(body) {
			labelCount = 1
		}
		header := hcl.BlockHeaderSchema{Type: nestedType, LabelNames: make([]string, labelCount)}
		schema.Blocks = append(schema.Blocks, header)
	}
	content, remainder, diagnostics := body.PartialContent(&schema)
	t.err = cmp.Or(t.err, findFirstError(diagnostics))
	attrs, diagnostics := remainder.JustAttributes()
	// Convert each repeated key from an attribute to blocks. An attribute cannot be repeated, so such a key must be a
	// block type that is missing from schema.
	for _, key := range t.listRepeatedKeys(diagnostics) {
		repeated, _, blockDiagnostics := remainder.PartialContent(newBlockSchema(key))
		if !blockDiagnostics.HasErrors() && t.dialect != VarFile {
			delete(attrs, key)
			content.Blocks = append(content.Blocks, repeated.Blocks...)
		}
	}
	return attrs, content.Blocks
}

// newBlockSchema returns a schema that selects the blocks of blockType, with no labels.
func newBlockSchema(blockType string) *hcl.BodySchema {
	return &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{{Type: blockType}}}
}

// listRepeatedKeys returns the JSON keys that occur more than once in one object, each listed once. diagnostics must
// come from [hcl.Body.JustAttributes], which reports an error at each repetition.
func (t *translator) listRepeatedKeys(diagnostics hcl.Diagnostics) []string {
	var keys []string
	for _, diagnostic := range diagnostics {
		if diagnostic.Subject == nil {
			continue
		}
		key, err := strconv.Unquote(string(diagnostic.Subject.SliceBytes(t.src)))
		if err == nil && hclsyntax.ValidIdentifier(key) && !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	return keys
}

// hasLabeledInclude reports whether the JSON body has a Terragrunt include block with a label. An unlabeled block has
// the key "path" at the depth where a labeled block has its label.
func hasLabeledInclude(body hcl.Body) bool {
	content, _, _ := body.PartialContent(newBlockSchema("include"))
	return slices.ContainsFunc(content.Blocks, func(block *hcl.Block) bool {
		attrs, _ := block.Body.JustAttributes()
		return attrs["path"] == nil
	})
}

// translateExpr returns the JSON expression expr in native syntax. Strings in expr are translated as templates or, if
// isLiteral is set, as literal text.
func (t *translator) translateExpr(expr hcl.Expression, isLiteral bool) string {
	var items []string
	switch source := expr.Range().SliceBytes(t.src); source[0] {
	case '{':
		pairs, _ := hcl.ExprMap(expr)
		for _, pair := range pairs {
			items = append(items, t.translateExpr(pair.Key, isLiteral)+" = "+t.translateExpr(pair.Value, isLiteral))
		}
		return "{" + strings.Join(items, ", ") + "}"
	case '[':
		elements, _ := hcl.ExprList(expr)
		for _, element := range elements {
			items = append(items, t.translateExpr(element, isLiteral))
		}
		return "[" + strings.Join(items, ", ") + "]"
	case '"':
		value, _ := expr.Value(nil)
		if isLiteral {
			return quoteLiteral(value.AsString())
		}
		return quoteTemplate(value.AsString())
	default:
		return string(source)
	}
}

var (
	// stringEscaper escapes the characters that a quoted string cannot contain.
	stringEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`)
	// templateEscaper escapes the sequences that start an interpolation or a directive.
	templateEscaper = strings.NewReplacer("${", "$${", "%{", "%%{")
)

// escapeLiteral returns the content of a quoted string that evaluates to text.
func escapeLiteral(text string) string { return templateEscaper.Replace(stringEscaper.Replace(text)) }

func quoteLiteral(text string) string { return `"` + escapeLiteral(text) + `"` }

// quoteTemplate quotes template. It escapes the literal parts, and leaves interpolations and directives unchanged.
func quoteTemplate(template string) string {
	tokens, _ := hclsyntax.LexTemplate([]byte(template), "", hcl.InitialPos)
	var escaped strings.Builder
	offset := 0
	for _, token := range tokens {
		if token.Type == hclsyntax.TokenStringLit {
			escaped.WriteString(template[offset:token.Range.Start.Byte])
			escaped.WriteString(stringEscaper.Replace(string(token.Bytes)))
			offset = token.Range.End.Byte
		}
	}
	return `"` + escaped.String() + template[offset:] + `"`
}
