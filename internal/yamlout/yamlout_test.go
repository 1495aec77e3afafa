package yamlout

import (
	"flag"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v4"
	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // The command line can override the seed.
	m.Run()
}

func TestMarshalLayout(t *testing.T) {
	document := NewStringMap("name", "ci", "empty", "")
	document.Add("on", NewMap("push", Map{})).Comment = "two\nlines"
	document.Add("steps", List{
		Map{
			{Key: "uses", Value: CommentedString{"a/b@1", "v1"}, Comment: "first"},
			{Key: "with", Value: NewMap("n", Int(2))},
		},
		String("a\n\n  b\n"),
		FlowList{"x", "y,z"},
		Bool(true),
	}).BlankLineBefore = true
	const expected = `name: ci
# two
# lines
on:
  push: {}

steps:
  # first
  - uses: a/b@1 # v1
    with:
      "n": 2
  - |
    a

      b
  - [x, "y,z"]
  - true
`
	if diff := cmp.Diff(expected, string(Marshal(document))); diff != "" {
		t.Error(diff)
	}
}

// The parser in TestStringsRoundTrip implements YAML 1.2, and would accept most of these strings without quotes.
func TestYAML11ScalarsAreQuoted(t *testing.T) {
	for _, text := range []string{
		"yes", "No", "ON", "y", "1:30", "017", "1_000", "2001-01-01", ":name", "=", "<<", "1234e56", ".e+1", ".Inf",
	} {
		if FormatScalar(text) == text {
			t.Errorf("%s is not quoted", text)
		}
	}
}

func TestStringsRoundTrip(t *testing.T) {
	fragments := rapid.SampledFrom(append(
		strings.Fields(`a e 1 . - : # , [ ] { } ' " \ & * ! % @ > ? ~ $ / null true --- ... é`),
		" ", "|", "`", "\n", "\n", "\r", "\t", "\x00", "\u0085", "\u00a0", "\u2028", "\ufeff"))
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(fragments, 0, 8).Draw(t, "text"), "")
		list := List{String(text), NewMap(text, String(text)), FlowList{text, text}, CommentedString{text, text}}
		document := Marshal(Map{{Key: "value", Value: String(text), Comment: text}, {Key: "list", Value: list}})

		var actual any
		if err := yaml.Unmarshal(document, &actual); err != nil {
			t.Fatalf("%v in:\n%s", err, document)
		}
		expectedList := []any{text, map[string]any{text: text}, []any{text, text}, text}
		if diff := cmp.Diff(map[string]any{"value": text, "list": expectedList}, actual); diff != "" {
			t.Fatalf("%s\n%s", document, diff)
		}
	})
}
