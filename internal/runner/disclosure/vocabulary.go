package disclosure

import (
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// Vocabulary is a set of words and strings that are known to be public for one root.
type Vocabulary map[string]bool

// publicAttributes are the attributes whose literal text is meant for readers, and is never marked sensitive.
var publicAttributes = []string{"error_message", "description", "source", "version", "required_version", "config_path"}

// addNames adds the names in syntax, which is a parsed configuration file or template, and the text of its
// [publicAttributes]. source is the text that syntax was parsed from.
func (v Vocabulary) addNames(syntax hclsyntax.Node, source []byte) {
	_ = hclsyntax.VisitAll(syntax, func(node hclsyntax.Node) hcl.Diagnostics {
		switch node := node.(type) {
		case *hclsyntax.Block:
			v.addWords(append([]string{node.Type}, node.Labels...)...)
		case *hclsyntax.Attribute:
			v.addAttribute(node.Name, node.Expr, source)
		case *hclsyntax.ObjectConsExpr:
			for _, item := range node.Items {
				v.addAttribute(hcl.ExprAsKeyword(item.KeyExpr), item.ValueExpr, source)
			}
		case *hclsyntax.FunctionCallExpr:
			v.addWords(node.Name)
		case *hclsyntax.ScopeTraversalExpr:
			v.addTraversal(node.Traversal)
		case *hclsyntax.RelativeTraversalExpr:
			v.addTraversal(node.Traversal)
		}
		return nil
	})
}

// addAttribute adds name and, if name is one of [publicAttributes], the words of value. source is the text of the file
// that contains value.
func (v Vocabulary) addAttribute(name string, value hclsyntax.Expression, source []byte) {
	v.addWords(name)
	if !slices.Contains(publicAttributes, name) {
		return
	}
	text := string(value.Range().SliceBytes(source))
	// Skip a module source that contains "@" or "?", because the user information or the query of a URL can hold a
	// credential.
	if name != "source" || !strings.ContainsAny(text, "@?") {
		v.addText(text)
		v.addWords(strings.Split(strings.Trim(text, `"`), "/")...)
	}
}

func (v Vocabulary) addTraversal(traversal hcl.Traversal) {
	for _, step := range traversal {
		switch step := step.(type) {
		case hcl.TraverseRoot:
			v.addWords(step.Name)
		case hcl.TraverseAttr:
			v.addWords(step.Name)
		}
	}
}

func (v Vocabulary) addWords(words ...string) {
	for _, word := range words {
		v[word] = true
	}
}

// addText adds each double-quoted string and each word in text, without the surrounding quotes and punctuation.
func (v Vocabulary) addText(text string) {
	for _, quoted := range quotedOrToken().FindAllString(text, -1) {
		v.addWords(strings.Trim(quoted, `"`))
	}
	for token := range strings.FieldsSeq(text) {
		v.addWords(strings.Trim(token, punctuation+`"\`))
	}
}

// WithText returns a copy of v that also has the words and quoted strings of text. text must be something that is
// published anyway.
func (v Vocabulary) WithText(text string) Vocabulary {
	extended := Vocabulary{}
	maps.Copy(extended, v)
	extended.addText(text)
	return extended
}
