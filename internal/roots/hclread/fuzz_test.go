package hclread

import (
	"encoding/json"
	"slices"
	"testing"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"
	"github.com/zclconf/go-cty/cty"
)

func countFileCalls(body *hclsyntax.Body) int {
	count := 0
	_ = hclsyntax.VisitAll(body, func(node hclsyntax.Node) hcl.Diagnostics {
		call, isCall := node.(*hclsyntax.FunctionCallExpr)
		if isCall && isFileFunction(getFunctionName(call)) && len(call.Args) > 0 {
			count++
		}
		return nil
	})
	return count
}

// FuzzScan checks that the scanner finds every file call in the syntax tree, and that partial evaluation of each
// known path agrees with full evaluation.
func FuzzScan(f *testing.F) {
	f.Add("locals {\n  a = [for n in [\"x\"] : file(\"${path.module}/${n}\")]\n}\n")
	f.Add("resource \"a\" \"b\" {\n  count = 2\n  c = <<-E\n  sh ../x ${local.y}/../z %{if true}a%{endif}\n  E\n}\n")
	f.Add("a = templatefile(format(\"%s/b\", path.root), {c = try(join(\"/\", [\"..\", var.d]), null)})\n")
	f.Fuzz(func(t *testing.T, text string) {
		file := ParseFile([]byte(text), Terraform, false)
		parsed, diagnostics := hclsyntax.ParseConfig([]byte(text), "", hcl.InitialPos)
		if file.Err != nil || diagnostics.HasErrors() {
			return
		}
		expectedCount := countFileCalls(parsed.Body.(*hclsyntax.Body))
		lacksPath := func(call FileCall) bool { return call.Args[0].IsZero() }
		if len(file.FileCalls) != expectedCount || slices.ContainsFunc(file.FileCalls, lacksPath) {
			t.Fatalf("found %+v, expected %d calls with a path each", file.FileCalls, expectedCount)
		}
		references := file.PathReferences
		for _, call := range file.FileCalls {
			references = append(references, PathReference{Path: call.Args[0], Loops: call.Loops})
		}
		for _, reference := range references {
			scopes, _ := NewScope(nil).ExpandLoops(reference.Loops)
			for _, scope := range scopes {
				expected, isKnown := scope.EvaluateString(reference.Path)
				actual := scope.EvaluateStrings(reference.Path)
				if isKnown && !slices.Equal(actual, []PartialString{{Prefix: expected}}) {
					t.Fatalf("EvaluateStrings(%s) = %+v, expected %q", reference.Path.Source, actual, expected)
				}
			}
		}
	})
}

// FuzzJSON checks that a var file in JSON has the values that HCL's own JSON parser gives it.
func FuzzJSON(f *testing.F) {
	f.Add(`{"a": "x${y}\n\"%{z}\\", "b": [1, -2.5, true, null, {"c d": {}}], "//": "note"}`)
	f.Add(`{"locals": {"a": "${file(\"x\")}$${b}"}, "module": {"m": [{"source": "./m"}]}}`)
	f.Fuzz(func(t *testing.T, text string) {
		if file := ParseFile([]byte(text), Terraform, true); file.Err != nil && file.Err.Line < 1 {
			t.Fatalf("the error has no line number: %v", file.Err)
		}
		referenceFile, diagnostics := hcljson.Parse([]byte(text), "")
		if diagnostics.HasErrors() || !json.Valid([]byte(text)) || !utf8.ValidString(text) {
			return
		}
		attrs, diagnostics := referenceFile.Body.JustAttributes()
		file := ParseFile([]byte(text), VarFile, true)
		for name, attr := range attrs {
			expected, valueDiagnostics := attr.Expr.Value(nil)
			if diagnostics.HasErrors() || valueDiagnostics.HasErrors() || !hclsyntax.ValidIdentifier(name) {
				return
			}
			actual := NewScope(nil).Evaluate(file.GetAttr(name))
			mustParse := expected.Type() == cty.String && len(attrs) == 1
			if file.Err == nil && !actual.RawEquals(expected) || file.Err != nil && mustParse {
				t.Fatalf("%s is %#v, expected %#v; error: %v", name, actual, expected, file.Err)
			}
		}
	})
}
