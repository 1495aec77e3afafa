package spec

import (
	"errors"
	"reflect"
	"strings"
	"testing"
)

// FuzzParse checks that every error is a Problems with a file name and a message, and that adding a byte-order mark and
// CRLF line endings does not change the result.
func FuzzParse(f *testing.F) {
	f.Add("forge: github\nops:\n  plan: &p {kind: plan, trigger: {pull_request: [main]}}\n  again:\n    <<: *p\n")
	f.Add("roots:\n  - dir: live/**\n    vars: {a: [1, {b: 1.10}], c: {root: x, output: y}}\nversion: 1.11.5\n")
	f.Add("---\nops:\n  apply:\n    kind: apply\n    timeout: 5m\n" +
		"    before_script:\n      - |\n        make\n    variables: {A: {secret: B}}\n")
	f.Add("? a\n: !!str b\nexclude: [*x, ~, 'c']\n")
	f.Fuzz(func(t *testing.T, text string) {
		expected, err := Parse(FileName, []byte(text))
		if err != nil {
			problems, _ := errors.AsType[Problems](err)
			if len(problems) == 0 || problems[0].File != FileName || problems[0].Message == "" {
				t.Fatalf("the error has no file name or no message: %#v", err)
			}
			return
		}
		if strings.ContainsFunc(text, func(character rune) bool { return character == '\r' || character > '~' }) {
			return
		}
		actual, err := Parse(FileName, []byte("\ufeff"+strings.ReplaceAll(text, "\n", "\r\n")))
		if err != nil || !reflect.DeepEqual(expected, actual) {
			t.Fatalf("with a byte-order mark and CRLF, Parse returned %+v, %v; expected %+v", actual, err, expected)
		}
	})
}
