package hclread

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// MaxNesting is the greatest number of brackets and operators around any part of an expression. The limit is needed
// because HCL's parser is recursive, and a Go program cannot recover from a stack overflow.
const MaxNesting = 1000

type lexer func(src []byte, filename string, start hcl.Pos) (hclsyntax.Tokens, hcl.Diagnostics)

// checkNesting returns an error if src is nested more deeply than [MaxNesting].
func checkNesting(src []byte, lex lexer) *Error {
	if !mayNestTooDeeply(src) {
		return nil
	}
	tokens, _ := lex(src, "", hcl.InitialPos)
	depth, directiveDepth := 0, 0
	// outerDepths holds the depth outside each open bracket.
	var outerDepths []int
	for i, token := range tokens {
		switch token.Type {
		case hclsyntax.TokenOBrace, hclsyntax.TokenOBrack, hclsyntax.TokenOParen,
			hclsyntax.TokenTemplateInterp, hclsyntax.TokenTemplateControl:
			outerDepths = append(outerDepths, depth)
			depth++
		case hclsyntax.TokenCBrace, hclsyntax.TokenCBrack, hclsyntax.TokenCParen, hclsyntax.TokenTemplateSeqEnd:
			if last := len(outerDepths) - 1; last >= 0 {
				depth = outerDepths[last]
				outerDepths = outerDepths[:last]
			}
		case hclsyntax.TokenBang, hclsyntax.TokenMinus, hclsyntax.TokenQuestion, hclsyntax.TokenPlus,
			hclsyntax.TokenStar, hclsyntax.TokenSlash, hclsyntax.TokenPercent, hclsyntax.TokenAnd, hclsyntax.TokenOr:
			depth++
		case hclsyntax.TokenIdent:
			if i > 0 && tokens[i-1].Type == hclsyntax.TokenTemplateControl {
				directiveDepth += getDirectiveDepthChange(string(token.Bytes))
			}
		case hclsyntax.TokenComma, hclsyntax.TokenEqual:
			// Reset depth to the depth just inside the enclosing bracket, because a new element or attribute starts
			// here and is not nested in the operators of the previous one.
			depth = 0
			if len(outerDepths) > 0 {
				depth = outerDepths[len(outerDepths)-1] + 1
			}
		}
		if depth+directiveDepth > MaxNesting {
			message := fmt.Sprintf("nested more than %d deep; split the expression", MaxNesting)
			return &Error{Line: token.Range.Start.Line, Message: message}
		}
	}
	return nil
}

// getDirectiveDepthChange returns 1 if the template directive keyword opens a nested section, -1 if it closes one, and
// otherwise 0.
func getDirectiveDepthChange(keyword string) int {
	switch keyword {
	case "if", "for":
		return 1
	case "endif", "endfor":
		return -1
	}
	return 0
}

// mayNestTooDeeply reports whether src has more than [MaxNesting] opening brackets and operators in total. Most files
// have fewer, so [checkNesting] can accept them without running the lexer.
func mayNestTooDeeply(src []byte) bool {
	count := 0
	for _, char := range src {
		switch char {
		case '{', '[', '(', '!', '-', '?', '+', '*', '/', '%', '&', '|':
			count++
		}
	}
	return count > MaxNesting
}

// checkJSONNesting returns an error if the JSON document src is nested more deeply than [MaxNesting].
func checkJSONNesting(src []byte) *Error {
	return checkNesting(extractJSONPunctuation(src), hclsyntax.LexConfig)
}

// extractJSONPunctuation returns the brackets and commas of src that are outside strings, so that [checkNesting] can
// measure the depth of JSON with the HCL lexer. The result may also contain newlines.
func extractJSONPunctuation(src []byte) []byte {
	punctuation := make([]byte, 0, len(src))
	isInString := false
	for i := 0; i < len(src); i++ {
		switch char := src[i]; {
		case isInString && char == '\\':
			i++ // Skip the escaped character.
		case char == '"' || char == '\n':
			isInString = char == '"' && !isInString
			punctuation = append(punctuation, '\n')
		case !isInString && strings.IndexByte("[]{},", char) >= 0:
			punctuation = append(punctuation, char)
		}
	}
	return bytes.ReplaceAll(punctuation, []byte("\n\n"), nil)
}
