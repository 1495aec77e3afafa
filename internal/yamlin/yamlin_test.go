package yamlin_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/sluice-ci/sluice/internal/yamlin"
)

var (
	lenient = yamlin.Options{MaxDepth: 8, MaxValues: 100}
	strict  = yamlin.Options{MaxDepth: 8, MaxValues: 100, Strict: true}
)

// formatNode returns node in flow style, with quotes around strings only.
func formatNode(node *yamlin.Node) string {
	var children []string
	for _, item := range node.Items {
		children = append(children, formatNode(item))
	}
	for _, key := range node.Keys {
		children = append(children, key+": "+formatNode(node.Fields[key].Value))
	}
	switch node.Kind {
	case yamlin.List:
		return node.Tag + "[" + strings.Join(children, ", ") + "]"
	case yamlin.Mapping:
		return "{" + strings.Join(children, ", ") + "}"
	case yamlin.String:
		return fmt.Sprintf("%q", node.Text)
	}
	return node.Text
}

// buildAliasBomb returns a document that expands to more than 2^levelCount values.
func buildAliasBomb(levelCount int) string {
	var document strings.Builder
	document.WriteString("a0: &a0 [x, x]\n")
	for i := 1; i < levelCount; i++ {
		fmt.Fprintf(&document, "a%d: &a%[1]d [*a%d, *a%[2]d]\n", i, i-1)
	}
	return document.String()
}

func TestParse(t *testing.T) {
	for input, expected := range map[string]string{
		"":                                  "",
		"# comment\n":                       "",
		"[1.10, 007, True, ~, '1', no]":     `[1.10, 007, True, ~, "1", "no"]`,
		"a: |\n  one\n  two\n":              `{a: "one\ntwo\n"}`,
		"\ufeffa: |\r\n  one\r\nb: 2\r\n":   `{a: "one\n", b: 2}`,
		"\xff\xfea\x00:\x00 \x001\x00":      "{a: 1}",
		"# caf\xe9\na: 1":                   "{a: 1}",
		"%YAML 1.2\n---\na: 1":              "{a: 1}",
		"a: 1\n---\nb: 2\n---\n":            "{a: 1} {b: 2}",
		"a: 1\nb: 2\na: 3":                  "{a: 3, b: 2}",
		"? a\n: 1":                          "{a: 1}",
		"[&a [1], *a]":                      "[[1], [1]]",
		"[&a [1], !reference [x], *a]":      "[[1], !reference[\"x\"], [1]]",
		"[&a {x: 1, y: 1}, {x: 2, <<: *a}]": "[{x: 1, y: 1}, {x: 2, y: 1}]",
		"[&a {x: 1, y: 1}, {<<: *a, x: 2}]": "[{x: 1, y: 1}, {x: 2, y: 1}]",
		"<<: [{x: 1}, {x: 2, y: 2}]":        "{x: 1, y: 2}",
	} {
		documents, err := yamlin.Parse([]byte(input), lenient)
		var formatted []string
		for _, document := range documents {
			formatted = append(formatted, formatNode(document))
		}
		if actual := strings.Join(formatted, " "); err != nil || actual != expected {
			t.Errorf("Parse(%q) = %s, %v; expected %s", input, actual, err, expected)
		}
	}
}

