package hclread

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// PathReference is an expression that looks like a path and is not an argument of a file function. A provider or a
// command may read the path. The expression starts with path.module or a similar value, starts with "./" or "../", or
// has "/../" after an interpolation.
type PathReference struct {
	Path  Expr
	Loops []Loop
	Usage Usage
	// Guards are set only in [File.PathArguments].
	Guards Guards
	// IsOpenedAtPlan marks a [Passed] argument that its provider is known to open during the plan, unless it is a URL.
	IsOpenedAtPlan bool
	// BaseLocal is the name of the local value that Path starts with. Path counts as a path only if that local value is
	// itself a path.
	BaseLocal string
	// DefinedLocal is the name of the local value whose whole expression is Path. Such a path is an input only
	// where the local value is used, because it may be the prefix of a longer path.
	DefinedLocal string
}

// NewPathFilter returns a predicate that reports whether a path reference in one of files is a real use of a path.
// files must share their local values, as the files of one module do. The predicate is false for a reference that only
// defines a local value, and for one whose BaseLocal is not a path.
func NewPathFilter(files ...*File) func(PathReference) bool {
	// baseLocals maps each local value that may be a path to the local value that it starts with, or to "".
	var baseLocals map[string]string
	for _, file := range files {
		for _, reference := range file.PathReferences {
			if reference.DefinedLocal == "" {
				continue
			}
			if baseLocals == nil {
				baseLocals = map[string]string{}
			}
			baseLocals[reference.DefinedLocal] = reference.BaseLocal
		}
	}
	return func(reference PathReference) bool {
		if reference.DefinedLocal != "" {
			return false
		}
		base, isDefined := reference.BaseLocal, true
		// Follow the chain of local values to its start. Limit the number of steps, because the chain may be a cycle.
		for steps := len(baseLocals); steps > 0 && base != "" && isDefined; steps-- {
			base, isDefined = baseLocals[base]
		}
		return base == "" && isDefined
	}
}

// getLiteralString returns the value of expr if it is a string with no interpolation.
func getLiteralString(expr hclsyntax.Expression) (string, bool) {
	if template, ok := expr.(*hclsyntax.TemplateExpr); ok && len(template.Parts) == 1 {
		expr = template.Parts[0]
	}
	if literal, ok := expr.(*hclsyntax.LiteralValueExpr); ok && literal.Val.Type() == cty.String {
		return literal.Val.AsString(), true
	}
	return "", false
}

// IsRelativePath reports whether text starts with "./" or "../".
func IsRelativePath(text string) bool {
	return strings.HasPrefix(text, "./") || strings.HasPrefix(text, "../")
}

// matchPathPrefix reports whether expr starts like a path. If baseLocal is not "", expr starts with the local value of
// that name, and counts as a path only if that local value is itself a path.
func matchPathPrefix(expr hclsyntax.Expression) (baseLocal string, ok bool) {
	switch expr := expr.(type) {
	case *hclsyntax.ScopeTraversalExpr:
		namespace, name := splitReference(expr.Traversal)
		if namespace == "local" {
			return name, len(expr.Traversal) == 2
		}
		return "", namespace == "path" && name != ""
	case *hclsyntax.TemplateWrapExpr:
		return matchPathPrefix(expr.Wrapped)
	case *hclsyntax.TemplateExpr:
		if len(expr.Parts) > 0 {
			return matchPathPrefix(expr.Parts[0])
		}
	case *hclsyntax.LiteralValueExpr:
		text, _ := getLiteralString(expr)
		return "", IsRelativePath(text)
	case *hclsyntax.FunctionCallExpr:
		return matchCallPathPrefix(expr)
	}
	return "", false
}

// terragruntPathFunctions are the Terragrunt functions that return a path.
var terragruntPathFunctions = []string{
	"get_terragrunt_dir", "get_parent_terragrunt_dir", "get_original_terragrunt_dir",
	"get_repo_root", "get_path_to_repo_root", "path_relative_from_include", "find_in_parent_folders",
}

// matchCallPathPrefix reports whether the result of call starts like a path. The results have the same meaning as the
// results of [matchPathPrefix].
func matchCallPathPrefix(call *hclsyntax.FunctionCallExpr) (baseLocal string, ok bool) {
	switch name := getFunctionName(call); {
	case slices.Contains(terragruntPathFunctions, name):
		return "", true
	case len(call.Args) == 1 && (name == "abspath" || name == "dirname"):
		return matchPathPrefix(call.Args[0])
	case len(call.Args) > 1 && name == "format":
		if format, _ := getLiteralString(call.Args[0]); strings.HasPrefix(format, "%s/") {
			return matchPathPrefix(call.Args[1])
		}
		return matchPathPrefix(call.Args[0])
	case len(call.Args) == 2 && name == "join":
		separator, _ := getLiteralString(call.Args[0])
		list, isList := call.Args[1].(*hclsyntax.TupleConsExpr)
		if separator != "/" || !isList || len(list.Exprs) == 0 {
			return "", false
		}
		if first, _ := getLiteralString(list.Exprs[0]); IsRelativePath(first + "/") {
			return "", true
		}
		return matchPathPrefix(list.Exprs[0])
	}
	return "", false
}

