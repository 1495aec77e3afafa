// Package yamlin parses YAML into a tree of [Node] values, with aliases and merge keys resolved.
//
// Every node has its line number, and every scalar has its source text, so 1.10 does not become 1.1. [Options] bounds
// the time and memory that a document can cost, including the cost of walking the returned tree.
package yamlin

import (
	"errors"
	"fmt"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"

	"github.com/sluice-ci/sluice/internal/textutil"
)

// Options sets the limits and the strictness of [Parse].
type Options struct {
	// MaxDepth is the maximum nesting depth of mappings and lists.
	MaxDepth int
	// MaxValues is the maximum number of values in a document, with every alias expanded.
	MaxValues int
	// Strict rejects duplicate keys, tags, explicit "?" keys, and a merge key whose value is a scalar.
	Strict bool
}

// WorkflowOptions is for CI workflow files, which may use tags and duplicate keys.
var WorkflowOptions = Options{MaxDepth: 100, MaxValues: 1_000_000}

// Error is a syntax error or an exceeded limit.
type Error struct {
	// Line starts at 1.
	Line    int
	Message string
}

// Error returns "LINE: MESSAGE", so that a caller can prefix it with "FILE:".
func (e *Error) Error() string { return fmt.Sprintf("%d: %s", e.Line, e.Message) }

// Parse returns the top-level node of each document in data, omitting empty and null documents.
// data may have a byte-order mark and CRLF line endings. The error is an [*Error].
func Parse(data []byte, options Options) ([]*Node, error) {
	text, err := textutil.DecodeText(data)
	if err != nil {
		return nil, &Error{Line: 1, Message: err.Error() + "; save the file as UTF-8"}
	}
	// Convert CRLF to LF, because the lexer counts some CRLF sequences as two lines. The values do not change, because
	// YAML treats every line break as LF.
	tokens := lexer.Tokenize(strings.ReplaceAll(string(text), "\r\n", "\n"))
	if err := checkTokenLimits(tokens, options.MaxDepth); err != nil {
		return nil, err
	}
	var parserOptions []parser.Option
	if !options.Strict {
		parserOptions = append(parserOptions, parser.AllowDuplicateMapKey())
	}
	file, err := parser.Parse(tokens, 0, parserOptions...)
	if err != nil {
		return nil, newSyntaxError(err, tokens)
	}
	return resolveDocuments(file, options)
}

// ToJSON converts a YAML document to JSON. It returns an error if the document is nested more than 100 levels deep, or
// expands to more than 250,000 values.
func ToJSON(document string) ([]byte, error) {
	// Parse the document first only to enforce the limits, because yaml.YAMLToJSON has none.
	if _, err := Parse([]byte(document), Options{MaxDepth: 100, MaxValues: 250_000}); err != nil {
		return nil, err
	}
	return yaml.YAMLToJSON([]byte(document))
}

const quoteHint = "put quotes around text that starts with *"

// newSyntaxError converts parserErr to an [*Error] with a line number. It appends a hint if the tokens of that line
// show a common mistake.
func newSyntaxError(parserErr error, tokens token.Tokens) *Error {
	positioned, ok := errors.AsType[yaml.Error](parserErr)
	if !ok {
		return &Error{Line: 1, Message: parserErr.Error()}
	}
	syntaxErr := &Error{Line: positioned.GetToken().Position.Line, Message: positioned.GetMessage()}
	if hint := findSyntaxHint(tokens, syntaxErr.Line); hint != "" {
		syntaxErr.Message += "; " + hint
	}
	return syntaxErr
}

// findSyntaxHint searches the tokens on line for a common cause of syntax errors, and returns a hint on how to fix it.
// It returns "" if there is none.
func findSyntaxHint(tokens token.Tokens, line int) string {
	for _, current := range tokens {
		switch {
		case current.Position.Line != line:
		case current.Type == token.AliasType:
			return quoteHint
		case strings.Contains(current.Origin, "\t"):
			return "indent with spaces, not tabs"
		case strings.Contains(current.Origin, "\u00a0"):
			return "the line contains a no-break space (U+00A0); replace it with an ordinary space"
		}
	}
	return ""
}
