package console

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestEscape(t *testing.T) {
	for text, expected := range map[string]string{
		"::warning::x":                          ": :warning::x",
		"first\n \t::add-mask::x":               "first\n \t: :add-mask::x",
		"\u00a0:\u200b:error::x":                "\u00a0:\u200b :error::x",
		`a["##[warning]x"] ###[group]`:          `a["## [warning]x"] ### [group]`,
		"a\r::error::x\r\nb":                    "a\ufffd::error::x\nb",
		"\x1b[0Ksection_end:1:plan\r\x1b[0K":    "\ufffd[0Ksection_end:1:plan\ufffd\ufffd[0K",
		"\u009b2J \u202e \xff":                  "\ufffd2J \ufffd \ufffd",
		"arn:aws:iam::1:role\t\"::/0\" é # [a]": "arn:aws:iam::1:role\t\"::/0\" é # [a]",
	} {
		if actual := Escape(text); actual != expected {
			t.Errorf("Escape(%q) = %q, expected %q", text, actual, expected)
		}
	}
}

var (
	fragments = rapid.SliceOf(rapid.SampledFrom([]string{
		":", "::", "#", "##", "[", "\n", "\r", " ", "\t", "\x1b", "\x7f", "\u0085", "\u200b", "\u3000", "a", `"`, `\`,
	}))
	runnerSyntax = regexp.MustCompile(`(?m)^[\s\pZ]*::|##\[|[\r\x1b\x7f\x{85}]`)
)

func TestWriterEscapesMarkersAcrossWrites(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var log strings.Builder
		writer := NewWriter(&log)
		for _, fragment := range fragments.Draw(t, "fragments") {
			if count, err := writer.Write([]byte(fragment)); err != nil || count != len(fragment) {
				t.Fatalf("Write(%q) = %d, %v", fragment, count, err)
			}
		}
		if runnerSyntax.MatchString(strings.ReplaceAll(log.String(), "\u200b", "")) {
			t.Fatalf("the log has runner syntax: %q", &log)
		}
	})
}

func TestEscapeJSONKeepsValues(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		expected := strings.Join(fragments.Draw(t, "fragments"), "")
		document, _ := json.MarshalIndent(map[string][]string{expected: {expected}}, "", "  ")
		var actual map[string][]string
		printed := Escape(string(EscapeJSON(document)))
		if err := json.Unmarshal([]byte(printed), &actual); err != nil || len(actual[expected]) != 1 {
			t.Fatalf("%q decodes as %q, %v", printed, actual, err)
		}
		if actual[expected][0] != expected {
			t.Fatalf("the value is %q, expected %q", actual[expected][0], expected)
		}
	})
}