// canRecordPath reports whether a path at span should be recorded as a [PathReference]. It returns false if span is
// inside one of s.handledSpans, if the file is a template, or if span is in an argument of basename, whose result is a
// name and not a path.
func (s *scanner) canRecordPath(span hcl.Range) bool {
	containsSpan := func(handled hcl.Range) bool { return handled.ContainsOffset(span.Start.Byte) }
	isBasenameCall := func(node hclsyntax.Node) bool {
		call, isCall := node.(*hclsyntax.FunctionCallExpr)
		return isCall && call.Name == "basename"
	}
	return s.dialect != Template &&
		!slices.ContainsFunc(s.handledSpans, containsSpan) &&
		!slices.ContainsFunc(s.ancestors, isBasenameCall)
}

// scanPathExpr records expr, a reference or a function call, if it starts like a path.
func (s *scanner) scanPathExpr(expr hclsyntax.Expression) {
	if baseLocal, ok := matchPathPrefix(expr); ok && s.canRecordPath(expr.Range()) {
		s.addPathReference(s.extractExpr(expr.Range()).Source, baseLocal, expr.Range(), true)
		s.handledSpans = append(s.handledSpans, expr.Range())
	}
}

// addPathReference appends a [PathReference] for the expression source, which is at span, to the file's outline.
// baseLocal is the local value that the path starts with, or "". isEntireSpan is false if source is only a part of
// span.
func (s *scanner) addPathReference(source, baseLocal string, span hcl.Range, isEntireSpan bool) {
	reference := PathReference{
		Path:      Expr{Source: source, Line: s.getOriginalLine(span.Start.Line)},
		BaseLocal: baseLocal,
		Loops:     s.findLoops(span, source),
		Usage:     s.classifyPathReference(),
	}
	if attr := s.getParentAttribute(); attr != nil && isEntireSpan {
		if block := s.findEnclosingBlock(); block != nil && block.Type == "locals" {
			reference.DefinedLocal = attr.Name
		}
	}
	s.file.PathReferences = append(s.file.PathReferences, reference)
}

// scanTemplatePaths records the paths in template, which may be a single path or a whole script.
func (s *scanner) scanTemplatePaths(template *hclsyntax.TemplateExpr) {
	span := template.Range()
	if text, _ := getLiteralString(template); (text == ".." || text == "../") && s.canRecordPath(span) {
		// Record ".." only if it is the whole value of an attribute. Elsewhere, such as in a function call, it is more
		// likely plain text than a path.
		if s.getParentAttribute() != nil {
			s.addPathReference(`".."`, "", span, true)
		}
		return
	}
	if !slices.ContainsFunc(template.Parts, mayContainPath) || !s.canRecordPath(span) {
		return
	}
	tokens := s.splitTemplate(template)
	for _, token := range tokens {
		if token.isPath && token.source != "../" && token.source != "./" {
			s.addPathReference(`"`+token.source+`"`, token.baseLocal, span, len(tokens) == 1)
		}
	}
	// Also record a one-line template as a single path, because the characters at which it was split, such as spaces,
	// may be part of one file's name.
	if baseLocal, ok := matchPathPrefix(template); ok && len(tokens) > 1 && span.Start.Line == span.End.Line {
		s.addPathReference(s.extractExpr(span).Source, baseLocal, span, false)
	}
}

func mayContainPath(templatePart hclsyntax.Expression) bool {
	text, _ := getLiteralString(templatePart)
	_, isPathPrefix := matchPathPrefix(templatePart)
	return isPathPrefix || strings.Contains(text, "./")
}

// tokenDelimiters are the characters that end a path inside a command or a document.
const tokenDelimiters = " \t\r\n\"'`=;,|&<>()"

// templateToken is the part of a template between two of tokenDelimiters.
type templateToken struct {
	// source is in the syntax of a quoted template, without the quotes.
	source    string
	isPath    bool
	baseLocal string
}

// splitTemplate splits template at tokenDelimiters. It returns at least one token, and includes empty ones.
func (s *scanner) splitTemplate(template *hclsyntax.TemplateExpr) []templateToken {
	tokens := []templateToken{{}}
	for _, part := range template.Parts {
		if text, isLiteral := getLiteralString(part); isLiteral {
			tokens = appendLiteralTokens(tokens, text)
			continue
		}
		last := &tokens[len(tokens)-1]
		if baseLocal, ok := matchPathPrefix(part); ok {
			// Discard the token's earlier text and start the path at this part, because a path can directly follow an
			// option's name, as in -f${path.module}.
			if !last.isPath || baseLocal == "" && last.baseLocal != "" {
				*last = templateToken{isPath: true, baseLocal: baseLocal}
			}
			s.handledSpans = append(s.handledSpans, part.Range())
		}
		last.source += "${" + s.extractExpr(part.Range()).Source + "}"
	}
	return tokens
}

// appendLiteralTokens splits text at tokenDelimiters and returns tokens with the pieces added. The first piece extends
// the last existing token, and each later piece is a new token. A token is marked as a path if it starts with "./" or
// "../", or if "/../" follows an interpolation.
func appendLiteralTokens(tokens []templateToken, text string) []templateToken {
	for {
		last := &tokens[len(tokens)-1]
		if last.source == "" && IsRelativePath(text) || last.source != "" && strings.HasPrefix(text, "/../") {
			last.isPath, last.baseLocal = true, ""
		}
		delimiterIndex := strings.IndexAny(text, tokenDelimiters)
		if delimiterIndex < 0 {
			last.source += escapeLiteral(text)
			return tokens
		}
		last.source += escapeLiteral(text[:delimiterIndex])
		tokens = append(tokens, templateToken{})
		text = text[delimiterIndex+1:]
	}
}