func TestParseErrors(t *testing.T) {
	var wideMapping strings.Builder
	for i := range 10_001 {
		fmt.Fprintf(&wideMapping, "k%d: 1\n", i)
	}
	for _, test := range []struct {
		input    string
		options  yamlin.Options
		expected string
	}{
		{"a: 1\nb: *missing", lenient, `2: no anchor is named "missing"`},
		{"a: &a 1\nb: &a [*a]", lenient, `2: no anchor is named "a"`},
		{"a: [**/test]", lenient, "put quotes around text that starts with *"},
		{"a:\n\tb: 1", lenient, "indent with spaces"},
		{"a:\u00a01\nb: 2", lenient, "no-break space"},
		{buildAliasBomb(70), lenient, "5: aliases expand to more than 100 values"},
		{"a:\n  - " + strings.Repeat("[", 7), lenient, "2: YAML nesting exceeds 8 levels"},
		{strings.Repeat("- ", 9) + "x", lenient, "1: YAML nesting exceeds 8 levels"},
		{strings.Repeat("k", 1025) + ": 1", lenient, "1: a key is longer than 1024 characters"},
		{wideMapping.String(), lenient, "10001: a mapping has more than 10000 keys"},
		{"a: 1\r\na: 2", strict, `2: mapping key "a" already defined`},
		{"a: !!str 1", strict, `1: "!!str" is not supported`},
		{"? a\n: 1", strict, `1: "?" is not supported`},
		{"<<: 3", strict, "1: the merge key << takes a mapping or a list of mappings, not a number"},
	} {
		_, err := yamlin.Parse([]byte(test.input), test.options)
		if err == nil || !strings.Contains(err.Error(), test.expected) {
			t.Errorf("Parse(%.40q) returned error %v, expected %q", test.input, err, test.expected)
		}
	}
}

func TestGetters(t *testing.T) {
	documents, err := yamlin.Parse([]byte("a:\n  b: text\n  c: null\n  d:\n    - 1\n"), strict)
	if err != nil {
		t.Fatal(err)
	}
	document := documents[0]
	if actual := document.GetText("a", "b"); actual != "text" {
		t.Errorf("a.b is %q, expected text", actual)
	}
	for _, path := range [][]string{{"a", "c"}, {"a", "b", "c"}, {"missing", "b"}} {
		if document.Get(path...) != nil || document.GetText(path...) != "" || document.GetItems(path...) != nil {
			t.Errorf("%v has a value, expected none", path)
		}
	}
	keyLine, itemLine := document.Get("a").Fields["d"].Line, document.GetItems("a", "d")[0].Line
	if keyLine != 4 || itemLine != 5 {
		t.Errorf("a.d is on line %d and its item on line %d, expected 4 and 5", keyLine, itemLine)
	}
}

func TestToJSON(t *testing.T) {
	converted, err := yamlin.ToJSON("a: &a {b: [1, true]}\nc: *a\n")
	const expected = `{"a": {"b": [1, true]}, "c": {"b": [1, true]}}`
	if actual := strings.TrimSpace(string(converted)); err != nil || actual != expected {
		t.Errorf("ToJSON returned %s, %v; expected %s", actual, err, expected)
	}
	for _, input := range []string{buildAliasBomb(40), "&a [*a]", strings.Repeat("[", 101) + strings.Repeat("]", 101)} {
		if _, err := yamlin.ToJSON(input); err == nil {
			t.Errorf("ToJSON(%.40q) succeeded, expected an error", input)
		}
	}
}

func countValues(node *yamlin.Node) int {
	count := 1
	for _, item := range node.Items {
		count += countValues(item)
	}
	for _, field := range node.Fields {
		count += countValues(field.Value)
	}
	return count
}

// FuzzParse checks that Parse returns either documents within MaxValues, or an error with a line and a message.
func FuzzParse(f *testing.F) {
	f.Add("spec: {}\n---\n.base: &b\n  script: [a, [b]]\njob:\n  <<: [*b]\n  rules: !reference [.base, script]\n")
	f.Add("\ufeffon: push\r\njobs:\r\n  a:\r\n    steps:\r\n      - run: |\r\n          sluice run plan\r\n")
	f.Add(buildAliasBomb(8))
	f.Fuzz(func(t *testing.T, input string) {
		documents, err := yamlin.Parse([]byte(input), lenient)
		parseErr, ok := errors.AsType[*yamlin.Error](err)
		if err != nil && (!ok || parseErr.Line < 1 || parseErr.Message == "") {
			t.Fatalf("the error has no line or no message: %#v", err)
		}
		for _, document := range documents {
			if count := countValues(document); count > lenient.MaxValues {
				t.Fatalf("the document has %d values, expected at most %d", count, lenient.MaxValues)
			}
		}
	})
}
